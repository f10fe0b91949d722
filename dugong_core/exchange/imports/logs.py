"""Logs: tables whose rows have one time each, and not a start and a stop."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np

from dugong_core.exchange.imports.classes import class_called
from dugong_core.exchange.imports.marks import AnnotatedFile, Annotation

STARTS = ("start", "begin", "onset")
STOPS = ("stop", "end", "offset")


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
