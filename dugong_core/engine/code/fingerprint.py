"""A digest of everything that one source or signal refers to, by value.

It serves twice: as the cache key, and, taken again after a recording, to see whether the function
has kept anything from it.
"""

import ast
import copyreg
import dis
import hashlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from dugong_core.digests import digest
from dugong_core.engine.code import user_modules
from dugong_core.engine.code.program import MODULE_PREFIX, Program
from dugong_core.sources.decorators import Definition, Signal, Source
from dugong_core.sources.region import Region
from dugong_core.sources.signals import BuiltIn

_REFLECTIVE = frozenset({"setattr", "__setattr__", "__dict__", "vars", "globals", "exec"})
KnownValues = dict[int, tuple[object, bytes]]
"""By id: large values, with their digests, that are not looked through again."""

_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, range, Region})
_CODE = FunctionType | type | ModuleType | BuiltIn
_LARGE = 2000
_BYTES_PER_VALUE = 2000
_NOT_BEHAVIOUR = frozenset(
    {
        *("__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"),
        *("__annotations__", "__annotate_func__", "__dataclass_fields__", "__dataclass_params__"),
        *("_abc_impl", "__file__", "__builtins__", "__name__", "__warningregistry__"),
    }
)


@dataclass(frozen=True)
class CodeSummary:
    """The summary says what a function, and those inside it, do and which names they use.

    Attributes:
        globals: Each global that it loads, with the attribute that it then takes, if any.
        modules: Those that it imports from.
        names: All globals, attributes and modules that it mentions.
        assigns: Whether it rebinds a global, or a variable of a function around it.
        sets_attributes: Whether it may, on anything.
    """

    digest: str
    globals: tuple[tuple[str, str | None], ...]
    imports: tuple[str, ...]
    modules: frozenset[str]
    names: frozenset[str]
    locals: frozenset[str]
    assigns: bool
    sets_attributes: bool


@lru_cache(maxsize=4096)
def summarise(code: CodeType) -> CodeSummary:
    """Summarise compiled code, leaving out its line numbers and its docstring."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    inner = [summarise(value) for value in code.co_consts if isinstance(value, CodeType)]
    text = [
        (step.opname, _constant(code.co_consts[step.arg or 0]))
        if step.opcode in dis.hasconst
        else (step.opname, step.arg)
        for step in steps
    ]
    shape = (code.co_argcount, code.co_kwonlyargcount, code.co_names, code.co_varnames)
    loaded = [
        (step.argval, after.argval if after.opname in ("LOAD_ATTR", "LOAD_METHOD") else None)
        for step, after in pairwise(steps)
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    ]
    imports = [step.argval for step in steps if step.opname in ("IMPORT_NAME", "IMPORT_FROM")]
    assigns = any(
        step.opname in ("STORE_GLOBAL", "DELETE_GLOBAL")
        or (step.opname == "STORE_DEREF" and step.argval in code.co_freevars)
        for step in steps
    )
    return CodeSummary(
        digest(f"{text} {shape} {code.co_exceptiontable!r}"),
        tuple(dict.fromkeys(loaded + [pair for part in inner for pair in part.globals])),
        tuple(dict.fromkeys(imports + [name for part in inner for name in part.imports])),
        frozenset(step.argval for step in steps if step.opname == "IMPORT_NAME").union(
            *(part.modules for part in inner)
        ),
        frozenset(code.co_names).union(*(part.names for part in inner)),
        frozenset(code.co_varnames + code.co_cellvars).union(*(part.locals for part in inner)),
        assigns or any(part.assigns for part in inner),
        any(step.opname in ("STORE_ATTR", "DELETE_ATTR") for step in steps)
        or not _REFLECTIVE.isdisjoint(code.co_names)
        or any(part.sets_attributes for part in inner),
    )


def _constant(value: object) -> str:
    if isinstance(value, CodeType):
        return summarise(value).digest
    if isinstance(value, frozenset):  # Its order differs from one process to the next.
        return f"set {sorted(map(_constant, value))}"
    if isinstance(value, tuple):
        return f"tuple {list(map(_constant, value))}"
    return repr(value)


class Fingerprint:
    """A fingerprint covers one definition. The signals that it calls count by name only.

    Attributes:
        functions: The user's own that it reaches.
        names: Everything that their code mentions.
        library: The functions and built-in signals of libraries that it reaches.
        packages: Those libraries, and any that its functions import when they are called.
        opaque: It holds something that cannot be looked into, so its files stand in for that.
        assigns: It rebinds a variable that outlives the call.
        remembers: It calls a function under `functools.cache`.
        recalls: Such a function already holds an answer.
        changeable: It has any means of keeping state.
    """

    def __init__(self, definition: Definition, program: Program, settled: KnownValues) -> None:
        self.signals: list[Signal] = []
        self.functions: list[FunctionType] = []
        self.library: list[Any] = []
        self.names: set[str] = set()
        self.packages: set[str] = set()
        self.opaque = self.assigns = self.remembers = self.recalls = self.changeable = False
        self.large: KnownValues = {}
        self._program, self._settled = program, settled
        self._seen: dict[int, tuple[int, object]] = {}
        self._values = 0
        self._hash = hashlib.blake2b(digest_size=16)
        try:
            self._definition(definition)
        except RecursionError:
            self._hash = hashlib.blake2b(definition.name.encode(), digest_size=16)
            self.opaque = False
            self._stand_in()
        self.digest = self._hash.hexdigest()

    def _write(self, text: object) -> None:
        self._hash.update(f"{text}\0".encode(errors="backslashreplace"))

    def _definition(self, definition: Definition) -> None:
        if isinstance(definition, Source):
            self._write((definition.resolution, definition.claim, definition.tiling))
        elif isinstance(definition, Signal):
            self._write(definition.whole_recording)
        self._write(definition.name)
        self._attributes(definition)
        self._add(definition.function)

    def _attributes(self, definition: Definition) -> None:
        """Add attributes such as `my_source.last = 0`, a common way to keep state."""
        own = (
            "function",
            "name",
            "key",
            "file",
            "line",
            "resolution",
            "claim",
            "tiling",
            "question",
        )
        self._namespace({n: value for n, value in vars(definition).items() if n not in own})

    def _add(self, value: Any) -> None:
        self._values += 1
        if type(value) in _PLAIN:
            self._write(repr(value))
        elif type(value) is tuple:
            self._each("tuple", value)
        elif id(value) in self._seen:
            self._write(f"again {self._seen[id(value)][0]}")
        else:
            self._seen[id(value)] = len(self._seen), value
            self._look_into(value)

    def _each(self, label: str, values: Iterable[Any]) -> None:
        self._write(label)
        for value in values:
            self._add(value)
        self._write("end")

    def _apart(self, value: Any) -> bytes:
        """Return the digest of a value by itself."""
        whole, self._hash = self._hash, hashlib.blake2b(digest_size=16)
        self._add(value)
        part, self._hash = self._hash.digest(), whole
        return part

    def _variable(self, name: str, value: Any) -> None:
        """Add a variable. A large one is digested once, or it would take longer than the run."""
        self._write(name)
        if id(value) in self._settled:
            self._hash.update(self._settled[id(value)][1])
            return
        values, reached, seen = self._values, self._reached(), len(self._seen)
        self._hash.update(part := self._apart(value))
        if self._values - values > _LARGE and reached == self._reached():
            self.large[id(value)] = value, part
            while len(self._seen) > seen:  # So that the rest reads the same when this is skipped.
                self._seen.popitem()

    def _reached(self) -> int:
        return len(self.functions) + len(self.signals)

    def _look_into(self, value: Any) -> None:
        kind = type(value)
        self.changeable |= not isinstance(value, _CODE | Definition)
        if kind is list:
            self._each("list", value)
        elif kind in (dict, MappingProxyType):
            self._each("dict", value.items())
        elif isinstance(value, set | frozenset):
            self._each("set", sorted(value, key=repr))
        elif kind is np.ndarray:
            self._array(value)
        elif isinstance(value, Signal):
            self._write(f"signal {value.name}")
            self.signals.append(value)
            self._attributes(value)
        elif isinstance(value, Source):
            self._definition(value)
        elif isinstance(value, _CODE):
            self._code(value)
        else:
            self._instance(value)

    def _array(self, array: np.ndarray) -> None:
        self._write((array.dtype.descr, array.shape))
        if array.dtype.kind in "OT":
            self._each("objects", array.ravel().tolist())
        else:
            self._values += array.nbytes // _BYTES_PER_VALUE
            self._hash.update(array.tobytes())

    def _code(self, value: Any) -> None:
        if isinstance(value, FunctionType):
            module = value.__globals__.get("__name__") or ""
        else:
            module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if not module.startswith(MODULE_PREFIX):
            self._library(value, module)
        elif isinstance(value, FunctionType):
            self._function(value)
        else:
            self._each("bases", getattr(value, "__bases__", ()))
            self._namespace(vars(value))

    def _library(self, value: Any, module: str) -> None:
        self.library.append(value)
        self.packages.add(module.partition(".")[0])
        package = getattr(sys.modules.get(module.partition(".")[0]), "__dict__", {})
        name = getattr(value, "__qualname__", value.__name__)
        self._write((module, name, package.get("__version__")))
        if user_modules.is_outside(module):
            self._stand_in()
        if isinstance(value, FunctionType) and "<locals>" in value.__code__.co_qualname:
            self._each("closure", closure(value).items())

    def _namespace(self, namespace: Any) -> None:
        for name, value in list(namespace.items()):
            if name not in _NOT_BEHAVIOUR:
                self._variable(name, value)

    def _function(self, function: FunctionType) -> None:
        summary = summarise(function.__code__)
        self.functions.append(function)
        self.names |= summary.names
        self.assigns |= summary.assigns
        self.changeable |= summary.assigns or summary.sets_attributes
        self._write(summary.digest)
        self._variable("defaults", (function.__defaults__, function.__kwdefaults__))
        self._namespace(closure(function) | vars(function))
        scope = function.__globals__
        for name, attribute in summary.globals:
            if name not in scope:
                if name in ("globals", "eval", "exec"):
                    self._namespace(scope)
            elif isinstance(scope[name], ModuleType) and attribute in self._members(scope[name]):
                self._variable(f"{name}.{attribute}", vars(scope[name])[attribute])
            else:
                self._variable(name, scope[name])
        for name in summary.imports:
            self._add(sibling := self._program.sibling(name, scope["__name__"]))
            if not sibling and name in summary.modules:
                self.packages.add(name.partition(".")[0])

    def _members(self, module: ModuleType) -> Any:
        """Return the members of a module of the user's or of Dugong's, which count one by one."""
        return vars(module) if module.__name__.startswith((MODULE_PREFIX, "dugong_core")) else ()

    def _instance(self, value: Any) -> None:
        if isinstance(value, Enum):
            self._each("member", (type(value), value.name, value.value))
        elif (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            self._write((value.dtype, value.shape))  # Its pickled form holds a memory address.
            self._array(value.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy())
        elif isinstance(value, property):
            self._each("property", (value.fget, value.fset))
        elif isinstance(value, cached_property):
            self._add(value.func)
        elif isinstance(value, staticmethod | classmethod):
            self._add(value.__func__)
        elif "__wrapped__" in getattr(value, "__dict__", ()):
            self._wrapper(value)
        elif type(value).__name__ not in ("member_descriptor", "_tuplegetter"):
            self._reduce(value)

    def _wrapper(self, value: Any) -> None:
        """Add a wrapped function. Only a wrapper that the user wrote may hold settings too."""
        kind = type(value)
        self._each("wrapped", (kind, value.__wrapped__))
        self.remembers |= hasattr(value, "cache_clear")
        if kind.__name__ == "_lru_cache_wrapper":
            self.recalls |= value.cache_info().currsize > 0
        if isinstance(value, partial):
            self._each("partial", (value.func, value.args, value.keywords))
        if kind.__module__.startswith(MODULE_PREFIX) or user_modules.is_outside(kind.__module__):
            self._namespace(vars(value))

    def _reduce(self, value: Any) -> None:
        """Add whatever pickle would save of a value. Nothing is pickled."""
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            parts = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:
            self._stand_in()
            return
        if isinstance(parts, str):
            self._write((getattr(value, "__module__", ""), parts))
        else:
            items = [tuple(part or ()) for part in parts[3:5]]
            self._each("object", (*parts[:3], *items))

    def _stand_in(self) -> None:
        """Add the program's whole text and files, for a value that cannot be looked into."""
        if not self.opaque:
            self.opaque = self.changeable = True
            self._write([ast.dump(tree) for tree in self._program.trees().values()])
            self._write(sorted(self._program.inputs().values()))


def closure(function: FunctionType) -> dict[str, Any]:
    """Return the variables that a function takes from the functions around it."""
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            variables[name] = cell.cell_contents
        except ValueError:  # Not assigned yet.
            continue
    return variables
