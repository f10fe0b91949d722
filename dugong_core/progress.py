"""How long-running steps report progress, and how they are cancelled."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with (what is being done, units finished, units in all).

Steps call it at least twice a second, even when nothing new has finished, so that it can stop
them by raising `Cancelled`.
"""


class Cancelled(Exception):  # noqa: N818 - not an error
    """A `Progress` callback raises this to stop the step that called it."""


def silent(step: str, done: int, total: int) -> None:
    """Show no progress."""


def as_part(progress: Progress, before: int, size: int, total: int) -> Progress:
    """Report some work as `size` units of a larger step's `total`, of which `before` are done.

    >>> as_part(print, 100, 50, 400)("Reading", 1, 2)
    Reading 125 400
    """
    return lambda step, done, own: progress(step, before + size * done // max(own, 1), total)
