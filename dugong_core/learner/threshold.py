"""The thresholds at which probabilities promise the highest F1, or for a score the best grades."""

import numpy as np
from numpy.typing import NDArray

from dugong_core.learner.constants import CONSTANTS

_FRAMES_TO_TRY = 50_000
_ROUNDS = 4


def best_threshold(probabilities: NDArray[np.float64]) -> float:
    """Return the threshold with the highest F1 if the probabilities, (frames, classes), are right.

    F1 is the finding's, or with more classes the mean over all. Honest probabilities of a rare
    finding seldom pass one half, so the threshold usually lies below that. Where they hardly
    beat always answering yes, it is one half, so that knowing nothing labels nothing.

    >>> best_threshold(np.array([[0.55, 0.45]] + [[0.99, 0.01]] * 9))
    0.29
    >>> best_threshold(np.array([[0.9, 0.1]] * 10))
    0.5
    """
    count = min(len(probabilities), _FRAMES_TO_TRY)
    if not count:
        return 0.5
    sample = probabilities[np.linspace(0, len(probabilities) - 1, count).astype(np.int64)]
    sample = sample[np.argsort(sample[:, 0], kind="stable")]
    scores = _expected_f1(sample)
    best = int(scores.argmax())
    if scores[best] < scores[-1] + CONSTANTS.least_gain_over_guessing:
        return 0.5
    # With two classes a frame helps exactly if its probability exceeds half the best F1.
    aim = scores[best] / 2 if sample.shape[1] == 2 else 0.5
    return round(float(np.clip(aim, 1 - sample[best + 1, 0], 1 - sample[best, 0])), 2) or 0.01


def best_grade_thresholds(probabilities: NDArray[np.float64]) -> tuple[float, ...]:
    """Return the thresholds of "at least 1", "at least 2" and so on, for a score.

    Cutting each at one half gives the median, which has the least mean error but shuns the
    outer grades. Weighted kappa is highest if each is moved toward that step's own share, by 1
    minus the kappa. Each measure loses little near its best, so they are moved half that far.

    >>> best_grade_thresholds(np.array([[0.6, 0.3, 0.1], [0.1, 0.5, 0.4]] * 5))
    (0.55, 0.42)
    """
    at_least = 1 - np.cumsum(probabilities[:, :-1], axis=1)
    thresholds = np.full(at_least.shape[1], 0.5)
    if not len(at_least):
        return tuple(thresholds.tolist())
    shares = at_least.mean(axis=0)
    for _ in range(_ROUNDS):
        called = at_least >= thresholds
        error = np.abs(called - at_least).mean(axis=0).sum()
        by_chance = (shares + called.mean(axis=0) * (1 - 2 * shares)).sum()
        thresholds = 0.5 + (shares - 0.5) * error / (by_chance + 1e-9) * CONSTANTS.toward_kappa
    return tuple(thresholds.round(2).tolist())


def _expected_f1(ordered: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the F1 that is expected if only the first 1, 2, ... frames are called findings."""
    frames, classes = ordered.shape
    likeliest, expected = ordered[:, 1:].argmax(axis=1) + 1, ordered.sum(axis=0) + 1e-9
    total = np.zeros(frames)
    for label in range(1, classes):
        called = likeliest == label
        total += 2 * np.cumsum(ordered[:, label] * called) / (np.cumsum(called) + expected[label])
    if classes == 2:
        return total
    right = expected[0] - np.cumsum(ordered[:, 0])
    return (total + 2 * right / (np.arange(frames)[::-1] + expected[0])) / classes
