"""The list of recordings, and one recording's details."""

import html
from collections.abc import Sequence
from typing import Any

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.project import Project
from dugong_core.project.recording_store import Role
from dugong_core.recordings import CompanionFile, ReadOptions, Recording, channel_titles
from dugong_core.recordings.probe import FILE_FORMATS
from dugong_core.recordings.recording import duration_text
from dugong_core.web.folders import typed_path
from dugong_core.web.recordings.adding import drop_old_news, start_adding
from dugong_core.web.routes import thumbnail_url
from dugong_core.web.widgets import plain, review_url
from dugong_core.wording import count

_MOST_METADATA_COLUMNS = 30


def overview(recordings: Sequence[Recording]) -> str:
    parts = [count(len(recordings), "recording")]
    if patients := {each.patient for each in recordings} - {""}:
        parts.append(count(len(patients), "patient"))
    if seconds := sum(each.duration for each in recordings if each.kind != "note"):
        parts.append(duration_text(seconds))
    return " · ".join([*parts, count(sum(each.frames for each in recordings), "frame")])


def recording_list(project: Project) -> None:
    table, details = st.columns([5, 2], gap="medium")
    with table:
        words = st.text_input(
            "Search",
            placeholder="Search by name, patient or metadata",
            label_visibility="collapsed",
        ).casefold()
        shown = [each for each in project.recordings if not words or words in _searched(each)]
        if not shown:
            st.info("No recording matches that.")
            return
        event = st.dataframe(
            _columns(shown),
            hide_index=True,
            height=min(35 * len(shown) + 38, 388),
            on_select="rerun",
            selection_mode="multi-row",
            key=f"list_{hash(tuple(each.name for each in shown))}",
            placeholder="",
            column_config={
                "Recording": st.column_config.TextColumn(pinned=True),
                "Seconds": st.column_config.NumberColumn(format="%.1f"),
                "Frames a second": st.column_config.NumberColumn(format="%.1f"),
            },
        )
    chosen = [shown[row] for row in event["selection"]["rows"]]
    with details:
        if len(chosen) <= 1:
            _details(project, (chosen or shown)[0])
        if not chosen:
            st.caption("Tick a row to see that recording here, or to remove it.")
            return
        with st.popover(f"Remove {count(len(chosen), 'recording')}", icon=":material/delete:"):
            st.markdown("The files are not deleted. Your labels come back if you add them again.")
            ids = {each.id for each in chosen}
            st.button("Remove from the project", on_click=_remove, args=(project, ids))


def _remove(project: Project, ids: set[str]) -> None:
    """Remove the recordings that are still there, which after a double click is none."""
    project.catalog.remove(each.id for each in project.recordings if each.id in ids)
    drop_old_news(project)


def _searched(recording: Recording) -> str:
    values = map(str, recording.metadata.values())
    return " ".join([recording.name, recording.patient, *values]).casefold()


def _columns(recordings: Sequence[Recording]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {
        "Recording": [each.name for each in recordings],
        "Patient": [each.patient for each in recordings],
        "Kind": [FILE_FORMATS[each.file_format].title for each in recordings],
        "Seconds": [None if each.kind == "note" else each.duration for each in recordings],
        "Frames": [each.frames for each in recordings],
        "Frames a second": [None if r.kind == "note" else r.frame_rate for r in recordings],
        "Transcript": [each.transcript and each.transcript.path.name for each in recordings],
        "Sensor": [
            each.companion_sensor and each.companion_sensor.path.name for each in recordings
        ],
    }
    rows = [dict(each.metadata.items()) for each in recordings]
    headings = dict.fromkeys(heading for row in rows for heading in row)
    for heading in list(headings)[:_MOST_METADATA_COLUMNS]:
        values = [row.get(heading) for row in rows]
        if any(isinstance(value, str) for value in values):
            values = ["" if value is None else str(value) for value in values]
        if values not in (columns["Recording"], columns["Patient"]):
            columns[f"{heading} " if heading in columns else heading] = values
    return {h: own for h, own in columns.items() if any(v not in (None, "") for v in own)}


def _details(project: Project, recording: Recording) -> None:
    st.markdown(f"**{plain(recording.name)}**", help=plain(recording.paths[0]))
    if recording.kind == "video" and recording.name not in project.catalog.troubles:
        st.html(
            f'<a href="{html.escape(review_url(recording.name))}" target="_self">'
            f'<img src="{thumbnail_url(project, recording)}" alt="A frame of the recording" '
            'style="max-width: 100%; max-height: 190px; border-radius: 0.4rem"></a>'
        )
        st.caption(f"{recording.width} × {recording.height} pixels")
    if recording.channels:
        st.caption(f"Channels: {plain(', '.join(channel_titles(recording)))}")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.page_link(
            "pages/review.py",
            label="Review",
            icon=":material/play_circle:",
            query_params={"recording": recording.name},
        )
        if recording.kind != "note":
            with st.popover("Transcript, sensor"):
                _companion_files(project, recording)
        if recording.frames > 1 and {"frame_rate", "seconds"} & recording.options.keys():
            with st.popover("Frame rate"), st.form(f"rate_{recording.id}", border=False):
                rate = st.number_input("Frames a second", 1e-4, value=recording.frame_rate)
                if st.form_submit_button("Read it again at this rate"):
                    start_adding(project, recording.paths, options=ReadOptions(frame_rate=rate))
                    st.rerun()


def _companion_files(project: Project, recording: Recording) -> None:
    st.caption("A transcript or sensor file with the recording's own name is found by itself.")
    companions: dict[Role, CompanionFile | None] = {
        "transcript": recording.transcript,
        "sensor": recording.companion_sensor,
    }
    for role, companion in companions.items():
        with st.form(f"{role}_{recording.id}_{companion and companion.checksum}"):
            text = st.text_input(
                f"Path of its {role} file", str(companion.path) if companion else ""
            )
            with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
                offset = st.number_input(
                    "It starts this many seconds in",
                    value=companion.offset if companion else 0.0,
                    step=0.1,
                )
                pressed = st.form_submit_button("Save")
            if not pressed:
                continue
            try:
                if not text.strip():
                    project.catalog.detach_beside(recording.name, role)
                    st.rerun()
                report = project.catalog.attach_beside(
                    recording.name, typed_path(text), offset=offset
                )
            except DugongError as error:
                st.error(plain(error))
                continue
            if not report.problems:
                st.rerun()
            st.error(plain(report.problems[0].message))
