"""The Project screen: where the work stands, what to do next, and other projects."""

import streamlit as st

from dugong_core.web import standing
from dugong_core.web.chooser import choose_project
from dugong_core.web.project_settings import show_settings
from dugong_core.web.session import current_project
from dugong_core.web.widgets import plain
from dugong_core.wording import count

project = current_project()

st.title(plain(project.name), anchor=False)
if project.settings.description:
    st.markdown(plain(project.settings.description))

top = st.container(key="standing")
top.empty()  # A container with nothing in it would take no room.
standing.show_stages(project)

readers, disputed = len(project.readers.names), len(project.expert.disagreements())
label = f"{readers} readers: assignments and agreement" if readers > 1 else "Add a second reader"
label += f" ({count(disputed, 'open disagreement')})" * bool(disputed)
st.page_link("pages/readers.py", label=f":small[{label}]", icon=":material/group:")

left, right = st.columns([3, 2], gap="large")
with left:
    choose_project()
with right:
    show_settings(project)

# The top is filled last, so that the rest can be used meanwhile.
with top, st.spinner("Working out the labels"):
    standing.show_standing(project)
