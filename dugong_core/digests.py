"""Short texts that stand for longer ones in the cache's keys."""

import hashlib
import sys
import sysconfig
from functools import cache
from pathlib import Path

from dugong_core.version import __version__

_CODE_THAT_READS = ("cells.py", "recordings/**/*.py", "tables/*.py")
# This code stands between a file and a vote. Of sources/rules/, only the table's rule does: the
# rest writes users' files, which have their own fingerprints.
_CODE_BEHIND_VOTES = (
    *_CODE_THAT_READS,
    *("data/layout.py", "engine/**/*.py", "sources/*.py", "sources/rules/table_rule.py"),
    *("features/likeness.py", "features/sections.py", "features/working_copy.py"),
)
_CODE_BEHIND_FEATURES = {
    "plain": (
        *("blocks", "damage", "fan", "first_pass", "notes", "plain", "sections", "sensors"),
        *("store", "video", "working_copy"),
    ),
    "encoder": ("backbone", "blocks", "encoder", "store"),
}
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
    return f"{sys.version_info[:2]} {__version__} {_version(package, _CODE_BEHIND_VOTES)}"


@cache
def features_version(kind: str, package: Path = Path(__file__).parent) -> str:
    """Return such a text for "plain" features, or for those of the "encoder"."""
    own = (f"features/{module}.py" for module in _CODE_BEHIND_FEATURES[kind])
    return _version(package, (*_CODE_THAT_READS, *own))


def _version(package: Path, patterns: tuple[str, ...]) -> str:
    return digest(f"{[_code(package, pattern) for pattern in patterns]} {_libraries()}")


@cache
def _code(package: Path, pattern: str) -> str:
    lines = (
        line for file in sorted(package.glob(pattern)) for line in file.read_bytes().splitlines()
    )
    return digest(b"\n".join(filter(None, map(_without_comment, lines))))


@cache
def _libraries() -> list[str]:
    installed = sorted(each.name for each in Path(sysconfig.get_path("purelib")).glob("*-info"))
    return [name for name in installed if name.lower().startswith(_LIBRARIES_BEHIND_VOTES)]


def _without_comment(line: bytes) -> bytes:
    """Cut a comment as ruff lays it out. Parsing the files would slow every worker's start."""
    return b"" if line.lstrip().startswith(b"#") else line.partition(b"  # ")[0]
