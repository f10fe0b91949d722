"""Files that arrive through the browser, kept in the project's recordings folder."""

import re
import shutil
from collections.abc import Callable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

from dugong_core.files import replacing
from dugong_core.recordings.finding import format_of, without_suffix

_UNSAFE = re.compile(r'[\x00-\x1f<>:"|?*]|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE)
_CHUNK_BYTES = 2**20
GivesWay = Callable[[Path], bool]


def upload_path(folder: Path, name: str) -> Path:
    """Return where a file of this name goes: always below `folder`, and valid on every system."""
    parts = [_UNSAFE.sub("_", part).strip(". ") for part in re.split(r"[/\\]", name)]
    return folder.joinpath(*([part for part in parts if part] or ["upload"]))


def store_upload(folder: Path, name: str, stream: BinaryIO, gives_way: GivesWay) -> Path:
    """Save a file. The same bytes under one name are kept once; other bytes get "name (2)"."""
    path = upload_path(folder, name)
    stem = without_suffix(path.name)
    suffix, numbers = path.name[len(stem) :], count(2)
    while _is_taken(path, stream, gives_way):
        path = path.with_name(f"{stem} ({next(numbers)}){suffix}")
    if path.exists() and _starts_with(stream, path) and not stream.read(1):
        return path
    stream.seek(0)
    with replacing(path) as partial, partial.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return path


def kept_together(
    folder: Path, files: Sequence[tuple[str, BinaryIO]], gives_way: GivesWay
) -> list[str]:
    """Return the names under which to store files that were uploaded at once.

    Where one's name is taken, all go into a new folder. Renaming a recording alone would hand
    its row in their table, and its transcript, to its namesake.
    """

    def clashes(prefix: str) -> bool:
        paths = [(upload_path(folder, prefix + name), stream) for name, stream in files]
        taken = [path for path, stream in paths if _is_taken(path, stream, gives_way)]
        return len(files) > 1 and bool(taken)

    prefixes = chain([""], (f"upload {number}/" for number in count(2)))
    prefix = next(prefix for prefix in prefixes if not clashes(prefix))
    return [prefix + name for name, _ in files]


def _is_taken(path: Path, stream: BinaryIO, gives_way: GivesWay) -> bool:
    """Say whether a path holds another file.

    A video that was cut short gives way to the whole of it.
    """
    if not path.exists() or gives_way(path):
        return False
    return not _starts_with(stream, path) or (format_of(path) != "video" and bool(stream.read(1)))


def _starts_with(stream: BinaryIO, path: Path) -> bool:
    if path.is_dir():
        return False
    stream.seek(0)
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            if chunk != stream.read(len(chunk)):
                return False
    return True
