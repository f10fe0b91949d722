"""Every source's votes on a set of recordings, frame by frame or span by span."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.data.checks import (
    ABSTAIN,
    MOST_CLASSES,
    as_counts,
    as_frame_rates,
    as_presence,
    as_votes,
    read_only,
)
from dugong_core.data.graded import Graded, as_graded, certain, likeliest
from dugong_core.data.layout import Layout, ranges
from dugong_core.errors import DugongError

Claim = Literal["any", "most"]
_VOTES_IN_CACHE = 1 << 16


@dataclass(frozen=True, eq=False)
class SpanVotes:
    """One source's votes on frames `[start, stop)`, ordered by start. Spans may overlap.

    A vote for class c claims that c occurs somewhere in the span ("any") or fills most of it
    ("most"). Under "any", a vote for the background claims that nothing else occurs there.

    Attributes:
        graded: a graded source's probabilities, (spans, classes). `vote` is then the likeliest.
        patient_share: for a source that says one thing of each patient, each span's share of that
            one observation, (spans,).
    """

    name: str
    start: NDArray[np.int64]
    stop: NDArray[np.int64]
    vote: NDArray[np.int8]
    claim: Claim
    graded: Graded | None = None
    patient_share: NDArray[np.float64] | None = None

    @property
    def by_patient(self) -> bool:
        """Say whether the source counts once a patient."""
        return self.patient_share is not None

    @cached_property
    def overlapping(self) -> bool:
        """Say whether some frame lies in two spans."""
        return bool((self.start[1:] < self.stop[:-1]).any())

    def depth(self, frames: int, chosen: NDArray[np.bool_] | slice = slice(None)) -> NDArray:
        """Count the chosen spans that cover each frame: (frames,)."""
        opened = np.bincount(self.start[chosen], minlength=frames + 1)
        closed = np.bincount(self.stop[chosen], minlength=frames + 1)
        return np.cumsum((opened - closed)[:frames])

    def on_frames(self, frames: int) -> NDArray[np.int8]:
        """Copy the votes onto frames: (frames,).

        Overlapping spans give a frame their commonest vote, and none where they tie.
        """
        if not self.overlapping:
            edges = np.concatenate([[0], np.stack([self.start, self.stop], 1).ravel(), [frames]])
            values = np.full(len(edges) - 1, ABSTAIN, np.int8)
            values[1::2] = self.vote
            return np.repeat(values, np.diff(edges))
        row = np.full(frames, ABSTAIN, np.int8)
        best = np.zeros(frames, np.int64)
        for value in np.unique(self.vote[self.vote != ABSTAIN]):
            count = self.depth(frames, self.vote == value)
            row[count == best] = ABSTAIN
            row[count > best] = value
            best = np.maximum(best, count)
        return row

    def graded_on_frames(self, frames: int, classes: int) -> Graded:
        """Copy the probabilities onto frames, and average where spans overlap."""
        graded = certain(self.vote, classes) if self.graded is None else self.graded
        steps = np.zeros((frames + 1, classes))
        np.add.at(steps, self.start, graded)
        np.subtract.at(steps, self.stop, graded)
        # Rounding clears what is left of a span that has ended.
        sums = np.abs(np.cumsum(steps[:frames], axis=0).round(9))
        depth = np.maximum(self.depth(frames, self.vote != ABSTAIN), 1)
        return (sums / depth[:, None]).astype(np.float32)

    def within(self, first: NDArray[np.int64], last: NDArray[np.int64]) -> "SpanVotes":
        """Keep the spans of the recordings `[first, last)`, and lay those end to end."""
        low, high = np.searchsorted(self.start, first), np.searchsorted(self.start, last)
        kept = ranges(low, high)
        shift = np.repeat(np.cumsum(last - first) - last, high - low)
        start, stop = self.start[kept] + shift, self.stop[kept] + shift
        graded = None if self.graded is None else self.graded[kept]
        share = None if self.patient_share is None else self.patient_share[kept]
        return SpanVotes(self.name, start, stop, self.vote[kept], self.claim, graded, share)


@dataclass(frozen=True, eq=False)
class Votes:
    """The votes on recordings that are laid end to end. Build them with `from_matrix`.

    Attributes:
        layout: where each recording's frames lie.
        classes: how many classes there are. Class 0 is the background.
        frame_names: the frame sources.
        rows: their votes, (frame sources, frames); -1 abstains.
        span_sources: the sources that vote on windows, spans or whole recordings.
        present: False where a source lacked its input, (recordings, sources), in `names`' order.
        frame_rates: frames a second, (recordings,), NaN where unknown; None if none is known.
        graded_rows: the probabilities of the graded frame sources, (frames, classes), by their
            place in `rows`. Such a row holds the likeliest class.

    >>> votes = Votes.from_matrix([[1], [0], [-1]], names=["bright"])
    >>> votes.with_spans("report", [0], [3], [1]).on_frames().tolist()
    [[1, 1], [0, 1], [-1, 1]]
    """

    layout: Layout
    classes: int
    frame_names: tuple[str, ...]
    rows: NDArray[np.int8]
    span_sources: tuple[SpanVotes, ...]
    present: NDArray[np.bool_]
    frame_rates: NDArray[np.float64] | None
    graded_rows: Mapping[int, Graded] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, count in Counter(self.names).items():
            if count > 1:
                raise DugongError(f"{count} sources are named {name!r}. Give each its own name.")

    @classmethod
    def from_matrix(
        cls,
        L: ArrayLike,
        lengths: ArrayLike | None = None,
        classes: int = 2,
        names: Sequence[str] | None = None,
        frame_rates: ArrayLike | None = None,
        present: ArrayLike | None = None,
        patients: ArrayLike | None = None,
    ) -> "Votes":
        """Take frame sources in Snorkel's form: (frames, sources), where -1 or NaN abstains.

        Without `lengths` the frames are one recording. `present`, (recordings, sources), is False
        where a source lacked its input, so that its silence there is no evidence. `patients`
        names each recording's patient, where some have several. An int8 matrix in Fortran order is
        not copied, and must not be changed afterwards.
        """
        if not isinstance(classes, int | np.integer) or not 2 <= classes <= MOST_CLASSES:
            raise DugongError(f"`classes` is {classes!r}. Give a number from 2 to {MOST_CLASSES}.")
        matrix = _as_matrix(L)
        frames, sources = matrix.shape
        if names is None:
            names = [f"source_{column}" for column in range(sources)]
        if len(names) != sources:
            raise DugongError(f"There are {len(names)} names for {sources} sources. Give one each.")
        layout = Layout.of([frames] if lengths is None else lengths, patients)
        if layout.frames != frames:
            raise DugongError(
                f"The lengths add up to {layout.frames} frames, but the votes have {frames} rows. "
                "Give one row a frame, with the recordings end to end."
            )
        return cls(
            layout,
            int(classes),
            tuple(map(str, names)),
            read_only(_as_rows(matrix, classes, names)),
            (),
            as_presence(present, (len(layout.lengths), sources)),
            as_frame_rates(frame_rates, len(layout.lengths)),
        )

    def with_spans(
        self,
        name: str,
        start: ArrayLike,
        stop: ArrayLike,
        vote: ArrayLike,
        claim: Claim = "any",
        present: ArrayLike | None = None,
    ) -> "Votes":
        """Return these votes with one more source, which votes on frames `[start, stop)`.

        `start` and `stop` count frames over all recordings. A vote of -1 abstains. `present`,
        (recordings,), is False where the source lacked its input.
        """
        values = np.atleast_1d(as_votes(vote, self.classes, f"Source {str(name)!r}"))
        return self._with_span_source(name, start, stop, values, None, claim, present)

    def with_probabilities(
        self,
        name: str,
        probabilities: ArrayLike,
        start: ArrayLike | None = None,
        stop: ArrayLike | None = None,
        claim: Claim = "any",
        present: ArrayLike | None = None,
    ) -> "Votes":
        """Return these votes with one more source, which gives probabilities.

        They are (frames, classes), or with two classes the finding's, and NaN abstains. With
        `start` and `stop` there is a row for each span instead, as in `with_spans`. Equal shares
        and zeros say "one of these classes".

        >>> votes = Votes.from_matrix([[1], [0]]).with_probabilities("network", [0.75, 0.25])
        >>> votes.on_frames().tolist(), votes.graded_on_frames("network")[:, 1].tolist()
        ([[1, 1], [0, 0]], [0.75, 0.25])
        """
        graded = as_graded(probabilities, self.classes, f"Source {str(name)!r}")
        vote = likeliest(graded)
        if start is not None and stop is not None:
            return self._with_span_source(name, start, stop, vote, graded, claim, present)
        if len(graded) != self.frames:
            raise DugongError(
                f"Source {str(name)!r} has {len(graded)} probabilities for {self.frames} frames. "
                "Give one a frame, or the `start` and `stop` of each."
            )
        had_input = as_presence(present, self.lengths.shape)[:, None]
        alone = Votes(self.layout, self.classes, (str(name),), vote[None], (), had_input, None)
        return self.joined(replace(alone, graded_rows={0: graded}))

    def counted_by_patient(self, names: Collection[str]) -> "Votes":
        """Return these votes, in which these span sources count once for each patient.

        That suits a source that reads a table of patients, and repeats itself on each recording.
        """

        def shared(source: SpanVotes) -> SpanVotes:
            patient = self.layout.patients[self.layout.recording_of(source.start)]
            frames = source.stop - source.start
            return replace(source, patient_share=frames / np.bincount(patient, frames)[patient])

        if framed := [name for name in names if self.index(name) < len(self.rows)]:
            raise DugongError(f"Source {framed[0]!r} votes on frames. Give it a span a recording.")
        sources = (shared(each) if each.name in names else each for each in self.span_sources)
        return replace(self, span_sources=tuple(sources))

    def on_wholes(self) -> "Votes":
        """Return these votes for a class that never changes in a recording: "any" is "most"."""
        sources = (replace(source, claim="most") for source in self.span_sources)
        return replace(self, span_sources=tuple(sources))

    def joined(self, other: "Votes") -> "Votes":
        """Return the sources of both, which vote on the same recordings."""
        own, theirs = (np.hsplit(each.present, [len(each.rows)]) for each in (self, other))
        moved = {len(self.rows) + row: graded for row, graded in other.graded_rows.items()}
        return replace(
            self,
            frame_names=self.frame_names + other.frame_names,
            rows=read_only(np.vstack([self.rows, other.rows])),
            span_sources=self.span_sources + other.span_sources,
            present=np.hstack([own[0], theirs[0], own[1], theirs[1]]),
            graded_rows={**self.graded_rows, **moved},
        )

    def _with_span_source(
        self,
        name: str,
        start: ArrayLike,
        stop: ArrayLike,
        values: NDArray[np.int8],
        graded: Graded | None,
        claim: Claim,
        present: ArrayLike | None,
    ) -> "Votes":
        owner = f"Source {str(name)!r}"
        if claim not in ("any", "most"):
            raise DugongError(f"{owner} claims {claim!r}. Use 'any' or 'most'.")
        first = as_counts(start, f"{owner}: `start`")
        last = as_counts(stop, f"{owner}: `stop`")
        if not first.shape == last.shape == values.shape:
            raise DugongError(f"{owner} needs one start, one stop and one vote for each span.")
        self._check_spans(owner, first, last)
        if not (first[1:] > first[:-1]).all():
            order = np.lexsort((values, last, first))
            first, last, values = first[order], last[order], values[order]
            graded = None if graded is None else graded[order]
        source = SpanVotes(str(name), first, last, values.copy(), claim, graded)
        return replace(
            self,
            span_sources=(*self.span_sources, source),
            present=np.column_stack([self.present, as_presence(present, self.lengths.shape)]),
        )

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The lengths are the frames in each recording, (recordings,)."""
        return self.layout.lengths

    @property
    def offsets(self) -> NDArray[np.int64]:
        """The offsets are each recording's first frame, then the total: (recordings + 1,)."""
        return self.layout.offsets

    @property
    def frames(self) -> int:
        """Count the frames of all recordings together."""
        return self.rows.shape[1]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names list the frame sources, then the span sources in the order they were added."""
        return self.frame_names + tuple(source.name for source in self.span_sources)

    def index(self, name: str) -> int:
        """Return a source's place in `names`."""
        if name not in self.names:
            known = ", ".join(self.names) or "none"
            raise DugongError(f"There is no source named {name!r}. The sources are: {known}.")
        return self.names.index(name)

    def select(self, recording_indices: ArrayLike) -> "Votes":
        """Return the votes on these recordings, in the order given."""
        chosen = self.layout.indices(recording_indices)
        first, last = self.offsets[chosen], self.offsets[chosen + 1]
        frames = self.layout.frames_of(chosen)
        return replace(
            self,
            layout=self.layout.select(chosen),
            rows=read_only(np.ascontiguousarray(self.rows[:, frames])),
            graded_rows={row: graded[frames] for row, graded in self.graded_rows.items()},
            span_sources=tuple(source.within(first, last) for source in self.span_sources),
            present=self.present[chosen],
            frame_rates=None if self.frame_rates is None else self.frame_rates[chosen],
        )

    def without(self, names: Iterable[str]) -> "Votes":
        """Return the votes of all sources but these."""
        kept = np.ones(len(self.names), bool)
        kept[[self.index(name) for name in ([names] if isinstance(names, str) else names)]] = False
        rows, spans = np.split(kept, [len(self.frame_names)])
        return replace(
            self,
            frame_names=tuple(self.frame_names[j] for j in np.flatnonzero(rows)),
            rows=self.rows if rows.all() else read_only(self.rows[rows]),
            span_sources=tuple(self.span_sources[j] for j in np.flatnonzero(spans)),
            present=self.present[:, kept],
            graded_rows={
                int(rows[:row].sum()): graded
                for row, graded in self.graded_rows.items()
                if rows[row]
            },
        )

    def spans(self, name: str) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int8]]:
        """Return a source's `start, stop, vote` without abstentions; a frame source gives runs.

        >>> votes = Votes.from_matrix([[1], [1], [1], [-1], [0]], lengths=[2, 3], names=["a"])
        >>> [part.tolist() for part in votes.spans("a")]
        [[0, 2, 4], [2, 3, 5], [1, 1, 0]]
        """
        index = self.index(name)
        if index < len(self.frame_names):
            start, stop, vote = self.layout.runs(self.rows[index])
        else:
            source = self.span_sources[index - len(self.frame_names)]
            start, stop, vote = source.start, source.stop, source.vote
        voted = vote != ABSTAIN
        return start[voted], stop[voted], vote[voted]

    def graded(self, name: str) -> Graded | None:
        """Return a graded source's probabilities for each of its frames or spans, or else None."""
        index = self.index(name) - len(self.rows)
        return (
            self.graded_rows.get(self.index(name)) if index < 0 else self.span_sources[index].graded
        )

    @cached_property
    def graded_names(self) -> tuple[str, ...]:
        """List the sources that give probabilities, or sets of classes."""
        return tuple(name for name in self.names if self.graded(name) is not None)

    def graded_spans(
        self, name: str
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int8], Graded | None]:
        """Return `spans` and their probabilities, which are None for a source of plain votes.

        A frame source's runs also end where its probabilities change.
        """
        index, graded = self.index(name), self.graded(name)
        if graded is None:
            return *self.spans(name), None
        if index >= len(self.rows):
            return *self.spans(name), graded[graded.any(axis=1)]
        changes = np.cumsum(np.diff(graded, axis=0, prepend=graded[:1]).any(axis=1))
        start, stop, _ = self.layout.runs(changes)
        voted = self.rows[index, start] != ABSTAIN
        return start[voted], stop[voted], self.rows[index, start[voted]], graded[start[voted]]

    def graded_on_frames(self, name: str) -> Graded:
        """Return any source's votes as probabilities, (frames, classes); zeros abstain."""
        index = self.index(name)
        if index in self.graded_rows:
            return self.graded_rows[index]
        if index < len(self.rows):
            return certain(self.rows[index], self.classes)
        return self.span_sources[index - len(self.rows)].graded_on_frames(self.frames, self.classes)

    def on_frames(self) -> NDArray[np.int8]:
        """Return (frames, sources), with span votes copied onto their frames."""
        if not self.span_sources:
            return self.rows.T
        return np.vstack([self.rows, *(s.on_frames(self.frames) for s in self.span_sources)]).T

    def _check_spans(self, owner: str, start: NDArray[np.int64], stop: NDArray[np.int64]) -> None:
        faults = {
            "holds no frame. Make its stop greater than its start": stop <= start,
            f"ends after the last of the {self.frames} frames. Shorten it": stop > self.frames,
            "lies across two recordings. Split it where they meet": (
                self.layout.recording_of(start) != self.layout.recording_of(stop - 1)
            ),
        }
        for fault, wrong in faults.items():
            if wrong.any():
                at = wrong.argmax()
                raise DugongError(f"{owner}: the span [{start[at]}, {stop[at]}) {fault}.")


def _as_matrix(L: ArrayLike) -> NDArray:
    advice = "The votes must be a table with one row a frame and one column a source."
    try:
        matrix = np.asarray(L)
    except ValueError as error:
        raise DugongError(f"{advice} Its rows differ in length.") from error
    if matrix.ndim != 2:
        raise DugongError(f"{advice} These have shape {matrix.shape}.")
    return matrix


def _as_rows(matrix: NDArray, classes: int, names: Sequence[str]) -> NDArray[np.int8]:
    try:
        if matrix.flags.f_contiguous:
            return as_votes(matrix, classes, "A source").T
        rows = np.empty(matrix.shape[::-1], np.int8)
        step = max(_VOTES_IN_CACHE // max(len(rows), 1), 64)
        for low in range(0, len(matrix), step):
            rows[:, low : low + step] = as_votes(matrix[low : low + step], classes, "A source").T
    except DugongError:
        for name, column in zip(names, matrix.T, strict=True):
            as_votes(column, classes, f"Source {str(name)!r}")
        raise
    return rows
