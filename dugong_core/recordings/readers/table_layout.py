"""Working out which columns of a sensor table are its times, channels and labels."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dugong_core.cells import number
from dugong_core.errors import DugongError
from dugong_core.recordings.options import SECONDS_IN, ReadOptions
from dugong_core.recordings.probe import NeedsAnswerError
from dugong_core.tables import Table, loose

_UNIT_WORDS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec millis millisecond milliseconds",
    "us": "us μs usec micros microseconds",
    "ns": "ns nanos nanoseconds",
    "min": "min mins minute minutes",
    "h": "h hr hour hours",
}
_UNIT_OF = {word: unit for unit, words in _UNIT_WORDS.items() for word in words.split()}
_TIME_NAME = re.compile(
    r"(?:(?:elapsed|relative|rel|unix|epoch|sample|date)?(?:timestamp|time|t|ts|elapsed|zeit))?"
    rf"(?:in)?({'|'.join(_UNIT_OF)})?(?:elapsed)?"
)
_LABEL_NAME = re.compile(r"(expert|true|ground)?(labels?|annotations?|class|truth|target)")
_AXIS_NAME = re.compile(r"(?i:^[agm]?|[\W_]|acc|accel|gyro?|mag)[xyzXYZ](\W|_|$)|[a-z][XYZ]$")
_COUNTERS = ("index", "sample", "samples", "row", "frame", "n")
_MOST_LABEL_VALUES = 8
_SHORTEST_MEAN_RUN = 20


@dataclass(frozen=True)
class Layout:
    """How a table is read, and which of that was guessed.

    Attributes:
        hidden: Columns that look like labels, and that sources do not see unless chosen.
    """

    time_column: str | None
    time_unit: str | None
    channels: tuple[str, ...]
    label_column: str | None
    hidden: tuple[str, ...]
    guessed_time: bool


def layout_of(table: Table, options: ReadOptions) -> Layout:
    """The user's choices, and a guess for each that is left out."""
    label = options.label_column and column_called(table, options.label_column)
    if options.time_column is not None:
        time = column_called(table, options.time_column) if options.time_column else None
    else:
        time = _time_column(table, by_values=options.sample_rate is None)
    unit, guessed = options.time_unit, False
    if time and not unit:
        unit, guessed = _time_unit(table, time)
    free = [name for name in table.columns if name not in (time, label)]
    if options.channels:
        chosen = dict.fromkeys(column_called(table, name) for name in options.channels)
        channels, hidden = [name for name in chosen if name in free], []
    else:
        hidden = [name for name in free if _looks_like_labels(table, name)]
        channels = [name for name in free if name not in hidden and _is_channel(table, name)]
    if options.sample_rate and not options.time_column and not unit:
        time, guessed = None, False
    return Layout(time, unit, tuple(channels), label or None, tuple(hidden), guessed)


def column_called(table: Table, name: str) -> str:
    """A column by its heading, or by its number from 1."""
    if not table.find(name) and name.isdecimal() and 1 <= int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
    return table.require(name)


def clock_in(table: Table, column: str, unit: str) -> tuple[NDArray[Any], float]:
    """Times such as 62.5, 1:02.5 or an ISO date, and how many of their ticks make a second."""
    if not _holds_dates(table, column):
        return table.seconds(column, SECONDS_IN[unit]), 1
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            stamps = table.data[column].cast(pa.timestamp("ns", zone))
            return stamps.cast(pa.int64()).to_numpy(), 1e9
    raise DugongError(f"{table.name}: write every time in {column!r} like 2024-03-01 14:05:09.250.")


def require_timing(layout: Layout, options: ReadOptions) -> None:
    if not layout.channels:
        raise DugongError(
            "It has no column of sensor readings, and no column that names recordings."
        )
    if layout.time_column is None and options.sample_rate is None:
        raise NeedsAnswerError(
            "It has no column that is plainly the time.",
            "sensor_layout",
        )
    if layout.time_column and layout.time_unit is None:
        raise NeedsAnswerError(
            f"{layout.time_column!r} could count seconds, milliseconds or rows.",
            "sensor_layout",
        )


def _time_column(table: Table, by_values: bool) -> str | None:
    for name in table.columns:
        spelling = loose(name)
        named = spelling not in ("", "s", "h", "hr", "min", "in") and _TIME_NAME.fullmatch(spelling)
        if named and ("time" in spelling or _holds_dates(table, name) or _rises(table, name)):
            return name
    first = table.columns[0]
    if _holds_dates(table, first) or (by_values and _ticks(table, first)):
        return first
    return None


def _ticks(table: Table, column: str) -> bool:
    """Whether a column rises as evenly as a clock, which a column of ids does not."""
    if loose(column).endswith("id") or not _rises(table, column):
        return False
    steps = np.diff(table.seconds(column)[:2000])
    return bool(np.mean(np.abs(steps - np.median(steps)) <= np.median(steps) / 2) > 0.7)


def _time_unit(table: Table, column: str) -> tuple[str | None, bool]:
    """The unit, if there is a likely one, and whether that is a guess."""
    named = _TIME_NAME.fullmatch(loose(column))
    if named and named[1]:
        return _UNIT_OF[named[1]], False
    if _holds_dates(table, column) or not table.is_numeric(column):
        return "s", False
    values = table.numbers(column)
    for unit in ("s", "ms", "us", "ns"):
        if 1e9 < values[0] * SECONDS_IN[unit] < 4e9:  # A date, counted from 1970.
            return unit, True
    steps = np.diff(values[:2000])
    step = np.median(steps[steps > 0]) if (steps > 0).any() else 1
    return ("s" if step < 1 else "ms" if 1 < step <= 1000 else None), True


def _holds_dates(table: Table, column: str) -> bool:
    return bool(re.match(r"\d{4}-\d\d-\d\d", str(table.data[column][0].as_py())))


def _rises(table: Table, column: str) -> bool:
    try:
        steps = np.diff(table.seconds(column)[:2000])
    except DugongError:
        return False
    return bool(len(steps) and (steps >= 0).all() and (steps > 0).mean() > 0.5)


def _is_channel(table: Table, column: str) -> bool:
    """Mostly numbers at the top. A stray word among them is then reported, not passed over."""
    if not table.is_numeric(column):
        top = [cell for cell in table.rows(0, 100).text(column) if cell]
        numbers = sum(any(number(cell, mark) is not None for mark in ".,") for cell in top)
        if numbers <= len(top) / 2:
            return False
    values = table.numbers(column)
    is_counter = loose(column) in _COUNTERS or column == "column 1"
    return not np.isnan(values).all() and not (is_counter and (np.diff(values) == 1).all())


def _looks_like_labels(table: Table, column: str) -> bool:
    """A heading such as "label", or a last column of a few small codes that seldom change.

    An axis such as acc_z is a reading, however still it is.
    """
    if _LABEL_NAME.fullmatch(loose(column)):
        return True
    if column != table.columns[-1] or len(table.columns) < 3 or not table.is_numeric(column):
        return False
    if _AXIS_NAME.search(column):
        return False
    values = table.numbers(column)
    starts = values[np.flatnonzero(np.diff(values, prepend=np.nan))]
    codes = np.isin(starts, np.arange(-1, _MOST_LABEL_VALUES)).all()
    return bool(codes and len(starts) * _SHORTEST_MEAN_RUN <= len(values))
