"""The Evaluate screen: how good the labels are, beside the baselines."""

import streamlit as st

from dugong_core.evaluation import summary
from dugong_core.web.evaluate import (
    by_column,
    curves,
    mistakes,
    no_test_labels,
    report,
    scores,
    show_split,
    threshold,
)
from dugong_core.web.needs import need_votes
from dugong_core.web.session import current_project
from dugong_core.web.widgets import derived

project = current_project()
evaluation = project.evaluation
top = st.container(horizontal=True, vertical_alignment="center", gap="large")
top.title("Evaluate", anchor=False, width="content")
need_votes(project, sources=not project.training.trained)

truth = evaluation.simulated_truth
if truth and not evaluation.why_no_test_labels and top.toggle("Score against my own labels"):
    truth = None
if not truth and evaluation.why_no_test_labels:
    no_test_labels(project)
    st.stop()

comparison = derived(
    project, "evaluate", evaluation.key(truth), lambda bar: evaluation.evaluate(truth, progress=bar)
)
if comparison is None:
    st.stop()

level = top.segmented_control(
    "Score",
    list(comparison.levels),
    default=comparison.main_level,
    required=True,
    format_func=str.capitalize,
    label_visibility="collapsed",
)
st.caption(summary.scope(comparison))
tabs = st.tabs(["Scores", "Mistakes", "Threshold", "Subgroups", "Dev and test patients", "Report"])
with tabs[0]:
    scores(comparison, level)
    curves(comparison, level)
with tabs[1]:
    mistakes(comparison)
with tabs[2]:
    suggestion = threshold(project, level, truth)
with tabs[3]:
    columns = by_column(comparison, level)
with tabs[4]:
    show_split(project)
with tabs[5]:
    report(project, truth, suggestion, columns)
