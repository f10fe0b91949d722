"""Finding the recording that a table's cell, or a companion file's name, refers to."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from dugong_core.recordings.finding import without_suffix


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
