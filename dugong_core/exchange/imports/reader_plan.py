"""One reader's labels in a file, and how they join the labels that this reader has already."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import runs
from dugong_core.data.expert import UNREVIEWED, Mark, Marks


@dataclass
class ReaderPlan:
    """This holds one reader's labels in a file.

    Attributes:
        frames: For each recording, a class for every frame; -1 where the file says nothing.
        whole: The class of each recording that is labelled as a whole.
    """

    frames: dict[str, NDArray[np.int8]] = field(default_factory=dict)
    whole: dict[str, int] = field(default_factory=dict)

    @property
    def recordings(self) -> set[str]:
        return {*self.frames, *self.whole}


def plan_over_marks(plan: ReaderPlan, name: str, frames: int, old: Marks) -> Marks:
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


def plan_under_marks(plan: ReaderPlan, name: str, frames: int, old: Marks) -> Marks:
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


def contradicts(plan: ReaderPlan, name: str, frames: int, old: Marks) -> bool:
    """Say whether the plan, laid on top, would change or remove any of a recording's marks."""
    new = plan_over_marks(plan, name, frames, old)
    before, after = _label_of_each_frame(old, frames), _label_of_each_frame(new, frames)
    on_frames = ((before != UNREVIEWED) & (before != after)).any()
    return bool(on_frames) or old.somewhere not in (UNREVIEWED, new.somewhere)


def _planned(plan: ReaderPlan, name: str, frames: int) -> NDArray[np.int8]:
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
