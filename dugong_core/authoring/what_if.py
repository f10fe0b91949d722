"""Trying a change on some of the recordings, to see which labels it would alter."""

import hashlib
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, Dataset, ExpertLabels, Labels, Layout, Votes
from dugong_core.engine.reports import Draft
from dugong_core.engine.runner import Runner
from dugong_core.labelling import label_dataset, model_for
from dugong_core.model import LabelModel
from dugong_core.progress import Cancelled, Progress, silent
from dugong_core.recordings import Recording
from dugong_core.sources.negation import is_denied

SAMPLE_FRAMES = 200_000
MOST_STRETCHES = 200
AT_HAND = 20
SKIMMED_CHARACTERS = 600
FIRST_SAMPLE = 8
GROWTH = 4
PATIENCE_SECONDS = 1.0

Sizes = dict[tuple[str, ...], int]


class Stretch(NamedTuple):
    """A stretch is frames `[start, stop)` of the recording with this name."""

    recording: str
    start: int
    stop: int


@dataclass(frozen=True)
class LabelChange:
    """A change says how the labels of the rules alone differ between two fits.

    Attributes:
        frames: How many were compared.
        gained, lost: Frames that became a finding or another one, and that became background.
        reviewed: Frames with a dev patient's expert label.
        fixed, broken: Of those, the ones that became right, and the ones that became wrong. Where
            a finding is only known to be somewhere, they are the frames with which it came to be
            found in its recording, or ceased to be.
        stretches: The longest that changed.
    """

    frames: int
    gained: int
    lost: int
    reviewed: int
    fixed: int
    broken: int
    stretches: list[Stretch]

    @property
    def changed(self) -> int:
        return self.gained + self.lost

    @classmethod
    def between(cls, dataset: Dataset, before: NDArray, after: NDArray) -> "LabelChange":
        """Compare two labels for each frame of `dataset`."""
        expert, layout = dev_labels(dataset), dataset.layout
        truth, differs = expert.frames, before != after
        finding = layout.per_frame(only_somewhere(layout, expert))

        def finding_alone(labels: NDArray, others: NDArray) -> NDArray[np.bool_]:
            found = layout.per_recording(others == finding, np.logical_or)
            return (labels == finding) & (truth == ABSTAIN) & ~layout.per_frame(found)

        return cls(
            len(before),
            int((differs & (after > 0)).sum()),
            int((differs & (after == 0)).sum()),
            int((truth != ABSTAIN).sum()),
            int((differs & (after == truth) | finding_alone(after, before)).sum()),
            int((differs & (before == truth) | finding_alone(before, after)).sum()),
            stretches(dataset, differs),
        )


def dev_labels(dataset: Dataset) -> ExpertLabels:
    """Return `dataset.dev_expert`, where a recording with a marked finding counts as having it."""
    labels = dataset.dev_expert
    marked = dataset.layout.per_recording(labels.frames, np.maximum)
    return ExpertLabels(labels.frames, np.where(marked > 0, marked, labels.recordings))


def only_somewhere(layout: Layout, expert: ExpertLabels) -> NDArray[np.int8]:
    """Return each recording's finding if it is marked on none of its frames, and else -1."""
    marked = layout.per_recording(expert.frames, np.maximum)
    return np.where((expert.recordings > 0) & (marked <= 0), expert.recordings, ABSTAIN)


def sample(dataset: Dataset) -> Dataset:
    """Choose dev recordings to try things on, so ordered that any first few are a fair choice.

    Those with expert labels come at every other place while they last.
    """
    dev = dataset.dev()
    lots = [hashlib.sha256(each.name.encode()).digest() for each in dev.recordings]
    shuffled = np.array(sorted(range(len(lots)), key=lots.__getitem__), np.int64)
    labelled = dev.is_labelled[shuffled]
    turn = np.where(labelled, 2 * np.cumsum(labelled), 2 * np.cumsum(~labelled) + 1)
    order = shuffled[np.argsort(turn)]
    enough = np.searchsorted(np.cumsum(dev.layout.lengths[order]), SAMPLE_FRAMES) + 1
    return dev.select(order[:enough])


def first_few(dataset: Dataset, recordings: int) -> Dataset:
    """Keep at most so many recordings, from the start."""
    return dataset.select(np.arange(min(recordings, len(dataset.recordings))))


def example(dataset: Dataset, fitted: Callable[[], LabelModel]) -> Recording:
    """Choose a recording to start on: one that seems to hold the finding, if one is at hand."""
    few = first_few(sample(dataset), AT_HAND)
    affected = dev_labels(few).recordings > 0
    if affected.any():
        return few.recordings[affected.argmax()]
    if few.votes.names:
        labels = label_dataset(fitted(), few, clamp=False)
        return few.recordings[labels.recording_probabilities.argmax()]
    reported = _reported_findings(few.recordings, dataset.question.classes[1:])
    return few.recordings[int(np.argmax(reported))]


def _reported_findings(recordings: Sequence[Recording], findings: Sequence[str]) -> list[int]:
    """Score each by the words that its row affirms: those that other reports deny are findings."""
    affirmed, denied = [], Counter[str]()
    for recording in recordings:
        cells = (cell for cell in recording.metadata.values() if isinstance(cell, str))
        text = "; ".join(cells)[:SKIMMED_CHARACTERS]
        words = [(w[0].lower(), is_denied(text, *w.span())) for w in re.finditer(r"\w{4,}", text)]
        denied.update({word for word, is_no in words if is_no})
        affirmed.append({word for word, _ in words} - {word for word, is_no in words if is_no})
    denied.update(dict.fromkeys(" ".join(findings).lower().split(), len(recordings)))
    return [sum(denied[word] for word in words) for words in affirmed]


def refit(part: Dataset, votes: Votes) -> LabelModel:
    """Fit the rules alone to other `votes` on some dev recordings, as saving them would."""
    return model_for(part.question, votes.names).fit(votes)


def labels_with(model: LabelModel, part: Dataset, votes: Votes) -> Labels:
    """Label some recordings by other `votes`, with no expert label in force."""
    return label_dataset(model, Dataset.of(part.question, part.recordings, votes, {}, ()))


def stretches(dataset: Dataset, mask: NDArray[np.bool_]) -> list[Stretch]:
    """List the longest runs of marked frames, longest first."""
    rows = dataset.layout.longest_runs(mask)[:MOST_STRETCHES].tolist()
    return [Stretch(dataset.recordings[at].name, start, stop) for at, start, stop in rows]


def span_truth(
    layout: Layout, expert: ExpertLabels, start: NDArray, stop: NDArray, claim: str
) -> NDArray[np.int64]:
    """Return the class that a right vote on each span would name, or -1 where the labels cannot
    tell.
    """
    classes = max(expert.frames.max(initial=1), 1) + 1
    running = np.zeros((layout.frames + 1, classes), np.int32)
    np.cumsum(expert.frames[:, None] == np.arange(classes), axis=0, out=running[1:])
    counts, size = running[stop] - running[start], stop - start
    if claim == "most":
        return np.where(2 * counts.max(axis=1) > size, counts.argmax(axis=1), ABSTAIN)
    recording = layout.recording_of(start)
    whole = np.where(size == layout.lengths[recording], expert.recordings[recording], ABSTAIN)
    unseen = np.where(counts[:, 0] == size, 0, whole)
    return np.where(counts[:, 1:].any(axis=1), counts[:, 1:].argmax(axis=1) + 1, unseen)


class _TooSlow(Cancelled):
    """This ends the search for a larger sample."""


@dataclass(frozen=True)
class TrialResult:
    """The result says what a draft did on a sample.

    Attributes:
        models: The rules alone, fitted on the sample as saved and with the draft in its place.
        change: In the sample's labels. Both are None where the draft has no source or failed.
    """

    recordings: Sequence[Recording]
    draft: Draft
    models: tuple[LabelModel, LabelModel] | None = None
    change: LabelChange | None = None


@dataclass(frozen=True)
class Trial:
    """A trial runs the `text` that is meant for `file`, and saves nothing.

    Two trials are equal if they try the same text, whatever has been labelled in between.
    """

    runner: Runner
    dataset: Dataset = field(compare=False)
    file: str
    text: str

    def on(self, recordings: Sequence[Recording], progress: Progress = silent) -> Draft:
        """Run the text on these recordings."""
        among = self.dataset.recordings
        return self.runner.try_draft(self.file, self.text, recordings, progress, among)

    def first_look(self, recording: Recording, frame: int, progress: Progress) -> Draft | None:
        """Run the text on the part of a long video that is in view, where that is far quicker."""
        return self.runner.first_look(self.file, self.text, recording, frame, progress)

    def on_sample(self, progress: Progress = silent, sizes: Sizes | None = None) -> TrialResult:
        """Run on as many recordings as a moment's wait allows, and see which labels change.

        Args:
            sizes: remembers the number of recordings for the draft's signals. They are cached on
                those alone, so a new threshold keeps to them, and decodes nothing.
        """
        part, draft = self._run_on_sample(progress, {} if sizes is None else sizes)
        if draft.failures or not draft.votes.names:
            return TrialResult(part.recordings, draft)
        before, after = part.votes, self._with_draft(part.votes, draft)
        old, new = refit(part, before), refit(part, after)
        labels = labels_with(old, part, before).labels, labels_with(new, part, after).labels
        return TrialResult(part.recordings, draft, (old, new), LabelChange.between(part, *labels))

    def labels(self, recording: Recording, draft: Draft, model: LabelModel) -> Labels:
        """Label one recording with the `draft` that was tried on it."""
        one = self.dataset.named([recording.name])
        return labels_with(model, one, self._with_draft(one.votes, draft))

    def _run_on_sample(self, progress: Progress, sizes: Sizes) -> tuple[Dataset, Draft]:
        chosen = sample(self.dataset)
        order = chosen.recordings
        # This run starts the workers, which is not to be timed.
        draft = self.on(order[: FIRST_SAMPLE // 2], progress)
        if draft.failures:
            return first_few(chosen, FIRST_SAMPLE // 2), draft
        saved = self.runner.state(self.dataset.recordings, self.dataset.question.sources)
        measured = (saved.key, *(signal.key for signal in draft.definitions.signals))
        began = time.monotonic()
        draft = self.on(order[: sizes.get(measured, FIRST_SAMPLE)], progress)
        if measured not in sizes:
            draft = self._grown(order, draft, time.monotonic() - began, progress)
            if draft.definitions.signals and not draft.failures:
                sizes[measured] = len(draft.votes.lengths)
        return first_few(chosen, len(draft.votes.lengths)), draft

    def _grown(
        self, order: Sequence[Recording], draft: Draft, took: float, progress: Progress
    ) -> Draft:
        """Try more of `order` while that promises to be quick, and give up if it is not."""
        size, deadline = len(draft.votes.lengths), time.monotonic() + 2 * PATIENCE_SECONDS

        def impatient(step: str, done: int, total: int) -> None:
            progress(step, done, total)
            if time.monotonic() > deadline:
                raise _TooSlow

        with suppress(_TooSlow):
            while size < len(order) and not draft.failures:
                larger, began = min(size * GROWTH, len(order)), time.monotonic()
                if took * larger / size > PATIENCE_SECONDS:
                    break
                draft, size = self.on(order[:larger], impatient), larger
                took = time.monotonic() - began
        return draft

    def _with_draft(self, votes: Votes, draft: Draft) -> Votes:
        """Put the draft's votes in the place of the saved file's."""
        defined, drafted = self.runner.definitions().sources, set(draft.votes.names)
        replaced = {each.name for each in defined if each.file == self.file} | drafted
        switched_off = {each.name for each in defined} - set(self.dataset.question.sources)
        others = votes.without(replaced & set(votes.names))
        return others.joined(draft.votes.without(drafted & switched_off))
