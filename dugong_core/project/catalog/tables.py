"""Metadata tables: kept as a copy, and matched to the recordings whenever either changes."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dugong_core.project.catalog.report import AddReport
from dugong_core.project.catalog.store import TOPIC, Contents, MetadataTable, stamp_of
from dugong_core.recordings.matching import Matcher
from dugong_core.recordings.sorting import listed
from dugong_core.wording import count

if TYPE_CHECKING:
    from dugong_core.project.project import Project


def attach(project: "Project", path: Path, patient_column: str | None, report: AddReport) -> None:
    """Read a table, in place of an earlier copy. None keeps the earlier column of patients."""
    from dugong_core.recordings.metadata import read_metadata

    contents = project.catalog.contents
    old = next((table for table in contents.tables if _replaces(path, table)), None)
    stamp, matcher = stamp_of([path]), _matcher(contents)
    read, columns, patients = read_metadata(path, matcher, patient_column)
    if patient_column is None and old and old.patient_column in ("", *columns):
        patients = old.patient_column or ("" if old.columns == list(columns) else patients)
        read, columns, patients = read_metadata(path, matcher, patients)
    rows = [(row.line, row.key, row.values) for row in read]
    table = MetadataTable(path, stamp, list(columns), patients, rows, {}, [])
    table = _matched(table, contents, matcher)
    with project.database.write(TOPIC, "expert") as db:
        if old and old.path != path:
            project.catalog.store.drop_table(db, old.path)
        project.catalog.store.put_table(db, table)
    report.attached.append(describe(table))
    if table.unmatched:
        unused = count(len(table.unmatched), "row")
        report.notes.append(f"{path.name}: {unused} not used: {listed(table.unmatched, 10)}.")


def rematch(project: "Project", besides: list[Path]) -> None:
    """Match the tables, but for those at `besides`, to the recordings as they now are."""
    contents = project.catalog.contents
    if tables := [table for table in contents.tables if table.path not in besides]:
        matcher = _matcher(contents)
        with project.database.write(TOPIC, "expert") as db:
            for table in tables:
                project.catalog.store.put_table(db, _matched(table, contents, matcher))


def describe(table: MetadataTable) -> str:
    text = f"{table.path.name} gives metadata for {count(len(table.matches), 'recording')}"
    if not table.patient_column:
        return f"{text}. No column was taken as the patient."
    patients = {table.rows[place][2].get(table.patient_column) for place in table.matches.values()}
    named = count(len(patients - {None}), "patient")
    return f"{text}; its column {table.patient_column!r} names {named}."


def _replaces(path: Path, table: MetadataTable) -> bool:
    return path == table.path or (path.name == table.path.name and not table.path.exists())


def _matcher(contents: Contents) -> Matcher:
    """Finds a file set by its name or path, and one slice by its own name."""
    sets = [(files.name, files.candidate.path) for files in contents.file_sets.values()]
    slices = [(name, Path(name)) for name, owner in contents.owners.items() if name != owner]
    return Matcher(sets + slices)


def _matched(table: MetadataTable, contents: Contents, matcher: Matcher) -> MetadataTable:
    """A match that was made earlier stays, even if a newer recording has made it ambiguous."""
    members: dict[str, list[str]] = {name: [name] for name in contents.owners}
    for name, owner in contents.owners.items():
        if name != owner:
            members.setdefault(owner, []).append(name)
    folder = table.path.parent
    matches = {name: place for name, place in table.matches.items() if name in contents.owners}
    settled, unmatched = set(matches.values()), []
    for place, (line, key, values) in enumerate(table.rows):
        if place in settled:
            continue
        found = matcher.find(key, folder)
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
    """Whether a recording lies elsewhere, beside another site's table of the same file name."""
    rivals = [
        t.path for t in contents.tables if t.path != table.path and t.path.name == table.path.name
    ]
    if not rivals:
        return False
    folders = contents.file_sets[contents.owners[name]].paths[0].parents
    return table.path.parent not in folders and any(path.parent in folders for path in rivals)
