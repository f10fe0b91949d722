"""Finding a table's delimiter and header among the first rows of its file."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from dugong_core.cells import MISSING, is_value, loose
from dugong_core.tables.dates import MOMENT

Row = tuple[int, list[str]]
"""The line on which a row ends, counted from 1, and its cells."""

DELIMITERS = ("\t", ";", ",", "|")
SPACES = " "
_NUMERALS = "0123456789+-.,"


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
