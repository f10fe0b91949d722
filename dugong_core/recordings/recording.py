"""What Dugong knows about a recording, and the pictures, samples and words that it holds."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.cells import loose
from dugong_core.recordings.long_arrays import Rows

Kind = Literal["video", "sensor", "note"]
Pixels = NDArray[np.uint8]
_loose = lru_cache(4096)(loose)  # An empty cell is looked for among all of a wide table's columns.


class Span(NamedTuple):
    """A span is frames `[start, stop)` of one recording."""

    start: int
    stop: int


class Metadata(dict[str, Any]):
    """Metadata holds values by column, whatever the letter case or spacing of the column's name.

    >>> Metadata({"Heart rate": 70})["heart_rate"]
    70
    """

    def __missing__(self, column: str) -> Any:
        wanted = _loose(str(column))
        for known, value in self.items():
            if _loose(known) == wanted:
                return value
        raise KeyError(column)

    def __contains__(self, column: object) -> bool:
        return isinstance(column, str) and self.get(column) is not None

    def get(self, column: str, default: Any = None) -> Any:
        try:
            return self[column]
        except KeyError:
            return default


@dataclass(frozen=True)
class CompanionFile:
    """A companion file is a transcript or a sensor table that goes with a recording.

    Attributes:
        checksum: Of the file's bytes, `offset` and `options`.
        offset: The recording's time, in seconds, of a transcript's 0 or a sensor's first row.
        options: How a sensor table is read.
    """

    path: Path
    checksum: str
    offset: float = 0.0
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Recording:
    """A recording is one sequence of frames: a video or cine loop, a sensor trace or a note.

    Attributes:
        name: The file's path below the folder that was added.
        file_format: The files' format, as a key of `FILE_FORMATS`.
        options: What that format needs besides the files, such as a slice or a time column.
        checksum: Of the files' bytes and `options`, so it changes whenever the frames do.
        times: (frames,) seconds at which each frame starts, counted from the first.
        duration: Seconds at which the last frame ends.
        width, height: Of the upright picture with square pixels; 0 where there is none.
        metadata: What rules may read, from the file's tags and name and the user's tables. Empty
            cells are left out.
        patient_fields: The columns of `metadata` that came from a table with one row a patient.
        patient: Groups recordings for splits. Empty where unknown.
        identity: The files' digest, the slice, and which copy of them it is in its project.
            Labels, splits and codes hang on it. Empty outside a project.
        index: How the format finds a frame in the file, in a form of its own. Empty where the file
            must be read from its start, and None where that was never looked into.
        file_size: The bytes that its one file had when last read in; 0 where that is not known.
    """

    name: str
    kind: Kind
    file_format: str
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
    transcript: CompanionFile | None = None
    companion_sensor: CompanionFile | None = None
    identity: str = ""
    patient_fields: frozenset[str] = frozenset()
    index: bytes | None = field(default=None, repr=False)
    file_size: int = 0

    @cached_property
    def id(self) -> str:
        """The id stands for the recording in addresses, and for no other that takes its name."""
        return hashlib.blake2b((self.name + self.identity).encode(), digest_size=8).hexdigest()

    @property
    def frames(self) -> int:
        return len(self.times)

    @property
    def frame_rate(self) -> float:
        """Return mean frames a second."""
        return self.frames / self.duration

    @cached_property
    def group(self) -> str:
        """Return the patient, or failing that the recording, with its scan's other slices."""
        if self.patient or self.file_format not in ("dicom", "nifti"):
            return self.patient or self.name
        scan, mark, number = self.name.rpartition("#")
        as_on_disk = self.name.rpartition("/")[2] in self.paths[0].parts
        return scan if mark and number.isdecimal() and not as_on_disk else self.name

    def frame_at(self, seconds: float) -> int:
        """Return the frame on show at a time; the first or last for a time outside it."""
        return max(int(np.searchsorted(self.times, seconds + 1e-9, side="right")) - 1, 0)

    def seconds(self, span: tuple[int, int]) -> tuple[float, float]:
        """Return when a span's first frame starts and its last one ends."""
        return self._edge_time(span[0]), self._edge_time(span[1])

    def span_at(self, start_s: float, stop_s: float) -> Span:
        """Return the frames that lie mostly between two times; the inverse of `seconds`.

        Each time moves to the nearest boundary between frames, so times that were rounded to a
        millisecond still give the same frames. An interval shorter than a frame gets the frame
        that it lies in, and one outside the recording is empty.
        """
        start, stop = self._nearest_edge(start_s), self._nearest_edge(stop_s)
        middle = (start_s + stop_s) / 2
        if start == stop and start_s < stop_s and 0 <= middle < self.duration:
            start = self.frame_at(middle)
            stop = start + 1
        return Span(start, max(start, stop))

    def _edge_time(self, edge: int) -> float:
        return float(self.times[edge]) if edge < self.frames else self.duration

    def _nearest_edge(self, seconds: float) -> int:
        frame = self.frame_at(seconds)
        start_s, stop_s = self.seconds((frame, frame + 1))
        return frame + int(seconds - start_s > stop_s - seconds)


def content_key(digest: str, ending: str, details: Mapping[str, Any]) -> str:
    """Return the part of an identity that says which frames of which bytes are meant.

    Projects store it, so it must never change.

    Args:
        ending: The slice, such as "#2", or "".
        details: As stored, with the order of files ("places") and of frames (option "indices").
    """
    order = [details.get("places"), details["options"].get("indices")]
    picked = f"@{hashlib.sha256(json.dumps(order).encode()).hexdigest()[:16]}" if any(order) else ""
    return digest + ending + picked


def name_order(recording: Recording) -> str:
    """Return a key that sorts recordings by name, and the slices of one scan by number."""
    scan, mark, number = recording.name.rpartition("#")
    return f"{scan}#{number:0>9}" if mark and number.isdecimal() else recording.name


def duration_text(seconds: float) -> str:
    """Return a length of time as people say it.

    >>> duration_text(4.25), duration_text(1140), duration_text(36000)
    ('4.2 s', '19.0 min', '10.0 h')
    """
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a contiguous view that cannot be written, since all sources share it."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def shrink(plane: Pixels, size: int) -> Pixels:
    """Scale a picture to (size, size), by averaging up to 64 of its pixels for each new one."""
    import cv2

    step = min(plane.shape[:2]) / size
    sampled = size * (4 if step >= 16 else 2 if step >= 4 else 1)
    small: Any = cv2.resize(plane, (sampled, sampled))
    while len(small) > size:  # Halving is the one average that OpenCV takes quickly.
        small = cv2.resize(small, None, None, 0.5, 0.5, cv2.INTER_AREA)
    return small


class DecoderFrame(NamedTuple):
    """This is a picture as a video decoder gave it, and what turns its planes upright."""

    frame: Any
    upright: Callable[[Any], Pixels]


class Picture:
    """A picture is one upright frame with square pixels. Each form is made when first asked for.

    A format gives at least one of `pixels` and `gray`, and the other follows from it. It gives
    `small_plane` and `resized` if it can make a smaller picture without them.

    Attributes:
        native: The decoder's own frame, where the format is a video.
        is_damaged: The frame could not be decoded whole. Where none of it could, this is the
            picture of the frame before.
    """

    def __init__(
        self,
        *,
        pixels: Callable[[], Pixels] | None = None,
        gray: Callable[[], Pixels] | None = None,
        values: Callable[[], NDArray[Any]] | None = None,
        small_plane: Callable[[int, int], Pixels | None] | None = None,
        resized: Callable[[int, int], Pixels | None] | None = None,
        native: DecoderFrame | None = None,
        is_damaged: bool = False,
    ) -> None:
        self._pixels, self._gray, self._values = pixels, gray, values
        self._small_plane, self._resized = small_plane, resized
        self.native, self.is_damaged = native, is_damaged

    def resized(self, width: int, height: int) -> Pixels:
        """Return red, green and blue at another size, by averaging; (height, width, 3)."""
        if self._resized and (small := self._resized(width, height)) is not None:
            return read_only(small)
        import cv2

        return read_only(cv2.resize(self.pixels, (width, height), interpolation=cv2.INTER_AREA))

    def small_plane(self, plane: int, size: int) -> Pixels:
        """Return brightness (plane 0), blueness (1) or redness (2), as in JPEG, (size, size)."""
        if self._small_plane and (small := self._small_plane(plane, size)) is not None:
            return small
        if plane == 0:
            return shrink(self.gray, size)
        if not self._pixels:
            return np.full((size, size), 128, np.uint8)
        import cv2

        planes: Any = cv2.cvtColor(shrink(self.pixels, size), cv2.COLOR_RGB2YCrCb)
        return planes[..., 3 - plane]

    @cached_property
    def pixels(self) -> Pixels:
        """Return red, green and blue, 0 to 255; (height, width, 3)."""
        if self._pixels:
            return read_only(self._pixels())
        import cv2

        return read_only(cv2.cvtColor(self.gray, cv2.COLOR_GRAY2RGB))

    @cached_property
    def gray(self) -> Pixels:
        """Return brightness, 0 to 255; (height, width)."""
        if self._gray:
            return read_only(self._gray())
        import cv2

        return read_only(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY))

    @cached_property
    def values(self) -> NDArray[np.float32]:
        """Return the scanner's own numbers, or `gray` where the file has no others; (height,
        width).
        """
        values = self._values() if self._values else self.gray
        return read_only(values.astype(np.float32, copy=False))


@dataclass(frozen=True, eq=False)
class Samples:
    """The samples hold a sensor's readings. Those of a long recording stay on disk until sliced.

    Attributes:
        times: (samples,) seconds on the recording's clock.
        values: (samples, channels), NaN where a cell is empty.
        rate: Samples a second, outside gaps.
        bounds: (frames + 1,) frame i is rows `bounds[i]:bounds[i + 1]`. A frame in a gap has no
            rows, and is missing input.
    """

    times: Rows
    values: Rows
    channels: tuple[str, ...]
    rate: float
    bounds: NDArray[np.intp]


class Token(NamedTuple):
    """A token is a word, number or punctuation mark: characters `[start, stop)` of its note."""

    text: str
    start: int
    stop: int


class Note(NamedTuple):
    """A note is a text whose frames are its tokens."""

    text: str
    tokens: tuple[Token, ...]


class Cue(NamedTuple):
    """A cue is one caption of a transcript, and the frames during which it shows."""

    span: Span
    text: str
    start_s: float
    stop_s: float
