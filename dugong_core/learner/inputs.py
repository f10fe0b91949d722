"""What the learner sees at a frame: votes and features there, and a little before and after."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dugong_core.data import Features, Layout, Votes
from dugong_core.errors import DugongError
from dugong_core.learner.constants import CONSTANTS
from dugong_core.learner.threads import on_all_cores

_ROWS_TO_FIT = 12_000
_FRAMES_A_BATCH = 30_000
_ROWS_AT_ONCE = 4096
_NUMBERS_AT_ONCE = 2**24
_FARTHEST_DEVIATIONS = 4.0
_VOTE_SCALE = 0.6


@dataclass(frozen=True, eq=False)
class Projection:
    """A projection standardises a block's columns, and keeps their leading principal components.

    Attributes:
        mean: of each column, (width,).
        matrix: from centred columns to components, (width, components).
        limit: how far from 0 each component may lie, so that no outlier rules alone.
    """

    mean: NDArray[np.float32]
    matrix: NDArray[np.float32]
    limit: NDArray[np.float32]

    @classmethod
    def fit(cls, parts: Sequence[NDArray], components: int, standardise: bool) -> "Projection":
        """Fit on evenly spaced rows of the recordings' arrays, none of which is empty."""
        step = max(1, sum(map(len, parts)) // _ROWS_TO_FIT)
        rows = np.concatenate([part[::step] for part in parts], dtype=np.float64)
        known = np.isfinite(rows)
        mean = np.sum(rows, axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        rows = np.where(known, rows - mean, 0)
        spread = rows.std(axis=0)
        varying = spread > 1e-6 * np.abs(mean) + 1e-12
        scales = 1 / spread[varying] if standardise else np.ones(np.count_nonzero(varying))
        axes = _leading_axes(rows[:, varying] * scales, components)
        matrix = np.zeros((len(mean), axes.shape[1]))
        matrix[varying] = scales[:, None] * axes
        spread = (rows @ matrix).std(axis=0)
        if not standardise:
            return cls.of(mean, matrix * _VOTE_SCALE, np.full(len(spread), 1e9))
        scale = np.sqrt(CONSTANTS.block_variance / max((spread**2).sum(), 1e-12))
        # A rare and brief finding lies far out, and must stay apart from what is merely high.
        reach = np.abs(rows @ matrix).max(axis=0, initial=0)
        limit = np.minimum(reach, np.maximum(_FARTHEST_DEVIATIONS * spread, reach / 2))
        return cls.of(mean, matrix * scale, limit * scale)

    @classmethod
    def of(cls, mean: Any, matrix: Any, limit: Any) -> "Projection":
        """Build one from arrays or lists."""
        mean, limit = np.array(mean, np.float32), np.array(limit, np.float32)
        return cls(mean, np.array(matrix, np.float32).reshape(len(mean), len(limit)), limit)

    def __call__(self, rows: NDArray) -> NDArray[np.float32]:
        if rows.shape[1] != len(self.mean):
            raise DugongError(
                f"The model was fitted on features of {len(self.mean)} columns, but these have "
                f"{rows.shape[1]}. Give the same features as to `fit`."
            )
        centred = np.subtract(rows, self.mean, dtype=np.float32, order="C")
        _limit(centred, np.full(len(self.mean), np.inf, np.float32))
        return _limit(centred @ self.matrix, self.limit)

    def of_parts(self, parts: Sequence[NDArray]) -> NDArray[np.float32]:
        """Project arrays end to end, without copying the whole of a long recording's."""
        if sum(part.size for part in parts) <= _NUMBERS_AT_ONCE:
            return self(np.concatenate(parts))
        projected, done = np.empty((sum(map(len, parts)), len(self.limit)), np.float32), 0
        for part in parts:
            for rows in np.array_split(part, -(-part.size // _NUMBERS_AT_ONCE)):
                projected[done : done + len(rows)] = self(rows)
                done += len(rows)
        return projected


@dataclass(frozen=True, eq=False)
class Inputs:
    """Inputs are laid out from the most portable to the least: votes, features, appearance.

    Attributes:
        episode: the mean episode in frames, which sets how far they look before and after.
        sources: the sources whose votes they hold.
        votes: reduces the marks of which source voted for which class.
        blocks: reduces each block of features, in the order of the inputs.
        portable: how many of those blocks come before the ones of appearance.
    """

    episode: float
    classes: int
    sources: tuple[str, ...]
    votes: Projection
    blocks: dict[str, Projection]
    portable: int

    @classmethod
    def fit(cls, votes: Votes, features: Features, episode: float) -> "Inputs":
        """Choose the scales and the principal components. No label is used."""
        sources = tuple(sorted(votes.names))
        marks = _marks(votes, sources, max(1, votes.frames // 50_000))
        by_votes = Projection.fit([marks], CONSTANTS.components_a_block * 3 // 2, standardise=False)
        filled = {
            name: parts
            for name, block in features.blocks.items()
            if (parts := [part for part in block if part.size])
        }
        names = sorted(filled, key=lambda name: (name in features.appearance, name))
        components = max(
            CONSTANTS.components_a_block, CONSTANTS.components_in_all // max(len(names), 1)
        )
        blocks = {name: Projection.fit(filled[name], components, True) for name in names}
        portable = len(set(names) - features.appearance)
        return cls(episode, votes.classes, sources, by_votes, blocks, portable)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Inputs":
        """Rebuild inputs that were saved as JSON."""
        blocks = {name: Projection.of(**each) for name, each in saved["blocks"].items()}
        votes, sources = Projection.of(**saved["votes"]), tuple(saved["sources"])
        return cls(saved["episode"], saved["classes"], sources, votes, blocks, saved["portable"])

    @cached_property
    def parts(self) -> list[slice]:
        """Say where the votes lie among the inputs, and then each block of features."""
        own, counted, near = self._windows()
        votes = len(self.votes.limit) * len(own)
        votes += bool(votes) * self.classes * len(counted)
        sizes = [votes, *(len(each.limit) * len(near) for each in self.blocks.values())]
        return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]

    @property
    def widths(self) -> tuple[int, int, int]:
        """Count the inputs up to the end of the votes, of the portable features, and of all."""
        return self.parts[0].stop, self.parts[self.portable].stop, self.parts[-1].stop

    def at(self, votes: Votes, features: Features, frames: NDArray[np.int64]) -> NDArray:
        """Return the inputs at these frames, which are in order; (frames, width)."""
        inputs = np.empty((len(frames), self.widths[2]), np.float32)
        self.visit(votes, features, frames, inputs.__setitem__)
        return inputs

    def visit(
        self,
        votes: Votes,
        features: Features,
        frames: NDArray[np.int64],
        visitor: Callable[[slice, NDArray[np.float32]], None],
    ) -> None:
        """Call `visitor` with places in `frames` and their inputs, a few at a time.

        Memory stays flat. Calls come from several threads, but one thread has all of a recording.
        """
        layout = votes.layout
        recording = layout.recording_of(frames)
        needed = np.unique(recording)

        def visit_batch(chosen: NDArray[np.int64]) -> None:
            part = votes.select(chosen)
            tracks = list(self._tracks(part, features.select(chosen)))
            low, high = np.searchsorted(recording, [chosen[0], chosen[-1] + 1])
            for first in range(low, high, _ROWS_AT_ONCE):
                places = slice(first, min(first + _ROWS_AT_ONCE, high))
                owner = np.searchsorted(chosen, recording[places])
                within = frames[places] - layout.offsets[recording[places]]
                inputs, column = np.empty((len(owner), self.widths[2]), np.float32), 0
                for values, offsets, windows in tracks:
                    arguments = owner, within, part.lengths, values, offsets, windows
                    column = _fill_window_means(*arguments, inputs, column)
                visitor(places, inputs)

        batches = layout.select(needed).batches(_FRAMES_A_BATCH) if len(needed) else ()
        on_all_cores([partial(visit_batch, needed[batch]) for batch in batches])

    def _tracks(self, votes: Votes, features: Features) -> Iterator[tuple[NDArray, ...]]:
        """Yield arrays of rows, each recording's first row in them, and the windows to average."""
        own, counted, near = self._windows()
        if len(self.votes.limit):
            marks = _marks(votes, self.sources)
            by_class = marks.reshape(len(marks), self.classes, -1)
            counts = by_class @ np.full(len(self.sources), _VOTE_SCALE, np.float32)
            yield self.votes(marks), votes.offsets.copy(), own
            yield counts / np.float32(len(self.sources) ** 0.5), votes.offsets.copy(), counted
        for name, projection in self.blocks.items():
            parts = features.blocks.get(name, [np.empty(0)] * len(votes.lengths))
            filled = [part for part in parts if part.size] or [projection.mean[None]]
            offsets = Layout.of([len(part) * bool(part.size) for part in parts]).offsets
            yield projection.of_parts(filled), offsets.copy(), near

    def _windows(self) -> tuple[NDArray[np.int64], ...]:
        """Return the frames `[start, stop)`, relative to a frame, over which inputs are averaged.

        There is one list for each source's votes, one for the count of votes, and one for features.
        """
        blur, step, episode = int(self.episode / 8), self.episode / 2, max(3, round(self.episode))
        reach = blur + max(1, round(step))
        near = [(-blur, blur + 1), (-reach, -blur), (blur + 1, reach + 1)]
        wide = [(0, 1), (-episode, 0), (1, episode + 1), (-4 * episode, 4 * episode + 1)]
        scales = sorted({1, max(1, episode // 8), max(2, episode // 3), episode, 3 * episode})
        counted = [(0, 1), *(side for far in scales for side in ((-far, 0), (1, far + 1)))]
        return np.array(near + wide), np.array(counted), np.array(near)


def _leading_axes(rows: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """Return the first principal axes of centred rows, or all columns if there are no more."""
    if rows.shape[1] <= count:
        return np.eye(rows.shape[1])
    return np.linalg.eigh(rows.T @ rows)[1][:, -count:]


def _marks(votes: Votes, sources: Sequence[str], step: int = 1) -> NDArray:
    """Mark which source voted for which class on every `step`-th frame, (rows, classes × sources).

    A graded source marks each class by its probability. One that the votes lack abstains.
    """
    plain = votes.on_frames()[::step].T
    kind = np.float32 if votes.graded_names else bool
    marks = np.zeros((votes.classes, len(sources), plain.shape[1]), kind)
    for place, name in enumerate(sources):
        if name in votes.graded_names:
            marks[:, place] = votes.graded_on_frames(name)[::step].T
        elif name in votes.names:
            marks[:, place] = plain[votes.index(name)] == np.arange(votes.classes)[:, None]
    return marks.reshape(votes.classes * len(sources), plain.shape[1]).T


@njit(cache=True, nogil=True)
def _limit(rows: NDArray, limits: NDArray) -> NDArray:
    """Bring each column within its limit of 0, in place. What is not finite becomes 0."""
    for row in range(len(rows)):
        for column in range(len(limits)):
            value, limit = rows[row, column], limits[column]
            rows[row, column] = min(max(value, -limit), limit) if np.isfinite(value) else 0
    return rows


@njit(cache=True, nogil=True)
def _fill_window_means(
    owner: NDArray,
    within: NDArray,
    lengths: NDArray,
    values: NDArray,
    offsets: NDArray,
    windows: NDArray,
    inputs: NDArray,
    column: int,
) -> int:
    """Write each window's mean of `values` into `inputs` from `column` on. Return the next column.

    Each window keeps a running total as the frames move on. One that lies beyond the end of its
    recording takes the row at that end.
    """
    width = values.shape[1]
    for start, stop in windows:
        total, low, high = np.zeros(width), 0, 0
        for example in range(len(owner)):
            first, frames = offsets[owner[example]], lengths[owner[example]]
            rows = offsets[owner[example] + 1] - first
            means = inputs[example, column : column + width]
            if not rows:
                means[:] = 0
                continue
            begin = min(max(within[example] + start, 0), frames - 1)
            end = min(max(within[example] + stop, begin + 1), frames)
            begin, end = first + begin * rows // frames, first + (end * rows - 1) // frames + 1
            if begin >= high:
                total[:], low, high = 0, begin, begin
            for row in range(high, end):
                for at in range(width):
                    total[at] += values[row, at]
            for row in range(low, begin):
                for at in range(width):
                    total[at] -= values[row, at]
            low, high, share = begin, end, 1 / (end - begin)
            for at in range(width):
                means[at] = total[at] * share
        column += width
    return column
