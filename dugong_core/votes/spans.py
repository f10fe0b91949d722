"""Votes on spans of frames."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dugong_core.votes.checks import ABSTAIN

Claim = Literal["any", "most"]


def ranges(start: NDArray[np.int64], stop: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return every `range(start, stop)`, end to end.

    >>> ranges(np.array([5, 0]), np.array([7, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    sizes = stop - start
    return np.repeat(stop - np.cumsum(sizes), sizes) + np.arange(sizes.sum())


@dataclass(frozen=True, eq=False)
class SpanVotes:
    """One source's votes on frames `[start, stop)`, ordered by start. Spans may overlap.

    A vote for class c claims that c occurs somewhere in the span ("any") or fills most of it
    ("most"). Under "any", a vote for the background claims that nothing else occurs there.
    """

    name: str
    start: NDArray[np.int64]
    stop: NDArray[np.int64]
    vote: NDArray[np.int8]
    claim: Claim

    @cached_property
    def overlapping(self) -> bool:
        """Whether some frame lies in two spans."""
        return bool((self.start[1:] < self.stop[:-1]).any())

    def depth(self, frames: int, chosen: NDArray[np.bool_] | slice = slice(None)) -> NDArray:
        """Count the chosen spans that cover each frame: (frames,)."""
        opened = np.bincount(self.start[chosen], minlength=frames + 1)
        closed = np.bincount(self.stop[chosen], minlength=frames + 1)
        return np.cumsum((opened - closed)[:frames])

    def on_frames(self, frames: int) -> NDArray[np.int8]:
        """Copy the votes onto frames: (frames,).

        Overlapping spans give a frame their commonest vote, and none where they tie.
        """
        if not self.overlapping:
            edges = np.concatenate([[0], np.stack([self.start, self.stop], 1).ravel(), [frames]])
            values = np.full(len(edges) - 1, ABSTAIN, np.int8)
            values[1::2] = self.vote
            return np.repeat(values, np.diff(edges))
        row = np.full(frames, ABSTAIN, np.int8)
        best = np.zeros(frames, np.int64)
        for value in np.unique(self.vote[self.vote != ABSTAIN]):
            count = self.depth(frames, self.vote == value)
            row[count == best] = ABSTAIN
            row[count > best] = value
            best = np.maximum(best, count)
        return row

    def within(self, first: NDArray[np.int64], last: NDArray[np.int64]) -> "SpanVotes":
        """Keep the spans of the recordings `[first, last)`, and lay those end to end."""
        low, high = np.searchsorted(self.start, first), np.searchsorted(self.start, last)
        kept = ranges(low, high)
        shift = np.repeat(np.cumsum(last - first) - last, high - low)
        start, stop = self.start[kept] + shift, self.stop[kept] + shift
        return SpanVotes(self.name, start, stop, self.vote[kept], self.claim)
