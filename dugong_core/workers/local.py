"""This machine's workers, which stay warm between runs."""

import atexit
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

from dugong_core.workers.task import Backlog, Limits, TaskFailure
from dugong_core.workers.worker import GIGABYTE, Inbox, Worker, cores

Results = Generator[tuple[int, Any] | None, None, None]
"""(index, result) as tasks finish, and None now and then while none does."""

_BATCH_SECONDS = 0.1
_WATCH_SECONDS = 0.1
_MOST_IDLE = 4

_idle: list[Worker] = []
_lock = threading.Lock()


def run_local(
    function: Callable[[Any], Any], items: Sequence[Any], limits: Limits | None, workers: int
) -> Results:
    run = _Run(pickle.dumps(function), items, min(workers, len(items)))
    try:
        yield from run.results(limits)
    finally:
        for worker in run.busy:
            worker.stop()


def start_idle_workers(modules: Sequence[str]) -> None:
    """Have workers start and import `modules` while this process is busy, or its user is."""
    with _lock:
        _idle.extend(Worker(modules) for _ in range(min(cores(), _MOST_IDLE) - len(_idle)))


@atexit.register
def stop_idle_workers() -> None:
    with _lock:
        while _idle:
            _idle.pop().stop()


def _borrow() -> Worker:
    with _lock:
        while _idle:
            if (worker := _idle.pop()).alive:
                return worker
            worker.stop()
    return Worker()


def _give_back(worker: Worker) -> None:
    with _lock:
        if len(_idle) < _MOST_IDLE and worker.memory() < GIGABYTE:
            _idle.append(worker)
            return
    worker.stop()


@dataclass
class _Batch:
    unanswered: deque[int]
    size: int
    started: float


class _Run:
    def __init__(self, function: bytes, items: Sequence[Any], workers: int) -> None:
        self._function = function
        self._items = items
        self._workers = workers
        self._backlog = Backlog(len(items), _BATCH_SECONDS)
        self._inbox: Inbox = SimpleQueue()
        self.busy: dict[Worker, _Batch] = {}

    def results(self, limits: Limits | None) -> Results:
        watched = time.monotonic()
        while self._backlog or self.busy:
            self._hire()
            yield self._next_reply()
            if limits and time.monotonic() - watched > _WATCH_SECONDS:
                watched = time.monotonic()
                for worker in self.busy:
                    worker.enforce(limits)

    def _hire(self) -> None:
        """All start before any is sent work, since sending waits for a worker to listen."""
        wanted = min(self._workers - len(self.busy), len(self._backlog))
        for worker in [_borrow() for _ in range(wanted)]:
            worker.inbox = self._inbox
            self._feed(worker)

    def _feed(self, worker: Worker) -> None:
        if not self._backlog:
            self.busy.pop(worker, None)
            _give_back(worker)
            return
        indices = self._backlog.take(self._workers)
        self.busy[worker] = _Batch(deque(indices), len(indices), time.monotonic())
        worker.send(self._function, [pickle.dumps(self._items[index]) for index in indices])

    def _next_reply(self) -> tuple[int, Any] | None:
        try:
            worker, reply = self._inbox.get(timeout=_WATCH_SECONDS)
        except Empty:
            return None
        if worker not in self.busy:
            return None
        if reply is None:
            return self._lost(worker)
        worker.note_progress()
        batch = self.busy[worker]
        index = batch.unanswered.popleft()
        if not batch.unanswered:
            self._backlog.timed(batch.size, time.monotonic() - batch.started)
            if worker.alive:
                self._feed(worker)
            else:
                del self.busy[worker]
                worker.stop()
        return index, pickle.loads(reply)

    def _lost(self, worker: Worker) -> tuple[int, TaskFailure]:
        unanswered = self.busy.pop(worker).unanswered
        index = unanswered.popleft()
        self._backlog.put_back(unanswered)
        return index, worker.failure()
