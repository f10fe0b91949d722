"""Taking back what a source said about frames for which its sensor has no samples."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dugong_core.sources.reports import Resolution

Row = tuple[int, int, int]
"""(start, stop, vote)."""


def outside_gaps(rows: list[Row], gaps: NDArray[np.bool_], resolution: Resolution) -> Iterator[Row]:
    """A comparison with NaN is false, so a no that reaches into a gap may be only the gap's doing.

    A window then loses its vote. A span can be of any length, so it keeps the parts outside.

    >>> gaps = np.array([False, True, False, False])
    >>> list(outside_gaps([(0, 4, 0), (0, 2, 1), (1, 2, 1)], gaps, "span"))
    [(0, 1, 0), (2, 4, 0), (0, 2, 1)]
    """
    for start, stop, vote in rows:
        sampled = ~gaps[start:stop]
        if not sampled.any():
            continue
        if vote != 0 or sampled.all() or resolution == "recording":
            yield start, stop, vote
        elif resolution == "span":
            edges = start + np.flatnonzero(np.diff(sampled, prepend=False, append=False))
            yield from ((first, last, vote) for first, last in edges.reshape(-1, 2).tolist())
