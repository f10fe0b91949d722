"""Running a file of the sources folder, and the files beside it that it imports."""

import ast
import builtins
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path, PurePath
from types import CodeType, ModuleType
from typing import Any

from dugong_core.engine.code import file_tracking, user_modules
from dugong_core.sources import decorators
from dugong_core.sources.decorators import Definition

MODULE_PREFIX = "dugong_sources_"
FILE_PREFIX = "sources/"
_FILE_NAME = re.compile(r"[^\n\0]{1,250}\.(?!log$|txt$|py$)[A-Za-z]\w{1,10}")
_JOINERS = frozenset({"Path", "str", "join", "joinpath", "dirname", "with_name", "resolve"})


@dataclass(frozen=True)
class FolderSnapshot:
    """A snapshot is the sources folder at one moment. It travels to the workers with each task."""

    path: Path
    files: dict[str, bytes]


class Program:
    """A program is one run of a file's top level. No two share any of the user's variables.

    Attributes:
        definitions: Of all its files, in the order in which they were made.
        asked: The files of the folder that it imported, or would have if they were there.
        reads: The other files that it read while it loaded.
        named: Those that a library may have read for it.
    """

    def __init__(self, folder: FolderSnapshot) -> None:
        self.folder = folder
        self.definitions: list[Definition] = []
        self.asked: set[str] = set()
        self.reads: file_tracking.Reads = {}
        self.named: file_tracking.Reads = {}
        self._modules: dict[str, ModuleType] = {}
        self._builtins = vars(builtins) | {"__import__": self._import}

    def load(self, file: str) -> ModuleType:
        """Run a file of the folder, unless this program has run it already."""
        if file in self._modules:
            return self._modules[file]
        self.asked.add(file)
        module = ModuleType(MODULE_PREFIX + file.removesuffix(".py"))
        vars(module).update(__file__=str(self.folder.path / file), __builtins__=self._builtins)
        self._modules[file] = sys.modules[module.__name__] = module  # Dataclasses look there.
        noted, file_tracking.reads = file_tracking.reads, self.reads
        decorators.collectors.append(partial(self._collect, file))
        try:
            tree = parse(file, self.folder.files[file])
            self._note_named(written_file_names(tree))
            try:
                exec(_compile(file, self.folder.files[file]), vars(module))
            finally:
                self._note_named(joined_file_names(tree, vars(module)))
        except BaseException:
            del self._modules[file]
            raise
        finally:
            decorators.collectors.pop()
            file_tracking.reads = noted
        return module

    def sibling(self, name: str, importer: str) -> ModuleType | None:
        """Load the folder's module of this name. A random.py can still import Python's."""
        file = f"{name}.py"
        self.asked.add(file)
        if file in self.folder.files and importer != MODULE_PREFIX + name:
            return self.load(file)
        return None

    def close(self) -> None:
        """Free the user's variables now, where a cycle would keep them."""
        for module in self._modules.values():
            vars(module).clear()

    def inputs(self) -> file_tracking.Reads:
        """Return all the files that it may have read while it loaded."""
        return self.reads | file_tracking.unwritten(self.named)

    def trees(self) -> dict[str, ast.Module]:
        return {file: parse(file, self.folder.files[file]) for file in sorted(self._modules)}

    def _note_named(self, names: Iterable[str]) -> None:
        with file_tracking.noting_in(self.named):
            for name in names:
                file_tracking.note(name)
                file_tracking.note(self.folder.path / name)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        importer = (globals or {}).get("__name__", "")
        if level and not name:  # from . import helpers
            package = ModuleType("sources")
            vars(package).update({n: m for n in fromlist if (m := self.sibling(n, importer))})
            return package
        return self.sibling(name, importer) or user_modules.import_library(name, fromlist)

    def _collect(self, file: str, definition: Definition) -> None:
        frame: Any = sys._getframe()
        while frame.f_code.co_filename != FILE_PREFIX + file:
            frame = frame.f_back
        definition.file, definition.line = file, frame.f_lineno
        self.definitions.append(definition)


@lru_cache(maxsize=256)
def parse(file: str, text: bytes) -> ast.Module:
    return ast.parse(text, FILE_PREFIX + file)


@lru_cache(maxsize=256)
def _compile(file: str, text: bytes) -> CodeType:
    return compile(parse(file, text), FILE_PREFIX + file, "exec", dont_inherit=True)


@lru_cache(maxsize=256)
def written_file_names(tree: ast.Module) -> list[str]:
    """Return the texts outside functions that look like a file's name, other than a log or code."""
    texts = [node.value for node in _outside_functions(tree) if isinstance(node, ast.Constant)]
    return [text for text in texts if isinstance(text, str) and _FILE_NAME.fullmatch(text)]


def joined_file_names(tree: ast.Module, scope: dict[str, Any]) -> Iterator[str]:
    """Yield the names that are put together for a call, as in `load(MODELS / "net.onnx")`.

    A library written in C opens such files unseen by Python.
    """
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
    """Return the arguments that are harmless to work out again, each with its variables."""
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
