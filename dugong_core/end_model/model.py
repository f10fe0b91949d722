"""A trained end model, and the one file that holds it."""

import json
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

from dugong_core.end_model.card import model_card
from dugong_core.end_model.encoders import ENCODERS
from dugong_core.end_model.network import Network, choose_device, pool
from dugong_core.end_model.onnx_graph import onnx_graph
from dugong_core.end_model.settings import Loss, Round
from dugong_core.end_model.steps import onto_frames, step_frames
from dugong_core.errors import DugongError
from dugong_core.files import check_unpacked_size, replacing
from dugong_core.recordings import Recording, gap_frames
from dugong_core.version import __version__

FORMAT = 1
HEAD_STEPS = 4096
MAX_BYTES = 16 * 2**30
MAX_JSON_BYTES = 16 * 2**20


@dataclass(frozen=True, eq=False)
class EndModel:
    """An end model labels recordings with no sources and no project.

    Attributes:
        loss: With "recordings", every frame of a recording gets the same answer.
        summary: Counts and settings from training. It names no recording or patient.
        history: The learning curves.
    """

    network: Network
    classes: tuple[str, ...]
    loss: Loss
    summary: Mapping[str, Any]
    history: tuple[Round, ...]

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
            return cls(
                network.to(where), classes, described["loss"], described["training"], history
            )
        except DugongError:
            raise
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
