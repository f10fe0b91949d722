"""Pictures from arrays of scanner values, for the DICOM, NIfTI and image formats."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from dugong_core.recordings.probe import check_picture
from dugong_core.recordings.recording import Picture, Pixels

EIGHT_BITS = (0.0, 255.0)


def square_size(width: int, height: int, pixel_aspect: float) -> tuple[int, int]:
    """Return the size with square pixels, given a pixel's width over its height.

    Nothing shrinks.

    >>> square_size(256, 120, 3 / 4)
    (256, 160)
    """
    if pixel_aspect > 1:
        width = round(width * pixel_aspect)
    elif pixel_aspect > 0:
        height = round(height / pixel_aspect)
    check_picture(width, height)
    return width, height


def value_range(arrays: Iterable[NDArray[Any]]) -> tuple[float, float]:
    """Return the lowest and highest finite value in a whole loop."""
    low, high = np.inf, -np.inf
    for array in arrays:
        finite = array[np.isfinite(array)] if array.dtype.kind == "f" else array
        if finite.size:
            low, high = min(low, float(finite.min())), max(high, float(finite.max()))
    return (low, high) if low <= high else EIGHT_BITS


def picture(
    stored: NDArray[Any],
    size: tuple[int, int],
    window: Sequence[float] = EIGHT_BITS,
    *,
    rescale: Sequence[float] = (1.0, 0.0),
    curve: Callable[[NDArray[Any]], NDArray[Any]] | None = None,
    inverted: bool = False,
) -> Picture:
    """Show a (height, width) or (height, width, 3) array at `size` (width, height).

    Args:
        window: The real values that show as black and as white.
        rescale: The slope and intercept that give real values from stored ones.
        curve: Maps real values to those that `window` applies to.
        inverted: The low end of the window is white.
    """
    (low, high), (slope, intercept) = window, rescale
    plain = stored.dtype == np.uint8 and (low, high, slope, intercept) == (0, 255, 1, 0)

    def real() -> NDArray[np.float32]:
        values = stored.astype(np.float32, order="C")
        return values if (slope, intercept) == (1, 0) else values * slope + intercept

    def shown() -> Pixels:
        if plain and not curve:
            return _resized(~stored if inverted else stored, size, cv2.INTER_LINEAR)
        values = curve(real()).astype(np.float32) if curve else real()
        values = low + high - values if inverted else values
        gain = 255 / ((high - low) or 1)
        levels = cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=cv2.CV_8U)
        return _resized(levels, size, cv2.INTER_LINEAR)

    if stored.ndim == 3:
        return Picture(pixels=shown)
    return Picture(gray=shown, values=lambda: _resized(real(), size, cv2.INTER_NEAREST_EXACT))


def _resized(array: NDArray[Any], size: tuple[int, int], method: int) -> NDArray[Any]:
    return array if array.shape[1::-1] == size else cv2.resize(array, size, interpolation=method)
