"""From moments and a prior to parameters. Its cost does not depend on the number of frames."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import Agreements
from dugong_core.label_model.chain import Chain
from dugong_core.label_model.completion import chain_of, complete, described, susceptible_for
from dugong_core.label_model.constraints import Constraints
from dugong_core.label_model.dependence import Errors
from dugong_core.label_model.moments import LENGTHS, Moments
from dugong_core.label_model.parameters import Parameters
from dugong_core.label_model.prior import Prior
from dugong_core.label_model.suggestion import Suggestion
from dugong_core.label_model.weighting import Weighting, ballots

Estimator = Callable[[Constraints], NDArray[np.float64]]
# False alarms make every long recording look affected, so some always stay open to be clear.
_MOST_SUSCEPTIBLE = 0.95
_IMAGINED = 0.5
_RAREST_REPORTED = 0.002


@dataclass(frozen=True, eq=False)
class Fit:
    """The parameters, and the working that a report on them needs.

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
        """The solution of the constraints."""
        return self.estimator(self.constraints)

    @property
    def accuracy(self) -> NDArray[np.float64]:
        """The paper's mu, (sources, classes, symbols)."""
        return _smoothed(self.constraints, self.effects)

    @cached_property
    def correlation(self) -> NDArray[np.float64]:
        """Of the sources' errors, (sources, sources)."""
        return Errors(self.moments, self.constraints, self.effects).correlation


def fit(moments: Moments, prior: Prior, declared: NDArray[np.bool_], estimator: Estimator) -> Fit:
    """Estimate accuracies and weights. `declared` marks dependent pairs, (sources, sources)."""
    agreements, suggestion, votes_prior = _free_of_prior(moments, declared)
    filled, chain, stated = _settled(prior, suggestion, moments)
    if prior.prevalence is not None and prior.patterns is None:
        # Accuracies are sensitive to a wrong prevalence, so the votes may correct it for them.
        nearest = suggestion.nearest(filled.shares(moments.classes))
        corrected = replace(filled, prevalence=nearest, affected=None)
        chain = _chain(corrected, suggestion, moments, prior.affected)

    constraints = Constraints.of(moments, agreements, chain)
    effects = estimator(constraints)
    if len(moments.pairs) == 1:
        accuracy = _smoothed(constraints, effects)[None]
    else:
        positions = (Agreements.of(moments, declared, at) for at in range(len(moments.pairs)))
        apart = (Constraints.of(moments, each, chain) for each in positions)
        accuracy = np.stack([_smoothed(each, estimator(each)) for each in apart])

    errors = Errors(moments, constraints, effects)
    weighting = Weighting.of(moments, stated, constraints, accuracy, errors, declared)
    if prior == Prior():
        weighting = weighting.at_their_word(moments, constraints)
    parameters = Parameters(
        names=moments.names,
        claims=moments.claims,
        classes=moments.classes,
        prior=filled,
        susceptible=_chain(filled, suggestion, moments, prior.affected).susceptible,
        rate=moments.rate,
        accuracy=accuracy,
        log_ratio=weighting.log_ratio,
        literal=weighting.literal,
        weight=weighting.weight,
        ballot=ballots(agreements) * (weighting.repeats and not prior.rules_out_sequences),
        length=agreements.length,
        absent_if_silent=agreements.absent_if_silent,
    )
    loose = replace(constraints, rarest=_RAREST_REPORTED)
    return Fit(parameters, stated, votes_prior, moments, loose, declared, estimator)


def _free_of_prior(
    moments: Moments, declared: NDArray[np.bool_]
) -> tuple[Agreements, Suggestion, Prior]:
    """Do the work that a moved slider does not change, and keep it with the moments."""
    key = declared.tobytes()
    if key not in moments.derived:
        agreements = Agreements.of(moments, declared)
        suggestion = Suggestion.of(moments, agreements)
        moments.derived[key] = agreements, suggestion, _settled(Prior(), suggestion, moments)[2]
    return moments.derived[key]


def _settled(prior: Prior, suggestion: Suggestion, moments: Moments) -> tuple[Prior, Chain, Prior]:
    """Return the prior filled in, its chain, and the prior with every figure stated."""
    filled = complete(prior, suggestion.shares, suggestion.episode, moments.rate)
    chain = _chain(filled, suggestion, moments, prior.affected)
    return filled, chain, described(filled, chain, moments.rate, LENGTHS, moments.recordings)


def _chain(prior: Prior, suggestion: Suggestion, moments: Moments, affected: float | None) -> Chain:
    """Compile a filled-in prior for this share of recordings affected, or the votes'."""
    chain = chain_of(prior, moments.classes, moments.rate)
    susceptible = susceptible_for(chain, LENGTHS, moments.recordings, affected)
    if affected is None and prior.patterns is None and moments.found[0]:
        suggested = susceptible_for(chain, LENGTHS, moments.recordings, suggestion.affected)
        # An estimate never has the finding fill over half of the recordings that follow the chain.
        least = min(-2 * np.expm1(chain.quiet[0]), 1)
        susceptible = max(min(suggested, _MOST_SUSCEPTIBLE), least)
    return chain_of(prior, moments.classes, moments.rate, susceptible)


def _smoothed(constraints: Constraints, effects: NDArray[np.float64]) -> NDArray[np.float64]:
    """Add half an imagined observation of a fair source, which matters only in a tiny project."""
    agreements, classes = constraints.agreements, constraints.shares.shape[1]
    fair = np.full((classes, classes + 1), 1 / (classes - 1))
    fair[:, -1] = 3
    np.fill_diagonal(fair, 9)
    shown = agreements.rates > 0
    shown |= shown.sum(axis=1, keepdims=True) < 2
    imagined = fair * shown[:, None]
    imagined *= _IMAGINED / imagined.sum(axis=2, keepdims=True)
    seen = agreements.samples.diagonal()[:, None] * constraints.shares
    counts = constraints.accuracy(effects) * seen[..., None] + imagined
    # A symbol that the source has not shown yet is taken at its word when it comes.
    return np.where(shown[:, None], counts / counts.sum(axis=2, keepdims=True), 1e-9 * fair)
