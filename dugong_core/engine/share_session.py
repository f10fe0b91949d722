"""The functions that keep no state, run on one share of a long video. See `share_answers`."""

from collections.abc import Callable, Iterator, Mapping
from itertools import takewhile
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from dugong_core.engine.answers import VoteParser
from dugong_core.engine.cache import CacheEntry, unpack_dependencies
from dugong_core.engine.code.loading import ProgramPool
from dugong_core.engine.function_runs import as_number, mark_of
from dugong_core.engine.inputs import READING_MARK, Activity, TrackedInputs, Tracker
from dugong_core.engine.reports import Failure
from dugong_core.engine.session import MOST_SIGNALS
from dugong_core.features.sections import Sections
from dugong_core.recordings import Span
from dugong_core.sources import views
from dugong_core.sources.decorators import Signal, Source
from dugong_core.sources.signals import ConfiguredSignal
from dugong_core.sources.views import Frame, Window
from dugong_core.workers import child


class _LeftOpen(BaseException):
    """This call needs what the share does not have, so the run over the whole video makes it."""


class ShareRun(Activity):
    """This is one function's run on a share.

    Attributes:
        answers: As in `ShareAnswers`, for the frames so far.
        has_stopped: It raised, or cannot be run here. The whole video's run will say why.
    """

    def __init__(self, definition: Signal | Source, read: Callable[[Any], Any]) -> None:
        super().__init__(mark_of(definition.key))
        self.definition, self.read = definition, read
        self.signal = definition if isinstance(definition, Signal) else None
        self.answers: list[Any] = []
        self.windows: dict[int, int] | None = None
        self.cached = self.running = self.has_stopped = False
        self.reads = None if isinstance(definition, ConfiguredSignal) else {}


class ShareSession:
    """The session runs functions through a share together, so that it is decoded once.

    Args:
        cached: By key, the signals that need no computing, with the share's own numbers as data.
        broken: By mark, what has already cost a worker its life.
    """

    def __init__(
        self,
        sections: Sections,
        share: Span,
        pool: ProgramPool,
        cached: Mapping[str, CacheEntry],
        broken: Mapping[int, Failure],
        wants_features: bool,
    ) -> None:
        self.recording, self.frames = sections.recording, sections.recording.frames
        self._share, self._pool, self._cached, self._broken = share, pool, cached, broken
        self.tracker = Tracker(self.recording, broken.get(READING_MARK))
        self.inputs = TrackedInputs(self.tracker, sections, share, wants_features)
        self.view = views.RecordingView(self, 0, self.frames)
        self.runs: dict[str, ShareRun] = {}
        self._left_open = 0

    def add_source(self, source: Source, parser: VoteParser, key: str) -> None:
        """Plan to run a source on frames or windows, whose answers are kept under `key`."""
        run = self.runs[key] = ShareRun(source, parser.read)
        run.has_stopped = run.mark in self._broken
        if source.tiling:
            start, stop = self._share
            spans = source.tiling.spans(self.recording, near=start)
            run.windows = dict(takewhile(lambda span: span[0] < stop, spans))
            self.inputs.frame_buffer.keep_many()

    def add_signal(self, signal: Signal) -> ShareRun:
        """Plan to run a signal, unless it is cached."""
        if signal.key not in self.runs:
            run = self.runs[signal.key] = ShareRun(signal, as_number)
            function = self._pool.function_of(signal)
            if (entry := self._cached.get(signal.key)) and not entry.missing_input:
                run.cached, run.answers = True, np.frombuffer(entry.data).tolist()
                run.dependencies = set(unpack_dependencies(entry.dependencies))
            else:
                can_run = not signal.whole_recording and (not function or function.is_stateless)
                is_refused = run.mark in self._broken or len(self.runs) > MOST_SIGNALS
                run.has_stopped = is_refused or not can_run
        return self.runs[signal.key]

    def run(self) -> None:
        views.current = self.view
        try:
            for index in range(*self._share):
                for run in list(self.runs.values()):
                    self._advance(run, index + 1)
                child.mark[2] = index - self._share.start
            self.inputs.finish_first_pass()
        finally:
            views.current = None
            self.inputs.close()

    def signal_at(self, signal: Signal, index: int) -> float:
        return self._numbers(signal, index, index + 1)[0]

    def signal_over(self, signal: Signal, start: int, stop: int) -> NDArray[np.float64]:
        numbers = np.array(self._numbers(signal, start, stop), np.float64)
        numbers.flags.writeable = False
        return numbers

    def _numbers(self, signal: Signal, start: int, stop: int) -> list[float]:
        run, first = self.add_signal(signal), self._share.start
        self.tracker.activity.used[run] = None
        if start < first or stop > self._share.stop:
            self._leave_open()
        self._advance(run, stop)
        numbers = run.answers[start - first : stop - first]
        if len(numbers) < stop - start or None in numbers:
            self._leave_open()
        return numbers

    def _leave_open(self) -> NoReturn:
        self._left_open += 1  # Counted, since the user's code may swallow the exception.
        raise _LeftOpen

    def _advance(self, run: ShareRun, stop: int) -> None:
        if run.running or run.has_stopped or self._share.start + len(run.answers) >= stop:
            return
        caller, run.running = self.tracker.switch(run), True
        try:
            run.answers.extend(self._answers(run, self._share.start + len(run.answers), stop))
        except BaseException:
            run.has_stopped = True
        finally:
            run.running = False
            self.tracker.switch(caller)

    def _answers(self, run: ShareRun, start: int, stop: int) -> Iterator[Any]:
        for index in range(start, stop):
            child.mark[1] = run.frame = index
            if run.windows is None:
                yield self._call(run, Frame(self, index))
            elif end := run.windows.get(index):
                vote = self._call(run, Window(self, index, end))
                yield None if vote is None else (end, vote)
            else:
                yield None

    def _call(self, run: ShareRun, part: Frame | Window) -> Any:
        left_open = self._left_open
        try:
            answer = run.read(run.definition.function(part))
        except _LeftOpen:
            return None
        if run.failure or run.asked_for_missing:  # The whole video's run must see that for itself.
            raise _LeftOpen
        return answer if left_open == self._left_open else None
