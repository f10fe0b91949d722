"""A rule that compares a signal with thresholds."""

from dataclasses import dataclass
from typing import Literal

from dugong_core.errors import DugongError
from dugong_core.sources.rules import writing
from dugong_core.sources.rules.thresholds import Thresholds
from dugong_core.sources.rules.writing import literal

Box = tuple[float, float, float, float]
Resolution = Literal["frame", "window", "span", "recording"]


@dataclass(frozen=True)
class Measure:
    """A measure is a built-in signal with its settings, or one of the project's own.

    Attributes:
        region: (left, top, right, bottom) in shares of the upright picture; None for all of it.
        options: The built-in signal's other arguments, as (name, value).
        module: The file in sources/, without ".py", that holds a signal of the project's own.
    """

    signal: str
    region: Box | None = None
    oval: bool = False
    options: tuple[tuple[str, object], ...] = ()
    module: str = ""

    def __post_init__(self) -> None:
        for name in (self.signal, self.module or "signals", *dict(self.options)):
            if not name.isidentifier():
                raise DugongError(f"{name!r} cannot be used in a rule: it is not a Python name.")

    def region_code(self) -> str:
        """Write `region` as Python."""
        edges = ", ".join(map(literal, self.region or ()))
        return f"Region({edges}{', oval=True' if self.oval else ''})"

    def definition(self, function: str, region: str) -> str:
        """Write a signal named `function`, in which the region is the expression `region`."""
        arguments = ["frame", region] if self.region else ["frame"]
        arguments += [f"{name}={literal(value)}" for name, value in self.options]
        called = self.signal if self.module else f"signals.{self.signal}"
        return f"@signal\ndef {function}(frame):\n    return {called}({', '.join(arguments)})"

    def __str__(self) -> str:
        """
        >>> print(Measure("colour_share", (0, 0, 1, 0.5), options=(("colour", "red"),)))
        colour share (red) in the region
        """
        named = [value for _, value in self.options if isinstance(value, str)]
        which = f" ({', '.join(named)})" if named else ""
        return self.signal.replace("_", " ") + which + (" in the region" if self.region else "")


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

    @property
    def uses_mean(self) -> bool:
        return self.averaged and self.resolution in ("window", "recording")

    @property
    def signal_name(self) -> str:
        """Return what the saved file calls the measure."""
        return f"{self._function}_level"

    @property
    def is_complete(self) -> bool:
        return self.thresholds is not None

    def python(self) -> str:
        measure = self.measure
        parts = [measure.definition(self.signal_name, "REGION")]
        if self.thresholds:
            parts += [self._lasting_signal(self.thresholds)] if self._is_timed else []
            parts += [self._source(self.thresholds)]
        tools = ["Region"] * bool(measure.region) + ["signals"] * (not measure.module)
        tools += ["spans"] * (self._is_timed or self.resolution == "span")
        head = [f"from dugong_core import {self.resolution}_source, signal"]
        head += [f"from dugong_core.sources import {', '.join(tools)}"] if tools else []
        head += [f"from {measure.module} import {measure.signal}"] if measure.module else []
        if measure.region:
            head += ["", "# Left, top, right and bottom, as shares of the picture."]
            head += [f"REGION = {measure.region_code()}"]
        return "\n\n\n".join(["\n".join(head), *parts])

    @property
    def _function(self) -> str:
        return writing.identifier(self.former_name or self.name)

    @property
    def _is_timed(self) -> bool:
        return bool(self.at_least_seconds or self.join_seconds) and not self.uses_mean

    @property
    def _lasting(self) -> str:
        return f"{self._function}_lasts"

    def _lasting_signal(self, thresholds: Thresholds) -> str:
        passes = thresholds.is_yes(f"{self.signal_name}(recording)")
        lines = [f"found = spans.where(recording, {passes})"]
        if self.join_seconds:
            lines += [f"found = spans.merge(found, gap_seconds={self.join_seconds!r})"]
        if self.at_least_seconds:
            lines += [f"found = spans.at_least(found, seconds={self.at_least_seconds!r})"]
        lines += ["return spans.mask(recording, found)"]
        head = f"@signal(whole_recording=True)\ndef {self._lasting}(recording):"
        return "\n    ".join([head, *lines])

    def _source(self, thresholds: Thresholds) -> str:
        subject = "recording" if self.resolution == "span" else self.resolution
        value = f"{self.signal_name}({subject})" + (".mean()" if self.uses_mean else "")
        is_yes = f"{self._lasting}({subject}) == 1" if self._is_timed else thresholds.is_yes(value)
        is_no = thresholds.is_no(value)
        if is_no and self.join_seconds and self.resolution == "span":
            is_no = f"({is_no}) & ({self._lasting}(recording) == 0)"  # A joined gap is a yes.
        if self.resolution in ("window", "recording") and not self.averaged:
            is_yes, is_no = f"({is_yes}).any()", is_no and f"({is_no}).all()"
        options: dict[str, object] = {}
        if self.resolution == "window":
            options["seconds"] = self.window_seconds
        if self.uses_mean or self.resolution == "span":
            options["claim"] = "most"
        body = writing.decision(is_yes, self.finding, is_no)
        if self.resolution == "span":
            body = _each_stretch(is_yes, writing.yes(self.finding)) + _each_stretch(is_no, "False")
        return writing.source(
            self.resolution, self.name, self._doc(), body, self._function, **options
        )

    def _doc(self) -> str:
        mean = "mean " if self.uses_mean else ""
        lasting = self.at_least_seconds * self._is_timed
        held = f" for at least {lasting:g} s" if lasting else ""
        return f"Yes where {mean}{self.measure} is {self.thresholds}{held}."


def _each_stretch(condition: str, vote: str) -> list[str]:
    lines = [f"for span in spans.where(recording, {condition}):", f"    yield span, {vote}"]
    return lines if condition else []
