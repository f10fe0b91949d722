"""All that a blind reader is sent: the recording, the questions, and their own labels and work.

Nothing here may depend on the votes, the model, the metadata, the split or another reader's labels.
"""

from typing import Any, NamedTuple

from dugong_core.data.expert import UNREVIEWED, Marks
from dugong_core.project import Project
from dugong_core.recordings import Recording
from dugong_core.web.api import api_url
from dugong_core.web.timeline import marks_lane, playable


class Task(NamedTuple):
    """A task is what a reader has been asked to do on one recording, over all questions.

    Attributes:
        origin: For the labels. It is "random" if any assignment drew the recording at random.
        questions: The ids of those that were assigned.
        is_waiting: One of them is still to be finished.
    """

    origin: str = ""
    questions: frozenset[int] = frozenset()
    is_waiting: bool = False
    is_blind: bool = False


def opening(project: Project, recording: Recording, reader: int) -> dict[str, Any]:
    return {
        "recording": playable(project, recording),
        "readers": len(project.readers.by_id),
        "assignment": assignment(project, reader),
    }


def described(project: Project) -> dict[str, Any]:
    """Return what the screen needs to know of the project's question."""
    settings = project.settings
    return {
        "name": settings.name,
        "classes": settings.classes,
        "whole": settings.whole,
        "ordered": settings.ordered,
        "api": api_url(project),
    }


def labels(project: Project, recording: Recording, reader: int) -> dict[str, Any]:
    """Return the reader's labels in every question, and whether more of them would be blind."""
    questions = project.each_question()
    undos, redos = project.expert.by(reader).steps()
    return {
        "questions": [
            {"id": each.question_id, "own": _own(each, recording, reader), "lanes": []}
            for each in questions
        ],
        "undos": undos,
        "redos": redos,
        "blind": all(each.review.is_blind(reader, recording) for each in questions),
    }


def tasks(project: Project, reader: int) -> dict[str, Task]:
    """Return the reader's assigned recordings by name, in the order of reading."""
    assigned = [
        (assignment, each.question_id)
        for each in project.each_question()
        for assignment in each.readers.assignments(reader)
    ]
    found: dict[str, Task] = {}
    for own, question in sorted(assigned, key=lambda pair: pair[0].id):
        for name in own.recordings:
            origin, questions, is_waiting, is_blind = found.get(name, Task())
            found[name] = Task(
                origin if origin == "random" else own.origin,
                questions | {question},
                is_waiting or name not in own.done,
                is_blind or own.is_blind,
            )
    return found


def assignment(project: Project, reader: int) -> dict[str, Any] | None:
    """Say how many assigned recordings are waiting, and whether they are to be read blind."""
    if not (own := list(tasks(project, reader).values())):
        return None
    waiting = [task for task in own if task.is_waiting]
    return {"waiting": len(waiting), "blind": any(task.is_blind for task in waiting or own)}


def labelled_spans(marks: Marks, frames: int) -> list[tuple[int, int]]:
    """Return the spans that a reader has said anything about."""
    if marks.somewhere != UNREVIEWED:
        return [(0, frames)]
    return [(mark.start, mark.stop) for mark in marks.spans]


def _own(project: Project, recording: Recording, reader: int) -> dict[str, Any]:
    marks, settings = project.expert.by(reader).of(recording.name), project.settings
    whole = marks.somewhere if marks.somewhere != UNREVIEWED else marks.whole(recording.frames)
    lane = marks_lane(marks, recording.frames, settings.classes, settings.whole)
    return {"lane": lane, "whole": whole}
