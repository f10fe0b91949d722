"""Probabilities and bounds, such as "at least 2", in a table of votes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa

from dugong_core.cells import number
from dugong_core.data.graded import ROUNDING
from dugong_core.engine.answers import Vote, VoteParser
from dugong_core.errors import DugongError
from dugong_core.exchange.imports.matching import class_called
from dugong_core.sources.answers import Bound
from dugong_core.tables import Table

# Between the probabilities of one row, once they are gathered into one cell.
_BETWEEN = "|"
_BOUNDS: dict[Literal["at least", "at most", "less than", "not"], str] = {
    "at least": r"(?:at least|>=|≥) ?(.+)|(.+?) ?(?:\+|or more|or higher)",
    "at most": r"(?:at most|<=|≤) ?(.+)|(.+?) or (?:less|lower)",
    "less than": r"(?:less than|below|<) ?(.+)",
    "not": r"(?:not|anything but) (.+)",
}


def class_columns(table: Table, classes: Sequence[str]) -> dict[int, str]:
    """Return the column of each class's probability, if each of several findings has one."""
    spellings = ("p {}", "prob {}", "probability {}", "{} probability", "{}")
    for spelling in spellings if len(classes) > 2 else ():
        found = {at: table.find(spelling.format(name)) for at, name in enumerate(classes)}
        columns = {at: column for at, column in found.items() if column}
        if columns.keys() >= set(range(1, len(classes))) and any(
            table.is_numeric(column) and (np.modf(table.numbers(column))[0] > 0).any()
            for column in columns.values()
        ):
            return columns
    return {}


def with_probabilities(
    table: Table, vote: str | None, classes: Sequence[str]
) -> tuple[Table, str | None]:
    """Put each row's probabilities in the place of its vote, and return the column of votes."""
    if columns := class_columns(table, classes):
        texts = _joined(table, columns, len(classes))
    elif vote and (column := _probability_of_finding(table, vote, classes)):
        texts = ["" if np.isnan(p) else repr(p) for p in table.numbers(column).tolist()]
    else:
        return table, vote
    plain = table.text(table.require(vote)) if vote else texts
    cells = pa.array([text or cell for text, cell in zip(texts, plain, strict=True)], pa.string())
    name = table.require(vote) if vote else columns[1]
    return replace(table, data=table.data.set_column(table.columns.index(name), name, cells)), name


def graded_votes(texts: Iterable[str], classes: Sequence[str]) -> dict[str, Vote]:
    """Return the vote of each text that is a probability or a bound, and no class's name.

    >>> graded_votes(["25%", "1", "2.5"], ["background", "fall"])
    {'25%': (0.75, 0.25)}
    >>> graded_votes([">= mild", "2+", "not none"], ["none", "mild", "severe"])
    {'>= mild': (0.0, 0.5, 0.5), '2+': 2, 'not none': (0.0, 0.5, 0.5)}
    """
    parser, names = VoteParser(tuple(classes)), {name.casefold() for name in classes}
    read = _probability if len(classes) == 2 else _several
    answers = {text: read(text, classes) for text in texts if text.casefold() not in names}
    return {text: parser.read(answer) for text, answer in answers.items() if answer is not None}


def _probability(text: str, classes: Sequence[str]) -> float | None:
    value = number(text.removesuffix("%").replace(",", "."), ".")
    if value is not None and text.endswith("%"):
        return value / 100 if 0 <= value <= 100 else None
    return value if value is not None and 0 < value < 1 else None


def _several(text: str, classes: Sequence[str]) -> Bound | dict[int, float] | None:
    shares = [number(cell, ".") for cell in text.split(_BETWEEN)]
    if len(shares) == len(classes) and None not in shares:
        return {at: share for at, share in enumerate(shares) if share is not None}
    for kind, pattern in _BOUNDS.items():
        if match := re.fullmatch(pattern, " ".join(text.split()), re.IGNORECASE):
            label = class_called(match[match.lastindex or 1], classes)
            if label is not None and (kind, label) != ("less than", 0):
                return Bound(kind, label)
    return None


def _joined(table: Table, columns: dict[int, str], classes: int) -> list[str]:
    """Gather each row's probabilities into one cell. The background's may be what is left."""
    rows = np.zeros((len(table), classes))
    for at, column in columns.items():
        rows[:, at] = table.numbers(column)
    empty = np.isnan(rows[:, 1:]).all(axis=1)
    if 0 not in columns:
        rows[:, 0] = np.maximum(1 - rows.sum(axis=1), 0)
    sound = (rows >= 0).all(axis=1) & (np.abs(rows.sum(axis=1) - 1) < ROUNDING)
    if (wrong := ~sound & ~empty).any():
        raise DugongError(
            f"{table.where(int(wrong.argmax()))}: the classes' probabilities must each lie from 0 "
            "to 1, and add up to 1. Correct them, or leave them all empty to abstain."
        )
    cells = (_BETWEEN.join(map(repr, row)) for row in rows.clip(0, 1).tolist())
    return ["" if blank else cell for cell, blank in zip(cells, np.ravel(empty), strict=True)]


def _probability_of_finding(table: Table, vote: str, classes: Sequence[str]) -> str | None:
    """Return a column of probabilities beside the votes, if the votes are those, cut somewhere.

    Otherwise it may say how sure each vote is, be that yes or no.
    """
    column = table.find("probability")
    if len(classes) > 2 or not column or column == vote or not table.is_numeric(column):
        return None
    chances, cells = table.numbers(column), table.text(table.require(vote))
    called = {cell: class_called(cell, classes) for cell in set(cells)}
    no, yes = (
        chances[np.array([called[cell] == label for cell in cells], bool) & ~np.isnan(chances)]
        for label in (0, 1)
    )
    if (
        len(no) + len(yes) < np.count_nonzero(~np.isnan(chances))
        or (np.abs(chances - 0.5) > 0.5).any()
    ):
        return None
    return column if no.max(initial=0) <= (yes.min() if len(yes) else 0.5) else None
