"""A part of the picture."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings.recording import Pixels, read_only
from dugong_core.recordings.scan import Fan, Scan
from dugong_core.sources.views import Frame, Window

Point = tuple[float, float]
Within = Literal["picture", "scan", "fan"]

LINE_WIDTH = 0.02
_SMALLEST = 0.001
_POINTS_A_SIDE = 12
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Region:
    """A region is a box, or the oval inside it, in shares of the upright picture from its top left
    corner.

    Shares keep a region in the same place in recordings of any size.

    >>> Region(0.5, 0, 1, 0.5).crop(np.arange(16).reshape(4, 4)).tolist()
    [[2, 3], [6, 7]]

    Attributes:
        points: A polygon's corners, which the box encloses. See `polygon` and `line`.
        within: What the shares are of: the "picture"; the box around each recording's scanned area,
            "scan"; or its "fan", across the rays and down their depth.
        fan: (x, y, half_angle, near, far) in picture heights and radians, in place of the fan that
            is found in each recording.
    """

    left: float
    top: float
    right: float
    bottom: float
    oval: bool = False
    points: tuple[Point, ...] = ()
    within: Within = "picture"
    fan: Fan | None = None

    def __post_init__(self) -> None:
        for side in ("left", "top", "right", "bottom"):
            object.__setattr__(self, side, float(getattr(self, side)))
        if not (0 <= self.left < self.right <= 1 and 0 <= self.top < self.bottom <= 1):
            raise DugongError(
                "A Region is (left, top, right, bottom) in shares of the picture, from 0 to 1, "
                "with left below right and top below bottom: Region(0.2, 0.1, 0.8, 0.5)."
            )
        if self.within not in ("picture", "scan", "fan"):
            raise DugongError(
                f'A Region is within "picture", "scan" or "fan", not {self.within!r}.'
            )
        if self.fan is not None:
            object.__setattr__(self, "fan", _checked_fan(self.fan))

    @classmethod
    def polygon(cls, *corners: Point, within: Within = "picture") -> Self:
        """Return the region inside three or more (x, y) corners."""
        points = _checked_points(corners)
        if len(points) < 3:
            raise DugongError("A polygon needs three corners or more. For two, use Region.line.")
        return cls(*box_around(points), points=points, within=within)

    @classmethod
    def line(cls, start: Point, end: Point, within: Within = "picture") -> Self:
        """Return a strip between two (x, y) points, a fiftieth of the picture wide."""
        first, last = np.array(_checked_points((start, end)))
        angle = math.atan2(*(last - first))
        aside = LINE_WIDTH / 2 * np.array([math.cos(angle), -math.sin(angle)])
        corners = np.clip([first - aside, last - aside, last + aside, first + aside], 0, 1)
        return cls.polygon(*corners.tolist(), within=within)

    def on(self, part: Frame | Window) -> "Region":
        """Return the region in shares of the picture, for the recording of a frame or window."""
        return self if self.within == "picture" else self.placed(scan_in(part))

    def placed(self, scan: Scan) -> "Region":
        """Return the region in shares of the picture in which `scan` was found."""
        return _placed(self, scan)

    def crop(self, picture: NDArray[Any]) -> NDArray[Any]:
        """Return the box around the region, at least one pixel each way."""
        if self.within != "picture":
            raise DugongError(
                "This region follows the scanned area, so say in which recording: "
                "region.on(frame).crop(frame.gray)."
            )
        height, width = picture.shape[:2]
        return picture[_cut(self.top, self.bottom, height), _cut(self.left, self.right, width)]

    def mask(self, cropped: NDArray[Any]) -> Pixels | None:
        """Return 255 where a crop, at any scale, is inside the region. A box needs no mask."""
        return _mask(self, *cropped.shape[:2]) if self.oval or self.points else None


def scan_in(part: Frame | Window) -> Scan:
    """Return the scanned area of the recording that a frame or a window belongs to."""
    return part._session.inputs.scan()


def box_around(points: tuple[Point, ...]) -> tuple[float, float, float, float]:
    """Return (left, top, right, bottom) around points, with some width and height."""
    low = np.minimum(np.min(points, axis=0), 1 - _SMALLEST)
    high = np.clip(np.max(points, axis=0), low + _SMALLEST, 1)
    return (*low.tolist(), *high.tolist())


@lru_cache(maxsize=64)
def _placed(region: Region, scan: Scan) -> Region:
    if region.within == "picture":
        return region
    if region.within == "scan":
        corner, size = np.array(scan.box[:2]), np.subtract(scan.box[2:], scan.box[:2])
        box = [(region.left, region.top), (region.right, region.bottom)]
        moved = _as_points(corner + size * np.array(region.points or box))
        points = moved if region.points else ()
        return Region(*box_around(moved), region.oval, points, fan=region.fan)
    x, y = (region.fan or scan.fan).places(*_outline(region).T)
    outline = _as_points(np.column_stack([x / scan.aspect, y]))
    return replace(Region.polygon(*outline), fan=region.fan)


def _outline(region: Region) -> NDArray[np.float64]:
    """Return points all around a region, close enough together to be bent; (points, 2)."""
    low, high = np.array([region.left, region.top]), np.array([region.right, region.bottom])
    if region.oval:
        angles = np.linspace(0, 2 * np.pi, 4 * _POINTS_A_SIDE, endpoint=False)
        return low + (high - low) * (1 + np.column_stack([np.cos(angles), np.sin(angles)])) / 2
    corners = np.array(region.points or [low, (high[0], low[1]), high, (low[0], high[1])])
    sides = np.linspace(corners, np.roll(corners, -1, 0), _POINTS_A_SIDE, endpoint=False, axis=1)
    return sides.reshape(-1, 2)


def _as_points(array: NDArray[np.float64]) -> tuple[Point, ...]:
    return tuple((x, y) for x, y in array.clip(0, 1).tolist())


@lru_cache(maxsize=64)
def _mask(region: Region, height: int, width: int) -> Pixels:
    if not region.points:
        down, across = ((np.arange(size) + 0.5) * 2 / size - 1 for size in (height, width))
        return read_only((down[:, None] ** 2 + across**2 <= 1) * np.uint8(255))
    import cv2

    size = np.array([region.right - region.left, region.bottom - region.top])
    shares = (np.array(region.points) - (region.left, region.top)) / size
    corners = (shares * (width - 1, height - 1) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
    mask = np.zeros((height, width), np.uint8)
    cv2.fillPoly(mask, [corners], (255,), shift=_SUBPIXEL_BITS)
    return read_only(mask)


def _checked_points(corners: Any) -> tuple[Point, ...]:
    try:
        points = tuple((float(x), float(y)) for x, y in corners)
    except (TypeError, ValueError):
        points = ((math.nan, math.nan),)
    if not all(0 <= share <= 1 for point in points for share in point):
        raise DugongError(
            "Give each point as (x, y) in shares of the picture, from 0 to 1: "
            "Region.polygon((0.2, 0.1), (0.8, 0.1), (0.5, 0.9))."
        )
    return points


def _checked_fan(numbers: Any) -> Fan:
    try:
        fan = Fan(*map(float, numbers))
    except (TypeError, ValueError):
        fan = Fan(0, 0, 0, 0, 0)
    if not (np.isfinite(fan).all() and 0 < fan.half_angle < math.pi and 0 <= fan.near < fan.far):
        raise DugongError(
            "A fan is (x, y, half_angle, near, far): where its rays meet and how far from there "
            "they start and end, in picture heights, with the angle in radians and above 0."
        )
    return fan


def _cut(low: float, high: float, size: int) -> slice:
    start = min(round(low * size), size - 1)
    return slice(start, max(round(high * size), start + 1))
