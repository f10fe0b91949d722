"""Sensor tables: delimited text, Excel workbooks and Parquet."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings import limits
from dugong_core.recordings.contents import Samples
from dugong_core.recordings.options import UNIT_NAMES, ReadOptions
from dugong_core.recordings.probe import Candidate, Probed
from dugong_core.recordings.readers.table_layout import Layout, layout_of, require_timing, times_in
from dugong_core.recordings.readers.traces import Trace, frame_edges, probed
from dugong_core.recordings.recording import Recording
from dugong_core.tables import Table, read_table
from dugong_core.tables.cells import is_value


def probe(candidate: Candidate, options: ReadOptions) -> list[Probed]:
    table = open_table(candidate.path)
    layout = layout_of(table, options)
    how = how_to_read(layout, options)
    trace = trace_of(table, how)
    notes = [
        f"Hid {column!r} from sources, since it looks like labels. Take it as expert labels, or "
        "choose it as a channel."
        for column in layout.hidden
    ]
    used = {layout.time_column, layout.label_column, *layout.channels, *layout.hidden}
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
    return trace_of(open_table(path), how)


def label_cells(recording: Recording) -> tuple[list[str], NDArray[np.intp]]:
    """The values in the column of labels, and (frames,) which of them is commonest in each frame.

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
    """A column's distinct values, "" first, and (rows,) each row's place among them."""
    encoded = table.data[column].cast("string").fill_null("").combine_chunks().dictionary_encode()
    spelt = [value.removesuffix(".0") for value in encoded.dictionary.to_pylist()]
    values = sorted({"", *spelt})
    if len(values) > limits.MAX_LABEL_VALUES:
        raise DugongError(
            f"{table.name}: {column!r} holds {len(values) - 1:,} different values, so it cannot "
            "be a column of labels. Choose another."
        )
    return values, np.array([values.index(value) for value in spelt])[encoded.indices.to_numpy()]


def how_to_read(layout: Layout, options: ReadOptions) -> dict[str, Any]:
    require_timing(layout, options)
    names = options.channel_names or layout.channels
    if not len(names) == len(set(names)) == len(layout.channels):
        raise DugongError(f"Give its {len(layout.channels)} channels one name each, all different.")
    return {
        "names": list(names),
        "time_column": layout.time_column,
        "time_unit": layout.time_unit,
        "sample_rate": None if layout.time_column else options.sample_rate,
        "channels": list(layout.channels),
        "label_column": layout.label_column,
    }


def open_table(path: Path) -> Table:
    limits.check_bytes(path.stat().st_size, limits.MAX_TABLE_BYTES)
    table = read_table(path, numeric=True)
    if len(table) > 2 and _is_units_row(table):
        table = replace(table, data=table.data.slice(1), lines=table.lines[1:])
    if len(table) < 2:
        raise DugongError("It has fewer than two rows of readings.")
    return table


def trace_of(table: Table, how: Mapping[str, Any]) -> Trace:
    if how["time_column"]:
        times = times_in(table, table.require(how["time_column"]), how["time_unit"])
        _check_order(table, how["time_column"], times)
    else:
        times = np.arange(len(table)) / how["sample_rate"]
    values = np.empty((len(table), len(how["channels"])), np.float32, order="F")
    for place, channel in enumerate(how["channels"]):
        values[:, place] = table.numbers(table.require(channel))
    return Trace(times, values, tuple(how.get("names", how["channels"])))


def _is_units_row(table: Table) -> bool:
    """Loggers put a row such as "s, g, m/s2" under the header."""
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
