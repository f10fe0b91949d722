"""The files that a program's text names. A library written in C opens them unseen by Python."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePath
from types import ModuleType
from typing import Any

_FILE_NAME = re.compile(r"[^\n\0]{1,250}\.(?!log$|txt$|py$)[A-Za-z]\w{1,10}")
_JOINERS = frozenset({"Path", "str", "join", "joinpath", "dirname", "with_name", "resolve"})


@lru_cache(maxsize=256)
def written_out(tree: ast.Module) -> list[str]:
    """The texts outside functions that look like the name of a file, other than a log or code."""
    texts = [node.value for node in _outside_functions(tree) if isinstance(node, ast.Constant)]
    return [text for text in texts if isinstance(text, str) and _FILE_NAME.fullmatch(text)]


def joined(tree: ast.Module, scope: dict[str, Any]) -> Iterator[str]:
    """Those that are put together and handed to a call, as in `load(MODELS / "net.onnx")`."""
    for argument, names in _arguments(tree):
        if all(isinstance(scope.get(n, ""), str | PurePath | ModuleType | type) for n in names):
            try:
                path = eval(compile(ast.Expression(argument), "<path>", "eval"), dict(scope))
            except Exception:
                continue
            if isinstance(path, str | PurePath) and _FILE_NAME.fullmatch(str(path)):
                yield str(path)


@lru_cache(maxsize=256)
def _arguments(tree: ast.Module) -> list[tuple[ast.expr, set[str]]]:
    """Those that are harmless to work out again, each with the variables that it uses."""
    return [
        (argument, {part.id for part in ast.walk(argument) if isinstance(part, ast.Name)})
        for call in _outside_functions(tree)
        if isinstance(call, ast.Call) and not _only_joins(call)
        for argument in (*call.args, *(keyword.value for keyword in call.keywords))
        if not isinstance(argument, ast.Constant) and all(map(_only_joins, ast.walk(argument)))
    ]


def _only_joins(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return True
    return getattr(node.func, "attr", getattr(node.func, "id", None)) in _JOINERS


def _outside_functions(tree: ast.Module) -> Iterator[ast.AST]:
    for step in tree.body:
        if not isinstance(step, ast.FunctionDef):
            yield from ast.walk(step)
