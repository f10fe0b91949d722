"""Choosing a few different thresholds from many, and scoring that choice on unseen patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.progress import Progress, silent
from dugong_core.sources.rules import Thresholds
from dugong_core.sources.rules.thresholds import best_cut

Mask = NDArray[np.bool_]

MOST_RULES = 4
FOLDS = 5
_WEAKEST = 0.55
_MOST_ALIKE = 0.8  # The correlation between two rules' yes-votes.
_RESAMPLES = 1000


class Contender(NamedTuple):
    """A candidate is a number for each case, or NaN, on which a threshold might be put.

    Attributes:
        family: At most one of a family is chosen.
        above: The side on which yes must lie, if there is no choice.
    """

    family: str
    values: NDArray[np.float64]
    above: bool | None = None


class Choice(NamedTuple):
    candidate: int
    thresholds: Thresholds


class UnseenScore(NamedTuple):
    """These figures are of patients that the search had not seen.

    Attributes:
        low, high: The 95% interval of `score`, over patients.
    """

    sensitivity: float
    specificity: float
    low: float
    high: float

    @property
    def score(self) -> float:
        return (self.sensitivity + self.specificity) / 2


@dataclass(frozen=True)
class RuleSearch:
    """A search is over labelled cases, which are frames or recordings. All arrays are (cases,).

    Attributes:
        patient, recording: Their numbers.
        present: Where each of the project's sources votes yes. No choice may repeat one.
    """

    candidates: Sequence[Contender]
    truth: Mask
    patient: NDArray[np.int64]
    recording: NDArray[np.int64]
    present: Sequence[Mask] = ()

    def choose(self, seen: Mask) -> list[Choice]:
        """Choose the best candidates that differ, by the `seen` cases alone."""
        merits = np.array([self._merit(each, seen) for each in self.candidates])
        chosen, families, taken = list[Choice](), set(), [each[seen] for each in self.present]
        for number in np.argsort(-merits, kind="stable").tolist():
            family, values, _ = self.candidates[number]
            if merits[number] < _WEAKEST or len(chosen) == MOST_RULES:
                break
            if family in families:
                continue
            known = seen & np.isfinite(values)
            lines = Thresholds.suggested(values[known], self.truth[known])
            yes = _votes_yes(values[seen], lines)
            if yes.any() and all(_correlation(yes, other) < _MOST_ALIKE for other in taken):
                chosen.append(Choice(number, lines))
                families.add(family)
                taken.append(yes)
        return chosen

    def held_out(self, progress: Progress = silent) -> list[UnseenScore]:
        """Score the search's first choice, its second and so on, by making it anew in each fold.

        The best of many candidates flatters itself on the labels that picked it, and scoring one
        fixed rule in folds would not show that.
        """
        yes, fold = np.zeros((MOST_RULES, len(self.truth)), bool), self._folds()
        for number in range(fold.max() + 1):
            progress("Checking on patients left out", number, fold.max() + 1)
            unseen = fold == number
            for votes, (candidate, lines) in zip(yes, self.choose(~unseen), strict=False):
                votes[unseen] = _votes_yes(self.candidates[candidate].values[unseen], lines)
        return [self._figures(votes) for votes in yes]

    def _merit(self, candidate: Contender, seen: Mask) -> float:
        """Take the worse of two accuracies: over all cases, and within mixed recordings.

        The second keeps out a signal that only tells recordings apart, such as a caption.
        """
        known = seen & np.isfinite(candidate.values)
        values, truth, recording = candidate.values[known], self.truth[known], self.recording[known]
        if truth.all() or not truth.any():
            return 0.0
        merit, above = balanced_accuracy(values, truth)
        if candidate.above not in (None, above):
            return 0.0
        sizes = np.maximum(np.bincount(recording), 1)
        mixed = (np.bincount(recording, truth) / sizes % 1 > 0)[recording]
        if mixed.any():
            centred = values - (np.bincount(recording, values) / sizes)[recording]
            merit = min(merit, balanced_accuracy(centred[mixed], truth[mixed])[0])
        return 0.5 + (merit - 0.5) * known.sum() / seen.sum()

    def _folds(self) -> NDArray[np.int64]:
        """Deal the patients out in order of how much of the finding they have."""
        patient = np.unique(self.patient, return_inverse=True)[1]
        order = np.argsort(np.bincount(patient, self.truth) / np.bincount(patient), kind="stable")
        return np.argsort(order)[patient] % FOLDS

    def _figures(self, yes: Mask) -> UnseenScore:
        patient, truth = np.unique(self.patient, return_inverse=True)[1], self.truth
        parts = yes & truth, ~yes & ~truth, truth, ~truth
        counts = np.column_stack([np.bincount(patient, part) for part in parts])
        draws = np.random.default_rng(0).integers(len(counts), size=(_RESAMPLES, len(counts)))
        drawn = counts[draws].sum(axis=1)
        drawn = drawn[drawn[:, 2:].all(axis=1)]
        low, high = np.quantile((drawn[:, :2] / drawn[:, 2:]).mean(axis=1), [0.025, 0.975])
        total = counts.sum(axis=0)
        sensitivity, specificity = (total[:2] / total[2:]).tolist()
        return UnseenScore(sensitivity, specificity, float(low), float(high))


def balanced_accuracy(values: NDArray, truth: Mask) -> tuple[float, bool]:
    """Return the mean of sensitivity and specificity at the best cut, and if yes is above it.

    >>> balanced_accuracy(np.array([1, 2, 3, 4]), np.array([1, 0, 1, 0], bool))
    (0.75, False)
    """
    weights = np.where(truth, 0.5 / truth.sum(), 0.5 / (~truth).sum())
    cut, above = best_cut(values, truth, weights)
    return float(weights[(values > cut) == (truth == above)].sum()), above


def _votes_yes(values: NDArray, lines: Thresholds) -> Mask:
    return values > lines.yes if lines.above else values < lines.yes


def _correlation(first: Mask, second: Mask) -> float:
    spread = first.std() * second.std()
    return float((first & second).mean() - first.mean() * second.mean()) / spread if spread else 0
