"""Fitting: from moments and a prior to parameters, in a time that does not grow with the frames.

`fit` is the paper's Algorithm 1 from end to end.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.prior import Prior
from dugong_core.label_model.agreements import Agreements
from dugong_core.label_model.chain import (
    Chain,
    compile_prior,
    complete_prior,
    state_every_figure,
    susceptible_share,
)
from dugong_core.label_model.constants import CONSTANTS
from dugong_core.label_model.constraints import Constraints
from dugong_core.label_model.moments import LENGTHS, Moments
from dugong_core.label_model.parameters import Parameters
from dugong_core.label_model.suggestion import Suggestion
from dugong_core.label_model.weighting import SourceErrors, Weighting, majority_weights

Estimator = Callable[[Constraints], NDArray[np.float64]]


@dataclass(frozen=True, eq=False)
class Fit:
    """A fit holds the parameters, and the working that a report on them needs.

    Labelling keeps accuracies well inside their bounds. That would understate an excellent source,
    so the report has its own estimate, made when it is first asked for.
    """

    parameters: Parameters
    prior: Prior
    votes_prior: Prior
    moments: Moments
    constraints: Constraints
    declared: NDArray[np.bool_]
    estimator: Estimator

    @cached_property
    def effects(self) -> NDArray[np.float64]:
        """Solve the constraints."""
        return self.estimator(self.constraints)

    @property
    def accuracy(self) -> NDArray[np.float64]:
        """Return mu of the paper's equation (1), (sources, classes, symbols)."""
        return _smoothed_accuracy(self.constraints, self.effects)

    @cached_property
    def correlation(self) -> NDArray[np.float64]:
        """Return the correlation of the sources' errors, (sources, sources)."""
        return SourceErrors(self.moments, self.constraints, self.effects).correlation


def fit(moments: Moments, prior: Prior, declared: NDArray[np.bool_], estimator: Estimator) -> Fit:
    """Estimate accuracies and weights. `declared` marks dependent pairs, (sources, sources)."""
    prior = prior.in_plainest_form(moments.classes, moments.rate)
    agreements, suggestion, votes_prior = _prior_free_work(moments, declared)
    filled, chain, stated = _fill_in(prior, suggestion, moments)
    if prior.prevalence is not None and prior.patterns is None:
        # Accuracies are sensitive to a wrong prevalence, so the votes may correct it for them.
        nearest = suggestion.nearest(filled.shares(moments.classes))
        corrected = replace(filled, prevalence=nearest, affected=None)
        chain = _compile(corrected, suggestion, moments, prior.affected)

    constraints = Constraints.of(moments, agreements, chain)
    effects = estimator(constraints)
    if len(moments.pairs) == 1:
        accuracy = _smoothed_accuracy(constraints, effects)[None]
    else:
        accuracy = _accuracy_by_position(moments, declared, chain, estimator)

    errors = SourceErrors(moments, constraints, effects)
    weighting = Weighting.of(moments, stated, constraints, accuracy, errors, declared)
    if prior == Prior():
        weighting = weighting.trust_unchecked_votes(moments, constraints)
    parameters = Parameters(
        names=moments.names,
        claims=moments.claims,
        classes=moments.classes,
        prior=filled,
        susceptible=_compile(filled, suggestion, moments, prior.affected).susceptible,
        rate=moments.rate,
        accuracy=accuracy,
        log_ratio=weighting.log_ratio,
        graded=np.array(moments.graded, bool),
        states_doubt=np.array(moments.graded, bool) & moments.definite,
        slope=weighting.slope,
        trust_votes=weighting.trust_votes,
        weight=weighting.weight,
        majority_weight=majority_weights(agreements),
        repeats_errors=weighting.repeats,
        length=agreements.length,
        absent_if_silent=agreements.absent_if_silent,
    )
    loose = replace(constraints, rarest=CONSTANTS.rarest_symbol_reported)
    return Fit(parameters, stated, votes_prior, moments, loose, declared, estimator)


def _accuracy_by_position(
    moments: Moments, declared: NDArray[np.bool_], chain: Chain, estimator: Estimator
) -> NDArray[np.float64]:
    """Estimate mu apart in each part of a recording: section 2.3 without parameter sharing."""
    positions = (Agreements.of(moments, declared, at) for at in range(len(moments.pairs)))
    apart = (Constraints.of(moments, each, chain) for each in positions)
    return np.stack([_smoothed_accuracy(each, estimator(each)) for each in apart])


def _prior_free_work(
    moments: Moments, declared: NDArray[np.bool_]
) -> tuple[Agreements, Suggestion, Prior]:
    """Do the work that a moved slider does not change, and keep it with the moments."""
    key = declared.tobytes()
    if key not in moments.derived:
        agreements = Agreements.of(moments, declared)
        suggestion = Suggestion.of(moments, agreements)
        moments.derived[key] = agreements, suggestion, _fill_in(Prior(), suggestion, moments)[2]
    return moments.derived[key]


def _fill_in(prior: Prior, suggestion: Suggestion, moments: Moments) -> tuple[Prior, Chain, Prior]:
    """Return the prior filled in, its chain, and the prior with every figure stated."""
    filled = complete_prior(prior, suggestion.shares, suggestion.episode, moments.rate)
    chain = _compile(filled, suggestion, moments, prior.affected)
    return (
        filled,
        chain,
        state_every_figure(filled, chain, moments.rate, LENGTHS, moments.recordings),
    )


def _compile(
    prior: Prior, suggestion: Suggestion, moments: Moments, affected: float | None
) -> Chain:
    """Compile a filled-in prior for this share of recordings affected, or the votes'."""
    chain = compile_prior(prior, moments.classes, moments.rate)
    susceptible = susceptible_share(chain, LENGTHS, moments.recordings, affected)
    if affected is None and prior.patterns is None and moments.found[0]:
        suggested = susceptible_share(chain, LENGTHS, moments.recordings, suggestion.affected)
        # An estimate never has the finding fill over half of the recordings that follow the chain.
        least = min(-2 * np.expm1(chain.background_steps[0]), 1)
        susceptible = max(min(suggested, CONSTANTS.most_susceptible), least)
    return compile_prior(prior, moments.classes, moments.rate, susceptible)


def _smoothed_accuracy(
    constraints: Constraints, effects: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return mu of equation (1), with a little imagined evidence of a fair source added."""
    agreements, classes = constraints.agreements, constraints.shares.shape[1]
    fair = np.full((classes, classes + 1), 1 / (classes - 1))
    fair[:, -1] = 3
    np.fill_diagonal(fair, 9)
    shown = agreements.rates > 0
    shown |= shown.sum(axis=1, keepdims=True) < 2
    imagined = fair * shown[:, None]
    imagined *= CONSTANTS.imagined_observations / imagined.sum(axis=2, keepdims=True)
    seen = agreements.samples.diagonal()[:, None] * constraints.shares
    counts = constraints.accuracy(effects) * seen[..., None] + imagined
    # A symbol that the source has not shown yet is trusted when it comes.
    return np.where(shown[:, None], counts / counts.sum(axis=2, keepdims=True), 1e-9 * fair)
