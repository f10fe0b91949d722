"""What is made of a video's original pictures as they go by: its features and its working copy.

A long video's features carry state from start to end. So workers take only the thumbnails of its
sections, in any order, and one of them then measures those in order.
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dugong_core import recordings
from dugong_core.features import damage, plain
from dugong_core.features.blocks import Block
from dugong_core.features.sections import Sections, is_long
from dugong_core.features.working_copy import CopiedSection, copy_size
from dugong_core.recordings import Picture, Recording, Span
from dugong_core.recordings.scan import scan_of
from dugong_core.workers import child

_OPEN_COPIES = 3


class FirstPass:
    """The pass is shown the original's pictures, and makes what the cache lacks of one `share`.

    Pictures may come in any order, and any number of times. Each section takes its own in turn.

    Attributes:
        fault: Why it gave up. That fails no source, and is left for `measure` to explain.
    """

    def __init__(self, sections: Sections, share: Span, wants_features: bool) -> None:
        self._sections, self._recording, self._share = sections, sections.recording, share
        self._wants_thumbnails = wants_features and is_long(self._recording)
        is_short = wants_features and not self._wants_thumbnails
        self._short = plain.SharedPass(self._recording) if is_short else None
        self._copies: dict[Span, CopiedSection] = {}
        self._taken: list[bytes] = []
        self.fault: Exception | None = None

    @property
    def blocks(self) -> dict[str, Block] | None:
        """Return a short video's features, if they are wanted and it has been seen whole."""
        return self._short.blocks if self._short else None

    def copy_of(self, section: Span) -> CopiedSection:
        """Return a section of the working copy, as far as it has been made."""
        copy = self._copies.pop(section, None) or CopiedSection(self._sections, section)
        self._copies[section] = copy
        if len(self._copies) > _OPEN_COPIES:
            del self._copies[next(iter(self._copies))]
        return copy

    def wanted(self) -> int | None:
        """Return the first frame that it still needs, or None once it has all."""
        copy = self._unfinished_copy()
        frames = [copy.wanted] if copy else []
        frames += [section.start + len(self._taken) for section in self._unmeasured[:1]]
        if self._short and self._short.wanted is not None:
            frames.append(self._short.wanted)
        return None if self.fault else min(frames, default=None)

    def see(self, index: int, picture: Picture) -> None:
        """Take a picture."""
        if self._short:
            self._short.see(index, picture)
        if self.fault:
            return
        try:
            if picture.is_damaged:
                section = self._sections.around(index)
                damage.note_frame(self._sections.cache_folder, self._recording, section, index)
            self._copy(index, picture)
            self._take_thumbnails(index, picture)
        except Exception as error:
            self.fault = error

    def _copy(self, index: int, picture: Picture) -> None:
        """Add a picture to the copy. A section's last is needed by the next section too."""
        while (copy := self._unfinished_copy()) and copy.wanted == index:
            copy.see(index, picture)

    def _unfinished_copy(self) -> CopiedSection | None:
        while self._uncopied:
            copy = self.copy_of(self._uncopied[0])
            if copy.wanted < copy.span.stop:
                return copy
            del self._uncopied[0]
        return None

    def _take_thumbnails(self, index: int, picture: Picture) -> None:
        if not self._unmeasured or index != self._unmeasured[0].start + len(self._taken):
            return
        from dugong_core.features.video import Thumbnails  # OpenCV is slow to load.

        self._taken.append(Thumbnails.of(picture, self._are_rows[index]).tobytes())
        if index + 1 == self._unmeasured[0].stop:
            self._sections.write("thumbnails", self._unmeasured.pop(0), b"".join(self._taken))
            self._taken = []

    @cached_property
    def _uncopied(self) -> list[Span]:
        own = self._sections.within(self._share) if copy_size(self._recording) else []
        return [section for section in own if not self._sections.has("copy", section)]

    @cached_property
    def _unmeasured(self) -> list[Span]:
        own = self._sections.within(self._share) if self._wants_thumbnails else []
        return [section for section in own if not self._sections.has("thumbnails", section)]

    @cached_property
    def _are_rows(self) -> NDArray[np.bool_]:
        from dugong_core.features.video import row_frames

        return row_frames(self._recording)


def read_share(cache_folder: Path, task: tuple[Recording, Span]) -> None:
    """Make what the cache lacks of one share of a long video. This is a task for a worker."""
    recording, share = task
    _read(Sections(recording, cache_folder), share)


def measure(sections: Sections) -> dict[str, Block]:
    """Return a video's features. Only sections whose thumbnails are not cached are decoded."""
    from dugong_core.features.video import Thumbnails, VideoMeter, row_frames

    recording = sections.recording
    if not is_long(recording):
        return _read(sections, Span(0, recording.frames)).blocks or plain.measure(recording)
    meter, are_rows = VideoMeter(recording, scan_of(recording)), row_frames(recording)
    pictures: Iterator[Picture] = iter(())
    reached = -1
    for start, stop in sections.spans:
        if packed := sections.read("thumbnails", Span(start, stop)):
            thumbnails = Thumbnails.unpacked(packed, are_rows[start:stop])
        else:
            pictures = pictures if reached == start else recordings.read_frames(recording, start)
            pairs = zip(are_rows[start:stop], pictures, strict=False)
            thumbnails, reached = (Thumbnails.of(each, is_row) for is_row, each in pairs), stop
        for each in thumbnails:
            meter.add_thumbnails(each)
    blocks = meter.blocks()
    sections.delete("thumbnails")
    return blocks


def _read(sections: Sections, share: Span) -> FirstPass:
    first_pass = FirstPass(sections, share, wants_features=True)
    if (start := first_pass.wanted()) is None:
        return first_pass
    pictures = recordings.read_frames(sections.recording, start, share.stop)
    for index, picture in enumerate(pictures, start):
        first_pass.see(index, picture)
        if first_pass.fault:
            raise first_pass.fault
        child.mark[2] = max(0, index - share.start)
    return first_pass
