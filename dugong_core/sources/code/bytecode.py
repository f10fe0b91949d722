"""What a function's code does and which names it uses, without its lines or its docstring."""

import dis
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from types import CodeType

from dugong_core.sources.cache.stamps import digest

_REFLECTIVE = frozenset({"setattr", "__setattr__", "__dict__", "vars", "globals", "exec"})


@dataclass(frozen=True)
class Summary:
    """Of a function and those inside it.

    Attributes:
        globals: Each global that it loads, with the attribute that it then takes, if any.
        names: All globals, attributes and modules that it mentions.
        assigns: Whether it rebinds a global, or a variable of a function around it.
        sets_attributes: Whether it may, on anything.
    """

    digest: str
    globals: tuple[tuple[str, str | None], ...]
    imports: tuple[str, ...]
    names: frozenset[str]
    locals: frozenset[str]
    assigns: bool
    sets_attributes: bool


@lru_cache(maxsize=4096)
def summarise(code: CodeType) -> Summary:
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
    return Summary(
        digest(f"{text} {shape} {code.co_exceptiontable!r}"),
        tuple(dict.fromkeys(loaded + [pair for part in inner for pair in part.globals])),
        tuple(dict.fromkeys(imports + [name for part in inner for name in part.imports])),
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
