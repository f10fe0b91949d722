"""A one-dimensional network for sensor traces."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dugong_core.end_model.encoders.base import FEATURES, Encoder, Standardise, uniform
from dugong_core.end_model.steps import step_count
from dugong_core.errors import DugongError
from dugong_core.recordings import Recording, read_samples
from dugong_core.tables import loose

CHUNK_SAMPLES = 65_536
FILTERS = 48
QUIET = 1e-3
MOST_RATE_RATIO = 50


def samples_per_step(recording: Recording, rate: float) -> int:
    """The power of two nearest to what the recording has."""
    return 2 ** int(np.clip(round(math.log2(read_samples(recording).rate / rate)), 2, 12))


class SensorEncoder(Encoder):
    """Learned filters, summarised over each step by their power and by a second layer's mean."""

    name = "sensor"
    kind = "sensor"
    margin = 4
    clip_steps = 64

    def __init__(self, rate: float, channels: Sequence[str], samples: int) -> None:
        super().__init__(rate, channels=list(channels), samples=samples)
        self.channels = tuple(channels)
        self.samples = samples
        self.standardise = Standardise(len(channels))
        kernel = min(2 * samples, 64) + 1
        stride = min(max(1, samples // 8), 8)
        self.filters = nn.Conv1d(len(channels), FILTERS, kernel, stride, kernel // 2, bias=False)
        self.shapes = nn.Sequential(
            nn.BatchNorm1d(FILTERS),
            nn.ReLU(),
            nn.Conv1d(FILTERS, FILTERS, 5, 2, 2),
            nn.ReLU(),
        )
        self.per_step = samples // stride
        self.mix = nn.Sequential(
            nn.BatchNorm1d(2 * FILTERS + len(channels)),
            nn.Conv1d(2 * FILTERS + len(channels), FEATURES, 1),
        )

    def forward(self, clips: Tensor) -> Tensor:
        scaled = self.standardise(clips)
        trace = scaled.flatten(1, 2).transpose(1, 2)
        # Filters that sum to zero ignore a sensor's offset, which the level then carries alone.
        weight = self.filters.weight - self.filters.weight.mean(dim=2, keepdim=True)
        edge = self.filters.kernel_size[0] // 2
        padded = nn.functional.pad(trace, (edge, edge), mode="replicate")
        waves = nn.functional.conv1d(padded, weight, stride=self.filters.stride)
        power = (nn.functional.avg_pool1d(waves.square(), self.per_step) + QUIET).log()
        shapes = nn.functional.avg_pool1d(self.shapes(waves), self.per_step // 2)
        level = scaled.mean(dim=2).transpose(1, 2)
        return self.mix(torch.cat([power, shapes, level], dim=1)).transpose(1, 2)

    def stream(self, recording: Recording) -> Iterator[NDArray]:
        samples = read_samples(recording)
        usual = self.rate * self.samples
        if not usual / MOST_RATE_RATIO < samples.rate < usual * MOST_RATE_RATIO:
            raise DugongError(
                f"{recording.name} has {samples.rate:.4g} samples a second, and the model is for "
                f"about {usual:.4g}. Check the unit of its times."
            )
        times, names = samples.times, [loose(name) for name in samples.channels]
        traces = []
        for channel in self.channels:
            if loose(channel) not in names:
                raise DugongError(
                    f"{recording.name} has no column {channel!r}. The model needs the same columns "
                    f"in every recording: {', '.join(self.channels)}."
                )
            exact = channel in samples.channels
            column = samples.channels.index(channel) if exact else names.index(loose(channel))
            values = samples.values[:, column]
            known = np.isfinite(values)
            if not known.any():
                raise DugongError(f"{recording.name}: the column {channel!r} has no numbers.")
            traces.append((times, values) if known.all() else (times[known], values[known]))

        # A trace sampled faster than the network's clock is averaged down, so it does not alias.
        fine = max(1, round(samples.rate / (self.rate * self.samples)))
        per_step = self.samples * fine
        steps, chunk = step_count(recording, self.rate), max(1, CHUNK_SAMPLES // per_step)
        for first in range(0, steps, chunk):
            ticks = np.arange(first * per_step, min(first + chunk, steps) * per_step)
            wanted = ticks / (self.rate * per_step)
            columns = np.stack([_interpolate(wanted, *trace) for trace in traces], axis=1)
            yield columns.reshape(-1, self.samples, fine, len(traces)).mean(2).astype(np.float32)

    def blank(self, steps: int) -> Tensor:
        return torch.zeros(steps, self.samples, len(self.channels))

    def adapt(self, inputs: Iterable[tuple[str, NDArray]]) -> None:
        self.standardise.adapt(values for _, values in inputs)

    def augment(self, clips: Tensor, random: torch.Generator) -> Tensor:
        """Change each channel's gain and offset, as another sensor or placement would."""
        shape = (len(clips), 1, 1, len(self.channels))
        mean, spread = self.standardise.mean, self.standardise.spread
        gain = (0.3 * uniform(random, clips, *shape)).exp()
        return (clips - mean) * gain + mean + 0.3 * spread * uniform(random, clips, *shape)

    def describe(self) -> str:
        return (
            f"float32 of shape (1, steps, {self.samples}, {len(self.channels)}): the channels "
            f"that `model.json` lists, in their order and original units, interpolated to "
            f"{self.samples} samples a step."
        )


def _interpolate(wanted: NDArray, times: NDArray, values: NDArray) -> NDArray:
    """`np.interp`, which would otherwise convert the whole trace for every chunk."""
    first, last = np.searchsorted(times, wanted[[0, -1]])
    near = slice(max(0, first - 1), last + 1)
    return np.interp(wanted, times[near], values[near])
