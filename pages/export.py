"""The Export screen: download the labels, or import labels and votes from other tools."""

import streamlit as st

from dugong_core.web import imports
from dugong_core.web.export import show_export
from dugong_core.web.needs import need_recordings
from dugong_core.web.session import current_project
from dugong_core.web.widgets import plain

VIEWS = {"export": "Export labels", "import": "Import expert labels", "votes": "Import votes"}

project = current_project()
with st.container(horizontal=True, vertical_alignment="center", gap="large"):
    st.title("Export", anchor=False, width="content")
    asked = st.query_params.get("view", "export")
    view = st.segmented_control(
        "View",
        VIEWS,
        default=asked if asked in VIEWS else "export",
        required=True,
        format_func=VIEWS.__getitem__,
        label_visibility="collapsed",
        key="export_view",
    )
if len(project.questions) > 1 and view != asked:  # The switch loads the address anew.
    st.query_params["view"] = view
need_recordings(project)
if view != "export" and len(project.questions) > 1:
    name = plain(project.settings.name)
    st.info(f"This imports into **{name}**. To fill another question, choose it at the top right.")

if view == "import":
    imports.import_labels(project)
elif view == "votes":
    imports.import_votes(project)
else:
    show_export(project)
