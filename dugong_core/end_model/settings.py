"""What goes into training, what is reported while it runs, and the network's clock.

Recordings differ in frame rate, so a network works on steps of one fixed length in seconds. Step k
stands for the frame that is showing in the middle of it. At a recording's own rate, they
are the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.layout import marked_spans
from dugong_core.errors import DugongError
from dugong_core.recordings.recording import Kind, Recording

Loss = Literal["frames", "recordings"]
ModelChoice = Literal["best", "quick", "network"]

PRETRAINED_ENCODERS = ("facebook/dinov2-small", "microsoft/resnet-50")
HIGHEST_RATE = 60.0
SLOW_RATE = 10.0
LONG_EPISODE_SECONDS = 1.5


@dataclass(frozen=True, eq=False)
class Example:
    """An example is a recording and what the network should say about it.

    Attributes:
        probabilities: (frames, classes).
        weights: (frames,) how much each frame counts. A frame of weight 0 is only context.
        by_expert: (frames,) where an expert set the label. Those are also scored by themselves.
    """

    recording: Recording
    probabilities: NDArray[np.floating]
    weights: NDArray[np.floating]
    by_expert: NDArray[np.bool_] | None = None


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
        scanned_only: In ultrasound, hide what lies outside the scanned area, such as captions.
        model: Which to train. "best" trains both, and keeps the better on left-out patients.
        ordered: The classes are a score, and each grade gets a threshold.
    """

    encoder: str | None = None
    loss: Loss = "frames"
    passes: int | None = None
    picture_size: int = 96
    mirror: bool = False
    rate: float | None = None
    seed: int = 0
    device: str | None = None
    scanned_only: bool = True
    model: ModelChoice = "best"
    ordered: bool = False

    def __post_init__(self) -> None:
        if self.model not in get_args(ModelChoice):
            raise DugongError(f"The model is 'best', 'quick' or 'network', not {self.model!r}.")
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
        held_out_loss: On left-out patients. None in the last rounds, which learn from everybody.
        seconds: Spent on this round, of which `reading_seconds` went on fetching data.
    """

    number: int
    planned: int
    loss: float
    held_out_loss: float | None
    seconds: float
    reading_seconds: float


def models_for(kind: Kind, settings: Settings) -> tuple[str, ...]:
    """Return which of "quick" and "network" these settings train, on recordings of this kind."""
    needs_network = kind == "note" or settings.encoder or not settings.scanned_only
    if settings.model == "quick" and needs_network:
        raise DugongError(
            "The quick model takes no notes, no pretrained encoder and no whole ultrasound "
            "pictures. Train the network for those."
        )
    if settings.model != "best":
        return (settings.model,)
    return ("network",) if needs_network else ("quick", "network")


def step_count(recording: Recording, rate: float) -> int:
    return max(1, round(recording.duration * rate))


def step_frames(recording: Recording, rate: float) -> NDArray[np.intp]:
    """Return the frame that each step stands for; (steps,)."""
    middles = (np.arange(step_count(recording, rate)) + 0.5) / rate
    return np.searchsorted(recording.times, middles, side="right") - 1


def onto_frames(values: NDArray[np.floating], recording: Recording, rate: float) -> NDArray:
    """Interpolate (steps, classes) to (frames, classes)."""
    steps = (np.arange(len(values)) + 0.5) / rate
    frames = (recording.times + np.append(recording.times[1:], recording.duration)) / 2
    return np.stack([np.interp(frames, steps, column) for column in values.T], axis=1)


def choose_rate(examples: Sequence[Example]) -> float:
    """Return the recordings' usual rate; for video of a finding that lasts seconds, a slower one.

    There are only these two answers, so that cached features outlive a change of labels.
    """
    usual = float(np.median([example.recording.frame_rate for example in examples]))
    if examples[0].recording.kind != "video":
        return float(f"{usual:.6g}")
    usual = min(float(f"{usual:.2g}"), HIGHEST_RATE)
    lengths = np.concatenate([_episode_seconds(example) for example in examples])
    slow = usual_length(lengths) >= LONG_EPISODE_SECONDS
    return min(usual, SLOW_RATE) if slow else usual


def usual_length(lengths: NDArray) -> float:
    """Return the median of episodes' lengths over their time, which flicker hardly moves.

    >>> usual_length(np.array([1, 1, 1, 1, 20, 30]))
    30.0
    """
    ordered = np.sort(np.append(lengths, 0))
    return float(ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)])


def _episode_seconds(example: Example) -> NDArray[np.float64]:
    """Return the episodes' lengths, leaving out any that fills its recording."""
    found = (example.probabilities[:, 0] < 0.5) & (example.weights > 0)
    if found.all():
        return np.empty(0)
    edges = marked_spans(found)
    seconds = np.append(example.recording.times, example.recording.duration)[edges]
    return seconds[:, 1] - seconds[:, 0]
