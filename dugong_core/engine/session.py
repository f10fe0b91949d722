"""All the sources and signals that are run on one recording, sharing one decoding of it."""

import json
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from dugong_core.engine.cache import CacheEntry, unpack_dependencies
from dugong_core.engine.code.loading import LoadedFunction, ProgramPool
from dugong_core.engine.function_runs import FunctionRun, SignalRun, SourceRun, VoteParser
from dugong_core.engine.inputs import (
    READING_MARK,
    SENSOR,
    DependencyFailed,
    TrackedInputs,
    Tracker,
)
from dugong_core.engine.reports import Failure
from dugong_core.engine.share_answers import EarlierAnswers, answers_key
from dugong_core.errors import DugongError
from dugong_core.features.sections import Sections
from dugong_core.recordings import Span
from dugong_core.sources import views
from dugong_core.sources.decorators import Signal, Source
from dugong_core.sources.signals import BuiltIn, ConfiguredSignal
from dugong_core.sources.traces import in_gap
from dugong_core.sources.views import MissingInput, MissingReason

MOST_SIGNALS = 200
GAPS = BuiltIn(in_gap, "sensor").using()


class RecordingSession:
    """A session runs functions on one recording. Those that read pixels go through it together.

    That order only saves time. Any function may ask for any frame or signal at any moment.

    Args:
        cached: Signals that need no computing, by key.
        broken: By mark, what has already cost a worker its life, and is not tried again.
        fresh_prints: Compute signals that print even if they are cached.
        earlier: What functions answered on shares of a long video, by key and first frame.
        within: The only frames to work on, for a first look. The rest are like a sensor's gap.

    Attributes:
        ran: The user's functions that have been run.
    """

    def __init__(
        self,
        sections: Sections,
        pool: ProgramPool,
        cached: Mapping[str, CacheEntry],
        broken: Mapping[int, Failure],
        *,
        fresh_prints: bool,
        wants_features: bool,
        earlier: Mapping[str, Mapping[int, CacheEntry]],
        within: Span | None,
    ) -> None:
        recording = sections.recording
        self.recording, self.frames = recording, recording.frames
        self._pool, self._cached, self._broken = pool, cached, broken
        self._fresh_prints, self._earlier = fresh_prints, earlier
        self._left_out: list[float] | None = None
        if within:
            self._left_out = [not within.start <= at < within.stop for at in range(self.frames)]
        self.tracker = Tracker(recording, broken.get(READING_MARK))
        self.inputs = TrackedInputs(self.tracker, sections, Span(0, self.frames), wants_features)
        self.view = views.RecordingView(self, 0, self.frames)
        self.signals: dict[str, SignalRun] = {}
        self.ran: dict[FunctionRun, LoadedFunction] = {}
        self._by_place: dict[tuple[str, int], SignalRun] = {}
        self._together: list[FunctionRun] = []
        self._in_step = False

    def add(self, function: LoadedFunction, key: str, parser: VoteParser) -> FunctionRun:
        """Plan to run a signal, or a source whose answers `parser` reads."""
        if isinstance(function.definition, Source):
            run: FunctionRun = SourceRun(self, function.definition, key, parser)
            self._recall(run, answers_key(key, parser.classes))
            self._prepare(run, function)
            self._foresee(run, function, in_step=function.definition.resolution == "frame")
            return run
        assert isinstance(function.definition, Signal)
        return self._signal(function.definition)

    def run(self, runs: list[FunctionRun]) -> None:
        """Run these functions to the end of the recording."""
        views.current = self.view
        try:
            self._in_step = True
            batch = self.inputs.frame_buffer.batch
            for start in range(0, self.frames, batch):
                if all(run.missing_input or run.failure for run in self._together):
                    break
                for run in self._together:
                    run.advance(min(start + batch, self.frames))
            self._in_step = False
            for run in runs:
                run.advance(self.frames)
            while rest := [run for run in self.signals.values() if self._is_half_done(run)]:
                rest[0].advance(self.frames)
            if self.recording.kind == "sensor" or self.recording.companion_sensor:
                for run in runs:
                    self._abstain_in_gaps(run)
            for run in runs if self._left_out else ():
                if isinstance(run, SourceRun) and run.done == self.frames:
                    run.abstain_in(np.array(self._left_out))
        finally:
            views.current = None
            self.inputs.close()

    def gaps(self) -> list[float] | None:
        """Return a number that is not 0 for each frame in a gap, or None if none can be."""
        if self.recording.kind != "sensor":
            return self._left_out
        self.signal_at(GAPS, 0)
        return self.signals[GAPS.key].numbers

    def signal_at(self, signal: Signal, index: int) -> float:
        run = self.signals.get(signal.key) or self._signal(signal)
        self.tracker.activity.used[run] = None
        if index < len(run.numbers):
            return run.numbers[index]
        self._advance_to(run, index + 1)
        return run.at(index)

    def signal_over(self, signal: Signal, start: int, stop: int) -> NDArray[np.float64]:
        run = self._signal(signal)
        self.tracker.activity.used[run] = None
        self._advance_to(run, stop)
        return run.over(start, stop)

    def _abstain_in_gaps(self, run: FunctionRun) -> None:
        """Take back a source's votes in gaps, if it turned out to use the sensor."""
        if not isinstance(run, SourceRun) or run.done < self.frames:
            return
        if any(SENSOR in member.dependencies for member in run.family()):
            gaps = self._signal(GAPS)
            run.used[gaps] = None
            gaps.advance(self.frames)
            if gaps.done:
                run.abstain_in(gaps.array())

    def _advance_to(self, run: SignalRun, stop: int) -> None:
        if run.done >= stop:
            return
        if run.running:
            raise DugongError(f"The signal {run.definition.name!r} needs its own answer first.")
        if self._in_step and run not in self._together:
            self._together.append(run)
        alone = not self._in_step and isinstance(self.tracker.activity, SourceRun)
        run.advance(self.frames if alone else stop)
        if run.missing_input:
            raise MissingInput(run.missing_input)
        if run.failure:
            raise DependencyFailed

    def _signal(self, signal: Signal) -> SignalRun:
        if signal.key in self.signals:
            return self.signals[signal.key]
        function = self._pool.function_of(signal)
        if function and function.place in self._by_place:
            return self._by_place[function.place]
        if len(self.signals) >= MOST_SIGNALS and signal is not GAPS:
            raise DugongError(
                f"More than {MOST_SIGNALS} different signals were asked for. Each is measured on "
                "every frame, so for a region that moves use region.crop(frame.gray) instead."
            )
        run = self.signals[signal.key] = SignalRun(self, signal)
        if function:
            self._by_place[function.place] = run
        prints = self._fresh_prints and function and "print" in function.fingerprint.names
        if (entry := self._cached.get(signal.key)) and not prints:
            _restore(run, entry)
            return run
        self._recall(run, signal.key)
        if run.mark in self._broken:
            run.failure = self._broken[run.mark]
        elif function:
            self._prepare(run, function)
            self._foresee(run, function, in_step=not signal.whole_recording)
        elif not signal.whole_recording:
            self._together.append(run)
        elif isinstance(signal, ConfiguredSignal):
            for part in signal.parts:
                self._signal(part)
        return run

    def _recall(self, run: FunctionRun, key: str) -> None:
        if entries := self._earlier.get(key):
            run.earlier = EarlierAnswers(list(entries.items()), run.all_dependencies)
            run.seconds += run.earlier.seconds

    def _prepare(self, run: FunctionRun, function: LoadedFunction) -> None:
        caller = self.tracker.switch(run)
        try:
            function = self.ran[run] = self._pool.to_run(function)
            run.function = function.definition.function
            run.reads = function.remembered if function.fingerprint.remembers else {}
        finally:
            self.tracker.switch(caller)

    def _foresee(self, run: FunctionRun, function: LoadedFunction, in_step: bool) -> None:
        """Start the signals that the function is known to use, ahead of it."""
        learned = self._pool.learned.get(run.key, {}).values()
        for signal in (*function.measures, *learned, *function.fingerprint.signals):
            self._signal(signal)
        if function.reads_pixels and in_step:
            self._together.append(run)
        elif function.reads_pixels or not (function.foreseen or run.key in self._pool.learned):
            self.inputs.frame_buffer.keep_many()

    def learn(self) -> None:
        """Remember the built-in signals that could not be foreseen, for the next recording."""
        for run, function in self.ran.items():
            used = [signal for signal in run.used if isinstance(signal, SignalRun)]
            measures = {
                s.key: s.definition for s in used if isinstance(s.definition, ConfiguredSignal)
            }
            if measures and not function.foreseen and not run.failure:
                self._pool.learned[run.key] = measures

    def _is_half_done(self, run: SignalRun) -> bool:
        return 0 < run.done < self.frames and not run.missing_input and not run.failure


def _restore(run: SignalRun, entry: CacheEntry) -> None:
    run.cached, run.seconds = True, entry.seconds
    run.dependencies = set(unpack_dependencies(entry.dependencies))
    if entry.missing_input:
        run.missing_input = MissingReason(*json.loads(entry.missing_input))
    else:
        run.fill(np.frombuffer(entry.data))
