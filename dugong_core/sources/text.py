"""Finding words in English reports, transcripts and notes, and whether they are negated."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from dugong_core.errors import DugongError
from dugong_core.sources.negation import is_denied
from dugong_core.sources.views import Window

_JOIN = r"[\s\-‐‑–]"
_SINGULAR_AND_PLURAL = (
    *(("", "s"), ("y", "ies"), ("sis", "ses"), ("us", "i"), ("um", "a"), ("a", "ae")),
    *(("ma", "mata"), ("ax", "aces"), ("ex", "ices"), ("ix", "ices"), ("nx", "nges")),
    *((ending, f"{ending}es") for ending in ("s", "x", "z", "ch", "sh", "o")),
    *(("foot", "feet"), ("tooth", "teeth"), ("lf", "lves"), ("rion", "ria")),
)
_SHORTEST_NOUN = 3


def mentions(text: Any, *phrases: str | Iterable[str]) -> bool | None:
    """True where one of the phrases is affirmed, False where all are negated, None where absent.

    Phrases match whole words in any case, in the singular or the plural, and with a space for a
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
        yield match, not is_denied(text, *match.span())


@lru_cache(maxsize=256)
def _pattern(phrases: tuple[str, ...]) -> re.Pattern[str]:
    longest_first = sorted((p.strip() for p in phrases if p.strip("* ")), key=len, reverse=True)
    if not longest_first:
        raise DugongError('Give at least one word to look for, as in mentions(report, "murmur").')
    choices = (
        f"{_JOIN}*".join(map(_either_number, re.split(f"{_JOIN}+", phrase)))
        for phrase in longest_first
    )
    return re.compile(rf"(?<!\w)(?:{'|'.join(choices)})s?(?!\w)", re.I)


def _either_number(word: str) -> str:
    """Return a pattern for a word's singular and plural. "AS" is no plural of "a"."""
    word = word.lower() if word.isascii() else word
    forms = {word}
    for pair in _SINGULAR_AND_PLURAL if len(word) >= _SHORTEST_NOUN else ():
        for ending, other in (pair, pair[::-1]):
            form = word.removesuffix(ending) + other
            if word.endswith(ending) and len(form) >= _SHORTEST_NOUN:
                forms.add(form)
    choices = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    return f"(?:{choices})".replace(r"\*", r"\w*")
