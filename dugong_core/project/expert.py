"""The project's expert labels: saved at once, with undo and redo."""

import json
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dugong_core.errors import DugongError
from dugong_core.project.marks import UNREVIEWED, UNSURE, Mark, Marks
from dugong_core.project.memo import Memo
from dugong_core.recordings.recording import Recording
from dugong_core.votes import ExpertLabels

if TYPE_CHECKING:
    from dugong_core.project.project import Project

MOST_UNDOS = 1000


class ExpertStore:
    """Each call that changes labels is one step of `undo`, and is on disk when it returns."""

    def __init__(self, project: "Project") -> None:
        self._project = project
        self._marks: Memo[Mapping[str, Marks]] = Memo()

    @property
    def revision(self) -> int:
        """Changes with the labels and with their split."""
        return self._project.database.revision("expert")

    @property
    def marks(self) -> Mapping[str, Marks]:
        """By name, for the recordings that have any."""
        return self._marks.get(self.revision, self._read)

    def of(self, name: str) -> Marks:
        return self.marks.get(name, Marks())

    def labels(self, recordings: Sequence[Recording] | None = None) -> ExpertLabels:
        """The labels of `recordings` (all by default), end to end, test patients' included."""
        recordings = self._project.recordings if recordings is None else recordings
        marks = self.marks
        frames = np.full(sum(recording.frames for recording in recordings), UNREVIEWED, np.int8)
        wholes = np.full(len(recordings), UNREVIEWED, np.int8)
        start = 0
        for index, recording in enumerate(recordings):
            if own := marks.get(recording.name):
                frames[start : start + recording.frames] = own.on_frames(recording.frames)
                wholes[index] = own.whole(recording.frames)
            start += recording.frames
        return ExpertLabels(frames, wholes)

    def label_span(
        self, name: str, start: int, stop: int, label: int, origin: str = "manual"
    ) -> None:
        """Give frames `[start, stop)` a class or `UNSURE`, or erase them with `UNREVIEWED`."""
        frames = self._project.recording(name).frames
        if not 0 <= start < stop <= frames:
            raise DugongError(f"{name} has frames 0 to {frames - 1}, not {start} to {stop - 1}.")
        mark = Mark(int(start), int(stop), int(label), origin)
        self.edit({name: partial(Marks.painted, mark=mark, frames=frames)})

    def label_recording(self, name: str, label: int, origin: str = "manual") -> None:
        """Say that a recording is background throughout (0), or has a finding somewhere."""
        frames = self._project.recording(name).frames
        self.edit({name: partial(Marks.with_whole, label=int(label), frames=frames, origin=origin)})

    def edit(self, changes: Mapping[str, Callable[[Marks], Marks]]) -> None:
        """Apply each function to its recording's marks, all in one step."""
        classes = len(self._project.settings.classes)
        with self._project.database.write("expert") as db:
            before = {name: _load(db, name) for name in changes}
            after = {name: change(before[name]) for name, change in changes.items()}
            if after == before:
                return
            for name, marks in after.items():
                labels = {marks.somewhere, *(mark.label for mark in marks.spans)}
                if unknown := labels - set(range(UNSURE, classes)):
                    raise DugongError(f"{name}: this project has no class {min(unknown)}.")
            self._project.split.place(db, [name for name, marks in after.items() if marks])
            _store(db, after)
            db.execute("DELETE FROM expert_history WHERE undone")
            step = db.execute(
                "INSERT INTO expert_history (before, after) VALUES (?, ?)",
                (_dumps(before), _dumps(after)),
            ).lastrowid
            db.execute("DELETE FROM expert_history WHERE id <= ? - ?", (step, MOST_UNDOS))

    def undo(self) -> list[str]:
        """Take back the last edit. Returns the names of the recordings that it touched."""
        return self._travel("SELECT id, before FROM expert_history WHERE NOT undone ORDER BY -id")

    def redo(self) -> list[str]:
        """Repeat the edit last taken back. Returns the names of the recordings that it touched."""
        return self._travel("SELECT id, after FROM expert_history WHERE undone ORDER BY id")

    def steps(self) -> tuple[int, int]:
        """How many edits can be undone, and how many redone."""
        with self._project.database.read() as db:
            query = "SELECT total(NOT undone), total(undone) FROM expert_history"
            back, forward = db.execute(query).fetchone()
        return int(back), int(forward)

    def _travel(self, query: str) -> list[str]:
        with self._project.database.write("expert") as db:
            row = db.execute(f"{query} LIMIT 1").fetchone()
            if row is None:
                return []
            marks = {name: Marks.from_json(own) for name, own in json.loads(row[1]).items()}
            _store(db, marks)
            db.execute("UPDATE expert_history SET undone = NOT undone WHERE id = ?", (row[0],))
        return list(marks)

    def _read(self) -> Mapping[str, Marks]:
        with self._project.database.read() as db:
            rows = db.execute("SELECT recording, marks FROM expert_labels").fetchall()
        return {name: Marks.from_json(json.loads(marks)) for name, marks in rows}


def _load(db: sqlite3.Connection, name: str) -> Marks:
    row = db.execute("SELECT marks FROM expert_labels WHERE recording = ?", (name,)).fetchone()
    return Marks.from_json(json.loads(row[0])) if row else Marks()


def _store(db: sqlite3.Connection, changed: Mapping[str, Marks]) -> None:
    for name, marks in changed.items():
        if marks:
            text = json.dumps(marks.to_json())
            db.execute("REPLACE INTO expert_labels VALUES (?, ?)", (name, text))
        else:
            db.execute("DELETE FROM expert_labels WHERE recording = ?", (name,))


def _dumps(changed: Mapping[str, Marks]) -> str:
    return json.dumps({name: marks.to_json() for name, marks in changed.items()})
