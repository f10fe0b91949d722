"""Writing files so that they appear whole or not at all, and finding the app's own."""

import os
import secrets
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dugong_core.errors import DugongError

PARTIAL_PREFIX = ".partial-"
_PAUSES_S = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0)
_ABANDONED_AFTER_S = 3600
_SMALL_BYTES = 16 * 2**20
_TIGHTEST_PACKING = 100
_PACKAGE = Path(__file__).resolve().parent
APP_FOLDER = _PACKAGE / "application" if (_PACKAGE / "application").is_dir() else _PACKAGE.parent
ASSETS = APP_FOLDER / "assets"


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a hidden path to write to, which takes the place of `path` if the block succeeds.

    The hidden path keeps the suffix, for writers that choose a format by it. `durable=False`
    skips the wait for the disk, and suits the cache, which can be rebuilt.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(6)}{path.suffix}")
    try:
        yield partial
        if durable:
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
        move_over(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Delete the hidden files that `replacing` left in a folder when its process was killed."""
    for path in folder.glob(f"{PARTIAL_PREFIX}*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _ABANDONED_AFTER_S:
                path.unlink()


def move_over(source: Path, target: Path) -> None:
    """Rename `source` to `target`, and wait a moment if that is refused.

    Windows refuses while either file is open, as it briefly is in a reader or a virus scanner.
    """
    for pause in _PAUSES_S:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


def write_cached(path: Path, body: bytes) -> None:
    """Keep bytes with their checksum, if the disk allows. A cache that is full only costs time."""
    with suppress(OSError), replacing(path, durable=False) as partial:
        partial.write_bytes(body + _checksum(path, body))


def read_cached(path: Path) -> bytes | None:
    """Return what `write_cached` kept. A damaged file is deleted, so that it is made again."""
    with suppress(OSError):
        packed = path.read_bytes()
        if packed[-4:] == _checksum(path, body := packed[:-4]):
            return body
        path.unlink()
    return None


def _checksum(path: Path, body: bytes) -> bytes:
    return zlib.crc32(body, zlib.crc32(path.name.encode())).to_bytes(4)


def check_unpacked_size(archive: zipfile.ZipFile, name: str, limit: float) -> None:
    """Refuse an archive that unpacks to more than `limit` bytes, or to far more than data does."""
    members = archive.infolist()
    size = sum(member.file_size for member in members)
    swollen = any(
        member.file_size > max(_SMALL_BYTES, _TIGHTEST_PACKING * member.compress_size)
        for member in members
    )
    if size > limit or swollen:
        raise DugongError(
            f"{name} unpacks to {size / 2**20:,.0f} MB, which is too much for a file of its kind. "
            "Check that it is the right file, or save a smaller one."
        )


def write_text(path: Path, text: str) -> None:
    """Replace `path` with `text`, in UTF-8."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")
