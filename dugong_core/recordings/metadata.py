"""Metadata tables: one row a recording, matched by file name, or one row a patient."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dugong_core import cells
from dugong_core.errors import DugongError
from dugong_core.recordings.finding import Matcher, natural_order, without_suffix
from dugong_core.tables import Table, loose, read_table

FILE_HEADINGS = (
    *("recording", "file", "filename", "path", "filepath", "video", "clip", "videofile"),
    *("videoname", "videoid", "clipid", "recordingid", "fileid", "series", "folder", "name", "id"),
)
PATIENT_HEADINGS = (
    *(
        f"{who}{ending}"
        for who in ("patient", "subject", "participant")
        for ending in ("id", "", "code", "number", "no")
    ),
    *("mrn", "pid", "patid", "person"),
)
_SURE_FILE_HEADINGS = FILE_HEADINGS[:13]
# These name patients only in a table that names no recordings.
_OTHER_PATIENT_HEADING = re.compile(
    r"(pat|pt|subj?|person|volunteer|infant|baby|child|animal|case|study|record)(id|nr|no|num)"
    r"|(patient|subject|participant|case|study)(nr|num|number|identifier|key|name)"
    r"|pt|pat|subj|case|u?subjid|pseudonym"
)
_TIME_HEADING = re.compile(r"time.{0,7}|ts?|ms|sec(ond)?s?|frames?|samples?|elapsed.*")
_ID_HEADING = re.compile(r"(?i:(^|[\W_])(id|mrn|accession))$|[a-z]I[Dd]$")
_EXPORTED = ("probability", "vote", "startframe")
_EDGE = re.compile("(start|onset|begin)|(stop|end|offset)")
_ROWS_SAMPLED = 200
_MOST_VISITS = 5

MetadataRow = tuple[int, str, dict[str, Any]]
"""A row's line in its file, the cell that names a recording or a patient, and its filled cells."""


class TableRows(NamedTuple):
    """These are a table's rows and headings, and whether it has one row a patient."""

    rows: list[MetadataRow]
    columns: tuple[str, ...]
    patient_column: str
    by_patient: bool


def naming_columns(path: Path, patient_column: str = "") -> dict[str, list[str]]:
    """Return the first cells of each column that can tell what the table is for."""
    table = read_table(path, expect=FILE_HEADINGS[:7] + PATIENT_HEADINGS, rows=_ROWS_SAMPLED)
    patients = _patient_heading(table.columns, patient_column)
    return {
        column: [cell for cell in table.text(column) if cell]
        for column in table.columns
        if loose(column) in FILE_HEADINGS + _EXPORTED
        or column == patients
        or _EDGE.match(loose(column))
        or _TIME_HEADING.fullmatch(loose(column))
        or not table.is_numeric(column)
    }


def purpose_of(
    path: Path,
    columns: Mapping[str, list[str]],
    matcher: Matcher,
    patient_column: str = "",
    is_timed: bool = False,
) -> Literal["metadata", "labels", "sensor"]:
    """Say what a table is for. One that names recordings or patients is never a sensor trace.

    Args:
        is_timed: Whether the user has said how sensor tables keep time.
    """
    headings = set(map(loose, columns))
    if headings & {"recording", "patient"} and "probability" in headings:
        return "labels"
    if "recording" in columns and headings.intersection(_EXPORTED):
        return "labels"
    for column, texts in columns.items():
        distinct = set(texts)
        if _EDGE.match(loose(column)) or (path.stem.isdigit() and all(map(str.isdigit, distinct))):
            continue  # Times, or a count of rows among sensor files that are themselves numbered.
        are_values = all(map(cells.is_value, distinct))
        if are_values and loose(column) not in FILE_HEADINGS:
            continue
        naming = sum(_names_a_file(text, matcher) for text in distinct - {path.stem, path.name})
        headed = loose(column) == "recording" or (naming and loose(column) in FILE_HEADINGS[:-1])
        awaited = loose(column) in _SURE_FILE_HEADINGS and not are_values and _are_distinct(texts)
        constant = len(distinct) == 1 and len(texts) > 10
        if (headed or awaited or naming > 0.3 * len(distinct)) and not constant:
            return "metadata" if _are_distinct(texts) else "labels"
    edges = {edge.lastindex for column in columns if (edge := _EDGE.match(loose(column)))}
    is_timed = is_timed or any(map(_TIME_HEADING.fullmatch, headings))
    patients = _patient_heading(columns, patient_column)
    ids = columns.get(patients, [])
    if loose(patients) == "id" and not patient_column:  # It may count a sensor's rows.
        is_count = len(ids) >= _ROWS_SAMPLED and ids == sorted(ids, key=natural_order)
        ids = [] if is_timed or is_count else ids
    if _are_distinct(ids):
        return "metadata"
    if len(edges) == 2:
        return "labels"
    has_visits = len(set(ids)) > max(len(ids) / _MOST_VISITS, 1)
    return "metadata" if has_visits and not is_timed else "sensor"


def read_metadata(path: Path, matcher: Matcher, patient_column: str | None) -> TableRows:
    """Read a table whose rows name recordings, or failing that patients.

    Args:
        patient_column: None takes an obvious one, such as "Patient ID", and "" takes none.
    """
    table = read_table(path, expect=FILE_HEADINGS[:7] + PATIENT_HEADINGS)
    if not table.has_header:
        raise DugongError(f"{path.name} has no header. Put a row of column names at its top.")
    patients = table.require(patient_column) if patient_column else ""
    key = _key_column(table, matcher)
    if patient_column is None:
        usual = table.find(*PATIENT_HEADINGS) or ""
        patients = usual if key else _patient_heading(table.columns)
    key = key or patients or table.find(*FILE_HEADINGS)
    if not key:
        raise DugongError(
            f"No column of {table.name} names the recordings or the patients. Add one called "
            "'file', with each recording's file name, or one called 'patient'."
        )
    columns = {
        column: _typed(table, column, as_text=column in (key, patients)) for column in table.columns
    }
    rows = [
        (
            int(line),
            columns[key][row] or "",
            {column: own[row] for column, own in columns.items() if own[row] is not None},
        )
        for row, line in enumerate(table.lines)
    ]
    return TableRows(rows, table.columns, patients, key == patients)


def _patient_heading(columns: Iterable[str], given: str = "") -> str:
    """Return the column that most likely names the patient of each row, or ""."""
    headings = {loose(column): column for column in reversed(list(columns))}
    others = filter(_OTHER_PATIENT_HEADING.fullmatch, reversed(headings))
    likeliest = (*([loose(given)] if given else ()), *PATIENT_HEADINGS, *others, "id")
    return next((headings[name] for name in likeliest if name in headings), "")


def _are_distinct(texts: Sequence[str]) -> bool:
    return len(set(texts)) > 0.75 * len(texts)


def _names_a_file(text: str, matcher: Matcher) -> bool:
    return without_suffix(text) != text or bool(matcher.find(text))


def _key_column(table: Table, matcher: Matcher) -> str | None:
    """Return the column that names recordings, which may have yet to be added."""

    def merit(column: str) -> tuple[int, int, bool]:
        texts = list(dict.fromkeys(table.text(column)))
        texts = texts[:: len(texts) // 1000 + 1]
        headed = loose(column) in FILE_HEADINGS
        if not headed and table.is_numeric(column) and loose(column) not in PATIENT_HEADINGS:
            return 0, 0, False
        found = sum(bool(matcher.find(text)) for text in texts)
        return found, sum(without_suffix(text) != text for text in texts), headed

    merits = {column: merit(column) for column in table.columns}
    best = max(table.columns, key=merits.__getitem__)
    if any(merits[best][:2]):
        return best
    awaited = table.find(*_SURE_FILE_HEADINGS)
    return awaited if awaited and _are_distinct(table.text(awaited)) else None


def _typed(table: Table, column: str, as_text: bool) -> Sequence[Any]:
    """Turn a column into numbers if most cells are numbers and none is an id.

    Empty cells become None.
    """
    texts = [text.replace("\xa0", " ") for text in table.text(column)]
    padded = any(re.fullmatch(r"0\d+|\d{16,}", text) for text in texts)
    if as_text:
        return [None if text.casefold() in cells.MISSING else text for text in texts]
    if padded or _ID_HEADING.search(column):
        return [text or None for text in texts]
    if {text.casefold() for text in texts} <= cells.MISSING:
        return [text if text.casefold() == "none" else None for text in texts]
    try:
        return [_number(value) for value in table.numbers(column).tolist()]
    except DugongError:
        parsed = {text: _parsed(text, table.delimiter) for text in set(texts)}
        if None not in parsed.values() and not any(text.startswith("#") for text in parsed):
            raise  # Every cell is a number, and one can be read in two ways.
    filled = [parsed[text] for text in texts if text.casefold() not in cells.MISSING]
    if filled.count(None) >= len(filled) / 2:
        return [text or None for text in texts]
    return [text if (value := parsed[text]) is None else _number(value) for text in texts]


def _parsed(text: str, delimiter: str) -> float | None:
    if re.fullmatch(r"#[A-Z/0]+[!?]", text):  # A spreadsheet's error, such as #DIV/0!
        return math.nan
    values = (cells.number(text, mark) for mark in (",." if delimiter == ";" else ".,"))
    return next((value for value in values if value is not None), None)


def _number(value: float) -> float | None:
    return None if math.isnan(value) else int(value) if value.is_integer() else value
