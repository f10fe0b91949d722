"""A video's pictures by number, from the original or from its working copy, in bounded memory."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from dugong_core.features.first_pass import FirstPass
from dugong_core.features.working_copy import CopiedSection
from dugong_core.recordings import Picture, Recording, read_frames, seek_points
from dugong_core.recordings.scan import Scan
from dugong_core.sources.views import DecodedFrame, RecordingView, SessionInputs
from dugong_core.workers import child

_BEHIND = 2
_BATCH_FRAMES, _BATCH_PIXELS = 8, 4_000_000
_MOST_BYTES = 384 * 2**20
_CONVERTED_SHARE = 0.25
_BYTES_CONVERTED, _BYTES_DECODED = 8, 2  # For each pixel.
_MOST_DECODERS = 3
_FARTHEST_WITHOUT_SEEKING = 300  # Frames.


@dataclass(eq=False)
class _Decoder:
    next_frame: int
    pictures: Iterator[Picture] | None = None


class FrameBuffer:
    """The buffer gives the original's pictures by number, from decoders that only go forward.

    It keeps the last few, or as many as fit once something has had to go back. Going back further
    starts another decoder, at a seek point. The first one stays where it is, so a function that
    goes to and fro takes linear time even in a file that cannot seek.

    Args:
        first_pass: Is shown each picture that is decoded.
        start: Where decoding is expected to begin.

    Attributes:
        batch: How many frames are decoded at a time, and then shown to each function in turn.
        furthest: The frame after the latest that has been decoded.
    """

    def __init__(self, recording: Recording, first_pass: FirstPass, start: int) -> None:
        self._recording, self._first_pass, self._start = recording, first_pass, start
        self._decoders = [_Decoder(start)]
        self._pixels = max(1, recording.width * recording.height)
        self.batch = max(1, min(_BATCH_FRAMES, _BATCH_PIXELS // self._pixels))
        self.furthest = 0
        self._few = self._room = self._converted_room = self.batch + _BEHIND
        self._decoded: OrderedDict[int, Picture] = OrderedDict()
        self._converted: OrderedDict[int, DecodedFrame] = OrderedDict()

    def keep_many(self) -> None:
        pixels, is_compact = _MOST_BYTES / self._pixels, self._recording.file_format == "video"
        each = _BYTES_DECODED if is_compact else _BYTES_CONVERTED
        self._room = max(self._few, int((1 - _CONVERTED_SHARE) * pixels / each))
        self._converted_room = max(self._few, int(_CONVERTED_SHARE * pixels / _BYTES_CONVERTED))

    def kept(self, index: int) -> DecodedFrame | None:
        """Return a picture if it is at hand. Only those that are asked for grow arrays."""
        if converted := self._converted.get(index):
            if self._converted_room > self._few:
                self._converted.move_to_end(index)
        elif picture := self._decoded.get(index):
            converted = DecodedFrame(copy(picture), {})
            _keep(self._converted, index, converted, self._converted_room)
        return converted

    def step_towards(self, index: int) -> None:
        """Decode one more batch, with the decoder that is nearest before `index`."""
        decoder, frames = self._decoder_for(index), self._recording.frames
        decoder.pictures = decoder.pictures or read_frames(self._recording, decoder.next_frame)
        stop = min(decoder.next_frame + self.batch, frames)
        for number in range(decoder.next_frame, stop):
            picture = next(decoder.pictures)
            _keep(self._decoded, number, picture, self._room)
            # Whatever the pass converts in a format without planes is of use to the sources too.
            shared = None if picture.native else self.kept(number)
            self._first_pass.see(number, shared.picture if shared else picture)
        decoder.next_frame, self.furthest = stop, max(self.furthest, stop)
        child.mark[2] = max(0, self.furthest - self._start)
        if stop == frames:
            next(decoder.pictures, None)  # Lets the format see that the file has not grown.

    def close(self) -> None:
        self._decoders.clear()
        self._decoded.clear()
        self._converted.clear()

    def _decoder_for(self, index: int) -> _Decoder:
        before = [each for each in self._decoders if each.next_frame <= index]
        nearest = max(before, key=lambda each: each.next_frame, default=None)
        if nearest is None or index - nearest.next_frame > _FARTHEST_WITHOUT_SEEKING:
            points = self._seek_points
            start = int(points[np.searchsorted(points, index, "right") - 1])
            if nearest is None and self.furthest:
                self.keep_many()
            if nearest is None or start > nearest.next_frame:
                nearest = _Decoder(start)
        others = [each for each in self._decoders if each is not nearest]
        self._decoders = [*others, nearest][-_MOST_DECODERS:]
        return nearest

    @cached_property
    def _seek_points(self) -> NDArray[np.integer]:
        return seek_points(self._recording)


class CopySession:
    """This stands in for the session while built-in signals read one section of the working copy.

    Args:
        original: Gives what the copy has not seen yet.
        reading: Calls a function that reads a file, as `Tracker.reading` does.
    """

    def __init__(
        self,
        recording: Recording,
        section: CopiedSection,
        original: SessionInputs,
        reading: Callable[..., Any],
    ) -> None:
        self.recording, self.frames, self.span = recording, recording.frames, section.span
        self.inputs = session = cast(Any, self)  # Built-in signals need only these parts of one.
        self.view = RecordingView(session, 0, self.frames)
        self._section, self._original, self._reading = section, original, reading
        self._kept: OrderedDict[int, DecodedFrame] = OrderedDict()
        self._next = max(section.span.start - 1, 0)

    def decoded(self, index: int) -> DecodedFrame:
        if index not in self._kept:
            while (wanted := self._section.wanted) <= index:
                self._reading(self._section.see, wanted, self._original.decoded(wanted).picture)
            self._reading(self._decode, index)
        return self._kept[index]

    def scan(self) -> Scan:
        return self._original.scan()

    def _decode(self, index: int) -> None:
        """Decode a frame, and keep the one before too, which many signals compare it with."""
        earlier = index - 1 if index >= max(self.span.start, 1) and index != self._next else index
        for number in range(earlier, index + 1):
            decoded = DecodedFrame(self._section.picture(number), {})
            _keep(self._kept, number, decoded, _BATCH_FRAMES + _BEHIND)
        self._next = index + 1


def _keep(kept: OrderedDict[int, Any], index: int, value: Any, room: int) -> None:
    kept[index] = value
    kept.move_to_end(index)
    if len(kept) > room:
        kept.popitem(last=False)
