"""A rule's file: its Python, then a comment from which the builder can open it again.

The comment ends with a checksum of all before it. That tells a file that was edited by hand from
one that the builder wrote, however the builder words its Python by then.
"""

import ast
import zlib
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from dugong_core.errors import DugongError
from dugong_core.sources.rules import first_format
from dugong_core.sources.rules.column_rule import ColumnRule
from dugong_core.sources.rules.measure import Measure
from dugong_core.sources.rules.signal_rule import SignalRule
from dugong_core.sources.rules.table_rule import TableRule
from dugong_core.sources.rules.thresholds import Thresholds
from dugong_core.sources.rules.word_rule import WordRule

Rule = SignalRule | ColumnRule | WordRule | TableRule

_NOTICE = "# The rule builder opens this file until it is edited by hand:"
_KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (SignalRule, ColumnRule, WordRule, TableRule, Measure, Thresholds)
}


def to_python(rule: Rule) -> str:
    text = f"{rule.python()}\n\n\n{_NOTICE}\n# {_as_call(rule)}"
    return f"{text}{_checksum(text)}\n"


def from_python(text: str) -> Rule | None:
    """Return the rule that `text` was written from, or None if there was none or it has been
    edited.

    Nothing in `text` is run.

    >>> text = to_python(WordRule("said", ("murmur",)))
    >>> from_python(text).phrases, from_python(text.replace("yield", "yield "))
    (('murmur',), None)
    """
    text = text.rstrip()
    code, _, settings = text.rpartition("\n# ")
    try:
        rule = _from_call(ast.parse(settings, mode="eval").body)
        signed = text.rpartition("  # ")[0]
        is_untouched = text == signed + _checksum(signed) or (
            settings.endswith(")") and code == first_format.code_of(rule)
        )
    except (SyntaxError, ValueError, TypeError, KeyError, AttributeError, DugongError):
        return None
    return rule if is_untouched and isinstance(rule, Rule) else None


def is_outdated(text: str) -> bool:
    """Say whether the builder would now write other code for the rule in `text`."""
    rule = from_python(text)
    return rule is not None and ast.dump(ast.parse(text)) != ast.dump(ast.parse(rule.python()))


def _checksum(text: str) -> str:
    return f"  # {zlib.crc32(text.encode(errors='replace')):08x}"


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
