"""What reading a recording gives: pictures, samples, tokens and cues."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.recordings.recording import Span

Pixels = NDArray[np.uint8]


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a contiguous view that cannot be written, since all sources share it."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


class Picture:
    """A picture is one upright frame with square pixels. Each form is made when first asked for.

    A reader gives at least one of `pixels` and `gray`, and the other follows from it.
    """

    def __init__(
        self,
        *,
        pixels: Callable[[], Pixels] | None = None,
        gray: Callable[[], Pixels] | None = None,
        values: Callable[[], NDArray[Any]] | None = None,
    ) -> None:
        self._pixels, self._gray, self._values = pixels, gray, values

    @cached_property
    def pixels(self) -> Pixels:
        """Return red, green and blue, 0 to 255; (height, width, 3)."""
        if self._pixels:
            return read_only(self._pixels())
        import cv2

        return read_only(cv2.cvtColor(self.gray, cv2.COLOR_GRAY2RGB))

    @cached_property
    def gray(self) -> Pixels:
        """Return brightness, 0 to 255; (height, width)."""
        if self._gray:
            return read_only(self._gray())
        import cv2

        return read_only(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY))

    @cached_property
    def values(self) -> NDArray[np.float32]:
        """Return the scanner's own numbers, or `gray` where the file has no others; (height,
        width).
        """
        values = self._values() if self._values else self.gray
        return read_only(values.astype(np.float32, copy=False))


@dataclass(frozen=True, eq=False)
class Samples:
    """The samples hold a sensor's readings.

    Attributes:
        times: (samples,) seconds on the recording's clock.
        values: (samples, channels), NaN where a cell is empty.
        rate: Samples a second, outside gaps.
        bounds: (frames + 1,) frame i is rows `bounds[i]:bounds[i + 1]`. A frame in a gap has no
            rows, and is missing input.
    """

    times: NDArray[np.float64]
    values: NDArray[np.float32]
    channels: tuple[str, ...]
    rate: float
    bounds: NDArray[np.intp]


class Token(NamedTuple):
    """A token is a word, number or punctuation mark: characters `[start, stop)` of its note."""

    text: str
    start: int
    stop: int


class Note(NamedTuple):
    """A note is a text whose frames are its tokens."""

    text: str
    tokens: tuple[Token, ...]


class Cue(NamedTuple):
    """A cue is one caption of a transcript, and the frames during which it shows."""

    span: Span
    text: str
    start_s: float
    stop_s: float
