"""Users' tables, read as people save them."""

from dugong_core.cells import loose
from dugong_core.tables.parts import TableParts
from dugong_core.tables.reading import TABLE_SUFFIXES, read_table
from dugong_core.tables.table import Table

__all__ = ["TABLE_SUFFIXES", "Table", "TableParts", "loose", "read_table"]
