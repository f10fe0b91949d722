"""One function's result on one recording."""

import os
from pathlib import Path
from typing import NamedTuple

from dugong_core.recordings import Recording
from dugong_core.sources.cache.stamps import file_stamp, recording_stamp, unpack_needs


class Entry(NamedTuple):
    """Says for itself what it depended on, so it can never pass for a newer result.

    Attributes:
        stamp: `recording_stamp` when it was computed.
        needs: From `pack_needs`.
        lack: Empty, or a `Lack` in JSON where the recording lacked the function's input.
        data: A signal's float64 or a frame source's int8 a frame, or int32 rows of (start, stop,
            vote).
    """

    stamp: str
    needs: str
    lack: str
    seconds: float
    data: bytes


class Lack(NamedTuple):
    """Which input was missing, and how far below its decorator the function asked for it."""

    kind: str
    name: str = ""
    lines_down: int = 0
    choices: tuple[str, ...] = ()


class Checker:
    """Tells whether entries still hold, and looks at each file only once.

    Attributes:
        files: The stamp of each file that it has looked at.
    """

    def __init__(self, project: Path) -> None:
        self._project = str(project)
        self.files: dict[str, str] = {}

    def holds(self, entry: Entry, recording: Recording) -> bool:
        needs = unpack_needs(entry.needs)
        for need in needs:
            if need.kind == "file" and need.stamp != self.stamp(need.name):
                return False
        return entry.stamp == recording_stamp(recording, needs)

    def stamp(self, name: str) -> str:
        if name not in self.files:
            self.files[name] = self._look(name)
        return self.files[name]

    def outdated(self) -> bool:
        """Whether a file has changed since it was looked at."""
        return any(self._look(name) != stamp for name, stamp in self.files.items())

    def _look(self, name: str) -> str:
        return file_stamp(os.path.join(self._project, name))  # noqa: PTH118 - keeps a final /
