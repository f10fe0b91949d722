"""Single pictures and small videos of a few frames, which are read straight from the original."""

from io import BytesIO
from pathlib import Path

from dugong_core.errors import DugongError
from dugong_core.files import read_cached, write_cached
from dugong_core.recordings.playback.cursors import Tick, is_far, keep_going, read_on
from dugong_core.recordings.playback.writing import even_size, write_video
from dugong_core.recordings.recording import Recording

EXCERPT_SIDE = 360
THUMBNAIL_SIDE = 320
_EARLY_FRAME = 30


def excerpt(
    recording: Recording, cache: Path, start: int, stop: int, tick: Tick = keep_going
) -> Path:
    """Return a silent MP4 of frames `[start, stop)`, which lasts as long as they do."""
    if not 0 <= start < stop <= recording.frames:
        raise DugongError(f"{recording.name} has no frames {start} to {stop - 1}.")
    path = cache / "excerpts" / f"{recording.checksum[:32]}-{start}-{stop}.mp4"
    if not (path.exists() and _is_whole(path.read_bytes())):
        begin, end = recording.seconds((start, stop))
        size = even_size(recording.width, recording.height, EXCERPT_SIDE)
        pictures = (each.resized(*size) for each in read_on(recording, start, stop, tick))
        write_video(path, pictures, (stop - start) / (end - begin), crf=22, preset="ultrafast")
    return path


def thumbnail(
    recording: Recording, cache: Path, frame: int | None = None, tick: Tick = keep_going
) -> bytes:
    """Return a small JPEG of a frame; by default an early one."""
    if frame is None:
        frame = min(recording.frames // 2, _EARLY_FRAME)
    _check_frame(recording, frame)
    path = cache / "thumbnails" / f"{recording.checksum[:32]}-{frame}.jpg"
    if not (small := read_cached(path)):
        size = even_size(recording.width, recording.height, THUMBNAIL_SIDE)
        write_cached(path, small := _jpeg(recording, frame, size, tick, quality=85))
    return small


def still(recording: Recording, frame: int, tick: Tick = keep_going) -> bytes:
    """Return a JPEG of a frame with all the original's detail, unless that would take long."""
    _check_frame(recording, frame)
    if is_far(recording, frame):
        raise DugongError(f"{recording.name} has no key frame near frame {frame}.")
    size = recording.width, recording.height
    return _jpeg(recording, frame, size, tick, quality=95, subsampling=0)


def _is_whole(video: bytes) -> bool:
    """Say whether an MP4 ends where its last box, the pictures, says. A power cut can cut it."""
    start = 0
    while size := int.from_bytes(video[start : start + 4]):
        if video[start + 4 : start + 8] == b"mdat":
            return start + size == len(video)
        start += size
    return False


def _check_frame(recording: Recording, frame: int) -> None:
    if not 0 <= frame < recording.frames:
        raise DugongError(f"{recording.name} has frames 0 to {recording.frames - 1}, not {frame}.")


def _jpeg(
    recording: Recording, frame: int, size: tuple[int, int], tick: Tick, **settings: int
) -> bytes:
    from PIL import Image

    (pixels,) = (each.resized(*size) for each in read_on(recording, frame, frame + 1, tick))
    Image.fromarray(pixels).save(file := BytesIO(), "JPEG", **settings)
    return file.getvalue()
