"""Opening delimited text, Excel workbooks and Parquet files as a `Table`."""

import csv
import datetime
import io
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from dugong_core.cells import as_typed, number
from dugong_core.errors import DugongError
from dugong_core.files import check_unpacked_size
from dugong_core.tables import layout
from dugong_core.tables.layout import Row
from dugong_core.tables.table import Table

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
SAMPLE_ROWS = 60
BATCH_ROWS = 50_000
PARQUET_CELLS = 2**21
LARGE_BYTES = 200_000
BLOCK_BYTES = 2**18
PART_BYTES = 2**21
MAX_LINE_BYTES = 2**24
MAX_ROWS = 100_000_000
MAX_PARQUET_BYTES = 4 * 2**30
MAX_WORKBOOK_BYTES = 2**29
_WORKBOOKS = (".xlsx", ".xlsm")


def read_table(
    path: Path, *, expect: Sequence[str] = (), numeric: bool = False, rows: int | None = None
) -> Table:
    """Read a table, whatever its delimiter, skipping any title and empty rows.

    Args:
        expect: Headings that the table is likely to have. They help to find the header's row,
            and the right sheet of a workbook.
        numeric: Columns of numbers may lose their spelling, such as leading zeros. Faster.
        rows: Read no more than this many, for a preview.
    """
    with _explained(path):
        if path.suffix.lower() == ".parquet":
            return _joined(list(islice(_parquet_parts(path, rows), rows and 1)))
        if path.suffix.lower() in _WORKBOOKS:
            return _read_workbook(path, expect, rows)
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise DugongError(f"{path.name} cannot be read. Save it as .xlsx or as CSV UTF-8.")
        if rows is None and path.stat().st_size > LARGE_BYTES:
            with suppress(pa.ArrowInvalid):
                return _joined(list(_even_parts(path, expect, numeric)))
        return _read_text(path, expect, rows)


def is_long(path: Path, limit: int) -> bool:
    """Say whether a file can be read in parts, and holds more than so many bytes of cells."""
    if path.suffix.lower() != ".parquet":
        return path.suffix.lower() in (".csv", ".tsv", ".txt") and path.stat().st_size > limit
    from pyarrow.parquet import read_metadata

    with _explained(path):
        about = read_metadata(path)
    return bool(8 * about.num_rows * about.num_columns > limit)


def read_parts(path: Path) -> Iterator[Table]:
    """Read a text or Parquet table of numbers a few rows at a time."""
    with _explained(path):
        is_parquet = path.suffix.lower() == ".parquet"
        yield from _parquet_parts(path) if is_parquet else _text_parts(path)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise DugongError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except OSError as error:
        reason = error.strerror or "it is damaged"
        raise DugongError(f"{path} cannot be opened: {reason}. Check the file.") from error
    except (csv.Error, pa.ArrowException, zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise DugongError(f"{path.name} is damaged or not a table. Save it again.") from error


@contextmanager
def _text_rows(path: Path) -> Iterator[tuple[Iterator[Row], str]]:
    """Return a text file's rows, and its delimiter."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        head = list(islice(file, SAMPLE_ROWS))
        if any("\0" in line for line in head):
            raise DugongError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8.")
        delimiter = layout.find_delimiter(head)
        yield layout.split(chain(head, file), delimiter), delimiter


def _read_text(path: Path, expect: Sequence[str], limit: int | None) -> Table:
    with _text_rows(path) as (rows, delimiter):
        return _from_rows(path.name, rows, expect, delimiter, limit)


@dataclass(frozen=True)
class _TextFormat:
    """This holds what the first rows of a text file show about all of them.

    Attributes:
        header: Its cells, or none.
        skipped: How many lines come before the first row.
        types: Each column's name, and whether Arrow's parser reads it as numbers or as text.
    """

    name: str
    delimiter: str
    header: list[str]
    skipped: int
    types: dict[str, pa.DataType]

    @classmethod
    def of(cls, path: Path, expect: Sequence[str], numeric: bool) -> "_TextFormat":
        with _text_rows(path) as (rows, delimiter):
            sample = _sample(path.name, rows)
        start, has_header = layout.find_start(sample, expect)
        line, first = sample[start]
        header = first if has_header else []
        types = dict.fromkeys(layout.column_names(header, len(first)), pa.string())
        columns = zip_longest(*(cells for _, cells in sample[start + has_header :]), fillvalue="")
        for name, cells in zip(types, columns, strict=False):
            if numeric and all("," not in cell and number(cell, ".") is not None for cell in cells):
                types[name] = pa.float64()
        return cls(path.name, delimiter, header, line if has_header else line - 1, types)

    def arrow_options(self, skipped: int, newlines_in_values: bool) -> tuple[Any, Any, Any]:
        return (
            pyarrow.csv.ReadOptions(
                skip_rows=skipped, column_names=list(self.types), block_size=BLOCK_BYTES
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                ignore_empty_lines=False,
                newlines_in_values=newlines_in_values,
            ),
            pyarrow.csv.ConvertOptions(column_types=self.types),
        )

    def table_of(self, data: pa.Table, lines_before: int) -> Table:
        """Tidy what Arrow's parser has read."""
        lines = np.arange(len(data)) + lines_before + 1
        return _tidy(self.name, [*map(_trimmed, data.columns)], self.header, lines, self.delimiter)

    def uneven_table(self, lines: list[str], lines_before: int) -> Table:
        """Read lines that Arrow's parser refuses. Columns are numbers where they can be."""
        split = layout.split(lines, self.delimiter)
        rows = ((lines_before + line, cells) for line, cells in split if cells != self.header)
        table = _table_of(self.name, rows, self.header, self.delimiter, len(self.types))
        columns = table.data.columns
        for place, wanted in enumerate(self.types.values()):
            with suppress(pa.ArrowInvalid):
                columns[place] = columns[place].cast(wanted)
        return replace(table, data=pa.table(columns, table.data.column_names))


def _even_parts(path: Path, expect: Sequence[str], numeric: bool) -> Iterator[Table]:
    """Read a large file in Arrow's parser, which raises `ArrowInvalid` at an uneven row."""
    form = _TextFormat.of(path, expect, numeric)
    done = form.skipped
    with pyarrow.csv.open_csv(path, *form.arrow_options(done, not numeric)) as batches:
        for batch in batches:
            yield form.table_of(pa.table(batch), done)
            done += len(batch)


def _text_parts(path: Path) -> Iterator[Table]:
    """Read each block of lines in Arrow's parser, or if it is uneven in Python's slower one."""
    form = _TextFormat.of(path, (), numeric=True)
    done, options = form.skipped, form.arrow_options(0, newlines_in_values=False)
    for block in _blocks_of_lines(path, form.skipped):
        data = None
        with suppress(pa.ArrowInvalid):
            data = pyarrow.csv.read_csv(pa.py_buffer(block), *options)
        # A quoted cell may hold a line break, which Arrow does not count.
        if data is not None and (b'"' not in block or len(data) == len(block.splitlines())):
            yield form.table_of(data, done)
            done += len(data)
        else:
            lines = list(io.StringIO(block.decode("utf-8-sig"), newline=""))
            yield form.uneven_table(lines, done)
            done += len(lines)


def _blocks_of_lines(path: Path, skipped: int) -> Iterator[bytes]:
    """Yield the file below its first lines, cut between rows."""
    with path.open(encoding="utf-8", newline="") as text:
        start = sum(len(line.encode()) for line in islice(text, skipped))
    with path.open("rb") as file:
        file.seek(start)
        rest = b""
        while more := file.read(PART_BYTES):
            block = rest + more
            end = _end_of_lines(block, len(block) - 1)
            if b'"' in block and block.count(b'"', 0, end) % 2:  # A quoted cell runs on.
                end = _end_of_lines(block, block.rfind(b'"', 0, end)) or end
            rest = block[end:]
            if end:
                yield block[:end]
            elif len(rest) > MAX_LINE_BYTES:
                raise csv.Error
        if rest:
            yield rest


def _end_of_lines(block: bytes, stop: int) -> int:
    """Return where the last line ends that does so before `stop`, or else 0."""
    end = block.rfind(b"\n", 0, stop) + 1 or block.rfind(b"\r", 0, stop) + 1
    return end + (block[end - 1 : end + 1] == b"\r\n")


def _joined(parts: Sequence[Table]) -> Table:
    data = pa.concat_tables(part.data for part in parts)
    lines = np.concatenate([part.lines for part in parts])
    return _without_blank_columns(replace(parts[0], data=data, lines=lines))


def _sample(name: str, rows: Iterator[Row]) -> list[Row]:
    if sample := list(islice(rows, SAMPLE_ROWS)):
        return sample
    raise DugongError(f"{name} is empty. Choose a table with a header and some rows.")


def _from_rows(
    name: str, rows: Iterator[Row], expect: Sequence[str], delimiter: str, limit: int | None
) -> Table:
    sample = _sample(name, rows)
    start, has_header = layout.find_start(sample, expect)
    header = sample[start][1] if has_header else []
    below = chain(sample[start + has_header :], rows)
    body = islice((row for row in below if row[1] != header), limit)
    return _without_blank_columns(_table_of(name, body, header, delimiter, len(header)))


def _table_of(
    name: str, body: Iterator[Row], header: list[str], delimiter: str, width: int
) -> Table:
    """Gather rows of text into at least `width` columns."""
    batches, lines = [pa.table({str(at): _text([]) for at in range(width)})], []
    while batch := list(islice(body, BATCH_ROWS)):
        if header and delimiter:
            _check_widths(name, batch, len(header), delimiter)
        lines.append(np.array([line for line, _ in batch]))
        columns = zip_longest(*(cells for _, cells in batch), fillvalue="")
        batches.append(pa.table({str(at): _text(cells) for at, cells in enumerate(columns)}))
    data = pa.concat_tables(batches, promote_options="default")
    every = np.concatenate([np.zeros(0, int), *lines])
    return _tidy(name, data.columns, header, every, delimiter)


def _check_widths(name: str, rows: list[Row], width: int, delimiter: str) -> None:
    for line, cells in rows:
        if len(cells) > width and any(cells[width:]) and not cells[0].startswith("#"):
            raise DugongError(
                f"{name}, line {line} has {len(cells)} cells, but the header has {width}. Name "
                f"every column, and put quotes around any cell that holds {delimiter!r}."
            )


def _tidy(
    name: str,
    columns: list[pa.ChunkedArray],
    header: Sequence[str],
    lines: NDArray[np.int64],
    delimiter: str = "",
) -> Table:
    """Name the columns, and leave out empty rows."""
    data = pa.table(columns, layout.column_names(list(map(as_typed, header)), len(columns)))
    used = np.zeros(len(lines), bool)
    for column in columns:
        used |= _filled(column)
    if not used.all():
        data, lines = data.filter(used), lines[used]
    return Table(name, data, lines, bool(header), delimiter)


def _without_blank_columns(table: Table) -> Table:
    return replace(table, data=table.data.drop_columns(blank_columns(table)))


def blank_columns(table: Table) -> list[str]:
    """Name the empty columns that have no heading."""
    unnamed = set(layout.column_names([], len(table.columns))).intersection(table.columns)
    return [name for name in unnamed if not np.any(_filled(table.data[name]))]


def _filled(column: pa.ChunkedArray) -> Any:
    if pa.types.is_string(column.type):
        return pc.binary_length(column).to_numpy() > 0  # A missing cell gives NaN.
    return column.is_valid().to_numpy() if column.null_count else len(column) > 0


def _text(cells: Iterable[str]) -> pa.Array:
    return pa.array(cells, pa.string())


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    return pc.utf8_trim_whitespace(column.cast(pa.string()))


def _parquet_parts(path: Path, rows: int | None = None) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        fields = [field for field in file.schema_arrow if not pa.types.is_nested(field.type)]
        names, about = [field.name for field in fields], file.metadata
    if about.num_rows > MAX_ROWS:
        raise DugongError(
            f"{path.name} has {about.num_rows:,} rows, and the limit is {MAX_ROWS:,}. Split it "
            "into smaller files."
        )
    size = 8 * about.num_rows * len(names)
    stored = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
    _check_size(path.name, max(size, stored), MAX_PARQUET_BYTES)
    # Text is measured while each value is still held once, however many rows repeat it.
    texts = [field.name for field in fields if "string" in str(field.type)]
    with ParquetFile(path, metadata=about, read_dictionary=texts) as file:
        done, rows = 0, rows or max(1, PARQUET_CELLS // max(1, len(names)))
        for batch in (
            file.iter_batches(rows, columns=names) if about.num_rows else [file.read(names)]
        ):
            size += sum(map(_text_bytes, pa.table(batch).columns))
            _check_size(path.name, size, MAX_PARQUET_BYTES)
            columns = [_trimmed(column) for column in pa.table(batch).columns]
            yield _tidy(path.name, columns, names, np.arange(len(batch)) + done + 1)
            done += len(batch)


def _text_bytes(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type) or "string" not in str(column.type):
        return 0
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
    return sum(pc.sum(own).as_py() or 0 for own in lengths)


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise DugongError(
            f"{name} unpacks to more than {limit / 2**20:,.0f} MB, the limit for its kind of "
            "file. Split it into smaller files."
        )


def _read_workbook(path: Path, expect: Sequence[str], limit: int | None) -> Table:
    """Read the first sheet that has an expected heading, or else the first that is a table."""
    import openpyxl

    with path.open("rb") as file:
        check_unpacked_size(zipfile.ZipFile(file), path.name, MAX_WORKBOOK_BYTES)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]

        def merit(sheet: Any) -> tuple[bool, bool, bool]:
            rows = list(islice(_sheet_rows(path.name, sheet), SAMPLE_ROWS))
            if not rows:
                return False, False, False
            top = _from_rows(path.name, iter(rows), expect, "", 1)
            return top.find(*expect) is not None, len(top.columns) > 1, True

        rows = _sheet_rows(path.name, max(shown, key=merit))
        return _from_rows(path.name, rows, expect, "", limit)


def _sheet_rows(name: str, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs write wrong ones, which would cut the table short.

    # openpyxl pads each row up to its last cell, which may be a formatted, empty one in column XFD.
    def filled_row(cells: list[dict[str, Any]], *bounds: Any) -> Any:
        filled = [cell for cell in cells if cell["value"] not in (None, "")]
        return type(sheet)._get_row(sheet, filled, *bounds)

    sheet._get_row, size = filled_row, 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        cells = [_cell_text(cell) for cell in row]
        size += sum(map(len, cells)) + 8 * len(cells)
        _check_size(name, size, MAX_WORKBOOK_BYTES)
        if any(cells):
            yield line, cells


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds()} s"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if type(value) is int and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value).strip()
