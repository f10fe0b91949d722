"""Where the moving part of a picture lies, for a camera that stands still."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.recordings.recording import Pixels, shrink
from dugong_core.sources import curves, pictures
from dugong_core.sources.pictures import Reading
from dugong_core.sources.region import Region
from dugong_core.sources.views import Frame, Window

_SIDE = 64
_LEAST_CHANGE = 12  # Grey levels.
_FEWEST_PIXELS = 12
_ABOVE_TOP = 0.1  # The share of moving pixels that lie above the top, so that strays do not count.
_PACE_SECONDS = 0.3
_WHOLE = Region(0, 0, 1, 1)


class Mover(NamedTuple):
    """The mover is what changed since the frame before. Its numbers are NaN where too little did.

    Attributes:
        changed: (_SIDE, _SIDE) over the region's box.
        x, y, top: Its middle and its top, in shares of the picture from the top left.
        shape: Its width over its height.
    """

    changed: Pixels
    x: float = math.nan
    y: float = math.nan
    top: float = math.nan
    shape: float = math.nan


def reading(frame: Frame, region: Region | None, track: str) -> Reading:
    """Read one field of the mover. The response is its pixels, and a mark at its top or middle."""
    mover, box = _mover(frame, region), region or _WHOLE

    def place(share: float, low: float, high: float) -> int:
        return min(int(_SIDE * (share - low) / (high - low)), _SIDE - 1)

    def response() -> NDArray[Any]:
        shown = mover.changed / 400
        if track != "shape" and not math.isnan(mover.x):
            shown[place(mover.top if track == "top" else mover.y, box.top, box.bottom)] = 1
            if track != "top":
                shown[:, place(mover.x, box.left, box.right)] = 1
        return shown

    return Reading(getattr(mover, track), response)


def pace(recording: Window, places: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a place's change a second. What is not seen to move has no speed."""
    if len(recording) < 2:
        return np.zeros(len(recording))
    steady = curves.smoothed(recording, places, _PACE_SECONDS)
    return np.nan_to_num(np.gradient(steady, recording.times))


@pictures.shared
def _mover(frame: Frame, region: Region | None) -> Mover:
    cv2 = pictures.opencv()
    earlier = _coarse(frame.previous or frame, region)
    change = cv2.absdiff(_coarse(frame, region), earlier)
    changed = cv2.threshold(change, _LEAST_CHANGE, 255, cv2.THRESH_BINARY)[1]
    if (mask := pictures.mask_of(changed, region)) is not None:
        changed &= mask
    if cv2.countNonZero(changed) < _FEWEST_PIXELS:
        return Mover(changed)
    points = cv2.findNonZero(changed).reshape(-1, 1, 2)  # They come row by row.
    ([x], [y]), ([wide], [tall]) = (each.tolist() for each in cv2.meanStdDev(points))
    top = points.item(int(_ABOVE_TOP * len(points)), 0, 1)
    box, recording = region or _WHOLE, frame._session.recording
    across, down = (box.right - box.left) / _SIDE, (box.bottom - box.top) / _SIDE
    return Mover(
        changed,
        box.left + across * (x + 0.5),
        box.top + down * (y + 0.5),
        box.top + down * (top + 0.5),
        (wide + 0.5) * across * recording.width / ((tall + 0.5) * down * recording.height),
    )


@pictures.shared
def _coarse(frame: Frame, region: Region | None) -> Pixels:
    """Return the region as a small square. The last halving evens out a camera's noise."""
    fine = shrink(region.crop(frame.gray), 2 * _SIDE) if region else pictures.thumbnail(frame)
    cv2 = pictures.opencv()
    return cv2.resize(fine, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
