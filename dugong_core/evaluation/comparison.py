"""Dugong's labels beside the baselines', scored against one reference."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Votes
from dugong_core.evaluation import methods, metrics
from dugong_core.evaluation.levels import LEVELS, Level, Prediction, Reference
from dugong_core.evaluation.methods import BEST_SOURCE
from dugong_core.evaluation.metrics import Estimate, Outcomes
from dugong_core.recordings import Recording

Against = Literal["test", "simulated", "table"]
Scores = Mapping[str, Estimate]
"""By name in `metrics.METRICS`."""
MOST_GROUPS = 24
NOT_GIVEN = "(not given)"


@dataclass(frozen=True, eq=False)
class LevelResult:
    """A level result holds the scores at one level.

    Attributes:
        gains: The subject's F1 less each other method's, from the same draws of patients.
        finding: Each method's cases, asked only whether there is a finding. For the curves.
    """

    patients: int
    scores: Mapping[str, Scores]
    gains: Mapping[str, Estimate]
    finding: Mapping[str, Outcomes]
    best_source: str

    @property
    def subject(self) -> str:
        return next(iter(self.scores))

    @property
    def positives(self) -> int:
        return int(self.finding[self.subject].truth.sum())

    @property
    def negatives(self) -> int:
        return len(self.finding[self.subject].truth) - self.positives

    @property
    def positive_patients(self) -> int:
        cases = self.finding[self.subject]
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
        against: Test patients' expert labels, a demo's simulated truth, or a table.
        recordings, votes, reference, predictions: Of the recordings that are scored.
        cautions: What the project knows that weakens these scores. Only the first line of each
            is sure to name no recording.
    """

    against: Against
    classes: Sequence[str]
    recordings: Sequence[Recording]
    votes: Votes
    reference: Reference
    predictions: Mapping[str, Prediction]
    cautions: list[str] = field(default_factory=list)

    @property
    def subject(self) -> str:
        """Return the method that is looked into: Dugong's labels, or with no sources the end model.
        """
        return next(iter(self.predictions))

    @cached_property
    def levels(self) -> dict[Level, LevelResult]:
        """Return the levels at which there is something to score."""
        return {level: self._score(level) for level in LEVELS if self.reference.known(level).any()}

    @property
    def main_level(self) -> Literal["frames", "recordings"]:
        """Return "frames", unless findings were marked only on whole recordings."""
        return (
            "frames"
            if self.reference.frames.max() > 0 or "recordings" not in self.levels
            else "recordings"
        )

    @cached_property
    def confusion(self) -> NDArray[np.int64]:
        """Count the frames by (true class, the subject's label)."""
        labels = self.predictions[self.subject].labels
        return metrics.confusion(self.reference.frames, labels, len(self.classes))

    def stretches(self, true: int, given: int, most: int) -> tuple[list[ScoredStretch], int]:
        """Return the longest runs of frames in one cell of `confusion`, and how many it has."""
        prediction, layout = self.predictions[self.subject], self.reference.layout
        rows = layout.longest_runs((self.reference.frames == true) & (prediction.labels == given))
        background = layout.split(prediction.probabilities[:, 0])
        return [
            ScoredStretch(self.recordings[at], start, stop, 1 - background[at][start:stop].mean())
            for at, start, stop in rows[:most].tolist()
        ], len(rows)

    @cached_property
    def columns(self) -> list[str]:
        """Return the metadata columns that the scored recordings have."""
        return list(dict.fromkeys(key for each in self.recordings for key in each.metadata))

    def by_column(self, column: str, level: Level) -> list[ColumnGroup]:
        """Score the subject within each value of a column, or each quarter of its numbers."""
        known = np.flatnonzero(self.reference.known(level))
        values = _grouped([self.recordings[at].metadata.get(column) for at in known.tolist()])
        groups = []
        for value, places in values.items():
            chosen = known[places]
            reference = self.reference.select(chosen)
            prediction = self.predictions[self.subject].select(self.reference.layout, chosen)
            scores = summarise(_samples(reference, level, prediction))
            groups.append(ColumnGroup(value, len(chosen), reference.patients, scores))
        return groups

    def _score(self, level: Level) -> LevelResult:
        chosen = np.flatnonzero(self.reference.known(level))
        layout, reference = self.reference.layout, self.reference.select(chosen)
        predictions = {name: each.select(layout, chosen) for name, each in self.predictions.items()}
        best, votes = "", self.votes.select(chosen)
        if votes.names:
            best, predictions[BEST_SOURCE] = _best_source(votes, reference, level)
        samples = {name: _samples(reference, level, each) for name, each in predictions.items()}
        return LevelResult(
            reference.patients,
            {name: summarise(each) for name, each in samples.items()},
            {
                n: Estimate.of(samples[self.subject]["f1"] - s["f1"])
                for n, s in samples.items()
                if n != self.subject
            },
            {name: reference.any_finding(level, each) for name, each in predictions.items()},
            best,
        )


def summarise(samples: Mapping[str, NDArray[np.float64]]) -> Scores:
    return {name: Estimate.of(values) for name, values in samples.items()}


def _samples(reference: Reference, level: Level, prediction: Prediction) -> dict[str, NDArray]:
    weights = metrics.draw_patients(reference.patients)
    samples = metrics.sample_scores(reference.outcomes(level, prediction), weights)
    # With nothing to find, F1 is left out for every method, and not just for one with no alarms.
    affected = (reference.recordings if level == "recordings" else reference.highest) > 0
    to_find = weights @ np.bincount(reference.layout.patients, affected)
    samples["f1"] = np.where(to_find > 0, samples["f1"], np.nan)
    return samples


def _best_source(votes: Votes, reference: Reference, level: Level) -> tuple[str, Prediction]:
    """Pick it with hindsight, on the labels that it is scored on, which favours it."""
    rows, everyone = votes.on_frames().T, np.ones((1, reference.patients))

    def believed(at: int) -> Prediction:
        return methods.of_source(rows[at], votes.classes, votes.layout)

    def f1(at: int) -> float:
        return np.nan_to_num(metrics.sample_f1(reference.outcomes(level, believed(at)), everyone))[
            0
        ]

    best = max(range(len(rows)), key=f1)
    return votes.names[best], believed(best)


def _grouped(values: Sequence[object]) -> dict[str, NDArray[np.int64]]:
    """Return the places that belong to each group, in the order to show them.

    >>> {name: at.tolist() for name, at in _grouped(["b", None, "a", "b"]).items()}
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
