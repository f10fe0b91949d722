"""The scanned part of an ultrasound picture, and features along and across its rays.

A scan with no fan is a rectangle whose rays run straight down.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dugong_core.recordings.recording import Pixels

Numbers = NDArray[np.floating]

_DEPTHS, _RAYS, _BANDS = 60, 64, 3
_STREAK_DEPTHS, _STREAK_RAYS = 10, 5
_STILL_PICTURES = 15
_ROUNDED_ROWS = 3  # At the fan's top, where its outline says little.
_NARROWEST = 0.01  # Radians. A rectangle is a fan whose apex is far away.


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


def find_fan(pictures: Pixels, aspect: float) -> Fan:
    """Fit a fan to what is lit in (pictures, size, size), whose true width is `aspect` heights."""
    size = pictures.shape[1]
    lit = _scanned_pixels(pictures)
    rows = np.flatnonzero(lit.any(axis=1))
    left = lit[rows].argmax(axis=1) * aspect / size
    right = (size - lit[rows, ::-1].argmax(axis=1)) * aspect / size
    # A shadow can hide one side, and then the other opens wider.
    slope = max(_opening(side * size / aspect) for side in (-left, right)) * aspect
    half_angle = max(math.atan(slope), _NARROWEST)
    top = min(_ROUNDED_ROWS, len(rows) - 1)
    apex_x = (left[top] + right[top]) / 2
    apex_y = (rows[top] + 0.5) / size - (right[top] - left[top]) / 2 / math.tan(half_angle)
    down, across = np.nonzero(lit)
    down, across = (down + 0.5) / size - apex_y, (across + 0.5) * aspect / size - apex_x
    distances = np.hypot(down, across)
    return Fan(apex_x, apex_y, half_angle, *np.quantile(distances, (0.005, 0.995)).tolist())


def one_hue_share(gray: Pixels, tints: Pixels) -> float:
    """Return the share of pixels whose colour follows from their brightness, as in a scan.

    Args:
        gray, tints: (size, size) and (2, size, size).
    """
    levels, following = gray // 8, 0
    for level in np.unique(levels):
        own = tints[:, levels == level].astype(np.int16)
        usual = np.sort(own)[:, own.shape[1] // 2, None]
        following += int((np.abs(own - usual).max(axis=0) <= 2).sum())
    return following / gray.size


def _opening(side: Numbers) -> float:
    """Return the pixels a row by which a side moves out near the top, until the picture cuts it."""
    near = side[: len(side) // 4 + 1]
    end = int(np.argmax(near >= near.max() - 1))
    rows = np.arange(_ROUNDED_ROWS, end + 1)
    return float(np.polyfit(rows, near[rows], 1)[0]) if len(rows) > 5 else 0.0


def _scanned_pixels(pictures: Pixels) -> NDArray[np.bool_]:
    """Outline the largest area that is ever lit, without the captions and marks around it."""
    size = pictures.shape[1]
    brightest = pictures.max(axis=0)
    darkest = np.partition(brightest.ravel(), size)[size]
    lit = (brightest > min(darkest, 40) + 2).view(np.uint8)
    solid: Any = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    outlines, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = max(outlines, key=cv2.contourArea, default=None)
    if largest is None or cv2.contourArea(largest) < size**2 / 20:
        return np.ones((size, size), bool)
    return cv2.fillConvexPoly(np.zeros_like(lit), cv2.convexHull(largest), (1,)) > 0


def median_picture(pictures: Sequence[Pixels] | Pixels) -> Pixels:
    """Return each pixel's median over a few pictures."""
    in_order = list(pictures)
    for done in range(len(in_order) // 2 + 1):  # NumPy sorts many short rows far more slowly.
        for place in range(len(in_order) - 1 - done):
            pair = in_order[place], in_order[place + 1]
            in_order[place : place + 2] = np.minimum(*pair), np.maximum(*pair)
    return in_order[(len(in_order) - 1) // 2]


def ray_features(pictures: Pixels, aspect: float) -> Numbers:
    """Measure near, middle and far parts of the fan: (pictures, 15).

    Of the whole picture, that is brightness and the lines that cross the rays, as A-lines do. Of
    what moves, it is change across against along the rays, and how far narrow streaks run along
    them and are bright, as B-lines are. Taking away what stands still removes the ribs' shadows.
    """
    straight, inside = _straighten(pictures, aspect, find_fan(pictures, aspect))
    still = median_picture(straight[:: math.ceil(len(straight) / _STILL_PICTURES)])
    whole = straight.astype(np.float32)
    moving = whole - still.astype(np.float32)
    inside[:, [0, -1]] = False
    mean = partial(_band_means, inside)
    streak_mean = partial(_band_means, inside.reshape(-1, _STREAK_DEPTHS, _RAYS).min(axis=1))

    ridges = moving - _filter(moving, np.full(_STREAK_RAYS, 1 / _STREAK_RAYS))
    streaks = ridges.reshape(len(pictures), -1, _STREAK_DEPTHS, _RAYS).mean(axis=2)
    power, cubes = streak_mean(streaks * streaks), streaks * streaks * streaks
    speckle = np.maximum(mean(ridges * ridges) - power, 0)
    across = mean(np.square(_filter(moving, np.array([-1, -1, 0, 1, 1]) / 6)))
    return np.hstack(
        [
            np.log1p(mean(whole)),
            np.log(_change_along(whole, inside) + 0.01),
            np.log((across + 0.01) / (_change_along(moving, inside) + 0.01)),
            np.log((streak_mean(np.maximum(cubes, 0)) ** (2 / 3) + 0.005) / (speckle + 0.01)),
            np.arcsinh(streak_mean(cubes) / (power + 0.01) ** 1.5),
        ]
    )


def _straighten(pictures: Pixels, aspect: float, fan: Fan) -> tuple[Pixels, NDArray[np.bool_]]:
    """Return (pictures, depths, rays), and which of those points are inside the picture."""
    size = pictures.shape[1]
    angles = 0.9 * fan.half_angle * np.linspace(-1, 1, _RAYS)
    distances = np.linspace(fan.near, fan.far, _DEPTHS + 3)[2:-1, None]
    x = ((fan.x + distances * np.sin(angles)) * size / aspect - 0.5).astype(np.float32)
    y = ((fan.y + distances * np.cos(angles)) * size - 0.5).astype(np.float32)
    straight = [
        cv2.remap(each, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE) for each in pictures
    ]
    return np.stack(straight), (np.minimum(x, y) >= 0) & (np.maximum(x, y) <= size - 1)


def _filter(straight: Numbers, weights: Numbers) -> Any:
    """Weigh neighbouring rays."""
    return cv2.filter2D(straight.reshape(-1, _RAYS), -1, weights[None]).reshape(straight.shape)


def _change_along(straight: Numbers, inside: NDArray[np.bool_]) -> Numbers:
    """Return the mean squared slope along the rays in each band."""
    smooth = _filter(straight, np.full(3, 1 / 6))
    slope = np.zeros_like(smooth)
    np.subtract(smooth[:, 2:], smooth[:, :-2], out=slope[:, 1:-1])
    return _band_means(inside, np.square(slope, out=slope))


def _band_means(inside: NDArray[np.bool_], straight: Numbers) -> Numbers:
    """Average the points that are `inside`, in each band of depth: (pictures, bands)."""
    weights = inside.reshape(_BANDS, -1).astype(np.float32)
    sums = np.vecdot(straight.reshape(len(straight), _BANDS, -1), weights)
    return sums / np.maximum(weights.sum(axis=1), 1)
