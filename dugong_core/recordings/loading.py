"""From paths to recordings, with no project."""

import hmac
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

from dugong_core.errors import DugongError
from dugong_core.progress import Progress, silent
from dugong_core.recordings.finding import find_files, format_of
from dugong_core.recordings.options import NO_OPTIONS, ReadOptions
from dugong_core.recordings.probe import (
    Candidate,
    Problem,
    attempt,
    checksum,
    digest,
    format_module,
    in_workers,
)
from dugong_core.recordings.recording import Recording, name_order
from dugong_core.recordings.sorting import listed, sort_files


@dataclass(frozen=True)
class LoadedRecordings:
    """This holds the recordings sorted by name, the files that gave none, and what was assumed."""

    recordings: tuple[Recording, ...]
    problems: tuple[Problem, ...]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class OpenedCandidate:
    """This holds one candidate's recordings, by the ending of their names, and (ending, note)
    pairs.
    """

    digest: str
    parts: dict[str, Recording]
    notes: list[tuple[str, str]]


def load_recordings(
    paths: Iterable[Path | str],
    *,
    options: ReadOptions = NO_OPTIONS,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> LoadedRecordings:
    """Find, name and probe the recordings in files and folders. Companion files are left out."""
    files = sort_files(find_files(paths, progress), options, progress, scheduler)
    task = partial(open_candidate, options=options)
    opened, problems = in_workers(task, files.candidates, "Reading files", progress, scheduler)
    recordings: list[Recording] = []
    taken: set[str] = set()
    notes = []
    for candidate, item in opened:
        name = free_name(candidate, taken)
        taken.add(name)
        recordings += [replace(part, name=name + ending) for ending, part in item.parts.items()]
        notes += [(name + ending, note) for ending, note in item.notes]
    return LoadedRecordings(
        tuple(sorted(recordings, key=name_order)),
        (*files.problems, *problems),
        (*files.notes, *merged_notes(notes)),
    )


def probe_file(path: Path, options: ReadOptions = NO_OPTIONS) -> list[Recording]:
    """Return the recordings in one trusted file, read in this process."""
    reader = format_of(path) or "video"
    if reader == "text":
        reader = "table" if options.text_as == "sensor" else "note"
    candidate = Candidate(path.name, reader, (path,), path.parent)
    result = attempt(partial(open_candidate, options=options), candidate)
    if isinstance(result, Problem):
        raise DugongError(str(result))
    return list(result.parts.values())


def open_candidate(
    candidate: Candidate, options: ReadOptions, salt: bytes = b""
) -> OpenedCandidate:
    """Probe a candidate. `salt` goes into the code that stands for a patient's id."""
    probed = format_module(candidate).probe(candidate, options)
    file_digest = digest(candidate.paths)
    parts, notes = {}, []
    for part in probed:
        ending = f"#{part.part}" if part.part else ""
        notes += [(ending, note) for note in part.notes]
        parts[ending] = Recording(
            name=candidate.name + ending,
            kind=part.kind,
            reader=candidate.reader,
            paths=part.paths or candidate.paths,
            checksum=checksum(file_digest + ending, part.options),
            times=part.times,
            duration=part.duration,
            options=part.options,
            width=part.width,
            height=part.height,
            channels=part.channels,
            metadata=part.metadata,
            patient=patient_code(part.patient_id, salt) if part.patient_id else "",
        )
    return OpenedCandidate(file_digest, parts, notes)


def patient_code(patient_id: str, salt: bytes) -> str:
    """Return what stands for the patient's id in a file."""
    return hmac.digest(salt, patient_id.encode(), "sha256").hex()[:12]


def free_name(candidate: Candidate, taken: Container[str]) -> str:
    """Return the candidate's name, with as many folders in front as it takes to be its own."""

    def names() -> Iterator[str]:
        folders = candidate.root.parts[1:]
        if len(candidate.paths) > 1 and candidate.name == candidate.root.name:
            folders = folders[:-1]
        for depth in range(min(len(folders), 2) + 1):
            yield "/".join((*folders[len(folders) - depth :], candidate.name))
        yield from (f"{candidate.name} ({number})" for number in count(2))

    return next(name for name in names() if name not in taken)


def merged_notes(notes: Iterable[tuple[str, str]]) -> list[str]:
    """Write one line for each distinct note, after the names of the recordings that it is about."""
    names = defaultdict(list)
    for name, note in notes:
        names[note].append(name)
    return [f"{listed(own)}: {note}" for note, own in names.items()]
