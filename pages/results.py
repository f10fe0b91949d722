"""The Results screen: the figures for a paper, corrected for the model's mistakes."""

import streamlit as st

from dugong_core.web.needs import need_votes
from dugong_core.web.results import downloads, groups, overall, strips
from dugong_core.web.session import current_project
from dugong_core.web.widgets import derived, empty_state

project = current_project()
st.title("Results", anchor=False)
need_votes(project, sources=False)
if project.reporting.why_no_results:
    empty_state(
        "No results yet",
        "Results need labels: from a source that you write, or your own.",
        "sources",
        "Write a source",
    )

results = derived(project, "results", project.labelling.key, project.reporting.results)
if results is None:
    st.stop()

overall(results)
tabs = st.tabs(["Compare groups", "Recordings", "Tables and report"])
with tabs[0]:
    column = groups(project, results)
with tabs[1]:
    strips(project, results, column)
with tabs[2]:
    downloads(project, results, column)
