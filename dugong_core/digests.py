"""Short texts that stand for longer ones in the cache's keys."""

import hashlib
import sys
import sysconfig
from functools import cache
from pathlib import Path

from dugong_core.version import __version__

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
    """Return a text that changes with whatever of Dugong and its libraries a vote depends on."""
    files = sorted(file for pattern in _CODE_BEHIND_VOTES for file in package.glob(pattern))
    lines = (line for file in files for line in file.read_bytes().splitlines())
    code = b"\n".join(filter(None, map(_without_comment, lines)))
    installed = sorted(each.name for each in Path(sysconfig.get_path("purelib")).glob("*-info"))
    libraries = [name for name in installed if name.lower().startswith(_LIBRARIES_BEHIND_VOTES)]
    return f"{sys.version_info[:2]} {__version__} {digest(code)} {digest(str(libraries))}"


def _without_comment(line: bytes) -> bytes:
    """Cut a comment as ruff lays it out. Parsing the files would slow every worker's start."""
    return b"" if line.lstrip().startswith(b"#") else line.partition(b"  # ")[0]
