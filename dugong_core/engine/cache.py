"""Cached results: what each depended on, whether it still holds, and its file on disk.

docs/developers/architecture.md explains the fingerprints.
"""

import json
import os
import sqlite3
import stat
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from dugong_core.digests import digest
from dugong_core.features.sections import cuts_key
from dugong_core.recordings import Recording

_stat, _listdir = os.stat, os.listdir  # Workers replace os.stat to see what users' code asks.


def file_stamp(path: str) -> str:
    """Return a text that changes with the file, and is empty where nothing is there.

    A path that ends in a separator stands for the folder's listing.
    """
    try:
        if path.endswith(os.sep):
            return digest(repr(sorted(_listdir(path))))
        status = _stat(path)
    except (OSError, ValueError):
        return ""
    if stat.S_ISDIR(status.st_mode):
        return "folder"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class Dependency(NamedTuple):
    """A result may depend on more than its code and the recording's frames.

    Attributes:
        kind: "column", "metadata" (all of it), "transcript", "sensor", "path" or "file"; or
            "signal", which only records a use, since the code that uses it covers it.
        name: Of the column or signal, or the file's path, from the project where it is inside.
        stamp: The file's, when it was read, or the signal's key.
    """

    kind: str
    name: str = ""
    stamp: str = ""


def pack_dependencies(dependencies: Iterable[Dependency]) -> str:
    """Write dependencies as one text, in a fixed order."""
    return json.dumps(sorted(dependencies))


@lru_cache(maxsize=4096)
def unpack_dependencies(packed: str) -> tuple[Dependency, ...]:
    """Undo `pack_dependencies`."""
    return tuple(Dependency(*dependency) for dependency in json.loads(packed))


@lru_cache(maxsize=4096)
def signals_used(packed: str) -> frozenset[Dependency]:
    """Return the signals among some packed dependencies."""
    return frozenset(each for each in unpack_dependencies(packed) if each.kind == "signal")


def recording_stamp(recording: Recording, dependencies: tuple[Dependency, ...]) -> str:
    """Return a text that changes with the recording's frames, or a part of it that was used."""
    values = [_needed_value(recording, each) for each in dependencies if each.kind != "signal"]
    frames = cuts_key(recording)  # The working copy's pictures depend a little on its cuts.
    return digest(f"{frames} {values}") if values else frames


def _needed_value(recording: Recording, dependency: Dependency) -> object:
    match dependency.kind:
        case "column":
            return recording.metadata.get(dependency.name)
        case "metadata":
            return sorted(recording.metadata.items())
        case "transcript":
            return recording.transcript and recording.transcript.checksum
        case "sensor":
            return recording.companion_sensor and recording.companion_sensor.checksum
        case "path":
            return str(recording.paths[0])
    return None


class CacheEntry(NamedTuple):
    """An entry is one function's result on one recording.

    It names what it depended on, so it can never pass for a newer result.

    Attributes:
        stamp: `recording_stamp` when it was computed.
        dependencies: from `pack_dependencies`.
        missing_input: empty, or a `MissingReason` in JSON where the recording lacked an input.
        data: a signal's float64 or a frame source's int8 for each frame, or else int32 rows of
            (start, stop, vote).
    """

    stamp: str
    dependencies: str
    missing_input: str
    seconds: float
    data: bytes


class EntryChecker:
    """The checker tells whether entries still hold, and looks at each file only once.

    Attributes:
        files: The stamp of each file that it has looked at.
    """

    def __init__(self, project: Path) -> None:
        self._project = str(project)
        self.files: dict[str, str] = {}

    def holds(self, entry: CacheEntry, recording: Recording) -> bool:
        """Say whether everything that the entry depended on is as it was."""
        dependencies = unpack_dependencies(entry.dependencies)
        for dependency in dependencies:
            if dependency.kind == "file" and dependency.stamp != self.stamp(dependency.name):
                return False
        return entry.stamp == recording_stamp(recording, dependencies)

    def stamp(self, name: str) -> str:
        """Return the stamp of a file, given by its path from the project's folder."""
        if name not in self.files:
            self.files[name] = self._look(name)
        return self.files[name]

    def outdated(self) -> bool:
        """Say whether a file has changed since it was looked at."""
        return any(self._look(name) != stamp for name, stamp in self.files.items())

    def _look(self, name: str) -> str:
        return file_stamp(os.path.join(self._project, name))  # noqa: PTH118 - keeps a final /


Row = tuple[str, str, CacheEntry]
"""(recording's name, function's key, entry)."""

_SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (
    recording TEXT, key TEXT, stamp TEXT, needs TEXT, lack TEXT, seconds REAL, data BLOB,
    checksum INTEGER, PRIMARY KEY (recording, key)
)"""
_WHERE = (" WHERE recording = ?", " AND key = ?")
_TRIM = """
DELETE FROM entries WHERE rowid IN (
    SELECT rowid FROM entries WHERE recording = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?
)"""
_NOT_DAMAGE = ("BUSY", "LOCKED", "READONLY", "FULL", "CANTOPEN", "IOERR", "PERM")


class EntryStore:
    """The store is one SQLite file, which several processes may use, or delete, at any time.

    A cache that cannot be read or written costs time and nothing else, so neither raises.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def version(self) -> object:
        """Return a value that changes when the file is written."""
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def read(self, *where: str) -> list[Row]:
        """Return all undamaged entries, or those of (recording), or that of (recording, key)."""
        return self._select("".join(_WHERE[: len(where)]), where)

    def read_keys(self, keys: Iterable[str]) -> list[Row]:
        """Return the undamaged entries of these functions, on all recordings."""
        among = json.dumps(list(keys))
        return self._select(" WHERE key IN (SELECT value FROM json_each(?))", (among,))

    def _select(self, condition: str, values: tuple[str, ...]) -> list[Row]:
        rows = []
        if self._path.exists():
            with self._surviving(), self._connect() as connection:
                rows = connection.execute("SELECT * FROM entries" + condition, values).fetchall()
        return [
            (row[0], row[1], CacheEntry._make(row[2:7]))
            for row in rows
            if type(row[6]) is bytes and row[7] == _checksum(row)
        ]

    def write(self, rows: Sequence[Row], most_per_recording: int | None = None) -> None:
        """Add or replace entries, and drop a recording's oldest where it has too many."""
        flat = [(recording, key, *entry) for recording, key, entry in rows]
        for _ in range(2):  # The first try may find the file damaged, and delete it.
            with self._surviving():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._connect() as connection, connection:
                    connection.execute("PRAGMA synchronous = OFF")
                    connection.execute(_SCHEMA)
                    connection.executemany(
                        "REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                        [(*row, _checksum(row)) for row in flat],
                    )
                    if most_per_recording:
                        names = {row[0] for row in rows}
                        connection.executemany(_TRIM, [(n, most_per_recording) for n in names])
                return

    def delete(self, recording: str, keys: Sequence[str]) -> None:
        """Delete some of a recording's entries."""
        if keys and self._path.exists():
            with self._surviving(), self._connect() as connection, connection:
                connection.execute("PRAGMA synchronous = OFF")
                connection.executemany(
                    "DELETE FROM entries" + "".join(_WHERE), [(recording, key) for key in keys]
                )

    def _connect(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self._path, timeout=30))

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """Swallow any failure of the file, and delete it if it is damaged."""
        try:
            yield
        except OSError:
            pass
        except (sqlite3.Error, UnicodeError) as error:
            being_made = "no such table" in str(error)
            name = getattr(error, "sqlite_errorname", "")
            if not being_made and not any(reason in name for reason in _NOT_DAMAGE):
                with suppress(OSError):
                    self._path.unlink()


def _checksum(row: tuple) -> int:
    recording, key, stamp, dependencies, missing_input = row[:5]
    return zlib.crc32(
        row[6], zlib.crc32(f"{recording} {key} {stamp} {dependencies} {missing_input}".encode())
    )
