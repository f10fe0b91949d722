"""The strength of lines in one direction: at an angle, or along or across a fan's rays.

A picture is smoothed along the direction, and each point is compared with those to either side.
The strength is the root mean square of how far the points stand out.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings import scan
from dugong_core.recordings.recording import Pixels
from dugong_core.recordings.scan import Fan, Numbers
from dugong_core.sources import pictures
from dugong_core.sources.pictures import Reading
from dugong_core.sources.region import Region, scan_in
from dugong_core.sources.views import Frame

LINE_SIDE = 64
_OFFSETS = np.arange(-4, 5, dtype=np.float32)
_LENGTH, _WIDTH = 3.0, 1.5  # Standard deviations, in pixels.
_FAINTEST_SHOWN = 2.0  # Grey levels.
_SHOWN_SIDE = 256


def at_angle(frame: Frame, region: Region | None, degrees: float, *, dark: bool) -> Reading:
    """Measure bright or `dark` lines that rise to the right by so many degrees."""
    gray = _coarse(frame, region)
    ridges = np.maximum(pictures.opencv().filter2D(gray, -1, _kernel(degrees, dark)), 0)
    strength = _root_mean_square(ridges, pictures.mask_of(ridges, region))
    return Reading(strength, lambda: pictures.scaled(ridges, _FAINTEST_SHOWN))


def in_fan(frame: Frame, region: Region | None, *, along: bool) -> Reading:
    """Measure bright lines along the fan's rays, or across. A region outside the fan has NaN."""
    found = scan_in(frame)
    fan = region.fan if region and region.fan else found.fan
    kernels = (_RIDGE, _SMOOTH) if along else (_SMOOTH, _RIDGE)
    straight = _straight(frame, fan, found.aspect)
    ridges = np.maximum(pictures.opencv().sepFilter2D(straight, -1, *kernels), 0)
    chosen = _chosen(region, fan, found.aspect)

    def response() -> NDArray[Any]:
        sizes = pictures.scaled(ridges * (chosen > 0), _FAINTEST_SHOWN)
        return pictures.crop(_bent(sizes, fan, found.aspect), region)

    return Reading(_root_mean_square(ridges, chosen), response)


def _bell(offsets: Numbers, spread: float) -> Numbers:
    return np.exp(-((offsets / spread) ** 2) / 2)


def _unit(weights: Numbers) -> Numbers:
    return (weights / np.abs(weights).sum()).astype(np.float32)


def _ridge(across: Numbers, along: Numbers) -> Numbers:
    """Return weights that compare a line with its two sides, and give 0 on an even ground."""
    bell = _bell(across, _WIDTH) * _bell(along, _LENGTH)
    return _unit(bell * (np.average(across**2, weights=bell) - across**2))


_SMOOTH, _RIDGE = _unit(_bell(_OFFSETS, _LENGTH)), _ridge(_OFFSETS, 0 * _OFFSETS)


@lru_cache(maxsize=64)
def _kernel(degrees: float, dark: bool) -> Numbers:
    if not math.isfinite(degrees):
        raise DugongError("The angle of lines is a number of degrees, such as 90 for upright ones.")
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    right, up = _OFFSETS, -_OFFSETS[:, None]
    along, across = right * cos + up * sin, up * cos - right * sin
    return -_ridge(across, along) if dark else _ridge(across, along)


@pictures.shared
def _coarse(frame: Frame, region: Region | None) -> Numbers:
    if region is None:
        width, height = frame._session.recording.width, frame._session.recording.height
        size = [max(1, round(LINE_SIDE * side / max(width, height))) for side in (width, height)]
        return pictures.opencv().resize(pictures.thumbnail(frame), size).astype(np.float32)
    gray = region.crop(frame.gray)
    return pictures.resize(gray, pictures.fit(gray, LINE_SIDE)).astype(np.float32)


@pictures.shared
def _straight(frame: Frame, fan: Fan, aspect: float) -> Numbers:
    """Return the fan with its rays as columns; (depths, rays)."""
    cv2, (x, y, _) = pictures.opencv(), _grid(fan, aspect)
    gray = pictures.thumbnail(frame).astype(np.float32)
    return cv2.remap(gray, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


@lru_cache(maxsize=16)
def _grid(fan: Fan, aspect: float) -> tuple[Numbers, Numbers, NDArray[np.bool_]]:
    return fan.grid(scan.SIDE, aspect)


@lru_cache(maxsize=64)
def _chosen(region: Region | None, fan: Fan, aspect: float) -> Pixels:
    """Return 255 for the points of the straightened fan that lie in the picture and the region."""
    cv2, (x, y, inside) = pictures.opencv(), _grid(fan, aspect)
    whole = np.zeros((scan.SIDE, scan.SIDE), np.uint8)
    part = pictures.crop(whole, region)
    mask = pictures.mask_of(part, region)
    part[:] = 255 if mask is None else mask
    return cv2.remap(whole, x, y, cv2.INTER_NEAREST) * inside


def _bent(straight: Numbers, fan: Fan, aspect: float) -> Numbers:
    """Put a straightened fan back on a square copy of the picture."""
    places = (np.arange(_SHOWN_SIDE) + 0.5) / _SHOWN_SIDE
    shares = fan.shares(places * aspect, places[:, None])
    x, y = (
        ((share - grid[0]) / (grid[1] - grid[0])).astype(np.float32)
        for share, grid in zip(shares, (scan.GRID_ACROSS, scan.GRID_DEPTHS), strict=True)
    )
    cv2 = pictures.opencv()
    return cv2.remap(straight, x, y, cv2.INTER_LINEAR)


def _root_mean_square(ridges: Numbers, mask: Pixels | None) -> float:
    cv2 = pictures.opencv()
    points = ridges.size if mask is None else cv2.countNonZero(mask)
    return cv2.norm(ridges, cv2.NORM_L2, mask) / math.sqrt(points) if points else math.nan
