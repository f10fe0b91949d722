"""The rule in the open file, as the builder's widgets and its chart read and change it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from dugong_core.authoring import signal_search
from dugong_core.authoring.signal_search import Cases
from dugong_core.authoring.what_if import TrialResult
from dugong_core.recordings import Recording
from dugong_core.sources import signals
from dugong_core.sources.rules import Measure, SignalRule, Thresholds, from_python, to_python
from dugong_core.sources.rules.thresholds import resolution_of
from dugong_core.web.sources.inputs import (
    Arguments,
    Change,
    bind_button,
    bind_choice,
    bind_choices,
    bind_component,
    bind_segments,
    bind_widget,
)
from dugong_core.web.sources.state import OpenFile, Screen
from dugong_core.web.timeline import thinned
from dugong_core.web.widgets import component

BINS = 36
CURVE_BINS = 400


@dataclass(frozen=True)
class Form:
    """A form edits a rule through its file's text, so a rule is a draft like any other."""

    screen: Screen
    file: OpenFile

    @property
    def rule(self) -> Any:
        return from_python(self.file.text)

    def change(self, **changes: Any) -> None:
        self.file.replace(to_python(replace(self.rule, **changes)))

    def while_open(self, change: Callable[..., object]) -> Callable[..., object]:
        """Make `change` ignore input that arrives once the file is gone, or is another kind."""
        kind = type(self.rule)
        return lambda *entered: type(self.rule) is kind and change(*entered)

    def bind_widget(self, name: str, value: Any, change: Change, **read: Change) -> Arguments:
        return bind_widget(f"{name} {self.file.id}", value, self.while_open(change), **read)

    def bind_choice(
        self, name: str, options: Sequence[Any], value: Any, change: Change
    ) -> Arguments:
        return bind_choice(f"{name} {self.file.id}", options, value, self.while_open(change))

    def bind_choices(self, name: str, options: Sequence[Any], change: Change) -> Arguments:
        values = list(getattr(self.rule, name))
        return bind_choices(f"{name} {self.file.id}", options, values, self.while_open(change))

    def bind_button(self, name: str, action: Callable[[], object]) -> Arguments:
        return bind_button(f"{name} {self.file.id}", self.while_open(action))

    def field(self, name: str, shown: Any = None, **read: Change) -> Arguments:
        """Return the arguments for a field's widget. `read` turns what it shows into the field."""
        value = getattr(self.rule, name) if shown is None else shown
        return self.bind_widget(name, value, lambda new: self.change(**{name: new}), **read)

    def choice(self, name: str, options: Sequence[Any]) -> Arguments:
        """Bind a list or radio buttons to a field of the rule."""
        value = getattr(self.rule, name)
        return self.bind_choice(name, options, value, lambda new: self.change(**{name: new}))

    def change_measure(self, measure: Measure, *, same_scale: bool = False) -> None:
        """Change the measure.

        Thresholds are chosen afresh, unless they are the user's and still fit.
        """
        thresholds = self.rule.thresholds
        kept = same_scale and thresholds != self.screen.automatic
        self.change(measure=measure, thresholds=thresholds if kept else None)

    def name_and_finding(self) -> None:
        """Show the name and the finding, which every rule starts with."""

        def rename(name: str) -> None:
            self.change(name=name or self.rule.name)

        st.text_input("Name", **self.bind_widget("name", self.rule.name, rename, read=str.strip))
        findings = self.screen.project.settings.classes[1:]
        if len(findings) > 1 and hasattr(self.rule, "finding"):
            st.selectbox("Yes means", **self.choice("finding", findings))


def choose_thresholds(screen: Screen, file: OpenFile, outcome: TrialResult) -> bool:
    """Give first thresholds to a rule whose signal has just been measured. Says if it did."""
    form = Form(screen, file)
    rule = form.rule
    if not isinstance(rule, SignalRule) or rule.thresholds or outcome.draft.failures:
        return False
    curves = outcome.draft.signals.get(rule.signal_name, {})
    cases = signal_search.signal_cases(screen.project.dataset(), rule, curves)
    screen.automatic = cases.first_thresholds().for_finding(rule.finding)
    form.change(thresholds=screen.automatic)
    return True


def takes_region(measure: Measure) -> bool:
    built_in = None if measure.module else signals.BUILT_IN.get(measure.signal)
    return bool(built_in and "region" in built_in.options)


def region_to_draw(file: OpenFile, recording: Recording) -> dict[str, Any] | None:
    """Return the region for assets/builder/region.js, where the rule has a use for one."""
    rule = from_python(file.text)
    if not (isinstance(rule, SignalRule) and takes_region(rule.measure)):
        return None
    size = {"width": recording.width, "height": recording.height}
    return {"box": rule.measure.region, "oval": rule.measure.oval, "file": file.id, **size}


def region_drawn(screen: Screen, drawn: dict[str, Any]) -> None:
    """Take a drawn box. It names its file, since the player stays when another is opened."""
    file = screen.file
    if file and file.id == drawn["file"] and region_to_draw(file, screen.recording):
        form, region = Form(screen, file), tuple(np.clip(drawn["box"], 0.0, 1.0).round(3).tolist())
        form.change_measure(replace(form.rule.measure, region=region), same_scale=True)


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
    """Make bars that grow with the square root of their counts, so that a rare finding shows."""
    counts = np.histogram(values.clip(low, high), BINS, (low, high))[0]
    return np.sqrt(counts / counts.max()).round(3).tolist()


def _curve(form: Form, curve: NDArray) -> dict[str, Any]:
    recording = form.screen.recording
    times, values = thinned(recording.times, curve, CURVE_BINS)
    shown = [value if np.isfinite(value) else None for value in values.tolist()]
    return {"times": times.tolist(), "values": shown, "duration": recording.duration}
