"""Votes that do not name one class: a probability, "at least 2", or "not this class".

Each is held as one probability a class. A set of classes is spread evenly over its members.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.data.checks import ABSTAIN
from dugong_core.errors import DugongError

Graded = NDArray[np.float32]
"""Each class's probability, (votes, classes). An abstention is a row of zeros."""

# Probabilities that were rounded for a table may miss a total of 1 by this much.
ROUNDING = 0.02


def as_graded(values: ArrayLike, classes: int, owner: str) -> Graded:
    """Check probabilities: a row for each vote, or with two classes the finding's. NaN abstains.

    >>> as_graded([0.25, np.nan], 2, "A source").tolist()
    [[0.75, 0.25], [0.0, 0.0]]
    """
    advice = f"Give {classes} probabilities that add up to 1 for each vote, or NaN to abstain."
    try:
        rows = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise DugongError(f"{owner} holds something that is not a number. {advice}") from error
    if rows.ndim == 1 and classes == 2:
        rows = np.column_stack([1 - rows, rows])
    if rows.ndim != 2 or rows.shape[1] != classes:
        raise DugongError(f"{owner} has probabilities of shape {rows.shape}. {advice}")
    totals = rows.sum(axis=1, keepdims=True)
    if (wrong := (rows < 0).any(axis=1) | (np.abs(totals[:, 0] - 1) > ROUNDING)).any():
        raise DugongError(f"{owner} holds {rows[wrong.argmax()].round(6).tolist()}. {advice}")
    return np.nan_to_num(rows / totals).astype(np.float32)


def certain(votes: NDArray[np.integer], classes: int) -> Graded:
    """Return plain votes as probabilities of 0 and 1."""
    return np.eye(classes + 1, classes, dtype=np.float32)[votes]


def likeliest(graded: Graded) -> NDArray[np.int8]:
    """Return the plain vote nearest to each. A set gives its lowest class, and one half a yes.

    >>> likeliest(np.array([[0, 0.5, 0.5], [0.2, 0.1, 0.7], [0, 0, 0]])).tolist()
    [1, 2, -1]
    """
    votes = graded[:, 1] >= graded[:, 0] if graded.shape[1] == 2 else graded.argmax(axis=1)
    return np.where(graded.any(axis=1), votes, ABSTAIN).astype(np.int8)


def backed(graded: Graded) -> NDArray[np.bool_]:
    """Mark each vote's likeliest class, or all of its set: (votes, classes).

    >>> backed(np.array([[0, 0.5, 0.5], [0.2, 0.1, 0.7], [0, 0, 0]])).astype(int).tolist()
    [[0, 1, 1], [0, 0, 1], [0, 0, 0]]
    """
    highest = np.maximum.reduce(list(graded.T))[:, None]
    return (graded == highest) & (highest > 0)


def in_words(probabilities: NDArray[np.floating], classes: Sequence[str]) -> str:
    """Say what one vote, (classes,), means.

    >>> grades = ["none", "mild", "moderate", "severe"]
    >>> [in_words(np.array(row), grades) for row in ([0, 0, 0.5, 0.5], [0.2, 0.7, 0.1, 0])]
    ['at least moderate', 'mild 70%, none 20%, moderate 10%']
    """
    members = np.flatnonzero(probabilities).tolist()
    if len(classes) == 2:
        return f"{classes[1]} {probabilities[1]:.0%}"
    if len(members) == 1:
        return classes[members[0]]
    if np.ptp(probabilities[members]) == 0:
        if len(members) == len(classes) - 1:
            return f"not {classes[int(probabilities.argmin())]}"
        if members == list(range(members[0], len(classes))):
            return f"at least {classes[members[0]]}"
        if members == list(range(len(members))):
            return f"at most {classes[members[-1]]}"
    members.sort(key=lambda label: -probabilities[label])
    return ", ".join(f"{classes[label]} {probabilities[label]:.0%}" for label in members[:3])
