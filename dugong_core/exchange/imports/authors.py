"""Whose labels a file's annotations are."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from dugong_core.errors import DugongError
from dugong_core.exchange.imports import Annotation
from dugong_core.wording import some_of

MOST_READERS = 100
_PERSON = re.compile(r"\b(reader|rater|annotator|observer|reviewer|coder)s?(\b|[\d_])", re.I)


def with_authors(marks: Sequence[Annotation], reader: str | None) -> tuple[list[Annotation], str]:
    """Return the marks, each with its reader's name or with "", and a note on what was assumed.

    Args:
        reader: The user's word on who made them. See `_as_by`.
    """
    guessed = {**_readers_of_tiers(marks), **_readers_of_observations(marks)}
    if reader is not None and name_key(reader) not in map(name_key, guessed.values()):
        guessed = {}
    spelling: dict[str, str] = {}
    names = (mark.reader or guessed.get(mark.tier or mark.observation, "") for mark in marks)
    marks = [
        mark._replace(reader=spelling.setdefault(name_key(name), " ".join(name.split())))
        for mark, name in zip(marks, names, strict=True)
    ]
    named = list(filter(None, spelling.values()))
    if reader is not None:
        return _as_by(marks, " ".join(reader.split()), named)
    if len(named) > MOST_READERS:
        raise DugongError(
            f"The file names {len(named):,} readers, and the most is {MOST_READERS}. "
            "If its column of readers holds something else, give that column another heading."
        )
    note = (
        f"{some_of(list(dict.fromkeys(guessed.values())), 5)} were read as readers, since they "
        "label the same things. If one person made them all, name that reader (--reader)."
    )
    return marks, note if guessed else ""


def _as_by(marks: list[Annotation], reader: str, named: list[str]) -> tuple[list[Annotation], str]:
    """Follow the user's word on who made the marks, without ever making one reader of two.

    Args:
        named: The readers that the file itself names.
    """
    if not reader:
        raise DugongError("The reader's name is empty. Give a name.")
    others, note = [name for name in named if name_key(name) != name_key(reader)], ""
    if others and len(others) < len(named):
        marks = [mark for mark in marks if name_key(mark.reader) == name_key(reader)]
        note = f"Only {reader}'s labels were taken, and not those of {some_of(others, 10)}."
    elif others and any(m.label and m.kind != "unusable" for m in marks if not m.reader):
        note = f"The labels that name nobody were taken to be {reader}'s. The others keep theirs."
        return [mark._replace(reader=mark.reader or reader) for mark in marks], note
    elif len(others) > 1:
        raise DugongError(
            f"The file has labels by {some_of(named, 10)}, so they cannot all be {reader}'s. "
            "Leave out the reader's name, and each keeps their own."
        )
    elif others:
        note = f"The file's reader, {others[0]}, was taken to be {reader}."
    return [mark._replace(reader=reader) for mark in marks], note


def _readers_of_tiers(marks: Sequence[Annotation]) -> Mapping[str, str]:
    """Take a tier for a reader if it is named like one, or writes the same label as another."""
    writers: dict[tuple[str, str], set[str]] = defaultdict(set)
    tiers = dict.fromkeys(mark.tier for mark in marks if mark.tier and not mark.reader)
    for mark in marks:
        if mark.tier in tiers and mark.kind == "seconds" and mark.label != mark.tier:
            writers[mark.recording, mark.label.casefold()].add(mark.tier)
    shared = {tier for own in writers.values() if len(own) > 1 for tier in own}
    found = [tier for tier in tiers if tier in shared or _PERSON.search(tier)]
    return {tier: tier for tier in found} if len(found) > 1 else {}


def _readers_of_observations(marks: Sequence[Annotation]) -> Mapping[str, str]:
    """Take two observations of one file for two readers, whose names are what the file's leaves.

    So "walk1_Ann" and "walk2_Ann" are both by Ann.
    """
    watching: dict[str, dict[str, str]] = defaultdict(dict)
    for mark in marks:
        if mark.observation and not mark.reader:
            stem = PurePosixPath(mark.recording.replace("\\", "/")).stem
            alone = rf"(?<![^\W_]){re.escape(stem)}(?![^\W_])"
            name = re.sub(alone, "", mark.observation, flags=re.I).strip(" _-.")
            watching[mark.recording][mark.observation] = name or mark.observation
    readers = {name for own in watching.values() if len(own) > 1 for name in own.values()}
    return {key: name for own in watching.values() for key, name in own.items() if name in readers}


def name_key(name: str) -> str:
    """Return what all spellings of one name share, whatever their case, spaces and encoding."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()
