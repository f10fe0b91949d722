"""Seeing and changing which labelled patients are held out."""

import streamlit as st

from dugong_core.project import Project
from dugong_core.project.split import Side
from dugong_core.web.widgets import plain
from dugong_core.wording import count


def show_split(project: Project) -> None:
    patients = project.evaluation.patients()
    if not patients:
        st.info("No patient has expert labels yet. One in three who get some is held out.")
        return
    tests = sum(patient.side == "test" for patient in patients)
    st.markdown(
        f"**{count(len(patients) - tests, 'dev patient')}**, whose labels help to fit the label "
        f"model, to suggest thresholds and to train, and **{count(tests, 'test patient')}**, who "
        "only score. Settle this early: moving patients after seeing scores flatters them."
    )
    rows = [
        {
            "Patient": patient.patient,
            "Side": patient.side,
            "Labelled recordings": patient.recordings,
            "Seconds reviewed": round(patient.reviewed_seconds, 1),
            "Finding": "yes" if patient.has_finding else "no",
        }
        for patient in patients
    ]
    listed, editor = st.columns([3, 2], gap="large")
    listed.dataframe(rows, hide_index=True)
    sides = project.split.sides
    chosen = editor.multiselect(
        "Test patients",
        list(sides),
        [patient for patient, side in sides.items() if side == "test"],
        key=f"split_{project.expert.revision}",
    )
    wanted: dict[str, Side] = {each: "test" if each in chosen else "dev" for each in sides}
    moved = {patient: side for patient, side in wanted.items() if side != sides[patient]}
    if editor.button("Save the split", disabled=not moved):
        project.split.assign(moved)
        st.rerun()


def no_test_labels(project: Project) -> None:
    """Say what scoring needs, and offer the two ways to supply it."""
    with st.container(border=True, horizontal_alignment="center", key="empty_state"):
        st.subheader("No test labels yet", anchor=False, width="content")
        st.markdown(plain(project.evaluation.why_no_test_labels))
        st.page_link("pages/review.py", label="Label some frames", icon=":material/arrow_forward:")
        st.page_link(
            "pages/export.py",
            label="Import labels that you already have",
            icon=":material/arrow_forward:",
            query_params={"view": "import"},
        )
    if project.split.sides:
        show_split(project)
