"""Features of video, measured on thumbnails as the pictures go by."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dugong_core.features.blocks import Block, middle_frames
from dugong_core.features.fan import median_picture, ray_features
from dugong_core.recordings import Picture, Recording
from dugong_core.recordings.recording import Pixels
from dugong_core.recordings.scan import Numbers, Scan, ScanSearch, is_of_one_hue

ROWS_A_SECOND = 10
_FINE, _SIZE, _COARSE, _TINY, _GRID = 128, 64, 32, 16, 4  # Thumbnails' sides, in pixels.
_CHUNK_ROWS = 400
_RAY_STEP = 2  # Rows. The rays cost the most, and change slowly.
_BACKGROUND_PICTURES = 15
_COMPARISONS = {"motion": 10, "unusual": 20, "new": 20}  # The grey levels that count as a change.
_SMALLEST_SHAPE = 0.002  # Of the picture.
_NO_SHAPE_YET = (0.5, 0.1, 0.35, 0.65, 0.5, 0.1, 0.35, 0.65, 0.0)


class Thumbnails(NamedTuple):
    """These are all that the features need of one frame. Most frames have only the first."""

    tiny: Pixels
    fine: Pixels | None = None
    tints: Pixels | None = None

    @classmethod
    def of(cls, picture: Picture, is_row: bool) -> "Thumbnails":
        tiny = picture.small_plane(0, _TINY)
        if not is_row:
            return cls(tiny)
        tints = np.stack([picture.small_plane(plane, _COARSE) for plane in (1, 2)])
        return cls(tiny, picture.small_plane(0, _FINE), tints)

    def tobytes(self) -> bytes:
        return b"".join(each.tobytes() for each in self if each is not None)

    @classmethod
    def unpacked(cls, packed: bytes, are_rows: NDArray[np.bool_]) -> Iterator["Thumbnails"]:
        """Read the thumbnails of consecutive frames, which were laid end to end."""
        shapes, start = [(_TINY, _TINY), (_FINE, _FINE), (2, _COARSE, _COARSE)], 0
        for is_row in are_rows:
            parts: list[Any] = []
            for shape in shapes if is_row else shapes[:1]:
                parts.append(np.ndarray(shape, np.uint8, packed, start))
                start += parts[-1].size
            yield cls(*parts)


def row_frames(recording: Recording) -> NDArray[np.bool_]:
    """Return whether each frame stands for a row of the features, (frames,)."""
    stride = max(1, round(recording.frame_rate / ROWS_A_SECOND))
    stands_for_row = np.zeros(recording.frames, bool)
    stands_for_row[middle_frames(recording.frames, math.ceil(recording.frames / stride))] = True
    return stands_for_row


class VideoMeter:
    """The meter is shown each picture in turn, and holds thumbnails of one chunk at a time.

    It can be shown their thumbnails instead, if it is told the video's `scan`.
    """

    def __init__(self, recording: Recording, scan: Scan | None = None) -> None:
        self._stands_for_row = row_frames(recording)
        rows = int(self._stands_for_row.sum())
        chunks = math.ceil(rows / _CHUNK_ROWS)
        self._aspect = recording.width / recording.height
        # Chunks are of one length, so that the last is not too short to find a fan in.
        self._chunk_rows = _RAY_STEP * math.ceil(rows / chunks / _RAY_STEP)
        self._background_step = max(1, min(rows, self._chunk_rows) // _BACKGROUND_PICTURES)
        self._tiny: list[Pixels] = []
        self._fine: list[Pixels] = []
        self._tints: list[Pixels] = []
        self._backgrounds: list[Pixels] = []
        self._before: dict[str, Any] = {}
        self._parts: dict[str, list[Numbers]] = defaultdict(list)
        self._has_rays: bool | None = None
        self._search, self._scan = ScanSearch(recording), scan
        self._frames_seen = 0

    def add(self, picture: Picture) -> None:
        """Take the next picture."""
        self._search.see(picture)
        self.add_thumbnails(Thumbnails.of(picture, self._stands_for_row[self._frames_seen]))

    def add_thumbnails(self, thumbnails: Thumbnails) -> None:
        """Take the next picture's thumbnails."""
        self._tiny.append(thumbnails.tiny)
        if thumbnails.fine is not None and thumbnails.tints is not None:
            self._fine.append(thumbnails.fine)
            self._tints.extend(thumbnails.tints)
        self._frames_seen += 1
        if len(self._fine) == self._chunk_rows:
            self._measure_chunk()

    def blocks(self) -> dict[str, Block]:
        """Return the features, once all pictures were added."""
        self._measure_chunk()
        whole = {name: np.concatenate(parts) for name, parts in self._parts.items()}
        steps = whole.pop("steps")
        steps[0] = steps[min(1, len(steps) - 1)]
        around = np.pad(steps[:, 0], 1, "edge")
        whole["sudden"] = np.column_stack([steps, steps[:, 0] - np.fmax(around[:-2], around[2:])])
        shapes = [_hold_last(whole.pop(f"shape of {name}")) for name in _COMPARISONS]
        whole["movement"] = np.hstack([*shapes, whole.pop("flow")])
        return {name: Block(values.astype(np.float16)) for name, values in whole.items()}

    def _measure_chunk(self) -> None:
        measured, blanked = {}, (self._scan or self._search.scan).blanked
        if self._tiny:
            tiny = blanked(np.stack(self._tiny))
            measured["steps"] = _steps(tiny, self._earlier("tiny", tiny))
        if self._fine:
            fine = blanked(np.stack(self._fine))
            gray = _halve(fine)
            slopes = _slopes(gray)
            tints = blanked(np.stack(self._tints), 128).reshape(len(gray), 2, _COARSE, _COARSE)
            measured |= self._changes(gray, slopes)
            measured["look"] = _look(gray, slopes, tints)
            if self._has_rays is None:
                middle = len(gray) // 2
                self._has_rays = is_of_one_hue(_halve(gray[middle, None])[0], tints[middle])
            if self._has_rays:  # In other video they were found to do harm.
                measured["rays"] = ray_features(fine[::_RAY_STEP], self._aspect)
        for name, values in measured.items():
            self._parts[name].append(values.astype(np.float16))
        self._tiny, self._fine, self._tints = [], [], []

    def _changes(self, gray: Pixels, slopes: tuple[Any, Any]) -> dict[str, Numbers]:
        """Compare each picture with the one before, the usual one so far, and the first."""
        earlier = self._earlier("gray", gray)
        first = self._before.setdefault("first", gray[0].copy())
        references = earlier, self._background(gray), first
        measured, grids = {}, []
        for (name, least), reference in zip(_COMPARISONS.items(), references, strict=True):
            change = np.maximum(gray, reference) - np.minimum(gray, reference)
            grids.append(np.log1p(_grid(change)))
            measured[f"shape of {name}"] = _shape(change > least)
        flow = _flow(gray.astype(np.int16) - earlier, slopes)
        return measured | {"change": np.hstack(grids), "flow": flow}

    def _earlier(self, name: str, pictures: Pixels) -> Pixels:
        """Return the picture before each. The very first is compared with the second."""
        before = self._before.get(name, pictures[min(1, len(pictures) - 1)])
        self._before[name] = pictures[-1].copy()
        return np.concatenate([before[None], pictures[:-1]])

    def _background(self, gray: Pixels) -> Pixels:
        """Return the median of pictures spread over the recording up to the end of this chunk."""
        self._backgrounds += list(gray[:: self._background_step].copy())
        if len(self._backgrounds) > 2 * _BACKGROUND_PICTURES:
            self._backgrounds = self._backgrounds[::2]
            self._background_step *= 2
        return median_picture(self._backgrounds)


def _halve(pictures: NDArray[Any]) -> NDArray[Any]:
    """Average each square of four pixels. OpenCV is given all pictures as one tall picture."""
    count, size, _ = pictures.shape
    half = cv2.resize(pictures.reshape(-1, size), None, None, 0.5, 0.5, cv2.INTER_AREA)
    return half.reshape(count, size // 2, size // 2)


def _grid(pictures: NDArray[Any]) -> Numbers:
    """Return the mean of each cell of a coarse grid, (pictures, cells)."""
    count, size, _ = pictures.shape
    cell = size // _GRID
    rows = pictures.reshape(-1, cell, size).sum(axis=1, dtype=np.uint16).astype(np.float32)
    return (rows.reshape(-1, cell) @ np.full(cell, cell**-2, np.float32)).reshape(count, -1)


def _slopes(gray: Pixels) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
    """Return the difference between each pixel's neighbours, across and down. It is 0 at edges."""
    wide = gray.astype(np.int16)
    across, down = np.zeros_like(wide), np.zeros_like(wide)
    np.subtract(wide.ravel()[2:], wide.ravel()[:-2], out=across.ravel()[1:-1])
    across[..., [0, -1]] = 0
    np.subtract(wide[:, 2:], wide[:, :-2], out=down[:, 1:-1])
    return across, down


def _steps(tiny: Pixels, earlier: Pixels) -> Numbers:
    """Return the mean, largest and median change from the frame before, (frames, 3)."""
    change = np.sort(np.abs(tiny.astype(np.int32) - earlier).reshape(len(tiny), -1))
    return np.log1p(np.column_stack([change.mean(axis=1), change[:, -1], change[:, _TINY**2 // 2]]))


def _shape(changed: NDArray[np.bool_]) -> Numbers:
    """Say where the changed pixels lie, (pictures, 10).

    That is their middle, spread and ends, down and then across; how wide against how tall they
    are; and how many. Where there are too few to tell, all but the last are NaN.
    """
    counts, places = changed.view(np.uint8), (np.arange(_SIZE, dtype=np.float32) + 0.5) / _SIZE
    profiles = np.stack([np.einsum("nyx->ny", counts), counts.sum(axis=1, dtype=np.uint8)], axis=1)
    total = profiles[:, 0].sum(axis=1, dtype=np.float32)
    weights = profiles / np.maximum(total, 1)[:, None, None]
    middle = weights @ places
    spread = np.sqrt(np.maximum(weights @ places**2 - middle**2, 0))
    below = weights.cumsum(axis=2)
    ends = [(below >= share).argmax(axis=2) / _SIZE for share in (0.1, 0.9)]
    where = np.stack([middle, spread, *ends], axis=2).reshape(len(total), -1)
    where = np.column_stack([where, np.log((spread[:, 1] + 0.02) / (spread[:, 0] + 0.02))])
    where[total < _SMALLEST_SHAPE * _SIZE**2] = np.nan
    return np.column_stack([where, np.sqrt(total) / _SIZE])


def _hold_last(shapes: Numbers) -> Numbers:
    """Leave what has stopped moving where it was last seen, or will first be seen."""
    seen = ~np.isnan(shapes[:, 0])
    latest = np.maximum.accumulate(np.where(seen, np.arange(len(seen)), seen.argmax()))
    shapes[:, :-1] = shapes[latest, :-1] if seen.any() else _NO_SHAPE_YET
    return shapes


def _flow(step: NDArray[np.int16], slopes: tuple[Any, Any]) -> Numbers:
    """Return the one speed across, and the one down, that best explain a change, (pictures, 2)."""
    moved = np.flatnonzero(np.abs(step) > 4)
    total = partial(np.bincount, moved // _SIZE**2, minlength=len(step))
    change, speeds = step.take(moved), []
    for slope in slopes:
        own = slope.take(moved).astype(np.float64)
        speeds.append(-2 * total(change * own) / (total(own * own) + 8000))
    return np.arcsinh(3 * np.column_stack(speeds))


def _look(gray: Pixels, slopes: tuple[Any, Any], tints: Pixels) -> Numbers:
    """Return grids of brightness, edges and colour, and the whole picture's tone."""
    count, (across, down) = len(gray), slopes
    upright, level = (_grid(np.abs(slope)) / 2 for slope in slopes)
    rising, falling = (_grid(np.abs(slope)) / 8**0.5 for slope in (across + down, across - down))
    brightness, levels = _grid(gray), _halve(gray).reshape(count, -1).astype(np.float32)
    colours = _grid(tints.reshape(-1, _COARSE, _COARSE)).reshape(count, -1) - 128
    each_tint = tints.reshape(count, 2, -1)
    strongest = np.hstack([each_tint.min(axis=2), each_tint.max(axis=2)]) - np.float32(128)
    return np.column_stack(
        [
            brightness / 64,
            np.log1p((upright + level + rising + falling) / 4),
            2 * np.log((upright + 0.2) / (level + 0.2)),
            2 * np.log((rising + 0.2) / (falling + 0.2)),
            np.arcsinh(colours / 2.5),
            brightness.mean(axis=1) / 32,
            levels.std(axis=1) / 16,
            np.arcsinh(strongest / 5),
        ]
    )
