"""Writing H.264 in MP4, as whole files and as the fragments that a browser joins."""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from dugong_core.files import replacing
from dugong_core.recordings.recording import Pixels

if TYPE_CHECKING:
    from av import Packet
    from av.container import OutputContainer

TICKS_A_SECOND = 1_000_000
"""Browsers count in microseconds. Rounding another unit could make two fragments overlap."""

_BT601 = 6
_KEY_FRAME_EVERY = 15
# Otherwise what was left in memory can change the output, and with it a seeded training.
_REPEATABLE = {"x264-params": "cpu-independent=1"}
_ONE_FRAGMENT = {
    "movflags": "empty_moov+default_base_moof+frag_custom+frag_discont+skip_trailer",
    "video_track_timescale": str(TICKS_A_SECOND),
    # These two keep the packets' times, which would otherwise be moved to start at 0.
    "use_editlist": "0",
    "avoid_negative_ts": "disabled",
}


def exact_rate(rate: float) -> Fraction:
    """Return the fraction that stands for a frame rate in a file.

    >>> exact_rate(29.97002997)
    Fraction(30000, 1001)
    """
    return max(Fraction(rate).limit_denominator(1001), Fraction(1, 1000))


def even_size(width: int, height: int, longest_side: float | None) -> tuple[int, int]:
    """Return the nearest size with even sides, scaled down to `longest_side` where it is longer.

    >>> even_size(1920, 1080, 1280), even_size(127, 63, 1280)
    ((1280, 720), (128, 64))
    """
    scale = min(1.0, longest_side / max(width, height)) if longest_side else 1.0
    return max(2, 2 * round(width * scale / 2)), max(2, 2 * round(height * scale / 2))


def write_video(
    path: Path,
    frames: Iterable[Pixels],
    rate: float,
    *,
    longest_side: int | None = None,
    crf: int = 18,
    preset: str = "veryfast",
) -> None:
    """Write an MP4 that browsers play and decord seeks exactly; frame i is at `i / rate`.

    Args:
        frames: (height, width, 3) RGB or (height, width) gray. They are scaled to even sides, no
            longer than `longest_side`.
        crf, preset: x264's quality (lower is better) and effort.
    """
    import av

    quality = {"crf": str(crf), "preset": preset}
    with (
        replacing(path, durable=False) as partial,
        av.open(f"file:{partial}", "w", "mp4", options={"movflags": "+faststart"}) as container,
    ):
        for packet in encoded(container, frames, rate, quality, longest_side):
            container.mux(packet)


def open_fragment(file: IO[bytes]) -> "OutputContainer":
    """Start an MP4 of one fragment, which keeps its packets' times and can be read by itself."""
    import av

    return av.open(file, "w", "mp4", container_options=dict(_ONE_FRAGMENT))


def encoded(
    container: "OutputContainer",
    frames: Iterable[Pixels],
    rate: float,
    quality: Mapping[str, str],
    longest_side: int | None = None,
) -> Iterator["Packet"]:
    """Add a video stream to `container`, and yield one packet for each frame, in their order."""
    import av
    from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

    fraction = exact_rate(rate)
    scaler = VideoReformatter()
    settings = {"g": str(_KEY_FRAME_EVERY), "bf": "0", **quality, **_REPEATABLE}
    stream = container.add_stream("libx264", fraction, options=settings)
    assert isinstance(stream, av.VideoStream)
    stream.pix_fmt = "yuv420p"
    stream.codec_context.colorspace = _BT601
    stream.codec_context.color_range = ColorRange.MPEG
    for index, pixels in enumerate(frames):
        if index == 0:
            stream.width, stream.height = even_size(pixels.shape[1], len(pixels), longest_side)
        # A copy, with padding: FFmpeg reads past a picture's end, which can end the process.
        source = av.VideoFrame.from_ndarray(
            np.ascontiguousarray(pixels), format="gray" if pixels.ndim == 2 else "rgb24"
        )
        frame = scaler.reformat(
            source,
            stream.width,
            stream.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU601,
            src_color_range=ColorRange.JPEG,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        frame.pts, frame.time_base = index, 1 / fraction
        yield from stream.encode(frame)
    yield from stream.encode()
