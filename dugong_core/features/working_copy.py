"""The small copy of a large video, from which built-in signals read all but fine detail.

The copy is lossy, so a signal always reads its decoded pictures, even in the pass that makes it.
Each section is coded by itself, and comes out the same whether it was stored or is made again.
"""

import struct
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np

from dugong_core.features.sections import Sections
from dugong_core.recordings import Picture, Recording, Span
from dugong_core.recordings.recording import Pixels

_MOST_PIXELS_UNCOPIED = 800_000  # More than 1024 by 768, and less than 1280 by 720.
_LONGEST_SIDE = 512
_MOST_OF_ORIGINAL = 0.45  # Of its bytes. The playback copy may take another half.
_LENGTH = struct.Struct("<I")
_CODING = {
    "preset": "ultrafast",
    "tune": "zerolatency",  # Each picture comes out at once.
    "qp": "18",
    "x264-params": "keyint=infinite:scenecut=0:subme=1:cpu-independent=1",
}
_PLANAR_FORMATS = {f"yuv{j}{layout}p" for j in ("", "j") for layout in (420, 422, 444)}
_FULL_RANGE, _RGB_MATRIX, _USUAL_MATRIX = 2, 0, 5  # As FFmpeg numbers them.


def copy_size(recording: Recording) -> tuple[int, int] | None:
    """Return the width and height of a video's working copy, or None if it needs none."""
    width, height = recording.width, recording.height
    if recording.file_format != "video" or width * height <= _MOST_PIXELS_UNCOPIED:
        return None
    while max(width, height) > _LONGEST_SIDE:
        width, height = width // 2, height // 2
    return max(2, width - width % 2), max(2, height - height % 2)


class CopiedSection:
    """This is one section of the copy. It is read from the cache, or grows as it sees the original.

    It also holds the frame before its first. A new section's first picture is coded afresh, and
    comparing that with the last section's would look like a sudden change.
    """

    def __init__(self, sections: Sections, span: Span) -> None:
        self._sections, self.span = sections, span
        self._first = max(span.start - 1, 0)
        self._packets = list(_unpacked(sections.read("copy", span) or b""))
        self._encoder: Any = None
        self._decoder: Any = None
        self._decoded = 0

    @property
    def wanted(self) -> int:
        """Return the first frame that it lacks."""
        return self._first + len(self._packets)

    def see(self, index: int, picture: Picture) -> None:
        """Take one of the original's pictures, if it is the one that is wanted."""
        if index != self.wanted or index == self.span.stop:
            return
        size = copy_size(self._sections.recording)
        assert size
        small = _reduced(picture, *size)
        small.pts = len(self._packets)
        self._encoder = self._encoder or _encoder_for(small)
        [packet] = self._encoder.encode(small)
        self._packets.append(bytes(packet))
        if self.wanted == self.span.stop:
            self._encoder = None
            self._store()

    def picture(self, index: int) -> Picture:
        """Decode a frame before `wanted`. Going back starts from the section's first again."""
        import av

        place = index - self._first
        if self._decoder is None or place < self._decoded:
            self._decoder, self._decoded = av.CodecContext.create("h264", "r"), 0
            self._decoder.thread_count = 1
        for packet in self._packets[self._decoded : place + 1]:
            [frame] = self._decoder.decode(av.Packet(packet))
        self._decoded = place + 1
        return Picture(pixels=partial(self._pixels, frame), gray=partial(_plane, frame, 0))

    @cached_property
    def _to_colour(self) -> Any:
        from av.video.reformatter import VideoReformatter

        return VideoReformatter()

    def _pixels(self, frame: Any) -> Pixels:
        return self._to_colour.reformat(frame, format="rgb24", threads=1).to_ndarray()

    def _store(self) -> None:
        """Keep the section, unless the original is so lean that the cache would outgrow it."""
        recording = self._sections.recording
        body = b"".join(_LENGTH.pack(len(packet)) + packet for packet in self._packets)
        share = (self.span.stop - self.span.start) / recording.frames
        if len(body) <= _MOST_OF_ORIGINAL * share * recording.paths[0].stat().st_size:
            self._sections.write("copy", self.span, body)


def _unpacked(body: bytes) -> Iterator[bytes]:
    stop = 0
    while stop < len(body):
        start = stop + _LENGTH.size
        stop = start + _LENGTH.unpack_from(body, stop)[0]
        yield body[start:stop]


def _encoder_for(first: Any) -> Any:
    import av

    encoder: Any = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = first.width, first.height, "yuv420p"
    encoder.colorspace, encoder.color_range = first.colorspace, first.color_range
    encoder.time_base, encoder.thread_count, encoder.options = Fraction(1, 30), 1, dict(_CODING)
    return encoder


def _reduced(picture: Picture, width: int, height: int) -> Any:
    """Return a small upright frame with levels from 0 to 255, from the decoder's own planes."""
    import av
    import cv2

    assert picture.native
    frame, upright = picture.native
    matrix = frame.colorspace
    if frame.format.name not in _PLANAR_FORMATS:
        matrix = _USUAL_MATRIX if matrix == _RGB_MATRIX else matrix
        frame = frame.reformat(format="yuv420p", dst_color_range=_FULL_RANGE, threads=1)
    is_full = frame.color_range == _FULL_RANGE or "j" in frame.format.name
    is_turned = upright(np.empty((1, 2))).shape != (1, 2)
    small = av.VideoFrame(width, height, "yuv420p")
    small.colorspace, small.color_range = matrix, _FULL_RANGE
    for number in range(3):
        target = _plane(small, number)
        plane = _averaged(_plane(frame, number), *target.shape[:: 1 if is_turned else -1])
        if not is_full:
            gain, fixed, at = (255 / 224, 128, 128) if number else (255 / 219, 16, 0)
            plane = cv2.addWeighted(plane, gain, plane, 0, at - gain * fixed)
        target[:] = upright(plane)
    return small


def _averaged(plane: Any, width: int, height: int) -> Any:
    """Shrink a plane by halving it, which takes in every pixel and is quick."""
    import cv2

    while plane.shape[1] >= 2 * width and plane.shape[0] >= 2 * height:
        even = plane[: plane.shape[0] // 2 * 2, : plane.shape[1] // 2 * 2]
        plane = cv2.resize(even, None, None, 0.5, 0.5, cv2.INTER_AREA)
    if plane.shape == (height, width):
        return plane
    return cv2.resize(plane, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)


def _plane(frame: Any, number: int) -> Pixels:
    plane = frame.planes[number]
    return np.ndarray((plane.height, plane.width), np.uint8, plane, 0, (plane.line_size, 1))
