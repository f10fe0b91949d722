"""The methods' predictions, and what counts as one case among frames, episodes and recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, ExpertLabels, Labels, Layout, Prior, Votes, runs
from dugong_core.data.labels import cut
from dugong_core.evaluation.metrics import Outcomes
from dugong_core.label_model import data_programming, majority_vote

Level = Literal["frames", "episodes", "recordings"]
LEVELS: tuple[Level, ...] = ("frames", "episodes", "recordings")
LEAST_OVERLAP = 0.1
"""The share of their union that two episodes must have in common to be the same episode."""
DUGONG = "Dugong"
RULES_ALONE = "Rules alone"
END_MODEL = "End model"
MAJORITY_VOTE = "Majority vote"
DATA_PROGRAMMING = "Data programming"
BEST_SOURCE = "Best single source"
ALWAYS_YES = "Always yes"


@dataclass(frozen=True, eq=False)
class Prediction:
    """A prediction holds what one method says about recordings that are laid end to end.

    Attributes:
        probabilities: (frames, classes).
        labels: (frames,).
        recording_probabilities: (recordings,), of any frame not being background.
        recording_calls: (recordings,), whether the method says that the finding is there.
    """

    probabilities: NDArray[np.floating]
    labels: NDArray[np.integer]
    recording_probabilities: NDArray[np.floating]
    recording_calls: NDArray[np.bool_]

    @classmethod
    def from_frames(cls, probabilities: NDArray, labels: NDArray, layout: Layout) -> "Prediction":
        """Wrap a method that speaks only of frames.

        A recording is as suspect as its worst frame.
        """
        highest = layout.per_recording(1 - probabilities[:, 0], np.maximum)
        return cls(probabilities, labels, highest, layout.per_recording(labels, np.maximum) > 0)

    @classmethod
    def joined(cls, parts: Sequence["Prediction"]) -> "Prediction":
        """Lay predictions end to end."""
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(np.concatenate, columns))

    def select(self, layout: Layout, recordings: NDArray[np.int64]) -> "Prediction":
        """Keep these recordings."""
        frames = layout.frames_of(recordings)
        of_recordings = self.recording_probabilities[recordings], self.recording_calls[recordings]
        return Prediction(self.probabilities[frames], self.labels[frames], *of_recordings)


@dataclass(frozen=True, eq=False)
class Reference:
    """A reference holds the labels to score against."""

    labels: ExpertLabels
    layout: Layout
    classes: int

    @property
    def patients(self) -> int:
        """Count the patients."""
        return self.layout.patient_count

    @cached_property
    def frames(self) -> NDArray[np.int8]:
        """Return each frame's true class, or -1 where it is unreviewed; (frames,)."""
        return self.labels.on_frames(self.layout)

    @cached_property
    def highest(self) -> NDArray[np.int8]:
        """Return the highest class on any frame, -1 where none is reviewed; (recordings,)."""
        return self.layout.per_recording(self.frames, np.maximum)

    @cached_property
    def recordings(self) -> NDArray[np.int8]:
        """Return 1 with a finding, 0 if fully reviewed without one, or else -1; (recordings,)."""
        found = self.highest > 0
        complete = self.layout.per_recording(self.frames, np.minimum) >= 0
        stated = (self.labels.recordings > 0) & ~complete
        return np.select([found | stated, complete], [1, 0], -1).astype(np.int8)

    @cached_property
    def reviewed(self) -> NDArray[np.int64]:
        """Return the frames that have a true class."""
        return np.flatnonzero(self.frames >= 0)

    @cached_property
    def recording_of(self) -> NDArray[np.int64]:
        """Return the recording that each lies in; (reviewed frames,)."""
        return self.layout.per_frame(np.arange(len(self.layout.lengths)))[self.reviewed]

    @cached_property
    def _breaks(self) -> NDArray[np.bool_]:
        """Mark the reviewed frames that do not follow on from the one before."""
        return (np.diff(self.reviewed, prepend=-2) > 1) | (
            np.diff(self.recording_of, prepend=-1) > 0
        )

    @property
    def main_level(self) -> Literal["frames", "recordings"]:
        """Return "frames", unless most findings were marked only on whole recordings."""
        placed, found = (self.highest > 0).sum(), (self.recordings > 0).sum()
        return "recordings" if 2 * placed < found else "frames"

    def known(self, level: Level) -> NDArray[np.bool_]:
        """Mark the recordings that have anything to score at this level."""
        if level == "recordings":
            return self.recordings >= 0
        return self.highest >= 0

    def select(self, recordings: NDArray[np.int64]) -> "Reference":
        """Keep these recordings, and number their patients anew."""
        labels = self.labels.select(self.layout, recordings)
        return Reference(labels, self.layout.select(recordings), self.classes)

    def any_finding(self, level: Level, prediction: Prediction) -> Outcomes:
        """Ask only whether there is a finding, of whichever class: for curves and thresholds."""
        merged = ExpertLabels(np.minimum(self.frames, 1), self.recordings)
        finding = prediction.probabilities[:, 1:].sum(1).round(6)
        both = np.column_stack([1 - finding, finding])
        plain = replace(prediction, probabilities=both, labels=np.minimum(prediction.labels, 1))
        return Reference(merged, self.layout, 2).outcomes(level, plain)[0]

    def outcomes(self, level: Level, prediction: Prediction) -> list[Outcomes]:
        """Return the yes-or-no questions whose scores are averaged: one a class, or just one."""
        if level == "recordings":
            known = self.recordings >= 0
            calls, scores = prediction.recording_calls, prediction.recording_probabilities
            cases = (
                self.recordings[known] > 0,
                calls[known],
                scores[known],
                self.layout.patients[known],
            )
            return [Outcomes.of(*cases, self.patients)]
        truth, labels = self.frames[self.reviewed], prediction.labels[self.reviewed]
        patient = self.layout.patients[self.recording_of]
        first = 0 if level == "frames" and self.classes > 2 else 1
        count = Outcomes.of if level == "frames" else self._episodes
        scores = prediction.probabilities[self.reviewed]
        return [
            count(truth == c, labels == c, scores[:, c], patient, self.patients)
            for c in range(first, self.classes)
        ]

    def _episodes(
        self, truth: NDArray, called: NDArray, score: NDArray, patient: NDArray, patients: int
    ) -> Outcomes:
        """Pair true and reported episodes one to one. An unpaired report is a false alarm.

        A true negative is a stretch between episodes that no false alarm touches. AUROC and
        average precision rank the true episodes and those stretches by their mean probability.
        A sliver, such as the two frames left after an episode whose end was rounded, is no case.
        """
        true_start, true_run = self._runs(truth)
        called_start, called_run = self._runs(called)
        found, confirmed = _pair(true_run, called_run, truth & called)
        is_episode, alarm = truth[true_start], called[called_start] & ~confirmed
        disturbed = np.bincount(true_run, alarm[called_run], len(true_start)) > 0
        sizes = np.bincount(true_run)
        usual = [np.median(sizes[kind]) for kind in (is_episode, ~is_episode) if kind.any()]
        is_case = is_episode | (sizes >= min(usual, default=0) / 2)
        cells = [
            true_start[found],
            called_start[alarm],
            true_start[is_episode & ~found],
            true_start[is_case & ~is_episode & ~disturbed],
        ]
        counts = np.column_stack([np.bincount(patient[at], minlength=patients) for at in cells])
        mean = (np.bincount(true_run, score) / sizes).round(9)
        return Outcomes(counts, is_episode[is_case], mean[is_case], patient[true_start[is_case]])

    def _runs(self, values: NDArray) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return where each run of reviewed frames starts, and each frame's run."""
        start, stop, _ = runs(values, np.flatnonzero(self._breaks))
        return start, np.repeat(np.arange(len(start)), stop - start)


def _pair(first: NDArray, second: NDArray, both: NDArray[np.bool_]) -> tuple[NDArray, NDArray]:
    """Pair the runs of two numberings, best overlap first, and mark those that were paired."""
    sizes = np.bincount(first), np.bincount(second)
    pairs, shared = np.unique(first[both] * len(sizes[1]) + second[both], return_counts=True)
    left, right = np.divmod(pairs, max(len(sizes[1]), 1))
    overlap = shared / (sizes[0][left] + sizes[1][right] - shared)
    paired = np.zeros(len(sizes[0]), bool), np.zeros(len(sizes[1]), bool)
    for at in np.argsort(-overlap, kind="stable")[: (overlap >= LEAST_OVERLAP).sum()]:
        if not paired[0][left[at]] and not paired[1][right[at]]:
            paired[0][left[at]] = paired[1][right[at]] = True
    return paired


def of_labels(labels: Labels) -> Prediction:
    """Wrap Dugong's labels."""
    likely = labels.recording_probabilities
    return Prediction(labels.probabilities, labels.labels, likely, labels.positive)


def of_probabilities(
    probabilities: NDArray, layout: Layout, threshold: float | None = None
) -> Prediction:
    """Label frames by a threshold, or else by their likeliest class."""
    labels = probabilities.argmax(1) if threshold is None else cut(probabilities, threshold)
    return Prediction.from_frames(probabilities, labels, layout)


def baselines(votes: Votes, some: Votes, stated: Prior, fitted: Prior) -> dict[str, Prediction]:
    """Label `some` of the recordings. Data programming learns from `votes`."""
    independent = data_programming(votes, stated, on=some)
    return {
        MAJORITY_VOTE: of_probabilities(majority_vote(some, fitted), some.layout),
        DATA_PROGRAMMING: of_probabilities(independent, some.layout),
    }


def always_yes(reference: Reference) -> Prediction:
    """Give every frame the commonest finding, which is the best that guessing can do for F1."""
    found = reference.frames[reference.frames > 0]
    finding = np.bincount(found).argmax() if len(found) else 1
    row = np.full(reference.layout.frames, finding, np.int8)
    return of_source(row, reference.classes, reference.layout)


def of_source(row: NDArray[np.int8], classes: int, layout: Layout) -> Prediction:
    """Take one source's votes as labels.

    Its silence is background, ranked between a no and a yes.
    """
    table = np.vstack([np.eye(classes), np.full(classes, 1 / classes)]).astype(np.float32)
    labels = np.where(row == ABSTAIN, 0, row)
    return Prediction.from_frames(table[row], labels, layout)
