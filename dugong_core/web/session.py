"""Which project and question each browser tab has open: those that its address names."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.project import Project, user
from dugong_core.project.jobs import Jobs

GONE = (
    "The project that this address names has been moved, deleted or replaced, or is on another "
    "computer. Open it from its folder below."
)


class QuestionGoneError(DugongError):
    """The address names a question that `project` no longer has."""

    def __init__(self, project: Project) -> None:
        super().__init__("The question that this address names has been removed.")
        self.project = project


@dataclass
class _Server:
    """This holds what all tabs share.

    `latest` is the folder for an address that names no project.
    """

    latest: Path = Path()
    projects: dict[Path, Project] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


_server = _Server()

server_jobs = Jobs()
"""For work that belongs to no project yet, such as generating a demo."""


def demo_folder(kind: str = "valve") -> Path:
    return user.home().resolve() / "demos" / f"{kind}-demo"


def start_with(folder: Path | None) -> None:
    """Set the project that tabs open first. None stands for the last one used, or the demo."""
    last = next(filter(Project.exists, user.recent_projects()), demo_folder())
    _server.latest = (folder or last).expanduser().resolve()


def follow_address() -> Path:
    """Tie this tab to the project in its address, or else write one there. Returns the folder."""
    state = st.session_state
    asked = st.query_params.get("project") or state.get("project_key")
    folder = user.project_folder(asked) if asked else _server.latest
    # A demo has no id until it has been generated, and then its address changes.
    if folder is None or (asked and asked not in (_key(folder), user.project_key(folder, ""))):
        state.pop("project_key", None)
        st.query_params["project"] = asked or ""
        raise DugongError(GONE)
    if state.get("project_key") != _key(folder):
        _enter(folder)
    if st.query_params.get("project") != state["project_key"]:
        st.query_params["project"] = state["project_key"]
    return folder


def follow_question() -> Project:
    """Tie this tab to the question in its address, or else to the first.

    Raises:
        QuestionGoneError: if that one was removed. Taking another would misplace the work.
    """
    state = st.session_state
    project = _opened(current_folder() or Path())
    if project is None:
        raise DugongError(GONE)
    in_use = [str(number) for number in project.question_ids.values()]
    asked = st.query_params.get("question") or state.get("question_id") or in_use[0]
    if asked not in in_use:
        state.pop("question_id", None)
        st.query_params["question"] = asked
        raise QuestionGoneError(project)
    if state.setdefault("question_id", asked) != asked:
        choose_question(int(asked))
    if len(project.all_settings) > 1 and st.query_params.get("question") != asked:
        st.query_params["question"] = asked
    return project.for_question_id(int(asked))


def choose_question(question_id: int) -> None:
    """Turn this tab to another question, and drop all that it knew of the last."""
    key = st.session_state["project_key"]
    st.session_state.clear()
    st.session_state.update(project_key=key, question_id=str(question_id))
    st.query_params.pop("file", None)
    st.query_params["question"] = str(question_id)


def switch_to(folder: Path, page: str) -> None:
    """Show `page` of another project in this tab."""
    _enter(folder)
    _server.latest = folder
    st.switch_page(f"pages/{page}.py", query_params={"project": st.session_state["project_key"]})


def current_folder() -> Path | None:
    return user.project_folder(st.session_state.get("project_key", ""))


def current_project() -> Project:
    state = st.session_state
    project = project_with_key(f"{state.get('project_key', '')}-{state.get('question_id', '')}")
    if project is None:
        raise DugongError(GONE)
    return project


def project_key(project: Project) -> str:
    """Return what stands for `project` in addresses. A copy in another folder has another."""
    return user.project_key(project.folder, project.id)


def question_key(project: Project) -> str:
    """Return what stands for `project` and its question in the address of a call."""
    return f"{project_key(project)}-{project.question_id}"


def project_with_key(key: str) -> Project | None:
    """Find a project that any tab has had open, before or since the app last started.

    A key with no question stands for the first. One whose question was removed finds nothing.
    """
    key, _, question = key.partition("-")
    folder = user.project_folder(key)
    project = _opened(folder) if folder else None
    if project is None or project_key(project) != key:
        return None
    in_use = (at for at in project.question_ids.values() if question in ("", str(at)))
    return next(map(project.for_question_id, in_use), None)


def latest_project() -> Project | None:
    """Return the project that a new tab would open, unless it is a demo yet to be generated."""
    return _opened(_server.latest)


def _enter(folder: Path) -> None:
    """Drop all that the tab knew of its last project."""
    key = _key(folder)
    user.remember_project(folder, key)
    st.session_state.clear()
    st.session_state["project_key"] = key


def _key(folder: Path) -> str:
    project = _opened(folder)
    return user.project_key(folder, project.id if project else "")


def _opened(folder: Path) -> Project | None:
    """Return a folder's one `Project`, so that tabs share its fitted model and its jobs."""
    if not Project.exists(folder):
        return None
    with _server.lock:
        project = _server.projects.get(folder)
        if project is None or project.id != next(iter(project.all_settings.values())).id:
            project = _server.projects[folder] = Project.open(folder)
        return project
