"""The metadata tables: which rows met a recording, and which column names the patient."""

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.project import Project
from dugong_core.project.catalog import patients
from dugong_core.project.catalog.tables import describe
from dugong_core.project.recording_store import MetadataTable
from dugong_core.recordings.sorting import listed
from dugong_core.web.chooser import typed_path
from dugong_core.web.recordings.adding import show_lines
from dugong_core.web.widgets import plain
from dugong_core.wording import count


def ask_about_patients(project: Project) -> None:
    """Ask whether recordings that share a doubtful id are of one patient, one id at a time."""
    for patient, names in list(patients.doubtful_ids(project).items())[:1]:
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
                    st.button(
                        text, f"{text}{patient}", on_click=patients.record_answer, args=arguments
                    )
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
    for patient, is_one in patients.answers(project).items():
        with st.container(horizontal=True, vertical_alignment="center"):
            meaning = "is one patient" if is_one else "is ignored"
            st.markdown(f"You said that the shared patient ID {plain(patient)} {meaning}.")
            arguments = project, patient, None
            st.button(
                "Ask me again", f"ask{patient}", on_click=patients.record_answer, args=arguments
            )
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
