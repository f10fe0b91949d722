"""Reading one recording for users' functions, and noting what each of them depended on."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from dugong_core import recordings
from dugong_core.engine.cache import Dependency, file_stamp
from dugong_core.engine.code import error_location, file_tracking
from dugong_core.engine.frame_buffer import CopySession, FrameBuffer
from dugong_core.engine.reports import Failure
from dugong_core.errors import DugongError
from dugong_core.features.first_pass import FirstPass
from dugong_core.features.likeness import Measured, StoredMatcher
from dugong_core.features.sections import Sections, is_long
from dugong_core.features.store import FeatureStore
from dugong_core.features.working_copy import copy_size
from dugong_core.recordings import Cue, Note, Recording, Samples, Span
from dugong_core.recordings.long_arrays import Rows
from dugong_core.recordings.recording import read_only
from dugong_core.recordings.scan import Scan, scan_of
from dugong_core.sources.decorators import Signal
from dugong_core.sources.views import DecodedFrame, Frame, MissingInput, MissingReason
from dugong_core.workers import child

SENSOR = Dependency("sensor")
READING_MARK = 1


class NoSamples(Exception):  # noqa: N818 - not an error
    """The sensor has a gap here, so this one call abstains."""


class DependencyFailed(BaseException):
    """Something that the function needed has failed. `except Exception` does not hide this."""


class Activity:
    """An activity is whatever can be running: a source, a signal, or the reading of the recording.

    Attributes:
        is_timed: It is stopped if it takes too long. Dugong's own work is not, however long it is.
        signal: What it measures, if it is a signal.
        frame: Where it has got to; below 0 while it is at no frame in particular.
        used: The signals that it called.
        asked_for_missing: It asked for input that is not there, though it may have coped.
        missing_input: Set where it could not cope.
        spans_gaps: Its one call answers for many parts of the recording, and so must go on past a
            gap in the sensor. It is given NaN there.
        unsampled: Where it was given that.
    """

    def __init__(self, mark: int = 0) -> None:
        self.mark = mark
        self.is_timed = mark != READING_MARK
        self.signal: Signal | None = None
        self.frame = -1
        self.seconds = 0.0
        self.dependencies: set[Dependency] = set()
        self.reads: file_tracking.Reads | None = None
        self.used: dict[Activity, None] = {}
        self.asked_for_missing = False
        self.missing_input: MissingReason | None = None
        self.failure: Failure | None = None
        self.spans_gaps = False
        self.unsampled: set[Span] = set()

    def family(self) -> list["Activity"]:
        """List itself, and the signals that it has reached."""
        family: list[Activity] = [self]
        for member in family:
            family += [signal for signal in member.used if signal not in family]
        return family

    def all_dependencies(self) -> set[Dependency]:
        """Return what it and its signals have depended on, with those signals themselves."""
        found: set[Dependency] = set()
        for member in self.family():
            found |= member.dependencies | file_tracking.dependencies_of(member.reads or {})
            if member.signal and member is not self:
                found.add(Dependency("signal", member.signal.name, member.signal.key))
        return found


class Tracker:
    """The tracker charges time, files and crashes to whichever activity is running.

    Args:
        unreadable: why reading this recording has already cost a worker its life, if it has.
    """

    def __init__(self, recording: Recording, unreadable: Failure | None) -> None:
        self.recording = recording
        self.activity = Activity()
        self._reading = Activity(READING_MARK)
        self._reading.failure = unreadable
        self._switched = perf_counter()

    @property
    def read_failed(self) -> bool:
        return self._reading.failure is not None

    def switch(self, activity: Activity) -> Activity:
        """Charge everything to `activity` from now on, and return what was running."""
        before, now = self.activity, perf_counter()
        before.seconds += now - self._switched
        self.activity, self._switched, file_tracking.reads = activity, now, activity.reads
        child.mark[0] = activity.mark if activity.is_timed else -activity.mark
        child.mark[1] = activity.frame
        return before

    def reading(self, read: Callable[..., Any], *arguments: Any) -> Any:
        """Read a file. If it fails, so does every function that needs the recording's file."""
        reading, caller = self._reading, self.activity
        reading.frame -= 1
        if caller.frame < 0:  # Shows a function of the whole recording to be getting on.
            caller.frame = reading.frame
        if not reading.failure:
            self.switch(reading)
            try:
                return read(*arguments)
            except Exception as error:
                message = error_location.message_of(error).removeprefix(f"{self.recording.name}: ")
                reading.failure = Failure("", "", None, self.recording.name, None, message)
            finally:
                self.switch(caller)
        caller.failure = caller.failure or reading.failure
        raise DependencyFailed


class TrackedMetadata(Mapping[str, Any]):
    """This is a recording's metadata, which notes each column that is asked for."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._cells = tracker, tracker.recording.metadata

    def __getitem__(self, column: str) -> Any:
        activity = self._tracker.activity
        activity.dependencies.add(Dependency("column", str(column)))
        if column not in self._cells:
            activity.asked_for_missing = True
            raise MissingInput(MissingReason("column", str(column)))
        return self._cells[column]

    def __iter__(self) -> Iterator[str]:
        self._tracker.activity.dependencies.add(Dependency("metadata"))
        return iter(sorted(self._cells))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __repr__(self) -> str:
        return repr(dict(self))


class TrackedInputs:
    """These are a recording's contents. Each is read when first used, and noted as a dependency.

    Args:
        share: The frames that are worked on. A video's `first_pass` makes what they lack.
    """

    def __init__(
        self, tracker: Tracker, sections: Sections, share: Span, wants_features: bool
    ) -> None:
        self._tracker, self._recording = tracker, tracker.recording
        self._contents: dict[Callable[..., Any], Any] = {}
        self._cue_spans: NDArray[np.int64] | None = None
        self.duration = tracker.recording.duration
        self._sections, self._wants_features = sections, wants_features
        self._copy: CopySession | None = None
        self.copy_size = copy_size(tracker.recording)
        self.first_pass = FirstPass(sections, share, wants_features)
        self.frame_buffer = FrameBuffer(tracker.recording, self.first_pass, max(share.start - 1, 0))
        self.metadata = TrackedMetadata(tracker)

    def decoded(self, index: int) -> DecodedFrame:
        while not (decoded := self.frame_buffer.kept(index)):
            if self._recording.kind != "video":
                self._raise_missing(MissingReason("pixels"))
            self._tracker.reading(self.frame_buffer.step_towards, index)
        return decoded

    def in_copy(self, index: int) -> Frame:
        """Return a frame whose pictures, and those of the frame before, are the working copy's."""
        if not (self._copy and self._copy.span.start <= index < self._copy.span.stop):
            self._copy = self._tracker.reading(self._open_copy, index)
        assert self._copy
        return Frame(self._copy.inputs, index)

    def scan(self) -> Scan:
        opening = (self.decoded(index).picture for index in range(self._recording.frames))
        return scan_of(self._recording, opening)

    def finish_first_pass(self) -> None:
        """Decode what is left of the share, if the functions have begun on it."""
        with suppress(DependencyFailed):
            while self.frame_buffer.furthest and (index := self.first_pass.wanted()) is not None:
                self.first_pass.see(index, self.decoded(index).picture)

    def path(self) -> Path:
        self._tracker.activity.dependencies.add(Dependency("path"))
        return self._recording.paths[0]

    def samples(self) -> Samples:
        self._tracker.activity.dependencies.add(SENSOR)
        if self._recording.kind == "sensor":
            return self._read(recordings.read_samples)
        return self._read(recordings.read_companion_sensor) or self._raise_missing(
            MissingReason("sensor")
        )

    def channel(self, channel: str | int | None) -> Rows:
        """Return a channel's samples, (samples,), or for None (samples, channels)."""
        samples = self.samples()
        if channel is None:
            return samples.values
        if channel in samples.channels:
            return samples.values[:, samples.channels.index(channel)]
        if isinstance(channel, int | np.integer) and 0 <= channel < len(samples.channels):
            return samples.values[:, channel]
        return self._raise_missing(MissingReason("channel", str(channel), choices=samples.channels))

    def readings(self, span: Span, channel: str | int | None) -> NDArray[np.float32]:
        samples, values, activity = self.samples(), self.channel(channel), self._tracker.activity
        rows = values[samples.bounds[span.start] : samples.bounds[span.stop]]
        if not len(rows):
            if not activity.spans_gaps or not len(values):
                raise NoSamples("The sensor has no samples here")
            activity.unsampled.add(span)
            start, stop = self._recording.seconds(span)
            count = max(1, round((stop - start) * samples.rate))
            rows = np.full((count, *values.shape[1:]), np.nan, np.float32)
        return read_only(rows)

    def has_transcript(self) -> bool:
        self._tracker.activity.dependencies.add(Dependency("transcript"))
        self._tracker.activity.asked_for_missing |= self._recording.transcript is None
        return self._recording.transcript is not None

    def cues(self) -> tuple[Cue, ...]:
        if not self.has_transcript():
            self._raise_missing(MissingReason("transcript"))
        return self._read(recordings.read_transcript)

    def note(self) -> Note:
        return self._read(recordings.read_note)

    def text(self, span: Span) -> str:
        if self._recording.kind == "note":
            text, tokens = self.note()
            if span.start == span.stop:
                return ""
            return text[tokens[span.start].start : tokens[span.stop - 1].stop]
        cues = self.cues()
        if self._cue_spans is None:
            self._cue_spans = np.array([cue.span for cue in cues], np.int64).reshape(-1, 2)
        start, stop = self._cue_spans.T
        during = np.flatnonzero((start < span.stop) & (stop > span.start))
        return " ".join(cues[number].text for number in during)

    def likeness(self, examples: str) -> NDArray[np.float64]:
        """Compare the recording's features with the examples in this file, (frames,)."""
        recording, dependencies = self._recording, self._tracker.activity.dependencies
        file, store = StoredMatcher.file_of(examples), FeatureStore(Path("cache"))
        dependencies.add(Dependency("file", file, file_stamp(file)))
        _, matcher, encoder, problem = StoredMatcher.read(Path(file))
        if matcher is None:
            raise DugongError(problem)
        if matcher.uses("rhythm"):
            dependencies.add(SENSOR)
        if self._wants_features and not is_long(recording):  # They are measured in this pass.
            self.decoded(0)
            self.finish_first_pass()
            if self.first_pass.blocks:
                store.keep_frames(recording, self.first_pass.blocks)
        blocks = self._tracker.reading(store.read_or_measure, recording, encoder)
        likeness = matcher.likeness(Measured(recording, blocks))
        return self._raise_missing(MissingReason("features")) if likeness is None else likeness

    def close(self) -> None:
        self.frame_buffer.close()
        self._contents.clear()
        self._copy = None

    def _open_copy(self, index: int) -> CopySession:
        section = self.first_pass.copy_of(self._sections.around(index))
        return CopySession(self._recording, section, self, self._tracker.reading)

    def _read(self, read: Callable[..., Any]) -> Any:
        if read not in self._contents:
            self._contents[read] = self._tracker.reading(read, self._recording)
        return self._contents[read]

    def _raise_missing(self, missing_input: MissingReason) -> NoReturn:
        self._tracker.activity.asked_for_missing = True
        raise MissingInput(missing_input)
