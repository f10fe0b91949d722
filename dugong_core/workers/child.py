"""The worker's side: reads batches from its parent and answers each item in turn."""

import faulthandler
import mmap
import os
import pickle
import signal
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from queue import SimpleQueue
from typing import IO, Any

from dugong_core.errors import DugongError
from dugong_core.workers.task import TaskFailure

MARK = struct.Struct("qqq")
_LENGTH = struct.Struct("<Q")

mark = memoryview(bytearray(MARK.size)).cast("q")
"""Three integers that the parent can read, even after a crash.

They say what is running, where it is, and how much of the task's size is done. The first is
negative for what may take as long as it needs.
"""


def send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(_LENGTH.pack(len(message)))
    pipe.write(message)
    pipe.flush()


def messages(pipe: IO[bytes]) -> Iterator[bytes]:
    """Yield each whole message, until the other end closes."""
    while len(head := pipe.read(_LENGTH.size)) == _LENGTH.size:
        (length,) = _LENGTH.unpack(head)
        if len(message := pipe.read(length)) < length:
            return
        yield message


def main(modules: list[str]) -> None:
    """Import `modules`, and wait for work.

    Standard error is a file that the parent shares: the mark, and then the log.
    """
    global mark
    mark = memoryview(mmap.mmap(2, MARK.size)).cast("q")
    requests, replies = _take_pipes()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    faulthandler.enable(all_threads=False)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGTERM, all_threads=True, chain=True)

    batches: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, batches), daemon=True).start()
    for module in modules:
        with suppress(Exception):  # The task that needs it will say what is wrong.
            import_module(module)
    while True:
        folder, function, items = pickle.loads(batches.get())
        os.chdir(folder)
        call = _Call(function)
        for item in items:
            send(replies, call.answer(item))


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipes out of reach of `input`, `print` and C libraries."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    if sys.platform != "win32":  # A fork that held the replies open would hide this worker's end.
        os.register_at_fork(after_in_child=partial(os.dup2, nowhere, pipes[1].fileno()))
    return pipes


def _listen(requests: IO[bytes], batches: SimpleQueue[bytes]) -> None:
    """Queue the parent's batches, and end with the parent, even in the middle of a task."""
    for message in messages(requests):
        batches.put(message)
    os._exit(0)


class _Call:
    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled
        self._function: Callable[[Any], Any] | None = None

    def answer(self, item: bytes) -> bytes:
        try:
            self._function = self._function or pickle.loads(self._pickled)
            return pickle.dumps(self._function(pickle.loads(item)), pickle.HIGHEST_PROTOCOL)
        except DugongError as error:
            return pickle.dumps(TaskFailure(str(error)))
        except BaseException as error:
            return pickle.dumps(TaskFailure(f"{type(error).__name__}: {error}"))
        finally:
            mark[0] = mark[2] = 0
