"""A one-dimensional network for sensor traces."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from dugong_core.end_model.encoders.base import FEATURES, Standardise, TrainedEncoder, uniform
from dugong_core.end_model.reading import SharedReading
from dugong_core.end_model.settings import step_count
from dugong_core.errors import DugongError
from dugong_core.recordings import Recording, Samples, read_samples
from dugong_core.recordings.long_arrays import KnownRows, Rows, piece_rows
from dugong_core.tables import loose

CHUNK_SAMPLES = 65_536
BANDS = 12
FILTERS = 16
SHARED = 32
OWN = 8
QUIET = 1e-4
MOST_RATE_RATIO = 50


def samples_per_step(recording: Recording, rate: float) -> int:
    """Return the power of two nearest to what the recording has."""
    return 2 ** int(np.clip(round(math.log2(read_samples(recording).rate / rate)), 2, 12))


def shared_channels(recordings: Sequence[Recording]) -> list[str]:
    """Return the first recording's channels that all have, or all of its own if there is none."""
    shared = set.intersection(*({loose(name) for name in each.channels} for each in recordings))
    return [name for name in recordings[0].channels if loose(name) in shared or not shared]


def headings_before_naming(recordings: Sequence[Recording]) -> list[str]:
    """Return the files' own headings of channels that the user named, where all the files agree."""
    pairs = {(each.channels, tuple(each.options.get("channels") or ())) for each in recordings}
    (names, headings), *others = pairs
    return (
        list(headings) if not others and len(headings) == len(names) and headings != names else []
    )


class SensorEncoder(TrainedEncoder):
    """A sensor encoder sees each step three ways: power in frequency bands, learned waveforms, and
    mean level.

    Attributes:
        headings: What the channels are called in a file that has none of their names.
        units: Of the channels. One that has none is read in each file's own.
    """

    name = "sensor"
    kind = "sensor"
    margin = 4
    dilations = (1, 2, 4)
    batch_clips = 32
    passes = 8
    pass_batches = 20
    most_repeats = 16
    keeps_inputs = False
    wavelets: Tensor

    def __init__(
        self,
        rate: float,
        channels: Sequence[str],
        samples: int,
        headings: Sequence[str] = (),
        units: Mapping[str, str] | None = None,
    ) -> None:
        known = {"headings": list(headings), "units": dict(units or {})}
        stated = {name: value for name, value in known.items() if value}
        super().__init__(rate, channels=list(channels), samples=samples, **stated)
        self.units = {loose(channel): unit for channel, unit in (units or {}).items()}
        self.channels = tuple(channels)
        self.headings = tuple(headings)
        self.samples = samples
        self.standardise = Standardise(len(channels))
        self.register_buffer("wavelets", _wavelets(min(4 * samples, 64)), persistent=False)
        self.shapes = nn.Sequential(
            nn.Conv1d(len(channels), FILTERS, 9, 2, 4),
            nn.ReLU(),
            nn.Conv1d(FILTERS, FILTERS, 5, 2, 2),
            nn.ReLU(),
            nn.AvgPool1d(samples // 4),
        )
        self.spectrum = nn.Sequential(
            nn.BatchNorm1d(BANDS + 1), nn.Conv1d(BANDS + 1, SHARED, 1), nn.ReLU()
        )
        self.own = nn.Conv1d(SHARED, OWN, 1)
        width = 2 * SHARED + (OWN + 1) * len(channels) + FILTERS
        self.mix = nn.Sequential(nn.BatchNorm1d(width), nn.Conv1d(width, FEATURES, 1))

    def forward(self, clips: Tensor) -> Tensor:
        scaled = self.standardise(clips)
        level = scaled.mean(dim=2, keepdim=True)
        shapes = self.shapes((scaled - level).flatten(1, 2).transpose(1, 2))
        views = [self._spectra(scaled), shapes, level[:, :, 0].transpose(1, 2)]
        return self.mix(torch.cat(views, dim=1)).transpose(1, 2)

    def _spectra(self, clips: Tensor) -> Tensor:
        """Return features of the spectra, (clips, features, steps).

        One small network reads every channel, so what it learns on one axis carries over to
        another.
        """
        traces = clips.flatten(1, 2).transpose(1, 2).flatten(0, 1)[:, None]
        stride = min(self.samples // 2, 8)
        reach = self.wavelets.shape[2] // 2
        padded = F.pad(traces, (reach - stride // 2, reach + stride // 2 - 1), mode="replicate")
        real, imaginary = F.conv1d(padded, self.wavelets, stride=stride).square().split(BANDS, 1)
        power = F.avg_pool1d(real + imaginary, self.samples // stride)
        bands = (power + QUIET).log()
        loudness = bands.mean(dim=1, keepdim=True)
        read = self.spectrum(torch.cat([bands - loudness, loudness], dim=1))
        count, channels = clips.shape[0], len(self.channels)
        shared = read.reshape(count, channels, SHARED, -1)
        own = self.own(read).reshape(count, channels * OWN, -1)
        return torch.cat([shared.mean(dim=1), shared.amax(dim=1), own], dim=1)

    def read_channels(self, reading: SharedReading) -> tuple[Samples, list[int]]:
        """Return a trace's samples in the model's units, and the column of each of `channels`."""
        recording = reading.recording
        units = {name: self.units.get(loose(name), "") for name in recording.channels}
        samples, usual = reading.samples(units), self.rate * self.samples
        if not usual / MOST_RATE_RATIO < samples.rate < usual * MOST_RATE_RATIO:
            raise DugongError(
                f"{recording.name} has {samples.rate:.4g} samples a second, and the model is for "
                f"about {usual:.4g}. Check the unit of its times."
            )
        names, places = [loose(name) for name in samples.channels], []
        for channel in self.columns_in(recording):
            if loose(channel) not in names:
                raise DugongError(
                    f"{recording.name} has no column {channel!r}. The model needs the same columns "
                    f"in every recording: {', '.join(self.channels)}."
                )
            exact = channel in samples.channels
            places.append(samples.channels.index(channel) if exact else names.index(loose(channel)))
        return samples, places

    def stream_from(self, reading: SharedReading) -> Iterator[NDArray]:
        recording, (samples, places) = reading.recording, self.read_channels(reading)
        times = samples.times
        columns = [_Column(times, samples.values, place) for place in places]
        for channel, column in zip(self.columns_in(recording), columns, strict=True):
            if column.is_empty:
                raise DugongError(f"{recording.name}: the column {channel!r} has no numbers.")

        # A trace sampled faster than the network's clock is averaged down, so it does not alias.
        fine = max(1, round(samples.rate / (self.rate * self.samples)))
        per_step = self.samples * fine
        most = min(CHUNK_SAMPLES, 4 * piece_rows(samples.values.shape))
        steps, chunk = step_count(recording, self.rate), max(1, most // per_step)
        for first in range(0, steps, chunk):
            ticks = np.arange(first * per_step, min(first + chunk, steps) * per_step)
            wanted = ticks / (self.rate * per_step)
            low, high = times.searchsorted(wanted[[0, -1]]).tolist()
            near = slice(max(0, low - 1), min(high + 1, len(times)))
            around = times[near], samples.values[near]
            traces = np.stack([each.at(wanted, near, *around) for each in columns], axis=1)
            yield traces.reshape(-1, self.samples, fine, len(columns)).mean(2).astype(np.float32)

    def columns_in(self, recording: Recording) -> tuple[str, ...]:
        """Return the columns to read, in the order of `channels`."""
        names = [loose(name) for name in recording.channels]
        named = any(loose(channel) in names for channel in self.channels)
        as_found = self.headings and all(loose(heading) in names for heading in self.headings)
        return self.headings if as_found and not named else self.channels

    def blank(self, steps: int) -> Tensor:
        return torch.zeros(steps, self.samples, len(self.channels))

    def adapt(self, inputs: Iterable[tuple[str, NDArray]]) -> None:
        self.standardise.adapt(values for _, values in inputs)

    def augment(self, clips: Tensor, random: torch.Generator) -> Tensor:
        """Blend the channels a little and change their swing, as another placement would."""
        count, channels = len(clips), len(self.channels)
        leaks = uniform(random, clips, count, 1, channels, channels) * 0.75 / math.sqrt(channels)
        own = torch.eye(channels, device=clips.device)
        blended = self.standardise(clips) @ (own + leaks * (1 - own))
        level = blended.mean(dim=(1, 2), keepdim=True)
        swing = uniform(random, clips, count, 1, 1, channels) + uniform(
            random, clips, count, 1, 1, 1
        )
        offset = 0.3 * uniform(random, clips, count, 1, 1, channels)
        changed = (blended - level) * (swing / 2).exp() + level + offset
        return changed * self.standardise.spread + self.standardise.mean

    def describe(self) -> str:
        return (
            f"float32 of shape (1, steps, {self.samples}, {len(self.channels)}): the channels "
            f"that `model.json` lists, in their order and in its `units` or else the files' own, "
            f"interpolated to {self.samples} samples a step."
        )


def _wavelets(reach: int) -> Tensor:
    """Return Morlet filters, cosines then sines, that ignore an offset; (2 x BANDS, 1, 2 x reach +
    1).
    """
    times = torch.arange(-reach, reach + 1.0)
    cycles = torch.logspace(math.log10(0.75 / reach), math.log10(0.4), BANDS)[:, None]
    window = (-0.5 * (times / (1 / cycles).clamp(max=reach / 2)) ** 2).exp().repeat(2, 1)
    window = window / window.sum(dim=1, keepdim=True)
    phase = 2 * math.pi * cycles * times
    waves = torch.cat([phase.cos(), phase.sin()])
    return (window * (waves - (window * waves).sum(dim=1, keepdim=True)))[:, None]


class _Column:
    """A column gives one channel's readings at any moment, with its empty cells bridged."""

    def __init__(self, times: Rows, values: Rows, column: int) -> None:
        self._times, self._column = times, column
        self._known = KnownRows(
            lambda start, stop: values[start:stop, column], len(values), piece_rows(values.shape)
        )
        self.is_empty = not len(self._known.around(0, 1)[0])

    def at(self, wanted: NDArray, near: slice, times: NDArray, values: NDArray) -> NDArray:
        """Interpolate among the rows `near`, which have these times and these values."""
        own = values[:, self._column]
        if not np.isfinite(own).all():
            rows, own = self._known.around(near.start, near.stop)
            times = times[(rows - near.start).clip(0, len(times) - 1)]
            times[0], times[-1] = self._times[rows[0]], self._times[rows[-1]]
        return np.interp(wanted, times, own)
