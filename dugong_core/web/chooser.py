"""Creating a project, opening one, or trying a demo."""

import itertools
import re
from pathlib import Path

import streamlit as st

from dugong_core.errors import DugongError, explain
from dugong_core.project import Project, ProjectSettings, user
from dugong_core.web import session
from dugong_core.web.folders import browse_button, typed_path
from dugong_core.web.widgets import plain

LONGEST_NAME = 40


def choose_project() -> None:
    create, open_, demo = st.tabs(["New project", "Open a project", "Demos"])
    for tab, show in ((create, _create), (open_, _open), (demo, _demos)):
        with tab:
            try:
                show()
            except (DugongError, OSError) as error:
                st.error(plain(explain(error)))


def projects_folder() -> Path:
    """Return where a project goes that has no full path: never where the app was started."""
    return Path.home() / "Dugong"


def unused_folder(parent: Path, finding: str) -> Path:
    """Return a folder that is named after the finding, and numbered where that name is taken."""
    name = "-".join(re.findall(r"\w+", finding.lower()))[:LONGEST_NAME] or "project"
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(parent / each for each in names if not (parent / each).exists())


def _create() -> None:
    parent = projects_folder()
    with st.form("new_project", border=False):
        findings = st.text_input(
            "What are you looking for?",
            key="new_findings",
            placeholder="fall, or several: A-lines, B-lines",
            help="Each finding becomes a question. You can change their kinds, and add a score, "
            "under Questions on the project's first screen.",
        )
        are_exclusive = st.checkbox("They exclude each other, as sleep stages do")
        folder = st.text_input(
            "Folder for the project",
            key="new_folder",
            placeholder=f"A new one in {parent}, named after the finding",
            help="Your rules and labels are kept here. Your videos can stay where they are.",
        )
        with st.container(horizontal=True):
            pressed = st.form_submit_button("Create project", type="primary")
            browse_button("new_folder", start=parent, answer=_new_folder_in)
        if pressed:
            names = _names(findings)
            path = typed_path(folder) if folder.strip() else unused_folder(parent, names[0])
            session.switch_to(
                _new_project(parent / path, names, are_exclusive).folder, "recordings"
            )


def _names(findings: str) -> list[str]:
    return [name.strip() for name in findings.split(",") if name.strip()] or ["finding"]


def _new_folder_in(parent: Path) -> Path:
    """Give the project a folder of its own, so that its files do not mix with the user's."""
    return unused_folder(parent, _names(st.session_state.get("new_findings", ""))[0])


def _new_project(folder: Path, findings: list[str], are_exclusive: bool) -> Project:
    """Make one question of findings that exclude each other, and otherwise one of each."""
    classes = ("background", *findings)
    if are_exclusive:
        return Project.create(folder, classes)
    ProjectSettings(classes=classes)  # Refuses a repeated name before the folder is made.
    project = Project.create(folder, classes[:2])
    for name in findings[1:]:
        project.define_question(name, keep_first=True)
    return project


def _open() -> None:
    with st.form("open_project", border=False):
        folder = st.text_input(
            "Folder of the project", key="open_folder", help="The one that holds dugong.toml."
        )
        with st.container(horizontal=True):
            pressed = st.form_submit_button("Open project")
            browse_button("open_folder", start=projects_folder())
        if pressed:
            session.switch_to(Project.open(projects_folder() / typed_path(folder)).folder, "home")
    for recent in user.recent_projects():
        if recent != session.current_folder() and Project.exists(recent):
            label = f"**{plain(recent.name)}** :gray[in {plain(recent.parent)}]"
            if st.button(label, key=f"recent_{recent}", type="tertiary", icon=":material/history:"):
                session.switch_to(recent, "home")


def _demos() -> None:
    from dugong_core.demo import DEMOS

    st.caption("Each demo is generated on this computer. None holds a real patient.")
    for kind, demo in DEMOS.items():
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            if st.button(demo.title, key=f"demo_{kind}", width=210):
                session.switch_to(session.demo_folder(kind), "home")
            st.caption(demo.description)
