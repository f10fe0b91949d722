"""A ratio of two totals, from a model's guesses everywhere and an expert's labels on a sample.

The estimate is prediction-powered, with a tuned weight on the model (PPI++, Angelopoulos et al.
2023), which survey sampling knows as the regression estimator of a ratio. Its interval is about
patients like those given, so it allows both for which patients those are and for which were
checked. docs/developers/statistics.md has the formulas.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from dugong_core.evaluation.intervals import FEWEST_PATIENTS, Estimate

Floats = NDArray[np.float64]
FEWEST_TO_TUNE = 6
"""With fewer checked patients than this, a weight on the model would be fitted to noise."""
HIGHEST_WEIGHT = 1.5
"""A weight above 1 suits a model whose probabilities are too cautious."""
DOUBT_LEFT = 0.7
"""Each patient who is seen on one side leaves this share of the doubt about how far it reaches."""
IMAGINED_FAILURES = 3
"""An event that a sample never shows may still be expected so many times in it."""


class Ratio(NamedTuple):
    """A ratio is a numerator and a denominator for each unit, such as a stretch; (units,)."""

    numerator: Floats
    denominator: Floats

    @property
    def value(self) -> float:
        """Divide the totals, or return NaN where there is nothing to divide by."""
        total = self.denominator.sum()
        return float(self.numerator.sum() / total) if total else np.nan

    def select(self, units: NDArray) -> "Ratio":
        return Ratio(self.numerator[units], self.denominator[units])

    def excess(self) -> Floats:
        """Return how far each numerator lies above what the overall ratio would give it."""
        return self.numerator - np.nan_to_num(self.value) * self.denominator


class Side(NamedTuple):
    """A side says how far the truth could lie in one direction from the estimate.

    Attributes:
        room: the distance to the lowest or the highest value that is possible.
        outlier: the distance of a patient who lies out that way, of a kind that a small sample
            could have missed.
    """

    room: float
    outlier: float

    def margin(self, variance: float, patients: float, freedom: float) -> float:
        """Return the greatest distance at which a true value would not be rejected.

        If the truth lay further out, more patients would be outliers, and the variance would be
        another. For answers of yes or no this is Wilson's interval, with Student's quantile. It
        stays open when the sample shows no variance at all.
        """
        if min(self) <= 0:
            return 0.0
        scale, spread = stdtrit(freedom, 0.975) ** 2 / patients, variance * patients
        slope = scale * (self.outlier - spread / self.outlier)
        bend = 1 + scale * min(self.outlier / self.room, 1) ** 2
        root = (slope + np.sqrt(slope**2 + 4 * bend * scale * spread)) / (2 * bend)
        return float(min(root, self.room))


@dataclass(frozen=True, eq=False)
class Corrected:
    """This is an estimate that rests on checked units, with all that its interval comes from.

    Attributes:
        weight: on the model, from 0 for the labels alone.
        influence: each patient's part in the estimate's error, (patients,).
        patients: how many were checked, counted as if they were of equal size.
        least_variance: what would be left of the variance if every unit were checked.
    """

    value: float
    weight: float
    influence: Floats
    patients: float
    least_variance: float
    sides: tuple[Side, Side]

    @property
    def variance(self) -> float:
        return float(self.influence @ self.influence)

    @property
    def estimate(self) -> Estimate:
        """Return the value with its 95% interval."""
        below, above = self._margins(self.variance, self.patients)
        return Estimate(self.value, self.value - below, self.value + above)

    @property
    def width(self) -> float:
        return sum(self._margins(self.variance, self.patients))

    def width_after(self, now: int, later: int, units: int, patients: int) -> float:
        """Foresee the width once `later` of all the `units` are checked, and not just `now`."""
        left = (1 / later - 1 / units) / (1 / now - 1 / units)
        variance = self.least_variance + left * (self.variance - self.least_variance)
        return sum(self._margins(variance, min(patients, self.patients * later / now)))

    def _margins(self, variance: float, patients: float) -> list[float]:
        freedom = max(patients - 1 - (self.weight > 0), 1)
        return [side.margin(variance, patients, freedom) for side in self.sides]


def correct(
    model: Ratio,
    expert: Ratio,
    checked: NDArray[np.bool_],
    patients: NDArray[np.int64],
    patient_count: int,
    highest: float = 1.0,
    burst: float = 0.0,
) -> Corrected | None:
    """Estimate the expert's ratio, or return None if too few patients were checked.

    The interval is never wider than that of the labels alone, which a model of zeros gives.

    Args:
        model: guesses that owe nothing to the labels of their own patient.
        expert: is read only on the checked units.
        checked: marks a sample in which every unit had the same chance.
        patients: each unit's patient, from 0 up to `patient_count`.
        highest: the greatest ratio that is possible. The least is 0.
        burst: where there is no greatest, what one patient might add to the numerator.
    """
    sample, owner = expert.select(checked), patients[checked]
    is_seen = np.bincount(owner, sample.numerator + sample.denominator, patient_count) > 0
    sizes = np.bincount(owner, sample.denominator, patient_count)
    if np.count_nonzero(sizes) < FEWEST_PATIENTS:
        return None
    total, count, share = sizes.sum(), int(is_seen.sum()), checked.mean()
    effective = total**2 / (sizes @ sizes)
    # Deviations from the sample's own mean are too small, most of all a large patient's.
    unshrink = 1 / np.sqrt(1 - sizes / total)
    excess, guessed = sample.excess(), model.excess()
    labelled = np.bincount(owner, excess, patient_count) / total
    guessed_here = np.bincount(owner, guessed[checked], patient_count) / total
    model_error = guessed_here.sum()
    guessed_here -= model_error * sizes / total
    guessed_all = np.bincount(patients, guessed, patient_count) * share / total
    lever = guessed_here * unshrink - guessed_all
    is_whole = np.bincount(patients, ~checked, patient_count) == 0
    least = _least_variance(labelled * unshrink, excess / total, owner, is_whole, share)

    def weighted(weight: float) -> Corrected:
        value = float(np.clip(sample.value - weight * model_error, 0, highest))
        influence = labelled * unshrink - weight * lever
        if weight:  # Tuning the weight took one more degree of freedom.
            influence[is_seen] *= np.sqrt((count - 1) / (count - 2))
        deviations = count * labelled[is_seen]
        errors = deviations - count * weight * guessed_here[is_seen]
        unseen = highest - value if np.isfinite(highest) else value + burst * count / total
        below = Side(value, _outlier(-deviations, -errors, value))
        sides = below, Side(highest - value, _outlier(deviations, errors, unseen))
        return Corrected(value, weight, influence, effective, least, sides)

    alone = weighted(0.0)
    if count < FEWEST_TO_TUNE or checked.all() or not lever.any():
        return alone
    tuned = weighted(
        float(np.clip((labelled * unshrink) @ lever / (lever @ lever), 0, HIGHEST_WEIGHT))
    )
    return min(alone, tuned, key=lambda each: each.width)


def difference(first: Corrected, second: Corrected) -> Estimate:
    """Return `first` less `second`, with an interval recovered from theirs (MOVER).

    A patient who is in both makes their errors go together, which narrows the interval.
    """
    scale = np.sqrt(first.variance * second.variance)
    patients = min(first.patients, second.patients)
    together = first.influence @ second.influence / scale if scale else 0.0
    together *= max(1 - 2 / patients, 0)  # A few patients can agree closely by chance.
    one, other = first.estimate, second.estimate

    def margin(own: float, others: float) -> float:
        return float(np.sqrt(own**2 + others**2 - 2 * together * own * others))

    value = one.value - other.value
    return Estimate(
        value,
        value - margin(one.value - one.low, other.high - other.value),
        value + margin(one.high - one.value, other.value - other.low),
    )


def _outlier(deviations: Floats, errors: Floats, farthest: float) -> float:
    """Say how far upward the patients could lie whom the sample has missed.

    Args:
        deviations: of each checked patient from the estimate.
        errors: what is left of those once the model has had its say.
        farthest: where an outlier is put if no patient deviates upward at all.
    """
    above, errors = deviations[deviations > 1e-12], errors[errors > 1e-12]
    usual = above @ above / above.sum() if len(above) else 0.0
    missed = usual + max(farthest - usual, 0) * DOUBT_LEFT ** len(above)
    # The model may fail outright on a few patients, none of whom happens to have been checked.
    imagined = IMAGINED_FAILURES * missed
    seen = (errors @ errors + imagined * missed) / (errors.sum() + imagined) if missed else 0.0
    return float(seen)


def _least_variance(
    by_patient: Floats,
    by_unit: Floats,
    owner: NDArray[np.int64],
    is_whole: NDArray[np.bool_],
    share: float,
) -> float:
    """Estimate the variance between patients, which no more checking can remove.

    Two units of a patient were drawn together if the patient was checked whole, or else apart.
    """
    apart = np.bincount(owner, by_unit**2, len(is_whole)) * ~is_whole
    squares = by_patient**2
    between = np.where(is_whole, share * squares, squares - (1 - share) * apart)
    return float(max(between.sum(), 0))
