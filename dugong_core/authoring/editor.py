"""Where writing a source starts: first rules, templates of code, and the words that the editor
offers.
"""

import ast
import inspect
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

from dugong_core import sources
from dugong_core.data import Question
from dugong_core.engine.reports import SignalInfo
from dugong_core.recordings import Recording
from dugong_core.sources import cells, curves, signals, spans, text
from dugong_core.sources.rules import writing
from dugong_core.sources.rules.column_rule import ColumnRule, cells_of, columns_of, shared_values
from dugong_core.sources.rules.measure import Measure
from dugong_core.sources.rules.saving import Rule
from dugong_core.sources.rules.signal_rule import SignalRule
from dugong_core.sources.rules.table_rule import TableRule
from dugong_core.sources.rules.word_rule import WordRule
from dugong_core.sources.views import Frame, RecordingView, Window

Word = dict[str, str]
NewRule = TypeVar("NewRule", bound=Rule)

_DECORATORS = ("signal", "frame_source", "window_source", "span_source", "recording_source")


def first_finding(classes: Sequence[str]) -> str:
    """Return the finding that a new rule names, which is none unless there are several."""
    return classes[1] if len(classes) > 2 else ""


def first_rules(recordings: Sequence[Recording], finding: str) -> dict[str, Rule]:
    """Return a first rule of each kind, by the words that offer it."""
    rules: dict[str, Rule] = {}
    if measures := built_in_measures(recordings):
        pictures = "region" in signals.BUILT_IN[measures[0].signal].options
        label = "From a region of the picture" if pictures else "From a sensor's signal"
        rules[label] = SignalRule("my_rule", measures[0], finding=finding)
    if texts := text_places(recordings):
        words = WordRule("my_words", column=texts[0], finding=finding, denial_votes_no=not finding)
        rules["From words in a text"] = words
    if columns := columns_of(recordings):
        coded = min(columns, key=lambda c: len(shared_values(recordings, c)[1:]) or math.inf)
        rules["From a column of the table"] = ColumnRule("my_column", coded, finding)
    return rules


def for_question(rule: NewRule, question: Question) -> NewRule:
    """Set a new rule up for a question's kind. With several findings, it speaks only of its own."""
    if isinstance(rule, TableRule):
        return rule
    changes: dict[str, Any] = {"finding": rule.finding or first_finding(question.classes)}
    if changes["finding"]:
        changes["scope"] = "grade" if question.ordered else "class"
    if question.whole and isinstance(rule, SignalRule) and rule.resolution == "frame":
        changes |= {"resolution": "recording", "averaged": True}
    return replace(rule, **changes)


def built_in_measures(recordings: Sequence[Recording]) -> list[Measure]:
    """Return the built-in signals that some recording has the input for."""
    kinds = {each.kind for each in recordings}
    kinds |= {"sensor" for each in recordings if each.companion_sensor}
    return [Measure(name) for name, each in signals.BUILT_IN.items() if each.kind in kinds]


def text_places(recordings: Sequence[Recording]) -> list[str]:
    """Return where words can be looked for: "" for notes and transcripts, then the wordiest
    columns.
    """
    spaces = {
        column: sum(cell.count(" ") for cell in set(cells))
        for column in columns_of(recordings)
        if (cells := [cell for cell in cells_of(recordings, column) if isinstance(cell, str)])
    }
    own = [""] * any(each.kind == "note" or each.transcript for each in recordings)
    return own + sorted(spaces, key=lambda column: -spaces[column])


class Template(NamedTuple):
    """A template's `code` has places for a {name}, the {level} that is measured, and the {yes}
    vote.
    """

    title: str
    name: str
    code: str


_MEASURED = """\
from dugong_core import {imported}
from dugong_core.sources import {tools}


@signal
def {{name}}_level(frame):
    # A number for each frame. It is measured once, and remembered.
    return {{level}}
"""
_LEVELS = {
    "video": "signals.motion(frame)",
    "sensor": "signals.energy(frame)",
    "note": "len(frame.text)",
}


def _source(resolution: str, tools: str, code: str) -> str:
    head = _MEASURED.format(imported=f"{resolution}_source, signal", tools=tools)
    return f"{head}\n\n{inspect.cleandoc(code)}\n"


_FRAME = '''
    @frame_source
    def {name}(frame):
        """Votes on each frame."""
        if {name}_level(frame) > 5:
            return {yes}
        if {name}_level(frame) < 2:
            return {no}
        return None  # Abstain.
'''
_WINDOW = '''
    @window_source(seconds=2)
    def {name}(window):
        """Yes means somewhere in this window, and no means nowhere in it."""
        levels = {name}_level(window)  # One number for each frame.
        if levels.max() > 5:
            return {yes}
        return {no}
'''
_SPAN = '''
    @span_source
    def {name}(recording):
        """Chooses its own stretches, and votes on each."""
        found = spans.where(recording, {name}_level(recording) > 5)
        for span in spans.at_least(found, seconds=0.2):
            yield span, {yes}
'''
_RECORDING = '''
    @recording_source
    def {name}(recording):
        """Yes means somewhere in this recording, and no means nowhere in it."""
        # The cells of its row in your table are in recording.metadata["column"].
        if {name}_level(recording).max() > 5:
            return {yes}
        return {no}
'''

TEMPLATES = (
    Template("Frame source", "my_frames", _source("frame", "signals", _FRAME)),
    Template("Window source", "my_windows", _source("window", "signals", _WINDOW)),
    Template("Span source", "my_spans", _source("span", "signals, spans", _SPAN)),
    Template("Recording source", "my_recordings", _source("recording", "signals", _RECORDING)),
    Template("Signal", "my_signal", _MEASURED.format(imported="signal", tools="signals")),
)


def from_template(template: Template, name: str, kind: str, finding: str) -> str:
    """Return a file that runs as it is on recordings of this `kind`."""
    no = "None  # False would rule out the other findings too." if finding else "False"
    return template.code.format(name=name, level=_LEVELS[kind], yes=writing.yes(finding), no=no)


def syntax_error(text: str) -> tuple[int, str] | None:
    """Return the line and the reason, if `text` is not Python."""
    try:
        ast.parse(text)
    except SyntaxError as error:
        return error.lineno or 1, f"Python cannot read this: {error.msg}."
    return None


def first_source(text: str) -> str | None:
    """Return the name of the first function in `text` that is a source, or else of the first at
    all.
    """
    functions = _functions(text)
    sources = [function for function in functions if _source_decorator(function)]
    return next((function.name for function in sources + functions), None)


def source_names(text: str) -> set[str]:
    """Return the names of the sources that `text` plainly defines, without running it."""
    names = set()
    for function in _functions(text):
        if decorator := _source_decorator(function):
            given = {each.arg: each.value for each in getattr(decorator, "keywords", ())}
            names.add(str(getattr(given.get("name"), "value", function.name)))
    return names


def _functions(text: str) -> list[ast.FunctionDef]:
    body = [] if syntax_error(text) else ast.parse(text).body
    return [node for node in body if isinstance(node, ast.FunctionDef)]


def _source_decorator(function: ast.FunctionDef) -> ast.expr | None:
    return next((each for each in function.decorator_list if "_source" in ast.unparse(each)), None)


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
        "curves": curves,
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
        "spans": _public_functions(spans),
        "curves": _public_functions(curves),
        "text": _public_functions(text),
        "cells": _public_functions(cells),
        "frame": _members(Frame),
        "window": _members(Window),
        "span": _members(Window),
        "recording": _members(RecordingView),
    }


def _members(view: type) -> list[Word]:
    return [_described(*member) for member in inspect.getmembers(view) if member[0][0] != "_"]


def _public_functions(module: ModuleType) -> list[Word]:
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
