"""Codes for the names of recordings, patients and sources, and the keys that undo them."""

import re
import secrets
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from dugong_core.errors import DugongError
from dugong_core.exchange.exports.files import CsvFile
from dugong_core.files import replacing
from dugong_core.tables import read_table

_PREFIXES = {"recording": "rec", "patient": "pat", "source": "src"}
Key = dict[str, str]


class Codes(NamedTuple):
    """These are the codes of one export, by the names that they stand for."""

    recordings: Mapping[str, str]
    patients: Mapping[str, str]
    sources: Mapping[str, str]


class MissingKeyError(DugongError):
    """A file names its recordings by codes that this project did not give."""


def is_code(text: str) -> bool:
    return bool(re.search(r"\brec-[0-9a-f]{12}\b", text))


def read_key(path: Path, heading: str = "recording") -> dict[str, str]:
    """Return the name behind each code."""
    if not path.is_file():
        return {}
    table = read_table(path, expect=("code", heading))
    codes, names = (table.text(table.require(column)) for column in ("code", heading))
    return dict(zip(codes, names, strict=True))


def assign_codes(
    path: Path, key: Key, names: Iterable[str], heading: str = "recording"
) -> dict[str, str]:
    """Return each name's code, and save `key` at `path` with the new ones added.

    Codes are random, so nothing but the key leads back to a name, and they never change.
    """
    prefix = _PREFIXES[heading]
    codes = {name: code for code, name in key.items()}
    for name in names:
        codes.setdefault(name, codes.get(name.strip()) or f"{prefix}-{secrets.token_hex(6)}")
    key = key | {code: name for name, code in codes.items()}
    if key != read_key(path, heading):
        columns = {"code": list(key), heading: list(key.values())}
        with replacing(path) as partial, closing(CsvFile(partial)) as file:
            file.write(pa.table({h: pa.array(c).dictionary_encode() for h, c in columns.items()}))
    return codes
