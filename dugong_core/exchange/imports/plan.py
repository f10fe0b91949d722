"""Matching a file's marks to recordings and classes, without changing anything yet."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.cells import MISSING
from dugong_core.errors import DugongError
from dugong_core.exchange.imports.boris import BORIS_COLUMNS, is_boris, read_boris
from dugong_core.exchange.imports.classes import LEFT_OUT, UnknownLabelsError, class_numbers
from dugong_core.exchange.imports.elan import read_elan
from dugong_core.exchange.imports.intervals import LABEL_COLUMNS, read_intervals
from dugong_core.exchange.imports.label_studio import read_label_studio
from dugong_core.exchange.imports.marks import Annotations, ImportOptions, Mark
from dugong_core.exchange.imports.names import Names
from dugong_core.recordings import Recording, Span
from dugong_core.tables import read_table
from dugong_core.votes import ExpertLabels
from dugong_core.wording import count

_HEADINGS = ("recording", "file", "start_s", "start_frame", *LABEL_COLUMNS, *BORIS_COLUMNS)


class Unmatched(NamedTuple):
    """A row that was not imported."""

    where: str
    recording: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where} ({self.recording or 'no recording'}): {self.reason}"


@dataclass
class ImportPlan:
    """What importing would set.

    Attributes:
        frames: For each recording, a class for every frame; -1 where the file says nothing.
        whole: The class of each recording that is labelled as a whole.
        intervals: How many intervals were placed.
    """

    kind: str
    frames: dict[str, NDArray[np.int8]] = field(default_factory=dict)
    whole: dict[str, int] = field(default_factory=dict)
    intervals: int = 0
    unmatched: list[Unmatched] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def recordings(self) -> set[str]:
        return {*self.frames, *self.whole}

    @property
    def summary(self) -> str:
        """Such as "14 intervals, on 23 recordings"."""
        sizes = {"interval": self.intervals, "whole-recording label": len(self.whole)}
        what = " and ".join(count(size, noun) for noun, size in sizes.items() if size)
        return f"{what or 'background'} on {count(len(self.recordings), 'recording')}"

    def labels(self, recordings: Sequence[Recording]) -> ExpertLabels:
        """Lay the labels end to end."""
        rows = [self.frames.get(r.name, np.full(r.frames, -1, np.int8)) for r in recordings]
        whole = [self.whole.get(recording.name, -1) for recording in recordings]
        return ExpertLabels(np.concatenate(rows), np.array(whole, np.int8))


def plan_import(
    paths: Sequence[Path], names: Names, classes: Sequence[str], options: ImportOptions
) -> ImportPlan:
    """Read files of expert labels, or folders of ELAN files, and say what they would set."""
    files = [f for p in paths for f in (sorted(p.rglob("*.eaf")) if p.is_dir() else [p])]
    if not files:
        raise DugongError(f"{paths[0]} holds no ELAN (.eaf) files. Name the file to import.")
    read = [_read(file, names, classes, options) for file in files]
    plan = ImportPlan(", ".join(dict.fromkeys(each.kind for each in read)))
    plan.notes += dict.fromkeys(note for each in read for note in each.notes)
    near = files[0].parent.resolve() if len(files) == 1 else None
    matched = _by_recording([mark for each in read for mark in each.marks], names, near, plan)
    used = Counter(mark.label for own in matched.values() for mark in own if _has_label(mark))
    numbers = class_numbers(used, classes, options.labels)
    if unknown := {label: rows for label, rows in used.items() if label not in numbers}:
        raise UnknownLabelsError(files[0].name, unknown, classes)
    events: Counter[str] = Counter()
    for recording, own in matched.items():
        _place(recording, own, numbers, options.rest_is_background, plan, events)
    plan.notes += [f"{event}: {times:,}." for event, times in events.items()]
    return plan


def _read(path: Path, names: Names, classes: Sequence[str], options: ImportOptions) -> Annotations:
    if not path.is_file():
        raise DugongError(f"There is no file {path}. Check its name.")
    if path.suffix.lower() == ".eaf":
        return read_elan(path, names)
    if path.suffix.lower() == ".json":
        return read_label_studio(path, names)
    if path.suffix.lower() == ".boris":
        raise DugongError(f"{path.name} is a BORIS project. Export its aggregated events there.")
    table = read_table(path, expect=_HEADINGS)
    if table.find("source") and table.find("vote"):
        raise DugongError(f"{path.name} holds votes, not labels. Import it as votes (--votes).")
    return read_boris(table, names) if is_boris(table) else read_intervals(table, classes, options)


def _by_recording(
    marks: list[Mark], names: Names, near: Path | None, plan: ImportPlan
) -> dict[Recording, list[Mark]]:
    matched = defaultdict(list)
    fitting = names.matching_all((mark.recording for mark in marks), near)
    for mark in marks:
        found = fitting[mark.recording]
        if len(found) == 1:
            matched[found[0]].append(mark)
        else:
            plan.unmatched.append(Unmatched(mark.where, mark.recording, names.why_not(found)))
    plan.unmatched = list(dict.fromkeys(plan.unmatched))
    return matched


def _has_label(mark: Mark) -> bool:
    blank = mark.label.casefold() in MISSING - {"none"}
    return mark.kind in ("seconds", "frames") or (mark.kind == "whole" and not blank)


def _place(
    recording: Recording,
    marks: list[Mark],
    numbers: Mapping[str, int],
    rest_is_background: bool,
    plan: ImportPlan,
    events: Counter[str],
) -> None:
    """Add one recording's marks to the plan, counting in `events` what the user should know."""
    frames, faults = np.full(recording.frames, -1, np.int8), len(plan.unmatched)
    whole: dict[int, Mark] = {}
    for mark in marks:
        label = numbers[mark.label] if _has_label(mark) else LEFT_OUT
        if mark.kind == "unusable":
            plan.unmatched.append(Unmatched(mark.where, mark.recording, mark.label))
        elif label != LEFT_OUT and mark.kind == "whole":
            whole.setdefault(label, mark)
        elif label != LEFT_OUT:
            try:
                _paint(frames[slice(*_span(recording, mark, events))], label, events)
                plan.intervals += 1
            except DugongError as error:
                plan.unmatched.append(Unmatched(mark.where, mark.recording, str(error)))
    if len(whole) > 1 or (0 in whole and frames.max() > 0):
        reason = "another row gives this recording a different label"
        plan.unmatched += [Unmatched(m.where, m.recording, reason) for m in whole.values()]
    elif whole:
        plan.whole[recording.name] = next(iter(whole))
    # A finding that is known to be there, but not where, must not be painted over.
    unplaced = len(plan.unmatched) > faults or any(c and c not in frames for c in whole)
    if rest_is_background and any(mark.kind != "whole" for mark in marks):
        if unplaced:
            events["Recordings not filled with background, as a row had no usable time"] += 1
        else:
            frames[frames < 0] = 0
    if frames.max() >= 0:
        plan.frames[recording.name] = frames
    elif not whole and not unplaced:
        events["Recordings that are named with no label, and stay unreviewed"] += 1


def _paint(frames: NDArray[np.int8], label: int, events: Counter[str]) -> None:
    """A finding outranks the background. Of two findings, the later row holds."""
    if label and ((frames > 0) & (frames != label)).any():
        events["Intervals that overlap another finding, where the later row was kept"] += 1
    frames[:] = label if label else np.maximum(frames, 0)


def _span(recording: Recording, mark: Mark, events: Counter[str]) -> Span:
    in_frames = mark.kind == "frames"
    end = recording.frames if in_frames else recording.duration
    if mark.stop < mark.start or (in_frames and mark.stop == mark.start):
        raise DugongError("its stop is not after its start")
    if mark.start >= end or mark.start < 0:
        length = f"{end} frames" if in_frames else f"{end:.2f} s"
        raise DugongError(f"it starts outside the recording, which lasts {length}")
    if mark.stop > end + (0 if in_frames else 1 / recording.frame_rate):
        events["Intervals that run past their recording's end, and were cut there"] += 1
    if in_frames:
        return Span(int(mark.start), int(min(mark.stop, end)))
    span = recording.span_at(mark.start, min(mark.stop, end))
    point = recording.frame_at(mark.start)
    return span if span.stop > span.start else Span(point, point + 1)
