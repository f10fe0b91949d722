"""The Evaluate screen: how good the labels are, beside the baselines."""

import streamlit as st

from dugong_core.evaluation import summary
from dugong_core.web.evaluate import (
    SPLIT_SAVED,
    by_column,
    chosen_truth,
    curves,
    learning_curve,
    mistakes,
    no_test_labels,
    report,
    scores,
    show_split,
    threshold,
)
from dugong_core.web.needs import need_votes
from dugong_core.web.session import current_project
from dugong_core.web.widgets import derived, plain

project = current_project()
evaluation = project.evaluation
top = st.container(horizontal=True, vertical_alignment="center", gap="large")
top.title("Evaluate", anchor=False, width="content")
need_votes(project, sources=not (project.expert.marks or project.training.trained))

if not (truths := evaluation.truths):
    no_test_labels(project)
    st.stop()
with top:
    truth = chosen_truth(truths)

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
scope = plain(summary.scope(comparison))
titles = ["Scores", "Learning curve", "Mistakes", "Threshold", "Subgroups", "Dev and test patients"]
# The tabs are gone while a new split is scored, and come back on the one that saved it.
split_was_saved = st.session_state.get(SPLIT_SAVED) == project.expert.revision
asked = "Learning curve" if st.query_params.get("view") == "curve" else None
tabs = st.tabs([*titles, "Report"], default=titles[-1] if split_was_saved else asked)
with tabs[0]:
    st.caption(scope)
    scores(comparison, level)
    curves(comparison, level)
with tabs[2]:
    st.caption(scope)
    mistakes(project, comparison, level)
with tabs[4]:
    st.caption(scope)
    columns = by_column(comparison, level)
with tabs[5]:
    show_split(project)
# These come last, since they wait for the dev patients to be left out.
with tabs[1]:
    is_ready = learning_curve(project, comparison, level)
with tabs[3]:
    suggestion = threshold(project, level, truth) if is_ready or truth else None
    if not (is_ready or truth):
        st.info("A threshold is chosen on left-out dev patients. See *Learning curve* for those.")
with tabs[6]:
    report(project, truth, suggestion, columns)
