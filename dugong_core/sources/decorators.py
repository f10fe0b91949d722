"""The five decorators with which users write signals and sources."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from numbers import Real
from typing import Any, Literal, NamedTuple

from dugong_core.data import Claim
from dugong_core.errors import DugongError
from dugong_core.recordings import Recording, Span
from dugong_core.sources import views
from dugong_core.sources.views import Frame

Function = Callable[..., Any]
Resolution = Literal["frame", "window", "span", "recording"]

collectors: list[Callable[["Definition"], None]] = []
"""The last is told of each new definition. There is one for each file that is being loaded."""


class Tiling(NamedTuple):
    """A tiling holds a window's length and the step to the next, in seconds or in frames."""

    length: float
    step: float
    in_seconds: bool

    def spans(self, recording: Recording, near: int = 0) -> Iterator[Span]:
        """Yield the windows. Those that start well before frame `near` may be left out.

        Seconds go by the frames' own times, and the last window may be short.
        """
        last = Span(0, 0)
        place = recording.times[near] if self.in_seconds else near
        for number in count(max(0, int((place - self.length) / self.step) - 1)):
            start, stop = self._span(recording, number * self.step)
            if self.step >= self.length:  # Windows shorter than a frame would share it.
                start = max(start, last.stop)
            if start < stop and (start, stop) != last:
                yield (last := Span(start, stop))
            if stop >= recording.frames:
                return

    def _span(self, recording: Recording, start: float) -> tuple[int, int]:
        if not self.in_seconds:
            return int(start), min(int(start + self.length), recording.frames)
        # Rounded, so that one window's end and the next one's start are the same number.
        return recording.span_at(round(start, 9), round(start + self.length, 9))


class Definition:
    """A definition is a decorated function.

    `key`, `file` and `line` are set when its file is loaded.
    """

    def __init__(self, function: Function, name: str | None) -> None:
        if not callable(function):
            raise DugongError(
                "A decorator's settings need their names, as in @window_source(seconds=2)."
            )
        if isinstance(function, Definition):
            raise DugongError(f"{function.name!r} has two of Dugong's decorators. Keep one.")
        self.function = function
        self.name = self.__name__ = str(name or getattr(function, "__name__", "unnamed"))
        self.__doc__ = None if isinstance(function, partial) else function.__doc__
        self.key = self.file = ""
        self.line = 0
        self.question: str | None = None


class Signal(Definition):
    """A signal is a number for every frame.

    Calling it looks the numbers up, and computes them only once.
    """

    def __init__(self, function: Function, name: str | None, whole_recording: bool) -> None:
        super().__init__(function, name)
        self.whole_recording = whole_recording

    def __call__(self, part: Any) -> Any:
        if type(part) is Frame:
            return part._session.signal_at(self, part.index)
        if part is None:
            return math.nan
        if views.current is None:
            return self.function(part)
        window = views.as_window(part, self.name)
        return window._session.signal_over(self, window.start, window.stop)


class Source(Definition):
    """A source is a rule that votes. Calling it calls the plain function."""

    def __init__(
        self,
        function: Function,
        name: str | None,
        question: str | None,
        resolution: Resolution,
        claim: Claim = "any",
        tiling: Tiling | None = None,
    ) -> None:
        super().__init__(function, name)
        if claim not in ("any", "most"):
            raise DugongError(f'claim={claim!r} is unknown. Use claim="any" or claim="most".')
        if not isinstance(question, str | None):
            raise DugongError('Name one question, in quotes, as in question="B-lines".')
        self.question = question
        self.resolution, self.claim, self.tiling = resolution, claim, tiling

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.function(*arguments, **options)


def signal(
    function: Function | None = None, *, name: str | None = None, whole_recording: bool = False
) -> Any:
    """Measure a number on every frame, once. It is an array on a window or a recording.

    With `whole_recording`, the function takes the recording and returns all its numbers at once.
    """
    return _decorate(function, partial(Signal, name=name, whole_recording=whole_recording))


def frame_source(
    function: Function | None = None, *, name: str | None = None, question: str | None = None
) -> Any:
    """Vote on each frame: True, False, a class's name, or None to abstain.

    `question` names what it votes on, here and in the other decorators, if there are several.
    """
    return _decorate(function, partial(Source, name=name, question=question, resolution="frame"))


def window_source(
    seconds: float | None = None,
    *,
    frames: int | None = None,
    step_seconds: float | None = None,
    step_frames: int | None = None,
    claim: Claim = "any",
    name: str | None = None,
    question: str | None = None,
) -> Any:
    """Vote on each window of so many seconds or frames. Windows tile unless given a step.

    A vote claims that the class occurs somewhere in the window ("any") or fills most of it
    ("most").
    """
    length, step = (frames, step_frames) if seconds is None else (seconds, step_seconds)
    given = [size for size in (seconds, frames, step_seconds, step_frames) if size is not None]
    if (
        length is None
        or len(given) != 1 + (step is not None)
        or not all(isinstance(size, Real) and 0 < size < math.inf for size in given)
        or (seconds is None and any(size % 1 for size in given))
    ):
        raise DugongError(
            "Say how long a window is, and if you like its step, in one unit and above 0: "
            "@window_source(seconds=2, step_seconds=1) or @window_source(frames=30)."
        )
    tiling = Tiling(length, step or length, in_seconds=seconds is not None)
    return _decorate(
        None,
        partial(
            Source, name=name, question=question, resolution="window", claim=claim, tiling=tiling
        ),
    )


def span_source(
    function: Function | None = None,
    *,
    claim: Claim = "any",
    name: str | None = None,
    question: str | None = None,
) -> Any:
    """Vote on spans of your own: take the recording and `yield span, vote` for each."""
    return _decorate(
        function, partial(Source, name=name, question=question, resolution="span", claim=claim)
    )


def recording_source(
    function: Function | None = None,
    *,
    claim: Claim = "any",
    name: str | None = None,
    question: str | None = None,
) -> Any:
    """Vote once on the whole recording."""
    return _decorate(
        function, partial(Source, name=name, question=question, resolution="recording", claim=claim)
    )


def _decorate(function: Function | None, make: Callable[[Function], Definition]) -> Any:
    """Let a decorator be written with or without brackets."""

    def decorate(function: Function) -> Definition:
        definition = make(function)
        if collectors:
            collectors[-1](definition)
        return definition

    return decorate if function is None else decorate(function)
