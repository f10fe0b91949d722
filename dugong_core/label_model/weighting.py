"""Counting evidence once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import IDENTICAL, TINY, Agreements
from dugong_core.label_model.constraints import Constraints
from dugong_core.label_model.dependence import Errors
from dugong_core.label_model.moments import Moments
from dugong_core.label_model.prior import Prior

# Errors are followed over this share of an episode, and over at least so many frames.
_HORIZON, _SHORTEST_HORIZON = 0.75, 8
# In log odds: more than any estimated prior asks for one episode of one frame.
_WORD = 50.0


@dataclass(frozen=True, eq=False)
class Weighting:
    """How far each source is discounted, because others share its errors or it repeats them.

    Discounting the votes suits weak sources, whose evidence must be pooled over many frames, but it
    loses brief episodes. So votes are discounted only for the repetition within the *window* that
    it takes to overturn the prior.

    Attributes:
        weight: the share of each source's log likelihood that counts, (sources,).
        repeats: whether some source makes each of its errors twice or more, on average.
        log_ratio, literal: see `Parameters`.
    """

    weight: NDArray[np.float64]
    log_ratio: NDArray[np.float64]
    repeats: bool = False
    literal: bool = False

    @classmethod
    def of(
        cls,
        moments: Moments,
        prior: Prior,
        constraints: Constraints,
        accuracy: NDArray[np.float64],
        errors: Errors,
        declared: NDArray[np.bool_],
    ) -> "Weighting":
        """Weigh sources of this accuracy under a prior that states every figure."""
        overlap = np.maximum(moments.spans[1] / np.maximum(moments.spans[2], 1), 1)
        once = 1 / (errors.redundancy(declared) * overlap)
        shares = prior.shares(moments.classes)
        strength = once * _divergence(moments, constraints, accuracy.mean(axis=0), shares)
        window, horizon = _window(moments, prior, constraints, strength.sum())
        near, far = errors.persistence(window), errors.persistence(horizon)
        ratios = _log_ratios(moments, constraints, accuracy) * (once / near)[:, None, None]
        ratios[..., -1] *= constraints.agreements.voting[:, None]
        pooled = _pooled(moments, constraints, ratios)
        return cls(once / near, pooled, bool((far >= 2).any()))

    def at_their_word(self, moments: Moments, constraints: Constraints) -> "Weighting":
        """Let the votes stand as they are, if there is nothing to weigh them against.

        That holds for one source, and for two unless one claims "any", until expert labels say
        more about them than belief does. Where two disagree, the estimates still decide.
        """
        agreements, classes = constraints.agreements, moments.classes
        voting = agreements.voting
        once = voting * ballots(agreements)
        most = 1 if (voting & moments.claims_any).any() else 2
        informed = np.einsum("jcc->j", constraints.expertise - constraints.belief) > 0
        if not 0 < once.sum() < most + 0.5 or informed.any():
            return self
        said = np.tile(face_value(classes), (len(once), 1, 1))
        only_finds = agreements.rates[:, 0] == 0
        said[only_finds, :, -1] = -0.5 / once.sum()
        estimated = self.log_ratio * ~moments.claims_any[:, None, None]
        return Weighting(once, estimated + _WORD * said * once[:, None, None], literal=True)


def face_value(classes: int) -> NDArray[np.float64]:
    """Return what each symbol says for each finding if it is simply counted, (findings, symbols).

    >>> face_value(2).tolist()
    [[-1.0, 1.0, 0.0]]
    """
    return np.eye(classes, classes + 1)[1:] - np.eye(1, classes + 1)


def ballots(agreements: Agreements) -> NDArray[np.float64]:
    """Return each source's part in a count of votes, (sources,). Copies share one ballot."""
    return 1 / np.maximum((agreements.kappa >= IDENTICAL).sum(axis=1), 1)


def _divergence(
    moments: Moments, constraints: Constraints, accuracy: NDArray[np.float64], shares: NDArray
) -> NDArray[np.float64]:
    """Return how far a frame source's log ratio moves between background and finding, a frame."""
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
    horizon = min(max(_HORIZON * episode, _SHORTEST_HORIZON), moments.mean_length)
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
    """On a span, a vote for a finding is about that finding, and the other symbols about any."""
    hits = np.eye(moments.classes, moments.classes + 1)
    hits[:, [0, -1]] = (np.arange(moments.classes) > 0)[:, None]
    hit, miss = (
        (accuracy * weights).sum(axis=2) / weights.sum(axis=1)
        for weights in (side * constraints.shares[..., None] for side in (hits, 1 - hits))
    )
    on_frames = np.log(accuracy[:, :, 1:] / accuracy[:, :, :1])
    return np.where(moments.claims_any[:, None, None], np.log(hit / miss)[:, :, None], on_frames)


def _pooled(
    moments: Moments, constraints: Constraints, ratios: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Let a specialist's vote cancel the silence of the others, who look for other cases."""
    agreements = constraints.agreements
    on_frames = np.array(moments.claims) == "frame"
    others = constraints.specialists * on_frames * agreements.beside / agreements.copies[:, None]
    silence = others @ np.minimum(ratios[..., -1], 0) * ~moments.claims_any[:, None]
    return ratios - silence[..., None] * np.eye(moments.classes, moments.classes + 1)[1:]
