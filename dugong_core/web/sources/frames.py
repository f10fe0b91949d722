"""Stepping through the frames behind a figure."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import streamlit as st

from dugong_core.authoring.what_if import MOST_STRETCHES, LabelChange, Stretch
from dugong_core.labelling import label_dataset
from dugong_core.web.sources.state import Screen, close_dialog
from dugong_core.web.timeline import episode_lane, expert_lane, packed_runs, source_lanes, viewer
from dugong_core.web.widgets import plain, review_url
from dugong_core.wording import count


def change_sentence(change: LabelChange, classes: Sequence[str], verb: str = "would change") -> str:
    """Describe a change in Markdown, to follow a clause that says where."""
    if not change.changed:
        return f"**no label {verb}**."
    finding = f"“{plain(classes[1])}”" if len(classes) == 2 else "a finding"
    text = (
        f"**{count(change.changed, 'label')} {verb}**: {change.gained:,} to {finding}, "
        f"{change.lost:,} to “{plain(classes[0])}”."
    )
    if change.fixed or change.broken:
        text += (
            f" By your labels, :green[{change.fixed:,} better] and :red[{change.broken:,} worse]."
        )
    return text


def open_frames(screen: Screen, title: str, stretches: list[Stretch]) -> None:
    st.session_state["stretch"] = 0
    dialog = st.dialog(plain(title), width="large", on_dismiss=close_dialog)(_frames)
    screen.dialog = partial(dialog, screen, stretches)


def _frames(screen: Screen, stretches: list[Stretch]) -> None:
    if not stretches:
        st.write("There are no such frames.")
        return
    project, at = screen.project, st.session_state["stretch"]
    name, start, stop = stretches[at]
    total = (
        f"the {MOST_STRETCHES} longest"
        if len(stretches) == MOST_STRETCHES
        else f"{len(stretches)}, longest first"
    )
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        for label, step in (("Previous", -1), ("Next", 1)):
            to = {"stretch": (at + step) % len(stretches)}
            st.button(label, key=f"stretch_{label}", on_click=st.session_state.update, args=(to,))
        st.markdown(
            f"**{plain(name)}**, frames {start:,} to {stop - 1:,} "
            f":gray[(stretch {at + 1} of {total})]",
            width="stretch",
        )
        st.link_button("Open in Review", review_url(name, start))
    recording = project.recording(name)
    one = project.dataset().named([recording.name])
    marked = np.zeros(recording.frames, np.int8)
    for stretch in stretches:
        if stretch.recording == name:
            marked[stretch.start : stretch.stop] = 1
    lanes = [
        {
            "id": "these",
            "title": "These frames",
            "height": 22,
            "spans": packed_runs(marked, lowest=1),
        }
    ]
    lanes += source_lanes(one.votes, project.runner.definitions().sources)
    rules = label_dataset(project.labelling.untaught(), one, clamp=False)
    lanes.append(episode_lane("labels", "Rules alone", rules))
    if one.dev().labelled().recordings:
        lanes.append(expert_lane(project.expert.of(name)))
    viewer(project, recording, lanes, key="stretch_viewer", height=530, frame=start)
