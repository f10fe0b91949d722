"""Splitting DICOM frames into one loop a slice, each in time order."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from dugong_core.recordings.readers.dicom_tags import FrameTags, number, numbers

_SAME_SLICE_MM = 0.1
_LONGEST_HEARTBEAT_S = 5


@dataclass(frozen=True)
class Loop:
    """Frames in order, and their (frames,) times in seconds where the files give them."""

    frames: list[FrameTags]
    starts: NDArray[np.float64] | None


def loops_of(frames: list[FrameTags], header: Dataset) -> list[Loop]:
    """One loop a slice. A volume with one frame a slice is a single sweep through its slices."""
    stacks = defaultdict(list)
    for frame in frames:
        stacks[frame.stack].append(frame)
    slices = []
    for key in sorted(stacks):
        by_depth = sorted(stacks[key], key=lambda frame: frame.depth)
        slices.append([by_depth[0]])
        for previous, frame in pairwise(by_depth):
            if frame.depth - previous.depth > _SAME_SLICE_MM:
                slices.append([])
            slices[-1].append(frame)
    if len(slices) == len(frames) > 1:
        sweep = [only for (only,) in slices]
        return [Loop(sweep, _even_starts(header, len(sweep)))]
    return [_in_time_order(frames, header) for frames in slices]


def missing_phases(loop: Loop, fullest: Loop) -> str | None:
    """Name the phases, from 1, that leave a hole in a loop or that another slice has."""
    expected = len(fullest.frames)
    places = None
    if loop.starts is not None and fullest.starts is not None and len(loop.frames) > 1:
        step = np.median(np.diff(fullest.starts))
        if loop.frames[0].trigger_time is not None and _is_regular(np.diff(loop.starts), step):
            first = max(round((loop.starts[0] - fullest.starts[0]) / step), 0)
            steps = np.maximum(np.round(np.diff(loop.starts) / step), 1)
            places = first + np.cumsum([0, *steps]).astype(int)
    if places is not None:
        expected = max(expected, places[-1] + 1) if loop is not fullest else places[-1] + 1
        absent = [str(place + 1) for place in np.setdiff1d(np.arange(expected), places)]
        if absent:
            phases = f"phase {absent[0]}" if len(absent) == 1 else f"phases {', '.join(absent)}"
            return f"Missing {phases} of {expected}. The other frames keep their own times."
    elif len(loop.frames) < expected:
        return f"Missing a phase: it has {len(loop.frames)}, and another slice has {expected}."
    return None


def _is_regular(steps: NDArray[np.float64], usual: float) -> bool:
    return bool(np.mean(np.abs(steps / usual - 1) < 0.25) >= 0.5 and steps.max() < 50 * usual)


def _in_time_order(frames: list[FrameTags], header: Dataset) -> Loop:
    frames = sorted(frames, key=lambda frame: (frame.order, frame.index))
    if len(frames) == 1:
        return Loop(frames, None)
    triggers = _distinct([frame.trigger_time for frame in frames])
    clocks = _distinct([frame.clock_time for frame in frames])
    starts = triggers
    if triggers is None:
        even = _even_starts(header, len(frames))
        starts = clocks if even is None else even
    elif (
        clocks is not None
        and np.ptp(clocks) > _LONGEST_HEARTBEAT_S
        and (np.diff(triggers[np.argsort(clocks)]) < 0).any()
        and (np.diff(clocks) > 0).all()
    ):
        starts = clocks  # One frame a heartbeat, as in perfusion: trigger times only jitter.
    if starts is None:
        return Loop(frames, None)
    order = np.argsort(starts)
    return Loop([frames[place] for place in order], starts[order])


def _distinct(times: list[float | None]) -> NDArray[np.float64] | None:
    return np.array(times) if None not in times and len(set(times)) == len(times) else None


def _even_starts(header: Dataset, count: int) -> NDArray[np.float64] | None:
    """Times from the tags that describe a whole loop."""
    steps = numbers(header, "FrameTimeVector")
    if len(steps) == count and min(steps[1:]) > 0:
        return np.cumsum([0, *steps[1:]]) / 1000
    if (milliseconds := number(header, "FrameTime", "ActualFrameDuration") or 0) > 0:
        return np.arange(count) * milliseconds / 1000
    if (rate := number(header, "CineRate", "RecommendedDisplayFrameRate") or 0) > 0:
        return np.arange(count) / rate
    return None
