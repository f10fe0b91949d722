"""What a rule measures: a signal in a region, perhaps set against another, and steps over time."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from dugong_core.errors import DugongError
from dugong_core.sources import signals
from dugong_core.sources.region import Point, Region, Within
from dugong_core.sources.rules.writing import literal

Box = tuple[float, float, float, float]

STEPS = {
    "smoothed": "smoothed over {seconds:g} s",
    "change": "as its change over {seconds:g} s",
    "highest": "at its highest in {seconds:g} s",
    "lowest": "at its lowest in {seconds:g} s",
    "periodicity": "as its periodicity over {seconds:g} s",
    "minus_baseline": "less its baseline",
    "over_baseline": "over its baseline",
}
"""The functions of `curves` that a measure can apply, and how each is described."""

_REGION_FIELDS = ("region", "oval", "points", "within", "fan")


@dataclass(frozen=True)
class Measure:
    """A measure is a built-in signal with its settings, or one of the project's own.

    Attributes:
        region: (left, top, right, bottom) in shares of the upright picture; None for all of it.
        options: The built-in signal's other arguments, as (name, value).
        module: The file in sources/, without ".py", that holds a signal of the project's own.
        points: The ends of a line or the corners of a polygon, which `region` then encloses.
        within, fan: As in `Region`.
        other: A second signal, by which this one is divided, or which is taken from it.
        steps: What is then done over time, in order, as (a key of `STEPS`, seconds).
    """

    signal: str
    region: Box | None = None
    oval: bool = False
    options: tuple[tuple[str, object], ...] = ()
    module: str = ""
    points: tuple[Point, ...] = ()
    within: Within = "picture"
    fan: tuple[float, ...] | None = None
    other: "Measure | None" = None
    combined: Literal["ratio", "difference"] = "ratio"
    steps: tuple[tuple[str, float], ...] = ()

    def __post_init__(self) -> None:
        names = (self.signal, self.module or "signals", *dict(self.options), *dict(self.steps))
        for name in names:
            if not name.isidentifier():
                raise DugongError(f"{name!r} cannot be used in a rule: it is not a Python name.")

    @property
    def built_in(self) -> signals.BuiltIn | None:
        return None if self.module else signals.BUILT_IN.get(self.signal)

    @property
    def takes_region(self) -> bool:
        return bool(self.built_in and "region" in self.built_in.options)

    @property
    def operands(self) -> tuple["Measure", ...]:
        """Return the one or two signals that it starts from, with no steps."""
        first = replace(self, other=None, combined="ratio", steps=())
        return (first, self.other) if self.other else (first,)

    def with_operand(self, place: int, operand: "Measure") -> "Measure":
        """Replace one of `operands`. A second that shared the first one's region follows it."""
        if place:
            return replace(self, other=operand)
        other = self.other
        if other and other == other.in_region_of(self) and operand.takes_region:
            other = other.in_region_of(operand)
        return replace(operand, other=other, combined=self.combined, steps=self.steps)

    def in_region_of(self, model: "Measure") -> "Measure":
        """Return this measure in the region of another, if its signal has a use for one."""
        fields = {name: getattr(model, name) for name in _REGION_FIELDS}
        return replace(self, **fields) if self.takes_region else self

    def as_region(self) -> Region | None:
        """Return the region that `region_code` writes."""
        if not self.region:
            return None
        shape, arguments, settings = self._region_call()
        return (getattr(Region, shape) if shape else Region)(*arguments, **settings)

    def region_code(self) -> str:
        """Write `region` as Python."""
        shape, arguments, settings = self._region_call()
        written = [*map(literal, arguments), *(f"{k}={literal(v)}" for k, v in settings.items())]
        return f"Region{f'.{shape}' * bool(shape)}({', '.join(written)})"

    def tools(self) -> set[str]:
        """Return the names in `dugong_core.sources` that `definition` uses."""
        needs = {
            "Region": any(each.region for each in self.operands),
            "signals": not all(each.module for each in self.operands),
            "curves": self.steps or (self.other and self.combined == "ratio"),
        }
        return {name for name, is_needed in needs.items() if is_needed}

    def imports(self) -> list[str]:
        """Return the lines that import the project's own signals."""
        return [f"from {each.module} import {each.signal}" for each in self.operands if each.module]

    def definition(self, function: str, region: str = "", other_region: str = "") -> str:
        """Write a signal named `function`. Each region is that expression, or else spelt out."""
        if not (self.other or self.steps):
            return f"@signal\ndef {function}(frame):\n    return {self._call('frame', region)}"
        taken = {each.signal for each in self.operands}
        level = next(name for name in ("level", "values", "numbers") if name not in taken)
        steps = [self._call("recording", region)]
        if self.other:
            other = self.other._call("recording", other_region)
            is_ratio = self.combined == "ratio"
            steps += [f"curves.ratio({level}, {other})" if is_ratio else f"{level} - {other}"]
        steps += [f"curves.{step}(recording, {level}, seconds={s!r})" for step, s in self.steps]
        head = f"@signal(whole_recording=True)\ndef {function}(recording):"
        lines = [*(f"{level} = {step}" for step in steps[:-1]), f"return {steps[-1]}"]
        return "\n    ".join([head, *lines])

    def __str__(self) -> str:
        """
        >>> print(Measure("colour_share", (0, 0, 1, 0.5), options=(("colour", "red"),)))
        colour share (red) in the region
        >>> print(Measure("motion", other=Measure("edges"), steps=(("smoothed", 2.0),)))
        motion over edges (smoothed over 2 s)
        """
        named = [value for _, value in self.options if isinstance(value, str)]
        words = self.signal.replace("_", " ") + (f" ({', '.join(named)})" if named else "")
        words = "likeness to the examples" if self.built_in is signals.likeness else words
        words += " in the region" if self.region else ""
        if self.other:
            words += f" {'over' if self.combined == 'ratio' else 'minus'} {self.other}"
        steps = [STEPS.get(step, step).format(seconds=seconds) for step, seconds in self.steps]
        return words + (f" ({', '.join(steps)})" if steps else "")

    def _call(self, subject: str, region: str) -> str:
        arguments = [subject, region or self.region_code()] if self.region else [subject]
        arguments += [f"{name}={literal(value)}" for name, value in self.options]
        called = self.signal if self.module else f"signals.{self.signal}"
        return f"{called}({', '.join(arguments)})"

    def _region_call(self) -> tuple[str, tuple[Any, ...], dict[str, Any]]:
        """Return the method of `Region` that makes the region, if any, and its arguments."""
        settings: dict[str, Any] = {} if self.within == "picture" else {"within": self.within}
        if self.points:
            return "line" if len(self.points) == 2 else "polygon", self.points, settings
        oval, fan = {"oval": True} if self.oval else {}, {"fan": self.fan} if self.fan else {}
        return "", self.region or (), oval | settings | fan
