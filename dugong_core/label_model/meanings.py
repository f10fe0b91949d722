"""What a symbol stands for, where that is more than its own class.

A graded vote is counted as its likeliest class, so the fit is the same as for plain votes. The
*meaning* of a symbol is the mean of the probabilities behind it. It says what to believe of the
source before any check, and the checks then say how far its numbers can be taken at face value.
"""

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Votes
from dugong_core.data.graded import backed
from dugong_core.label_model.constants import CONSTANTS, TINY

_BALANCING_ROUNDS = 60


def sum_by_symbol(votes: Votes) -> NDArray[np.float64]:
    """Add up each graded source's probabilities over the frames with each vote.

    The result is (sources, votes, classes), and 0 for a plain source.
    """
    sums = np.zeros((len(votes.names), votes.classes, votes.classes))
    for name in votes.graded_names:
        start, stop, vote, graded = votes.graded_spans(name)
        assert graded is not None
        for label, column in enumerate(graded.T):
            frames = (stop - start) * column
            sums[votes.index(name), :, label] = np.bincount(vote, frames, votes.classes)
    return sums


def pooled(votes: Votes, names: list[str]) -> NDArray[np.float32]:
    """Return a majority vote of these sources that heeds graded votes, (frames, classes).

    Each source backs its likeliest class, or all of its set, and a tie goes to the background. A
    frame's graded sources then settle their own part of it, by the product of their probabilities.
    """
    backing, logs = np.zeros((2, votes.classes, votes.frames), np.float32)
    voters, graded = np.zeros((2, votes.frames), np.float32)
    for name in names:
        said = np.ascontiguousarray(votes.graded_on_frames(name).T)
        has_voted = said.any(axis=0)
        backing += backed(said.T).T
        voters += has_voted
        if name in votes.graded_names:
            graded += has_voted
            logs += np.log1p(said / CONSTANTS.least_pooled)
    winners = backing == backing.max(axis=0)
    tied = winners.sum(axis=0) > 1
    winners[:, tied] = np.arange(votes.classes)[:, None] == 0
    odds, part = np.exp(logs - logs.max(axis=0)), graded / np.maximum(voters, 1)
    return (part * odds / odds.sum(axis=0) + (1 - part) * winners).T


def near_misses(classes: int) -> NDArray[np.float64]:
    """Return how likely each grade is, in proportion, to be taken for each; (classes, classes)."""
    apart = np.subtract.outer(np.arange(classes), np.arange(classes))
    return CONSTANTS.near_miss ** (apart**2.0)


def accuracy_as_meant(
    meanings: NDArray[np.float64], rates: NDArray[np.float64], shares: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the accuracies of sources whose symbols mean what they say.

    The odds between symbols are kept, and scaled to the sources' rates and the classes' shares.

    Args:
        meanings: each class's probability given each vote, (sources, votes, classes).
        rates: of each vote and of abstention, (sources, symbols).
        shares: of each source's task, (sources, classes).
    """
    joint = np.ones((*shares.shape, rates.shape[1]))
    joint[..., :-1] = meanings.transpose(0, 2, 1) + CONSTANTS.surest_vote
    for _ in range(_BALANCING_ROUNDS):
        joint *= shares[..., None] / (joint.sum(axis=2, keepdims=True) + TINY)
        joint *= rates[:, None] / (joint.sum(axis=1, keepdims=True) + TINY)
    return joint / (joint.sum(axis=2, keepdims=True) + TINY)


def stated_log_odds(graded: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return each finding's log odds against the background, in the last axis; 0 for no vote."""
    logs = np.log(graded + CONSTANTS.surest_vote)
    return logs[..., 1:] - logs[..., :1]


def calibration(
    stated: NDArray[np.floating], estimated: NDArray[np.float64], rates: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the share of each source's stated log odds that its accuracy bears out, (sources,).

    It is the slope of the one on the other across the source's votes: 1 where it is calibrated or
    cannot be checked, and less where it is too sure.

    Args:
        stated, estimated: the log odds of each vote, (sources, votes, findings).
        rates: of each vote, (sources, votes).
    """
    weights = (rates / (rates.sum(axis=1, keepdims=True) + TINY))[..., None]

    def centred(log_odds: NDArray[np.floating]) -> NDArray[np.floating]:
        logs = np.pad(log_odds, [(0, 0), (0, 0), (1, 0)])
        logs -= logs.mean(axis=2, keepdims=True)
        return logs - (weights * logs).sum(axis=1, keepdims=True)

    said, found = centred(stated), centred(estimated)
    unchecked = CONSTANTS.unchecked_spread
    slope = ((weights * said * found).sum(axis=(1, 2)) + unchecked) / (
        (weights * said**2).sum(axis=(1, 2)) + unchecked
    )
    return np.clip(slope, -CONSTANTS.steepest_calibration, CONSTANTS.steepest_calibration)
