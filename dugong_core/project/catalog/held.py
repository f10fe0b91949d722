"""Expert labels whose recording changed: set aside, never dropped and never left on new frames.

They stay in the row of the frames that they were made on, which names what replaced it.
"""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from dugong_core.data.marks import UNREVIEWED, Mark, Marks
from dugong_core.project.expert import row_of
from dugong_core.project.recording_store import TOPIC
from dugong_core.project.stores import Stores
from dugong_core.recordings.recording import Recording

_HELD = """
    SELECT old.*, new.name AS successor, labels.marks, from_column.marks AS column_marks
    FROM recordings old JOIN recordings new ON new.id = old.replaced_by AND NOT new.removed
    JOIN expert_labels labels ON labels.recording = old.id
    LEFT JOIN column_labels from_column ON from_column.recording = old.id
"""


@dataclass(frozen=True)
class HeldLabels:
    """These are the marks of `recording` from when it had `frames` frames and lasted `duration`
    seconds.
    """

    recording: str
    marks: Marks
    frames: int
    duration: float


def held_labels(stores: Stores) -> list[HeldLabels]:
    with stores.database.read() as db:
        rows = db.execute(f"{_HELD} WHERE old.replaced_by > 0 ORDER BY old.id").fetchall()
    return [
        HeldLabels(row["successor"], _marks(row["marks"]), row["frames"], row["duration"])
        for row in rows
    ]


def held_rows(db: sqlite3.Connection, recording: Recording) -> list[sqlite3.Row]:
    """Return the earlier versions of a recording that have labels, the newest first."""
    query = f"{_HELD} WHERE new.id = ? ORDER BY old.id DESC"
    return db.execute(query, (row_of(db, recording),)).fetchall()


def is_recut(old: sqlite3.Row, recording: Recording) -> bool:
    """Tell whether `old` is the same content on the same clock, and only cut into other frames."""
    frame_seconds = max(old["duration"] / old["frames"], 1 / recording.frame_rate)
    same_clock = abs(old["duration"] - recording.duration) <= frame_seconds
    return bool(old["identity"] == recording.identity and same_clock)


def restore_labels(stores: Stores, name: str, *, recut_only: bool = False) -> int:
    """Put held labels back at their old times, beneath any newer ones.

    Returns how many spans end after the recording now does. While any do, a copy stays held.

    Args:
        recut_only: Take just the labels that follow a new length of frame, as no step of undo.
    """
    recording, beyond = stores.recording(name), 0
    with stores.database.write(TOPIC) as db:
        for old in held_rows(db, recording):
            if recut_only and not is_recut(old, recording):
                continue
            marks, late = _at_same_times(old["marks"], old, recording)
            column, _ = _at_same_times(old["column_marks"], old, recording)
            stores.expert.edit(
                {name: partial(beneath, older=marks, frames=recording.frames)},
                columns={name: partial(beneath, older=column, frames=recording.frames)},
                undoable=not recut_only,
            )
            beyond += late
            if recut_only:
                _delete_labels(db, old["id"])
            elif not late:
                db.execute("UPDATE recordings SET replaced_by = 0 WHERE id = ?", (old["id"],))
    return beyond


def discard_labels(stores: Stores, name: str) -> None:
    recording = stores.recording(name)
    with stores.database.write(TOPIC) as db:
        for old in held_rows(db, recording):
            _delete_labels(db, old["id"])


def beneath(newer: Marks, older: Marks, frames: int) -> Marks:
    """Return `newer`, with `older` filling in wherever it says nothing."""
    marks = painted(older, newer.spans, frames)
    if newer.somewhere == UNREVIEWED:
        return marks
    return replace(marks, somewhere=newer.somewhere, origin=newer.origin)


def painted(marks: Marks, spans: Iterable[Mark], frames: int) -> Marks:
    kept = (mark for mark in spans if mark.start < mark.stop)
    return reduce(partial(Marks.painted, frames=frames), kept, marks)


def _at_same_times(text: str | None, old: sqlite3.Row, recording: Recording) -> tuple[Marks, int]:
    """Return marks of `old` on the frames of `recording`, and how many reach past its end."""
    marks = _marks(text)
    before = replace(recording, times=np.frombuffer(old["times"], "<f8"), duration=old["duration"])
    times = [before.seconds(mark[:2]) for mark in marks.spans]
    spans = [
        mark._replace(**recording.span_at(*own)._asdict())
        for mark, own in zip(marks.spans, times, strict=True)
    ]
    late = sum(stop_s > recording.duration + 1 / before.frame_rate for _, stop_s in times)
    return replace(marks, spans=painted(Marks(), spans, recording.frames).spans), late


def _marks(text: str | None) -> Marks:
    return Marks.from_json(json.loads(text)) if text else Marks()


def _delete_labels(db: sqlite3.Connection, row: int) -> None:
    for table in ("expert_labels", "column_labels", "expert_history"):
        db.execute(f"DELETE FROM {table} WHERE recording = ?", (row,))
