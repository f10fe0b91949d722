"""A table in memory, whose columns are found by loose name and read as text, numbers or times."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dugong_core import cells
from dugong_core.errors import DugongError

Parser = Callable[[str, str], float | None]
# Made once: converting them costs more than comparing a short column.
_EMPTY, _NO_TEXT = pa.scalar("", pa.string()), pa.scalar(None, pa.string())


@dataclass(frozen=True, eq=False)
class Table:
    """A table holds the rows below the header, without empty rows and without spaces around cells.

    Attributes:
        name: The file's name, for messages.
        data: The cells: text, but for numeric columns of Parquet files and of `numeric` reads.
        lines: (rows,) the line of the file that each row came from, counted from 1.
        has_header: False where the columns had no names, and are called "column 1" and so on.
        delimiter: What separated the cells; empty for a workbook or a Parquet file.
        top: The file's first part, where this is a later one.
    """

    name: str
    data: pa.Table
    lines: NDArray[np.int64]
    has_header: bool = True
    delimiter: str = ""
    top: "Table | None" = None

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.data.column_names)

    def find(self, *names: str) -> str | None:
        """Return the column called by the first of `names` that is here, however it is spelt."""
        for name in names:
            if name in self.columns:
                return name
            found = [column for column in self.columns if cells.loose(column) == cells.loose(name)]
            if found:
                return found[0]
        return None

    def require(self, *names: str) -> str:
        """Find a column as `find` does, but refuse a table that lacks it."""
        column = self.find(*names)
        if column is None:
            raise DugongError(
                f"{self.name} has no column named {names[0]!r}. Its columns are: "
                f"{', '.join(self.columns[:20])}. Add the column, or correct its heading."
            )
        return column

    def rows(self, start: int, stop: int | None = None) -> "Table":
        return replace(self, data=self.data[start:stop], lines=self.lines[start:stop])

    def where(self, row: int) -> str:
        """Say where a row is in the file, to start a message."""
        return f"{self.name}, line {self.lines[row]}"

    def text(self, column: str) -> list[str]:
        """Return a column as it was typed, leading zeros included. An empty cell is ""."""
        return [cells.as_typed(cell) for cell in self._strings(column).to_pylist()]

    def numbers(self, column: str) -> NDArray[np.float64]:
        """Return a column of numbers, with NaN for an empty cell or one such as "n/a"."""
        plain = self._plain_numbers(column)
        return self._parse(column, cells.number, "a number") if plain is None else plain

    def counts(self, column: str) -> NDArray[np.float64]:
        """Read a column of whole numbers, in which 1,200 and 1.200 are both 1200."""
        text = self._strings(column)
        whole = pc.match_substring_regex(text, r"^(\d*|[1-9]\d{0,2}([.,]\d{3})+)$")
        three_decimals = pc.match_substring_regex(text, r"^$|[.,]000$")
        if not pc.all(whole).as_py() or pc.all(three_decimals).as_py():
            return self.numbers(column)
        digits = pc.replace_substring_regex(text, "[.,]", "")
        return pc.if_else(pc.equal(digits, ""), None, digits).cast(pa.float64()).to_numpy()

    def seconds(self, column: str, unit: float = 1.0) -> NDArray[np.float64]:
        """Return times such as 62.5, 1:02.5 or "500 ms". A bare number counts `unit` seconds."""
        plain = self._plain_numbers(column)
        if plain is not None:
            return plain * unit
        return self._parse(column, partial(cells.seconds, unit=unit), "a time like 62.5 or 1:02.5")

    def is_numeric(self, column: str) -> bool:
        """Say whether `numbers` can read the column."""
        try:
            self.numbers(column)
        except DugongError:
            return False
        return True

    def _strings(self, column: str) -> pa.ChunkedArray:
        return self.data[column].cast(pa.string()).fill_null("")

    def _plain_numbers(self, column: str) -> NDArray[np.float64] | None:
        values = self.data[column]
        if pa.types.is_string(values.type):
            if self._decimal == ",":
                if pc.any(pc.match_substring(values, ".")).as_py():
                    return None
                values = pc.replace_substring(values, ",", ".")
            values = pc.if_else(pc.equal(values, _EMPTY), _NO_TEXT, values)
        try:
            return values.cast(pa.float64(), safe=False).to_numpy()
        except pa.ArrowInvalid:
            return None

    @cached_property
    def _decimal(self) -> str | None:
        """Return the decimal mark that the first rows show, or None where they leave it open."""
        if self.top is not None:
            return self.top._decimal
        texts = (column for column in self.data[:1000].columns if pa.types.is_string(column.type))
        top = pa.chunked_array([chunk for column in texts for chunk in column.chunks], pa.string())
        point, comma = _needs_mark(top, ".", ","), _needs_mark(top, ",", ".")
        if point != comma:
            return "." if point else ","
        commas = pc.match_substring_regex(top, r"^[+-]?\d+,\d+$")
        return "," if self.delimiter == ";" and pc.any(commas).as_py() else None

    def _parse(self, column: str, parser: Parser, wanted: str) -> NDArray[np.float64]:
        encoded = self._strings(column).combine_chunks().dictionary_encode()
        places = encoded.indices.to_numpy()
        values = np.empty(len(encoded.dictionary))
        for place, cell in enumerate(encoded.dictionary.to_pylist()):
            point, comma = parser(cell, "."), parser(cell, ",")
            if point is None and comma is None:
                fault = f"which is not {wanted}. Correct it, or leave the cell empty"
            elif point is not None and comma is not None and self._is_open(cell, point, comma):
                fault = f"which could be {point:g} or {comma:g}. Write it with no thousands mark"
            else:
                prefer_comma = point is None or (self._decimal == "," and comma is not None)
                values[place] = comma if prefer_comma else point
                continue
            where = self.where(int((places == place).argmax()))
            raise DugongError(f"{where}: {column!r} holds {cell[:60]!r}, {fault}.")
        return values[places]

    def _is_open(self, cell: str, point: float, comma: float) -> bool:
        """Say whether a cell such as 1,234 has two readings that the rest of the table allows."""
        if point == comma or np.isnan(point):
            return False
        return self._decimal is None if "," in cell else self._decimal == ","


def _needs_mark(texts: pa.ChunkedArray, mark: str, other: str) -> bool:
    """Say whether some cell is a number with this decimal mark, and not with the other."""
    grouped = pc.count_substring(texts, other).to_numpy() > 1
    telling = texts.filter(grouped | (pc.count_substring(texts, mark).to_numpy() > 0))
    return any(
        cells.number(cell, mark) is not None and cells.number(cell, other) is None
        for cell in (each.as_py() for each in telling)
    )
