"""A frozen picture encoder from Hugging Face or a folder, whose features are cached."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dugong_core.end_model.encoders.base import FEATURES, Encoder, Standardise, uniform
from dugong_core.end_model.encoders.video import pictures
from dugong_core.errors import DugongError
from dugong_core.recordings import Recording

SIZE = 224
CHUNK_STEPS = 8
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


class Backbone(nn.Module):
    """The backbone turns (clips, steps, size, size, 3) uint8 into a pretrained model's features."""

    mean: Tensor
    spread: Tensor

    def __init__(self, model: nn.Module, mean: Sequence[float], spread: Sequence[float]) -> None:
        super().__init__()
        self.model = model.eval().requires_grad_(False)
        self.register_buffer("mean", 255 * torch.tensor(mean), persistent=False)
        self.register_buffer("spread", 255 * torch.tensor(spread), persistent=False)

    def forward(self, clips: Tensor) -> Tensor:
        planes = ((clips.float() - self.mean) / self.spread).flatten(0, 1).permute(0, 3, 1, 2)
        hidden = self.model(pixel_values=planes).last_hidden_state
        if hidden.ndim == 4:
            features = hidden.mean(dim=(2, 3))
        else:
            features = torch.cat([hidden[:, 0], hidden.mean(dim=1)], dim=1)
        return features.reshape(clips.shape[0], clips.shape[1], features.shape[1])

    def train(self, mode: bool = True) -> Self:
        return super().train(False)


class PretrainedEncoder(Encoder):
    """This encoder takes the backbone's features, so training never runs the backbone twice.

    Args:
        config: The transformers configuration, from which a saved model is rebuilt offline.
        fingerprint: Of the backbone's weights. It keeps two backbones' features apart in the cache.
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
    ) -> None:
        super().__init__(
            rate, config=config, size=size, mean=mean, spread=spread, fingerprint=fingerprint
        )
        if model is None:
            import transformers

            settings = transformers.AutoConfig.for_model(**_architecture(config))
            model = transformers.AutoModel.from_config(settings, trust_remote_code=False)
        self.size = size
        self.backbone = Backbone(model, mean, spread)
        with torch.no_grad():
            self.width = self.backbone(self.portable()[1][:, :1]).shape[2]
        self.standardise = Standardise(self.width)
        self.mix = nn.Linear(self.width, FEATURES)

    @classmethod
    def fetch(cls, source: str, rate: float) -> Self:
        """Load by name or from a folder: safetensors only, and none of the publisher's code."""
        import transformers

        # Otherwise transformers asks a third party's server to convert weights that are pickled.
        os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
        if (folder := Path(source).expanduser()).is_dir():
            source = str(folder)
        try:
            model = transformers.AutoModel.from_pretrained(
                source, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
            )
            if model.main_input_name != "pixel_values":
                raise ValueError("it does not take pictures")
            described = transformers.utils.cached_file(source, "preprocessor_config.json")
            scaling = IMAGENET | json.loads(Path(str(described)).read_text(encoding="utf-8"))
            config = json.loads(model.config.to_json_string(use_diff=False))
            flexible = config["model_type"].startswith("dinov2")
            size = SIZE if flexible else config.get("image_size", SIZE)
            mean, spread = scaling["image_mean"], scaling["image_std"]
            return cls(rate, _architecture(config), size, mean, spread, _fingerprint(model), model)
        except (OSError, ValueError, TypeError, AttributeError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise DugongError(
                f"The pretrained encoder {source!r} could not be loaded ({reason}). Give the name "
                "of a picture model on Hugging Face or, with no internet, a folder that holds its "
                "config.json, preprocessor_config.json and model.safetensors."
            ) from error

    def forward(self, clips: Tensor) -> Tensor:
        return self.mix(self.standardise(clips))

    def stream(self, recording: Recording) -> Iterator[NDArray]:
        for chunk in pictures(recording, self.rate, self.size, CHUNK_STEPS):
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
            f"uint8 of shape (1, steps, {self.size}, {self.size}, 3): upright RGB pictures, each "
            f"scaled whole to {self.size} × {self.size} pixels by area averaging. The graph holds "
            f"the pretrained {self.options['config']['model_type']} encoder, under its licence."
        )


def _architecture(config: dict[str, Any]) -> dict[str, Any]:
    """Return a model's configuration without its folder, its old class names, or any pointer to
    code.
    """
    unwanted = ("id2label", "label2id", "auto_map", "attn_implementation", "experts_implementation")
    return {
        key: _architecture(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not key.startswith("_") and key not in unwanted
    }


def _fingerprint(model: nn.Module) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for name, weights in model.state_dict().items():
        # A pooler that the files lack is filled at random on each load, and is never used.
        if not name.startswith("pooler."):
            digest.update(weights.numpy().tobytes())
    return digest.hexdigest()
