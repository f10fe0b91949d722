"""A video's pictures by number, from a decoder that only goes forward."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any, NamedTuple

from dugong_core.recordings import Picture, Recording, read_frames

_BEHIND = 2
_BATCH_FRAMES, _BATCH_PIXELS = 8, 4_000_000
_MOST_BYTES = 512 * 2**20
_BYTES_PER_PIXEL = 8


class Still(NamedTuple):
    """A picture, and what built-in signals have derived from it for each other."""

    picture: Picture
    derived: dict[Any, Any]


class Film:
    """Keeps the last few pictures, or as many as fit once something has had to go back.

    Attributes:
        batch: How many frames are decoded at a time, and then shown to each function in turn.
    """

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._pictures: Iterator[Picture] | None = None
        self._next = 0
        self._pixels = max(1, recording.width * recording.height)
        self.batch = max(1, min(_BATCH_FRAMES, _BATCH_PIXELS // self._pixels))
        self._few = self._room = self.batch + _BEHIND
        self._kept: OrderedDict[int, Still] = OrderedDict()

    def keep_many(self) -> None:
        self._room = max(self._few, _MOST_BYTES // (_BYTES_PER_PIXEL * self._pixels))

    def kept(self, index: int) -> Still | None:
        still = self._kept.get(index)
        if still and self._room > self._few:
            self._kept.move_to_end(index)
        return still

    def step_towards(self, index: int) -> None:
        """Decode one more batch, from the start again if `index` has gone by."""
        if self._pictures is None or index < self._next:
            if self._pictures:
                self.keep_many()
            self._pictures, self._next = read_frames(self._recording), 0
        stop = min(self._next + self.batch, self._recording.frames)
        for number in range(self._next, stop):
            self._kept.setdefault(number, Still(next(self._pictures), {}))
            self._kept.move_to_end(number)
            if len(self._kept) > self._room:
                self._kept.popitem(last=False)
        self._next = stop
        if stop == self._recording.frames:
            next(self._pictures, None)  # Lets the reader see that the file has not grown.

    def close(self) -> None:
        self._pictures = None
        self._kept.clear()
