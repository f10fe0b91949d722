"""Weighing the candidates against the rules alone, by how they did on left-out patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.learner.candidates import Candidate, TrainingSet, Tryout, candidate_from_dict
from dugong_core.learner.constants import CONSTANTS
from dugong_core.learner.threads import on_all_cores

_ROUNDS = 100
_SHARPNESSES = np.geomspace(0.6, 2.5, 25)


@dataclass(frozen=True, eq=False)
class Blend:
    """A blend is a weighted mean of probabilities. With no candidates, it is the rules alone.

    Attributes:
        weights: one for each candidate. What they leave of 1 is the weight of the rules alone.
        sharpness: the mean is raised to this power, since a mean of opinions is too cautious.
        rules_sharpness: the rules alone are raised to this power first. Labels can show that they
            were doubted too much, or too little.
    """

    candidates: tuple[Candidate, ...] = ()
    weights: tuple[float, ...] = ()
    sharpness: float = 1.0
    rules_sharpness: float = 1.0

    @classmethod
    def fit(
        cls,
        training: TrainingSet,
        tryouts: Sequence[Tryout],
        head_starts: Sequence[float],
        trust: Sequence[float] | float = 1.0,
        most: int | None = None,
    ) -> tuple["Blend", NDArray[np.float64]]:
        """Return the blend, and its answers on the examples while they were left out.

        Args:
            head_starts: the observations that the rules alone, and then each candidate, are taken
                to have won already. A few patients cannot tell close rivals apart.
            trust: scales the weights, in the same order.
            most: how many candidates may be kept.
        """
        rules_sharpness = _best_sharpness(training, training.rules)
        rules = _sharpened(training.rules, rules_sharpness)
        answers = np.stack([rules, *(tryout.answers for tryout in tryouts)])
        weights = _likeliest_weights(training, answers, np.array(head_starts))
        weights *= trust
        weights /= weights.sum()
        loss = training.loss(np.tensordot(weights, answers, 1))
        if head_starts[0] and weights[0] and loss >= training.loss(training.rules):
            return cls(), training.rules
        weights[1:] = _without_the_least(weights[1:], most)
        mean = np.tensordot(weights, answers, 1)
        sharpness = _best_sharpness(training, mean)
        kept = np.flatnonzero(weights[1:])
        candidates = tuple(on_all_cores([tryouts[place].fit for place in kept.tolist()]))
        blend = cls(candidates, tuple(weights[1:][kept].tolist()), sharpness, rules_sharpness)
        return blend, _sharpened(mean, sharpness)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Blend":
        """Rebuild a blend that was saved as JSON."""
        candidates = tuple(map(candidate_from_dict, saved["candidates"]))
        powers = float(saved["sharpness"]), float(saved["rules_sharpness"])
        return cls(candidates, tuple(map(float, saved["weights"])), *powers)

    @property
    def weight_of_rules(self) -> float:
        """Return the weight that the rules alone keep."""
        return max(1 - sum(self.weights), 0.0)

    def learned_part(self, inputs: NDArray[np.float32], rules: NDArray) -> NDArray[np.float64]:
        """Add up the candidates' probabilities by their weights, (rows, classes)."""
        total = np.zeros(rules.shape)
        for candidate, weight in zip(self.candidates, self.weights, strict=True):
            total += weight * candidate(inputs, rules)
        return total

    def with_rules(self, learned_part: NDArray, rules: NDArray) -> NDArray[np.float64]:
        """Complete a `learned_part` to probabilities, (rows, classes)."""
        of_rules = self.weight_of_rules * _sharpened(rules, self.rules_sharpness)
        return _sharpened(learned_part + of_rules, self.sharpness)


def _likeliest_weights(
    training: TrainingSet, answers: NDArray, won: NDArray
) -> NDArray[np.float64]:
    """Fit a mixture by expectation maximisation, with a Dirichlet prior of `won` observations."""
    example, label = np.nonzero(training.targets)
    evidence = training.evidence[example] * training.targets[example, label]
    likelihood = answers[:, example, label]
    weights = np.full(len(answers), 1 / len(answers))
    for _ in range(_ROUNDS):
        weights = weights * (likelihood @ (evidence / (weights @ likelihood))) + won
        weights /= weights.sum()
    return weights


def _best_sharpness(training: TrainingSet, answers: NDArray) -> float:
    """Return the power of the answers that fits the examples best. Few examples keep it near 1."""
    losses = [training.loss(_sharpened(answers, power)) for power in _SHARPNESSES]
    penalties = CONSTANTS.sharpness_penalty * np.log(_SHARPNESSES) ** 2
    return float(_SHARPNESSES[np.argmin(losses + penalties)])


def _without_the_least(weights: NDArray[np.float64], most: int | None) -> NDArray[np.float64]:
    """Share the weight of the candidates that are not worth their time among the others."""
    ranked = np.sort(weights)[::-1][:most]
    kept = weights * (weights >= np.clip(CONSTANTS.least_weight, ranked[-1], ranked[0]))
    return kept * weights.sum() / kept.sum()


def _sharpened(probabilities: NDArray, power: float) -> NDArray[np.float64]:
    raised = np.ascontiguousarray(probabilities.T) ** power
    return (raised / raised.sum(axis=0)).T
