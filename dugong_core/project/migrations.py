"""The steps that bring an older project.sqlite up to schema.sql.

A database's version is the number of steps that it has had. To change the schema, change
schema.sql and append a step. A released step never changes, so it spells out its own tables.
"""

import json
import sqlite3
from collections.abc import Callable
from pathlib import Path

from dugong_core.recordings.recording import content_key

Migration = Callable[[sqlite3.Connection, Path], None]
"""A step takes the database, inside a transaction, and the project's folder."""


def run_script(db: sqlite3.Connection, script: str) -> None:
    """Run statements inside the open transaction, which `executescript` would commit."""
    for statement in script.split(";\n"):
        db.execute(statement)


def know_recordings_by_content(db: sqlite3.Connection, folder: Path) -> None:
    """Move labels, their history, splits and codes from recordings' names to their identities."""
    replaced = ("recordings", "expert_labels", "expert_history", "splits")
    for table in replaced:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    run_script(db, _TABLES_BY_CONTENT)
    copies: dict[str, int] = {}
    rows: dict[str, int | None] = {}
    identities = {}

    def new_identity(content: str) -> str:
        copies[content] = copies.get(content, 0) + 1
        return f"{content}:{copies[content]}"

    insert = (
        "INSERT INTO recordings VALUES (NULL, :identity, length(:times) / 8, :name, :file_set, "
        ":duration, :removed, :replaced_by, :details, :times)"
    )
    for old in db.execute("SELECT * FROM old_recordings ORDER BY removed, name"):
        name = old["name"]
        identities[name] = new_identity(_content(old))
        values = {**old, "identity": identities[name], "replaced_by": None}
        rows[name] = db.execute(insert, values).lastrowid
    for held in db.execute(
        "SELECT h.*, name, file_set, details FROM held_labels h "
        "JOIN old_recordings ON name = recording ORDER BY h.id"
    ):
        name = held["name"]
        content = _content(held)
        is_recut = identities[name].startswith(f"{content}:")
        identity = identities[name] if is_recut else new_identity(content)
        query = "SELECT 1 FROM recordings WHERE identity = ? AND frames = length(?) / 8"
        if db.execute(query, (identity, held["times"])).fetchone():
            identity = new_identity(content)
        values = {**held, "identity": identity, "removed": 1, "replaced_by": rows[name]}
        row = db.execute(insert, values).lastrowid
        db.execute("INSERT INTO expert_labels VALUES (?, ?)", (row, held["marks"]))
    _move_labels(db, rows)
    sides = db.execute("SELECT * FROM old_splits").fetchall()
    spelt = {name.strip(): identity for name, identity in identities.items()} | identities
    for table, pairs in (("splits", sides), ("codes", _codes(folder))):
        kept = [(spelt[name], value) for name, value in pairs if name in spelt]
        db.executemany(f"REPLACE INTO {table} VALUES (?, ?)", kept)
    for table in (*(f"old_{table}" for table in replaced), "held_labels"):
        db.execute(f"DROP TABLE {table}")


def clean_series_descriptions(db: sqlite3.Connection, folder: Path) -> None:
    """Keep only imaging terms of DICOM descriptions, which format 1 stored with any identifiers."""
    query = "SELECT id, details FROM recordings WHERE instr(details, ?)"
    for row, text in db.execute(query, ("SeriesDescription",)).fetchall():
        from dugong_core.recordings.formats.dicom_tags import imaging_terms

        details = json.loads(text)
        if kept := imaging_terms(details["metadata"].pop("SeriesDescription", "")):
            details["metadata"]["SeriesDescription"] = kept
        db.execute("UPDATE recordings SET details = ? WHERE id = ?", (json.dumps(details), row))


def name_formats_and_companions(db: sqlite3.Connection, folder: Path) -> None:
    """Free the words "reader", which is a person, and "side", which is dev or test."""
    db.execute("ALTER TABLE file_sets RENAME COLUMN reader TO file_format")
    db.execute("ALTER TABLE side_files RENAME TO companion_files")
    for row, text in db.execute("SELECT rowid, details FROM companion_files").fetchall():
        details = json.loads(text)
        details["file_format"] = details.pop("reader")
        query = "UPDATE companion_files SET details = ? WHERE rowid = ?"
        db.execute(query, (json.dumps(details), row))


def key_labels_by_question_and_reader(db: sqlite3.Connection, folder: Path) -> None:
    """Give the labels so far, and their history, to the first question and the first reader."""
    for table in ("expert_labels", "column_labels", "expert_history"):
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    for table in ("expert_labels", "column_labels", "adjudications"):
        db.execute(
            f"CREATE TABLE {table} (recording INTEGER NOT NULL, question INTEGER NOT NULL, "
            "reader INTEGER NOT NULL, marks TEXT NOT NULL, "
            "PRIMARY KEY (recording, question, reader))"
        )
    run_script(db, _TABLES_BY_READER)


def keep_catalog_choices(db: sqlite3.Connection, folder: Path) -> None:
    db.execute("CREATE TABLE catalog_choices (name TEXT PRIMARY KEY, value TEXT NOT NULL)")


def key_snapshots_by_question(db: sqlite3.Connection, folder: Path) -> None:
    db.execute("ALTER TABLE snapshots RENAME TO old_snapshots")
    db.execute(
        "CREATE TABLE snapshots (name TEXT NOT NULL, files TEXT NOT NULL, settings TEXT NOT NULL, "
        "episodes TEXT NOT NULL, time REAL NOT NULL, question INTEGER NOT NULL DEFAULT 0, "
        "PRIMARY KEY (question, name))"
    )
    db.execute("INSERT INTO snapshots SELECT *, 0 FROM old_snapshots")
    db.execute("DROP TABLE old_snapshots")


def keep_frame_indices(db: sqlite3.Connection, folder: Path) -> None:
    db.execute("ALTER TABLE recordings ADD COLUMN frame_index BLOB")


def _content(row: sqlite3.Row) -> str:
    ending = row["name"].removeprefix(row["file_set"])
    return content_key(row["digest"], ending, json.loads(row["details"]))


def _move_labels(db: sqlite3.Connection, rows: dict[str, int | None]) -> None:
    for name, marks, details in db.execute(
        "SELECT name, marks, details FROM old_expert_labels JOIN old_recordings ON name = recording"
    ):
        db.execute("INSERT INTO expert_labels VALUES (?, ?)", (rows[name], marks))
        imported = [span for span in json.loads(marks)["spans"] if span[3] == "import"]
        if imported and json.loads(details)["options"].get("label_column"):
            column = json.dumps({"spans": imported, "somewhere": -1, "origin": "manual"})
            db.execute("INSERT INTO column_labels VALUES (?, ?)", (rows[name], column))
    for step, *texts, undone in db.execute("SELECT * FROM old_expert_history"):
        before, after = map(json.loads, texts)
        db.executemany(
            "INSERT INTO expert_history VALUES (?, ?, 'expert_labels', ?, ?, ?)",
            [
                (step, rows[name], undone, json.dumps(before[name]), json.dumps(after[name]))
                for name in before
                if name in rows
            ],
        )


def _codes(folder: Path) -> list[tuple[str, str]]:
    path = folder / "keys" / "recording_codes.csv"
    if not path.is_file():
        return []
    from dugong_core.exchange.exports.codes import read_key

    return [(name, code) for code, name in read_key(path).items()]


_TABLES_BY_CONTENT = """
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY, identity TEXT NOT NULL, frames INTEGER NOT NULL, name TEXT NOT NULL,
    file_set TEXT NOT NULL, duration REAL NOT NULL, removed INTEGER NOT NULL, replaced_by INTEGER,
    details TEXT NOT NULL, times BLOB NOT NULL, UNIQUE (identity, frames)
);
DROP INDEX recordings_by_file_set;
CREATE INDEX recordings_by_file_set ON recordings (file_set);
CREATE INDEX recordings_by_successor ON recordings (replaced_by);
CREATE TABLE expert_labels (recording INTEGER PRIMARY KEY, marks TEXT NOT NULL);
CREATE TABLE column_labels (recording INTEGER PRIMARY KEY, marks TEXT NOT NULL);
CREATE TABLE expert_history (
    step INTEGER NOT NULL, recording INTEGER NOT NULL, layer TEXT NOT NULL,
    undone INTEGER NOT NULL, before TEXT NOT NULL, after TEXT NOT NULL
);
CREATE INDEX expert_history_by_step ON expert_history (step, undone, recording);
CREATE TABLE splits (identity TEXT PRIMARY KEY, side TEXT NOT NULL);
CREATE TABLE codes (identity TEXT PRIMARY KEY, code TEXT NOT NULL);
CREATE TABLE shared_patient_ids (patient TEXT PRIMARY KEY, is_one_patient INTEGER NOT NULL);
"""

_TABLES_BY_READER = """
CREATE TABLE readers (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
INSERT INTO readers VALUES (0, 'First reader');
CREATE TABLE settling (by_majority INTEGER NOT NULL);
INSERT INTO settling VALUES (0);
CREATE TABLE assignments (
    id INTEGER PRIMARY KEY AUTOINCREMENT, question INTEGER NOT NULL, reader INTEGER NOT NULL,
    identities TEXT NOT NULL, is_random INTEGER NOT NULL, is_blind INTEGER NOT NULL,
    time REAL NOT NULL
);
CREATE TABLE expert_history (
    step INTEGER NOT NULL, recording INTEGER NOT NULL, question INTEGER NOT NULL,
    reader INTEGER NOT NULL, layer TEXT NOT NULL, undone INTEGER NOT NULL, before TEXT NOT NULL,
    after TEXT NOT NULL
);
CREATE TABLE answers_shown (
    reader INTEGER NOT NULL, recording INTEGER NOT NULL, model INTEGER NOT NULL,
    PRIMARY KEY (reader, recording)
);
INSERT INTO expert_labels SELECT recording, 0, 0, marks FROM old_expert_labels;
INSERT INTO column_labels SELECT recording, 0, 0, marks FROM old_column_labels;
INSERT INTO expert_history
    SELECT step, recording, 0, 0, layer, undone, before, after FROM old_expert_history
    ORDER BY rowid;
UPDATE expert_history SET before = '' WHERE before LIKE '{"spans": [], "somewhere": -1,%';
UPDATE expert_history SET after = '' WHERE after LIKE '{"spans": [], "somewhere": -1,%';
DROP TABLE old_expert_labels;
DROP TABLE old_column_labels;
DROP TABLE old_expert_history;
CREATE INDEX expert_history_by_step ON expert_history (reader, step, undone, recording);
"""

MIGRATIONS: list[Migration] = [
    know_recordings_by_content,
    clean_series_descriptions,
    name_formats_and_companions,
    key_labels_by_question_and_reader,
    keep_catalog_choices,
    key_snapshots_by_question,
    keep_frame_indices,
]
