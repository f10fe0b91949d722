"""The builder for a rule on signals. It shows one signal at a time, and the rest on demand."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from dugong_core.authoring import threshold_advice
from dugong_core.authoring.editor import built_in_measures
from dugong_core.sources import signals
from dugong_core.sources.cells import amount
from dugong_core.sources.rules import Measure, SecondCondition, SignalRule, from_python
from dugong_core.web.sources.inputs import bind_segments
from dugong_core.web.sources.preview import has_long_videos
from dugong_core.web.sources.region_editor import region_controls, reshaped
from dugong_core.web.sources.rule_form import Form, threshold_chart
from dugong_core.web.sources.state import KeyedJob
from dugong_core.web.widgets import plain
from dugong_core.wording import count

RESOLUTIONS = {
    "frame": "Each frame",
    "window": "Windows of time",
    "span": "Each stretch it finds",
    "recording": "The whole recording",
}
MOST_STEPS = 3
_TITLES = {"lines": "Lines at an angle", "ray_lines": "Lines in a fan"}
_LABELS = {
    "threshold": "Grey level (empty: automatic)",
    "dark": "Dark, not bright",
    "seconds": "Over (s)",
    "band": "Band (Hz)",
    "reference": "Against (Hz)",
    "angle": "Angle (90: upright)",
    "width": "Widest peak (s)",
}
_CHOICE_TITLES = {"along": "along the rays", "across": "across the rays"}
_BASELINE_HELP = "The baseline is the median of the first so many seconds, or with 0 of them all."
# For each step over time: how the menu offers it, its field's label, and its first seconds.
_STEPS = {
    "smoothed": ("Smoothing", "Smoothed (s)", 1.0),
    "change": ("Its change over time", "Change in (s)", 1.0),
    "highest": ("Its highest nearby", "Highest in (s)", 1.0),
    "lowest": ("Its lowest nearby", "Lowest in (s)", 1.0),
    "periodicity": ("How regularly it repeats", "Repeats in (s)", 4.0),
    "minus_baseline": ("Minus the recording's baseline", "− Baseline (s)", 0.0),
    "over_baseline": ("Divided by the recording's baseline", "÷ Baseline (s)", 0.0),
}
_COMBINED = {
    "ratio": ("Divided by another signal", "÷"),
    "difference": ("Minus another signal", "−"),
}
_LINKS = {"and": "and", "or": "or", "then": "followed by"}


def signal_builder(form: Form) -> None:
    rule: SignalRule = form.rule
    is_simple = not (rule.second or rule.measure.other)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        form.name_and_finding()
        if is_simple:
            _signal_chooser(form)
        elif rule.second:
            _link(form, rule.second)
        st.menu_button("Add", **form.bind_menu("add", _additions(form)))
    if not is_simple:
        _parts(form, rule)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if not is_simple:
            _signal_chooser(form)
        _settings(form)
    with st.container():
        _steps(form)
    screen, condition = form.screen, form.condition
    whole = _curves(screen.on_recording, condition)
    so_far = whole or _curves(screen.on_part, condition)
    sample = _curves(screen.on_sample, condition)
    curves = sample or (so_far if has_long_videos(screen) else {})
    cases = threshold_advice.signal_cases(screen.project.dataset(), condition, curves)
    here = so_far.get(screen.recording.name, np.full(screen.recording.frames, np.nan))
    unit = {"window": "Windows", "recording": "One value each"}.get(rule.resolution, "Frames")
    tried_on = count(len(curves), "recording") if sample or whole else "the part in view"
    caption = f"{unit} of {tried_on}" if curves else ""
    threshold_chart(form, cases, caption, here, compact=not is_simple or bool(rule.measure.steps))
    timing(form)


def _curves(attempt: KeyedJob, condition: SignalRule) -> dict[str, NDArray]:
    """Return a signal from the last trial, which holds for as long as the measure is the same."""
    key, result = attempt.finished
    earlier = from_python(key[0].text) if key and result else None
    for each in earlier.conditions if isinstance(earlier, SignalRule) else ():
        if each.measure == condition.measure:
            return getattr(result, "draft", result).signals.get(each.signal_name, {})
    return {}


def _additions(form: Form) -> dict[str, Callable[[], None]]:
    """Return what can still be added to the condition on show, by the menu's words for it."""

    def change(**changes: Any) -> None:
        form.change_condition(measure=replace(form.condition.measure, **changes), thresholds=None)

    def add_step(step: str, seconds: float) -> None:
        if step not in dict(steps := form.condition.measure.steps):
            change(steps=(*steps, (step, seconds)))

    def add_other(combined: str) -> None:
        if not form.condition.measure.other:
            change(other=_counterpart(form), combined=combined)
            form.screen.focus = form.focus[0], 1

    def add_second() -> None:
        if not form.rule.second:
            form.change(second=SecondCondition(_counterpart(form)))
            form.screen.focus = 1, 0

    measure, offered = form.condition.measure, {}
    for step, (title, _, seconds) in _STEPS.items():
        if step not in dict(measure.steps) and len(measure.steps) < MOST_STEPS:
            offered[title] = partial(add_step, step, seconds)
    if form.rule.can_grade and not form.rule.by_degree:
        offered["Votes by degree, not just yes or no"] = partial(form.change, by_degree=True)
    if not measure.other:
        offered |= {title: partial(add_other, how) for how, (title, _) in _COMBINED.items()}
    return offered | ({} if form.rule.second else {"A second condition": partial(add_second)})


def _counterpart(form: Form) -> Measure:
    """Return a signal to set beside the one on show: its opposite, or else any other."""
    measure = form.measure
    options: dict[str, Any] = dict(measure.built_in.options if measure.built_in else {})
    options |= dict(measure.options)
    if "running" in options:
        opposite = (("running", "across"),) if options["running"] == "along" else ()
        return replace(measure, options=opposite)
    if "angle" in options:
        turned = {"angle": (options["angle"] + 90) % 180}
        return replace(measure, options=tuple((dict(measure.options) | turned).items()))
    others = (each for each in _offered(form) if each.signal != measure.signal)
    return next(others, measure).in_region_of(measure)


def _parts(form: Form, rule: SignalRule) -> None:
    """Show the rule's signals as one sentence, in which a click chooses the one to work on."""
    titles = {}
    for at, condition in enumerate(rule.conditions):
        measure = condition.measure
        joins = (
            _LINKS[rule.second.link] if at and rule.second else "",
            _COMBINED[measure.combined][1],
        )
        for place, operand in enumerate(measure.operands):
            steps = measure.steps if place == len(measure.operands) - 1 else ()
            words = [_short_title(operand), *(step.replace("_", " ") for step, _ in steps)]
            # The browser knows an option by its title, so an unseen space keeps equal ones apart.
            titles[at, place] = plain(f"{joins[place]} {', '.join(words)}".strip()) + "\u200b" * at
    places = {title: place for place, title in titles.items()}

    def choose(title: str) -> None:
        form.screen.focus = places.get(title, form.screen.focus)

    name = f"focus {form.file.id} {hash(tuple(places))}"
    chosen = bind_segments(name, list(places), titles[form.focus], choose)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.segmented_control("Signal to work on", label_visibility="collapsed", **chosen)
        st.button(
            "Remove",
            type="tertiary",
            disabled=not any(form.focus),
            **form.bind_button("remove", partial(_remove, form)),
        )


def _remove(form: Form) -> None:
    """Remove the second signal, or the second condition, that is on show."""
    at, place = form.focus
    if place:
        measure = replace(form.condition.measure, other=None, combined="ratio")
        form.change_condition(measure=measure, thresholds=None)
    elif at:
        form.change(second=None)
    form.screen.focus = at * place, 0


def _link(form: Form, second: SecondCondition) -> None:
    def change(name: str, value: Any) -> None:
        if form.rule.second:
            form.change(second=replace(form.rule.second, **{name: value}))

    st.selectbox(
        "Joined by",
        format_func=_LINKS.__getitem__,
        width=130,
        **form.bind_choice("link", list(_LINKS), second.link, partial(change, "link")),
    )
    if second.link == "then":
        within = form.bind_widget("within", second.seconds, partial(change, "seconds"))
        st.number_input("Within (s)", 0.0, step=0.5, format="%g", width=80, **within)


def _offered(form: Form) -> list[Measure]:
    project = form.screen.project
    own = [m for m in project.source_files.own_measures() if f"{m.module}.py" != form.file.name]
    return [*built_in_measures(project.recordings), *own]


def _title(measure: Measure) -> str:
    name = measure.signal.replace("_", " ").capitalize()
    return name if measure.module else _TITLES.get(measure.signal, name)


def _short_title(measure: Measure) -> str:
    """Name a signal with the choice that sets it apart from another of its kind."""
    settings = (measure.built_in.options if measure.built_in else {}) | dict(measure.options)
    if "running" in settings:
        return f"Lines {settings['running']} rays"
    if "angle" in settings:
        return f"Lines at {settings['angle']:g}°"
    return " ".join(
        [_title(measure), *(f"({v})" for _, v in measure.options if isinstance(v, str))]
    )


def _signal_chooser(form: Form) -> None:
    measure = form.measure

    def choose(new: Measure) -> None:
        new = new.in_region_of(form.measure)
        needs_fan = new.built_in is signals.ray_lines and not new.region
        form.change_measure(reshaped(new, "fan") if needs_fan else new)

    bare = Measure(measure.signal, module=measure.module)
    st.selectbox(
        "Signal",
        format_func=lambda m: _title(m) + (f" (from {m.module}.py)" if m.module else ""),
        help=plain(measure.built_in.doc.split("\n\n")[0]) if measure.built_in else None,
        **form.bind_choice("signal", _offered(form), bare, choose),
    )


def _settings(form: Form) -> None:
    measure = form.measure
    for name, default in measure.built_in.options.items() if measure.built_in else ():
        if name != "region":
            _option(form, name, default, dict(measure.options).get(name, default))
    if measure.takes_region:
        with st.container(horizontal=True, vertical_alignment="center", width="content"):
            region_controls(form)


def _option(form: Form, name: str, default: Any, value: Any) -> None:
    def change(new: Any) -> None:
        measure = form.measure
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
    elif name in signals.CHOICES:
        st.selectbox(
            label,
            format_func=lambda choice: _CHOICE_TITLES.get(choice, choice),
            width=150,
            **form.bind_choice(key, list(signals.CHOICES[name]), value, change),
        )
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
        least, step = (0.0, 15.0) if name == "angle" else (0.005, float(min(default, 1)))
        st.number_input(
            label,
            least,
            step=step,
            format="%g",
            width=max(90, 7 * len(label)),
            **form.bind_widget(key, float(value), change),
        )


def _number_or_none(typed: str) -> float | None:
    number = float(amount(typed))
    return number if math.isfinite(number) else None


def _steps(form: Form) -> None:
    def change(step: str, seconds: float | None) -> None:
        """Give a step other seconds, or with None remove it."""
        measure = form.condition.measure
        steps = ((name, seconds if name == step else old) for name, old in measure.steps)
        kept = tuple((name, new) for name, new in steps if new is not None)
        form.change_whole_measure(replace(measure, steps=kept), same_scale=seconds is not None)

    if not (steps := form.condition.measure.steps):
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        for step, seconds in steps:
            label, is_baseline = _STEPS[step][1], step.endswith("baseline")
            st.markdown(label, help=_BASELINE_HELP if is_baseline else None, width="content")
            st.number_input(
                label,
                0.0 if is_baseline else min(0.05, seconds),
                step=0.5,
                format="%g",
                width=55,
                label_visibility="collapsed",
                **form.bind_widget(f"step {step}", float(seconds), partial(change, step)),
            )
            st.button(
                ":material/close:",
                type="tertiary",
                help="Remove this step",
                **form.bind_button(f"remove {step}", partial(change, step, None)),
            )


def timing(form: Form) -> None:
    """Show what the rule votes on, and for how long its signal must pass."""
    rule: SignalRule = form.rule
    with st.container(horizontal=True, vertical_alignment="bottom"):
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
        if rule.resolution in ("window", "recording") and not rule.second:
            judged = {False: "Any moment", True: "Its mean"}
            st.selectbox(
                "Judged by",
                format_func=judged.__getitem__,
                width=130,
                **form.choice("averaged", list(judged)),
            )
        if rule.by_degree and rule.can_grade:
            stronger = "The further past a line, the stronger the vote."
            st.checkbox("Votes by degree", help=stronger, **form.field("by_degree"))
        elif not rule.uses_mean:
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
