"""Finding a table's delimiter, header and form of dates among the first rows of its file."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dugong_core.cells import MISSING, is_value, loose

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    rf"(?P<first>\d{{4}}|\d\d?|{_NAME})[-/. ]+(?P<second>\d\d?|{_NAME})[-/., ]+"
    r"(?P<third>\d{4}|\d\d?)"
)
_TIME = (
    r"(?P<hour>[01]?\d|2[0-4])[:.](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<sec>[0-5]\d|60)(?:[.,:](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:z|utc|gmt)?"
    r"\s*(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_MOMENT = rf"(?i)^{_DATE}(?:(?:t|[ ,_-]+){_TIME})?$"
DAY = re.sub(r"\?P<\w+>", "?:", _DATE)
"""A pattern for a date, with no groups."""
DATE_ALONE = re.compile(_DATE, re.IGNORECASE)
MOMENT = re.compile(_MOMENT)
TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d([.,:]\d+)?(\s*[ap]\.?m\.?)?|\s*[ap]\.?m\.?)", re.I)
NO_TIME = np.iinfo(np.int64).min
"""Stands for a cell that is no date in the order that was asked for."""
Row = tuple[int, list[str]]
"""The line on which a row ends, counted from 1, and its cells."""

DELIMITERS = ("\t", ";", ",", "|")
SPACES = " "
_NUMERALS = "0123456789+-.,"


def nanoseconds(cells: pa.ChunkedArray, order: str) -> NDArray[np.int64]:
    """Return the time since 1970 of each cell. `order` is "dmy", "mdy" or "ymd".

    A year of four digits at the front, or a month's name, outranks `order`.

    >>> cells = pa.chunked_array([["2/1/1970 12:00:01.5 AM", "Jan 2, 1970", "1970-01-02T01:00+01"]])
    >>> (nanoseconds(cells, "dmy") / 1e9).tolist()
    [86401.5, 86400.0, 86400.0]
    """
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):  # ISO 8601, which Arrow reads many times faster.
            stamps = cells.cast(pa.timestamp("ns", zone))
            return stamps.cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    found = pc.extract_regex(cells, _MOMENT).combine_chunks()

    def text(name: str) -> pa.Array:
        return pc.struct_field(found, name).fill_null("")

    def whole(name: str) -> NDArray[np.int64]:
        return _integers(pc.utf8_lpad(text(name), 1, "0"))

    encoded = pc.binary_join_element_wise(*map(text, ("first", "second", "third")), " ")
    encoded = encoded.dictionary_encode()
    days = [_day_number(date.split(), order) for date in encoded.dictionary.to_pylist()]
    day = np.array(days, np.int64)[encoded.indices.to_numpy()]
    half = pc.utf8_lower(text("half"))
    hour = np.where(_equal(half, ""), whole("hour"), whole("hour") % 12 + 12 * _equal(half, "p"))
    ahead = (60 * whole("zone_hour") + whole("zone_minute")) * (1 - 2 * _equal(text("sign"), "-"))
    seconds = ((day * 24 + hour) * 60 + whole("minute") - ahead) * 60 + whole("sec")
    fraction = pc.utf8_slice_codeunits(pc.utf8_rpad(text("fraction"), 9, "0"), 0, 9)
    return np.where(day == NO_TIME, NO_TIME, seconds * 10**9 + _integers(fraction))


def _day_number(fields: list[str], order: str) -> int:
    """Count the days since 1970."""
    if not fields:
        return NO_TIME
    if fields[0].isalpha():
        order = "mdy"
    elif len(fields[0]) == 4:
        order = "ymd"
    elif fields[1].isalpha() and order == "mdy":
        order = "dmy"
    year, month, day = (fields[order.index(letter)] for letter in "ymd")
    try:
        number = _MONTHS.index(month[:3].lower()) + 1 if month.isalpha() else int(month)
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        date = np.datetime64(f"{century + int(year):04}-{number:02}-{int(day):02}")
    except ValueError:
        return NO_TIME
    return int(date.astype(np.int64))


def _integers(digits: pa.Array) -> NDArray[np.int64]:
    return digits.cast(pa.int64()).to_numpy()


def _equal(texts: pa.Array, wanted: str) -> NDArray[Any]:
    return pc.equal(texts, wanted).to_numpy(zero_copy_only=False)


def split(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Yield the rows that are not empty."""
    if delimiter == SPACES:
        lines = (line.strip().replace("\t", " ") for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        stripped = list(map(str.strip, row))
        if any(stripped):
            yield reader.line_num, stripped


def find_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter that cuts the most rows into one same number of cells.

    >>> find_delimiter(["Falls, ward 3", "file;start", "a.mp4;1,5", "b.mp4;2"])
    ';'
    """
    text = "\n".join(lines)

    @cache
    def evenness(delimiter: str) -> float:
        if delimiter not in (text.replace("\t", " ") if delimiter == SPACES else text):
            return 0
        widths = [len(cells) for _, cells in split(lines, delimiter)]
        counts = Counter(width for width in widths if width > 1)
        return (max(counts.values()) + counts.total()) / len(widths) if counts else 0

    words = text.split() if evenness(SPACES) else []
    mostly_values = sum(map(is_value, words)) > len(words) / 2
    separate = not any(word.endswith((",", ";", "|")) for word in words[len(words) // 2 :])
    best = max(DELIMITERS, key=evenness)
    spaced = evenness(SPACES) if mostly_values and separate else 0
    if spaced > evenness(best) or (spaced == evenness(best) > 0 and best == ","):
        return SPACES
    return best if evenness(best) else ","


def find_start(rows: Sequence[Row], expect: Sequence[str]) -> tuple[int, bool]:
    """Return which of `rows` begins the table, below any title, and whether it is a header."""
    filled = [sum(map(bool, cells)) for _, cells in rows]
    wanted = set(map(loose, expect))
    worded = ((cell for cell in cells if cell.strip(_NUMERALS)) for _, cells in rows if wanted)
    named = [len(wanted.intersection(map(loose, cells))) for cells in worded] or [0]
    if max(named) and filled[named.index(max(named))] >= min(2, max(filled)):
        return named.index(max(named)), True
    for at, (_, cells) in enumerate(rows):
        unnamed_index = not cells[0] and len(cells) == max(filled)
        if filled[at] + unnamed_index > max(filled) / 2 and not _is_remark(rows, filled, at):
            values = [cell for cell in cells if cell.casefold() not in MISSING]
            readings = sum(
                is_value(cell) or (":" in cell and bool(MOMENT.match(cell))) for cell in values
            )
            return at, not readings > len(values) / 2
    return 0, True


def _is_remark(rows: Sequence[Row], filled: Sequence[int], at: int) -> bool:
    """Say whether a row is a comment, or a line such as "Exported by:, Ward 3" above the header."""
    line, cells = rows[at]
    if at + 1 == len(rows):
        return False
    if cells[0].startswith("#") and len(cells) != len(rows[-1][1]):
        return True
    if cells[0].endswith(":") or cells[0].lower() == "sep=":
        return True
    for later in range(at + 1, min(at + 8, len(rows))):
        if filled[later] > filled[at] and not any(map(is_value, rows[later][1])):
            set_apart = rows[later][0] - line > later - at
            return set_apart or len(cells) < len(rows[later][1]) or any(map(is_value, cells))
    return False


def column_names(header: Sequence[str], width: int) -> list[str]:
    """Give every column a name of its own.

    >>> column_names(["x", "", "x"], 4)
    ['x', 'column 2', 'x (2)', 'column 4']
    """
    seen: Counter[str] = Counter()
    names = []
    for place in range(width):
        name = " ".join(header[place].split()) if place < len(header) else ""
        name = name or f"column {place + 1}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
