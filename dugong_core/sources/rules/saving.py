"""A rule's file: its Python, then a comment from which the builder can open it again.

The comment ends with a checksum of all before it. That tells a file that was edited by hand from
one that the builder wrote, however the builder words its Python by then.
"""

import ast
import zlib
from collections.abc import Iterable
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from dugong_core.errors import DugongError
from dugong_core.sources.rules.column_rule import ColumnRule
from dugong_core.sources.rules.measure import Measure
from dugong_core.sources.rules.signal_rule import SecondCondition, SignalRule
from dugong_core.sources.rules.table_rule import TableRule
from dugong_core.sources.rules.thresholds import Thresholds
from dugong_core.sources.rules.word_rule import WordRule
from dugong_core.sources.rules.writing import identifier, literal

Rule = SignalRule | ColumnRule | WordRule | TableRule

_NOTICE = "# The rule builder opens this file until it is edited by hand:"
_KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (SignalRule, ColumnRule, WordRule, TableRule, Measure, SecondCondition, Thresholds)
}


def to_python(rule: Rule) -> str:
    text = f"{rule.python()}\n\n\n{_NOTICE}\n# {as_call(rule)}"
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
        rule = from_call(settings)
        signed = text.rpartition("  # ")[0]
        is_untouched = text == signed + _checksum(signed) or (
            settings.endswith(")") and code == code_of(rule)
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


def as_call(value: Any) -> str:
    """Write a rule, or a part of one, as the call that makes it."""
    if not is_dataclass(value):
        return repr(value)
    given = (
        f"{field.name}={as_call(getattr(value, field.name))}"
        for field in fields(value)
        if field.default is MISSING or getattr(value, field.name) != field.default
    )
    return f"{type(value).__name__}({', '.join(given)})"


def from_call(text: str) -> Any:
    """Read what `as_call` wrote, without running it."""
    return _from_call(ast.parse(text, mode="eval").body)


def _from_call(node: ast.expr) -> Any:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return _KINDS[node.func.id](**{str(k.arg): _from_call(k.value) for k in node.keywords})
    return ast.literal_eval(node)


def code_of(rule: Any) -> str:
    """Return all that stood above the rule's settings."""
    kinds = {"SignalRule": _signal, "ColumnRule": _column, "WordRule": _words, "TableRule": _table}
    notice = "# The rule builder opens this file until it is edited by hand:"
    return "\n\n\n".join([*kinds[type(rule).__name__](rule), notice])


def _signal(rule: Any) -> list[str]:
    measure, lines, resolution = rule.measure, rule.thresholds, rule.resolution
    level, lasts = f"{identifier(rule.name)}_level", f"{identifier(rule.name)}_lasts"
    is_coarse = resolution in ("window", "recording")
    uses_mean = rule.averaged and is_coarse
    is_timed = bool(rule.at_least_seconds or rule.join_seconds) and not uses_mean

    tools = ["Region"] * bool(measure.region) + ["signals"] * (not measure.module)
    tools += ["spans"] * (is_timed or resolution == "span")
    head = f"from dugong_core import {resolution}_source, signal"
    head += f"\nfrom dugong_core.sources import {', '.join(tools)}" if tools else ""
    head += f"\nfrom {measure.module} import {measure.signal}" if measure.module else ""
    if measure.region:
        edges = ", ".join(map(literal, measure.region)) + ", oval=True" * measure.oval
        head += "\n\n# Left, top, right and bottom, as shares of the picture."
        head += f"\nREGION = Region({edges})"
    arguments = "frame" + ", REGION" * bool(measure.region)
    arguments += "".join(f", {name}={literal(value)}" for name, value in measure.options)
    called = measure.signal if measure.module else f"signals.{measure.signal}"
    parts = [head, f"@signal\ndef {level}(frame):\n    return {called}({arguments})"]
    if not lines:
        return parts

    if is_timed:
        steps = [f"@signal(whole_recording=True)\ndef {lasts}(recording):"]
        steps += [f"found = spans.where(recording, {_conditions(lines, f'{level}(recording)')[0]})"]
        if rule.join_seconds:
            steps += [f"found = spans.merge(found, gap_seconds={rule.join_seconds!r})"]
        if rule.at_least_seconds:
            steps += [f"found = spans.at_least(found, seconds={rule.at_least_seconds!r})"]
        parts += ["\n    ".join([*steps, "return spans.mask(recording, found)"])]
    subject = "recording" if resolution == "span" else resolution
    is_yes, is_no = _conditions(lines, f"{level}({subject})" + ".mean()" * uses_mean)
    is_yes = f"{lasts}({subject}) == 1" if is_timed else is_yes
    if is_coarse and not uses_mean:
        is_yes, is_no = f"({is_yes}).any()", is_no and f"({is_no}).all()"
    body, options = _decision(rule, is_yes, is_no), []
    if resolution == "span":
        votes = ((is_yes, literal(rule.finding or True)), (is_no, "False"))
        each = "for span in spans.where(recording, {}):\n        yield span, {}"
        body = [each.format(condition, vote) for condition, vote in votes if condition]
    options += [f"seconds={rule.window_seconds!r}"] * (resolution == "window")
    options += ['claim="most"'] * (uses_mean or resolution == "span")
    named = [value for _, value in measure.options if isinstance(value, str)]
    doc = "Yes where " + "mean " * uses_mean + measure.signal.replace("_", " ")
    doc += f" ({', '.join(named)})" * bool(named) + " in the region" * bool(measure.region)
    doc += f" is {_side(lines)}"
    doc += f" for at least {rule.at_least_seconds:g} s" * bool(rule.at_least_seconds and is_timed)
    return [*parts, _source(rule, resolution, f"{doc}.", body, options)]


def _column(rule: Any) -> list[str]:
    def is_among(values: tuple[object, ...]) -> str:
        if len(values) == 1:
            return f"value == {literal(values[0])}"
        return f"value in {literal(values)}" if values else ""

    if rule.thresholds:
        meaning = _side(rule.thresholds)
        body = _decision(rule, *_conditions(rule.thresholds, "value"))
    else:
        meaning = _quoted(rule.yes_values)
        body = _decision(rule, is_among(rule.yes_values), is_among(rule.no_values))
        if rule.others_vote_no:
            body = [*_decision(rule, is_among(rule.yes_values), "")[:-1], "return False"]
    doc = f"Yes where “{rule.column}” is {meaning}." if meaning else f"From “{rule.column}”."
    body = [f"value = recording.metadata[{literal(rule.column)}]", *body]
    return ["from dugong_core import recording_source", _source(rule, "recording", doc, body)]


def _words(rule: Any) -> list[str]:
    resolution = "recording" if rule.column or rule.whole_recording else "span"
    is_widened = resolution == "span" and bool(rule.margin_seconds)
    head = f"from dugong_core import {resolution}_source\n"
    head += f"from dugong_core.sources import {'spans, ' * is_widened}text\n\n"
    head += f"PHRASES = {literal(rule.phrases)}"
    if not rule.phrases:
        return [head]
    if resolution == "span":
        vote = "affirmed"
        if rule.finding or not rule.denial_votes_no:
            denied = "False" if rule.denial_votes_no else "None"
            vote = f"{literal(rule.finding or True)} if affirmed else {denied}"
        body = ["for span, affirmed in text.find(recording, *PHRASES):"]
        body += [f"    [span] = spans.dilate([span], seconds={rule.margin_seconds!r})"] * is_widened
        body += [f"    yield span, {vote}"]
    else:
        cell = f"str(recording.metadata[{literal(rule.column)}])"
        read = cell if rule.column else "recording.text"
        reasons = ["affirmed is False"] * rule.denial_votes_no
        if rule.no_phrases:
            reasons += [f"text.mentions({read}, {', '.join(map(literal, rule.no_phrases))})"]
        is_no = "not affirmed" if rule.silence_votes_no else " or ".join(reasons)
        body = [f"affirmed = text.mentions({read}, *PHRASES)", *_decision(rule, "affirmed", is_no)]
    where = f"“{rule.column}”" if rule.column else "the text"
    doc = f"Yes where {where} affirms {_quoted(rule.phrases)}"
    doc += ", no where it denies" * rule.denial_votes_no
    return [head, _source(rule, resolution, f"{doc}.", body)]


def _table(rule: Any) -> list[str]:
    resolution = "recording" if rule.whole_recording else "frame"
    head = f"from dugong_core import {resolution}_source\n"
    head += "from dugong_core.sources.rules import VoteTable\n\n"
    head += f"VOTES = VoteTable({literal(rule.file)})"
    vote = f"return VOTES.on({resolution})" + " or False" * rule.rest_votes_no
    return [head, _source(rule, resolution, "Imported votes.", [vote])]


def _source(
    rule: Any, resolution: str, doc: str, body: list[str], options: Iterable[str] = ()
) -> str:
    function, quoted = identifier(rule.name), literal(doc)
    arguments = ", ".join([*[f"name={literal(rule.name)}"] * (function != rule.name), *options])
    head = f"@{resolution}_source" + f"({arguments})" * bool(arguments)
    head += f"\ndef {function}({'recording' if resolution == 'span' else resolution}):"
    return "\n    ".join([head, f'""{quoted}""' if quoted[0] == '"' else quoted, *body])


def _decision(rule: Any, is_yes: str, is_no: str) -> list[str]:
    lines = [f"if {is_yes}:", f"    return {literal(rule.finding or True)}"] * bool(is_yes)
    return [*lines, *[f"if {is_no}:", "    return False"] * bool(is_no), "return None"]


def _conditions(lines: Any, value: str) -> tuple[str, str]:
    beyond, within = (">", "<=") if lines.above else ("<", ">=")
    is_no = "" if lines.no is None else f"{value} {within} {lines.no!r}"
    return f"{value} {beyond} {lines.yes!r}", is_no


def _side(lines: Any) -> str:
    return f"{'above' if lines.above else 'below'} {lines.yes:g}"


def _quoted(values: Iterable[object]) -> str:
    return " or ".join(f"“{value}”" for value in values)
