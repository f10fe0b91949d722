"""The prevalence from third moments, which pairs of sources cannot give.

For three independent sources the third central moment of their votes, divided by the root of the
product of their three covariances, is the skewness of the label: (1 - 2p) / sqrt(p (1 - p)).
"""

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model.agreements import TINY
from dugong_core.label_model.constraints import Constraints
from dugong_core.label_model.moments import Moments


def shares_from_triples(
    moments: Moments,
    constraints: Constraints,
    effects: NDArray[np.float64],
    independent: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each class's log odds against the rest, and their precision; both (classes,).

    `independent` says how far each pair may be trusted, from 0 to 1.
    """
    agreements, n = constraints.agreements, moments.triples.shape[1]
    together, samples, trusted = (
        table[:n, :n] for table in (agreements.together, agreements.samples, independent)
    )
    absent = agreements.absent_if_silent[:n]
    fewest = np.minimum(np.minimum(together[:, :, None], together[:, None]), together)
    frames = np.where(_cube(absent), moments.triples[-1], fewest)
    weights = frames * _around(np.cbrt(samples / np.maximum(together, 1)) * np.sqrt(trusted))
    accuracy = constraints.accuracy(effects)[:n]
    moment, size = np.zeros((2, moments.classes))
    for c in range(moments.classes):
        rate, share = agreements.rates[:n, c], constraints.shares[:n, c]
        covariance = agreements.covariance[:n, c, :n, c]
        inverse = np.divide(1, np.sqrt(rate * (1 - rate)), where=rate % 1 > 0, out=np.zeros(n))
        third = moments.triples[c] / np.maximum(frames, 1) - _cube(rate)
        third -= sum(
            np.expand_dims(covariance, axis) * np.moveaxis(rate[:, None, None], 0, axis)
            for axis in range(3)
        )
        # The fitted correlations with the label are steadier than raw ones, but for their scale.
        fitted = np.maximum(accuracy[:, c, c] - rate, 0) * np.sqrt(share / (1 - share)) * inverse
        pairs = np.outer(fitted, fitted)
        scale = np.sum(trusted * samples * pairs * covariance * np.outer(inverse, inverse))
        scale = max(scale, 0) / (np.sum(trusted * samples * pairs**2) + TINY)
        expected = _cube(fitted) * scale**1.5
        moment[c] = np.sum(weights * expected * third * _cube(inverse))
        size[c] = np.sum(weights * expected**2)
    if moments.classes == 2:
        moment, size = moment - moment[::-1], size + size[::-1]
    log_odds = -2 * np.arcsinh(moment / (size + TINY) / 2)
    # Each triple was met six times, and triples that share sources are not independent.
    sharing = max(agreements.voting[:n].sum() - 2, 1)
    return log_odds, size / (6 * sharing) / (2 * np.cosh(log_odds / 2)) ** 2


def _cube(values: NDArray) -> NDArray:
    return values[:, None, None] * values[:, None] * values


def _around(pairs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Multiply the three pairs of each triple."""
    return pairs[:, :, None] * pairs[:, None] * pairs
