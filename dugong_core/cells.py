"""What the text of one cell means."""

import math
import re
import unicodedata

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "\\n"})
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

_PLAIN_SIGNS = str.maketrans("−－＋．", "--+.")  # Digits of any width are read as they are.
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, '’])\d{3}(\1\d{3})*(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '’])\d{3}(\1\d{3})*(,\d*)?"),
}
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_WITH_UNIT = re.compile(r"(.*\d)\s*(ms|s|secs?|seconds?|mins?|minutes?)\.?", re.IGNORECASE)


def loose(name: str) -> str:
    """Return a name without what people vary: case, spaces and punctuation.

    >>> loose(" Start (s)") == loose("start_s")
    True
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def as_typed(cell: str) -> str:
    """Undo the two ways of making a spreadsheet keep text as text.

    >>> as_typed("'=1+1"), as_typed('="007"')
    ('=1+1', '007')
    """
    if cell.startswith("'") and cell.lstrip("'").startswith(FORMULA_STARTS):
        return cell[1:]
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def as_spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip("'").startswith(FORMULA_STARTS) else text


def number(cell: str, decimal: str) -> float | None:
    """Read a number whose decimal mark is `decimal`: NaN if it is missing, None if it is not one.

    >>> number("1.234,5", ","), number("1,234.5", "."), number("1,5", ".")
    (1234.5, 1234.5, None)
    """
    text = " ".join(as_typed(cell).split()).translate(_PLAIN_SIGNS)
    if text.casefold() in MISSING:
        return math.nan
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^\d+\-{decimal}]", "", text)
    elif decimal == "," and "." in text:
        return None
    text = text.replace(decimal, ".")
    return float(text) if _PLAIN.fullmatch(text) else None


def seconds(cell: str, decimal: str, unit: float = 1.0) -> float | None:
    """Read a time. A bare number counts steps of `unit` seconds.

    >>> seconds("1:02.5", "."), seconds("500 ms", "."), seconds("1,5", ",")
    (62.5, 0.5, 1.5)
    """
    if clock := _CLOCK.fullmatch(cell):
        hours, minutes, rest = clock.groups("0")
        return int(hours) * 3600 + int(minutes) * 60 + float(rest.replace(",", "."))
    if named := _WITH_UNIT.fullmatch(cell):
        cell = named[1]
        unit = {"ms": 0.001, "mi": 60.0}.get(named[2][:2].lower(), 1.0)
    value = number(cell, decimal)
    return None if value is None else value * unit


def is_value(cell: str) -> bool:
    """Say whether the cell holds a number or a time, and so is unlikely to name a column."""
    if _PLAIN.fullmatch(cell):
        return True
    return any(map(str.isdigit, cell)) and any(seconds(cell, mark) is not None for mark in ".,")
