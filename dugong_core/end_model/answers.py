"""What an end model says of one recording. This needs no torch."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dugong_core.files import replacing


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

    def save(self, path: Path) -> None:
        """Keep the answer in a cache, in a file whose name ends in .npz."""
        with replacing(path, durable=False) as partial:
            np.savez(partial, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """Return what `save` kept, or None if that is not there or was cut short."""
        try:
            with path.open("rb") as file, np.load(file) as saved:
                whole, reason = float(saved["recording_probability"]), str(saved["reason"])
                return cls(saved["probabilities"], whole, saved["unlike"], reason)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None

    def refusal(self, name: str) -> str:
        """Say how much of the recording of this name got no answer, and why."""
        share = self.unlike.mean()
        part = name if share == 1 else f"{np.clip(share, 0.01, 0.99):.0%} of {name}"
        return f"{part} is unlike what the model learned from, and got no answer: {self.reason}."
