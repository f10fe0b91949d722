"""Which expert labels are a random sample, and a model's guesses that owe nothing to them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Dataset, Labels, Probabilities
from dugong_core.data.expert import UNREVIEWED, Marks
from dugong_core.evaluation.learning import FOLDS
from dugong_core.evaluation.queue import Stretches
from dugong_core.labelling import label_dataset, teach
from dugong_core.model import LabelModel
from dugong_core.progress import Progress, silent

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class RandomSample:
    """This says how far each of the random queue's stretches is labelled. Masks are (stretches,).

    Attributes:
        is_drawn: whether it belongs to the sample.
        is_complete: whether every frame has an answer, be it “unsure”, from whatever queue.
        skipped: how many have no label, though later ones in the queue do.
    """

    stretches: Stretches
    is_drawn: Mask
    is_complete: Mask
    skipped: int

    @classmethod
    def of(cls, dataset: Dataset, is_gap: Mask) -> "RandomSample":
        """Find the sample. Frames in a sensor's gap need no label.

        It holds what was labelled from the random queue, and what that queue passed over because
        it was labelled already. Without those, a user who first labelled the findings would leave
        a sample with none. No other label counts, since it was picked for what it shows.
        """
        layout, whole = dataset.layout, dataset.question.whole
        stretches = Stretches.of(dataset.recordings, whole)
        order = stretches.random_order(dataset.recordings)
        rank = np.argsort(order)
        answered, is_drawn, reach = is_gap.copy(), np.zeros(len(order), bool), 0
        for at in np.flatnonzero(dataset.is_labelled):
            marks, (offset, end) = dataset.marks[at], layout.offsets[at : at + 2]
            answered[offset:end] |= _answered(marks, end - offset, whole)
            for start, stop in _random_spans(marks, end - offset):
                first, last = np.searchsorted(stretches.first, [offset + start + 1, offset + stop])
                is_drawn[first - 1 : last] = True
                # A label may run on beyond the entry that was offered, which came first.
                reach = max(reach, rank[first - 1 : last].min() + 1)
        patients = layout.patients[stretches.recording[order]]
        while 0 < reach < len(order) and is_drawn[order[reach]]:
            if patients[reach] != patients[reach - 1]:
                break
            reach += 1
        is_drawn[order[reach:]] = False

        is_complete = np.logical_and.reduceat(answered, stretches.first)
        is_waiting = np.logical_or.reduceat(dataset.unreviewed, stretches.first) & ~is_complete
        others = order[:reach][~is_drawn[order[:reach]]]
        passed_over, skipped = others[~is_waiting[others]], int(is_waiting[others].sum())
        # Where entries were skipped, those passed over keep the same chance as the others.
        answered_share = is_drawn.sum() / max(is_drawn.sum() + skipped, 1)
        is_drawn[passed_over[: round(answered_share * len(passed_over))]] = True
        return cls(stretches, is_drawn, is_complete, skipped)

    @property
    def unfinished(self) -> NDArray[np.int64]:
        """List the stretches of the sample that have frames with no answer."""
        return np.flatnonzero(self.is_drawn & ~self.is_complete)


def _answered(marks: Marks, frames: int, whole: bool) -> Mask:
    """Mark the frames that have a class, or are unsure or in dispute."""
    if marks.somewhere < UNREVIEWED:
        return np.ones(frames, bool)
    if whole and (marks.somewhere > 0 or any(mark.label >= 0 for mark in marks.spans)):
        return np.ones(frames, bool)
    return ~Marks(marks.spans).unreviewed(frames)


def _random_spans(marks: Marks, frames: int) -> list[tuple[int, int]]:
    spans = [(mark.start, mark.stop) for mark in marks.spans if mark.origin == "random"]
    return spans + [(0, frames)] * (marks.somewhere != UNREVIEWED and marks.origin == "random")


def left_out_guesses(
    model: LabelModel, dataset: Dataset, rules: Probabilities, progress: Progress = silent
) -> Iterator[tuple[NDArray[np.int64], Labels]]:
    """Yield recordings' places and labels, from a learner that saw none of their patients.

    Every patient is left out in turn, labelled or not, so that the model errs on the checked ones
    as it does on the rest.

    Args:
        model: the taught model, which stands wherever there is no label to leave out.
        rules: its `rules_alone` on the whole dataset.
    """
    is_taught = dataset.is_labelled & ~dataset.is_test
    fold_of = dataset.layout.patients % FOLDS
    for fold in np.unique(fold_of).tolist():
        progress("Checking the model on patients that it has not learned from", fold, FOLDS)
        is_out, own = fold_of == fold, model
        if (is_taught & is_out).any():
            pairs = zip(dataset.marks, is_out, strict=True)
            marks = tuple(Marks() if out else each for each, out in pairs)
            own = teach(model, replace(dataset, marks=marks), rules)
        places = np.flatnonzero(is_out)
        part = rules.select(dataset.layout, places)
        yield places, label_dataset(own, dataset.select(places), clamp=False, rules=part)
