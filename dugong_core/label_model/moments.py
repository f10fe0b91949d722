"""Everything that fitting needs from the votes, counted 64 frames at a time (section 3.1.1).

The counts are free of the prior, and they add up over recordings.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numba import int64, njit
from numba.extending import intrinsic
from numpy.typing import ArrayLike, NDArray

from dugong_core.data import ABSTAIN, ExpertLabels, SpanVotes, Votes
from dugong_core.data.graded import likeliest
from dugong_core.data.layout import ranges
from dugong_core.errors import DugongError
from dugong_core.label_model.constants import TINY
from dugong_core.label_model.inference import SpanFactors, claimed_class
from dugong_core.label_model.meanings import near_misses, pooled, sum_by_symbol

# Histograms of lengths split each length between its two neighbours here, which keeps the mean.
LENGTHS = np.unique(np.round(2 ** np.arange(0, 32, 0.25)))
MAJORITY, EXPERT = -2, -1
_SILENT, _MISSING = -2, -3
_MOST_TRIPLES = 1 << 22
# Sources times symbols. Memory grows with the square: the most takes about 4 GB to fit.
_MOST_VOTE_KINDS = 9000
_MOST_KINDS_COMPARED, _SOURCES_A_GROUP = 2048, 8
_LAGS = 2 ** np.arange(14)
_WORDS_AT_ONCE = 128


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
            frames, (lags, sources, classes, sources of its group, classes). See `groups`.
        lagged: the pairs of frames that lie so far apart in one recording, (lags,).
        unions: frames by the length of the union of two span sources' spans there,
            (span sources, span sources, LENGTHS).
        recordings: recordings by length, (LENGTHS,).
        spans: each source's spans or frames, their total length, and the frames that they cover,
            (3, sources).
        won: frames that each finding wins by majority, and again if claims of "any" are left out;
            (2, findings). Graded votes share a frame among the classes.
        found: the recordings in which a finding wins any frame by majority, (1,).
        crowded: the claims of "any" that overlap too many others for exact inference, (1,).
        timed: the frames of recordings with a frame rate, and their seconds, (2,).
        graded: whether each source gives probabilities, or sets of classes.
        stated: their sums over the frames with each vote, (sources, votes, classes).
        patients: `pairs` in patients, for the sources that count once a patient, and otherwise 0;
            (sources, symbols, rows, symbols).
        ordered: whether the classes are a score.
        whole: whether the class is a property of each recording.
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
    won: NDArray[np.float64]
    found: NDArray[np.int64]
    crowded: NDArray[np.int64]
    timed: NDArray[np.float64]
    graded: tuple[bool, ...]
    stated: NDArray[np.float64]
    patients: NDArray[np.float64]
    ordered: bool = False
    whole: bool = False
    derived: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls, votes: Votes, expert: ExpertLabels | ArrayLike | None = None, *, positions: int = 1
    ) -> "Moments":
        """Count once over the votes.

        `positions` cuts each recording into so many equal parts, whose pairs are kept apart for a
        model that shares no parameters (section 2.3).
        """
        _check_size(len(votes.names), votes.classes, positions)
        labels = ExpertLabels.of(votes, expert).on_frames(votes.layout)
        owned = [_without_overlaps(source) for source in votes.span_sources]
        rows = [*votes.rows, *(source.on_frames(votes.frames) for source in owned)]
        speaks = [
            recordings_with_votes(votes, row) & votes.present[:, j] for j, row in enumerate(rows)
        ]
        rows = [_with_silence_marked(votes, j, row, speaks[j]) for j, row in enumerate(rows)]
        claims, (majority, won) = claims_of(votes), _majority(votes, rows, range(len(rows)))
        local = [j for j, claim in enumerate(claims) if claim != "any"]
        won_locally = won if len(local) == len(rows) else _majority(votes, rows, local)[1]
        symbols = np.array([*range(votes.classes), ABSTAIN, _SILENT], np.int8)[:, None]
        bits = np.stack([as_bits(row == symbols) for row in (*rows, majority, labels)])
        changes, lagged = _count_changes(votes, bits[:MAJORITY, : votes.classes])
        return cls(
            names=votes.names,
            claims=claims,
            classes=votes.classes,
            pairs=_count_pairs(votes, bits, positions),
            triples=_count_triples(bits[: len(votes.rows)]),
            changes=changes,
            lagged=lagged,
            unions=_count_unions(votes.span_sources, owned),
            recordings=_histogram(votes.lengths[votes.lengths > 0], 1),
            spans=_span_totals(votes, owned),
            won=np.array([won, won_locally], float),
            found=(votes.layout.per_recording(majority, np.maximum) > 0).sum(keepdims=True),
            crowded=_count_crowded(votes),
            timed=_timed_totals(votes),
            graded=tuple(name in votes.graded_names for name in votes.names),
            stated=sum_by_symbol(votes),
            patients=_count_patients(votes, [*rows, majority, labels]),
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

    def for_question(self, *, ordered: bool, whole: bool) -> "Moments":
        """Return the moments as they count for a score, or for a property of whole recordings."""
        if not (ordered or whole):
            return self
        if (ordered, whole) not in self.derived:
            moments = replace(self, ordered=ordered, whole=whole)
            if whole:
                claims = tuple(claim.replace("any", "most") for claim in self.claims)
                moments = replace(moments, claims=claims, won=self.won[[0, 0]])
            self.derived[ordered, whole] = moments
        return self.derived[ordered, whole]

    @cached_property
    def of_votes_alone(self) -> "Moments":
        """These are the moments that would have been counted with no expert labels."""
        if not self.pairs[:, EXPERT, : self.classes].any():
            return self
        pairs, patients = self.pairs.copy(), self.patients.copy()
        for view in (pairs, pairs.transpose(0, 3, 4, 1, 2), patients.transpose(0, 2, 3, 1)):
            view[:, EXPERT, self.classes] += view[:, EXPERT, : self.classes].sum(axis=1)
            view[:, EXPERT, : self.classes] = 0
        return replace(self, pairs=pairs, patients=patients)

    @property
    def frames(self) -> int:
        """Count the frames."""
        return int(self.pairs[:, EXPERT, :, EXPERT].sum())

    @property
    def mean_length(self) -> float:
        """Return the length of the mean recording, in frames."""
        return max(self.frames / max(float(self.recordings.sum()), 1), 1)

    @property
    def majority(self) -> NDArray[np.int64]:
        """Count the frames that each class wins by majority. Ties go to the background."""
        won = np.einsum("paa->a", self.pairs[:, MAJORITY, :, MAJORITY])[1 : self.classes]
        return np.append(self.frames - won.sum(), won)

    @property
    def claims_any(self) -> NDArray[np.bool_]:
        """Mark the sources that claim "any", (sources,)."""
        return np.array([claim == "any" for claim in self.claims], bool)

    @cached_property
    def meanings(self) -> NDArray[np.float64]:
        """Return each class's probability given each vote, as the sources mean it.

        The result is (sources, votes, classes).
        """
        plain = near_misses(self.classes) if self.ordered else np.eye(self.classes)
        sums = self.stated + TINY * plain
        return sums / sums.sum(axis=2, keepdims=True)

    @property
    def definite(self) -> NDArray[np.bool_]:
        """Mark the sources whose every symbol mostly means its own class, and not a set."""
        return np.asarray((np.einsum("jcc->jc", self.meanings) > 0.5).all(axis=1))

    @property
    def steady(self) -> NDArray[np.bool_]:
        """Mark the sources whose symbol never changes within a recording, (sources,)."""
        return self.flips == 0

    @cached_property
    def flips(self) -> NDArray[np.int64]:
        """Count how often each source starts or stops voting for a class, (sources,)."""
        flips = np.zeros(len(self.names), np.int64)
        for own, changes in self.groups():
            flips[own] = np.einsum("ljaja->j", changes[:1])
        return flips

    def groups(self) -> Iterator[tuple[slice, NDArray[np.int64]]]:
        """Yield each group of sources whose changes were compared, and their part of `changes`."""
        for own in _groups(len(self.names), self.classes):
            changes = self.changes[:, own]
            yield own, changes[:, :, :, : changes.shape[1]]

    @property
    def compared(self) -> NDArray[np.float64]:
        """Return how many pairs of sources each stands for in `changes`, (sources, sources)."""
        compared, groups = np.zeros((len(self.names),) * 2), _groups(len(self.names), self.classes)
        for own in groups:
            compared[own, own] = len(groups)
        return compared

    @property
    def pairs_anywhere(self) -> NDArray[np.int64]:
        """Return `pairs` over all positions together."""
        return self.pairs[0] if len(self.pairs) == 1 else self.pairs.sum(axis=0)

    @property
    def lags(self) -> NDArray[np.int64]:
        """Return the distances, in frames, of `changes` and `lagged`."""
        return _LAGS[: len(self.lagged)]

    @property
    def rate(self) -> float | None:
        """Return the mean frame rate, or None if no recording has one."""
        return float(self.timed[0] / self.timed[1]) if self.timed[0] else None


def _check_size(sources: int, classes: int, positions: int) -> None:
    most = int(_MOST_VOTE_KINDS / positions**0.5) // (classes + 2)
    if sources > most:
        raise DugongError(
            f"There are {sources:,} sources, and with {classes} classes the label model has room "
            f"for {most:,}. Switch some sources off, or split the classes among several questions."
        )


def _groups(sources: int, classes: int) -> list[slice]:
    """Put all sources in one group or, where their pairs would fill the memory, deal them out.

    Changes only show how long things last, and for that a sample of the pairs is enough.
    """
    count = 1 if sources * classes <= _MOST_KINDS_COMPARED else -(-sources // _SOURCES_A_GROUP)
    return [slice(first, None, count) for first in range(count)]


def claims_of(votes: Votes) -> tuple[str, ...]:
    """Return "frame", "any" or "most" for each source."""
    return ("frame",) * len(votes.rows) + tuple(source.claim for source in votes.span_sources)


def recordings_with_votes(votes: Votes, row: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Mark the recordings in which a row of votes does not always abstain, (recordings,)."""
    return votes.layout.per_recording(row, np.maximum) != ABSTAIN


def position_of(votes: Votes, frames: NDArray[np.int64], positions: int) -> NDArray[np.int64]:
    """Return which of so many equal parts of its recording each frame lies in."""
    recording = votes.layout.recording_of(frames)
    return (frames - votes.offsets[recording]) * positions // votes.lengths[recording]


def _without_overlaps(source: SpanVotes) -> SpanVotes:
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


def _with_silence_marked(
    votes: Votes, j: int, row: NDArray[np.int8], speaks: NDArray
) -> NDArray[np.int8]:
    """Mark the recordings on which source j is silent throughout, or lacked its input."""
    if speaks.all():
        return row
    instead = np.where(votes.present[:, j], _SILENT, _MISSING).astype(np.int8)
    return np.where(votes.layout.per_frame(speaks), row, votes.layout.per_frame(instead))


def _count_crowded(votes: Votes) -> NDArray[np.int64]:
    """Count the claims of "any" that overlap too many others for exact inference."""
    claims = [
        SpanFactors(
            each.start, each.stop, claimed_class(each.vote, votes.classes), np.zeros(len(each.vote))
        )
        for each in votes.span_sources
        if each.claim == "any"
    ]
    return SpanFactors.joined(*claims).merged().crowded().sum(keepdims=True)


def _timed_totals(votes: Votes) -> NDArray[np.float64]:
    """Return the frames of the recordings that have a frame rate, and their seconds."""
    if votes.frame_rates is None:
        return np.zeros(2)
    seconds = votes.lengths / votes.frame_rates
    return np.array([votes.lengths[np.isfinite(seconds)].sum(), np.nansum(seconds)])


def _majority(
    votes: Votes, rows: list[NDArray[np.int8]], sources: Sequence[int]
) -> tuple[NDArray[np.int8], NDArray]:
    """Return these sources' majority vote on each frame, and the frames that each finding wins."""
    if votes.graded_names:
        shares = pooled(votes, [votes.names[j] for j in sources])
        return likeliest(shares), shares[:, 1:].sum(axis=0, dtype=float)
    winner = _plurality(votes, [rows[j] for j in sources])
    return winner, np.array([np.count_nonzero(winner == c) for c in range(1, votes.classes)])


def _count_patients(votes: Votes, rows: list[NDArray[np.int8]]) -> NDArray[np.float64]:
    """Return `Moments.patients`, in which all of one patient's frames add up to 1."""
    symbols = votes.classes + 2
    sums = np.zeros((len(votes.names), symbols + 1, len(rows), symbols + 1))
    # Indexed by a vote, or by one of the three negative marks. The last place is for the missing.
    place = np.array([*range(votes.classes), symbols, symbols - 1, symbols - 2])
    for j, source in enumerate(votes.span_sources, len(votes.rows)):
        if source.patient_share is not None:
            frames, lengths = ranges(source.start, source.stop), source.stop - source.start
            weights = np.repeat(source.patient_share / lengths, lengths)
            own = place[rows[j][frames]] * (symbols + 1)
            for k, row in enumerate(rows):
                both = np.bincount(own + place[row[frames]], weights, (symbols + 1) ** 2)
                sums[j, :, k] = both.reshape(symbols + 1, -1)
    return sums[:, :-1, :, :-1]


def _plurality(votes: Votes, rows: list[NDArray[np.int8]]) -> NDArray[np.int8]:
    """Return each frame's commonest vote, abstaining on a tie."""
    counts = np.zeros((votes.classes, votes.frames), np.min_scalar_type(len(rows)))
    for row in rows:
        for value, count in enumerate(counts):
            count += (row == value).view(np.uint8)
    leads = (counts == counts.max(axis=0)).view(np.int8)
    winner = sum(lead * np.int8(value + 1) for value, lead in enumerate(leads))
    return winner * (leads.sum(axis=0, dtype=np.int8) == 1) - np.int8(1)


def _count_pairs(votes: Votes, bits: NDArray[np.uint64], positions: int) -> NDArray[np.int64]:
    """Count the frames on which each two rows show each two symbols (section 3.1.1)."""
    flat = bits.reshape(-1, bits.shape[-1])
    sums = np.zeros((positions, len(flat), len(flat)), np.int64)
    where = position_of(votes, np.arange(votes.frames), positions) if positions > 1 else None
    for position in range(positions):
        valid = np.ones(votes.frames, bool) if where is None else where == position
        add_products(flat, as_bits(valid), 0, sums[position])
    return sums.reshape(positions, *bits.shape[:2], *bits.shape[:2])


def _count_triples(bits: NDArray[np.uint64]) -> NDArray[np.int64]:
    """Count the frames on which three frame sources vote for each class, and lastly all speak."""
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


def _count_changes(
    votes: Votes, bits: NDArray[np.uint64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return `Moments.changes` and `Moments.lagged`."""
    lags = _LAGS[: np.searchsorted(_LAGS, votes.lengths.max(initial=0))]
    followed = np.ones(votes.frames, bool)
    followed[votes.offsets[1:][votes.lengths > 0] - 1] = False
    groups, (sources, classes, words) = _groups(*bits.shape[:2]), bits.shape
    sums = np.zeros((len(lags), sources, classes, len(bits[groups[0]]), classes), np.int64)
    for own in groups:
        size, valid = len(bits[own]), as_bits(followed)
        flat = np.ascontiguousarray(bits[own]).reshape(-1, words)
        for lag, total in zip(lags.tolist(), sums, strict=True):
            products = np.zeros((len(flat), len(flat)), np.int64)
            add_products(flat, valid, lag, products)
            total[own, :, :size] = products.reshape(size, classes, size, classes)
            valid &= shift_bits(valid, lag)
    return sums, np.maximum(votes.lengths - lags[:, None], 0).sum(axis=1)


def _count_unions(sources: tuple[SpanVotes, ...], owned: list[SpanVotes]) -> NDArray[np.float64]:
    """Count the frames that two span sources share, by the length of the union of their spans."""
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
    """Return each source's spans, their total length, and the frames that they cover."""
    totals = [(votes.frames,) * 3] * len(votes.rows) + [
        (len(source.start), (source.stop - source.start).sum(), (own.stop - own.start).sum())
        for source, own in zip(votes.span_sources, owned, strict=True)
    ]
    return np.array(totals, np.int64).reshape(-1, 3).T


def _histogram(lengths: NDArray[np.int64], weights: NDArray | int) -> NDArray[np.float64]:
    """Count lengths into `LENGTHS`, splitting each between its two neighbours there."""
    part, whole = np.modf(np.interp(lengths, LENGTHS, np.arange(len(LENGTHS))))
    below = np.bincount(whole.astype(int), (1 - part) * weights, len(LENGTHS) + 1)
    above = np.bincount(whole.astype(int) + 1, part * weights, len(LENGTHS) + 1)
    return (below + above)[:-1].astype(float)


def as_bits(marks: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Pack the last axis, frames, into words: frame t is bit t % 64 of word t // 64.

    The last word is always spare.

    >>> as_bits(np.array([True, False, True])).tolist()
    [5, 0]
    """
    packed = np.packbits(marks, axis=-1, bitorder="little")
    words = np.zeros((*packed.shape[:-1], packed.shape[-1] // 8 + 2), "<u8")
    words.view(np.uint8)[..., : packed.shape[-1]] = packed
    return words


def shift_bits(bits: NDArray[np.uint64], lag: int) -> NDArray:
    """Return the bits that lie `lag` frames later."""
    later = np.append(bits, np.zeros(lag // 64 + 1, np.uint64))[lag // 64 :]
    return later[:-1] >> lag % 64 | later[1:] << 1 << 63 - lag % 64


def _count_ones(context: Any, word: Any) -> Any:
    return int64(word), lambda context, builder, signature, values: builder.ctpop(values[0])


_ones: Any = intrinsic(_count_ones)


@njit(cache=True, nogil=True)
def add_products(bits: NDArray, valid: NDArray, lag: int, sums: NDArray) -> None:
    """Add x_j * x_k over the valid frames to `sums[j, k]`, for every two rows of `bits`.

    x is the row itself where `lag` is 0, and otherwise its change over `lag` frames.
    """
    rows, words = bits.shape
    skip, right, left = lag // 64, np.uint64(lag % 64), np.uint64(63 - lag % 64)
    marked = np.empty((rows, _WORDS_AT_ONCE), np.uint64)
    signs = np.empty((rows, _WORDS_AT_ONCE), np.uint64)
    busy = np.empty(rows, np.int64)
    for low in range(0, words - skip - 1, _WORDS_AT_ONCE):
        size, count = min(_WORDS_AT_ONCE, words - skip - 1 - low), 0
        for row in range(rows):
            now, later, mask, seen = bits[row, low:], bits[row, low + skip :], valid[low:], False
            for i in range(size):
                change = now[i] ^ (later[i] >> right | later[i + 1] << np.uint64(1) << left)
                signs[count, i] = now[i]
                marked[count, i] = (change if lag else now[i]) & mask[i]
                seen |= marked[count, i] != 0
            busy[count] = row
            count += seen
        for j in range(count):
            for k in range(j + 1):
                total = 0
                for i in range(size):
                    both = marked[j, i] & marked[k, i]
                    total += _ones(both) - 2 * _ones(both & (signs[j, i] ^ signs[k, i]))
                sums[busy[j], busy[k]] += total
                if k < j:
                    sums[busy[k], busy[j]] += total
