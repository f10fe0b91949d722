"""From a video's decoded frames to upright pictures with square pixels."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from dugong_core.recordings.probe import check_picture
from dugong_core.recordings.recording import DecoderFrame, Picture, Pixels, shrink

_PLANAR_FORMATS = {f"yuv{j}{layout}p" for j in ("", "j") for layout in (411, 420, 422, 444)}


class Shape(NamedTuple):
    """A shape says how all frames of a video are shown, which its first frame settles.

    Attributes:
        width, height: With square pixels, before the picture is turned.
        down, across: -1 where the transposed picture is flipped that way, and otherwise 1.
    """

    width: int
    height: int
    transposed: bool
    down: int
    across: int

    @classmethod
    def of(cls, stream: av.VideoStream, first: av.VideoFrame) -> "Shape":
        size = round(first.width * (stream.sample_aspect_ratio or 1)), first.height
        check_picture(*size)
        side_data: Any = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(side_data, np.int32)[:5] if side_data else (1, 0, 0, 0, 1)
        transposed = bool(abs(b) > abs(a))
        across, down = (c, b) if transposed else (a, d)
        return cls(*size, transposed, -1 if down < 0 else 1, -1 if across < 0 else 1)

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.transposed else (self.width, self.height)

    def upright(self, array: Any) -> Pixels:
        return (array.swapaxes(0, 1) if self.transposed else array)[:: self.down, :: self.across]


class Converter:
    """A converter makes the frames of one read into pictures."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._scalers = {use: VideoReformatter() for use in ("rgb24", "gray", "size", "small")}

    def picture(self, frame: av.VideoFrame, is_damaged: bool = False) -> Picture:
        return Picture(
            pixels=partial(self._converted, frame, "rgb24"),
            gray=partial(self._converted, frame, "gray"),
            small_plane=partial(self._small_plane, frame),
            resized=partial(self._resized, frame),
            native=DecoderFrame(frame, self._shape.upright),
            is_damaged=is_damaged,
        )

    def _converted(self, frame: av.VideoFrame, pixel_format: str) -> Pixels:
        size = self._shape.width, self._shape.height
        converted = self._scalers[pixel_format].reformat(
            frame, *size, format=pixel_format, dst_color_range=ColorRange.JPEG, threads=1
        )
        return self._shape.upright(converted.to_ndarray())

    def _resized(self, frame: av.VideoFrame, width: int, height: int) -> Pixels | None:
        """Scale before converting, if the decoder has planes. That spares most of the work."""
        if frame.format.is_rgb or frame.format.has_palette or not frame.format.is_planar:
            return None
        size = (height, width) if self._shape.transposed else (width, height)
        small = self._scalers["size"].reformat(frame, *size, interpolation="AREA", threads=1)
        converted = self._scalers["small"].reformat(
            small, format="rgb24", dst_color_range=ColorRange.JPEG, threads=1
        )
        return self._shape.upright(converted.to_ndarray())

    def _small_plane(self, frame: av.VideoFrame, number: int, size: int) -> Pixels | None:
        """Scale one of the decoder's own planes, if it has such. That spares converting them."""
        import cv2

        if (layout := frame.format.name) not in _PLANAR_FORMATS:
            return None
        plane: Any = frame.planes[number]
        whole = np.ndarray((plane.height, plane.width), np.uint8, plane, 0, (plane.line_size, 1))
        small: Any = shrink(whole, size)
        if frame.color_range != ColorRange.JPEG and "j" not in layout:
            gain, fixed, at = (255 / 224, 128, 128) if number else (255 / 219, 16, 0)
            small = cv2.addWeighted(small, gain, small, 0, at - gain * fixed)
        return self._shape.upright(small)


def deinterlaced(decoded: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """Give each frame that is marked as interlaced as one whole picture, of its first field."""

    def form(frame: av.VideoFrame) -> tuple[int, int, str] | None:
        return (frame.width, frame.height, frame.format.name) if frame.interlaced_frame else None

    for interlaced, run in groupby(decoded, form):
        if not interlaced:
            yield from run
            continue
        width, height, pixel_format = interlaced
        graph = av.filter.Graph()
        graph.link_nodes(
            graph.add("buffer", f"video_size={width}x{height}:pix_fmt={pixel_format}:time_base=1"),
            graph.add("yadif", "mode=send_frame"),
            graph.add("buffersink"),
        ).configure()
        for place, frame in enumerate(chain(run, [None])):
            graph.vpush(frame)
            if place:  # The filter looks one frame ahead.
                yield graph.vpull()
