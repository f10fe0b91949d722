"""A reader's marks as they are stored, each with the time at which it was made."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from dugong_core.data.expert import UNREVIEWED, Mark, Marks, Stretch, aligned, joined

Move = Callable[[int, int], tuple[int, int]]
"""A move gives the frames `[start, stop)` that a span has in another cut of its recording."""


class TimedMark(NamedTuple):
    """This is a `Mark` with its time in Unix seconds, which labels of project format 1 lack."""

    start: int
    stop: int
    label: int
    origin: str = "manual"
    blind: bool = False
    time: int | None = None


@dataclass(frozen=True)
class TimedMarks:
    """These are `Marks` with times. `origin`, `blind` and `time` are those of `somewhere`."""

    spans: tuple[TimedMark, ...] = ()
    somewhere: int = UNREVIEWED
    origin: str = "manual"
    blind: bool = False
    time: int | None = None

    @classmethod
    def parse(cls, text: str) -> "TimedMarks":
        if not text:
            return cls()
        values = json.loads(text)
        return cls(**{**values, "spans": tuple(TimedMark(*span) for span in values["spans"])})

    @staticmethod
    def has_finding(text: str) -> bool:
        """Say whether stored marks hold a finding, which is quicker than to `parse` them."""
        values = json.loads(text)
        return values["somewhere"] > 0 or any(span[2] > 0 for span in values["spans"])

    @property
    def text(self) -> str:
        """Return the marks as JSON, or "" if there are none."""
        return json.dumps(vars(self)) if self.spans or self.somewhere != UNREVIEWED else ""

    @property
    def marks(self) -> Marks:
        spans = joined(Mark(*span[:5]) for span in self.spans)
        return Marks(spans, self.somewhere, self.origin, self.blind)

    def revised(self, marks: Marks, blind: bool, time: int) -> "TimedMarks":
        """Return `marks`, with `blind` and `time` on what is new in them."""
        spans = []
        for start, stop, (old, new) in aligned(self.spans, [TimedMark(*m) for m in marks.spans]):
            if new:
                is_same = old and (old.label, old.origin) == (new.label, new.origin)
                kept = old if old and is_same else new._replace(blind=blind or new.blind, time=time)
                spans.append(kept._replace(start=start, stop=stop))
        if marks.somewhere == UNREVIEWED:
            return TimedMarks(joined(spans))
        if (marks.somewhere, marks.origin) == (self.somewhere, self.origin):
            return replace(self, spans=joined(spans))
        return TimedMarks(joined(spans), marks.somewhere, marks.origin, blind or marks.blind, time)

    def over(self, older: "TimedMarks", frames: int) -> "TimedMarks":
        """Return these marks, with `older` filling in wherever they say nothing."""
        spans = joined(
            top._replace(start=start, stop=stop)
            for start, stop, (new, old) in aligned(self.spans, older.spans)
            if (top := new or old)
        )
        if self.somewhere != UNREVIEWED:
            return replace(self, spans=spans)
        both = replace(older, spans=spans)
        return TimedMarks(spans) if both.marks.rules_out(both.somewhere, frames) else both


def moved(spans: tuple[Stretch, ...], move: Move) -> tuple[Stretch, ...]:
    """Put spans on other frames. Where two come to overlap, the later one has the frames."""
    pieces: list[Any] = []
    old: Any
    for old in spans:
        start, stop = move(old.start, old.stop)
        if start < stop:
            while pieces and pieces[-1].start >= start:
                pieces.pop()
            if pieces:
                pieces[-1] = pieces[-1]._replace(stop=min(pieces[-1].stop, start))
            pieces.append(old._replace(start=start, stop=stop))
    return joined(pieces)
