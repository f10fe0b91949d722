"""Remembering a derived value for as long as what it came from stays the same."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """A memo holds one value. Threads that ask at the same time compute it once.

    >>> memo = Memo()
    >>> memo.get("a", lambda: 1), memo.get("a", lambda: 2), memo.get("b", lambda: 3)
    (1, 1, 3)
    >>> memo.known("a"), memo.known("b")
    (None, 3)
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._held: tuple[object, T] | None = None

    def known(self, key: object) -> T | None:
        """Return the value for `key` if it is held, without waiting for one that is on its way."""
        held = self._held
        return held[1] if held and held[0] == key else None

    def get(self, key: object, compute: Callable[[], T]) -> T:
        """Return the value last computed, if that was for an equal `key`; otherwise a new one."""
        with self._lock:
            if self._held is None or not (self._held[0] is key or self._held[0] == key):
                self._held = None  # Frees the old value before its successor is built.
                self._held = (key, compute())
            return self._held[1]
