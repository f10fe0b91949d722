"""What the model says of itself: why a frame has its label, and what an edit has taught it."""

from typing import Any

from dugong_core.project import Project
from dugong_core.project.readers import FIRST_READER
from dugong_core.web.review.queues import place_in
from dugong_core.web.routes import thumbnail_url
from dugong_core.web.timeline import source_url
from dugong_core.web.widgets import review_url
from dugong_core.wording import count

LEARNER_HELP = "How moments like this one were labelled elsewhere."
DOUBT_HELP = "Sources can all be wrong together, so their agreement is never taken as proof."


def lesson(project: Project, since: dict[str, int] | None) -> dict[str, Any]:
    """Wait for every question's learner, and say what has changed since those revisions."""
    lessons = {
        key: each.review.lesson((since or {}).get(key))
        for each in project.each_question()
        for key in [str(each.question_id)]
    }
    compared = [each for each in lessons.values() if each.frames is not None]
    frames = sum(each.frames or 0 for each in compared)
    recordings = count(len({at for each in compared for at in each.recordings}), "recording")
    unit = "token" if project.prior_editor.unit == "frames" else "frame"
    if frames and all(each.settings.whole for each in project.each_question()):
        text = f"The answer changed in {recordings} elsewhere"
    elif frames:
        text = f"{count(frames, unit)} elsewhere changed, in {recordings}"
    elif any(each.has_learned for each in compared):
        text = f"No {unit} elsewhere changed."
    else:
        text = "Nothing learned yet: label more patients."
    return {
        "revision": {key: each.revision for key, each in lessons.items()},
        "changed": bool(frames),
        "text": text if compared else "",
    }


def why(project: Project, recording: str, frame: int, reader: int = FIRST_READER) -> dict[str, Any]:
    """Return the pushes on a frame's probability, in log odds."""
    project.review.note_shown(reader, [project.recording(recording)])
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
        around = "The other frames" if project.settings.whole else "Neighbouring frames"
        rows += [doubt, {"title": around, "push": explanation.neighbours}, *sources]
        rows += [{"title": "Majority vote", "push": lean}] if (lean := explanation.majority) else []
    return {
        "label": explanation.label,
        "probability": explanation.probability,
        "clamped": explanation.clamped,
        "informed": bool(sources or explanation.learner),
        "whole": project.settings.whole,
        "pushes": rows,
    }


def alike(
    project: Project, recording: str, frame: int, reader: int = FIRST_READER
) -> list[dict[str, Any]]:
    """Return the labelled moments that look most like a frame."""
    moments, own = project.review.most_alike(recording, frame), project.expert.by(reader)
    of_others = [
        other for other, *_ in moments if own.of(other.name) != project.expert.of(other.name)
    ]
    project.review.note_shown(reader, of_others, "readers")
    return [
        {
            "id": other.id,
            "name": other.name,
            "frame": at,
            "label": label,
            "where": place_in(other, at),
            "link": review_url(other.name, at),
            "picture": thumbnail_url(project, other, at) if other.kind == "video" else None,
        }
        for other, at, label in moments
    ]
