"""The builder for a rule from examples: picking them, and the strip of matches."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from dugong_core.authoring import threshold_advice
from dugong_core.authoring.examples import (
    ExampleSet,
    PickedExample,
    Search,
    around,
    examples_of,
    first_thresholds,
    measure_of,
)
from dugong_core.features.likeness import NO_EXAMPLES_FILE, Box
from dugong_core.project import Project
from dugong_core.recordings import Recording, Span
from dugong_core.web.api import api_url
from dugong_core.web.routes import thumbnail_url
from dugong_core.web.sources import builder, preview, signal_builder
from dugong_core.web.sources.inputs import bind_component, bind_segments
from dugong_core.web.sources.rule_form import Form, threshold_chart
from dugong_core.web.sources.state import OpenFile, Screen, follow
from dugong_core.web.widgets import component, plain
from dugong_core.wording import count

QUICK_SECONDS = 1.5
CONTEXT_SECONDS = 2
PARTS = ("Examples", "Votes")


class ExampleForm(Form):
    """This form edits the examples that its rule refers to."""

    @property
    def examples(self) -> ExampleSet:
        return self.screen.project.measuring.examples.read(examples_of(self.rule)) or ExampleSet()

    def set_examples(self, examples: ExampleSet) -> None:
        file = self.screen.project.measuring.examples.keep(examples)
        if file != examples_of(self.rule):
            # The scale stays, so lines that the user has placed are kept.
            lines = self.rule.thresholds
            is_kept = lines != self.screen.automatic and any(e.is_like for e in examples.examples)
            self.change(measure=measure_of(file), thresholds=lines if is_kept else None)

    def set_box(self, box: Box | None) -> None:
        self.set_examples(replace(self.examples, box=box))

    def act(self, event: Mapping[str, Any]) -> None:
        """Do what was clicked in assets/sources/examples.js."""
        project, examples = self.screen.project, self.examples
        if event["what"] == "whole":
            self.set_box(None)
            return
        if event["what"] == "remove":
            self.set_examples(examples.without(PickedExample(*event["example"])))
            return
        recording = project.recording(event["recording"])
        start, stop = event["span"] or around(recording, event["frame"])
        if event["what"] == "watch":
            self.screen.show_frame(recording.name, (start + stop) // 2)
        else:
            adding = project.measuring.examples.adding
            self.set_examples(adding(examples, recording, (start, stop), event["isLike"]))


def show_like_this(screen: Screen, file: OpenFile, left: Any, right: Any, *, fresh: bool) -> None:
    """Fill the two columns of the Edit view. `fresh` says that all features are measured."""
    form, stored = ExampleForm(screen, file), screen.project.measuring.examples
    examples, left_out = form.examples, stored.left_out(form.examples)
    is_shown = any(each.is_like and each not in left_out for each in examples.examples)
    found = _search(form) if is_shown and fresh else None
    if found and form.rule.thresholds is None:
        _choose_thresholds(form, found)
    tried = preview.try_out(screen, file, is_rule=True) if found else preview.TrialProgress()
    with left:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            form.name_and_finding()
            choose = partial(setattr, screen, "examples_part")
            part = bind_segments("examples_part", PARTS, screen.examples_part, choose)
            st.segmented_control("Show", label_visibility="collapsed", disabled=not found, **part)
        with st.container():
            _show_what_is_missing(form, left_out)
            if is_shown and fresh:
                follow(screen.searching.job, "searching", awaited=not found)
        with st.container():
            if found and screen.examples_part == "Votes":
                _votes(form, found)
            else:
                _examples(form, left_out, found)
        builder.save_row(form, tried.outcome)
    with right:
        is_video = screen.recording.kind == "video"
        drawing = (examples.box, form.while_open(form.set_box)) if is_video else None
        preview.show_preview(screen, file, tried, is_rule=True, drawing=drawing)


def _search(form: ExampleForm) -> Search | None:
    project, file = form.screen.project, examples_of(form.rule)
    key = file, project.measuring.key[0], project.recordings, project.split.test_recordings
    search = form.screen.searching
    search.ask(key, partial(project.measuring.examples.search, file)).wait(QUICK_SECONDS)
    # A newer run of the page may have changed the examples while this one waited.
    return search.result if search.key == key and examples_of(form.rule) == file else None


def _choose_thresholds(form: ExampleForm, found: Search) -> None:
    rule = form.rule
    lines = first_thresholds(form.screen.project.dataset(), rule, form.examples, found.curves)
    form.screen.automatic = lines if rule.scope == "grade" else lines.for_finding(rule.finding)
    form.change(thresholds=form.screen.automatic)


def _show_what_is_missing(form: ExampleForm, left_out: Mapping[PickedExample, str]) -> None:
    if form.screen.project.measuring.examples.read(examples_of(form.rule)) is None:
        st.warning(plain(NO_EXAMPLES_FILE))
    for why in dict.fromkeys(left_out.values()):
        st.warning(f"Left out: {count(list(left_out.values()).count(why), 'example')} {why}.")


def _examples(
    form: ExampleForm, left_out: Mapping[PickedExample, str], found: Search | None
) -> None:
    screen, examples, lines = form.screen, form.examples, form.rule.thresholds
    project, key = screen.project, f"examples-{form.file.id}"
    recordings, shown = project.measuring.examples.recordings(), []
    for example in examples.examples:
        moment: dict[str, Any] = {"title": f"An example {left_out.get(example)}"}
        if example not in left_out:
            recording = recordings[example.identity]
            moment = _moment(project, recording, example.span_in(recording))
        shown.append(moment | {"example": example, "isLike": example.is_like})
    matches = [
        _moment(project, recording, span)
        | {"likeness": round(likeness), "votesYes": bool(lines and likeness > lines.yes)}
        for recording, span, likeness in (found.matches if found else ())
    ]
    is_test = screen.recording.name in project.split.test_recordings
    component("sources/examples.js")(
        key=key,
        data={
            "api": api_url(project),
            "box": examples.box,
            "examples": shown,
            "matches": matches,
            "canPick": not is_test and screen.recording.kind != "note",
            "advice": _advice(screen.recording, examples, is_test),
        },
        **bind_component(key, "chosen", form.while_open(form.act)),
    )
    if not examples.examples:
        st.caption(
            "Dugong then shows the moments in the project that look most alike. Say which are "
            "right, and the rule improves with each answer. It learns nothing from test patients."
        )


def _advice(recording: Recording, examples: ExampleSet, is_test: bool) -> str:
    if is_test:
        return "This is a test patient's recording, and no rule may learn from it. Open another."
    if recording.kind != "video":
        return "Shift-drag along the trace to mark the finding, or pause on it."
    if examples.box:
        return "Pause on the finding. Only what lies in the box is compared."
    return "Pause on the finding. To compare just a part of the picture, drag a box on it."


def _moment(project: Project, recording: Recording, span: Span) -> dict[str, Any]:
    """Return a `Moment` of assets/sources/examples.js."""
    margin = max(round(CONTEXT_SECONDS * recording.frame_rate), 1)
    middle, is_video = (span.start + span.stop) // 2, recording.kind == "video"
    return {
        "title": f"{recording.name} at {recording.times[middle]:.1f} s",
        "recording": recording.id,
        "span": span,
        "context": (max(span.start - margin, 0), min(span.stop + margin, recording.frames)),
        "picture": thumbnail_url(project, recording, middle) if is_video else None,
        "aspect": recording.width / recording.height if is_video else 1,
    }


def _votes(form: ExampleForm, found: Search) -> None:
    screen = form.screen
    cases = threshold_advice.signal_cases(screen.project.dataset(), form.rule, found.curves)
    here = found.curves.get(screen.recording.name, np.full(screen.recording.frames, np.nan))
    st.caption("Likeness is 0 for an ordinary moment, and about 100 for your examples.")
    threshold_chart(form, cases, f"Likeness in {count(len(found.curves), 'recording')}", here)
    signal_builder.timing(form)
