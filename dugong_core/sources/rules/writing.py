"""Writing Python in which users' text is only ever data."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Iterable

LONGEST_NAME = 60
_IMPORTED = {"signal", "signals", "spans", "text", "frame", "window", "recording", "found", "value"}


def literal(value: object) -> str:
    r"""Write a value as `repr` does, but with double quotes.

    >>> print(literal("B-line"), literal('"\n'), literal(("a",)), literal(0.5))
    "B-line" '"\n' ("a",) 0.5
    """
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"
    written = repr(value)
    return f'"{written[1:-1]}"' if isinstance(value, str) and '"' not in written else written


def identifier(name: str) -> str:
    """Return a name for a function, as close to `name` as Python allows.

    >>> identifier("Épanchement > 2 cm"), identifier("3 lines"), identifier("class")
    ('epanchement_2_cm', 'rule_3_lines', 'class_rule')
    """
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    word = re.sub("[^a-z0-9]+", "_", letters.lower())[:LONGEST_NAME].strip("_") or "rule"
    if word[0].isdigit():
        return f"rule_{word}"
    taken = keyword.iskeyword(word) or word in _IMPORTED or hasattr(builtins, word)
    return f"{word}_rule" if taken or word.endswith("_source") else word


def yes(finding: str) -> str:
    """Return the vote for a class's name, or for the only finding where `finding` is empty."""
    return literal(finding or True)


def source(
    resolution: str,
    name: str,
    doc: str,
    body: Iterable[str],
    function: str = "",
    /,
    **options: object,
) -> str:
    """Write a decorated function. Its docstring is `doc`, and its lines are `body`."""
    function = function or identifier(name)
    options = options if function == name else {"name": name, **options}
    arguments = ", ".join(f"{key}={literal(value)}" for key, value in options.items())
    quoted = literal(doc)
    return "\n".join(
        [
            f"@{resolution}_source" + (f"({arguments})" if arguments else ""),
            f"def {function}({'recording' if resolution == 'span' else resolution}):",
            f'    ""{quoted}""' if quoted[0] == '"' else f"    {quoted}",
            *(f"    {line}" for line in body),
        ]
    )


def decision(is_yes: str, finding: str, is_no: str) -> list[str]:
    """Write lines that vote on two conditions, and otherwise abstain. An empty one is never met."""
    lines = [f"if {is_yes}:", f"    return {yes(finding)}"] if is_yes else []
    lines += [f"if {is_no}:", "    return False"] if is_no else []
    return [*lines, "return None"]


def quoted_list(values: Iterable[object]) -> str:
    """List values in quotes, for a docstring.

    >>> quoted_list(["a", 2])
    '“a” or “2”'
    """
    return " or ".join(f"“{value}”" for value in values)
