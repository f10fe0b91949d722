"""From paths to recordings, with no project: telling what each file is for, and opening it."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from dugong_core.errors import DugongError
from dugong_core.progress import Progress, silent
from dugong_core.recordings.finding import (
    FoundFiles,
    Matcher,
    find_files,
    format_of,
    natural_order,
    without_suffix,
)
from dugong_core.recordings.options import NO_OPTIONS, ReadOptions
from dugong_core.recordings.patient_ids import patient_code
from dugong_core.recordings.probe import (
    Candidate,
    Problem,
    attempt,
    checksum,
    file_digest,
    format_module,
    formats_holding,
    in_workers,
)
from dugong_core.recordings.recording import Recording, name_order

_TEXT_SAMPLE_BYTES = 4096
_FILE_NAME = re.compile(r"\w\.(mp4|mov|avi|mkv|mpe?g|wmv|dcm|nii|edf|csv|txt)\b", re.IGNORECASE)


# Only a look inside tells whether such a file is a recording, a part of one, or a table.
_LOOKED_INTO = ("dicom", "images", "table", "text")


@dataclass
class SortedFiles:
    """This holds the files that were found, sorted by what they are for.

    Attributes:
        tables: Metadata tables.
        beside: Transcripts, sensors and reports, each with the first file of its recording.
    """

    candidates: list[Candidate] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    beside: list[tuple[Candidate, Path | None]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def sort_files(
    found: FoundFiles,
    options: ReadOptions,
    progress: Progress,
    scheduler: str | None,
    earlier: Sequence[Candidate] = (),
    patient_column: str = "",
) -> SortedFiles:
    """Sort `found`. Its tables and companion files may also refer to `earlier` recordings.

    Args:
        patient_column: A heading that names patients, besides the usual ones.
    """
    files, result = found.files, SortedFiles(problems=[*found.problems])
    unsure = [file for name in _LOOKED_INTO for file in files[name]]
    if options.text_as:
        unsure = [file for file in unsure if file.file_format != "text"]
    task = partial(_look, patient_column=patient_column)
    looks, problems = in_workers(task, unsure, "Looking at files", progress, scheduler)
    result.problems += problems
    seen = defaultdict(list)
    for file, look in looks:
        seen["note" if file.file_format == "text" and look is None else file.file_format].append(
            (file, look)
        )
    if options.text_as:
        seen["note" if options.text_as == "note" else "text"] += [(f, {}) for f in files["text"]]

    skipped = [*found.skipped, *(file.path for file, series in seen["dicom"] if series is None)]
    pictures = [*_settled_by_suffix(found, "pictures"), *_dicom_series(seen["dicom"])]
    pictures += _image_series(seen["images"], pictures, found, skipped)
    prose = [replace(file, file_format="note") for file, _ in seen["note"]]
    tables = [
        (replace(file, file_format="table"), look) for file, look in seen["table"] + seen["text"]
    ]
    traces = _settled_by_suffix(found, "samples")
    everything = [*earlier, *pictures, *traces, *prose, *(file for file, _ in tables)]
    sensors = [*traces, *_sort_tables(tables, everything, result, options, patient_column)]

    videos = [*pictures, *(each for each in earlier if each.shows_pictures)]
    result.candidates += pictures
    for file, host in zip(sensors, _hosts(sensors, videos), strict=True):
        if host:
            result.beside.append((file, host))
        else:
            result.candidates.append(file)
    hosts = [*result.candidates, *(each for each in earlier if each.file_format != "note")]
    result.beside += zip(files["transcript"], _hosts(files["transcript"], hosts), strict=True)
    for file, host in zip(prose, _hosts(prose, hosts), strict=True):
        if host and not options.text_as:
            result.beside.append((file, host))
        elif options.text_as or file.path in found.named or not (pictures or sensors):
            result.candidates.append(file)
        else:
            skipped.append(file.path)
    if skipped:
        result.notes.append(
            f"Passed over what is not a recording: {listed(p.name for p in skipped)}."
        )
    result.candidates.sort(key=lambda each: (found.roots[each.root], each.name))
    return result


def _settled_by_suffix(found: FoundFiles, contents: str) -> list[Candidate]:
    """Return the files with these contents that are recordings with no need for a look inside."""
    names = (name for name in formats_holding(contents) if name not in _LOOKED_INTO)
    return [file for name in names for file in found.files[name]]


def listed(names: Iterable[str], most: int = 3) -> str:
    """Return the first few names.

    >>> listed("abcde")
    'a, b, c and 2 more'
    """
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if every[most:] else "")


def _hosts(files: Sequence[Candidate], recordings: Sequence[Candidate]) -> list[Path | None]:
    """For each file, the first file of the recording whose companion file it is.

    They share a stem, and a transcript's may end in a language: a.en.srt. They may lie in two
    folders, such as videos/ and captions/, unless that could pair one patient with another.
    """
    if not files:
        return []
    by_first = {str(each.paths[0]): each for each in recordings}
    matcher = Matcher((key, each.path) for key, each in by_first.items())
    namesakes = defaultdict(list)
    for file in files:
        namesakes[file.path.name.casefold()].append(file.path)

    def host_of(path: Path) -> Path | None:
        stems = [path.stem]
        if path.suffix.lower() in (".srt", ".vtt"):
            stems.append(re.sub(r"\.[a-zA-Z]{2,3}(-\w+)?$", "", path.stem))
        for stem in stems:
            if len(keys := matcher.find(stem, path.parent)) == 1:
                host = by_first[keys[0]]
                paired = _is_paired(path, host.path, namesakes[path.name.casefold()])
                return host.paths[0] if paired else None
        return None

    return [host_of(file.path) for file in files]


def _is_paired(companion: Path, recording: Path, namesakes: Sequence[Path]) -> bool:
    """Say whether a file lies nearer than its namesakes, and not in p2/ for a recording in p1/.

    >>> _is_paired(Path("p1/imu/a.csv"), Path("p1/video/a.mp4"), [Path("p2/imu/a.csv")])
    True
    >>> _is_paired(Path("p2/a.csv"), Path("p1/a.mp4"), [])
    False
    """
    if companion.parent == recording.parent:
        return True

    def apart(path: Path) -> set[str]:
        return set(path.parts[:-1]) ^ set(recording.parts[:-1])

    nearest = all(
        len(apart(companion)) < len(apart(other)) for other in namesakes if other != companion
    )
    return nearest and len({re.sub(r"\d+", "", part) for part in apart(companion)}) == len(
        apart(companion)
    )


def _look(file: Candidate, patient_column: str) -> Any:
    """Look inside a file for a DICOM series, an image's pages or a table's names.

    Prose gives None.
    """
    if file.file_format == "dicom":
        from dugong_core.recordings.formats.dicom import series_of

        return series_of(file.path)
    if file.file_format == "images":
        from dugong_core.recordings.formats.images import pages_in

        return pages_in(file.path) if file.path.suffix.lower() in (".tif", ".tiff") else 1
    if file.file_format == "text" and is_prose(file.path):
        return None
    from dugong_core.recordings.metadata import naming_columns

    return naming_columns(file.path, patient_column)


def is_prose(path: Path) -> bool:
    """Say whether a text is neither rows of numbers nor rows that name files."""
    with path.open("rb") as file:
        sample = file.read(_TEXT_SAMPLE_BYTES).decode("utf-8-sig", errors="replace")
    if "\0" in sample:
        raise DugongError("It is not UTF-8 text. Save it again with UTF-8 encoding.")
    lines = [line for line in sample.splitlines() if line.strip()]
    lower_half = lines[len(lines) // 2 :]
    cells = [cell for line in lower_half for cell in re.split(r"[\s,;|\"]+", line) if cell]
    numbers = sum(
        bool(re.fullmatch(r"[-+.\d][-+.:/\deETZ]*|nan|[ap]m", cell, re.I)) for cell in cells
    )
    naming = sum(bool(_FILE_NAME.search(line) and re.search("[\t;,]", line)) for line in lower_half)
    return len(lines) < 3 or not (numbers > 0.6 * len(cells) or naming == len(lower_half))


def _sort_tables(
    tables: list[tuple[Candidate, dict[str, list[str]]]],
    known: list[Candidate],
    result: SortedFiles,
    options: ReadOptions,
    patient_column: str,
) -> list[Candidate]:
    """Put metadata tables in `result`, and return the sensor tables."""
    if not any(columns for _, columns in tables):
        return [file for file, _ in tables]
    from dugong_core.recordings.metadata import purpose_of

    matcher, sensors = Matcher((each.name, each.path) for each in known), []
    is_timed = bool(options.sample_rate or options.time_column)
    for file, columns in tables:
        purpose = purpose_of(file.path, columns, matcher, patient_column, is_timed)
        if purpose == "sensor":
            sensors.append(file)
        elif purpose == "metadata":
            result.tables.append(file.path)
        else:
            result.notes.append(
                f"Passed over {file.name}: it looks like a table of labels, not one row a "
                "recording. To use them as expert labels, import it."
            )
    return sensors


def _dicom_series(files: list[tuple[Candidate, tuple[str, str] | None]]) -> list[Candidate]:
    groups = defaultdict(list)
    for file, series in files:
        if series is not None:
            key, number = series
            groups[file.path.parent, key or file.path, f"series{number}"].append(file)
    return _gathered(groups)


def _image_series(
    files: list[tuple[Candidate, int]],
    pictures: list[Candidate],
    found: FoundFiles,
    skipped: list[Path],
) -> list[Candidate]:
    """Group the images whose names differ in one number. A lone one in a folder is no recording."""
    taken = {without_suffix(str(each.path)) for each in pictures}
    groups = defaultdict(list)
    stacks, odd = [], []
    for file, pages in files:
        if pages > 1:
            stacks.append(file)
        elif without_suffix(str(file.path)) in taken:
            skipped.append(file.path)
        else:
            before, *after = re.split(r"[0-9]+(?=[^0-9]*$)", file.path.stem)
            groups[file.path.parent, (*after, file.path.suffix.lower()), before].append(file)
    for key in [key for key, members in groups.items() if len(members) == 1]:
        odd += groups.pop(key)
    for file in odd:
        pattern = re.split("[0-9]+", file.path.name)
        groups[file.path.parent, tuple(pattern), pattern[0]].append(file)
    for key, (first, *others) in list(groups.items()):
        if not others and first.path not in found.named:
            skipped.append(groups.pop(key)[0].path)
    return stacks + _gathered(groups)


def _gathered(groups: dict[tuple[Path, Any, str], list[Candidate]]) -> list[Candidate]:
    """Make each series a candidate, named after its folder, and if need be its title."""
    in_folder = Counter(folder for (folder, _, _), members in groups.items() if len(members) > 1)
    named: Counter[tuple[Path, str]] = Counter()
    candidates = []
    for key in sorted(groups, key=lambda key: natural_order(str(key))):
        (folder, _, title), members = key, groups[key]
        first = members[0]
        if len(members) > 1:
            below = first.name.rpartition("/")[0]
            name = below or first.root.name
            if in_folder[folder] > 1:
                name = f"{below}/{title.strip(' _-.') or 'frames'}".lstrip("/")
                named[folder, name] += 1
                name += f" ({named[folder, name]})" if named[folder, name] > 1 else ""
            paths = sorted((each.path for each in members), key=lambda p: natural_order(p.name))
            first = replace(first, name=name, paths=tuple(paths))
        candidates.append(first)
    return candidates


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
    file_format = format_of(path) or "video"
    if file_format == "text":
        file_format = "table" if options.text_as == "sensor" else "note"
    candidate = Candidate(path.name, file_format, (path,), path.parent)
    result = attempt(partial(open_candidate, options=options), candidate)
    if isinstance(result, Problem):
        raise DugongError(str(result))
    return list(result.parts.values())


def open_candidate(
    candidate: Candidate, options: ReadOptions, salt: bytes = b""
) -> OpenedCandidate:
    """Probe a candidate. `salt` goes into the code that stands for a patient's id."""
    probed = format_module(candidate).probe(candidate, options)
    digest = file_digest(candidate.paths)
    parts, notes = {}, []
    for part in probed:
        ending = f"#{part.part}" if part.part else ""
        notes += [(ending, note) for note in part.notes]
        parts[ending] = Recording(
            name=candidate.name + ending,
            kind=part.kind,
            file_format=candidate.file_format,
            paths=part.paths or candidate.paths,
            checksum=checksum(digest + ending, part.options),
            times=part.times,
            duration=part.duration,
            options=part.options,
            width=part.width,
            height=part.height,
            channels=part.channels,
            metadata=part.metadata,
            patient=patient_code(part.patient_id, salt) if part.patient_id else "",
            index=part.index,
        )
    return OpenedCandidate(digest, parts, notes)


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
