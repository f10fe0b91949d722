"""Playback copies: where the browser, thumbnails and training get frames out of order.

Seeking in an original can silently give a neighbouring frame. A copy is written from the one pass
in order, in a form that seeks exactly.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.files import replacing
from dugong_core.progress import Progress, silent
from dugong_core.recordings.reading import read_frames
from dugong_core.recordings.recording import Pixels, Recording

_BT601 = 6
_KEY_FRAME_EVERY = 15
# Otherwise what was left in memory can change the output, and with it a seeded training.
_REPEATABLE = {"x264-params": "cpu-independent=1"}
COPY_SIDE = 1280
THUMBNAIL_SIDE = 320
_CHEAPER_THAN_A_COPY_UP_TO = 600
_READ_IN_ORDER_UP_TO = 30
_SAFE_WIDTH = 384
_JPEG_END = b"\xff\xd9"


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


def playback_rate(recording: Recording) -> float:
    """Return the copy's frames a second. Seek to `(i + 0.5) / rate` to show frame i."""
    return float(exact_rate(recording.frame_rate))


def playback_copy(recording: Recording, cache: Path, progress: Progress = silent) -> Path:
    """Return the copy's path. It is made at most once, however many threads and processes ask."""
    path = _copy_path(recording, cache)
    if _is_whole_video(path):
        return path
    from filelock import FileLock

    def pictures() -> Iterator[Pixels]:
        for index, picture in enumerate(read_frames(recording)):
            if index % 10 == 0:
                progress("Preparing the video", index, recording.frames)
            yield picture.pixels

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not _is_whole_video(path):
            write_video(path, pictures(), recording.frame_rate, longest_side=COPY_SIDE)
    return path


def _copy_path(recording: Recording, cache: Path) -> Path:
    return cache / "playback" / f"{recording.checksum[:32]}.mp4"


def _is_whole_video(path: Path) -> bool:
    """Say whether the file ends where its last box, the pictures, says.

    A power cut can shorten it.
    """
    try:
        with path.open("rb") as file:
            start = 0
            while len(head := file.read(16)) == 16:
                size = int.from_bytes(head[:4])
                start += int.from_bytes(head[8:]) if size == 1 else size
                if head[4:8] == b"mdat" or size == 0:
                    return start == path.stat().st_size
                file.seek(start)
    except FileNotFoundError:
        pass
    return False


def read_batch(
    copy: Path, indices: Sequence[int] | NDArray[np.integer], size: tuple[int, int] | None = None
) -> Pixels:
    """Read RGB frames of a copy at `size`, which is (width, height); (len(indices), height, width,
    3).
    """
    from decord import DECORDError

    wanted, order = np.unique(np.asarray(indices, dtype=np.int64), return_inverse=True)
    try:
        batch = _decoded(copy, wanted, size or (-1, -1))
    except DECORDError:
        # At a few small widths, such as 48 and 72, decord takes a row's padding for a channel.
        import av
        import cv2

        with av.open(f"file:{copy}") as container:
            size = size or (container.streams.video[0].width, container.streams.video[0].height)
        wide = _decoded(copy, wanted, (_SAFE_WIDTH, size[1]))
        batch = np.stack([cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in wide])
    return batch if np.array_equal(wanted, indices) else batch[order]


def _decoded(copy: Path, indices: NDArray[np.int64], size: tuple[int, int]) -> Pixels:
    import decord

    video = decord.VideoReader(str(copy), width=size[0], height=size[1], num_threads=1)
    batch: Pixels = video.get_batch(indices.tolist()).asnumpy()
    video.seek(0)  # Otherwise decord goes on decoding the rest into memory.
    return batch


def thumbnail(recording: Recording, cache: Path, frame: int | None = None) -> Path:
    """Return a small JPEG of a frame; by default an early one, which needs no copy."""
    if frame is None:
        frame = min(recording.frames // 2, _READ_IN_ORDER_UP_TO)
    if not 0 <= frame < recording.frames:
        raise DugongError(f"{recording.name} has frames 0 to {recording.frames - 1}, not {frame}.")
    path = cache / "thumbnails" / f"{recording.checksum[:32]}-{frame}.jpg"
    if path.exists() and path.read_bytes().endswith(_JPEG_END):
        return path
    from PIL import Image

    has_copy = _copy_path(recording, cache).exists()
    if frame <= (_READ_IN_ORDER_UP_TO if has_copy else _CHEAPER_THAN_A_COPY_UP_TO):
        pictures: Any = read_frames(recording)
        with closing(pictures):
            pixels = next(islice(pictures, frame, None)).pixels
    else:
        pixels = read_batch(playback_copy(recording, cache), [frame])[0]
    image = Image.fromarray(pixels)
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    with replacing(path, durable=False) as partial:
        image.save(partial, quality=85)
    return path
