"""Making a set of files appear in a folder together, or not at all."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dugong_core.errors import DugongError
from dugong_core.files import PARTIAL_PREFIX, move_over
from dugong_core.recordings.finding import MANIFEST

_OPENING_BYTES = 4096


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


def _publish(stage: Path, out: Path) -> None:
    files = files_in(stage)
    for file in files:
        with (stage / file).open("r+b") as written:
            opening = written.read(_OPENING_BYTES)
            os.fsync(written.fileno())
        (out / file).parent.mkdir(exist_ok=True)
        try:
            with (out / file).open("r+b") as old:
                _require_ours(out / file, old.read(_OPENING_BYTES), opening)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise DugongError(
                f"{out / file} cannot be replaced ({error.strerror}). Close it in any other "
                "program, or export to another folder. Nothing was changed."
            ) from error
    for file in files:
        move_over(stage / file, out / file)


def _require_ours(path: Path, old: bytes, new: bytes) -> None:
    """Refuse to replace a user's own file that has an export's name. An earlier export may go."""
    if path.suffix == ".csv":
        is_ours = _headings(old) == _headings(new)
    else:
        is_ours = path.name != MANIFEST or b'"dugong-core"' in old
    if old and not is_ours:
        raise DugongError(
            f"{path} would be replaced, and is not as Dugong writes it. Move it away, or write to "
            "another folder. Nothing was changed."
        )


def _headings(opening: bytes) -> bytes:
    """Return a table's headings up to `basis` and the classes' columns, which not every export has.
    """
    return re.split(rb'[\r\n]|,"?p_|,basis\b', opening, maxsplit=1)[0]
