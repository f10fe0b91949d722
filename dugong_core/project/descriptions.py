"""What tags, names and tables say about each recording, and who may see each column.

Patients and cells are joined afresh from these whenever the catalog changes, so the order in
which the files, the patterns and the tables came does not matter.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from dugong_core.cells import loose
from dugong_core.recordings.name_patterns import NameFields, NamePattern
from dugong_core.recordings.patient_ids import meet, one_spelling, plain_id
from dugong_core.recordings.recording import Metadata

ColumnRole = Literal["rules", "grouping", "truth"]
Row = tuple[int, str, dict[str, Any]]


@dataclass(frozen=True)
class Column:
    """A column is one heading of the recordings' tags, names or tables.

    Attributes:
        role: Rules may read it, or it only groups results, or it is the truth or gives it away.
        question: The id of the question whose truth it is, or None.
        missing: Codes such as -99, which count as empty cells.
        chosen: Which of "role" and "missing" the user has set. Dugong suggests the others.
        by_patient: Whether it is from a table with one row a patient.
    """

    name: str
    role: ColumnRole = "rules"
    question: int | None = None
    missing: tuple[float, ...] = ()
    chosen: tuple[str, ...] = ()
    by_patient: bool = False


@dataclass(frozen=True)
class MetadataTable:
    """A metadata table is a copy of the user's table, and how its rows met the recordings.

    Attributes:
        rows: Each row's line in the file, the cell that names a recording or a patient, and its
            values.
        matches: The name of a recording that a row names -> that row's place in `rows`.
        unmatched: The rows that name no recording, each with the reason.
        by_patient: Whether it has one row a patient. `Descriptions.joins` says how those met.
    """

    path: Path
    stamp: str
    columns: list[str]
    patient_column: str
    rows: list[Row]
    matches: dict[str, int]
    unmatched: list[str]
    by_patient: bool = False


@dataclass(frozen=True)
class Join:
    """A join says how a table with one row a patient met the project's patients.

    Attributes:
        cells: By patient. Where a patient's rows disagree, the cell is left out.
        unused: The rows that met no patient, or that disagree, each with the reason.
    """

    cells: dict[str, dict[str, Any]]
    unused: list[str]


@dataclass(frozen=True)
class Descriptions:
    """The descriptions are each recording's patient and all its cells, by the recording's name.

    Attributes:
        cells: Of every role, with codes for missing values as they were typed.
        named: What the patterns found, for the recordings that one of them matches.
        joins: By the path of each table with one row a patient.
    """

    patients: dict[str, str]
    cells: dict[str, Metadata]
    patient_fields: dict[str, frozenset[str]]
    columns: tuple[Column, ...]
    named: dict[str, NameFields] = field(default_factory=dict)
    joins: dict[Path, Join] = field(default_factory=dict)

    def for_rules(self) -> dict[str, Metadata]:
        """Return the cells that rules may read. No others ever reach a `Recording`."""
        hidden = {each.name for each in self.columns if each.role != "rules"}
        codes = {each.name: each.missing for each in self.columns if each.missing}
        if not hidden and not codes:
            return self.cells
        return {
            name: Metadata(
                (column, cell)
                for column, cell in cells.items()
                if column not in hidden and cell not in codes.get(column, ())
            )
            for name, cells in self.cells.items()
        }


def match_names(patterns: Sequence[str], places: Mapping[str, Path]) -> dict[str, NameFields]:
    """Match file sets, given by name with their files. A later pattern comes first."""
    found: dict[str, NameFields] = {}
    for text in patterns:
        found |= NamePattern(text).match_all(places)
    return found


def describe_all(
    tags: Mapping[str, tuple[str, Mapping[str, Any]]],
    named: Mapping[str, NameFields],
    tables: Sequence[MetadataTable],
    roles: Mapping[str, Mapping[str, Any]],
    ignored: Iterable[str],
    salt: bytes,
) -> Descriptions:
    """Join what is known. A table of recordings outranks a name, and a name outranks a tag.

    Args:
        tags: Each recording's patient and cells, from its own files.
        roles: The stored fields of each `Column`, by its `loose` name.
        ignored: Ids that are only placeholders.
    """
    patients = _patients({name: own[0] for name, own in tags.items()}, named, tables)
    placeholders = set(ignored)
    patients = {name: "" if own in placeholders else own for name, own in patients.items()}
    cells = {name: Metadata(own[1]) for name, own in tags.items()}
    for name, values in _typed_fields(named).items():
        cells[name].update(values)
    for table in (table for table in tables if not table.by_patient):
        for name in table.matches.keys() & cells.keys():
            cells[name].update(table.rows[table.matches[name]][2])
    own_columns = dict.fromkeys(column for own in cells.values() for column in own)
    everyone = set(patients.values()) - {""}
    joins = {table.path: _join(table, everyone, salt) for table in tables if table.by_patient}
    shared: dict[str, dict[str, Any]] = defaultdict(dict)
    for join in joins.values():
        for patient, values in join.cells.items():
            shared[patient] |= values
    fields = {}
    headings = {patient: frozenset(values) for patient, values in shared.items()}
    for name, patient in patients.items():
        if patient in shared:
            repeated = headings[patient].intersection(cells[name])
            fields[name] = headings[patient] - repeated if repeated else headings[patient]
            cells[name].update(
                {c: cell for c, cell in shared[patient].items() if c not in repeated}
            )
    by_patient = dict.fromkeys(own_columns, False)
    for table in sorted(tables, key=lambda table: table.by_patient):
        by_patient |= {c: by_patient.get(c, table.by_patient) for c in table.columns}
    columns = tuple(_column(name, is_shared, roles) for name, is_shared in by_patient.items())
    return Descriptions(patients, cells, fields, columns, dict(named), joins)


def _column(name: str, by_patient: bool, roles: Mapping[str, Mapping[str, Any]]) -> Column:
    stored = Column(name, by_patient=by_patient, **roles.get(loose(name), {}))
    return replace(stored, missing=tuple(stored.missing), chosen=tuple(stored.chosen))


def _patients(
    tagged: Mapping[str, str], named: Mapping[str, NameFields], tables: Sequence[MetadataTable]
) -> dict[str, str]:
    def said_by(by_patient: bool) -> dict[str, str]:
        return {
            name: patient
            for table in tables
            if table.by_patient == by_patient
            for name, place in table.matches.items()
            if name in tagged and (patient := table.rows[place][2].get(table.patient_column))
        }

    listed = said_by(False)
    return {**tagged, **said_by(True), **_from_names(named, listed, tables), **listed}


def _from_names(
    named: Mapping[str, NameFields], listed: Mapping[str, str], tables: Sequence[MetadataTable]
) -> dict[str, str]:
    """Return the patients that names give, spelt so that nobody becomes two patients.

    A recording that a table leaves out follows the others that have the same id in their names.
    """
    if not named:
        return {}
    ids = ([row[2].get(table.patient_column, "") for row in table.rows] for table in tables)
    spelling = one_spelling((each.patient for each in named.values()), ids)
    called = defaultdict(set)
    for name in named.keys() & listed.keys():
        called[spelling[named[name].patient]].add(listed[name])
    aliases = meet(set(spelling.values()), set(listed.values()))
    aliases |= {own: min(others) for own, others in called.items() if len(others) == 1}
    spelt = {name: spelling[each.patient] for name, each in named.items()}
    return {name: aliases.get(own, own) for name, own in spelt.items()}


def _typed_fields(named: Mapping[str, NameFields]) -> dict[str, dict[str, Any]]:
    """Return the names' other fields, as numbers where a field holds only plain whole numbers."""
    texts = {
        column
        for each in named.values()
        for column, value in each.others.items()
        if not (
            value.isascii() and value.isdigit() and len(value) < 16 and value == str(int(value))
        )
    }
    return {
        name: {c: value if c in texts else int(value) for c, value in each.others.items()}
        for name, each in named.items()
    }


def _join(table: MetadataTable, patients: set[str], salt: bytes) -> Join:
    rows: dict[str, list[Row]] = defaultdict(list)
    for row in table.rows:
        rows[row[1]].append(row)
    met = meet(patients, rows.keys() - {""}, salt)
    used, near = set(met.values()), {plain_id(patient): patient for patient in sorted(patients)}
    agreed, unused = {}, []
    for key, ((line, _, _), *others) in rows.items():
        merged = {c: cell for _, _, own in rows[key] for c, cell in own.items()}
        differing = {c for _, _, own in rows[key] for c in own if merged[c] != own[c]}
        agreed[key] = {column: cell for column, cell in merged.items() if column not in differing}
        if not key:
            unused += [f"line {row[0]} (it names no patient)" for row in rows[key]]
        elif key not in used and plain_id(key) in near:
            patient = near[plain_id(key)]
            unused.append(f"line {line} ({key!r} may be {patient!r}, but so may another id)")
        elif key not in used:
            unused.append(f"line {line} ({key!r} has no recording)")
        elif differing:
            unused.append(
                f"line {others[0][0]} ({key!r} is also on line {line}; the cells that differ, such "
                f"as {min(differing)!r}, are left empty)"
            )
    return Join({patient: agreed[key] for patient, key in met.items()}, unused)
