"""Refitting on some of the recordings, to see which labels a change would alter."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, Dataset, ExpertLabels, Layout, Votes
from dugong_core.labelling import model_for
from dugong_core.model import LabelModel
from dugong_core.recordings import Recording
from dugong_core.sources.negation import is_denied

SAMPLE_FRAMES = 200_000
MOST_STRETCHES = 200
AT_HAND = 20
SKIMMED_CHARACTERS = 600


class Stretch(NamedTuple):
    """A stretch is frames `[start, stop)` of the recording with this name."""

    recording: str
    start: int
    stop: int


@dataclass(frozen=True)
class LabelChange:
    """A change says how the label model's labels differ between two fits.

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


def first(dataset: Dataset, recordings: int) -> Dataset:
    """Keep at most so many recordings, from the start."""
    return dataset.select(np.arange(min(recordings, len(dataset.recordings))))


def example(dataset: Dataset, fitted: Callable[[], LabelModel]) -> Recording:
    """Choose a recording to start on: one that seems to hold the finding, if one is at hand."""
    few = first(sample(dataset), AT_HAND)
    affected = dev_labels(few).recordings > 0
    if affected.any():
        return few.recordings[affected.argmax()]
    if few.votes.names:
        return few.recordings[fitted().predict(few.votes).recording_probabilities.argmax()]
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


def refit(dataset: Dataset, model: LabelModel, part: Dataset, votes: Votes) -> LabelModel:
    """Fit as `model` was fitted on `dataset`, but with other `votes` on a `part` of its dev set."""
    question = dataset.question
    if len(part.recordings) < len(dataset.dev().recordings) and dataset.votes.names:
        # A few recordings are a poor guide to the prior, so they borrow the whole project's.
        question = replace(question, prior=model.prior_)
    return model_for(question, votes.names).fit(votes, part.expert)


def joined(first: Votes, second: Votes) -> Votes:
    """Return the sources of both, which vote on the same recordings."""
    parts = [np.hsplit(votes.present, [len(votes.frame_names)]) for votes in (first, second)]
    return replace(
        first,
        frame_names=first.frame_names + second.frame_names,
        rows=np.vstack([first.rows, second.rows]),
        span_sources=first.span_sources + second.span_sources,
        present=np.hstack([parts[0][0], parts[1][0], parts[0][1], parts[1][1]]),
    )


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
