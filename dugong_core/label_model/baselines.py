"""The paper's baselines (section 4.2). Both label each frame alone, with span votes copied on."""

from functools import reduce
from operator import add

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, Votes, vote_counts
from dugong_core.data.prior import Prior
from dugong_core.label_model.estimators import by_moments
from dugong_core.label_model.fitting import fit
from dugong_core.label_model.moments import Moments

_FRAMES_AT_ONCE = 250_000


def majority_vote(votes: Votes, prior: Prior | None = None) -> NDArray[np.float64]:
    """Return each class's share of a frame's votes, (frames, classes).

    Ties lean, by a hair, to the commonest class of the prior, or without one to the background.
    A frame with no votes goes to that class outright.

    >>> majority_vote(Votes.from_matrix([[1, 1, 0], [1, 0, -1], [-1, -1, -1]])).argmax(1).tolist()
    [1, 0, 0]
    """
    order = np.arange(votes.classes)
    if prior is not None and prior.prevalence is not None:
        order = np.argsort(-prior.shares(votes.classes), kind="stable")
    counts = vote_counts(votes).astype(float)
    counts[~counts.any(axis=1), order[0]] = 1
    counts[:, order] *= 1 - 1e-6 * np.arange(votes.classes)
    return counts / counts.sum(axis=1, keepdims=True)


def data_programming(
    votes: Votes, prior: Prior | None = None, *, on: Votes | None = None
) -> NDArray[np.float64]:
    """Return (frames, classes) from a model that knows nothing of time or of resolutions.

    Each source has its own estimated accuracies, sources count as independent, abstentions say
    nothing, and of the prior only the prevalence is used. It learns from `votes`, and labels them
    or else those `on` other recordings.
    """
    parts = (
        Moments.of(_flat(votes.select(part))) for part in votes.layout.batches(_FRAMES_AT_ONCE)
    )
    prevalence = Prior(None if prior is None else prior.prevalence)
    independent = np.zeros((len(votes.names), len(votes.names)), bool)
    fitted = fit(reduce(add, parts), prevalence, independent, by_moments)
    shares = fitted.prior.shares(votes.classes)
    flat = _flat(votes if on is None else on)
    scores = np.tile(np.log(np.maximum(shares, 1e-12)), (flat.frames, 1))
    for row, accuracy in zip(flat.rows, fitted.parameters.accuracy[0], strict=True):
        voted = row != ABSTAIN
        scores[voted] += np.log(accuracy).T[row[voted]]
    scores = np.exp(scores - scores.max(axis=1, keepdims=True))
    return scores / scores.sum(axis=1, keepdims=True)


def _flat(votes: Votes) -> Votes:
    """Copy span votes onto their frames, so that every source is a frame source."""
    matrix = votes.on_frames()
    return Votes.from_matrix(matrix, votes.lengths, votes.classes, votes.names, None, votes.present)
