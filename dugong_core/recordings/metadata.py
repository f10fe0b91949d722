"""The metadata table: one row a recording, matched by file name."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from dugong_core import cells
from dugong_core.errors import DugongError
from dugong_core.recordings.finding import Matcher, without_suffix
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
_ID_HEADING = re.compile(r"(?i:(^|[\W_])(id|mrn|accession))$|[a-z]I[Dd]$")
_EXPORTED = ("probability", "vote", "startframe")
_EDGE = re.compile("(start|onset|begin)|(stop|end|offset)")
_ROWS_SAMPLED = 200

MetadataRow = tuple[int, str, dict[str, Any]]
"""A row's line in its file, the cell that names a recording, and its filled cells."""


def naming_columns(path: Path) -> dict[str, list[str]]:
    """Return the first cells of each column that could name recordings or hold labels."""
    table = read_table(path, expect=FILE_HEADINGS[:7], rows=_ROWS_SAMPLED)
    return {
        column: [cell for cell in table.text(column) if cell]
        for column in table.columns
        if loose(column) in FILE_HEADINGS + _EXPORTED
        or _EDGE.match(loose(column))
        or not table.is_numeric(column)
    }


def purpose_of(
    path: Path, columns: Mapping[str, list[str]], matcher: Matcher
) -> Literal["metadata", "labels", "sensor"]:
    """Say what a table is for. One that names recordings is never a sensor trace."""
    if "recording" in columns and any(loose(column) in _EXPORTED for column in columns):
        return "labels"
    for column, texts in columns.items():
        distinct = set(texts)
        if _EDGE.match(loose(column)) or (path.stem.isdigit() and all(map(str.isdigit, distinct))):
            continue  # Times, or a count of rows among sensor files that are themselves numbered.
        naming = sum(_names_a_file(text, matcher) for text in distinct - {path.stem, path.name})
        headed = loose(column) == "recording" or (naming and loose(column) in FILE_HEADINGS[:-1])
        constant = len(distinct) == 1 and len(texts) > 10
        if (headed or naming > 0.3 * len(distinct)) and not constant:
            return "metadata" if len(distinct) > 0.75 * len(texts) else "labels"
    edges = {edge.lastindex for column in columns if (edge := _EDGE.match(loose(column)))}
    return "labels" if len(edges) == 2 else "sensor"


def read_metadata(
    path: Path, matcher: Matcher, patient_column: str | None
) -> tuple[list[MetadataRow], tuple[str, ...], str]:
    """Return the rows, the columns, and the column of patients.

    Args:
        patient_column: None takes an obvious one, such as "Patient ID", and "" takes none.
    """
    table = read_table(path, expect=FILE_HEADINGS[:7] + PATIENT_HEADINGS)
    if not table.has_header:
        raise DugongError(f"{path.name} has no header. Put a row of column names at its top.")
    if patient_column is None:
        patient_column = table.find(*PATIENT_HEADINGS) or ""
    elif patient_column:
        patient_column = table.require(patient_column)
    key = _key_column(table, matcher)
    columns = {
        column: _typed(table, column, as_text=column in (key, patient_column))
        for column in table.columns
    }
    rows = [
        (
            int(line),
            columns[key][row] or "",
            {column: own[row] for column, own in columns.items() if own[row] is not None},
        )
        for row, line in enumerate(table.lines)
    ]
    return rows, table.columns, patient_column


def _names_a_file(text: str, matcher: Matcher) -> bool:
    return without_suffix(text) != text or bool(matcher.find(text))


def _key_column(table: Table, matcher: Matcher) -> str:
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
    if not any(merits[best]):
        raise DugongError(
            f"No column of {table.name} names the recordings. Add one called 'file', with each "
            "recording's file name."
        )
    return best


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
