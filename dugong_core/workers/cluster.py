"""The same tasks on Dask distributed.

Each Dask thread hands its batch to a worker process of ours, so limits and crashes are dealt with
as on a laptop, and a bad task never costs the cluster a worker.
"""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from queue import Empty, SimpleQueue
from typing import Any

from dugong_core.errors import DugongError
from dugong_core.progress import Progress
from dugong_core.workers.local import Results, run_local
from dugong_core.workers.task import Backlog, Limits, TaskFailure

_BATCH_SECONDS = 0.5
_CONNECT_SECONDS = 10


def run_on_cluster(
    function: Callable[[Any], Any],
    items: Sequence[Any],
    limits: Limits | None,
    scheduler: str,
    progress: Progress,
) -> Results:
    """Run the items on Dask. `progress` is told only of the wait for a first worker."""
    backlog = Backlog(len(items), _BATCH_SECONDS)
    running: dict[Any, list[int]] = {}
    finished: SimpleQueue[Any] = SimpleQueue()
    with _without_tracebacks(), _connect(scheduler) as client:
        while not (threads := _threads(client, scheduler)):
            progress("Waiting for the cluster's first worker", 0, 0)
            time.sleep(0.2)
        counted = time.monotonic()
        while backlog or running:
            if time.monotonic() - counted > 1:  # Workers come and go during a run.
                threads, counted = max(1, _threads(client, scheduler)), time.monotonic()
            while backlog and len(running) < 2 * threads:
                indices = backlog.take(threads)
                batch = _RemoteBatch(function, [items[index] for index in indices], limits)
                future = client.submit(_RemoteBatch.run, batch, pure=False)
                running[future] = indices
                future.add_done_callback(finished.put)
            try:
                future = finished.get(timeout=0.2)
            except Empty:
                yield 0
                continue
            indices = running.pop(future)
            results, seconds = _collect(future, scheduler)
            backlog.timed(len(results), seconds)
            backlog.put_back(indices[len(results) :])
            yield from zip(indices, results, strict=False)


def count_threads(scheduler: str) -> int:
    """Count the tasks that the cluster can run at once just now."""
    with _without_tracebacks(), _connect(scheduler) as client:
        return _threads(client, scheduler)


class _RemoteBatch:
    """A batch is one object, so that Dask passes it on whole and does not search through it."""

    def __init__(
        self, function: Callable[[Any], Any], items: list[Any], limits: Limits | None
    ) -> None:
        self._function, self._items, self._limits = function, items, limits

    def run(self) -> tuple[list[Any], float]:
        """Run the items up to a lost worker, since the caller may want to change the rest."""
        started, results = time.monotonic(), []
        with closing(run_local(self._function, self._items, self._limits, workers=1)) as replies:
            for _, result in (reply for reply in replies if isinstance(reply, tuple)):
                results.append(result)
                if isinstance(result, TaskFailure) and result.cause != "error":
                    break
        return results, time.monotonic() - started


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """Hide the pages that Dask logs about a lost scheduler, which our error says in a line."""

    def plain(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logger = logging.getLogger("distributed.client")
    logger.addFilter(plain)
    try:
        yield
    finally:
        logger.removeFilter(plain)


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise DugongError(
            "Running on a cluster needs Dask. Install Dugong with its 'cluster' extra, "
            "or run: pip install distributed"
        ) from None
    try:
        return Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DugongError(
            f"No Dask scheduler answers at {scheduler}. Check that `dask scheduler` is running, "
            "and give the address that it prints, such as tcp://127.0.0.1:8786. In the app it is "
            "set on the Project screen, under Cluster."
        ) from error


def _threads(client: Any, scheduler: str) -> int:
    try:
        return sum(client.nthreads().values())
    except Exception as error:
        raise _lost(scheduler, error) from error


def _collect(future: Any, scheduler: str) -> tuple[list[Any], float]:
    try:
        return future.result()
    except Exception as error:
        raise _lost(scheduler, error) from error


def _lost(scheduler: str, error: Exception) -> DugongError:
    return DugongError(
        f"The cluster at {scheduler} could not finish ({type(error).__name__}). Check that it is "
        "running and that its workers have this version of Dugong, then run again."
    )
