"""This machine's worker processes, which stay warm between runs."""

import atexit
import mmap
import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import psutil

from dugong_core.workers.child import MARK, messages, send
from dugong_core.workers.task import Backlog, Cause, Limits, TaskFailure

Inbox = SimpleQueue[tuple["Worker", bytes | None]]

# Not multiprocessing, whose workers run the caller's main script again. Under Streamlit that is
# a page, and a clinician's script seldom has a `__main__` guard.
_START = (
    "import sys; modules, *sys.path[:] = sys.argv[1:]; del sys.argv[1:]; "
    "from dugong_core.workers.child import main; main(modules.split())"
)
_ONE_THREAD = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
_STACK_LINE = re.compile(r'^  File "(.+)", line (\d+) in ', re.MULTILINE)
_LOG_TAIL = 2**16
GIGABYTE = 2**30


def cores() -> int:
    """Return how many workers to run: DUGONG_WORKERS, or the cores that this process may use."""
    if (chosen := os.environ.get("DUGONG_WORKERS", "")).isdigit():
        return max(1, int(chosen))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Worker:
    """A worker puts (itself, reply) in `inbox` for each item, and (itself, None) when it ends."""

    def __init__(self, modules: Sequence[str] = ()) -> None:
        self.inbox: Inbox = SimpleQueue()
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed in `stop`
        self._log.write(bytes(MARK.size))
        self._mark = mmap.mmap(self._log.fileno(), MARK.size)
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, " ".join(modules), *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | dict.fromkeys(_ONE_THREAD, "1"),
        )
        self._ended_for: tuple[Cause, str] | None = None
        self._last_mark: tuple[int, ...] = (0, 0)
        self._marked_at = time.monotonic()
        threading.Thread(target=self._listen, daemon=True, name="dugong-worker").start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def part_done(self) -> int:
        """Return how much of its present task's size the worker says is done."""
        return MARK.unpack(self._mark)[2]

    def send(self, function: bytes, items: list[bytes]) -> None:
        self.note_progress()
        assert self._process.stdin
        message = pickle.dumps((str(Path.cwd()), function, items))
        with suppress(OSError):  # The process has ended, which the inbox is about to say.
            send(self._process.stdin, message)

    def note_progress(self) -> None:
        self._marked_at = time.monotonic()

    def memory(self) -> int:
        """Return the bytes held. On Windows, a virtual environment's python.exe only launches the
        real one.
        """
        try:
            process = psutil.Process(self._process.pid)
            family = [process, *(process.children() if sys.platform == "win32" else ())]
            return sum(member.memory_info().rss for member in family)
        except psutil.Error:
            return 0

    def enforce(self, limits: Limits) -> None:
        """End the process if it is past a limit. Replies that it has sent still arrive."""
        mark = MARK.unpack(self._mark)[:2]
        if mark != self._last_mark or mark[0] <= 0:
            self._last_mark = mark
            self.note_progress()
        elif time.monotonic() - self._marked_at > limits.seconds:
            self._end("time", f"was stopped after {limits.seconds:g} s without an answer")
        share = max(2 * GIGABYTE, psutil.virtual_memory().total // (2 * cores()))
        if self.memory() > (most := limits.memory or share):
            self._end("memory", f"was stopped for using over {most / GIGABYTE:.1f} GB of memory")

    def failure(self) -> TaskFailure:
        """Say why the process has ended."""
        self._wait_or_kill()
        crashed = f"crashed its worker (exit code {self._process.returncode})"
        cause, message = self._ended_for or ("crash", crashed)
        self._log.seek(max(MARK.size, self._log.seek(0, os.SEEK_END) - _LOG_TAIL))
        log = self._log.read().decode(errors="replace")
        stack = tuple((file, int(line)) for file, line in _STACK_LINE.findall(log))
        what, where, _ = MARK.unpack(self._mark)
        failure = TaskFailure(message, cause, (abs(what), where), stack)
        self.stop()
        return failure

    def stop(self) -> None:
        _kill(self._descendants())
        self._process.kill()
        self._process.wait()
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        self._mark.close()
        self._log.close()

    def _end(self, cause: Cause, message: str) -> None:
        self._ended_for = cause, message
        descendants = self._descendants()
        self._process.terminate()  # Makes it log its stack.
        self._wait_or_kill()
        _kill(descendants)

    def _descendants(self) -> list[psutil.Process]:
        """List the processes that a source has started."""
        with suppress(psutil.Error):
            return psutil.Process(self._process.pid).children(recursive=True) if self.alive else []
        return []

    def _wait_or_kill(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._process.kill()
        self._process.wait()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as replies:
            for reply in messages(replies):
                self.inbox.put((self, reply))
        self.inbox.put((self, None))


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


Results = Generator[tuple[int, Any] | int, None, None]
"""(index, result) as tasks finish, and now and then how much of the running ones is done."""

_BATCH_SECONDS = 0.1
_WATCH_SECONDS = 0.1
_MOST_IDLE = 4

_idle: list[Worker] = []
_lock = threading.Lock()


def run_local(
    function: Callable[[Any], Any], items: Sequence[Any], limits: Limits | None, workers: int
) -> Results:
    """Run the items in up to so many of this machine's workers."""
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
            yield self._next_reply() or sum(worker.part_done for worker in self.busy)
            if limits and time.monotonic() - watched > _WATCH_SECONDS:
                watched = time.monotonic()
                for worker in self.busy:
                    worker.enforce(limits)

    def _hire(self) -> None:
        """Start all workers before any is sent work, since sending waits for a worker to listen."""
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
