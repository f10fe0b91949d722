"""The run in progress, and the model that it leaves."""

from collections.abc import Sequence

import plotly.graph_objects as go
import streamlit as st

from dugong_core.end_model import Round
from dugong_core.project import Project
from dugong_core.project.training import Trained
from dugong_core.recordings.recording import duration_text
from dugong_core.web.widgets import download_link, job_progress
from dugong_core.wording import count

REVIEW_JOB = "predict_project"
CURVE_SECONDS = 1.5


@st.fragment(run_every=CURVE_SECONDS)
def live_curves(project: Project) -> None:
    if curves := project.training.curves:
        _show_curves(curves)
    st.caption("You can leave this screen, or close the tab. After Cancel, training can resume.")


def show_model(project: Project, trained: Trained) -> None:
    training = project.training
    took = duration_text(sum(finished.seconds for finished in trained.history))
    if training.is_stale:
        st.warning("**This model is older than the labels.** Train again to bring it up to date.")
    else:
        learned = count(len(trained.recordings), "recording")
        whole = " It answers once for each recording." * (trained.settings.loss == "recordings")
        st.success(f"**The model is ready.** It learned from {learned} in {took}.{whole}")
    _show_curves(trained.history, trained.kept_round)
    with st.container(horizontal=True, vertical_alignment="center"):
        download_link("Download the model", training.model_path, f"{project.name}.dugong")
        _offer_review(project)
        st.page_link("pages/evaluate.py", label="Is it right?", icon=":material/arrow_forward:")
    job_progress(project.jobs.get(REVIEW_JOB), REVIEW_JOB)


def _offer_review(project: Project) -> None:
    training = project.training
    waiting, total = training.unanswered(), len(training.usable())
    if len(waiting) < total:
        st.page_link("pages/review.py", label="See it in Review", icon=":material/arrow_forward:")
    which = (
        "the project's own recordings"
        if len(waiting) == total
        else f"the {count(len(waiting), 'recording')} that it has not answered for"
    )
    if waiting and st.button("Add its answers to Review", help=f"Runs it on {which}."):
        project.jobs.start(REVIEW_JOB, lambda progress: len(training.predict(waiting, progress)))


def _show_curves(history: Sequence[Round], kept: int | None = None) -> None:
    numbers = [finished.number for finished in history]
    figure = go.Figure()
    losses = [finished.loss for finished in history]
    figure.add_scatter(x=numbers, y=losses, name="Patients it learns from", line_color="#1a93a8")
    if history[0].held_out_loss is not None:
        held_out = [finished.held_out_loss for finished in history]
        figure.add_scatter(x=numbers, y=held_out, name="Patients kept aside", line_color="#e8590c")
        if kept:
            figure.add_vline(kept, line={"dash": "dot", "color": "gray"}, annotation_text="kept")
    figure.update_traces(mode="lines+markers", hovertemplate="%{y:.3f}")
    figure.update_layout(
        height=230,
        margin={"l": 0, "r": 0, "t": 30, "b": 0},
        showlegend=True,
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        xaxis={"title": "Round of training", "range": [0.5, history[0].planned + 1]},
        yaxis={"title": "Error (lower is better)", "rangemode": "tozero"},
    )
    st.plotly_chart(figure, key="curves", config={"displayModeBar": False})
