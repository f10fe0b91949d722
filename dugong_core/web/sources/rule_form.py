"""The rule in the open file, as the builder's widgets and its chart read and change it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from dugong_core.authoring import threshold_advice
from dugong_core.authoring.threshold_advice import Cases
from dugong_core.engine.reports import Draft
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
from dugong_core.web.widgets import component, plain

BINS = 36
CURVE_BINS = 400


class Form:
    """A form edits a rule through its file's text, so a rule is a draft like any other."""

    def __init__(self, screen: Screen, file: OpenFile) -> None:
        self.screen, self.file = screen, file
        # Input is for the signal that was on show, even if it arrives with a click on another.
        self._drawn_focus = screen.focus

    @property
    def rule(self) -> Any:
        return from_python(self.file.text)

    @property
    def focus(self) -> tuple[int, int]:
        """Return which condition is on show, and which of its signals, if the rule has those."""
        (at, place), rule = self._drawn_focus, self.rule
        conditions = rule.conditions if isinstance(rule, SignalRule) else ()
        is_there = at < len(conditions) and place < len(conditions[at].measure.operands)
        return (at, place) if is_there else (0, 0)

    @property
    def condition(self) -> Any:
        """Return the condition on show, as a rule. Most rules are their own one condition."""
        rule = self.rule
        return rule.conditions[self.focus[0]] if isinstance(rule, SignalRule) else rule

    @property
    def measure(self) -> Measure:
        """Return the signal on show."""
        return self.condition.measure.operands[self.focus[1]]

    def change(self, **changes: Any) -> None:
        self.file.replace(to_python(replace(self.rule, **changes)))

    def while_open(self, change: Callable[..., object]) -> Callable[..., object]:
        """Make `change` ignore input that arrives once the file is gone, or is another kind."""
        kind = type(self.rule)
        return lambda *entered: type(self.rule) is kind and change(*entered)

    def bind_widget(self, name: str, value: Any, change: Change, **read: Change) -> Arguments:
        return bind_widget(self._key(name), value, self.while_open(change), **read)

    def bind_choice(
        self, name: str, options: Sequence[Any], value: Any, change: Change
    ) -> Arguments:
        return bind_choice(self._key(name), options, value, self.while_open(change))

    def bind_choices(self, name: str, options: Sequence[Any], change: Change) -> Arguments:
        values = list(getattr(self.rule, name))
        return bind_choices(self._key(name), options, values, self.while_open(change))

    def bind_button(self, name: str, action: Callable[[], object]) -> Arguments:
        return bind_button(self._key(name), self.while_open(action))

    def bind_menu(self, name: str, actions: Mapping[str, Callable[[], object]]) -> Arguments:
        """Return the arguments of a menu button, each of whose items acts as a button does."""
        key = f"menu {self._key(name)}"
        presses = {
            title: self.bind_button(f"{name} {title}", action)["on_click"]
            for title, action in actions.items()
        }
        return {
            "key": key,
            "options": list(actions) or [""],
            "disabled": not actions,
            "on_click": lambda: (press := presses.get(st.session_state[key])) and press(),
        }

    def field(self, name: str, shown: Any = None, **read: Change) -> Arguments:
        """Return the arguments for a field's widget. `read` turns what it shows into the field."""
        value = getattr(self.rule, name) if shown is None else shown
        return self.bind_widget(name, value, lambda new: self.change(**{name: new}), **read)

    def choice(self, name: str, options: Sequence[Any]) -> Arguments:
        """Bind a list or radio buttons to a field of the rule."""
        value = getattr(self.rule, name)
        return self.bind_choice(name, options, value, lambda new: self.change(**{name: new}))

    def change_condition(self, **changes: Any) -> None:
        """Change the measure or the thresholds of the condition on show."""
        changed = replace(self.condition, **changes)
        if isinstance(changed, SignalRule):
            changed = self.rule.with_condition(self.focus[0], changed)
        self.file.replace(to_python(changed))

    def change_measure(self, measure: Measure, *, same_scale: bool = False) -> None:
        """Change the signal on show."""
        whole = self.condition.measure.with_operand(self.focus[1], measure)
        self.change_whole_measure(whole, same_scale=same_scale)

    def change_whole_measure(self, measure: Measure, *, same_scale: bool = False) -> None:
        """Change all that the condition on show measures.

        Thresholds are chosen afresh, unless they are the user's and still fit.
        """
        thresholds = self.condition.thresholds
        kept = same_scale and thresholds != self.screen.automatic
        self.change_condition(measure=measure, thresholds=thresholds if kept else None)

    def name_and_finding(self) -> None:
        """Show the name and the finding, which every rule starts with."""

        def rename(name: str) -> None:
            self.change(name=name or self.rule.name)

        rule, settings = self.rule, self.screen.project.settings
        st.text_input("Name", **self.bind_widget("name", rule.name, rename, read=str.strip))
        findings = settings.classes[1:]
        if not hasattr(rule, "finding") or (len(findings) < 2 and rule.finding in ("", *findings)):
            return
        if not settings.ordered:
            st.selectbox("Yes means", **self.choice("finding", findings))
            return

        def choose(meaning: tuple[str, bool]) -> None:
            self.change(finding=meaning[0], scope="grade" if meaning[1] else "class")

        meanings = [(finding, or_more) for or_more in (True, False) for finding in findings]
        st.selectbox(
            "Yes means",
            format_func=lambda meaning: f"{'At least' if meaning[1] else 'Exactly'} {meaning[0]}",
            **self.bind_choice("grade", meanings, (rule.finding, rule.scope == "grade"), choose),
        )

    def _key(self, name: str) -> str:
        return f"{name} {self.file.id} {self._drawn_focus}"


def choose_thresholds(
    screen: Screen, file: OpenFile, draft: Draft, *, provisional: bool = False
) -> bool:
    """Give first thresholds to each signal that has just been measured. Says if there was one.

    `provisional` ones are chosen again from the whole sample, unless they were moved or saved.
    """
    rule = from_python(file.text)
    if not isinstance(rule, SignalRule) or draft.failures:
        return False
    if screen.provisional and not provisional:
        screen.provisional = False
        for place, condition in enumerate(rule.conditions if file.is_unsaved else ()):
            if condition.thresholds == screen.automatic:
                rule = rule.with_condition(place, replace(condition, thresholds=None))
    if rule.is_complete:
        return False
    screen.provisional = provisional
    others = [each.thresholds for each in rule.conditions if each.thresholds]
    votes_no = others[0].no is not None if others else rule.scope == "grade" or not rule.finding
    for place, condition in enumerate(rule.conditions):
        if not condition.thresholds:
            curves = draft.signals.get(condition.signal_name, {})
            cases = threshold_advice.signal_cases(screen.project.dataset(), condition, curves)
            first = cases.first_thresholds()
            screen.automatic = first if votes_no else replace(first, no=None)
            rule = rule.with_condition(place, replace(condition, thresholds=screen.automatic))
    file.replace(to_python(rule))
    return True


def threshold_chart(
    form: Form, cases: Cases, caption: str, curve: NDArray | None = None, *, compact: bool = False
) -> None:
    """Show the chart.

    `curve` is the signal on the open recording, and `caption` says what `cases` are.
    A `compact` chart leaves room for a longer form.
    """
    rule, project = form.condition, form.screen.project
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
    key = f"thresholds-{form.file.id}-{form.focus[0]}"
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
            "compact": compact,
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
    rule = form.rule
    if suggestion and shown.no is None:
        suggestion = suggestion.for_finding(rule.finding)

    def face(above: bool) -> None:
        if (now := form.condition.thresholds) and now.above != above:
            form.change_condition(thresholds=cases.turned(now))

    with st.container(horizontal=True, vertical_alignment="center"):
        st.segmented_control(
            "The finding has",
            format_func=lambda above: "High is yes" if above else "Low is yes",
            disabled=not thresholds,
            label_visibility="collapsed",
            **bind_segments(
                f"above {form.file.id} {form.focus[0]}",
                [True, False],
                shown.above,
                form.while_open(face),
            ),
        )
        st.checkbox(
            f"Also vote {no_means(rule)}",
            disabled=not thresholds,
            help="Between the two lines, the source abstains.",
            width="stretch",
            **form.bind_widget("votes_no", shown.no is not None, partial(_vote_no, form)),
        )
        st.button(
            "Suggest thresholds",
            disabled=suggestion is None,
            help="From your labels on dev patients: some with the finding, and some without.",
            **form.bind_button("suggest", lambda: form.change_condition(thresholds=suggestion)),
        )


def no_means(rule: Any) -> str:
    """Say what the rule's no is a vote for, to follow the word "votes"."""
    if not rule.finding:
        return "no"
    bound = {"grade": "less than", "class": "not"}.get(rule.scope)
    return f"“{bound} {plain(rule.finding)}”" if bound else "for no finding at all"


def _vote_no(form: Form, on: bool) -> None:
    """Switch the no of all the rule's conditions."""

    def switched(rule: Any) -> Any:
        now = rule.thresholds
        return replace(rule, thresholds=now and replace(now, no=now.yes if on else None))

    rule = form.rule
    if isinstance(rule, SignalRule):
        for place, condition in enumerate(rule.conditions):
            rule = rule.with_condition(place, switched(condition))
    else:
        rule = switched(rule)
    form.file.replace(to_python(rule))


def _move(form: Form, to: dict[str, Any]) -> None:
    if thresholds := form.condition.thresholds:
        form.change_condition(thresholds=thresholds.moved(to["yes"], to["no"]))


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
