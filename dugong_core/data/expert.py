"""Labels that the user set, as each recording's marks and as arrays. They outrank every vote."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.data.checks import ABSTAIN, as_votes
from dugong_core.data.layout import Layout
from dugong_core.data.votes import Votes
from dugong_core.errors import DugongError

UNREVIEWED = -1
UNSURE = -2
DISPUTED = -3
"""The readers disagree. Only settled marks hold this label, and never a reader's own."""
IMPORTED = ("import", "column")
"""Labels of these origins were made outside Dugong, and came in a file or in a sensor's column."""


@dataclass(frozen=True, eq=False)
class ExpertLabels:
    """These are the expert labels on the recordings of some `Votes`.

    Attributes:
        frames: a class for each frame, -1 where it is unreviewed; (frames,).
        recordings: -1 for no label, 0 for background throughout, or a class that occurs somewhere
            in the recording; (recordings,). Where the two disagree, the frame labels hold.
    """

    frames: NDArray[np.int8]
    recordings: NDArray[np.int8]

    @classmethod
    def of(cls, votes: Votes, expert: "ExpertLabels | ArrayLike | None") -> "ExpertLabels":
        """Check labels against the votes. A plain array labels frames, and None labels nothing."""
        recordings = np.full(len(votes.lengths), ABSTAIN, np.int8)
        if expert is None:
            return cls(np.full(votes.frames, ABSTAIN, np.int8), recordings)
        owner = "The list of expert labels"
        if isinstance(expert, ExpertLabels):
            recordings = as_votes(expert.recordings, votes.classes, owner)
            expert = expert.frames
        frames = as_votes(expert, votes.classes, owner)
        if frames.shape != (votes.frames,) or recordings.shape != votes.lengths.shape:
            raise DugongError(
                f"The expert labels cover {frames.size} frames in {recordings.size} recordings, "
                f"but the votes cover {votes.frames} in {len(votes.lengths)}. "
                "Give a label for each, with -1 where there is none."
            )
        return cls(frames, recordings)

    @property
    def is_blank(self) -> bool:
        """Say whether no frame and no recording has a label."""
        return bool((self.frames == ABSTAIN).all() and (self.recordings == ABSTAIN).all())

    def select(self, layout: Layout, recordings: ArrayLike) -> "ExpertLabels":
        """Return the labels of these recordings, in the order given."""
        chosen = layout.indices(recordings)
        return ExpertLabels(self.frames[layout.frames_of(chosen)], self.recordings[chosen])

    def on_frames(self, layout: Layout) -> NDArray[np.int8]:
        """Return the frame labels, with recordings that are background throughout filled in."""
        clear = self.recordings == 0
        if not clear.any():
            return self.frames
        return np.where(layout.per_frame(clear), np.maximum(self.frames, 0), self.frames)

    def spread_over_recordings(self, layout: Layout) -> "ExpertLabels":
        """Give each recording's highest label to its other frames, as for a property of it all."""
        labels = self.on_frames(layout)
        highest = np.maximum(layout.per_recording(labels, np.maximum), self.recordings)
        filled = np.where(labels == ABSTAIN, layout.per_frame(highest), labels)
        return ExpertLabels(filled, self.recordings)


class Mark(NamedTuple):
    """A mark says that frames `[start, stop)` have the class `label`, or are `UNSURE`.

    `origin` is how they came to be reviewed: "manual", "import", "random", or the name of
    another queue. Scores are unbiased only where the frames were not picked for being hard.
    `blind` says that the model, the votes and the other readers were hidden at the time.
    """

    start: int
    stop: int
    label: int
    origin: str = "manual"
    blind: bool = False


Stretch = TypeVar("Stretch", bound=tuple[Any, ...])
"""A stretch is a named tuple that begins with `start` and `stop`, as a `Mark` does."""


def joined(pieces: Iterable[Stretch]) -> tuple[Stretch, ...]:
    """Drop the empty pieces, and join neighbours that say the same."""
    spans: list[Any] = []
    for piece in (piece for piece in pieces if piece[0] < piece[1]):
        if spans and spans[-1].stop == piece[0] and spans[-1][2:] == piece[2:]:
            spans[-1] = spans[-1]._replace(stop=piece[1])
        else:
            spans.append(piece)
    return tuple(spans)


def aligned(*lanes: Sequence[Stretch]) -> Iterator[tuple[int, int, list[Stretch | None]]]:
    """Cut lanes of stretches at each other's edges, and yield what each holds between two cuts.

    >>> pieces = aligned([Mark(0, 4, 1)], [Mark(2, 4, 0)])
    >>> [(start, stop, [mark and mark.label for mark in marks]) for start, stop, marks in pieces]
    [(0, 2, [1, None]), (2, 4, [1, 0])]
    """
    edges = sorted({edge for lane in lanes for stretch in lane for edge in stretch[:2]})
    waiting = [list(reversed(lane)) for lane in lanes]
    for start, stop in pairwise(edges):
        for lane in waiting:
            while lane and lane[-1][1] <= start:
                lane.pop()
        yield start, stop, [lane[-1] if lane and lane[-1][0] <= start else None for lane in waiting]


@dataclass(frozen=True)
class Marks:
    """The marks hold all that a reader has said about one recording, or that the readers settled.

    Attributes:
        spans: In order, and never overlapping. Frames outside them are unreviewed.
        somewhere: A finding that occurs in the recording at frames unknown, or `UNSURE`,
            or `UNREVIEWED`. A recording that is background throughout has one span instead.
        origin, blind: Those of `somewhere`.
    """

    spans: tuple[Mark, ...] = ()
    somewhere: int = UNREVIEWED
    origin: str = "manual"
    blind: bool = False

    def painted(self, mark: Mark, frames: int) -> "Marks":
        """Return these marks with `mark` on top, in a recording of `frames`.

        `UNREVIEWED` erases.

        >>> marks = Marks().painted(Mark(0, 10, 0), 10).painted(Mark(4, 6, 1), 10)
        >>> [mark[:3] for mark in marks.spans]
        [(0, 4, 0), (4, 6, 1), (6, 10, 0)]
        """
        pieces = [old._replace(stop=min(old.stop, mark.start)) for old in self.spans]
        pieces += [] if mark.label == UNREVIEWED else [mark]
        pieces += [old._replace(start=max(old.start, mark.stop)) for old in self.spans]
        marks = replace(self, spans=joined(pieces))
        if marks.rules_out(self.somewhere, frames):
            return replace(marks, somewhere=UNREVIEWED)
        return marks

    def with_whole(self, label: int, frames: int, origin: str = "manual") -> "Marks":
        """Return these marks with a label for the whole recording.

        The background covers every frame. A finding only occurs somewhere, so it leaves the
        spans as they are, unless they leave it no room.
        """
        if label == 0:
            return Marks((Mark(0, frames, 0, origin),))
        spans = self.spans
        if self.rules_out(label, frames):
            spans = tuple(mark for mark in spans if mark.label != 0)
        return Marks(() if Marks(spans).rules_out(label, frames) else spans, label, origin)

    def whole(self, frames: int) -> int:
        """Return 0 where all is background, else the finding that occurs somewhere, or
        `UNREVIEWED`.
        """
        if self.somewhere > 0:
            return self.somewhere
        background = sum(mark.stop - mark.start for mark in self.spans if mark.label == 0)
        return 0 if background >= frames else UNREVIEWED

    def highest(self) -> int:
        """Return the highest class that is said to occur, or `UNREVIEWED` if none is."""
        return max([UNREVIEWED, self.somewhere, *(mark.label for mark in self.spans)])

    def on_frames(self, frames: int) -> NDArray[np.int8]:
        """Return classes, with `UNREVIEWED` for unsure and disputed frames too; (frames,)."""
        labels = np.full(frames, UNREVIEWED, np.int8)
        for mark in self.spans:
            labels[mark.start : mark.stop] = max(mark.label, UNREVIEWED)
        return labels

    def frames_changed_in(self, later: "Marks") -> int:
        """Count the labelled frames that have another label in `later`, or none.

        >>> Marks((Mark(2, 8, 1),)).frames_changed_in(Marks((Mark(0, 5, 0), Mark(5, 9, 1))))
        3
        """
        frames = max((mark.stop for mark in self.spans), default=0)
        labels = np.full(frames, UNREVIEWED, np.int8)
        for mark in later.spans:
            labels[mark.start : mark.stop] = mark.label
        return sum(int((labels[old.start : old.stop] != old.label).sum()) for old in self.spans)

    def unreviewed(self, frames: int) -> NDArray[np.bool_]:
        """Mark the frames that nobody has seen. "Unsure" and "somewhere" count as seen."""
        waiting = np.full(frames, self.somewhere == UNREVIEWED)
        for mark in self.spans:
            waiting[mark.start : mark.stop] = False
        return waiting

    @property
    def is_disputed(self) -> bool:
        """Say whether a disagreement is open, on some frames or on the whole recording."""
        return DISPUTED in (self.somewhere, *(mark.label for mark in self.spans))

    def disputed_frames(self, frames: int) -> NDArray[np.bool_]:
        """Mark the frames that an open disagreement is about, or could be about; (frames,)."""
        in_dispute = np.full(frames, self.somewhere == DISPUTED)
        for mark in self.spans:
            in_dispute[mark.start : mark.stop] = mark.label == DISPUTED
        return in_dispute

    def __bool__(self) -> bool:
        return bool(self.spans) or self.somewhere != UNREVIEWED

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "Marks":
        spans = tuple(Mark(*span) for span in value["spans"])
        return cls(spans, value["somewhere"], value["origin"], value.get("blind", False))

    def rules_out(self, finding: int, frames: int) -> bool:
        """Say whether every frame has a class, and none has this finding."""
        return finding > 0 and not np.isin(self.on_frames(frames), (UNREVIEWED, finding)).any()


def expert_labels(marks: Sequence[Marks], layout: Layout) -> ExpertLabels:
    """Lay each recording's marks end to end."""
    frames = np.full(layout.frames, UNREVIEWED, np.int8)
    wholes = np.full(len(marks), UNREVIEWED, np.int8)
    for index, own in enumerate(marks):
        if own:
            start, stop = layout.offsets[index : index + 2].tolist()
            frames[start:stop], wholes[index] = own.on_frames(stop - start), own.whole(stop - start)
    return ExpertLabels(frames, wholes)
