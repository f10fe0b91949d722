"""The split of the labelled patients into dev and test, which all questions and readers share."""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal

from dugong_core.data.timed_marks import TimedMarks
from dugong_core.errors import DugongError
from dugong_core.project.database import Database
from dugong_core.project.label_rows import ANY_LABELS, PRESENT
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
        self._test_recordings: Memo[frozenset[str]] = Memo()

    @property
    def sides(self) -> Mapping[str, Side]:
        """Return the side of each patient who has expert labels, by `Recording.group`."""

        def read() -> Mapping[str, Side]:
            with self._database.read() as db:
                return self._of_labelled(db)

        revision = self._database.revision("expert", ANY_LABELS)
        return self._sides.get((revision, self._store.recordings), read)

    @property
    def test_recordings(self) -> frozenset[str]:
        """Name the test patients' recordings, for `Dataset.of`."""
        sides, recordings = self.sides, self._store.recordings
        return self._test_recordings.get(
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

    @contextmanager
    def following(self, db: sqlite3.Connection, changed: Sequence[Recording]) -> Iterator[None]:
        """Give a side to the patients of recordings that get their first labels inside the block.

        A third of the patients with a finding become test patients, and a third of the others.
        Every question hears of a change to the test set.
        """
        before = self._of_labelled(db)
        yield
        sides, labelled = self._read(db), self._labelled_patients(db)
        groups = {each.identity: each.group for each in changed if each.group in labelled}
        if new := sorted(set(groups.values()) - set(sides), key=_shuffled):
            sides |= _sides_of(new, sides, self._findings(db))
        rows = [(identity, sides[group]) for identity, group in groups.items()]
        tested = any(sides.get(group) == "test" for group in labelled ^ before.keys())
        with self._database.write(*["expert"] * tested):
            db.executemany("REPLACE INTO splits VALUES (?, ?)", rows)

    def _of_labelled(self, db: sqlite3.Connection) -> dict[str, Side]:
        sides = self._read(db)
        return {group: sides.get(group, "dev") for group in sorted(self._labelled_patients(db))}

    def _labelled_patients(self, db: sqlite3.Connection) -> set[str]:
        marked = {name for (name,) in db.execute(f"SELECT name FROM expert_labels {PRESENT}")}
        return {each.group for each in self._store.recordings if each.name in marked}

    def _findings(self, db: sqlite3.Connection) -> dict[str, bool]:
        """Say of each patient with labels whether any reader saw a finding, in any question."""
        groups, found = (
            {each.name: each.group for each in self._store.recordings},
            dict[str, bool](),
        )
        for name, text in db.execute(f"SELECT name, marks FROM expert_labels {PRESENT}"):
            if name in groups and not found.get(groups[name]):
                found[groups[name]] = TimedMarks.has_finding(text)
        return found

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


def _sides_of(
    new: Sequence[str], sides: Mapping[str, Side], findings: Mapping[str, bool]
) -> dict[str, Side]:
    """Choose the new patients' sides. Only patients in `findings`, who have labels, fill a place.

    >>> findings = {"a": True, "b": False, "c": True, "d": False, "e": True, "f": False}
    >>> [name for name, side in _sides_of("abcdef", {}, findings).items() if side == "test"]
    ['a', 'b']
    """
    # For those with a finding and those without: the patients that no test patient stands for.
    owed = Counter[bool]()
    for patient, found in findings.items():
        owed[found] += 1 - ONE_TEST_PATIENT_IN * (sides.get(patient) == "test")
    chosen: dict[str, Side] = dict.fromkeys(new, "dev")
    waiting = {kind: [p for p in new if findings.get(p, False) == kind] for kind in (True, False)}
    while kinds := [kind for kind, patients in waiting.items() if patients]:
        kind = max(kinds, key=owed.__getitem__)
        if not _is_due(owed, kind):
            break
        chosen[waiting[kind].pop(0)] = "test"
        owed[kind] -= ONE_TEST_PATIENT_IN
    return chosen


def _is_due(owed: Counter[bool], has_finding: bool) -> bool:
    """Say whether the next patient of this kind goes to the test set."""
    own, places = owed[has_finding], owed.total() // ONE_TEST_PATIENT_IN
    if owed.total() < 1:  # Those who were placed with no finding may have turned out to have one.
        return False
    # The two kinds' remainders may add up to a place, but a lone finding is kept to learn from.
    # Findings that turn up after a first label leave places owed, which anyone then fills.
    return own >= ONE_TEST_PATIENT_IN or (places == 1 and own > has_finding) or places > 1


def _shuffled(group: str) -> bytes:
    """Return a sort key that is repeatable, and unrelated to how patients were numbered."""
    return hashlib.sha256(group.encode()).digest()
