"""Turning votes and expert labels into evidence about frames and spans."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dugong_core.label_model.factors import Factors, claimed_by
from dugong_core.label_model.inference import CERTAIN, Evidence, per_recording
from dugong_core.label_model.moments import position_of, speaks_in
from dugong_core.label_model.parameters import Parameters
from dugong_core.votes import ABSTAIN, ExpertLabels, SpanVotes, Votes
from dugong_core.votes.checks import read_only


def hear(parameters: Parameters, votes: Votes, name: str, frames: NDArray[np.float64]) -> Factors:
    """Add one source's log ratios to `frames`, (classes, frames). Return its claims of "any"."""
    j, place = votes.index(name), parameters.names.index(name)
    ratios, present = parameters.log_ratio[:, place], votes.present[:, j]
    if j < len(votes.rows):
        if parameters.absent_if_silent[place]:
            present = present & speaks_in(votes, votes.rows[j])
        _hear_frames(votes, votes.rows[j], present, ratios, frames)
        return Factors.joined()

    source = votes.span_sources[j - len(votes.rows)]
    recording = votes.recording_of(source.start)
    if parameters.absent_if_silent[place]:
        present = present & (np.bincount(recording, source.vote != ABSTAIN, len(present)) > 0)
    # A frame outside every span has its share of one abstention.
    start, stop, silence = _said(votes, *_gaps(votes, source), present, ratios)
    _add_flat(
        start, stop, silence / (1 if parameters.literal else parameters.length[place]), frames
    )
    start, stop, said = _said(votes, source.start, source.stop, source.vote, present, ratios)
    if source.claim == "most" or parameters.literal:
        _add_flat(
            start, stop, said / (1 if parameters.literal else (stop - start)[:, None]), frames
        )
        return Factors.joined()
    claimed = claimed_by(source.vote[present[recording]], votes.classes)
    return Factors(start, stop, claimed, said[:, 0])


def evidence_of(
    parameters: Parameters, votes: Votes, rate: float | None, expert: ExpertLabels | None
) -> Evidence:
    """Gather all the evidence on recordings that share a frame rate."""
    frames = np.zeros((votes.classes, votes.frames))
    factors = [hear(parameters, votes, name, frames) for name in parameters.order(votes)]
    return settled(parameters, votes, rate, expert, frames, Factors.joined(*factors))


def settled(
    parameters: Parameters,
    votes: Votes,
    rate: float | None,
    expert: ExpertLabels | None,
    frames: NDArray[np.float64],
    factors: Factors,
) -> Evidence:
    """Make what was heard ready for inference, with expert labels as certainties."""
    episode = parameters.episode(rate)
    factors = factors.merged()
    if len(factors.start):
        crowded = factors.crowded()
        _spread(factors[crowded], episode, frames)
        factors = factors[~crowded]
    whole = np.isinf(episode[1:]).all()
    if whole:
        # Only the sum matters here, and evenly spread it cannot underflow on the way.
        mean = per_recording(frames, votes.offsets) / np.maximum(votes.lengths, 1)
        frames = np.repeat(mean, votes.lengths, axis=1)
    if expert is None:
        return Evidence(votes.offsets, frames, factors)
    labels = expert.on_frames(votes)
    if whole:
        found = np.maximum(per_recording(labels, votes.offsets, np.maximum), expert.recordings)
        labels = np.where(labels == ABSTAIN, np.repeat(found, votes.lengths), labels)
    claimed = np.flatnonzero((expert.recordings > 0) & (votes.lengths > 0))
    classes = claimed_by(expert.recordings[claimed], votes.classes)
    certain = np.full(len(claimed), CERTAIN)
    claims = Factors(votes.offsets[claimed], votes.offsets[claimed + 1], classes, certain)
    return Evidence(votes.offsets, frames, Factors.joined(factors, claims), labels)


def _hear_frames(
    votes: Votes, row: NDArray[np.int8], present: NDArray, ratios: NDArray, frames: NDArray
) -> None:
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


def _said(
    votes: Votes, start: NDArray, stop: NDArray, vote: NDArray, present: NDArray, ratios: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the spans where the source was present, and their log ratios, (spans, findings)."""
    kept = present[votes.recording_of(start)]
    start, stop = start[kept], stop[kept]
    position = position_of(votes, (start + stop - 1) // 2, len(ratios))
    return start, stop, ratios[position, :, vote[kept]]


def _spread(factors: Factors, episode: NDArray[np.float64], frames: NDArray[np.float64]) -> None:
    """Approximate each factor: an episode that hits its span collects it, a share on each frame."""
    claimed = factors.claimed[:, None]
    hits = (claimed == np.arange(1, len(frames))) | (claimed == 0)
    shares = hits / np.minimum((factors.stop - factors.start)[:, None], episode[1:])
    _add_flat(factors.start, factors.stop, shares * factors.log_ratio[:, None], frames)


@njit(cache=True, nogil=True)
def _add_lookups(
    start: NDArray, stop: NDArray, symbols: NDArray, table: NDArray, frames: NDArray
) -> None:
    for finding in range(len(table)):
        values, sums = table[finding], frames[finding + 1]
        for span in range(len(start)):
            for frame in range(np.uint64(start[span]), np.uint64(stop[span])):
                sums[frame] += values[symbols[frame]]


@njit(cache=True, nogil=True)
def _add_flat(start: NDArray, stop: NDArray, values: NDArray, frames: NDArray) -> None:
    for span in range(len(start)):
        for finding in range(values.shape[1]):
            for frame in range(np.uint64(start[span]), np.uint64(stop[span])):
                frames[finding + 1, frame] += values[span, finding]
