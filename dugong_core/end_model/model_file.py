"""The one file that holds an end model, or one for each of a project's questions.

It is a zip archive. A lone model's members are at its top, and those of several are in a folder
each, which model.json at the top lists.
"""

import json
import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

import safetensors.torch

from dugong_core.end_model.card import model_card
from dugong_core.end_model.encoders import ENCODERS
from dugong_core.end_model.network import Network, choose_device
from dugong_core.end_model.onnx_graph import onnx_graph
from dugong_core.errors import DugongError
from dugong_core.files import check_unpacked_size, replacing
from dugong_core.version import __version__

Model = TypeVar("Model")

FORMAT = 2
LONE = ""
"""What stands for the question in a file that holds one model, and names none."""
MAX_BYTES = 16 * 2**30
MAX_JSON_BYTES = 16 * 2**20
_UNFIT_FOR_A_FOLDER = re.compile(r'[<>:"/\\|?*.\x00-\x1f]')
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    safetensors.SafetensorError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
)


class Storable(Protocol):
    """This is what the file needs of an `EndModel`."""

    @property
    def network(self) -> Network: ...

    def described(self) -> dict[str, Any]: ...


def write_models(path: Path, models: Mapping[str, Storable], *, with_onnx: bool = True) -> None:
    """Write the models, each under its question's folder name or else under `LONE`.

    The members bear no date, so the same models give the same file.

    Args:
        with_onnx: A graph takes seconds to make, so a project's own copy has none.
    """
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        if LONE not in models:
            archive.writestr(zipfile.ZipInfo("model.json"), _json({"questions": list(models)}))
        for question, model in models.items():
            for name, content in _members(model, with_onnx):
                archive.writestr(zipfile.ZipInfo(posixpath.join(question, name)), content)


def _members(model: Storable, with_onnx: bool) -> Iterator[tuple[str, bytes]]:
    network, encoder = model.network, model.network.encoder
    described = {"encoder": encoder.name, "preprocessing": encoder.options, **model.described()}
    state = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    yield "model.json", _json(described)
    yield "MODEL_CARD.md", model_card(network, described).encode()
    yield "weights.safetensors", safetensors.torch.save(state)
    if with_onnx:
        yield "model.onnx", onnx_graph(network, described["loss"])


def _json(values: Mapping[str, Any]) -> bytes:
    stamped = {"format": FORMAT, "dugong": __version__, **values}
    return json.dumps(stamped, indent=2, ensure_ascii=False).encode()


def read_models(
    path: Path | IO[bytes],
    build: Callable[[Network, Mapping[str, Any]], Model],
    device: str | None = None,
    question: str | None = None,
) -> dict[str, Model]:
    """Read what `write_models` wrote. Nothing in the file is unpickled or run as code.

    Args:
        build: Makes a model of a network and the contents of its model.json.
        question: Read only this one's model, as if it were alone in the file.
    """
    where = choose_device(device)
    try:
        with zipfile.ZipFile(path) as archive:
            check_unpacked_size(archive, f"The model {path}", MAX_BYTES)
            top = _read_json(archive, LONE)
            if top["format"] > FORMAT:
                raise DugongError(f"{path} was made by a newer Dugong. Upgrade to use it.")
            models = {}
            for name, folder in _folders(top, question).items():
                described = _read_json(archive, folder)
                models[name] = build(_read_network(archive, folder, described).to(where), described)
            return models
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


def only_model(models: Mapping[str, Model], path: Path | IO[bytes]) -> Model:
    """Return the one model that `read_models` found."""
    first, *others = models.values()
    if others:
        raise DugongError(f"{path} answers several questions. Say which: {', '.join(models)}.")
    return first


def _folders(top: Mapping[str, Any], question: str | None) -> dict[str, str]:
    """Return the archive's folder for each model that is to be read."""
    if "questions" not in top:
        return {LONE: LONE}
    names = top["questions"]
    if not names or not all(
        name.strip() and not _UNFIT_FOR_A_FOLDER.search(name) for name in names
    ):
        raise ValueError("Predictions could not be written to folders of these names.")
    if question is None:
        return {name: name for name in names}
    wanted = _UNFIT_FOR_A_FOLDER.sub("_", question).strip().casefold()
    for name in names:
        if name.casefold() == wanted:
            return {LONE: name}
    raise DugongError(f"The model answers {', '.join(names)}, and not “{question}”.")


def _read_json(archive: zipfile.ZipFile, folder: str) -> Any:
    with archive.open(posixpath.join(folder, "model.json")) as file:
        return json.loads(file.read(MAX_JSON_BYTES))


def _read_network(archive: zipfile.ZipFile, folder: str, described: Mapping[str, Any]) -> Network:
    encoder = ENCODERS[described["encoder"]](**described["preprocessing"])
    network = Network(encoder, len(described["classes"]))
    weights = archive.getinfo(posixpath.join(folder, "weights.safetensors"))
    with archive.open(weights) as file:  # With no size, zipfile unpacks before it checks.
        state = safetensors.torch.load(file.read(weights.file_size))
    if not all(values.isfinite().all() for values in state.values()):
        raise ValueError("Some weights are not numbers.")
    network.load_state_dict(state)
    return network
