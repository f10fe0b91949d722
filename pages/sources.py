"""Sources: write rules, try them on the recordings, and see how they compare."""

import streamlit as st

from dugong_core.web.needs import need_recordings
from dugong_core.web.session import current_project
from dugong_core.web.sources import header, workbench
from dugong_core.web.sources.agreement import show_agreement
from dugong_core.web.sources.history import show_history
from dugong_core.web.sources.inputs import show_notices, take_input
from dugong_core.web.sources.overview import show_overview
from dugong_core.web.sources.state import current_screen

project = current_project()
need_recordings(project)
screen = current_screen(project)
take_input()
header.follow_address(screen)
loaded, fresh = header.show_header(screen)
file, clashes = workbench.file_to_edit(screen) if screen.view == "Edit" else (None, False)

with st.container(key=f"sources_{screen.view.lower()}"):
    if file:
        workbench.show_workbench(screen, file, clashes=clashes, loaded=loaded, fresh=fresh)
    elif screen.view == "History":
        show_history(screen, fresh)
    elif not loaded:
        st.caption("If a file never finishes loading, mend it under Edit.")
    elif not (screen.defined.sources or screen.defined.errors):
        header.show_first_steps(screen)
    elif screen.view == "Overview":
        show_overview(screen, fresh)
    elif fresh:
        show_agreement(project)

header.keep_address(screen)
show_notices()
if screen.dialog:
    screen.dialog()
