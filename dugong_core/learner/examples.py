"""Turning expert labels into weighted examples, and into folds that leave patients out."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, ExpertLabels, Layout, ranges
from dugong_core.data.checks import MOST_CLASSES
from dugong_core.learner.constants import CONSTANTS

_ANCHORS_A_CLASS = 300
_FEWEST_PATIENTS_TO_SPARE = 4
_PIECES_A_FOLD = 3


@dataclass(frozen=True, eq=False)
class Examples:
    """Examples are frames with a target. Every array has one row an example.

    Attributes:
        frames: where each lies, counted over all recordings.
        targets: each class's probability, (examples, classes).
        weights: how many observations each is worth.
        spans: how many labelled frames each stands for; 0 for an anchor, which nobody labelled.
        claimed: the finding that is somewhere in its recording, where its target is only a guess
            at whether it is here; otherwise 0.
    """

    frames: NDArray[np.int64]
    targets: NDArray[np.float64]
    weights: NDArray[np.float64]
    spans: NDArray[np.float64]
    claimed: NDArray[np.int8]

    def __getitem__(self, rows: NDArray) -> "Examples":
        return Examples(*(getattr(self, field.name)[rows] for field in fields(self)))

    def placed(self, layout: Layout, probabilities: NDArray) -> "Examples":
        """Guess where the claimed findings are, from the examples' probabilities.

        A recording's likeliest example has its finding, and the others have it in proportion.
        """
        rows = np.flatnonzero(self.claimed)
        chance = probabilities[rows, self.claimed[rows]] + 1e-9
        recording, peak = layout.recording_of(self.frames[rows]), np.zeros(len(layout.lengths))
        np.maximum.at(peak, recording, chance)
        targets = self.targets.copy()
        targets[rows] = 0
        targets[rows, self.claimed[rows]] = chance / peak[recording]
        targets[rows, 0] = 1 - chance / peak[recording]
        return replace(self, targets=targets)

    @classmethod
    def joined(cls, *parts: "Examples") -> "Examples":
        """Put examples together, in the order of their frames."""
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        together = cls(*map(np.concatenate, columns))
        return together[np.argsort(together.frames, kind="stable")]


def episode_frames(layout: Layout, labels: NDArray[np.int8], expected: float) -> float:
    """Estimate the mean episode from frame labels, with `expected` counted as one more episode.

    A labelled stretch may cut an episode short, so only edges that were seen end one.

    >>> episode_frames(Layout.of([9]), np.array([0, 1, 1, 0, -1, 1, 1, 1, -1]), expected=4)
    4.0
    """
    start, stop, label = layout.runs(labels)
    opens = np.isin(start, layout.offsets) | (np.roll(label, 1) != ABSTAIN)
    closes = np.isin(stop, layout.offsets) | (np.roll(label, -1) != ABSTAIN)
    found = label > 0
    if not found.any():
        return expected
    lengths, ended = (stop - start)[found], (opens[found].sum() + closes[found].sum()) / 2
    estimate = ((lengths - 1).sum() + ended + expected) / (ended + 1)
    return float(min(estimate, max(expected, 2 * lengths.mean())))


def choose_examples(
    layout: Layout, expert: ExpertLabels, rules: NDArray[np.float64], episode: float
) -> Examples:
    """Sample the labelled frames, and add anchors if they are not a fair sample.

    Args:
        rules: the probabilities of the rules alone, (frames, classes).
    """
    labels = expert.on_frames(layout)
    unplaced = (expert.recordings > 0) & (layout.per_recording(labels, np.maximum) <= 0)
    somewhere = layout.per_frame(unplaced) & (labels == ABSTAIN)
    frames, weights, spans = _sample_runs(
        layout, np.where(somewhere, MOST_CLASSES, labels), episode
    )
    claimed = expert.recordings[layout.recording_of(frames)] * somewhere[frames]
    sampled = Examples(frames, np.eye(rules.shape[1])[labels[frames]], weights, spans, claimed)
    labelled = _thinned(sampled.placed(layout, rules[frames]))
    picked = _may_be_picked(layout, labels, somewhere, labelled.frames)
    unlabelled = (labels == ABSTAIN) & ~somewhere
    return Examples.joined(labelled, *_anchors(labelled, picked, unlabelled, rules))


class Folds(NamedTuple):
    """Folds say how examples are left out while the candidates are judged.

    Attributes:
        fold: each example's, (examples,).
        evidence: its weight in that judgement. Many labels on one patient show less about the
            next patient than a few labels on many do.
        patients: how many patients vouch for an answer on a new one; infinite if none is new.
    """

    fold: NDArray[np.int64]
    evidence: NDArray[np.float64]
    patients: float


def split_into_folds(layout: Layout, examples: Examples) -> Folds:
    """Leave patients out whole.

    Stretches take their place where there is one labelled patient, or where a few patients make
    up the project, so that it is they who are to be labelled.
    """
    patient = layout.patients[layout.recording_of(examples.frames)]
    labelled = np.unique(patient[examples.spans > 0])
    none_new = layout.lengths[np.isin(layout.patients, labelled)].sum() > 0.9 * layout.frames
    group = patient
    if len(labelled) == 1 or (len(labelled) < _FEWEST_PATIENTS_TO_SPARE and none_new):
        progress = (np.cumsum(examples.weights) - examples.weights) / examples.weights.sum()
        group = (progress * CONSTANTS.folds * _PIECES_A_FOLD).astype(np.int64)
    fold = deal(
        np.unique(group, return_inverse=True)[1], examples.weights * (1 - examples.targets[:, 0])
    )
    total = np.bincount(patient, examples.weights)[patient] * (not none_new)
    evidence = examples.weights / (1 + total / CONSTANTS.observations_a_patient)
    return Folds(fold, evidence, np.inf if none_new else len(labelled))


def deal(group: NDArray[np.int64], findings: NDArray[np.float64]) -> NDArray[np.int64]:
    """Deal groups into folds like cards, in order of their findings, so that each gets some.

    >>> deal(np.array([0, 0, 1, 2]), np.array([0.0, 0.0, 5.0, 1.0])).tolist()
    [2, 2, 0, 1]
    """
    rank = np.argsort(np.argsort(-np.bincount(group, findings), kind="stable"))
    return (rank % CONSTANTS.folds)[group]


def _sample_runs(layout: Layout, labels: NDArray, episode: float) -> tuple[NDArray, ...]:
    """Return evenly spaced frames from each labelled run, with their weights and spans."""
    start, stop, label = layout.runs(labels)
    start, length = start[label != ABSTAIN], (stop - start)[label != ABSTAIN]
    count = -(-length // max(1, int(episode / CONSTANTS.steps_an_episode)))
    spans = np.repeat(length / count, count)
    place = ranges(np.zeros_like(count), count) + 0.5
    frames = np.repeat(start, count) + (place * spans).astype(np.int64)
    # A stretch that was labelled by itself is one observation, however short it is.
    first, last, _ = layout.runs(labels != ABSTAIN)
    stretch = (last - first)[np.searchsorted(first, frames, side="right") - 1]
    observation = np.minimum(stretch, np.clip(episode / 2, 1, CONSTANTS.frames_an_observation))
    return frames, np.minimum(spans / observation, 1), spans


def _thinned(examples: Examples) -> Examples:
    """Keep every example of a rare class, and of common ones evenly spaced ones that weigh more."""
    label = examples.targets.argmax(axis=1)
    counts = np.bincount(label)
    equal_share = CONSTANTS.most_examples // int(np.count_nonzero(counts))
    left_over = CONSTANTS.most_examples - int(counts.sum() - counts.max())
    room = max(equal_share, left_over)
    every = -(-counts // room)
    place = np.empty(len(label), np.int64)
    place[np.argsort(label, kind="stable")] = ranges(np.zeros_like(counts), counts)
    kept = place % every[label] == 0
    thin, factor = examples[kept], every[label[kept]]
    return replace(thin, weights=thin.weights * factor, spans=thin.spans * factor)


def _may_be_picked(
    layout: Layout, labels: NDArray, somewhere: NDArray, frames: NDArray
) -> NDArray[np.bool_]:
    """Mark the examples from runs of one class with no label on either side, as corrections are."""
    start, stop, label = layout.runs(np.where(somewhere, 0, labels))
    first, last = np.isin(start, layout.offsets), np.isin(stop, layout.offsets)
    before, after = (np.roll(label, shift) != ABSTAIN for shift in (1, -1))
    alone = ~(before & ~first) & ~(after & ~last) & ~(first & last)
    return alone[np.searchsorted(start, frames, side="right") - 1]


def _anchors(
    labelled: Examples, picked: NDArray[np.bool_], unlabelled: NDArray[np.bool_], rules: NDArray
) -> list[Examples]:
    """Return unlabelled frames on which the rules' verdict is taken as the label.

    Someone who only corrects mistakes, or only marks findings, leaves out the frames on which the
    rules were right. Learning from such labels alone would turn the rules round, or find the
    finding everywhere. Anchors put those frames back, as far as they are missing.
    """
    classes = rules.shape[1]
    step = max(1, len(rules) // 100_000)
    sample, free = rules[::step], unlabelled[::step]
    verdict = sample.argmax(axis=1)
    expected = np.eye(classes)[verdict].T @ sample / len(sample)

    def tally(chosen: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Count observations by the rules' verdict and the label, (classes, classes)."""
        part = labelled[chosen]
        return (np.eye(classes)[rules[part.frames].argmax(axis=1)].T * part.weights) @ part.targets

    lone, fair = tally(picked), tally(~picked)
    # A fair sample that held these lone runs would be this large.
    size = max(
        labelled.weights.sum(), (lone / np.maximum(expected, CONSTANTS.rarest_mistake)).max()
    )
    shown = (labelled.targets == 1).any(axis=0)
    present = (lone.diagonal() + fair.sum(axis=1)) * shown
    missing = size * expected.diagonal() - present / CONSTANTS.least_agreement
    anchors = []
    for label in np.flatnonzero(missing > 0):
        frames = np.flatnonzero(free & (verdict == label)) * step
        frames = frames[:: max(1, len(frames) // _ANCHORS_A_CLASS)]
        weights = np.full(len(frames), missing[label] / max(len(frames), 1))
        targets = np.eye(classes)[np.full(len(frames), label)]
        nothing = np.zeros(len(frames), np.int8)
        anchors.append(Examples(frames, targets, weights, nothing.astype(float), nothing))
    return anchors
