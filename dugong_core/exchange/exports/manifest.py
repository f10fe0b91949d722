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

from dugong_core.data import Dataset
from dugong_core.exchange.exports import ExportOptions
from dugong_core.exchange.exports.files import files_in
from dugong_core.model import LabelModel
from dugong_core.recordings import Recording
from dugong_core.recordings.probe import file_digest
from dugong_core.version import __version__

_LIBRARIES = {"numpy", "scipy", "numba", "av", "opencv-python-headless", "pydicom", "nibabel"}
_OUR_WORDS = ("estimator", "kind")
"""Settings of the label model whose values a source's name might happen to equal."""
_OF_THE_FILES = ("created", "options", "files")
_BY_SOURCE = {"vote_weights"}
"""Parts of the label model whose keys are the sources' names."""


def versions() -> dict[str, str]:
    """Return the versions of everything that decides what a source sees or the label model
    computes.
    """
    found = {
        name: d.version for name in sorted(_LIBRARIES) for d in metadata.distributions(name=name)
    }
    return {"dugong-core": __version__, "python": platform.python_version(), **found}


def describe_recording(recording: Recording) -> dict[str, Any]:
    """Say what the sources were given, by checksums, so that no name or detail is repeated."""
    details = json.dumps(dict(recording.metadata), sort_keys=True, default=str)
    companions = {"transcript": recording.transcript, "side_sensor": recording.companion_sensor}
    return {
        "frames": recording.frames,
        "duration_s": recording.duration,
        "checksum": recording.checksum,
        # With the file's checksum mixed in, short details cannot be found by trying them all.
        "metadata_checksum": hashlib.sha256(f"{recording.checksum}{details}".encode()).hexdigest(),
        **{f"{name}_checksum": file.checksum for name, file in companions.items() if file},
    }


def describe_export(
    folder: Path, options: ExportOptions, model: LabelModel, source_files: Iterable[Path]
) -> dict[str, Any]:
    """Return the part of the manifest that does not depend on the recordings.

    Give a model with no learner, since a learner holds measurements of the labelled frames.
    """
    return {
        "format": 1,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions(),
        "options": asdict(options),
        "files": {file.as_posix(): file_digest([folder / file]) for file in files_in(folder)},
        "source_files": [_source_file(path) for path in source_files],
        "label_model": json.loads(model.to_json()),
    }


def describe_learner(model: LabelModel, dataset: Dataset) -> dict[str, Any]:
    """Say what the learner did, without a name or a measurement of any recording."""
    learner, dev = model.learner_, dataset.dev().labelled()
    return {
        "used": learner.inputs is not None,
        "labelled_patients": dev.layout.patient_count,
        "labelled_recordings": len(dev.recordings),
        "weight_of_rules": round(learner.blend.weight_of_rules, 3) * bool(dataset.votes.names),
        "features": sorted(learner.inputs.blocks) if learner.inputs else [],
    }


def are_same_labels(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Say whether two manifests are of the same labels, in whatever formats."""

    def essence(record: Mapping[str, Any]) -> str:
        return json.dumps({k: v for k, v in record.items() if k not in _OF_THE_FILES})

    return essence(first) == essence(second)


def with_codes(
    manifest: Mapping[str, Any], recording_codes: Sequence[str], source_codes: Mapping[str, str]
) -> dict[str, Any]:
    """Return the manifest with no name of the user's, and no checksum of a recording.

    A rule's name, its file's name and its code may each name a patient, in ways that no search
    could find. So sources go by codes too, and their files by their checksums alone.
    """
    described = (
        {key: value for key, value in each.items() if "checksum" not in key} | {"name": code}
        for each, code in zip(manifest["recordings"], recording_codes, strict=True)
    )
    names = "|".join(map(re.escape, sorted(source_codes, key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\w)(?:{names})(?!\w)")

    def coded(value: Any) -> Any:
        if isinstance(value, dict):
            entries = {k: v if k in _OUR_WORDS else coded(v) for k, v in value.items()}
            for key in _BY_SOURCE & entries.keys():
                entries[key] = {source_codes[name]: each for name, each in value[key].items()}
            return entries
        if isinstance(value, list | tuple):
            return [coded(each) for each in value]
        is_text = names and isinstance(value, str)
        return pattern.sub(lambda name: source_codes[name[0]], value) if is_text else value

    return {
        **manifest,
        "source_files": [{"sha256": file["sha256"]} for file in manifest["source_files"]],
        "sources": coded(manifest["sources"]),
        "label_model": coded(manifest["label_model"]),
        "recordings": sorted(described, key=lambda each: each["name"]),
    }


def _source_file(path: Path) -> dict[str, str]:
    described = {"name": path.name, "sha256": file_digest([path])}
    if path.suffix == ".py":
        described["code"] = path.read_text(encoding="utf-8-sig", errors="replace")
    return described
