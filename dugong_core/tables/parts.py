"""A table of numbers that may be too long to hold in memory."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow as pa

from dugong_core.errors import DugongError
from dugong_core.tables.reading import blank_columns, is_long, read_parts, read_table
from dugong_core.tables.table import Table

WHOLE_BYTES = 2**22


class TableParts:
    """These are a table's rows, some at a time. Each loop over them reads a long file again.

    Args:
        trim: Takes the first part, and returns it without any rows that are no part of the table.

    Attributes:
        top: The first part, which is all of a short table.
    """

    def __init__(self, path: Path, trim: Callable[[Table], Table]) -> None:
        self._path, self._long = path, is_long(path, WHOLE_BYTES)
        if not self._long:
            self.top = trim(read_table(path, numeric=True))
            return
        parts = self._filled_parts()
        if (top := next(parts, None)) is None:
            raise DugongError(f"{path.name} has no rows. Choose a table with some.")
        blank = set(blank_columns(top))
        while blank and (part := next(parts, None)):
            blank -= set(part.columns).difference(blank_columns(part))
        self.top = trim(replace(top, data=top.data.drop_columns(sorted(blank))))

    def __iter__(self) -> Iterator[Table]:
        yield self.top
        if self._long:
            yield from map(self._like_top, islice(self._filled_parts(), 1, None))

    def _like_top(self, part: Table) -> Table:
        """Give a later part every column of the first, which its short rows may lack."""
        data = part.data
        for name in set(self.top.columns).difference(part.columns):
            data = data.append_column(name, pa.nulls(len(part), pa.string()))
        return replace(part, data=data, top=self.top)

    def _filled_parts(self) -> Iterator[Table]:
        return filter(len, read_parts(self._path))
