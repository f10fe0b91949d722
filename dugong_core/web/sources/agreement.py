"""The Agreement view: how the sources relate, and how the label model treats that."""

import html
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from dugong_core.label_model.report import DependentPair
from dugong_core.project import Project
from dugong_core.web.sources.inputs import bind_button, bind_choice, bind_widget
from dugong_core.web.widgets import plain

MOST_LISTED = 12
MOST_LABELLED = 14
DECLARED, LEARNED = "#1a93a8", "#e8710a"
_QUIET = {"displayModeBar": False}
_ESTIMATORS = {"moments": "Method of moments", "sgd": "Gradient descent"}


def show_agreement(project: Project) -> None:
    names = project.votes().names
    left, right = st.columns(2, gap="large")
    picture = left.container()
    with left:
        _model_settings(project)
    if len(names) < 2:
        picture.info("Agreement needs at least two working sources that are switched on.")
        return
    pairs = project.labelling.label_model().dependencies_
    with picture:
        st.markdown("**How often two sources agree, where both vote**")
        st.plotly_chart(
            agreement_map(names, project.labelling.source_report().agreement), config=_QUIET
        )
    with right:
        st.markdown("**Sources that err together**")
        st.plotly_chart(dependency_graph(names, pairs), config=_QUIET)
        st.caption(
            "They make the same mistakes, so their agreement counts for less. Dashed links were "
            "found in the votes. Accept one, and the two are no longer used to check each other."
        )
        _pairs(project, names, pairs)


def agreement_map(names: Sequence[str], agreement: np.ndarray) -> go.Figure:
    labels = [html.escape(name) for name in names]
    shown = np.where(np.eye(len(names), dtype=bool), np.nan, agreement)
    text = [["" if np.isnan(share) else f"{share:.0%}" for share in row] for row in shown]
    heatmap = go.Heatmap(
        z=shown,
        x=labels,
        y=labels,
        text=text,
        texttemplate="%{text}" if len(names) <= MOST_LABELLED else "",
        hovertemplate="%{y} and %{x}: %{text}<extra></extra>",
        hoverongaps=False,
        colorscale=[(0, LEARNED), (0.5, "#eef1f2"), (1, "#0b7285")],
        zmin=0,
        zmax=1,
        xgap=2,
        ygap=2,
        colorbar={"tickformat": ".0%", "thickness": 8},
    )
    axis = {"type": "category", "showgrid": False, "fixedrange": True}
    layout = {
        "xaxis": axis,
        "yaxis": {**axis, "autorange": "reversed"},
        "margin": dict.fromkeys("tblr", 4),
    }
    return go.Figure(heatmap, {**layout, "height": 470})


def dependency_graph(names: Sequence[str], pairs: Sequence[DependentPair]) -> go.Figure:
    """Draw the sources in a ring, with a line for each pair, as thick as it is strong."""
    angles = 2 * np.pi * (np.arange(len(names)) + 0.5) / len(names)
    x, y = np.sin(angles), np.cos(angles)
    figure = go.Figure()
    for declared, colour, dash in ((True, DECLARED, "solid"), (False, LEARNED, "dash")):
        for pair in (pair for pair in pairs if pair.declared == declared):
            ends = [names.index(pair.first), names.index(pair.second)]
            line = {"color": colour, "dash": dash, "width": 1 + 3 * abs(pair.strength)}
            figure.add_scatter(x=x[ends], y=y[ends], mode="lines", line=line)
    figure.add_scatter(
        x=x,
        y=y,
        mode="markers+text",
        text=[html.escape(name) for name in names],
        textposition=np.where(x < 0, "middle left", "middle right"),
        marker={"size": 11, "color": "#8d949b"},
    )
    hidden = {"visible": False, "fixedrange": True}
    return figure.update_layout(
        height=230,
        showlegend=False,
        hovermode=False,
        margin=dict.fromkeys("tblr", 4),
        xaxis={**hidden, "range": [-2.6, 2.6]},
        yaxis={**hidden, "range": [-1.15, 1.15]},
    )


def _pairs(project: Project, names: Sequence[str], pairs: Sequence[DependentPair]) -> None:
    declare = project.source_files.declare
    learned = [pair for pair in pairs if not pair.declared][:MOST_LISTED]
    with st.container(gap="xsmall"):
        for pair in [pair for pair in pairs if pair.declared] + learned:
            with st.container(horizontal=True, vertical_alignment="center"):
                names_of_pair = pair.first, pair.second
                how = f"errors correlate by {pair.strength:.2f}"
                st.markdown(
                    f"{plain(pair.first)} and {plain(pair.second)} :gray[· {how}]", width="stretch"
                )
                st.button(
                    "Remove" if pair.declared else "Accept",
                    **bind_button(
                        repr((*names_of_pair, pair.declared)),
                        declare,
                        *names_of_pair,
                        not pair.declared,
                    ),
                )

    def add() -> None:
        if len(pair := st.session_state["own_pair"]) == 2:
            declare(pair[0], pair[1], True)
        st.session_state["own_pair"] = []

    with st.container(horizontal=True):
        chosen = st.multiselect(
            "Two sources that err together",
            names,
            max_selections=2,
            placeholder="Add your own: choose two sources",
            label_visibility="collapsed",
            key="own_pair",
        )
        st.button("Link them", disabled=len(chosen) != 2, on_click=add)


def _model_settings(project: Project) -> None:
    settings, update = project.settings, project.update_settings
    with st.expander("Label model settings"):
        st.caption("These reproduce the paper's variants. The defaults suit most work.")
        estimator = bind_choice(
            "estimator", list(_ESTIMATORS), settings.estimator, lambda name: update(estimator=name)
        )
        st.radio("Estimator", format_func=_ESTIMATORS.get, horizontal=True, **estimator)
        shared = bind_widget(
            "shared", settings.share_parameters, lambda on: update(share_parameters=on)
        )
        st.checkbox("A source is as accurate at the start of a recording as at its end", **shared)
