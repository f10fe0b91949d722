"""The Prior screen: its controls, and the calls that it makes. `recording` is an id, or a name."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from dugong_core.authoring.prior_editing import DevScore, DurationUnit, PriorChange, PriorFigures
from dugong_core.data import Prior
from dugong_core.data.prior import SETTING_TITLES, longest_pattern
from dugong_core.errors import DugongError
from dugong_core.label_model import example_labels
from dugong_core.labelling import label_dataset
from dugong_core.project import Project
from dugong_core.project.readers import FIRST_READER
from dugong_core.recordings import Recording
from dugong_core.web.timeline import (
    Lane,
    expert_lane,
    model_lanes,
    packed_runs,
    scene,
    source_lanes,
)
from dugong_core.wording import count

MOST_BARS = 36
_ROUND = (1, 1.1, 1.2, 1.3, 1.5, 1.7, 2, 2.2, 2.5, 2.8, 3, 3.5, 4, 4.5, 5, 5.5, 6, 7, 8, 9)

HELP = {
    "prevalence": "Of all the time in all recordings, unaffected ones included.",
    "episode": "Its mean length. Far right: all of a recording, or none of it.",
    "shortest": "Anything briefer is taken for noise.",
    "affected": "How many recordings hold at least one episode.",
}
EXAMPLES = 8
EXAMPLE_FRAMES = 1000
EXAMPLE_EPISODES = 30


def round_numbers(low: float, high: float) -> list[float]:
    """
    >>> round_numbers(0.75, 1.25)
    [0.8, 0.9, 1.0, 1.1, 1.2]
    """
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    numbers = (float(f"{digits}e{power}") for power in powers for digits in _ROUND)
    return [number for number in numbers if low <= number <= high]


SHARES = (*round_numbers(0.001, 0.1), *(percent / 100 for percent in range(11, 100)))
BAR_HEIGHTS = (0.0, *round_numbers(0.0005, 0.9), 0.95, 0.99)


def share_text(share: float) -> str:
    """
    >>> share_text(0.0123), share_text(0.5), share_text(1), share_text(1e-9)
    ('1.2%', '50%', '100%', '0%')
    """
    return f"{share:.0%}" if share >= 0.0995 else f"{round(share * 100, 2):.2g}%"


def duration_text(length: float, unit: DurationUnit) -> str:
    """
    >>> duration_text(0.04, "seconds"), duration_text(150, "seconds"), duration_text(3, "frames")
    ('0.04 s', '2.5 min', '3 tokens')
    """
    if not math.isfinite(length):
        return "whole recording" if length > 0 else "–"
    if unit == "frames":
        tokens = round(length, 1 if length < 10 else None)
        return f"{tokens:,g} token{'' if tokens == 1 else 's'}"
    size, word = (3600, "h") if length >= 7200 else (60, "min") if length >= 120 else (1, "s")
    return f"{float(f'{length / size:.{2 if length < 100 * size else 3}g}'):g} {word}"


def sliders(prior: Prior, now: PriorFigures, classes: Sequence[str], longest: float) -> list[dict]:
    """Describe the sliders.

    `prior` says which the user set, and `longest` is the longest duration.
    """
    frame = 1 / now.rate if now.rate and now.unit == "seconds" else 1.0
    lengths = partial(duration_text, unit=now.unit)
    shortest = _lengths(frame, longest)
    episodes = (*shortest, math.inf)
    several = len(classes) > 2

    def slider(name: str, index: int, value: float, stops: Sequence[float], text: Callable) -> dict:
        fields = [field for field in SETTING_TITLES if field.startswith(name)]
        is_set = any(getattr(prior, field) is not None for field in fields)
        basis = "set" if is_set else "none" if name == "shortest" else "estimated"
        return {
            "name": name,
            "index": index,
            "title": SETTING_TITLES[fields[0]],
            "help": HELP[name],
            "of": classes[index] if several and name != "affected" else None,
            "basis": "table" if prior.patterns is not None and name != "affected" else basis,
            "text": text(value),
            "texts": [text(stop) for stop in stops],
            **_scale(stops, value),
        }

    rows = []
    for name, values, stops, text in (
        ("prevalence", now.prevalence, SHARES, share_text),
        ("episode", now.episode, episodes, lengths),
        ("shortest", now.shortest, shortest, lengths),
    ):
        first = 0 if several and name != "shortest" else 1
        rows += [slider(name, i, values[i], stops, text) for i in range(first, len(classes))]
    affected = [percent / 100 for percent in range(1, 101)]
    return [*rows, slider("affected", 0, now.stated.affected or 1, affected, share_text)]


def whole_sliders(rows: list[dict]) -> list[dict]:
    """Keep the sliders that apply where one class holds for a whole recording."""
    words = {"title": "Share of recordings", "help": "A long recording counts for more."}
    return [row | words for row in rows if row["name"] == "prevalence"]


def pattern_chart(prior: Prior, now: PriorFigures, frames: int | None) -> dict[str, Any]:
    """Return the table over `frames`; by default over the user's own number, or a readable few."""
    sizes = range(1, longest_pattern(now.classes) + 1)
    choices = [size for size in sizes if size == 1 or now.classes**size <= MOST_BARS]
    own = prior.table(now.classes)
    frames = frames or (min(3, choices[-1]) if own is None else own.ndim)
    shares = own.ravel() if own is not None and own.ndim == frames else now.patterns(frames)
    patterns = product(range(now.classes), repeat=frames)
    return {
        "frames": frames,
        "choices": sorted({*choices, frames}),
        "set": own is not None,
        "stops": BAR_HEIGHTS,
        "texts": [share_text(height) for height in BAR_HEIGHTS],
        "bars": [
            {"labels": labels, "text": share_text(share), "position": _nearest(BAR_HEIGHTS, share)}
            for labels, share in zip(patterns, shares.tolist(), strict=True)
        ],
    }


@cache
def _lengths(frame: float, longest: float) -> tuple[float, ...]:
    return (frame, *round_numbers(frame * 1.5, max(longest, 2 * frame)))


def _scale(stops: Sequence[float], value: float) -> dict[str, Any]:
    """Describe a slider's scale. Infinity goes as text, since JSON has none."""
    written = [stop if stop < math.inf else "inf" for stop in stops]
    return {"stops": written, "position": _nearest(stops, value)}


def _nearest(stops: Sequence[float], value: float) -> int:
    if value == math.inf:
        return len(stops) - 1
    return int(np.abs(np.subtract(stops, value)).argmin())


def recordings(project: Project) -> dict[str, Any]:
    """List the recordings, and name the one whose labels the prior is likeliest to change."""
    listed = [[each.id, each.name] for each in project.recordings]
    try:
        doubtful = project.review.queue("uncertainty", at_once=True)
    except DugongError:  # A saved prior that the model refuses must not hide the way to mend it.
        doubtful = []
    present = project.votes().present
    suggested = next((stop.recording for stop in doubtful if present[stop.recording].any()), 0)
    return {"recordings": listed, "suggested": listed[suggested][0]}


def open_recording(project: Project, recording: str, reader: int = FIRST_READER) -> dict[str, Any]:
    index = project.index(recording)
    chosen = project.recordings[index]
    lanes = [
        expert_lane(project.expert.of(chosen.name)),
        *_model_lanes(project, index),
        *source_lanes(project.votes().select([index]), project.runner.definitions().sources),
    ]
    return scene(project, chosen, lanes, reader) | {"stale": bool(project.run_state().stale)}


def preview(project: Project, recording: str, change: dict[str, Any] | None) -> dict[str, Any]:
    """Return one recording's labels under a change that is not saved, or under the saved prior."""
    return {"lanes": _model_lanes(project, project.index(recording), _prior(project, change))}


def prior_form(
    project: Project, recording: str, change: dict[str, Any] | None, frames: int | None = None
) -> dict[str, Any]:
    """Return the controls, and examples as long as the recording.

    `frames` sizes the pattern table. A whole question has only the sliders for its shares.
    """
    prior, editor = _prior(project, change), project.prior_editor
    now, classes = editor.figures(project.labelling.label_model(prior)), project.settings.classes
    form = {"classes": classes, "undos": len(editor.history)}
    if project.settings.whole:
        shares = Prior(prior.prevalence)
        return form | {"sliders": whole_sliders(sliders(shares, now, classes, editor.longest))}
    return form | {
        "sliders": sliders(prior, now, classes, editor.longest),
        "patterns": pattern_chart(prior, now, frames),
        "forbidden": prior.forbidden,
        "examples": _examples(now, project.recording(recording)),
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
    shown, model = editor.totals(), project.labelling.label_model()
    expected = editor.figures(model)
    rows, whole = [], project.settings.whole
    for index in range(1, len(classes)):
        of = f": {classes[index]}" if len(classes) > 2 else ""
        shares = (share_text(each.prevalence[index]) for each in (expected, shown))
        lengths = (duration_text(each.episode[index], editor.unit) for each in (expected, shown))
        rows.append([f"Share of {'recordings' if whole else 'time'}{of}", *shares])
        if not whole:
            rows.append([f"Typical episode{of}", *lengths])
    affected = (share_text(share) for share in (expected.stated.affected or 1, shown.affected))
    flips = ""
    if shown.flipped is not None:
        flips = f"The last change flipped {shown.flipped:,} of {count(shown.frames, 'label')}."
    return {
        "rows": rows if whole else [*rows, ["Recordings affected", *affected]],
        "flips": flips,
        "notices": [each.message for each in model.notices_ if each.kind == "prior_disagrees"],
        "score": _score_text(editor.dev_score()),
    }


def _model_lanes(project: Project, index: int, prior: Prior | None = None) -> list[Lane]:
    one, model = project.labelling.at_once(index, prior)
    return model_lanes(label_dataset(model, one))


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
    patients = count(score.patients, "dev patient")
    return f"The rules alone, on your labels of {patients}: {'; '.join(parts)}."


CALLS: dict[str, Callable[..., Any]] = {
    "recordings": recordings,
    "open": open_recording,
    "preview": preview,
    "form": prior_form,
    "save": save,
    "totals": totals,
}
