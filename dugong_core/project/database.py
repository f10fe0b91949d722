"""The project's one SQLite file."""

import json
import secrets
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from dugong_core.errors import DugongError
from dugong_core.files import replacing
from dugong_core.project.migrations import MIGRATIONS, run_script

LOCK_WAIT_SECONDS = 60
BACKUP_NAME = "project.before-upgrade.sqlite"
_CANNOT_WRITE = (
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
)


class Database:
    """The database makes a connection for each short transaction, so any thread or process may
    call.
    """

    def __init__(self, path: Path, on_upgrade: Callable[[], None] = lambda: None) -> None:
        """Open the file, after creating it or bringing it up to date if need be.

        Args:
            on_upgrade: Called just before the new tables take effect, while others are locked out.
        """
        self.path = path
        self._writing = threading.local()
        self._memory_address = ""
        with self.read() as db:
            if not self._missing_steps(db):
                return
            try:
                self._upgrade(db, on_upgrade)
            except (OSError, sqlite3.OperationalError) as error:
                code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_IOERR) & 0xFF
                if code not in _CANNOT_WRITE:
                    raise
                db.rollback()
                self._upgrade_in_memory(db)

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection whose rows can be indexed by column name."""
        try:
            connection = sqlite3.connect(
                self._memory_address or self.path,
                timeout=LOCK_WAIT_SECONDS,
                isolation_level=None,
                uri=bool(self._memory_address),
            )
            with closing(connection) as db:
                db.row_factory = sqlite3.Row
                yield db
        except sqlite3.DatabaseError as error:
            raise DugongError(
                f"Could not use {self.path}: {error}. Check that the disk has room and that "
                "you may write to the project's folder."
            ) from error

    def read_own_writes(self) -> AbstractContextManager[sqlite3.Connection]:
        """Do as `read`, but inside a `write` also see what that has written so far."""
        writing = getattr(self._writing, "db", None)
        return nullcontext(writing) if writing else self.read()

    @contextmanager
    def write(self, *topics: str) -> Iterator[sqlite3.Connection]:
        """Open a transaction that excludes all other writers, and is on disk when the block ends.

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

    def revision(self, *topics: str) -> int:
        """Return a number that rises whenever any process writes to one of `topics`."""
        query = (
            f"SELECT total(number) FROM revisions WHERE topic IN ({','.join('?' * len(topics))})"
        )
        with self.read() as db:
            return int(db.execute(query, topics).fetchone()[0])

    def _missing_steps(self, db: sqlite3.Connection) -> int:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise DugongError(
                f"{self.path} was saved by a newer Dugong. Upgrade Dugong to open it. "
                "Nothing was changed."
            )
        return len(MIGRATIONS) - version

    def _upgrade(self, db: sqlite3.Connection, on_upgrade: Callable[[], None]) -> None:
        """Apply all steps in one transaction, with a copy of the old file at hand until it ends."""
        backup = self.path.with_name(BACKUP_NAME)
        db.execute("PRAGMA secure_delete = ON")  # A step may remove what identifies a patient.
        db.execute("BEGIN IMMEDIATE")
        if self._missing_steps(db):  # Another process may have been quicker.
            if _has_tables(db):
                with (
                    replacing(backup) as partial,
                    closing(sqlite3.connect(self.path)) as old,
                    closing(sqlite3.connect(partial)) as copy,
                ):
                    old.backup(copy)
            self._apply_steps(db)
            on_upgrade()
        db.execute("COMMIT")
        backup.unlink(missing_ok=True)

    def _upgrade_in_memory(self, db: sqlite3.Connection) -> None:
        """Serve a file that cannot be written from an upgraded copy, which refuses changes too."""
        address = f"file:/{secrets.token_hex(8)}?vfs=memdb"
        copy = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, copy.close)  # The copy lasts as long as this connection.
        copy.row_factory = sqlite3.Row
        db.backup(copy)
        self._apply_steps(copy)
        self._memory_address = f"{address}&mode=ro"

    def _apply_steps(self, db: sqlite3.Connection) -> None:
        if _has_tables(db):
            for step in MIGRATIONS[len(MIGRATIONS) - self._missing_steps(db) :]:
                step(db, self.path.parent)
        else:
            run_script(db, Path(__file__).with_name("schema.sql").read_text(encoding="utf-8"))
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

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


def _has_tables(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0])


class Drafts:
    """The drafts are JSON values, stored by name."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str, default: Any = None) -> Any:
        with self._database.read() as db:
            row = db.execute("SELECT value FROM drafts WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def put(self, name: str, value: Any) -> None:
        with self._database.write() as db:
            db.execute("REPLACE INTO drafts VALUES (?, ?)", (name, json.dumps(value)))

    def discard(self, name: str) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM drafts WHERE name = ?", (name,))
