"""Whether a recording holds more findings than a model's false alarms would give it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dugong_core.end_model.targets import Targets
from dugong_core.learner.constants import CONSTANTS


@dataclass(frozen=True)
class FalseAlarms:
    """A long recording gives false alarms many chances, so its likeliest frame overstates it.

    Attributes:
        false_share: Of a recording's time, what the model calls a finding by mistake.
        true_share: What it adds to that in a recording that has the finding.
        episode_seconds: The length of one alarm.
    """

    false_share: float
    true_share: float
    episode_seconds: float

    def __post_init__(self) -> None:
        if not (self.false_share >= 0 and self.true_share >= 0 and self.episode_seconds > 0):
            raise ValueError("The shares may not be negative, and an alarm must have a length.")

    @classmethod
    def measure(cls, targets: Targets, places: NDArray[np.intp], called: NDArray) -> Self:
        """Measure from the calls at some steps. An alarm is false if it meets no labelled one.

        Labels share some false alarms with the model, and so hide them. As in the learner, a share
        of the rest is taken to be of that kind.
        """
        layout, steps = targets.layout, len(targets.weights)
        calls, found = np.zeros(steps, np.int8), np.zeros(steps, np.int8)
        calls[places] = called
        found[places] = 1 - targets.probabilities[places, 0] >= targets.threshold
        start, stop, is_called = layout.runs(calls)
        is_false = (is_called > 0) & (np.maximum.reduceat(found, start) == 0)
        false = (stop - start)[is_false].sum()
        affected = (layout.per_recording(found, np.maximum) > 0)[layout.recording_of(places)]
        true = called.sum() - false
        return cls(
            round(float((false + CONSTANTS.false_alarms * true) / len(places)), 5),
            round(float(true / max(affected.sum(), 1)), 5),
            max(round(targets.episode / targets.rate, 3), 0.001),
        )

    def beyond_chance(self, found_seconds: float, seconds: float) -> float:
        """Return the probability that what was found in so long a recording is not all false.

        The time found is taken to follow a gamma law of shape 2, with one mean in clean recordings
        and another in affected ones, which are equally likely beforehand.

        >>> alarms = FalseAlarms(false_share=0.01, true_share=0.2, episode_seconds=5)
        >>> [round(alarms.beyond_chance(15, seconds), 2) for seconds in (60, 1800)]
        [0.97, 0.01]
        """
        expected = self.false_share * seconds
        if_clean = self.episode_seconds + expected
        if_affected = if_clean + self.true_share * seconds
        any_false = -math.expm1(-expected / self.episode_seconds)
        surprise = found_seconds * (1 / if_clean - 1 / if_affected)
        return 1 / (1 + any_false * (if_affected / if_clean * math.exp(-surprise)) ** 2)
