"""How several readers' marks on one recording become its expert labels.

What only one reader has seen stands, and "unsure" contradicts nobody. Where classes differ, the
label is `DISPUTED` until the readers agree, an adjudicator chooses, or a majority is allowed to.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dugong_core.data.expert import DISPUTED, UNREVIEWED, UNSURE, Mark, Marks, aligned, joined

_NONE_OF_THEM = 0


@dataclass(frozen=True)
class Adjudication:
    """An adjudication is the marks that were `chosen`, in view of what each reader had said."""

    chosen: Marks
    seen: Mapping[int, Marks]
    time: float

    def standing(self, readings: Mapping[int, Marks], frames: int) -> Marks:
        """Return what is left of the choice, without what a reader has contradicted since."""
        chosen = self.chosen
        for reader, now in readings.items():
            then = self.seen.get(reader, Marks())
            if now == then:
                continue
            if _denies(now, chosen, frames) and not (
                _denies(then, chosen, frames) and then.somewhere == now.somewhere
            ):
                return Marks()
            kept = [
                own._replace(start=start, stop=stop)
                for start, stop, (own, old, new) in aligned(chosen.spans, then.spans, now.spans)
                if own and not (new and 0 <= new.label not in (own.label, old and old.label))
            ]
            chosen = replace(chosen, spans=joined(kept))
        return chosen

    def to_json(self) -> dict[str, Any]:
        seen = {reader: marks.to_json() for reader, marks in self.seen.items()}
        return {"chosen": self.chosen.to_json(), "seen": seen, "time": self.time}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "Adjudication":
        seen = {int(reader): Marks.from_json(marks) for reader, marks in value["seen"].items()}
        return cls(Marks.from_json(value["chosen"]), seen, value["time"])


def settle(
    readings: Mapping[int, Marks],
    adjudications: Iterable[Adjudication],
    frames: int,
    *,
    by_majority: bool = False,
    whole: bool = False,
) -> Marks:
    """Return the expert labels of a recording, from each reader's marks.

    Args:
        whole: The question is a property of the recording, so each reader has one answer.

    >>> two = {0: Marks((Mark(0, 6, 1),)), 1: Marks((Mark(0, 4, 1), Mark(4, 9, 0)))}
    >>> [mark[:3] for mark in settle(two, [], 9).spans]
    [(0, 4, 1), (4, 6, -3), (6, 9, 0)]
    """
    said, in_order = list(readings.values()), sorted(adjudications, key=lambda each: each.time)
    if len(said) == 1 and not in_order:
        return said[0]
    if whole:
        said = [_as_one_answer(marks, frames) for marks in said]
    for adjudication in in_order:
        chosen = adjudication.standing(readings, frames)
        chosen = _as_one_answer(chosen, frames) if whole else chosen
        said = [_overruled(marks, chosen, frames) for marks in said]
    return _agreed(said, frames, by_majority)


def _agreed(said: Sequence[Marks], frames: int, by_majority: bool) -> Marks:
    claims = {marks.somewhere for marks in said if marks.somewhere > 0}
    if not claims:
        spans = _agreed_spans(said, by_majority)
        unsure = [marks for marks in said if marks.somewhere == UNSURE]
        is_answered = any(marks.highest() >= 0 for marks in said if marks.somewhere != UNSURE)
        return Marks(spans) if is_answered or not unsure else _whole(spans, UNSURE, unsure)
    verdicts = [_verdict(marks, claims, frames) for marks in said]
    winner = _winner([each for each in verdicts if each is not None], by_majority)
    if winner != DISPUTED:
        sided = [m for m, verdict in zip(said, verdicts, strict=True) if verdict in (winner, None)]
        spans = _agreed_spans(sided, by_majority)
        if winner == _NONE_OF_THEM:
            return Marks(spans)
        if not Marks(spans).rules_out(winner, frames):
            return _whole(spans, winner, [marks for marks in said if marks.somewhere == winner])
    claiming = [marks for marks in said if marks.somewhere > 0]
    spans = _agreed_spans(said, by_majority)
    # The disputed finding could be on any frame that its reader has left open.
    in_doubt = [
        mark._replace(start=start, stop=stop, label=mark.label if all(own) else DISPUTED)
        for start, stop, (mark, *own) in aligned(spans, *(marks.spans for marks in claiming))
        if mark
    ]
    return _whole(joined(in_doubt), DISPUTED, claiming)


def _agreed_spans(said: Sequence[Marks], by_majority: bool) -> tuple[Mark, ...]:
    spans = []
    for start, stop, marks in aligned(*(each.spans for each in said)):
        if seen := [mark for mark in marks if mark]:
            sure = [mark for mark in seen if mark.label >= 0]
            label = _winner([mark.label for mark in sure], by_majority) if sure else UNSURE
            blind = all(mark.blind for mark in sure or seen)
            spans.append(Mark(start, stop, label, _origin(seen), blind))
    return joined(spans)


def _winner(labels: Sequence[int], by_majority: bool) -> int:
    label, count = Counter(labels).most_common(1)[0]
    return label if count == len(labels) or (by_majority and 2 * count > len(labels)) else DISPUTED


def _verdict(marks: Marks, claims: set[int], frames: int) -> int | None:
    """Say which of the findings that are said to occur somewhere a reader saw, if they looked."""
    if marks.somewhere > 0:
        return marks.somewhere
    if placed := claims & {mark.label for mark in marks.spans}:
        return max(placed)
    return _NONE_OF_THEM if marks.rules_out(max(claims), frames) else None


def _whole(spans: tuple[Mark, ...], label: int, behind: Sequence[Marks]) -> Marks:
    return Marks(spans, label, _origin(behind), all(marks.blind for marks in behind))


def _origin(behind: Sequence[Mark] | Sequence[Marks]) -> str:
    """Frames that were drawn at random for one reader stay so, whoever else has seen them."""
    origins = [each.origin for each in behind]
    return min(origins, key=lambda origin: (origin != "random", origin == "manual"))


def _as_one_answer(marks: Marks, frames: int) -> Marks:
    if (label := marks.highest()) < 0:
        return marks
    first: Mark | Marks = next((mark for mark in marks.spans if mark.label == label), marks)
    if label == 0:
        return Marks((Mark(0, frames, 0, first.origin, first.blind),))
    return Marks((), label, first.origin, first.blind)


def _overruled(marks: Marks, chosen: Marks, frames: int) -> Marks:
    """Put an adjudicator's choice in place of a reader's, which keeps how it came to be read."""
    spans = []
    for start, stop, (own, top) in aligned(marks.spans, chosen.spans):
        read = own or (marks if marks.somewhere != UNREVIEWED else top or marks)
        if top:
            spans.append(Mark(start, stop, top.label, read.origin, read.blind and top.blind))
        elif own:
            spans.append(own._replace(start=start, stop=stop))
    after = replace(marks, spans=joined(spans))
    if chosen.somewhere == UNREVIEWED:
        return Marks(after.spans) if after.rules_out(after.somewhere, frames) else after
    read = marks.spans[0] if marks.spans and marks.somewhere == UNREVIEWED else marks
    if chosen.somewhere == UNSURE:
        return Marks((), UNSURE, read.origin, read.blind and chosen.blind)
    after = after.with_whole(chosen.somewhere, frames, read.origin)
    return replace(after, blind=read.blind and chosen.blind)


def _denies(marks: Marks, chosen: Marks, frames: int) -> bool:
    """Say whether a reader's marks contradict a choice about the recording as a whole."""
    if marks.somewhere > 0:
        return _overruled(marks, chosen, frames).somewhere != marks.somewhere
    return marks.rules_out(chosen.somewhere, frames)
