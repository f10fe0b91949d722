"""The catalog's rows in SQLite, and the values that they stand for."""

import hashlib
import json
import os
import secrets
import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dugong_core.errors import DugongError
from dugong_core.project.database import Database
from dugong_core.project.descriptions import Descriptions, MetadataTable, describe_all, match_names
from dugong_core.project.memo import Memo
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.probe import Candidate, checksum
from dugong_core.recordings.recording import CompanionFile, Recording, name_order

TOPIC = "catalog"
Role = Literal["transcript", "sensor", "report"]
Choice = Literal["patterns", "columns"]
_FIELDS = ("kind", "checksum", "options", "width", "height", "channels", "metadata", "patient")


@dataclass(frozen=True)
class FileSet:
    """A file set is the files behind one recording, or behind the slices of one volume."""

    name: str
    file_format: str
    paths: tuple[Path, ...]
    stamp: str
    digest: str
    options: Mapping[str, Any]
    slices: int
    trouble: str = ""

    @property
    def size(self) -> int:
        """Return the bytes that its stamp shows for a single file, or else 0."""
        size, is_single, _ = self.stamp.partition("@")
        return int(size) if is_single else 0

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions.from_dict(self.options)

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.name, self.file_format, self.paths, self.paths[0].parent)


@dataclass(frozen=True)
class StoredCompanion:
    """A companion file. `options` are the user's, and `how` is what its format made of them."""

    path: Path
    file_format: str
    stamp: str
    digest: str
    offset: float = 0.0
    options: Mapping[str, Any] = field(default_factory=dict)
    how: Mapping[str, Any] = field(default_factory=dict)

    @property
    def file(self) -> CompanionFile:
        key = checksum(self.digest, {"offset": self.offset, **self.how})
        return CompanionFile(self.path, key, self.offset, self.how)


@dataclass(frozen=True)
class Contents:
    """The contents are all that the catalog holds.

    Attributes:
        owners: Each recording's file set.
        patterns: The `NamePattern`s, the newest last.
    """

    recordings: tuple[Recording, ...]
    file_sets: dict[str, FileSet]
    owners: dict[str, str]
    companions: dict[tuple[str, Role], StoredCompanion]
    tables: tuple[MetadataTable, ...]
    patterns: tuple[str, ...]
    descriptions: Descriptions


def stamp_of(paths: Iterable[Path]) -> str:
    """Return a text that changes with the files' sizes and dates, or is empty if one is gone."""
    try:
        marks = [f"{status.st_size}@{status.st_mtime_ns}" for status in map(os.stat, paths)]
    except OSError:
        return ""
    return marks[0] if len(marks) == 1 else hashlib.sha256(" ".join(marks).encode()).hexdigest()


def places_of(file_sets: Mapping[str, FileSet]) -> dict[str, Path]:
    """Return each file set's file, or the folder of its several files."""
    return {name: files.candidate.path for name, files in file_sets.items()}


def details_of(recording: Recording, files: FileSet) -> dict[str, Any]:
    """Return the fields of a recording that are stored as JSON."""
    details = {name: getattr(recording, name) for name in _FIELDS}
    if recording.paths != files.paths:
        places = {path: place for place, path in enumerate(files.paths)}
        details["places"] = [places[path] for path in recording.paths]
    return details


class RecordingStore:
    """A recording store reads and writes rows.

    Files inside the project are stored relative to it.
    """

    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder
        self._prefix = f"{folder}{os.sep}"
        self._contents: Memo[Contents] = Memo()
        self._indices: Memo[Mapping[str, int]] = Memo()

    @property
    def contents(self) -> Contents:
        """Return all that is stored. It is the same value until something changes."""
        return self._contents.get(self._database.revision(TOPIC), self._read)

    @property
    def recordings(self) -> tuple[Recording, ...]:
        """Return the recordings, sorted by name."""
        return self.contents.recordings

    def index(self, name: str) -> int:
        """Return where the recording with this name, or this id, stands in `recordings`."""
        recordings = self.recordings
        indices = self._indices.get(
            recordings,
            lambda: {key: i for i, each in enumerate(recordings) for key in (each.id, each.name)},
        )
        if name not in indices:
            raise DugongError(f"This project has no recording named {name!r}.")
        return indices[name]

    def recording(self, name: str) -> Recording:
        return self.recordings[self.index(name)]

    def _read(self) -> Contents:
        with self._database.read() as db:
            db.execute("BEGIN")
            file_sets = {
                row[0]: self._file_set(row) for row in db.execute("SELECT * FROM file_sets")
            }
            companions = {
                (name, role): StoredCompanion(self._path(json.loads(path)), **json.loads(details))
                for name, role, path, details in db.execute("SELECT * FROM companion_files")
            }
            tables = tuple(
                MetadataTable(self._path(json.loads(path)), **json.loads(details))
                for path, details in db.execute("SELECT * FROM metadata_tables ORDER BY rowid")
            )
            rows = db.execute("SELECT * FROM recordings WHERE NOT removed").fetchall()
            answers = db.execute("SELECT patient FROM shared_patient_ids WHERE NOT is_one_patient")
            ignored = [patient for (patient,) in answers]
            (salt,) = db.execute("SELECT salt FROM patient_salt").fetchone() or (b"",)
            choices = {
                name: json.loads(value)
                for name, value in db.execute("SELECT * FROM catalog_choices")
            }
        owners = {row["name"]: row["file_set"] for row in rows}
        details = {row["name"]: json.loads(row["details"]) for row in rows}
        tags = {name: (own.pop("patient"), own.pop("metadata")) for name, own in details.items()}
        for name, owner in owners.items():
            if report := companions.get((owner, "report")):
                tags[name][1].update(report.how)
        patterns = tuple(choices.get("patterns", ()))
        found = match_names(patterns, places_of(file_sets)) if patterns else {}
        named = {name: found[owner] for name, owner in owners.items() if owner in found}
        described = describe_all(tags, named, tables, choices.get("columns", {}), ignored, salt)
        for name, metadata in described.for_rules().items():
            shared = described.patient_fields.get(name)
            details[name] |= {"metadata": metadata, "patient": described.patients[name]}
            details[name] |= {"patient_fields": shared.intersection(metadata)} if shared else {}
        read = (
            _recording(row, details[row["name"]], file_sets[row["file_set"]], companions)
            for row in rows
        )
        recordings = tuple(sorted(read, key=name_order))
        owners = {each.name: owners[each.name] for each in recordings}
        return Contents(recordings, file_sets, owners, companions, tables, patterns, described)

    def choice(self, db: sqlite3.Connection, name: Choice, default: Any) -> Any:
        row = db.execute("SELECT value FROM catalog_choices WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def put_choice(self, db: sqlite3.Connection, name: Choice, value: Any) -> None:
        db.execute("REPLACE INTO catalog_choices VALUES (?, ?)", (name, json.dumps(value)))

    def salt(self) -> bytes:
        with self._database.write() as db:
            query = (
                "INSERT INTO patient_salt SELECT ? WHERE NOT EXISTS (SELECT 1 FROM patient_salt)"
            )
            db.execute(query, (secrets.token_bytes(32),))
            salt: bytes = db.execute("SELECT salt FROM patient_salt").fetchone()[0]
        return salt

    def put_file_set(self, db: sqlite3.Connection, files: FileSet) -> None:
        paths = json.dumps([self._text(path) for path in files.paths])
        db.execute(
            "REPLACE INTO file_sets VALUES "
            "(:name, :file_format, :paths, :stamp, :digest, :options, :slices, :trouble)",
            {**vars(files), "paths": paths, "options": json.dumps(files.options)},
        )

    def put_recording(self, db: sqlite3.Connection, files: FileSet, recording: Recording) -> int:
        """Write a recording into the row of its identity and frames, and return that row's id."""
        details = details_of(recording, files)
        text, times = json.dumps(details), recording.times.astype("<f8").tobytes()
        key = recording.identity, recording.frames
        row = db.execute(
            "REPLACE INTO recordings VALUES ((SELECT id FROM recordings "
            "WHERE identity = ? AND frames = ?), ?, ?, ?, ?, ?, 0, NULL, ?, ?, ?)",
            (
                *key,
                *key,
                recording.name,
                files.name,
                recording.duration,
                text,
                times,
                recording.index,
            ),
        ).lastrowid
        assert row is not None
        return row

    def with_known_frames(
        self, db: sqlite3.Connection, digest: str, recording: Recording
    ) -> Recording:
        """Give a video the frames that its bytes have had in this project, if they are others.

        A damaged file has fewer pictures than packets, and an earlier Dugong counted the pictures.
        Labels and caches hang on those frames.
        """
        if not recording.index:
            return recording
        for row in db.execute(
            "SELECT * FROM recordings WHERE identity BETWEEN ? AND ? ORDER BY removed, id DESC",
            (f"{digest}:", f"{digest};"),
        ):
            if json.loads(row["details"])["checksum"] == recording.checksum:
                times = np.frombuffer(row["times"], "<f8")
                if np.array_equal(times, recording.times):
                    break
                return replace(
                    recording, times=times, duration=row["duration"], index=row["frame_index"]
                )
        return recording

    def drop_unused_files(self, db: sqlite3.Connection) -> None:
        """Forget the file sets and companion files that no recording has any more."""
        in_use = "(SELECT file_set FROM recordings WHERE NOT removed)"
        db.execute(f"DELETE FROM file_sets WHERE name NOT IN {in_use}")
        db.execute(f"DELETE FROM companion_files WHERE file_set NOT IN {in_use}")

    def put_companion(
        self, db: sqlite3.Connection, name: str, role: Role, companion: StoredCompanion
    ) -> None:
        db.execute(
            "REPLACE INTO companion_files VALUES (?, ?, ?, ?)", (name, role, *self._row(companion))
        )

    def put_table(self, db: sqlite3.Connection, table: MetadataTable) -> None:
        db.execute(
            "INSERT INTO metadata_tables VALUES (?, ?) "
            "ON CONFLICT (path) DO UPDATE SET details = excluded.details",
            self._row(table),
        )

    def move_table(self, db: sqlite3.Connection, old: Path, new: Path) -> None:
        """Give a table a new path, and keep its place among the others."""
        paths = [json.dumps(self._text(path)) for path in (new, old)]
        db.execute("UPDATE metadata_tables SET path = ? WHERE path = ?", paths)

    def drop_table(self, db: sqlite3.Connection, path: Path) -> None:
        db.execute("DELETE FROM metadata_tables WHERE path = ?", (json.dumps(self._text(path)),))

    def _row(self, value: StoredCompanion | MetadataTable) -> tuple[str, str]:
        details = {name: own for name, own in vars(value).items() if name != "path"}
        return json.dumps(self._text(value.path)), json.dumps(details)

    def _file_set(self, row: sqlite3.Row) -> FileSet:
        name, file_format, paths, stamp, digest, options, slices, trouble = row
        files = tuple(map(self._path, json.loads(paths)))
        given = {} if options == "{}" else json.loads(options)
        return FileSet(name, file_format, files, stamp, digest, given, slices, trouble)

    def _text(self, path: Path) -> str:
        return str(path).removeprefix(self._prefix).replace(os.sep, "/")

    def _path(self, text: str) -> Path:
        return self._folder / text


def _recording(
    row: sqlite3.Row,
    details: dict[str, Any],
    files: FileSet,
    companions: Mapping[tuple[str, Role], StoredCompanion],
) -> Recording:
    places = details.pop("places", None)
    details["channels"] = tuple(details["channels"])
    transcript, sensor = (
        companions.get((files.name, "transcript")),
        companions.get((files.name, "sensor")),
    )
    return Recording(
        name=row["name"],
        file_format=files.file_format,
        paths=tuple(files.paths[place] for place in places) if places else files.paths,
        times=np.frombuffer(row["times"], "<f8"),
        duration=row["duration"],
        identity=row["identity"],
        index=row["frame_index"],
        file_size=files.size,
        transcript=transcript.file if transcript else None,
        companion_sensor=sensor.file if sensor else None,
        **details,
    )
