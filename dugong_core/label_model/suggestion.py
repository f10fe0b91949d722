"""The prior that the votes alone suggest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import Agreements, few_at_a_time, half_variogram
from dugong_core.label_model.chain import Chain, default_figures
from dugong_core.label_model.constants import CONSTANTS, TINY
from dugong_core.label_model.constraints import Constraints
from dugong_core.label_model.estimators import by_moments
from dugong_core.label_model.moments import Moments
from dugong_core.label_model.weighting import SourceErrors, label_variogram

_PLATEAUS = np.linspace(0, 0.9, 19)


@dataclass(frozen=True, eq=False)
class Suggestion:
    """A suggestion holds the votes' own figures for what a prior can state.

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
        if not agreements.voting.any():
            unbounded = np.full(moments.classes, np.inf)
            return cls(*default_figures(moments.classes), 1.0, -unbounded, unbounded)
        shares = _majority_shares(moments)
        constraints, effects = _first_fit(moments, agreements, shares)
        squared = _squared_error_correlation(moments, constraints, effects)
        independent = constraints.counted / (1 + squared / CONSTANTS.dependent_pair**2) ** 2

        majority, panel = _logit(shares), _is_panel(moments, agreements)
        third, precision = _log_odds_from_triples(moments, constraints, effects, independent)
        sure = precision / (precision + CONSTANTS.half_trusted_precision)
        gap = (third - majority) * sure
        trust = np.where(gap < 0, sure, panel or _independence(moments, constraints, squared))
        shares = _shares(majority + gap * trust, agreements)

        if panel or not agreements.rates[:, 1:-1].any():
            gap = np.full_like(gap, np.inf)  # Such votes rule out no prevalence.
        feasible = _feasible(moments, constraints, effects)
        lowest, highest = _open_interval(_logit(shares), gap, precision, feasible)
        independent *= np.outer(agreements.copies, agreements.copies)
        episode = _episodes(moments, agreements, independent, shares)
        affected = float((moments.found[0] + 1) / (moments.recordings.sum() + 1))
        return cls(shares, episode, affected, lowest, highest)

    def nearest(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        """Move a user's shares towards what the votes leave open, by at most 2x in the odds."""
        given = _logit(np.maximum(shares, TINY))
        step = np.clip(given, self.lowest, self.highest) - given
        furthest = np.log(CONSTANTS.prevalence_odds_moved)
        moved = 1 / (1 + np.exp(-given - np.clip(step, -furthest, furthest)))
        return moved / moved.sum()


def _first_fit(
    moments: Moments, agreements: Agreements, shares: NDArray[np.float64]
) -> tuple[Constraints, NDArray[np.float64]]:
    """Return the constraints under these shares of time, and the effects that solve them."""
    episode = _episodes(moments, agreements, agreements.independent, shares)
    any_order = ~np.eye(moments.classes, dtype=bool)
    chain = Chain.of_episodes(shares, episode, np.ones(moments.classes), any_order)
    constraints = Constraints.of(moments, agreements, chain)
    return constraints, by_moments(constraints)


def _squared_error_correlation(
    moments: Moments, constraints: Constraints, effects: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return each pair's squared correlation of errors, less what sampling alone would give."""
    squared = SourceErrors(moments, constraints, effects).correlation ** 2
    return np.maximum(squared - 1 / (constraints.agreements.samples + TINY), 0)


def _open_interval(
    centre: NDArray, gap: NDArray, precision: NDArray, feasible: tuple[NDArray, NDArray]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the log odds between which a user's prevalence stands as it is.

    It stands if it is near the votes' figure, or if only the majority is against it. `gap` is how
    far the third moments, of this `precision`, lie from the majority.
    """
    near = np.abs(gap) / 4 + (precision + CONSTANTS.majority_spread**-2) ** -0.5
    far = np.abs(gap) / 4 + (precision + TINY) ** -0.5
    low, high = feasible
    return np.clip(low, centre - far, centre - near), np.clip(high, centre + near, centre + far)


def _logit(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.log(shares / (1 - shares))


def _shares(log_odds: NDArray[np.float64], agreements: Agreements) -> NDArray[np.float64]:
    """Turn each class's log odds against the rest into shares that add up to 1."""
    shares = 1 / (1 + np.exp(-log_odds))
    if len(shares) == 2 or not agreements.rates[:, 0].any():
        shares[0] = max(1 - shares[1:].sum(), 1e-3)
    return shares / shares.sum()


def _majority_shares(moments: Moments) -> NDArray[np.float64]:
    """Return the share of frames that each class wins by majority.

    A yes on a whole span is no yes on each frame, so the other sources may lower the count.
    """
    findings, local = moments.won
    if local.any():
        findings = np.clip(local, findings / 3, findings)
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
    lift *= np.sqrt(shares / (1 - shares)) / (1 - CONSTANTS.plausible_rarity)
    fall, rise = (np.max(side, axis=(0, 2), initial=TINY) for side in (-lift, lift))
    return 2 * np.log(fall), -2 * np.log(rise)


def _is_panel(moments: Moments, agreements: Agreements) -> bool:
    """Say whether most of at least four sources saw under half of the frames."""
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
    return float(1 / (1 + typical / CONSTANTS.dependent_overall**2))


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
    if moments.steady.all() and any(moments.graded[: moments.claims.count("frame")]):
        return 1 / (1 - shares)  # Only the probabilities change, so frames are taken one by one.
    marks = np.eye(classes, classes + 1)[: 1 if classes == 2 else classes]
    marks[0, 1:-1] = -1
    covariance = np.concatenate(
        [
            np.einsum("fa,jakb,fb->fjk", marks, agreements.covariance[some], marks, optimize=True)
            for some in few_at_a_time(agreements.covariance)
        ],
        axis=1,
    )
    independent = independent * moments.compared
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


def _log_odds_from_triples(
    moments: Moments,
    constraints: Constraints,
    effects: NDArray[np.float64],
    independent: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each class's log odds against the rest, and their precision; both (classes,).

    For three independent sources, the third central moment of their votes over the root of the
    product of their three covariances is the label's skewness, (1 - 2p) / sqrt(p (1 - p)).
    `independent` says how far each pair may be trusted, from 0 to 1.
    """
    agreements, n = constraints.agreements, moments.triples.shape[1]
    together, samples, trusted = (
        table[:n, :n] for table in (agreements.together, agreements.samples, independent)
    )
    # A vote for a set of classes is no vote for the class that stands for it.
    trusted = trusted * np.outer(moments.definite[:n], moments.definite[:n])
    fewest = np.minimum(np.minimum(together[:, :, None], together[:, None]), together)
    frames = np.where(_cube(agreements.absent_if_silent[:n]), moments.triples[-1], fewest)
    weights = frames * _over_pairs(np.cbrt(samples / np.maximum(together, 1)) * np.sqrt(trusted))
    accuracy = constraints.accuracy(effects)[:n]
    moment, size = np.zeros((2, moments.classes))
    for c in range(moments.classes):
        rate, share = agreements.rates[:n, c], constraints.shares[:n, c]
        covariance = agreements.covariance[:n, c, :n, c]
        inverse = np.divide(1, np.sqrt(rate * (1 - rate)), where=rate % 1 > 0, out=np.zeros(n))
        third = _third_central_moment(moments.triples[c] / np.maximum(frames, 1), rate, covariance)
        fitted = np.maximum(accuracy[:, c, c] - rate, 0) * np.sqrt(share / (1 - share)) * inverse
        correlation = covariance * np.outer(inverse, inverse)
        expected = _expected_at_unit_skewness(fitted, correlation, trusted * samples)
        moment[c] = np.sum(weights * expected * third * _cube(inverse))
        size[c] = np.sum(weights * expected**2)
    if moments.classes == 2:
        moment, size = moment - moment[::-1], size + size[::-1]
    log_odds = -2 * np.arcsinh(moment / (size + TINY) / 2)
    # Each triple was met six times, and triples that share sources are not independent.
    sharing = max(agreements.voting[:n].sum() - 2, 1)
    return log_odds, size / (6 * sharing) / (2 * np.cosh(log_odds / 2)) ** 2


def _third_central_moment(raw: NDArray, rate: NDArray, covariance: NDArray) -> NDArray[np.float64]:
    """Centre E[x_j x_k x_l], (sources, sources, sources)."""
    by_pairs = sum(
        np.expand_dims(covariance, axis) * np.moveaxis(rate[:, None, None], 0, axis)
        for axis in range(3)
    )
    return raw - _cube(rate) - by_pairs


def _expected_at_unit_skewness(
    fitted: NDArray, correlation: NDArray, weights: NDArray
) -> NDArray[np.float64]:
    """Return the product of each three sources' correlations with the label.

    The `fitted` correlations are steadier than raw ones, but for their scale. That is taken from
    the pairs' observed `correlation`.
    """
    pairs = np.outer(fitted, fitted)
    scale = max(np.sum(weights * pairs * correlation), 0) / (np.sum(weights * pairs**2) + TINY)
    return _cube(fitted) * scale**1.5


def _cube(values: NDArray) -> NDArray:
    """Multiply the values of each three sources."""
    return values[:, None, None] * values[:, None] * values


def _over_pairs(pairs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Multiply the three pairs of each triple."""
    return pairs[:, :, None] * pairs[:, None] * pairs
