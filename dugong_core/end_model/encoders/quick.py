"""The quick model's encoder, which reads the features that a project has already measured."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dugong_core.end_model.encoders.base import Encoder
from dugong_core.end_model.encoders.sensor import SensorEncoder
from dugong_core.end_model.reading import SharedReading
from dugong_core.end_model.settings import step_count, step_frames
from dugong_core.features.blocks import Block, Blocks
from dugong_core.features.sensors import sensor_blocks
from dugong_core.recordings import Recording, units_in_use
from dugong_core.recordings.long_arrays import Rows, stored

CHUNK_NUMBERS = 2**21
MOST_ROWS_TO_AVERAGE = 5000
MOST_WEIGHTS, FARTHEST_STEP = 2**25, 10_000
ROUNDING_SAMPLES = 0.01
"""A sample that is this little before a frame's start is in it."""


class QuickEncoder(Encoder):
    """This encoder reduces a step's features to their principal components, twice over.

    They are taken as they are, and as they differ from the recording's mean. People differ in
    level far more than in how a finding changes them.

    Args:
        blocks: For each block of features, the names of its columns or else their number.
        width: The components in all.
        windows: The steps `[start, stop)`, around a step, over which the head averages them.
        shortest: The steps of the shortest recording in training. The mean of a shorter one is
            trusted in proportion, since a finding may fill it.
        whole: Every step has the recording's spread in place of its own features.
        sensor: For traces, the options of the sensor encoder whose channels and units these are.
    """

    name = "quick"
    mean: Tensor
    matrix: Tensor
    limit: Tensor

    def __init__(
        self,
        rate: float,
        blocks: Mapping[str, Sequence[str] | int],
        width: int,
        windows: Sequence[Sequence[int]],
        shortest: int,
        whole: bool,
        sensor: Mapping[str, Any] | None,
    ) -> None:
        super().__init__(
            rate,
            blocks=blocks,
            width=width,
            windows=windows,
            shortest=shortest,
            whole=whole,
            sensor=sensor,
        )
        self.kind = "sensor" if sensor else "video"
        self.blocks, self.width, self.shortest, self.whole = blocks, width, shortest, whole
        self.windows = [(int(start), int(stop)) for start, stop in windows]
        self.columns = sum(own if isinstance(own, int) else len(own) for own in blocks.values())
        if self.columns * max(width, 1) > MOST_WEIGHTS or not all(
            -FARTHEST_STEP <= start < stop <= FARTHEST_STEP for start, stop in self.windows
        ):
            raise ValueError("No training gives a quick model of this shape.")
        self._sensor = [SensorEncoder(**sensor)] if sensor else []  # A list hides its weights.
        self.register_buffer("mean", torch.zeros(2 * self.columns))
        self.register_buffer("matrix", torch.zeros(2 * self.columns, width))
        self.register_buffer("limit", torch.zeros(width))

    def forward(self, clips: Tensor) -> Tensor:
        return (self.views(clips) @ self.matrix).clamp(-self.limit, self.limit)

    def views(self, clips: Tensor) -> Tensor:
        """Turn inputs into the two views of the features, in which what is missing is usual."""
        centred = clips[..., :-1] - self.mean
        own, usual = torch.where(centred.isfinite(), centred, 0).split(self.columns, dim=-1)
        if self.whole:
            return torch.cat([usual, own], dim=-1)
        relative = (own - clips[..., -1:] * usual) * clips[..., : self.columns].isfinite()
        return torch.cat([own, relative], dim=-1)

    def stream_from(self, reading: SharedReading) -> Iterator[NDArray]:
        return self.steps_of(reading.recording, self.features_of(reading))

    def features_of(self, reading: SharedReading) -> Blocks:
        """Return the features. A trace is measured in the model's channels, units and frames."""
        if not self._sensor:
            return reading.features
        (sensor,), recording = self._sensor, reading.recording
        framed = self._framed(recording)
        same_units = dict(units_in_use([recording])) == sensor.options.get("units", {})
        if framed is recording and same_units and set(recording.channels) == set(sensor.channels):
            return reading.features
        samples, places = sensor.read_channels(reading)
        samples = replace(samples, channels=sensor.channels, values=_only(samples.values, places))
        if framed is not recording:
            edges = np.append(framed.times, framed.duration) - ROUNDING_SAMPLES / samples.rate
            samples = replace(samples, bounds=samples.times.searchsorted(edges))
        return sensor_blocks(framed, samples)

    def _framed(self, recording: Recording) -> Recording:
        """Give a trace one frame a step, since its features depend on the length of a frame."""
        if not self._sensor or math.isclose(recording.frame_rate, self.rate, rel_tol=1e-3):
            return recording
        steps = step_count(recording, self.rate)
        return replace(recording, times=np.arange(steps) / self.rate, duration=steps / self.rate)

    def steps_of(
        self, recording: Recording, blocks: Blocks, steps: NDArray[np.intp] | slice = slice(None)
    ) -> Iterator[NDArray[np.float32]]:
        """Yield these steps' inputs, a few at a time."""
        recording = self._framed(recording)
        frames = step_frames(recording, self.rate)
        trust = min(1, len(frames) / self.shortest)
        rows = self._rows(recording, blocks, frames[:: -(-len(frames) // MOST_ROWS_TO_AVERAGE)])
        known = np.isfinite(rows)
        with np.errstate(all="ignore"):  # A column that is missing throughout stays missing.
            usual = rows.sum(axis=0, where=known, dtype=np.float64) / known.sum(axis=0)
            spread = np.sqrt(np.sum((rows - usual) ** 2, axis=0, where=known) / known.sum(axis=0))
        frames, at_once = frames[steps], max(1, CHUNK_NUMBERS // self.columns)
        for first in range(0, len(frames), at_once):
            some = frames[first : first + at_once]
            inputs = np.empty((len(some), 2 * self.columns + 1), np.float32)
            own = spread if self.whole else self._rows(recording, blocks, some)
            inputs[:, : self.columns], inputs[:, self.columns :] = own, np.append(usual, trust)
            yield inputs

    def _rows(self, recording: Recording, blocks: Blocks, frames: NDArray[np.intp]) -> NDArray:
        """Return the model's columns at these frames, with NaN in those that a recording lacks."""
        parts = []
        for name, wanted in self.blocks.items():
            values, columns = blocks.get(name) or Block(np.empty((0, 0)))
            count = wanted if isinstance(wanted, int) else len(wanted)
            part = np.full((len(frames), count), np.nan, np.float32)
            if len(values):
                rows = values[frames * len(values) // recording.frames]
                if isinstance(wanted, int) or tuple(wanted) == columns:
                    part[:] = rows
                else:
                    _, ours, theirs = np.intersect1d(wanted, columns, return_indices=True)
                    part[:, ours] = rows[:, theirs]
            parts.append(part)
        return np.hstack(parts)

    def blank(self, steps: int) -> Tensor:
        return torch.zeros(steps, 2 * self.columns + 1)

    def describe(self) -> str:
        return (
            f"float32 of shape (1, steps, {2 * self.columns + 1}): features that only Dugong "
            "measures. `EndModel.load(path).network.encoder.stream(recording)` yields them in "
            "parts. For a graph that takes pictures or readings, train with `--model network`."
        )


def _only(values: Rows, columns: Sequence[int]) -> Rows:
    """Return these columns, unread if the rows are many."""

    def read(start: int, stop: int, column: int | None) -> NDArray:
        return values[start:stop][:, columns if column is None else columns[column]]

    return stored(read, (len(values), len(columns)), values.dtype)
