"""Video files, through PyAV. One pass in order defines each frame's number and time."""

from collections.abc import Iterable, Iterator
from functools import partial
from io import SEEK_END, BytesIO
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.probe import (
    Candidate,
    ProbedRecording,
    check_frames,
    check_picture,
    stated_timing,
)
from dugong_core.recordings.recording import Picture, Pixels, Recording, shrink

# Playlists are left out: under a video's suffix, one would make FFmpeg open other files.
_FORMATS = "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,gif,flv,ogg,mxf,dv,m4v,h264,hevc"
_WITHOUT_CLOCK = ("h264", "hevc")
_PLANAR_FORMATS = {f"yuv{j}{layout}p" for j in ("", "j") for layout in (411, 420, 422, 444)}
_THREADED_FROM_PIXELS = 500_000
_PARTLY_READ = (
    "The video is cut short or damaged, and only the frames that could be read were taken. Copy or "
    "export it again, unless it was recorded that way."
)
_TS_PACKET_BYTES = (188, 192, 204)


def probe(candidate: Candidate, options: ReadOptions) -> list[ProbedRecording]:
    return [probe_video(candidate.path, options)]


def frames(recording: Recording) -> Iterator[Picture]:
    return video_frames(recording.paths[0])


def probe_video(source: Path | BytesIO, options: ReadOptions) -> ProbedRecording:
    """Decode every frame, since the count and the times in a header can be wrong."""
    with _open(source) as container:
        stream = _video_stream(container)
        check_picture(stream.width, stream.height)
        check_frames(stream.frames)
        stamps: list[float] = []
        size, last_step = (0, 0), 0.0
        tick = float(stream.time_base or 0)
        decoder = _Decoder(container, stream)
        for frame in decoder:
            if not stamps:
                size = _Converter(stream, frame).upright_size
            stamps.append(np.nan if frame.pts is None else frame.pts * tick)
            last_step = frame.duration * tick
            check_frames(len(stamps))
        if not stamps:
            raise DugongError("It holds no pictures that can be read. Copy or export it again.")
        notes = (_PARTLY_READ,) if decoder.damaged or _ends_abruptly(container, source) else ()
        if container.format.name in _WITHOUT_CLOCK or not stream.guessed_rate:
            times, duration = stated_timing(len(stamps), options)
            how = {"frame_rate": options.frame_rate}
            return ProbedRecording("video", times, duration, *size, options=how, notes=notes)
        times, duration = _timing(np.array(stamps), 1 / float(stream.guessed_rate), last_step)
    return ProbedRecording("video", times, duration, *size, notes=notes)


def video_frames(source: Path | BytesIO) -> Iterator[Picture]:
    with _open(source) as container:
        stream = _video_stream(container)
        convert = None
        for frame in _deinterlaced(_Decoder(container, stream)):
            convert = convert or _Converter(stream, frame)
            yield Picture(
                pixels=partial(convert, frame, "rgb24"),
                gray=partial(convert, frame, "gray"),
                small_plane=partial(convert.small_plane, frame),
            )


def _open(source: Path | BytesIO) -> InputContainer:
    file = f"file:{source}" if isinstance(source, Path) else source
    try:
        return av.open(file, "r", options={"format_whitelist": _FORMATS}, metadata_errors="replace")
    except OSError:
        raise
    except av.FFmpegError as error:
        raise DugongError(
            "It is not a video that can be read, or it is cut short. Copy or export it again."
        ) from error


def _video_stream(container: InputContainer) -> av.VideoStream:
    for stream in container.streams.video:
        if stream.codec_context and not stream.disposition & av.stream.Disposition.attached_pic:
            large = stream.width * stream.height >= _THREADED_FROM_PIXELS
            stream.thread_type, stream.thread_count = "AUTO", 4 if large else 1
            return stream
    raise DugongError("It holds no video that can be read. Export it again as MP4.")


class _Decoder:
    """A decoder yields every frame that can be read, in order.

    Attributes:
        damaged: Whether anything was lost, once all are read. Packets that precede the first key
            frame may be unreadable in a sound file.
    """

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self._container, self._stream = container, stream
        self.damaged = False

    def __iter__(self) -> Iterator[av.VideoFrame]:
        started = False
        for packet in self._packets():
            try:
                decoded = self._stream.decode(packet)
            except av.FFmpegError:
                self.damaged = self.damaged or started
                continue
            for frame in decoded:
                started, self.damaged = True, self.damaged or frame.is_corrupt
                yield frame

    def _packets(self) -> Iterator[av.Packet | None]:
        reached = 0.0
        try:
            for packet in self._container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = (stamp + (packet.duration or 0)) * float(packet.time_base)
                    reached = max(reached, end)
                if packet.stream is self._stream:
                    yield packet
        except OSError:
            raise  # A drive that fails says nothing about the file.
        except av.FFmpegError:
            self.damaged = True
            yield None  # Makes the decoder give up the frames that it still holds.
        self.damaged = self.damaged or _is_cut_short(self._container, self._stream, reached)


def _deinterlaced(decoded: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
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


def _is_cut_short(container: InputContainer, stream: av.VideoStream, reached: float) -> bool:
    """Say whether the header promises more than the file holds."""
    name = container.format.name
    if name.startswith("mov") and len(stream.index_entries):
        last = stream.index_entries[-1]
        return last.pos + last.size > (container.size or np.inf)
    if name == "avi":
        promised = stream.frames * float(stream.time_base or 0)
    elif name.startswith("matroska"):
        promised = (container.duration or 0) / av.time_base
    else:
        return False
    return reached < 0.95 * promised - 3 / float(stream.guessed_rate or 1)


def _ends_abruptly(container: InputContainer, source: Path | BytesIO) -> bool:
    """Say whether a file is cut short, for the formats in which it is of use all the same."""
    name = container.format.name
    if name == "gif" and isinstance(source, Path):
        with source.open("rb") as file:
            file.seek(-2, SEEK_END)
            return file.read() != b"\0;"
    if name == "mpeg" and isinstance(source, Path):
        with _open(source) as again:
            return any(packet.is_corrupt for packet in again.demux())
    if name == "mpegts":
        return all((container.size or 0) % size for size in _TS_PACKET_BYTES)
    # FFmpeg withholds a WMV's duration where the file is not the size that its header states.
    return name == "asf" and container.duration is None


def _timing(
    stamps: NDArray[np.float64], nominal_step: float, last_step: float
) -> tuple[NDArray[np.float64], float]:
    """Return rising times from 0, and the end of the last frame.

    AVI stamps its frames in stored order, MPEG stamps only some, and joined files restart their
    clock. A step that is unknown or not forward becomes the usual one.
    """
    in_order = np.sort(stamps)
    if (np.diff(in_order) > 0).all() and np.abs(in_order - stamps).max() < 17 * nominal_step:
        stamps = in_order
    steps = np.diff(stamps)
    forward = steps > 0
    usual = float(np.median(steps[forward])) if forward.any() else nominal_step
    if forward.all():
        times = np.nan_to_num(stamps - stamps[0])
    else:
        times = np.concatenate([[0.0], np.cumsum(np.where(forward, steps, usual))])
    return times, float(times[-1] + (last_step if last_step > 0.75 * usual else usual))


class _Converter:
    """A converter makes the frames of one stream into upright arrays of the first frame's size."""

    def __init__(self, stream: av.VideoStream, first: av.VideoFrame) -> None:
        self._size = round(first.width * (stream.sample_aspect_ratio or 1)), first.height
        check_picture(*self._size)
        self._scalers = {"rgb24": VideoReformatter(), "gray": VideoReformatter()}
        side_data: Any = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(side_data, np.int32)[:5] if side_data else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        across, down = (c, b) if self._transposed else (a, d)
        self._flips = np.s_[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
        self.upright_size = self._size[::-1] if self._transposed else self._size

    def __call__(self, frame: av.VideoFrame, pixel_format: str) -> Pixels:
        converted = self._scalers[pixel_format].reformat(
            frame, *self._size, format=pixel_format, dst_color_range=ColorRange.JPEG, threads=1
        )
        return self._upright(converted.to_ndarray())

    def small_plane(self, frame: av.VideoFrame, number: int, size: int) -> Pixels | None:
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
        return self._upright(small)

    def _upright(self, array: Any) -> Pixels:
        return (array.swapaxes(0, 1) if self._transposed else array)[self._flips]


def first_picture_seconds(recording: Recording) -> float:
    """Return when a player shows the first frame, which is after 0 if the sound starts earlier."""
    if recording.file_format != "video" or not recording.paths[0].is_file():
        return 0.0
    with _open(recording.paths[0]) as container:
        first = next(iter(_Decoder(container, _video_stream(container))), None)
        if first is None or first.pts is None or container.format.name == "avi":
            return 0.0  # AVI has no clock of its own: every stream starts at once.
        return max(round(first.time - (container.start_time or 0) / av.time_base, 4), 0.0)
