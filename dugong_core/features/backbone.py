"""A frozen picture model from Hugging Face or a folder, for features and for end models."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from dugong_core.errors import DugongError

SIZE = 224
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


class Pretrained(NamedTuple):
    """A pretrained model comes with the side, and the scaling, of the pictures that it takes."""

    model: nn.Module
    config: dict[str, Any]
    size: int
    mean: Sequence[float]
    spread: Sequence[float]


def load_pretrained(source: str) -> Pretrained:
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
        with torch.no_grad():  # Some models load, and then give nothing of use.
            Backbone(model, mean, spread)(torch.zeros(1, 1, size, size, 3))
    except (OSError, ValueError, TypeError, AttributeError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise DugongError(
            f"The pretrained encoder {source!r} could not be loaded ({reason}). Give the name "
            "of a picture model on Hugging Face or, with no internet, a folder that holds its "
            "config.json, preprocessor_config.json and model.safetensors."
        ) from error
    return Pretrained(model, architecture(config), size, mean, spread)


def architecture(config: dict[str, Any]) -> dict[str, Any]:
    """Drop the folder it came from, its old class names, and any pointer to code elsewhere."""
    unwanted = ("id2label", "label2id", "auto_map", "attn_implementation", "experts_implementation")
    return {
        key: architecture(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not key.startswith("_") and key not in unwanted
    }
