"""The methods' predictions, and what counts as one case at each level."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, ExpertLabels, Labels, Layout, Prior, Question, Votes, runs
from dugong_core.data.labels import cut
from dugong_core.data.recording_classes import patient_classes, recording_classes
from dugong_core.evaluation.metrics import Outcomes
from dugong_core.label_model import data_programming, majority_vote

Level = Literal["frames", "episodes", "recordings", "patients"]
LEVELS: tuple[Level, ...] = ("frames", "episodes", "recordings", "patients")
WHOLE_LEVELS: tuple[Level, ...] = ("recordings", "patients")
MainLevel = Literal["frames", "recordings", "patients"]
LEAST_OVERLAP = 0.1
"""The share of their union that two episodes must have in common to be the same episode."""
DUGONG = "Dugong"
RULES_ALONE = "Rules alone"
END_MODEL = "End model"
MAJORITY_VOTE = "Majority vote"
DATA_PROGRAMMING = "Data programming (Dugong's own)"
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

    def pooled(
        self, layout: Layout, threshold: float | None = None, grades: tuple[float, ...] = ()
    ) -> "Prediction":
        """Give all of a recording's frames their mean probabilities, for a whole question."""
        mean = layout.per_recording(self.probabilities.T.astype(np.float64)) / layout.lengths
        return of_probabilities(layout.per_frame(mean.round(9)).T, layout, threshold, grades)

    def select(self, layout: Layout, recordings: NDArray[np.int64]) -> "Prediction":
        """Keep these recordings."""
        frames = layout.frames_of(recordings)
        of_recordings = self.recording_probabilities[recordings], self.recording_calls[recordings]
        return Prediction(self.probabilities[frames], self.labels[frames], *of_recordings)


class ClassPairs(NamedTuple):
    """The pairs are each case's true class and a method's. All are (cases,).

    Attributes:
        probability: the method's, of any finding.
        recording: where the case lies. A patient's is the recording that looks likeliest.
    """

    truth: NDArray[np.integer]
    given: NDArray[np.integer]
    probability: NDArray[np.floating]
    recording: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Reference:
    """A reference holds the labels to score against.

    Attributes:
        ordered, whole: see `Question`.
        finest: the first of `LEVELS` that the labels speak of.
    """

    labels: ExpertLabels
    layout: Layout
    classes: int
    ordered: bool = False
    whole: bool = False
    finest: Level = "frames"

    @classmethod
    def of(
        cls, labels: ExpertLabels, layout: Layout, question: Question, finest: Level = "frames"
    ) -> "Reference":
        """Read labels as the question means them. For a whole one, any part speaks for it all."""
        if question.whole:
            labels = labels.spread_over_recordings(layout)
            finest = max(finest, "recordings", key=LEVELS.index)
        return cls(labels, layout, len(question.classes), question.ordered, question.whole, finest)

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
    def recording_classes(self) -> NDArray[np.int8]:
        """Return the highest class, or -1 where unreviewed frames may hold a higher one."""
        complete = self.layout.per_recording(self.frames, np.minimum) >= 0
        stated = np.where(complete, -1, self.labels.recordings)
        highest = np.maximum(self.highest, stated)
        return np.where(complete | (stated > 0) | (highest == self.classes - 1), highest, -1)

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
    def main_level(self) -> MainLevel:
        """Return "frames", unless most findings were marked only on whole recordings."""
        if self.finest in ("recordings", "patients"):
            return self.finest
        placed, found = (self.highest > 0).sum(), (self.recordings > 0).sum()
        return "recordings" if 2 * placed < found else "frames"

    @property
    def levels(self) -> list[Level]:
        """List the levels with something to score. Patients with one recording each add none."""
        patients = self.layout.patients[self.known("patients")]
        has_patients = self.finest == "patients" or len(np.unique(patients)) < len(patients)
        known = (level for level in LEVELS if self.known(level).any())
        return [level for level in known if level != "patients" or has_patients]

    def known(self, level: Level) -> NDArray[np.bool_]:
        """Mark the recordings that have anything to score at this level."""
        if LEVELS.index(level) < LEVELS.index(self.finest):
            return np.zeros(len(self.layout.lengths), bool)
        if level in ("frames", "episodes"):
            return self.highest >= 0
        return (self.recording_classes if self.ordered else self.recordings) >= 0

    def tells_classes_apart(self, level: Level) -> bool:
        """Say whether a case at this level has one class, and not only a finding or none."""
        return level == "frames" or self.ordered or (self.whole and level == self.finest)

    def select(self, recordings: NDArray[np.int64]) -> "Reference":
        """Keep these recordings, and number their patients anew."""
        labels = self.labels.select(self.layout, recordings)
        return replace(self, labels=labels, layout=self.layout.select(recordings))

    def answers(self, level: Level, prediction: Prediction) -> ClassPairs:
        """Return the cases among frames, recordings or patients.

        A patient is judged as in patients.csv, by those of their recordings that are known.
        """
        if level in ("frames", "episodes"):
            at = self.reviewed
            finding = 1 - prediction.probabilities[at, 0]
            return ClassPairs(self.frames[at], prediction.labels[at], finding, self.recording_of)
        known, calls = np.flatnonzero(self.known(level)), prediction.recording_calls
        truth, given = self.recordings, calls.astype(np.int64)
        if self.tells_classes_apart(level):
            arrays = prediction.labels, prediction.probabilities, calls, self.layout
            truth, given = self.recording_classes, recording_classes(*arrays, ordered=self.ordered)
        likely = prediction.recording_probabilities
        if level == "recordings":
            return ClassPairs(truth[known], given[known], likely[known], known)
        order = known[np.lexsort((-likely[known], self.layout.patients[known]))]
        _, first, patient = np.unique(
            self.layout.patients[order], return_index=True, return_inverse=True
        )
        true_class, given_class = (
            patient_classes(each[order], likely[order], patient, ordered=self.ordered)
            for each in (truth, given)
        )
        return ClassPairs(true_class, given_class, likely[order[first]], order[first])

    def any_finding(self, level: Level, prediction: Prediction) -> Outcomes:
        """Ask only whether there is a finding, of whichever class: for curves and thresholds."""
        if level in WHOLE_LEVELS:
            truth, given, likely, recording = self.answers(level, prediction)
            patient = self.layout.patients[recording]
            return Outcomes.of(truth > 0, given > 0, likely, patient, self.patients)
        merged = ExpertLabels(np.minimum(self.frames, 1), self.recordings)
        finding = prediction.probabilities[:, 1:].sum(1).round(6)
        both = np.column_stack([1 - finding, finding])
        plain = replace(prediction, probabilities=both, labels=np.minimum(prediction.labels, 1))
        return Reference(merged, self.layout, 2).outcomes(level, plain)[0]

    def outcomes(self, level: Level, prediction: Prediction) -> list[Outcomes]:
        """Return the yes-or-no questions whose scores are averaged: one a class, or just one."""
        if level in WHOLE_LEVELS:
            if self.classes == 2 or self.ordered or not self.tells_classes_apart(level):
                return [self.any_finding(level, prediction)]
            truth, given, _, recording = self.answers(level, prediction)
            scores = prediction.probabilities[self.layout.offsets[recording]]
            patient = self.layout.patients[recording]
            return [
                Outcomes.of(truth == c, given == c, scores[:, c], patient, self.patients)
                for c in range(self.classes)
            ]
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
    probabilities: NDArray,
    layout: Layout,
    threshold: float | None = None,
    grades: tuple[float, ...] = (),
) -> Prediction:
    """Label frames by a threshold and any for higher `grades`, or else by their likeliest class."""
    labels = probabilities.argmax(1) if threshold is None else cut(probabilities, threshold, grades)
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
