"""The end model in Review: its lane, and where it looks. A blind reader is sent none of it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from dugong_core.data.expert import UNSURE
from dugong_core.data.layout import marked_spans
from dugong_core.project import Project
from dugong_core.project.readers import FIRST_READER
from dugong_core.recordings import Recording, gap_frames
from dugong_core.web import timeline
from dugong_core.web.timeline import SPAN_HEIGHT, Lane

if TYPE_CHECKING:
    from dugong_core.end_model.heat import Heat

MOST_CHANNELS = 6


def lanes(project: Project, recording: Recording) -> list[Lane]:
    """Return the end model's lane, once it has been run. It is grey where there is no answer."""
    if (answer := project.training.answer(recording)) is None:
        return []
    blank = answer.unlike | gap_frames(recording)
    probabilities = np.where(blank[:, None], np.nan, answer.probabilities)
    lane = timeline.probability_lane("end model", "End model", probabilities, "Compare")
    lane["height"] = SPAN_HEIGHT + 7
    if not blank.any():
        return [lane]
    start, stop = marked_spans(blank).T
    reason = f"unlike its training data ({answer.reason})" if answer.reason else "no samples"
    grey = timeline.spans(start, stop, np.full(len(start), UNSURE))
    return [lane | {"spans": grey, "note": f"no answer where grey: {reason}"}]


def looking_model(project: Project, recording: Recording) -> str | None:
    """Return the id of the end model, if it can show where it looks in such a recording."""
    trained = project.training.trained
    is_suited = trained and recording.kind != "note" and recording in project.training.usable()
    return trained.id if trained and is_suited else None


def heat(
    project: Project, recording: str, frame: int, reader: int = FIRST_READER
) -> dict[str, Any]:
    """Return where the end model looks at a frame: a sentence, with cells or channels to draw."""
    chosen = project.recording(recording)
    project.review.note_shown(reader, [chosen])
    found = project.end_model_review.heat(chosen, frame)
    if found is None:
        return {"text": "The end model gives no answer here."}
    sent: dict[str, Any] = {"text": _in_words(found, chosen)}
    if not found.values.any():
        return sent
    if chosen.kind == "video":
        return sent | {"cells": found.values.tolist(), "aspect": chosen.width / chosen.height}
    strongest = np.argsort(-found.values, kind="stable")[:MOST_CHANNELS].tolist()
    return sent | {"channels": [(chosen.channels[at], found.values[at]) for at in strongest]}


def _in_words(found: "Heat", recording: Recording) -> str:
    said = f"End model: {_percent(found.chance)} chance of {found.finding}"
    if not found.values.any():
        part = "part of the picture" if recording.kind == "video" else "channel"
        return f"{said}. No single {part} matters: covering it changes little."
    hidden = "the yellow part covered"
    if recording.kind != "video":
        hidden = f"{recording.channels[int(found.values.argmax())]} held flat"
    if _percent(found.covered_chance) == _percent(found.chance):
        return f"{said}. It is less sure with {hidden}, but the rest is enough."
    return f"{said}, or {_percent(found.covered_chance)} with {hidden}."


def _percent(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"
