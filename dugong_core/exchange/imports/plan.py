"""Matching a file's annotations to recordings, readers and classes."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.cells import MISSING, loose
from dugong_core.data import ExpertLabels
from dugong_core.data.expert import DISPUTED, UNREVIEWED, Marks
from dugong_core.data.settling import settle
from dugong_core.errors import DugongError
from dugong_core.exchange.imports import AnnotatedFile, Annotation, ImportOptions
from dugong_core.exchange.imports.authors import with_authors
from dugong_core.exchange.imports.intervals import LABEL_COLUMNS, read_intervals
from dugong_core.exchange.imports.logs import BORIS_COLUMNS, is_boris, read_boris
from dugong_core.exchange.imports.matching import (
    LEFT_OUT,
    RecordingNames,
    UnknownLabelsError,
    class_numbers,
)
from dugong_core.exchange.imports.reader_plan import ReaderPlan, plan_over_marks
from dugong_core.exchange.imports.tools import read_elan, read_label_studio
from dugong_core.recordings import Recording, Span
from dugong_core.recordings.formats.video import first_picture_seconds
from dugong_core.tables import TABLE_SUFFIXES, Table, read_table
from dugong_core.wording import count, some_of

_HEADINGS = ("recording", "file", "start_s", "start_frame", "time", *LABEL_COLUMNS, *BORIS_COLUMNS)
EDF_SUFFIXES = (".edf", ".bdf")
_READERS_DIFFER = "Recordings on which the file's readers disagree somewhere"


class Unmatched(NamedTuple):
    """This is a row that was not imported."""

    where: str
    recording: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where} ({self.recording or 'no recording'}): {self.reason}"


@dataclass
class ImportPlan(ReaderPlan):
    """A plan says what importing would set. Its own labels are those that no reader contradicts.

    Attributes:
        readers: Each one's labels, by name. Those that name nobody are under "".
        intervals: How many intervals were placed.
        disputed: Rows that the same reader contradicts. Their frames are left out where they do.
        label_columns: Those of the tables with one row a recording.
    """

    kind: str = ""
    readers: dict[str, ReaderPlan] = field(default_factory=dict)
    intervals: int = 0
    unmatched: list[Unmatched] = field(default_factory=list)
    disputed: list[Unmatched] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    label_columns: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        """Sum the plan up, as in "14 intervals on 23 recordings"."""
        own = self.readers.values()
        wholes, names = sum(len(each.whole) for each in own), {n for e in own for n in e.recordings}
        sizes = {"interval": self.intervals, "whole-recording label": wholes}
        what = " and ".join(count(size, noun) for noun, size in sizes.items() if size)
        return f"{what or 'background'} on {count(len(names), 'recording')}"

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
    plan = ImportPlan(kind=", ".join(dict.fromkeys(each.kind for each in read)))
    plan.notes += dict.fromkeys(note for each in read for note in each.notes)
    plan.label_columns += {each.label_column for each in read} - {""}
    near = files[0].parent.resolve() if len(files) == 1 else None
    marks, assumed = with_authors([mark for each in read for mark in each.marks], options.reader)
    plan.notes += filter(None, [assumed])
    matched, in_doubt = _by_recording(marks, names, near, plan)
    used = Counter(mark.label for own in matched.values() for mark in own if _has_label(mark))
    numbers = class_numbers(used, classes, options.labels)
    if unknown := {label: rows for label, rows in used.items() if label not in numbers}:
        raise UnknownLabelsError(files[0].name, unknown, classes)
    events: Counter[str] = Counter()
    for recording, own in matched.items():
        for reader, rows in _by_reader(own, numbers).items():
            fill = options.rest_is_background and any(mark.kind != "whole" for mark in rows)
            placing = _Placing(recording, reader, plan, events)
            placing.place(rows, numbers, fill, recording in in_doubt)
        if not _add_agreed(plan, recording):
            events[_READERS_DIFFER] += 1
    plan.notes += [f"{event}: {times:,}." for event, times in events.items()]
    plan.unmatched = list(dict.fromkeys(plan.unmatched))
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
    return read_intervals(_rows_of(options.question, table), classes, options, names.of_file(path))


def _rows_of(question: str, table: Table) -> Table:
    """Keep one question's rows, if the table has a column that names several questions."""
    column = table.find("question")
    cells = table.text(column) if column and question else []
    named = list(dict.fromkeys(filter(None, cells)))
    if len(set(map(loose, named))) < 2:
        return table
    is_own = np.array([loose(cell) == loose(question) for cell in cells])
    if not is_own.any():
        raise DugongError(
            f"{table.name} has rows for the questions {some_of(named, 10)}, and none for "
            f"“{question}”. Give the question the same name in the project and in the table."
        )
    return replace(table, data=table.data.filter(is_own), lines=table.lines[is_own])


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


def _by_reader(marks: list[Annotation], numbers: Mapping[str, int]) -> dict[str, list[Annotation]]:
    """Group one recording's marks. Beside named readers, rows with no label make no other."""
    rows = defaultdict(list)
    for mark in marks:
        rows[mark.reader].append(mark)
    unnamed = rows.pop("", [])
    if unnamed and (
        not rows or any(_has_label(m) and numbers[m.label] != LEFT_OUT for m in unnamed)
    ):
        return {**rows, "": unnamed}
    # A row that could not be read, and names nobody, may be anyone's.
    unusable = [mark for mark in unnamed if mark.kind == "unusable"]
    return {reader: [*own, *unusable] for reader, own in rows.items()}


def _add_agreed(plan: ImportPlan, recording: Recording) -> bool:
    """Give the plan the labels that no reader contradicts, and say whether that is all of them."""
    name, frames = recording.name, recording.frames
    readers = [own for own in plan.readers.values() if name in own.frames or name in own.whole]
    if len(readers) == 1:
        plan.frames |= {name: readers[0].frames[name]} if name in readers[0].frames else {}
        plan.whole |= {name: readers[0].whole[name]} if name in readers[0].whole else {}
    if len(readers) < 2:
        return True
    said = [plan_over_marks(own, name, frames, Marks()) for own in readers]
    agreed = settle(dict(enumerate(said)), [], frames)
    if any(mark.label >= 0 for mark in agreed.spans):
        plan.frames[name] = agreed.on_frames(frames)
    if (whole := agreed.whole(frames)) != UNREVIEWED and any(name in own.whole for own in readers):
        plan.whole[name] = whole
    return not agreed.is_disputed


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
    """This adds one reader's marks on one recording to a plan. `events` are for the user."""

    recording: Recording
    reader: str
    plan: ImportPlan
    events: Counter[str]

    def place(
        self, marks: list[Annotation], numbers: Mapping[str, int], fill: bool, in_doubt: bool
    ) -> None:
        plan, faults = self.plan, len(self.plan.unmatched)
        intervals, whole = self._read(marks, numbers)
        frames, found = self._layer(intervals), {each.label for each in intervals} - {0}
        if len(whole) > 1 or (0 in whole and found):
            reason = "another row gives this recording a different label"
            plan.unmatched += [Unmatched(m.where, m.recording, reason) for m in whole.values()]
        elif whole:
            self._own.whole[self.recording.name] = next(iter(whole))
        # A finding that is known to be there, but not where, must not be painted over.
        unplaced = in_doubt or len(plan.unmatched) > faults or bool(set(whole) - found - {0})
        if fill and unplaced:
            self._tell("Recordings not filled with background, as a row could not be read")
        elif fill:
            frames[frames == -1] = 0
        self._count(intervals, frames)
        if frames.max() >= 0:
            self._own.frames[self.recording.name] = np.maximum(frames, -1)
        elif not (whole or unplaced or found):
            self._tell("Recordings that are named with no label, and stay unreviewed")

    def _tell(self, event: str) -> None:
        self.events[f"{event}, for {self.reader}" if self.reader else event] += 1

    @property
    def _own(self) -> ReaderPlan:
        return self.plan.readers.setdefault(self.reader, ReaderPlan())

    def _read(
        self, marks: list[Annotation], numbers: Mapping[str, int]
    ) -> tuple[list[_Interval], dict[int, Annotation]]:
        """Return the intervals, and a row for each label on the whole recording."""
        intervals = []
        whole: dict[int, Annotation] = {}
        for mark in marks:
            label = numbers[mark.label] if _has_label(mark) else LEFT_OUT
            if mark.kind == "unusable":
                self.plan.unmatched.append(Unmatched(mark.where, mark.recording, mark.label))
            elif label != LEFT_OUT and mark.kind == "whole":
                whole.setdefault(label, mark)
            elif label != LEFT_OUT:
                try:
                    intervals.append(_Interval(mark, slice(*self._span(mark)), label))
                except DugongError as error:
                    self.plan.unmatched.append(Unmatched(mark.where, mark.recording, str(error)))
        return intervals, whole

    def _layer(self, intervals: list[_Interval]) -> NDArray[np.int8]:
        """Paint the intervals. Of two findings, the later row holds.

        A finding may lie in a longer stretch of background. Background that findings cover
        entirely contradicts them.
        """
        frames = np.full(self.recording.frames, -1, np.int8)
        for _, span, label in sorted(intervals, key=lambda each: each.label == 0):
            there = frames[span]
            others = (there > 0) & (there != label)
            if label == 0 and len(there) and others.all():
                there[:] = DISPUTED
                continue
            if others.any():
                kept = "another finding, where the later row" if label else "a finding, which"
                self.events[f"Intervals that overlap {kept} was kept"] += 1
            there[:] = label or np.where(there == -1, 0, there)
        return frames

    def _count(self, intervals: list[_Interval], frames: NDArray[np.int8]) -> None:
        """Count the intervals that were placed, and list those that another row contradicts."""
        for mark, span, _ in intervals:
            disputed = frames[span] == DISPUTED
            self.plan.intervals += not disputed.all()
            if disputed.any():
                reason = f"another row disagrees on {count(int(disputed.sum()), 'frame')} of it"
                self.plan.disputed.append(Unmatched(mark.where, mark.recording, reason))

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
