"""What Dugong remembers about its user, outside any project.

Trust and the cluster's address live here, so that a project from elsewhere can neither vouch
for its own code nor choose where recordings are sent.
"""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

import platformdirs

from dugong_core.files import write_text

MOST_RECENT = 8


def home() -> Path:
    """Return the user's Dugong folder. `DUGONG_HOME` moves it."""
    return Path(os.environ.get("DUGONG_HOME") or platformdirs.user_data_dir("dugong", False))


def trust(folder: Path, project_id: str) -> None:
    """Record that the app may run the sources of the project that is now in `folder`."""
    write_text(_trust_file(folder, project_id), f"{folder}\n")


def is_trusted(folder: Path, project_id: str) -> bool:
    return _trust_file(folder, project_id).exists()


def recent_projects() -> list[Path]:
    """Return the folders last opened in the app, newest first."""
    return [Path(folder) for folder in _read("recent", [])]


def project_key(folder: Path, project_id: str) -> str:
    """Return what stands for the project that is now in `folder`, without giving its path away."""
    return hashlib.blake2b(os.fsencode(f"{project_id} {folder}"), digest_size=8).hexdigest()


def project_folder(key: str) -> Path | None:
    """Return the folder that was remembered under `key`, which may be any text."""
    folder = _read(f"projects/{key}", None) if re.fullmatch("[0-9a-f]{16}", key) else None
    return Path(folder) if folder else None


def remember_project(folder: Path, key: str) -> None:
    """Make `folder` the most recent project, and let `project_folder` find it for good."""
    _write(f"projects/{key}", str(folder))
    folders = dict.fromkeys([folder, *recent_projects()])
    _write("recent", [str(path) for path in folders][:MOST_RECENT])


def scheduler() -> str | None:
    """Return the address of the Dask scheduler that the app sends its work to, if any."""
    return _read("scheduler", None)


def set_scheduler(address: str | None) -> None:
    _write("scheduler", address or None)


def _trust_file(folder: Path, project_id: str) -> Path:
    return home() / "trusted" / hashlib.sha256(os.fsencode(f"{project_id} {folder}")).hexdigest()


def _read(name: str, default: Any) -> Any:
    path = home() / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else default


def _write(name: str, value: Any) -> None:
    write_text(home() / f"{name}.json", json.dumps(value))
