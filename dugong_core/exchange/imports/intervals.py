"""Tables of labels: on intervals, at times, on single frames and on whole recordings."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.cells import MISSING
from dugong_core.errors import DugongError
from dugong_core.exchange.imports import (
    NO_LABEL,
    READER_COLUMNS,
    AnnotatedFile,
    Annotation,
    ImportOptions,
    TimeUnit,
)
from dugong_core.exchange.imports.logs import STARTS, STOPS, paired, read_log
from dugong_core.exchange.imports.matching import yes_or_no
from dugong_core.tables import Table, loose

RECORDING_COLUMNS = (
    *("recording", "recording name", "file", "file name", "video", "video file", "video name"),
    *("clip", "clip name", "media file", "path", "recording id", "video id", "clip id"),
    *("name", "id"),
)
LABEL_COLUMNS = ("label", "class", "finding", "behavior", "behaviour", "event", "annotation")
_EDGES = {
    "start": "start|begin|onset|from|first",
    "stop": "stop|end|offset|finish|to|last",
    "duration": "duration",
}
_UNITS: dict[TimeUnit, str] = {
    "frames": "frames?",
    "seconds": "s|secs?|seconds?",
    "milliseconds": "ms|msecs?|milliseconds?",
}
_TIME = re.compile(
    "(?:elapsed|video)?(?:time|timestamp|timecode|t|elapsed|(?=sec|ms|milli))(?:in)?"
    f"(?:(?P<seconds>{_UNITS['seconds']}|(?:hh)?mmss)|(?P<milliseconds>{_UNITS['milliseconds']}))?"
)


class MissingColumnError(DugongError):
    """The table has no column of labels under a usual name; `columns` are those to choose from."""

    def __init__(self, table: Table) -> None:
        self.columns = table.columns
        super().__init__(
            f"{table.name} has no start and stop columns, and none named 'label'. Its columns "
            f"are: {', '.join(table.columns[:20])}. Choose the column of labels (--label-column)."
        )


class MissingUnitError(DugongError):
    """A table's start and stop could be seconds or frames."""


class _Edge(NamedTuple):
    column: str
    subject: str
    unit: TimeUnit | None


def read_intervals(
    table: Table, classes: Sequence[str], options: ImportOptions, named_after: str = ""
) -> AnnotatedFile:
    """Read whichever kind of table this is.

    Args:
        named_after: The recording that the file is named after, if any.
    """
    if named_after and not table.has_header and len(table.columns) == 3:  # As Audacity writes.
        table = replace(table, data=table.data.rename_columns(["start", "stop", "label"]))
    time = next((column for column in table.columns if _TIME.fullmatch(loose(column))), None)
    frame = table.find("frame")
    chosen = options.label_column or table.find(*options.own_columns)
    labels, column = _labels(table, classes, chosen, bool(time or frame))
    recordings, reader = _recordings(table, named_after), table.find(*READER_COLUMNS)
    blank = [""] * len(table)
    cells = zip(recordings, labels or blank, table.text(reader) if reader else blank, strict=True)
    rows = [
        Annotation(table.where(row), name, "whole", label, reader=who)
        for row, (name, label, who) in enumerate(cells)
    ]
    if named_after and not rows:
        return AnnotatedFile("interval table", [Annotation(table.name, named_after, "listed")])
    if pairs := _edge_pairs(table):
        return _intervals(table, rows, pairs, labels is not None, classes, options)
    if labels is None:
        raise MissingColumnError(table)
    if frame:
        frames = table.counts(frame)
        marks = _timed(rows, "frames", frames, frames + 1)
        bases = table.text("basis") if "basis" in table.columns else blank
        based = zip(marks, bases, strict=True)
        known = [mark for mark, basis in based if mark.label and basis not in ("gap", "unlike")]
        return AnnotatedFile("table of frames", known)
    # With one row for each recording, a time is more likely when it was made.
    if time and (named_after or len({(row.recording, row.reader) for row in rows}) < len(rows)):
        return _log(table, rows, time, classes, options)
    origin = f"the column “{column}”" if column else "a column for each finding"
    return AnnotatedFile(f"table with labels in {origin}", rows, label_column=column)


def _recordings(table: Table, named_after: str) -> list[str]:
    """Return each row's recording.

    In a file named after one, an "id" or a "name" is the row's own.
    """
    column = table.find(*RECORDING_COLUMNS[: -2 if named_after else None])
    if not column and not named_after:
        raise DugongError(
            f"{table.name} has no column named 'recording' or 'file', and is not named after a "
            f"recording. Its columns are: {', '.join(table.columns[:20])}. Add the column, or give "
            "the file its recording's name."
        )
    return table.text(column) if column else [named_after] * len(table)


def _labels(
    table: Table, classes: Sequence[str], chosen: str | None, timed: bool
) -> tuple[list[str] | None, str]:
    """Return each row's label, and its column: "" where each finding has a 0/1 column."""
    named = [found for name in classes[1:] if (found := table.find(name))]
    column = table.require(chosen) if chosen else table.find(*LABEL_COLUMNS)
    if column is None:
        # Under headings of the user's own, findings become labels whose meaning is asked.
        others = timed and len(named) < len(classes) - 1
        candidates = (name for name in table.columns if others or name in named)
        flags = {name: cells for name in candidates if (cells := _flags(table, name))}
        if flags and not (named and len(classes) == 2):
            rows = (dict(zip(flags, row, strict=True)) for row in zip(*flags.values(), strict=True))
            labels = [
                " + ".join(name for name, flag in row.items() if flag)
                or (classes[0] if 0 in row.values() else "")
                for row in rows
            ]
            return labels, ""
        column = next(iter(named), None)
    return (table.text(column), column) if column else (None, "")


def _flags(table: Table, column: str) -> list[int | None]:
    """Return a column of yes and no as 1 and 0, with None where empty. Any other gives []."""
    if _TIME.fullmatch(loose(column)) or table.find("frame", *READER_COLUMNS) == column:
        return []
    cells = table.text(column)
    meanings = {cell: yes_or_no(cell) for cell in set(cells) if cell.casefold() not in MISSING}
    return [] if not meanings or None in meanings.values() else list(map(meanings.get, cells))


def _intervals(
    table: Table,
    rows: list[Annotation],
    pairs: list[tuple[_Edge, _Edge]],
    labelled: bool,
    classes: Sequence[str],
    options: ImportOptions,
) -> AnnotatedFile:
    marks, notes = [], []
    several = len({start.subject.strip("0123456789 ") for start, _ in pairs}) > 1
    for start, stop in pairs:
        known = loose(start.subject) in map(loose, classes)
        implied = start.subject if several or known else NO_LABEL
        own = rows if labelled else [row._replace(label=implied) for row in rows]
        marks += _timed(own, *_read_edges(table, start, stop, options))
        if _includes_last(start, stop, options):
            notes.append(f"{stop.column!r} was read as the last frame inside each interval.")
    if labelled:
        marks = [m._replace(kind="whole") if m.kind == "listed" and m.label else m for m in marks]
    return AnnotatedFile("interval table", marks, notes)


def _timed(
    rows: list[Annotation], unit: TimeUnit, starts: NDArray, stops: NDArray
) -> list[Annotation]:
    """Give each row its interval. One with no times at all only names its recording."""
    kind: Literal["frames", "seconds"] = "frames" if unit == "frames" else "seconds"
    return [
        row._replace(kind="listed")
        if math.isnan(start) and math.isnan(stop)
        else row._replace(kind=kind, start=start, stop=stop).checked()
        for row, start, stop in zip(rows, starts.tolist(), stops.tolist(), strict=True)
    ]


def _log(
    table: Table, rows: list[Annotation], time: str, classes: Sequence[str], options: ImportOptions
) -> AnnotatedFile:
    heading = _TIME.fullmatch(loose(time))
    unit = (heading and heading.lastgroup) or options.unit
    times = table.seconds(time, 0.001 if unit == "milliseconds" else 1.0).tolist()
    kind: Literal["frames", "seconds"] = "frames" if unit == "frames" else "seconds"
    rows = [row._replace(kind=kind, start=at, stop=at) for row, at in zip(rows, times, strict=True)]
    labels = [row.label for row in rows]
    for statuses in map(table.text, table.columns):
        if statuses != labels and any(status.casefold() in STARTS for status in statuses):
            keys = [(row.recording, row.reader, row.label) for row in rows]
            if any(status.casefold() in STOPS for status in statuses):
                return AnnotatedFile("log of starts and stops", paired(rows, statuses, keys))
    return read_log(rows, classes)


def has_intervals(table: Table) -> bool:
    """Say whether a table has headings for a start, and for a stop or a duration."""
    return bool(_edges(table, "start") and (_edges(table, "stop") or _edges(table, "duration")))


def _edge_pairs(table: Table) -> list[tuple[_Edge, _Edge]]:
    """Pair each start with its stop or duration. Frames are exact, so they go before times."""
    ends = _edges(table, "stop") + _edges(table, "duration")
    pairs: dict[str, tuple[_Edge, _Edge]] = {}
    starts = sorted(_edges(table, "start"), key=lambda edge: edge.unit != "frames")
    for start in starts:
        fitting = (end for end in ends if (end.subject, end.unit) == (start.subject, start.unit))
        if stop := next(fitting, None):
            pairs.setdefault(start.subject, (start, stop))
    alone = [
        edge.column for edge in starts + _edges(table, "stop") if edge.unit or not edge.subject
    ]
    if alone and not pairs:
        raise DugongError(
            f"{table.name} has the column {alone[0]!r}, but an interval needs a start and a stop "
            "in one unit. Name them start_s and stop_s, or start_frame and stop_frame."
        )
    return [pairs[""]] if "" in pairs else list(pairs.values())


def _edges(table: Table, role: str) -> list[_Edge]:
    """Find headings such as "start", "Begin Time (ms)", "startFrame" and "fall_start_s"."""
    units = "|".join(f"(?P<{unit}>{words})" for unit, words in _UNITS.items())
    tail = rf"(?:{_EDGES[role]}) ?(?P<time>time)? ?(?:in )?(?:{units}|(?:hh )?mm ss)?(?P<n> ?\d+)?"
    found = []
    for column in table.columns:
        words = re.sub(r"[\W_]+", " ", column.casefold()).strip()
        words = re.sub(r"^(frame|time) ?(\w+)$", r"\2 \1", words)
        match = re.fullmatch(rf"(?:(?P<subject>.+?) )??{tail}", words)
        if match and not re.search("date|day", words):
            stated = (unit for unit in _UNITS if match[unit])
            unit = next(stated, "seconds" if match["time"] else None)
            found.append(_Edge(column, (match["subject"] or "") + (match["n"] or ""), unit))
    return found


def _includes_last(start: _Edge, stop: _Edge, options: ImportOptions) -> bool:
    """Say whether the stop frame is inside the interval, as an "end" is but no `stop_frame`."""
    in_frames = (start.unit or options.unit) == "frames"
    return in_frames and not re.search("stop|duration", stop.column.casefold())


def _read_edges(
    table: Table, start: _Edge, stop: _Edge, options: ImportOptions
) -> tuple[TimeUnit, NDArray[np.float64], NDArray[np.float64]]:
    columns = start.column, stop.column
    unit = start.unit or options.unit
    if unit is None and all(re.fullmatch(r"\d*", cell) for c in columns for cell in table.text(c)):
        raise MissingUnitError(
            f"{table.name}: {start.column!r} and {stop.column!r} could be seconds or frames. "
            "Choose the unit (--unit), or name the columns start_s and stop_s."
        )
    step = 0.001 if unit == "milliseconds" else 1.0
    first, last = (
        table.counts(column) if unit == "frames" else table.seconds(column, step)
        for column in columns
    )
    if "duration" in stop.column.casefold():
        last = first + last
    return unit or "seconds", first, last + _includes_last(start, stop, options)
