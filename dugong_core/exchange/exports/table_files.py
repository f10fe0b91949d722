"""CSV and Parquet files that are written a part at a time."""

from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.csv

from dugong_core.cells import as_spreadsheet_text


class CsvFile:
    """This writes UTF-8 with a header.

    Text that a spreadsheet would run as a formula gets an apostrophe.
    """

    def __init__(self, path: Path) -> None:
        self._file: BinaryIO = path.open("wb")

    def write(self, table: pa.Table) -> None:
        if not self._file.tell():
            self._file.write(f"{','.join(map(_quoted, table.column_names))}\n".encode())
        columns, plain = [], True
        for column in table.columns:
            if pa.types.is_dictionary(column.type):
                encoded = column.combine_chunks()
                words = [as_spreadsheet_text(word) for word in encoded.dictionary.to_pylist()]
                plain = plain and all(_quoted(word) == word for word in words)
                column = pa.array(words, pa.string()).take(encoded.indices)
            columns.append(column)
        options = pyarrow.csv.WriteOptions(
            include_header=False, batch_size=16_384, quoting_style="none" if plain else "needed"
        )
        pyarrow.csv.write_csv(pa.table(columns, table.column_names), self._file, options)

    def close(self) -> None:
        self._file.close()


class ParquetFile:
    """This writes the columns of a `CsvFile`, with text exactly as it is."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer = None

    def write(self, table: pa.Table) -> None:
        from pyarrow.parquet import ParquetWriter

        writer = self._writer or ParquetWriter(
            self._path,
            table.schema,
            store_schema=False,  # So that names are read back as text, not as categories.
            use_dictionary=["recording", "source", "basis", "label", "vote"],
        )
        self._writer = writer
        writer.write_table(table)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


def _quoted(text: str) -> str:
    """Quote a cell if need be. Some spreadsheets also split at a semicolon or a tab."""
    if any(mark in text for mark in ',;\t"\r\n'):
        return '"' + text.replace('"', '""') + '"'
    return text
