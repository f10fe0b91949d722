"""Keeping cache/ within bounds. Any file in it can be deleted, and is made again when needed."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

IN_USE_SECONDS = 3600


def size(cache: Path) -> int:
    """Return the cache's size in bytes."""
    return sum(status.st_size for _, status in _files(str(cache)))


def clear(cache: Path) -> None:
    for path, _ in _files(str(cache)):
        _remove(path)


def trim(cache: Path, limit: float) -> None:
    """Delete files until at most `limit` bytes are left: the longest unused first.

    Votes and features go last, since every screen waits for them.
    What was written in the last hour stays, since a running step may be about to read it.
    """
    _remove_whole_copies(cache)
    files = list(_files(str(cache)))
    excess = sum(status.st_size for _, status in files) - limit
    last = tuple(f"{cache / folder}{os.sep}" for folder in ("sources", "features"))
    recent = time.time() - IN_USE_SECONDS
    files.sort(key=lambda file: (file[0].startswith(last), max(file[1].st_atime, file[1].st_mtime)))
    for path, status in files:
        if excess <= 0:
            return
        if status.st_mtime < recent:
            _remove(path)
            excess -= status.st_size


def _remove_whole_copies(cache: Path) -> None:
    """Delete the playback copies in one file, which earlier versions made and nothing reads."""
    folder = cache / "playback"
    if not (cache.is_symlink() or folder.is_symlink()):
        for path in [*folder.glob("*.mp4"), *folder.glob("*.lock")]:
            _remove(str(path))


def _files(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the files below a folder.

    No link is followed, so nothing outside the cache can be deleted.
    """
    if Path(folder).is_symlink():
        return
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _files(entry.path)
            else:
                with suppress(FileNotFoundError):
                    yield entry.path, entry.stat(follow_symlinks=False)


def _remove(path: str) -> None:
    with suppress(OSError):  # Gone already, or open in another program on Windows.
        Path(path).unlink()
