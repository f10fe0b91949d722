"""Making a set of files appear in a folder together, or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dugong_core.errors import DugongError
from dugong_core.files import PARTIAL_PREFIX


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
            os.fsync(written.fileno())
        (out / file).parent.mkdir(exist_ok=True)
        try:
            (out / file).open("r+b").close()
        except FileNotFoundError:
            continue
        except OSError as error:
            raise DugongError(
                f"{out / file} cannot be replaced ({error.strerror}). Close it in any other "
                "program, or export to another folder. Nothing was changed."
            ) from error
    for file in files:
        (stage / file).replace(out / file)
