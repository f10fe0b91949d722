"""Probabilities of frames and recordings, and the labels that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.checks import ABSTAIN
from dugong_core.data.expert import ExpertLabels
from dugong_core.data.layout import Layout

BASIS = ("prior", "votes", "expert", "gap", "learner")
_SUREST_GUESS = 0.9


class Probabilities(NamedTuple):
    """These are the probabilities of each class, (frames, classes), and of any finding in each
    recording, (recordings,)."""

    frames: NDArray[np.float64]
    recordings: NDArray[np.float64]

    def select(self, layout: Layout, recordings: NDArray[np.int64]) -> "Probabilities":
        """Return those of these recordings, in the order given."""
        return Probabilities(self.frames[layout.frames_of(recordings)], self.recordings[recordings])

    def overruled(self, layout: Layout, expert: ExpertLabels, episode: float) -> "Probabilities":
        """Make the expert labels certain. They reach no frame beyond their own edges.

        A finding that is known to be somewhere in a recording raises all its frames in proportion,
        the less the more episodes of `episode` frames it could be, and never to certainty.
        """
        labels = expert.on_frames(layout)
        frames, placed = self.frames.copy(order="K"), layout.per_recording(labels, np.maximum) > 0
        for recording in np.flatnonzero((expert.recordings > 0) & ~placed):
            own = frames[layout.frames_of([recording])]
            finding = 1 - own[:, 0]
            anywhere = max(self.recordings[recording], -np.expm1(-finding.sum() / episode))
            own[:, 1:] /= np.clip(finding.max(initial=1e-9) / _SUREST_GUESS, anywhere, 1)
            own[:, 0] = np.maximum(1 - own[:, 1:].sum(axis=1), 0)
            own[:, 1:] = 0
            own[:, expert.recordings[recording]] = 1 - own[:, 0]
        known = np.flatnonzero(labels != ABSTAIN)
        before = layout.per_recording(1 - frames[:, 0], np.maximum)
        frames[known] = np.eye(frames.shape[1])[labels[known]]
        # A recording becomes less likely as its likeliest frames are ruled out.
        after = layout.per_recording(1 - frames[:, 0], np.maximum)
        left = np.divide(after, before, out=np.ones(len(after)), where=before > 0)
        recordings = np.where(placed | (expert.recordings > 0), 1.0, self.recordings * left)
        return Probabilities(frames, recordings)


@dataclass(frozen=True, eq=False)
class Labels:
    """Labels are probabilities that are cut at a threshold.

    Attributes:
        probabilities: of each class, (frames, classes).
        basis: what each label rests on, as an index into `BASIS`; (frames,).
        recording_probabilities: that any frame is not background, (recordings,).
        threshold: a frame or a recording is a finding from this probability on.
        grade_thresholds: for a score, those of "at least 2", "at least 3" and so on.
    """

    probabilities: NDArray[np.float64]
    basis: NDArray[np.int8]
    recording_probabilities: NDArray[np.float64]
    threshold: float = 0.5
    grade_thresholds: tuple[float, ...] = ()

    @cached_property
    def labels(self) -> NDArray[np.int8]:
        """Each frame has its likeliest finding or its grade, or is background; (frames,)."""
        return cut(self.probabilities, self.threshold, self.grade_thresholds)

    @property
    def positive(self) -> NDArray[np.bool_]:
        """Mark the recordings that hold a finding, (recordings,)."""
        return reaches(self.recording_probabilities, self.threshold)


def reaches(probability: NDArray, threshold: float) -> NDArray[np.bool_]:
    """Say whether probabilities reach a threshold, as they are written: to six decimals."""
    return probability >= threshold - 5e-7


def cut(
    probabilities: NDArray, threshold: float, grade_thresholds: Sequence[float] = ()
) -> NDArray[np.int8]:
    """Give the likeliest finding to the frames whose probability of any reaches the threshold.

    A score instead rises by one grade for as long as "at least the next" reaches its threshold.

    >>> cut(np.array([[0.7, 0.1, 0.2], [0.8, 0.1, 0.1]]), 0.3).tolist()
    [2, 0]
    >>> cut(np.array([[0.4, 0.2, 0.4], [0.1, 0.4, 0.5]]), 0.5, [0.5]).tolist()
    [1, 2]
    """
    labels = reaches(1 - probabilities[:, 0], threshold).view(np.int8)
    if grade_thresholds:
        at_least = 1 - np.cumsum(probabilities, axis=1)
        for grade, needed in enumerate(grade_thresholds, 1):
            labels += (labels == grade) & reaches(at_least[:, grade], needed)
    elif probabilities.shape[1] > 2:
        labels = labels * (probabilities[:, 1:].argmax(axis=1) + 1).astype(np.int8)
    return labels
