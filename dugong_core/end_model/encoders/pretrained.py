"""A frozen picture encoder from Hugging Face or a folder, whose features are cached."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dugong_core.end_model.encoders.base import FEATURES, Standardise, TrainedEncoder, uniform
from dugong_core.end_model.encoders.video import describe_pictures, pictures, scanned
from dugong_core.end_model.reading import SharedReading
from dugong_core.features.backbone import Backbone, architecture, load_pretrained

CHUNK_STEPS = 8


class PretrainedEncoder(TrainedEncoder):
    """This encoder takes the backbone's features, so training never runs the backbone twice.

    Args:
        config: The transformers configuration, from which a saved model is rebuilt offline.
        fingerprint: Of the backbone's weights. It keeps two backbones' features apart in the cache.
        scanned_only: As in `VideoEncoder`.
    """

    name = "pretrained"
    kind = "video"
    dilations = (1, 2, 4)

    def __init__(
        self,
        rate: float,
        config: dict[str, Any],
        size: int,
        mean: Sequence[float],
        spread: Sequence[float],
        fingerprint: str,
        model: nn.Module | None = None,
        scanned_only: bool = False,
    ) -> None:
        super().__init__(
            rate,
            config=config,
            size=size,
            mean=mean,
            spread=spread,
            fingerprint=fingerprint,
            scanned_only=scanned_only,
        )
        if model is None:
            import transformers

            settings = transformers.AutoConfig.for_model(**architecture(config))
            model = transformers.AutoModel.from_config(settings, trust_remote_code=False)
        self.size = size
        self.scanned_only = scanned_only
        self.backbone = Backbone(model, mean, spread)
        with torch.no_grad():
            self.width = self.backbone(self.portable()[1][:, :1]).shape[2]
        self.standardise = Standardise(self.width)
        self.mix = nn.Linear(self.width, FEATURES)

    @classmethod
    def fetch(cls, source: str, rate: float, scanned_only: bool = True) -> Self:
        """Start from the model of this name, or in this folder."""
        model, config, size, mean, spread = load_pretrained(source)
        return cls(rate, config, size, mean, spread, _fingerprint(model), model, scanned_only)

    def forward(self, clips: Tensor) -> Tensor:
        return self.mix(self.standardise(clips))

    def stream_from(self, reading: SharedReading) -> Iterator[NDArray]:
        chunks = pictures(reading, self.rate, self.size, CHUNK_STEPS)
        for chunk in scanned(reading.recording, chunks, self.scanned_only):
            with torch.no_grad():
                features = self.backbone(torch.from_numpy(chunk)[None].to(self.mix.weight.device))
            yield features[0].cpu().numpy()

    def blank(self, steps: int) -> Tensor:
        return torch.zeros(steps, self.width)

    def adapt(self, inputs: Iterable[tuple[str, NDArray]]) -> None:
        self.standardise.adapt(features for _, features in inputs)

    def augment(self, clips: Tensor, random: torch.Generator) -> Tensor:
        """Shift each feature for the whole clip, as another room or scanner would."""
        return clips + 1.5 * self.standardise.spread * uniform(
            random, clips, len(clips), 1, self.width
        )

    def portable(self) -> tuple[nn.Module, Tensor]:
        return self.backbone, torch.zeros(1, 2, self.size, self.size, 3, dtype=torch.uint8)

    def describe(self) -> str:
        return (
            f"{describe_pictures(self.size, self.scanned_only)} The graph holds "
            f"the pretrained {self.options['config']['model_type']} encoder, under its licence."
        )


def _fingerprint(model: nn.Module) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for name, weights in model.state_dict().items():
        # A pooler that the files lack is filled at random on each load, and is never used.
        if not name.startswith("pooler."):
            digest.update(weights.numpy().tobytes())
    return digest.hexdigest()
