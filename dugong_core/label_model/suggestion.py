"""The prior that the votes alone suggest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import TINY, Agreements, half_variogram
from dugong_core.label_model.chain import Chain
from dugong_core.label_model.completion import usual
from dugong_core.label_model.constraints import Constraints
from dugong_core.label_model.dependence import Errors, label_variogram
from dugong_core.label_model.estimators import by_moments
from dugong_core.label_model.moments import Moments
from dugong_core.label_model.skewness import shares_from_triples

_PLATEAUS = np.linspace(0, 0.9, 19)
# The correlations of errors at which trust fades: in one pair, and in third moments as a whole.
_PAIR_DEPENDENT, _ALL_DEPENDENT = 0.15, 0.05
# In log odds: how far majority vote may be off, and how far a user's figure may be moved.
_MAJORITY_DOUBT = 0.4
_FURTHEST = np.log(2)
# The precision, in log odds, at which third moments count half.
_HALF_SURE = 2.0
# A symbol that is rarer in a class than this share of its overall rate is suspiciously rare.
_COMFORTABLE = 0.1


@dataclass(frozen=True, eq=False)
class Suggestion:
    """The votes' figures for what a prior can state.

    Attributes:
        shares, episode: shares of time, and mean episodes in frames; (classes,).
        affected: the share of recordings in which the majority finds anything.
        lowest, highest: the log odds that the votes leave open for each class, (classes,).
    """

    shares: NDArray[np.float64]
    episode: NDArray[np.float64]
    affected: float
    lowest: NDArray[np.float64]
    highest: NDArray[np.float64]

    @classmethod
    def of(cls, moments: Moments, agreements: Agreements) -> "Suggestion":
        """Start from majority vote, fit once to see which sources are independent, and refine.

        Third moments are exact for independent sources, but dependent ones inflate them. So they
        may lower the majority's figure, but raise it only where errors look independent
        or the sources are a panel, each of whom saw a few recordings.
        """
        classes = moments.classes
        if not agreements.voting.any():
            return cls(*usual(classes), 1.0, np.full(classes, -np.inf), np.full(classes, np.inf))
        shares = _majority_shares(moments)
        episode = _episodes(moments, agreements, agreements.independent, shares)
        chain = Chain.of_episodes(shares, episode, np.ones(classes), ~np.eye(classes, dtype=bool))
        constraints = Constraints.of(moments, agreements, chain)
        effects = by_moments(constraints)
        squared = Errors(moments, constraints, effects).correlation ** 2
        squared = np.maximum(squared - 1 / (agreements.samples + TINY), 0)
        independent = constraints.counted / (1 + squared / _PAIR_DEPENDENT**2) ** 2

        majority = _logit(shares)
        third, precision = shares_from_triples(moments, constraints, effects, independent)
        sure = precision / (precision + _HALF_SURE)
        gap, panel = (third - majority) * sure, _is_panel(moments, agreements)
        trust = np.where(gap < 0, sure, panel or _independence(moments, constraints, squared))
        shares = _shares(majority + gap * trust, agreements)
        # A user's figure stands if it is near the votes', or if only the majority is against it.
        near, far = (np.abs(gap) / 4 + (precision + p) ** -0.5 for p in (_MAJORITY_DOUBT**-2, TINY))
        if panel or not agreements.rates[:, 1:-1].any():
            near = far = far + np.inf
        centre, (low, high) = _logit(shares), _feasible(moments, constraints, effects)
        lowest = np.clip(low, centre - far, centre - near)
        highest = np.clip(high, centre + near, centre + far)
        independent *= np.outer(agreements.copies, agreements.copies)
        return cls(
            shares,
            _episodes(moments, agreements, independent, shares),
            float((moments.found[0] + 1) / (moments.recordings.sum() + 1)),
            lowest,
            highest,
        )

    def nearest(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        """Move a user's shares towards what the votes leave open, by at most 2x in the odds."""
        given = _logit(np.maximum(shares, TINY))
        step = np.clip(given, self.lowest, self.highest) - given
        moved = 1 / (1 + np.exp(-given - np.clip(step, -_FURTHEST, _FURTHEST)))
        return moved / moved.sum()


def _logit(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.log(shares / (1 - shares))


def _shares(log_odds: NDArray[np.float64], agreements: Agreements) -> NDArray[np.float64]:
    shares = 1 / (1 + np.exp(-log_odds))
    if len(shares) == 2 or not agreements.rates[:, 0].any():
        shares[0] = max(1 - shares[1:].sum(), 1e-3)
    return shares / shares.sum()


def _majority_shares(moments: Moments) -> NDArray[np.float64]:
    """A yes on a whole span is no yes on each frame, so the other sources may lower the count."""
    findings = moments.majority[1:].astype(float)
    if moments.won.any():
        findings = np.clip(moments.won, findings / 3, findings)
    counts = np.append(moments.frames - findings.sum(), findings) + 1
    return counts / counts.sum()


def _feasible(
    moments: Moments, constraints: Constraints, effects: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the log odds between which no frame source would have to be nearly perfect.

    Agreements fix each symbol's covariance with the class, whatever its share. The rarer the
    class, the more often a source must find it to vary that much; the commoner, the fewer false
    alarms it can afford.
    """
    c, n = constraints, moments.claims.count("frame")
    shares, rates = c.shares[:n, :, None], c.agreements.rates[:n, None]
    lift = (c.accuracy(effects)[:n] / np.maximum(rates, TINY) - 1) * (rates > 0.01)
    lift *= np.sqrt(shares / (1 - shares)) / (1 - _COMFORTABLE)
    fall, rise = (np.max(side, axis=(0, 2), initial=TINY) for side in (-lift, lift))
    return 2 * np.log(fall), -2 * np.log(rise)


def _is_panel(moments: Moments, agreements: Agreements) -> bool:
    """Whether most of at least four sources saw under half of the frames."""
    partial = agreements.together.diagonal() < moments.frames / 2
    return len(partial) > 3 and partial.mean() > 0.5


def _independence(
    moments: Moments, constraints: Constraints, squared: NDArray[np.float64]
) -> float:
    """Judge from 0 to 1 whether the frame sources err independently. Three cannot show it."""
    agreements, n = constraints.agreements, moments.triples.shape[1]
    if agreements.voting[:n].sum() <= 3:
        return 0.0
    weights = (constraints.counted * agreements.samples)[:n, :n]
    typical = np.sum(squared[:n, :n] * weights) / (weights.sum() + TINY)
    return float(1 / (1 + typical / _ALL_DEPENDENT**2))


def _episodes(
    moments: Moments,
    agreements: Agreements,
    independent: NDArray[np.float64],
    shares: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Fit `plateau + (1 - plateau) exp(-lag / decay)` to each class's autocorrelation.

    The plateau is the difference between recordings, which never fades.
    """
    classes, sources = moments.classes, len(moments.names)
    marks = np.eye(classes, classes + 1)[: 1 if classes == 2 else classes]
    marks[0, 1:-1] = -1
    covariance = np.einsum("fa,jakb,fb->fjk", marks, agreements.covariance, marks, optimize=True)
    features = np.broadcast_to(marks, (sources, *marks.shape))
    fallen = half_variogram(moments, agreements.together, features)
    decays = np.geomspace(0.05, 20 * moments.mean_length, 160)
    curves = (1 - _PLATEAUS[:, None, None]) * -np.expm1(-moments.lags / decays[:, None])
    decay = np.empty(len(marks))
    for f, table in enumerate(covariance):
        measured = label_variogram(agreements, independent, table, fallen[:, f])
        misfit = (curves - measured) ** 2 @ (moments.lagged / np.sqrt(moments.lags))
        decay[f] = decays[misfit.argmin() % len(decays)]
    return 1 / (-np.expm1(-1 / decay) * (1 - shares))
