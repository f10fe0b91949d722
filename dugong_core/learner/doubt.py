"""What the rules alone say, once it is admitted that all of them may measure something else.

The posterior takes the label model's assumptions as true, and so is often certain. Real rules
share errors that no agreement between them can show.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dugong_core.data import Probabilities, Votes
from dugong_core.learner.constants import CONSTANTS

_TIE = 1e-4
_FRAMES_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Doubt:
    """Doubt makes a posterior less sure, and needs no expert label.

    Attributes:
        shares: each class's share of time under the prior, (classes,).
        episode_frames: the prior's mean episode.
        vote_weights: each source's part in a count of votes, by name. Copies share one.
        leans: whether frames lean toward their majority vote. They do where sources repeat their
            errors, since a slightly wrong prior would otherwise decide whole episodes.
        softens: False leaves the probabilities as sure as they are.
    """

    shares: NDArray[np.float64]
    episode_frames: float
    vote_weights: dict[str, float]
    leans: bool
    softens: bool = True

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Doubt":
        """Rebuild doubt that was saved as JSON."""
        return cls(**saved | {"shares": np.array(saved["shares"], float)})

    def apply(self, votes: Votes, posterior: Probabilities) -> Probabilities:
        """Return the probabilities of the rules alone. Those of recordings are left as they are."""
        counts, frames = self._count(votes), np.array(posterior.frames.T, order="C")
        if self.leans:
            frames *= 1 + np.expm1(CONSTANTS.majority_log_odds) * _leaders(counts)
            frames /= frames.sum(axis=0)
        if self.softens and self.vote_weights:
            nearby = _running_mean(counts, votes.offsets, int(self.episode_frames / 4))
            for first in range(0, votes.frames, _FRAMES_AT_ONCE):
                part = np.s_[:, first : first + _FRAMES_AT_ONCE]
                frames[part] = _softened(frames[part], nearby[part], self.shares)
        return Probabilities(frames.T, posterior.recordings)

    def lean(self, votes: Votes) -> NDArray[np.float64]:
        """Return the log odds that each class gains from the majority vote, (frames, classes)."""
        return (self.leans * CONSTANTS.majority_log_odds * _leaders(self._count(votes))).T

    def _count(self, votes: Votes) -> NDArray[np.float32]:
        """Add up the weights of the sources that vote for each class, (classes, frames)."""
        counts = np.zeros((votes.classes, votes.frames), np.float32)
        for name, row in sorted(dict(zip(votes.names, votes.on_frames().T, strict=True)).items()):
            _add_votes(np.ascontiguousarray(row), self.vote_weights[name], counts)
        return counts


def _leaders(counts: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Mark the classes with the most votes: all of them where nothing voted."""
    return counts >= counts.max(axis=0) - _TIE


def _softened(posterior: NDArray, nearby: NDArray, shares: NDArray) -> NDArray[np.float64]:
    """Limit how far each frame's likeliest class may lead each other class, in log odds.

    The lead that the prior gives is kept. Beyond it, a lead levels off at a height that grows with
    the votes behind it. So the likeliest class stays the likeliest, and a frame with no evidence
    keeps its prior.

    Args:
        posterior: (classes, frames).
        nearby: the mean count of votes around each frame, (classes, frames).
    """
    logs, prior = np.log(posterior + 1e-12), np.maximum(shares, 1e-9)[:, None]
    first = posterior.argmax(axis=0) if len(logs) > 2 else (logs[1] > logs[0]).view(np.int8)
    lead = logs.max(axis=0) - logs
    prior_lead = np.log(prior[first, 0] / prior)
    support = np.log(nearby + prior)
    vote_lead = np.take_along_axis(support, first[None], axis=0) - support

    granted = np.maximum(prior_lead, 0)
    within, beyond = np.minimum(lead, granted), np.maximum(lead - granted, 0)
    height = np.maximum(
        CONSTANTS.usual_lead
        + CONSTANTS.lead_by_votes * vote_lead
        - CONSTANTS.lead_lost_to_rarity * np.abs(prior_lead),
        CONSTANTS.least_lead,
    )
    # The root lifts a slight lead over a rare class, which rules find too readily.
    softened = np.sqrt(within * granted) + height * beyond / (height + beyond)
    softened += CONSTANTS.lead_kept * np.minimum(beyond, CONSTANTS.longest_lead)

    odds = np.exp(-softened)
    odds /= odds.sum(axis=0)
    excess = np.maximum(odds[1:] - np.maximum(prior[1:], CONSTANTS.surest_finding), 0)
    excess -= CONSTANTS.prior_kept * np.maximum(prior[1:] - odds[1:], 0) * (first == 0)
    odds[1:] -= excess
    odds[0] += excess.sum(axis=0)
    return odds


@njit(cache=True, nogil=True)
def _add_votes(row: NDArray, weight: float, counts: NDArray) -> None:
    for label in range(len(counts)):
        for frame in range(len(row)):
            counts[label, frame] += np.float32(weight) * (row[frame] == label)


@njit(cache=True, nogil=True)
def _running_mean(values: NDArray, offsets: NDArray, reach: int) -> NDArray:
    """Average each row over `reach` frames to either side, within each recording."""
    means = np.empty_like(values)
    for row in range(len(values)):
        for recording in range(len(offsets) - 1):
            low = high = offsets[recording]
            total, end = 0.0, offsets[recording + 1]
            for frame in range(low, end):
                while high < min(frame + reach + 1, end):
                    total += values[row, high]
                    high += 1
                if low < frame - reach:
                    total -= values[row, low]
                    low += 1
                means[row, frame] = max(total, 0.0) / (high - low)
    return means
