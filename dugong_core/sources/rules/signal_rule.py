"""A rule that compares one signal, or two, with thresholds."""

from dataclasses import dataclass, replace
from typing import Literal

from dugong_core.errors import DugongError
from dugong_core.sources.rules import writing
from dugong_core.sources.rules.measure import Measure
from dugong_core.sources.rules.thresholds import Thresholds

Resolution = Literal["frame", "window", "span", "recording"]
Link = Literal["and", "or", "then"]

_SHARES_OF = {
    "picture": "the picture",
    "scan": "the scanned area",
    "fan": "the fan's width and depth",
}


@dataclass(frozen=True)
class SecondCondition:
    """A second condition must hold as well as the first, or instead, or then within `seconds`.

    The rule votes no where its answer would be no however the undecided frames of both fell.
    """

    measure: Measure
    thresholds: Thresholds | None = None
    link: Link = "and"
    seconds: float = 2.0


@dataclass(frozen=True)
class SignalRule:
    """A signal rule votes where a measure passes its thresholds.

    Attributes:
        thresholds: None until the signal has been seen. Until then the rule only measures.
        finding: The class that yes stands for; empty where there is only one.
        at_least_seconds: A shorter stretch beyond the threshold is no yes.
        join_seconds: Stretches with a shorter gap between them count as one.
        averaged: Whether a window or a recording is judged by its mean, and not by its extreme.
        former_name: The name from which its functions keep theirs, since other files import them.
        by_degree: Whether it votes a probability that follows the measure, where it `can_grade`.
    """

    name: str
    measure: Measure
    thresholds: Thresholds | None = None
    finding: str = ""
    resolution: Resolution = "frame"
    window_seconds: float = 1.0
    averaged: bool = False
    at_least_seconds: float = 0.0
    join_seconds: float = 0.0
    former_name: str = ""
    second: SecondCondition | None = None
    scope: writing.Scope = ""
    by_degree: bool = False

    def __post_init__(self) -> None:
        own = {(each.signal, each.module) for each in self._operands if each.module}
        if len(dict(own)) < len(own):
            raise DugongError("One rule cannot use two signals of the same name. Rename one first.")

    @property
    def uses_mean(self) -> bool:
        return self.averaged and self.resolution in ("window", "recording") and not self.second

    @property
    def can_grade(self) -> bool:
        """Say whether one number decides its vote, with room between no and yes."""
        has_room = self.thresholds and self.thresholds.no not in (None, self.thresholds.yes)
        is_plain = not (self.second or self._is_timed or self.resolution == "span")
        return bool(has_room) and is_plain and self.scope != "grade"

    @property
    def signal_name(self) -> str:
        """Return what the saved file calls the measure."""
        return f"{self._function}_level"

    @property
    def is_complete(self) -> bool:
        return all(each.thresholds for each in self.conditions)

    @property
    def conditions(self) -> tuple["SignalRule", ...]:
        """Return each condition as a rule of its own, whose `signal_name` is in this one's file."""
        if not self.second:
            return (self,)
        first, second = replace(self, second=None, averaged=False), self.second
        return first, replace(
            first,
            measure=second.measure,
            thresholds=second.thresholds,
            former_name=f"second_{self._function}",
        )

    def with_condition(self, place: int, condition: "SignalRule") -> "SignalRule":
        """Take the measure and the thresholds of one of `conditions` from `condition`."""
        measure, thresholds = condition.measure, condition.thresholds
        if place and self.second:
            return replace(
                self, second=replace(self.second, measure=measure, thresholds=thresholds)
            )
        return replace(self, measure=measure, thresholds=thresholds)

    def python(self) -> str:
        regions = {each.region_code(): each for each in self._operands if each.region}
        names = {code: f"REGION_{n}" if n > 1 else "REGION" for n, code in enumerate(regions, 1)}
        head = self._imports()
        for code, each in regions.items():
            what = "Each point's x and y" if each.points else "Left, top, right and bottom"
            head += ["", f"# {what}, as shares of {_SHARES_OF[each.within]}."]
            head += [f"{names[code]} = {code}"]
        parts = [
            each.measure.definition(
                each.signal_name, *(names.get(m.region_code(), "") for m in each.measure.operands)
            )
            for each in self.conditions
        ]
        if self.thresholds and self.is_complete:
            judged, thresholds = self.signal_name, self.thresholds
            if self.second:
                judged, is_no = f"{self._function}_verdict", self._neither()
                thresholds = Thresholds(0.5, 0.5 if is_no else None)
                parts += [self._verdict_signal(judged, is_no)]
            parts += [self._lasting_signal(judged, thresholds)] if self._is_timed else []
            parts += [self._source(judged, thresholds)]
        return "\n\n\n".join(["\n".join(head), *parts])

    @property
    def _operands(self) -> tuple[Measure, ...]:
        return self.measure.operands + (self.second.measure.operands if self.second else ())

    @property
    def _function(self) -> str:
        return writing.identifier(self.former_name or self.name)

    @property
    def _is_timed(self) -> bool:
        return bool(self.at_least_seconds or self.join_seconds) and not self.uses_mean

    @property
    def _is_graded(self) -> bool:
        return self.by_degree and self.can_grade

    @property
    def _lasting(self) -> str:
        return f"{self._function}_lasts"

    @property
    def _answers(self) -> writing.Answers:
        return writing.Answers.of(self.finding, self.scope)

    def _tools(self) -> set[str]:
        tools = self.measure.tools() | ({"curves"} if self._is_graded else set())
        tools |= self.second.measure.tools() | {"curves"} if self.second else set()
        return tools | {"spans"} if self._is_timed or self.resolution == "span" else tools

    def _imports(self) -> list[str]:
        lines = [self._answers.imports(f"{self.resolution}_source", "signal")]
        if tools := sorted(self._tools()):
            lines += [f"from dugong_core.sources import {', '.join(tools)}"]
        own = (line for each in self.conditions for line in each.measure.imports())
        return [*lines, *dict.fromkeys(own)]

    def _linked(self, first: str, second: str) -> str:
        """Write the two conditions, joined by their link."""
        assert self.second
        if self.second.link == "then":
            return f"curves.followed(recording, {first}, {second}, seconds={self.second.seconds!r})"
        return f"({first}) {'&' if self.second.link == 'and' else '|'} ({second})"

    def _neither(self) -> str:
        """Write where two conditions vote no, or nothing if they never do."""
        assert self.second
        assert self.thresholds
        assert self.second.thresholds
        first, second = self.thresholds.is_no("first"), self.second.thresholds.is_no("second")
        if not (first and second):
            return (first or second) if self.second.link == "and" else ""
        if self.second.link == "then":
            return "~" + self._linked(f"~({first})", f"~({second})")
        return f"({first}) {'|' if self.second.link == 'and' else '&'} ({second})"

    def _verdict_signal(self, function: str, is_no: str) -> str:
        lines = [f"@signal(whole_recording=True)\ndef {function}(recording):"]
        passes = []
        for name, each in zip(("first", "second"), self.conditions, strict=True):
            lines += [f"{name} = {each.signal_name}(recording)"]
            passes += [each.thresholds.is_yes(name)] if each.thresholds else []
        lines += [f"is_yes = {self._linked(*passes)}", f"is_no = {is_no or False}"]
        return "\n    ".join([*lines, "return curves.verdict(is_yes, is_no)"])

    def _lasting_signal(self, judged: str, thresholds: Thresholds) -> str:
        lines = [f"found = spans.where(recording, {thresholds.is_yes(f'{judged}(recording)')})"]
        if self.join_seconds:
            lines += [f"found = spans.merge(found, gap_seconds={self.join_seconds!r})"]
        if self.at_least_seconds:
            lines += [f"found = spans.at_least(found, seconds={self.at_least_seconds!r})"]
        lines += ["return spans.mask(recording, found)"]
        head = f"@signal(whole_recording=True)\ndef {self._lasting}(recording):"
        return "\n    ".join([head, *lines])

    def _source(self, judged: str, thresholds: Thresholds) -> str:
        subject = "recording" if self.resolution == "span" else self.resolution
        value = f"{judged}({subject})" + (".mean()" if self.uses_mean else "")
        is_yes = f"{self._lasting}({subject}) == 1" if self._is_timed else thresholds.is_yes(value)
        is_no = thresholds.is_no(value)
        if is_no and self.join_seconds and self.resolution == "span":
            is_no = f"({is_no}) & ({self._lasting}(recording) == 0)"  # A joined gap is a yes.
        if self.resolution in ("window", "recording") and not self.uses_mean:
            is_yes, is_no = f"({is_yes}).any()", is_no and f"({is_no}).all()"
        options: dict[str, object] = {}
        if self.resolution == "window":
            options["seconds"] = self.window_seconds
        if self.uses_mean or self.resolution == "span":
            options["claim"] = "most"
        answers = self._answers
        body = answers.decision(is_yes, is_no)
        if self.resolution == "span":
            body = _each_stretch(is_yes, answers.yes) + _each_stretch(is_no, answers.no)
        if self._is_graded:
            degree = f"curves.degree({value}, yes={thresholds.yes!r}, no={thresholds.no!r})"
            body = [f"return {{{answers.yes}: {degree}}}" if self.finding else f"return {degree}"]
        return writing.source(
            self.resolution, self.name, self._doc(), body, self._function, **options
        )

    def _doc(self) -> str:
        mean = "mean " if self.uses_mean else ""
        lasting = self.at_least_seconds * self._is_timed
        held = f" for at least {lasting:g} s" if lasting else ""
        also, graded = "", ", by degree" * self._is_graded
        if second := self.second:
            link = f"and within {second.seconds:g} s" if second.link == "then" else second.link
            also = f", {link} {second.measure} is {second.thresholds}"
        return f"Yes where {mean}{self.measure} is {self.thresholds}{also}{held}{graded}."


def _each_stretch(condition: str, vote: str) -> list[str]:
    lines = [f"for span in spans.where(recording, {condition}):", f"    yield span, {vote}"]
    return lines if condition else []
