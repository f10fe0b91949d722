"""Turning votes and expert labels into evidence about frames and spans."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dugong_core.label_model.inference import CERTAIN, Evidence, Factors, per_recording
from dugong_core.label_model.moments import position_of, speaks_in
from dugong_core.label_model.parameters import Parameters
from dugong_core.votes import ABSTAIN, ExpertLabels, SpanVotes, Votes
from dugong_core.votes.checks import read_only

# Inference is exact while the spans open at once need no more tallies than this.
MOST_TALLIES = 64


class Testimony:
    """The evidence on some recordings, gathered one source at a time.

    Attributes:
        frames: each class's log likelihood against the background's, (classes, frames).
        factors: the claims of "any", one entry a source.
    """

    def __init__(self, parameters: Parameters, votes: Votes, rate: float | None) -> None:
        self._parameters, self._votes = parameters, votes
        self._places = parameters.sources_of(votes)
        self._episode = _episode(parameters, rate)
        self.frames = np.zeros((votes.classes, votes.frames))
        self.factors: list[Factors] = []

    def hear(self, sources: range | list[int] | None = None) -> "Testimony":
        """Add these sources of the votes, or all of them."""
        votes = self._votes
        for j in range(len(votes.names)) if sources is None else sources:
            if j < len(votes.rows):
                self._hear_frames(j, votes.rows[j])
            else:
                self._hear_spans(j, votes.span_sources[j - len(votes.rows)])
        return self

    def evidence(self, expert: ExpertLabels | None = None) -> Evidence:
        """Close the hearing. Expert labels clamp their frames and recordings."""
        votes, factors = self._votes, Factors.joined(*self.factors).merged()
        crowded = crowded_spans(factors)
        self._spread(factors[crowded])
        factors = factors[~crowded]
        whole = np.isinf(self._episode[1:]).all()
        if whole:
            # Only the sum matters here, and evenly spread it cannot underflow on the way.
            mean = per_recording(self.frames, votes.offsets) / np.maximum(votes.lengths, 1)
            self.frames = np.repeat(mean, votes.lengths, axis=1)
        if expert is not None:
            labels = expert.on_frames(votes)
            if whole:
                found = np.maximum(
                    per_recording(labels, votes.offsets, np.maximum), expert.recordings
                )
                found = np.where(votes.lengths > 0, found, ABSTAIN)
                labels = np.where(labels == ABSTAIN, np.repeat(found, votes.lengths), labels)
            known = np.flatnonzero(labels != ABSTAIN)
            self.frames[:, known] = -np.inf
            self.frames[labels[known], known] = 0
            claimed = np.flatnonzero((expert.recordings > 0) & (votes.lengths > 0))
            classes = expert.recordings[claimed] * (votes.classes > 2)
            certain = np.full(len(claimed), CERTAIN)
            claims = Factors(votes.offsets[claimed], votes.offsets[claimed + 1], classes, certain)
            factors = Factors.joined(factors, claims)
        return Evidence(votes.offsets, self.frames, factors)

    def _log_ratios(self, j: int) -> NDArray[np.float64]:
        """Return each finding against the background, (positions, classes - 1, symbols)."""
        return self._parameters.log_ratio[:, self._places[j]]

    def _present(self, j: int, row: NDArray[np.int8]) -> NDArray[np.bool_]:
        present = self._votes.present[:, j]
        if self._parameters.absent_if_silent[self._places[j]]:
            return present & speaks_in(self._votes, row)
        return present

    def _hear_frames(self, j: int, row: NDArray[np.int8]) -> None:
        self._add_row(row, self._present(j, row), self._log_ratios(j))

    def _add_row(self, row: NDArray[np.int8], present: NDArray, tables: NDArray) -> None:
        first, lengths = self._votes.offsets[:-1][present], self._votes.lengths[present]
        for position, table in enumerate(tables):
            start, stop = (
                first - (-lengths * part // len(tables)) for part in (position, position + 1)
            )
            _add_lookups(
                start, stop, read_only(row), table.copy(), np.ones(len(start)), self.frames
            )

    def _hear_spans(self, j: int, source: SpanVotes) -> None:
        votes, parameters, place = self._votes, self._parameters, self._places[j]
        covered = source.depth(votes.frames, source.vote != ABSTAIN) > 0
        present = self._present(j, covered.view(np.int8) - np.int8(1))
        ratios = self._log_ratios(j)
        # A frame outside every span has its share of one abstention.
        gaps = (source.depth(votes.frames) == 0).view(np.int8)
        if gaps.any():
            silence = ratios[..., -1:] / parameters.length[place]
            self._add_row(gaps, present, silence * [0, 1])
        kept = present[votes.recording_of(source.start)]
        start, stop, vote = source.start[kept], source.stop[kept], source.vote[kept]
        position = position_of(votes, (start + stop - 1) // 2, len(ratios))
        if source.claim == "most":
            for at, symbol in np.unique([position, vote], axis=1).T:
                chosen = (position == at) & (vote == symbol)
                low, high = start[chosen], stop[chosen]
                self._add_flat(low, high, ratios[at, :, symbol], 1 / (high - low))
            return
        claimed = np.maximum(vote, 0).astype(np.int64) * (votes.classes > 2)
        log_ratio = ratios[position, 0, vote]
        self.factors.append(Factors(start, stop, claimed, log_ratio))

    def _add_flat(self, start: NDArray, stop: NDArray, values: NDArray, scale: NDArray) -> None:
        nothing = read_only(np.zeros(self._votes.frames, np.int8))
        _add_lookups(start, stop, nothing, values[:, None].copy(), scale, self.frames)

    def _spread(self, factors: Factors) -> None:
        """Approximate: share each factor among the frames that one episode would cover."""
        for group in np.unique(factors.claimed):
            part = factors[factors.claimed == group]
            hits = (np.arange(1, self._votes.classes) == group) | (group == 0)
            frames = np.minimum(part.stop - part.start, self._episode[1:][hits].mean())
            self._add_flat(part.start, part.stop, hits.astype(float), part.log_ratio / frames)


def crowded_spans(factors: Factors) -> NDArray[np.bool_]:
    """Mark the spans that lie where exact inference would need too many tallies."""
    edges = np.unique([factors.start, factors.stop])
    low, high = np.searchsorted(edges, factors.start), np.searchsorted(edges, factors.stop)
    log_tallies = np.zeros(len(edges))
    for group in np.unique(factors.claimed):
        chosen = (factors.claimed == group).astype(float)
        opened = np.bincount(low, chosen, len(edges)) - np.bincount(high, chosen, len(edges))
        log_tallies += np.log1p(np.cumsum(opened))
    before = np.append(0, np.cumsum(log_tallies > np.log(MOST_TALLIES + 0.5)))
    return before[high] > before[low]


def _episode(parameters: Parameters, rate: float | None) -> NDArray[np.float64]:
    episode = parameters.prior.durations("episode", parameters.classes, rate)
    patterned = parameters.prior.patterns is not None
    return np.full(parameters.classes, 4.0) if episode is None or patterned else episode


@njit(cache=True, nogil=True)
def _add_lookups(
    start: NDArray, stop: NDArray, row: NDArray, table: NDArray, scale: NDArray, frames: NDArray
) -> None:
    """On each span, add `scale * table[finding, symbol]` for the symbol that `row` shows."""
    for finding in range(len(table)):
        values, sums = table[finding], frames[finding + 1]
        for span in range(len(start)):
            factor = scale[span]
            for frame in range(np.uint64(start[span]), np.uint64(stop[span])):
                sums[frame] += factor * values[row[frame]]
