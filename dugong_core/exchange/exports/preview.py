"""The beginning of an exported file, read back so that a preview shows what was written."""

from pathlib import Path

import pyarrow as pa
import pyarrow.csv
from pyarrow.parquet import ParquetFile

ROWS = 200
CHARACTERS = 6000


def first_rows(path: Path) -> pa.Table:
    with path.open("rb") as file:
        if path.suffix == ".parquet":
            parquet = ParquetFile(file)
            schema, batch = parquet.schema_arrow, next(parquet.iter_batches(ROWS), None)
        else:
            text = dict.fromkeys(("recording", "source"), pa.string())
            reader = pyarrow.csv.open_csv(
                file,
                parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
                convert_options=pyarrow.csv.ConvertOptions(column_types=text),
            )
            schema, batch = reader.schema, next(iter(reader), None)
    return pa.Table.from_batches([] if batch is None else [batch[:ROWS]], schema)


def first_text(path: Path) -> str:
    with path.open(encoding="utf-8") as file:
        return file.read(CHARACTERS) + ("\n…" if file.read(1) else "")
