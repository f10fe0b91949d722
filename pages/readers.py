"""The Readers screen: who labels, what each has been asked to read, and how well they agree."""

import streamlit as st

from dugong_core.web import readers_screen as parts
from dugong_core.web.needs import need_recordings
from dugong_core.web.session import current_project

project = current_project()
st.title("Readers", anchor=False)
need_recordings(project)

left, right = st.columns([2, 3], gap="large")
with left:
    parts.show_readers(project)
    parts.show_assignments(project)
with right:
    parts.show_disagreements(project)
    parts.show_agreement(project)
