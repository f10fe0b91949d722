"""Everything that fitting needs from the votes. It is free of the prior, and it adds up."""

from dataclasses import dataclass, field, fields, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.errors import DugongError
from dugong_core.label_model.counting import add_products, as_bits, shifted
from dugong_core.label_model.factors import Factors, claimed_by
from dugong_core.label_model.inference import per_recording
from dugong_core.votes import ABSTAIN, ExpertLabels, SpanVotes, Votes
from dugong_core.votes.spans import ranges

# Histograms of lengths split each length between its two neighbours here, which keeps the mean.
LENGTHS = np.unique(np.round(2 ** np.arange(0, 32, 0.25)))
MAJORITY, EXPERT = -2, -1
_SILENT, _MISSING = -2, -3
_MOST_TRIPLES = 1 << 22
_LAGS = 2 ** np.arange(14)


@dataclass(frozen=True, eq=False)
class Moments:
    """The agreements among sources (the paper's section 3.1.1), counted over frames.

    A source shows one *symbol* on each frame where it had its input: a class, then abstention,
    then silence on the whole recording. Two more rows follow the sources: `MAJORITY` and `EXPERT`.

    Attributes:
        claims: "frame", "any" or "most" for each source.
        pairs: frames with each two symbols, (positions, rows, symbols, rows, symbols).
        triples: frames on which three different frame sources vote for a class, and lastly speak;
            (classes + 1, frame sources, frame sources, frame sources). Empty if there are many.
        changes: products of the changes in two sources' votes for two classes over 1, 2, 4, ...
            frames, (lags, sources, classes, sources, classes).
        lagged: the pairs of frames that lie so far apart in one recording, (lags,).
        unions: frames by the length of the union of two span sources' spans there,
            (span sources, span sources, LENGTHS).
        recordings: recordings by length, (LENGTHS,).
        spans: each source's spans or frames, their total length, and the frames that they cover,
            (3, sources).
        won: frames that each finding wins by majority if claims of "any" are left out, (findings,).
        found: the recordings in which a finding wins any frame by majority, (1,).
        crowded: the claims of "any" that overlap too many others for exact inference, (1,).
        timed: the frames of recordings with a frame rate, and their seconds, (2,).
    """

    names: tuple[str, ...]
    claims: tuple[str, ...]
    classes: int
    pairs: NDArray[np.int64]
    triples: NDArray[np.int64]
    changes: NDArray[np.int64]
    lagged: NDArray[np.int64]
    unions: NDArray[np.float64]
    recordings: NDArray[np.float64]
    spans: NDArray[np.int64]
    won: NDArray[np.int64]
    found: NDArray[np.int64]
    crowded: NDArray[np.int64]
    timed: NDArray[np.float64]
    derived: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls, votes: Votes, expert: ExpertLabels | ArrayLike | None = None, *, positions: int = 1
    ) -> "Moments":
        """Count once over the votes. `positions` cuts each recording into so many equal parts,
        whose pairs are kept apart for a model that shares no parameters."""
        labels = ExpertLabels.of(votes, expert).on_frames(votes)
        owned = [_owned(source) for source in votes.span_sources]
        rows = [*votes.rows, *(source.on_frames(votes.frames) for source in owned)]
        speaks = [speaks_in(votes, row) & votes.present[:, j] for j, row in enumerate(rows)]
        rows = [_marked(votes, j, row, speaks[j]) for j, row in enumerate(rows)]
        claims, majority = claims_of(votes), _plurality(votes, rows)
        local = [row for row, claim in zip(rows, claims, strict=True) if claim != "any"]
        local_majority = majority if len(local) == len(rows) else _plurality(votes, local)
        symbols = np.array([*range(votes.classes), ABSTAIN, _SILENT], np.int8)[:, None]
        bits = np.stack([as_bits(row == symbols) for row in (*rows, majority, labels)])
        changes, lagged = _changes(votes, bits[:MAJORITY, : votes.classes])
        return cls(
            names=votes.names,
            claims=claims,
            classes=votes.classes,
            pairs=_pairs(votes, bits, positions),
            triples=_triples(bits[: len(votes.rows)]),
            changes=changes,
            lagged=lagged,
            unions=_unions(votes.span_sources, owned),
            recordings=_histogram(votes.lengths[votes.lengths > 0], 1),
            spans=_span_totals(votes, owned),
            won=np.array([np.count_nonzero(local_majority == c) for c in range(1, votes.classes)]),
            found=(per_recording(majority, votes.offsets, np.maximum) > 0).sum(keepdims=True),
            crowded=_crowded(votes),
            timed=_timed(votes),
        )

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        if (self.names, self.pairs.shape) != (other.names, other.pairs.shape):
            raise DugongError("Only moments of the same sources and classes can be added.")
        if not (self.frames and other.frames):
            return self if self.frames else other
        sums = {}
        for name in (f.name for f in fields(self) if isinstance(getattr(self, f.name), np.ndarray)):
            shorter, longer = sorted([getattr(self, name), getattr(other, name)], key=len)
            sums[name] = longer.copy()
            sums[name][: len(shorter)] += shorter
        return replace(self, **sums)

    def __radd__(self, other: int) -> "Moments":
        """Let `sum` start from 0."""
        return self if other == 0 else NotImplemented

    @property
    def frames(self) -> int:
        """The frames that were counted."""
        return int(self.pairs[:, EXPERT, :, EXPERT].sum())

    @property
    def mean_length(self) -> float:
        """The frames of the mean recording."""
        return max(self.frames / max(float(self.recordings.sum()), 1), 1)

    @property
    def majority(self) -> NDArray[np.int64]:
        """The frames that each class wins by majority, with ties going to the background."""
        won = np.einsum("paa->a", self.pairs[:, MAJORITY, :, MAJORITY])[1 : self.classes]
        return np.append(self.frames - won.sum(), won)

    @property
    def claims_any(self) -> NDArray[np.bool_]:
        """Which sources claim "any", (sources,)."""
        return np.array([claim == "any" for claim in self.claims], bool)

    @property
    def lags(self) -> NDArray[np.int64]:
        """The distances, in frames, of `changes` and `lagged`."""
        return _LAGS[: len(self.lagged)]

    @property
    def rate(self) -> float | None:
        """The mean frame rate, where any is known."""
        return float(self.timed[0] / self.timed[1]) if self.timed[0] else None


def claims_of(votes: Votes) -> tuple[str, ...]:
    """Return "frame", "any" or "most" for each source."""
    return ("frame",) * len(votes.rows) + tuple(source.claim for source in votes.span_sources)


def speaks_in(votes: Votes, row: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Mark the recordings in which a row of votes does not always abstain, (recordings,)."""
    return per_recording(row, votes.offsets, np.maximum) != ABSTAIN


def position_of(votes: Votes, frames: NDArray[np.int64], positions: int) -> NDArray[np.int64]:
    """Return which of so many equal parts of its recording each frame lies in."""
    recording = votes.recording_of(frames)
    return (frames - votes.offsets[recording]) * positions // votes.lengths[recording]


def _owned(source: SpanVotes) -> SpanVotes:
    """Give each frame to one span, by cutting overlapping spans in the middle of their overlap."""
    if not source.overlapping:
        return source
    reach = np.maximum.accumulate(source.stop)
    extends = np.diff(reach, prepend=0) > 0
    start, stop = source.start[extends], source.stop[extends]
    middle = (start[1:] + stop[:-1]) // 2
    start, stop = source.start.copy(), source.start.copy()
    start[extends] = np.maximum(source.start[extends], np.append(0, middle))
    stop[extends] = np.minimum(source.stop[extends], np.append(middle, reach[-1]))
    start[~extends] = stop[~extends] = np.maximum.accumulate(stop * extends)[~extends]
    return replace(source, start=start, stop=stop)


def _marked(votes: Votes, j: int, row: NDArray[np.int8], speaks: NDArray) -> NDArray[np.int8]:
    """Mark the recordings on which source j is silent throughout, or lacked its input."""
    if speaks.all():
        return row
    instead = np.where(votes.present[:, j], _SILENT, _MISSING).astype(np.int8)
    return np.where(np.repeat(speaks, votes.lengths), row, np.repeat(instead, votes.lengths))


def _crowded(votes: Votes) -> NDArray[np.int64]:
    claims = [
        Factors(
            each.start, each.stop, claimed_by(each.vote, votes.classes), np.zeros(len(each.vote))
        )
        for each in votes.span_sources
        if each.claim == "any"
    ]
    return Factors.joined(*claims).merged().crowded().sum(keepdims=True)


def _timed(votes: Votes) -> NDArray[np.float64]:
    if votes.frame_rates is None:
        return np.zeros(2)
    seconds = votes.lengths / votes.frame_rates
    return np.array([votes.lengths[np.isfinite(seconds)].sum(), np.nansum(seconds)])


def _plurality(votes: Votes, rows: list[NDArray[np.int8]]) -> NDArray[np.int8]:
    """Return each frame's commonest vote, abstaining on a tie."""
    counts = np.zeros((votes.classes, votes.frames), np.min_scalar_type(len(rows)))
    for row in rows:
        for value, count in enumerate(counts):
            count += (row == value).view(np.uint8)
    leads = (counts == counts.max(axis=0)).view(np.int8)
    winner = sum(lead * np.int8(value + 1) for value, lead in enumerate(leads))
    return winner * (leads.sum(axis=0, dtype=np.int8) == 1) - np.int8(1)


def _pairs(votes: Votes, bits: NDArray[np.uint64], positions: int) -> NDArray[np.int64]:
    flat = bits.reshape(-1, bits.shape[-1])
    sums = np.zeros((positions, len(flat), len(flat)), np.int64)
    where = position_of(votes, np.arange(votes.frames), positions) if positions > 1 else None
    for position in range(positions):
        valid = np.ones(votes.frames, bool) if where is None else where == position
        add_products(flat, as_bits(valid), 0, sums[position])
    return sums.reshape(positions, *bits.shape[:2], *bits.shape[:2])


def _triples(bits: NDArray[np.uint64]) -> NDArray[np.int64]:
    kinds = bits[:, :-1].transpose(1, 0, 2).copy()
    kinds[-1] = np.bitwise_or.reduce(kinds, axis=0)
    sources = len(bits) if len(kinds) * len(bits) ** 3 <= _MOST_TRIPLES else 0
    sums = np.zeros((len(kinds), sources, sources, sources), np.int64)
    for rows, total in zip(kinds, sums, strict=True):
        for j in range(sources):
            before = np.zeros((j, j), np.int64)
            add_products(rows[:j], rows[j], 0, before)
            total[j, :j, :j] = before
    return sums + sums.transpose(0, 2, 3, 1) + sums.transpose(0, 3, 1, 2)


def _changes(votes: Votes, bits: NDArray[np.uint64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    lags = _LAGS[: np.searchsorted(_LAGS, votes.lengths.max(initial=0))]
    flat = np.ascontiguousarray(bits).reshape(-1, bits.shape[-1])
    sums = np.zeros((len(lags), len(flat), len(flat)), np.int64)
    followed = np.ones(votes.frames, bool)
    followed[votes.offsets[1:][votes.lengths > 0] - 1] = False
    valid = as_bits(followed)
    for lag, total in zip(lags.tolist(), sums, strict=True):
        add_products(flat, valid, lag, total)
        valid &= shifted(valid, lag)
    lagged = np.maximum(votes.lengths - lags[:, None], 0).sum(axis=1)
    return sums.reshape(len(lags), *bits.shape[:2], *bits.shape[:2]), lagged


def _unions(sources: tuple[SpanVotes, ...], owned: list[SpanVotes]) -> NDArray[np.float64]:
    unions = np.zeros((len(sources), len(sources), len(LENGTHS)))
    for j, k in combinations_with_replacement(range(len(sources)), 2):
        low = np.searchsorted(owned[k].stop, owned[j].start, side="right")
        high = np.maximum(np.searchsorted(owned[k].start, owned[j].stop), low)
        one, other = np.repeat(np.arange(len(low)), high - low), ranges(low, high)
        shared = np.minimum(owned[j].stop[one], owned[k].stop[other])
        shared -= np.maximum(owned[j].start[one], owned[k].start[other])
        union = np.maximum(sources[j].stop[one], sources[k].stop[other])
        union -= np.minimum(sources[j].start[one], sources[k].start[other])
        unions[j, k] = unions[k, j] = _histogram(union, np.maximum(shared, 0))
    return unions


def _span_totals(votes: Votes, owned: list[SpanVotes]) -> NDArray[np.int64]:
    totals = [(votes.frames,) * 3] * len(votes.rows) + [
        (len(source.start), (source.stop - source.start).sum(), (own.stop - own.start).sum())
        for source, own in zip(votes.span_sources, owned, strict=True)
    ]
    return np.array(totals, np.int64).reshape(-1, 3).T


def _histogram(lengths: NDArray[np.int64], weights: NDArray | int) -> NDArray[np.float64]:
    part, whole = np.modf(np.interp(lengths, LENGTHS, np.arange(len(LENGTHS))))
    below = np.bincount(whole.astype(int), (1 - part) * weights, len(LENGTHS) + 1)
    above = np.bincount(whole.astype(int) + 1, part * weights, len(LENGTHS) + 1)
    return (below + above)[:-1].astype(float)
