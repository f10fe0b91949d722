"""Every version of every file in sources/."""

import difflib
import sqlite3
import time
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from dugong_core.project.database import Database

Event = Literal["saved", "found", "deleted", "draft"]
"""Saved in the app; found on disk; deleted, with its last text; or typed and never saved."""

_LATEST = """
    SELECT file, text, event, time FROM source_history
    WHERE id IN (SELECT max(id) FROM source_history WHERE event != 'draft' GROUP BY file)
"""


class Version(NamedTuple):
    file: str
    text: str
    event: Event
    time: float


class History:
    """This keeps every version of every file. `is_own` takes a file's name and its text."""

    def __init__(self, database: Database, is_own: Callable[[str, str], bool]) -> None:
        self._database, self._is_own = database, is_own

    def of(self, file: str) -> list[Version]:
        """List a file's versions, newest first."""
        query = "SELECT file, text, event, time FROM source_history WHERE file = ? ORDER BY -id"
        with self._database.read() as db:
            return [Version(*row) for row in db.execute(query, (file,))]

    def gone(self) -> list[Version]:
        """Return the last version of each file that was deleted or never saved, newest first."""
        query = """
            SELECT file, text, event, time FROM source_history
            WHERE id IN (SELECT max(id) FROM source_history GROUP BY file) ORDER BY -id
        """
        with self._database.read() as db:
            present = _present(db)
            gone = [Version(*row) for row in db.execute(query) if row["file"] not in present]
        return [each for each in gone if self._is_own(each.file, each.text)]

    def files(self) -> list[str]:
        """Name every file that has a version."""
        with self._database.read() as db:
            return [file for (file,) in db.execute("SELECT DISTINCT file FROM source_history")]

    def record(self, db: sqlite3.Connection, file: str, text: str, event: Event) -> None:
        """Add a version, within the caller's transaction."""
        query = "INSERT INTO source_history (file, text, event, time) VALUES (?, ?, ?, ?)"
        db.execute(query, (file, text, event, time.time()))

    def known(self) -> dict[str, str]:
        """Return the folder's texts, as last recorded."""
        with self._database.read() as db:
            return _present(db)

    def catch_up(self, db: sqlite3.Connection, texts: Mapping[str, str]) -> None:
        """Record how the folder's `texts` differ from what was last seen of it."""
        known = _present(db)
        for file, text in texts.items():
            if known.get(file) != text:
                self.record(db, file, text, "found")
        for file in known.keys() - texts.keys():
            self.record(db, file, known[file], "deleted")


def difference(before: str, after: str) -> str:
    r"""Return the lines that changed, marked with - and +, among a few that did not.

    >>> difference("a\nb\n", "a\nc\n").splitlines()
    [' a', '-b', '+c']
    """
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[3:]
    return "\n".join(" ..." if line.startswith("@@") else line for line in lines)


def _present(db: sqlite3.Connection) -> dict[str, str]:
    return {row["file"]: row["text"] for row in db.execute(_LATEST) if row["event"] != "deleted"}
