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
from dugong_core.features.sections import is_long
from dugong_core.labelling import label_dataset
from dugong_core.project.jobs import Job
from dugong_core.sources.rules.measure import Box
from dugong_core.web.needs import SOURCES_JOB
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
            On a long video it is at first that of the part in view.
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
        for keyed in (screen.on_part, screen.on_recording, screen.on_sample):
            keyed.stop()
        failures = project.source_files.failures()
        return TrialProgress(failures=[each for each in failures if each.file == file.name])
    trial = Trial(project.runner, project.dataset(), file.name, asked[0])
    others = {
        name: text for name, text in project.source_files.texts().items() if name != file.name
    }
    key = trial, recording, asked, others
    job, part = _first_look(screen, trial, key)
    if part and is_rule and _choose_from(part, screen, file, trial):
        return try_out(screen, file, is_rule=True)
    if job and (job.state != "done" or (part and (part.failures or _waits_for_run(screen, file)))):
        if part or not screen.on_recording.is_for(key):
            screen.on_recording.stop()
    else:
        job = screen.on_recording.ask(key, partial(trial.on, [recording]))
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
        if is_rule and (outcome or has_long_videos(screen)):
            measured = outcome.draft if outcome else first
            if _choose_from(measured, screen, file, trial, provisional=not outcome):
                return try_out(screen, file, is_rule=True)
    latest = outcome.draft if outcome else first or part
    earlier = (keyed.finished for keyed in (screen.on_recording, screen.on_part))
    draft = first or part or next((d for k, d in earlier if d and k[1] is recording), None)
    failures = latest.failures if latest else ()
    if is_rule:
        failures = in_plain_words(failures, {**others, file.name: trial.text})
    return TrialProgress(trial, draft, outcome, job, list(failures))


def has_long_videos(screen: Screen) -> bool:
    """Say whether the sample may take so long that the builder should go on without it."""
    return any(map(is_long, screen.project.recordings))


def _first_look(screen: Screen, trial: Trial, key: tuple) -> tuple[Job | None, Draft | None]:
    """Try the part of a long video that is in view, unless all of it has been tried."""
    recording, frame = screen.recording, screen.in_view
    if not is_long(recording) or (screen.on_recording.is_for(key) and screen.on_recording.result):
        screen.on_part.stop()
        return None, None
    job = screen.on_part.ask((*key, frame), partial(trial.first_look, recording, frame))
    job.wait(QUICK_SECONDS)
    return job, screen.on_part.result


def _waits_for_run(screen: Screen, file: OpenFile) -> bool:
    """Say whether to leave the rest of the video to the project's run, which decodes it anyway."""
    run = screen.project.jobs.get(SOURCES_JOB)
    return bool(run and (run.running or (run.is_cancelled and not file.is_unsaved)))


def _choose_from(
    draft: Draft, screen: Screen, file: OpenFile, trial: Trial, *, provisional: bool = True
) -> bool:
    """Choose first thresholds, unless a newer run of the page has changed the rule meanwhile."""
    return file.text == trial.text and rule_form.choose_thresholds(
        screen, file, draft, provisional=provisional
    )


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
            "tried": tried.draft.within if tried.draft else None,
            "isLong": is_long(recording),
            "trace": overlays.trace_to_draw(screen, file) if is_rule else None,
        },
        **bind_component(STAGE, "region", take),
        **bind_component(STAGE, "rested", partial(setattr, screen, "in_view")),
    )
    _result(screen, file, tried, is_rule)


def _room_below(tried: TrialProgress) -> int:
    """Return the pixels that the player gives up, to keep errors and printed output in view."""
    printed = bool(tried.draft and tried.draft.printed)
    has_note = bool(tried.failures or (tried.draft and tried.draft.within))
    return 30 * has_note + (PRINTED_HEIGHT + 15) * printed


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
    within = tried.draft.within if tried.draft else None
    is_shown = within and tried.job is screen.on_part.job and tried.draft is screen.on_part.result
    if within and not tried.failures:
        start, stop = (f"{int(s // 60)}:{int(s % 60):02}" for s in screen.recording.seconds(within))
        advice = " You can save without waiting for the rest." * file.is_unsaved
        st.caption(f"So far it is tried only on the part in view, {start} to {stop}.{advice}")
    follow(tried.job, "trial", awaited=not (tried.outcome or tried.failures or is_shown))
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
