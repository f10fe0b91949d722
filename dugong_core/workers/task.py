"""What the local pool and the cluster have in common."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Cause = Literal["error", "crash", "time", "memory"]


@dataclass(frozen=True)
class TaskFailure:
    """This stands in for the result of a task that raised, or whose worker was lost.

    Attributes:
        cause: "error" where the task raised. The others cost the worker its life.
        mark: What was running and where, as the task last wrote to `child.mark`.
        stack: (file, line) of the calls under way when the worker was lost, innermost first.
    """

    message: str
    cause: Cause = "error"
    mark: tuple[int, int] = (0, 0)
    stack: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class Limits:
    """The limits say when to stop a worker.

    Attributes:
        seconds: How long `child.mark` may stay as it is, while it names what is timed.
        memory: Bytes a worker may hold. None shares half of the machine's among the cores.
    """

    seconds: float = 30.0
    memory: int | None = None


class Backlog:
    """The backlog deals out the indices of the waiting items, in batches of about `seconds`."""

    def __init__(self, items: int, seconds: float) -> None:
        self._waiting = deque(range(items))
        self._seconds = seconds
        self._size = 1

    def __len__(self) -> int:
        return len(self._waiting)

    def take(self, workers: int) -> list[int]:
        """Take the next batch. Batches shrink towards the end, so that workers finish together."""
        size = max(1, min(self._size, len(self._waiting) // (4 * workers)))
        return [self._waiting.popleft() for _ in range(size)]

    def put_back(self, indices: Iterable[int]) -> None:
        self._waiting.extendleft(sorted(indices, reverse=True))

    def timed(self, items: int, seconds: float) -> None:
        """Learn from a finished batch."""
        self._size = max(1, min(4 * items, 256, int(self._seconds * items / max(seconds, 1e-6))))
