"""Measurements of pictures, on OpenCV. What two of them need is derived once a frame.

Those that depend on scale work on the region shrunk to at most `SIDE` pixels each way, so one
threshold suits recordings of different sizes.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dugong_core.recordings.recording import Pixels
from dugong_core.sources.region import Region
from dugong_core.sources.views import Frame

SIDE = 256
COLOUR_SIDE = 128
FLOW_SIDE = 64
HUES = {
    "red": (340, 20),
    "orange": (20, 45),
    "yellow": (45, 70),
    "green": (70, 160),
    "cyan": (160, 200),
    "blue": (200, 265),
    "purple": (265, 340),
}
"""In degrees."""

_LEAST_SATURATION, _LEAST_VALUE = 77, 51
_LEAST_FLOW_SIDE = 32
_BINS = 32

Derived = TypeVar("Derived")


class Blob(NamedTuple):
    area: float
    perimeter: float
    eccentricity: float


@cache
def _opencv() -> Any:
    """Import OpenCV late, since the app lists the signals without measuring any."""
    import cv2

    return cv2


def _shared(derive: Callable[..., Derived]) -> Callable[..., Derived]:
    """Keep the result with the frame's picture."""

    @wraps(derive)
    def shared(frame: Frame, *settings: Any) -> Derived:
        derived, key = frame._session.inputs.decoded(frame.index).derived, (derive, settings)
        if key not in derived:
            derived[key] = derive(frame, *settings)
        return derived[key]

    return shared


def mean(frame: Frame, region: Region | None) -> float:
    gray = _crop(frame.gray, region)
    return _opencv().mean(gray, _mask(gray, region))[0]


def spread(frame: Frame, region: Region | None) -> float:
    gray = _crop(frame.gray, region)
    return _opencv().meanStdDev(gray, mask=_mask(gray, region))[1].item()


def change(frame: Frame, before: Frame, region: Region | None) -> float:
    earlier, gray = _crop(before.gray, region), _crop(frame.gray, region)
    cv2, mask = _opencv(), _mask(gray, region)
    return cv2.norm(gray, earlier, cv2.NORM_L1, mask) / _pixels(gray, mask)


def colour_share(frame: Frame, region: Region | None, colour: str) -> float:
    cv2, hsv = _opencv(), _hsv(frame, region)

    def between(low: float, high: float) -> Pixels:  # OpenCV counts hue in steps of 2 degrees.
        least, most = math.ceil(low / 2), math.ceil(high / 2) - 1
        return cv2.inRange(hsv, (least, _LEAST_SATURATION, _LEAST_VALUE), (most, 255, 255))

    low, high = HUES.get(colour, (0, 360))
    return _share(
        between(low, high) if low < high else between(low, 360) | between(0, high), region
    )


def speed(frame: Frame, before: Frame, region: Region | None, direction: str) -> float:
    flow = _flow(frame, before.index, region)
    if direction == "any":
        moved = np.abs(flow.view(np.complex64)[..., 0])
    else:
        along = flow[..., int(direction in ("up", "down"))]
        moved = np.maximum(-along if direction in ("up", "left") else along, 0)
    seconds = frame.time - before.time
    return _opencv().mean(moved, _mask(moved, region))[0] / seconds if seconds > 0 else 0.0


def sharpness(frame: Frame, region: Region | None) -> float:
    cv2, gray = _opencv(), _small(frame, region)
    return cv2.meanStdDev(cv2.Laplacian(gray, cv2.CV_16S), mask=_mask(gray, region))[1].item() ** 2


def edge_share(frame: Frame, region: Region | None) -> float:
    return _share(_opencv().Canny(_small(frame, region), 50, 150), region)


@_shared
def histogram(frame: Frame, region: Region | None) -> NDArray[np.float32]:
    gray = _small(frame, region)
    counts = _opencv().calcHist([gray], [0], _mask(gray, region), [_BINS], [0, 256])
    return counts / counts.sum()


@_shared
def largest_blob(frame: Frame, region: Region | None, threshold: float | None, dark: bool) -> Blob:
    """Measure the largest blob, with its holes. All three numbers are 0 where there is none."""
    cv2, gray = _opencv(), _small(frame, region)
    mask = _mask(gray, region)
    if threshold is None:
        inside = gray if mask is None else gray[mask > 0]
        if inside.min() == inside.max():
            return Blob(0.0, 0.0, 0.0)
        threshold = cv2.threshold(inside, 0, 255, cv2.THRESH_OTSU)[0]
    chosen = cv2.threshold(
        gray, threshold, 255, cv2.THRESH_BINARY_INV if dark else cv2.THRESH_BINARY
    )[1]
    chosen = chosen if mask is None else chosen & mask
    outlines = cv2.findContours(chosen, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not outlines:
        return Blob(0.0, 0.0, 0.0)
    outline = max(outlines, key=cv2.contourArea)
    moments = cv2.moments(outline)
    total = moments["mu20"] + moments["mu02"]
    difference = math.hypot(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
    return Blob(
        moments["m00"] / _pixels(gray, mask),
        cv2.arcLength(outline, True) / math.sqrt(gray.size),
        math.sqrt(2 * difference / (total + difference)) if total > 0 else 0.0,
    )


@_shared
def _small(frame: Frame, region: Region | None) -> Pixels:
    gray = _crop(frame.gray, region)
    return _resize(gray, _fit(gray, SIDE))


def _resize(gray: Pixels, size: tuple[int, int]) -> Pixels:
    """Shrink by halving first, which averages every pixel and is far quicker than one step."""
    cv2 = _opencv()
    while gray.shape[1] >= 2 * size[0] and gray.shape[0] >= 2 * size[1]:
        height, width = gray.shape[0] // 2, gray.shape[1] // 2
        gray = cv2.resize(
            gray[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA
        )
    return cv2.resize(gray, size, interpolation=cv2.INTER_LINEAR)


@_shared
def _tiny(frame: Frame, region: Region | None) -> Pixels:
    gray = _small(frame, region)
    width, height = (max(side, _LEAST_FLOW_SIDE) for side in _fit(gray, FLOW_SIDE))
    return _resize(gray, (width, height))


@_shared
def _hsv(frame: Frame, region: Region | None) -> Pixels:
    cv2, pixels = _opencv(), _crop(frame.pixels, region)
    sample = cv2.resize(pixels, _fit(pixels, COLOUR_SIDE), interpolation=cv2.INTER_NEAREST)
    return cv2.cvtColor(sample, cv2.COLOR_RGB2HSV)


@_shared
def _flow(frame: Frame, before: int, region: Region | None) -> NDArray[np.float32]:
    """Return how far each point moved right and down, in picture heights; (height, width, 2)."""
    earlier, gray = _tiny(frame.recording[before], region), _tiny(frame, region)
    flow = _flow_finder(gray.shape).calc(earlier, gray, None)
    height, width = np.divide(_crop(frame.gray, region).shape, gray.shape) / frame.gray.shape[0]
    return _opencv().multiply(flow, (width, height, 0, 0))


@lru_cache(maxsize=16)
def _flow_finder(shape: tuple[int, int]) -> Any:
    """Return a dense inverse search. Each size has its own, as it adapts to its first."""
    cv2 = _opencv()
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(0)
    return finder


def _crop(picture: Pixels, region: Region | None) -> Pixels:
    return region.crop(picture) if region else picture


def _fit(picture: Pixels, side: int) -> tuple[int, int]:
    height, width = picture.shape[:2]
    scale = min(1, side / max(height, width))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _mask(picture: NDArray[Any], region: Region | None) -> Pixels | None:
    return _oval(*picture.shape[:2]) if region and region.oval else None


@lru_cache(maxsize=64)
def _oval(height: int, width: int) -> Pixels:
    down, across = ((np.arange(size) + 0.5) * 2 / size - 1 for size in (height, width))
    return (down[:, None] ** 2 + across**2 <= 1) * np.uint8(255)


def _pixels(picture: Pixels, mask: Pixels | None) -> int:
    return picture.size if mask is None else _opencv().countNonZero(mask)


def _share(chosen: Pixels, region: Region | None) -> float:
    return _opencv().mean(chosen, _mask(chosen, region))[0] / 255
