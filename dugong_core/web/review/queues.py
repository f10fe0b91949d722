"""The entries of each queue, as the screen lists them.

"assignment", "all" and "random" are open to a blind reader, and use only their own labels.
"""

from collections.abc import Collection
from typing import Any, Literal

from dugong_core.evaluation.queue import TEACHING_LENGTH, Queue, QueueEntry
from dugong_core.project import Project
from dugong_core.project.readers import FIRST_READER
from dugong_core.recordings import Recording
from dugong_core.recordings.recording import duration_text
from dugong_core.web.review import own
from dugong_core.wording import count

WAIT_SECONDS = 0.3
SURE = 0.9
REASONS = {
    "uncertainty": "{:.0%} of frames in doubt",
    "conflict": "{:.0%} of sources outvoted",
    "disagreement": "{:.0%} of frames differ",
    "changed": "{frames:,} changed",
}

Entry = dict[str, Any]
"""An `Entry` of assets/review/queue.js."""


def queue(
    project: Project,
    name: Queue | Literal["assignment", "disagreements", "end_model"],
    at_once: bool = False,
    reader: int = FIRST_READER,
    teaching_length: int = TEACHING_LENGTH,
    again: bool = False,
) -> dict[str, Any]:
    """List what to watch. `at_once` ranks by the latest learner, with no wait.

    A list that `is_coming` is to be asked for `again`. Its `note` replaces the queue's advice.
    """
    if name == "end_model":
        return _against_end_model(project, again)
    if name == "assignment":
        return {"entries": _assigned(project, reader)}
    if name == "disagreements":
        return {"entries": _disagreements(project)}
    if name == "all":
        return {"entries": _all(project, reader)}
    if name == "changed":
        return {"entries": _changed(project)}
    stops = project.review.queue(
        name, at_once=at_once, reader=reader, teaching_length=teaching_length
    )
    return {"entries": [_ranked(project, name, stop) for stop in stops]}


def place_in(recording: Recording, frame: int) -> str:
    """Say where a frame is, as a time or as a token."""
    if recording.kind == "note":
        return f"token {frame:,}"
    minutes, seconds = divmod(int(recording.times[frame]), 60)
    return f"{minutes}:{seconds:02}"


def _entry(recording: Recording, origin: str | None, start: int = 0, stop: int = 0) -> Entry:
    is_part = 0 < stop - start < recording.frames
    return {
        "id": recording.id,
        "name": recording.name,
        "frame": start,
        "span": [start, stop] if is_part else None,
        "where": f"from {place_in(recording, start)}" if is_part else "",
        "origin": origin,
    }


def _ranked(project: Project, name: Queue, stop: QueueEntry) -> Entry:
    entry = _entry(project.recordings[stop.recording], name, stop.start, stop.stop)
    reason = REASONS.get(name, "").format(stop.score, frames=stop.stop - stop.start)
    return entry | {"frame": stop.frame, "reason": reason}


def _all(project: Project, reader: int) -> list[Entry]:
    marks = [each.expert.by(reader).marks for each in project.each_question()]
    return [
        _entry(each, None) | {"done": all(each.name in own for own in marks)}
        for each in project.recordings
    ]


def _assigned(project: Project, reader: int) -> list[Entry]:
    return [
        _entry(project.recording(name), task.origin)
        | {"done": not task.is_waiting}
        | _about(project, task.questions)
        for name, task in own.tasks(project, reader).items()
    ]


def _changed(project: Project) -> list[Entry]:
    return [
        _ranked(each, "changed", stop)
        | _about(each, {each.question_id})
        | {"marked": not each.settings.whole}
        for each in project.each_question()
        for stop in each.review.queue("changed")
    ]


def _against_end_model(project: Project, again: bool) -> dict[str, Any]:
    """Run the end model where it has not been, and then list its disagreements.

    No entry names a class, since its reader may yet want to label that recording blind.
    """
    review = project.end_model_review
    if project.training.trained and not again:
        review.answer_all()
    if job := review.job:
        job.wait(WAIT_SECONDS)
        if job.running:
            share = f" {job.done / job.total:.0%}" if job.total else ""
            return {"entries": [], "note": f"Running the end model…{share}", "is_coming": True}
    entries = [
        _entry(recording, "end_model", stop.start, stop.stop)
        | {"frame": stop.frame, "marked": not project.settings.whole}
        | {"reason": f"{_length(recording, stop)} long" + ", sure" * (stop.score >= SURE)}
        for stop in review.disagreements()
        for recording in [project.recordings[stop.recording]]
    ]
    waiting = len(project.training.unanswered())
    cause = job.error if job else ""
    note = f"It has not been run on {count(waiting, 'recording')}. {cause}" if waiting else ""
    return {"entries": entries, "note": note}


def _length(recording: Recording, stop: QueueEntry) -> str:
    start_s, stop_s = recording.seconds((stop.start, stop.stop))
    is_note = recording.kind == "note"
    return count(stop.stop - stop.start, "token") if is_note else duration_text(stop_s - start_s)


def _disagreements(project: Project) -> list[Entry]:
    """List them by recording, so that each is opened once. No entry says who answered what."""
    entries = [
        _entry(project.recording(name), "manual", start, stop)
        | _about(each, {each.question_id})
        | (
            {"span": None}
            if whole or each.settings.whole
            else {"span": [start, stop], "marked": True}
        )
        for each in project.each_question()
        for name, start, stop, whole in each.expert.disagreements()
    ]
    return sorted(entries, key=lambda entry: entry["name"])


def _about(project: Project, questions: Collection[int]) -> Entry:
    """Tie an entry to the questions with these ids, and name them unless they are all."""
    known = project.question_ids
    chosen = {name: number for name, number in known.items() if number in questions}
    about = ", ".join(chosen) if chosen != known else ""
    return {"questions": list(chosen.values()), "about": about}
