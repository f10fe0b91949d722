"""Starting points for sources that are written in Python, and a first look at what is typed."""

import ast
import inspect
from typing import NamedTuple

from dugong_core.sources.rules import writing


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
