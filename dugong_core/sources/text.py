"""Finding words in English reports, transcripts and notes, and whether they are negated.

The negation is simple: a word such as "no" shortly before the phrase, or one such as "absent"
just after it, in the same clause.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from dugong_core.errors import DugongError
from dugong_core.sources.views import Window

_REACH_WORDS = 8
_REACH_CHARACTERS = 200
_JOIN = r"[\s\-‐‑–]"
_CLAUSE_END = re.compile(
    r"[;!?]|\.(?!\d)|\n\s*(?:\n|[-*•])"
    r"|(?<!,)(?<!\b(?i:no|or|of))(?<!\band)\n(?=[A-Z])"
    r"|(?i:\b(?:but|however|although|though|except|whereas|apart from|aside from|other than)\b)"
)
_NEW_STATEMENT = re.compile(
    r"(?:,|\band)\s+(?:there|with|has|shows?|(?:he|she|patient) (?:is|has|was))\b|,\s*an?\b", re.I
)
_NOT_NEGATION = re.compile(
    r"\b(?:no (?:\w+ )?(?:change|increase|decrease|doubt)|not only|without (?:change|doubt)"
    r"|(?:can ?not|can't|not)(?: be)? (?:exclude|rule)d?(?: out)?)\b",
    re.I,
)
_BEFORE = re.compile(
    r"\b(?:no|not|non|without|never|neither|nor|den(?:y|ies|ied)|absence of|free of"
    r"|negative for|rule[sd] out|resolution of)\b|n['’]t\b|\babsent\s*$",
    re.I,
)
_AFTER = re.compile(
    r"\s*[:=?-]\s*(?:no|none|nil|negative)\s*(?:$|[.,;\n])|[\s:=-]*"
    r"(?:(?:is|are|was|were|has|have|had|been|now|still)\s+)*"
    r"(?:absent|ruled out|excluded|resolved|free\b(?!\s+\w)|negative\b(?!\s+for)"
    r"|(?:not|no longer|(?:is|are|was|were)n['’]t)\s+(?:been\s+)?"
    r"(?:seen|present|visible|visuali[sz]ed|found|identified|detected|observed|heard|noted))",
    re.I,
)
_STATED_AFTER = re.compile(r"\s+(?:(?:is|are|was|were)\s+)?(?:present|seen|visible|noted)\b", re.I)


def mentions(text: Any, *phrases: str | Iterable[str]) -> bool | None:
    """True where one of the phrases is affirmed, False where all are negated, None where absent.

    Phrases match whole words in any case, with a plural or without, and with a space for a
    hyphen. A * stands for the rest of a word.

    >>> mentions("Multiple B lines.", "b-line"), mentions("No effusion or B-lines.", "b-line")
    (True, False)
    >>> mentions("No effusion, but consolidated.", "consolidat*"), mentions("Normal.", "effusion")
    (True, None)
    """
    found = [affirmed for _, affirmed in _matches(str(getattr(text, "text", text)), phrases)]
    return any(found) if found else None


def find(recording: Window, *phrases: str | Iterable[str]) -> list[tuple[Window, bool]]:
    """Each mention in a note or a transcript, and whether it is affirmed.

    In a note the window is the phrase's own tokens, and in a transcript the cue that holds it.
    """
    whole = recording.recording
    if whole.kind == "note":
        text, tokens = whole._session.inputs.note()
        starts, stops = [token.start for token in tokens], [token.stop for token in tokens]
        found = [
            (whole[bisect_right(stops, match.start()) : bisect_left(starts, match.end())], affirmed)
            for match, affirmed in _matches(text, phrases)
        ]
    else:
        cues = ((whole[cue.span], mentions(cue.text, *phrases)) for cue in whole.transcript)
        found = [(span, affirmed) for span, affirmed in cues if affirmed is not None]
    return [
        pair for pair in found if pair[0].start < recording.stop and pair[0].stop > recording.start
    ]


def _matches(
    text: str, phrases: Iterable[str | Iterable[str]]
) -> Iterator[tuple[re.Match[str], bool]]:
    flat = tuple(p for each in phrases for p in ([each] if isinstance(each, str) else each))
    for match in _pattern(flat).finditer(text):
        before = text[max(0, match.start() - _REACH_CHARACTERS) : match.start() + 1]
        yield match, not _is_negated(before, text[match.end() : match.end() + _REACH_CHARACTERS])


def _is_negated(before: str, after: str) -> bool:
    """`before` ends with the phrase's first letter, since a capital can start a new line."""
    if _AFTER.match(after):
        return True
    clause = _NEW_STATEMENT.split(_CLAUSE_END.split(before)[-1][:-1])[-1]
    if _STATED_AFTER.match(after) and not re.search(r"\bn?or\b", clause, re.I):
        clause = clause.rpartition(",")[2]  # "No effusion, B-lines present."
    clause = re.sub(r"\bnon\b(?![\s-]*$)", "", _NOT_NEGATION.sub("", clause), flags=re.I)
    return bool(_BEFORE.search(" ".join(clause.split()[-_REACH_WORDS:])))


@lru_cache(maxsize=256)
def _pattern(phrases: tuple[str, ...]) -> re.Pattern[str]:
    words = [re.split(f"{_JOIN}+", phrase.strip()) for phrase in phrases if phrase.strip("* ")]
    if not words:
        raise DugongError('Give at least one word to look for, as in mentions(report, "murmur").')
    choices = [f"{_JOIN}*".join(map(re.escape, each)).replace(r"\*", r"\w*") for each in words]
    longest_first = "|".join(sorted(choices, key=len, reverse=True))
    return re.compile(rf"(?<!\w)(?:{longest_first})(?:e?s)?(?!\w)", re.I)
