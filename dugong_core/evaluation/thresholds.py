"""A threshold for a wanted sensitivity, chosen on some patients and checked on others."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dugong_core.errors import DugongError
from dugong_core.evaluation import metrics
from dugong_core.evaluation.comparison import Scores, summarise
from dugong_core.evaluation.levels import Prediction, Reference
from dugong_core.evaluation.metrics import Outcomes

Cases = tuple[Reference, Prediction]
ThresholdLevel = Literal["frames", "recordings"]
LOWEST = 1e-6
"""The least probability above 0 that an export tells apart."""


@dataclass(frozen=True)
class ThresholdSuggestion:
    """A threshold suggestion is the highest threshold that reaches `wanted`, and its scores on
    patients who had no say.
    """

    level: ThresholdLevel
    wanted: float
    threshold: float
    chosen_on: int
    checked_on: int
    scores: Scores


def suggest(
    choose: Cases, check: Cases, level: ThresholdLevel, wanted: float
) -> ThresholdSuggestion:
    if not 0 < wanted <= 1:
        raise DugongError(f"A sensitivity of {wanted:g} is not possible. Give one from 0 to 1.")
    cases = choose[0].any_finding(level, choose[1])
    if not cases.truth.any():
        raise DugongError(
            f"No threshold can be suggested: none of the {level} that it would be chosen on is "
            "labelled as a finding. Label some in a dev patient."
        )
    threshold = max(metrics.threshold_for(cases.truth, cases.score.round(6), wanted), LOWEST)
    other = check[0].any_finding(level, check[1])
    called, patients = other.score.round(6) >= threshold, check[0].patients
    outcomes = Outcomes.of(other.truth, called, other.score, other.patient, patients)
    scores = summarise(metrics.sample_scores([outcomes], metrics.draw_patients(patients)))
    sizes = (len(np.unique(each.patient)) for each in (cases, other))
    return ThresholdSuggestion(level, wanted, threshold, next(sizes), next(sizes), scores)


def halves(reference: Reference, prediction: Prediction) -> tuple[Cases, Cases]:
    """Deal the patients into two halves, with those who have a finding shared evenly."""
    if reference.patients < 2:
        raise DugongError("A threshold needs two patients: one to choose it and one to check it.")
    affected = np.bincount(reference.layout.patients, reference.recordings > 0) > 0
    side = np.argsort(np.argsort(~affected, kind="stable")) % 2

    def half(number: int) -> Cases:
        chosen = np.flatnonzero(side[reference.layout.patients] == number)
        return reference.select(chosen), prediction.select(reference.layout, chosen)

    return half(0), half(1)
