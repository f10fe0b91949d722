"""Numbers that were measured along recordings, and that depend on no label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.data.layout import Layout
from dugong_core.errors import DugongError


@dataclass(frozen=True, eq=False)
class Features:
    """Features come in named blocks, each of which counts about as much as any other.

    Attributes:
        blocks: for each name, one (rows, width) array a recording. The rows are spread evenly over
            the recording's frames, so a slow quantity needs fewer rows than there are frames. A
            recording that lacks the block has no rows, and NaN marks a single missing value.
        appearance: the blocks that say how a scene looks or how a sensor sits. They can tell
            patients apart, so the learner also tries doing without them.
    """

    blocks: Mapping[str, Sequence[NDArray]] = field(default_factory=dict)
    appearance: frozenset[str] = frozenset()

    @classmethod
    def of(cls, layout: Layout, features: "Features | ArrayLike | None") -> "Features":
        """Check features against a layout. A plain (frames, width) array becomes one block.

        >>> [part.shape for part in Features.of(Layout.of([2, 1]), [4, 5, 6]).blocks["features"]]
        [(2, 1), (1, 1)]
        """
        if features is None:
            return cls()
        if isinstance(features, Features):
            if any(len(block) != len(layout.lengths) for block in features.blocks.values()):
                raise DugongError("The features and the votes are of different recordings.")
            return features
        advice = f"Give numbers, in one row for each of the {layout.frames} frames."
        try:
            values = np.asarray(features, np.float64 if np.ndim(features) == 1 else None)
            values = values if values.dtype.kind == "f" else values.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise DugongError(f"The features are not a table of numbers. {advice}") from error
        if values.ndim not in (1, 2) or len(values) != layout.frames:
            raise DugongError(f"The features have shape {values.shape}. {advice}")
        return cls({"features": layout.split(values if values.ndim == 2 else values[:, None])})

    def select(self, recording_indices: Sequence[int] | NDArray[np.int64]) -> "Features":
        """Return the features of these recordings, in the order given."""
        blocks = {
            name: [block[index] for index in recording_indices]
            for name, block in self.blocks.items()
        }
        return Features(blocks, self.appearance)
