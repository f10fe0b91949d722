"""What goes into training, and what is reported while it runs."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings.recording import Recording

Loss = Literal["frames", "recordings"]

PRETRAINED_ENCODERS = ("facebook/dinov2-small", "microsoft/resnet-50")


@dataclass(frozen=True, eq=False)
class Example:
    """An example is a recording and what the network should say about it.

    Attributes:
        probabilities: (frames, classes).
        weights: (frames,) how much each frame counts. A frame of weight 0 is only context.
    """

    recording: Recording
    probabilities: NDArray[np.floating]
    weights: NDArray[np.floating]


@dataclass(frozen=True)
class Settings:
    """The settings say how to train.

    Attributes:
        encoder: A pretrained picture encoder's name on Hugging Face, or its folder. None trains
            Dugong's own small network, which downloads nothing.
        loss: Whether the network answers for each frame or once for the whole recording.
        passes: How often the network sees each frame, unless it stops improving sooner. None
            takes what suits the kind of recording.
        picture_size: Side in pixels of the square that Dugong's own network scales video to.
        mirror: Also train on video flipped left to right. Wrong where the side matters.
        rate: Pictures a second that the network sees. None chooses it from the labels.
        device: A torch device. None takes a GPU where there is one.
    """

    encoder: str | None = None
    loss: Loss = "frames"
    passes: int | None = None
    picture_size: int = 96
    mirror: bool = False
    rate: float | None = None
    seed: int = 0
    device: str | None = None

    def __post_init__(self) -> None:
        if self.loss not in ("frames", "recordings"):
            raise DugongError(f"The loss is 'frames' or 'recordings', not {self.loss!r}.")
        if self.passes is not None and self.passes < 1:
            raise DugongError(f"Training needs at least 1 pass, not {self.passes}.")
        if not 32 <= self.picture_size <= 512:
            raise DugongError(f"The picture size is 32 to 512 pixels, not {self.picture_size}.")
        if self.rate is not None and not 0 < self.rate <= 1000:
            raise DugongError(f"The rate is above 0 and at most 1000 a second, not {self.rate}.")
        if not 0 <= self.seed < 2**32:
            raise DugongError(f"The seed is a whole number from 0 to {2**32 - 1}, not {self.seed}.")


@dataclass(frozen=True)
class Round:
    """A round is one point of the learning curves.

    Attributes:
        number: Counted from 1, of `planned`.
        held_out_loss: On data kept from training. None where there is too little to keep any.
        seconds: Spent on this round, of which `reading_seconds` went on fetching data.
    """

    number: int
    planned: int
    loss: float
    held_out_loss: float | None
    seconds: float
    reading_seconds: float
