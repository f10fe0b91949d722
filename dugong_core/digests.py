"""Short texts that stand for longer ones in the cache's keys."""

import hashlib
import sys
from functools import cache
from pathlib import Path

from dugong_core import __version__


def digest(content: str | bytes) -> str:
    """Return 32 hexadecimal digits that change whenever `content` does."""
    raw = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return hashlib.blake2b(raw, digest_size=16).hexdigest()


@cache
def engine_version() -> str:
    """Return a text that changes with Python, Dugong, and the code that users' functions call."""
    package = Path(__file__).parent
    files = sorted([*package.glob("sources/**/*.py"), *package.glob("engine/**/*.py")])
    code = digest(b"".join(file.read_bytes() for file in files))
    return f"{sys.version_info[:2]} {__version__} {code}"
