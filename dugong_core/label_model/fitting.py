"""From moments and a prior to parameters. Its cost does not depend on the number of frames."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import TINY, Agreements
from dugong_core.label_model.chain import Chain
from dugong_core.label_model.completion import chain_of, complete, described, susceptible_for
from dugong_core.label_model.constraints import Constraints
from dugong_core.label_model.dependence import Errors
from dugong_core.label_model.moments import LENGTHS, Moments
from dugong_core.label_model.parameters import Parameters
from dugong_core.label_model.prior import Prior
from dugong_core.label_model.suggestion import Suggestion

Estimator = Callable[[Constraints], NDArray[np.float64]]
IMAGINED = 1.0


@dataclass(frozen=True, eq=False)
class Fit:
    """The parameters, and the working that a report on them needs."""

    parameters: Parameters
    prior: Prior
    votes_prior: Prior
    moments: Moments
    constraints: Constraints
    effects: NDArray[np.float64]
    correlation: NDArray[np.float64]
    declared: NDArray[np.bool_]


def fit(moments: Moments, prior: Prior, declared: NDArray[np.bool_], estimator: Estimator) -> Fit:
    """Estimate accuracies and weights. `declared` marks dependent pairs, (sources, sources)."""
    key = declared.tobytes()
    if key not in moments.derived:
        agreements = Agreements.of(moments, declared)
        suggestion = Suggestion.of(moments, agreements)
        moments.derived[key] = agreements, suggestion, _settle(Prior(), suggestion, moments)[2]
    agreements, suggestion, votes_prior = moments.derived[key]
    filled, chain, stated = _settle(prior, suggestion, moments)

    constraints = Constraints.of(moments, agreements, chain)
    effects = estimator(constraints)
    if len(moments.pairs) == 1:
        accuracy = [_smoothed(constraints, effects)]
    else:
        apart = [
            Constraints.of(moments, Agreements.of(moments, declared, position), chain)
            for position in range(len(moments.pairs))
        ]
        accuracy = [_smoothed(each, estimator(each)) for each in apart]

    errors = Errors(moments, constraints, effects)
    overlap = np.maximum(moments.spans[1] / np.maximum(moments.spans[2], 1), 1)
    episode = stated.durations("episode", moments.classes, None)
    shares = chain.patterns(1)[1:]
    typical = shares.sum() / (np.sum(shares / episode[1:]) + TINY)
    repeats = errors.redundancy(declared) * errors.persistence(typical) * overlap
    parameters = Parameters(
        moments.names,
        moments.claims,
        moments.classes,
        filled,
        chain.susceptible,
        moments.rate,
        np.stack(accuracy),
        constraints.shares,
        1 / repeats,
        agreements.length,
        agreements.absent_if_silent,
    )
    return Fit(
        parameters, stated, votes_prior, moments, constraints, effects, errors.correlation, declared
    )


def _settle(prior: Prior, suggestion: Suggestion, moments: Moments) -> tuple[Prior, Chain, Prior]:
    """Return the prior filled in, its chain, and the prior with every figure stated."""
    classes, rate, sizes = moments.classes, moments.rate, (LENGTHS, moments.recordings)
    filled = complete(prior, suggestion.shares, suggestion.episode, rate)
    chain = chain_of(filled, classes, rate)
    otherwise = suggestion.susceptible if prior.patterns is None else 1.0
    susceptible = susceptible_for(chain, *sizes, prior.affected, otherwise)
    if susceptible < 1:
        chain = chain_of(filled, classes, rate, susceptible)
    return filled, chain, described(filled, chain, rate, *sizes)


def _smoothed(constraints: Constraints, effects: NDArray[np.float64]) -> NDArray[np.float64]:
    """Add one imagined observation of a fair source, which matters only in a tiny project."""
    agreements, classes = constraints.agreements, constraints.shares.shape[1]
    fair = np.full((classes, classes + 1), 1 / (classes - 1))
    fair[:, -1] = 3
    np.fill_diagonal(fair, 9)
    shown = agreements.rates > 0
    shown |= shown.sum(axis=1, keepdims=True) < 2
    imagined = fair * np.where(shown, 1, 1e-6)[:, None]
    imagined *= IMAGINED / imagined.sum(axis=2, keepdims=True)
    seen = agreements.samples.diagonal()[:, None] * constraints.shares
    counts = constraints.accuracy(effects) * seen[..., None] + imagined
    return counts / counts.sum(axis=2, keepdims=True)
