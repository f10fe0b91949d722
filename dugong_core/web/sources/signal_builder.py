"""The builder for a rule on a signal, and the signals that would help most."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from dugong_core.authoring import signal_search
from dugong_core.authoring.editor import built_in_measures
from dugong_core.authoring.signal_search import RankedSignal, labels_to_rank_on, rank_signals
from dugong_core.errors import DugongError
from dugong_core.progress import Progress
from dugong_core.project import Project
from dugong_core.sources import signals
from dugong_core.sources.cells import amount
from dugong_core.sources.rules import Measure, SignalRule, from_python
from dugong_core.web.sources.rule_form import Form, takes_region, threshold_chart
from dugong_core.web.sources.state import KeyedJob, close_dialog
from dugong_core.web.widgets import job_progress, plain
from dugong_core.wording import count

RESOLUTIONS = {
    "frame": "Each frame",
    "window": "Windows of time",
    "span": "Each stretch it finds",
    "recording": "The whole recording",
}
_CHOICES = {"colour": signals.COLOURS, "direction": signals.DIRECTIONS}
_LABELS = {
    "threshold": "Grey level (empty: automatic)",
    "dark": "A dark blob",
    "seconds": "Over (s)",
    "band": "Band (Hz)",
    "reference": "Against (Hz)",
}
SHOWN = 8
_HEADINGS = ("Signal", "Right where the model is wrong", "Right where it is right", "")
_ROWS, _COLUMNS = ("top", "middle", "bottom"), ("left", "centre", "right")


def signal_builder(form: Form) -> None:
    rule: SignalRule = form.rule
    with st.container(horizontal=True, vertical_alignment="bottom"):
        form.name_and_finding()
        _signal_chooser(form, rule.measure)
        st.button(
            "Rank signals",
            help="Which would help most where the model is wrong?",
            on_click=_rank,
            args=(form,),
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _settings(form, rule.measure)
    screen = form.screen
    curves = _curves(screen.on_sample, rule)
    cases = signal_search.signal_cases(screen.project.dataset(), rule, curves)
    here = _curves(screen.on_recording, rule).get(screen.recording.name)
    here = np.full(screen.recording.frames, np.nan) if here is None else here
    unit = {"window": "Windows", "recording": "One value each"}.get(rule.resolution, "Frames")
    threshold_chart(
        form, cases, f"{unit} of {count(len(curves), 'recording')}" if curves else "", here
    )
    _timing(form, rule)


def _curves(attempt: KeyedJob, rule: SignalRule) -> dict[str, NDArray]:
    """Return the rule's signal from the last trial, which holds for as long as the measure is the
    same.
    """
    key, result = attempt.finished
    earlier = from_python(key[0].text) if key else None
    if not (isinstance(earlier, SignalRule) and earlier.measure == rule.measure):
        return {}
    return getattr(result, "draft", result).signals.get(earlier.signal_name, {})


def _rank(form: Form) -> None:
    form.screen.dialog = partial(ranking_dialog, form)


def _signal_chooser(form: Form, measure: Measure) -> None:
    project = form.screen.project
    own = [m for m in project.source_files.own_measures() if f"{m.module}.py" != form.file.name]
    bare = Measure(measure.signal, module=measure.module)

    def choose(new: Measure) -> None:
        old = form.rule.measure
        kept = replace(new, region=old.region, oval=old.oval)
        form.change_measure(kept if takes_region(new) else new)

    built_in = None if measure.module else signals.BUILT_IN.get(measure.signal)
    st.selectbox(
        "Signal",
        format_func=lambda m: str(m).capitalize() + (f" (from {m.module}.py)" if m.module else ""),
        help=plain(built_in.doc.split("\n\n")[0]) if built_in else None,
        **form.bind_choice("signal", [*built_in_measures(project.recordings), *own], bare, choose),
    )


def _settings(form: Form, measure: Measure) -> None:
    built_in = None if measure.module else signals.BUILT_IN.get(measure.signal)
    for name, default in built_in.options.items() if built_in else ():
        if name != "region":
            _option(form, name, default, dict(measure.options).get(name, default))
    if not takes_region(measure):
        return
    if measure.region is None:
        st.markdown("Measured on the whole picture. **Drag on it to draw a region.**")
        return

    def reshape(**changes: Any) -> None:
        form.change_measure(replace(form.rule.measure, **changes), same_scale=True)

    st.toggle(
        "Oval region", **form.bind_widget("oval", measure.oval, lambda oval: reshape(oval=oval))
    )
    st.button(
        "Use the whole picture",
        type="tertiary",
        **form.bind_button("whole picture", partial(reshape, region=None, oval=False)),
    )


def _option(form: Form, name: str, default: Any, value: Any) -> None:
    def change(new: Any) -> None:
        measure = form.rule.measure
        options = {**dict(measure.options), name: new}
        kept = tuple(pair for pair in options.items() if pair != (name, default))
        form.change_measure(replace(measure, options=kept))

    label, key = _LABELS.get(name, name.capitalize()), f"rule_option_{name}"
    if name == "channel":
        channels = [c for each in form.screen.project.recordings for c in each.channels]
        st.selectbox(
            label,
            format_func=lambda channel: channel or "All together",
            accept_new_options=not channels,
            **form.bind_choice(
                key, ["", *channels], value or "", lambda channel: change(channel or None)
            ),
        )
    elif name in _CHOICES:
        st.selectbox(label, width=150, **form.bind_choice(key, list(_CHOICES[name]), value, change))
    elif isinstance(default, bool):
        st.checkbox(label, **form.bind_widget(key, value, change))
    elif isinstance(default, tuple):
        st.slider(
            label,
            0.0,
            30.0,
            step=0.5,
            format="%g",
            **form.bind_widget(key, tuple(map(float, value)), change),
        )
    elif default is None:  # A number's field cannot be emptied once it starts with one.
        shown = "" if value is None else f"{value:g}"
        st.text_input(
            label, width=190, **form.bind_widget(key, shown, change, read=_number_or_none)
        )
    else:
        st.number_input(
            label,
            0.05,
            step=1.0,
            format="%g",
            width=90,
            **form.bind_widget(key, float(value), change),
        )


def _number_or_none(typed: str) -> float | None:
    number = float(amount(typed))
    return number if math.isfinite(number) else None


def _timing(form: Form, rule: SignalRule) -> None:
    with st.container(horizontal=True):
        st.selectbox(
            "Votes on",
            format_func=RESOLUTIONS.__getitem__,
            width=175,
            **form.choice("resolution", list(RESOLUTIONS)),
        )
        if rule.resolution == "window":
            st.number_input(
                "Length (s)", 0.05, step=0.5, format="%g", width=75, **form.field("window_seconds")
            )
        if rule.resolution in ("window", "recording"):
            judged = {False: "Any moment", True: "Its mean"}
            st.selectbox(
                "Judged by",
                format_func=judged.__getitem__,
                width=130,
                **form.choice("averaged", list(judged)),
            )
        if not rule.uses_mean:
            for label, name in (
                ("At least (ms)", "at_least_seconds"),
                ("Join gaps (ms)", "join_seconds"),
            ):
                shown = round(1000 * getattr(rule, name))
                st.number_input(
                    label,
                    0,
                    step=50,
                    width=100,
                    **form.field(name, shown, read=lambda ms: ms / 1000),
                )


@st.dialog("Signals that would help most", width="medium", on_dismiss=close_dialog)
def ranking_dialog(form: Form) -> None:
    project, rule = form.screen.project, form.rule
    try:
        labels_to_rank_on(project.dataset(), rule)
    except DugongError as advice:
        st.info(plain(advice))
        return
    key = (project.labelling.key, rule.measure.region, rule.measure.oval, rule.finding)
    job = form.screen.ranking.ask(key, partial(_ranked_signals, project, rule))
    job.wait(0.4)
    job_progress(job, "ranking")
    if job.state == "cancelled":
        form.screen.ranking.stop()
        close_dialog()
        st.rerun()
    if job.state != "done":
        return
    st.caption(
        "Each is judged with one threshold, on your dev patients' labels. "
        "With few labels, the best may be best by luck: watch it on other recordings."
    )
    widths = [5, 3, 3, 2]
    for column, heading in zip(st.columns(widths), _HEADINGS, strict=True):
        column.caption(heading)
    others = [each for each in job.result if f"{each.rule.measure.module}.py" != form.file.name]
    for at, candidate in enumerate(others[:SHOWN]):
        title, mended, kept, use = st.columns(widths, vertical_alignment="center")
        title.markdown(plain(_title(candidate.rule.measure, rule.measure)))
        for column, share in ((mended, candidate.mended), (kept, candidate.kept)):
            column.markdown("–" if math.isnan(share) else f"{share:.0%}")
        if use.button("Use", key=f"use_signal_{at}"):
            _use(form, candidate)


def _use(form: Form, candidate: RankedSignal) -> None:
    rule = candidate.applied_to(form.rule)
    form.change(measure=rule.measure, thresholds=rule.thresholds)
    form.screen.automatic, form.screen.dialog = rule.thresholds, None
    st.rerun()


def _title(measure: Measure, drawn: Measure) -> str:
    name = str(replace(measure, region=None)).capitalize()
    if measure.region is None:
        return f"{name} (from {measure.module}.py)" if measure.module else name
    if measure.region == drawn.region:
        return f"{name}, in your region"
    left, top = (round(3 * edge) for edge in measure.region[:2])
    return f"{name}, {_ROWS[top]} {_COLUMNS[left]}"


def _ranked_signals(project: Project, rule: SignalRule, progress: Progress) -> list[RankedSignal]:
    own, rules = project.source_files.own_measures(), project.labelling.untaught()
    return rank_signals(project.dataset(), rules, project.runner, own, rule, progress)
