"""The scanned area of an ultrasound picture and its fan, for regions, features and end models.

A scan with no fan is a rectangle whose rays run straight down.
"""

import math
from collections.abc import Iterable
from contextlib import closing
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.recordings.reading import read_frames
from dugong_core.recordings.recording import Picture, Pixels, Recording

Numbers = NDArray[np.floating]
Mask = NDArray[np.bool_]

SIDE = 128
"""Scans are found in square thumbnails of this many pixels."""

DEPTHS, RAYS = 60, 64
GRID_DEPTHS, GRID_ACROSS = np.linspace(0, 1, DEPTHS + 3)[2:-1], np.linspace(0.05, 0.95, RAYS)

_TINT_SIDE = 32
_ROUNDED_ROWS = 3  # At the fan's top, where its outline says little.
_NARROWEST = 0.01  # Radians. A rectangle is a fan whose apex is far away.
_MOST_BLANK_PICTURES = 30
_ANGLE_DOUBT = 1.1
_SUREST_HALF_ANGLE = 0.2  # Radians. A narrower shape could as well be a lit doorway.
_SMALLEST_AREA = 0.05  # Of the picture.
_BRIGHTEST_GROUND, _GROUND_NOISE, _MARK_CONTRAST = 40, 8, 40  # Grey levels.
_MARGIN = np.ones((5, 5), np.uint8)
_THICKER_THAN_A_BANNER = np.ones((17, 17), np.uint8)


class Fan(NamedTuple):
    """A fan is measured in picture heights, from the top left. Its middle ray runs straight down.

    Attributes:
        x, y: Where its rays meet.
        half_angle: In radians.
        near, far: How far from that point its rays start and end.
    """

    x: float
    y: float
    half_angle: float
    near: float
    far: float

    def places(self, across: ArrayLike, depth: ArrayLike) -> tuple[Numbers, Numbers]:
        """Return x and y of points that lie at these shares of the fan's width and depth."""
        angles = self.half_angle * (2 * np.asarray(across) - 1)
        distances = self.near + (self.far - self.near) * np.asarray(depth)
        return self.x + distances * np.sin(angles), self.y + distances * np.cos(angles)

    def shares(self, x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
        """Return the shares of the fan's width and depth; the inverse of `places`."""
        across = (np.arctan2(x - self.x, y - self.y) / self.half_angle + 1) / 2
        return across, (np.hypot(x - self.x, y - self.y) - self.near) / (self.far - self.near)

    def grid(self, size: int, aspect: float) -> tuple[Numbers, Numbers, Mask]:
        """Return the points that straighten the fan, clear of its edges; each (DEPTHS, RAYS).

        They are x and y in the pixels of a square thumbnail, and whether each is in the picture.
        """
        x, y = self.places(GRID_ACROSS, GRID_DEPTHS[:, None])
        x, y = (x * size / aspect - 0.5).astype(np.float32), (y * size - 0.5).astype(np.float32)
        return x, y, (np.minimum(x, y) >= 0) & (np.maximum(x, y) <= size - 1)


class Scan:
    """A scan says which part of a picture was scanned. In ordinary video, all of it was.

    Args:
        aspect: The picture's width, in heights.

    Attributes:
        is_found: Whether the picture shows a scanned area on an empty ground.
    """

    def __init__(self, picture: Picture, aspect: float) -> None:
        self.aspect, self._gray = aspect, picture.small_plane(0, SIDE)
        lit = _lit(self._gray)
        area = _largest_area(lit)
        is_speckled = (np.diff(self._gray, axis=0) != 0)[area[1:]].mean() > 0.5
        self._area = area if is_speckled else np.ones_like(area)
        self.is_blank = np.count_nonzero(lit) < _SMALLEST_AREA * lit.size
        self.is_found = self._looks_scanned()
        if self.is_found:
            planes = np.stack([picture.small_plane(plane, _TINT_SIDE) for plane in range(3)])
            self.is_found = is_of_one_hue(planes[0], planes[1:])

    @cached_property
    def fan(self) -> Fan:
        return _fit_fan(self._area, self.aspect)

    @cached_property
    def box(self) -> tuple[float, ...]:
        """Return (left, top, right, bottom) around the area, in shares of the picture."""
        if not self.is_found:
            return 0.0, 0.0, 1.0, 1.0
        whole = self._area | self._beam[0]
        rows, columns = (np.flatnonzero(whole.any(axis)).tolist() for axis in (1, 0))
        return tuple(edge / SIDE for edge in (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1))

    def blanked(self, thumbnails: Pixels, level: int | None = None) -> Pixels:
        """Paint over what lies outside the area in (pictures, size, size, ...), such as captions.

        The paint is the ground's own grey level, unless `level` is given.
        """
        if not self.is_found:
            return thumbnails
        import cv2

        size = thumbnails.shape[1]
        touched = cv2.resize(self._surround, (size, size), interpolation=cv2.INTER_AREA)
        hidden = (touched > 0).reshape(size, size, *[1] * (thumbnails.ndim - 3))
        paint = np.uint8(self._ground if level is None else level)
        return thumbnails & (~hidden * np.uint8(255)) | (hidden * paint)

    @cached_property
    def _ground(self) -> int:
        return int(np.median(self._gray[~self._area]))

    @cached_property
    def _beam(self) -> tuple[Mask, Mask]:
        """Return the pixels in the fan, and those below it that its rays might reach."""
        places = (np.arange(SIDE, dtype=np.float32) + 0.5) / SIDE
        across, depth = self.fan.shares(places * self.aspect, places[:, None])
        aside = np.where(depth >= 0, np.abs(2 * across - 1), np.inf)
        return (aside <= 1) & (depth <= 1), (aside <= _ANGLE_DOUBT) & (depth > 1)

    @cached_property
    def _surround(self) -> Numbers:
        """Return 1 on what is hidden: all outside the area, but for any second picture.

        Only the marks in it count where the dark may light up later. That is in a fan's depths, and
        all around a rectangle, which may be no scan at all.
        """
        import cv2

        def widened(mask: Mask) -> Mask:
            return cv2.dilate(mask.view(np.uint8), _MARGIN) > 0

        fan, reached = self._beam
        lit = self._gray > self._ground + _GROUND_NOISE
        pictures = cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_OPEN, _THICKER_THAN_A_BANNER) > 0
        outside = ~widened(self._area | fan | pictures)
        sharp = cv2.morphologyEx(self._gray, cv2.MORPH_GRADIENT, _MARGIN[:3, :3]) > _MARK_CONTRAST
        is_fan = self.fan.half_angle > _SUREST_HALF_ANGLE
        hidden = ~widened(reached) if is_fan else lit & ~widened(reached)
        return (outside & (hidden | widened(sharp & outside))).astype(np.float32)

    def _looks_scanned(self) -> bool:
        """Say whether the area is on an empty ground, and shaped like its fan."""
        gray, area = self._gray, self._area
        if not 0.1 < area.mean() < 0.97 or self._ground > _BRIGHTEST_GROUND:
            return False
        is_alone = (gray[~area] < self._ground + _GROUND_NOISE).mean() > 0.8
        return bool(is_alone and self._is_fan_shaped())

    def _is_fan_shaped(self) -> bool:
        """Say whether the area is mostly its fan, with a straight side. A round slice has none."""
        area, fan = self._area, self._beam[0]
        x, y, inside = (each[:, [0, -1]] for each in self.fan.grid(SIDE, self.aspect))
        rows, columns = (each.round().astype(int).clip(0, SIDE - 1) for each in (y, x))
        has_side = ((area[rows, columns] & inside).sum(axis=0) > 0.85 * inside.sum(axis=0)).any()
        return bool(has_side and (area & fan).sum() > 0.75 * (area | fan).sum())


class ScanSearch:
    """The search is shown a video's pictures in turn, and takes the first that is not blank."""

    scan: Scan

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._tries_left = _MOST_BLANK_PICTURES

    def see(self, picture: Picture) -> bool:
        """Take the next picture, and say whether `scan` is settled."""
        if self._tries_left:
            self.scan = Scan(picture, self._recording.width / self._recording.height)
            self._tries_left = self._tries_left - 1 if self.scan.is_blank else 0
        return not self._tries_left


_known: WeakKeyDictionary[Recording, Scan] = WeakKeyDictionary()


def scan_of(recording: Recording, pictures: Iterable[Picture] | None = None) -> Scan:
    """Find the scanned area in a video's first picture that is not blank.

    Args:
        pictures: The video's own from its start, where they are being decoded anyway.
    """
    if recording not in _known:
        if pictures is None:
            decoder: Any = read_frames(recording)
            with closing(decoder):
                return scan_of(recording, decoder)
        search = ScanSearch(recording)
        next((picture for picture in pictures if search.see(picture)), None)
        _known[recording] = search.scan
    return _known[recording]


def find_fan(pictures: Pixels, aspect: float) -> Fan:
    """Fit a fan to what is lit in (pictures, size, size), whose true width is `aspect` heights."""
    return _fit_fan(_largest_area(_lit(pictures.max(axis=0))), aspect)


def is_of_one_hue(gray: Pixels, tints: Pixels) -> bool:
    """Say whether most pixels' colour follows from their brightness, as in a scan.

    Args:
        gray, tints: (size, size) and (2, size, size).
    """
    levels, following = gray // 8, 0
    for level in np.unique(levels):
        own = tints[:, levels == level].astype(np.int16)
        usual = np.sort(own)[:, own.shape[1] // 2, None]
        following += int((np.abs(own - usual).max(axis=0) <= 2).sum())
    return following > 0.8 * gray.size


def _lit(gray: Pixels) -> Mask:
    darkest = np.partition(gray.ravel(), len(gray))[len(gray)]
    return gray > min(darkest, _BRIGHTEST_GROUND) + 2


def _largest_area(lit: Mask) -> Mask:
    """Outline the largest area that is lit, without the captions and marks around it."""
    import cv2

    solid: Any = cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    outlines, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = max(outlines, key=cv2.contourArea, default=None)
    if largest is None or cv2.contourArea(largest) < _SMALLEST_AREA * lit.size:
        return np.ones_like(lit)
    return cv2.fillConvexPoly(np.zeros_like(solid), cv2.convexHull(largest), (1,)) > 0


def _fit_fan(area: Mask, aspect: float) -> Fan:
    size = len(area)
    rows = np.flatnonzero(area.any(axis=1))
    left = area[rows].argmax(axis=1) * aspect / size
    right = (size - area[rows, ::-1].argmax(axis=1)) * aspect / size
    # A shadow can hide one side, and then the other opens wider.
    slope = max(_opening(side * size / aspect) for side in (-left, right)) * aspect
    half_angle = max(math.atan(slope), _NARROWEST)
    top = min(_ROUNDED_ROWS, len(rows) - 1)
    apex_x = float(left[top] + right[top]) / 2
    apex_y = float((rows[top] + 0.5) / size - (right[top] - left[top]) / 2 / math.tan(half_angle))
    y, x = np.nonzero(area)
    down, across = (y + 0.5) / size - apex_y, (x + 0.5) * aspect / size - apex_x
    distances = np.hypot(down, across)
    return Fan(apex_x, apex_y, half_angle, *np.quantile(distances, (0.005, 0.995)).tolist())


def _opening(side: Numbers) -> float:
    """Return the pixels a row by which a side moves out near the top, until the picture cuts it."""
    near = side[: len(side) // 4 + 1]
    end = int(np.argmax(near >= near.max() - 1))
    rows = np.arange(_ROUNDED_ROWS, end + 1)
    return float(np.polyfit(rows, near[rows], 1)[0]) if len(rows) > 5 else 0.0
