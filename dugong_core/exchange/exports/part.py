"""A few recordings with their labels: what an export holds in memory at one time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.recordings import Recording
from dugong_core.votes import Votes

PART_FRAMES = 200_000


class Episodes(NamedTuple):
    """Runs of one finding; `start` and `stop` count frames over all of a part's recordings."""

    start: NDArray[np.int64]
    stop: NDArray[np.int64]
    label: NDArray[np.integer]
    probability: NDArray[np.float64]


class Episode(NamedTuple):
    """One run of one finding; `start` and `stop` count frames of its recording."""

    start: int
    stop: int
    label: str
    probability: float


@dataclass(frozen=True, eq=False)
class Part:
    """Recordings laid end to end.

    Attributes:
        probabilities: (frames, classes).
        labels, basis: (frames,). `basis` indexes `bases`.
        recording_probabilities: (recordings,), of any frame not being background.
    """

    recordings: Sequence[Recording]
    classes: Sequence[str]
    probabilities: NDArray[np.floating]
    labels: NDArray[np.integer]
    basis: NDArray[np.integer]
    bases: Sequence[str]
    recording_probabilities: NDArray[np.floating]
    votes: Votes | None = None
    threshold: float = 0.5

    def at(self, threshold: float | None) -> "Part":
        """Label as a finding every frame whose probability reaches `threshold`."""
        if threshold is None:
            return self
        likeliest = self.probabilities[:, 1:].argmax(1) + 1
        labels = np.where(self.finding >= threshold, likeliest, 0).astype(np.int8)
        return replace(self, labels=labels, threshold=threshold)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.array([recording.frames for recording in self.recordings], np.int64)

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        return np.concatenate([[0], np.cumsum(self.lengths)])

    @cached_property
    def finding(self) -> NDArray[np.float64]:
        """(frames,) the probability of not being background, as it is written."""
        return rounded(self.probabilities[:, 1:].sum(1))

    @cached_property
    def times(self) -> NDArray[np.float64]:
        return np.concatenate([recording.times for recording in self.recordings])

    @cached_property
    def end_times(self) -> NDArray[np.float64]:
        """(frames,) the time at which each frame ends."""
        ends = np.roll(self.times, -1)
        ends[self.offsets[1:] - 1] = [recording.duration for recording in self.recordings]
        return ends

    @cached_property
    def episodes(self) -> Episodes:
        """Each has the mean probability of its class over its frames."""
        begins = np.diff(self.labels, prepend=-1, append=-1) != 0
        begins[self.offsets] = True
        edges = np.flatnonzero(begins)
        label = self.labels[edges[:-1]]
        totals = np.add.reduceat(self.probabilities, edges[:-1], dtype=np.float64)
        mean = totals[np.arange(len(label)), label] / np.diff(edges)
        found = label > 0
        return Episodes(edges[:-1][found], edges[1:][found], label[found], rounded(mean[found]))

    def recording_of(self, frames: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.searchsorted(self.offsets, frames, side="right") - 1

    def by_recording(self) -> Iterator[tuple[Recording, list[Episode]]]:
        """Yield every recording with its episodes."""
        bounds = np.searchsorted(self.episodes.start, self.offsets)
        for at, recording in enumerate(self.recordings):
            rows = (column[bounds[at] : bounds[at + 1]].tolist() for column in self.episodes)
            first = int(self.offsets[at])
            yield (
                recording,
                [
                    Episode(start - first, stop - first, self.classes[label], probability)
                    for start, stop, label, probability in zip(*rows, strict=True)
                ],
            )


def rounded(values: NDArray) -> NDArray[np.float64]:
    """Six decimals: a microsecond, or one chance in a million."""
    return values.astype(np.float64).round(6)


def groups(lengths: Sequence[int]) -> Iterator[range]:
    """Split recordings into neighbours that hold about `PART_FRAMES` frames together.

    >>> list(groups([150_000, 150_000, 7]))
    [range(0, 2), range(2, 3)]
    """
    first = frames = 0
    for at, length in enumerate(lengths, 1):
        frames += length
        if frames >= PART_FRAMES or at == len(lengths):
            yield range(first, at)
            first, frames = at, 0
