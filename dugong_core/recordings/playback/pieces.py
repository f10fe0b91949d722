"""The playback copy, which is made a piece at a time, when that piece is first asked for."""

import hashlib
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from io import BytesIO
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.files import read_cached, write_cached
from dugong_core.recordings.playback.cursors import Tick, is_far, keep_going, read_on
from dugong_core.recordings.playback.writing import (
    TICKS_A_SECOND,
    encoded,
    even_size,
    open_fragment,
)
from dugong_core.recordings.recording import Pixels, Recording

PIECE_FRAMES = 30
COPY_SIDE = 1280
# Pixels a second that two cores can encode while they also decode and show them.
_FINE_PIXEL_RATE, _QUICK_PIXEL_RATE = 15e6, 32e6
_FINE = {"preset": "veryfast", "crf": "18"}
# With these three filters, the quickest preset takes little longer and writes a third less.
_QUICK = {"preset": "ultrafast", "crf": "22", "coder": "cabac", "deblock": "0:0", "8x8dct": "1"}
_SCREEN_RATE = 60
_SHORTEST_TICKS, _LONGEST_TICKS = 4_000, 1000 * TICKS_A_SECOND
_KEPT_ON_THE_WAY = 8
_SHARE_OF_ORIGINAL, _ALWAYS_KEPT_BYTES = 0.4, 32e6
_SAFE_WIDTH = 384

_locks: WeakValueDictionary[Path, threading.Lock] = WeakValueDictionary()
_lock_of_locks = threading.Lock()


class PlaybackCopy:
    """A playback copy holds a recording's pictures as H.264, in pieces of `PIECE_FRAMES` frames.

    Each piece is an MP4 of its own, and also a segment for a browser's Media Source Extensions.

    Attributes:
        size: The copy's (width, height), of which neither is over `longest_side`.
        ticks: (frames + 1,) when each frame starts in the copy, and when the last one ends.
        is_reduced: Whether the original shows more detail.
    """

    def __init__(self, recording: Recording, cache: Path, longest_side: int = COPY_SIDE) -> None:
        self.recording = recording
        width, height = recording.width, recording.height
        rate = min(recording.frame_rate, _SCREEN_RATE)
        affordable = max(width, height) * (_QUICK_PIXEL_RATE / (width * height * rate)) ** 0.5
        self.size = even_size(width, height, min(longest_side, affordable))
        self._quality = _QUICK if self.size[0] * self.size[1] * rate > _FINE_PIXEL_RATE else _FINE
        self.is_reduced = self._quality is _QUICK or self.size != even_size(width, height, None)
        self.ticks = copy_clock(np.append(recording.times, recording.duration))
        form = repr((recording.checksum, PIECE_FRAMES, self.size, self._quality)).encode()
        self._folder = cache / "playback" / hashlib.sha256(form + self.ticks.data).hexdigest()[:32]

    def piece(self, number: int, tick: Tick = keep_going) -> bytes:
        """Return a piece. It is made once and then kept, however many threads ask for it."""
        if not 0 <= number * PIECE_FRAMES < self.recording.frames:
            raise DugongError(f"{self.recording.name} has no frame {number * PIECE_FRAMES}.")
        if kept := read_cached(self._path(number)):
            return kept
        if is_far(self.recording, number * PIECE_FRAMES):
            # Otherwise each step back would mean the whole way again.
            for earlier in range(max(number - _KEPT_ON_THE_WAY, 0), number):
                self._make(earlier, tick)
        return self._make(number, tick)

    def read(
        self, frames: Sequence[int] | NDArray[np.integer], size: tuple[int, int] | None = None
    ) -> Pixels:
        """Read RGB frames at `size`, which is (width, height); (len(frames), height, width, 3)."""
        wanted, order = np.unique(np.asarray(frames, dtype=np.int64), return_inverse=True)
        numbers, places = np.divmod(wanted, PIECE_FRAMES)
        parts = [
            _decoded(self.piece(number), places[numbers == number].tolist(), size or self.size)
            for number in np.unique(numbers).tolist()
        ]
        batch = np.concatenate(parts)
        return batch if np.array_equal(wanted, frames) else batch[order]

    def trim(self) -> None:
        """Delete the oldest pieces of a large copy, until it is well under the original's size."""
        with suppress(OSError), os.scandir(self._folder) as entries:
            pieces = sorted(
                (each.stat().st_mtime_ns, each.stat().st_size, each.path) for each in entries
            )
            original = sum(path.stat().st_size for path in self.recording.paths)
            allowed = max(_SHARE_OF_ORIGINAL * original, _ALWAYS_KEPT_BYTES)
            for _, size, path in reversed(pieces):
                if (allowed := allowed - size) < 0:
                    Path(path).unlink()

    def _path(self, number: int) -> Path:
        return self._folder / f"{number}.mp4"

    def _make(self, number: int, tick: Tick) -> bytes:
        with _alone(self._path(number), tick):
            if kept := read_cached(self._path(number)):
                return kept
            write_cached(self._path(number), piece := self._encode(number, tick))
            return piece

    def _encode(self, number: int, tick: Tick) -> bytes:
        recording, start, file = self.recording, number * PIECE_FRAMES, BytesIO()
        stop = min(start + PIECE_FRAMES, recording.frames)
        pictures = (each.resized(*self.size) for each in read_on(recording, start, stop, tick))
        with open_fragment(file) as container:
            packets = encoded(container, pictures, recording.frame_rate, self._quality)
            for frame, packet in enumerate(packets, start):
                begin, end = self.ticks[frame : frame + 2].tolist()
                packet.time_base = Fraction(1, TICKS_A_SECOND)
                packet.pts, packet.dts, packet.duration = begin, begin, end - begin
                container.mux(packet)
        return file.getvalue()


def copy_clock(edges: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return the frames' edges in ticks, so that sound needs no fitting to uneven frames.

    A browser cannot seek to a frame that lasts next to no time, so such a frame borrows from
    those after it.

    >>> copy_clock(np.array([0, 0.04, 0.04001, 0.08, 0.12])).tolist()
    [0, 40000, 44000, 80000, 120000]
    """
    steps = np.minimum(np.diff(np.rint(edges * TICKS_A_SECOND).astype(np.int64)), _LONGEST_TICKS)
    least = np.arange(len(edges)) * int(min(_SHORTEST_TICKS, steps.mean() / 2 + 1))
    return np.maximum.accumulate(np.append(0, steps.cumsum()) - least) + least


@contextmanager
def _alone(path: Path, tick: Tick) -> Iterator[None]:
    """Wait until no other thread works on `path`."""
    with _lock_of_locks:
        lock = _locks.setdefault(path, threading.Lock())
    while not lock.acquire(timeout=0.1):
        tick()
    try:
        yield
    finally:
        lock.release()


def _decoded(piece: bytes, places: list[int], size: tuple[int, int]) -> Pixels:
    import cv2
    import decord

    def at_width(width: int) -> Pixels:
        video = decord.VideoReader(BytesIO(piece), width=width, height=size[1], num_threads=1)
        batch: Pixels = video.get_batch(places).asnumpy()
        return batch

    try:
        return at_width(size[0])
    except decord.DECORDError:
        # At a few small widths, such as 48 and 72, decord takes a row's padding for a channel.
        wide = at_width(_SAFE_WIDTH)
        return np.stack([cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in wide])
