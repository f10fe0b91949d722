"""What a rule measures on each frame."""

from dataclasses import dataclass

from dugong_core.errors import DugongError
from dugong_core.sources.rules.writing import literal

Box = tuple[float, float, float, float]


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
