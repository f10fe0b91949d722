"""What a source returns, as a vote, and a source's votes as the cache holds them."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, Claim, Layout, SpanVotes
from dugong_core.data.graded import ROUNDING, Graded, certain, likeliest
from dugong_core.errors import DugongError
from dugong_core.sources.answers import Bound

Vote = int | tuple[float, ...]
"""A class's number, -1 to abstain, or each class's probability."""

# Graded votes begin with this in the cache. It is neither a vote nor a span's start.
_GRADED = b"\x80\xff\xff\xff"
_ABSTAIN_BYTE = b"\xff"
_SPAN_BYTES = 12


class VoteParser:
    """The parser turns a source's answer into a vote.

    >>> parser = VoteParser(("background", "fall"))
    >>> [parser.read(answer) for answer in (True, np.False_, "fall", 1, None, math.nan, 0.75)]
    [1, 0, 1, 1, -1, -1, (0.25, 0.75)]
    """

    def __init__(self, classes: tuple[str, ...]) -> None:
        self.classes = classes

    def read(self, answer: Any) -> Vote:
        if answer is None:
            return ABSTAIN
        if answer is False or answer is np.False_:
            return 0
        if answer is True or answer is np.True_:
            if len(self.classes) == 2:
                return 1
            raise self._refuse("True, but there are several findings")
        if isinstance(answer, str):
            return self._class(answer)
        if isinstance(answer, Real):
            return self._number(float(answer))
        if isinstance(answer, Bound):
            return self._bound(answer)
        if isinstance(answer, Mapping):
            return self._probabilities(answer)
        if getattr(answer, "shape", None) == ():
            return self.read(answer.item())
        if isinstance(answer, np.ndarray | list):
            raise DugongError(
                f"It returned {np.size(answer) if hasattr(answer, 'size') else len(answer):,} "
                "values, not one vote. Reduce them first, as with .any() or .mean() > 0.5."
            )
        raise self._refuse(f"a {type(answer).__name__}")

    def _class(self, label: Any) -> int:
        if label in self.classes:
            return self.classes.index(label)
        if label in range(len(self.classes)):
            return int(label)
        raise self._refuse(f"{reprlib.repr(label)}, which is not a class")

    def _number(self, number: float) -> Vote:
        if math.isnan(number):
            return ABSTAIN
        if number.is_integer() and 0 <= number < len(self.classes):
            return int(number)
        if 0 < number < 1:
            if len(self.classes) == 2:
                return 1 - number, number
            raise DugongError(
                f"It returned {number:g}, but there are several findings. Say whose probability "
                f"it is, as in {{{self.classes[1]!r}: {number:g}}}."
            )
        if number == ABSTAIN:
            raise self._refuse("-1, which could mean no or could mean abstain")
        raise self._refuse(f"{number:g}, which is not a vote")

    def _bound(self, bound: Bound) -> Vote:
        label, every = self._class(bound.label), range(len(self.classes))
        excluded = {
            "at least": every[:label],
            "at most": every[label + 1 :],
            "less than": every[label:],
            "not": every[label : label + 1],
        }[bound.kind]
        if excluded == every:
            raise self._refuse(f"less than {self.classes[0]!r}, which is the lowest grade")
        return self._probabilities(dict.fromkeys(excluded, 0)) if excluded else ABSTAIN

    def _probabilities(self, answer: Mapping[Any, Any]) -> Vote:
        """Read probabilities by class. The classes that are not named share what is left."""
        given = {self._class(label): as_probability(value) for label, value in answer.items()}
        total, others = sum(given.values()), len(self.classes) - len(given)
        if not given or math.isnan(total):
            return ABSTAIN
        if total > 1 + ROUNDING or (total < 1 - ROUNDING and not others):
            raise DugongError(f"Its probabilities add up to {total:.3g}. They must add up to 1.")
        rest = max(1 - total, 0) / max(others, 1)
        row = [given.get(label, rest) for label in range(len(self.classes))]
        total = sum(row)
        return row.index(total) if total in row else tuple(value / total for value in row)

    def _refuse(self, what: str) -> DugongError:
        names = ", ".join(map(repr, self.classes))
        yes = "True, " if len(self.classes) == 2 else ""
        return DugongError(
            f"It returned {what}. Return {yes}False, a class's name ({names}), a probability, "
            "or None to abstain."
        )


def as_probability(value: Any) -> float:
    """Check one probability, which may be NaN."""
    number = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(number, int | float) or number < 0 or number > 1:
        raise DugongError(f"It gave {reprlib.repr(value)} as a probability. Give one from 0 to 1.")
    return float(number)


def as_rows(votes: Sequence[Vote], classes: int) -> Graded:
    """Return plain and graded votes alike as probabilities."""
    plain = np.eye(classes + 1, classes).tolist()
    rows = [vote if isinstance(vote, tuple) else plain[vote] for vote in votes]
    return np.array(rows, np.float32).reshape(-1, classes)


def is_yes(vote: Vote) -> bool:
    """Say whether a vote makes some finding at least as likely as not."""
    return vote[0] <= 0.5 if isinstance(vote, tuple) else vote > 0


@dataclass(frozen=True, eq=False)
class RecordedVotes:
    """These are one source's votes, on one recording or on several end to end.

    Attributes:
        vote: a class or -1 for each frame or span.
        edges: each span's start and stop, (spans, 2); None for a frame source.
        graded: the probabilities, if any vote is graded.
    """

    vote: NDArray[np.int8]
    edges: NDArray[np.int64] | None
    graded: Graded | None

    @classmethod
    def of(cls, answers: Sequence[Any], by_frame: bool, classes: int) -> "RecordedVotes":
        """Take a vote for each frame, or rows of (start, stop, vote)."""
        votes = answers if by_frame else [row[2] for row in answers]
        edges = None if by_frame else np.array([row[:2] for row in answers], int).reshape(-1, 2)
        if tuple not in set(map(type, votes)):
            return cls(np.array(votes, np.int8), edges, None)
        graded = as_rows(votes, classes)
        return cls(likeliest(graded), edges, graded)

    def tobytes(self) -> bytes:
        """Pack int8 votes or int32 rows of (start, stop, vote), and then any probabilities."""
        edges = self.edges
        plain = self.vote if edges is None else np.column_stack([edges, self.vote]).astype(np.int32)
        if self.graded is None:
            return plain.tobytes()
        return _GRADED + plain.tobytes() + self.graded.tobytes()

    @classmethod
    def joined(
        cls, packed: Sequence[bytes], layout: Layout, by_frame: bool, classes: int
    ) -> "RecordedVotes":
        """Unpack each recording's votes, and lay them end to end. No bytes mean no votes."""
        size, plain = 1 if by_frame else _SPAN_BYTES, list(packed)
        numbers = {}
        for at in [at for at, data in enumerate(packed) if data.startswith(_GRADED)]:
            data = packed[at].removeprefix(_GRADED)
            end = len(data) // (size + 4 * classes) * size
            plain[at], numbers[at] = data[:end], np.frombuffer(data[end:], np.float32)
        if by_frame:
            pairs = zip(plain, layout.lengths.tolist(), strict=True)
            filled = b"".join([data or _ABSTAIN_BYTE * length for data, length in pairs])
            counts, vote, edges = layout.lengths, np.frombuffer(filled, np.int8), None
        else:
            rows = np.frombuffer(b"".join(plain), np.int32).reshape(-1, 3)
            counts = np.array([len(data) // size for data in plain], np.int64)
            vote = rows[:, 2].astype(np.int8)
            edges = rows[:, :2] + np.repeat(layout.offsets[:-1], counts)[:, None]
        if not numbers:
            return cls(vote, edges, None)
        graded, ends = certain(vote, classes), np.cumsum(counts)
        for at, own in numbers.items():
            graded[ends[at] - counts[at] : ends[at]] = own.reshape(-1, classes)
        return cls(vote, edges, graded)

    def as_source(self, name: str, claim: Claim) -> SpanVotes:
        """Return votes on spans, in order."""
        assert self.edges is not None
        start, stop = self.edges.T
        in_order = (start[1:] > start[:-1]).all()
        order = np.arange(len(start)) if in_order else np.lexsort((self.vote, stop, start))
        graded = None if self.graded is None else self.graded[order]
        return SpanVotes(name, start[order], stop[order], self.vote[order], claim, graded)

    def once_a_patient(self, layout: Layout) -> "RecordedVotes | None":
        """Return the votes with one span a recording, if no patient got two different ones."""
        whole = np.column_stack([layout.offsets[:-1], layout.offsets[1:]])
        starts = np.arange(layout.frames) if self.edges is None else self.edges[:, 0]
        recording = layout.recording_of(starts)
        if self.edges is not None and (self.edges != whole[recording]).any():
            return None
        _, first, patient = np.unique(layout.patients[recording], True, True)
        said = self.vote if self.graded is None else self.graded
        if (said != said[first[patient]]).any():
            return None
        owners, kept = np.unique(recording, return_index=True)
        graded = None if self.graded is None else self.graded[kept]
        return RecordedVotes(self.vote[kept], whole[owners], graded)
