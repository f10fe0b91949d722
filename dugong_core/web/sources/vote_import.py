"""Making sources from a table of other models' or readers' votes."""

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.web.export.imports import vote_form, vote_uploader
from dugong_core.web.sources.state import Screen, close_dialog
from dugong_core.web.widgets import plain


@st.dialog("Sources from a table of votes", width="medium", on_dismiss=close_dialog)
def import_dialog(screen: Screen) -> None:
    if screen.dialog is None:  # A second click came while the first was closing it.
        st.rerun()
    file = vote_uploader("sources_vote_table")
    try:
        names = vote_form(screen.project, file) if file else []
    except DugongError as error:
        st.error(plain(error))
        return
    if names:
        screen.open_source(names[0])
        screen.view, screen.dialog = "Overview" if names[1:] else "Edit", None
        st.rerun()
