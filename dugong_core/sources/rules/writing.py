"""Writing Python in which users' text is only ever data."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

Scope = Literal["", "class", "grade"]
"""What a rule for one of several findings says with its votes.

With "", no is a vote for the background. With "class", it only denies the finding. With "grade",
yes is that grade of a score or more, and no is less.
"""

LONGEST_NAME = 60
_BOUNDS = {"": ("", ""), "class": ("", "anything_but"), "grade": ("at_least", "less_than")}
_IMPORTED = {"signal", "signals", "spans", "text", "frame", "window", "recording", "found", "value"}
# These may be part of a signal's name, which other files import, but not the whole of a source's.
_ALSO_IMPORTED = {"curves", "anything_but", "at_least", "less_than"}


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


class Answers(NamedTuple):
    """The answers are a rule's two votes as Python, and what those need from `dugong_core`."""

    yes: str
    no: str
    tools: tuple[str, ...]

    @classmethod
    def of(cls, finding: str, scope: Scope) -> "Answers":
        """
        >>> Answers.of("mild", "class")
        Answers(yes='"mild"', no='anything_but("mild")', tools=('anything_but',))
        """
        for_yes, for_no = bounds = _BOUNDS[scope if finding else ""]
        return cls(
            f"{for_yes}({literal(finding)})" if for_yes else yes(finding),
            f"{for_no}({literal(finding)})" if for_no else "False",
            tuple(filter(None, bounds)),
        )

    def imports(self, *others: str) -> str:
        """Write the line that imports these tools and `others`."""
        return f"from dugong_core import {', '.join([*self.tools, *others])}"

    def decision(self, is_yes: str, is_no: str) -> list[str]:
        """Write lines that vote on two conditions, or else abstain. An empty one is never met."""
        lines = [f"if {is_yes}:", f"    return {self.yes}"] if is_yes else []
        lines += [f"if {is_no}:", f"    return {self.no}"] if is_no else []
        return [*lines, "return None"]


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
    function += "_rule" * (function in _ALSO_IMPORTED)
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


def quoted_list(values: Iterable[object]) -> str:
    """List values in quotes, for a docstring.

    >>> quoted_list(["a", 2])
    '“a” or “2”'
    """
    return " or ".join(f"“{value}”" for value in values)
