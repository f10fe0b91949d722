"""Saying whose the recordings are: by a pattern in their names, or by answering about an id."""

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.project import Project
from dugong_core.project.catalog import patterns
from dugong_core.project.catalog.metadata import answers, doubtful_ids, record_answer
from dugong_core.recordings.loading import listed
from dugong_core.web.recordings.adding import show_lines, start_adding
from dugong_core.web.widgets import plain
from dugong_core.wording import count

_DECLINED = "declined the suggested pattern"
_MOST_ROWS = 500


def pattern_on_offer(project: Project) -> str:
    """Return the suggested pattern while no recording has a patient and it is not declined."""
    contents = project.catalog.contents
    if any(each.patient for each in contents.recordings) or project.drafts.get(_DECLINED):
        return ""
    pattern = patterns.suggestion(contents)
    return pattern if pattern and patterns.preview(contents, pattern).found else ""


def offer_pattern(project: Project) -> None:
    if not (pattern := pattern_on_offer(project)):
        return
    seen = patterns.preview(project.catalog.contents, pattern)
    name, fields = next(iter(seen.found.items()))
    with st.container(border=True, horizontal=True, vertical_alignment="center", wrap=False):
        st.markdown(
            f":orange[**Are the patients in the names?**] They seem to hold "
            f"{count(seen.patients, 'patient')}: {plain(name)} would be patient "
            f"**{plain(fields.patient)}**. To adjust this, see *Patients* below.",
            width="stretch",
        )
        st.button("Yes, group them so", type="primary", on_click=_use, args=(project, pattern))
        st.button("No", on_click=project.drafts.put, args=(_DECLINED, True))


def pattern_editor(project: Project) -> None:
    contents = project.catalog.contents
    editor, shown = st.columns([2, 3], gap="large")
    with editor:
        first = patterns.suggestion(contents) or next(reversed(contents.patterns), "")
        pattern = st.text_input(
            "Where the patient is in each name",
            first,
            key=f"pattern_{contents.patterns}",
            placeholder="patient_{patient}_{view}",
            live=True,
        ).strip()
        st.caption(
            "Copy a name, and put `{patient}` in place of the id. Other fields, such as `{view}`, "
            "become columns. `*` skips some text, and `{patient}/*` takes the folder."
        )
        try:
            seen = patterns.preview(contents, pattern) if pattern else None
        except DugongError as error:
            st.error(plain(error))
            seen = None
        if seen:
            names = len(seen.found) + len(seen.unmatched)
            st.markdown(
                f"**{count(seen.patients, 'patient')}** in {len(seen.found):,} of "
                f"{count(names, 'name')}."
            )
            if seen.caution:
                st.warning(plain(seen.caution))
        if pattern not in contents.patterns:
            usable = bool(seen and seen.found)
            arguments = project, pattern
            st.button(
                "Use this pattern",
                type="primary",
                disabled=not usable,
                on_click=_use,
                args=arguments,
            )
        _choices_made(project)
    if seen:
        with shown:
            _preview(seen)


def _use(project: Project, pattern: str) -> None:
    start_adding(project, [], patient_from_name=pattern)


def _preview(seen: patterns.NamePreview) -> None:
    if seen.unmatched:
        title = f"{count(len(seen.unmatched), 'name')} not matched"
        show_lines(st.warning, title, [plain(name) for name in seen.unmatched])
    rows = [
        {**fields.others, "Name": name, "Patient": fields.patient}
        for name, fields in list(seen.found.items())[:_MOST_ROWS]
    ]
    if rows:
        order = list(dict.fromkeys(["Name", "Patient", *rows[0]]))
        st.dataframe(
            rows, hide_index=True, column_order=order, height=min(35 * len(rows) + 38, 318)
        )


def _choices_made(project: Project) -> None:
    for pattern in project.catalog.contents.patterns:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"In use, also for new files: **{plain(pattern)}**")
            drop = patterns.drop_pattern
            st.button("Stop using it", f"drop{pattern}", on_click=drop, args=(project, pattern))
    for patient, is_one in answers(project).items():
        with st.container(horizontal=True, vertical_alignment="center"):
            meaning = "is one patient" if is_one else "is ignored"
            st.markdown(f"You said that the shared patient ID {plain(patient)} {meaning}.")
            arguments = project, patient, None
            st.button("Ask me again", f"ask{patient}", on_click=record_answer, args=arguments)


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
                "pattern or a table says whose it is."
            )
