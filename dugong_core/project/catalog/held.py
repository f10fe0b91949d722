"""Expert labels whose recording changed: set aside, never dropped and never left on new frames."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING

import numpy as np

from dugong_core.project.catalog.store import TOPIC
from dugong_core.project.marks import UNREVIEWED, Mark, Marks
from dugong_core.recordings.recording import Recording

if TYPE_CHECKING:
    from dugong_core.project.project import Project


@dataclass(frozen=True)
class Held:
    """The marks of `recording`, from when it had `frames` frames and lasted `duration` seconds."""

    recording: str
    marks: Marks
    frames: int
    duration: float


def settle_labels(db: sqlite3.Connection, recording: Recording, digest: str) -> bool:
    """Call before a recording's row is written. Returns whether its labels were set aside.

    Labels stay where the bytes and the number of frames are the same. Those set aside earlier
    come back when their own version of the file does.
    """
    name, size = recording.name, recording.times.nbytes
    query = "SELECT digest, length(times) FROM recordings WHERE name = ?"
    old = db.execute(query, (name,)).fetchone()
    if old is None or tuple(old) == (digest, size):
        return False
    held = db.execute(
        "INSERT INTO held_labels (recording, marks, digest, duration, times) "
        "SELECT name, marks, digest, duration, times FROM recordings "
        "JOIN expert_labels ON recording = name WHERE name = ?",
        (name,),
    ).rowcount
    db.execute("DELETE FROM expert_labels WHERE recording = ?", (name,))
    _forget_history(db, name)
    earlier = db.execute(
        "SELECT id, marks FROM held_labels WHERE recording = ? AND digest = ? "
        "AND length(times) = ? ORDER BY id DESC",
        (name, digest, size),
    ).fetchone()
    if earlier:
        db.execute("INSERT INTO expert_labels VALUES (?, ?)", (name, earlier["marks"]))
        db.execute("DELETE FROM held_labels WHERE id = ?", (earlier["id"],))
    return bool(held)


def held_labels(project: "Project") -> list[Held]:
    query = "SELECT recording, marks, length(times) / 8, duration FROM held_labels ORDER BY id"
    with project.database.read() as db:
        rows = db.execute(query).fetchall()
    present = project.catalog.contents.owners
    return [
        Held(name, Marks.from_json(json.loads(marks)), frames, duration)
        for name, marks, frames, duration in rows
        if name in present
    ]


def restore_labels(project: "Project", name: str, *, latest_only: bool = False) -> int:
    """Put held labels back at their old times, beneath any newer ones.

    Returns how many spans end after the recording now does. While any do, a copy stays held.
    """
    recording = project.recording(name)
    with project.database.read() as db:
        query = "SELECT * FROM held_labels WHERE recording = ? ORDER BY id DESC"
        rows = db.execute(query, (name,)).fetchall()
    beyond = 0
    for row in rows[:1] if latest_only else rows:
        marks = Marks.from_json(json.loads(row["marks"]))
        before = replace(
            recording, times=np.frombuffer(row["times"], "<f8"), duration=row["duration"]
        )
        times = [before.seconds(mark[:2]) for mark in marks.spans]
        spans = [
            mark._replace(**recording.span_at(*own)._asdict())
            for mark, own in zip(marks.spans, times, strict=True)
        ]
        moved = replace(painted(Marks(), spans, recording.frames), somewhere=marks.somewhere)
        project.expert.edit({name: partial(beneath, older=moved, frames=recording.frames)})
        late = sum(stop_s > recording.duration + 1 / before.frame_rate for _, stop_s in times)
        beyond += late
        if not late:
            with project.database.write(TOPIC) as db:
                db.execute("DELETE FROM held_labels WHERE id = ?", (row["id"],))
    return beyond


def discard_labels(project: "Project", name: str) -> None:
    with project.database.write(TOPIC) as db:
        db.execute("DELETE FROM held_labels WHERE recording = ?", (name,))


def beneath(newer: Marks, older: Marks, frames: int) -> Marks:
    """`older`, wherever `newer` says nothing."""
    marks = painted(older, newer.spans, frames)
    if newer.somewhere == UNREVIEWED:
        return marks
    return replace(marks, somewhere=newer.somewhere, origin=newer.origin)


def painted(marks: Marks, spans: Iterable[Mark], frames: int) -> Marks:
    kept = (mark for mark in spans if mark.start < mark.stop)
    return reduce(partial(Marks.painted, frames=frames), kept, marks)


def _forget_history(db: sqlite3.Connection, name: str) -> None:
    """Undo must not bring back frame numbers of the earlier file."""
    query = "SELECT id, before, after FROM expert_history WHERE instr(before, ?)"
    for step, *texts in db.execute(query, (json.dumps(name),)).fetchall():
        before, after = ({k: v for k, v in json.loads(text).items() if k != name} for text in texts)
        db.execute(
            "UPDATE expert_history SET before = ?, after = ? WHERE id = ?",
            (json.dumps(before), json.dumps(after), step),
        )
    db.execute("DELETE FROM expert_history WHERE before = '{}'")
