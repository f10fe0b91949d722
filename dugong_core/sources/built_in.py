"""How a built-in signal and its settings become one cached signal."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

from dugong_core.errors import DugongError
from dugong_core.sources.cache.stamps import digest, engine_version
from dugong_core.sources.decorators import Function, Signal
from dugong_core.sources.region import Region
from dugong_core.sources.views import Frame, RecordingView

Kind = Literal["video", "sensor"]


class BuiltIn:
    """Called like a signal, with its settings after the frame, window or recording.

    Attributes:
        options: Each setting's default.
    """

    def __init__(self, measure: Function, kind: Kind) -> None:
        self.name = self.__name__ = measure.__name__
        self.doc = self.__doc__ = inspect.getdoc(measure) or ""
        self.kind = kind
        self._measure = measure
        settings = list(inspect.signature(measure).parameters.values())[1:]
        self._signature = inspect.Signature(settings)
        self.options = {setting.name: setting.default for setting in settings}
        self._remembered = lru_cache(maxsize=1024)(self._make)

    def __call__(self, part: Any, *settings: Any, **named: Any) -> Any:
        return self.using(*settings, **named)(part)

    def using(self, *settings: Any, **named: Any) -> "Measure":
        try:
            return self._remembered(*settings, **named)
        except TypeError:  # A list among the settings.
            return self._make(*settings, **named)

    def _make(self, *settings: Any, **named: Any) -> "Measure":
        try:
            given = self._signature.bind(*settings, **named).arguments
        except TypeError:
            raise DugongError(
                f"The settings of {self.name} are {', '.join(self.options)}."
            ) from None
        chosen = self.options | {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in given.items()
        }
        if not isinstance(chosen.get("region"), Region | None):
            raise DugongError(f"{self.name} takes a region such as Region(0.2, 0.1, 0.8, 0.5).")
        measure, values = self._measure, tuple(chosen.values())

        def on_frame(frame: Frame) -> float:
            return measure(frame, *values)

        def on_recording(recording: RecordingView) -> Any:
            return measure(recording._session.inputs, *values)

        changed = [
            "region" if isinstance(value, Region) else str(value)
            for name, value in chosen.items()
            if value != self.options[name]
        ]
        label = f"{self.name} ({', '.join(changed)})" if changed else self.name
        video = self.kind == "video"
        signal = Measure(on_frame if video else on_recording, label, whole_recording=not video)
        signal.key = digest(f"{engine_version()} {self.name} {chosen}")
        return signal


class Measure(Signal):
    """A built-in signal with all its settings chosen."""


def built_in(kind: Kind) -> Callable[[Function], BuiltIn]:
    """A video's function measures one frame. A sensor's returns every frame's number at once."""
    return lambda measure: BuiltIn(measure, kind)
