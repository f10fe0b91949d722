"""Looking after what was added: lost and changed files, held labels, and metadata tables."""

import time

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.project import Project
from dugong_core.project.catalog.metadata import answers, describe, doubtful_ids, record_answer
from dugong_core.project.recording_store import MetadataTable
from dugong_core.recordings.finding import existing
from dugong_core.recordings.loading import listed
from dugong_core.recordings.recording import duration_text
from dugong_core.web.chooser import typed_path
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
        with st.container(horizontal=True, vertical_alignment="bottom"):
            text = st.text_input("Folder that they are in now")
            pressed = st.form_submit_button("Relink", type="primary")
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


def ask_about_patients(project: Project) -> None:
    """Ask whether recordings that share a doubtful id are of one patient, one id at a time."""
    for patient, names in list(doubtful_ids(project).items())[:1]:
        with st.container(border=True):
            st.markdown(
                f":orange[**Are these {count(len(names), 'recording')} all of one patient?**] "
                f"{plain(listed(names))} have the same patient ID, but anonymising often gives "
                "everyone the same one. Labels are tested on patients that they were not learned "
                "from, so it matters."
            )
            with st.container(horizontal=True):
                for text, is_one in (("No, ignore that ID", False), ("Yes, one patient", True)):
                    arguments = project, patient, is_one
                    st.button(text, f"{text}{patient}", on_click=record_answer, args=arguments)
            st.caption(
                "With No, each recording counts as a patient of its own, until a "
                "metadata table says whose it is."
            )


def metadata_tables(project: Project) -> None:
    st.markdown(
        "A table with **one row a recording** and a column of file names gives your sources "
        "reports, diagnoses or ages to work from. One in an added folder is found by itself."
    )
    for table in project.catalog.contents.tables:
        with st.container(border=True):
            _table(project, table)
    for patient, is_one in answers(project).items():
        with st.container(horizontal=True, vertical_alignment="center"):
            meaning = "is one patient" if is_one else "is ignored"
            st.markdown(f"You said that the shared patient ID {plain(patient)} {meaning}.")
            arguments = project, patient, None
            st.button("Ask me again", f"ask{patient}", on_click=record_answer, args=arguments)
    with st.form("attach_table", border=False, clear_on_submit=True):
        by_path, by_upload = st.columns(2)
        text = by_path.text_input("Path of a table (CSV or Excel)")
        upload = by_upload.file_uploader("Or upload a table", ["csv", "tsv", "txt", "xlsx"])
        if by_path.form_submit_button("Use this table"):
            try:
                catalog = project.catalog
                if not upload and not text.strip():
                    raise DugongError("Type the path of a table, or upload one.")
                catalog.attach_table(
                    catalog.store_upload(upload.name, upload) if upload else typed_path(text)
                )
            except DugongError as error:
                st.error(plain(error))
            else:
                st.rerun()


def _table(project: Project, table: MetadataTable) -> None:
    st.markdown(plain(describe(table)), help=plain(table.path))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        choices = ["", *table.columns]
        chosen = st.selectbox(
            "Column that names the patient",
            choices,
            choices.index(table.patient_column),
            format_func=lambda column: column or "None",
            help="A patient's recordings stay together when labels are split for testing.",
            key=f"patient_{table.path}_{table.patient_column}",
            width=300,
        )
        st.button(
            "Stop using this table",
            key=f"detach_{table.path}",
            on_click=project.catalog.detach_table,
            args=(table.path,),
        )
    if chosen != table.patient_column:
        try:
            project.catalog.attach_table(table.path, chosen)
        except DugongError as error:
            st.error(plain(error))
        else:
            st.rerun()
    if table.unmatched:
        title = f"{count(len(table.unmatched), 'row')} not used"
        show_lines(st.warning, title, [plain(row) for row in table.unmatched])
    if without := [each.name for each in project.recordings if each.name not in table.matches]:
        title = f"{count(len(without), 'recording')} with no row in it"
        show_lines(st.info, title, [plain(name) for name in without])
