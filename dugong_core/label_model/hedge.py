"""Leaning each frame toward its majority vote, where the model has least to go on.

That is where sources repeat their errors. The votes then hold few independent observations, so the
prior weighs heavily, and the chain carries a slightly wrong one over whole episodes. The lean is
bounded and is not passed on to neighbours, so it only decides frames in doubt. It could break a
hard limit, so a prior that has one is left exact.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Votes
from dugong_core.label_model.evidence import add_log_likelihood
from dugong_core.label_model.parameters import Parameters
from dugong_core.label_model.weighting import face_value

LOG_ODDS = 1.0
_TIE = 1e-9


def leaders(parameters: Parameters, votes: Votes) -> NDArray[np.bool_]:
    """Mark the classes with the most votes, (classes, frames): all of them where nothing voted."""
    counts = face_value(votes.classes) * parameters.majority_weight[:, None, None]
    counting = replace(parameters, log_ratio=counts[None], trust_votes=True)
    margins = np.zeros((votes.classes, votes.frames))
    for name in parameters.check_sources(votes):
        add_log_likelihood(counting, votes, name, margins)
    return margins >= margins.max(axis=0) - _TIE


def hedged(parameters: Parameters, votes: Votes, frames: NDArray) -> NDArray[np.float64]:
    """Return the probabilities `frames`, (frames, classes), leant toward the `leaders`."""
    if not parameters.majority_weight.any():
        return frames
    leant = frames.T * (1 + np.expm1(LOG_ODDS) * leaders(parameters, votes))
    leant /= leant.sum(axis=0)
    return leant.T
