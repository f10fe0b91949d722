"""A question about whole recordings, in which each recording is one example."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Features, Layout, Probabilities, Votes
from dugong_core.data.graded import likeliest


def as_single_frames(
    votes: Votes, features: Features, rules: Probabilities
) -> tuple[Votes, Features, Probabilities]:
    """Reduce each recording to one frame, with the mean of its votes, features and rules."""
    layout = votes.layout
    shares = [
        _means(layout, votes.graded_on_frames(name)).astype(np.float32) for name in votes.names
    ]
    single = Votes(
        Layout.of(np.ones_like(layout.lengths), layout.patients),
        votes.classes,
        votes.names,
        np.array([likeliest(own) for own in shares], np.int8).reshape(votes.present.T.shape),
        (),
        votes.present,
        None,
        dict(enumerate(shares)),
    )
    blocks = {name: list(map(_mean_row, block)) for name, block in features.blocks.items()}
    classes = _means(layout, rules.frames)
    classes[layout.lengths == 0, 0] = 1
    return single, replace(features, blocks=blocks), Probabilities(classes, 1 - classes[:, 0])


def _means(layout: Layout, frames: NDArray) -> NDArray[np.float64]:
    return (layout.per_recording(frames.T.astype(float)) / np.maximum(layout.lengths, 1)).T


def _mean_row(rows: NDArray) -> NDArray:
    """Average the values that are not missing, (1, width). No rows give none."""
    if not rows.size:
        return rows
    known = np.isfinite(rows)
    counts = known.sum(axis=0, keepdims=True)
    totals = np.sum(rows, axis=0, dtype=np.float64, where=known, keepdims=True)
    return np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)
