"""Looking after what was added: lost and changed files, and held labels."""

import time

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.project import Project
from dugong_core.recordings.finding import existing
from dugong_core.recordings.recording import duration_text
from dugong_core.web.folders import browse_button, typed_path
from dugong_core.web.recordings.adding import is_busy, show_lines
from dugong_core.web.widgets import job_progress, plain
from dugong_core.wording import count

_CHECK, _RELINK = "check files", "relink"
_CHECK_EVERY_SECONDS = 15
_QUICK_SECONDS = 0.5
_MOST_HELD_SHOWN = 10


def check_files(project: Project) -> None:
    """Look for changes in the background when the screen opens, and now and then after."""
    due = time.monotonic() > st.session_state.get("next_file_check", 0)
    if due and project.recordings and not is_busy(project):
        project.jobs.start(_CHECK, project.catalog.refresh).wait(_QUICK_SECONDS)
    job = project.jobs.get(_CHECK)
    if due or (job and job.running):
        st.session_state["next_file_check"] = time.monotonic() + _CHECK_EVERY_SECONDS
    if not job_progress(job, _CHECK) and job and job.state == "done":
        st.session_state["next_file_check"] = time.monotonic() + _CHECK_EVERY_SECONDS
        project.jobs.forget(_CHECK)
        if job.result.updated:
            changed = [plain(name) for name in job.result.updated]
            show_lines(st.info, "These files had changed, and were read again", changed)
        if job.result.problems:
            faults = [plain(problem) for problem in job.result.problems]
            show_lines(st.error, "These files have changed, and cannot be read", faults)


def show_troubles(project: Project) -> None:
    job = project.jobs.get(_RELINK)
    if job_progress(job, _RELINK):
        return
    if job and job.state == "done":
        project.jobs.forget(_RELINK)
        box = st.success if job.result.updated else st.warning
        box(f"Found {count(len(job.result.updated), 'recording')} in that folder.")
    if not (troubles := project.catalog.troubles):
        return
    lines = [f"**{plain(name)}**: {plain(trouble)}" for name, trouble in troubles.items()]
    show_lines(st.warning, f"{count(len(lines), 'recording')} cannot be opened", lines)
    with st.form("relink", border=False):
        text = st.text_input("Folder that they are in now", key="relink_folder")
        with st.container(horizontal=True):
            pressed = st.form_submit_button("Relink", type="primary")
            browse_button("relink_folder")
        st.caption("A recording is only linked to a file with the same contents. No label is lost.")
    if pressed:
        try:
            (folder,) = existing([typed_path(text)])
        except DugongError as error:
            st.error(plain(error))
            return
        project.jobs.start(_RELINK, lambda progress: project.catalog.relink(folder, progress))
        st.rerun()


def show_held_labels(project: Project) -> None:
    held = {each.recording: each for each in project.catalog.held_labels()}
    for name, each in list(held.items())[:_MOST_HELD_SHOWN]:
        now = project.recording(name)
        with st.container(border=True):
            st.markdown(
                f":orange[**Your labels on {plain(name)} were set aside**] because its frames "
                f"changed. It had {count(each.frames, 'frame')} ({duration_text(each.duration)}), "
                f"and now has {now.frames:,} ({duration_text(now.duration)})."
            )
            with st.container(horizontal=True):
                st.button(
                    "Put them back at the same times",
                    key=f"restore_{now.id}",
                    on_click=_restore,
                    args=(project, name),
                )
                st.popover("Delete them").button(
                    "Yes, delete these labels for good",
                    key=f"discard_{now.id}",
                    on_click=project.catalog.discard_labels,
                    args=(name,),
                )


def _restore(project: Project, name: str) -> None:
    beyond = project.catalog.restore_labels(name)
    late = (
        f" {count(beyond, 'label')} reached past the new end, so a copy is kept." if beyond else ""
    )
    st.toast(f"The labels are back.{late}")
