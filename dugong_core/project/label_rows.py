"""The rows that hold labels in the database, and each reader's history of changes to them."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, get_args

from dugong_core.recordings.recording import Recording

MOST_UNDOS = 1000
ANY_LABELS = "labels"
"""This topic counts every change to labels. `topic_of` counts one question's."""
PRESENT = "JOIN recordings ON id = recording WHERE NOT removed"
_IN_REACH = f"{PRESENT} AND reader = ? AND question IN (SELECT value FROM json_each(?))"
Layer = Literal["expert_labels", "column_labels", "adjudications"]
LAYERS: tuple[Layer, ...] = get_args(Layer)
_open_step: ContextVar[int | None] = ContextVar("open_step", default=None)


class RowKey(NamedTuple):
    """A key names the row that holds what one reader said of one recording, in one question."""

    recording: int
    question: int
    reader: int
    layer: Layer


class RowChange(NamedTuple):
    """A change has a row's JSON before and after it, with "" where there is no row."""

    key: RowKey
    before: str
    after: str


class Reach(NamedTuple):
    """Undo reaches one reader's steps in these questions, on the recordings that are present."""

    reader: int
    questions: Sequence[int]

    @property
    def parameters(self) -> tuple[int, str]:
        return self.reader, json.dumps(self.questions)


def topic_of(question: int) -> str:
    return f"labels of question {question}"


def row_of(db: sqlite3.Connection, recording: Recording) -> int:
    """Return the `recordings.id` under which a recording's labels are kept."""
    query = "SELECT id FROM recordings WHERE identity = ? AND frames = ?"
    row: int = db.execute(query, (recording.identity, recording.frames)).fetchone()[0]
    return row


def load(db: sqlite3.Connection, key: RowKey) -> str:
    query = f"SELECT marks FROM {key.layer} WHERE (recording, question, reader) = (?, ?, ?)"
    found = db.execute(query, key[:3]).fetchone()
    return found[0] if found else ""


def load_all(db: sqlite3.Connection, recording: int) -> dict[RowKey, str]:
    """Return every row of one `recordings.id`, whatever its question and reader."""
    return {
        RowKey(recording, question, reader, layer): text
        for layer in LAYERS
        for question, reader, text in db.execute(
            f"SELECT question, reader, marks FROM {layer} WHERE recording = ? ORDER BY 1, 2",
            (recording,),
        )
    }


def store(db: sqlite3.Connection, key: RowKey, text: str) -> None:
    if text:
        db.execute(f"REPLACE INTO {key.layer} VALUES (?, ?, ?, ?)", (*key[:3], text))
    else:
        query = f"DELETE FROM {key.layer} WHERE (recording, question, reader) = (?, ?, ?)"
        db.execute(query, key[:3])


def delete_all(db: sqlite3.Connection, recording: int) -> None:
    """Delete all labels of one `recordings.id`, with their history."""
    for table in (*LAYERS, "expert_history"):
        db.execute(f"DELETE FROM {table} WHERE recording = ?", (recording,))


@contextmanager
def one_step(db: sqlite3.Connection) -> Iterator[int]:
    """Yield the number under which `add_step` records all changes until the block ends."""
    query = (
        "SELECT coalesce(max((SELECT max(step) FROM expert_history WHERE reader = id)), 0) + 1 "
        "FROM readers"
    )
    step: int = _open_step.get() or db.execute(query).fetchone()[0]
    token = _open_step.set(step)
    try:
        yield step
    finally:
        _open_step.reset(token)


def add_step(db: sqlite3.Connection, changes: Sequence[RowChange]) -> None:
    """Record the changes, each in the history of the reader whose labels they are."""
    with one_step(db) as step:
        rows = [(step, *key, before, after) for key, before, after in changes]
    for reader in {change.key.reader for change in changes}:
        db.execute("DELETE FROM expert_history WHERE reader = ? AND undone", (reader,))
        db.execute(
            "DELETE FROM expert_history WHERE reader = :reader AND step <= (SELECT step FROM "
            "expert_history WHERE reader = :reader "
            "GROUP BY 1 ORDER BY 1 DESC LIMIT 1 OFFSET :most)",
            {"reader": reader, "most": MOST_UNDOS - 1},
        )
    db.executemany("INSERT INTO expert_history VALUES (?, ?, ?, ?, ?, 0, ?, ?)", rows)


def next_step(db: sqlite3.Connection, reach: Reach, undone: bool) -> int | None:
    """Return the step that a reader would undo next, or redo next if `undone`."""
    found = db.execute(
        f"SELECT step FROM expert_history {_IN_REACH} AND undone = ? "
        f"ORDER BY step {'ASC' if undone else 'DESC'} LIMIT 1",
        (*reach.parameters, undone),
    ).fetchone()
    return found[0] if found else None


def turn_step(db: sqlite3.Connection, reach: Reach, undone: bool) -> list[tuple[str, RowChange]]:
    """Mark `next_step` as undone or redone. Returns the changes to make, by recording's name."""
    rows = db.execute(
        f"SELECT expert_history.rowid, name, recording, question, layer, before, after "
        f"FROM expert_history {_IN_REACH} AND (undone, step) = (?, ?) ORDER BY 1",
        (*reach.parameters, undone, next_step(db, reach, undone)),
    ).fetchall()
    flip = "UPDATE expert_history SET undone = NOT undone WHERE rowid = ?"
    db.executemany(flip, [(row[0],) for row in rows])
    turned: dict[RowKey, tuple[str, RowChange]] = {}
    for _, name, recording, question, layer, before, after in rows:
        key = RowKey(recording, question, reach.reader, layer)
        first = turned[key][1].before if key in turned else before
        turned[key] = name, RowChange(key, first, after)
    if undone:
        return list(turned.values())
    return [(name, RowChange(key, after, before)) for name, (key, before, after) in turned.values()]


def count_steps(db: sqlite3.Connection, reach: Reach) -> tuple[int, int]:
    """Count how many of a reader's steps can be undone, and how many redone."""
    query = f"SELECT undone, count(DISTINCT step) FROM expert_history {_IN_REACH}"
    counts = dict(db.execute(f"{query} GROUP BY 1", reach.parameters).fetchall())
    return counts.get(0, 0), counts.get(1, 0)
