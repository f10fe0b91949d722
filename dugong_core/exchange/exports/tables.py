"""The rows of each exported table, for one part."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dugong_core.data import Votes
from dugong_core.exchange.exports.part import BASES, GAP, Part, rounded


def label_tables(part: Part, window_seconds: float | None = None) -> dict[str, pa.Table]:
    """Return every table that this part adds rows to, by name."""
    tables = {"frames": _frames(part), "episodes": _episodes(part), "recordings": _recordings(part)}
    if part.votes is not None:
        tables["votes"] = _votes(part, part.votes)
    if window_seconds is not None:
        tables["windows"] = _windows(part, window_seconds)
    return tables


def _frames(part: Part) -> pa.Table:
    columns = {
        "recording": _names(
            part, np.repeat(np.arange(len(part.layout.lengths)), part.layout.lengths)
        ),
        "frame": np.arange(len(part.labels))
        - np.repeat(part.layout.offsets[:-1], part.layout.lengths),
        "time_s": rounded(part.times),
        "probability": pa.array(part.finding, mask=part.basis == GAP),
        "label": part.labels.astype(np.int16),
        "basis": _text(BASES, part.basis),
    }
    return pa.table(columns | _each_class(part, part.probabilities))


def _episodes(part: Part) -> pa.Table:
    start, stop, label, probability = part.episodes
    labelled = {"label": label.astype(np.int16), "probability": probability}
    basis = {"basis": _text(BASES, part.basis_of(start, stop))}
    return pa.table(_spans(part, start, stop) | labelled | basis)


def _recordings(part: Part) -> pa.Table:
    """Tabulate the recordings. Each is labelled by its probability, whatever its frames' labels."""
    first = part.layout.offsets[:-1]
    probability = rounded(part.recording_probabilities)
    counts = _class_counts(part, first)[:, 1:]
    mass = np.add.reduceat(part.probabilities[:, 1:], first, dtype=np.float64)
    commonest = np.where(counts.any(1), counts.argmax(1), mass.argmax(1)) + 1
    found = counts.any(1) | (probability >= part.threshold)
    episodes = np.bincount(part.layout.recording_of(part.episodes.start), minlength=len(first))
    return pa.table(
        {
            "recording": _names(part, np.arange(len(first))),
            "probability": probability,
            "label": np.where(found, commonest, 0).astype(np.int16),
            "episodes": episodes,
            "share_of_frames": rounded(counts.sum(1) / part.layout.lengths),
            "frames": part.layout.lengths,
            "duration_s": rounded(part.end_times[part.layout.offsets[1:] - 1]),
            "basis": _text(BASES, part.basis_of(first, part.layout.offsets[1:])),
        }
    )


def _votes(part: Part, votes: Votes) -> pa.Table:
    names = sorted(votes.names)
    each = [np.array(votes.spans(name), np.int64) for name in names]
    start, stop, vote = np.concatenate([np.zeros((3, 0), np.int64), *each], axis=1)
    source = np.repeat(np.arange(len(names)), [spans.shape[1] for spans in each])
    recording = part.layout.recording_of(start)
    order = np.argsort(recording, kind="stable")
    return pa.table(
        {
            "recording": _names(part, recording[order]),
            "source": _text(names, source[order]),
            "start_frame": (start - part.layout.offsets[recording])[order],
            "stop_frame": (stop - part.layout.offsets[recording])[order],
            "vote": vote[order].astype(np.int16),
        }
    )


def _windows(part: Part, seconds: float) -> pa.Table:
    """Tile each recording by time. A window takes the label of most of its frames."""
    begins = np.diff(np.floor(part.times / seconds + 1e-9), prepend=-1) != 0
    begins[part.layout.offsets[:-1]] = True
    start = np.flatnonzero(begins)
    sizes = np.diff(start, append=len(begins))
    counts = _class_counts(part, start)
    mean = np.add.reduceat(part.probabilities, start, dtype=np.float64) / sizes[:, None]
    columns = {
        "probability": rounded(mean[:, 1:].sum(1)),
        "max_probability": np.maximum.reduceat(part.finding, start),
        "label": (counts + mean / 2).argmax(1).astype(np.int16),  # The probability breaks a tie.
        "share_of_frames": rounded(1 - counts[:, 0] / sizes),
    }
    return pa.table(_spans(part, start, start + sizes) | columns | _each_class(part, mean))


def _spans(part: Part, start: NDArray[np.int64], stop: NDArray[np.int64]) -> dict:
    recording = part.layout.recording_of(start)
    return {
        "recording": _names(part, recording),
        "start_frame": start - part.layout.offsets[recording],
        "stop_frame": stop - part.layout.offsets[recording],
        "start_s": rounded(part.times[start]),
        "stop_s": rounded(part.end_times[stop - 1]),
    }


def _class_counts(part: Part, start: NDArray[np.int64]) -> NDArray[np.int64]:
    """Count the labels from each start to the next: (starts, classes)."""
    masks = (part.labels == label for label in range(len(part.classes)))
    return np.column_stack([np.add.reduceat(mask, start, dtype=np.int64) for mask in masks])


def _each_class(part: Part, probabilities: NDArray) -> dict:
    named = enumerate(part.classes if len(part.classes) > 2 else ())
    return {f"p_{name}": rounded(probabilities[:, at]) for at, name in named}


def _names(part: Part, places: NDArray) -> pa.DictionaryArray:
    return _text([recording.name for recording in part.recordings], places)


def _text(words: Sequence[str], places: NDArray) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(places.astype(np.int32), pa.array(words, pa.string()))
