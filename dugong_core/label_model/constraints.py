"""The equations that tie the sources' accuracies to their agreements (the paper's section 3.1).

The paper's identity (3), centred: for independent sources j and k with tasks z_j and z_k,

    Cov(vote_j, vote_k) = D_j' Cov(z_j, z_k) D_k,   D_j[c, a] = P(a | z_j = c) - P(a | z_j = 0).

Unlike the uncentred form it lets sensitivity differ from specificity, and it takes abstentions and
any number of classes. Each symbol is divided by the root of its rate, so that every equation has
about the same sampling error. The unknowns, D scaled so, are called *effects* here.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import ALIKE, TINY, Agreements
from dugong_core.label_model.chain import Chain
from dugong_core.label_model.expertise import measure
from dugong_core.label_model.moments import Moments
from dugong_core.label_model.tasks import Tasks

# Before any check, a source is believed to reach this share of the best that its rates allow...
_BELIEVED = 0.95
# ...give or take this share.
_DOUBT = 0.2
# The belief has Student's heavy tails, so that it gives way to a source that is far from it.
_TAILS = 20.0
# Sources that share errors look perfect to each other. This bound keeps any one from ruling alone.
_RAREST = 0.07


@dataclass(frozen=True, eq=False)
class Constraints:
    """What both estimators solve. Effects are (sources, findings, symbols).

    Attributes:
        agreements: what was observed.
        scale: the root of each symbol's rate, (sources, symbols).
        observed: the scaled covariances, (sources, sources x symbols, symbols).
        shares: the prior of each source's task, (sources, classes).
        tasks: Cov(z_j, z_k) of the findings, (sources, sources, findings, findings).
        believed: the effects if nothing checks them.
        belief, expertise: the precision of that belief and of the expert labels' measurement,
            (sources, findings, findings).
        measured: the effects as counted on expert labels.
        specialists: the pairs that may have been written to find different cases.
        counted: how far each pair counts; a group of copies counts once. (sources, sources)
        rarest: no symbol is rarer in a class than this share of its overall rate.
    """

    agreements: Agreements
    scale: NDArray[np.float64]
    observed: NDArray[np.float64]
    shares: NDArray[np.float64]
    tasks: NDArray[np.float64]
    believed: NDArray[np.float64]
    belief: NDArray[np.float64]
    expertise: NDArray[np.float64]
    measured: NDArray[np.float64]
    specialists: NDArray[np.bool_]
    counted: NDArray[np.float64]
    rarest: float = _RAREST

    @classmethod
    def of(cls, moments: Moments, agreements: Agreements, chain: Chain) -> "Constraints":
        """Join the observed agreements with what the prior says about the tasks."""
        sources, symbols = agreements.rates.shape
        scale = agreements.scale
        scaled = agreements.covariance / np.multiply.outer(scale, scale)
        observed = scaled.reshape(sources, symbols, sources * symbols).transpose(0, 2, 1).copy()
        tasks = Tasks.of(moments, agreements, chain)
        own = np.einsum("jjcd->jcd", tasks.covariance)

        best = agreements.effects_of(_best_accuracy(agreements.rates, tasks.shares))
        doubt = _DOUBT**2 * tasks.strength(best) + TINY
        belief = own / (doubt * agreements.copies)[:, None, None]
        measured, expertise = measure(moments, agreements, tasks, best)

        specialists = _specialists(agreements, tasks.shares)
        counted = agreements.independent * ~specialists * (agreements.together > 0)
        counted *= np.outer(agreements.voting, agreements.voting)
        return cls(
            agreements=agreements,
            scale=scale,
            observed=observed,
            shares=tasks.shares,
            tasks=tasks.covariance,
            believed=_BELIEVED * best,
            belief=belief,
            expertise=expertise,
            measured=measured,
            specialists=specialists,
            counted=counted / np.outer(agreements.copies, agreements.copies),
        )

    @property
    def own(self) -> NDArray[np.float64]:
        """Each task's own covariance, (sources, findings, findings)."""
        return np.einsum("jjcd->jcd", self.tasks)

    def partners(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return Cov(z_j, z_k) D_k for all k end to end: (sources, sources x symbols, findings)."""
        sources, findings, symbols = effects.shape
        products = np.einsum("jkcd,kda->jkac", self.tasks, effects)
        return products.reshape(sources, sources * symbols, findings)

    def residuals(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the agreement that is left unexplained, (j, k, k's symbol, j's symbol)."""
        sources, _, symbols = effects.shape
        left = self.observed - self.partners(effects) @ effects
        return left.reshape(sources, sources, symbols, symbols)

    def pair_weights(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Weigh each pair by its precision under a Cauchy law, so that dependent ones drop out.

        Real sources are never quite independent, so beside sampling error each pair has an
        error as large as the typical pair's.
        """
        free = np.maximum((self.agreements.rates > 0).sum(axis=1) - 1, 1)
        misfit = (self.residuals(effects) ** 2).sum(axis=(2, 3)) / np.outer(free, free)
        sampling = 1 / np.maximum(self.agreements.samples, TINY)
        typical = weighted_median(misfit, self.counted * self.agreements.samples)
        return 2 * self.counted / (sampling + typical + misfit)

    def anchor(self, effects: NDArray[np.float64]) -> tuple[NDArray, NDArray]:
        """Return the precision of belief and expert labels together, and it times their effects."""
        away = effects - self.believed
        distance = np.einsum("jca,jcd,jda->j", away, self.belief, away) / effects.shape[1]
        belief = self.belief / (1 + distance / _TAILS)[:, None, None]
        return belief + self.expertise, belief @ self.believed + self.expertise @ self.measured

    def accuracy(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn products into joints (section 3.1.3), and those into the paper's mu.

        The result is P(symbol | task), (sources, classes, symbols), held inside its bounds.
        """
        rates, shares = self.scale[:, None] ** 2, self.shares[:, None]
        change = effects * self.scale[:, None]
        background = rates - shares[..., 1:] @ change
        accuracy = np.maximum(
            np.concatenate([background, background + change], 1), self.rarest * rates
        )
        accuracy *= rates / (shares @ accuracy)
        return accuracy / accuracy.sum(axis=2, keepdims=True)

    def bounded(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return nearby effects that make every accuracy a probability."""
        return self.agreements.effects_of(self.accuracy(effects))


def weighted_median(values: NDArray[np.float64], weights: NDArray[np.float64]) -> float:
    """Return the value with half the weight below it, or 0 if nothing has weight.

    >>> weighted_median(np.array([1.0, 2.0, 9.0]), np.array([1.0, 1.0, 3.0]))
    9.0
    """
    order = np.argsort(values, axis=None)
    below = np.cumsum(weights.ravel()[order])
    if not below.any():
        return 0.0
    return float(values.ravel()[order[np.searchsorted(below, below[-1] * (0.5 - 1e-9))]])


def _best_accuracy(rates: NDArray[np.float64], shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the accuracies of sources that are right as often as their rates allow."""
    right = np.eye(shares.shape[1], rates.shape[1]) * np.minimum(rates[:, :-1], shares)[..., None]
    spare_classes, spare_votes = shares - right.sum(axis=2), rates - right.sum(axis=1)
    spare_votes /= np.maximum(spare_votes.sum(axis=1, keepdims=True), TINY)
    return (right + spare_classes[..., None] * spare_votes[:, None]) / shares[..., None]


def _specialists(agreements: Agreements, shares: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark pairs that never say no, and that together fire at most twice as often as the finding.

    Such rules often catch different cases by design, so how little they overlap says nothing about
    how often they are right.
    """
    never_denies = agreements.rates[:, 0] == 0
    reach = agreements.rates[:, 1:-1] / shares[:, 1:]
    crowd = (reach[:, None] + reach) * ((reach[:, None] > 0) & (reach > 0))
    room = (crowd < 2).all(axis=2) & (agreements.kappa < ALIKE)
    return np.outer(never_denies, never_denies) & room
