"""Which frames of a video turned out to be damaged when it was decoded.

They are noted beside its features, in a file for each section, so workers never write the same one.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dugong_core.digests import digest
from dugong_core.files import replacing
from dugong_core.recordings import Recording, Span, damage_note

_PREFIX = "damage-"


def note_frame(cache_folder: Path, recording: Recording, section: Span, frame: int) -> None:
    """Add a frame to those that are known to be damaged."""
    path = cache_folder / "features" / f"{_stem(recording)}{section.start}"
    if frame not in (known := _read(path)):
        with suppress(OSError), replacing(path, durable=False) as partial:
            partial.write_text(json.dumps([*known, frame]), encoding="utf-8")


def notes(folder: Path, files: Iterable[str], recordings: Iterable[Recording]) -> tuple[str, ...]:
    """Return a sentence for each recording that some of the features' `files` show damaged."""
    noted, sentences = [name for name in files if name.startswith(_PREFIX)], []
    for recording in recordings if noted else ():
        stem = _stem(recording)
        if frames := [at for name in noted if name.startswith(stem) for at in _read(folder / name)]:
            sentences.append(damage_note(recording, frames))
    return tuple(sentences)


def _stem(recording: Recording) -> str:
    return f"{_PREFIX}{digest(recording.checksum)}-"


def _read(path: Path) -> list[int]:
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return []
