"""What the rules alone say, once it is admitted that all of them may measure something else.

The posterior takes the label model's assumptions as true, and so is often certain. Real rules
share errors that no agreement between them can show.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dugong_core.data import Probabilities, Votes
from dugong_core.learner.constants import CONSTANTS, Leads

_TIE = 1e-4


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
        return replace(cls(**saved), shares=np.array(saved["shares"], float))

    def apply(
        self, votes: Votes, posterior: Probabilities, opinions: Sequence[NDArray] = ()
    ) -> Probabilities:
        """Return the probabilities of the rules alone. Those of recordings are left as they are.

        Args:
            opinions: the log odds that each graded source gives by itself, (classes, frames).
        """
        counts, frames = self._count(votes), np.array(posterior.frames.T, order="C")
        if self.leans:
            frames *= 1 + np.expm1(CONSTANTS.majority_log_odds) * _leaders(counts)
            frames /= frames.sum(axis=0)
        if self.softens and self.vote_weights:
            nearby = _running_mean(counts, votes.offsets, int(self.episode_frames / 4))
            _limit_leads(frames, nearby, np.maximum(self.shares, 1e-9), CONSTANTS.leads)
        if opinions:
            frames = _restored(frames, posterior.frames.T, opinions)
        return Probabilities(frames.T, posterior.recordings)

    def lean(self, votes: Votes) -> NDArray[np.floating]:
        """Return the log odds that each class gains from the majority vote, (frames, classes)."""
        return (self.leans * CONSTANTS.majority_log_odds * _leaders(self._count(votes))).T

    def _count(self, votes: Votes) -> NDArray[np.float32]:
        """Add up the weights of the sources that vote for each class, (classes, frames)."""
        counts = np.zeros((votes.classes, votes.frames), np.float32)
        for name, row in sorted(dict(zip(votes.names, votes.on_frames().T, strict=True)).items()):
            if name in votes.graded_names:
                counts += self.vote_weights[name] * votes.graded_on_frames(name).T
            else:
                _add_votes(np.ascontiguousarray(row), self.vote_weights[name], counts)
        return counts


def _restored(doubted: NDArray, exact: NDArray, opinions: Sequence[NDArray]) -> NDArray:
    """Give back most of a lead that the posterior and a graded source both state.

    Such a source says itself where it is unsure. All are (classes, frames).
    """
    first = doubted.argmax(axis=0)[None]

    def leads(logs: NDArray) -> NDArray:
        return np.take_along_axis(logs, first, axis=0) - logs

    kept, granted = (leads(np.log(each + 1e-12)) for each in (doubted, exact))
    stated = reduce(np.maximum, map(leads, opinions))
    regained = np.maximum(np.minimum(stated, granted) - kept, 0)
    odds = np.exp(-kept - CONSTANTS.stated_lead_kept * regained)
    return odds / odds.sum(axis=0)


def _leaders(counts: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Mark the classes with the most votes: all of them where nothing voted."""
    return counts >= counts.max(axis=0) - _TIE


@njit(cache=True, nogil=True)
def _limit_leads(frames: NDArray, nearby: NDArray, shares: NDArray, leads: Leads) -> None:
    """Make each frame's likeliest class less sure, in place. It stays the likeliest.

    Args:
        frames: the probabilities, (classes, frames).
        nearby: the mean count of votes around each frame, (classes, frames).
        shares: the prior's, (classes,).
    """
    classes, log_shares, odds = len(shares), np.log(shares), np.empty(len(shares))
    for frame in range(frames.shape[1]):
        first = 0
        for label in range(1, classes):
            first = label if frames[label, frame] > frames[first, frame] else first
        total = odds[first] = 1.0
        for label in range(classes):
            if label != first:
                lead = frames[first, frame] / (frames[label, frame] + 1e-12)
                votes = (nearby[first, frame] + shares[first]) / (
                    nearby[label, frame] + shares[label]
                )
                by_prior = log_shares[first] - log_shares[label]
                odds[label] = np.exp(
                    -_limited(max(np.log(lead), 0), np.log(votes), by_prior, leads)
                )
                total += odds[label]
        frames[0, frame] = 1.0
        for label in range(1, classes):
            finding = min(odds[label] / total, max(leads.surest_finding, shares[label]))
            finding += leads.prior_kept * max(shares[label] - finding, 0) * (first == 0)
            frames[label, frame] = finding
            frames[0, frame] -= finding


@njit(cache=True, nogil=True, inline="always")
def _limited(lead: float, by_votes: float, by_prior: float, leads: Leads) -> float:
    """Return what is left of one class's lead over another. All three are log odds.

    The lead that the prior gives is kept, so a frame with no evidence keeps its prior. Beyond that,
    a lead levels off at a height that grows with the votes behind it.
    """
    granted = max(by_prior, 0.0)
    within, beyond = min(lead, granted), max(lead - granted, 0.0)
    height = leads.usual + leads.by_votes * by_votes - leads.by_rarity * abs(by_prior)
    height = max(height, leads.least)
    # The root lifts a slight lead over a rare class, which rules find too readily.
    levelled = np.sqrt(within * granted) + height * beyond / (height + beyond)
    return levelled + leads.kept * min(beyond, leads.longest)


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
