"""The frames, windows and recordings that users' functions are given.

Nothing is read until it is asked for, and whatever is asked for goes into the cache key.
"""

from collections.abc import Iterator, Mapping
from operator import index as whole_number
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings import Cue, Note, Picture, Recording, Samples, Span
from dugong_core.recordings.long_arrays import Rows
from dugong_core.recordings.recording import Pixels, read_only
from dugong_core.recordings.scan import Scan

current: "RecordingView | None" = None
"""The recording that this worker is running sources on."""


class MissingReason(NamedTuple):
    """This says which input was missing, and how far below its decorator a function asked."""

    kind: str
    name: str = ""
    lines_down: int = 0
    choices: tuple[str, ...] = ()


class MissingInput(KeyError):  # noqa: N818 - not an error
    """The recording lacks what the function needs. That is no vote, and no abstention either."""

    def __init__(self, reason: MissingReason | str = "") -> None:
        self.reason = MissingReason("other", reason) if isinstance(reason, str) else reason
        super().__init__(self.reason.name or self.reason.kind)


class DecodedFrame(NamedTuple):
    """A picture travels with what built-in signals have derived from it for each other."""

    picture: Picture
    derived: dict[Any, Any]


class SessionInputs(Protocol):
    """The views read a recording's contents through this. See `engine.inputs`."""

    duration: float
    copy_size: tuple[int, int] | None

    @property
    def metadata(self) -> Mapping[str, Any]: ...
    def decoded(self, index: int) -> DecodedFrame: ...
    def in_copy(self, index: int) -> "Frame": ...
    def scan(self) -> Scan: ...
    def likeness(self, examples: str) -> NDArray[np.float64]: ...
    def path(self) -> Path: ...
    def samples(self) -> Samples: ...
    def channel(self, channel: str | int | None) -> Rows: ...
    def readings(self, span: Span, channel: str | int | None) -> NDArray[np.float32]: ...
    def has_transcript(self) -> bool: ...
    def cues(self) -> tuple[Cue, ...]: ...
    def note(self) -> Note: ...
    def text(self, span: Span) -> str: ...


class Session(Protocol):
    """A session runs users' functions on one recording. See `engine.session`."""

    recording: Recording
    frames: int
    view: "RecordingView"

    @property
    def inputs(self) -> SessionInputs: ...
    def signal_at(self, signal: Any, index: int) -> float: ...
    def signal_over(self, signal: Any, start: int, stop: int) -> NDArray[np.float64]: ...


class _Part:
    """What frames, windows and recordings all have."""

    __slots__ = ("_session",)
    _session: Session

    @property
    def span(self) -> Span:
        """Its frames, as (start, stop)."""
        raise NotImplementedError

    @property
    def recording(self) -> "RecordingView":
        """The whole recording."""
        return self._session.view

    @property
    def metadata(self) -> Mapping[str, Any]:
        """The recording's row of the table, by column."""
        return self._session.inputs.metadata

    @property
    def text(self) -> str:
        """This part of a note, or what the transcript says during it."""
        return self._session.inputs.text(self.span)

    @property
    def sample_rate(self) -> float:
        """The sensor's samples a second."""
        return self._session.inputs.samples().rate

    def samples(self, channel: str | int | None = None) -> NDArray[np.float32]:
        """The sensor's readings: (samples,) of one channel, or (samples, channels) of all."""
        return self._session.inputs.readings(self.span, channel)


class Frame(_Part):
    """One frame. `index` counts from 0."""

    __slots__ = ("index",)

    def __init__(self, session: Session, index: int) -> None:
        self._session = session
        self.index = index

    def __repr__(self) -> str:
        return f"<frame {self.index}>"

    @property
    def span(self) -> Span:
        """Its frames, as (start, stop)."""
        return Span(self.index, self.index + 1)

    @property
    def time(self) -> float:
        """Seconds since the first frame."""
        return float(self._session.recording.times[self.index])

    @property
    def previous(self) -> "Frame | None":
        """The frame before, or None for the first."""
        return Frame(self._session, self.index - 1) if self.index else None

    @property
    def pixels(self) -> Pixels:
        """Return red, green and blue, 0 to 255; (height, width, 3)."""
        return self._session.inputs.decoded(self.index).picture.pixels

    @property
    def gray(self) -> Pixels:
        """Return brightness, 0 to 255; (height, width)."""
        return self._session.inputs.decoded(self.index).picture.gray

    @property
    def values(self) -> NDArray[np.float32]:
        """(height, width) the scanner's own numbers, or `gray` where there are none."""
        return self._session.inputs.decoded(self.index).picture.values

    def around(self, seconds: float | None = None, *, frames: int | None = None) -> "Window":
        """The window of this length that is centred on the frame; shorter near the ends."""
        recording = self._session.recording
        if seconds is not None:
            middle = sum(recording.seconds(self.span)) / 2
            start, stop = recording.span_at(middle - seconds / 2, middle + seconds / 2)
        elif frames is not None:
            start = self.index - frames // 2
            stop = start + frames
        else:
            raise DugongError("Say how much: frame.around(seconds=2) or frame.around(frames=9).")
        return Window(self._session, min(start, self.index), max(stop, self.index + 1))


class Window(_Part):
    """Frames `start` up to, but without, `stop`. It can be indexed, sliced and looped over."""

    __slots__ = ("start", "stop")

    def __init__(self, session: Session, start: int, stop: int) -> None:
        self._session = session
        self.start = min(max(start, 0), session.frames)
        self.stop = min(max(stop, self.start), session.frames)

    def __repr__(self) -> str:
        return f"<frames {self.start} to {self.stop}>"

    def __len__(self) -> int:
        return self.stop - self.start

    def __iter__(self) -> Iterator[Frame]:
        return (Frame(self._session, index) for index in range(self.start, self.stop))

    def __getitem__(self, which: int | slice | tuple[int, int]) -> Any:
        frames = range(self.start, self.stop)
        if isinstance(which, tuple):
            which = slice(*which)
        if not isinstance(which, slice):
            return Frame(self._session, frames[which])
        chosen = frames[which]
        if chosen.step != 1:
            return [Frame(self._session, index) for index in chosen]
        return Window(self._session, chosen.start, chosen.stop)

    @property
    def span(self) -> Span:
        """Its frames, as (start, stop)."""
        return Span(self.start, self.stop)

    @property
    def start_time(self) -> float:
        """Seconds at which its first frame starts."""
        return self._session.recording.seconds(self.span)[0]

    @property
    def stop_time(self) -> float:
        """Seconds at which its last frame ends."""
        return self._session.recording.seconds(self.span)[1]

    @property
    def duration(self) -> float:
        """How many seconds it lasts."""
        return self.stop_time - self.start_time

    @property
    def times(self) -> NDArray[np.float64]:
        """Each frame's time in seconds."""
        return read_only(self._session.recording.times[self.start : self.stop])


class RecordingView(Window):
    """A whole recording: the window over all its frames."""

    __slots__ = ()

    @property
    def name(self) -> str:
        """As on the Recordings screen."""
        return self._session.recording.name

    @property
    def kind(self) -> str:
        """One of "video", "sensor" and "note"."""
        return self._session.recording.kind

    @property
    def path(self) -> Path:
        """Its file, or the first of them."""
        return self._session.inputs.path()

    @property
    def frame_rate(self) -> float:
        """Return mean frames a second."""
        return self._session.recording.frame_rate

    @property
    def width(self) -> int:
        """In pixels."""
        return self._session.recording.width

    @property
    def height(self) -> int:
        """In pixels."""
        return self._session.recording.height

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the sensor's channels."""
        return self._session.recording.channels or self._session.inputs.samples().channels

    @property
    def transcript(self) -> tuple[Cue, ...]:
        """Its cues, each with a `.span` and a `.text`."""
        return self._session.inputs.cues()

    @property
    def has_transcript(self) -> bool:
        """Say whether it has a transcript."""
        return self._session.inputs.has_transcript()

    def between(self, start_seconds: float, stop_seconds: float) -> Window:
        """The window from one time to another."""
        return self[self._session.recording.span_at(start_seconds, stop_seconds)]


def as_window(span: Any, asker: str) -> Window:
    """Take a window, a frame, a cue, or (start, stop) in the current recording."""
    if isinstance(span, Window):
        return span
    if current is None:
        raise DugongError(f"{asker} works only inside a source or a signal.")
    try:
        start, stop = map(whole_number, getattr(span, "span", span))
    except (TypeError, ValueError):
        raise DugongError(
            f"{asker} needs a frame, a window, or (start, stop) in whole frames, and was given "
            f"{type(span).__name__}. For times, use recording.between(1.5, 3.0)."
        ) from None
    if stop < start:
        raise DugongError(f"The span ({start}, {stop}) stops before it starts.")
    return Window(current._session, start, stop)
