"""Codes that stand for recordings' names, and the key that undoes them."""

import secrets
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from dugong_core.exchange.exports.table_files import CsvFile
from dugong_core.files import replacing
from dugong_core.tables import read_table


def read_key(path: Path) -> dict[str, str]:
    """Return the name behind each code."""
    if not path.is_file():
        return {}
    table = read_table(path, expect=("code", "recording"))
    codes, names = (table.text(table.require(column)) for column in ("code", "recording"))
    return dict(zip(codes, names, strict=True))


def assign_codes(path: Path, names: Iterable[str]) -> dict[str, str]:
    """Return each name's code, adding new ones to the key at `path`.

    Codes are random, so nothing but the key leads back to a name, and they never change.
    """
    key = read_key(path)
    codes = {name: code for code, name in key.items()}
    for name in names:
        codes.setdefault(name, codes.get(name.strip()) or f"rec-{secrets.token_hex(6)}")
    if len(set(codes.values())) > len(key):
        columns = {"code": list(codes.values()), "recording": list(codes)}
        with replacing(path) as partial, closing(CsvFile(partial)) as file:
            file.write(pa.table({h: pa.array(c).dictionary_encode() for h, c in columns.items()}))
    return codes
