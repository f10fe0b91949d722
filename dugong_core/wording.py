"""Turns of phrase that screens, commands and reports share."""

from collections.abc import Sequence


def some_of(names: Sequence[str], most: int = 3) -> str:
    """
    >>> some_of(["a", "b"]), some_of(["a", "b", "c", "d", "e"])
    ('a, b', 'a, b, c and 2 more')
    """
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))


def count(number: int, noun: str) -> str:
    """
    >>> count(1, "source"), count(1200, "frame")
    ('1 source', '1,200 frames')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
