"""The one file that holds an end model."""

import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, TypeVar

import safetensors.torch

from dugong_core.end_model.card import model_card
from dugong_core.end_model.encoders import ENCODERS
from dugong_core.end_model.network import Network, choose_device
from dugong_core.end_model.onnx_graph import onnx_graph
from dugong_core.errors import DugongError
from dugong_core.files import check_unpacked_size, replacing
from dugong_core.version import __version__

Model = TypeVar("Model")

FORMAT = 1
MAX_BYTES = 16 * 2**30
MAX_JSON_BYTES = 16 * 2**20
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    safetensors.SafetensorError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
)


def write_model(path: Path, network: Network, about: Mapping[str, Any]) -> None:
    """Write a zip archive of a network and what `EndModel.described` says about it."""
    described = {
        "format": FORMAT,
        "dugong": __version__,
        "encoder": network.encoder.name,
        "preprocessing": network.encoder.options,
        **about,
    }
    state = network.state_dict()
    contents = {
        "model.json": json.dumps(described, indent=2, ensure_ascii=False).encode(),
        "MODEL_CARD.md": model_card(network, described).encode(),
        "weights.safetensors": safetensors.torch.save(
            {name: value.cpu().contiguous() for name, value in state.items()}
        ),
        "model.onnx": onnx_graph(network, about["loss"]),
    }
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def read_model(
    path: Path | IO[bytes], build: Callable[[Network, Mapping[str, Any]], Model], device: str | None
) -> Model:
    """Read what `write_model` wrote. Nothing in the file is unpickled or run as code."""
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
            with archive.open(weights) as file:  # With no size, zipfile unpacks before it checks.
                network.load_state_dict(safetensors.torch.load(file.read(weights.file_size)))
        return build(network.to(where), described)
    except DugongError:
        raise
    except IsADirectoryError as error:
        raise DugongError(f"{path} is a folder. Name one of the .dugong files in it.") from error
    except OSError as error:
        raise DugongError(f"The model {path} cannot be opened: {error.strerror}.") from error
    except _DAMAGE as error:
        raise DugongError(
            f"{path} is not a Dugong model, or is damaged. Use the file as the Train screen or "
            "`dugong train` wrote it, without unpacking it."
        ) from error
