"""Estimates with 95% intervals, from a jackknife over patients.

Frames of one patient are not independent, so the patient is the unit. A score is worked out on
everyone, and again with each patient left out. Percentiles of a bootstrap would be far too narrow
for the 5 to 20 patients that a test set often has.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Bounds = tuple[float, float]
"""The least and the most that a score can be."""
SHARE: Bounds = (0, 1)
SIGNED: Bounds = (-1, 1)
FEWEST_PATIENTS = 3
"""With fewer than this there is no interval."""
MOST_GROUPS = 500


class Estimate(NamedTuple):
    """An estimate is a score and its 95% interval. NaN where the labels cannot tell."""

    value: float
    low: float
    high: float

    @classmethod
    def of(
        cls, samples: NDArray[np.float64], bounds: Bounds = SHARE, *, of_wholes: bool = False
    ) -> Self:
        """Summarise a score on everyone, which comes first, and then with each patient left out.

        The interval is Wilson's, for as many independent cases as would give the jackknife's
        variance, with Student's t. Its degrees of freedom are Satterthwaite's, so they are few
        where a few patients hold most of the findings, however many others there are. There is
        none if the score rests on one patient, or if no patient changes it: that nothing was
        missed shows no certainty.

        Args:
            of_wholes: The cases are whole recordings or patients. One miss among 15 of those
                gives most of the variance too, but Wilson's interval allows for that already.
        """
        value, left_out = float(samples[0]), samples[1:]
        least, width, patients = bounds[0], bounds[1] - bounds[0], len(left_out)
        share = (value - least) / width
        if patients < FEWEST_PATIENTS or not (np.ptp(left_out) > 1e-12 and 0 < share < 1):
            return cls(value, np.nan, np.nan)
        variances = ((left_out - left_out.mean()) / width) ** 2 * (patients - 1) / patients
        cases = share * (1 - share) / variances.sum()
        unevenness = (variances**2).sum() / variances.sum() ** 2
        if of_wholes:
            unevenness -= (share**3 + (1 - share) ** 3) / (cases * share * (1 - share))
        t = stdtrit(1 / max(unevenness, 1 / (patients - 1)), 0.975)
        middle = (cases * share + t**2 / 2) / (cases + t**2)
        reach = t * np.sqrt(cases * share * (1 - share) + t**2 / 4) / (cases + t**2)
        return cls(value, *(float(least + width * (middle + side * reach)) for side in (-1, 1)))


class PlainEstimate(Estimate):
    """A plain estimate is written as it is, and not out of 100."""


def leave_out_patients(patients: int) -> NDArray[np.float64]:
    """Return (1 + groups, patients) weights: everyone, and then all but one patient in turn.

    Very many patients are left out in `MOST_GROUPS` random groups.

    >>> leave_out_patients(2).tolist()
    [[1.0, 1.0], [0.0, 1.0], [1.0, 0.0]]
    """
    group = np.arange(patients) % MOST_GROUPS
    if patients > MOST_GROUPS:
        np.random.default_rng(0).shuffle(group)
    return (np.arange(-1, min(patients, MOST_GROUPS))[:, None] != group).astype(np.float64)
