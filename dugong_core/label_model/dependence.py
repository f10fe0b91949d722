"""How the sources' errors go together, and how they persist in time."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import TINY, Agreements, half_variogram
from dugong_core.label_model.constraints import Constraints
from dugong_core.label_model.moments import Moments

# A correlation that nobody declared counts from this many standard errors on.
_SURE = 2.0
# At least this share of a source's variance is error, however well it fits.
_LEAST_ERROR = 0.02


class Errors:
    """What is left of the sources' scores once the labels are accounted for.

    A source's *score* for a finding is what its symbol alone says about that finding.

    Attributes:
        correlation: of two sources' errors on one frame, (sources, sources).
    """

    def __init__(
        self, moments: Moments, constraints: Constraints, effects: NDArray[np.float64]
    ) -> None:
        self._moments, self._constraints = moments, constraints
        self._agreements = constraints.agreements
        scaled = constraints.own @ effects
        self._scores = scaled / constraints.scale[:, None] * (self._agreements.rates > 0)[:, None]

        def of_scores(pairs: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.einsum("jkbf,kfb->jk", pairs @ scaled.transpose(0, 2, 1)[:, None], scaled)

        residuals = constraints.residuals(effects)
        self._total = of_scores(constraints.observed.reshape(residuals.shape))
        shared = of_scores(residuals)
        self._error = np.maximum(shared.diagonal(), _LEAST_ERROR * self._total.diagonal()) + TINY**2
        self.correlation = np.clip(shared / np.sqrt(np.outer(self._error, self._error)), -1, 1)
        np.fill_diagonal(self.correlation, 1)

    def redundancy(self, declared: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Return how many sources make each source's errors, itself included: (sources,)."""
        agreements = self._agreements
        unsure = _SURE**2 / np.maximum(agreements.samples, TINY) * ~declared
        shared = np.sqrt(np.maximum(np.maximum(self.correlation, 0) ** 2 - unsure, 0))
        # The errors of copies and of specialists were not fitted: their raw agreement stands in.
        unfitted = ((agreements.independent == 0) | self._constraints.specialists) & ~declared
        shared = np.where(unfitted, np.maximum(agreements.kappa, 0), shared)
        return np.maximum((shared * agreements.beside).sum(axis=1), 1)

    def persistence(self, block: float) -> NDArray[np.float64]:
        """Return how many of a source's votes within so many frames are worth one: (sources,).

        That is the variance of its errors summed over the block, relative to what it would be if
        each of its frames or spans erred afresh.
        """
        known = self._moments.lags
        if block <= 1 or not len(known):
            return np.ones(len(self._error))
        edges = np.append(np.unique(np.floor(np.geomspace(1, block, 40))), np.floor(block) + 1)
        lags = (edges[:-1] + edges[1:] - 1) / 2
        pairs = 2 * np.diff(edges) * np.maximum(1 - lags / block, 0)
        same_span = np.maximum(1 - lags[:, None] / self._agreements.length, 0)
        between = np.array([np.interp(lags, known, unit) for unit in np.eye(len(known))]).T
        extra = pairs @ ((1 - same_span) * (between @ self._autocorrelation))
        return 1 + np.maximum(extra, 0) / (1 + pairs @ same_span)

    @cached_property
    def _autocorrelation(self) -> NDArray[np.float64]:
        """Of each source's errors from one frame or span to another, (lags, sources)."""
        moments, agreements = self._moments, self._agreements
        fallen = half_variogram(moments, agreements.together, self._scores).sum(axis=1)
        labels = label_variogram(agreements, agreements.independent, self._total, fallen)
        apart = np.minimum(moments.lags[:, None] / agreements.length, 1)
        own = np.einsum("ljj->lj", fallen) / apart
        own -= np.outer(labels, self._total.diagonal() - self._error)
        return np.minimum(1 - own / self._error, 1)


def label_variogram(
    agreements: Agreements,
    independent: NDArray[np.float64],
    covariance: NDArray[np.float64],
    fallen: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return 1 minus the labels' autocorrelation at each lag, (lags,).

    Independent sources' errors cancel between them, so their covariance falls with the lag as
    the labels' own does. Fine-grained pairs count the most. A source's own record counts only
    where there is no such pair.
    """
    spread = np.sqrt(np.abs(covariance.diagonal())) + TINY
    correlation = np.maximum(covariance / np.outer(spread, spread), 0)
    weights = (independent * correlation + 1e-3 * np.eye(len(spread))) * agreements.together
    coarse = agreements.length * agreements.copies * spread
    weights /= np.outer(coarse, coarse)
    return np.clip(
        np.einsum("ljk,jk->l", fallen, weights) / (np.sum(weights * covariance) + TINY), 0, 1
    )
