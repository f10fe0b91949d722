"""Writing an export's files a part at a time, so that they appear together or not at all."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.csv

from dugong_core.cells import as_spreadsheet_text
from dugong_core.errors import DugongError
from dugong_core.files import PARTIAL_PREFIX, move_over
from dugong_core.recordings.finding import MANIFEST
from dugong_core.recordings.probe import file_digest

_OPENING_BYTES = 4096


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
            use_dictionary=["recording", "source", "patient", "basis", "label", "vote"],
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


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """Yield a hidden folder whose files move into `out` if the block succeeds."""
    if out.is_file():
        raise DugongError(f"{out} is a file. Name a folder for the export.")
    created = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=PARTIAL_PREFIX, dir=out))
    try:
        yield stage
        _publish(stage, out)
    finally:
        shutil.rmtree(stage)
        if created:
            with suppress(OSError):  # It goes only if it is empty.
                out.rmdir()


def files_in(folder: Path) -> list[Path]:
    """Return the files below a folder, relative to it, but for hidden ones."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in found if not any(part[0] == "." for part in path.parts))


def earlier_manifest(out: Path) -> dict[str, Any]:
    """Return the manifest of the export in a folder, with only the files that are unchanged."""
    try:
        record = json.loads((out / MANIFEST).read_bytes())
        listed = record["files"] if "dugong-core" in record["versions"] else {}
        own = [name for name in listed if (out / name).resolve().is_relative_to(out.resolve())]
        there = {name: file_digest([out / name]) for name in own if (out / name).is_file()}
        return {**record, "files": dict(there.items() & listed.items())}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {"files": {}}


def _publish(stage: Path, out: Path) -> None:
    files, unchanged = files_in(stage), earlier_manifest(out)["files"]
    for file in files:
        with (stage / file).open("r+b") as written:
            opening = written.read(_OPENING_BYTES)
            os.fsync(written.fileno())
        (out / file).parent.mkdir(exist_ok=True)
        try:
            with (out / file).open("r+b") as old:
                if file.as_posix() not in unchanged:
                    _require_ours(out / file, stage / file, old.read(_OPENING_BYTES), opening)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise DugongError(
                f"{out / file} cannot be replaced ({error.strerror}). Close it in any other "
                "program, or export to another folder. Nothing was changed."
            ) from error
    for file in files:
        move_over(stage / file, out / file)


def _require_ours(path: Path, staged: Path, old: bytes, new: bytes) -> None:
    """Refuse to replace a user's own file that has an export's name, or one that they edited."""
    if path.suffix == ".csv":
        is_ours = _headings(old) == _headings(new)
    elif path.name == MANIFEST:
        is_ours = b'"dugong-core"' in old
    else:
        is_ours = file_digest([path]) == file_digest([staged])
    if old and not is_ours:
        raise DugongError(
            f"{path} would be replaced, and is not as Dugong writes it. Move it away, or write to "
            "another folder. Nothing was changed."
        )


def _headings(opening: bytes) -> bytes:
    """Return a table's headings up to the first of those that an export may lack."""
    return re.split(rb'[\r\n]|,"?p_|,(basis|vote|sum)\b', opening, maxsplit=1)[0]
