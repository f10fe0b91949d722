"""Finding recordings, companion files and tables by their names alone."""

import json
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dugong_core.errors import DugongError
from dugong_core.progress import Progress, silent
from dugong_core.recordings.probe import FILE_FORMATS, Candidate, Problem

MANIFEST = "manifest.json"
_FORMAT_OF = {
    suffix: name for name, known in FILE_FORMATS.items() for suffix in known.suffixes.split()
}
_PAPERWORK = re.compile(
    r"(readme|licen[cs]e|copying|notice|changelog|citation|(sha\d+|md5)sums)([_ -]\w+)?"
    r"(\.(txt|md|rst|cff|pdf|html))?|dicomdir|thumbs\.db|desktop\.ini|~\$.*",
    re.IGNORECASE,
)
_PROJECT_FILES = ("cache", "sources", "models", "exports", "dugong.toml", "project.sqlite")
_SYSTEM_FOLDERS = {"__MACOSX", "__pycache__", "$RECYCLE.BIN", "System Volume Information"}


@dataclass
class FoundFiles:
    """This holds what a search for files turned up.

    Attributes:
        files: By format (a key of `FILE_FORMATS`), one candidate a file.
        roots: The candidates' roots, in the order in which they were given.
        named: Files that were given themselves, and not through a folder.
        skipped: Files of no format that Dugong reads.
    """

    files: dict[str, list[Candidate]] = field(default_factory=lambda: defaultdict(list))
    roots: dict[Path, int] = field(default_factory=dict)
    named: set[Path] = field(default_factory=set)
    skipped: list[Path] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def find_files(
    paths: Iterable[Path | str], progress: Progress = silent, home: Path | None = None
) -> FoundFiles:
    """Search files and folders. A file that is reached twice counts once.

    Args:
        home: A folder that is the root of any single file given from within it.
    """
    found, seen = FoundFiles(), set()
    for given in existing(paths):
        is_folder = given.is_dir()
        root = given if is_folder else home if home and home in given.parents else given.parent
        found.roots.setdefault(root, len(found.roots))
        if not is_folder:
            found.named.add(given)
        for path in _walk(given, found.problems) if is_folder else [given]:
            if path in seen:
                continue
            seen.add(path)
            if len(seen) % 200 == 0:
                progress(f"Looking for recordings ({len(seen):,} files)", 0, 1)
            if not is_folder and path.name.upper() == "DICOMDIR":
                message = "It is only an index of DICOM files. Add the folder that it is in."
                found.problems.append(Problem(path, message))
            elif format_name := format_of(path):
                name = "/".join(path.parts[len(root.parts) :]).encode(errors="replace").decode()
                found.files[format_name].append(Candidate(name, format_name, (path,), root))
            elif is_folder:
                found.skipped.append(path)
            else:
                message = "It is not a video, DICOM, NIfTI, image, sensor or text file."
                found.problems.append(Problem(path, message))
    return found


def find_transcripts(found: FoundFiles) -> None:
    """Add the transcripts that lie beside files that were given one by one."""
    stems = {without_suffix(str(path)) for path in found.named if format_of(path) != "transcript"}
    known = {file.path for file in found.files["transcript"]}
    for folder in {path.parent for path in found.named}:
        for path in sorted([*folder.glob("*.[sS][rR][tT]"), *folder.glob("*.[vV][tT][tT]")]):
            stem = path.with_suffix("")
            if path not in known and stems & {str(stem), str(stem.with_suffix(""))}:
                found.files["transcript"].append(
                    Candidate(path.name, "transcript", (path,), folder)
                )


def existing(paths: Iterable[Path | str]) -> list[Path]:
    """Check that these paths exist, and make them absolute. A link to a file keeps its own name."""
    absolute = []
    for given in paths:
        path = Path(os.path.expanduser(given))  # noqa: PTH111 - leaves an unknown ~name as it is
        if not os.path.exists(path):  # noqa: PTH110 - never raises
            raise DugongError(f"There is no file or folder at {path}. Check the path.")
        absolute.append(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)
    return absolute


def format_of(path: Path) -> str | None:
    suffix = ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()
    if suffix in _FORMAT_OF:
        return _FORMAT_OF[suffix]
    try:
        with path.open("rb") as file:
            return "dicom" if file.read(132)[128:] == b"DICM" else None
    except OSError:
        return None


def is_clutter(name: str) -> bool:
    """Say whether a path below a folder is hidden, or paperwork such as a README.

    >>> is_clutter("scans/.DS_Store"), is_clutter("scans/DICOMDIR"), is_clutter("notice.mp4")
    (True, True, False)
    """
    parts = name.split("/")
    hidden = any(part.startswith(".") or part in _SYSTEM_FOLDERS for part in parts)
    return hidden or bool(_PAPERWORK.fullmatch(parts[-1]))


def without_suffix(name: str) -> str:
    """Drop a suffix, if it is one that Dugong reads.

    >>> without_suffix("a.nii.gz"), without_suffix("1.2.840")
    ('a', '1.2.840')
    """
    dot = len(name) - 7 if name.lower().endswith(".nii.gz") else name.rfind(".")
    return name[:dot] if dot > 0 and name[dot:].lower() in _FORMAT_OF else name


def natural_order(text: str) -> list[str | int]:
    """Return a sort key that puts 2 before 10.

    >>> sorted(["f10.png", "f2.png"], key=natural_order)
    ['f2.png', 'f10.png']
    """
    pieces = re.split(r"([0-9]+)", text.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _walk(top: Path, problems: list[Problem]) -> Iterator[Path]:
    """Yield the files below a folder, but not hidden ones, paperwork, or what Dugong wrote."""
    visited, waiting = set(), [top]
    while waiting:
        folder = waiting.pop()
        if (real := folder.resolve()) in visited:
            continue
        visited.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            problems.append(Problem(folder, f"The folder cannot be opened: {error.strerror}."))
            continue
        is_project = any(entry.name == "dugong.toml" for entry in entries)
        if is_project and folder != top:
            continue
        own = {*_PROJECT_FILES} if is_project else set()
        if any(entry.name == MANIFEST for entry in entries):
            own |= _exported(folder / MANIFEST)
        for entry in entries:
            is_folder = entry.is_dir()
            if entry.name in own or is_clutter(entry.name + "/" * is_folder):
                continue
            if is_folder:
                waiting.append(folder / entry.name)
            elif entry.is_file():
                yield folder / entry.name
            elif entry.is_symlink():
                problems.append(Problem(folder / entry.name, "It is a link that leads nowhere."))


def _exported(manifest: Path) -> set[str]:
    """List what an export put into this folder, whose captions must not be read as transcripts."""
    try:
        record = json.loads(manifest.read_bytes())
        if "dugong-core" in record["versions"]:
            return {MANIFEST, *(file.partition("/")[0] for file in record["files"])}
    except (OSError, ValueError, LookupError, TypeError):
        pass  # Another program's manifest.
    return set()


class Matcher:
    """A matcher matches by path, name, file name or stem, whatever the letter case or kind of
    slash.

    >>> matcher = Matcher([("day1/A.mp4", Path("/x/day1/A.mp4")), ("007.mp4", Path("/x/007.mp4"))])
    >>> matcher.find("a"), matcher.find("7"), matcher.find("day2/a.mp4")
    (['day1/A.mp4'], ['007.mp4'], [])
    """

    def __init__(self, recordings: Iterable[tuple[str, Path]]) -> None:
        self._spellings = {name: (_plain(name), _plain(str(path))) for name, path in recordings}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for name, (plain_name, path) in self._spellings.items():
            endings = _endings(plain_name)
            self._by_name[endings[0]].append(name)
            for ending in {*endings, *_endings(path)}:
                self._by_ending[ending].append(name)

    def find(self, cell: str, near: Path | None = None) -> list[str]:
        """Return the names that fit best. More than one means that the cell is ambiguous.

        Args:
            near: The folder of the file that holds the cell. What lies there is preferred.
        """
        wanted, folder = _plain(cell), _plain(str(near or ""))
        endings = _endings(wanted)
        right_there = near and self._by_ending.get(f"{folder}/{endings[0]}")
        fitting = right_there or [
            *self._by_ending.get(endings[0], ()),
            *(name for ending in endings for name in self._by_name.get(ending, ())),
        ]
        ranked = defaultdict(list)
        for name in dict.fromkeys(fitting):
            ranked[*_rank(wanted, folder, *self._spellings[name]), name == cell].append(name)
        return ranked[max(ranked)] if ranked else []

    def find_all(self, cells: Iterable[str], near: Path | None = None) -> dict[str, list[str]]:
        """Do `find` for a whole column, whose other cells can show that a loose match is wrong.

        >>> matcher = Matcher([("a.mp4", Path("/north/a.mp4")), ("b.mp4", Path("/north/b.mp4"))])
        >>> matcher.find_all(["south/a.mp4", "north/b.mp4", "b.avi"])
        {'south/a.mp4': [], 'north/b.mp4': ['b.mp4'], 'b.avi': []}
        """
        found = {cell: self.find(cell, near) for cell in dict.fromkeys(cells)}
        single = {_plain(cell): names[0] for cell, names in found.items() if len(names) == 1}
        claims, folders = Counter(single.values()), set(map(_folder, single))

        def means_another(wanted: str, name: str) -> bool:
            own = self._spellings[name]
            elsewhere = _folder(wanted) not in ("", *map(_folder, own))
            respelt = _file(wanted) not in map(_file, (*own, *map(without_suffix, own)))
            contested = claims[name] > 1
            return (respelt and contested) or (
                elsewhere and (contested or _folder(own[1]) in folders)
            )

        wrong = {wanted for wanted, name in single.items() if means_another(wanted, name)}
        return {cell: [] if _plain(cell) in wrong else names for cell, names in found.items()}


def shared_ending(one: Sequence[str], other: Sequence[str]) -> int:
    """Return how many parts two paths have in common at their ends."""
    pairs = list(zip(reversed(one), reversed(other), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))


def _rank(wanted: str, folder: str, name: str, path: str) -> tuple[int, ...]:
    bare, bare_name, bare_path = map(without_suffix, (wanted, name, path))
    return (
        bare_path in (bare, f"{folder}/{bare}"),
        bool(folder) and path.startswith(f"{folder}/"),
        _file(wanted) in (_file(name), _file(path)),
        bare == bare_name,
        shared_ending(bare.split("/"), bare_path.split("/")),
    )


def _file(path: str) -> str:
    return path.rpartition("/")[2]


def _folder(path: str) -> str:
    return _file(path.rpartition("/")[0])


def _plain(text: str) -> str:
    path = unicodedata.normalize("NFC", text).strip().casefold()
    return path.replace("\\", "/").removeprefix("./").rstrip("/")


def _endings(path: str) -> list[str]:
    """Return the spellings under which a path may appear in a cell: with no suffix, or no leading
    zeros.

    >>> _endings("x/y/007.mp4")
    ['x/y/7', 'y/7', '7']
    """
    *folders, file = path.split("/")
    parts = [*folders, re.sub(r"^0+(?=\d+$)", "", without_suffix(file))]
    return ["/".join(parts[at:]) for at in range(len(parts))]
