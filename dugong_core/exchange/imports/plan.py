"""Matching a file's annotations to recordings and classes, and joining them with earlier labels."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.cells import MISSING
from dugong_core.data import ExpertLabels, runs
from dugong_core.data.expert import UNREVIEWED, Mark, Marks
from dugong_core.errors import DugongError
from dugong_core.exchange.imports import AnnotatedFile, Annotation, ImportOptions
from dugong_core.exchange.imports.intervals import LABEL_COLUMNS, read_intervals
from dugong_core.exchange.imports.logs import BORIS_COLUMNS, is_boris, read_boris
from dugong_core.exchange.imports.matching import (
    LEFT_OUT,
    RecordingNames,
    UnknownLabelsError,
    class_numbers,
)
from dugong_core.exchange.imports.tools import read_elan, read_label_studio
from dugong_core.recordings import Recording, Span
from dugong_core.recordings.formats.video import first_picture_seconds
from dugong_core.tables import TABLE_SUFFIXES, read_table
from dugong_core.wording import count

_HEADINGS = ("recording", "file", "start_s", "start_frame", "time", *LABEL_COLUMNS, *BORIS_COLUMNS)
EDF_SUFFIXES = (".edf", ".bdf")
_DISPUTED = -2


class Unmatched(NamedTuple):
    """This is a row that was not imported."""

    where: str
    recording: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where} ({self.recording or 'no recording'}): {self.reason}"


@dataclass
class ImportPlan:
    """A plan says what importing would set.

    Attributes:
        frames: For each recording, a class for every frame; -1 where the file says nothing.
        whole: The class of each recording that is labelled as a whole.
        intervals: How many intervals were placed.
        disputed: Rows that other rows contradict. Their frames are left out where they do.
        readers: Those who labelled a recording that someone else labelled too.
    """

    kind: str
    frames: dict[str, NDArray[np.int8]] = field(default_factory=dict)
    whole: dict[str, int] = field(default_factory=dict)
    intervals: int = 0
    unmatched: list[Unmatched] = field(default_factory=list)
    disputed: list[Unmatched] = field(default_factory=list)
    readers: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def recordings(self) -> set[str]:
        return {*self.frames, *self.whole}

    @property
    def summary(self) -> str:
        """Sum the plan up, as in "14 intervals on 23 recordings"."""
        sizes = {"interval": self.intervals, "whole-recording label": len(self.whole)}
        what = " and ".join(count(size, noun) for noun, size in sizes.items() if size)
        return f"{what or 'background'} on {count(len(self.recordings), 'recording')}"

    def labels(self, recordings: Sequence[Recording]) -> ExpertLabels:
        """Lay the labels end to end."""
        rows = [self.frames.get(r.name, np.full(r.frames, -1, np.int8)) for r in recordings]
        whole = [self.whole.get(recording.name, -1) for recording in recordings]
        return ExpertLabels(np.concatenate(rows), np.array(whole, np.int8))


def plan_import(
    paths: Sequence[Path], names: RecordingNames, classes: Sequence[str], options: ImportOptions
) -> ImportPlan:
    """Read files of expert labels, or folders of them, and say what they would set."""
    files = [file for path in paths for file in (_files_in(path) if path.is_dir() else [path])]
    if not files:
        raise DugongError(f"{paths[0]} holds no ELAN files or tables. Name the file to import.")
    read = [_read(file, names, classes, options) for file in files]
    plan = ImportPlan(", ".join(dict.fromkeys(each.kind for each in read)))
    plan.notes += dict.fromkeys(note for each in read for note in each.notes)
    near = files[0].parent.resolve() if len(files) == 1 else None
    marks = _by_reader([mark for each in read for mark in each.marks], options.reader)
    matched, in_doubt = _by_recording(marks, names, near, plan)
    used = Counter(mark.label for own in matched.values() for mark in own if _has_label(mark))
    numbers = class_numbers(used, classes, options.labels)
    if unknown := {label: rows for label, rows in used.items() if label not in numbers}:
        raise UnknownLabelsError(files[0].name, unknown, classes)
    events: Counter[str] = Counter()
    for recording, own in matched.items():
        fill = options.rest_is_background and any(mark.kind != "whole" for mark in own)
        _Placing(recording, plan, events).place(own, numbers, fill, recording in in_doubt)
    plan.notes += [f"{event}: {times:,}." for event, times in events.items()]
    return plan


def _files_in(folder: Path) -> list[Path]:
    tables = (path for path in folder.rglob("[!.]*") if path.suffix.lower() in TABLE_SUFFIXES)
    return sorted(folder.rglob("*.eaf")) or sorted(tables)


def _read(
    path: Path, names: RecordingNames, classes: Sequence[str], options: ImportOptions
) -> AnnotatedFile:
    if not path.is_file():
        raise DugongError(f"There is no file {path}. Check its name.")
    if path.suffix.lower() == ".eaf":
        return read_elan(path, names)
    if path.suffix.lower() == ".json":
        return read_label_studio(path, names)
    if path.suffix.lower() in EDF_SUFFIXES:
        return _read_edf(path, names)
    if path.suffix.lower() == ".boris":
        raise DugongError(f"{path.name} is a BORIS project. Export its aggregated events there.")
    table = read_table(path, expect=_HEADINGS)
    if table.find("source") and table.find("vote"):
        raise DugongError(f"{path.name} holds votes, not labels. Import it as votes (--votes).")
    if is_boris(table):
        return read_boris(table, names)
    return read_intervals(table, classes, options, names.of_file(path))


def _read_edf(path: Path, names: RecordingNames) -> AnnotatedFile:
    """The annotations are in the recording's own file, or in one that is named after it."""
    from dugong_core.recordings.formats.edf import annotations

    name = names.first_known([path.name, names.of_file(path)])
    try:
        found = annotations(path)
    except DugongError as error:
        raise DugongError(f"{path.name}: {error}") from error
    marks = [
        Annotation(f"{path.name}, annotation {number}", name, "seconds", text, start_s, stop_s)
        for number, (start_s, stop_s, text) in enumerate(found, 1)
    ]
    return AnnotatedFile("EDF annotations", marks)


def _by_reader(marks: list[Annotation], reader: str | None) -> list[Annotation]:
    if reader is None:
        return marks
    own = [mark for mark in marks if mark.reader.casefold() == reader.casefold()]
    if not own:
        known = ", ".join(dict.fromkeys(mark.reader for mark in marks if mark.reader)) or "nobody"
        raise DugongError(f"No label is by {reader!r}. The file names as readers: {known}.")
    return own


def _by_recording(
    marks: list[Annotation], names: RecordingNames, near: Path | None, plan: ImportPlan
) -> tuple[dict[Recording, list[Annotation]], set[Recording]]:
    """Return each recording's marks, and the recordings that an unmatched mark may be about."""
    matched, in_doubt = defaultdict(list), set()
    fitting = names.matching_all((mark.recording for mark in marks), near)
    for mark in marks:
        found = fitting[mark.recording]
        if len(found) == 1:
            matched[found[0]].append(mark)
        else:
            in_doubt.update(found)
            plan.unmatched.append(Unmatched(mark.where, mark.recording, names.why_not(found)))
    plan.unmatched = list(dict.fromkeys(plan.unmatched))
    return matched, in_doubt


def _has_label(mark: Annotation) -> bool:
    blank = mark.label.casefold() in MISSING - {"none"}
    return mark.kind in ("seconds", "frames") or (mark.kind == "whole" and not blank)


class _Interval(NamedTuple):
    mark: Annotation
    frames: slice
    label: int


@dataclass
class _Placing:
    """This adds one recording's marks to a plan, and counts in `events` what to tell the user."""

    recording: Recording
    plan: ImportPlan
    events: Counter[str]

    def place(
        self, marks: list[Annotation], numbers: Mapping[str, int], fill: bool, in_doubt: bool
    ) -> None:
        plan, faults = self.plan, len(self.plan.unmatched)
        by_reader, whole = self._read(marks, numbers)
        layers = [self._layer(intervals) for intervals in by_reader.values()]
        found = {each.label for intervals in by_reader.values() for each in intervals} - {0}
        if len(whole) > 1 or (0 in whole and found):
            reason = "another row gives this recording a different label"
            plan.unmatched += [Unmatched(m.where, m.recording, reason) for m in whole.values()]
        elif whole:
            plan.whole[self.recording.name] = next(iter(whole))
        # A finding that is known to be there, but not where, must not be painted over.
        unplaced = in_doubt or len(plan.unmatched) > faults or bool(set(whole) - found - {0})
        if fill and unplaced:
            self.events["Recordings not filled with background, as a row could not be read"] += 1
        elif fill:
            layers = [np.where(layer == -1, np.int8(0), layer) for layer in layers]
        frames = self._agreed(layers, by_reader)
        if frames.max() >= 0:
            plan.frames[self.recording.name] = frames
        elif not (whole or unplaced or found):
            self.events["Recordings that are named with no label, and stay unreviewed"] += 1

    def _read(
        self, marks: list[Annotation], numbers: Mapping[str, int]
    ) -> tuple[dict[str, list[_Interval]], dict[int, Annotation]]:
        """Return each reader's intervals, and a row for each label on the whole recording."""
        by_reader: dict[str, list[_Interval]] = {m.reader: [] for m in marks if m.kind != "whole"}
        whole: dict[int, Annotation] = {}
        for mark in marks:
            label = numbers[mark.label] if _has_label(mark) else LEFT_OUT
            if mark.kind == "unusable":
                self.plan.unmatched.append(Unmatched(mark.where, mark.recording, mark.label))
            elif label != LEFT_OUT and mark.kind == "whole":
                whole.setdefault(label, mark)
            elif label != LEFT_OUT:
                try:
                    by_reader[mark.reader].append(_Interval(mark, slice(*self._span(mark)), label))
                except DugongError as error:
                    self.plan.unmatched.append(Unmatched(mark.where, mark.recording, str(error)))
        if len(readers := dict.fromkeys(mark.reader for mark in marks if mark.reader)) > 1:
            self.plan.readers += [reader for reader in readers if reader not in self.plan.readers]
        return by_reader, whole

    def _layer(self, intervals: list[_Interval]) -> NDArray[np.int8]:
        """Paint one reader's intervals. Of two findings, the later row holds.

        A finding may lie in a longer stretch of background. Background that findings cover
        entirely contradicts them.
        """
        frames = np.full(self.recording.frames, -1, np.int8)
        for _, span, label in sorted(intervals, key=lambda each: each.label == 0):
            there = frames[span]
            others = (there > 0) & (there != label)
            if label == 0 and len(there) and others.all():
                there[:] = _DISPUTED
                continue
            if others.any():
                kept = "another finding, where the later row" if label else "a finding, which"
                self.events[f"Intervals that overlap {kept} was kept"] += 1
            there[:] = label or np.where(there == -1, 0, there)
        return frames

    def _agreed(
        self, layers: list[NDArray[np.int8]], by_reader: Mapping[str, list[_Interval]]
    ) -> NDArray[np.int8]:
        """Return the labels that nobody contradicts, and list the rows that somebody does."""
        frames = np.full(self.recording.frames, -1, np.int8)
        for layer in layers:
            differs = (frames != -1) & (layer != -1) & (frames != layer)
            frames = np.where(differs, np.int8(_DISPUTED), np.where(layer == -1, frames, layer))
        for mark, span, _ in (each for intervals in by_reader.values() for each in intervals):
            disputed = frames[span] == _DISPUTED
            self.plan.intervals += not disputed.all()
            if disputed.any():
                other = "another reader" if len(layers) > 1 else "another row"
                reason = f"{other} disagrees on {count(int(disputed.sum()), 'frame')} of it"
                self.plan.disputed.append(Unmatched(mark.where, mark.recording, reason))
        return np.maximum(frames, -1)

    @cached_property
    def _lead_in(self) -> float:
        return first_picture_seconds(self.recording)

    def _span(self, mark: Annotation) -> Span:
        recording, in_frames = self.recording, mark.kind == "frames"
        start, stop = mark.start, mark.stop
        end = recording.frames if in_frames else recording.duration
        frame = 1 if in_frames else 1 / recording.frame_rate
        if stop < start or (in_frames and stop == start):
            raise DugongError("its stop is not after its start")
        if mark.on_file_clock and self._lead_in:
            shift = round(self._lead_in * recording.frame_rate) if in_frames else self._lead_in
            start, stop = max(start - shift, 0) if stop > shift else start - shift, stop - shift
        if stop == math.inf and end <= start <= end + frame:  # The row that closes a log.
            return Span(0, 0)
        if start >= end or start < 0:
            length = f"{end} frames" if in_frames else f"{end:.2f} s"
            raise DugongError(f"it starts outside the recording, which lasts {length}")
        if end + (0 if in_frames else frame) < stop < math.inf:
            self.events["Intervals that run past their recording's end, and were cut there"] += 1
        if in_frames:
            return Span(int(start), int(min(stop, end)))
        span, point = recording.span_at(start, min(stop, end)), recording.frame_at(start)
        return span if span.stop > span.start else Span(point, point + 1)


def plan_over_marks(plan: ImportPlan, name: str, frames: int, old: Marks) -> Marks:
    """Return a recording's marks with the plan's labels on top."""
    whole = plan.whole.get(name, UNREVIEWED)
    spans = _overlaid(old.spans, _planned(plan, name, frames))
    if whole > 0 and not _has_room(spans, whole, frames):
        others = tuple(mark for mark in spans if mark.label != 0)
        spans = others if _has_room(others, whole, frames) else ()
    if whole > 0:
        return Marks(spans, whole, "import")
    stands = whole != 0 and _has_room(spans, old.somewhere, frames)
    return replace(old, spans=spans) if stands else Marks(spans)


def plan_under_marks(plan: ImportPlan, name: str, frames: int, old: Marks) -> Marks:
    """Return a recording's marks with those of the plan's labels that take nothing from them."""
    whole = plan.whole.get(name, UNREVIEWED)
    before, planned = _label_of_each_frame(old, frames), _planned(plan, name, frames)
    spans = _overlaid(old.spans, np.where(before == UNREVIEWED, planned, UNREVIEWED))
    # Background throughout is one claim, so it is not taken in part.
    refuted = whole == 0 and (old.somewhere != UNREVIEWED or (before > 0).any())
    if refuted or not _has_room(spans, old.somewhere, frames):
        return old
    if whole > 0 and old.somewhere == UNREVIEWED and _has_room(spans, whole, frames):
        return Marks(spans, whole, "import")
    return replace(old, spans=spans)


def contradicts(plan: ImportPlan, name: str, frames: int, old: Marks) -> bool:
    """Say whether the plan, laid on top, would change or remove any of a recording's marks."""
    new = plan_over_marks(plan, name, frames, old)
    before, after = _label_of_each_frame(old, frames), _label_of_each_frame(new, frames)
    on_frames = ((before != UNREVIEWED) & (before != after)).any()
    return bool(on_frames) or old.somewhere not in (UNREVIEWED, new.somewhere)


def _planned(plan: ImportPlan, name: str, frames: int) -> NDArray[np.int8]:
    if plan.whole.get(name) == 0:
        return np.zeros(frames, np.int8)
    return plan.frames.get(name, np.full(frames, UNREVIEWED, np.int8))


def _label_of_each_frame(marks: Marks, frames: int) -> NDArray[np.int8]:
    """Return each frame's class, `UNSURE` or `UNREVIEWED`."""
    said = np.full(frames, UNREVIEWED, np.int8)
    for mark in marks.spans:
        said[mark.start : mark.stop] = mark.label
    return said


def _has_room(spans: tuple[Mark, ...], finding: int, frames: int) -> bool:
    """Say whether a finding could still be somewhere among these spans."""
    taken = sum(mark.stop - mark.start for mark in spans if 0 <= mark.label != finding)
    return finding <= 0 or taken < frames


def _overlaid(old: Sequence[Mark], labels: NDArray[np.int8]) -> tuple[Mark, ...]:
    """Return the runs of `labels`, and the old spans where it has none, in time linear in both."""
    kinds: dict[tuple[int, str], int] = {}
    kind = np.full(len(labels), -1)
    for mark in old:
        kind[mark.start : mark.stop] = kinds.setdefault((mark.label, mark.origin), len(kinds))
    for label in np.unique(labels[labels != UNREVIEWED]).tolist():
        kind[labels == label] = kinds.setdefault((label, "import"), len(kinds))
    known, rows = list(kinds), np.column_stack(runs(kind)).tolist()
    return tuple(Mark(start, stop, *known[at]) for start, stop, at in rows if at >= 0)
