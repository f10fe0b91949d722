"""Modules of the user's own that live outside the sources folder, such as a lab's library."""

import builtins
import importlib
import sys
from typing import Any

from dugong_core.sources.cache.stamps import file_stamp
from dugong_core.sources.code import watch

_loaded: dict[str, tuple[str, str]] = {}
"""Module's name -> (its file, that file's stamp when it was imported)."""


def import_library(name: str, fromlist: Any) -> Any:
    """An ordinary import. What an installed library reads as it starts is of no interest."""
    noted, watch.reads = watch.reads, None
    before = len(sys.modules)
    try:
        module = builtins.__import__(name, fromlist=fromlist)
    finally:
        watch.reads = noted
    if len(sys.modules) != before:
        for new, loaded in list(sys.modules.items())[before:]:
            file = getattr(loaded, "__dict__", {}).get("__file__") or ""
            if file.endswith(".py") and _is_own(file):
                _loaded[new] = file, file_stamp(file)
    if name in _loaded:
        for file, _ in _loaded.values():
            watch.note(file)
    watch.watch_opencv()
    return module


def is_outside(module_name: str | None) -> bool:
    return module_name in _loaded


def forget_changed() -> None:
    """A warm worker would otherwise go on using the old code."""
    importlib.invalidate_caches()
    if any(file_stamp(file) != stamp for file, stamp in _loaded.values()):
        for name in _loaded:
            sys.modules.pop(name, None)
        _loaded.clear()


def _is_own(file: str) -> bool:
    return not watch.is_installed(file) and bool(file_stamp(file))
