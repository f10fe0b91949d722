"""Running a file of the sources folder, and the files beside it that it imports."""

import ast
import builtins
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from dugong_core.sources import decorators
from dugong_core.sources.code import named_files, outside, watch
from dugong_core.sources.decorators import Definition

MODULE_PREFIX = "dugong_sources_"
FILE_PREFIX = "sources/"


@dataclass(frozen=True)
class Folder:
    """The sources folder as it was at one moment. It travels to the workers with each task."""

    path: Path
    files: dict[str, bytes]


class Program:
    """One run of a file's top level. No two programs share any of the user's variables.

    Attributes:
        definitions: Of all its files, in the order in which they were made.
        asked: The files of the folder that it imported, or would have if they were there.
        reads: The other files that it read while it loaded.
        named: Those that a library may have read for it.
    """

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.definitions: list[Definition] = []
        self.asked: set[str] = set()
        self.reads: watch.Reads = {}
        self.named: watch.Reads = {}
        self._modules: dict[str, ModuleType] = {}
        self._builtins = vars(builtins) | {"__import__": self._import}

    def load(self, file: str) -> ModuleType:
        if file in self._modules:
            return self._modules[file]
        self.asked.add(file)
        module = ModuleType(MODULE_PREFIX + file.removesuffix(".py"))
        vars(module).update(__file__=str(self.folder.path / file), __builtins__=self._builtins)
        self._modules[file] = sys.modules[module.__name__] = module  # Dataclasses look there.
        noted, watch.reads = watch.reads, self.reads
        decorators.collectors.append(partial(self._collect, file))
        try:
            tree = parse(file, self.folder.files[file])
            self._note_named(named_files.written_out(tree))
            try:
                exec(_compile(file, self.folder.files[file]), vars(module))
            finally:
                self._note_named(named_files.joined(tree, vars(module)))
        except BaseException:
            del self._modules[file]
            raise
        finally:
            decorators.collectors.pop()
            watch.reads = noted
        return module

    def sibling(self, name: str, importer: str) -> ModuleType | None:
        """The folder's module of this name. A file called random.py can still import Python's."""
        file = f"{name}.py"
        self.asked.add(file)
        if file in self.folder.files and importer != MODULE_PREFIX + name:
            return self.load(file)
        return None

    def close(self) -> None:
        """Free the user's variables now, where a cycle would keep them."""
        for module in self._modules.values():
            vars(module).clear()

    def inputs(self) -> watch.Reads:
        """All the files that it may have read while it loaded."""
        return self.reads | watch.unwritten(self.named)

    def trees(self) -> dict[str, ast.Module]:
        return {file: parse(file, self.folder.files[file]) for file in sorted(self._modules)}

    def _note_named(self, names: Iterable[str]) -> None:
        with watch.noting_in(self.named):
            for name in names:
                watch.note(name)
                watch.note(self.folder.path / name)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        importer = (globals or {}).get("__name__", "")
        if level and not name:  # from . import helpers
            package = ModuleType("sources")
            vars(package).update({n: m for n in fromlist if (m := self.sibling(n, importer))})
            return package
        return self.sibling(name, importer) or outside.import_library(name, fromlist)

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
