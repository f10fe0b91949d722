"""The recordings screen."""

import streamlit as st

from dugong_core.web.needs import need_recordings
from dugong_core.web.session import current_project

st.title("recordings")
need_recordings(current_project())
