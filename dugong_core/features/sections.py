"""The sections into which a long video is cut, and what the cache holds for each.

Where the cuts fall follows from the file alone, and never from the cores or from what is cached.
"""

import json
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core import recordings
from dugong_core.digests import digest, features_version
from dugong_core.files import read_cached, write_cached
from dugong_core.recordings import Recording, Span

Content = Literal["cuts", "copy", "thumbnails"]

_FEWEST_FRAMES, _MOST_FRAMES = 200, 3000
_SECTION_PIXELS = _FEWEST_FRAMES * 1920 * 1080
_GROUP_FRAMES = 400_000


class Cut(NamedTuple):
    """A cut lies just before `frame`. If it `can_seek`, a read can begin one frame earlier.

    So a section's first frame is compared with the one before at the price of a single picture.
    """

    frame: int
    can_seek: bool


def section_frames(recording: Recording) -> int:
    """Return the least length of a section, which is a second or two of work."""
    frames = _SECTION_PIXELS // max(1, recording.width * recording.height)
    return min(max(frames, _FEWEST_FRAMES), _MOST_FRAMES)


def is_long(recording: Recording) -> bool:
    """Say whether a recording is a video of several sections."""
    return recording.kind == "video" and recording.frames >= 2 * section_frames(recording)


def cuts_key(recording: Recording) -> str:
    """Return a text that changes with the frames, and with where a long video can be cut.

    A recording of an older project may gain seek points when it is added again.
    """
    if not (recording.index and is_long(recording)):
        return recording.checksum
    return digest(recording.checksum.encode() + recording.index)


def in_groups(videos: Sequence[Recording]) -> Iterator[list[Recording]]:
    """Yield a few hours of video at a time, since their thumbnails wait on disk until the end."""
    group: list[Recording] = []
    frames = 0
    for video in videos:
        group.append(video)
        frames += video.frames
        if frames >= _GROUP_FRAMES or video is videos[-1]:
            yield group
            group, frames = [], 0


def choose_cuts(frames: int, length: int, seek_points: NDArray[np.integer]) -> list[Cut]:
    """Cut just after a seek point about every `length` frames, or anywhere if none is near.

    >>> [tuple(cut) for cut in choose_cuts(100, 10, np.array([0, 6, 12, 18, 70]))]
    [(0, True), (13, True), (23, False), (33, False), (71, True), (81, False)]
    """
    cuts, starts = [Cut(0, True)], np.append(seek_points[1:] + 1, frames + 4 * length)
    while (earliest := cuts[-1].frame + length) + length <= frames:
        start = int(starts[np.searchsorted(starts, earliest)])
        is_near = start < min(earliest + 3 * length, frames)
        cuts.append(Cut(start if is_near else earliest, is_near))
    return cuts


class Sections:
    """These are one video's sections, with their files in the cache, which workers share.

    A file that cannot be written, or is lost or damaged, costs time and nothing else.
    """

    def __init__(self, recording: Recording, cache_folder: Path) -> None:
        self.recording, self.cache_folder = recording, cache_folder

    @cached_property
    def spans(self) -> list[Span]:
        """List the sections in order."""
        return self._between([cut.frame for cut in self._cuts])

    @cached_property
    def shares(self) -> list[Span]:
        """List what one worker takes at a time: a section, and any after it that it must reach."""
        return self._between([cut.frame for cut in self._cuts if cut.can_seek])

    def around(self, frame: int) -> Span:
        """Return the section that a frame lies in."""
        return self.spans[bisect_right(self.spans, frame, key=lambda span: span.start) - 1]

    def within(self, span: Span) -> list[Span]:
        """List the sections that start in a span."""
        return [each for each in self.spans if span.start <= each.start < span.stop]

    def has(self, content: Content, section: Span) -> bool:
        with suppress(OSError):
            return self._path(content, section).exists()
        return False

    def has_thumbnails(self, span: Span) -> bool:
        """Say whether all the sections that start in a span have theirs."""
        return all(self.has("thumbnails", section) for section in self.within(span))

    def read(self, content: Content, section: Span) -> bytes | None:
        return read_cached(self._path(content, section))

    def write(self, content: Content, section: Span, body: bytes) -> None:
        write_cached(self._path(content, section), body)

    def delete(self, content: Content) -> None:
        for section in self.spans:
            with suppress(OSError):
                self._path(content, section).unlink()

    @cached_property
    def _cuts(self) -> list[Cut]:
        recording, whole = self.recording, Span(0, self.recording.frames)
        if not is_long(recording):
            return [Cut(0, True)]
        if stored := self.read("cuts", whole):
            return [Cut(*cut) for cut in json.loads(stored)]
        seek_points = recordings.seek_points(recording)
        cuts = choose_cuts(recording.frames, section_frames(recording), seek_points)
        self.write("cuts", whole, json.dumps(cuts).encode())
        return cuts

    def _between(self, starts: list[int]) -> list[Span]:
        return list(map(Span, starts, [*starts[1:], self.recording.frames]))

    def _path(self, content: Content, section: Span) -> Path:
        known = cuts_key(self.recording) if content == "cuts" else self.recording.checksum
        name = digest(f"{features_version('plain')} {known} {tuple(section)}")
        return self.cache_folder / "sections" / f"{name}.{content}"
