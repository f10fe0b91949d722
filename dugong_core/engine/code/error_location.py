"""Turning what went wrong in users' code into a line of theirs and a plain message."""

import re
import traceback
from collections.abc import Iterable
from itertools import dropwhile

from dugong_core.engine.code import user_modules
from dugong_core.engine.code.program import FILE_PREFIX
from dugong_core.errors import DugongError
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
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U00[01][0-9a-f]{5})")

Place = tuple[str, int | None]


def place_of(error: BaseException, otherwise: Place) -> Place:
    """Return the innermost file and line of the user's own that led to `error`."""
    if isinstance(error, SyntaxError) and (error.filename or "").startswith(FILE_PREFIX):
        return str(error.filename).removeprefix(FILE_PREFIX), error.lineno
    calls = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return innermost(reversed(calls), otherwise)


def lines_down(error: BaseException, definition: Definition) -> int:
    """Count the lines from a function's decorator to its failure, wherever the function moves."""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename == FILE_PREFIX + definition.file:
            return line - definition.line
    return 0


def innermost(calls: Iterable[tuple[str, int]], otherwise: Place) -> Place:
    """Return the first of these calls that lies in the sources folder."""
    for file, line in calls:
        if file.startswith(FILE_PREFIX):
            return file.removeprefix(FILE_PREFIX), line
    return otherwise


def message_of(error: BaseException) -> str:
    """Explain an error that users' code raised."""
    return _naming_module(_explain(error), user_modules.lines_of(error))


def _naming_module(message: str, lines: list[Place]) -> str:
    """Add the file and line, if the fault lies in a module of the user's outside the sources
    folder.
    """
    if not lines:
        return message
    file, line = lines[-1]
    return f"{message}{'' if message.endswith(('.', '?')) else '.'} See {file}, line {line}."


def _explain(error: BaseException) -> str:
    if isinstance(error, DugongError):
        return str(error)
    if isinstance(error, SystemExit):
        return "It called exit(). To abstain, return None."
    text = (error.msg if isinstance(error, SyntaxError) else str(error)).strip()[:400]
    message = f"{type(error).__name__}: {text}" if text else type(error).__name__
    hints = [hint for sign, hint in _HINTS.items() if sign in text]
    return f"{message.rstrip('.')}. {hints[0]}" if hints else message


def message_of_lost_reader(failure: TaskFailure) -> str:
    """Explain a worker that was lost while it read a recording, which is no source's doing."""
    advice = " DUGONG_SOURCE_GIGABYTES allows more." * (failure.cause == "memory")
    return f"Reading the recording {failure.message}.{advice}"


def message_of_lost_worker(failure: TaskFailure, who: str = "It") -> str:
    """Explain why a task gave no result."""
    if failure.cause == "error":
        return failure.message
    message = f"{who} {failure.message}.{_ADVICE.get(failure.cause, '')}"
    return _naming_module(message, outside_lines_of_lost(failure))


def place_of_lost_worker(failure: TaskFailure, otherwise: Place) -> Place:
    """Return the user's line that was running when a worker was lost."""
    return innermost(_stack(failure), otherwise)


def outside_lines_of_lost(failure: TaskFailure) -> list[Place]:
    """Return the lines of the user's other modules that were running, innermost last."""
    calls = dropwhile(lambda call: not call[0].startswith(FILE_PREFIX), _stack(failure)[::-1])
    return [(file, line) for file, line in calls if user_modules.is_own(file)]


def _stack(failure: TaskFailure) -> list[tuple[str, int]]:
    """Return the lost worker's stack, undoing the escapes that it puts on anything but ASCII."""
    return [
        (_ESCAPE.sub(lambda found: found[0].encode().decode("unicode_escape"), file), line)
        for file, line in failure.stack
    ]
