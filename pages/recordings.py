"""Adding recordings, and seeing what the project holds."""

from functools import partial
from importlib import import_module

import streamlit as st

from dugong_core.warm_up import RUNNING, TABLES, start_workers
from dugong_core.web.recordings import adding, listing, patients, sensors, tables, upkeep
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
    patients.ask_about_patients(project)
    if not adding.is_busy(project):
        patients.offer_pattern(project)

recordings, groups = project.recordings, sensors.sensor_groups(project)
heading.title("Recordings", anchor=False, width="content")
if recordings:
    heading.caption(listing.overview(recordings))
    heading.page_link(
        "pages/sources.py", label="Next: write rules", icon=":material/arrow_forward:"
    )

if not recordings and not groups and not project.catalog.contents.tables:
    st.markdown(
        "Dugong reads **video** (MP4, MOV, AVI and most others), **DICOM**, **NIfTI**, numbered "
        "**images**, **sensor** tables and EDF, and **notes** in plain text. Transcripts and "
        "tables of reports or patients in the same folder are picked up too."
    )
    import_module(TABLES)  # While the user looks for a folder.
    st.stop()

views = {
    "List": listing.recording_list if recordings else None,
    "Patients": patients.pattern_editor if recordings else None,
    "Metadata table": tables.metadata_tables,
    "Columns": tables.column_roles if project.catalog.columns() else None,
    "Sensor columns": partial(sensors.sensor_preview, groups=groups) if groups else None,
}
shown = {title: view for title, view in views.items() if view}
is_asking = groups and (adding.last_outcome(project) or not recordings)
first = "Sensor columns" if is_asking else next(iter(shown))
tabs = st.tabs(list(shown), default=first, key=f"view_{first}", on_change="rerun")
for tab, view in zip(tabs, shown.values(), strict=True):
    if tab.open:
        with tab:
            view(project)
