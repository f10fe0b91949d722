"""The file formats, and what passes between the search for files and each format's code.

A format is a module with `probe(candidate, options) -> list[ProbedRecording]`, and one function
that reads: `frames`, `samples` or `note`. One that holds pictures also has `seek_points`. One that
holds samples also has `read_trace`, which reads a sensor file that goes with another recording.
"""

import hashlib
import importlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.progress import Progress
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.recording import Kind, Recording
from dugong_core.workers import TaskFailure, run_tasks

Result = TypeVar("Result")
Need = Literal["frame_rate", "sensor_layout"]
CHANGED = "Its file has changed since it was added. Add it again to take in the change."
MAX_FRAMES = 10_000_000
MAX_SIDE = 8192
MAX_SLICES = 2048
MAX_VOLUME_BYTES = 8 * 2**30
MAX_TABLE_BYTES = 4 * 2**30
MAX_TEXT_BYTES = 20 * 2**20
MAX_LABEL_VALUES = 50


class FileFormat(NamedTuple):
    """A format has a `title` for users, says what its files hold, and is known by `suffixes`."""

    title: str
    holds: Literal["pictures", "samples", "words"]
    suffixes: str


# Each key names a module in formats/, except for two. A "text" file turns out to be a table or a
# note, and a "transcript" only ever goes with another recording.
FILE_FORMATS = {
    "video": FileFormat(
        "Video",
        "pictures",
        ".mp4 .m4v .mov .avi .mkv .webm .mpg .mpeg .m2v .vob .ts .mts .m2ts .wmv .asf .gif "
        ".flv .ogv .3gp .mxf .dv .h264 .h265 .hevc",
    ),
    "dicom": FileFormat("DICOM", "pictures", ".dcm .dicom .ima"),
    "nifti": FileFormat("NIfTI", "pictures", ".nii .nii.gz"),
    "images": FileFormat("Images", "pictures", ".png .jpg .jpeg .bmp .tif .tiff .webp"),
    "edf": FileFormat("EDF", "samples", ".edf .bdf"),
    "table": FileFormat("Sensor", "samples", ".csv .tsv .xlsx .parquet"),
    "note": FileFormat("Note", "words", ""),
    "text": FileFormat("Text", "words", ".txt"),
    "transcript": FileFormat("Transcript", "words", ".srt .vtt"),
}


def formats_holding(contents: str) -> list[str]:
    """Name the formats whose files hold "pictures", "samples" or "words"."""
    return [name for name, known in FILE_FORMATS.items() if known.holds == contents]


class NeedsAnswerError(DugongError):
    """The file is sound, but cannot be read until the user gives an option."""

    def __init__(self, message: str, needs: Need) -> None:
        super().__init__(message)
        self.needs = needs


@dataclass(frozen=True)
class Problem:
    """A problem names a file that was not loaded, why, and which question would settle it."""

    path: Path
    message: str
    needs: Need | None = None

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


@dataclass(frozen=True)
class Candidate:
    """A candidate is the files that will make one recording, or one for each slice.

    Attributes:
        name: The path below `root`.
        root: The folder that was added, or the folder of a file that was added alone.
    """

    name: str
    file_format: str
    paths: tuple[Path, ...]
    root: Path

    @property
    def path(self) -> Path:
        """Return the file, or the folder of several, to name in a message."""
        return self.paths[0] if len(self.paths) == 1 else self.paths[0].parent

    @property
    def shows_pictures(self) -> bool:
        return self.file_format in formats_holding("pictures")


@dataclass(frozen=True)
class ProbedRecording:
    """This holds what a format's code found out about one recording; see `Recording`.

    Attributes:
        part: Tells the slices of one volume apart, and ends the name.
        paths: In time order, where they differ from the candidate's.
        patient_id: As in the file. It leaves the worker only as a salted code.
        notes: What was assumed or noticed, for the user.
    """

    kind: Kind
    times: NDArray[np.float64]
    duration: float
    width: int = 0
    height: int = 0
    channels: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)
    part: str = ""
    paths: tuple[Path, ...] = ()
    patient_id: str = ""
    notes: tuple[str, ...] = ()
    index: bytes | None = None


def format_module(item: Recording | Candidate) -> ModuleType:
    """Import a format's module only now, so that a worker loads no library that it can spare."""
    if item.file_format not in FILE_FORMATS:
        raise DugongError(f"{item.name} has a format that this version lacks. Update Dugong.")
    return importlib.import_module(f"dugong_core.recordings.formats.{item.file_format}")


def in_workers(
    function: Callable[[Candidate], Result],
    candidates: Sequence[Candidate],
    step: str,
    progress: Progress,
    scheduler: str | None,
) -> tuple[list[tuple[Candidate, Result]], list[Problem]]:
    """Open files in workers, where one that crashes its decoder harms no other."""
    task = partial(attempt, function)
    results = dict(run_tasks(task, candidates, step=step, progress=progress, scheduler=scheduler))
    done, problems = [], []
    for index, candidate in enumerate(candidates):
        result = results[index]
        if isinstance(result, TaskFailure):
            message = f"It could not be read ({result.message}). Copy or export it again."
            problems.append(Problem(candidate.path, message))
        elif isinstance(result, Problem):
            problems.append(result)
        else:
            done.append((candidate, result))
    return done, problems


def attempt(function: Callable[[Candidate], Result], candidate: Candidate) -> Result | Problem:
    try:
        if candidate.paths[0].stat().st_size == 0:
            return Problem(candidate.paths[0], "The file is empty. Copy or export it again.")
        return function(candidate)
    except NeedsAnswerError as error:
        return Problem(candidate.path, str(error), error.needs)
    except DugongError as error:
        return Problem(candidate.path, str(error))
    except OSError as error:
        return Problem(candidate.path, f"It cannot be opened: {error.strerror or error}.")


def file_digest(paths: Iterable[Path]) -> str:
    """Return a digest of the files' bytes. For one file it is the SHA-256 that other tools give."""
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def checksum(file_digest: str, options: Mapping[str, Any]) -> str:
    """Return a digest of some files and of the way in which they are read."""
    if not options:
        return file_digest
    return hashlib.sha256(json.dumps([file_digest, options], sort_keys=True).encode()).hexdigest()


def timing(starts: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
    """Count two or more times from the first, and add an end one usual step after the last."""
    times = starts - starts[0]
    return times, float(times[-1] + np.median(np.diff(times)))


def stated_timing(frames: int, options: ReadOptions) -> tuple[NDArray[np.float64], float]:
    """Return times for pictures whose files hold none. A single picture lasts a second."""
    rate = 1.0 if frames == 1 else options.frame_rate
    if rate is None:
        raise NeedsAnswerError(
            f"It has {frames:,} pictures but does not say how fast they were taken.",
            "frame_rate",
        )
    return np.arange(frames) / rate, frames / rate


def check_frames(frames: float) -> None:
    if frames > MAX_FRAMES:
        raise DugongError(
            f"It has {frames:,.0f} frames, and the limit is {MAX_FRAMES:,}. "
            "Split it into shorter recordings."
        )


def check_slices(slices: int) -> None:
    if slices > MAX_SLICES:
        raise DugongError(
            f"It has {slices:,} slices, and the limit is {MAX_SLICES:,}. Check the order of its "
            "axes, or save fewer slices."
        )


def check_picture(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise DugongError(
            f"Its pictures are {width:,} × {height:,} pixels, and the limit is {MAX_SIDE:,} a "
            "side. Save it at a smaller size."
        )


def check_bytes(size: float, limit: int) -> None:
    if size > limit:
        raise DugongError(
            f"It holds {size / 2**20:,.0f} MB, and the limit for this kind of file is "
            f"{limit / 2**20:,.0f} MB. Split it into shorter recordings."
        )
