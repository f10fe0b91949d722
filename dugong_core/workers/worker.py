"""The parent's handle on one worker process."""

import mmap
import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

import psutil

from dugong_core.workers.child import MARK, messages, send
from dugong_core.workers.task import Cause, Limits, TaskFailure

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
    """How many workers to run: DUGONG_WORKERS, or the cores that this process may use."""
    if (chosen := os.environ.get("DUGONG_WORKERS", "")).isdigit():
        return max(1, int(chosen))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Worker:
    """Puts (itself, reply) in `inbox` for each item, and (itself, None) when its process ends."""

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
        self._last_mark = (0, 0)
        self._marked_at = time.monotonic()
        threading.Thread(target=self._listen, daemon=True, name="dugong-worker").start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, function: bytes, items: list[bytes]) -> None:
        self.note_progress()
        assert self._process.stdin
        message = pickle.dumps((str(Path.cwd()), function, items))
        with suppress(OSError):  # The process has ended, which the inbox is about to say.
            send(self._process.stdin, message)

    def note_progress(self) -> None:
        self._marked_at = time.monotonic()

    def memory(self) -> int:
        """Bytes held. On Windows a virtual environment's python.exe only launches the real one."""
        try:
            process = psutil.Process(self._process.pid)
            family = [process, *(process.children() if sys.platform == "win32" else ())]
            return sum(member.memory_info().rss for member in family)
        except psutil.Error:
            return 0

    def enforce(self, limits: Limits) -> None:
        """End the process if it is past a limit. Replies that it has sent still arrive."""
        mark = MARK.unpack(self._mark)
        if mark != self._last_mark or not mark[0]:
            self._last_mark = mark
            self.note_progress()
        elif time.monotonic() - self._marked_at > limits.seconds:
            self._end("time", f"was stopped after {limits.seconds:g} s without an answer")
        share = max(2 * GIGABYTE, psutil.virtual_memory().total // (2 * cores()))
        if self.memory() > (most := limits.memory or share):
            self._end("memory", f"was stopped for using over {most / GIGABYTE:.1f} GB of memory")

    def failure(self) -> TaskFailure:
        """Why the process has ended."""
        self._wait_or_kill()
        crashed = f"crashed its worker (exit code {self._process.returncode})"
        cause, message = self._ended_for or ("crash", crashed)
        self._log.seek(max(MARK.size, self._log.seek(0, os.SEEK_END) - _LOG_TAIL))
        log = self._log.read().decode(errors="replace")
        stack = tuple((file, int(line)) for file, line in _STACK_LINE.findall(log))
        failure = TaskFailure(message, cause, MARK.unpack(self._mark), stack)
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
        """The processes that a source has started."""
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
