"""The project's expert labels, saved at once with undo and redo, and their split by patient."""

import hashlib
import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Literal

from dugong_core.data import ExpertLabels, Layout
from dugong_core.data.expert import UNSURE, Mark, Marks, expert_labels
from dugong_core.errors import DugongError
from dugong_core.project.database import Database
from dugong_core.project.memo import Memo
from dugong_core.project.recording_store import RecordingStore
from dugong_core.project.settings import SettingsFile
from dugong_core.recordings.recording import Recording

Side = Literal["dev", "test"]
ONE_TEST_PATIENT_IN = 3
MOST_UNDOS = 1000
Layer = Literal["expert_labels", "column_labels"]
Change = Callable[[Marks], Marks]
_PRESENT = "JOIN recordings ON id = recording WHERE NOT removed"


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
                sides, labelled = self._read(db), self._labelled_patients(db)
            return {group: sides.get(group, "dev") for group in sorted(labelled)}

        return self._sides.get((self._database.revision("expert"), self._store.recordings), read)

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

    def place(self, db: sqlite3.Connection, labelled: Sequence[Recording]) -> None:
        """Give a side to the patients of newly labelled recordings, once their labels are in `db`.

        A third of the patients with a finding become test patients, and a third of the others.
        """
        sides, groups = self._read(db), {each.identity: each.group for each in labelled}
        if new := sorted(set(groups.values()) - set(sides), key=_shuffled):
            sides |= _sides_of(new, sides, self._findings(db))
        rows = [(identity, sides[group]) for identity, group in groups.items()]
        db.executemany("REPLACE INTO splits VALUES (?, ?)", rows)

    def _labelled_patients(self, db: sqlite3.Connection) -> set[str]:
        marked = {name for (name,) in db.execute(f"SELECT name FROM expert_labels {_PRESENT}")}
        return {each.group for each in self._store.recordings if each.name in marked}

    def _findings(self, db: sqlite3.Connection) -> dict[str, bool]:
        """Say of each patient with expert labels whether any is a finding."""
        marks, found = _read_marks(db, "expert_labels"), dict[str, bool]()
        for each in (each for each in self._store.recordings if each.name in marks):
            own = marks[each.name]
            highest = max([own.somewhere, *(mark.label for mark in own.spans)])
            found[each.group] = found.get(each.group, False) or highest > 0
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
    # The two kinds' remainders may add up to a place, but a lone finding is kept to learn from.
    # Findings that turn up after a first label leave places owed, which anyone then fills.
    return own >= ONE_TEST_PATIENT_IN or (places == 1 and own > has_finding) or places > 1


def _shuffled(group: str) -> bytes:
    """Return a sort key that is repeatable, and unrelated to how patients were numbered."""
    return hashlib.sha256(group.encode()).digest()


class ExpertStore:
    """The store saves each change to the expert labels at once, as one step of `undo`.

    Calls name a recording, but its labels are kept under its identity. While it is out of the
    project they are out of reach, of `undo` too.
    """

    def __init__(
        self, database: Database, settings: SettingsFile, store: RecordingStore, split: Split
    ) -> None:
        self._database, self._settings, self._store, self._split = database, settings, store, split
        self._marks: Memo[Mapping[str, Marks]] = Memo()

    @property
    def revision(self) -> int:
        """Return a number that changes with the labels and with their split."""
        return self._database.revision("expert")

    @property
    def marks(self) -> Mapping[str, Marks]:
        """Return the marks of each of the project's recordings that has any, by name."""
        return self._marks.get(self.revision, lambda: self._read("expert_labels"))

    def column_marks(self) -> Mapping[str, Marks]:
        """Return what each sensor table's column of labels said when it was last taken."""
        return self._read("column_labels")

    def of(self, name: str) -> Marks:
        return self.marks.get(name, Marks())

    def labels(self, recordings: Sequence[Recording] | None = None) -> ExpertLabels:
        """Return the labels of `recordings` (all by default) end to end, test patients' too."""
        recordings = self._store.recordings if recordings is None else recordings
        layout, marks = Layout.of([each.frames for each in recordings]), self.marks
        return expert_labels([marks.get(each.name, Marks()) for each in recordings], layout)

    def label_span(
        self, name: str, start: int, stop: int, label: int, origin: str = "manual"
    ) -> None:
        """Give frames `[start, stop)` a class or `UNSURE`, or erase them with `UNREVIEWED`.

        A label of "a finding somewhere" goes if this leaves no frame for it. Review refuses that.
        """
        frames = self._store.recording(name).frames
        if not 0 <= start < stop <= frames:
            raise DugongError(f"{name} has frames 0 to {frames - 1}, not {start} to {stop - 1}.")
        mark = Mark(int(start), int(stop), int(label), origin)
        self.edit({name: partial(Marks.painted, mark=mark, frames=frames)})

    def label_recording(self, name: str, label: int, origin: str = "manual") -> None:
        """Say that a recording is background throughout (0), or has a finding somewhere."""
        frames = self._store.recording(name).frames
        self.edit({name: partial(Marks.with_whole, label=int(label), frames=frames, origin=origin)})

    def edit(
        self,
        changes: Mapping[str, Change],
        *,
        columns: Mapping[str, Change] = {},
        undoable: bool = True,
    ) -> None:
        """Apply each function to its recording's marks, all in one step.

        Args:
            columns: Changes to `column_marks`, which are undone with the others.
            undoable: False starts these recordings' history afresh.
        """
        classes = len(self._settings.read().classes)
        layers: dict[Layer, Mapping[str, Change]] = {
            "expert_labels": changes,
            "column_labels": columns,
        }
        recordings = {name: self._store.recording(name) for name in {*changes, *columns}}
        with self._database.write("expert") as db:
            history, labelled = [], []
            for layer, own in layers.items():
                for name, change in own.items():
                    row = row_of(db, recordings[name])
                    before = _load(db, layer, row)
                    if (after := change(before)) == before:
                        continue
                    labels = {after.somewhere, *(mark.label for mark in after.spans)}
                    if unknown := labels - set(range(UNSURE, classes)):
                        raise DugongError(f"{name}: this project has no class {min(unknown)}.")
                    history.append((row, layer, before, after))
                    labelled += [recordings[name]] if after else []
            if not history:
                return
            for row, layer, _, after in history:
                _store(db, layer, row, after)
            self._split.place(db, labelled)
            if undoable:
                _add_step(db, history)
            else:
                rows = [entry[:1] for entry in history]
                db.executemany("DELETE FROM expert_history WHERE recording = ?", rows)

    def undo(self) -> list[str]:
        """Take back the last edit. Returns the names of the recordings that it touched."""
        return self._travel(undone=False)

    def redo(self) -> list[str]:
        """Repeat the edit last taken back. Returns the names of the recordings that it touched."""
        return self._travel(undone=True)

    def steps(self) -> tuple[int, int]:
        """Count how many edits can be undone, and how many redone."""
        query = f"SELECT undone, count(DISTINCT step) FROM expert_history {_PRESENT} GROUP BY 1"
        with self._database.read() as db:
            counts = dict(db.execute(query).fetchall())
        return counts.get(0, 0), counts.get(1, 0)

    def _travel(self, undone: bool) -> list[str]:
        order, state = ("ASC", "after") if undone else ("DESC", "before")
        within_reach = f"FROM expert_history {_PRESENT} AND undone = {int(undone)}"
        with self._database.write("expert") as db:
            rows = db.execute(
                f"SELECT expert_history.rowid, name, layer, recording, {state} {within_reach} "
                f"AND step = (SELECT step {within_reach} ORDER BY step {order} LIMIT 1) ORDER BY 1"
            ).fetchall()
            for entry, _, layer, row, marks in rows:
                _store(db, layer, row, Marks.from_json(json.loads(marks)))
                flip = "UPDATE expert_history SET undone = NOT undone WHERE rowid = ?"
                db.execute(flip, (entry,))
        return list(dict.fromkeys(row["name"] for row in rows))

    def _read(self, layer: Layer) -> Mapping[str, Marks]:
        with self._database.read() as db:
            return _read_marks(db, layer)


def _read_marks(db: sqlite3.Connection, layer: Layer) -> dict[str, Marks]:
    rows = db.execute(f"SELECT name, marks FROM {layer} {_PRESENT}").fetchall()
    return {name: Marks.from_json(json.loads(marks)) for name, marks in rows}


def row_of(db: sqlite3.Connection, recording: Recording) -> int:
    """Return the `recordings.id` under which a recording's labels are kept."""
    query = "SELECT id FROM recordings WHERE identity = ? AND frames = ?"
    row: int = db.execute(query, (recording.identity, recording.frames)).fetchone()[0]
    return row


def _load(db: sqlite3.Connection, layer: Layer, row: int) -> Marks:
    found = db.execute(f"SELECT marks FROM {layer} WHERE recording = ?", (row,)).fetchone()
    return Marks.from_json(json.loads(found[0])) if found else Marks()


def _store(db: sqlite3.Connection, layer: Layer, row: int, marks: Marks) -> None:
    if marks:
        db.execute(f"REPLACE INTO {layer} VALUES (?, ?)", (row, json.dumps(marks.to_json())))
    else:
        db.execute(f"DELETE FROM {layer} WHERE recording = ?", (row,))


def _add_step(db: sqlite3.Connection, edits: Sequence[tuple[int, Layer, Marks, Marks]]) -> None:
    db.execute("DELETE FROM expert_history WHERE undone")
    (step,) = db.execute("SELECT coalesce(max(step), 0) + 1 FROM expert_history").fetchone()
    db.execute("DELETE FROM expert_history WHERE step <= ?", (step - MOST_UNDOS,))
    db.executemany(
        "INSERT INTO expert_history VALUES (?, ?, ?, 0, ?, ?)",
        [
            (step, row, layer, json.dumps(before.to_json()), json.dumps(after.to_json()))
            for row, layer, before, after in edits
        ],
    )
