"""Adding recordings, and seeing what the project holds."""

from importlib import import_module

import streamlit as st

from dugong_core.warm_up import RUNNING, TABLES, start_workers
from dugong_core.web.recordings import adding, listing, sensors, upkeep
from dugong_core.web.recordings.upkeep import ask_about_patients, metadata_tables
from dugong_core.web.session import current_project

project = current_project()
start_workers((*RUNNING, TABLES))
heading = st.container(horizontal=True, vertical_alignment="bottom")
adding.add_panel(project)

with st.container():
    adding.show_outcome(project)
    upkeep.check_files(project)
    upkeep.show_troubles(project)
    upkeep.show_held_labels(project)
    ask_about_patients(project)

recordings, groups = project.recordings, sensors.sensor_groups(project)
heading.title("Recordings", anchor=False, width="content")
if recordings:
    heading.caption(listing.overview(recordings))
    heading.page_link(
        "pages/sources.py", label="Next: write sources", icon=":material/arrow_forward:"
    )

if not recordings and not groups:
    st.markdown(
        "Dugong reads **video** (MP4, MOV, AVI and most others), **DICOM**, **NIfTI**, numbered "
        "**images**, **sensor** tables and EDF, and **notes** in plain text. Transcripts and a "
        "table of reports in the same folder are picked up too."
    )
    import_module(TABLES)  # While the user looks for a folder.
    st.stop()

views = ["List", "Metadata table", *(["Sensor columns"] if groups else [])]
first = views[-1] if groups and adding.last_outcome(project) else views[0]
tabs = st.tabs(views, default=first, key=f"view_{first}", on_change="rerun")
with tabs[0]:
    if tabs[0].open:
        listing.recording_list(project)
with tabs[1]:
    if tabs[1].open:
        metadata_tables(project)
if groups and tabs[2].open:
    with tabs[2]:
        sensors.sensor_preview(project, groups)
