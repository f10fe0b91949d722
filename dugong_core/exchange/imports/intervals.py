"""Tables of intervals, of single frames and of whole-recording labels."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.exchange.imports.marks import NO_LABEL, Annotations, ImportOptions, Mark, Unit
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
_UNITS: dict[Unit, str] = {
    "frames": "frames?",
    "seconds": "s|secs?|seconds?",
    "milliseconds": "ms|msecs?|milliseconds?",
}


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
    unit: Unit | None


def read_intervals(table: Table, classes: Sequence[str], options: ImportOptions) -> Annotations:
    """Read whichever of the three kinds of table this is."""
    recordings = table.text(table.require(*RECORDING_COLUMNS))
    chosen = options.label_column
    column = table.require(chosen) if chosen else table.find(*LABEL_COLUMNS, *classes[1:])
    labels = table.text(column) if column else None
    pairs = _edge_pairs(table)
    frame = table.find("frame")
    if pairs:
        marks, notes = [], []
        for start, stop in pairs:
            several = len({pair[0].subject.strip("0123456789 ") for pair in pairs}) > 1
            known = loose(start.subject) in map(loose, classes)
            implied = start.subject if several or known else NO_LABEL
            texts = labels or [implied] * len(table)
            marks += _marks(table, recordings, texts, *_read_edges(table, start, stop, options))
            if _includes_last(start, stop, options):
                notes.append(f"{stop.column!r} was read as the last frame inside each interval.")
        if labels:
            marks = [_whole_if_labelled(mark) for mark in marks]
        return Annotations("interval table", marks, notes)
    if labels is None:
        raise MissingColumnError(table)
    if frame:
        frames = table.counts(frame)
        marks = _marks(table, recordings, labels, "frames", frames, frames + 1)
        return Annotations("table of frames", [mark for mark in marks if mark.label])
    rows = enumerate(zip(recordings, labels, strict=True))
    whole = [Mark(table.where(row), name, "whole", label) for row, (name, label) in rows]
    return Annotations(f"table with labels in the column “{column}”", whole)


def _whole_if_labelled(mark: Mark) -> Mark:
    return mark._replace(kind="whole") if mark.kind == "listed" and mark.label else mark


def _marks(
    table: Table, recordings: list[str], labels: list[str], unit: Unit, *edges: NDArray
) -> list[Mark]:
    marks = []
    rows = zip(recordings, labels, *(edge.tolist() for edge in edges), strict=True)
    for row, (name, label, start, stop) in enumerate(rows):
        where = table.where(row)
        if math.isnan(start) and math.isnan(stop):
            marks.append(Mark(where, name, "listed", label))
        elif not math.isfinite(start + stop):
            marks.append(Mark(where, name, "unusable", "it needs both a start and a stop"))
        elif unit == "frames" and (start % 1 or stop % 1):
            marks.append(Mark(where, name, "unusable", "frames must be whole numbers"))
        else:
            marks.append(
                Mark(where, name, "frames" if unit == "frames" else "seconds", label, start, stop)
            )
    return marks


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
    """Dugong's own `stop_frame` is one past the interval. An "end" or "last" frame is in it."""
    in_frames = (start.unit or options.unit) == "frames"
    return in_frames and not re.search("stop|duration", stop.column.casefold())


def _read_edges(
    table: Table, start: _Edge, stop: _Edge, options: ImportOptions
) -> tuple[Unit, NDArray[np.float64], NDArray[np.float64]]:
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
