"""What every kind of recording gives the rest of the end model."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dugong_core.end_model.reading import SharedReading
from dugong_core.end_model.settings import step_count
from dugong_core.errors import DugongError
from dugong_core.files import replacing
from dugong_core.recordings.recording import Kind, Recording

FEATURES = 64
# A model's file says how much memory its encoder takes, and may have been edited.
OPTION_RANGES = {
    "rate": (1e-9, 20_000),
    "size": (8, 2048),
    "samples": (4, 4096),
    "buckets": (2, 2**20),
    "width": (0, 4096),
    "shortest": (1, 2**40),
}


class Encoder(nn.Module, ABC):
    """An encoder turns a recording into one input a step, and inputs into features.

    `forward` takes (clips, steps, ...) and gives (clips, steps, features).

    Attributes:
        options: The constructor's arguments, as JSON: the model's preprocessing settings.
        margin: Steps on either side that a step's features depend on.
    """

    name: ClassVar[str]
    kind: Kind
    margin: ClassVar[int] = 0

    def __init__(self, rate: float, **options: Any) -> None:
        super().__init__()
        self.rate = rate
        self.options: dict[str, Any] = {"rate": rate, **options}
        for name, (low, high) in OPTION_RANGES.items():
            if not low <= (value := self.options.get(name, low)) <= high:
                raise DugongError(f"A model's “{name}” is from {low:g} to {high:g}, not {value}.")

    def stream(self, recording: Recording) -> Iterator[NDArray]:
        """Yield every step's input in order, a few at a time, from the original file."""
        return self.stream_from(SharedReading(recording))

    @abstractmethod
    def stream_from(self, reading: SharedReading) -> Iterator[NDArray]:
        """Do as `stream`, with the pictures or features of a reading that others share."""

    def inputs(self, reading: SharedReading) -> Iterator[NDArray]:
        """Do as `stream_from`, or repeat what an encoder with the same options has read."""
        key = json.dumps([self.name, self.options], sort_keys=True)
        return reading.shared(key, self.stream_from(reading))

    @abstractmethod
    def blank(self, steps: int) -> Tensor:
        """Return zeros of an input's shape and type; (steps, ...)."""

    @abstractmethod
    def describe(self) -> str:
        """Say how to make the ONNX graph's input, for the model card."""

    def portable(self) -> tuple[nn.Module, Tensor]:
        """Return what goes before `forward` in the ONNX graph, and a blank clip for it."""
        return nn.Identity(), self.blank(4)[None]


class TrainedEncoder(Encoder):
    """This encoder is trained in batches together with its head, and gives `FEATURES` features.

    Attributes:
        dilations: Of the temporal head that suits this kind, one a layer.
        clip_steps, batch_clips: The shape of a training batch.
        passes: Over the data, unless the user says otherwise.
        pass_batches, most_repeats: Little data is gone over several times in a pass, up to
            `most_repeats`, so that the pass has `pass_batches`.
        keeps_inputs: What `prepare` makes stays in the cache after training. Where it is larger
            than the recordings and soon made again, it does not.
    """

    dilations: ClassVar[tuple[int, ...]] = (1, 2, 4, 8)
    clip_steps: ClassVar[int] = 32
    batch_clips: ClassVar[int] = 16
    passes: ClassVar[int] = 30
    pass_batches: ClassVar[int] = 10
    most_repeats: ClassVar[int] = 4
    keeps_inputs: ClassVar[bool] = True

    @abstractmethod
    def augment(self, clips: Tensor, random: torch.Generator) -> Tensor:
        """Return the clips as they might also have been recorded."""

    def adapt(self, inputs: Iterable[tuple[str, NDArray]]) -> None:
        """Take what the first layer needs to know from (patient, inputs) pairs, before training."""

    def prepare(self, recording: Recording, cache: Path, tick: Callable[[], None]) -> Path:
        """Return the file in the cache that `read` takes batches from, made if need be."""
        key = json.dumps([self.name, self.options, recording.checksum], sort_keys=True)
        digest = hashlib.blake2b(key.encode(), digest_size=16).hexdigest()
        path = cache / "end_model" / "inputs" / f"{digest}.npy"
        try:
            np.load(path, mmap_mode="r")
        except (OSError, ValueError, EOFError):  # Not there yet, or cut short.
            blank = self.blank(0).numpy()
            shape = (step_count(recording, self.rate), *blank.shape[1:])
            header = {"descr": blank.dtype.str, "fortran_order": False, "shape": shape}
            with replacing(path, durable=False) as partial, partial.open("wb") as file:
                np.lib.format.write_array_header_1_0(file, header)
                for chunk in self.stream(recording):
                    tick()
                    file.write(chunk.astype(blank.dtype).tobytes())
        return path

    def read(self, prepared: Path, recording: Recording, start: int, stop: int) -> NDArray:
        """Return the inputs of steps `[start, stop)`."""
        return np.array(np.load(prepared, mmap_mode="r")[start:stop])


class Standardise(nn.Module):
    """This layer scales the last axis by the mean and spread that it had in training."""

    mean: Tensor
    spread: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("spread", torch.ones(channels))

    def adapt(self, inputs: Iterable[NDArray]) -> None:
        sizes, means, variances = [], [], []
        for values in inputs:
            rows = values.reshape(-1, len(self.mean)).astype(np.float64)
            sizes.append(len(rows))
            means.append(rows.mean(axis=0))
            variances.append(rows.var(axis=0))
        mean = np.average(means, axis=0, weights=sizes)
        spread = np.sqrt(np.average(variances + (means - mean) ** 2, axis=0, weights=sizes))
        self.mean.copy_(torch.from_numpy(mean))
        self.spread.copy_(torch.from_numpy(np.where(spread > 1e-9 * abs(mean), spread, 1.0)))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.spread


def uniform(random: torch.Generator, like: Tensor, *shape: int) -> Tensor:
    """Draw numbers between -1 and 1, on the device of `like`."""
    return (torch.rand(shape, generator=random) * 2 - 1).to(like.device)
