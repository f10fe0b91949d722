"""Noticing which files users' code reads, so that a change to one makes its results stale."""

import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Any

from dugong_core.engine.cache import Dependency, file_stamp

Reads = dict[str, Dependency]

reads: Reads | None = None
"""Where files are noted. None while Dugong's own code is running."""

# Python reports opening a file, but not asking whether it exists. On Windows, from Python 3.12,
# the functions of `os.path` ask the system and not `os.stat`.
_QUESTIONS = (
    *((os, name) for name in ("stat", "lstat", "access")),
    *((os.path, name) for name in ("exists", "lexists", "isfile", "isdir", "islink")),
)
_written: set[str] = set()
_project = ""
_importing = False


@contextmanager
def watching(project: Path) -> Iterator[None]:
    """Work in the project's folder, and note files in `reads`."""
    global reads, _project
    _add_audit_hook()
    _project = f"{project}{os.sep}"
    originals = [(module, name, getattr(module, name)) for module, name in _QUESTIONS]
    for module, name, original in originals:
        setattr(module, name, _noting(original))
    try:
        with chdir(project):
            yield
    finally:
        for module, name, original in originals:
            setattr(module, name, original)
        reads = None
        _written.clear()


@contextmanager
def noting_in(noted: Reads) -> Iterator[None]:
    global reads
    before, reads = reads, noted
    try:
        yield
    finally:
        reads = before


@contextmanager
def importing(noted: Reads) -> Iterator[None]:
    """Note only what the top level of a module that is not installed reads."""
    global _importing
    before, _importing = _importing, True
    try:
        with noting_in(noted):
            yield
    finally:
        _importing = before


def watch_opencv() -> None:
    """Note the pictures that OpenCV opens, which it does without Python's knowledge."""
    cv2: Any = sys.modules.get("cv2")
    if cv2 and not hasattr(cv2.imread, "__wrapped__"):
        cv2.imread = _noting(cv2.imread)


def unwritten(noted: Reads) -> Reads:
    """Leave out the files that the code itself wrote, such as a log, since they are no input."""
    return {path: dependency for path, dependency in noted.items() if path not in _written}


def has_written() -> bool:
    """Say whether users' code has written any file since the watch began."""
    return any(not is_installed(path) for path in _written)


def dependencies_of(noted: Reads) -> set[Dependency]:
    return set(unwritten(noted).values())


def is_installed(path: str) -> bool:
    """Say whether a file belongs to Python, an installed library, or the system."""
    return path.startswith(_installed_folders()) or "__pycache__" in path


def note(file: Any, *, listing: bool = False) -> None:
    """Note that users' code read a file, or listed a folder."""
    global reads
    if reads is None or not isinstance(file, str | bytes | os.PathLike):
        return
    path = _absolute(file)
    if is_installed(path + os.sep) or (listing and path in sys.path):
        return
    if _importing and not _own_module_asks():
        return
    path += os.sep * listing
    if path not in reads:
        noted, reads = reads, None  # Taking the stamp is no reading of the user's.
        noted[path] = Dependency(
            "file", path.removeprefix(_project) or f".{os.sep}", file_stamp(path)
        )
        reads = noted


def _own_module_asks() -> bool:
    for frame, _ in traceback.walk_stack(sys._getframe()):
        code = frame.f_code
        if code.co_filename == "<frozen importlib._bootstrap>":  # Python is looking for a module.
            return False
        if code.co_name == "<module>":
            return not is_installed(code.co_filename)
    return False


def _absolute(file: Any) -> str:
    return os.path.abspath(os.fsdecode(file))  # noqa: PTH100 - resolve() would call os.stat


@cache
def _installed_folders() -> tuple[str, ...]:
    folders = [
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(Path(__file__).parents[2]),  # Dugong itself.
        *("/dev", "/proc", "/sys"),
    ]
    return tuple(folder + os.sep for folder in folders)


def _noting(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def noting(*arguments: Any, **options: Any) -> Any:
        if arguments:
            note(arguments[0])
        return function(*arguments, **options)

    return noting


@cache
def _add_audit_hook() -> None:
    _installed_folders()
    sys.addaudithook(_on_audit_event)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if reads is None:
        return
    if event == "open" and not isinstance(arguments[0], int):
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            _written.add(_absolute(arguments[0]))
        else:
            note(arguments[0])
    elif event in ("os.mkdir", "os.rmdir"):
        _written.add(_absolute(arguments[0]) + os.sep * (event == "os.rmdir"))
    elif event == "sqlite3.connect":
        note(arguments[0])
    elif event in ("os.listdir", "os.scandir"):
        note(arguments[0] or ".", listing=True)
