"""What every generator hands back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Case:
    """One generated recording.

    Attributes:
        name: Its file's name, which says nothing of the truth.
        truth: (frames,) whether the finding was simulated on each frame.
        details: Its row of the report table: the patient, and what sources may read.
    """

    name: str
    truth: NDArray[np.bool_]
    details: Mapping[str, str]

    def runs(self) -> Iterator[tuple[int, int, bool]]:
        """(start, stop, truth) of each stretch, covering every frame."""
        edges = [0, *(np.flatnonzero(np.diff(self.truth)) + 1).tolist(), len(self.truth)]
        for start, stop in pairwise(edges):
            yield start, stop, bool(self.truth[start])
