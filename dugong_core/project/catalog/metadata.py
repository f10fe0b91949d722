"""Metadata tables, and the patients that they and the files name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dugong_core.errors import DugongError
from dugong_core.project.catalog.adding import AddReport
from dugong_core.project.catalog.roles import doubtful_codes, suggest_roles
from dugong_core.project.descriptions import Column, MetadataTable
from dugong_core.project.recording_store import TOPIC, Contents, stamp_of
from dugong_core.project.stores import Stores
from dugong_core.recordings.finding import Matcher
from dugong_core.recordings.loading import listed
from dugong_core.recordings.patient_ids import patient_code
from dugong_core.recordings.recording import Recording
from dugong_core.wording import count

_PLACEHOLDERS = (
    *("anonymous", "anon", "anonymized", "anonymised", "deidentified", "removed", "unknown"),
    *("none", "n/a", "patient", "id", "test", "-", "xxx", "xxxx", "123456"),
    *("0" * zeros for zeros in range(2, 11)),
)


def attach(stores: Stores, path: Path, patient_column: str | None, report: AddReport) -> None:
    """Read a table, in place of an earlier copy. None keeps the earlier column of patients."""
    for earlier in stores.recording_store.contents.tables:
        follow(stores, earlier, path)
    contents = stores.recording_store.contents
    table = old = next((table for table in contents.tables if table.path == path), None)
    same = old and old.stamp == stamp_of([path]) and old.matches
    if table is None or not same or patient_column not in (None, table.patient_column):
        table = _read(path, patient_column, old, contents)
        with stores.database.write(TOPIC, "expert") as db:
            stores.recording_store.put_table(db, table)
    report.notes += suggest_roles(stores)
    contents = stores.recording_store.contents
    report.attached.append(describe(table, contents))
    usable = [
        c for c in contents.descriptions.columns if c.role == "rules" and c.name in table.columns
    ]
    report.notes += _words_among_numbers(table, usable)
    report.notes += _codes_among_numbers(table, usable)
    report.notes += [] if old else _overruled(table, contents)
    if unused := unused_rows(table, contents):
        rows = count(len(unused), "row")
        report.notes.append(f"{path.name}: {rows} not used: {listed(unused, 5)}.")


def unused_rows(table: MetadataTable, contents: Contents) -> list[str]:
    """List the rows that gave nothing, with the reasons. None is, while no patient is known."""
    if not table.by_patient:
        return table.unmatched
    has_patients = any(contents.descriptions.patients.values())
    return contents.descriptions.joins[table.path].unused if has_patients else []


def described_by(table: MetadataTable, contents: Contents) -> list[str]:
    """Name the recordings that have a row in a table."""
    if not table.by_patient:
        return [name for name in contents.owners if name in table.matches]
    joined = contents.descriptions.joins[table.path].cells
    return [each.name for each in contents.recordings if each.patient in joined]


def follow(stores: Stores, table: MetadataTable, path: Path) -> bool:
    """Take `path` as the new place of a table that has gone, if it has that table's very rows.

    While the table's recordings are missing too, `path` may be another site's, and is not taken.
    """
    from dugong_core.recordings.metadata import read_metadata

    contents = stores.recording_store.contents
    if table.path.exists() or any(other.path == path for other in contents.tables):
        return False
    names = set(described_by(table, contents))
    described = [each for each in contents.recordings if each.name in names]
    if described and not any(each.paths[0].exists() for each in described):
        return False
    try:
        rows = read_metadata(path, _matcher(contents), table.patient_column).rows
    except DugongError:
        return False
    if rows != [tuple(row) for row in table.rows]:
        return False
    with stores.database.write(TOPIC) as db:
        stores.recording_store.move_table(db, table.path, path)
    return True


def rematch(stores: Stores) -> None:
    """Match the tables to the recordings as they now are."""
    contents = stores.recording_store.contents
    if not contents.tables:
        return
    matcher = _matcher(contents)
    tables = [_matched(table, contents, matcher) for table in contents.tables]
    if changed := [new for new, old in zip(tables, contents.tables, strict=True) if new != old]:
        with stores.database.write(TOPIC, "expert") as db:
            for table in changed:
                stores.recording_store.put_table(db, table)


def describe(table: MetadataTable, contents: Contents) -> str:
    if table.by_patient:
        return _describe_patients(table, contents)
    text = f"{table.path.name} gives metadata for {count(len(table.matches), 'recording')}"
    if not table.patient_column:
        return f"{text}. No column was taken as the patient."
    patients = {table.rows[place][2].get(table.patient_column) for place in table.matches.values()}
    named = count(len(patients - {None}), "patient")
    return f"{text}; its column {table.patient_column!r} names {named}."


def _describe_patients(table: MetadataTable, contents: Contents) -> str:
    text = f"{table.path.name} has one row a patient, named in {table.patient_column!r}"
    everyone = set(contents.descriptions.patients.values()) - {""}
    if not everyone:
        return (
            f"{text}. It will join their recordings once those have patients, as from a pattern "
            "in their names."
        )
    joined = len(contents.descriptions.joins[table.path].cells)
    recordings = count(len(described_by(table, contents)), "recording")
    return f"{text}, and covers {joined:,} of {count(len(everyone), 'patient')} ({recordings})."


def _read(
    path: Path, patient_column: str | None, old: MetadataTable | None, contents: Contents
) -> MetadataTable:
    from dugong_core.recordings.metadata import read_metadata

    stamp, matcher = stamp_of([path]), _matcher(contents)
    read = read_metadata(path, matcher, patient_column)
    if patient_column is None and old and old.patient_column != read.patient_column:
        chose_none = not old.patient_column and read.patient_column in old.columns
        if chose_none or old.patient_column in read.columns:
            read = read_metadata(path, matcher, old.patient_column)
    rows, columns, patients, by_patient = read
    table = MetadataTable(path, stamp, list(columns), patients, rows, {}, [], by_patient)
    return _matched(table, contents, matcher)


def _codes_among_numbers(table: MetadataTable, columns: Sequence[Column]) -> Iterator[str]:
    for column in columns:
        if codes := doubtful_codes(column, (row[2].get(column.name) for row in table.rows)):
            yield (
                f"{table.path.name}: {codes[0]:g} in {column.name!r} may stand for a missing "
                "value. Rules see it as a number, unless you mark it under Columns on the "
                "Recordings screen (command: dugong columns)."
            )


def _words_among_numbers(table: MetadataTable, columns: Sequence[Column]) -> Iterator[str]:
    for column in (each.name for each in columns):
        cells = [(line, values[column]) for line, _, values in table.rows if column in values]
        words = [(line, cell) for line, cell in cells if isinstance(cell, str)]
        if 0 < len(words) < len(cells):
            line, word = words[0]
            yield (
                f"{table.path.name}, line {line}: {column!r} holds numbers, but also {word!r}, "
                "which sources will see as text."
            )


def _cells(table: MetadataTable, contents: Contents) -> Mapping[str, Mapping[str, Any]]:
    """Return a table's cells by the recording, or the patient, that they are about."""
    if table.by_patient:
        return contents.descriptions.joins[table.path].cells
    return {name: table.rows[place][2] for name, place in table.matches.items()}


def _overruled(table: MetadataTable, contents: Contents) -> Iterator[str]:
    ignored = table.patient_column if table.by_patient else None
    for other in (other for other in contents.tables if other.path != table.path):
        differing = []
        theirs = _cells(other, contents) if other.by_patient == table.by_patient else {}
        for name, new in _cells(table, contents).items():
            old = {c: cell for c, cell in theirs.get(name, {}).items() if c != ignored}
            differing += [name] if any(new.get(key, old[key]) != old[key] for key in old) else []
        if differing:
            yield (
                f"{table.path.name} and {other.path} disagree about {listed(differing)}. The "
                "newer one counts. Under Metadata table, you can stop using either."
            )


def _matcher(contents: Contents) -> Matcher:
    """Return a matcher that finds a file set by its name or path, and one slice by its own name."""
    sets = [(files.name, files.candidate.path) for files in contents.file_sets.values()]
    slices = [(name, Path(name)) for name, owner in contents.owners.items() if name != owner]
    return Matcher(sets + slices)


def _matched(table: MetadataTable, contents: Contents, matcher: Matcher) -> MetadataTable:
    """Match rows to recordings.

    An earlier match stays, even if a newer recording makes it ambiguous.
    """
    members: dict[str, list[str]] = {name: [name] for name in contents.owners}
    for name, owner in contents.owners.items():
        if name != owner:
            members.setdefault(owner, []).append(name)
    fitting = matcher.find_all((key for _, key, _ in table.rows), table.path.parent)
    matches = {name: place for name, place in table.matches.items() if name in contents.owners}
    settled, unmatched = set(matches.values()), []
    for place, (line, key, values) in enumerate(table.rows):
        if place in settled:
            continue
        found = fitting[key]
        names = members[found[0]] if len(found) == 1 else []
        names = [name for name in names if not _has_own_table(name, table, contents)]
        repeated = [table.rows[matches[name]] for name in names if name in matches]
        if len(found) > 1:
            unmatched.append(f"line {line} ({key!r} could be {' or '.join(found[:3])})")
        elif not names:
            unmatched.append(f"line {line} ({key!r} matches no recording)")
        elif not repeated:
            matches |= dict.fromkeys(names, place)
        elif repeated[0][2] != values:
            unmatched.append(f"line {line} ({key!r} is already on line {repeated[0][0]})")
    return replace(table, matches=matches, unmatched=unmatched)


def _has_own_table(name: str, table: MetadataTable, contents: Contents) -> bool:
    """Say whether a recording lies elsewhere, beside another site's table of the same file name."""
    rivals = [
        t.path for t in contents.tables if t.path != table.path and t.path.name == table.path.name
    ]
    if not rivals:
        return False
    folders = contents.file_sets[contents.owners[name]].paths[0].parents
    return table.path.parent not in folders and any(path.parent in folders for path in rivals)


def doubtful_ids(stores: Stores) -> dict[str, list[str]]:
    """Return the recordings' names under each id that the user has yet to be asked about.

    Several files share such an id. It is also the only one, or a usual placeholder, or its files
    disagree about the patient's sex.
    """
    contents = stores.recording_store.contents
    shared: dict[str, list[Recording]] = defaultdict(list)
    for recording in contents.recordings:
        if recording.patient:
            shared[recording.patient].append(recording)
    words = {spelt for word in _PLACEHOLDERS for spelt in (word, word.upper(), word.title())}
    with stores.database.read() as db:
        salts = db.execute("SELECT salt FROM patient_salt").fetchall()
    words |= {patient_code(word, salt) for (salt,) in salts for word in (*words, "0")}
    answered = answers(stores)

    def is_doubtful(patient: str, recordings: list[Recording]) -> bool:
        if patient in answered or len({contents.owners[each.name] for each in recordings}) < 2:
            return False
        sexes = {dict(each.metadata).get("PatientSex") for each in recordings}
        return len(shared) == 1 or patient in words or sexes >= {"F", "M"}

    return {
        patient: [each.name for each in recordings]
        for patient, recordings in shared.items()
        if is_doubtful(patient, recordings)
    }


def answers(stores: Stores) -> dict[str, bool]:
    """Return whether each id that the user was asked about is one patient."""
    with stores.database.read() as db:
        return {row[0]: bool(row[1]) for row in db.execute("SELECT * FROM shared_patient_ids")}


def record_answer(stores: Stores, patient: str, is_one_patient: bool | None) -> None:
    """Record the user's answer, or forget it with None. If not one patient, the id is ignored."""
    with stores.database.write(TOPIC, "expert") as db:
        db.execute("DELETE FROM shared_patient_ids WHERE patient = ?", (patient,))
        if is_one_patient is not None:
            db.execute("INSERT INTO shared_patient_ids VALUES (?, ?)", (patient, is_one_patient))
