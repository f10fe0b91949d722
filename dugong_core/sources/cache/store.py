"""Entries on disk. Each carries a checksum, and a damaged one counts as missing."""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from dugong_core.sources.cache.entry import Entry

Row = tuple[str, str, Entry]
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


class Store:
    """One SQLite file in the cache, which several processes may use, or delete, at any time.

    A cache that cannot be read or written costs time and nothing else, so neither raises.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def version(self) -> object:
        """Changes when the file is written."""
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def read(self, *where: str) -> list[Row]:
        """All entries, or those of (recording), or that of (recording, key)."""
        rows = []
        if self._path.exists():
            with self._surviving(), self._connect() as connection:
                query = "SELECT * FROM entries" + "".join(_WHERE[: len(where)])
                rows = connection.execute(query, where).fetchall()
        return [
            (row[0], row[1], Entry._make(row[2:7]))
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

    def _connect(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self._path, timeout=30))

    @contextmanager
    def _surviving(self) -> Iterator[None]:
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
    recording, key, stamp, needs, lack = row[:5]
    return zlib.crc32(row[6], zlib.crc32(f"{recording} {key} {stamp} {needs} {lack}".encode()))
