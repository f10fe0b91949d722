"""Unfinished work, kept so that a reload or a killed server loses none of it."""

import json
from typing import Any

from dugong_core.project.database import Database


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
