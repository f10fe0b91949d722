"""The network's clock.

Recordings differ in frame rate, so a network works on steps of one fixed length in seconds. Step k
stands for the frame that is showing in the middle of it. At a recording's own rate, they
are the same.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.layout import marked_spans
from dugong_core.end_model.settings import Example
from dugong_core.recordings.recording import Recording

HIGHEST_RATE = 60.0
SLOW_RATE = 10.0
LONG_EPISODE_SECONDS = 1.5


def step_count(recording: Recording, rate: float) -> int:
    return max(1, round(recording.duration * rate))


def step_frames(recording: Recording, rate: float) -> NDArray[np.intp]:
    """Return the frame that each step stands for; (steps,)."""
    middles = (np.arange(step_count(recording, rate)) + 0.5) / rate
    return np.searchsorted(recording.times, middles, side="right") - 1


def onto_frames(values: NDArray[np.floating], recording: Recording, rate: float) -> NDArray:
    """Return interpolate (steps, classes) to (frames, classes)."""
    steps = (np.arange(len(values)) + 0.5) / rate
    frames = (recording.times + np.append(recording.times[1:], recording.duration)) / 2
    return np.stack([np.interp(frames, steps, column) for column in values.T], axis=1)


def choose_rate(examples: Sequence[Example]) -> float:
    """Return the recordings' usual rate; for video of a finding that lasts seconds, a slower one.

    There are only these two answers, so that cached features outlive a change of labels.
    """
    usual = float(np.median([example.recording.frame_rate for example in examples]))
    if examples[0].recording.kind != "video":
        return float(f"{usual:.6g}")
    usual = min(float(f"{usual:.2g}"), HIGHEST_RATE)
    lengths = np.concatenate([_episode_seconds(example) for example in examples])
    slow = len(lengths) > 0 and np.median(lengths) >= LONG_EPISODE_SECONDS
    return min(usual, SLOW_RATE) if slow else usual


def _episode_seconds(example: Example) -> NDArray[np.float64]:
    """Return the episodes' lengths, leaving out any that fills its recording."""
    found = example.probabilities[:, 0] < 0.5
    if found.all():
        return np.empty(0)
    edges = marked_spans(found)
    seconds = np.append(example.recording.times, example.recording.duration)[edges]
    return seconds[:, 1] - seconds[:, 0]
