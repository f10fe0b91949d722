"""Counting evidence once: errors persist in time, and sources share them."""

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import TINY, half_variogram
from dugong_core.label_model.constraints import Constraints
from dugong_core.label_model.moments import Moments

BLOCK = 1.0
# A correlation counts from this many standard errors on.
_SURE = 2.0
POWER = 1.0


class Errors:
    """What is left of the sources' scores once the labels are accounted for.

    A source's *score* for a class is what its symbol alone says about that class.

    Attributes:
        correlation: of two sources' errors on one frame, (sources, sources).
    """

    def __init__(
        self, moments: Moments, constraints: Constraints, effects: NDArray[np.float64]
    ) -> None:
        self._moments, self._constraints = moments, constraints
        sources, _, symbols = effects.shape
        scaled = constraints.own @ effects
        self._scores = (
            scaled / constraints.scale[:, None] * (constraints.agreements.rates > 0)[:, None]
        )

        def between(table: NDArray[np.float64]) -> NDArray[np.float64]:
            pairs = table.reshape(sources, sources, symbols, symbols)
            return np.einsum("jkbf,kfb->jk", pairs @ scaled.transpose(0, 2, 1)[:, None], scaled)

        self._total = between(constraints.observed)
        self._noise = between(constraints.residuals(effects))
        spread = np.sqrt(
            np.maximum(self._noise.diagonal(), 0.02 * self._total.diagonal()) + TINY**2
        )
        self.correlation = np.clip(self._noise / np.outer(spread, spread), -1, 1)
        np.fill_diagonal(self.correlation, 1)

    def redundancy(self, declared: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Return how many sources make each source's errors, itself included: (sources,)."""
        agreements = self._constraints.agreements
        unsure = _SURE**2 / np.maximum(agreements.samples, TINY) * ~declared
        shared = np.sqrt(np.maximum(np.maximum(self.correlation, 0) ** 2 - unsure, 0))
        shared = np.where((agreements.independent == 0) & ~declared, agreements.kappa, shared)
        beside = agreements.together / np.maximum(agreements.together.diagonal(), 1)[:, None]
        return np.maximum((shared**POWER * beside).sum(axis=1), 1)

    def persistence(self, episode: float) -> NDArray[np.float64]:
        """Return how many of a source's votes within one episode are worth one: (sources,).

        That is the variance of its errors summed over an episode, relative to what it would be
        if each of its frames or spans erred afresh.
        """
        moments, agreements = self._moments, self._constraints.agreements
        block = min(BLOCK * episode, moments.frames / max(moments.recordings.sum(), 1))
        if block <= 1 or not len(moments.lags):
            return np.ones(len(agreements.length))
        fallen = half_variogram(moments, agreements.together, self._scores).sum(axis=1)
        weights = checking_pairs(agreements, self._total)
        label = np.einsum("ljk,jk->l", fallen, weights) / (np.sum(weights * self._total) + TINY)
        total, noise = (
            self._total.diagonal(),
            np.maximum(self._noise.diagonal(), 0.02 * self._total.diagonal()),
        )
        apart = np.minimum(moments.lags[:, None] / agreements.length, 1)
        own = np.einsum("ljj->lj", fallen) / apart - np.clip(label, 0, 1)[:, None] * (total - noise)
        remains = np.minimum(1 - own / (noise + TINY**2), 1)

        lags = np.unique(np.round(np.geomspace(1, block, 40)))
        worth = (
            2
            * np.diff(lags, append=block + 1)
            * np.maximum(1 - (lags + np.diff(lags, append=block + 1) / 2 - 0.5) / block, 0)
        )
        inside = np.maximum(1 - lags[:, None] / agreements.length, 0)
        spread = np.stack(
            [np.interp(lags, moments.lags, unit) for unit in np.eye(len(moments.lags))], 1
        )
        extra = worth @ ((1 - inside) * (spread @ remains))
        return 1 + np.maximum(extra, 0) / (1 + worth @ inside)


def checking_pairs(agreements, covariance: NDArray[np.float64]) -> NDArray[np.float64]:
    """Weigh pairs for measuring how the labels move: independent, agreeing and fine-grained.

    A source's own record counts only where no such pair exists.
    """
    fine = 1 / (agreements.length * agreements.copies)
    spread = np.sqrt(np.abs(covariance.diagonal())) + TINY
    correlation = covariance / np.outer(spread, spread)
    weights = agreements.independent * np.maximum(correlation, 0) * agreements.together
    weights += OWN * np.diag(agreements.together.diagonal())
    return weights * np.outer(fine / spread, fine / spread)


OWN = 1e-3
