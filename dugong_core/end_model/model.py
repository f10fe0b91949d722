"""A trained end model, the one file that holds it, and the card that describes it."""

import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from dugong_core.end_model.encoders import ENCODERS
from dugong_core.end_model.network import Network, choose_device, onnx_graph, pool
from dugong_core.end_model.settings import Loss, Round, onto_frames, step_frames
from dugong_core.errors import DugongError
from dugong_core.files import check_unpacked_size, replacing
from dugong_core.recordings import Recording, gap_frames
from dugong_core.version import __version__

FORMAT = 1
HEAD_STEPS = 4096
MAX_BYTES = 16 * 2**30
MAX_JSON_BYTES = 16 * 2**20
TAKES = {"video": "video and cine loops", "sensor": "sensor traces", "note": "notes"}


@dataclass(frozen=True, eq=False)
class EndModel:
    """An end model labels recordings with no sources and no project.

    Attributes:
        loss: With "recordings", every frame of a recording gets the same answer.
        summary: Counts and settings from training. It names no recording or patient.
        history: The learning curves.
        threshold: A finding is called from this probability on, as in the labels it learned from.
        grade_thresholds: For a score, those of "at least 2", "at least 3" and so on.
    """

    network: Network
    classes: tuple[str, ...]
    loss: Loss
    summary: Mapping[str, Any]
    history: tuple[Round, ...]
    threshold: float = 0.5
    grade_thresholds: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        self.network.eval()

    def predict(
        self, recording: Recording, tick: Callable[[], None] = lambda: None
    ) -> NDArray[np.float32]:
        """Return probabilities, from one pass over the original file; (frames, classes).

        A frame in a sensor's gap gets no finding.

        Args:
            tick: Called every few frames, and may raise to stop.
        """
        encoder, head = self.network.encoder, self.network.head
        if recording.kind != encoder.kind:
            raise DugongError(
                f"{recording.name} is a {recording.kind} recording, and this model was trained on "
                f"{encoder.kind} recordings."
            )

        def chunks() -> Iterator[Tensor]:
            for chunk in encoder.stream_checked(recording):
                tick()
                yield torch.from_numpy(chunk).to(self.network.device)

        blank = gap_frames(recording)
        with torch.no_grad():
            features = _sliding(encoder, chunks(), encoder.margin, 1)
            logits = torch.cat(list(_sliding(head, features, head.margin, HEAD_STEPS)))
            if self.loss == "recordings":
                sampled = ~blank[step_frames(recording, encoder.rate)]
                logits = pool(
                    (logits[torch.from_numpy(sampled)] if sampled.any() else logits)[None]
                )[0]
            probabilities = logits.softmax(dim=1).cpu().numpy()
        frames = onto_frames(probabilities, recording, encoder.rate).astype(np.float32)
        frames[blank] = np.arange(len(self.classes)) == 0
        return frames

    def save(self, path: Path) -> None:
        """Write a zip archive, under whatever name `path` has."""
        described = {
            "format": FORMAT,
            "dugong": __version__,
            "classes": self.classes,
            "loss": self.loss,
            "threshold": self.threshold,
            "grade_thresholds": self.grade_thresholds,
            "encoder": self.network.encoder.name,
            "preprocessing": self.network.encoder.options,
            "training": self.summary,
            "history": [asdict(finished) for finished in self.history],
        }
        state = self.network.state_dict()
        contents = {
            "model.json": json.dumps(described, indent=2, ensure_ascii=False).encode(),
            "MODEL_CARD.md": model_card(self.network, described).encode(),
            "weights.safetensors": safetensors.torch.save(
                {name: value.cpu().contiguous() for name, value in state.items()}
            ),
            "model.onnx": onnx_graph(self.network, self.loss),
        }
        with replacing(Path(path)) as partial, zipfile.ZipFile(partial, "w") as archive:
            for name, content in contents.items():
                archive.writestr(name, content)

    @classmethod
    def load(cls, path: Path | IO[bytes], device: str | None = None) -> Self:
        """Read what `save` wrote. Nothing in the file is unpickled or run as code."""
        where = choose_device(device)
        try:
            with zipfile.ZipFile(path) as archive:
                check_unpacked_size(archive, f"The model {path}", MAX_BYTES)
                with archive.open("model.json") as file:
                    described = json.loads(file.read(MAX_JSON_BYTES))
                if described["format"] > FORMAT:
                    raise DugongError(f"{path} was made by a newer Dugong. Upgrade to use it.")
                classes = tuple(map(str, described["classes"]))
                encoder = ENCODERS[described["encoder"]](**described["preprocessing"])
                network = Network(encoder, len(classes))
                weights = archive.getinfo("weights.safetensors")
                with archive.open(
                    weights
                ) as file:  # With no size, zipfile unpacks before it checks.
                    network.load_state_dict(safetensors.torch.load(file.read(weights.file_size)))
            history = tuple(Round(**finished) for finished in described["history"])
            training, threshold = described["training"], float(described.get("threshold", 0.5))
            grades = tuple(map(float, described.get("grade_thresholds", ())))
            if len(grades) not in (0, len(classes) - 2):
                raise ValueError("The thresholds do not fit the grades.")
            loss = described["loss"]
            return cls(network.to(where), classes, loss, training, history, threshold, grades)
        except DugongError:
            raise
        except IsADirectoryError as error:
            raise DugongError(
                f"{path} is a folder. Name one of the .dugong files in it."
            ) from error
        except OSError as error:
            raise DugongError(f"The model {path} cannot be opened: {error.strerror}.") from error
        except _DAMAGE as error:
            raise DugongError(
                f"{path} is not a Dugong model, or is damaged. Use the file as the Train screen or "
                "`dugong train` wrote it, without unpacking it."
            ) from error


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    safetensors.SafetensorError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
)


def _sliding(
    layer: Callable[[Tensor], Tensor], chunks: Iterable[Tensor], margin: int, fewest: int
) -> Iterator[Tensor]:
    """Apply a layer to steps as they arrive, with the result that it gives on all of them at once.

    Args:
        margin: Steps on either side that the layer's answer depends on.
        fewest: New steps to gather before applying it.
    """
    held: list[Tensor] = []
    answered = 0
    for chunk in chunks:
        # Steps are answered only once more have come, so that a short recording takes one call.
        if sum(map(len, held)) - answered - margin >= fewest:
            steps = torch.cat(held)
            ready = len(steps) - margin
            yield layer(steps[None])[0, answered:ready]
            answered = min(ready, margin)
            held = [steps[ready - answered :]]
        held.append(chunk)
    yield layer(torch.cat(held)[None])[0, answered:]


def model_card(network: Network, described: Mapping[str, Any]) -> str:
    """Return Markdown, from the contents of model.json."""
    encoder, training = network.encoder, described["training"]
    classes = "\n".join(
        f"| {number} | {_as_text(name)} | {share:.1%} |"
        for number, (name, share) in enumerate(
            zip(described["classes"], training["shares"], strict=True)
        )
    )
    unit = "whole recording" if described["loss"] == "recordings" else "frame"
    grades = "".join(
        f" It rises to class {grade} where that or a higher one has {needed:g}."
        for grade, needed in enumerate(described["grade_thresholds"], 2)
    )
    parameters = sum(weights.numel() for weights in network.parameters())
    held_out = training["held_out_patients"]
    stopping = (
        f"{held_out} more patients were held out, and the best round on them was kept"
        if held_out
        else "there were too few patients to hold any out, so the last round was kept"
    )
    clock = (
        "A step is one token."
        if encoder.kind == "note"
        else f"There are {encoder.rate:g} steps a second, whatever the recording's own rate."
    )
    return f"""\
# Dugong end model

For {TAKES[encoder.kind]}. It gives each {unit} a probability for each class.
Made with Dugong {described["dugong"]}.

| number | class | share of the training labels |
| --- | --- | --- |
{classes}

## Use

    dugong predict MODEL PATH... --out DIR

Without Dugong, run `model.onnx` on one recording at a time. {clock}

- `inputs`: {encoder.describe()}
- `probabilities`: float32 of shape (1, steps, {len(described["classes"])}).

Dugong calls a finding where the probability of any is {described["threshold"]:g} or more.{grades}

`weights.safetensors` holds the same weights for torch, and `model.json` the preprocessing settings.

## Training

- Labels: probabilities from weak supervision, with expert labels where there were any.
- Data: {training["recordings"]} recordings ({training["steps"]:,} steps) of
  {training["patients"]} patients. A recording with no known patient counts as one.
- Early stopping: {stopping}
  (round {training["kept_round"]} of {len(described["history"])}).
- Network: a {encoder.name} encoder and a temporal head that sees {network.head.margin} steps
  either way, with {parameters:,} parameters in all.
- Up to {training["passes"]} passes over the data, with seed {training["seed"]}.

## Limits

- This card reports no accuracy. Measure it against expert labels of patients that training never
  saw, and again at each new site or on each new device.
- The model learns the mistakes and biases of the sources that labelled its data.
- It is for research, and is not a medical device.
- The file holds no recording's name, picture or text. Someone who has a recording's file can
  tell whether the model learned from it. Its weights were learned from patients, so share it as
  your rules for such data allow.
"""


def _as_text(name: str) -> str:
    return re.sub(r"([^\w\s])", r"\\\1", " ".join(name.split()))
