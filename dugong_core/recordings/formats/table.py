"""Sensor tables: delimited text, Excel workbooks and Parquet."""

from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.cells import is_value
from dugong_core.errors import DugongError
from dugong_core.recordings import limits
from dugong_core.recordings.contents import Samples
from dugong_core.recordings.formats.table_layout import (
    TraceLayout,
    clock_in,
    holds_times_of_day,
    layout_of,
    require_timing,
)
from dugong_core.recordings.formats.traces import Trace, frame_edges, probed
from dugong_core.recordings.options import UNIT_NAMES, ReadOptions
from dugong_core.recordings.probe import CHANGED, Candidate, ProbedRecording
from dugong_core.recordings.recording import Recording
from dugong_core.tables import Table, read_parts, read_table

_LONG_ROWS = 100_000
_DAY_S = 86_400


def probe(candidate: Candidate, options: ReadOptions) -> list[ProbedRecording]:
    table = open_table(candidate.path)
    layout = layout_of(table, options)
    how = how_to_read(table, layout, options)
    trace = trace_of(table, how)
    if len(table) > _LONG_ROWS:
        how["rows"] = len(table)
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
    """Read a table as a trace.

    A long one, which was checked when it was added, is read in parts.
    """
    if "rows" not in how:
        return trace_of(open_table(path), how)
    parts = read_parts(path)
    return _gathered(chain([_readings(next(parts))], parts), how["rows"], how)


def label_cells(recording: Recording) -> tuple[list[str], NDArray[np.intp]]:
    """Return the values in the column of labels, and (frames,) which of them is commonest in each
    frame.

    A frame with no rows gets the value "", as an empty cell does.
    """
    table, how = open_table(recording.paths[0]), recording.options
    trace = trace_of(table, {**how, "channels": []})
    values, codes = label_values(table, how["label_column"])
    rows = np.diff(trace.bounds(frame_edges(trace, how)))
    frames = np.repeat(np.arange(len(rows)), rows)
    counts = np.bincount(frames * len(values) + codes, minlength=len(rows) * len(values))
    return values, counts.reshape(len(rows), -1).argmax(axis=1)


def label_values(table: Table, column: str) -> tuple[list[str], NDArray[np.intp]]:
    """Return a column's distinct values, "" first, and (rows,) each row's place among them."""
    encoded = table.data[column].cast("string").fill_null("").combine_chunks().dictionary_encode()
    spelt = [value.removesuffix(".0") for value in encoded.dictionary.to_pylist()]
    values = sorted({"", *spelt})
    if len(values) > limits.MAX_LABEL_VALUES:
        raise DugongError(
            f"{table.name}: {column!r} holds {len(values) - 1:,} different values, so it cannot "
            "be a column of labels. Choose another."
        )
    return values, np.array([values.index(value) for value in spelt])[encoded.indices.to_numpy()]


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
    limits.check_bytes(path.stat().st_size, limits.MAX_TABLE_BYTES)
    return _readings(read_table(path, numeric=True))


def trace_of(table: Table, how: Mapping[str, Any]) -> Trace:
    trace = _gathered([table], len(table), how)
    _check_order(table, how["time_column"], trace.times)
    return trace


def _gathered(parts: Iterable[Table], rows: int, how: Mapping[str, Any]) -> Trace:
    """Keep only the times and the float32 readings of a table that comes in parts."""
    times, values = np.empty(rows), np.empty((rows, len(how["channels"])), np.float32, order="F")
    stop, origin, daily = 0, None, False
    for part in filter(len, parts):
        start, stop = stop, stop + len(part)
        if stop > rows:
            break
        if column := how["time_column"]:
            column, date = part.require(column), how.get("date_column")
            ticks, per_second = clock_in(part, column, how["time_unit"], date)
            daily = daily or (not date and holds_times_of_day(part, column))
            origin = ticks[0] if origin is None else origin
            times[start:stop] = (ticks - origin) / per_second
        else:
            times[start:stop] = np.arange(start, stop) / how["sample_rate"]
        for place, channel in enumerate(how["channels"]):
            readings = values[start:stop, place]
            readings[:] = part.numbers(part.require(channel))
            readings[np.isinf(readings)] = np.nan  # A logger's overflow is no reading.
    if stop != rows:
        raise DugongError(CHANGED)
    if daily:  # A time of day with no date starts again at midnight.
        times[1:] += _DAY_S * np.cumsum(np.diff(times) < 3600 - _DAY_S)
    return Trace(times, values, tuple(how.get("names", how["channels"])))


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


def _check_order(table: Table, column: str, times: NDArray[np.float64]) -> None:
    if (empty := ~np.isfinite(times)).any():
        raise DugongError(
            f"{table.where(int(empty.argmax()))} has no time in {column!r}. Fill it in, or delete "
            "the row."
        )
    if (backwards := times[1:] < times[:-1]).any():
        raise DugongError(
            f"{table.where(int(backwards.argmax()) + 1)}: time goes backwards in {column!r}. Sort "
            "the rows by time, or save each session as a file of its own."
        )
