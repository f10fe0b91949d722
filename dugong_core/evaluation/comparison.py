"""Dugong's labels beside the baselines', and a threshold for a wanted sensitivity."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Votes
from dugong_core.errors import DugongError
from dugong_core.evaluation import metrics
from dugong_core.evaluation.intervals import Estimate, leave_out_patients
from dugong_core.evaluation.levels import (
    ALWAYS_YES,
    BEST_SOURCE,
    DUGONG,
    WHOLE_LEVELS,
    Level,
    MainLevel,
    Prediction,
    Reference,
    always_yes,
    of_source,
)
from dugong_core.evaluation.metrics import Outcomes
from dugong_core.recordings import Recording

Against = Literal["test", "dev", "simulated", "table", "column"]
Scores = Mapping[str, Estimate]
"""By name in `metrics.METRICS`, and for a score in `metrics.GRADE_METRICS`."""
MOST_GROUPS = 24
NOT_GIVEN = "(not given)"
Cases = tuple[Reference, Prediction]
LOWEST = 1e-6
"""The least probability above 0 that an export tells apart."""


@dataclass(frozen=True, eq=False)
class LevelResult:
    """A level result holds the scores at one level.

    Attributes:
        gains: Dugong's `metric` less each other method's, paired by patient.
        finding: Each method's cases, asked only whether there is a finding. For the curves.
    """

    patients: int
    scores: Mapping[str, Scores]
    gains: Mapping[str, Estimate]
    finding: Mapping[str, Outcomes]
    best_source: str

    @property
    def metric(self) -> str:
        """Name the score by which the methods are compared."""
        return _deciding(self.scores[DUGONG])

    @property
    def positives(self) -> int:
        return int(self.finding[DUGONG].truth.sum())

    @property
    def negatives(self) -> int:
        return len(self.finding[DUGONG].truth) - self.positives

    @property
    def positive_patients(self) -> int:
        cases = self.finding[DUGONG]
        return len(np.unique(cases.patient[cases.truth]))

    def title(self, method: str) -> str:
        return f"{method} ({self.best_source})" if method == BEST_SOURCE else method


class ScoredStretch(NamedTuple):
    """A scored stretch is frames `[start, stop)` of a recording, and the mean probability of a
    finding there.
    """

    recording: Recording
    start: int
    stop: int
    probability: float


class ColumnGroup(NamedTuple):
    """A column group is the scores on the recordings that share a value of a metadata column."""

    value: str
    recordings: int
    patients: int
    scores: Scores


@dataclass(frozen=True, eq=False)
class Comparison:
    """A comparison holds everything that the Evaluate screen, the command and the report show.

    Attributes:
        against: Test or left-out dev patients' expert labels, simulated truth, a table, or a
            column of truth.
        recordings, votes, reference, predictions: Of the recordings that are scored.
        cautions: What the project knows that weakens these scores. Only the first line of each
            is sure to name no recording.
        basis: A sentence on where the true labels came from, or "".
        columns, grouping: What the scores can be split by, and a column's values by recording.
    """

    against: Against
    classes: Sequence[str]
    recordings: Sequence[Recording]
    votes: Votes
    reference: Reference
    predictions: Mapping[str, Prediction]
    cautions: list[str] = field(default_factory=list)
    basis: str = ""
    columns: Sequence[str] = ()
    grouping: Callable[[str], Mapping[str, object]] = lambda column: {}

    @cached_property
    def levels(self) -> dict[Level, LevelResult]:
        """Return the levels at which there is something to score."""
        return {level: self._score(level) for level in self.reference.levels}

    @property
    def main_level(self) -> MainLevel:
        """Return the level that the labels say most about."""
        return self.reference.main_level

    @cached_property
    def confusion(self) -> NDArray[np.int64]:
        """Count the frames by (true class, Dugong's label)."""
        labels = self.predictions[DUGONG].labels
        return metrics.confusion(self.reference.frames, labels, len(self.classes))

    def stretches(self, true: int, given: int, most: int) -> tuple[list[ScoredStretch], int]:
        """Return the longest runs of frames in one cell of `confusion`, and how many it has."""
        prediction, layout = self.predictions[DUGONG], self.reference.layout
        rows = layout.longest_runs((self.reference.frames == true) & (prediction.labels == given))
        background = layout.split(prediction.probabilities[:, 0])
        return [
            ScoredStretch(self.recordings[at], start, stop, 1 - background[at][start:stop].mean())
            for at, start, stop in rows[:most].tolist()
        ], len(rows)

    def case_confusion(self, level: Level) -> NDArray[np.int64]:
        """Count the recordings or the patients by (true class, Dugong's).

        Where they have no one class, the second row and column stand for any finding.
        """
        truth, given, _, _ = self.reference.answers(level, self.predictions[DUGONG])
        classes = len(self.classes) if self.reference.tells_classes_apart(level) else 2
        return metrics.confusion(truth, given, classes)

    def cases(
        self, level: Level, true: int, given: int, most: int
    ) -> tuple[list[ScoredStretch], int]:
        """Return the surest cases in one cell of `case_confusion`, and its count.

        A patient's likeliest recording stands for them.
        """
        answers = self.reference.answers(level, self.predictions[DUGONG])
        cell = np.flatnonzero((answers.truth == true) & (answers.given == given))
        rows = sorted(cell.tolist(), key=answers.probability.__getitem__, reverse=bool(given))
        found = ((self.recordings[answers.recording[at]], answers.probability[at]) for at in rows)
        return [ScoredStretch(each, 0, each.frames, p) for each, p in found][:most], len(rows)

    def by_column(self, column: str, level: Level) -> list[ColumnGroup]:
        """Score Dugong within each value of a column, or each quarter of its numbers."""
        known = np.flatnonzero(self.reference.known(level))
        cells = self.grouping(column)
        values = grouped([cells.get(self.recordings[at].name) for at in known.tolist()])
        groups = []
        for value, places in values.items():
            chosen = known[places]
            reference = self.reference.select(chosen)
            prediction = self.predictions[DUGONG].select(self.reference.layout, chosen)
            scores = summarise(_samples(reference, level, prediction), level, reference.classes)
            groups.append(ColumnGroup(value, len(chosen), reference.patients, scores))
        return groups

    def _score(self, level: Level) -> LevelResult:
        chosen = np.flatnonzero(self.reference.known(level))
        layout, reference = self.reference.layout, self.reference.select(chosen)
        predictions = {name: each.select(layout, chosen) for name, each in self.predictions.items()}
        best, votes = "", self.votes.select(chosen)
        if votes.names:
            best, predictions[BEST_SOURCE] = _best_source(votes, reference, level)
        predictions[ALWAYS_YES] = always_yes(reference)
        samples = {name: _samples(reference, level, each) for name, each in predictions.items()}
        metric = _deciding(samples[DUGONG])
        return LevelResult(
            reference.patients,
            {name: summarise(each, level, reference.classes) for name, each in samples.items()},
            {
                name: metrics.difference(metric, samples[DUGONG][metric] - own[metric])
                for name, own in samples.items()
                if name != DUGONG
            },
            {name: reference.any_finding(level, each) for name, each in predictions.items()},
            best,
        )


def sampled_scores(
    reference: Reference, level: Level, prediction: Prediction
) -> dict[str, NDArray]:
    """Return each score on everyone, and then with each patient left out."""
    chosen = np.flatnonzero(reference.known(level))
    return _samples(reference.select(chosen), level, prediction.select(reference.layout, chosen))


def summarise(samples: Mapping[str, NDArray[np.float64]], level: Level, classes: int = 2) -> Scores:
    of_wholes = level in WHOLE_LEVELS
    return {name: metrics.estimate(name, own, classes, of_wholes) for name, own in samples.items()}


def _samples(reference: Reference, level: Level, prediction: Prediction) -> dict[str, NDArray]:
    weights = leave_out_patients(reference.patients)
    samples = metrics.sample_scores(reference.outcomes(level, prediction), weights)
    # With nothing to find, F1 is left out for every method, and not just for one with no alarms.
    affected = (reference.highest if level in ("frames", "episodes") else reference.recordings) > 0
    to_find = weights @ np.bincount(reference.layout.patients, affected)
    samples["f1"] = np.where(to_find > 0, samples["f1"], np.nan)
    return _grade_samples(reference, level, prediction, weights) | samples


def _grade_samples(
    reference: Reference, level: Level, prediction: Prediction, weights: NDArray[np.float64]
) -> dict[str, NDArray]:
    if not reference.ordered or level == "episodes":
        return {}
    truth, given, _, recording = reference.answers(level, prediction)
    patient = reference.layout.patients[recording]
    return metrics.sample_grades(truth, given, patient, reference.classes, weights)


def _deciding(scores: Mapping[str, object]) -> str:
    return "kappa" if "kappa" in scores else "f1"


def _best_source(votes: Votes, reference: Reference, level: Level) -> tuple[str, Prediction]:
    """Pick it with hindsight, on the labels that it is scored on, which favours it."""
    rows, everyone = votes.on_frames().T, np.ones((1, reference.patients))

    def believed(at: int) -> Prediction:
        own = of_source(rows[at], votes.classes, votes.layout)
        return own.pooled(votes.layout) if reference.whole else own

    def merit(at: int) -> float:
        own = believed(at)
        if grades := _grade_samples(reference, level, own, everyone):
            return float(np.nan_to_num(grades["kappa"][0]))
        return float(np.nan_to_num(metrics.sample_f1(reference.outcomes(level, own), everyone)[0]))

    best = max(range(len(rows)), key=merit)
    return votes.names[best], believed(best)


def grouped(values: Sequence[object]) -> dict[str, NDArray[np.int64]]:
    """Return the places that belong to each group, in the order to show them.

    >>> {name: at.tolist() for name, at in grouped(["b", None, "a", "b"]).items()}
    {'a': [2], 'b': [0, 3], '(not given)': [1]}
    """
    given = Counter(value for value in values if value is not None)
    numbers = [value for value in values if isinstance(value, int | float)]
    names: dict[object, str]
    if len(numbers) == given.total() and len(given) > 5:
        edges = np.quantile(numbers, [0.25, 0.5, 0.75], method="lower")
        quarters = [[n for n in sorted(numbers) if (n > edges).sum() == at] for at in range(4)]
        names = {n: f"{each[0]:g} to {each[-1]:g}" for each in quarters for n in each}
    else:
        common = sorted((value for value, _ in given.most_common(MOST_GROUPS)), key=str)
        names = {value: str(value) for value in common}
        names |= {value: "(all others)" for value in given if value not in names}
    each = np.array([names.get(value, NOT_GIVEN) for value in values])
    order = dict.fromkeys([*names.values(), NOT_GIVEN])
    return {name: np.flatnonzero(each == name) for name in order if name in each}


@dataclass(frozen=True)
class ThresholdSuggestion:
    """A threshold suggestion is the highest threshold that reaches `wanted`, and its scores on
    patients who had no say.
    """

    level: MainLevel
    wanted: float
    threshold: float
    chosen_on: int
    checked_on: int
    scores: Scores


def suggest(choose: Cases, check: Cases, level: MainLevel, wanted: float) -> ThresholdSuggestion:
    if not 0 < wanted <= 1:
        raise DugongError(f"A sensitivity of {wanted:g} is not possible. Give one from 0 to 1.")
    cases = choose[0].any_finding(level, choose[1])
    if not cases.truth.any():
        raise DugongError(
            f"No threshold can be suggested: none of the {level} that it would be chosen on is "
            "labelled as a finding. Label some in a dev patient."
        )
    threshold = max(metrics.threshold_for(cases.truth, cases.score.round(6), wanted), LOWEST)
    other = check[0].any_finding(level, check[1])
    called, patients = other.score.round(6) >= threshold, check[0].patients
    outcomes = Outcomes.of(other.truth, called, other.score, other.patient, patients)
    scores = summarise(metrics.sample_scores([outcomes], leave_out_patients(patients)), level)
    sizes = (len(np.unique(each.patient)) for each in (cases, other))
    return ThresholdSuggestion(level, wanted, threshold, next(sizes), next(sizes), scores)


def halves(reference: Reference, prediction: Prediction) -> tuple[Cases, Cases]:
    """Deal the patients into two halves, with those who have a finding shared evenly."""
    if reference.patients < 2:
        raise DugongError("A threshold needs two patients: one to choose it and one to check it.")
    affected = np.bincount(reference.layout.patients, reference.recordings > 0) > 0
    side = np.argsort(np.argsort(~affected, kind="stable")) % 2

    def half(number: int) -> Cases:
        chosen = np.flatnonzero(side[reference.layout.patients] == number)
        return reference.select(chosen), prediction.select(reference.layout, chosen)

    return half(0), half(1)
