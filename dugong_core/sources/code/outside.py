"""Modules of the user's own that live outside the sources folder, such as a lab's library."""

import builtins
import importlib
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from dugong_core.sources.cache.stamps import file_stamp
from dugong_core.sources.code import watch

_sources: Path | None = None
_loaded: set[str] = set()
_stamps: dict[str, str] = {}
"""Their files and those that they read as they started, each with its stamp at that time."""


def import_library(name: str, fromlist: Any) -> Any:
    """An ordinary import. What an installed library reads as it starts is of no interest."""
    before, failed = len(sys.modules), False
    read: watch.Reads = {}
    try:
        with watch.importing(read):
            module = builtins.__import__(name, fromlist=fromlist)
    except BaseException as error:
        failed = True
        for file in _might_mend(error):
            watch.note(file)
        raise
    finally:
        if len(sys.modules) != before:
            _register(list(sys.modules.items())[before:])
        _stamps.update({path: need.stamp for path, need in watch.unwritten(read).items()})
        if failed or name in _loaded:
            for path in _stamps:
                watch.note(path, listing=path.endswith(os.sep))
    watch.watch_opencv()
    return module


def is_outside(module_name: str | None) -> bool:
    return module_name in _loaded


def is_own(file: str) -> bool:
    """Whether it is the file of such a module."""
    if not file.endswith(".py") or not Path(file).is_absolute():
        return False
    return not watch.is_installed(file) and bool(file_stamp(file))


def lines_of(error: BaseException) -> list[tuple[str, int | None]]:
    """Those in such modules that led to it, innermost last."""
    calls = traceback.walk_tb(error.__traceback__)
    lines: list[tuple[str, int | None]] = [(call.f_code.co_filename, n) for call, n in calls]
    if isinstance(error, SyntaxError):
        lines.append((error.filename or "", error.lineno))
    return [(file, line) for file, line in lines if is_own(file)]


def forget_changed(sources: Path) -> None:
    """A warm worker would otherwise go on using the old code, or another project's."""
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
    """The files that failed, and where a missing module could appear."""
    files = [file for file, _ in lines_of(error)]
    if isinstance(error, ModuleNotFoundError) and error.name:
        stems = [str(Path(folder, *error.name.split("."))) for folder in sys.path]
        files += [stem + ending for stem in stems for ending in ("", ".py")]
    return files
