"""A trained end model, and how it labels a recording."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any, Self, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dugong_core.data.labels import reaches
from dugong_core.end_model.answers import Answer
from dugong_core.end_model.false_alarms import FalseAlarms
from dugong_core.end_model.model_file import LONE, only_model, read_models, write_models
from dugong_core.end_model.network import Network, pool, sliding
from dugong_core.end_model.reading import SharedReading
from dugong_core.end_model.settings import Loss, Round, onto_frames, step_count, step_frames
from dugong_core.end_model.usual import Usual
from dugong_core.errors import DugongError
from dugong_core.recordings import Recording, gap_frames

HEAD_STEPS = 4096
ANYTHING = Usual({})


@dataclass(frozen=True, eq=False)
class EndModel:
    """An end model labels recordings with no sources and no project.

    Attributes:
        loss: With "recordings", every frame of a recording gets the same answer.
        summary: Counts and settings from training. It names no recording or patient.
        history: The network's learning curves, also where the quick model was chosen over it.
        threshold: A finding is called from this probability on.
        grade_thresholds: For a score, those of "at least 2", "at least 3" and so on.
        usual: What the training data was like. A stretch that is unlike it gets no answer.
        false_alarms: Without them, a recording is as likely as its likeliest frame.
    """

    network: Network
    classes: tuple[str, ...]
    loss: Loss
    summary: Mapping[str, Any]
    history: tuple[Round, ...]
    threshold: float = 0.5
    grade_thresholds: tuple[float, ...] = ()
    usual: Usual = ANYTHING
    false_alarms: FalseAlarms | None = None

    def __post_init__(self) -> None:
        self.network.eval()

    def predict(
        self,
        recording: Recording,
        tick: Callable[[], None] = lambda: None,
        *,
        answer_unlike: bool = False,
    ) -> NDArray[np.float32]:
        """Return `answer`'s (frames, classes) probabilities.

        They cannot show which frames got no answer, so a mostly unlike recording is an error.
        """
        measuring = self.is_checked and not answer_unlike
        reading = SharedReading(recording, measuring=measuring, tick=tick)
        answer = self.answer(reading, tick, answer_unlike=answer_unlike)
        if answer.unlike.mean() > 0.5:
            raise DugongError(answer.refusal(recording.name))
        return answer.probabilities

    @property
    def is_checked(self) -> bool:
        """Say whether the model can tell that a recording is unlike its training data."""
        return bool(self.usual.limits)

    def answer(
        self,
        reading: SharedReading,
        tick: Callable[[], None] = lambda: None,
        *,
        answer_unlike: bool = False,
    ) -> Answer:
        """Label a recording, but for its gaps and the stretches that are unlike the training data.

        Args:
            tick: Called every few frames, and may raise to stop.
            answer_unlike: Leave only the gaps without an answer.
        """
        recording = reading.recording
        encoder, head = self.network.encoder, self.network.head
        if recording.kind != encoder.kind:
            raise DugongError(
                f"{recording.name} is a {recording.kind} recording, and this model was trained on "
                f"{encoder.kind} recordings."
            )

        def chunks() -> Iterator[Tensor]:
            for chunk in encoder.inputs(reading):
                tick()
                yield torch.from_numpy(chunk).to(self.network.device)

        with torch.no_grad():
            features = sliding(encoder, chunks(), encoder.margin, 1)
            # Small parts, kept between the large passing ones, would pin a gigabyte of the heap.
            logits, done = torch.empty(step_count(recording, encoder.rate), len(self.classes)), 0
            for part in sliding(head, features, head.margin, HEAD_STEPS):
                logits[done : done + len(part)] = part
                done += len(part)
            logits = logits[:done]
            unlike, reason = (ANYTHING if answer_unlike else self.usual).unlike(reading)
            in_gap = gap_frames(recording)
            blank = in_gap | unlike
            if self.loss == "recordings":
                sampled = ~blank[step_frames(recording, encoder.rate)]
                logits = pool(
                    (logits[torch.from_numpy(sampled)] if sampled.any() else logits)[None]
                )[0]
            probabilities = logits.softmax(dim=1).numpy()
        frames = onto_frames(probabilities, recording, encoder.rate).astype(np.float32)
        frames[blank] = np.arange(len(self.classes)) == 0
        anywhere = self._of_recording(recording, frames, blank)
        return Answer(frames, anywhere, unlike & ~in_gap, reason)

    def _of_recording(self, recording: Recording, frames: NDArray, blank: NDArray) -> float:
        """Return the probability that the answered frames hold any finding."""
        finding, seconds = 1 - frames[~blank, 0], 1 / recording.frame_rate
        likeliest = float(finding.max(initial=0))
        if self.false_alarms is None:
            return likeliest
        found = seconds * np.count_nonzero(reaches(finding, self.threshold))
        return likeliest * self.false_alarms.beyond_chance(found, seconds * len(finding))

    def described(self) -> dict[str, Any]:
        """Return all but the network, as JSON for the model's file."""
        return {
            "classes": self.classes,
            "loss": self.loss,
            "threshold": self.threshold,
            "grade_thresholds": self.grade_thresholds,
            "usual": asdict(self.usual),
            "false_alarms": self.false_alarms and asdict(self.false_alarms),
            "training": self.summary,
            "history": [asdict(finished) for finished in self.history],
        }

    @classmethod
    def from_described(cls, network: Network, described: Mapping[str, Any]) -> Self:
        """Undo `described`. What the files of earlier versions lack takes its default."""
        classes = tuple(map(str, described["classes"]))
        history = tuple(Round(**finished) for finished in described["history"])
        training, loss = dict(described["training"]), described["loss"]
        threshold = float(described.get("threshold", 0.5))
        grades = tuple(map(float, described.get("grade_thresholds", ())))
        if len(grades) not in (0, len(classes) - 2):
            raise ValueError("The thresholds do not fit the grades.")
        if loss not in get_args(Loss) or not all(0 <= each <= 1 for each in (threshold, *grades)):
            raise ValueError("The loss is unknown, or a threshold is no probability.")
        usual = Usual.from_described(described.get("usual"), network.encoder)
        alarms = FalseAlarms(**rates) if (rates := described.get("false_alarms")) else None
        return cls(network, classes, loss, training, history, threshold, grades, usual, alarms)

    def save(self, path: Path) -> None:
        """Write a zip archive, under whatever name `path` has."""
        write_models(Path(path), {LONE: self})

    @classmethod
    def load(
        cls, path: Path | IO[bytes], device: str | None = None, question: str | None = None
    ) -> Self:
        """Read what `save` wrote. Nothing in the file is unpickled or run as code.

        Args:
            question: Which model to take, from a file that answers several questions.
        """
        return only_model(read_models(path, cls.from_described, device, question), path)
