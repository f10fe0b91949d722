"""Reads of an original that stay open for a while, so that the next can go on where one stopped.

A new read begins at a key frame, which may lie many seconds before the frames that are wanted.
"""

import threading
from collections.abc import Callable, Iterator

import numpy as np

from dugong_core.recordings.reading import read_frames, seek_points
from dugong_core.recordings.recording import Picture, Recording

Tick = Callable[[], None]
"""Called at every frame. It raises `Cancelled` once nobody waits for the work any more."""

_MOST_IDLE = 4
_IDLE_SECONDS = 20
_FAR_FRAMES = 900


def keep_going() -> None:
    """Cancel nothing."""


class _Cursor:
    """A cursor is an open read, whose next picture is frame `position`."""

    def __init__(self, recording: Recording, position: int) -> None:
        self.file = recording.checksum, recording.paths
        self.position = position
        self.pictures = read_frames(recording, position)
        self.expiry: threading.Timer | None = None


_idle: list[_Cursor] = []
_lock = threading.RLock()


def read_on(recording: Recording, start: int, stop: int, tick: Tick) -> Iterator[Picture]:
    """Yield frames `[start, stop)`, as `read_frames` does. Use each before asking for the next."""
    key_frame = _key_frame(recording, start)
    with _lock:
        if cursor := _nearest(recording, key_frame, start):
            _wake(cursor)
    cursor = cursor or _Cursor(recording, key_frame)
    can_go_on = True
    try:
        while cursor.position < stop:
            tick()
            can_go_on = False
            picture = next(cursor.pictures)
            can_go_on, cursor.position = True, cursor.position + 1
            if cursor.position > start:
                yield picture
    finally:
        if can_go_on and cursor.position < recording.frames:
            _rest(cursor)


def is_far(recording: Recording, frame: int) -> bool:
    """Say whether much would have to be decoded to get to a frame, as where a file cannot seek."""
    key_frame = _key_frame(recording, frame)
    with _lock:
        cursor = _nearest(recording, key_frame, frame)
        return frame - (cursor.position if cursor else key_frame) > _FAR_FRAMES


def _key_frame(recording: Recording, frame: int) -> int:
    points = seek_points(recording)
    return int(points[np.searchsorted(points, frame, "right") - 1])


def _nearest(recording: Recording, first: int, last: int) -> _Cursor | None:
    file = recording.checksum, recording.paths
    useful = [each for each in _idle if each.file == file and first <= each.position <= last]
    return max(useful, key=lambda each: each.position, default=None)


def _rest(cursor: _Cursor) -> None:
    cursor.expiry = threading.Timer(_IDLE_SECONDS, _wake, [cursor])
    cursor.expiry.daemon = True
    with _lock:
        _idle.append(cursor)
        cursor.expiry.start()
        if len(_idle) > _MOST_IDLE:
            _wake(_idle[0])


def _wake(cursor: _Cursor) -> None:
    """Take a cursor off the idle list. Unless the caller keeps it, that closes its file."""
    with _lock:
        if cursor.expiry:
            cursor.expiry.cancel()
            cursor.expiry = None
            _idle.remove(cursor)
