"""Finding the recording that a table's cell, or a side file's name, refers to."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from dugong_core.recordings.finding import without_suffix


class Matcher:
    """Matches by path, name, file name or stem, whatever the letter case or kind of slash.

    >>> matcher = Matcher([("day1/A.mp4", Path("/x/day1/A.mp4")), ("007.mp4", Path("/x/007.mp4"))])
    >>> matcher.find("a"), matcher.find("7"), matcher.find("day2/a.mp4")
    (['day1/A.mp4'], ['007.mp4'], [])
    """

    def __init__(self, recordings: Iterable[tuple[str, Path]]) -> None:
        self._by_stem: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
        for name, path in recordings:
            plain_name, plain_path = _plain(name), _plain(str(path))
            for stem in {_stem(plain_name), _stem(plain_path)}:
                self._by_stem[stem].append((name, plain_name, plain_path))

    def find(self, cell: str, near: Path | None = None) -> list[str]:
        """The names that fit best. More than one means that the cell is ambiguous.

        Args:
            near: The folder of the file that holds the cell. What lies there is preferred.
        """
        wanted, folder = _plain(cell), _plain(str(near or ""))
        ranked = defaultdict(list)
        for name, plain_name, path in self._by_stem.get(_stem(wanted), ()):
            if rank := _rank(wanted, folder, plain_name, path):
                ranked[rank].append(name)
        return ranked[max(ranked)] if ranked else []


def _rank(wanted: str, folder: str, name: str, path: str) -> tuple[bool, ...] | None:
    bare, bare_name, bare_path = map(without_suffix, (wanted, name, path))
    agrees = (
        "/" not in bare
        or f"/{bare_path}".endswith(f"/{bare.lstrip('/')}")
        or f"/{bare}".endswith(f"/{bare_name}")
    )
    if not agrees:
        return None
    return (
        bare_path in (bare, f"{folder}/{bare}"),
        bool(folder) and path.startswith(f"{folder}/"),
        bare == bare_name,
        f"/{path}".endswith(f"/{wanted}"),
        bare.rpartition("/")[2] == bare_path.rpartition("/")[2],
    )


def _plain(text: str) -> str:
    path = unicodedata.normalize("NFC", text).strip().casefold().replace(os.sep, "/")
    return path.replace("\\", "/").removeprefix("./").rstrip("/")


def _stem(path: str) -> str:
    """Spreadsheets drop the zeros in front of a name that is all digits."""
    return re.sub(r"^0+(?=\d+$)", "", without_suffix(path.rpartition("/")[2]))
