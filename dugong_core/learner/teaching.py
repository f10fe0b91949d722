"""Which stretches would teach the most, and which labelled moments a frame resembles."""

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Features, Layout, Votes
from dugong_core.learner.constants import CONSTANTS
from dugong_core.learner.inputs import Inputs

_MOST_CANDIDATES = 1200
_LOOKS_A_STRETCH = 6
_MOST_MOMENTS = 3000


def most_instructive(
    votes: Votes,
    features: Features,
    probabilities: NDArray[np.float64],
    unreviewed: NDArray[np.bool_],
    taught: NDArray[np.bool_],
    episode: float,
    count: int,
) -> NDArray[np.int64]:
    """Return `start, stop` of the stretches to label next, best first; (at most count, 2).

    A stretch is worth as much as the doubt that it would settle in itself and in the stretches
    that resemble it, less what labelled or earlier ones settle already. With few labels the
    probabilities say little, so all stretches count alike and the choice is varied.

    Args:
        probabilities: the model's, (frames, classes).
        unreviewed: the frames that may be offered, (frames,).
        taught: the frames that the model has learned from, (frames,).
        episode: the mean episode in frames.
    """
    stretches = _stretches(votes)
    start, stop = stretches.offsets[:-1], stretches.offsets[1:]
    is_open = stretches.per_recording(unreviewed) > stretches.lengths / 2
    is_taught = (stretches.per_recording(taught) > 0) & ~is_open
    doubt = stretches.per_recording(1 - (probabilities**2).sum(axis=1)) / stretches.lengths
    offered, known = (
        _candidates(np.flatnonzero(is_open), doubt),
        _evenly(np.flatnonzero(is_taught), 500),
    )
    if not len(offered):
        return np.empty((0, 2), np.int64)
    both = np.sort(np.append(offered, known))
    likeness = _likeness(votes, features, episode, start[both], stop[both])[
        :, np.isin(both, offered)
    ]
    settled = likeness[np.isin(both, known)].max(axis=0, initial=0)
    likeness = likeness[np.isin(both, offered)]
    experience = len(known) / (len(known) + CONSTANTS.stretches_for_half_experience)
    worth = (doubt[offered] / (doubt[offered].max() + 1e-9) + 1e-3) ** (2 * experience)
    chosen: list[int] = []
    for _ in range(min(count, len(offered))):
        gain = np.maximum(likeness - settled, 0) @ worth.astype(np.float32) * np.sqrt(worth)
        gain[chosen] = -1
        chosen.append(int(gain.argmax()))
        settled = np.maximum(settled, likeness[chosen[-1]])
    return np.column_stack([start, stop])[offered[chosen]]


def most_alike(
    inputs: Inputs,
    votes: Votes,
    features: Features,
    labels: NDArray[np.int8],
    frame: int,
    count: int,
) -> list[int]:
    """Return the labelled frames whose inputs lie nearest this frame's, nearest first.

    No two are of one labelled run, and none is of the frame's own.
    """
    run_starts = votes.layout.runs(labels).start
    frames = np.union1d(_evenly(np.flatnonzero(labels >= 0), _MOST_MOMENTS), [frame])
    seen, own = inputs.at(votes, features, frames), np.searchsorted(frames, frame)
    order = np.argsort(((seen - seen[own]) ** 2).sum(axis=1), kind="stable")
    run = np.searchsorted(run_starts, frames, side="right")
    order = order[run[order] != run[own]]
    firsts = np.sort(np.unique(run[order], return_index=True)[1])
    return frames[order[firsts[:count]]].tolist()


def _stretches(votes: Votes) -> Layout:
    """Cut each recording into equal stretches of a few seconds. A short clip stays whole."""
    rates = np.nan_to_num(
        np.zeros(len(votes.lengths)) if votes.frame_rates is None else votes.frame_rates
    )
    wanted = np.maximum(CONSTANTS.stretch_seconds * rates, CONSTANTS.fewest_stretch_frames)
    counts = np.maximum(np.round(votes.lengths / wanted), votes.lengths > 0).astype(np.int64)
    return votes.layout.pieces(counts)


def _candidates(places: NDArray[np.int64], doubt: NDArray[np.float64]) -> NDArray[np.int64]:
    """Keep the most doubtful stretches, and as many from all over."""
    if len(places) <= _MOST_CANDIDATES:
        return places
    doubtful = places[np.argsort(-doubt[places], kind="stable")[: _MOST_CANDIDATES // 2]]
    return np.union1d(doubtful, _evenly(places, _MOST_CANDIDATES // 2))


def _evenly(places: NDArray[np.int64], most: int) -> NDArray[np.int64]:
    return places[:: max(1, -(-len(places) // most))]


def _likeness(
    votes: Votes, features: Features, episode: float, start: NDArray, stop: NDArray
) -> NDArray[np.float32]:
    """Return how alike each two stretches are in their mean inputs, from 0 to 1."""
    looks = (np.arange(_LOOKS_A_STRETCH) + 0.5) / _LOOKS_A_STRETCH
    frames = start[:, None] + (looks * (stop - start)[:, None]).astype(np.int64)
    seen = Inputs.fit(votes, features, episode).at(votes, features, frames.ravel())
    means = seen.reshape(len(start), _LOOKS_A_STRETCH, seen.shape[1]).mean(axis=1)
    means -= means.mean(axis=0)
    sizes = (means**2).sum(axis=1)
    distances = np.maximum(sizes[:, None] + sizes - 2 * means @ means.T, 0)
    return np.exp(-distances / (distances.mean() + 1e-9))
