"""Modules of the user's own that live outside the sources folder, such as a lab's library."""

import builtins
import importlib
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from dugong_core.engine.cache import file_stamp
from dugong_core.engine.code import file_tracking

_sources: Path | None = None
_loaded: set[str] = set()
_stamps: dict[str, str] = {}
"""Their files and those that they read as they started, each with its stamp at that time."""


def import_library(name: str, fromlist: Any) -> Any:
    """Import a module from outside the sources folder, and note its files if it is the user's."""
    before, failed = len(sys.modules), False
    read: file_tracking.Reads = {}
    try:
        with file_tracking.importing(read):
            module = builtins.__import__(name, fromlist=fromlist)
    except BaseException as error:
        failed = True
        for file in _might_mend(error):
            file_tracking.note(file)
        raise
    finally:
        if len(sys.modules) != before:
            _register(list(sys.modules.items())[before:])
        _stamps.update(
            {path: dependency.stamp for path, dependency in file_tracking.unwritten(read).items()}
        )
        if failed or name in _loaded:
            for path in _stamps:
                file_tracking.note(path, listing=path.endswith(os.sep))
    file_tracking.watch_opencv()
    return module


def is_outside(module_name: str | None) -> bool:
    """Say whether a module is the user's own, from outside the sources folder."""
    return module_name in _loaded


def is_own(file: str) -> bool:
    """Say whether a file holds a module that is the user's own, and not an installed one."""
    if not file.endswith(".py") or not Path(file).is_absolute():
        return False
    return not file_tracking.is_installed(file) and bool(file_stamp(file))


def lines_of(error: BaseException) -> list[tuple[str, int | None]]:
    """Return the lines in the user's own modules that led to `error`, innermost last."""
    calls = traceback.walk_tb(error.__traceback__)
    lines: list[tuple[str, int | None]] = [(call.f_code.co_filename, n) for call, n in calls]
    if isinstance(error, SyntaxError):
        lines.append((error.filename or "", error.lineno))
    return [(file, line) for file, line in lines if is_own(file)]


def forget_changed(sources: Path) -> None:
    """Unload the user's modules if any has changed, or if this worker served another project."""
    global _sources
    importlib.invalidate_caches()
    moved, _sources = sources != _sources, sources
    if moved or any(file_stamp(file) != stamp for file, stamp in _stamps.items()):
        for name in _loaded:
            sys.modules.pop(name, None)
        _loaded.clear()
        _stamps.clear()


def _register(modules: list[tuple[str, Any]]) -> None:
    for name, module in modules:
        if is_own(file := getattr(module, "__dict__", {}).get("__file__") or ""):
            _loaded.add(name)
            _stamps[file] = file_stamp(file)
    for name in list(_loaded):  # A folder with no __init__.py is a package that has no file.
        while (name := name.rpartition(".")[0]) in sys.modules:
            if getattr(sys.modules[name], "__file__", "") is None:
                _loaded.add(name)


def _might_mend(error: BaseException) -> list[str]:
    """Return the files whose change could mend a failed import."""
    files = [file for file, _ in lines_of(error)]
    if isinstance(error, ModuleNotFoundError) and error.name:
        stems = [str(Path(folder, *error.name.split("."))) for folder in sys.path]
        files += [stem + ending for stem in stems for ending in ("", ".py")]
    return files
