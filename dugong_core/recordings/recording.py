"""What Dugong knows about a recording without opening its files."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Kind = Literal["video", "sensor", "note"]


class Span(NamedTuple):
    """Frames `[start, stop)` of one recording."""

    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Recording:
    """One sequence of frames: a video or cine loop, a sensor trace or a note.

    Attributes:
        name: The file's path below the folder that was added. It never changes.
        reader: Which reader opens `paths`.
        options: What that reader needs besides the files, such as a slice or a time column.
        checksum: Of the files' bytes and `options`, so it changes whenever the frames do.
        times: (frames,) seconds at which each frame starts, counted from the first.
        duration: Seconds at which the last frame ends.
        width, height: Of the upright picture with square pixels; 0 where there is none.
        metadata: From the file's own tags and the user's table.
        patient: Groups recordings for splits. Empty where unknown.
    """

    name: str
    kind: Kind
    reader: str
    paths: tuple[Path, ...]
    checksum: str
    times: NDArray[np.float64] = field(repr=False)
    duration: float
    options: Mapping[str, Any] = field(default_factory=dict)
    width: int = 0
    height: int = 0
    channels: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    patient: str = ""

    @property
    def id(self) -> str:
        """Stands for the recording in addresses, where its name would be unsafe."""
        return hashlib.blake2b(self.name.encode(), digest_size=8).hexdigest()

    @property
    def frames(self) -> int:
        return len(self.times)

    @property
    def frame_rate(self) -> float:
        """Mean frames a second."""
        return self.frames / self.duration

    @property
    def group(self) -> str:
        """The patient, or the recording itself where the patient is unknown."""
        return self.patient or self.name
