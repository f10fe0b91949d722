"""Sensor tables: delimited text, Excel workbooks and Parquet."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dugong_core.cells import is_value, seconds
from dugong_core.errors import DugongError
from dugong_core.recordings.formats.table_columns import channels_and_labels
from dugong_core.recordings.formats.traces import Trace, frame_edges, probed
from dugong_core.recordings.long_arrays import GrowingArray, piece_rows
from dugong_core.recordings.options import DATE_ORDERS, SECONDS_IN, UNIT_NAMES, ReadOptions
from dugong_core.recordings.probe import (
    CHANGED,
    MAX_LABEL_VALUES,
    MAX_TABLE_BYTES,
    Candidate,
    NeedsAnswerError,
    ProbedRecording,
    check_bytes,
)
from dugong_core.recordings.recording import Recording, Samples
from dugong_core.tables import Table, TableParts, loose, read_table
from dugong_core.tables.layout import DATE_ALONE, DAY, MOMENT, NO_TIME, TIME_OF_DAY, nanoseconds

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
_YEAR_NS = 360 * 86400 * 10**9
_LONG_ROWS = 100_000
_DAY_S = 86_400


@dataclass(frozen=True)
class TraceLayout:
    """A trace layout says how a table is read, and which of that was guessed.

    Attributes:
        date_column: Holds the date, where the time column holds only the time of day.
        hidden: Columns that look like labels, and that sources do not see unless chosen.
    """

    time_column: str | None
    time_unit: str | None
    channels: tuple[str, ...]
    label_column: str | None
    hidden: tuple[str, ...]
    guessed_time: bool
    date_column: str | None = None


def layout_of(parts: TableParts, options: ReadOptions) -> TraceLayout:
    """Return the user's choices, and a guess for each that is left out."""
    table = parts.top
    label = options.label_column and column_called(table, options.label_column)
    if options.time_column is not None:
        time = column_called(table, options.time_column) if options.time_column else None
    else:
        time = _time_column(parts, by_values=options.sample_rate is None)
    unit, guessed = options.time_unit, False
    date = _date_column(parts, time) if time else None
    if time and (date or _holds_dates(table, time)):
        unit = _date_order(parts, time, date, unit)
    elif time and unit not in SECONDS_IN:
        unit, guessed = _time_unit(table, time)
    free = [name for name in table.columns if name not in (time, date, label)]
    if options.channels:
        chosen = dict.fromkeys(column_called(table, name) for name in options.channels)
        channels, hidden = [name for name in chosen if name in free], list[str]()
    else:
        channels, hidden = channels_and_labels(parts, free)
    if options.sample_rate and not options.time_column and not unit:
        time, guessed = None, False
    return TraceLayout(time, unit, tuple(channels), label or None, tuple(hidden), guessed, date)


def column_called(table: Table, name: str) -> str:
    """Return a column by its heading, or by its number from 1."""
    if not table.find(name) and name.isdecimal() and 1 <= int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
    return table.require(name)


def clock_in(
    table: Table, column: str, unit: str, date_column: str | None = None
) -> tuple[NDArray[Any], float]:
    """Return times such as 62.5, 1:02.5 or a date, and how many of their ticks make a second."""
    top = table.top or table
    if date_column or _holds_dates(top, column):
        order = unit if unit in DATE_ORDERS else "ymd"
        ticks = nanoseconds(_moments(table, column, date_column), order)
    elif holds_times_of_day(top, column) and not _is_duration(_first_cell(top, column)):
        cells = pc.binary_join_element_wise("1970-01-01", table.data[column], " ")
        ticks = nanoseconds(cells, "ymd")
    else:
        return table.seconds(column, SECONDS_IN[unit]), 1
    if (unread := ticks == NO_TIME).any():
        row = int(unread.argmax())
        raise DugongError(
            f"{table.where(row)}: {column!r} holds {_first_cell(table.rows(row), column)[:60]!r}, "
            "which is not a time like those around it. Correct it, or delete the row."
        )
    return ticks, 1e9


def holds_times_of_day(table: Table, column: str) -> bool:
    return bool(TIME_OF_DAY.fullmatch(_first_cell(table, column)))


def require_timing(table: Table, layout: TraceLayout, options: ReadOptions) -> None:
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
        doubt = "could count seconds, milliseconds or rows"
        if layout.date_column or _holds_dates(table, layout.time_column):
            doubt = (
                "has dates that could be day first (dmy) or month first (mdy), which changes how "
                "long it lasts"
            )
        raise NeedsAnswerError(f"{layout.time_column!r} {doubt}.", "sensor_layout")


def _time_column(parts: TableParts, by_values: bool) -> str | None:
    table = parts.top
    for name in table.columns:
        spelling = loose(name)
        named = spelling not in ("", "s", "h", "hr", "min", "in") and _TIME_NAME.fullmatch(spelling)
        if named and ("time" in spelling or _holds_dates(table, name) or _rises(table, name)):
            return name
    first = table.columns[0]
    for name in table.columns[:3]:
        if _date_column(parts, name):
            return name
    dated = _holds_dates(table, first) and _changes(parts, first)
    if dated or (by_values and _ticks(table, first)):
        return first
    return None


def _changes(parts: TableParts, column: str) -> bool:
    """Say whether some part ends with another cell in this column than the table starts with."""
    return any(part.data[column][-1] != parts.top.data[column][0] for part in parts)


def _ticks(table: Table, column: str) -> bool:
    """Say whether a column rises as evenly as a clock, which a column of ids does not."""
    if loose(column).endswith("id") or not _rises(table, column):
        return False
    steps = np.diff(table.seconds(column)[:2000])
    return bool(np.mean(np.abs(steps - np.median(steps)) <= np.median(steps) / 2) > 0.7)


def _time_unit(table: Table, column: str) -> tuple[str | None, bool]:
    """Return the unit, if there is a likely one, and whether that is a guess."""
    named = _TIME_NAME.fullmatch(loose(column))
    if named and named[1]:
        return _UNIT_OF[named[1]], False
    if not table.is_numeric(column):
        return "s", False
    values = table.numbers(column)
    for unit in ("s", "ms", "us", "ns"):
        if 1e9 < values[0] * SECONDS_IN[unit] < 4e9:  # A date, counted from 1970.
            return unit, True
    steps = np.diff(values[:2000])
    step = np.median(steps[steps > 0]) if (steps > 0).any() else 1
    if 3e4 < values[0] < 6e4 and step < 5e-5:  # A spreadsheet's date, counted from 1900.
        return "d", True
    return ("s" if step < 1 else "ms" if 1 < step <= 1000 else None), True


def _date_order(
    parts: TableParts, column: str, date_column: str | None, told: str | None
) -> str | None:
    """Return an order in which to read the dates, or None where two give other elapsed times.

    The order that the user `told` may be meant for other files, so it counts only where it fits.
    """
    if re.match(r"\d{4}", str(_moments(parts.top, column, date_column)[0])):
        return "ymd"
    ends = (_ends_of_days(_moments(part, column, date_column)) for part in parts)
    some = _ends_of_days(pa.chunked_array([chunk for own in ends for chunk in own.chunks]))[:-1]
    faults, steps = {}, {}
    for order in DATE_ORDERS:
        ticks = nanoseconds(some, order)
        steps[order] = own = np.diff(ticks)
        faults[order] = (ticks == NO_TIME).sum(), (own < 0).sum(), (own > _YEAR_NS).sum()
    best, *others = (order for order in DATE_ORDERS if faults[order] == min(faults.values()))
    if told in (best, *others):
        return told
    agreed = all(np.array_equal(steps[best], steps[order]) for order in others)
    return best if agreed or any(faults[best]) else None


def _ends_of_days(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the first cell, those around each change of day, and lastly the last.

    Within one day, the order of the dates changes nothing.
    """
    days = pc.struct_field(pc.extract_regex(cells, f"(?i)^(?P<day>{DAY})"), "day")
    firsts = np.flatnonzero(pc.not_equal(days[1:], days[:-1]).fill_null(True).to_numpy()) + 1
    return cells.take([*np.unique([0, *(firsts - 1), *firsts]), len(cells) - 1])


def _moments(table: Table, column: str, date_column: str | None) -> pa.ChunkedArray:
    if date_column is None:
        return table.data[column]
    return pc.binary_join_element_wise(table.data[date_column], table.data[column], " ")


def _date_column(parts: TableParts, time: str) -> str | None:
    """Return the column of dates that stands next to a column of times of day."""
    table = parts.top
    if not re.match(r"\d\d?:\d\d", _first_cell(table, time)):
        return None
    place = table.columns.index(time)
    for name in table.columns[max(place - 1, 0) : place + 2]:
        if DATE_ALONE.fullmatch(_first_cell(table, name)):
            with_seconds = holds_times_of_day(table, time)
            # 09:30 may be minutes and seconds, unless the date moves on too.
            return name if with_seconds or _changes(parts, name) else None
    return None


def _holds_dates(table: Table, column: str) -> bool:
    return bool(MOMENT.match(_first_cell(table, column)))


def _is_duration(cell: str) -> bool:
    return seconds(cell, ".") is not None


def _first_cell(table: Table, column: str) -> str:
    return str(table.data[column][0].as_py() or "")


def _rises(table: Table, column: str) -> bool:
    try:
        steps = np.diff(table.seconds(column)[:2000])
    except DugongError:
        return False
    return bool(len(steps) and (steps >= 0).all() and (steps > 0).mean() > 0.5)


def probe(candidate: Candidate, options: ReadOptions) -> list[ProbedRecording]:
    parts = open_parts(candidate.path)
    table, layout = parts.top, layout_of(parts, options)
    how = how_to_read(table, layout, options)
    trace = trace_of(parts, how)
    if len(trace.times) > _LONG_ROWS:
        how["rows"] = len(trace.times)
    notes = [
        f"Hid {column!r} from sources, since it looks like labels. Take it as expert labels, or "
        "choose it as a channel."
        for column in layout.hidden
    ]
    used = {layout.time_column, layout.date_column, layout.label_column}
    used.update(layout.channels, layout.hidden)
    if not options.channels and (unused := [repr(c) for c in table.columns if c not in used]):
        notes.append(f"Left out what holds no readings: {', '.join(unused)}.")
    if layout.guessed_time:
        notes.append(
            f"Took {layout.time_column!r} as the time in {UNIT_NAMES[how['time_unit']]}, which "
            f"gives {trace.rate:.4g} samples a second. If that is wrong, choose another unit."
        )
    return probed(trace, how, options, notes)


def samples(recording: Recording) -> Samples:
    trace = read_trace(recording.paths[0], recording.options)
    return trace.samples(frame_edges(trace, recording.options))


def read_trace(path: Path, how: Mapping[str, Any]) -> Trace:
    trace = trace_of(open_parts(path), how)
    if len(trace.times) != how.get("rows", len(trace.times)):
        raise DugongError(CHANGED)
    return trace


def label_cells(recording: Recording) -> tuple[list[str], NDArray[np.intp]]:
    """Return the values in the column of labels, and (frames,) which of them is commonest in each
    frame.

    A frame with no rows gets the value "", as an empty cell does.
    """
    how, labels = recording.options, _LabelColumn(recording.options["label_column"])
    trace = trace_of(map(labels.note, open_parts(recording.paths[0])), {**how, "channels": []})
    bounds, codes = trace.bounds(frame_edges(trace, how)), labels.codes.finished()
    values = sorted(labels.seen)
    sorted_code = np.array([values.index(value) for value in labels.seen])
    step = piece_rows((len(bounds), max(len(values), len(codes) // len(bounds))))
    commonest = []
    for first in range(0, len(bounds) - 1, step):
        own = bounds[first : first + step + 1]
        frames = np.repeat(np.arange(len(own) - 1), np.diff(own))
        cells = frames * len(values) + sorted_code[codes[own[0] : own[-1]]]
        counts = np.bincount(cells, minlength=(len(own) - 1) * len(values))
        commonest.append(counts.reshape(-1, len(values)).argmax(axis=1))
    return values, np.concatenate(commonest)


def label_values(parts: TableParts, column: str) -> list[str]:
    """Return a column's distinct values, "" first."""
    labels = _LabelColumn(parts.top.require(column))
    for part in parts:
        labels.note(part)
    return sorted(labels.seen)


class _LabelColumn:
    """This gathers a column of labels from the parts of a table.

    Attributes:
        seen: The distinct values, each with its code: its place in the order of finding.
        codes: Each row's.
    """

    def __init__(self, column: str) -> None:
        self._column = column
        self.seen, self.codes = {"": 0}, GrowingArray((), np.int8)

    def note(self, part: Table) -> Table:
        """Take the next part's labels, and pass it on."""
        cells = part.data[self._column].cast("string").fill_null("")
        encoded = cells.combine_chunks().dictionary_encode()
        spelt = [value.removesuffix(".0") for value in encoded.dictionary.to_pylist()]
        codes = [self.seen.setdefault(value, len(self.seen)) for value in spelt]
        if len(self.seen) > MAX_LABEL_VALUES:
            raise DugongError(
                f"{part.name}: {self._column!r} holds {len(self.seen) - 1:,} different values or "
                "more, so it cannot be a column of labels. Choose another."
            )
        self.codes.append(np.array(codes, np.int8)[encoded.indices.to_numpy()])
        return part


def how_to_read(table: Table, layout: TraceLayout, options: ReadOptions) -> dict[str, Any]:
    require_timing(table, layout, options)
    names = options.channel_names or layout.channels
    if not len(names) == len(set(names)) == len(layout.channels):
        raise DugongError(f"Give its {len(layout.channels)} channels one name each, all different.")
    return {
        "names": list(names),
        "time_column": layout.time_column,
        "time_unit": layout.time_unit,
        "date_column": layout.date_column,
        "sample_rate": None if layout.time_column else options.sample_rate,
        "channels": list(layout.channels),
        "label_column": layout.label_column,
    }


def open_table(path: Path) -> Table:
    check_bytes(path.stat().st_size, MAX_TABLE_BYTES)
    return _readings(read_table(path, numeric=True))


def open_parts(path: Path) -> TableParts:
    check_bytes(path.stat().st_size, MAX_TABLE_BYTES)
    return TableParts(path, _readings)


def trace_of(parts: Iterable[Table], how: Mapping[str, Any]) -> Trace:
    """Keep only the times and the float32 readings of a table."""
    times, values = GrowingArray((), np.float64), GrowingArray((len(how["channels"]),), np.float32)
    for part, own in _timed(parts, how):
        readings = np.empty((len(part), len(how["channels"])), np.float32, order="F")
        for place, channel in enumerate(how["channels"]):
            readings[:, place] = part.numbers(part.require(channel))
        readings[np.isinf(readings)] = np.nan  # A logger's overflow is no reading.
        times.append(own)
        values.append(readings)
    return Trace(times.finished(), values.finished(), tuple(how.get("names", how["channels"])))


def _timed(
    parts: Iterable[Table], how: Mapping[str, Any]
) -> Iterator[tuple[Table, NDArray[np.float64]]]:
    """Yield each part with its rows' seconds from the table's first."""
    rows, origin, daily, date = 0, None, False, how.get("date_column")
    days, last_on_clock, last = 0, 0.0, 0.0
    for part in parts:
        if not how["time_column"]:
            yield part, np.arange(rows, rows + len(part)) / how["sample_rate"]
            rows += len(part)
            continue
        column = part.require(how["time_column"])
        ticks, per_second = clock_in(part, column, how["time_unit"], date)
        if origin is None:
            origin, daily = ticks[0], not date and holds_times_of_day(part, column)
        with np.errstate(invalid="ignore"):  # An infinite time is reported below.
            times = (ticks - origin) / per_second
        if daily:  # A time of day with no date starts again at midnight.
            passed = days + np.cumsum(np.diff(times, prepend=last_on_clock) < 3600 - _DAY_S)
            days, last_on_clock = passed[-1], times[-1]
            times += _DAY_S * passed
        _check_order(part, column, times, last)
        last = times[-1]
        yield part, times


def _readings(table: Table) -> Table:
    if len(table) > 2 and _is_units_row(table):
        table = table.rows(1)
    if len(table) < 2:
        raise DugongError("It has fewer than two rows of readings.")
    return table


def _is_units_row(table: Table) -> bool:
    """Say whether a row is one such as "s, g, m/s2", which loggers put under the header."""
    first, second = ([str(cell) for cell in row.values()] for row in table.data[:2].to_pylist())
    return table.has_header and not any(map(is_value, first)) and any(map(is_value, second))


def _check_order(table: Table, column: str, times: NDArray[np.float64], before: float) -> None:
    if (empty := ~np.isfinite(times)).any():
        raise DugongError(
            f"{table.where(int(empty.argmax()))} has no time in {column!r}. Fill it in, or delete "
            "the row."
        )
    if (backwards := times < np.append(before, times[:-1])).any():
        raise DugongError(
            f"{table.where(int(backwards.argmax()))}: time goes backwards in {column!r}. Sort "
            "the rows by time, or save each session as a file of its own."
        )
