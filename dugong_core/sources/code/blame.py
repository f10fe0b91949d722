"""Turning what went wrong in users' code into a line of theirs and a plain message."""

import traceback
from collections.abc import Iterable

from dugong_core.errors import DugongError
from dugong_core.sources.code.program import FILE_PREFIX
from dugong_core.sources.decorators import Definition
from dugong_core.workers import TaskFailure

_HINTS = {
    "is read-only": "Pixels and signals are shared by all sources. Change a .copy() instead.",
    "readonly": "Pixels are shared by all sources. Draw on a .copy() instead.",
    "truth value of an array": (
        "On a window or a recording a signal is an array. Use its .mean(), .max() or .any()."
    ),
    "'NoneType' object has no attribute 'gray'": "frame.previous is None on the first frame.",
    "'NoneType' object has no attribute 'pixels'": "frame.previous is None on the first frame.",
    "'Window' object has no": "Its frames are window[0], window[-1], or `for frame in window`.",
    "'RecordingView' object has no": "Its frames are recording[0], or `for frame in recording`.",
    "between instances of 'Signal'": "Call the signal, as in brightness(frame).",
    "between instances of 'BuiltIn'": "Call the signal, as in signals.brightness(frame).",
}
_ADVICE = {
    "time": " Look for a loop that never ends. DUGONG_SOURCE_SECONDS allows longer.",
    "memory": " Look for something that keeps growing. DUGONG_SOURCE_GIGABYTES allows more.",
}

Place = tuple[str, int | None]


def place_of(error: BaseException, otherwise: Place) -> Place:
    """The innermost line of the user's own."""
    if isinstance(error, SyntaxError) and (error.filename or "").startswith(FILE_PREFIX):
        return str(error.filename).removeprefix(FILE_PREFIX), error.lineno
    calls = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return innermost(reversed(calls), otherwise)


def lines_down(error: BaseException, definition: Definition) -> int:
    """From a function's decorator to its line that was running. Moving it does not change this."""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename == FILE_PREFIX + definition.file:
            return line - definition.line
    return 0


def innermost(calls: Iterable[tuple[str, int]], otherwise: Place) -> Place:
    for file, line in calls:
        if file.startswith(FILE_PREFIX):
            return file.removeprefix(FILE_PREFIX), line
    return otherwise


def message_of(error: BaseException) -> str:
    if isinstance(error, DugongError):
        return str(error)
    if isinstance(error, SystemExit):
        return "It called exit(). To abstain, return None."
    text = (error.msg if isinstance(error, SyntaxError) else str(error)).strip()[:400]
    message = f"{type(error).__name__}: {text}" if text else type(error).__name__
    hints = [hint for sign, hint in _HINTS.items() if sign in text]
    return f"{message.rstrip('.')}. {hints[0]}" if hints else message


def message_of_lost(failure: TaskFailure, who: str = "It") -> str:
    if failure.cause == "error":
        return failure.message
    return f"{who} {failure.message}.{_ADVICE.get(failure.cause, '')}"


def place_of_lost(failure: TaskFailure, otherwise: Place) -> Place:
    """The worker's last stack has anything but ASCII escaped."""
    calls = (
        (file.encode().decode("unicode_escape"), line)
        for file, line in failure.stack
        if file.startswith(FILE_PREFIX)
    )
    return innermost(calls, otherwise)
