"""Counting evidence once, where sources share their errors or repeat them over time.

This stands in for the correlation parameters phi of the paper's equation (2).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.prior import Prior
from dugong_core.label_model.agreements import Agreements, half_variogram
from dugong_core.label_model.constants import CONSTANTS, TINY
from dugong_core.label_model.constraints import Constraints
from dugong_core.label_model.meanings import calibration, stated_log_odds
from dugong_core.label_model.moments import Moments


class SourceErrors:
    """A source's errors are what is left of its scores once the labels are accounted for.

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

        def of_scores(pairs: NDArray[np.float64], some: slice) -> NDArray[np.float64]:
            pairs = pairs.reshape(len(pairs), len(effects), *[effects.shape[2]] * 2)
            halfway = pairs @ scaled[some].transpose(0, 2, 1)[:, None]
            return np.einsum("jkbf,kfb->jk", halfway, scaled)

        self._total = constraints.by_source(
            lambda some: of_scores(constraints.observed[some], some)
        )
        shared = constraints.by_source(
            lambda some: of_scores(constraints.residuals(effects, some), some)
        )
        self._error = (
            np.maximum(shared.diagonal(), CONSTANTS.least_error * self._total.diagonal()) + TINY**2
        )
        self.correlation = np.clip(shared / np.sqrt(np.outer(self._error, self._error)), -1, 1)
        np.fill_diagonal(self.correlation, 1)

    def redundancy(self, declared: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Return how many sources make each source's errors, itself included: (sources,)."""
        agreements = self._agreements
        unsure = (
            CONSTANTS.correlation_standard_errors**2
            / np.maximum(agreements.samples, TINY)
            * ~declared
        )
        shared = np.sqrt(np.maximum(np.maximum(self.correlation, 0) ** 2 - unsure, 0))
        # The errors of copies and of specialists were not fitted: their raw agreement stands in.
        unfitted = ((agreements.independent == 0) | self._constraints.specialists) & ~declared
        shared = np.where(unfitted, np.maximum(agreements.kappa, 0), shared)
        return np.maximum((shared * agreements.present_together).sum(axis=1), 1)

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
        """Return the correlation of each source's errors over each lag, (lags, sources)."""
        moments, agreements = self._moments, self._agreements
        fallen = half_variogram(moments, agreements.together, self._scores).sum(axis=1)
        independent = agreements.independent * moments.compared
        labels = label_variogram(agreements, independent, self._total, fallen)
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


@dataclass(frozen=True, eq=False)
class Weighting:
    """A source is discounted as far as others share its errors, or it repeats them itself.

    Discounting the votes suits weak sources, whose evidence must be pooled over many frames, but it
    loses brief episodes. So votes are discounted only for the repetition within the *window* that
    it takes to overturn the prior.

    Attributes:
        weight: the share of each source's log likelihood that counts, (sources,).
        repeats: whether some source makes each of its errors twice or more, on average.
        log_ratio, slope, trust_votes: see `Parameters`.
    """

    weight: NDArray[np.float64]
    log_ratio: NDArray[np.float64]
    slope: NDArray[np.float64]
    repeats: bool = False
    trust_votes: bool = False

    @classmethod
    def of(
        cls,
        moments: Moments,
        prior: Prior,
        constraints: Constraints,
        accuracy: NDArray[np.float64],
        errors: SourceErrors,
        declared: NDArray[np.bool_],
    ) -> "Weighting":
        """Weigh sources of this accuracy under a prior that states every figure."""
        overlap = np.maximum(moments.spans[1] / np.maximum(moments.spans[2], 1), 1)
        once = 1 / (errors.redundancy(declared) * overlap)
        shares = prior.shares(moments.classes)
        strength = once * _divergence(moments, constraints, accuracy.mean(axis=0), shares)
        window, horizon = _window(moments, prior, constraints, strength.sum())
        near, far = errors.persistence(window), errors.persistence(horizon)
        # Symbols that never change show no repetition, so each span or episode counts once.
        unseen = moments.steady & (np.array(moments.graded, bool) | moments.whole)
        longest = np.fmin(window, prior.episodes(moments.classes)[1:].mean())
        near[unseen] = np.maximum(longest / constraints.agreements.length[unseen], 1)
        ratios, slope = _with_slopes(
            moments, constraints, _log_ratios(moments, constraints, accuracy)
        )
        ratios *= (once / near)[:, None, None]
        ratios[..., -1] *= constraints.agreements.voting[:, None]
        pooled = _cancel_specialists_silence(moments, constraints, ratios)
        return cls(once / near, pooled, slope * once / near, bool((far[~unseen] >= 2).any()))

    def trust_unchecked_votes(self, moments: Moments, constraints: Constraints) -> "Weighting":
        """Let the votes stand as they are, if there is nothing to weigh them against.

        That holds for one source, and for two unless one claims "any". Where two disagree, the
        estimates still decide. Graded votes say themselves how sure they are.
        """
        agreements, classes = constraints.agreements, moments.classes
        voting = agreements.voting
        once = voting * majority_weights(agreements)
        most = 1 if (voting & moments.claims_any).any() else 2
        if not 0 < once.sum() < most + 0.5 or any(moments.graded):
            return self
        counted = np.tile(face_value(classes), (len(once), 1, 1))
        only_finds = agreements.rates[:, 0] == 0
        counted[only_finds, :, -1] = -0.5 / once.sum()
        estimated = self.log_ratio * ~moments.claims_any[:, None, None]
        return Weighting(
            once,
            estimated + CONSTANTS.trusted_log_odds * counted * once[:, None, None],
            self.slope,
            trust_votes=True,
        )


def face_value(classes: int) -> NDArray[np.float64]:
    """Return what each symbol says for each finding if it is simply counted, (findings, symbols).

    >>> face_value(2).tolist()
    [[-1.0, 1.0, 0.0]]
    """
    return np.eye(classes, classes + 1)[1:] - np.eye(1, classes + 1)


def majority_weights(agreements: Agreements) -> NDArray[np.float64]:
    """Return each source's part in a count of votes, (sources,). Copies share one vote."""
    return 1 / np.maximum((agreements.kappa >= CONSTANTS.identical_kappa).sum(axis=1), 1)


def _divergence(
    moments: Moments, constraints: Constraints, accuracy: NDArray[np.float64], shares: NDArray
) -> NDArray[np.float64]:
    """Return how far a frame source's log ratio moves between background and finding."""
    gap, ratio = accuracy[:, 1:] - accuracy[:, :1], np.log(accuracy[:, 1:] / accuracy[:, :1])
    divergence = np.einsum("jca,c->j", gap * ratio, shares[1:] / shares[1:].sum())
    present = constraints.agreements.together.diagonal() / max(moments.frames, 1)
    return divergence * present * (constraints.agreements.length == 1)


def _window(
    moments: Moments, prior: Prior, constraints: Constraints, strength: float
) -> tuple[float, float]:
    """Return the frames that it takes to overturn the prior, and the horizon of errors."""
    shares = prior.shares(moments.classes)
    episodes, shortest = prior.episodes(moments.classes), prior.shortest(moments.classes)
    onsets = np.sum(shares[1:] / episodes[1:])
    if not onsets:
        return moments.mean_length, moments.mean_length
    episode = shares[1:].sum() / onsets
    horizon = min(
        max(CONSTANTS.horizon_episodes * episode, CONSTANTS.shortest_horizon_frames),
        moments.mean_length,
    )
    if prior.patterns is not None:
        return horizon, horizon
    cost = np.log1p(episode * shares[0] / onsets)
    # Votes on frames are weighed against votes on spans, and pooled over the shortest episode.
    lengths = constraints.agreements.length[constraints.agreements.voting]
    window = max(cost / (strength + TINY), shortest[1:].max(), *lengths)
    return min(window, horizon), horizon


def _log_ratios(
    moments: Moments, constraints: Constraints, accuracy: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return what each symbol says for each finding, (positions, sources, findings, symbols).

    On a span, a vote for a finding is about that finding, and the other symbols are about any.
    A graded vote is about each finding.
    """
    hits = np.eye(moments.classes, moments.classes + 1)
    hits[:, [0, -1]] = (np.arange(moments.classes) > 0)[:, None]
    hit, miss = (
        (accuracy * weights).sum(axis=2) / weights.sum(axis=1)
        for weights in (side * constraints.shares[..., None] for side in (hits, 1 - hits))
    )
    on_frames = np.log(accuracy[:, :, 1:] / accuracy[:, :, :1])
    one_claim = moments.claims_any & ~np.array(moments.graded, bool)
    return np.where(one_claim[:, None, None], np.log(hit / miss)[:, :, None], on_frames)


def _with_slopes(
    moments: Moments, constraints: Constraints, ratios: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the log ratios and each source's slope, which together read a graded vote.

    It says what its symbol does, plus the slope times how far it lies from the symbol's meaning.
    """
    if not any(moments.graded):
        return ratios, np.zeros(len(moments.names))
    stated = stated_log_odds(moments.meanings)
    estimated = ratios.mean(axis=0)[..., :-1].transpose(0, 2, 1)
    slope = calibration(stated, estimated, constraints.agreements.rates[:, :-1]) * moments.graded
    usual = np.pad(stated.transpose(0, 2, 1), [(0, 0), (0, 0), (0, 1)])
    return ratios - slope[:, None, None] * usual, slope


def _cancel_specialists_silence(
    moments: Moments, constraints: Constraints, ratios: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Let a specialist's vote cancel the silence of the others, who look for other cases."""
    agreements = constraints.agreements
    on_frames = np.array(moments.claims) == "frame"
    others = (
        constraints.specialists
        * on_frames
        * agreements.present_together
        / agreements.copies[:, None]
    )
    silence = others @ np.minimum(ratios[..., -1], 0) * ~moments.claims_any[:, None]
    return ratios - silence[..., None] * np.eye(moments.classes, moments.classes + 1)[1:]
