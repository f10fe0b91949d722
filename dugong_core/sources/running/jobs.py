"""One function's work on one recording."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings import Span
from dugong_core.sources.cache.entry import Lack
from dugong_core.sources.cache.stamps import Need
from dugong_core.sources.code import blame, watch
from dugong_core.sources.decorators import Definition, Function, Signal, Source
from dugong_core.sources.reports import Failure
from dugong_core.sources.running.answers import ABSTAIN, as_number, as_numbers
from dugong_core.sources.running.gaps import outside_gaps
from dugong_core.sources.running.inputs import MissingInput, NoSamples
from dugong_core.sources.views import Frame, Window, as_window
from dugong_core.workers import child

if TYPE_CHECKING:
    from dugong_core.sources.running.session import Session

READER_MARK = 1


def mark_of(key: str) -> int:
    """Stands for a function in `child.mark`."""
    return int(key[:15], 16)


class Halt(BaseException):
    """Something that the function needed has failed. `except Exception` does not hide this."""


class Job:
    """Whatever can be running, the reading of the recording included.

    Attributes:
        frame: Where it has got to; below 0 while it is at no frame in particular.
        used: The signals that it called.
        went_without: It asked for input that is not there, though it may have coped.
        lack: Set where it could not cope.
        spans_gaps: Its one call answers for many parts of the recording, and so must go on past a
            gap in the sensor. It is given NaN there.
        unsampled: Where it was given that.
    """

    def __init__(self, mark: int = 0) -> None:
        self.mark = mark
        self.frame = -1
        self.seconds = 0.0
        self.needs: set[Need] = set()
        self.reads: watch.Reads | None = None
        self.used: dict[SignalJob, None] = {}
        self.went_without = False
        self.lack: Lack | None = None
        self.failure: Failure | None = None
        self.spans_gaps = False
        self.unsampled: set[Span] = set()

    def family(self) -> list["Job"]:
        """Itself, and the signals that it has reached."""
        family = [self]
        for member in family:
            family += [signal for signal in member.used if signal not in family]
        return family


class FunctionJob(Job):
    """Can be advanced a frame at a time, so that many share each decoded picture."""

    def __init__(self, session: "Session", definition: Definition, key: str) -> None:
        super().__init__(mark_of(key))
        self.session, self.definition, self.key = session, definition, key
        self.function: Function = definition.function
        self.done = 0
        self.running = False

    def advance(self, stop: int) -> None:
        """Run up to frame `stop`. Nothing that the function does gets out of here."""
        if self.done >= stop or self.lack or self.failure:
            return
        caller = self.session.switch(self)
        self.running = True
        try:
            self._run(stop)
        except MissingInput as missing:
            self.lack = missing.lack._replace(lines_down=blame.lines_down(missing, self.definition))
        except NoSamples:
            self.lack = Lack("sensor")
        except Halt:
            pass
        except BaseException as error:
            self.fail(blame.message_of(error), blame.place_of(error, self._place()))
        finally:
            self.running = False
            self.session.switch(caller)

    def fail(self, message: str, place: blame.Place) -> None:
        frame = self.frame if self.frame >= 0 else None
        self.failure = self.failure or Failure(
            "", *place, self.session.recording.name, frame, message
        )

    def _place(self) -> blame.Place:
        return self.definition.file, self.definition.line or None

    def _run(self, stop: int) -> None:
        raise NotImplementedError

    def _each_frame(
        self, stop: int, read: Callable[[Any], Any], keep: Callable[[Any], None]
    ) -> None:
        session, function, mark, gaps = self.session, self.function, child.mark, self.session.gaps()
        for index in range(self.done, stop):
            mark[1] = self.frame = index
            try:
                keep(read(None if gaps and gaps[index] else function(Frame(session, index))))
            except NoSamples:
                keep(read(None))
            self.done = index + 1


class SignalJob(FunctionJob):
    definition: Signal

    def __init__(self, session: "Session", signal: Signal) -> None:
        super().__init__(session, signal, signal.key)
        self.cached = False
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
        """Of all frames, once they are done."""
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


class SourceJob(FunctionJob):
    definition: Source

    def __init__(self, session: "Session", source: Source, key: str) -> None:
        super().__init__(session, source, key)
        self.spans_gaps = source.resolution == "span"
        self._votes: list[Any] = []
        self._yields: Any = None

    def votes(self) -> NDArray[Any]:
        """int8 (frames,) for a frame source, and int32 (spans, 3) for the others."""
        if self.definition.resolution == "frame":
            return np.array(self._votes, np.int8)
        return np.array(self._votes, np.int32).reshape(-1, 3)

    def abstain_in(self, gaps: NDArray[np.float64]) -> None:
        """`gaps` is (frames,), and not 0 where the sensor has one."""
        blank = gaps != 0
        for start, stop in self.unsampled:
            blank[start:stop] = True
        if not blank.any():
            return
        if self.definition.resolution == "frame":
            self._votes = np.where(blank, ABSTAIN, self._votes).tolist()
        else:
            self._votes = list(outside_gaps(self._votes, blank, self.definition.resolution))

    def _run(self, stop: int) -> None:
        read = self.session.ballot.read
        if self.definition.resolution == "frame":
            self._each_frame(stop, read, self._votes.append)
            return
        for window, answer in self._answers():
            vote = read(answer)
            if len(window):
                self._votes.append((window.start, window.stop, vote))
        self.done = self.session.frames

    def _answers(self) -> Iterator[tuple[Window, Any]]:
        session, tiling = self.session, self.definition.tiling
        if tiling:
            gaps = session.gaps()
            for start, stop in tiling.spans(session.recording):
                child.mark[1] = self.frame = start
                if not (gaps and all(gaps[start:stop])):
                    yield (window := Window(session, start, stop)), self._ask(window)
        elif self.definition.resolution == "recording":
            yield session.view, self._ask(session.view)
        else:
            yield from self._spans()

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

    def _place(self) -> blame.Place:
        """A generator is still at the `yield` that was wrong."""
        if frame := getattr(self._yields, "gi_frame", None):
            return blame.innermost([(frame.f_code.co_filename, frame.f_lineno)], super()._place())
        return super()._place()


def has_voted(job: SourceJob) -> bool:
    votes = job.votes()
    return bool(((votes if votes.ndim == 1 else votes[:, 2]) != ABSTAIN).any())
