"""Why a rule from the builder failed, in the builder's words and never in Python's."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from dugong_core.engine.reports import Failure
from dugong_core.sources.rules import Rule, TableRule, from_python
from dugong_core.wording import count

# The first pattern that is found in the engine's message gives the sentence.
_SENTENCES = {
    r"No module named '(?P<file>\w+)'|cannot import name .* from 'dugong_sources_(?P<other>\w+)'": (
        "It uses a signal from “{file}{other}”, which is no longer there. Open the rule and "
        "choose another signal, or bring that source back under History."
    ),
    r"has a source of the same name": (
        "Another source has the same name. Open the rule, and give it a new one."
    ),
    r"No recording has a column '(?P<name>.*?)'\.": (
        "No recording has a column “{name}” that rules may use. Open the rule and choose another "
        "column, or check the tables on the Recordings screen."
    ),
    r"No recording has a channel '(?P<name>.*?)'\.": (
        "No recording has a channel “{name}”. Open the rule, and choose another channel."
    ),
    r"The project has several questions": (
        "It is listed under no question. Open it under its question, and press Save and run."
    ),
    r"It returned": "{vote}",
    r"\bRegion\b|^A fan is": (
        "Its region does not lie on the picture. Open the rule, and draw the region again."
    ),
    r"needs its own answer|RecursionError|partially initialized": (
        "It is built on a signal that is built on this rule. Open it, and choose another signal."
    ),
    r"DUGONG_SOURCE_SECONDS": (
        "It took too long. Try a smaller region, a shorter time, or another signal."
    ),
    r"DUGONG_SOURCE_GIGABYTES|MemoryError": (
        "It ran out of memory. Close other programs, or try a shorter time or another signal."
    ),
    r"FileNotFoundError|PermissionError|OSError|IsADirectoryError": (
        "A file that it needs could not be opened. Check the recording on the Recordings screen."
    ),
    # What is left is an exception's name, a line's number, or advice on how to call something.
    r"^[\w.]*([Ee]rror|Exception)\b|\.py, line \d|The settings of|`\w+`|\w\(.*\)": "{otherwise}",
}


@dataclass(frozen=True)
class RuleFailure(Failure):
    """This is a failure of a rule that the builder wrote, whose user has never seen its code.

    >>> print(RuleFailure("dark", "dark.py", None, "a.mp4", 7, "It took too long.", 2))
    “dark” failed on a.mp4 and 2 other recordings. It took too long.
    """

    def __str__(self) -> str:
        where = f"failed on {self.recording}" if self.recording else "cannot vote"
        others = f" and {count(self.others, 'other recording')}" if self.others else ""
        return f"“{self.source}” {where}{others}. {self.message}"


def in_plain_words(failures: Iterable[Failure], texts: Mapping[str, str]) -> tuple[Failure, ...]:
    """Reword the failures that lie in a rule's file. `texts` has each file's text by name.

    A failure in hand-written Python keeps its line and its exception, which its author needs.
    """
    return tuple(
        _reworded(each, rule) if (rule := from_python(texts.get(each.file, ""))) else each
        for each in failures
    )


def _reworded(failure: Failure, rule: Rule) -> RuleFailure:
    message = " ".join(failure.message.split())
    otherwise = (
        "Its votes could not be read. Import the table again."
        if isinstance(rule, TableRule)
        else "It cannot be worked out with these settings. Open the rule, and choose them again."
    )
    for pattern, sentence in _SENTENCES.items():
        if found := re.search(pattern, message):
            vote = _wrong_vote(rule)
            message = sentence.format(**found.groupdict(""), vote=vote, otherwise=otherwise)
            if message == vote:  # The recording on which that came to light is not to blame.
                failure = replace(failure, recording=None, others=0)
            break
    message += "" if message.endswith((".", "?")) else "."
    reworded = replace(failure, source=failure.source or rule.name, line=None, message=message)
    return RuleFailure(**vars(reworded))


def _wrong_vote(rule: Rule) -> str:
    if isinstance(rule, TableRule):
        return "Its table votes for a class that this question lacks. Import the table again."
    if not rule.finding:
        return "It does not say which finding it looks for. Open the rule, and choose one."
    return (
        f"It votes for “{rule.finding}”, which is no longer a class. Open the rule, and choose "
        "what yes means."
    )
