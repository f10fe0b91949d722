"""The record of how an export was made."""

import hashlib
import json
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from dugong_core import __version__
from dugong_core.exchange.exports.options import ExportOptions
from dugong_core.exchange.exports.staging import files_in
from dugong_core.label_model import LabelModel
from dugong_core.recordings import Recording
from dugong_core.recordings.probe import digest

_LIBRARIES = {"numpy", "scipy", "numba", "av", "opencv-python-headless", "pydicom", "nibabel"}


def versions() -> dict[str, str]:
    """Of everything that decides what a source sees or what the label model computes."""
    found = {
        name: d.version for name in sorted(_LIBRARIES) for d in metadata.distributions(name=name)
    }
    return {"dugong-core": __version__, "python": platform.python_version(), **found}


def describe_recording(recording: Recording) -> dict[str, Any]:
    """Say what the sources were given, by checksums, so that no name or detail is repeated."""
    details = json.dumps(dict(recording.metadata), sort_keys=True, default=str)
    sides = {"transcript": recording.transcript, "side_sensor": recording.side_sensor}
    return {
        "frames": recording.frames,
        "duration_s": recording.duration,
        "checksum": recording.checksum,
        # With the file's checksum mixed in, short details cannot be found by trying them all.
        "metadata_checksum": hashlib.sha256(f"{recording.checksum}{details}".encode()).hexdigest(),
        **{f"{name}_checksum": side.checksum for name, side in sides.items() if side},
    }


def describe_export(
    folder: Path, options: ExportOptions, model: LabelModel, source_files: Iterable[Path]
) -> dict[str, Any]:
    """Return the part of the manifest that does not depend on the recordings."""
    return {
        "format": 1,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions(),
        "options": asdict(options),
        "files": {file.as_posix(): digest([folder / file]) for file in files_in(folder)},
        "source_files": [_source_file(path) for path in source_files],
        "label_model": json.loads(model.to_json()),
    }


def with_codes(
    manifest: Mapping[str, Any], codes: Mapping[str, str], recordings: Sequence[Recording]
) -> dict[str, Any]:
    """Return the manifest with no recording's name, and no checksum that could single one out.

    Users' code may name a recording or a patient. A file that holds any word of such a name is
    given by its checksum alone.
    """
    telling = _words(" ".join(f"{Path(r.name).with_suffix('')} {r.patient}" for r in recordings))
    telling -= _words(" ".join(manifest["classes"]))
    names = re.compile("|".join(re.escape(Path(r.name).name) for r in recordings))
    files = [
        {"sha256": file["sha256"], "withheld": "it may name a recording"}
        if telling & _words(text := f"{file['name']} {file.get('code', '')}") or names.search(text)
        else file
        for file in manifest["source_files"]
    ]
    described = (
        {key: value for key, value in each.items() if "checksum" not in key}
        | {"name": codes[recording.name]}
        for each, recording in zip(manifest["recordings"], recordings, strict=True)
    )
    coded = sorted(described, key=lambda each: each["name"])
    return {**manifest, "source_files": files, "recordings": coded}


def _source_file(path: Path) -> dict[str, str]:
    described = {"name": path.name, "sha256": digest([path])}
    if path.suffix == ".py":
        described["code"] = path.read_text(encoding="utf-8-sig", errors="replace")
    return described


def _words(text: str) -> set[str]:
    """
    >>> sorted(_words("ward/JaneDoe_0412 v2"))
    ['0412', 'doe', 'jane', 'ward']
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return set(re.findall(r"[^\W\d_]{3,}|\d{3,}", spaced.casefold()))
