"""Why a frame has its probability."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Votes
from dugong_core.label_model.evidence import add_log_likelihood, build_evidence
from dugong_core.label_model.inference import SpanFactors, posterior
from dugong_core.label_model.parameters import Parameters

_LEAST_PROBABILITY = 1e-300


@dataclass(frozen=True)
class Explanation:
    """An explanation splits a frame's log odds into parts, which add up to `total`.

    Attributes:
        label: the class whose odds these are: the likeliest one but the background.
        probability: that class's, before any expert label on the recording overrules it.
        prior: the odds before any vote.
        neighbours: the push of the votes on the recording's other frames.
        sources: the push of each source's vote on this frame, or on the spans around it.
        majority: the lean toward the frame's majority vote.
        doubt: the pull back from certainty, since the sources may all be wrong together.
        learner: the push of what the expert labels taught.
        clamped: whether an expert label overrules all of this.
    """

    label: int
    probability: float
    total: float
    prior: float
    neighbours: float
    sources: dict[str, float]
    majority: float = 0.0
    doubt: float = 0.0
    learner: float = 0.0
    clamped: bool = False


def explain(
    parameters: Parameters, votes: Votes, frame: int, label: int
) -> tuple[Explanation, NDArray[np.float64]]:
    """Add the evidence on one frame of one recording piece by piece, and note each push on `label`.

    The neighbours come first, then the claims of "any" around the frame, shortest first, and then
    what is said about the frame itself. The log posterior of each class is returned too.
    """
    rate = float(parameters.rates_of(votes)[0]) or None
    chain = parameters.chain(rate)
    frames, elsewhere = np.zeros((votes.classes, votes.frames)), SpanFactors.joined()
    here, around = {}, {}
    for name in parameters.check_sources(votes):
        factors = add_log_likelihood(parameters, votes, name, frames)
        here[name], frames[:, frame] = frames[:, frame].copy(), 0
        covers = (factors.start <= frame) & (frame < factors.stop)
        elsewhere = SpanFactors.joined(elsewhere, factors[~covers])
        if covers.any():
            around[name] = factors[covers]

    def believed(factors: SpanFactors) -> NDArray[np.float64]:
        evidence = build_evidence(parameters, votes, rate, None, frames.copy(), factors)
        return np.log(np.maximum(posterior(chain, evidence).frames[frame], _LEAST_PROBABILITY))

    order = sorted(around, key=lambda name: (around[name].stop - around[name].start).mean())
    steps = [np.log(np.maximum(chain.patterns(1), _LEAST_PROBABILITY)), believed(elsewhere)]
    for name in order:
        elsewhere = SpanFactors.joined(elsewhere, around[name])
        steps.append(believed(elsewhere))
    logs = np.concatenate([steps[:-1], np.cumsum([steps[-1], *here.values()], axis=0)])
    odds = log_odds(logs, label)
    pushes = dict.fromkeys(votes.names, 0.0)
    for name, push in zip([*order, *here], np.diff(odds[1:]).tolist(), strict=True):
        pushes[name] += push
    prior, before, total = odds[[0, 1, -1]].tolist()
    probability = float(np.exp(-np.logaddexp(0, -total)))
    return Explanation(label, probability, total, prior, before - prior, pushes), logs[-1]


def log_odds(logs: NDArray[np.float64], label: int) -> NDArray[np.float64]:
    """Return one class's log odds from rows of log weights, (rows, classes)."""
    return logs[:, label] - np.logaddexp.reduce(np.delete(logs, label, axis=1), axis=1)
