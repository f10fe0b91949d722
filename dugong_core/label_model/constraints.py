"""The equations that tie the sources' accuracies to their agreements (the paper's section 3.1).

The paper's identity (3), centred: for independent sources j and k with tasks z_j and z_k,

    Cov(vote_j, vote_k) = D_j' Cov(z_j, z_k) D_k,   D_j[c, a] = P(a | z_j = c) - P(a | z_j = 0).

Unlike the uncentred form it lets sensitivity differ from specificity, and it takes abstentions and
any number of classes. Each symbol is divided by the root of its rate, so that every equation has
about the same sampling error. The unknowns, D scaled so, are called *effects* here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import Agreements, few_at_a_time
from dugong_core.label_model.chain import Chain
from dugong_core.label_model.constants import CONSTANTS, TINY
from dugong_core.label_model.meanings import accuracy_as_meant
from dugong_core.label_model.moments import EXPERT, MAJORITY, Moments
from dugong_core.label_model.tasks import Tasks

_FINDINGS_FOR_MATMUL = 5  # On smaller matrices, einsum is quicker.


@dataclass(frozen=True, eq=False)
class Constraints:
    """These are the equations that both estimators solve. Effects are (sources, findings, symbols).

    Attributes:
        agreements: what was observed.
        scale: the root of each symbol's rate, (sources, symbols).
        observed: the scaled covariances, (sources, sources x symbols, symbols).
        shares: the prior of each source's task, (sources, classes).
        tasks: Cov(z_j, z_k) of the findings, (sources, sources, findings, findings).
        believed: the effects if nothing checks them.
        belief, expert_precision: the precision of that belief and of the measurement,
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
    expert_precision: NDArray[np.float64]
    measured: NDArray[np.float64]
    specialists: NDArray[np.bool_]
    counted: NDArray[np.float64]
    rarest: float = CONSTANTS.rarest_symbol

    @classmethod
    def of(cls, moments: Moments, agreements: Agreements, chain: Chain) -> "Constraints":
        """Join the observed agreements with what the prior says about the tasks."""
        sources, symbols = agreements.rates.shape
        scale = agreements.scale
        observed = np.empty((sources, sources * symbols, symbols))
        for some in few_at_a_time(observed):
            scaled = agreements.covariance[some] / np.multiply.outer(scale[some], scale)
            observed[some] = scaled.reshape(len(scaled), symbols, sources * symbols).swapaxes(1, 2)
        tasks = Tasks.of(moments, agreements, chain)
        own = np.einsum("jjcd->jcd", tasks.covariance)

        best = agreements.effects_of(_best_accuracy(agreements.rates, tasks.shares))
        doubt = CONSTANTS.belief_spread**2 * tasks.strength(best) + TINY
        belief = own / (doubt * agreements.copies)[:, None, None]
        measured, expert_precision = measure_on_expert_labels(moments, agreements, tasks, best)

        believed = best.copy()
        if (worded := np.array(moments.graded, bool) | moments.ordered).any():
            meant = accuracy_as_meant(moments.meanings, agreements.rates, tasks.shares)
            believed[worded] = agreements.effects_of(meant)[worded]

        specialists = _specialists(agreements, tasks.shares)
        counted = agreements.independent * ~specialists * (agreements.together > 0)
        counted *= np.outer(agreements.voting, agreements.voting)
        return cls(
            agreements=agreements,
            scale=scale,
            observed=observed,
            shares=tasks.shares,
            tasks=tasks.covariance,
            believed=CONSTANTS.believed_accuracy * believed,
            belief=belief,
            expert_precision=expert_precision,
            measured=measured,
            specialists=specialists,
            counted=counted / np.outer(agreements.copies, agreements.copies),
        )

    @property
    def own(self) -> NDArray[np.float64]:
        """Return each task's own covariance, (sources, findings, findings)."""
        return np.einsum("jjcd->jcd", self.tasks)

    def by_source(self, compute: Callable[[slice], NDArray[np.float64]]) -> NDArray[np.float64]:
        """Compute rows for a few sources j at a time, which keeps the working small."""
        return np.concatenate([compute(some) for some in few_at_a_time(self.observed)])

    def partners(self, effects: NDArray[np.float64], some: slice) -> NDArray[np.float64]:
        """Return Cov(z_j, z_k) D_k for all k end to end: (some, sources x symbols, findings)."""
        (sources, findings, symbols), tasks = effects.shape, self.tasks[some]
        if findings < _FINDINGS_FOR_MATMUL:
            products = np.einsum("jkcd,kda->jkac", tasks, effects)
        else:
            products = effects.swapaxes(1, 2) @ tasks.swapaxes(2, 3)
        return products.reshape(len(tasks), sources * symbols, findings)

    def residuals(self, effects: NDArray[np.float64], some: slice) -> NDArray[np.float64]:
        """Return the agreement that is left unexplained, (some j, k, k's symbol, j's symbol)."""
        sources, _, symbols = effects.shape
        left = self.observed[some] - self.partners(effects, some) @ effects[some]
        return left.reshape(len(left), sources, symbols, symbols)

    def pair_weights(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Weigh each pair by its precision under a Cauchy law, so that dependent ones drop out.

        Real sources are never quite independent, so beside sampling error each pair has an
        error as large as the typical pair's.
        """
        free = np.maximum((self.agreements.rates > 0).sum(axis=1) - 1, 1)
        misfit = self.by_source(lambda some: (self.residuals(effects, some) ** 2).sum(axis=(2, 3)))
        misfit /= np.outer(free, free)
        sampling = 1 / np.maximum(self.agreements.samples, TINY)
        typical = weighted_median(misfit, self.counted * self.agreements.samples)
        return 2 * self.counted / (sampling + typical + misfit)

    def anchor(self, effects: NDArray[np.float64]) -> tuple[NDArray, NDArray]:
        """Return the joint precision of belief and expert labels, and that times their effects."""
        away = effects - self.believed
        distance = np.einsum("jca,jcd,jda->j", away, self.belief, away) / effects.shape[1]
        belief = self.belief / (1 + distance / CONSTANTS.belief_degrees_of_freedom)[:, None, None]
        return (
            belief + self.expert_precision,
            belief @ self.believed + self.expert_precision @ self.measured,
        )

    def accuracy(self, effects: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn products into joints (section 3.1.3), and those into mu of equation (1).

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
    room = (crowd < CONSTANTS.specialists_reach).all(axis=2) & (
        agreements.kappa < CONSTANTS.alike_kappa
    )
    return np.outer(never_denies, never_denies) & room


class Measurement(NamedTuple):
    """Effects, (sources, findings, symbols), and their precision, (sources, findings, findings)."""

    effects: NDArray[np.float64]
    precision: NDArray[np.float64]


def measure_on_expert_labels(
    moments: Moments, agreements: Agreements, tasks: Tasks, best: NDArray[np.float64]
) -> Measurement:
    """Measure each source in the more precise of two ways.

    Only rates within a class are used, so it does no harm that users label findings more often
    than the background. The frames of one episode count as one observation.

    Args:
        best: The effects of sources that are right as often as their rates allow.
    """
    counts = agreements.against_expert[:, :-1]
    frames = counts.sum(axis=2)
    rates = counts / np.maximum(frames, 1)[..., None]
    samples = frames / np.maximum(agreements.memory, tasks.episode)[:, None]
    direct = _between_classes(rates, samples, agreements, tasks, best)
    implied = _on_background(rates[:, 0], samples[:, 0], agreements, tasks, best)
    better = np.einsum("jcc->j", implied.precision - direct.precision)[:, None, None] > 0
    return Measurement(
        np.where(better, implied.effects, direct.effects),
        np.where(better, implied.precision, direct.precision) * _fairness(moments),
    )


def _between_classes(
    rates: NDArray, samples: NDArray, agreements: Agreements, tasks: Tasks, best: NDArray
) -> Measurement:
    """Compare the votes on labelled findings with those on labelled background."""
    effects = agreements.effects_of(rates) / tasks.dilution
    total = samples.sum(axis=1)
    shares = samples[:, 1:] / (total[:, None] + TINY)
    spread = shares[..., None] * (np.eye(shares.shape[1]) - shares[:, None])
    # A rare vote varies more within the class that it marks than its overall rate suggests.
    noise = 1 + tasks.strength(best) / (4 * tasks.shares[:, 1:].mean(axis=1))
    return Measurement(effects, spread * (total / noise * (samples[:, 0] > 0))[:, None, None])


def _on_background(
    rates: NDArray, samples: NDArray, agreements: Agreements, tasks: Tasks, best: NDArray
) -> Measurement:
    """Infer the effects from labelled background alone.

    Whatever a source does beyond its rate on the background, it must do on the findings.

    Labels on whole recordings place nothing else. A wrong prevalence, or background that was picked
    for its false alarms, would make all sources look poor at once. So this only compares them: the
    best is taken to be as good as its rates allow, and a lone source is not judged.
    """
    shares = tasks.shares[:, 1:]
    found = shares.sum(axis=1, keepdims=True)
    effects = np.clip((agreements.rates - rates) / found, -rates, 1 - rates) / agreements.scale
    ideal = np.einsum("jc,jca->ja", shares / found, best)
    reached = (effects * ideal).sum(axis=1) / ((ideal**2).sum(axis=1) + TINY)
    compared = agreements.voting & (samples > 0)
    top = np.clip(reached[compared].max(), 0, 1) if compared.sum() > 1 else 0.0
    # Background that was not picked for its false alarms holds fewer alarms than all frames do.
    alarms = rates[compared, 1:-1].sum() / (agreements.rates[compared, 1:-1].sum() + TINY)
    trust = top**2 * np.sqrt(max(1 - alarms, 0))
    precision = np.einsum("j,jc,jd->jcd", samples * trust, shares, shares)
    return Measurement((effects / (top or 1))[:, None], precision)


def _fairness(moments: Moments) -> float:
    """Judge from 0 to 1 whether the expert labels are a fair sample, and not mostly corrections.

    Corrections alone would make every source look worse than chance. They show as a majority vote
    that is right less often, on the labelled background or findings, than guessing would be.
    """
    classes = moments.classes
    counts = moments.pairs[:, EXPERT, :classes, MAJORITY].sum(axis=0)
    right = counts.diagonal().astype(float)
    right[0] += counts[0, classes:].sum()
    guessed = counts.sum(axis=1) * moments.majority / max(moments.frames, 1)
    shortfall = max(
        (guessed[side] - right[side]).sum() / (guessed[side].sum() + TINY)
        for side in (slice(1), slice(1, None))
    )
    return float(np.clip(1 - 2 * shortfall, 0, 1) ** 2)
