"""A video's pictures by number, from a decoder that only goes forward."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any, NamedTuple

from dugong_core.recordings import Picture, Recording, read_frames

_FEW = 3
_MOST_BYTES = 512 * 2**20
_BYTES_PER_PIXEL = 8


class Still(NamedTuple):
    """A picture, and what built-in signals have derived from it for each other."""

    picture: Picture
    derived: dict[Any, Any]


class Film:
    """Keeps the last few pictures, or as many as fit once something has had to go back."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._pictures: Iterator[Picture] | None = None
        self._next = 0
        self._room = _FEW
        self._kept: OrderedDict[int, Still] = OrderedDict()

    def keep_many(self) -> None:
        pixels = max(1, self._recording.width * self._recording.height)
        self._room = max(_FEW, _MOST_BYTES // (_BYTES_PER_PIXEL * pixels))

    def kept(self, index: int) -> Still | None:
        still = self._kept.get(index)
        if still and self._room > _FEW:
            self._kept.move_to_end(index)
        return still

    def step_towards(self, index: int) -> None:
        """Decode one more picture, from the start again if `index` has gone by."""
        if self._pictures is None or index < self._next:
            if self._pictures:
                self.keep_many()
            self._pictures, self._next = read_frames(self._recording), 0
        picture = next(self._pictures)
        self._kept.setdefault(self._next, Still(picture, {}))
        self._next += 1
        if self._next == self._recording.frames:
            next(self._pictures, None)  # Lets the reader see that the file has not grown.
        if len(self._kept) > self._room:
            self._kept.popitem(last=False)

    def close(self) -> None:
        self._pictures = None
        self._kept.clear()
