"""The rule in the open file, as the builder's widgets read and change it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import streamlit as st

from dugong_core.project import signal_search
from dugong_core.project.open_file import OpenFile
from dugong_core.project.trials import Outcome
from dugong_core.recordings import Recording
from dugong_core.sources import signals
from dugong_core.sources.rules import Measure, SignalRule, WordRule, from_python, to_python
from dugong_core.web.sources.inputs import bound
from dugong_core.web.sources.state import Screen


@dataclass(frozen=True)
class Form:
    """The file's text is the only copy of the rule, so a rule is a draft like any other."""

    screen: Screen
    file: OpenFile

    @property
    def rule(self) -> Any:
        return from_python(self.file.text)

    def change(self, **changes: Any) -> None:
        self.file.replace(to_python(replace(self.rule, **changes)))

    def field(
        self, name: str, read: Callable[[Any], Any] = lambda v: v, shown: Any = None
    ) -> dict[str, Any]:
        """Arguments for the widget of one of the rule's fields. `read` converts what it gives."""
        value = getattr(self.rule, name) if shown is None else shown
        return bound(f"rule_{name}", value, lambda new: self.change(**{name: read(new)}))

    def change_measure(self, measure: Measure, *, same_scale: bool = False) -> None:
        """Thresholds are chosen afresh, unless they are the user's and the scale is the same."""
        thresholds = self.rule.thresholds
        kept = same_scale and thresholds != self.screen.automatic
        self.change(measure=measure, thresholds=thresholds if kept else None)

    def name_and_finding(self) -> None:
        """Widgets for the row that every rule starts with."""
        st.text_input("Name", **self.field("name", lambda name: name.strip() or self.rule.name))
        findings = self.screen.project.settings.classes[1:]
        if len(findings) > 1 and hasattr(self.rule, "finding"):
            chosen = bound("rule_finding", self.rule.finding, self._choose_finding)
            st.selectbox("Yes means", with_own(findings, self.rule.finding), **chosen)

    def _choose_finding(self, finding: str) -> None:
        """A rule from when there was one finding stops denying what it does not look for."""
        rule = self.rule
        if not rule.finding and getattr(rule, "thresholds", None):
            self.change(thresholds=rule.thresholds.for_finding(finding))
        if not rule.finding and isinstance(rule, WordRule):
            self.change(denial_votes_no=False)
        self.change(finding=finding)


def with_own(options: Sequence[Any], *own: Any) -> list[Any]:
    """A rule keeps its choice even when the project no longer offers it."""
    return list(dict.fromkeys([*options, *own]))


def choose_thresholds(screen: Screen, file: OpenFile, outcome: Outcome) -> bool:
    """Give first thresholds to a rule whose signal has just been measured. Says if it did."""
    form = Form(screen, file)
    rule = form.rule
    if not isinstance(rule, SignalRule) or rule.thresholds or outcome.draft.failures:
        return False
    curves = outcome.draft.signals.get(rule.signal_name, {})
    cases = signal_search.signal_cases(screen.project, rule, curves)
    screen.automatic = cases.first_thresholds().for_finding(rule.finding)
    form.change(thresholds=screen.automatic)
    return True


def takes_region(measure: Measure) -> bool:
    built_in = None if measure.module else signals.BUILT_IN.get(measure.signal)
    return bool(built_in and "region" in built_in.options)


def region_to_draw(file: OpenFile, recording: Recording) -> dict[str, Any] | None:
    """For assets/builder/region.js, where the rule has a use for a region."""
    rule = from_python(file.text)
    if not (isinstance(rule, SignalRule) and takes_region(rule.measure)):
        return None
    size = {"width": recording.width, "height": recording.height}
    return {"box": rule.measure.region, "oval": rule.measure.oval, **size}


def region_drawn(screen: Screen, file: OpenFile, box: Sequence[float]) -> None:
    form = Form(screen, file)
    region = tuple(np.clip(box, 0.0, 1.0).round(3).tolist())
    form.change_measure(replace(form.rule.measure, region=region), same_scale=True)
