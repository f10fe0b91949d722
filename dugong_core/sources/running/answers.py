"""Checking what users' functions return."""

import math
import reprlib
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError

ABSTAIN = -1


class Ballot:
    """Turns a source's answer into a class's number.

    >>> ballot = Ballot(("background", "fall"))
    >>> [ballot.read(answer) for answer in (True, np.False_, "fall", 1, None, math.nan)]
    [1, 0, 1, 1, -1, -1]
    """

    def __init__(self, classes: tuple[str, ...]) -> None:
        self._classes = classes

    def read(self, answer: Any) -> int:
        if answer is None:
            return ABSTAIN
        if answer is False or answer is np.False_:
            return 0
        if answer is True or answer is np.True_:
            if len(self._classes) == 2:
                return 1
            raise self._refuse("True, but there are several findings")
        if isinstance(answer, str):
            if answer in self._classes:
                return self._classes.index(answer)
            raise self._refuse(f"{reprlib.repr(answer)}, which is not a class")
        if isinstance(answer, np.ndarray) and not answer.ndim:
            return self.read(answer.item())
        if isinstance(answer, Real):
            return self._number(float(answer))
        if isinstance(answer, np.ndarray | list):
            raise DugongError(
                f"It returned {np.size(answer) if hasattr(answer, 'size') else len(answer):,} "
                "values, not one vote. Reduce them first, as with .any() or .mean() > 0.5."
            )
        raise self._refuse(f"a {type(answer).__name__}")

    def _number(self, number: float) -> int:
        if math.isnan(number):
            return ABSTAIN
        if number.is_integer() and 0 <= number < len(self._classes):
            return int(number)
        if number == ABSTAIN:
            raise self._refuse("-1, which could mean no or could mean abstain")
        raise self._refuse(f"{number:g}, which is not a vote")

    def _refuse(self, what: str) -> DugongError:
        names = ", ".join(map(repr, self._classes))
        yes = "True, " if len(self._classes) == 2 else ""
        return DugongError(
            f"It returned {what}. Return {yes}False, a class's name ({names}), or None to abstain."
        )


def as_number(answer: Any) -> float:
    """A signal's answer for one frame."""
    if type(answer) is float:
        return answer
    if answer is None:
        return math.nan
    if isinstance(answer, np.number | np.bool_ | Real) or getattr(answer, "shape", None) == ():
        return float(answer)
    raise DugongError(
        f"A signal must return one number, and this one returned {type(answer).__name__}. "
        "Reduce an array first, as with .mean()."
    )


def as_numbers(answer: Any, frames: int) -> NDArray[np.float64]:
    """A signal's answer for a whole recording."""
    numbers = np.full(frames, np.nan) if answer is None else np.array(answer, np.float64)
    if numbers.shape != (frames,):
        raise DugongError(
            f"A signal of the whole recording must return one number for each of its {frames:,} "
            f"frames, and this one returned {numbers.size:,}."
        )
    return numbers
