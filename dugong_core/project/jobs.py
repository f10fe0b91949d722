"""Long steps that run in the background, so that they outlive the page that started them."""

import logging
import threading
from collections.abc import Callable
from time import monotonic
from typing import Any, Literal

from dugong_core.errors import explain, is_expected
from dugong_core.progress import Cancelled, Progress

State = Literal["running", "done", "failed", "cancelled"]
SECONDS_TO_JUDGE_PACE = 5.0


class Job:
    """One call of `work(progress)` on its own thread.

    Attributes:
        step, done, total: What it last reported.
        result: What it returned, once `state` is "done".
        error: A sentence for the user, once `state` is "failed".
    """

    def __init__(self, work: Callable[[Progress], Any]) -> None:
        self.state: State = "running"
        self.step, self.done, self.total = "Starting", 0, 0
        self.result: Any = None
        self.error = ""
        self._step_began = monotonic(), 0
        self._cancelled = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self.state == "running"

    @property
    def is_cancelled(self) -> bool:
        """Say whether it was told to stop, even if it has yet to."""
        return self._cancelled.is_set()

    @property
    def seconds_left(self) -> float | None:
        """Of this step, at its pace so far. None until that can be told."""
        began, done_then = self._step_began
        spent, finished = monotonic() - began, self.done - done_then
        if spent < SECONDS_TO_JUDGE_PACE or finished <= 0:
            return None
        return spent * (self.total - self.done) / finished

    def cancel(self) -> None:
        """Stop the work at its next report of progress."""
        self._cancelled.set()

    def wait(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    def _report(self, step: str, done: int, total: int) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        if step != self.step or done < self.done:
            self._step_began = monotonic(), done
        self.step, self.done, self.total = step, done, total

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            self.result = work(self._report)
            self.state = "done"
        except Cancelled:
            self.state = "cancelled"
        except Exception as error:
            if not is_expected(error):
                logging.getLogger(__name__).exception("A background step failed")
            self.error = explain(error)
            self.state = "failed"


class Jobs:
    """The latest job of each name."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs: dict[str, Job] = {}

    def start(self, name: str, work: Callable[[Progress], Any]) -> Job:
        """Start `work`, unless a job of that name is still running: then return that one."""
        with self._lock:
            if name not in self._jobs or not self._jobs[name].running:
                self._jobs[name] = Job(work)
            return self._jobs[name]

    def get(self, name: str) -> Job | None:
        return self._jobs.get(name)

    def forget(self, name: str) -> None:
        """Drop a finished job, with its result."""
        with self._lock:
            if name in self._jobs and not self._jobs[name].running:
                del self._jobs[name]
