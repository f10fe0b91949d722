"""One recording's votes, signals and labels, in the form that assets/timeline/lanes.js draws."""

import base64
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.data import ABSTAIN, Votes, runs
from dugong_core.data.marks import Marks

if TYPE_CHECKING:
    from dugong_core.engine.reports import SourceInfo
    from dugong_core.label_model import Labels

Lane = dict[str, Any]

GROUPS = {"frame": "Frame", "window": "Window", "span": "Span", "recording": "Recording"}
SPAN_HEIGHT = 17
CURVE_HEIGHT = 40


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
        start, stop, vote = votes.spans(source.name)
        lane = {
            "id": f"source {source.name}",
            "title": source.name,
            "group": GROUPS[source.resolution],
            "height": SPAN_HEIGHT,
            "link": source_url(source.name),
            "spans": spans(start, stop, vote),
            "somewhere": source.resolution != "frame" and source.claim == "any",
        }
        if not len(vote):
            present = votes.present[0, votes.index(source.name)]
            lane["note"] = "abstains throughout" if present else "this recording lacks its input"
        lanes.append(lane)
    return lanes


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


def model_lanes(labels: "Labels") -> list[Lane]:
    """Return the label model's probability of each finding, and its episodes."""
    episodes = {"id": "labels", "title": "Episodes", "group": "Model", "height": SPAN_HEIGHT}
    note = {} if (labels.labels > 0).any() else {"note": "none"}
    return [
        probability_lane("probability", "Probability", labels.probabilities),
        {**episodes, **note, "spans": packed_runs(labels.labels, lowest=1)},
    ]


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
