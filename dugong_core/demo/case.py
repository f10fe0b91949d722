"""What every generator hands back."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class GeneratedRecording:
    """Each generator hands back this account of the recording that it wrote.

    Attributes:
        name: Its file's name, which says nothing of the truth.
        truth: (frames,) whether the finding was simulated on each frame.
        details: Its row of the report table: the patient, and what sources may read.
    """

    name: str
    truth: NDArray[np.bool_]
    details: Mapping[str, str]
