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

from dugong_core.label_model.agreements import TINY, Agreements
from dugong_core.label_model.chain import Chain
from dugong_core.label_model.moments import LENGTHS, Moments

# Before any check, a source is believed to be this share of the best that its rates allow...
BELIEVED = 0.85
# ...give or take this share.
DOUBT = 0.15
# No symbol is rarer in a class than this share of its overall rate.
RAREST = 0.01
FLOOR = 0.0
NU = 1.0
EXPERT_WORTH = 1.0


@dataclass(frozen=True, eq=False)
class Constraints:
    """What both estimators solve. Effects are (sources, classes - 1, symbols).

    Attributes:
        agreements: what was observed.
        scale: the root of each symbol's rate, (sources, symbols).
        observed: the scaled covariances, (sources, sources x symbols, symbols).
        shares: the prior of each source's task, (sources, classes).
        tasks: Cov(z_j, z_k) without the background, (sources, sources, classes - 1, classes - 1).
        believed: the effects where agreements say nothing.
        belief: how firmly they are held, (sources,).
        counted: how far each pair counts; a group of copies counts once. (sources, sources)
    """

    agreements: Agreements
    scale: NDArray[np.float64]
    observed: NDArray[np.float64]
    shares: NDArray[np.float64]
    tasks: NDArray[np.float64]
    believed: NDArray[np.float64]
    belief: NDArray[np.float64]
    counted: NDArray[np.float64]

    @classmethod
    def of(cls, moments: Moments, agreements: Agreements, chain: Chain) -> "Constraints":
        """Join the observed agreements with what the prior says about the tasks."""
        sources, symbols = agreements.rates.shape
        scale = np.sqrt(np.maximum(agreements.rates, TINY))
        scaled = agreements.covariance / np.multiply.outer(scale, scale)
        observed = scaled.reshape(sources, symbols, sources * symbols).transpose(0, 2, 1).copy()
        shares, tasks = _tasks(moments, chain)
        best = _effects_of(_best_accuracy(agreements.rates, shares), scale)
        own = np.einsum("jjcd->jcd", tasks)
        strength = np.einsum("jca,jcd,jda->j", best, own, best) / (moments.classes - 1)
        belief = 1 / (DOUBT**2 * strength + TINY) / agreements.copies
        counted = agreements.independent / np.outer(agreements.copies, agreements.copies)
        counted *= agreements.together > 0
        return cls(agreements, scale, observed, shares, tasks, BELIEVED * best, belief, counted)

    @property
    def own(self) -> NDArray[np.float64]:
        """Each task's own covariance, (sources, classes - 1, classes - 1)."""
        return np.einsum("jjcd->jcd", self.tasks)

    def partners(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return Cov(z_j, z_k) D_k for all k side by side: (sources, sources x symbols, c - 1)."""
        sources, findings, symbols = effects.shape
        products = np.einsum("jkcd,kda->jkac", self.tasks, effects)
        return products.reshape(sources, sources * symbols, findings)

    def residuals(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the agreement that is left unexplained, in the shape of `observed`."""
        return self.observed - self.partners(effects) @ effects

    def pair_weights(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Weigh each pair by its precision under Student's t, so that dependent ones drop out.

        Real sources are never quite independent, so beside sampling error each pair has an
        error as large as the typical pair's.
        """
        sources, findings, symbols = effects.shape
        misfit = (self.residuals(effects) ** 2).reshape(sources, sources, symbols**2).sum(axis=2)
        used = np.maximum((self.agreements.rates > 0).sum(axis=1) - 1, 1)
        misfit /= np.outer(used, used) if CELLS else findings
        sampling = 1 / np.maximum(self.agreements.samples, TINY)
        typical = weighted_median(misfit, self.counted * self.agreements.samples) + FLOOR**2
        return self.counted * (NU + 1) / (NU * (sampling + typical) + misfit)

    def accuracy(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn products into joints (section 3.1.3), and those into the paper's mu.

        The result is P(symbol | task), (sources, classes, symbols), held inside its bounds.
        """
        rates, shares = self.scale[:, None] ** 2, self.shares[:, None]
        change = effects * self.scale[:, None]
        background = rates - shares[..., 1:] @ change
        accuracy = np.maximum(np.concatenate([background, background + change], 1), RAREST * rates)
        accuracy *= rates / (shares @ accuracy)
        return accuracy / accuracy.sum(axis=2, keepdims=True)

    def bounded(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return nearby effects that make every accuracy a probability."""
        return _effects_of(self.accuracy(effects), self.scale)


CELLS = True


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


def _effects_of(accuracy: NDArray[np.float64], scale: NDArray[np.float64]) -> NDArray[np.float64]:
    return (accuracy[:, 1:] - accuracy[:, :1]) / scale[:, None]


def _best_accuracy(rates: NDArray[np.float64], shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the accuracies of sources that are right as often as their rates allow."""
    right = np.eye(shares.shape[1], rates.shape[1]) * np.minimum(rates[:, :-1], shares)[..., None]
    spare_classes, spare_votes = shares - right.sum(axis=2), rates - right.sum(axis=1)
    spare_votes /= np.maximum(spare_votes.sum(axis=1, keepdims=True), TINY)
    return (right + spare_classes[..., None] * spare_votes[:, None]) / shares[..., None]


def _tasks(moments: Moments, chain: Chain) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the prior of each source's task, and the covariance of each two.

    The task of a source that claims "any" is background if its whole span is. Two such tasks are
    both background if the union of their spans is, which is how one resolution checks another.
    """
    frame = np.maximum(chain.patterns(1), 1e-9)
    frame /= frame.sum()
    spanning = np.flatnonzero(np.array(moments.claims) == "any")
    among = spanning - moments.claims.count("frame")
    unions = moments.unions[np.ix_(among, among)]
    covered = unions.sum(axis=2)
    clear_union = unions @ chain.clear(LENGTHS) / np.maximum(covered, TINY)
    clear = np.full(len(moments.names), frame[0])
    clear[spanning] = np.clip(clear_union.diagonal(), 1e-3, frame[0])
    both = np.minimum.outer(clear, clear)
    block = np.ix_(spanning, spanning)
    both[block] = np.where(covered > 0, np.minimum(clear_union, both[block]), both[block])
    np.fill_diagonal(both, clear)
    mix = frame[1:] / frame[1:].sum()
    shares = np.column_stack([clear, np.outer(1 - clear, mix)])
    neither = 1 - np.add.outer(clear, clear) + both
    tasks = np.multiply.outer(neither, np.diag(mix))
    return shares, tasks - np.einsum("jc,kd->jkcd", shares[:, 1:], shares[:, 1:])
