"""All the sources and signals that are run on one recording, sharing one decoding of it."""

import json
from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings import Recording
from dugong_core.sources import views
from dugong_core.sources.built_in import BuiltIn, Measure
from dugong_core.sources.cache.entry import Entry, Lack
from dugong_core.sources.cache.stamps import unpack_needs
from dugong_core.sources.code import blame, watch
from dugong_core.sources.code.units import Library, Unit
from dugong_core.sources.decorators import Signal, Source
from dugong_core.sources.measures.traces import in_gap
from dugong_core.sources.reports import Failure
from dugong_core.sources.running.answers import Ballot
from dugong_core.sources.running.inputs import SENSOR, Inputs, MissingInput
from dugong_core.sources.running.jobs import (
    READER_MARK,
    FunctionJob,
    Halt,
    Job,
    SignalJob,
    SourceJob,
)
from dugong_core.workers import child

MOST_SIGNALS = 200
GAPS = BuiltIn(in_gap, "sensor").using()


class Session:
    """Functions that look at pictures go through the frames together; the rest run afterwards.

    That order only saves time. Any function may ask for any frame or signal at any moment.

    Args:
        cached: Signals that need no computing, by key.
        broken: By mark, what has already cost a worker its life, and is not tried again.
        fresh_prints: Compute signals that print even if they are cached.

    Attributes:
        job: What is running now.
        ran: The user's functions that have been run.
    """

    def __init__(
        self,
        recording: Recording,
        library: Library,
        ballot: Ballot,
        cached: Mapping[str, Entry],
        broken: Mapping[int, Failure],
        fresh_prints: bool,
    ) -> None:
        self.recording, self.frames, self.ballot = recording, recording.frames, ballot
        self._library, self._cached, self._broken = library, cached, broken
        self._fresh_prints = fresh_prints
        self.job = Job()
        self.inputs = Inputs(self)
        self.view = views.RecordingView(self, 0, self.frames)
        self.signals: dict[str, SignalJob] = {}
        self.ran: dict[FunctionJob, Unit] = {}
        self._by_place: dict[tuple[str, int], SignalJob] = {}
        self._reader = Job(READER_MARK)
        self._reader.failure = broken.get(READER_MARK)
        self._together: list[FunctionJob] = []
        self._in_step = False
        self._switched = perf_counter()

    def add(self, unit: Unit, key: str) -> FunctionJob:
        """Plan to run a source or a signal."""
        if isinstance(unit.definition, Source):
            job: FunctionJob = SourceJob(self, unit.definition, key)
            self._prepare(job, unit)
            self._foresee(job, unit, in_step=unit.definition.resolution == "frame")
            return job
        assert isinstance(unit.definition, Signal)
        return self._signal(unit.definition)

    def run(self, jobs: list[FunctionJob]) -> None:
        views.current = self.view
        try:
            self._in_step = True
            batch = self.inputs.film.batch
            for start in range(0, self.frames, batch):
                if all(job.lack or job.failure for job in self._together):
                    break
                for job in self._together:
                    job.advance(min(start + batch, self.frames))
            self._in_step = False
            for job in jobs:
                job.advance(self.frames)
            while rest := [job for job in self.signals.values() if self._is_half_done(job)]:
                rest[0].advance(self.frames)
            if self.recording.kind == "sensor" or self.recording.side_sensor:
                for job in jobs:
                    self._heed_gaps(job)
        finally:
            views.current = None
            self.inputs.close()

    def switch(self, job: Job) -> Job:
        """Charge time, files and crashes to `job` from now on. Returns what was running."""
        before, now = self.job, perf_counter()
        before.seconds += now - self._switched
        self.job, self._switched, watch.reads = job, now, job.reads
        child.mark[0], child.mark[1] = job.mark, job.frame
        return before

    def reading(self, read: Callable[..., Any], *arguments: Any) -> Any:
        """Call a reader. If it fails, so does every function that needs the recording's file."""
        reader, caller = self._reader, self.job
        reader.frame -= 1
        if caller.frame < 0:  # Shows a function of the whole recording to be getting on.
            caller.frame = reader.frame
        if not reader.failure:
            self.switch(reader)
            try:
                return read(*arguments)
            except Exception as error:
                message = blame.message_of(error).removeprefix(f"{self.recording.name}: ")
                reader.failure = Failure("", "", None, self.recording.name, None, message)
            finally:
                self.switch(caller)
        caller.failure = caller.failure or reader.failure
        raise Halt

    def gaps(self) -> list[float] | None:
        """Not 0 for each frame of a sensor recording that is in a gap."""
        if self.recording.kind != "sensor":
            return None
        self.signal_at(GAPS, 0)
        return self.signals[GAPS.key].numbers

    def signal_at(self, signal: Signal, index: int) -> float:
        job = self.signals.get(signal.key) or self._signal(signal)
        self.job.used[job] = None
        if index < len(job.numbers):
            return job.numbers[index]
        self._reach(job, index + 1)
        return job.at(index)

    def signal_over(self, signal: Signal, start: int, stop: int) -> NDArray[np.float64]:
        job = self._signal(signal)
        self.job.used[job] = None
        self._reach(job, stop)
        return job.over(start, stop)

    def _heed_gaps(self, job: FunctionJob) -> None:
        """Whether a source uses the sensor is known only once it and its signals have run."""
        if not isinstance(job, SourceJob) or job.done < self.frames:
            return
        if any(SENSOR in member.needs for member in job.family()):
            gaps = self._signal(GAPS)
            job.used[gaps] = None
            gaps.advance(self.frames)
            if gaps.done:
                job.abstain_in(gaps.array())

    def _reach(self, job: SignalJob, stop: int) -> None:
        if job.done >= stop:
            return
        if job.running:
            raise DugongError(f"The signal {job.definition.name!r} needs its own answer first.")
        if self._in_step and job not in self._together:
            self._together.append(job)
        alone = not self._in_step and isinstance(self.job, SourceJob)
        job.advance(self.frames if alone else stop)
        if job.lack:
            raise MissingInput(job.lack)
        if job.failure:
            raise Halt

    def _signal(self, signal: Signal) -> SignalJob:
        if signal.key in self.signals:
            return self.signals[signal.key]
        unit = self._library.unit_of(signal)
        if unit and unit.place in self._by_place:
            return self._by_place[unit.place]
        if len(self.signals) >= MOST_SIGNALS and signal is not GAPS:
            raise DugongError(
                f"More than {MOST_SIGNALS} different signals were asked for. Each is measured on "
                "every frame, so for a region that moves use region.crop(frame.gray) instead."
            )
        job = self.signals[signal.key] = SignalJob(self, signal)
        if unit:
            self._by_place[unit.place] = job
        prints = self._fresh_prints and unit and "print" in unit.fingerprint.names
        if (entry := self._cached.get(signal.key)) and not prints:
            _restore(job, entry)
        elif job.mark in self._broken:
            job.failure = self._broken[job.mark]
        elif unit:
            self._prepare(job, unit)
            self._foresee(job, unit, in_step=not signal.whole_recording)
        elif not signal.whole_recording:
            self._together.append(job)
        return job

    def _prepare(self, job: FunctionJob, unit: Unit) -> None:
        caller = self.switch(job)
        try:
            unit = self.ran[job] = self._library.to_run(unit)
            job.function = unit.definition.function
            job.reads = unit.remembered if unit.fingerprint.remembers else {}
        finally:
            self.switch(caller)

    def _foresee(self, job: FunctionJob, unit: Unit, in_step: bool) -> None:
        """Start the signals that the function is known to use, ahead of it."""
        learned = self._library.learned.get(job.key, {}).values()
        for signal in (*unit.measures, *learned, *unit.fingerprint.signals):
            self._signal(signal)
        if unit.looks and in_step:
            self._together.append(job)
        elif unit.looks or not (unit.foreseen or job.key in self._library.learned):
            self.inputs.film.keep_many()

    def learn(self) -> None:
        """Remember the built-in signals that could not be foreseen, for the next recording."""
        for job, unit in self.ran.items():
            measures = {s.key: s.definition for s in job.used if isinstance(s.definition, Measure)}
            if measures and not unit.foreseen and not job.failure:
                self._library.learned[job.key] = measures

    def _is_half_done(self, job: SignalJob) -> bool:
        return 0 < job.done < self.frames and not job.lack and not job.failure


def _restore(job: SignalJob, entry: Entry) -> None:
    job.cached, job.seconds = True, entry.seconds
    job.needs = set(unpack_needs(entry.needs))
    if entry.lack:
        job.lack = Lack(*json.loads(entry.lack))
    else:
        job.fill(np.frombuffer(entry.data))
