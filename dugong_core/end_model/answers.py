"""What an end model says of one recording. This needs no torch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Answer:
    """An answer holds a model's probabilities, and says where it gave none.

    Attributes:
        probabilities: (frames, classes). A frame in a gap, or an unlike one, has no finding.
        recording_probability: That the answered frames hold a finding.
        unlike: (frames,) which got no answer, for being unlike the training data.
        reason: How most of those are unlike it, as a clause. Empty if there are none.
    """

    probabilities: NDArray[np.float32]
    recording_probability: float
    unlike: NDArray[np.bool_]
    reason: str = ""

    def refusal(self, name: str) -> str:
        """Say how much of the recording of this name got no answer, and why."""
        share = self.unlike.mean()
        part = name if share == 1 else f"{np.clip(share, 0.01, 0.99):.0%} of {name}"
        return f"{part} is unlike what the model learned from, and got no answer: {self.reason}."
