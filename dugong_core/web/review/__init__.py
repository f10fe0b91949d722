"""The calls that the Review screen makes. `recording` is an id, or a name.

An answer starts from `own`, which holds nothing that a blind reader may not see. `others` adds to
it as far as the reader's `Sight` allows, and nothing is ever taken out again.
"""

from collections.abc import Callable, Sequence
from typing import Any

from dugong_core.project import Project
from dugong_core.project.editing import Sight
from dugong_core.project.readers import FIRST_READER
from dugong_core.web.review import end_model, others, own
from dugong_core.web.review.edits import edit
from dugong_core.web.review.explaining import alike, lesson, why
from dugong_core.web.review.queues import queue


def open_recording(
    project: Project,
    recording: str | None,
    signals: Sequence[str] = (),
    sight: Sight = "model",
    reader: int = FIRST_READER,
) -> dict[str, Any]:
    """Return a recording with every question's lanes, and those of the named signals."""
    chosen = project.recordings[0] if recording is None else project.recording(recording)
    answer = labels(project, chosen.name, sight, reader) | own.opening(project, chosen, reader)
    for question, sent in zip(project.each_question(), answer["questions"], strict=True):
        sent |= own.described(question)
        if sight == "model":
            sent["lanes"] += others.vote_lanes(question, chosen)
            sent["conflicts"] = others.conflicts(question, chosen)
            sent["looks"] = end_model.looking_model(question, chosen)
    if sight == "model":
        answer |= others.measurements(project, chosen, signals)
    return answer | {"sight": sight}


def labels(
    project: Project, recording: str, sight: Sight = "model", reader: int = FIRST_READER
) -> dict[str, Any]:
    """Return the lanes that an edit changes, without waiting for the learner."""
    chosen = project.recording(recording)
    project.review.note_shown(reader, [chosen], sight)
    answer = own.labels(project, chosen, reader)
    for question, sent in zip(project.each_question(), answer["questions"], strict=True):
        if sight in ("readers", "model"):
            sent["lanes"] += others.reader_lanes(question, chosen)
        if sight == "model":
            sent["lanes"] += others.model_lanes(question, chosen)
    return answer | others.side(project, chosen) if sight == "model" else answer


CALLS: dict[str, Callable[..., Any]] = {
    "open": open_recording,
    "labels": labels,
    "edit": edit,
    "lesson": lesson,
    "why": why,
    "alike": alike,
    "heat": end_model.heat,
    "queue": queue,
}
