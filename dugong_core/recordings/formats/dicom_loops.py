"""Splitting DICOM frames into one loop a slice, each in time order."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from dugong_core.recordings.formats.dicom_tags import FrameTags, number, numbers

_SAME_SLICE_MM = 0.1
_LONGEST_HEARTBEAT_S = 5
_LONGEST_FILM_STEP_S = 5
_SCANNERS = ("MR", "CT", "PT", "NM")

Frames = list[FrameTags]


@dataclass(frozen=True)
class Loop:
    """A loop holds frames in order, and their times in seconds where the files give them."""

    frames: Frames
    starts: NDArray[np.float64] | None


def loops_of(frames: Frames, header: Dataset) -> list[Loop]:
    """Split frames into a loop for each slice. With one frame a slice, they are one sweep."""
    slices = [
        own
        for alike in _grouped(frames, lambda frame: (frame.kind, frame.plane))
        for own in _cut(alike, lambda frame: frame.depth, _SAME_SLICE_MM)
    ]
    if len(slices) == len(frames) > 1:
        sweeps = _loops_by([only for (only,) in slices], lambda frame: frame.kind)
        return [Loop(sweep, even_starts(header, len(sweep))) for sweep in sweeps]
    stacks = [own for alike in slices for own in _loops_by(alike, lambda frame: frame.stack)]
    loops = [own for alike in stacks for own in _by_dimension(alike)]
    if not is_scan(header) and all(frame.clock_time is not None for frame in frames):
        # A camera's pictures that are seconds or minutes apart are stills, and no film.
        loops = [
            run
            for own in loops
            for run in _cut(own, lambda frame: frame.clock_time, _LONGEST_FILM_STEP_S)
        ]
    return [_in_time_order(own, header) for own in loops]


def is_scan(header: Dataset) -> bool:
    """Say whether the loops are slices with the same phases, which may be minutes apart."""
    return header.get("Modality") in _SCANNERS


def _grouped(frames: Frames, key: Callable[[FrameTags], Any]) -> list[Frames]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return [groups[own] for own in sorted(groups)]


def _loops_by(frames: Frames, key: Callable[[FrameTags], Any]) -> list[Frames]:
    """Group the frames, unless `key` only counts them."""
    groups = _grouped(frames, key)
    return groups if len(groups) < len(frames) else [frames]


def _cut(frames: Frames, place: Callable[[FrameTags], Any], largest_step: float) -> list[Frames]:
    """Sort the frames by `place`, and cut them wherever it jumps."""
    ordered = sorted(frames, key=place)
    runs = [[ordered[0]]]
    for previous, frame in pairwise(ordered):
        if place(frame) - place(previous) > largest_step:
            runs.append([])
        runs[-1].append(frame)
    return runs


def _by_dimension(frames: Frames) -> list[Frames]:
    """Split by whichever dimension indices tell apart the frames of one moment (C.7.6.17)."""

    def moment(frame: FrameTags) -> tuple[float, float]:
        counted = frame.trigger_time is not None or frame.order[0]
        return frame.order[0], (frame.trigger_time if counted else frame.clock_time) or 0

    varying = {
        axis
        for together in _grouped(frames, moment)
        for axis, values in enumerate(zip(*(own.dimensions for own in together), strict=False))
        if len(set(values)) > 1
    }
    return _loops_by(
        frames, lambda frame: tuple(v for axis, v in enumerate(frame.dimensions) if axis in varying)
    )


def missing_phases(loop: Loop, fullest: Loop) -> str | None:
    """Name the phases, from 1, that leave a hole in a loop or that another slice has."""
    expected = len(fullest.frames)
    places = None
    if loop.starts is not None and fullest.starts is not None and len(loop.frames) > 1:
        step = np.median(np.diff(fullest.starts))
        if loop.frames[0].trigger_time == loop.starts[0] and _is_regular(
            np.diff(loop.starts), step
        ):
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


def _in_time_order(frames: Frames, header: Dataset) -> Loop:
    frames = sorted(frames, key=lambda frame: (frame.order, frame.dimensions, frame.index))
    if len(frames) == 1:
        return Loop(frames, None)
    triggers = _distinct([frame.trigger_time for frame in frames])
    clocks = _distinct([frame.clock_time for frame in frames])
    across_beats = _across_beats([frame.trigger_time for frame in frames])
    choices: list[NDArray[np.float64] | None]
    if triggers is not None and clocks is not None and _outlasts_a_beat(triggers, clocks):
        choices = [clocks]
    elif triggers is None or across_beats is not None:
        choices = [even_starts(header, len(frames)), clocks, across_beats]
    else:
        choices = [triggers]
    starts = next((own for own in choices if own is not None), None)
    if starts is None:
        return Loop(frames, None)
    order = np.argsort(starts)
    return Loop([frames[place] for place in order], starts[order])


def _outlasts_a_beat(triggers: NDArray[np.float64], clocks: NDArray[np.float64]) -> bool:
    """Say whether trigger times start again while the clock goes on.

    In real-time cine they keep step with the clock between beats. In perfusion, with one frame a
    beat, they only jitter.
    """
    by_clock = np.argsort(clocks)
    steps, elapsed = np.diff(triggers[by_clock]), np.diff(clocks[by_clock])
    real_time = np.mean(np.abs(steps / elapsed - 1) < 0.25) >= 0.5
    perfusion = np.ptp(clocks) > _LONGEST_HEARTBEAT_S and (np.diff(clocks) > 0).all()
    return bool((steps < 0).any() and (real_time or perfusion))


def _across_beats(triggers: list[float | None]) -> NDArray[np.float64] | None:
    """Return rising times where trigger times rise evenly and start again at each beat.

    The phases of one beat that are merely numbered out of order fall evenly once sorted.
    """
    if None in triggers:
        return None
    times = np.array(triggers)
    steps, between = np.diff(times), np.diff(np.sort(times))
    usual = np.median(steps)
    if usual <= 0 or steps.min() >= 0 or np.mean(np.abs(steps / usual - 1) < 0.1) < 0.6:
        return None
    if between.min() > 0.75 * min(between.max(), usual):
        return None
    return np.cumsum([0, *np.where(steps > 0, steps, usual)])


def _distinct(times: list[float | None]) -> NDArray[np.float64] | None:
    return np.array(times) if None not in times and len(set(times)) == len(times) else None


def even_starts(header: Dataset, count: int) -> NDArray[np.float64] | None:
    """Return times from the tags that describe a whole loop."""
    steps = numbers(header, "FrameTimeVector")
    if len(steps) == count and min(steps[1:], default=0) > 0:
        return np.cumsum([0, *steps[1:]]) / 1000
    if (milliseconds := number(header, "FrameTime", "ActualFrameDuration") or 0) > 0:
        return np.arange(count) * milliseconds / 1000
    if (rate := number(header, "CineRate", "RecommendedDisplayFrameRate") or 0) > 0:
        return np.arange(count) / rate
    return None
