"""Loading what will be needed next, while something else is being waited for."""

import threading
from collections.abc import Callable

from dugong_core.workers.local import start_idle_workers

READING = ("dugong_core.recordings.formats.video", "av")
RUNNING = (*READING, "dugong_core.engine.task", "cv2")
TABLES = "dugong_core.recordings.metadata"


def start_workers(modules: tuple[str, ...] = RUNNING) -> None:
    """Start workers now, so that the first file or the first draft need not wait for one."""
    start_idle_workers(modules)


def warm_up(then: Callable[[], object] = lambda: None) -> None:
    """Fit a tiny model on another thread. After an install, that is when the loops compile."""
    threading.Thread(target=_fit_tiny_model, args=(then,)).start()


def _fit_tiny_model(then: Callable[[], object]) -> None:
    from dugong_core.data import Votes
    from dugong_core.model import LabelModel

    votes = Votes.from_matrix([[0, 0, -1]] * 8 + [[1, 1, 1]] * 4)
    votes = votes.with_spans("span", [0, 6], [6, 12], [0, 1])
    try:
        for expert in (None, [0] * 8 + [1] * 4):
            LabelModel().fit(votes, expert).predict(votes)
    except RuntimeError:  # A short command has ended first, and Python starts no more threads.
        return
    then()
