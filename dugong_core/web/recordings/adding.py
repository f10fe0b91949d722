"""Adding files by path or by upload, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from dugong_core.errors import DugongError
from dugong_core.progress import Progress
from dugong_core.project import Project, user
from dugong_core.project.catalog import AddReport
from dugong_core.recordings import Problem, ReadOptions
from dugong_core.recordings.finding import existing, is_clutter
from dugong_core.recordings.probe import Need
from dugong_core.web.folders import browse_button, typed_path
from dugong_core.web.widgets import job_progress, plain
from dugong_core.wording import count

JOB = "recordings"
_QUICK_SECONDS = 0.3
_MOST_LINES = 200


@dataclass
class AddResult:
    """This holds the last report and the paths that were given, with which to answer a question."""

    paths: Sequence[Path]
    report: AddReport
    was_shown: bool = False

    def asking(self, need: Need) -> list[Problem]:
        return [problem for problem in self.report.problems if problem.needs == need]


def last_outcome(project: Project) -> AddResult | None:
    job = project.jobs.get(JOB)
    return job.result if job and job.state == "done" else None


def drop_old_news(project: Project) -> None:
    """Forget a report that the user has seen, all but its open questions."""
    if (outcome := last_outcome(project)) and outcome.was_shown:
        outcome.report = AddReport(problems=[p for p in outcome.report.problems if p.needs])
        if not outcome.report.problems:
            project.jobs.forget(JOB)


def is_busy(project: Project) -> bool:
    job = project.jobs.get(JOB)
    return bool(job and job.running)


def start_adding(
    project: Project, paths: Sequence[Path], uploads: Sequence[UploadedFile] = (), **choices: Any
) -> None:
    """Run `Catalog.add` in the background. Where it answers a question, the others stay open."""
    before = last_outcome(project)

    def work(progress: Progress) -> AddResult:
        progress("Saving uploads" if uploads else "Looking for recordings", 0, 0)
        stored = project.catalog.store_uploads([(upload.name, upload) for upload in uploads])
        given = dict.fromkeys([*paths, *stored])
        report = project.catalog.add(
            given, progress=progress, scheduler=user.scheduler(), **choices
        )
        if before and "only" in choices:
            report.problems += [p for p in before.report.problems if p.path not in choices["only"]]
            return AddResult(before.paths, report)
        return AddResult([*given], report)

    project.jobs.start(JOB, work).wait(_QUICK_SECONDS)


def add_panel(project: Project) -> None:
    if "upload_folder" not in st.session_state:  # A widget's key lasts for one visit to a screen.
        drop_old_news(project)
    by_path, by_upload = st.columns(2, border=True)
    with by_path, st.form("add_path", border=False):
        text = st.text_input(
            "Folder or file on this computer",
            key="add_folder",
            placeholder=str(Path.home() / "clips"),
        )
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            pressed = st.form_submit_button("Add recordings", type="primary")
            browse_button("add_folder")
            st.caption("Files stay where they are, and are never changed.")
        if pressed:
            _add_typed(project, text)
    with by_upload:
        turn = st.session_state.setdefault("upload_turn", 0)
        whole_folder = st.session_state.get("upload_folder", False)
        uploads = st.file_uploader(
            f"Or upload {'a folder' if whole_folder else 'files'}, to keep a copy in the project",
            accept_multiple_files="directory" if whole_folder else True,
            key=f"upload_{turn}_{whole_folder}",
        )
        st.toggle("Upload a whole folder", key="upload_folder")
        if uploads and not is_busy(project):
            shown = [each for each in uploads if not is_clutter(each.name)]
            start_adding(project, [], shown)
            st.session_state["upload_turn"] += 1
            st.rerun()


def show_outcome(project: Project) -> None:
    if job_progress(project.jobs.get(JOB), JOB) or not (outcome := last_outcome(project)):
        return
    report, outcome.was_shown = outcome.report, True
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        if report.took_anything:
            st.success(" ".join([f"**{plain(report.summary)}**", *map(plain, report.attached)]))
        else:
            reason = "" if report.problems else " No recordings were found there."
            st.warning(f"**Nothing was added.**{reason}")
        st.button("Dismiss", type="tertiary", on_click=project.jobs.forget, args=(JOB,))
    if waiting := outcome.asking("frame_rate"):
        _ask_frame_rate(project, outcome, waiting)
    if waiting := outcome.asking("sensor_layout"):
        files = count(len(waiting), "sensor file")
        st.warning(f"**{files} not added yet.** Say how time is kept, under Sensor columns below.")
    if bad := [problem for problem in report.problems if not problem.needs]:
        lines = [f"**{plain(short_name(p.path, outcome))}**: {plain(p.message)}" for p in bad]
        show_lines(st.error, f"{count(len(bad), 'file')} could not be added", lines)
    if report.notes:
        show_lines(st.info, "Please check", [plain(note) for note in report.notes])


def show_lines(box: Any, title: str, lines: Sequence[str]) -> None:
    """Show a titled list of Markdown lines, which scrolls where it is long."""
    more = [f"and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    with st.container(height=200 if len(lines) > 6 else "content", border=False):
        box("\n- ".join([f"**{title}**", *lines[:_MOST_LINES], *more]))


def short_name(path: Path, outcome: AddResult) -> str:
    """Return a path as the user knows it: below the folder that was added."""
    root = next((given for given in outcome.paths[:1] if given in path.parents), path.parent)
    return path.relative_to(root).as_posix()


def _add_typed(project: Project, text: str) -> None:
    try:
        if is_busy(project):
            raise DugongError("Other files are still being added. Try again when they are done.")
        start_adding(project, existing([typed_path(text)]))
    except DugongError as error:
        st.error(plain(error))


def _ask_frame_rate(project: Project, outcome: AddResult, waiting: list[Problem]) -> None:
    with st.form("frame_rate"):
        st.markdown(
            "**How fast were these taken?** Their files do not say, and every time in the labels "
            "depends on it."
        )
        paths = list(dict.fromkeys(problem.path for problem in waiting))
        chosen = st.multiselect(
            "Recordings with this rate",
            paths,
            paths,
            format_func=lambda path: short_name(path, outcome),
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            rate = st.number_input("Frames a second", 0.001, value=None, format="%g", width=200)
            pressed = st.form_submit_button("Add at this rate", type="primary")
        if pressed and not (rate and chosen):
            st.error("Choose at least one recording, and type its frames a second.")
        elif pressed:
            start_adding(project, outcome.paths, options=ReadOptions(frame_rate=rate), only=chosen)
            st.rerun()
