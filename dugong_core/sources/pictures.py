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

from dugong_core.recordings import scan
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
_FEWEST_COPIED_PIXELS = 64 * 64

Derived = TypeVar("Derived")


class Reading(NamedTuple):
    """A reading is a signal's number on one frame, and a way to see what it came from.

    Attributes:
        response: Gives how strongly each part of the region's box counted, from 0 to 1, at any
            size. None where the picture itself shows that.
    """

    value: float
    response: Callable[[], NDArray[Any]] | None = None


class Blob(NamedTuple):
    area: float = 0.0
    perimeter: float = 0.0
    eccentricity: float = 0.0
    response: Callable[[], NDArray[Any]] = lambda: np.zeros((1, 1))


@cache
def opencv() -> Any:
    """Import OpenCV late, since the app lists the signals without measuring any."""
    import cv2

    return cv2


def shared(derive: Callable[..., Derived]) -> Callable[..., Derived]:
    """Keep the result with the frame's picture."""

    @wraps(derive)
    def shared(frame: Frame, *settings: Any) -> Derived:
        derived, key = frame._session.inputs.decoded(frame.index).derived, (derive, settings)
        if key not in derived:
            derived[key] = derive(frame, *settings)
        return derived[key]

    return shared


def to_read(frame: Frame, region: Region | None, *, fine: bool) -> Frame:
    """Return the frame in a large video's working copy, unless the region needs the original.

    That is decided by the video's size and the region, and never by what is in the cache.

    Args:
        fine: The signal looks at detail, so the copy must have all `SIDE` pixels across the region.
    """
    inputs = frame._session.inputs
    if inputs.copy_size and _suits_copy(inputs.copy_size, region, fine):
        return inputs.in_copy(frame.index)
    return frame


@lru_cache(maxsize=256)
def _suits_copy(size: tuple[int, int], region: Region | None, fine: bool) -> bool:
    part = crop(np.empty(size[::-1], np.uint8), region)
    is_large = _pixels(part, mask_of(part, region)) >= _FEWEST_COPIED_PIXELS
    return is_large and (max(part.shape) >= SIDE or not fine)


def mean(frame: Frame, region: Region | None) -> float:
    gray = crop(frame.gray, region)
    cv2, mask = opencv(), mask_of(gray, region)
    if mask is None:
        return cv2.mean(gray)[0]
    return cv2.sumElems(gray & mask)[0] / _pixels(gray, mask)  # OpenCV's own masking is far slower.


def spread(frame: Frame, region: Region | None) -> float:
    gray = crop(frame.gray, region)
    return opencv().meanStdDev(gray, mask=mask_of(gray, region))[1].item()


def change(frame: Frame, before: Frame, region: Region | None) -> Reading:
    earlier, gray = crop(before.gray, region), crop(frame.gray, region)
    cv2, mask = opencv(), mask_of(gray, region)
    level = cv2.norm(gray, earlier, cv2.NORM_L1, mask) / _pixels(gray, mask)
    return Reading(level, lambda: scaled(cv2.absdiff(gray, earlier), 10))


def colour_share(frame: Frame, region: Region | None, colour: str) -> Reading:
    cv2, hsv = opencv(), _hsv(frame, region)

    def between(low: float, high: float) -> Pixels:  # OpenCV counts hue in steps of 2 degrees.
        least, most = math.ceil(low / 2), math.ceil(high / 2) - 1
        return cv2.inRange(hsv, (least, _LEAST_SATURATION, _LEAST_VALUE), (most, 255, 255))

    low, high = HUES.get(colour, (0, 360))
    return _share(
        between(low, high) if low < high else between(low, 360) | between(0, high), region
    )


def speed(frame: Frame, before: Frame, region: Region | None, direction: str) -> Reading:
    flow = _flow(frame, before.index, region)
    if direction == "any":
        moved = np.abs(flow.view(np.complex64)[..., 0])
    else:
        along = flow[..., int(direction in ("up", "down"))]
        moved = np.maximum(-along if direction in ("up", "left") else along, 0)
    seconds = frame.time - before.time
    level = opencv().mean(moved, mask_of(moved, region))[0] / seconds if seconds > 0 else 0.0
    return Reading(level, lambda: scaled(moved, 0.005))


def sharpness(frame: Frame, region: Region | None) -> Reading:
    cv2, gray = opencv(), small(frame, region)
    bends = cv2.Laplacian(gray, cv2.CV_16S)
    variance = cv2.meanStdDev(bends, mask=mask_of(gray, region))[1].item() ** 2
    return Reading(variance, lambda: scaled(bends, 20))


def edge_share(frame: Frame, region: Region | None) -> Reading:
    return _share(opencv().Canny(small(frame, region), 50, 150), region)


@shared
def histogram(frame: Frame, region: Region | None) -> NDArray[np.float32]:
    gray = small(frame, region)
    counts = opencv().calcHist([gray], [0], mask_of(gray, region), [_BINS], [0, 256])
    return counts / counts.sum()


@shared
def largest_blob(frame: Frame, region: Region | None, threshold: float | None, dark: bool) -> Blob:
    """Measure the largest blob, with its holes. All three numbers are 0 where there is none."""
    cv2, gray = opencv(), small(frame, region)
    mask = mask_of(gray, region)
    if threshold is None:
        inside = gray if mask is None else gray[mask > 0]
        if inside.min() == inside.max():
            return Blob()
        threshold = cv2.threshold(inside, 0, 255, cv2.THRESH_OTSU)[0]
    chosen = cv2.threshold(
        gray, threshold, 255, cv2.THRESH_BINARY_INV if dark else cv2.THRESH_BINARY
    )[1]
    chosen = chosen if mask is None else chosen & mask
    outlines = cv2.findContours(chosen, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not outlines:
        return Blob()
    outline = max(outlines, key=cv2.contourArea)
    moments = cv2.moments(outline)
    total = moments["mu20"] + moments["mu02"]
    difference = math.hypot(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
    return Blob(
        moments["m00"] / _pixels(gray, mask),
        cv2.arcLength(outline, True) / math.sqrt(gray.size),
        math.sqrt(2 * difference / (total + difference)) if total > 0 else 0.0,
        lambda: cv2.drawContours(np.zeros_like(gray), [outline], 0, 1, cv2.FILLED),
    )


def scaled(response: NDArray[Any], least: float) -> NDArray[Any]:
    """Scale a response's size so that its strongest hundredth, or else `least`, comes to 1."""
    sizes = np.abs(response.astype(np.float32))
    return sizes / max(float(np.quantile(sizes, 0.99)), least)


@shared
def thumbnail(frame: Frame) -> Pixels:
    """Return the whole picture as a small square, which spares making it grey at full size."""
    return frame._session.inputs.decoded(frame.index).picture.small_plane(0, scan.SIDE)


@shared
def small(frame: Frame, region: Region | None) -> Pixels:
    gray = crop(frame.gray, region)
    return resize(gray, fit(gray, SIDE))


def resize(gray: Pixels, size: tuple[int, int]) -> Pixels:
    """Shrink by halving first, which averages every pixel and is far quicker than one step."""
    cv2 = opencv()
    while gray.shape[1] >= 2 * size[0] and gray.shape[0] >= 2 * size[1]:
        height, width = gray.shape[0] // 2, gray.shape[1] // 2
        gray = cv2.resize(
            gray[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA
        )
    return cv2.resize(gray, size, interpolation=cv2.INTER_LINEAR)


@shared
def _tiny(frame: Frame, region: Region | None) -> Pixels:
    gray = small(frame, region)
    width, height = (max(side, _LEAST_FLOW_SIDE) for side in fit(gray, FLOW_SIDE))
    return resize(gray, (width, height))


@shared
def _hsv(frame: Frame, region: Region | None) -> Pixels:
    cv2, pixels = opencv(), crop(frame.pixels, region)
    sample = cv2.resize(pixels, fit(pixels, COLOUR_SIDE), interpolation=cv2.INTER_NEAREST)
    return cv2.cvtColor(sample, cv2.COLOR_RGB2HSV)


@shared
def _flow(frame: Frame, before: int, region: Region | None) -> NDArray[np.float32]:
    """Return how far each point moved right and down, in picture heights; (height, width, 2)."""
    earlier, gray = _tiny(frame.recording[before], region), _tiny(frame, region)
    flow = _flow_finder(gray.shape).calc(earlier, gray, None)
    height, width = np.divide(crop(frame.gray, region).shape, gray.shape) / frame.gray.shape[0]
    return opencv().multiply(flow, (width, height, 0, 0))


@lru_cache(maxsize=16)
def _flow_finder(shape: tuple[int, int]) -> Any:
    """Return a dense inverse search. Each size has its own, as it adapts to its first."""
    cv2 = opencv()
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(0)
    return finder


def crop(picture: NDArray[Any], region: Region | None) -> NDArray[Any]:
    return region.crop(picture) if region else picture


def fit(picture: Pixels, side: int) -> tuple[int, int]:
    height, width = picture.shape[:2]
    scale = min(1, side / max(height, width))
    return max(1, round(width * scale)), max(1, round(height * scale))


def mask_of(picture: NDArray[Any], region: Region | None) -> Pixels | None:
    return region.mask(picture) if region else None


def _pixels(picture: Pixels, mask: Pixels | None) -> int:
    return picture.size if mask is None else opencv().countNonZero(mask)


def _share(chosen: Pixels, region: Region | None) -> Reading:
    return Reading(opencv().mean(chosen, mask_of(chosen, region))[0] / 255, lambda: chosen / 255)
