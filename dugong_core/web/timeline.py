"""A player above a timeline of lanes, for any screen, in the form that assets/timeline/ draws."""

import base64
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.data import ABSTAIN, Votes, runs
from dugong_core.data.expert import DISPUTED, UNREVIEWED, UNSURE, Marks
from dugong_core.data.graded import Graded, in_words
from dugong_core.project import Project
from dugong_core.project.memo import Memo
from dugong_core.recordings import (
    Recording,
    Samples,
    channel_titles,
    read_note,
    read_samples,
)
from dugong_core.web.api import api_url
from dugong_core.web.reader import browser_reader
from dugong_core.web.routes import video_url
from dugong_core.web.session import project_key
from dugong_core.web.widgets import component

if TYPE_CHECKING:
    from dugong_core.data import Labels
    from dugong_core.engine.reports import SourceInfo

Lane = dict[str, Any]

GROUPS = {"frame": "Frame", "window": "Window", "span": "Span", "recording": "Recording"}
SPAN_HEIGHT = 17
CURVE_HEIGHT = 40
MOST_BINS = 2000
_NUMBERS_AT_ONCE = 2**21

_samples: Memo[Samples] = Memo()


def packed(values: ArrayLike, dtype: str) -> dict[str, str]:
    """Return an array for JSON, which the browser reads without parsing each number.

    >>> packed([1, 2, 3], "int8")
    {'dtype': 'int8', 'base64': 'AQID'}
    """
    raw = np.asarray(values).astype(np.dtype(dtype).newbyteorder("<")).tobytes()
    return {"dtype": dtype, "base64": base64.b64encode(raw).decode()}


def spans(start: ArrayLike, stop: ArrayLike, label: ArrayLike) -> dict[str, Any]:
    return {
        "start": packed(start, "int32"),
        "stop": packed(stop, "int32"),
        "label": packed(label, "int8"),
    }


def packed_runs(labels: NDArray[np.integer], *, lowest: int = 0) -> dict[str, Any]:
    """Return the spans of equal `labels`, of those that are at least `lowest`."""
    start, stop, label = runs(labels)
    kept = label >= lowest
    return spans(start[kept], stop[kept], label[kept])


def source_url(name: str) -> str:
    return "/sources?" + urlencode({"source": name})


def source_lanes(votes: Votes, sources: Iterable["SourceInfo"]) -> list[Lane]:
    """Return a lane for each of `sources` that is among one recording's `votes`, finest first."""
    lanes = []
    for source in sorted(sources, key=lambda each: list(GROUPS).index(each.resolution)):
        if source.name not in votes.names:
            continue
        start, stop, vote, graded = votes.graded_spans(source.name)
        lane = {
            "id": f"source {source.name}",
            "title": source.name,
            "group": GROUPS[source.resolution],
            "height": SPAN_HEIGHT,
            "link": source_url(source.name),
            "spans": spans(start, stop, vote) | _strengths(vote, graded),
            "somewhere": source.resolution != "frame" and source.claim == "any",
        }
        if not len(vote):
            present = votes.present[0, votes.index(source.name)]
            lane["note"] = "abstains throughout" if present else "this recording lacks its input"
        lanes.append(lane)
    return lanes


def _strengths(vote: NDArray[np.int8], graded: Graded | None) -> Lane:
    """Say how strong graded votes are, and put into words those for a set of several classes."""
    if graded is None:
        return {}
    strength = graded[np.arange(len(vote)), vote]
    is_set = ((graded == 0) | (graded == strength[:, None])).all(axis=1) & ~graded.all(axis=1)
    sets, which = np.unique(graded[is_set], axis=0, return_inverse=True)
    names = [f"#{label}" for label in range(graded.shape[1])]
    phrase = np.zeros(len(vote), np.int32)
    phrase[is_set] = np.where(strength[is_set] < 1, which.ravel() + 1, 0)
    return {
        "strength": packed(strength, "float32"),
        "phrases": ["", *(in_words(each, names) for each in sets)],
        "phrase": packed(phrase, "int32"),
    }


def signal_lane(name: str, values: ArrayLike | None) -> Lane:
    """Return a curve that fills its lane's height."""
    lane = {"id": f"signal {name}", "title": name, "group": "Signal", "height": CURVE_HEIGHT}
    numbers = np.asarray([] if values is None else values, np.float32)
    finite = np.isfinite(numbers)
    if not finite.any():
        return {**lane, "height": SPAN_HEIGHT, "note": "no values for this recording"}
    low, high = float(numbers[finite].min()), float(numbers[finite].max())
    margin = (abs(low) or 1) if low == high else 0
    curve = {"values": packed(np.where(finite, numbers, np.nan), "float32"), "label": None}
    return {**lane, "curves": [curve], "range": [low - margin, high + margin]}


def expert_lane(marks: Marks) -> Lane:
    start, stop, label = np.reshape([mark[:3] for mark in marks.spans], (-1, 3)).T
    lane = {"id": "expert", "title": "Your labels", "group": "Expert", "height": 22, "solid": True}
    note = {} if marks.spans else {"note": "no frame reviewed yet"}
    return {**lane, **note, "spans": spans(start, stop, label)}


def marks_lane(marks: Marks, frames: int, classes: Sequence[str], whole: bool) -> Lane:
    """Return `expert_lane` with what was said of the whole recording, as its answer if `whole`."""
    lane, names = (
        expert_lane(marks),
        {**dict(enumerate(classes)), UNSURE: "unsure", DISPUTED: "disputed"},
    )
    if not whole:
        if (claim := marks.somewhere) == UNREVIEWED:
            return lane
        return lane | {"claim": claim, "note": names[claim] + " somewhere" * (claim > 0)}
    if not marks:
        return lane | {"note": "no answer yet"}
    label = marks.somewhere if marks.somewhere != UNREVIEWED else max(m.label for m in marks.spans)
    return lane | {"spans": spans([0], [frames], [label]), "answer": names[label], "note": ""}


def model_lanes(labels: "Labels") -> list[Lane]:
    """Return the model's probability of each finding, with its threshold, and its episodes."""
    curve = probability_lane("probability", "Probability", labels.probabilities)
    return [curve | {"threshold": labels.threshold}, episode_lane("labels", "Episodes", labels)]


def episode_lane(key: str, title: str, labels: "Labels", group: str = "Model") -> Lane:
    lane = {"id": key, "title": title, "group": group, "height": SPAN_HEIGHT}
    note = {} if labels.labels.any() else {"note": "none"}
    return {**lane, **note, "spans": packed_runs(labels.labels, lowest=1)}


def probability_lane(key: str, title: str, probabilities: NDArray, group: str = "Model") -> Lane:
    curves = [
        {"values": packed(probabilities[:, label], "float32"), "label": label}
        for label in range(1, probabilities.shape[1])
    ]
    lane = {"id": key, "title": title, "group": group, "height": CURVE_HEIGHT}
    return {**lane, "curves": curves, "range": [0, 1]}


def majority_lane(labels: NDArray[np.integer]) -> Lane:
    lane = {"id": "majority", "title": "Majority vote", "group": "Compare", "height": SPAN_HEIGHT}
    return {**lane, "spans": packed_runs(labels, lowest=ABSTAIN + 1)}


def playable(project: Project, recording: Recording) -> dict[str, Any]:
    """Return a `Recording` of assets/player/player.js."""
    shown: dict[str, Any] = {
        "id": recording.id,
        "name": recording.name,
        "checksum": recording.checksum,
        "kind": recording.kind,
        "frames": recording.frames,
        "edges": packed(np.append(recording.times, recording.duration), "float64"),
        "api": api_url(project),
    }
    if recording.kind == "video":
        shown["video"] = video_url(project, recording)
    return shown


def scene(
    project: Project, recording: Recording, lanes: Sequence[Lane], reader: int | None = None
) -> dict[str, Any]:
    """Return a `Scene` of assets/player/viewer.js, after which `reader` is not blind to it.

    On a Streamlit screen, that is by default the browser's reader.
    """
    project.review.note_shown(browser_reader(project) if reader is None else reader, [recording])
    classes = project.settings.classes
    return {"recording": playable(project, recording), "classes": classes, "lanes": lanes}


def viewer(
    project: Project,
    recording: Recording,
    lanes: Sequence[Lane],
    *,
    key: str,
    height: int = 420,
    frame: int | None = None,
) -> None:
    """Put a player and a timeline on the page. It plays on across reruns, and seeks to `frame`
    whenever that changes."""
    data = {"scene": json.dumps(scene(project, recording, lanes)), "frame": frame, "height": height}
    component("player/viewer.js")(key=key, data=data)


def screen_data(project: Project) -> dict[str, Any]:
    """Return the data for a screen that fetches the rest itself.

    `api` is the question's, and `project` is the same for all. `votes` changes when the screen has
    to fetch again.
    """
    return {
        "api": api_url(project),
        "project": project_key(project),
        "question": project.question_id,
        "votes": " ".join(each.run_state().key for each in project.each_question()),
    }


def channels(project: Project, recording: str, start: int, stop: int) -> dict[str, Any]:
    """Return a sensor's readings on frames `[start, stop)`, as lanes."""
    return channel_lanes(project.recording(recording), start, stop, {})


def channel_lanes(
    trace: Recording,
    start: int,
    stop: int,
    derived: Mapping[str, Callable[[Samples, slice], NDArray]],
    bins: int = MOST_BINS,
) -> dict[str, Any]:
    """Do as `channels`, with a lane on top for each curve that is `derived` from those rows."""
    samples = _samples.get(trace.checksum, lambda: read_samples(trace))
    begin, end = trace.seconds((start, stop))
    titles = [*derived, *channel_titles(trace)]

    def thin(first: int, last: int, share: int) -> tuple[NDArray, NDArray]:
        rows = slice(samples.bounds[first], samples.bounds[last])
        curves = [derive(samples, rows) for derive in derived.values()]
        values = np.column_stack([*curves, samples.values[rows]])
        # A row with no value at each empty frame breaks the curves across a gap in time.
        empty = first + np.flatnonzero(np.diff(samples.bounds[first : last + 1]) == 0)
        places = samples.bounds[empty] - samples.bounds[first]
        times = np.insert(samples.times[rows], places, trace.times[empty])
        return thinned(times, np.insert(values, places, np.nan, axis=0), share)

    numbers = int(samples.bounds[stop] - samples.bounds[start]) * len(titles)
    parts = max(1, min(-(-numbers // _NUMBERS_AT_ONCE), bins, stop - start))
    cuts = pairwise(np.linspace(start, stop, parts + 1).astype(int).tolist())
    thin_parts = [thin(first, last, -(-bins // parts)) for first, last in cuts]
    times, values = map(np.concatenate, zip(*thin_parts, strict=True))
    return {
        "edges": packed(np.concatenate([[begin], times[1:], [end]]), "float64"),
        "lanes": [signal_lane(*each) for each in zip(titles, values.T, strict=True)],
    }


def thinned(times: NDArray, values: NDArray, bins: int = MOST_BINS) -> tuple[NDArray, NDArray]:
    """Keep the least and the greatest row of each bin, so that no spike is lost.

    >>> thinned(np.arange(6), np.array([0, 9, 0, 1, 1, -5]), bins=2)[1].tolist()
    [0, 9, -5, 1]
    """
    if len(times) <= 2 * bins:
        return times, values
    halves = np.linspace(0, len(times), 2 * bins, endpoint=False).astype(np.intp)
    extremes = [extreme.reduceat(values, halves[::2]) for extreme in (np.fmin, np.fmax)]
    return times[halves], np.stack(extremes, axis=1).reshape(-1, *values.shape[1:])


def note(project: Project, recording: str) -> dict[str, Any]:
    """Return a note's tokens, and the text before each."""
    text, tokens = read_note(project.recording(recording))
    ends = [0, *(token.stop for token in tokens)]
    return {
        "gaps": [text[end : token.start] for end, token in zip(ends, tokens, strict=False)],
        "tokens": [text[token.start : token.stop] for token in tokens],
    }


CALLS: dict[str, Callable[..., Any]] = {"channels": channels, "note": note}
