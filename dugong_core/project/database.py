"""The project's one SQLite file."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from dugong_core.errors import DugongError

LOCK_WAIT_SECONDS = 60


class Database:
    """Short transactions, each on its own connection, so any thread or process may call."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._writing = threading.local()
        with self.read() as db:
            db.executescript(Path(__file__).with_name("schema.sql").read_text(encoding="utf-8"))

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """A connection whose rows can be indexed by column name."""
        try:
            connection = sqlite3.connect(self.path, timeout=LOCK_WAIT_SECONDS, isolation_level=None)
            with closing(connection) as db:
                db.row_factory = sqlite3.Row
                yield db
        except sqlite3.DatabaseError as error:
            raise DugongError(
                f"Could not use {self.path}: {error}. Check that the disk has room and that "
                "you may write to the project's folder."
            ) from error

    @contextmanager
    def write(self, *topics: str) -> Iterator[sqlite3.Connection]:
        """A transaction that excludes all other writers, and is on disk when the block ends.

        The `revision` of each of `topics` goes up with it. A write inside another, on the same
        thread, is part of the outer one.
        """
        with self._transaction() as db:
            yield db
            db.executemany(
                "INSERT INTO revisions VALUES (?, 1) "
                "ON CONFLICT (topic) DO UPDATE SET number = number + 1",
                [(topic,) for topic in topics],
            )

    def revision(self, topic: str) -> int:
        """A number that changes whenever any process writes to `topic`."""
        with self.read() as db:
            row = db.execute("SELECT number FROM revisions WHERE topic = ?", (topic,)).fetchone()
        return row[0] if row else 0

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        if outer := getattr(self._writing, "db", None):
            yield outer
            return
        with self.read() as db:
            # Spilling a large write early would lock out readers, this thread's own among them.
            db.execute("PRAGMA cache_spill = OFF")
            db.execute("BEGIN IMMEDIATE")
            self._writing.db = db
            try:
                yield db
            finally:
                self._writing.db = None
            db.execute("COMMIT")
