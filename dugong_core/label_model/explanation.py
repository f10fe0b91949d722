"""Why a frame has its probability."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, ExpertLabels, Votes
from dugong_core.label_model.evidence import add_log_likelihood, build_evidence
from dugong_core.label_model.hedge import LOG_ODDS, leaders
from dugong_core.label_model.inference import SpanFactors, posterior
from dugong_core.label_model.parameters import Parameters

_LEAST_PROBABILITY = 1e-300


@dataclass(frozen=True)
class Explanation:
    """An explanation splits a frame's log odds into parts, which add up to `total`.

    Attributes:
        label: the class whose odds these are: the likeliest one but the background.
        probability: that class's; where `clamped`, without the recording's expert labels.
        prior: the odds before any vote.
        neighbours: the push of votes and expert labels on the recording's other frames.
        sources: the push of each source's vote on this frame, or on the spans around it.
        majority: the lean toward the frame's majority vote; see `hedge`.
        clamped: whether an expert label overrules all of this.
    """

    label: int
    probability: float
    total: float
    prior: float
    neighbours: float
    sources: dict[str, float]
    majority: float
    clamped: bool


def explain(
    parameters: Parameters, votes: Votes, frame: int, expert: ExpertLabels | None
) -> Explanation:
    """Add the evidence on one frame of one recording piece by piece, and note each push.

    The neighbours come first, then the claims of "any" around the frame, shortest first, and then
    what is said about the frame itself.
    """
    rate = float(parameters.rates_of(votes)[0]) or None
    chain = parameters.chain(rate)
    clamped = expert is not None and bool(expert.on_frames(votes.layout)[frame] != ABSTAIN)
    if clamped:
        expert = None  # The same label on the frames next door would only repeat it.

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
        evidence = build_evidence(parameters, votes, rate, expert, frames.copy(), factors)
        return np.log(np.maximum(posterior(chain, evidence).frames[frame], _LEAST_PROBABILITY))

    order = sorted(around, key=lambda name: (around[name].stop - around[name].start).mean())
    steps = [np.log(np.maximum(chain.patterns(1), _LEAST_PROBABILITY)), believed(elsewhere)]
    for name in order:
        elsewhere = SpanFactors.joined(elsewhere, around[name])
        steps.append(believed(elsewhere))
    lean = LOG_ODDS * leaders(parameters, votes)[:, frame]
    logs = np.concatenate([steps, steps[-1] + np.cumsum([*here.values(), lean], axis=0)])

    label = int(logs[-1, 1:].argmax()) + 1
    odds = logs[:, label] - np.logaddexp.reduce(np.delete(logs, label, axis=1), axis=1)
    pushes = dict.fromkeys(votes.names, 0.0)
    for name, push in zip([*order, *here], np.diff(odds[1:-1]).tolist(), strict=True):
        pushes[name] += push
    probability = float(np.exp(-np.logaddexp(0, -odds[-1])))
    prior, before, exact, total = odds[[0, 1, -2, -1]].tolist()
    majority = total - exact
    return Explanation(label, probability, total, prior, before - prior, pushes, majority, clamped)
