"""The chart on which thresholds are dragged, and the controls that go with it."""

from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from dugong_core.authoring.signal_search import Cases
from dugong_core.sources.rules import Thresholds
from dugong_core.sources.rules.thresholds import resolution_of
from dugong_core.web.components import component
from dugong_core.web.sources.inputs import bind_component, bind_segments
from dugong_core.web.sources.rule_form import Form
from dugong_core.web.timeline.calls import thinned

BINS = 36
CURVE_BINS = 400


def threshold_chart(form: Form, cases: Cases, caption: str, curve: NDArray | None = None) -> None:
    """Show the chart.

    `curve` is the signal on the open recording, and `caption` says what `cases` are.
    """
    rule, project = form.rule, form.screen.project
    thresholds: Thresholds | None = rule.thresholds
    label = project.source_files.question().label_of(rule.finding)
    low, high = _range(cases.values, curve, thresholds)
    groups = {
        None: cases.values,
        0: cases.values[cases.truth == 0],
        label: cases.values[cases.truth == 1],
    }
    labelled = "; outlines are your labels" if (cases.truth >= 0).any() else ""
    advice = "Drag the lines." if thresholds else "Measuring others…"
    key = f"thresholds-{form.file.id}"
    component("builder/thresholds.js")(
        key=key,
        data={
            "curve": None if curve is None else _curve(form, curve),
            "range": [low, high],
            "histograms": [
                {"label": which, "shares": _histogram(values, low, high)}
                for which, values in groups.items()
                if len(values)
            ],
            "thresholds": thresholds and vars(thresholds),
            "decimals": resolution_of(np.array([low, high])),
            "label": label,
            "captions": [
                "" if curve is None else f"This recording. {advice}",
                caption + labelled,
            ],
        },
        **bind_component(key, "moved", form.while_open(lambda to: _move(form, to))),
    )
    _controls(form, thresholds, cases)


def _controls(form: Form, thresholds: Thresholds | None, cases: Cases) -> None:
    suggestion, shown = cases.suggestion(), thresholds or Thresholds(0, 0)
    if suggestion and shown.no is None:
        suggestion = suggestion.for_finding(form.rule.finding)

    def face(above: bool) -> None:
        if (now := form.rule.thresholds) and now.above != above:
            form.change(thresholds=now.flipped())

    def vote_no(on: bool) -> None:
        if now := form.rule.thresholds:
            form.change(thresholds=replace(now, no=now.yes if on else None))

    with st.container(horizontal=True, vertical_alignment="center"):
        st.segmented_control(
            "The finding has",
            format_func=lambda above: "High is yes" if above else "Low is yes",
            disabled=not thresholds,
            label_visibility="collapsed",
            **bind_segments(
                f"above {form.file.id}", [True, False], shown.above, form.while_open(face)
            ),
        )
        st.checkbox(
            "Also vote for no finding at all" if form.rule.finding else "Also vote no",
            disabled=not thresholds,
            help="Between the two lines, the source abstains.",
            width="stretch",
            **form.bind_widget("votes_no", shown.no is not None, vote_no),
        )
        st.button(
            "Suggest thresholds",
            disabled=suggestion is None,
            help="From your labels on dev patients: some with the finding, and some without.",
            **form.bind_button("suggest", lambda: form.change(thresholds=suggestion)),
        )


def _move(form: Form, to: dict[str, Any]) -> None:
    if thresholds := form.rule.thresholds:
        form.change(thresholds=thresholds.moved(to["yes"], to["no"]))


def _range(values: NDArray, curve: NDArray | None, thresholds: Thresholds | None) -> list[float]:
    """Return a range with all but the far tails, and with room for the thresholds."""
    parts = [values, np.empty(0) if curve is None else curve[np.isfinite(curve)]]
    ends = [end for part in parts if len(part) for end in np.quantile(part, [0.005, 0.995])]
    ends += (
        [end for end in (thresholds.yes, thresholds.no) if end is not None] if thresholds else []
    )
    low, high = min(ends, default=0), max(ends, default=1)
    margin = 0.06 * (high - low) or 0.5 * abs(high) or 1
    return [float(low - margin), float(high + margin)]


def _histogram(values: NDArray, low: float, high: float) -> list[float]:
    """Make bars that grow with the square root of their counts, so that a rare finding still shows.
    """
    counts = np.histogram(values.clip(low, high), BINS, (low, high))[0]
    return np.sqrt(counts / counts.max()).round(3).tolist()


def _curve(form: Form, curve: NDArray) -> dict[str, Any]:
    recording = form.screen.recording
    times, values = thinned(recording.times, curve, CURVE_BINS)
    shown = [value if np.isfinite(value) else None for value in values.tolist()]
    return {"times": times.tolist(), "values": shown, "duration": recording.duration}
