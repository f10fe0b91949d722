"""The words that the editor offers, read from the API itself so that they stay true."""

import inspect
from collections.abc import Iterable
from functools import cache
from types import ModuleType
from typing import Any

from dugong_core import sources
from dugong_core.engine.reports import SignalInfo
from dugong_core.sources import cells, signals, spans, text
from dugong_core.sources.views import Frame, RecordingView, Window

Word = dict[str, str]

_DECORATORS = ("signal", "frame_source", "window_source", "span_source", "recording_source")


def completions(own: Iterable[SignalInfo], columns: Iterable[str]) -> dict[str, list[Word]]:
    """Return words by the name before the dot.

    "" holds those that need none, and "metadata" columns.
    """
    words = dict(_api())
    words[""] = words[""] + [
        _word(each.name, f"signal in {each.file}", each.doc, module)
        for each in own
        if each.name.isidentifier() and (module := each.file.removesuffix(".py")).isidentifier()
    ]
    words["metadata"] = [_word(column, "column") for column in columns]
    return words


@cache
def _api() -> dict[str, list[Word]]:
    tools = {
        "Region": sources.Region,
        "signals": signals,
        "spans": spans,
        "text": text,
        "cells": cells,
    }
    plain = [_described(name, getattr(sources, name), "dugong_core") for name in _DECORATORS]
    plain += [_described(name, tool, "dugong_core.sources") for name, tool in tools.items()]
    built_in = [
        _word(name, f"({', '.join(['frame', *each.options])})", each.doc)
        for name, each in signals.BUILT_IN.items()
    ]
    return {
        "": plain,
        "signals": built_in,
        "spans": _functions(spans),
        "text": _functions(text),
        "cells": _functions(cells),
        "frame": _members(Frame),
        "window": _members(Window),
        "span": _members(Window),
        "recording": _members(RecordingView),
    }


def _members(view: type) -> list[Word]:
    return [_described(*member) for member in inspect.getmembers(view) if member[0][0] != "_"]


def _functions(module: ModuleType) -> list[Word]:
    return [
        _described(name, function)
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if name[0] != "_" and function.__module__ == module.__name__
    ]


def _described(name: str, thing: Any, module: str = "") -> Word:
    detail = ""
    if inspect.isfunction(thing) and not module:
        detail = f"({', '.join(p for p in inspect.signature(thing).parameters if p != 'self')})"
    return _word(name, detail, inspect.getdoc(thing) or "", module)


def _word(label: str, detail: str, doc: str = "", module: str = "") -> Word:
    return {"label": label, "detail": detail, "info": doc.split("\n\n")[0], "module": module}
