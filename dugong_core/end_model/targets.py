"""The examples' labels on a model's clock, and which of them are left out together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.layout import Layout
from dugong_core.end_model.settings import Example, Loss, step_frames, usual_length
from dugong_core.learner import best_threshold
from dugong_core.recordings import Recording

FOLDS = 5
RAREST_SHARE = 1e-4
# An observation is half an episode, but no more than so many steps.
STEPS_AN_OBSERVATION = 25
# When models are judged, one patient's labels are worth at most so many observations.
OBSERVATIONS_A_PATIENT = 15


@dataclass(frozen=True, eq=False)
class Targets:
    """Targets hold what a model should say at every step, with the recordings end to end.

    Attributes:
        probabilities: (steps, classes). They are the same throughout a recording that is `whole`.
        weights: (steps,) how much each step counts. A step of weight 0 is only context.
        by_expert: (steps,) whether an expert set the label.
    """

    recordings: Sequence[Recording]
    layout: Layout
    rate: float
    whole: bool
    probabilities: NDArray[np.float32]
    weights: NDArray[np.float32]
    by_expert: NDArray[np.bool_]

    @classmethod
    def of(cls, examples: Sequence[Example], rate: float, loss: Loss) -> Self:
        """Sample the examples' frames. A whole recording takes the label of its clearest frame."""
        parts = []
        for example in examples:
            frames = labelled = step_frames(example.recording, rate)
            if loss == "recordings":
                background = np.where(example.weights > 0, example.probabilities[:, 0], np.inf)
                labelled = np.full_like(frames, background.argmin())
            marked = example.by_expert
            by_expert = np.zeros(len(frames), bool) if marked is None else marked[labelled]
            parts.append((example.probabilities[labelled], example.weights[frames], by_expert))
        probabilities, weights, marks = zip(*parts, strict=True)
        return cls(
            [example.recording for example in examples],
            Layout.of([len(own) for own in weights]),
            rate,
            loss == "recordings",
            np.concatenate(probabilities, dtype=np.float32),
            np.concatenate(weights, dtype=np.float32),
            np.concatenate(marks),
        )

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Return each class's share of the labels, (classes,)."""
        totals = self.weights.astype(np.float64) @ self.probabilities
        return totals / totals.sum()

    @cached_property
    def emphasis(self) -> NDArray[np.float32]:
        """Return how much each class weighs in training, (classes,). Rare ones weigh more."""
        shares = np.maximum(self.shares, RAREST_SHARE)
        return (shares**-0.5 / (shares**0.5).sum()).astype(np.float32)

    @cached_property
    def threshold(self) -> float:
        """Return the threshold that suits the labels themselves."""
        return best_threshold(self.probabilities[self.weights > 0].astype(np.float64))

    @cached_property
    def episode(self) -> float:
        """Return the steps in a usual episode."""
        found = (1 - self.probabilities[:, 0] >= self.threshold) & (self.weights > 0)
        start, stop, is_found = self.layout.runs(found.astype(np.int8))
        return max(1.0, usual_length((stop - start)[is_found > 0]))

    @cached_property
    def observations(self) -> NDArray[np.float32]:
        """Return the weights in observations, since neighbouring steps repeat each other."""
        if self.whole:
            counted = self.layout.per_recording((self.weights > 0).astype(np.float32), np.add)
            return self.weights / self.layout.per_frame(np.maximum(counted, 1))
        return self.weights / np.float32(np.clip(self.episode / 2, 1, STEPS_AN_OBSERVATION))

    @cached_property
    def patients(self) -> NDArray[np.int32]:
        """Number each step's patient, (steps,)."""
        numbers = np.unique([each.group for each in self.recordings], return_inverse=True)[1]
        return self.layout.per_frame(numbers.astype(np.int32))

    def patient_count(self, steps: NDArray | slice = slice(None)) -> int:
        """Count the patients who have a label on these steps."""
        return len(np.unique(self.patients[steps][self.weights[steps] > 0]))

    @cached_property
    def units(self) -> NDArray[np.integer]:
        """Number what is left out as one: patients or, where there is only one, their stretches."""
        if self.patient_count() > 1:
            return self.patients
        if self.whole:
            return self.layout.per_frame(np.arange(len(self.recordings)))
        labelled = np.cumsum(self.weights > 0)
        return np.maximum(labelled - 1, 0) * 2 * FOLDS // labelled[-1]

    @cached_property
    def evidence(self) -> NDArray[np.float64]:
        """Return the observations, discounted so that no one patient decides a comparison."""
        totals = np.bincount(self.units, self.observations)
        discount = OBSERVATIONS_A_PATIENT / np.maximum(totals, OBSERVATIONS_A_PATIENT)
        return self.observations * discount[self.units]

    @cached_property
    def folds(self) -> NDArray[np.int8]:
        """Deal the units into folds like cards, in order of their findings; (steps,).

        A step with no label is in fold -1, and so is every step if there is only one unit.
        """
        labelled = np.bincount(self.units, self.weights) > 0
        findings = np.bincount(self.units, self.weights * (1 - self.probabilities[:, 0]))
        ranks = np.argsort(np.argsort(np.where(labelled, -findings, np.inf), kind="stable"))
        dealt = (ranks % FOLDS).astype(np.int8)[self.units]
        return np.where((self.weights > 0) & (labelled.sum() > 1), dealt, np.int8(-1))

    def typical_fold(self) -> NDArray[np.bool_]:
        """Mark the steps of the fold whose part of every class is nearest to a fair one."""
        inside = [self.folds == fold for fold in range(self.folds.max() + 1)]

        def unfairness(steps: NDArray[np.bool_]) -> float:
            part = (self.weights * steps) @ self.probabilities / self.weights.sum()
            present = self.shares > 0
            return np.abs(np.log(FOLDS * part[present] / self.shares[present] + 0.01)).sum()

        return min(inside, key=unfairness, default=np.zeros(len(self.weights), bool))
