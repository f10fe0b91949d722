"""A part of the picture."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from dugong_core.errors import DugongError


@dataclass(frozen=True)
class Region:
    """A region is a box, or the oval inside it, in shares of the upright picture from its top left
    corner.

    Shares keep a region in the same place in recordings of any size.

    >>> import numpy as np
    >>> Region(0.5, 0, 1, 0.5).crop(np.arange(16).reshape(4, 4)).tolist()
    [[2, 3], [6, 7]]
    """

    left: float
    top: float
    right: float
    bottom: float
    oval: bool = False

    def __post_init__(self) -> None:
        for side in ("left", "top", "right", "bottom"):
            object.__setattr__(self, side, float(getattr(self, side)))
        if not (0 <= self.left < self.right <= 1 and 0 <= self.top < self.bottom <= 1):
            raise DugongError(
                "A Region is (left, top, right, bottom) in shares of the picture, from 0 to 1, "
                "with left below right and top below bottom: Region(0.2, 0.1, 0.8, 0.5)."
            )

    def crop(self, picture: NDArray[Any]) -> NDArray[Any]:
        """Return the box around the region, at least one pixel each way."""
        height, width = picture.shape[:2]
        return picture[_cut(self.top, self.bottom, height), _cut(self.left, self.right, width)]


def _cut(low: float, high: float, size: int) -> slice:
    start = min(round(low * size), size - 1)
    return slice(start, max(round(high * size), start + 1))
