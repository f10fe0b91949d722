"""Metadata tables: kept as a copy, and matched to the recordings whenever either changes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dugong_core.errors import DugongError
from dugong_core.project.catalog.report import AddReport
from dugong_core.project.recording_store import TOPIC, Contents, MetadataTable, stamp_of
from dugong_core.project.stores import Stores
from dugong_core.recordings.matching import Matcher
from dugong_core.recordings.sorting import listed
from dugong_core.wording import count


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
    report.attached.append(describe(table))
    report.notes += _words_among_numbers(table)
    report.notes += [] if old else _overruled(table, contents.tables)
    if table.unmatched:
        unused = count(len(table.unmatched), "row")
        report.notes.append(f"{path.name}: {unused} not used: {listed(table.unmatched, 10)}.")


def follow(stores: Stores, table: MetadataTable, path: Path) -> bool:
    """Take `path` as the new place of a table that has gone, if it has that table's very rows.

    While the table's recordings are missing too, `path` may be another site's, and is not taken.
    """
    from dugong_core.recordings.metadata import read_metadata

    contents = stores.recording_store.contents
    if table.path.exists() or any(other.path == path for other in contents.tables):
        return False
    described = [each for each in contents.recordings if each.name in table.matches]
    if described and not any(each.paths[0].exists() for each in described):
        return False
    try:
        rows, _, _ = read_metadata(path, _matcher(contents), table.patient_column)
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


def describe(table: MetadataTable) -> str:
    text = f"{table.path.name} gives metadata for {count(len(table.matches), 'recording')}"
    if not table.patient_column:
        return f"{text}. No column was taken as the patient."
    patients = {table.rows[place][2].get(table.patient_column) for place in table.matches.values()}
    named = count(len(patients - {None}), "patient")
    return f"{text}; its column {table.patient_column!r} names {named}."


def _read(
    path: Path, patient_column: str | None, old: MetadataTable | None, contents: Contents
) -> MetadataTable:
    from dugong_core.recordings.metadata import read_metadata

    stamp, matcher = stamp_of([path]), _matcher(contents)
    rows, columns, patients = read_metadata(path, matcher, patient_column)
    if patient_column is None and old and old.patient_column != patients:
        chose_none = not old.patient_column and patients in old.columns
        if chose_none or old.patient_column in columns:
            rows, columns, patients = read_metadata(path, matcher, old.patient_column)
    table = MetadataTable(path, stamp, list(columns), patients, rows, {}, [])
    return _matched(table, contents, matcher)


def _words_among_numbers(table: MetadataTable) -> Iterator[str]:
    for column in table.columns:
        cells = [(line, values[column]) for line, _, values in table.rows if column in values]
        words = [(line, cell) for line, cell in cells if isinstance(cell, str)]
        if 0 < len(words) < len(cells):
            line, word = words[0]
            yield (
                f"{table.path.name}, line {line}: {column!r} holds numbers, but also {word!r}, "
                "which sources will see as text."
            )


def _overruled(table: MetadataTable, earlier: Sequence[MetadataTable]) -> Iterator[str]:
    for other in earlier:
        differing = []
        for name, place in table.matches.items():
            new = table.rows[place][2]
            old = other.rows[other.matches[name]][2] if name in other.matches else {}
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
