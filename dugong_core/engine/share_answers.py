"""What functions answered on single shares of a long video, for the run over all of it to reuse.

Only functions that keep no state are run on shares. Their answers are then the same as in one pass
in order, so they can save work and can never change a result. Any call may be left unanswered.
"""

import json
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dugong_core.digests import digest
from dugong_core.engine.cache import CacheEntry, Dependency, unpack_dependencies


def answers_key(function_key: str, classes: tuple[str, ...] | None) -> str:
    """Return what a signal's answers are kept under, or a source's on these `classes`."""
    return function_key if classes is None else digest(f"{function_key} {classes}")


class ShareAnswers(NamedTuple):
    """These are one function's answers from frame `start` on. An entry's data holds them as JSON.

    Attributes:
        answers: For each frame, a number, a vote, or [stop, vote] of the window that starts there.
            It is None where there is no answer.
    """

    start: int
    answers: list[Any]

    def tobytes(self) -> bytes:
        return json.dumps(self, separators=(",", ":")).encode()


class EarlierAnswers:
    """This looks up one function's answers on all shares, as a run goes through them in order.

    A share's answers are withheld until the run has itself used all that they used, such as a
    column or a signal. So what the run notes of its dependencies is complete.

    Args:
        entries: By the share's first frame.
        used: Gives what the run has used so far.
    """

    def __init__(
        self, entries: Sequence[tuple[int, CacheEntry]], used: Callable[[], set[Dependency]]
    ) -> None:
        self._entries, self._used = sorted(entries), used
        self._starts = [start for start, _ in self._entries]
        self._share, self._unused = ShareAnswers(0, []), set[Dependency]()
        self._place = -1
        self.seconds = sum(entry.seconds for _, entry in entries)

    def at(self, index: int) -> Any:
        """Return the answer on a frame, or None."""
        place = bisect_right(self._starts, index) - 1
        if place < 0:
            return None
        if place != self._place:
            entry = self._entries[place][1]
            self._place, self._share = place, ShareAnswers(*json.loads(entry.data))
            self._unused = set(unpack_dependencies(entry.dependencies))
        if self._unused:
            self._unused -= self._used()
        start, answers = self._share
        if self._unused or index - start >= len(answers):
            return None
        return _with_tuples(answers[index - start])


def _with_tuples(answer: Any) -> Any:
    return tuple(map(_with_tuples, answer)) if type(answer) is list else answer
