"""Which built-in signals a function will ask for, so that one pass can measure them all.

A wrong guess costs time and never changes a result.
"""

import ast
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from dugong_core.engine.code.fingerprint import Fingerprint, closure, summarise
from dugong_core.engine.code.program import FILE_PREFIX, Program
from dugong_core.sources import signals, spans
from dugong_core.sources.region import Region
from dugong_core.sources.signals import BuiltIn, ConfiguredSignal


def foresee(fingerprint: Fingerprint, program: Program) -> tuple[list[ConfiguredSignal], bool]:
    """Return the built-in signals whose settings the code shows, and whether those are all."""
    reached = {value for value in fingerprint.library if isinstance(value, BuiltIn)}
    found = [signals.histogram_change.using()] if spans.shots in fingerprint.library else []
    called, certain = set(), True
    for function in fingerprint.functions if reached else ():
        local = summarise(function.__code__).locals
        scope = {n: v for n, v in function.__globals__.items() if n not in local}
        scope |= closure(function)
        for call in _calls(function, program):
            if isinstance(signal := _look_up(call.func, scope), BuiltIn):
                called.add(signal)
                try:
                    found.append(_with_settings(signal, call, scope))
                except Exception:
                    certain = False
    return found, certain and called == reached


def _calls(function: FunctionType, program: Program) -> Iterator[ast.Call]:
    code = function.__code__
    if tree := program.trees().get(code.co_filename.removeprefix(FILE_PREFIX)):
        lines = _lines(code)
        yield from (call for call in _all_calls(tree) if call.lineno in lines)


@lru_cache(maxsize=256)
def _all_calls(tree: ast.Module) -> list[ast.Call]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]


def _lines(code: CodeType) -> set[int | None]:
    inner = (_lines(value) for value in code.co_consts if isinstance(value, CodeType))
    return {line for _, _, line in code.co_lines()}.union(*inner)


def _look_up(node: ast.expr, scope: dict[str, Any]) -> Any:
    if isinstance(node, ast.Attribute):
        return getattr(_look_up(node.value, scope), "__dict__", {}).get(node.attr)
    return scope.get(node.id) if isinstance(node, ast.Name) else None


def _with_settings(signal: BuiltIn, call: ast.Call, scope: dict[str, Any]) -> ConfiguredSignal:
    """Read a call's settings. Raise if one is a local variable, or would run the user's code."""

    def value(node: ast.expr) -> Any:
        for part in ast.walk(node):
            if isinstance(part, ast.Call) and _look_up(part.func, scope) is not Region:
                raise ValueError
        return eval(compile(ast.Expression(node), "<setting>", "eval"), dict(scope))

    named = {str(keyword.arg): value(keyword.value) for keyword in call.keywords}
    return signal.using(*map(value, call.args[1:]), **named)
