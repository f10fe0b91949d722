"""Short texts that stand for longer ones in the cache's keys."""

import hashlib
import sys
import sysconfig
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

from dugong_core import __version__

# This code stands between a file and a vote. The rest of rules/ only writes users' files, and
# those have their own fingerprints.
_CODE_BEHIND_VOTES = (
    "cells.py",
    "data/layout.py",
    "engine/**/*.py",
    "recordings/**/*.py",
    "sources/*.py",
    "sources/rules/table_rule.py",
    "tables/*.py",
)
_LIBRARIES_BEHIND_VOTES = (
    *("av-", "edfio-", "nibabel-", "numpy-", "opencv", "pandas-", "pillow-", "pyarrow-"),
    *("pydicom-", "pyjpegls-", "pylibjpeg", "python_gdcm-"),
)


def digest(content: str | bytes) -> str:
    """Return 32 hexadecimal digits that change whenever `content` does."""
    raw = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return hashlib.blake2b(raw, digest_size=16).hexdigest()


@cache
def engine_version(package: Path = Path(__file__).parent) -> str:
    """Return a text that changes with whatever of Dugong and its libraries a vote depends on.

    It covers compiled code, which has no comments and is quicker to read than a syntax tree.
    """
    files = sorted(file for pattern in _CODE_BEHIND_VOTES for file in package.glob(pattern))
    code = [SourceFileLoader(file.stem, str(file)).get_code(file.stem) for file in files]
    installed = sorted(each.name for each in Path(sysconfig.get_path("purelib")).glob("*-info"))
    libraries = [name for name in installed if name.lower().startswith(_LIBRARIES_BEHIND_VOTES)]
    return f"{sys.version_info[:2]} {__version__} {digest(f'{_without_lines(code)} {libraries}')}"


def _without_lines(value: object) -> object:
    """Reduce compiled code to what it does, in a form that prints alike in every process."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _without_lines(value.co_consts)
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, list | tuple):
        return [_without_lines(each) for each in value]
    return value
