"""The Review screen: the calls that it makes, and its gallery. `recording` is an id, or a name."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from dugong_core.data.expert import UNREVIEWED, UNSURE, Marks
from dugong_core.evaluation import gallery
from dugong_core.evaluation.queue import Queue, QueueEntry, dissent
from dugong_core.label_model import majority_vote
from dugong_core.labelling import label_dataset
from dugong_core.project import Project
from dugong_core.recordings import Recording
from dugong_core.web.routes import thumbnail_url
from dugong_core.web.timeline import (
    SPAN_HEIGHT,
    Lane,
    episode_lane,
    expert_lane,
    majority_lane,
    model_lanes,
    packed_runs,
    probability_lane,
    scene,
    signal_lane,
    source_lanes,
    source_url,
)
from dugong_core.web.widgets import component, review_url
from dugong_core.wording import count

REPLACING = ("span", "whole")
REASONS = {
    "uncertainty": "{:.0%} of frames in doubt",
    "conflict": "{:.0%} of sources outvoted",
    "disagreement": "{:.0%} of frames differ",
    "changed": "{frames:,} changed",
}
FEW_LABELLED = 10
CARDS_A_PAGE = 21
LEARNER_HELP = "How moments like this one were labelled elsewhere."
DOUBT_HELP = "Sources can all be wrong together, so their agreement is never taken as proof."


def open_recording(
    project: Project, recording: str | None, signals: Sequence[str] = ()
) -> dict[str, Any]:
    """Return a recording with all its lanes, and those of the named signals."""
    index = 0 if recording is None else project.index(recording)
    chosen, votes = project.recordings[index], project.votes().select([index])
    definitions = project.runner.definitions()
    expert = _expert(project, chosen)
    lanes = [
        expert["lane"],
        *_model_lanes(project, index),
    ]
    if votes.names:
        lanes.append(majority_lane(majority_vote(votes, project.prior).argmax(axis=1)))
    if (predicted := project.training.predictions(chosen)) is not None:
        lane = probability_lane("end model", "End model", predicted, "Compare")
        lanes.append({**lane, "height": SPAN_HEIGHT + 7})
    lanes += source_lanes(votes, definitions.sources)
    curves = project.runner.measure(signals, [chosen]) if signals else {}
    lanes += [signal_lane(name, values.get(chosen.name)) for name, values in curves.items()]
    return scene(project, chosen, lanes) | {
        "expert": expert,
        "signals": [signal.name for signal in definitions.signals],
        "conflicts": packed_runs((dissent(votes) > 0).astype(np.int8), lowest=1),
        "stale": bool(project.run_state().stale),
    }


def labels(project: Project, recording: str) -> dict[str, Any]:
    """Return the lanes that an edit changes, without waiting for the learner."""
    index = project.index(recording)
    expert = _expert(project, project.recordings[index])
    return {"lanes": _model_lanes(project, index), "expert": expert}


def edit(
    project: Project, receipt: str, recording: str, action: str, **details: Any
) -> dict[str, Any]:
    """Change the expert labels, unless this `receipt` has been seen before."""
    chosen, expert = project.recording(recording), project.expert
    actions: dict[str, Callable[[], list[str] | None]] = {
        "span": lambda: project.review.label_span(chosen.name, **details),
        "whole": lambda: project.review.label_whole(chosen.name, **details),
        "rest": lambda: project.review.label_rest(chosen.name, **details),
        "edge": lambda: project.review.move_edge(chosen.name, **details),
        "undo": expert.undo,
        "redo": expert.redo,
    }
    with project.review.once(receipt) as new:
        before = expert.of(chosen.name)
        touched = (actions[action]() if new else None) or []
    after, names = expert.of(chosen.name), {chosen.name, *touched}
    return {
        "expert": _expert(project, chosen),
        "touched": touched,
        "labelled": {
            each.id: _labelled(each, expert.of(each.name))
            for each in project.recordings
            if each.name in names
        },
        "replaced": _replaced(project, chosen, before, after) if action in REPLACING else "",
        "tested": _tested(project, chosen) if after != before else [],
    }


def lesson(project: Project, since: int | None) -> dict[str, Any]:
    """Wait for the learner, and say what has changed since the lesson of that revision."""
    revision, frames, recordings, has_learned = project.review.lesson(since)
    unit = "token" if project.prior_editor.unit == "frames" else "frame"
    if frames:
        text = f"{count(frames, unit)} elsewhere changed, in {count(recordings, 'recording')}"
    elif has_learned:
        text = f"No {unit} elsewhere changed."
    else:
        text = "Nothing learned yet: label more patients."
    return {"revision": revision, "changed": bool(frames), "text": "" if frames is None else text}


def why(project: Project, recording: str, frame: int) -> dict[str, Any]:
    """Return the pushes on a frame's probability, in log odds."""
    explanation = project.review.explain(recording, frame)
    sources = [
        {"title": name, "push": push, "lane": f"source {name}", "link": source_url(name)}
        for name, push in explanation.sources.items()
    ]
    learned = {
        "title": "Learned from your labels",
        "push": explanation.learner,
        "help": LEARNER_HELP,
    }
    doubt = {"title": "Doubt about the sources", "push": explanation.doubt, "help": DOUBT_HELP}
    rows = [
        *([learned] if explanation.learner else []),
        {"title": "The prior", "push": explanation.prior, "link": "/prior" if sources else None},
    ]
    if sources:
        rows += [doubt, {"title": "Neighbouring frames", "push": explanation.neighbours}, *sources]
        rows += [{"title": "Majority vote", "push": lean}] if (lean := explanation.majority) else []
    return {
        "label": explanation.label,
        "probability": explanation.probability,
        "clamped": explanation.clamped,
        "informed": bool(sources or explanation.learner),
        "pushes": rows,
    }


def alike(project: Project, recording: str, frame: int) -> list[dict[str, Any]]:
    """Return the labelled moments that look most like a frame."""
    return [
        {
            "id": other.id,
            "name": other.name,
            "frame": at,
            "label": label,
            "where": _place(other, at),
            "link": review_url(other.name, at),
            "picture": thumbnail_url(project, other, at) if other.kind == "video" else None,
        }
        for other, at, label in project.review.most_alike(recording, frame)
    ]


def queue(project: Project, name: Queue, at_once: bool = False) -> dict[str, Any]:
    recordings, marks = project.recordings, project.expert.marks

    def entry(stop: QueueEntry) -> dict[str, Any]:
        recording = recordings[stop.recording]
        part = stop.stop - stop.start < recording.frames
        return {
            "id": recording.id,
            "name": recording.name,
            "frame": stop.frame,
            "span": [stop.start, stop.stop] if part else None,
            "where": f"from {_place(recording, stop.start)}" if part else "",
            "reason": REASONS.get(name, "").format(stop.score, frames=stop.stop - stop.start),
            "done": name == "all" and recording.name in marks,
        }

    return {"entries": [entry(stop) for stop in project.review.queue(name, at_once=at_once)]}


def _model_lanes(project: Project, index: int) -> list[Lane]:
    """Return the model's lanes. That of the rules alone has no height until there is a learner."""
    one, model = project.labelling.at_once(index)
    rules = model.rules_alone(one.votes)
    lanes = model_lanes(label_dataset(model, one, rules=rules))
    if not (model.learner_.inputs and one.votes.names):
        return [*lanes, {"id": "rules", "height": 0}]
    alone = label_dataset(project.labelling.latest().untaught, one, clamp=False, rules=rules)
    return [*lanes, episode_lane("rules", "Rules alone", alone, "Compare")]


def _tested(project: Project, recording: Recording) -> list[str]:
    """Return the ids of all recordings of this one's patient, if that is a test patient."""
    if recording.name not in project.split.test_recordings:
        return []
    return [each.id for each in project.recordings if each.group == recording.group]


def _labelled(recording: Recording, marks: Marks) -> list[tuple[int, int]]:
    """Return the spans that the user has said anything about."""
    if marks.somewhere != UNREVIEWED:
        return [(0, recording.frames)]
    return [(mark.start, mark.stop) for mark in marks.spans]


def _replaced(project: Project, recording: Recording, before: Marks, after: Marks) -> str:
    """Say which of the user's earlier labels an edit has taken away, if any."""
    lost = []
    if frames := before.frames_changed_in(after):
        lost.append(
            f"your labels on {count(frames, 'token' if recording.kind == 'note' else 'frame')}"
        )
    if before.somewhere == UNSURE != after.somewhere:
        lost.append("your “unsure”")
    elif 0 < before.somewhere != after.somewhere:
        lost.append(f"your “{project.settings.classes[before.somewhere]} somewhere”")
    return f"This replaced {' and '.join(lost)} in {recording.name}." if lost else ""


def _place(recording: Recording, frame: int) -> str:
    if recording.kind == "note":
        return f"token {frame:,}"
    minutes, seconds = divmod(int(recording.times[frame]), 60)
    return f"{minutes}:{seconds:02}"


def _expert(project: Project, recording: Recording) -> dict[str, Any]:
    marks = project.expert.of(recording.name)
    whole = marks.somewhere if marks.somewhere != UNREVIEWED else marks.whole(recording.frames)
    undos, redos = project.expert.steps()
    return {
        "lane": expert_lane(marks),
        "whole": whole,
        "undos": undos,
        "redos": redos,
        "test": recording.name in project.split.test_recordings,
        "few": len(project.expert.marks) < min(FEW_LABELLED, len(project.recordings)),
    }


CALLS: dict[str, Callable[..., Any]] = {
    "open": open_recording,
    "labels": labels,
    "edit": edit,
    "lesson": lesson,
    "why": why,
    "alike": alike,
    "queue": queue,
}


@st.dialog("Gallery", width="large")
def show_gallery(project: Project) -> None:
    table = gallery.results(project.dataset(), project.labels())
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = st.text_input("Search", placeholder="Name, patient or report")
        keep = _filter(table)
        sort = st.selectbox("Sort by", table.columns, index=1)
        descending = st.toggle("Highest first", pd.api.types.is_numeric_dtype(table[sort]))
    rows = gallery.narrowed(table, search=search, keep=keep, sort=sort, descending=descending)
    cards, foot = st.container(), st.container(horizontal=True, vertical_alignment="center")
    foot.caption(f"{len(rows):,} of {count(len(table), 'recording')}")
    pages = -(-len(rows) // CARDS_A_PAGE)
    page = foot.pagination(pages, key=f"page_{pages}") if pages > 1 else 1
    with cards:
        if rows.empty:
            st.info("No recording matches. Clear the search or the filter.")
            return
        shown = rows.iloc[(page - 1) * CARDS_A_PAGE : page * CARDS_A_PAGE]
        data = [_card(project, index, row, sort) for index, row in shown.iterrows()]
        component("review/gallery.js")(key="gallery", data={"cards": data})


def _filter(table: pd.DataFrame) -> dict[str, Any]:
    name = st.selectbox("Filter on", table.columns[1:], index=None, placeholder="Nothing")
    if name is None:
        return {}
    column = table[name].dropna()
    if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        chosen = st.multiselect("Keep", sorted(column.astype("string").unique()), key=f"is_{name}")
        return {name: chosen} if chosen else {}
    ends = float(column.min()), float(column.max())
    if ends[0] == ends[1]:
        return {name: ends}
    step = 1.0 if (column % 1 == 0).all() else (ends[1] - ends[0]) / 100
    return {name: st.slider("Keep", *ends, ends, step, "%.3g", key=f"within_{name}")}


def _card(project: Project, index: int, row: pd.Series, sort: str) -> dict[str, Any]:
    recording = project.recordings[index]
    episodes = row[gallery.EPISODES]
    unplaced = row[gallery.RESULT] == "positive" and not episodes
    facts = ["positive, no episode" if unplaced else count(episodes, "episode")]
    if row[gallery.REVIEWED] != "not yet":
        facts.append(f"{row[gallery.REVIEWED]} reviewed")
    if sort not in (gallery.NAME, gallery.PROBABILITY, gallery.EPISODES) and pd.notna(row[sort]):
        facts.append(f"{row[sort]:.3g}" if isinstance(row[sort], float) else str(row[sort]))
    return {
        "id": recording.id,
        "name": recording.name,
        "kind": recording.kind,
        "picture": thumbnail_url(project, recording) if recording.kind == "video" else None,
        "probability": float(row[gallery.PROBABILITY]),
        "facts": " · ".join(facts),
    }
