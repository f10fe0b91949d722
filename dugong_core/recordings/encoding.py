"""The one H.264 writer."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np

from dugong_core.files import replacing
from dugong_core.recordings.contents import Pixels

_BT601 = 6
_KEY_FRAME_EVERY = 15
# Otherwise what was left in memory can change the output, and with it a seeded training.
_REPEATABLE = {"x264-params": "cpu-independent=1"}


def exact_rate(rate: float) -> Fraction:
    """Return the fraction that stands for a frame rate in a file.

    >>> exact_rate(29.97002997)
    Fraction(30000, 1001)
    """
    return max(Fraction(rate).limit_denominator(1001), Fraction(1, 1000))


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
    from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

    fraction = exact_rate(rate)
    scaler = VideoReformatter()
    with (
        replacing(path, durable=False) as partial,
        av.open(f"file:{partial}", "w", "mp4", options={"movflags": "+faststart"}) as container,
    ):
        settings = {"crf": str(crf), "preset": preset, "g": str(_KEY_FRAME_EVERY), "bf": "0"}
        stream = container.add_stream("libx264", fraction, options=settings | _REPEATABLE)
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt = "yuv420p"
        stream.codec_context.colorspace = _BT601
        stream.codec_context.color_range = ColorRange.MPEG
        for index, pixels in enumerate(frames):
            if index == 0:
                stream.width, stream.height = _even_size(pixels, longest_side)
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
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _even_size(pixels: Pixels, longest_side: int | None) -> tuple[int, int]:
    height, width = pixels.shape[:2]
    scale = min(1.0, longest_side / max(width, height)) if longest_side else 1.0
    return max(2, 2 * round(width * scale / 2)), max(2, 2 * round(height * scale / 2))
