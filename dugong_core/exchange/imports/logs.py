"""Logs, whose rows have one time each, and BORIS's two tables of events."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from dugong_core.cells import loose, seconds
from dugong_core.exchange.imports import READER_COLUMNS, AnnotatedFile, Annotation
from dugong_core.exchange.imports.matching import RecordingNames, class_called
from dugong_core.recordings.formats.video import first_picture_seconds
from dugong_core.tables import Table

STARTS = ("start", "begin", "onset")
STOPS = ("stop", "end", "offset")
BORIS_COLUMNS = ("Observation id", "Behavior", "Behavior type", "Status", "Media file path")
_MEDIA = ("Media file name", "Media file", "Media file path")
Playlist = list[tuple[str, float]]
"""The files that an observation plays one after another, each with its length in seconds."""


def paired(
    rows: Sequence[Annotation], statuses: Sequence[str], keys: Sequence[Hashable]
) -> list[Annotation]:
    """Join each row that starts something to the next row with its key that stops it.

    A row that does neither is a moment. One that lacks its partner is unusable.
    """
    marks: list[Annotation] = []
    running: dict[Hashable, int] = {}
    for row, status, key in zip(rows, map(str.casefold, statuses), keys, strict=True):
        if status in STOPS and key in running:
            at = running.pop(key)
            marks[at] = marks[at]._replace(stop=row.start)
            continue
        if status in STARTS:
            running[key] = len(marks)
        marks.append(row._replace(stop=math.nan if status in STARTS + STOPS else row.start))
    return [mark.checked() for mark in marks]


def read_log(rows: Sequence[Annotation], classes: Sequence[str]) -> AnnotatedFile:
    """Read rows whose label holds from their time on, or where none ends a finding, moments."""
    # Without one row's time, the label before it would hold for too long.
    untimed = [row for row in rows if not math.isfinite(row.start)]
    marks = [row.unusable("it has no time, so its recording's log was not read") for row in untimed]
    logs, broken = defaultdict(list), {row.recording for row in untimed}
    for row in sorted((row for row in rows if row.recording not in broken), key=lambda r: r.start):
        logs[row.recording, row.reader].append(row)
    labels = {row.label for row in rows}
    meanings = [class_called(label, classes) for label in labels]
    only_findings = all(meanings) or meanings == [None]
    if only_findings and (len(labels) == 1 or any(log[0].start for log in logs.values())):
        note = "No row ends a finding, so each row was read as a moment, and labels one frame."
        return AnnotatedFile(
            "log of moments", [*marks, *(r for log in logs.values() for r in log)], [note]
        )
    marks += [mark for log in logs.values() for mark in _stretches(log)]
    return AnnotatedFile("log in which each label holds until the next row", marks)


def _stretches(log: Sequence[Annotation]) -> list[Annotation]:
    """Join the rows of one recording into stretches. An empty label ends one, and starts none."""
    step = _sampling_step(log)
    stretches: list[Annotation] = []
    for row, following in zip(log, [*(later.start for later in log[1:]), math.inf], strict=True):
        stop = following if following - row.start <= 1.5 * step else row.start + step
        if stretches and (stretches[-1].label, stretches[-1].stop) == (row.label, row.start):
            stretches[-1] = stretches[-1]._replace(stop=stop)
        else:
            stretches.append(row._replace(stop=stop))
    return [each if each.label else each._replace(kind="listed") for each in stretches]


def _sampling_step(log: Sequence[Annotation]) -> float:
    """Return the time between rows that come evenly, change or not. For others it is endless.

    A log that was sampled says nothing about the time where its rows are missing.
    """
    repeats = sum(row.label == later.label for row, later in pairwise(log))
    if repeats < max(2, len(log) / 3):
        return math.inf
    steps = np.diff([row.start for row in log])
    usual = float(np.median(steps))
    return usual if np.mean(np.abs(steps - usual) < usual / 4) > 0.8 else math.inf


def is_boris(table: Table) -> bool:
    return all(table.find(*names) for names in (["Behavior"], ["Behavior type", "Status"], _MEDIA))


def read_boris(table: Table, names: RecordingNames) -> AnnotatedFile:
    """Read the events, with each one's time counted from the start of its own media file."""
    total = table.find("Total length", "Total duration")
    totals = table.seconds(total).tolist() if total else [math.nan] * len(table)
    headings = ("Observation id", "Source", "Media duration (s)", "Time offset (s)")
    columns = [*(_optional(table, heading) for heading in headings), map(str, totals)]
    observations = defaultdict(list)
    for row, about in enumerate(zip(*columns, strict=True)):
        observations[about].append(row)
    marks = []
    for (_, source, durations, offset, length), rows in observations.items():
        events = _events(replace(table, data=table.data.take(rows), lines=table.lines[rows]))
        playlist = _stated(source, durations) or _inferred(events, float(length), names)
        if offset and seconds(offset.replace(",", "."), ".") != 0:
            marks += [event.unusable("its observation has a time offset") for event in events]
        elif not playlist:
            reason = (
                "its BORIS observation is not as long as the recordings that it names, so it plays "
                "other files too, and this time cannot be placed"
            )
            marks += [event.unusable(reason) for event in events]
        else:
            marks += [piece for event in events for piece in _pieces(event, playlist)]
            watched = (file for file, _ in playlist if names.matching(file))
            marks += [events[0]._replace(recording=file, kind="listed") for file in watched]
    return AnnotatedFile("BORIS", [mark._replace(on_file_clock=True) for mark in marks])


def _optional(table: Table, *names: str) -> list[str]:
    column = table.find(*names)
    return table.text(column) if column else [""] * len(table)


def _events(table: Table) -> list[Annotation]:
    """Return one observation's events, on its own clock. A point event stops where it starts."""
    media, behaviours = table.text(table.require(*_MEDIA)), table.text(table.require("Behavior"))
    edges = ("Start (s)", "Stop (s)") if table.find("Start (s)") else ("Time", "Time")
    times = (table.seconds(table.require(edge)).tolist() for edge in edges)
    readers = _optional(table, *READER_COLUMNS)
    cells = zip(media, behaviours, *times, readers, _optional(table, "Observation id"), strict=True)
    rows = [
        Annotation(table.where(row), file, "seconds", label, start, stop, reader, observation=own)
        for row, (file, label, start, stop, reader, own) in enumerate(cells)
    ]
    if table.find("Start (s)"):
        return [row.checked() for row in rows]
    modifiers = [table.text(name) for name in table.columns if loose(name).startswith("modifier")]
    keys = zip(_optional(table, "Subject"), map(str.casefold, behaviours), *modifiers, strict=True)
    return paired(rows, table.text(table.require("Status", "Behavior type")), list(keys))


def _stated(source: str, durations: str) -> Playlist:
    """Read the first player's files, which BORIS lists since version 8.9.

    >>> _stated("player #1:/v/a.mp4;/v/b.mp4|player #2:/v/side.mp4", "10.000;20.000|30.000")
    [('/v/a.mp4', 10.0), ('/v/b.mp4', 20.0)]
    """
    players = re.split(r"\|?\s*player #\d+:\s*", source)
    files = players[1].split(";") if len(players) > 1 else []
    lengths = [seconds(each, ".") or math.nan for each in durations.split("|")[0].split(";")]
    if len(files) == 1:
        return [(files[0], math.inf)]
    known = len(files) == len(lengths) and not math.isnan(sum(lengths))
    return list(zip(files, lengths, strict=True)) if known else []


def _inferred(events: list[Annotation], total: float, names: RecordingNames) -> Playlist:
    """Work out the files of an older table, which names only those that have events.

    Their places are known only if their lengths add up to the observation's.
    """
    playlist = []
    for file in dict.fromkeys(event.recording for event in sorted(events, key=lambda e: e.start)):
        if len(found := names.matching(file)) != 1:
            return []
        playlist.append((file, first_picture_seconds(found[0]) + found[0].duration))
    missing = abs(sum(length for _, length in playlist) - total)
    return [] if missing > 0.25 * (len(playlist) + 1) else playlist


def _pieces(event: Annotation, playlist: Playlist) -> list[Annotation]:
    """Cut an event where one file gives way to the next."""
    if event.kind == "unusable":
        return [event]
    ends = list(accumulate(length for _, length in playlist))
    pieces = []
    # The last file takes whatever comes later, so that a time past its end is reported.
    for (file, _), begin, end in zip(playlist, [0, *ends], [*ends[:-1], math.inf], strict=False):
        start, stop = max(event.start, begin), min(event.stop, end)
        if start < stop or begin <= event.start == event.stop < end:
            pieces.append(event._replace(recording=file, start=start - begin, stop=stop - begin))
    return pieces or [event]
