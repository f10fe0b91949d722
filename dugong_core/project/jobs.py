"""Long steps that run in the background, so that they outlive the page that started them."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Any, Literal
from weakref import WeakSet

from dugong_core.errors import explain, is_expected
from dugong_core.progress import Cancelled, Progress

State = Literal["running", "done", "failed", "cancelled"]
SECONDS_TO_JUDGE_PACE = 5.0


class Job:
    """A job is one call of `work(progress)` on its own thread.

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
        """Estimate the time that this step has left at its pace so far, or None until that can be
        told.
        """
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


class KeyedJob:
    """This does one piece of background work, and again whenever the key of its inputs changes.

    Args:
        takes_turns: whether new work waits until the work that it replaces has stopped.
    """

    def __init__(self, *, takes_turns: bool = False) -> None:
        self.key: Any = None
        self.job: Job | None = None
        self._takes_turns = takes_turns
        self._finished: tuple[Any, Any] = (None, None)
        self._lock = threading.RLock()

    def is_for(self, key: object) -> bool:
        """Say whether work has been started for this key."""
        return self.job is not None and key == self.key

    def ask(self, key: object, work: Callable[[Progress], Any]) -> Job:
        """Start `work` in place of what is running, unless that was for the same `key`."""
        with self._lock:
            if self.job is None or key != self.key:
                replaced = self.job if self._takes_turns else None
                self.stop()
                self.key, self.job = key, Job(partial(_after, replaced, work))
            return self.job

    def stop(self) -> None:
        """Cancel the work and forget its key, so that it can be asked for again."""
        with self._lock:
            self._finished = self.finished
            if self.job:
                self.job.cancel()
            self.key = self.job = None

    @property
    def finished(self) -> tuple[Any, Any]:
        """Return the key and the result of the latest work that was completed."""
        is_done = self.job is not None and self.job.state == "done"
        return (self.key, self.result) if is_done else self._finished

    @property
    def result(self) -> Any:
        """Return the result of the work that was last asked for, or None."""
        return self.job.result if self.job and self.job.state == "done" else None


class Jobs:
    """This holds the latest job of each name.

    Args:
        sibling: Another question's jobs. These share them, apart from the keyed ones.
    """

    def __init__(self, sibling: "Jobs | None" = None) -> None:
        self._lock: threading.Lock = sibling._lock if sibling else threading.Lock()
        self._jobs: dict[str, Job] = sibling._jobs if sibling else {}
        self._keyed: dict[str, KeyedJob] = {}
        self._started: WeakSet[Job] = WeakSet()

    def keyed(self, name: str) -> KeyedJob:
        """Return the keyed job of this name, which all tabs share."""
        return self._keyed.setdefault(name, KeyedJob(takes_turns=True))

    def start(self, name: str, work: Callable[[Progress], Any]) -> Job:
        """Start `work`, unless a job of that name is still running: then return that one."""
        with self._lock:
            if name not in self._jobs or not self._jobs[name].running:
                self._jobs[name] = Job(work)
            self._started.add(self._jobs[name])
            return self._jobs[name]

    def is_own(self, job: Job) -> bool:
        """Say whether the job was asked for here, and not only through a sibling."""
        return job in self._started

    def get(self, name: str) -> Job | None:
        return self._jobs.get(name)

    def forget(self, name: str) -> None:
        """Drop a finished job, with its result."""
        with self._lock:
            if name in self._jobs and not self._jobs[name].running:
                del self._jobs[name]


def _after(earlier: Job | None, work: Callable[[Progress], Any], progress: Progress) -> Any:
    if earlier and earlier.running:
        earlier.wait()
        progress("Starting", 0, 0)  # This work may have been cancelled in its turn.
    return work(progress)
