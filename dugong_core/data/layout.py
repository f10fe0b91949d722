"""Where each recording lies when the frames of several are laid end to end in one array."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.data.checks import as_counts, read_only
from dugong_core.errors import DugongError


class Runs(NamedTuple):
    """Each run is a longest stretch `[start, stop)` of one value. All three are (runs,)."""

    start: NDArray[np.int64]
    stop: NDArray[np.int64]
    value: NDArray


def runs(values: NDArray, breaks: ArrayLike = 0) -> Runs:
    """Split an array into runs of equal values. A new run also begins at each of `breaks`.

    >>> [part.tolist() for part in runs(np.array([7, 7, 7, 0]), breaks=[1])]
    [[0, 1, 3], [1, 3, 4], [7, 7, 0]]
    """
    begins = np.ones(len(values) + 1, bool)
    begins[1:-1] = values[1:] != values[:-1]
    begins[np.asarray(breaks)] = True
    edges = np.flatnonzero(begins)
    return Runs(edges[:-1], edges[1:], values[edges[:-1]])


def marked_spans(mask: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return a row of (start, stop) for each run of marked frames.

    >>> marked_spans(np.array([True, False, True, True])).tolist()
    [[0, 1], [2, 4]]
    """
    start, stop, marked = runs(mask)
    return np.column_stack([start, stop])[marked]


def ranges(start: NDArray[np.int64], stop: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return every `range(start, stop)`, end to end.

    >>> ranges(np.array([5, 0]), np.array([7, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    sizes = stop - start
    return np.repeat(stop - np.cumsum(sizes), sizes) + np.arange(sizes.sum())


@dataclass(frozen=True, eq=False)
class Layout:
    """A layout maps between recordings and the rows of a per-frame array. Build one with `of`.

    Attributes:
        lengths: the frames in each recording, (recordings,).
        patients: each recording's patient, numbered from 0 with no gaps; (recordings,).

    >>> layout = Layout.of([2, 3, 1], patients=["b", "a", "b"])
    >>> layout.offsets.tolist(), layout.patients.tolist(), layout.recording_of([1, 2]).tolist()
    ([0, 2, 5, 6], [1, 0, 1], [0, 1])
    """

    lengths: NDArray[np.int64]
    patients: NDArray[np.int64]

    @classmethod
    def of(cls, lengths: ArrayLike, patients: ArrayLike | None = None) -> "Layout":
        """Lay out recordings of these lengths. Without `patients`, each has its own."""
        sizes = read_only(as_counts(lengths, "`lengths`"))
        if patients is None:
            return cls(sizes, np.arange(len(sizes)))
        numbered = np.unique(np.asarray(patients), return_inverse=True)[1]
        if len(numbered) != len(sizes):
            raise DugongError(f"Give one patient for each of the {len(sizes)} recordings.")
        return cls(sizes, numbered)

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """The offsets are each recording's first frame, then the total: (recordings + 1,)."""
        return read_only(np.concatenate([[0], np.cumsum(self.lengths)]))

    @property
    def frames(self) -> int:
        """Count the frames of all recordings together."""
        return int(self.offsets[-1])

    @property
    def patient_count(self) -> int:
        """Count the different patients."""
        return int(self.patients.max(initial=-1)) + 1

    def recording_of(self, frames: ArrayLike) -> NDArray[np.int64]:
        """Return the recording that each of these frames lies in."""
        return np.searchsorted(self.offsets, frames, side="right") - 1

    def indices(self, recordings: ArrayLike) -> NDArray[np.int64]:
        """Check a choice of recordings, given as numbers or as a mask, and return the numbers."""
        given = np.asarray(recordings)
        if given.dtype == bool and given.shape == self.lengths.shape:
            return np.flatnonzero(given)
        chosen = as_counts(given, "The recordings to select")
        if (chosen >= len(self.lengths)).any():
            raise DugongError(
                f"There is no recording {chosen.max()}: there are {len(self.lengths)}, from 0."
            )
        return chosen

    def frames_of(self, recordings: ArrayLike) -> NDArray[np.int64] | slice:
        """Return an index that takes these recordings' frames from any per-frame array."""
        chosen = self.indices(recordings)
        if len(chosen) and (np.diff(chosen) == 1).all():
            return slice(self.offsets[chosen[0]], self.offsets[chosen[-1] + 1])
        return ranges(self.offsets[chosen], self.offsets[chosen + 1])

    def select(self, recordings: ArrayLike) -> "Layout":
        """Return the layout of these recordings, in the order given."""
        chosen = self.indices(recordings)
        patients = np.unique(self.patients[chosen], return_inverse=True)[1]
        return Layout(read_only(self.lengths[chosen]), patients)

    def batches(self, frames: int) -> list[NDArray[np.int64]]:
        """Split the recordings into groups of neighbours, of about so many frames each.

        >>> [each.tolist() for each in Layout.of([2, 2, 3]).batches(4)]
        [[0, 1], [2]]
        """
        cuts = np.flatnonzero(np.diff(self.offsets[:-1] // frames)) + 1
        return np.split(np.arange(len(self.lengths)), cuts)

    def pieces(self, counts: NDArray[np.int64]) -> "Layout":
        """Cut each recording into so many equal pieces, and lay those out as recordings.

        >>> Layout.of([7, 0, 2]).pieces(np.array([2, 0, 1])).lengths.tolist()
        [3, 4, 2]
        """
        place = ranges(np.zeros_like(counts), counts)
        lengths, count = np.repeat(self.lengths, counts), np.repeat(counts, counts)
        return Layout.of((place + 1) * lengths // count - place * lengths // count)

    def runs(self, values: NDArray) -> Runs:
        """Split a per-frame array into its runs, none of which crosses into another recording."""
        return runs(values, self.offsets)

    def per_recording(self, values: NDArray, ufunc: np.ufunc = np.add) -> NDArray:
        """Reduce the last axis, frames, to recordings. A recording with no frames gets 0.

        >>> Layout.of([2, 0, 1]).per_recording(np.array([1, 5, 2]), np.maximum).tolist()
        [5, 0, 2]
        """
        filled = self.lengths > 0
        reduced = ufunc.reduceat(values, self.offsets[:-1][filled], axis=-1)
        result = np.zeros((*values.shape[:-1], len(filled)), reduced.dtype)
        result[..., filled] = reduced
        return result

    def split(self, values: NDArray) -> list[NDArray]:
        """Cut a per-frame array into a view for each recording."""
        return np.split(values, self.offsets[1:])[:-1]

    def longest_runs(self, mask: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Return a row of (recording, start, stop) for each run of marked frames, longest first.

        The frames count from the start of their recording.

        >>> Layout.of([2, 3]).longest_runs(np.array([False, True, True, True, False])).tolist()
        [[1, 0, 2], [0, 1, 2]]
        """
        start, stop, marked = self.runs(mask)
        longest = np.flatnonzero(marked)[np.argsort((start - stop)[marked], kind="stable")]
        recording = self.recording_of(start[longest])
        first = self.offsets[recording]
        return np.column_stack([recording, start[longest] - first, stop[longest] - first])

    def per_frame(self, values: ArrayLike) -> NDArray:
        """Copy the last axis, recordings, onto each recording's frames."""
        return np.repeat(values, self.lengths, axis=-1)
