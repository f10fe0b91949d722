"""Files that arrive through the browser, kept in the project's recordings folder."""

import re
import shutil
from itertools import count
from pathlib import Path
from typing import BinaryIO

from dugong_core.files import replacing
from dugong_core.recordings.finding import without_suffix

_UNSAFE = re.compile(r'[\x00-\x1f<>:"|?*]|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE)
_CHUNK_BYTES = 2**20


def upload_path(folder: Path, name: str) -> Path:
    """Where a file of this name goes: always below `folder`, and valid on every system."""
    parts = [_UNSAFE.sub("_", part).strip(". ") for part in re.split(r"[/\\]", name)]
    return folder.joinpath(*([part for part in parts if part] or ["upload"]))


def store_upload(folder: Path, name: str, stream: BinaryIO, overwrite: bool) -> Path:
    """Save a file. The same bytes under one name are kept once; other bytes get "name (2)"."""
    path = upload_path(folder, name)
    stem = without_suffix(path.name)
    suffix, numbers = path.name[len(stem) :], count(2)
    while path.exists() and not overwrite:
        if _holds(path, stream):
            return path
        path = path.with_name(f"{stem} ({next(numbers)}){suffix}")
    stream.seek(0)
    with replacing(path) as partial, partial.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return path


def _holds(path: Path, stream: BinaryIO) -> bool:
    if path.is_dir():
        return False
    stream.seek(0)
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            if chunk != stream.read(_CHUNK_BYTES):
                return False
    return not stream.read(1)
