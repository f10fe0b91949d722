"""Which labelled patients help to build the labels (dev), and which only score them (test)."""

import hashlib
import sqlite3
from collections.abc import Iterable, Mapping
from typing import Literal

from dugong_core.errors import DugongError
from dugong_core.project.database import Database
from dugong_core.project.memo import Memo
from dugong_core.project.recording_store import RecordingStore
from dugong_core.recordings.recording import Recording

Side = Literal["dev", "test"]
ONE_TEST_PATIENT_IN = 3


class Split:
    """A patient gets a side with their first expert label, and keeps it.

    Patients without expert labels have no side: their votes are there to learn from.
    """

    def __init__(self, database: Database, store: RecordingStore) -> None:
        self._database, self._store = database, store
        self._sides: Memo[Mapping[str, Side]] = Memo()
        self._held_out: Memo[frozenset[str]] = Memo()

    @property
    def sides(self) -> Mapping[str, Side]:
        """Return the side of each patient who has expert labels, by `Recording.group`."""

        def read() -> Mapping[str, Side]:
            with self._database.read() as db:
                sides, labelled = self._read(db), self._labelled_patients(db)
            return {group: sides.get(group, "dev") for group in sorted(labelled)}

        return self._sides.get((self._database.revision("expert"), self._store.recordings), read)

    @property
    def held_out(self) -> frozenset[str]:
        """Name the test patients' recordings, for `Dataset.of`."""
        sides, recordings = self.sides, self._store.recordings
        return self._held_out.get(
            (sides, recordings),
            lambda: frozenset(each.name for each in recordings if sides.get(each.group) == "test"),
        )

    def assign(self, sides: Mapping[str, Side]) -> None:
        """Put patients, named by `Recording.group`, on the given sides."""
        recordings = self._store.recordings
        combined = {**self.sides, **sides}
        if all(combined.get(each.group) == "test" for each in recordings):
            raise DugongError("At least one patient must stay out of the test set, to learn from.")
        rows = [(each.identity, sides[each.group]) for each in recordings if each.group in sides]
        with self._database.write("expert") as db:
            db.executemany("REPLACE INTO splits VALUES (?, ?)", rows)

    def place(self, db: sqlite3.Connection, labelled: Iterable[Recording]) -> None:
        """Give a side to the patients of newly labelled recordings, within their transaction."""
        sides = self._read(db)
        groups = {each.identity: each.group for each in labelled}
        # A patient whose labels were all taken back keeps a side, but fills no place on it.
        counted = (self._labelled_patients(db) | set(groups.values())) & set(sides)
        tests = sum(sides[group] == "test" for group in counted)
        new = sorted(set(groups.values()) - set(sides), key=_shuffled)
        for patients, group in enumerate(new, len(counted) + 1):
            is_test = tests < patients // ONE_TEST_PATIENT_IN
            sides[group] = "test" if is_test else "dev"
            tests += is_test
        rows = [(identity, sides[group]) for identity, group in groups.items()]
        db.executemany("REPLACE INTO splits VALUES (?, ?)", rows)

    def _labelled_patients(self, db: sqlite3.Connection) -> set[str]:
        query = "SELECT name FROM expert_labels JOIN recordings ON id = recording WHERE NOT removed"
        marked = {name for (name,) in db.execute(query)}
        return {each.group for each in self._store.recordings if each.name in marked}

    def _read(self, db: sqlite3.Connection) -> dict[str, Side]:
        """Read each patient's side.

        One with recordings on both has been learned from, and so is dev.
        """
        stored = dict(db.execute("SELECT identity, side FROM splits").fetchall())
        sides: dict[str, Side] = {}
        for recording in self._store.recordings:
            if recording.identity in stored and sides.get(recording.group) != "dev":
                sides[recording.group] = stored[recording.identity]
        return sides


def _shuffled(group: str) -> bytes:
    """Return a sort key that is repeatable, and unrelated to how patients were numbered."""
    return hashlib.sha256(group.encode()).digest()
