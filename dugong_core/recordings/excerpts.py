"""Excerpts: small videos of a few frames of a recording, so that many can play side by side."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from dugong_core.errors import DugongError
from dugong_core.recordings.playback import playback_copy, read_batch, write_video
from dugong_core.recordings.reading import read_frames
from dugong_core.recordings.recording import Pixels, Recording

EXCERPT_SIDE = 360
_READ_IN_ORDER_FROM = 1500
"""An excerpt that starts later than this frame is cut from the playback copy."""
_FRAMES_AT_ONCE = 100


def excerpt(recording: Recording, cache: Path, start: int, stop: int) -> Path:
    """Return an MP4 of frames `[start, stop)`, which lasts as long as they do."""
    if not 0 <= start < stop <= recording.frames:
        raise DugongError(f"{recording.name} has no frames {start} to {stop - 1}.")
    path = cache / "excerpts" / f"{recording.checksum[:32]}-{start}-{stop}.mp4"
    if not path.exists():
        begin, end = recording.seconds((start, stop))
        pictures, rate = _pictures(recording, cache, start, stop), (stop - start) / (end - begin)
        write_video(path, pictures, rate, longest_side=EXCERPT_SIDE, crf=22, preset="ultrafast")
    return path


def _pictures(recording: Recording, cache: Path, start: int, stop: int) -> Iterator[Pixels]:
    if start <= _READ_IN_ORDER_FROM:
        frames: Any = read_frames(recording)
        with closing(frames):
            yield from (picture.pixels for picture in islice(frames, start, stop))
        return
    copy = playback_copy(recording, cache)
    scale = EXCERPT_SIDE / max(recording.width, recording.height)
    size = max(round(recording.width * scale), 2), max(round(recording.height * scale), 2)
    for first in range(start, stop, _FRAMES_AT_ONCE):
        batch = range(first, min(first + _FRAMES_AT_ONCE, stop))
        yield from read_batch(copy, batch, size if scale < 1 else None)
