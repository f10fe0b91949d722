"""Cutting a sensor's samples into frames, for the table and EDF formats."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.layout import marked_spans
from dugong_core.errors import DugongError
from dugong_core.recordings.options import FRAME_SECONDS, ReadOptions
from dugong_core.recordings.probe import ProbedRecording, check_frames
from dugong_core.recordings.recording import Samples, read_only
from dugong_core.wording import count

_GAP_STEPS = 2.5
_STEPS_SAMPLED = 20_000


@dataclass(frozen=True, eq=False)
class Trace:
    """A trace holds seconds from the first sample, (samples,), and values, (samples, channels)."""

    times: NDArray[np.float64]
    values: NDArray[np.float32]
    channels: tuple[str, ...]

    @cached_property
    def step(self) -> float:
        """Return the usual time between samples whose times differ."""
        steps = np.diff(self.times[:_STEPS_SAMPLED])
        if not (steps > 0).any():
            raise DugongError("Time does not pass in it. Choose another time column.")
        return float(np.median(steps[steps > 0]))

    @cached_property
    def gaps(self) -> NDArray[np.intp]:
        """Return the samples after which time jumps."""
        starts = range(0, len(self.times), _STEPS_SAMPLED)  # In pieces, to spare memory.
        steps = (np.diff(self.times[at : at + _STEPS_SAMPLED + 1]) for at in starts)
        return np.flatnonzero(np.concatenate([own > _GAP_STEPS * self.step for own in steps]))

    @property
    def gap_seconds(self) -> float:
        return float((self.times[self.gaps + 1] - self.times[self.gaps]).sum())

    @property
    def rate(self) -> float:
        rate = (len(self.times) - 1 - len(self.gaps)) / (self.times[-1] - self.gap_seconds)
        return float(f"{rate:.5g}")

    def frame_seconds(self, options: ReadOptions) -> float:
        """Return a frame's length in seconds, which is at least the step between samples."""
        return max(options.frame_seconds or FRAME_SECONDS, float(f"{self.step:.6g}"))

    def frames_of(self, frame_seconds: float) -> int:
        frames = (self.times[-1] + self._slack) // frame_seconds + 1
        check_frames(frames)
        return int(frames)

    def bounds(self, edges: NDArray[np.float64]) -> NDArray[np.intp]:
        """Return the first sample at or after each time."""
        return np.searchsorted(self.times, edges - self._slack)

    def samples(self, edges: NDArray[np.float64], offset: float = 0.0) -> Samples:
        """Return the samples between the first and last of `edges`, on a clock `offset` ahead."""
        bounds = self.bounds(edges - offset)
        kept = slice(bounds[0], bounds[-1])
        times = self.times[kept] + offset if offset else self.times[kept]
        values = self.values[kept].view()
        values.flags.writeable = False
        return Samples(
            read_only(times), values, self.channels, self.rate, read_only(bounds - bounds[0])
        )

    @property
    def _slack(self) -> float:
        """Return how early a frame's first sample may be stamped, since times are rounded."""
        return self.step / 4


def frame_edges(trace: Trace, how: Mapping[str, Any]) -> NDArray[np.float64]:
    return np.arange(trace.frames_of(how["frame_seconds"]) + 1, dtype=float) * how["frame_seconds"]


def in_gap(samples: Samples, duration: float) -> NDArray[np.bool_]:
    """Mark the frames in a gap.

    One that only falls between two samples of a slow sensor is in none.
    """
    empty = np.diff(samples.bounds) == 0
    if empty.all() or not empty.any():
        return empty
    steps = np.diff(samples.times, prepend=0, append=duration)
    # Some sensors give a whole packet of samples one time.
    usual = len(samples.times) / (np.count_nonzero(steps[1:-1]) + 1) / samples.rate
    return empty & (steps[samples.bounds[:-1]] > _GAP_STEPS * usual)


def gap_spans(samples: Samples, duration: float) -> list[list[int]]:
    """Return `[start, stop]` of each run of frames in a gap."""
    edges = marked_spans(in_gap(samples, duration))
    return edges.tolist()


def probed(
    trace: Trace, how: Mapping[str, Any], options: ReadOptions, notes: list[str]
) -> list[ProbedRecording]:
    how = {**how, "frame_seconds": trace.frame_seconds(options)}
    edges = frame_edges(trace, how)
    how["gaps"] = gap_spans(trace.samples(edges), float(edges[-1]))
    if len(trace.gaps):
        notes = [
            *notes,
            f"Time has {count(len(trace.gaps), 'gap')}, {trace.gap_seconds:,.2f} s in all, the "
            f"first at {trace.times[trace.gaps[0]]:,.2f} s. Nothing was filled in: sources see no "
            "samples there.",
        ]
    return [
        ProbedRecording(
            "sensor", edges[:-1], float(edges[-1]), 0, 0, trace.channels, how, notes=(*notes,)
        )
    ]
