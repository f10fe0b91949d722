"""What the open file does: its lanes under the player, and what it would change."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import streamlit as st

from dugong_core.authoring import what_if
from dugong_core.authoring.rule_failures import in_plain_words
from dugong_core.authoring.what_if import Trial, TrialResult
from dugong_core.engine.reports import Draft, Failure
from dugong_core.labelling import label_dataset
from dugong_core.project.jobs import Job
from dugong_core.sources.rules.measure import Box
from dugong_core.web.sources import overlays, region_editor, rule_form
from dugong_core.web.sources.frames import change_sentence
from dugong_core.web.sources.inputs import bind_choice, bind_component
from dugong_core.web.sources.state import OpenFile, Screen, follow
from dugong_core.web.timeline import (
    Lane,
    episode_lane,
    expert_lane,
    scene,
    signal_lane,
    source_lanes,
)
from dugong_core.web.widgets import component, plain
from dugong_core.wording import count

QUICK_SECONDS = 0.4
PRINTED_HEIGHT = 110
STAGE = "sources_stage"


@dataclass(frozen=True)
class TrialProgress:
    """This says how far the trial of the open file has got.

    Attributes:
        draft: On the open recording. While a newer text is being tried, it is the last one's.
        outcome: On the sample, once it is there for the present text.
        job: What is being waited for, or what went wrong.
        failures: The draft's, or without one the saved file's.
    """

    trial: Trial | None = None
    draft: Draft | None = None
    outcome: TrialResult | None = None
    job: Job | None = None
    failures: list[Failure] = field(default_factory=list)


def try_out(screen: Screen, file: OpenFile, *, is_rule: bool) -> TrialProgress:
    """Try the open file: a rule at every change, and code only when the user asks."""
    project, recording = screen.project, screen.recording
    asked = (file.text, 0) if is_rule else screen.tried
    if asked is None:
        screen.on_recording.stop()
        screen.on_sample.stop()
        failures = project.source_files.failures()
        return TrialProgress(failures=[each for each in failures if each.file == file.name])
    trial = Trial(project.runner, project.dataset(), file.name, asked[0])
    others = {
        name: text for name, text in project.source_files.texts().items() if name != file.name
    }
    job = screen.on_recording.ask((trial, recording, asked, others), partial(trial.on, [recording]))
    job.wait(QUICK_SECONDS)
    first: Draft | None = screen.on_recording.result
    if first is None or first.failures:
        if screen.on_sample.key and screen.on_sample.key[0] != trial:
            screen.on_sample.stop()
        outcome = None
    else:
        work = partial(trial.on_sample, sizes=screen.sample_sizes)
        job = screen.on_sample.ask((trial, asked, others, project.labelling.key), work)
        job.wait(QUICK_SECONDS)
        outcome = screen.on_sample.result
        # A newer run of the page may have changed the rule while this one waited.
        current = is_rule and file.text == trial.text
        if outcome and current and rule_form.choose_thresholds(screen, file, outcome):
            return try_out(screen, file, is_rule=True)
    key, last = screen.on_recording.finished
    latest = outcome.draft if outcome else first
    draft = last if key and key[1] is recording else None
    failures = latest.failures if latest else ()
    if is_rule:
        failures = in_plain_words(failures, {**others, file.name: trial.text})
    return TrialProgress(trial, draft, outcome, job, list(failures))


def show_preview(
    screen: Screen,
    file: OpenFile,
    tried: TrialProgress,
    *,
    is_rule: bool,
    drawing: tuple[Box | None, Callable[[Box], object]] | None = None,
) -> None:
    """Show the player and the trial's result.

    Args:
        drawing: A box to show in place of the rule's region, and what takes it when it is redrawn.
    """
    _recording_chooser(screen)
    recording = screen.recording
    lanes = _lanes(screen, file, tried, with_signals=not is_rule)
    region = region_editor.region_to_draw(screen, file) if is_rule else None
    take = partial(region_editor.region_drawn, screen)
    if drawing:
        region = region_editor.box_to_draw(screen, file, drawing[0])
        take = partial(region_editor.box_drawn, file, drawing[1])
    component("builder/stage.js")(
        key=STAGE,
        data={
            "scene": json.dumps(scene(screen.project, recording, lanes)),
            "jump": {"frame": screen.jump[0], "request": screen.jump[1]},
            "below": _room_below(tried),
            "region": region,
            "trace": overlays.trace_to_draw(screen, file) if is_rule else None,
        },
        **bind_component(STAGE, "region", take),
    )
    _result(screen, file, tried, is_rule)


def _room_below(tried: TrialProgress) -> int:
    """Return the pixels that the player gives up, to keep errors and printed output in view."""
    printed = bool(tried.draft and tried.draft.printed)
    return 30 * bool(tried.failures) + (PRINTED_HEIGHT + 15) * printed


def _recording_chooser(screen: Screen) -> None:
    project = screen.project
    names = [each.name for each in project.recordings]
    at = project.index(screen.recording.name)
    with st.container(horizontal=True, gap="xsmall"):
        chosen = bind_choice("sources_recording", names, names[at], screen.show_frame)
        st.selectbox("Recording", label_visibility="collapsed", **chosen)
        for label, step in (("Previous", -1), ("Next", 1)):
            st.button(label, on_click=screen.show_frame, args=(names[(at + step) % len(names)],))


def _lanes(
    screen: Screen, file: OpenFile, tried: TrialProgress, *, with_signals: bool
) -> list[Lane]:
    project, recording, draft = screen.project, screen.recording, tried.draft
    defined, one = project.runner.definitions(), project.dataset().named([recording.name])
    saved = source_lanes(one.votes, [each for each in defined.sources if each.file == file.name])
    is_new = bool(tried.trial and tried.trial.text != file.base)
    if draft is None:
        own = [each.name for each in defined.signals if each.file == file.name]
        curves = {name: project.runner.signal(name, recording) for name in own}
        lanes = _grouped(saved, "Saved")
    else:
        own = [each.name for each in draft.definitions.signals]
        curves = {name: draft.signals.get(name, {}).get(recording.name) for name in own}
        lanes = _grouped(
            source_lanes(draft.votes, draft.definitions.sources), "Draft" if is_new else "Saved"
        )
        lanes += _grouped(saved, "Saved") if is_new else []
    if lanes:
        lanes[0]["id"] = "labels"  # The lane of this name colours a note's words.
    if with_signals:
        lanes = [signal_lane(*each) for each in curves.items()] + lanes
    models = tried.outcome.models if is_new and tried.outcome else None
    if one.votes.names:
        # Beside a draft, both are fitted on the same sample, so only the draft sets them apart.
        model = models[0] if models else project.labelling.untaught()
        lanes.append(episode_lane("now", "Rules alone", label_dataset(model, one, clamp=False)))
    if models and tried.trial and draft:
        after = tried.trial.labels(recording, draft, models[1])
        lanes.append(episode_lane("draft labels", "With the draft", after))
    if one.dev().labelled().recordings:
        lanes.append(expert_lane(project.expert.of(recording.name)))
    return lanes


def _grouped(lanes: list[Lane], group: str) -> list[Lane]:
    return [{**lane, "id": f"{group} {lane['id']}", "group": group, "link": None} for lane in lanes]


def _result(screen: Screen, file: OpenFile, tried: TrialProgress, is_rule: bool) -> None:
    follow(tried.job, "trial", awaited=not (tried.outcome or tried.failures))
    for at, failure in enumerate(tried.failures):
        row = st.container(horizontal=True, vertical_alignment="center", wrap=False)
        row.error(plain(failure))
        if failure.recording:
            place = (failure.recording, failure.frame or 0)
            row.button("Show it", key=f"failure_{at}", on_click=screen.show_frame, args=place)
    outcome = tried.outcome
    if tried.job and tried.job.state == "cancelled":
        st.caption("The trial was cancelled.")
    elif tried.trial is None and not (tried.failures or is_rule):
        st.caption(
            "Change the code and press **Try it** to see what it would do. Nothing is saved."
        )
    elif outcome and tried.trial and not tried.failures:
        if outcome.change and (tried.trial.text != file.base or not is_rule):
            _change(screen, outcome, outcome.change)
        elif not outcome.change and not is_rule:
            st.caption(
                f"It ran on {count(len(outcome.recordings), 'recording')}, and holds no source."
            )
    own = {
        each.name for each in screen.project.runner.definitions().sources if each.file == file.name
    }
    for name in sorted(own.intersection(screen.project.settings.disabled)):
        st.caption(f"“{plain(name)}” is switched off in the Overview, so it changes no label.")
    if tried.draft and tried.draft.printed:
        st.code(tried.draft.printed, None, height=PRINTED_HEIGHT)


def _change(screen: Screen, outcome: TrialResult, change: what_if.LabelChange) -> None:
    project = screen.project
    tried, total = len(outcome.recordings), len(project.recordings)
    where = "In the whole project" if tried == total else f"Tried on {count(tried, 'recording')}"
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.markdown(
            f"{where}, {change_sentence(change, project.settings.classes)}", width="stretch"
        )
        if change.stretches:
            st.button("Next change", on_click=_next_change, args=(screen, change.stretches))


def _next_change(screen: Screen, stretches: list[what_if.Stretch]) -> None:
    """Go to the longest stretch that changes, and on the next press to the next longest."""
    places = [(each.recording, each.start) for each in stretches]
    here = (screen.recording_name, screen.jump[0])
    screen.show_frame(*places[(places.index(here) + 1) % len(places) if here in places else 0])
