"""Opening a video file with PyAV, and decoding its packets."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.container import InputContainer

from dugong_core.errors import DugongError

VideoSource = Path | BytesIO
MOST_REORDERED = 17
"""No codec shows a picture further than this many frames from where it is stored."""

# Playlists are left out: under a video's suffix, one would make FFmpeg open other files.
_FORMATS = "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,gif,flv,ogg,mxf,dv,m4v,h264,hevc"
_WITHOUT_CLOCK = ("h264", "hevc")
_THREADED_FROM_PIXELS = 500_000
_TS_PACKET_BYTES = (188, 192, 204)


def open_container(source: VideoSource) -> InputContainer:
    if isinstance(source, BytesIO):
        source.seek(0)
    file = f"file:{source}" if isinstance(source, Path) else source
    try:
        return av.open(file, "r", options={"format_whitelist": _FORMATS}, metadata_errors="replace")
    except OSError:
        raise
    except av.FFmpegError as error:
        raise DugongError(
            "It is not a video that can be read, or it is cut short. Copy or export it again."
        ) from error


class Decoder:
    """A decoder is an open video file, for use in a `with` block.

    Attributes:
        damaged: Whether anything was lost of what has been read. Packets that precede the first
            key frame may be unreadable in a sound file.
        key_sizes: The bytes in each key frame's packet that has been read, by its timestamp.
    """

    def __init__(self, source: VideoSource) -> None:
        self._source = source
        self.container = open_container(source)
        try:
            self.stream = _video_stream(self.container)
        except DugongError:
            self.container.close()
            raise
        self.damaged = False
        self.key_sizes: dict[int | None, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.container.close()

    @property
    def format(self) -> str:
        return self.container.format.name.partition(",")[0]

    @property
    def codec(self) -> str:
        return str(self.stream.codec_context.codec.canonical_name)

    @property
    def has_clock(self) -> bool:
        return self.format not in _WITHOUT_CLOCK and bool(self.stream.guessed_rate)

    def packets(self) -> Iterator[av.Packet]:
        """Yield the video's packets from where the file stands, and an empty one to end them."""
        reached = 0.0
        try:
            for packet in self.container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = (stamp + (packet.duration or 0)) * float(packet.time_base)
                    reached = max(reached, end)
                if packet.stream is self.stream:
                    if packet.is_keyframe and not packet.is_discard:
                        self.key_sizes[packet.pts] = packet.size
                    yield packet
        except OSError:
            raise  # A drive that fails says nothing about the file.
        except av.FFmpegError:
            self.damaged = True
            yield av.Packet()  # Makes the decoder give up the frames that it still holds.
        self.damaged = self.damaged or _is_cut_short(self.container, self.stream, reached)

    def pictures(self, packets: Iterable[av.Packet] | None = None) -> Iterator[av.VideoFrame]:
        """Yield every picture that can be decoded, in order; by default of all the packets."""
        started = False
        for packet in self.packets() if packets is None else packets:
            try:
                decoded = self.stream.decode(packet)
            except av.FFmpegError:
                self.damaged = self.damaged or started
                continue
            for frame in decoded:
                started, self.damaged = True, self.damaged or frame.is_corrupt
                yield frame

    def take_settings(self, packet: av.Packet) -> None:
        """Let the codec learn the settings that a packet carries, and keep no picture of it."""
        with suppress(av.FFmpegError):
            self.stream.decode(packet)
        self.stream.codec_context.flush_buffers()

    def ends_abruptly(self) -> bool:
        """Say whether the file is cut short, in the formats in which it is of use all the same."""
        source = self._source
        if self.format == "gif" and isinstance(source, Path):
            with source.open("rb") as file:
                file.seek(-2, SEEK_END)
                return file.read() != b"\0;"
        if self.format == "mpeg" and isinstance(source, Path):
            with open_container(source) as again:
                return any(packet.is_corrupt for packet in again.demux())
        if self.format == "mpegts":
            return all((self.container.size or 0) % size for size in _TS_PACKET_BYTES)
        # FFmpeg withholds a WMV's duration where the file is not the size that its header states.
        return self.format == "asf" and self.container.duration is None


def _video_stream(container: InputContainer) -> av.VideoStream:
    for stream in container.streams.video:
        if stream.codec_context and not stream.disposition & av.stream.Disposition.attached_pic:
            large = stream.width * stream.height >= _THREADED_FROM_PIXELS
            stream.thread_type, stream.thread_count = "AUTO", 4 if large else 1
            return stream
    raise DugongError("It holds no video that can be read. Export it again as MP4.")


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
