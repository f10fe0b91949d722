"""Dates and times of day, as loggers and spreadsheets write them."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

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
