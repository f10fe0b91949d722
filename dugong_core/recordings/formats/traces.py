"""Cutting a sensor's samples into frames, for the table and EDF formats."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.layout import marked_spans
from dugong_core.errors import DugongError
from dugong_core.recordings.long_arrays import Rows, pieces, section
from dugong_core.recordings.options import FRAME_SECONDS, ReadOptions
from dugong_core.recordings.probe import ProbedRecording, check_frames
from dugong_core.recordings.recording import Samples, read_only
from dugong_core.wording import count

_GAP_STEPS = 2.5
_STEPS_SAMPLED = 20_000


@dataclass(frozen=True, eq=False)
class Trace:
    """A trace holds seconds from the first sample, (samples,), and values, (samples, channels)."""

    times: Rows
    values: Rows
    channels: tuple[str, ...]

    @cached_property
    def step(self) -> float:
        """Return the usual time between samples whose times differ."""
        steps = np.diff(self.times[:_STEPS_SAMPLED])
        if not (steps > 0).any():
            raise DugongError("Time does not pass in it. Choose another time column.")
        return float(np.median(steps[steps > 0]))

    @cached_property
    def _jumps(self) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        return steps_over(self.times, _GAP_STEPS * self.step)

    @property
    def gaps(self) -> NDArray[np.intp]:
        """Return the samples after which time jumps."""
        return self._jumps[0]

    @property
    def gap_seconds(self) -> float:
        return float(self._jumps[1].sum())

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
        return self.times.searchsorted(edges - self._slack)

    def samples(self, edges: NDArray[np.float64], offset: float = 0.0) -> Samples:
        """Return the samples between the first and last of `edges`, on a clock `offset` ahead."""
        bounds = self.bounds(edges - offset)
        start, stop = int(bounds[0]), int(bounds[-1])
        times, values = section(self.times, start, stop, offset), section(self.values, start, stop)
        return Samples(times, values, self.channels, self.rate, read_only(bounds - start))

    @property
    def _slack(self) -> float:
        """Return how early a frame's first sample may be stamped, since times are rounded."""
        return self.step / 4


def frame_edges(trace: Trace, how: Mapping[str, Any]) -> NDArray[np.float64]:
    return np.arange(trace.frames_of(how["frame_seconds"]) + 1, dtype=float) * how["frame_seconds"]


def steps_over(times: Rows, seconds: float) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return the samples after which more than so many seconds pass, and how many do."""
    places, sizes = [np.zeros(0, np.intp)], [np.zeros(0)]
    for start, piece in pieces(times, overlap=1):
        steps = np.diff(piece)
        long = np.flatnonzero(steps > seconds)
        places.append(start + long)
        sizes.append(steps[long])
    return np.concatenate(places), np.concatenate(sizes)


def in_gap(samples: Samples, duration: float) -> NDArray[np.bool_]:
    """Mark the frames in a gap.

    One that only falls between two samples of a slow sensor is in none.
    """
    empty = np.diff(samples.bounds) == 0
    if empty.all() or not empty.any():
        return empty
    times = samples.times
    # Some sensors give a whole packet of samples one time.
    packets = 1 + sum(np.count_nonzero(np.diff(piece)) for _, piece in pieces(times, overlap=1))
    longest = _GAP_STEPS * (len(times) / packets / samples.rate)
    ends = {0: times[0], len(times): duration - times[-1]}
    after_gaps = np.append(
        steps_over(times, longest)[0] + 1, [row for row, step in ends.items() if step > longest]
    )
    return empty & np.isin(samples.bounds[:-1], after_gaps)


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
