"""Reading one recording for users' functions, and noting what each of them depended on."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from time import perf_counter
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from dugong_core import recordings
from dugong_core.engine.cache import Dependency, file_stamp
from dugong_core.engine.code import error_location, file_tracking
from dugong_core.engine.reports import Failure
from dugong_core.errors import DugongError
from dugong_core.features.likeness import Measured, StoredMatcher
from dugong_core.features.plain import SharedPass
from dugong_core.features.store import FeatureStore
from dugong_core.recordings import Cue, Note, Picture, Recording, Samples, Span, read_frames
from dugong_core.recordings.recording import read_only
from dugong_core.sources.views import DecodedFrame, MissingInput, MissingReason
from dugong_core.workers import child

_BEHIND = 2
_BATCH_FRAMES, _BATCH_PIXELS = 8, 4_000_000
_MOST_BYTES = 512 * 2**20
_BYTES_PER_PIXEL = 8
SENSOR = Dependency("sensor")
READING_MARK = 1


class FrameBuffer:
    """The buffer gives pictures by number, from a decoder that only goes forward.

    It keeps the last few, or as many as fit once something has had to go back.

    Attributes:
        batch: How many frames are decoded at a time, and then shown to each function in turn.
        shared_pass: Is shown each picture too, where the video's features are wanted.
    """

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._pictures: Iterator[Picture] | None = None
        self._next = 0
        self._pixels = max(1, recording.width * recording.height)
        self.batch = max(1, min(_BATCH_FRAMES, _BATCH_PIXELS // self._pixels))
        self._few = self._room = self.batch + _BEHIND
        self._kept: OrderedDict[int, DecodedFrame] = OrderedDict()
        self.shared_pass: SharedPass | None = None

    def keep_many(self) -> None:
        self._room = max(self._few, _MOST_BYTES // (_BYTES_PER_PIXEL * self._pixels))

    def kept(self, index: int) -> DecodedFrame | None:
        decoded = self._kept.get(index)
        if decoded and self._room > self._few:
            self._kept.move_to_end(index)
        return decoded

    def step_towards(self, index: int) -> None:
        """Decode one more batch, from the start again if `index` has gone by."""
        if self._pictures is None or index < self._next:
            if self._pictures:
                self.keep_many()
            self._pictures, self._next = read_frames(self._recording), 0
        stop = min(self._next + self.batch, self._recording.frames)
        for number in range(self._next, stop):
            decoded = self._kept.setdefault(number, DecodedFrame(next(self._pictures), {}))
            if self.shared_pass:
                self.shared_pass.see(number, decoded.picture)
            self._kept.move_to_end(number)
            if len(self._kept) > self._room:
                self._kept.popitem(last=False)
        self._next = stop
        if stop == self._recording.frames:
            next(self._pictures, None)  # Lets the format see that the file has not grown.

    def close(self) -> None:
        self._pictures = None
        self._kept.clear()


class NoSamples(Exception):  # noqa: N818 - not an error
    """The sensor has a gap here, so this one call abstains."""


class DependencyFailed(BaseException):
    """Something that the function needed has failed. `except Exception` does not hide this."""


class Activity:
    """An activity is whatever can be running: a source, a signal, or the reading of the recording.

    Attributes:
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
        child.mark[0], child.mark[1] = activity.mark, activity.frame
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
    """These are a recording's contents. Each is read when first used, and noted as a dependency."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._recording = tracker, tracker.recording
        self._contents: dict[Callable[..., Any], Any] = {}
        self._cue_spans: NDArray[np.int64] | None = None
        self.duration = tracker.recording.duration
        self.frame_buffer = FrameBuffer(tracker.recording)
        self.metadata = TrackedMetadata(tracker)

    def decoded(self, index: int) -> DecodedFrame:
        while not (decoded := self.frame_buffer.kept(index)):
            if self._recording.kind != "video":
                self._raise_missing(MissingReason("pixels"))
            self._tracker.reading(self.frame_buffer.step_towards, index)
        return decoded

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

    def channel(self, channel: str | int | None) -> NDArray[np.float32]:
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
        if shared := self.frame_buffer.shared_pass:  # The features are being measured in this pass.
            if not shared.blocks:
                self.decoded(recording.frames - 1)
            if shared.blocks:
                store.keep_frames(recording, shared.blocks)
        blocks = self._tracker.reading(store.read_or_measure, recording, encoder)
        likeness = matcher.likeness(Measured(recording, blocks))
        return self._raise_missing(MissingReason("features")) if likeness is None else likeness

    def close(self) -> None:
        self.frame_buffer.close()
        self._contents.clear()

    def _read(self, read: Callable[..., Any]) -> Any:
        if read not in self._contents:
            self._contents[read] = self._tracker.reading(read, self._recording)
        return self._contents[read]

    def _raise_missing(self, missing_input: MissingReason) -> NoReturn:
        self._tracker.activity.asked_for_missing = True
        raise MissingInput(missing_input)
