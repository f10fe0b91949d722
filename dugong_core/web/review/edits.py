"""The call that changes a reader's labels, and what it tells them about the change."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dugong_core.data.expert import UNSURE, Marks
from dugong_core.project import Project
from dugong_core.project.editing import Author, Sight
from dugong_core.project.readers import FIRST_READER
from dugong_core.recordings import Recording
from dugong_core.web.review import others, own
from dugong_core.wording import count

REPLACING = ("span", "whole", "grade")


def edit(
    project: Project,
    receipt: str,
    recording: str,
    action: str,
    sight: Sight = "model",
    reader: int = FIRST_READER,
    **details: Any,
) -> dict[str, Any]:
    """Change the reader's labels, unless this `receipt` has been seen before."""
    chosen, store, review = project.recording(recording), project.expert.by(reader), project.review
    edits: dict[str, Callable[..., None]] = {
        "span": review.label_span,
        "whole": review.label_whole,
        "rest": review.label_rest,
        "grade": review.grade,
        "edge": review.move_edge,
        "settle": review.settle,
    }
    # An assigned recording is the assignment's, by whatever way it was opened.
    if details.get("origin") == "manual" and (task := own.tasks(project, reader).get(chosen.name)):
        details["origin"] = task.origin
    with review.once(receipt) as new:
        before, turned = store.of(chosen.name), []
        if new and action in ("undo", "redo"):
            turned = store.turn(redo=action == "redo")
        elif new:
            edits[action](chosen.name, **details, by=Author(reader, sight))
    after, tasks = store.of(chosen.name), own.tasks(project, reader)
    touched = {chosen, *(project.recording(each.recording) for each in turned)}
    labelled = partial(_labelled, project, reader, tasks)
    answer = own.labels(project, chosen, reader) | {
        "turned": [
            {"question": question, "id": project.recording(name).id, "name": name}
            for question, name in turned
        ],
        "labelled": {each.id: labelled(each) for each in touched},
        "replaced": _replaced(project, chosen, before, after) if action in REPLACING else "",
    }
    return answer | others.side(project, chosen) if sight == "model" else answer


def _labelled(
    project: Project, reader: int, tasks: dict[str, own.Task], recording: Recording
) -> dict[str, Any]:
    """Return what the queue needs to tick a recording's entries."""
    marks = [each.expert.by(reader).of(recording.name) for each in project.each_question()]
    return {
        "spans": [own.labelled_spans(each, recording.frames) for each in marks],
        "finished": not tasks.get(recording.name, own.Task()).is_waiting,
    }


def _replaced(project: Project, recording: Recording, before: Marks, after: Marks) -> str:
    """Say which of the user's earlier labels an edit has taken away, if any."""
    if project.settings.whole:
        is_changed = before and after and before.highest() != after.highest()
        what = f"your answer for {project.settings.name} in {recording.name}"
        return f"This replaced {what}." if is_changed else ""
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
