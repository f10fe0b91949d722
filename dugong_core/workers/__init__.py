"""Running one function over many items in other processes: on this machine's cores, or on Dask."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import TypeVar

from dugong_core.progress import Progress, silent
from dugong_core.workers.task import Limits, TaskFailure

__all__ = ["Limits", "TaskFailure", "run_tasks"]

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_tasks(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    step: str,
    progress: Progress = silent,
    scheduler: str | None = None,
    limits: Limits | None = None,
    sizes: Sequence[int] | None = None,
) -> Generator[tuple[int, Result | TaskFailure], None, None]:
    """Yield (index, `function(items[index])`) in the order in which the tasks finish.

    `function` must be importable, or a `functools.partial` of one that is. A task that raises or
    crashes gives a `TaskFailure`, and the rest go on. An item is looked up just before it is sent.
    Leaving the loop, or a `progress` that raises, stops the workers that are busy.

    Args:
        step: What `progress` is told is being done.
        scheduler: The address of a Dask scheduler. None uses this machine's cores.
        sizes: What `progress` counts for each item, such as its frames. By default that is 1.
    """
    # Imported here because workers import this package too, and need none of it.
    from dugong_core.workers.cluster import run_on_cluster
    from dugong_core.workers.local import cores, run_local

    if not items:
        return
    if scheduler:
        replies = run_on_cluster(function, items, limits, scheduler, progress)
    else:
        replies = run_local(function, items, limits, cores())
    done = shown = 0
    total = sum(sizes) if sizes else len(items)
    progress(step, done, total)
    with closing(replies):
        for reply in replies:
            if isinstance(reply, tuple):
                done += sizes[reply[0]] if sizes else 1
                yield reply
            under_way = reply if sizes and isinstance(reply, int) else 0
            shown = max(shown, min(done + under_way, total))
            progress(step, shown, total)
