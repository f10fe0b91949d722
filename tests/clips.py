"""Generated clips that carry each frame's number in bars, in ordinary and awkward formats."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from dugong_core.recordings import probe_file, read_frames, write_video

BITS = 12


def numbered_frame(number, width=96, height=64):
    """Bars for the number's bits in the top half, lowest bit first; a red mark at bottom left."""
    pixels = np.full((height, width, 3), 110, np.uint8)
    bit_of_column = np.arange(width) * BITS // width
    pixels[: height // 2] = (((number >> bit_of_column) & 1) * 255)[None, :, None]
    pixels[height * 3 // 4 :, : width // 4] = (220, 30, 30)
    return pixels


def frame_number(pixels):
    """Read the number from an upright picture of any size, RGB or gray."""
    pixels = np.asarray(pixels)
    height, width = pixels.shape[:2]
    columns = ((np.arange(BITS) + 0.5) * width / BITS).astype(int)
    bars = pixels[height // 4, columns].reshape(BITS, -1)[:, :3].mean(axis=1)
    return int(((bars > 127) << np.arange(BITS)).sum())


def shown_numbers(recording):
    """Read every frame's number, and check that reads from later frames give the same pictures."""
    pictures = list(read_frames(recording))
    for start in {1, recording.frames // 2, recording.frames - 1}:
        for later, same in zip(read_frames(recording, start), pictures[start:], strict=True):
            assert np.array_equal(later.values, same.values)
    return [frame_number(picture.gray) for picture in pictures]


def write_clip(path, frames=30, rate=25, width=96, height=64):
    """An ordinary H.264 MP4."""
    write_video(path, (numbered_frame(i, width, height) for i in range(frames)), rate)
    return path


def clip_recording(path, frames=30, rate=25, width=96, height=64):
    """Write an ordinary clip and return its Recording, with no workers."""
    return probe_file(write_clip(path, frames, rate, width, height))[0]


@dataclass(frozen=True)
class Clip:
    """How to write a clip, and what a reader should find in it."""

    codec: str = "libx264"
    pixel_format: str = "yuv420p"
    options: dict = field(default_factory=dict)
    rate: Fraction = Fraction(25)
    frames: int = 40
    size: tuple = (96, 64)
    rotation: int = 0
    pixel_aspect: int = 1
    milliseconds: tuple = ()
    trimmed: int = 0
    audio_seconds: int = 0

    @property
    def numbers(self):
        return list(range(self.trimmed, self.frames))

    @property
    def times(self):
        if self.milliseconds:
            return (np.array(self.milliseconds) - self.milliseconds[0]) / 1000
        return np.arange(len(self.numbers)) / float(self.rate)

    def write(self, path: Path) -> Path:
        """On a thread of its own: as root, the AV1 encoder makes its caller real-time for good."""
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(self._write, path).result()

    def _write(self, path):
        with av.open(str(path), "w") as container:
            stream = self._add_stream(container)
            if self.audio_seconds:
                _add_silence(container, self.audio_seconds)
            for number in range(self.frames):
                container.mux(stream.encode(self._frame(number)))
            container.mux(stream.encode())
        return path

    def _add_stream(self, container):
        stream = container.add_stream(self.codec, self.rate, options=dict(self.options))
        width, height = self.size[0] // self.pixel_aspect, self.size[1]
        stream.width, stream.height = (height, width) if self.rotation % 180 else (width, height)
        stream.pix_fmt = self.pixel_format
        stream.codec_context.thread_count = 1
        if self.codec not in ("libx264", "libx265", "libsvtav1"):
            stream.bit_rate = 1_000_000
        if self.rotation:
            stream.set_display_rotation(self.rotation)
        if self.pixel_aspect != 1:
            stream.codec_context.sample_aspect_ratio = Fraction(self.pixel_aspect)
        if self.milliseconds:
            stream.codec_context.time_base = Fraction(1, 1000)
        return stream

    def _frame(self, number):
        pixels = numbered_frame(number, *self.size)[:, :: self.pixel_aspect]
        stored = np.ascontiguousarray(np.rot90(pixels, -self.rotation // 90))
        frame = av.VideoFrame.from_ndarray(stored, format="rgb24")
        if self.milliseconds:
            frame.pts, frame.time_base = self.milliseconds[number], Fraction(1, 1000)
        else:
            # Frames before time 0 stay in the file behind an edit list, as after a trim.
            frame.pts, frame.time_base = number - self.trimmed, 1 / self.rate
        return frame


def _add_silence(container, seconds):
    audio = container.add_stream("aac", 8000, layout="mono")
    samples = np.zeros((1, 8000 * seconds), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout="mono")
    frame.sample_rate, frame.pts = 8000, 0
    container.mux(audio.encode(frame) + audio.encode())


def remux(sources, path, change=lambda place, packet: packet):
    """Copy the video packets of files into one, end to end. `change` alters or drops each."""
    options = {"movflags": "+faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=options) as container:
        seconds = 0
        for source in sources:
            with av.open(str(source)) as part:
                own = part.streams.video[0]
                stream = (container.streams or [container.add_stream_from_template(own)])[0]
                packets = [packet for packet in part.demux(own) if packet.size]
                for place, packet in enumerate(packets):
                    shift = int(seconds / own.time_base)
                    packet.pts += shift
                    packet.dts = None if packet.dts is None else packet.dts + shift
                    if (packet := change(place, packet)) is not None:
                        packet.stream = stream
                        container.mux(packet)
                seconds += len(packets) / own.guessed_rate
    return path


def spoil_frame(path, frame):
    """Overwrite the packet of one frame of an MP4 or MKV, as a bad sector would."""
    with av.open(str(path)) as container:
        packets = sorted((p.pts, p.pos, bytes(p)) for p in container.demux(video=0) if p.size)
    _, place, packet = packets[frame]
    whole = path.read_bytes()
    path.write_bytes(whole[:place] + whole[place:].replace(packet, b"\xff" * len(packet), 1))
    return path


_B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:keyint=12:scenecut=0"}
_OPEN_GOP = {"x264-params": _B_FRAMES["x264-params"] + ":open-gop=1"}
_QUIET_X265 = {"x265-params": "log-level=none:pools=none", "preset": "ultrafast"}
_UNEVEN = tuple(int(t) for t in np.cumsum([0] + [20, 20, 100, 40] * 10)[:40])

AWKWARD = {
    "24fps.mp4": Clip(rate=Fraction(24)),
    "29.97fps.mov": Clip(rate=Fraction(30000, 1001)),
    "50fps.mkv": Clip(rate=Fraction(50)),
    "long_audio.mp4": Clip(audio_seconds=4),
    "long_audio.mkv": Clip(audio_seconds=4),
    "variable_rate.mp4": Clip(milliseconds=_UNEVEN),
    "late_start.mkv": Clip(milliseconds=tuple(range(5000, 6600, 40))),
    "trimmed.mp4": Clip(options=_B_FRAMES, trimmed=7),
    "open_gop.mp4": Clip(options=_OPEN_GOP),
    "b_frames_h264.avi": Clip(options=_B_FRAMES),
    "b_frames_mpeg4.avi": Clip("mpeg4", options={"bf": "2"}),
    "mpeg2.mpg": Clip("mpeg2video", options={"bf": "2"}),
    "mpeg1.mpeg": Clip("mpeg1video"),
    "broadcast.ts": Clip(options=_B_FRAMES),
    "av1.mp4": Clip("libsvtav1", options={"preset": "12", "svtav1-params": "lp=1"}),
    "vp9.webm": Clip("libvpx-vp9", options={"deadline": "realtime", "cpu-used": "8"}),
    "rotated_90.mp4": Clip(rotation=90),
    "rotated_180.mp4": Clip(rotation=180),
    "rotated_270.mov": Clip(rotation=270),
    "wide_pixels.mp4": Clip(size=(192, 64), pixel_aspect=2),
    "mjpeg.avi": Clip("mjpeg", "yuvj420p"),
    "hevc_10_bit.mp4": Clip("libx265", "yuv420p10le", _QUIET_X265),
    "windows.wmv": Clip("wmv2"),
    "animation.gif": Clip("gif", "rgb8"),
    "odd_size.mp4": Clip(pixel_format="yuv444p", size=(127, 63)),
}
"""File name -> Clip. `AWKWARD[name].write(folder / name)` makes one."""
