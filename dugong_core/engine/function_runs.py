"""One function's run on one recording, and the checks on what it returns."""

import math
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, marked_spans
from dugong_core.engine.answers import RecordedVotes, Vote, VoteParser, is_yes
from dugong_core.engine.code import error_location
from dugong_core.engine.inputs import Activity, DependencyFailed, NoSamples, Tracker
from dugong_core.engine.reports import Failure
from dugong_core.engine.share_answers import EarlierAnswers
from dugong_core.errors import DugongError
from dugong_core.sources.decorators import Definition, Function, Resolution, Signal, Source
from dugong_core.sources.signals import ConfiguredSignal
from dugong_core.sources.views import Frame, MissingInput, MissingReason, Session, Window, as_window
from dugong_core.workers import child

VoteRow = tuple[int, int, Vote]
"""(start, stop, vote)."""


def as_number(answer: Any) -> float:
    """Check a signal's answer for one frame."""
    if type(answer) is float:
        return answer
    if answer is None:
        return math.nan
    if isinstance(answer, np.number | np.bool_ | Real) or getattr(answer, "shape", None) == ():
        return float(answer)
    raise DugongError(
        f"A signal must return one number, and this one returned {type(answer).__name__}. "
        "Reduce an array first, as with .mean()."
    )


def as_numbers(answer: Any, frames: int) -> NDArray[np.float64]:
    """Check a signal's answer for a whole recording."""
    numbers = np.full(frames, np.nan) if answer is None else np.array(answer, np.float64)
    if numbers.shape != (frames,):
        raise DugongError(
            f"A signal of the whole recording must return one number for each of its {frames:,} "
            f"frames, and this one returned {numbers.size:,}."
        )
    return numbers


def outside_gaps(
    rows: list[VoteRow], gaps: NDArray[np.bool_], resolution: Resolution
) -> Iterator[VoteRow]:
    """Take back the votes that may be only the doing of a gap in the sensor.

    A comparison with NaN is false, so a no that reaches into a gap is suspect.

    A window then loses its vote. A span can be of any length, so it keeps the parts outside.

    >>> gaps = np.array([False, True, False, False])
    >>> list(outside_gaps([(0, 4, 0), (0, 2, 1), (1, 2, 1)], gaps, "span"))
    [(0, 1, 0), (2, 4, 0), (0, 2, 1)]
    """
    for start, stop, vote in rows:
        sampled = ~gaps[start:stop]
        if not sampled.any():
            continue
        if is_yes(vote) or sampled.all() or resolution == "recording":
            yield start, stop, vote
        elif resolution == "span":
            yield from (
                (first, last, vote) for first, last in (start + marked_spans(sampled)).tolist()
            )


def mark_of(key: str) -> int:
    """Return the number that stands for a function in `child.mark`."""
    return int(key[:15], 16)


class Host(Session, Protocol):
    """A function's run needs this much of `session.RecordingSession`."""

    tracker: Tracker

    def gaps(self) -> list[float] | None: ...


class FunctionRun(Activity):
    """One function's run on one recording advances by frames, so that many share each picture.

    Attributes:
        earlier: What it has answered on shares of a long video, and so need not be asked again.
    """

    def __init__(self, session: Host, definition: Definition, key: str) -> None:
        super().__init__(mark_of(key))
        self.session, self.definition, self.key = session, definition, key
        self.function: Function = definition.function
        self.done = 0
        self.running = False
        self.earlier: EarlierAnswers | None = None

    def advance(self, stop: int) -> None:
        """Run up to frame `stop`. Nothing that the function does gets out of here."""
        if self.done >= stop or self.missing_input or self.failure:
            return
        caller = self.session.tracker.switch(self)
        self.running = True
        try:
            self._run(stop)
        except MissingInput as missing:
            self.missing_input = missing.reason._replace(
                lines_down=error_location.lines_down(missing, self.definition)
            )
        except NoSamples:
            self.missing_input = MissingReason("sensor")
        except DependencyFailed:
            pass
        except BaseException as error:
            self.fail(
                error_location.message_of(error), error_location.place_of(error, self._place())
            )
        finally:
            self.running = False
            self.session.tracker.switch(caller)

    def fail(self, message: str, place: error_location.Place) -> None:
        frame = self.frame if self.frame >= 0 else None
        self.failure = self.failure or Failure(
            "", *place, self.session.recording.name, frame, message
        )

    def _place(self) -> error_location.Place:
        return self.definition.file, self.definition.line or None

    def _run(self, stop: int) -> None:
        raise NotImplementedError

    def _each_frame(
        self, stop: int, read: Callable[[Any], Any], keep: Callable[[Any], None]
    ) -> None:
        session, function, mark, gaps = self.session, self.function, child.mark, self.session.gaps()
        earlier = self.earlier
        for index in range(self.done, stop):
            mark[1] = self.frame = index
            try:
                if gaps and gaps[index]:
                    keep(read(None))
                elif earlier and (answer := earlier.at(index)) is not None:
                    keep(answer)
                else:
                    keep(read(function(Frame(session, index))))
            except NoSamples:
                keep(read(None))
            self.done = index + 1


class SignalRun(FunctionRun):
    definition: Signal

    def __init__(self, session: Host, signal: Signal) -> None:
        super().__init__(session, signal, signal.key)
        self.signal, self.cached = signal, False
        self.is_timed = not isinstance(signal, ConfiguredSignal)
        self.spans_gaps = signal.whole_recording
        self.numbers: list[float] = []
        self._array: NDArray[np.float64] | None = None

    def fill(self, array: NDArray[np.float64]) -> None:
        array.flags.writeable = False
        self._array, self.done = array, len(array)

    def at(self, index: int) -> float:
        if index >= len(self.numbers):
            self.numbers = self.array().tolist()
        return self.numbers[index]

    def array(self) -> NDArray[np.float64]:
        """Return the numbers of all frames, once they are done."""
        if self._array is None:
            self.fill(np.array(self.numbers, np.float64))
        assert self._array is not None
        return self._array

    def over(self, start: int, stop: int) -> NDArray[np.float64]:
        if self.done == self.session.frames:
            return self.array()[start:stop]
        part = np.array(self.numbers[start:stop], np.float64)
        part.flags.writeable = False
        return part

    def _run(self, stop: int) -> None:
        if self.definition.whole_recording:
            self.fill(as_numbers(self.function(self.session.view), self.session.frames))
        else:
            self._each_frame(stop, as_number, self.numbers.append)


class SourceRun(FunctionRun):
    definition: Source

    def __init__(self, session: Host, source: Source, key: str, parser: VoteParser) -> None:
        super().__init__(session, source, key)
        self.parser = parser
        self.spans_gaps = source.resolution == "span"
        self._votes: list[Any] = []
        self._yields: Any = None

    def votes(self) -> RecordedVotes:
        """Return the votes so far."""
        by_frame = self.definition.resolution == "frame"
        return RecordedVotes.of(self._votes, by_frame, len(self.parser.classes))

    def abstain_in(self, gaps: NDArray[np.float64]) -> None:
        """Take back the votes where `gaps`, (frames,), is not 0."""
        blank = gaps != 0
        for start, stop in self.unsampled:
            blank[start:stop] = True
        if not blank.any():
            return
        if self.definition.resolution == "frame":
            pairs = zip(blank.tolist(), self._votes, strict=True)
            self._votes = [ABSTAIN if in_gap else vote for in_gap, vote in pairs]
        else:
            self._votes = list(outside_gaps(self._votes, blank, self.definition.resolution))

    def _run(self, stop: int) -> None:
        if self.definition.resolution == "frame":
            self._each_frame(stop, self.parser.read, self._votes.append)
            return
        for window, vote in self._window_votes():
            if len(window):
                self._votes.append((window.start, window.stop, vote))
        self.done = self.session.frames

    def _window_votes(self) -> Iterator[tuple[Window, Vote]]:
        session, tiling, read = self.session, self.definition.tiling, self.parser.read
        if tiling:
            gaps = session.gaps()
            for start, stop in tiling.spans(session.recording):
                child.mark[1] = self.frame = start
                if gaps and all(gaps[start:stop]):
                    continue
                window = Window(session, start, stop)
                known = self.earlier and self.earlier.at(start)
                yield window, known[1] if known and known[0] == stop else read(self._ask(window))
        elif self.definition.resolution == "recording":
            yield session.view, read(self._ask(session.view))
        else:
            yield from ((window, read(answer)) for window, answer in self._spans())

    def _ask(self, window: Window) -> Any:
        try:
            return self.function(window)
        except NoSamples:
            return math.nan

    def _spans(self) -> Iterator[tuple[Window, Any]]:
        advice = "A span source gives a span and a vote each time: `yield span, True`."
        self._yields = self.function(self.session.view)
        if self._yields is None:
            return
        if not hasattr(self._yields, "__iter__"):
            raise DugongError(advice)
        for item in self._yields:
            if type(item) not in (tuple, list) or len(item) not in (2, 3):
                raise DugongError(advice)
            yield as_window(item[0] if len(item) == 2 else item[:2], "A span source"), item[-1]

    def _place(self) -> error_location.Place:
        """Return the line at fault. A generator is still at the `yield` that was wrong."""
        if frame := getattr(self._yields, "gi_frame", None):
            return error_location.innermost(
                [(frame.f_code.co_filename, frame.f_lineno)], super()._place()
            )
        return super()._place()


def has_voted(activity: SourceRun) -> bool:
    return bool((activity.votes().vote != ABSTAIN).any())
