"""Labelling votes with fitted parameters."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ExpertLabels, Probabilities, Votes
from dugong_core.label_model.chain import Chain
from dugong_core.label_model.evidence import gather_evidence
from dugong_core.label_model.inference import Evidence, SpanFactors, likeliest_path, posterior
from dugong_core.label_model.parameters import Parameters

_FRAMES_AT_ONCE = 1 << 17
_QUESTIONS_AT_ONCE = 8


def probabilities(
    parameters: Parameters, votes: Votes, expert: ExpertLabels | None = None
) -> Probabilities:
    """Return the exact posterior of frames and of recordings."""
    frames, recordings = np.empty((votes.classes, votes.frames)).T, np.empty(len(votes.lengths))
    for chosen, chain, evidence in _batches(parameters, votes, expert):
        result = posterior(chain, evidence)
        frames[votes.layout.frames_of(chosen)], recordings[chosen] = (
            result.frames,
            result.recordings,
        )
    return Probabilities(frames, recordings)


def likeliest_labels(
    parameters: Parameters, votes: Votes, expert: ExpertLabels | None
) -> NDArray[np.int8]:
    """Return each recording's likeliest sequence of labels, (frames,)."""
    result = np.empty(votes.frames, np.int8)
    for chosen, chain, evidence in _batches(parameters, votes, expert):
        result[votes.layout.frames_of(chosen)] = likeliest_path(chain, evidence)
    return result


def span_probabilities(
    parameters: Parameters,
    votes: Votes,
    expert: ExpertLabels | None,
    start: NDArray[np.int64],
    stop: NDArray[np.int64],
    claimed: NDArray[np.int64],
) -> NDArray[np.float64]:
    """Return the probability that each span holds its claimed class, or for 0 any finding."""
    result, recording = np.empty(len(start)), votes.layout.recording_of(start)
    for chosen, chain, evidence in _batches(parameters, votes, expert):
        asked = np.flatnonzero(np.isin(recording, chosen))
        asked = asked[np.argsort(start[asked])]
        shift = evidence.layout.offsets[np.searchsorted(chosen, recording[asked])]
        shift = shift - votes.offsets[recording[asked]]
        questions = SpanFactors(
            start[asked] + shift, stop[asked] + shift, claimed[asked], np.zeros(len(asked))
        )
        # Each open question multiplies the tallies, so overlapping ones are asked in turns.
        reach = np.searchsorted(questions.start, questions.stop) - np.arange(len(asked))
        turns = -(-reach.max(initial=0) // _QUESTIONS_AT_ONCE)
        for turn in range(turns):
            part = slice(turn, None, turns)
            factors = SpanFactors.joined(evidence.factors, questions[part])
            hits = posterior(chain, replace(evidence, factors=factors)).factors
            result[asked[part]] = hits[len(evidence.factors.start) :]
    return result


def _batches(
    parameters: Parameters, votes: Votes, expert: ExpertLabels | None
) -> Iterator[tuple[NDArray[np.int64], Chain, Evidence]]:
    """Yield a few recordings that share a chain, that chain, and their evidence."""
    parameters.check_sources(votes)
    rates = parameters.rates_of(votes)
    for rate in np.unique(rates).tolist():
        chain, alike = parameters.chain(rate or None), np.flatnonzero(rates == rate)
        batch = np.cumsum(votes.lengths[alike]) // _FRAMES_AT_ONCE
        for chosen in np.split(alike, np.flatnonzero(np.diff(batch)) + 1):
            part, known = votes, expert
            if len(chosen) < len(rates):
                part, known = votes.select(chosen), expert and expert.select(votes.layout, chosen)
            yield chosen, chain, gather_evidence(parameters, part, rate or None, known)
