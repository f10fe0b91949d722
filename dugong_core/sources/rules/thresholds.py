"""Turning a number into yes, no or an abstention."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError

SURE_SHARE = 0.9
"""A suggested threshold leaves at most a tenth of the other class on its wrong side."""


@dataclass(frozen=True)
class Thresholds:
    """Thresholds vote yes beyond `yes`, no up to `no`, and abstain between.

    Without `no`, never no.

    `above` says whether the finding has the high values.
    """

    yes: float
    no: float | None
    above: bool = True

    def __post_init__(self) -> None:
        if not (math.isfinite(self.yes) and math.isfinite(self.no or 0)):
            raise DugongError("A threshold must be a number.")
        yes = float(self.yes)
        object.__setattr__(self, "yes", yes)
        if self.no is not None:
            object.__setattr__(self, "no", (min if self.above else max)(float(self.no), yes))

    def is_yes(self, value: str) -> str:
        """Return the condition for yes, as Python about the expression `value`."""
        return f"{value} {'>' if self.above else '<'} {self.yes!r}"

    def is_no(self, value: str) -> str:
        """Return the condition for no, or nothing."""
        return "" if self.no is None else f"{value} {'<=' if self.above else '>='} {self.no!r}"

    def moved(self, yes: float, no: float | None) -> "Thresholds":
        """Return these thresholds with new values. One that passes the other pushes it along."""
        if no is not None and no != self.no:
            yes = max(yes, no) if self.above else min(yes, no)
        return replace(self, yes=yes, no=no)

    def for_finding(self, finding: str) -> "Thresholds":
        """Drop the "no" of a rule that names one of several findings, which would deny them all."""
        return replace(self, no=None) if finding else self

    def flipped(self) -> "Thresholds":
        """Return thresholds with yes on the other side, and the same values abstaining."""
        yes, no = (self.yes, None) if self.no is None else (self.no, self.yes)
        return Thresholds(yes, no, not self.above)

    def __str__(self) -> str:
        return f"{'above' if self.above else 'below'} {self.yes:g}"

    @classmethod
    def to_start(cls, values: NDArray[np.floating], above: bool = True) -> "Thresholds":
        """Return thresholds that vote yes for the outer fifth of `values`, and no for the far half.

        >>> Thresholds.to_start(np.arange(101.0))
        Thresholds(yes=80.0, no=50.0, above=True)
        """
        values = values[np.isfinite(values)]
        if not len(values):
            return cls(0, 0, above)
        yes, no = np.quantile(values, [0.8 if above else 0.2, 0.5])
        return cls(rounded(yes, values), rounded(no, values), above)

    @classmethod
    def suggested(cls, values: NDArray[np.floating], truth: NDArray[np.bool_]) -> "Thresholds":
        """Return thresholds that separate the finding, and abstain where the two classes mix.

        >>> Thresholds.suggested(np.array([9.0, 8, 2, 1]), np.array([0, 0, 1, 1], bool))
        Thresholds(yes=5.0, no=5.0, above=False)
        """
        weights = np.where(truth, 1 / truth.sum(), 1 / (~truth).sum())
        cut, above = best_cut(values, truth, weights)
        sign = 1 if above else -1
        yes = max(sign * cut, np.quantile(sign * values[~truth], SURE_SHARE))
        no = min(sign * cut, np.quantile(sign * values[truth], 1 - SURE_SHARE))
        return cls(rounded(sign * yes, values), rounded(sign * no, values), above)


def best_cut(
    values: NDArray[np.floating], truth: NDArray[np.bool_], weights: NDArray[np.float64]
) -> tuple[float, bool]:
    """Return the one threshold that gets the most weight right, and whether yes is above it.

    The two classes must weigh the same in all.
    """
    levels, places = np.unique(values, return_inverse=True)
    if len(levels) == 1:
        return float(levels[0]), True
    lead = np.cumsum(np.bincount(places, np.where(truth, -weights, weights)))[:-1]
    best = np.abs(lead).argmax()
    return float(levels[best : best + 2].mean()), bool(lead[best] >= 0)


def resolution_of(values: NDArray[np.floating]) -> int:
    """Return the decimal places that tell a few hundred steps apart in the bulk of `values`."""
    low, high = np.quantile(values, [0.05, 0.95])
    return 2 - math.floor(math.log10((high - low) or np.ptp(values) or abs(high) or 1))


def rounded(value: float, values: NDArray[np.floating]) -> float:
    return round(float(value), resolution_of(values))
