"""A model's answers for patients whom it did not learn from, and all that they decide.

They choose between models, calibrate the probabilities, set the thresholds, and give the scores.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from dugong_core.data.labels import cut
from dugong_core.end_model.false_alarms import FalseAlarms
from dugong_core.end_model.targets import Targets
from dugong_core.learner import best_grade_thresholds, best_threshold

MOST_STEPS = 50_000
# Leaving a patient out shifts a model away from them, so a few patients overstate its faults.
# Moving the scale by 1, or a class's logit by 2, must therefore gain so many observations' worth.
CALIBRATION_PENALTY = 8.0
SCALES = (0.2, 3.0)


class Recalibration(NamedTuple):
    """A recalibration scales all logits alike, and shifts each class's."""

    scale: float
    shifts: NDArray[np.float64]

    def __call__(self, logits: NDArray) -> NDArray[np.float64]:
        return softmax(self.scale * logits + self.shifts, axis=-1)


@dataclass(frozen=True, eq=False)
class LeftOutAnswers:
    """This holds the (places, classes) logits that a model gave at some steps of the targets."""

    targets: Targets
    places: NDArray[np.intp]
    logits: NDArray[np.floating]

    def within(self, other: "LeftOutAnswers") -> Self:
        """Keep the steps for which another model has answered too."""
        shared = np.isin(self.places, other.places)
        return type(self)(self.targets, self.places[shared], self.logits[shared])

    def loss(self, calibration: Recalibration | None = None) -> float:
        """Return the mean log loss of an observation, against the labels."""
        logits, wanted = self._sample
        if calibration:
            logits = calibration.scale * logits + calibration.shifts
        return float(-np.vdot(wanted, log_softmax(logits, axis=1)) / max(wanted.sum(), 1e-9))

    @cached_property
    def calibration(self) -> Recalibration:
        """Return the calibration with the least log loss. Little evidence keeps it near none."""
        logits, wanted = self._sample
        counts = wanted.sum(axis=1, keepdims=True)
        neutral = np.append(1.0, np.zeros(logits.shape[1]))
        penalties = CALIBRATION_PENALTY * np.append(1.0, np.full(logits.shape[1], 0.5))

        def loss_and_slope(values: NDArray) -> tuple[float, NDArray]:
            logs, moved = log_softmax(values[0] * logits + values[1:], axis=1), values - neutral
            errors = np.exp(logs) * counts - wanted
            slope = np.append(np.vdot(errors, logits), errors.sum(axis=0))
            return penalties @ moved**2 - np.vdot(wanted, logs), slope + 2 * penalties * moved

        bounds = [SCALES] + [(None, None)] * logits.shape[1]
        found = minimize(loss_and_slope, neutral, jac=True, method="L-BFGS-B", bounds=bounds).x
        return Recalibration(float(found[0]), found[1:])

    def thresholds(self, ordered: bool) -> tuple[float, tuple[float, ...]]:
        """Return the threshold of any finding, and a score's of "at least 2" and so on.

        The first is chosen on the model's own probabilities, and carried over to the calibrated
        ones. So a calibration that rests on few patients can temper a model, but not silence it.
        """
        logits, shares = self._sample[0], self.targets.shares[1:] + 1e-9
        if ordered and len(shares) > 1:
            first, *others = best_grade_thresholds(self.calibration(logits))
            return first, tuple(others)
        own = best_threshold(softmax(logits, axis=1)) if len(logits) else self.targets.threshold
        borderline = np.log(np.append(1 - own, own * shares / shares.sum()))
        return round(float(np.clip(1 - self.calibration(borderline)[0], 0.001, 0.999)), 3), ()

    def false_alarms(self, threshold: float) -> FalseAlarms | None:
        """Measure how much the model finds where the labels have nothing."""
        if self.targets.whole or not len(self.places):
            return None
        called = 1 - self.calibration(self.logits)[:, 0] >= threshold
        return FalseAlarms.measure(self.targets, self.places, called)

    def scores(self, threshold: float, grades: tuple[float, ...]) -> dict[str, Any]:
        """Score the calls against all labels and against the experts' alone, for the summary."""
        targets, places = self.targets, self.places
        called = cut(self.calibration(self.logits), threshold, grades)
        wanted = targets.probabilities[places]
        labels = wanted.argmax(axis=1) if grades else cut(wanted, targets.threshold)
        weights = targets.observations[places] / targets.weights[places]

        def on(chosen: NDArray[np.bool_]) -> dict[str, Any] | None:
            if not chosen.any():
                return None
            table = np.zeros((wanted.shape[1], wanted.shape[1]))
            np.add.at(table, (labels[chosen], called[chosen]), weights[chosen])
            return {"patients": targets.patient_count(places[chosen]), **_measures(table)}

        return {
            "unit": "patients" if targets.patient_count() > 1 else "stretches",
            "all_labels": on(np.ones(len(places), bool)),
            "expert_labels": on(targets.by_expert[places]),
        }

    @cached_property
    def _sample(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return centred logits at evenly spaced steps, and their labels times their evidence."""
        every = -(-max(len(self.places), 1) // MOST_STEPS)
        places, logits = self.places[::every], self.logits[::every].astype(np.float64)
        wanted = self.targets.probabilities[places] * (every * self.targets.evidence[places, None])
        return logits - logits.mean(axis=1, keepdims=True), wanted


def _measures(table: NDArray[np.float64]) -> dict[str, float | None]:
    """Measure a table of (label, call). F1 is the finding's, or the mean over more classes."""

    def ratio(top: float, bottom: float) -> float | None:
        return round(float(top / bottom), 3) if bottom else None

    either = table.sum(axis=0) + table.sum(axis=1)
    counted = (either > 0) & (np.arange(len(table)) >= (len(table) == 2))
    return {
        "f1": ratio(np.sum(2 * table.diagonal()[counted] / either[counted]), counted.sum()),
        "sensitivity": ratio(table[1:, 1:].sum(), table[1:].sum()),
        "specificity": ratio(table[0, 0], table[0].sum()),
        "precision": ratio(table[1:, 1:].sum(), table[:, 1:].sum()),
    }
