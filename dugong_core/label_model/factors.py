"""Claims of "any", as factors on the weight of a sequence of labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# Inference is exact while the spans that are open at once need no more tallies than this.
MOST_TALLIES = 64


@dataclass(frozen=True, eq=False)
class Factors:
    """Spans that multiply the weight of every label sequence which hits them. All are (spans,).

    A span is hit where its claimed class occurs inside it. Claiming 0 stands for any finding.
    """

    start: NDArray[np.int64]
    stop: NDArray[np.int64]
    claimed: NDArray[np.int64]
    log_ratio: NDArray[np.float64]

    @classmethod
    def joined(cls, *parts: "Factors") -> "Factors":
        """Lay factors end to end."""
        empty = np.zeros(0, np.int64)
        none = cls(empty, empty, empty, np.zeros(0))
        columns = zip(*(vars(part).values() for part in (none, *parts)), strict=True)
        return cls(*map(np.concatenate, columns))

    def __getitem__(self, chosen: NDArray | slice) -> "Factors":
        return Factors(*(values[chosen] for values in vars(self).values()))

    def merged(self) -> "Factors":
        """Return one factor for all that make the same claim on the same frames."""
        if len(self.start) < 2:
            return self
        ordered = self[np.lexsort((self.claimed, self.stop, self.start))]
        keys = np.stack([ordered.start, ordered.stop, ordered.claimed])
        new = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        start, stop, claimed = keys[:, new]
        return Factors(start, stop, claimed, np.add.reduceat(ordered.log_ratio, new))

    def crowded(self) -> NDArray[np.bool_]:
        """Mark the spans that lie where exact inference would need too many tallies."""
        edges = np.sort(np.append(self.start, self.stop))
        low, high = (np.searchsorted(edges, at, "right") - 1 for at in (self.start, self.stop))
        log_tallies = np.zeros(len(edges))
        for group in np.unique(self.claimed):
            chosen = (self.claimed == group).astype(float)
            opened = np.bincount(low, chosen, len(edges)) - np.bincount(high, chosen, len(edges))
            log_tallies += np.log1p(np.cumsum(opened))
        before = np.append(0, np.cumsum(log_tallies > np.log(MOST_TALLIES + 0.5)))
        return before[high] > before[low]


def claimed_by(vote: NDArray, classes: int) -> NDArray[np.int64]:
    """Return the class whose occurrence each vote is about. Of two classes, any finding is 1."""
    return np.maximum(vote, 0).astype(np.int64) * (classes > 2)
