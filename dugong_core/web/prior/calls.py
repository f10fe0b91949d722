"""What the Prior screen asks for. `recording` is an id, or a name."""

import math
from collections.abc import Callable
from typing import Any

from dugong_core.authoring.prior_editing import DevScore, PriorChange, PriorFigures
from dugong_core.data import Prior
from dugong_core.errors import DugongError
from dugong_core.label_model import example_labels
from dugong_core.project import Project
from dugong_core.recordings import Recording
from dugong_core.web.prior.form import duration_text, pattern_chart, share_text, sliders
from dugong_core.web.timeline import expert_lane, model_lanes, scene, source_lanes
from dugong_core.web.timeline.lanes import packed_runs
from dugong_core.wording import count

EXAMPLES = 8
EXAMPLE_FRAMES = 1000
EXAMPLE_EPISODES = 30


def recordings(project: Project) -> dict[str, Any]:
    """List the recordings, and name the one whose labels the prior is likeliest to change."""
    listed = [[each.id, each.name] for each in project.recordings]
    try:
        doubtful = project.review.queue("uncertainty")
    except DugongError:  # A saved prior that the model refuses must not hide the way to mend it.
        doubtful = []
    present = project.votes().present
    suggested = next((stop.recording for stop in doubtful if present[stop.recording].any()), 0)
    return {"recordings": listed, "suggested": listed[suggested][0]}


def open_recording(project: Project, recording: str) -> dict[str, Any]:
    index = project.index(recording)
    chosen = project.recordings[index]
    lanes = [
        expert_lane(project.expert.of(chosen.name)),
        *model_lanes(project.labels([index])),
        *source_lanes(project.votes().select([index]), project.runner.definitions().sources),
    ]
    return scene(project, chosen, lanes) | {"stale": bool(project.run_state().stale)}


def preview(project: Project, recording: str, change: dict[str, Any] | None) -> dict[str, Any]:
    """Return one recording's labels under a change that is not saved, or under the saved prior."""
    prior = _prior(project, change)
    return {"lanes": model_lanes(project.labels([project.index(recording)], prior=prior))}


def form(
    project: Project, recording: str, change: dict[str, Any] | None, frames: int | None = None
) -> dict[str, Any]:
    """Return the controls, and examples as long as the recording.

    `frames` sizes the pattern table.
    """
    prior, editor = _prior(project, change), project.prior_editor
    now, classes = editor.figures(project.model(prior)), project.settings.classes
    return {
        "classes": classes,
        "sliders": sliders(prior, now, classes, editor.longest),
        "patterns": pattern_chart(prior, now, frames),
        "forbidden": prior.forbidden,
        "examples": _examples(now, project.recording(recording)),
        "undos": len(editor.history),
    }


def save(project: Project, receipt: str, action: str, **change: Any) -> dict[str, Any]:
    """Save a "change", "undo" the last one, or save a preset by its name."""
    editor = project.prior_editor
    with project.review.once(receipt) as new:
        if new and action == "undo":
            editor.undo()
        elif new:
            editor.save(_prior(project, change) if action == "change" else editor.preset(action))
    return {}


def totals(project: Project) -> dict[str, Any]:
    """Return what the saved prior expects, beside what the labels of the whole project show."""
    editor, classes = project.prior_editor, project.settings.classes
    shown, model = editor.totals(), project.model()
    expected = editor.figures(model)
    rows = []
    for index in range(1, len(classes)):
        of = f": {classes[index]}" if len(classes) > 2 else ""
        shares = (share_text(each.prevalence[index]) for each in (expected, shown))
        lengths = (duration_text(each.episode[index], editor.unit) for each in (expected, shown))
        rows += [[f"Share of time{of}", *shares], [f"Typical episode{of}", *lengths]]
    affected = (share_text(share) for share in (expected.stated.affected or 1, shown.affected))
    flips = ""
    if shown.flipped is not None:
        flips = f"The last change flipped {shown.flipped:,} of {count(shown.frames, 'label')}."
    return {
        "rows": [*rows, ["Recordings affected", *affected]],
        "flips": flips,
        "notices": [each.message for each in model.notices_ if each.kind == "prior_disagrees"],
        "score": _score_text(editor.dev_score()),
    }


def _prior(project: Project, change: dict[str, Any] | None) -> Prior:
    return project.prior_editor.with_change(PriorChange(**change)) if change else project.prior


def _examples(now: PriorFigures, recording: Recording) -> dict[str, Any]:
    rate = recording.frame_rate if now.rate else None
    episode = now.episode[1:].max() * (recording.frame_rate if now.unit == "seconds" else 1)
    frames = int(min(recording.frames, max(EXAMPLE_FRAMES, EXAMPLE_EPISODES * episode)))
    rows = example_labels(now.stated, frames, EXAMPLES, classes=now.classes, rate=rate)
    return {
        "length": duration_text(frames / recording.frame_rate, now.unit),
        "frames": frames,
        "rows": [packed_runs(row, lowest=1) for row in rows],
    }


def _score_text(score: DevScore | None) -> str:
    parts = []
    if score and score.frames:
        f1 = f"F1 {score.f1:.0%}, " if math.isfinite(score.f1) else ""
        parts.append(f"{f1}{score.frames_right:,} of {count(score.frames, 'frame')} right")
    if score and score.recordings:
        parts.append(f"{score.recordings_right:,} of {count(score.recordings, 'recording')} right")
    if not (score and parts):
        return "Label a few recordings on the Review screen to see a score here."
    return f"On your labels of {count(score.patients, 'dev patient')}: {'; '.join(parts)}."


CALLS: dict[str, Callable[..., Any]] = {
    "recordings": recordings,
    "open": open_recording,
    "preview": preview,
    "form": form,
    "save": save,
    "totals": totals,
}
