"""Turning votes and expert labels into evidence about frames and spans."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, ExpertLabels, SpanVotes, Votes
from dugong_core.data.checks import read_only
from dugong_core.data.graded import certain, likeliest
from dugong_core.label_model.constants import TINY
from dugong_core.label_model.inference import CERTAIN, Evidence, SpanFactors, claimed_class
from dugong_core.label_model.meanings import stated_log_odds
from dugong_core.label_model.moments import position_of, recordings_with_votes
from dugong_core.label_model.parameters import Parameters


def add_log_likelihood(
    parameters: Parameters, votes: Votes, name: str, frames: NDArray[np.float64]
) -> SpanFactors:
    """Add one source's log ratios to `frames`, (classes, frames). Return its claims of "any"."""
    j, place = votes.index(name), parameters.names.index(name)
    ratios, present = parameters.log_ratio[:, place], votes.present[:, j]
    slope, graded = parameters.slope[place], parameters.graded[place]
    if j < len(votes.rows):
        if parameters.absent_if_silent[place]:
            present = present & recordings_with_votes(votes, votes.rows[j])
        _add_frame_votes(votes, votes.rows[j], present, ratios, frames)
        if graded:
            stated = stated_log_odds(votes.graded_on_frames(name)).T
            frames[1:] += slope * stated * votes.layout.per_frame(present)
        return SpanFactors.joined()

    source, trusted = votes.span_sources[j - len(votes.rows)], parameters.trust_votes
    recording = votes.layout.recording_of(source.start)
    if parameters.absent_if_silent[place]:
        present = present & (np.bincount(recording, source.vote != ABSTAIN, len(present)) > 0)
    # A frame outside every span has its share of one abstention.
    start, stop, silence = _span_log_ratios(votes, *_gaps(votes, source), present, ratios)
    _add_on_spans(start, stop, silence / (1 if trusted else parameters.length[place]), frames)

    spans = source.start, source.stop, source.vote
    start, stop, log_ratio = _span_log_ratios(votes, *spans, present, ratios)
    if graded:
        said = certain(source.vote, votes.classes) if source.graded is None else source.graded
        log_ratio += slope * stated_log_odds(said[present[recording]])
    if source.claim == "most" or trusted:
        _add_on_spans(start, stop, log_ratio / (1 if trusted else (stop - start)[:, None]), frames)
        return SpanFactors.joined()
    if graded:
        findings = claimed_class(np.arange(1, votes.classes), votes.classes)
        each = zip(findings, log_ratio.T, strict=True)
        return SpanFactors.joined(
            *(SpanFactors(start, stop, np.full(len(start), label), own) for label, own in each)
        )
    claimed = claimed_class(source.vote[present[recording]], votes.classes)
    return SpanFactors(start, stop, claimed, log_ratio[:, 0])


def graded_opinions(parameters: Parameters, votes: Votes) -> list[NDArray[np.float64]]:
    """Return the log odds, (classes, frames), that each source of probabilities gives by itself.

    They are as the fit has calibrated them, and level where it abstains.
    """
    opinions = []
    for name in votes.names:
        place = parameters.names.index(name)
        if parameters.states_doubt[place]:
            said = votes.graded_on_frames(name)
            ratios = parameters.log_ratio[:, place].mean(axis=0)[:, likeliest(said)]
            ratios += parameters.slope[place] * stated_log_odds(said).T
            prior = np.log(parameters.chain(parameters.rate).patterns(1) + TINY)[:, None]
            logs = prior + np.pad(ratios / parameters.weight[place], [(1, 0), (0, 0)])
            opinions.append(logs * said.any(axis=1))
    return opinions


def gather_evidence(
    parameters: Parameters, votes: Votes, rate: float | None, expert: ExpertLabels | None
) -> Evidence:
    """Gather all the evidence on recordings that share a frame rate."""
    frames = np.zeros((votes.classes, votes.frames))
    factors = [
        add_log_likelihood(parameters, votes, name, frames)
        for name in parameters.check_sources(votes)
    ]
    return build_evidence(parameters, votes, rate, expert, frames, SpanFactors.joined(*factors))


def build_evidence(
    parameters: Parameters,
    votes: Votes,
    rate: float | None,
    expert: ExpertLabels | None,
    frames: NDArray[np.float64],
    factors: SpanFactors,
) -> Evidence:
    """Make the sources' log ratios ready for inference, with expert labels as certainties."""
    episode = parameters.episode(rate)
    factors = factors.merged()
    if len(factors.start):
        crowded = factors.crowded()
        _spread_over_frames(factors[crowded], episode, frames)
        factors = factors[~crowded]
    whole = np.isinf(episode[1:]).all()
    if whole:
        # Only the sum matters here, and evenly spread it cannot underflow on the way.
        mean = votes.layout.per_recording(frames) / np.maximum(votes.lengths, 1)
        frames = votes.layout.per_frame(mean)
    if expert is None:
        return Evidence(votes.layout, frames, factors)
    labels = (expert.spread_over_recordings(votes.layout) if whole else expert).on_frames(
        votes.layout
    )
    claims = _expert_claims(votes, expert)
    return Evidence(votes.layout, frames, SpanFactors.joined(factors, claims), labels)


def _expert_claims(votes: Votes, expert: ExpertLabels) -> SpanFactors:
    """Turn each label of "a finding somewhere in this recording" into a claim that is certain."""
    claimed = np.flatnonzero((expert.recordings > 0) & (votes.lengths > 0))
    classes = claimed_class(expert.recordings[claimed], votes.classes)
    ratio = np.full(len(claimed), CERTAIN)
    return SpanFactors(votes.offsets[claimed], votes.offsets[claimed + 1], classes, ratio)


def _add_frame_votes(
    votes: Votes, row: NDArray[np.int8], present: NDArray, ratios: NDArray, frames: NDArray
) -> None:
    """Add the log ratio of each frame's vote, for its position in the recording."""
    first, lengths = votes.offsets[:-1][present], votes.lengths[present]
    edges = first - (-lengths * np.arange(len(ratios) + 1)[:, None] // len(ratios))
    symbols, by_byte = read_only(row.view(np.uint8)), np.zeros((votes.classes - 1, 256))
    for position, table in enumerate(ratios):
        by_byte[:, : votes.classes], by_byte[:, ABSTAIN] = table[:, :-1], table[:, -1]
        _add_lookups(edges[position], edges[position + 1], symbols, by_byte, frames)


def _gaps(votes: Votes, source: SpanVotes) -> tuple[NDArray, NDArray, NDArray]:
    """Return the stretches that no span covers, as spans that abstain."""
    start = np.sort(np.append(source.start, votes.offsets))[1:]
    stop = np.sort(np.append(source.stop, votes.offsets))[:-1]
    gap = stop < start
    return stop[gap], start[gap], np.full(gap.sum(), ABSTAIN)


def _span_log_ratios(
    votes: Votes, start: NDArray, stop: NDArray, vote: NDArray, present: NDArray, ratios: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the spans where the source was present, and their log ratios, (spans, findings)."""
    kept = present[votes.layout.recording_of(start)]
    start, stop = start[kept], stop[kept]
    position = position_of(votes, (start + stop - 1) // 2, len(ratios))
    return start, stop, ratios[position, :, vote[kept]]


def _spread_over_frames(
    factors: SpanFactors, episode: NDArray[np.float64], frames: NDArray[np.float64]
) -> None:
    """Approximate each factor: an episode that hits its span collects it, a share on each frame."""
    claimed = factors.claimed[:, None]
    hits = (claimed == np.arange(1, len(frames))) | (claimed == 0)
    shares = hits / np.minimum((factors.stop - factors.start)[:, None], episode[1:])
    _add_on_spans(factors.start, factors.stop, shares * factors.log_ratio[:, None], frames)


@njit(cache=True, nogil=True)
def _add_lookups(
    start: NDArray, stop: NDArray, symbols: NDArray, table: NDArray, frames: NDArray
) -> None:
    """Add `table[finding, symbol]` to each frame of these spans."""
    for finding in range(len(table)):
        values, sums = table[finding], frames[finding + 1]
        for span in range(len(start)):
            for frame in range(np.uint64(start[span]), np.uint64(stop[span])):
                sums[frame] += values[symbols[frame]]


@njit(cache=True, nogil=True)
def _add_on_spans(start: NDArray, stop: NDArray, values: NDArray, frames: NDArray) -> None:
    """Add `values[span, finding]` to each frame of these spans."""
    for span in range(len(start)):
        for finding in range(values.shape[1]):
            for frame in range(np.uint64(start[span]), np.uint64(stop[span])):
                frames[finding + 1, frame] += values[span, finding]
