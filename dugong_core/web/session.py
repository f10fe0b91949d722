"""Which project each browser tab has open."""

import hashlib
import os
import threading
from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st

from dugong_core.project import Project, user
from dugong_core.project.jobs import Jobs


@dataclass
class _Server:
    """What all tabs share. `latest` is the folder that a new tab opens."""

    latest: Path = Path()
    projects: dict[str, Project] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


_server = _Server()

server_jobs = Jobs()
"""For work that belongs to no project yet, such as generating a demo."""


def demo_folder(kind: str = "valve") -> Path:
    return user.home().resolve() / "demos" / f"{kind}-demo"


def start_with(folder: Path | None) -> None:
    """Set the project that tabs open first. None stands for the demo."""
    _server.latest = demo_folder() if folder is None else folder.expanduser().resolve()


def current_folder() -> Path:
    """A tab stays with its project, even when another tab opens a different one."""
    return st.session_state.setdefault("project_folder", _server.latest)


def current_project() -> Project:
    return _opened(current_folder())


def switch_to(folder: Path) -> None:
    """Make `folder` this tab's project, and drop all that the tab knew of the last one."""
    st.session_state.clear()
    st.query_params.clear()
    st.session_state["project_folder"] = _server.latest = folder


def project_key(folder: Path) -> str:
    """Stands for a project in addresses."""
    return hashlib.blake2b(os.fsencode(folder), digest_size=8).hexdigest()


def project_with_key(key: str) -> Project | None:
    """An open project. A tab that outlived a server finds its project before it reruns."""
    if key not in _server.projects and key == project_key(_server.latest):
        return latest_project()
    return _server.projects.get(key)


def latest_project() -> Project | None:
    """The one that a new tab would open, unless it is a demo that has yet to be generated."""
    return _opened(_server.latest) if Project.exists(_server.latest) else None


def _opened(folder: Path) -> Project:
    """One `Project` a folder, so that tabs share its fitted model and its background jobs."""
    key = project_key(folder)
    with _server.lock:
        project = _server.projects.get(key)
        if project is None or project.id != project.settings.id:
            project = _server.projects[key] = Project.open(folder)
            user.remember_project(folder)
        return project
