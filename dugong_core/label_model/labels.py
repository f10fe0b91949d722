"""Labelling votes with fitted parameters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.chain import Chain
from dugong_core.label_model.evidence import Testimony
from dugong_core.label_model.inference import Evidence, Factors, likeliest, posterior
from dugong_core.label_model.parameters import Parameters
from dugong_core.votes import ABSTAIN, ExpertLabels, Votes, coverage_mask

BASIS = ("prior", "votes", "expert")


@dataclass(frozen=True, eq=False)
class Labels:
    """The label model's result on some recordings.

    Attributes:
        probabilities: of each class, (frames, classes).
        labels: each frame's likeliest class, (frames,).
        basis: what each label rests on, as an index into `BASIS`; (frames,).
        recording_probabilities: that any frame is not background, (recordings,).
    """

    probabilities: NDArray[np.float64]
    labels: NDArray[np.int8]
    basis: NDArray[np.int8]
    recording_probabilities: NDArray[np.float64]


@dataclass(frozen=True)
class Explanation:
    """Why a frame has its probability. The parts are log odds, and add up to `total`.

    Attributes:
        label: the class whose odds these are: the likeliest one but the background.
        probability: that class's.
        prior: the odds before any vote.
        neighbours: the push of votes and expert labels on the recording's other frames.
        sources: the push of each source's vote on this frame, or on spans around it.
        clamped: whether an expert label overrules all of this.
    """

    label: int
    probability: float
    total: float
    prior: float
    neighbours: float
    sources: dict[str, float]
    clamped: bool


def probabilities(
    parameters: Parameters, votes: Votes, expert: ExpertLabels | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the probabilities of frames, (frames, classes), and of recordings."""
    frames, recordings = np.empty((votes.frames, votes.classes)), np.empty(len(votes.lengths))
    for chosen, chain, evidence in _by_frame_rate(parameters, votes, expert):
        result = posterior(chain, evidence)
        if len(chosen) == len(recordings):
            return result.frames, result.recordings
        frames[votes.frames_of(chosen)], recordings[chosen] = result.frames, result.recordings
    return frames, recordings


def labels(parameters: Parameters, votes: Votes, expert: ExpertLabels | None) -> Labels:
    """Return probabilities, labels, and what each rests on."""
    frames, recordings = probabilities(parameters, votes, expert)
    basis = coverage_mask(votes).astype(np.int8)
    if expert is not None:
        basis[expert.on_frames(votes) != ABSTAIN] = BASIS.index("expert")
    return Labels(frames, frames.argmax(axis=1).astype(np.int8), basis, recordings)


def likeliest_labels(
    parameters: Parameters, votes: Votes, expert: ExpertLabels | None
) -> NDArray[np.int8]:
    """Return each recording's likeliest sequence of labels, (frames,)."""
    result = np.empty(votes.frames, np.int8)
    for chosen, chain, evidence in _by_frame_rate(parameters, votes, expert):
        result[votes.frames_of(chosen)] = likeliest(chain, evidence)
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
    result, recording = np.empty(len(start)), votes.recording_of(start)
    for chosen, chain, evidence in _by_frame_rate(parameters, votes, expert):
        asked = np.flatnonzero(np.isin(recording, chosen))
        asked = asked[np.argsort(start[asked])]
        shift = evidence.offsets[np.searchsorted(chosen, recording[asked])]
        shift = shift - votes.offsets[recording[asked]]
        questions = Factors(
            start[asked] + shift, stop[asked] + shift, claimed[asked], np.zeros(len(asked))
        )
        # Each open question multiplies the tallies, so overlapping ones are asked in turns.
        reach = np.searchsorted(questions.start, questions.stop) - np.arange(len(asked))
        turns = -(-reach.max(initial=0) // 8)
        for turn in range(turns):
            part = slice(turn, None, turns)
            factors = Factors.joined(evidence.factors, questions[part])
            hits = posterior(chain, Evidence(evidence.offsets, evidence.frames, factors)).factors
            result[asked[part]] = hits[len(evidence.factors.start) :]
    return result


def explain(
    parameters: Parameters, votes: Votes, frame: int, expert: ExpertLabels | None
) -> Explanation:
    """Add the evidence on one frame of one recording piece by piece, and note each push.

    A frame vote's push is the same whenever it is added. Spans are added shortest first.
    """
    rate = float(parameters.rates_of(votes)[0]) or None
    chain = parameters.chain(rate)
    clamped = expert is not None and expert.on_frames(votes)[frame] != ABSTAIN
    if expert is not None and clamped:
        others = np.where(np.arange(votes.frames) == frame, ABSTAIN, expert.on_frames(votes))
        expert = ExpertLabels(others, np.where(expert.recordings > 0, expert.recordings, ABSTAIN))

    base = Testimony(parameters, votes, rate).hear()
    here = {}
    for j, name in enumerate(votes.names):
        one = Testimony(parameters, votes, rate).hear([j])
        here[name] = one.frames[:, frame].copy(), Factors.joined(*one.factors)

    def odds(heard: list[str]) -> NDArray[np.float64]:
        testimony = Testimony(parameters, votes, rate)
        testimony.frames = base.frames.copy()
        for name, (push, factors) in here.items():
            if name not in heard:
                testimony.frames[:, frame] -= push
                factors = factors[(frame < factors.start) | (frame >= factors.stop)]
            testimony.factors.append(factors)
        return posterior(chain, testimony.evidence(expert)).frames[frame]

    spanning = sorted(
        votes.names[len(votes.rows) :],
        key=lambda name: (parameters.length[parameters.names.index(name)], name),
    )
    steps = [odds(spanning[:count]) for count in range(len(spanning) + 1)]
    for name in votes.frame_names:
        pushed = np.log(np.maximum(steps[-1], 1e-300)) + here[name][0]
        steps.append(np.exp(pushed - np.logaddexp.reduce(pushed)))
    label = int(steps[-1][1:].argmax()) + 1
    sure = np.maximum([chain.patterns(1), *steps], 1e-300)
    logits = np.log(sure[:, label]) - np.log(np.delete(sure, label, axis=1).sum(axis=1))
    pushes = dict(zip([*spanning, *votes.frame_names], np.diff(logits[1:]).tolist(), strict=True))
    return Explanation(
        label,
        float(steps[-1][label]),
        float(logits[-1]),
        float(logits[0]),
        float(logits[1] - logits[0]),
        {name: pushes[name] for name in votes.names},
        bool(clamped),
    )


def _by_frame_rate(
    parameters: Parameters, votes: Votes, expert: ExpertLabels | None
) -> Iterator[tuple[NDArray[np.int64], Chain, Evidence]]:
    """Yield the recordings that share a chain, that chain, and the evidence on them."""
    rates = parameters.rates_of(votes)
    for rate in np.unique(rates).tolist():
        chosen = np.flatnonzero(rates == rate)
        part, known = votes, expert
        if len(chosen) < len(rates):
            part, known = votes.select(chosen), expert and expert.select(votes, chosen)
        evidence = Testimony(parameters, part, rate or None).hear().evidence(known)
        yield chosen, parameters.chain(rate or None), evidence
