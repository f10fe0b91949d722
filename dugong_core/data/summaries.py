"""Coverage, overlap, conflict and agreement. Span votes count on each of their frames.

Figures are shares of all frames, one for each source in `votes.names`. Masks are (frames,), for
the named source or, without a name, for the sources together. A vote for a set, such as "at
least 2", backs each of its classes.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.checks import ABSTAIN
from dugong_core.data.graded import backed
from dugong_core.data.votes import Votes

_FRAMES_AT_ONCE = 1 << 14


def vote_counts(votes: Votes) -> NDArray[np.int32]:
    """Count the sources that back each class: (frames, classes).

    >>> vote_counts(Votes.from_matrix([[1, 1, 0], [-1, 0, -1]])).tolist()
    [[1, 2], [1, 0]]
    """
    counts = np.zeros((votes.classes, votes.frames), np.int32)
    for classes in _backed_by_each(votes):
        counts += classes
    return counts.T


def voters(votes: Votes) -> NDArray[np.int32]:
    """Count the sources that vote: (frames,)."""
    return (votes.on_frames().T != ABSTAIN).sum(axis=0, dtype=np.int32)


def outvoted(votes: Votes) -> NDArray[np.int32]:
    """Count the sources that vote against the class with most backing: (frames,)."""
    return voters(votes) - vote_counts(votes).T.max(axis=0)


def coverage_mask(votes: Votes, name: str | None = None) -> NDArray[np.bool_]:
    """Mark the frames with a vote."""
    voted = votes.on_frames().T != ABSTAIN
    return voted.any(axis=0) if name is None else voted[votes.index(name)]


def overlap_mask(votes: Votes, name: str | None = None) -> NDArray[np.bool_]:
    """Mark the frames on which another source votes too."""
    return (voters(votes) > 1) & coverage_mask(votes, name)


def conflict_mask(votes: Votes, name: str | None = None) -> NDArray[np.bool_]:
    """Mark the frames on which no class suits all the votes."""
    return (outvoted(votes) > 0) & coverage_mask(votes, name)


def coverage(votes: Votes) -> NDArray[np.float64]:
    """Return the share of frames on which each source votes.

    >>> coverage(Votes.from_matrix([[1, 1], [0, -1]])).tolist()
    [1.0, 0.5]
    """
    return _share_voting(votes, np.ones(votes.frames, bool))


def overlap(votes: Votes) -> NDArray[np.float64]:
    """Return the share of frames on which each source votes beside another.

    >>> overlap(Votes.from_matrix([[1, 1], [0, -1]])).tolist()
    [0.5, 0.5]
    """
    return _share_voting(votes, overlap_mask(votes))


def conflict(votes: Votes) -> NDArray[np.float64]:
    """Return the share of frames on which each source votes against another.

    >>> conflict(Votes.from_matrix([[1, 0, -1], [0, 0, 0]])).tolist()
    [0.5, 0.5, 0.0]
    """
    return _share_voting(votes, conflict_mask(votes))


def agreement(votes: Votes) -> NDArray[np.float64]:
    """Return how often two sources agree where both vote: (sources, sources), NaN if never.

    >>> agreement(Votes.from_matrix([[1, 1], [0, 1], [0, -1]])).tolist()
    [[1.0, 0.5], [0.5, 1.0]]
    """
    rows = votes.on_frames().T
    both, same = np.zeros((2, len(rows), len(rows)))
    for first in range(0, votes.frames, _FRAMES_AT_ONCE):
        part = rows[:, first : first + _FRAMES_AT_ONCE]
        both += _together(part != ABSTAIN)
        for value in range(votes.classes):
            same += _together(part == value)
    for name in _may_give_sets(votes):
        at = votes.index(name)
        own = _backed_by(votes, name, rows[at])
        same[at] = same[:, at] = [(own & each).any(axis=0).sum() for each in _backed_by_each(votes)]
    return np.divide(same, both, out=np.full_like(same, np.nan), where=both > 0)


def _may_give_sets(votes: Votes) -> tuple[str, ...]:
    return votes.graded_names if votes.classes > 2 else ()


def _backed_by(votes: Votes, name: str, row: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Mark the classes that a source backs, (classes, frames). `row` holds its plain votes."""
    if name in _may_give_sets(votes):
        return backed(votes.graded_on_frames(name)).T & (row != ABSTAIN)
    return row == np.arange(votes.classes, dtype=np.int8)[:, None]


def _backed_by_each(votes: Votes) -> Iterator[NDArray[np.bool_]]:
    for name, row in zip(votes.names, votes.on_frames().T, strict=True):
        yield _backed_by(votes, name, row)


def _together(marks: NDArray[np.bool_]) -> NDArray[np.float32]:
    ones = marks.astype(np.float32)
    return ones @ ones.T


def _share_voting(votes: Votes, where: NDArray[np.bool_]) -> NDArray[np.float64]:
    counts = [np.count_nonzero((row != ABSTAIN) & where) for row in votes.on_frames().T]
    return np.array(counts, float) / max(votes.frames, 1)
