"""Running the learner's independent parts side by side."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

T = TypeVar("T")
_MOST_THREADS = 4
_lock = threading.Lock()
_limits = ExitStack()
_callers = 0


def on_all_cores(calls: Sequence[Callable[[], T]]) -> list[T]:
    """Make the calls on threads, and return their results in order."""
    with _one_blas_thread():
        if len(calls) < 2:
            return [call() for call in calls]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            return list(pool.map(lambda call: call(), calls))


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Keep BLAS from spreading small products over the cores, which costs more than it saves.

    The limit holds for the whole process, so the last caller to leave lifts it.
    """
    global _callers
    with _lock:
        if not _callers:
            _limits.enter_context(_controller().limit(limits=1, user_api="blas"))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limits.close()


@cache
def _controller() -> "ThreadpoolController":
    import scipy.optimize  # noqa: F401  # It brings a BLAS of its own, which must be found too.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
