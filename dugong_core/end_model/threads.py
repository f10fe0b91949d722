"""Working on several recordings at once, beside a network that lives in this process."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

from dugong_core.progress import Cancelled, Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 8
REPORT_SECONDS = 0.25


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Yield the same items, each made on another thread while the one before is in use.

    >>> list(ahead(iter("abc")))
    ['a', 'b', 'c']
    """
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def in_threads(
    function: Callable[[Item, Callable[[], None]], Result],
    items: Sequence[Item],
    step: str,
    progress: Progress,
) -> list[Result]:
    """Call `function(item, tick)` on every item.

    Decoders and torch both release the interpreter.

    `tick` raises once the work is cancelled or another item has failed, so call it often.
    """
    stopped = threading.Event()

    def tick() -> None:
        if stopped.is_set():
            raise Cancelled

    threads = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS))
    try:
        futures = [threads.submit(function, item, tick) for item in items]
        waiting = set(futures)
        while waiting:
            progress(step, len(items) - len(waiting), len(items))
            finished, waiting = wait(waiting, REPORT_SECONDS, FIRST_EXCEPTION)
            for future in finished:
                future.result()
        progress(step, len(items), len(items))
        return [future.result() for future in futures]
    finally:
        stopped.set()
        threads.shutdown(cancel_futures=True)
