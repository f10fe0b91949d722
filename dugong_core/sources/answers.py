"""Answers with which a source narrows the classes down, and names no single one."""

from typing import Literal, NamedTuple


class Bound(NamedTuple):
    """A bound compares the class with `label`, which is a class's name or number."""

    kind: Literal["at least", "at most", "less than", "not"]
    label: str | int


def at_least(grade: str | int) -> Bound:
    """Vote that a score is this grade or a higher one."""
    return Bound("at least", grade)


def at_most(grade: str | int) -> Bound:
    """Vote that a score is this grade or a lower one."""
    return Bound("at most", grade)


def less_than(grade: str | int) -> Bound:
    """Vote that a score is below this grade: the opposite of `at_least`."""
    return Bound("less than", grade)


def anything_but(label: str | int) -> Bound:
    """Vote against one class, and say nothing of the others."""
    return Bound("not", label)
