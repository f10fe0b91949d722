"""Short texts that change whenever the thing that they stand for does."""

import hashlib
import json
import os
import stat
import sys
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from dugong_core import __version__
from dugong_core.recordings import Recording

_stat, _listdir = os.stat, os.listdir  # Workers replace os.stat to see what users' code asks.


def digest(content: str | bytes) -> str:
    raw = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return hashlib.blake2b(raw, digest_size=16).hexdigest()


@cache
def engine_version() -> str:
    """Of Python, Dugong, and the code that users' functions call."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    code = digest(b"".join(file.read_bytes() for file in files))
    return f"{sys.version_info[:2]} {__version__} {code}"


def file_stamp(path: str) -> str:
    """Empty where nothing is there. A path that ends in a separator stands for its listing."""
    try:
        if path.endswith(os.sep):
            return digest(repr(sorted(_listdir(path))))
        status = _stat(path)
    except (OSError, ValueError):
        return ""
    if stat.S_ISDIR(status.st_mode):
        return "folder"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class Need(NamedTuple):
    """Something besides its code and the recording's frames that a result depended on.

    Attributes:
        kind: "column", "metadata" (all of it), "transcript", "sensor", "path" or "file".
        name: Of the column, or the file's path, relative to the project where it is inside.
        stamp: The file's, when it was read.
    """

    kind: str
    name: str = ""
    stamp: str = ""


def pack_needs(needs: Iterable[Need]) -> str:
    return json.dumps(sorted(needs))


@lru_cache(maxsize=4096)
def unpack_needs(packed: str) -> tuple[Need, ...]:
    return tuple(Need(*need) for need in json.loads(packed))


def recording_stamp(recording: Recording, needs: tuple[Need, ...]) -> str:
    """Of the recording's frames, and whatever else of it is needed."""
    if not needs:
        return recording.checksum
    return digest(f"{recording.checksum} {[_value(recording, need) for need in needs]}")


def _value(recording: Recording, need: Need) -> object:
    match need.kind:
        case "column":
            return recording.metadata.get(need.name)
        case "metadata":
            return sorted(recording.metadata.items())
        case "transcript":
            return recording.transcript and recording.transcript.checksum
        case "sensor":
            return recording.side_sensor and recording.side_sensor.checksum
        case "path":
            return str(recording.paths[0])
    return None
