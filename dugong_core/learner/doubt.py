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


@dataclass(frozen=True, eq=False)
class Doubt:
    """Doubt softens a posterior, and needs no expert label.

    Attributes:
        shares: each class's share of time under the prior, (classes,).
        episode_frames: the prior's mean episode.
        vote_weights: each source's part in a count of votes, by name. Copies share one.
        leans: whether frames lean toward their majority vote. They do where sources repeat their
            errors, since a slightly wrong prior would otherwise decide whole episodes.
        amount: the share of a frame's probability that comes from the second opinion.
        follows_votes: False keeps the second opinion to the posterior, for a prior that has a
            hard limit, or for votes that are taken as they stand.
    """

    shares: NDArray[np.float64]
    episode_frames: float
    vote_weights: dict[str, float]
    leans: bool
    amount: float = CONSTANTS.doubt
    follows_votes: bool = True

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Doubt":
        """Rebuild doubt that was saved as JSON."""
        return cls(**saved | {"shares": np.array(saved["shares"], float)})

    def apply(self, votes: Votes, posterior: Probabilities) -> Probabilities:
        """Return the probabilities of the rules alone. Those of recordings are left as they are."""
        counts = self._count(votes)
        frames = np.array(posterior.frames.T, order="C")
        reach = int(min(self.episode_frames / 4, votes.frames))
        share_exponent = CONSTANTS.vote_share_exponent * self.follows_votes
        exponents = CONSTANTS.posterior_exponent, share_exponent, CONSTANTS.surest_posterior
        if self.leans:
            frames *= 1 + np.expm1(CONSTANTS.majority_log_odds) * _leaders(counts)
            frames /= frames.sum(axis=0)
        if self.amount and votes.names:
            opinion = _second_opinion(votes, frames, counts, reach, self.shares, *exponents)
            frames *= 1 - self.amount
            frames += self.amount * opinion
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


def _second_opinion(
    votes: Votes,
    posterior: NDArray[np.float64],
    counts: NDArray[np.float32],
    reach: int,
    shares: NDArray[np.float64],
    posterior_exponent: float,
    share_exponent: float,
    surest: float,
) -> NDArray[np.float32]:
    """Return a weighted geometric mean of the posterior, the nearby votes and the prior's shares.

    All arrays over frames are (classes, frames).
    """
    prior = np.maximum(shares, 1e-9).astype(np.float32)[:, None]
    nearby = _running_mean(counts, votes.offsets, reach)
    logs = share_exponent * np.log(nearby + prior)
    logs += posterior_exponent * np.log(posterior.astype(np.float32) + np.float32(surest))
    logs += (1 - posterior_exponent - share_exponent) * np.log(prior)
    opinion = np.exp(logs, out=logs)
    opinion /= opinion.sum(axis=0)
    return opinion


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
