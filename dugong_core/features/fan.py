"""Features along and across the rays of an ultrasound picture's fan."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from dugong_core.recordings.recording import Pixels
from dugong_core.recordings.scan import RAYS, Fan, Numbers, find_fan

_BANDS = 3
_STREAK_DEPTHS, _STREAK_RAYS = 10, 5
_STILL_PICTURES = 15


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
    streak_mean = partial(_band_means, inside.reshape(-1, _STREAK_DEPTHS, RAYS).min(axis=1))

    ridges = moving - _filter(moving, np.full(_STREAK_RAYS, 1 / _STREAK_RAYS))
    streaks = ridges.reshape(len(pictures), -1, _STREAK_DEPTHS, RAYS).mean(axis=2)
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
    x, y, inside = fan.grid(size, aspect)
    straight = [
        cv2.remap(each, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE) for each in pictures
    ]
    return np.stack(straight), inside


def _filter(straight: Numbers, weights: Numbers) -> Any:
    """Weigh neighbouring rays."""
    return cv2.filter2D(straight.reshape(-1, RAYS), -1, weights[None]).reshape(straight.shape)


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
