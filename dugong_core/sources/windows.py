"""Cutting a recording into windows."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from dugong_core.recordings import Recording, Span


class Tiling(NamedTuple):
    """A tiling holds a window's length and the step to the next, in seconds or in frames."""

    length: float
    step: float
    in_seconds: bool

    def spans(self, recording: Recording) -> Iterator[Span]:
        """Yield the windows.

        Seconds go by the frames' own times, and the last window may be short.
        """
        last = Span(0, 0)
        for number in count():
            start, stop = self._span(recording, number * self.step)
            if self.step >= self.length:  # Windows shorter than a frame would share it.
                start = max(start, last.stop)
            if start < stop and (start, stop) != last:
                yield (last := Span(start, stop))
            if stop >= recording.frames:
                return

    def _span(self, recording: Recording, start: float) -> tuple[int, int]:
        if not self.in_seconds:
            return int(start), min(int(start + self.length), recording.frames)
        # Rounded, so that one window's end and the next one's start are the same number.
        return recording.span_at(round(start, 9), round(start + self.length, 9))
