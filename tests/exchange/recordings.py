"""Recordings that need no files, and labels written as text."""

from pathlib import Path

import numpy as np

from dugong_core.data import Labels
from dugong_core.recordings import Recording

CLASSES = ("background", "fall")


def recording(name, frames=10, rate=10.0, times=None):
    times = np.arange(frames) / rate if times is None else np.asarray(times, float)
    return Recording(name, "video", "video", (Path(name),), "0", times, times[-1] + 1 / rate)


def frames_of(text):
    """A digit a frame, or ? where it is unreviewed."""
    return np.array([-1 if mark == "?" else int(mark) for mark in text.replace("|", "")], np.int8)


def labels_of(text, classes=2):
    """Labels that are 90% sure. A bar parts recordings."""
    labels = frames_of(text)
    probabilities = np.where(np.eye(classes)[labels] > 0, 0.9, 0.1 / (classes - 1))
    whole = np.array([0.95 if set(part) != {"0"} else 0.2 for part in text.split("|")])
    return Labels(probabilities, np.ones(len(labels), np.int8), whole)
