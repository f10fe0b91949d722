"""What counts as one case when readers are compared on frames, episodes and recordings."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import runs
from dugong_core.data.expert import UNREVIEWED
from dugong_core.evaluation.levels import LEAST_OVERLAP

Lanes = NDArray[np.int8]
"""Lanes hold each reader's class for each frame of one recording, or -1; (readers, frames)."""
Edges = list[tuple[int, int]]


class ReaderCases(NamedTuple):
    """These cases are things that several readers have answered.

    Attributes:
        answers: each reader's class, or -1 where they gave none; (rows, readers).
        size: how many cases each row stands for, such as a stretch's frames; (rows,).
    """

    answers: NDArray[np.int8]
    size: NDArray[np.int64]


class ReaderEpisode(NamedTuple):
    """This is one reader's episode, on frames `[start, stop)`."""

    reader: int
    start: int
    stop: int
    label: int


def shared(lanes: Lanes) -> Lanes:
    """Blank the frames that fewer than two readers have labelled."""
    return np.where((lanes >= 0).sum(0) > 1, lanes, np.int8(UNREVIEWED))


def frame_cases(lanes: Lanes) -> ReaderCases:
    """Return every frame as a case, with one row for each stretch in which no answer changes."""
    start = np.flatnonzero(np.append(True, (lanes[:, 1:] != lanes[:, :-1]).any(0)))
    return ReaderCases(lanes[:, start].T, np.diff(start, append=lanes.shape[1]))


def matched_episodes(lanes: Lanes) -> list[list[ReaderEpisode]]:
    """Group the episodes that are the same one, with at most one of each reader in a group.

    As in scoring, the best overlaps go first, and an overlap needs `LEAST_OVERLAP` of the union.
    """
    own = [
        [ReaderEpisode(reader, *run) for run in np.column_stack(runs(lane)).tolist() if run[2] > 0]
        for reader, lane in enumerate(lanes)
    ]
    groups = {episode: [episode] for episodes in own for episode in episodes}
    overlaps = [pair for two in combinations(own, 2) for pair in _overlaps(*two)]
    for share, first, second in sorted(overlaps, key=lambda pair: -pair[0]):
        both = groups[first] + groups[second]
        if share >= LEAST_OVERLAP and len({episode.reader for episode in both}) == len(both):
            groups |= dict.fromkeys(both, both)
    return [group for episode, group in groups.items() if episode == group[0]]


def episode_cases(lanes: Lanes, groups: Sequence[Sequence[ReaderEpisode]]) -> ReaderCases:
    """Return each group of episodes as a case, and each stretch in which nobody saw a finding.

    A reader with no episode in a case answers "background", if they labelled half of its frames.

    >>> lanes = np.array([[0, 1, 1, 0, 0, 0], [0, 0, 1, 0, 1, 0]], np.int8)
    >>> episode_cases(lanes, matched_episodes(lanes)).answers.tolist()
    [[1, 1], [0, 1], [0, 0], [0, 0], [0, 0]]
    """
    first, last, highest = runs(np.minimum(lanes.max(0), 1))
    spans = [(min(e.start for e in group), max(e.stop for e in group)) for group in groups]
    spans += zip(first[highest == 0].tolist(), last[highest == 0].tolist(), strict=True)
    start, stop = np.array(spans, np.int64).reshape(-1, 2).T
    seen = np.pad(np.cumsum(lanes >= 0, axis=1), ((0, 0), (1, 0)))
    has_looked = 2 * (seen[:, stop] - seen[:, start]) >= stop - start
    answers = np.where(has_looked.T, 0, UNREVIEWED).astype(np.int8)
    for row, group in enumerate(groups):
        for episode in group:
            answers[row, episode.reader] = episode.label
    return ReaderCases(answers, np.ones(len(answers), np.int64))


def edges(lanes: Lanes, groups: Sequence[Sequence[ReaderEpisode]]) -> tuple[Edges, Edges]:
    """Return two readers' starts, and their stops, of each episode that both have marked.

    An edge is left out where the labelled frames end, since the episode may go on beyond them.
    """
    is_open = np.pad(lanes.min(0) < 0, 1, constant_values=True)
    pairs = [group for group in groups if len(group) == 2]
    starts = [(a.start, b.start) for a, b in pairs if not is_open[max(a.start, b.start)]]
    stops = [(a.stop, b.stop) for a, b in pairs if not is_open[min(a.stop, b.stop) + 1]]
    return starts, stops


def _overlaps(
    first: Sequence[ReaderEpisode], second: Sequence[ReaderEpisode]
) -> list[tuple[float, ReaderEpisode, ReaderEpisode]]:
    """List two readers' episodes that overlap, with the share of their union that is common."""
    found, left, right = [], 0, 0
    while left < len(first) and right < len(second):
        a, b = first[left], second[right]
        if (common := min(a.stop, b.stop) - max(a.start, b.start)) > 0:
            found.append((common / (max(a.stop, b.stop) - min(a.start, b.start)), a, b))
        left, right = (left + 1, right) if a.stop <= b.stop else (left, right + 1)
    return found
