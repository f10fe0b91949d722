"""Scores on plain arrays, under any weights for the patients.

Every score is a function of weighted counts, so leaving out each patient in turn for an interval
costs one matrix product.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.evaluation.intervals import SIGNED, Estimate, PlainEstimate

METRICS = ("sensitivity", "specificity", "ppv", "f1", "auroc", "average_precision")
GRADE_METRICS = ("kappa", "mean_error")
MOST_BINS = 512


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The outcomes say how one method did on one yes-or-no distinction.

    Attributes:
        counts: (patients, 4): true positives, false positives, false negatives, true negatives.
        truth, score, patient: (cases,) each, for the scores that need no threshold.
    """

    counts: NDArray[np.int64]
    truth: NDArray[np.bool_]
    score: NDArray[np.floating]
    patient: NDArray[np.integer]

    @classmethod
    def of(
        cls, truth: NDArray, called: NDArray, score: NDArray, patient: NDArray, patients: int
    ) -> "Outcomes":
        """Count cases that are each called yes or no."""
        cell = 4 * patient.astype(np.int64) + 2 * ~called + ~truth
        return cls(np.bincount(cell, minlength=4 * patients).reshape(-1, 4), truth, score, patient)


def f1(truth: ArrayLike, labels: ArrayLike, classes: int = 2) -> float:
    """Return class 1's F1, or with more classes the mean over those that occur; from 0 to 1.

    Frames whose truth is -1 are unreviewed, and left out.

    >>> f1([1, 1, 0, 0, -1], [1, 0, 1, 0, 1])
    0.5
    """
    table = confusion(truth, labels, classes)
    each = _ratio(2 * table.diagonal(), table.sum(0) + table.sum(1))
    return float(each[1] if classes == 2 else _mean(each[:, None])[0])


def confusion(truth: ArrayLike, labels: ArrayLike, classes: int) -> NDArray[np.int64]:
    """Count frames by (true class, label). A label of -1 counts as background."""
    true, given = np.asarray(truth, np.int64), np.maximum(np.asarray(labels, np.int64), 0)
    cells = (true * classes + given)[true >= 0]
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def kappa(tables: ArrayLike, *, ordered: bool = False) -> NDArray[np.float64]:
    """Return Cohen's kappa of each confusion table, (..., classes, classes); NaN with one class.

    With `ordered`, a disagreement weighs the square of the grades between the two answers.

    >>> float(kappa([[4, 1], [1, 4]]))
    0.6
    """
    counts = np.asarray(tables, np.float64)
    grades = np.arange(counts.shape[-1])
    apart = np.subtract.outer(grades, grades)
    cost = apart**2 if ordered else apart != 0
    observed = (counts * cost).sum((-2, -1)) * counts.sum((-2, -1))
    by_chance = ((counts.sum(-1) @ cost) * counts.sum(-2)).sum(-1)
    return 1 - _ratio(observed, by_chance)


def sample_scores(
    questions: Sequence[Outcomes], weights: NDArray[np.float64]
) -> dict[str, NDArray[np.float64]]:
    """Return each of `METRICS` under each row of weights, as a mean over the questions."""
    each = [(*_from_counts(q.counts, weights), *_from_ranks(q, weights)) for q in questions]
    scores = dict(zip(METRICS, map(_mean, np.swapaxes(each, 0, 1)), strict=True))
    if np.isnan(scores["specificity"][0]):
        # Where only findings were reviewed no false alarm can show, and these would flatter.
        scores |= dict.fromkeys(("ppv", "f1", "average_precision"), np.full(len(weights), np.nan))
    return scores


def sample_grades(
    truth: NDArray, given: NDArray, patient: NDArray, classes: int, weights: NDArray[np.float64]
) -> dict[str, NDArray[np.float64]]:
    """Return each of `GRADE_METRICS` under each row of weights. The first three are (cases,)."""
    cells = (patient.astype(np.int64) * classes + truth) * classes + given
    counts = np.bincount(cells, minlength=weights.shape[1] * classes**2)
    tables = (weights @ counts.reshape(weights.shape[1], -1)).reshape(-1, classes, classes)
    apart = np.abs(np.subtract.outer(np.arange(classes), np.arange(classes)))
    error = _ratio((tables * apart).sum((1, 2)), tables.sum((1, 2)))
    # With one true grade, kappa is 0 for any method that errs and undefined for one that does not.
    varies = (tables.sum(2) > 0).sum(1) > 1
    return {"kappa": np.where(varies, kappa(tables, ordered=True), np.nan), "mean_error": error}


def estimate(metric: str, samples: NDArray[np.float64], classes: int, of_wholes: bool) -> Estimate:
    """Summarise the samples of one of `METRICS` or `GRADE_METRICS`."""
    if metric not in GRADE_METRICS:
        return Estimate.of(samples, of_wholes=of_wholes)
    bounds = SIGNED if metric == "kappa" else (0, classes - 1)
    return PlainEstimate.of(samples, bounds, of_wholes=of_wholes)


def difference(metric: str, samples: NDArray[np.float64]) -> Estimate:
    """Summarise the samples of one method's kappa, or score out of 100, less another's."""
    if metric == "kappa":
        return PlainEstimate.of(samples, (-2, 2))
    return Estimate.of(samples, SIGNED)


def sample_f1(questions: Sequence[Outcomes], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return F1 alone, which needs no sorting."""
    return _mean(np.array([_from_counts(question.counts, weights)[3] for question in questions]))


def _from_counts(counts: NDArray[np.int64], weights: NDArray[np.float64]) -> list[NDArray]:
    tp, fp, fn, tn = (weights @ counts).T
    pairs = [(tp, tp + fn), (tn, tn + fp), (tp, tp + fp), (2 * tp, 2 * tp + fp + fn)]
    return [_ratio(*pair) for pair in pairs]


def _from_ranks(outcomes: Outcomes, weights: NDArray[np.float64]) -> list[NDArray]:
    """Return AUROC and average precision: exact on the data, and on merged scores in the rest."""
    _, rank, hits, misses = _ranked(outcomes.truth, outcomes.score)
    exact = _areas(hits[None], misses[None])
    bins = min(len(hits), MOST_BINS)
    if len(hits) > bins:
        # Each bin holds an equal share of the two classes together, so a rare one is resolved.
        share = np.cumsum(hits / max(hits.sum(), 1) + misses / max(misses.sum(), 1)) / 2
        rank = np.minimum(share * bins, bins - 1).astype(np.int64)[rank]
    patients = weights.shape[1]
    cell = (outcomes.truth * patients + outcomes.patient.astype(np.int64)) * bins + rank
    no, yes = np.bincount(cell, minlength=2 * patients * bins).reshape(2, patients, bins)
    merged = _areas(weights @ yes, weights @ no)
    return [np.clip(m + (e - m[0]), 0, 1) for e, m in zip(exact, merged, strict=True)]


def _ranked(truth: NDArray, score: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Return distinct scores, highest first; each case's place; positives and negatives at each."""
    values, rank = np.unique(-score, return_inverse=True)
    hits = np.bincount(rank[truth], minlength=len(values))
    return -values, rank, hits, np.bincount(rank, minlength=len(values)) - hits


def _areas(hits: NDArray, misses: NDArray) -> tuple[NDArray, NDArray]:
    found, alarms = hits.cumsum(1), misses.cumsum(1)
    positives, negatives = hits.sum(1), misses.sum(1)
    auroc = _ratio((misses * (found - hits / 2)).sum(1), positives * negatives)
    precision = found / np.maximum(found + alarms, 1)
    return auroc, _ratio((hits * precision).sum(1), positives)


class Curve(NamedTuple):
    """A curve shows what calling every score at or above each threshold gives. Thresholds fall."""

    thresholds: NDArray[np.float64]
    sensitivity: NDArray[np.float64]
    specificity: NDArray[np.float64]
    ppv: NDArray[np.float64]

    def thinned(self, points: int = 300) -> "Curve":
        """Keep enough points to draw it."""
        travelled = np.nan_to_num(self.sensitivity) + 1 - np.nan_to_num(self.specificity)
        step = np.floor(travelled * points / 2)
        kept = (np.diff(step, prepend=-1) > 0) | (np.diff(step, append=np.inf) > 0)
        return Curve(*(values[kept] for values in self))


def curve(truth: NDArray[np.bool_], score: NDArray) -> Curve:
    """Return the points of the ROC and precision-recall curves."""
    thresholds, _, hits, misses = _ranked(truth, score)
    found, alarms = hits.cumsum(), misses.cumsum()
    sensitivity, specificity = _ratio(found, hits.sum()), 1 - _ratio(alarms, misses.sum())
    return Curve(thresholds, sensitivity, specificity, found / (found + alarms))


def threshold_for(truth: NDArray[np.bool_], score: NDArray, sensitivity: float) -> float:
    """Return the highest threshold that finds this share of the positives; NaN with none.

    >>> threshold_for(np.array([True, True, False, True]), np.array([0.9, 0.6, 0.5, 0.2]), 0.6)
    0.6
    """
    positives = np.sort(score[truth])[::-1]
    needed = max(int(np.ceil(sensitivity * len(positives) - 1e-9)), 1)
    return float(positives[needed - 1]) if len(positives) else np.nan


class Calibration(NamedTuple):
    """Calibration compares stated and observed probability in each band of the scale."""

    stated: NDArray[np.float64]
    observed: NDArray[np.float64]
    cases: NDArray[np.int64]


def calibration(truth: NDArray[np.bool_], probability: NDArray) -> Calibration:
    """Compare the probabilities stated with how often the finding was really there.

    The bands are tenths. One with too few cases to show anything but noise joins the next.
    """
    tenth = np.clip(probability * 10, 0, 9).astype(np.int64)
    sizes, fewest = np.bincount(tenth), np.sqrt(len(tenth))
    first = [0]
    for at in range(1, len(sizes)):
        if min(sizes[first[-1] : at].sum(), sizes[at:].sum()) >= fewest:
            first.append(at)
    stated, observed, cases = (
        np.add.reduceat(np.bincount(tenth, part), first) for part in (probability, truth, None)
    )
    return Calibration(stated / cases, observed / cases, cases)


def _ratio(top: ArrayLike, bottom: ArrayLike) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.true_divide(top, bottom)


def _mean(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the mean of the rows, over those that are defined."""
    return _ratio(np.nansum(rows, 0), np.isfinite(rows).sum(0))
