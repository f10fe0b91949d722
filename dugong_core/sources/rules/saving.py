"""A rule's file: its Python, then a comment from which the builder can open it again."""

import ast
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from dugong_core.sources.rules.column_rule import ColumnRule
from dugong_core.sources.rules.measure import Measure
from dugong_core.sources.rules.signal_rule import SignalRule
from dugong_core.sources.rules.table_rule import TableRule
from dugong_core.sources.rules.thresholds import Thresholds
from dugong_core.sources.rules.word_rule import WordRule

Rule = SignalRule | ColumnRule | WordRule | TableRule

_MARK = "\n\n\n# The rule builder opens this file until it is edited by hand:\n# "
_KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (SignalRule, ColumnRule, WordRule, TableRule, Measure, Thresholds)
}


def to_python(rule: Rule) -> str:
    return f"{rule.python()}{_MARK}{_as_call(rule)}\n"


def from_python(text: str) -> Rule | None:
    """The rule that `text` was written from, or None if there was none or it has been edited.

    Nothing in `text` is run.

    >>> text = to_python(WordRule("said", ("murmur",)))
    >>> from_python(text).phrases, from_python(text.replace("yield", "yield "))
    (('murmur',), None)
    """
    _, marked, settings = text.rpartition(_MARK)
    if not marked:
        return None
    try:
        rule = _from_call(ast.parse(settings, mode="eval").body)
        return rule if to_python(rule).rstrip() == text.rstrip() else None
    except (SyntaxError, ValueError, TypeError, KeyError, AttributeError):
        return None


def _as_call(value: Any) -> str:
    if not is_dataclass(value):
        return repr(value)
    given = (
        f"{field.name}={_as_call(getattr(value, field.name))}"
        for field in fields(value)
        if field.default is MISSING or getattr(value, field.name) != field.default
    )
    return f"{type(value).__name__}({', '.join(given)})"


def _from_call(node: ast.expr) -> Any:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return _KINDS[node.func.id](**{str(k.arg): _from_call(k.value) for k in node.keywords})
    return ast.literal_eval(node)
