"""Turning a table of other models' or readers' votes into sources."""

import hashlib
import json
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dugong_core.cells import MISSING, number
from dugong_core.data import ABSTAIN
from dugong_core.errors import DugongError
from dugong_core.exchange.imports import intervals
from dugong_core.exchange.imports.classes import class_numbers
from dugong_core.exchange.imports.intervals import LABEL_COLUMNS, read_intervals
from dugong_core.exchange.imports.marks import ImportOptions, Mark, Unit
from dugong_core.exchange.imports.plan import Unmatched
from dugong_core.files import write_text
from dugong_core.recordings import Recording
from dugong_core.sources.rules import TableRule, to_python
from dugong_core.sources.rules.writing import identifier
from dugong_core.tables import Table, read_table

if TYPE_CHECKING:
    from dugong_core.project.project import Project

FOLDER = "vote_tables"
VOTE_COLUMNS = ("vote", "prediction", *LABEL_COLUMNS, "probability", "score")
READER_COLUMNS = ("source", *intervals.READER_COLUMNS, "model")
_BLANK = MISSING - {"none"}
_NO_VOTE = {"-1", "-1.0", "abstain", "unsure", *_BLANK}


@dataclass(frozen=True)
class VoteOptions:
    """What the table leaves open. Columns that are not named are looked for by usual headings.

    Attributes:
        labels: The class's name for votes that the table spells its own way; None abstains.
        cuts: A probability votes no below the first, and yes from the second on.
    """

    vote_column: str | None = None
    reader_column: str | None = None
    unit: Unit | None = None
    labels: Mapping[str, str | None] = field(default_factory=dict)
    cuts: tuple[float, float] = (0.5, 0.5)


@dataclass
class ReaderVotes:
    """`frames` has a vote for every frame of each recording that the reader's rows name."""

    frames: dict[str, NDArray[np.int8]] = field(default_factory=dict)
    whole_recording: bool = True


@dataclass
class VoteImport:
    """What `save` would store. Votes in `unknown` are no class, and must be explained first."""

    readers: dict[str, ReaderVotes] = field(default_factory=dict)
    unmatched: list[Unmatched] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    are_probabilities: bool = False


def read(path: Path) -> Table:
    return read_table(path, expect=("recording", "file", "frame", "start_s", *VOTE_COLUMNS))


def plan(project: "Project", table: Table, options: VoteOptions) -> VoteImport:
    """Match a table of intervals, frames or whole recordings to the project. Saves nothing."""
    classes, names = project.settings.classes, project.exchange.names()
    column = options.vote_column or table.find(*VOTE_COLUMNS)
    reading = ImportOptions(label_column=column, unit=options.unit)
    marks = {
        reader: read_intervals(rows, classes, reading).marks
        for reader, rows in _by_reader(table, options).items()
    }
    result = VoteImport()
    usable = (mark for own in marks.values() for mark in own if mark.kind != "unusable")
    spelt = {mark.label for mark in usable if names.matching(mark.recording)}
    meanings = _meanings(spelt, classes, options, result)
    for reader, own in marks.items():
        votes = ReaderVotes(whole_recording=all(mark.kind == "whole" for mark in own))
        fitting = names.matching_all(mark.recording for mark in own)
        for mark in own:
            found = fitting[mark.recording]
            vote = meanings.get(mark.label, ABSTAIN)
            fault = _place(votes, found[0], mark, vote) if len(found) == 1 else names.why_not(found)
            if fault:
                result.unmatched.append(Unmatched(mark.where, mark.recording, fault))
        if votes.frames:
            result.readers[reader] = votes
    return result


def save(project: "Project", votes: VoteImport, *, rest_votes_no: bool = False) -> list[str]:
    """Store each reader's votes, save a rule that repeats them, and return the sources' names."""
    if votes.unknown:
        raise DugongError(f"The vote {votes.unknown[0]!r} is not a class. Say what it means.")
    if not votes.readers:
        reason = votes.unmatched[0] if votes.unmatched else "The table has no rows"
        raise DugongError(f"No votes were imported. {reason}.")
    files, saved = project.source_files, []
    taken = {source.name for source in project.runner.definitions().sources}
    for reader, own in votes.readers.items():
        runs = {project.recording(name).identity: _runs(row) for name, row in own.frames.items()}
        stored = json.dumps(runs, sort_keys=True)
        file = f"{FOLDER}/{hashlib.sha256(stored.encode()).hexdigest()[:16]}.json"
        write_text(project.folder / file, stored)
        stem = files.free_name(identifier(reader))
        name = stem if reader in taken else reader
        taken.add(name)
        rule = TableRule(name, file, own.whole_recording, rest_votes_no)
        files.save(f"{stem}.py", to_python(rule), None)
        saved.append(name)
    return saved


def _by_reader(table: Table, options: VoteOptions) -> dict[str, Table]:
    column = table.find(*READER_COLUMNS) if options.reader_column is None else options.reader_column
    if not column:
        return {"imported_votes": table}
    readers, rows = table.text(column), defaultdict(list)
    spelling: dict[str, str] = {"": "imported_votes"}
    for reader in dict.fromkeys(readers):
        same = unicodedata.normalize("NFKC", reader).casefold().rstrip(".")
        spelling[reader] = spelling.setdefault(same, reader)
    for row, reader in enumerate(readers):
        rows[spelling[reader]].append(row)
    return {
        reader: replace(table, data=table.data.take(own), lines=table.lines[own])
        for reader, own in rows.items()
    }


def _meanings(
    spelt: set[str], classes: tuple[str, ...], options: VoteOptions, result: VoteImport
) -> dict[str, int]:
    """Each vote's class. Numbers from 0 to 1, not all whole, are probabilities of the finding."""
    spelt = {text for text in spelt if text.casefold() not in _NO_VOTE}
    values = {text: number(text.replace(",", "."), ".") for text in spelt}
    shares = {text: p for text, p in values.items() if p is not None and 0 <= p <= 1}
    if len(classes) == 2 and len(shares) == len(spelt) and any(p % 1 for p in shares.values()):
        result.are_probabilities = True
        low, high = options.cuts
        return {text: 1 if p >= high else 0 if p < low else ABSTAIN for text, p in shares.items()}
    meanings = class_numbers(spelt, classes, options.labels)
    result.unknown = sorted(spelt - meanings.keys())
    return meanings


def _place(votes: ReaderVotes, recording: Recording, mark: Mark, vote: int) -> str:
    """Paint one row's vote, a finding over the background. Returns what is wrong with the row."""
    if mark.kind == "unusable":
        return mark.label
    start, stop = 0, recording.frames
    if mark.kind == "seconds":
        start, stop = recording.span_at(mark.start, mark.stop)
    elif mark.kind == "frames":
        start, stop = int(mark.start), int(min(mark.stop, stop))
    elif mark.kind == "listed":
        vote = ABSTAIN
    elif votes.whole_recording and mark.label.casefold() in _BLANK:
        return ""
    elif not votes.whole_recording and vote > 0:
        return "it votes for a finding, but has no start and stop as the other rows do"
    if not 0 <= start < min(stop, recording.frames):
        return "it is not a stretch of this recording"
    if recording.name not in votes.frames:
        votes.frames[recording.name] = np.full(recording.frames, ABSTAIN, np.int8)
    frames = votes.frames[recording.name][start:stop]
    frames[:] = vote if vote > 0 else np.maximum(frames, vote)
    return ""


def _runs(frames: NDArray[np.int8]) -> list[list[int]]:
    edges = np.flatnonzero(np.diff(frames, prepend=-2, append=-2))
    return np.column_stack([edges[:-1], edges[1:], frames[edges[:-1]]]).tolist()
