"""The Project screen: where the work stands, what to do next, and other projects."""

import streamlit as st

from dugong_core.web import home
from dugong_core.web.chooser import choose_project
from dugong_core.web.session import current_project
from dugong_core.web.widgets import plain
from dugong_core.wording import count

project = current_project()

st.title(plain(project.name), anchor=False)
if project.settings.description:
    st.markdown(plain(project.settings.description))

home.show_standing(project)

readers, disputed = len(project.readers.names), len(project.expert.disagreements())
label = f"{readers} readers: assignments and agreement" if readers > 1 else "Add a second reader"
label += f" ({count(disputed, 'open disagreement')})" * bool(disputed)
st.page_link("pages/readers.py", label=f":small[{label}]", icon=":material/group:")

left, right = st.columns([3, 2], gap="large")
with left:
    choose_project()
with right:
    home.show_settings(project)
