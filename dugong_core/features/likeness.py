"""How much each moment of a recording is like a few examples, judged by its features.

A moment is the mean of the features over a short window, as its departure from what is usual in
the project. Two moments are alike if they depart in the same direction. The directions in which
ordinary moments vary most, such as the room or the gain, count for less.
"""

import json
import math
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.features.blocks import Block, Blocks, middle_frames
from dugong_core.features.encoder import EncoderChoice
from dugong_core.files import replacing
from dugong_core.recordings import Recording, Span

Box = tuple[float, float, float, float]
Numbers = NDArray[np.float32]

GRID = 4
_MAPS = {"look": 6, "change": 3}  # These blocks begin with so many grids of the picture.
_STEPS_A_WINDOW = 4
_LONGEST_WINDOW_SECONDS = 2.0
_USUAL_MOMENTS = 2000
_CHUNK_MOMENTS = 2048
_LEAST_SPREAD = 0.05  # Features are of size 1, so less than this is noise. Levels have units.
_FARTHEST = 4  # Spreads.
_COMMON_DIRECTIONS = 24
_SHRINKAGE = 10
_SLACK = {True: 1.0, False: 0.1}  # A counter-example is obeyed more strictly than an example.

NO_EXAMPLES_FILE = (
    "Its examples are not in the project's folder “examples”. Copy that folder here from the "
    "project in which the rule was made, or open the rule and pick examples again."
)


class Measured(NamedTuple):
    """This is a recording with its features."""

    recording: Recording
    blocks: Blocks


class Shown(NamedTuple):
    """This is an example, or a counter-example, with the features of its recording."""

    measured: Measured
    span: Span
    is_like: bool


class _Scale(NamedTuple):
    """A scale picks a block's columns, by name or else by place, and makes them comparable."""

    block: str
    columns: Sequence[str] | Sequence[int]
    centre: Numbers
    spread: Numbers
    weight: Numbers


@dataclass(frozen=True, eq=False)
class LikenessMatcher:
    """A matcher gives 0 to an ordinary moment, and 100 to its examples on average.

    Attributes:
        common: (width, directions), each scaled by how much of it is discounted.
        direction: (width,), along which the examples lie.
    """

    window_seconds: float
    scales: tuple[_Scale, ...]
    common: Numbers
    direction: Numbers

    @classmethod
    def fit(
        cls, shown: Sequence[Shown], usual: Sequence[Measured], box: Box | None
    ) -> "LikenessMatcher":
        """Learn from the examples, against some recordings that say what is `usual`.

        The first of `shown` is an example, and says which features there are. With a `box`, only
        the cells of the picture that it covers are compared.
        """
        lengths = [np.ptp(each.measured.recording.seconds(each.span)) for each in shown]
        seconds = min(float(np.median(lengths)), _LONGEST_WINDOW_SECONDS)
        scales = _scales(shown[0].measured.blocks, usual, box)
        some = math.ceil(_USUAL_MOMENTS / len(usual))
        ordinary = np.vstack(
            [_moments(scales, each, *_windows(each.recording, seconds, some)) for each in usual]
        )
        variances, directions = np.linalg.eigh(ordinary.T @ ordinary)
        discount = variances.clip(0) / (variances + _SHRINKAGE * variances.mean() + 1e-9)
        common = (directions * np.sqrt(discount))[:, -_COMMON_DIRECTIONS:]
        matcher = cls(seconds, scales, common, np.zeros(len(common), np.float32))

        examples = np.vstack([_moments(scales, e.measured, *np.c_[[e.span]].T) for e in shown])
        examples /= matcher._sizes(examples)[:, None]
        discounted = examples - examples @ common @ common.T
        is_like = np.array([each.is_like for each in shown])
        kernel = discounted @ examples.T
        slack = np.diag([_SLACK[each.is_like] for each in shown])
        shares = np.linalg.solve(kernel + slack, is_like)
        shares *= 100 / max((kernel @ shares)[is_like].mean(), 1e-6)
        return replace(matcher, direction=(shares @ discounted).astype(np.float32))

    def uses(self, block: str) -> bool:
        return any(scale.block == block for scale in self.scales)

    def likeness(self, measured: Measured) -> NDArray[np.float64] | None:
        """Return (frames,), with NaN in gaps, or None for a recording without these features."""
        if not any(self.uses(block) for block in measured.blocks):
            return None
        recording, parts = measured.recording, []
        start, stop = _windows(recording, self.window_seconds, recording.frames)
        for first in range(0, len(start), _CHUNK_MOMENTS):
            chunk = slice(first, first + _CHUNK_MOMENTS)
            moments = _moments(self.scales, measured, start[chunk], stop[chunk])
            likeness = moments @ self.direction / self._sizes(moments)
            parts.append(np.where(moments.any(axis=1), likeness, np.nan))
        steps = middle_frames(recording.frames, len(start))
        return np.interp(np.arange(recording.frames), steps, np.concatenate(parts))

    def _sizes(self, moments: Numbers) -> Numbers:
        along = moments @ self.common
        return np.sqrt(np.maximum(np.vecdot(moments, moments) - np.vecdot(along, along), 1e-9))


class StoredMatcher(NamedTuple):
    """This is what a rule's examples came to, as the workers read it.

    Attributes:
        stamp: Changes with the examples that may be used, and with how features are measured.
        problem: Says why there is no matcher.
    """

    stamp: str
    matcher: LikenessMatcher | None = None
    encoder: EncoderChoice | None = None
    problem: str = ""

    @staticmethod
    def file_of(examples: str) -> str:
        """Name the file that lies beside a file of examples."""
        return examples.removesuffix(".json") + ".npz"

    def write(self, path: Path) -> None:
        head: dict[str, object] = {**self._asdict(), "matcher": None}
        arrays = {}
        if matcher := self.matcher:
            head["matcher"] = matcher.window_seconds, [scale[:2] for scale in matcher.scales]
            arrays = {f"of {scale.block}": np.stack(scale[2:]) for scale in matcher.scales}
            arrays |= {"common": matcher.common, "direction": matcher.direction}
        with replacing(path) as partial:
            np.savez(partial, allow_pickle=False, head=json.dumps(head), **arrays)

    @classmethod
    def read(cls, path: Path) -> "StoredMatcher":
        """Read the file. One that is lost or damaged has an empty stamp."""
        try:
            with path.open("rb") as file, np.load(file) as stored:
                head, matcher = json.loads(str(stored["head"])), None
                if head["matcher"]:
                    seconds, blocks = head["matcher"]
                    scales = tuple(_Scale(*each, *stored[f"of {each[0]}"]) for each in blocks)
                    matcher = LikenessMatcher(
                        seconds, scales, stored["common"], stored["direction"]
                    )
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return cls("", problem=NO_EXAMPLES_FILE)
        encoder = head["encoder"] and EncoderChoice(*head["encoder"])
        return cls(head["stamp"], matcher, encoder, head["problem"])


def cell_weights(box: Box) -> Numbers:
    """Return how much of each cell of the grid a box covers, row by row.

    >>> cell_weights((0, 0, 0.375, 0.25))[:5].tolist()
    [1.0, 0.5, 0.0, 0.0, 0.0]
    """
    edges = np.arange(GRID)
    across, down = (
        (np.minimum(GRID * high, edges + 1) - np.maximum(GRID * low, edges)).clip(0)
        for low, high in (box[::2], box[1::2])
    )
    return np.outer(down, across).ravel().astype(np.float32)


def _scales(blocks: Blocks, usual: Sequence[Measured], box: Box | None) -> tuple[_Scale, ...]:
    """Standardise each column on the `usual` recordings, and let each block weigh the same."""
    scales = []
    for name, columns, weight in _compared(blocks, box):
        picked = [_picked(name, each.blocks, columns) for each in usual]
        most = math.ceil(_USUAL_MOMENTS / len(usual))
        rows = [own[middle_frames(len(own), min(most, len(own)))] for own in picked if len(own)]
        known = np.ma.masked_invalid(np.vstack(rows).astype(np.float64))
        spread = known.std(axis=0).filled(1) + (1e-9 if name == "level" else _LEAST_SPREAD)
        numbers = known.mean(axis=0).filled(0), spread, np.sqrt(weight / weight.sum())
        scales.append(_Scale(name, columns, *np.array(numbers, np.float32)))
    if not scales:
        raise DugongError("Its first example could not be measured. Open it, and pick another.")
    return tuple(scales)


def _compared(blocks: Blocks, box: Box | None) -> Iterator[tuple[str, list, Numbers]]:
    """Yield each block that is compared, with its columns and their weights."""
    for name, block in sorted(blocks.items()):
        if box is None:
            width = block.values.shape[1]
            yield name, list(block.columns or range(width)), np.ones(width, np.float32)
        elif name in _MAPS:
            weight = np.tile(cell_weights(box), _MAPS[name])
            yield name, np.flatnonzero(weight).tolist(), weight[weight > 0]


def _picked(name: str, blocks: Blocks, columns: Sequence) -> NDArray[np.floating]:
    """Return a block's (rows, columns), with NaN for a channel that the recording lacks."""
    values, names = blocks.get(name) or Block(np.empty((0, 0)))
    if not len(values):
        return np.empty((0, len(columns)), np.float32)
    if not names:
        return values if len(columns) == values.shape[1] else values[:, columns]
    if list(names) != columns:
        places = {column: place for place, column in enumerate(names)}
        padded = np.pad(values, ((0, 0), (0, 1)), constant_values=np.nan)
        values = padded[:, [places.get(column, -1) for column in columns]]
    if name == "level":  # A level says how the sensor sits, so only its changes are compared.
        some = values[:: math.ceil(len(values) / _USUAL_MOMENTS)]
        values = values - np.ma.masked_invalid(some).mean(axis=0).filled(0).astype(np.float32)
    return values


def _windows(recording: Recording, seconds: float, most: int) -> tuple[NDArray, NDArray]:
    """Return the starts and stops of windows that are spread evenly over the frames."""
    frames, length = recording.frames, max(1, round(seconds * recording.frame_rate))
    steps = min(most, frames, math.ceil(_STEPS_A_WINDOW * frames / length))
    start = middle_frames(frames, steps) - length // 2
    return start.clip(0), (start + length).clip(max=frames)


def _moments(
    scales: Sequence[_Scale], measured: Measured, start: NDArray, stop: NDArray
) -> Numbers:
    """Return the mean standardised features on each span, (spans, width). Missing ones are 0."""
    frames, parts = measured.recording.frames, []
    for scale in scales:
        values = _picked(scale.block, measured.blocks, scale.columns)
        if not len(values):
            parts.append(np.zeros((len(start), len(scale.weight)), np.float32))
            continue
        first, last = start * len(values) // frames, -(-stop * len(values) // frames)
        sizes = last - first
        ends = np.cumsum(sizes)
        if ends[-1] < last[-1] - first[0]:  # The spans are few and far between.
            rows, first = values[np.arange(ends[-1]) + np.repeat(last - ends, sizes)], ends - sizes
        else:
            rows, first = values[first[0] : last[-1]], first - first[0]
        standard = np.zeros((len(rows) + 1, rows.shape[1]), np.float32)
        np.divide(rows - scale.centre, scale.spread, out=standard[1:])
        standard[np.isnan(standard)] = 0
        running = np.cumsum(standard.clip(-_FARTHEST, _FARTHEST, out=standard), axis=0)
        sums = running[first + sizes] - running[first]
        parts.append(sums * (scale.weight / sizes[:, None].astype(np.float32)))
    return np.hstack(parts)
