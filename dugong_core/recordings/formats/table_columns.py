"""Telling which of a sensor table's columns hold readings, and which look like labels."""

import re

import numpy as np
from numpy.typing import NDArray

from dugong_core.cells import number
from dugong_core.errors import DugongError
from dugong_core.tables import Table, TableParts, loose

_LABEL_NAME = re.compile(r"(expert|true|ground)?(labels?|annotations?|class|truth|target)")
_AXIS_NAME = re.compile(r"(?i:^[agm]?|[\W_]|acc|accel|gyro?|mag)[xyzXYZ](\W|_|$)|[a-z][XYZ]$")
_COUNTERS = ("index", "sample", "samples", "row", "frame", "n")
_MOST_LABEL_VALUES = 8
_SHORTEST_MEAN_RUN = 20


def channels_and_labels(parts: TableParts, columns: list[str]) -> tuple[list[str], list[str]]:
    """Return those of the columns that are channels, and those that look like labels.

    The table is read only as far as some column is still in doubt.
    """
    headed = [name for name in columns if _LABEL_NAME.fullmatch(loose(name))]
    surveys = {name: _Survey(parts.top, name) for name in columns if name not in headed}
    for part in parts:
        for survey in surveys.values():
            if survey.in_doubt:
                survey.see(part)
        if not any(survey.in_doubt for survey in surveys.values()):
            break
    labels = [name for name in columns if name in headed or surveys[name].looks_like_labels]
    return [name for name in columns if name not in labels and surveys[name].is_channel], labels


class _Survey:
    """A survey notes what a column has held so far."""

    def __init__(self, top: Table, column: str) -> None:
        self._column = column
        self._numeric, self._filled, self._rows, self._runs, self._last = True, False, 0, 0, np.nan
        self._counts = loose(column) in _COUNTERS or column == "column 1"
        # An axis such as acc_z is a reading, however still it is.
        is_last = column == top.columns[-1] and len(top.columns) > 2
        self._codes = is_last and not _AXIS_NAME.search(column)
        self._starts_with_numbers = _mostly_numbers(top.rows(0, 100).text(column))

    @property
    def in_doubt(self) -> bool:
        settled = self._starts_with_numbers and self._filled and not (self._counts or self._codes)
        return self._numeric and not settled

    @property
    def looks_like_labels(self) -> bool:
        """Say whether it is the last column, and has a few codes that seldom change."""
        return self._numeric and self._codes and self._runs * _SHORTEST_MEAN_RUN <= self._rows

    @property
    def is_channel(self) -> bool:
        return self._numeric and self._filled and not self._counts

    def see(self, part: Table) -> None:
        """Take the next part. In a column that starts with numbers, a stray word is an error."""
        try:
            values = part.numbers(self._column)
        except DugongError:
            if self._starts_with_numbers:
                raise
            self._numeric = False
            return
        self._filled = self._filled or not np.isnan(values).all()
        if self._counts or self._codes:
            self._see_steps(values)
        self._rows, self._last = self._rows + len(values), values[-1]

    def _see_steps(self, values: NDArray[np.float64]) -> None:
        steps = np.diff(values, prepend=self._last)
        self._counts = self._counts and bool((steps[0 if self._rows else 1 :] == 1).all())
        starts = values[np.flatnonzero(steps)]
        self._codes = self._codes and bool(np.isin(starts, np.arange(-1, _MOST_LABEL_VALUES)).all())
        self._runs += len(starts)


def _mostly_numbers(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    numbers = sum(any(number(cell, mark) is not None for mark in ".,") for cell in filled)
    return numbers > len(filled) / 2
