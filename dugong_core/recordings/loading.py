"""From paths to recordings, with no project."""

import hmac
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from dugong_core.errors import DugongError
from dugong_core.progress import Progress, silent
from dugong_core.recordings.finding import find_files
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.probe import (
    Candidate,
    NeedsAnswerError,
    Problem,
    checksum,
    digest,
    reader_of,
)
from dugong_core.recordings.recording import Recording

NO_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Loaded:
    """Recordings sorted by name, the files that gave none, and what was assumed."""

    recordings: tuple[Recording, ...]
    problems: tuple[Problem, ...]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Opened:
    """The recordings of one candidate, and the digest of its files."""

    candidate: Candidate
    digest: str
    recordings: list[Recording]
    notes: list[str] = field(default_factory=list)


def load_recordings(
    paths: Iterable[Path | str],
    *,
    options: ReadOptions = NO_OPTIONS,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Loaded:
    """Find, name and probe the recordings in files and folders."""
    found = find_files(paths, progress)
    opened, problems = open_all(found.files["video"], options, b"", progress, scheduler)
    recordings = [recording for item in opened for recording in item.recordings]
    return Loaded(tuple(sorted(recordings, key=lambda r: r.name)), (*found.problems, *problems))


def probe_file(path: Path, options: ReadOptions = NO_OPTIONS) -> list[Recording]:
    """The recordings in one trusted file, read in this process."""
    files = find_files([path]).files
    result = _open(next(iter(files.values()))[0], options, b"")
    if isinstance(result, Problem):
        raise DugongError(str(result))
    return result.recordings


def open_all(
    candidates: Sequence[Candidate],
    options: ReadOptions,
    salt: bytes,
    progress: Progress,
    scheduler: str | None,
) -> tuple[list[Opened], list[Problem]]:
    """Probe in workers, where a file that crashes its decoder harms no other."""
    from dugong_core.workers import TaskFailure, run_tasks

    task = partial(_open, options=options, salt=salt)
    results = dict(
        run_tasks(task, candidates, step="Reading files", progress=progress, scheduler=scheduler)
    )
    opened, problems = [], []
    for index, candidate in enumerate(candidates):
        result = results[index]
        if isinstance(result, TaskFailure):
            problems.append(Problem(candidate.path, f"It could not be read. {result.message}"))
        elif isinstance(result, Problem):
            problems.append(result)
        else:
            opened.append(result)
    return opened, problems


def _open(candidate: Candidate, options: ReadOptions, salt: bytes) -> Opened | Problem:
    try:
        if candidate.paths[0].stat().st_size == 0:
            return Problem(candidate.paths[0], "The file is empty. Copy or export it again.")
        parts = reader_of(candidate).probe(candidate, options)
        file_digest = digest(candidate.paths)
    except NeedsAnswerError as error:
        return Problem(candidate.path, str(error), error.needs)
    except DugongError as error:
        return Problem(candidate.path, str(error))
    except OSError as error:
        return Problem(candidate.path, f"It cannot be opened: {error.strerror or error}.")
    recordings = [
        Recording(
            name=f"{candidate.name}#{part.part}" if part.part else candidate.name,
            kind=part.kind,
            reader=candidate.reader,
            paths=part.paths or candidate.paths,
            checksum=checksum(file_digest, part.options),
            times=part.times,
            duration=part.duration,
            options=part.options,
            width=part.width,
            height=part.height,
            channels=part.channels,
            metadata=part.metadata,
            patient=part.patient_id
            and hmac.digest(salt, part.patient_id.encode(), "sha256").hex()[:12],
        )
        for part in parts
    ]
    return Opened(candidate, file_digest, recordings, [n for part in parts for n in part.notes])
