"""Votes made elsewhere: a list with a row for each vote, or a Snorkel matrix.

Both screens and `dugong import --votes` read them through `read_votes` and `plan_votes`.
"""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dugong_core.cells import MISSING, is_value, number
from dugong_core.data import ABSTAIN, Layout, runs
from dugong_core.data.graded import Graded, certain, likeliest
from dugong_core.engine.answers import Vote, as_rows, is_yes
from dugong_core.errors import DugongError
from dugong_core.exchange.imports import READER_COLUMNS, Annotation, ImportOptions, intervals
from dugong_core.exchange.imports.graded_votes import (
    class_columns,
    graded_votes,
    with_probabilities,
)
from dugong_core.exchange.imports.intervals import LABEL_COLUMNS, RECORDING_COLUMNS
from dugong_core.exchange.imports.matching import RecordingNames, UnknownLabelsError, class_numbers
from dugong_core.exchange.imports.plan import Unmatched
from dugong_core.recordings import Recording
from dugong_core.tables import Table, loose, read_table

VOTE_COLUMNS = ("vote", "prediction", *LABEL_COLUMNS, "probability", "score")
SOURCE_COLUMNS = ("source", *READER_COLUMNS, "model")
_NOT_SOURCES = ("time", "times", "index", "unnamed0", "label", "truth", "gold", "y")
_DECIMALS = 6
_BLANK = MISSING - {"none"}
_NO_VOTE = {"abstain", "unsure", *_BLANK}


@dataclass
class ImportedVotes:
    """One source has a vote in `frames` for every frame of each recording that the file names.

    Where some of a recording's votes are graded, `graded` has all as probabilities.
    """

    frames: dict[str, NDArray[np.int8]] = field(default_factory=dict)
    whole_recording: bool = False
    graded: dict[str, Graded] = field(default_factory=dict)

    def paint(self, recording: Recording, start: int, stop: int, vote: Vote, classes: int) -> None:
        """Set the vote on some frames. A finding covers the background, and not the reverse."""
        if (frames := self.frames.get(recording.name)) is None:
            frames = self.frames[recording.name] = np.full(recording.frames, ABSTAIN, np.int8)
        if vote == ABSTAIN:
            return
        plain = vote if isinstance(vote, int) else int(likeliest(np.array([vote]))[0])
        covered = slice(None) if plain > 0 else frames[start:stop] <= 0
        if isinstance(vote, tuple) and recording.name not in self.graded:
            self.graded[recording.name] = certain(frames, classes)
        if (graded := self.graded.get(recording.name)) is not None:
            graded[start:stop][covered] = vote if isinstance(vote, tuple) else np.eye(classes)[vote]
        frames[start:stop][covered] = plain

    def put_probabilities(self, recording: Recording, graded: Graded) -> None:
        """Set the votes on all of a recording's frames."""
        if self.whole_recording:
            graded = np.broadcast_to(graded[graded.any(axis=1).argmax()], graded.shape)
        self.frames[recording.name], self.graded[recording.name] = likeliest(graded), graded

    def to_json(self, recordings: Sequence[Recording]) -> str:
        """Write the votes by each recording's identity, as `sources.rules.VoteTable` reads them."""
        named = (each for each in recordings if each.name in self.frames)
        return json.dumps({each.identity: self._runs(each.name) for each in named}, sort_keys=True)

    def _runs(self, name: str) -> list[list[Any]]:
        if name not in self.graded:
            return np.column_stack(runs(self.frames[name])).tolist()
        graded = self.graded[name].astype(float).round(_DECIMALS)
        start, stop, _ = runs(np.diff(graded, axis=0, prepend=graded[:1]).any(axis=1).cumsum())
        rows = zip(start.tolist(), stop.tolist(), graded[start].tolist(), strict=True)
        return [[first, last, row if any(row) else ABSTAIN] for first, last, row in rows]


@dataclass
class VotePlan:
    """A plan holds the sources that importing a file would add, by name."""

    sources: dict[str, ImportedVotes] = field(default_factory=dict)
    unmatched: list[Unmatched] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_votes(path: Path) -> Table:
    """Read a table, or a matrix that NumPy saved."""
    if path.suffix.lower() == ".npy":
        return _load_array(path)
    return read_table(
        path, expect=("recording", "file", "frame", "start_s", "source", *VOTE_COLUMNS)
    )


def plan_votes(
    table: Table, names: RecordingNames, classes: Sequence[str], options: ImportOptions
) -> VotePlan:
    """Match a table's votes to the recordings and the classes. Nothing is saved."""
    read = _plan_matrix if is_matrix(table, classes, options) else _plan_list
    return read(table, names, classes, options)


def is_matrix(table: Table, classes: Sequence[str], options: ImportOptions) -> bool:
    """Say whether a table has a row for each frame and a column for each source.

    One that could also be a list is a matrix only if the code that abstains is stated.
    """
    named, frame = table.find(*RECORDING_COLUMNS), table.find("frame")
    if not named:
        return True
    source = table.find(*SOURCE_COLUMNS)
    names_sources = source and (table.find("vote") or not _is_source(table, source))
    if options.label_column is not None or names_sources or intervals.has_intervals(table):
        return False
    if class_columns(table, classes):
        return False
    if not frame and len(set(table.text(named))) == len(table):
        return False
    # Beside its labels, a model's probabilities make a list, as in the frames.csv that it writes.
    vote = table.find("probability") or table.find(*VOTE_COLUMNS, *classes[1:])
    others = (column for column in table.columns if column not in (named, frame, vote))
    is_list = vote and _is_source(table, vote) and options.abstain is None
    return not is_list and any(_is_source(table, column) for column in others)


def _plan_list(
    table: Table, names: RecordingNames, classes: Sequence[str], options: ImportOptions
) -> VotePlan:
    """Read a table whose rows are intervals, frames or whole recordings."""
    marks, stated = {}, options.label_column or table.find(*VOTE_COLUMNS)
    for source, rows in _by_source(table, options.reader_column).items():
        rows, column = with_probabilities(rows, stated and rows.require(stated), classes)
        reading = replace(options, label_column=column)
        marks[source] = intervals.read_intervals(rows, classes, reading).marks
    usable = (mark for own in marks.values() for mark in own if mark.kind != "unusable")
    spelt = Counter(mark.label for mark in usable if names.matching(mark.recording))
    meanings, plan = _votes_meant(spelt, table, classes, options), VotePlan()
    for source, own in marks.items():
        votes = ImportedVotes(whole_recording=all(mark.kind == "whole" for mark in own))
        fitting = names.matching_all(mark.recording for mark in own)
        for mark in own:
            found, vote = fitting[mark.recording], meanings.get(mark.label, ABSTAIN)
            fault = names.why_not(found) if len(found) != 1 else ""
            fault = fault or _place(votes, found[0], mark, vote, len(classes))
            if fault:
                plan.unmatched.append(Unmatched(mark.where, mark.recording, fault))
        if votes.frames:
            plan.sources[source] = votes
    return plan


def _plan_matrix(
    table: Table, names: RecordingNames, classes: Sequence[str], options: ImportOptions
) -> VotePlan:
    """Read a table whose rows name a recording and a frame, or are all frames in order."""
    if options.abstain is None:
        raise DugongError(
            f"{table.name} has no column of votes beside one of recordings, so it is read as a "
            "matrix. Give the code that abstains in it: --abstain -1 for Snorkel 0.9 and later, or "
            "--abstain 0 for earlier versions."
        )
    named, frame = table.find(*RECORDING_COLUMNS), table.find("frame")
    columns = [column for column in table.columns if column not in (named, frame)]
    plan, skipped = VotePlan(), [column for column in columns if not _is_source(table, column)]
    if skipped:
        plan.notes.append(f"These columns were not read as sources: {', '.join(skipped)}.")
    places = _named_rows(table, named, frame, names, plan) if named else _all_rows(table, names)
    sources = [column for column in columns if column not in skipped] if places else []
    for at, column in enumerate(sources):
        meant, rows_meaning = _column_votes(table, column, classes, options)
        imported = ImportedVotes()
        for recording, (rows, frames) in places.items():
            graded = np.zeros((recording.frames, len(classes)), np.float32)
            graded[frames] = meant[rows_meaning[rows]]
            imported.frames[recording.name] = likeliest(graded)
            if (graded % 1).any():
                imported.graded[recording.name] = graded
        plan.sources[column if table.has_header else f"{Path(table.name).stem}_{at}"] = imported
    return plan


def _column_votes(
    table: Table, column: str, classes: Sequence[str], options: ImportOptions
) -> tuple[Graded, NDArray[np.intp]]:
    """Return a column's different votes, and which of them each row has."""
    codes, places, rows = np.unique(table.numbers(column), return_inverse=True, return_counts=True)
    texts = ["" if np.isnan(code) else f"{code:g}" for code in codes]
    meanings = _votes_meant(dict(zip(texts, rows.tolist(), strict=True)), table, classes, options)
    return as_rows([meanings.get(text, ABSTAIN) for text in texts], len(classes)), places


def _cast(spelt: Mapping[str, int], options: ImportOptions) -> dict[str, float | None]:
    """Return the texts that do not abstain, each with its value if it is a number."""
    abstain = ABSTAIN if options.abstain is None else options.abstain
    texts = (text for text in spelt if text.casefold() not in _NO_VOTE)
    values = {text: number(text.replace(",", "."), ".") for text in texts}
    return {text: value for text, value in values.items() if value != abstain}


def _votes_meant(
    spelt: Mapping[str, int], table: Table, classes: Sequence[str], options: ImportOptions
) -> dict[str, Vote]:
    """Return the vote of each text that does not abstain. `spelt` counts the texts' rows."""
    graded = graded_votes((text for text in spelt if text not in options.labels), classes)
    if graded:  # Among probabilities, 0 is no abstention.
        options = replace(options, abstain=None)
    cast = _cast({text: rows for text, rows in spelt.items() if text not in graded}, options)
    # In old Snorkel 1 is yes and -1 is no. Other codes had no one meaning.
    if options.abstain == 0:
        signs = (-1, 1) if len(classes) == 2 else ()
        known = {text: int(value == 1) for text, value in cast.items() if value in signs}
        known |= class_numbers(options.labels, classes, options.labels)
    else:
        known = class_numbers(cast, classes, options.labels)
    if unknown := {text: spelt[text] for text in sorted(cast) if text not in known}:
        stated = "" if options.abstain is None else f", where {options.abstain} abstains,"
        raise UnknownLabelsError(table.name + stated, unknown, classes)
    return graded | {text: known[text] for text in cast}


def _by_source(table: Table, chosen: str | None) -> dict[str, Table]:
    """Split a list by its sources, however the name of each was typed."""
    column = table.find(*SOURCE_COLUMNS) if chosen is None else chosen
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


def _place(
    votes: ImportedVotes, recording: Recording, mark: Annotation, vote: Vote, classes: int
) -> str:
    """Paint one row's vote, and return what is wrong with the row."""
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
    elif not votes.whole_recording and is_yes(vote):
        return "it votes for a finding, but has no start and stop as the other rows do"
    if not 0 <= start < min(stop, recording.frames):
        return "it is not a stretch of this recording"
    votes.paint(recording, start, stop, vote, classes)
    return ""


def _all_rows(table: Table, names: RecordingNames) -> dict[Recording, tuple[NDArray, NDArray]]:
    recordings = names.recordings
    offsets = Layout.of([recording.frames for recording in recordings]).offsets
    if len(table) != offsets[-1]:
        raise DugongError(
            f"{table.name} has {len(table):,} rows, but the project has {offsets[-1]:,} "
            "frames. Give one row a frame, in the order of frames.csv, or add recording and "
            "frame columns."
        )
    return {
        recording: (first + np.arange(recording.frames), np.arange(recording.frames))
        for recording, first in zip(recordings, offsets, strict=False)
    }


def _named_rows(
    table: Table, named: str, frame: str | None, names: RecordingNames, plan: VotePlan
) -> dict[Recording, tuple[NDArray, NDArray]]:
    numbers = table.counts(frame) if frame else None
    places = {}
    for recording, rows in _rows_by_recording(table, named, names, plan).items():
        frames = np.arange(len(rows)) if numbers is None else numbers[rows]
        wrong = ~np.isin(frames, np.arange(recording.frames))
        if numbers is None and len(rows) != recording.frames:
            raise DugongError(
                f"{table.name} has {len(rows):,} rows for {recording.name}, which has "
                f"{recording.frames:,} frames. Add a frame column."
            )
        if wrong.any() or len(np.unique(frames)) < len(frames):
            raise DugongError(
                f"{table.where(rows[wrong.argmax()])}: {recording.name} has frames 0 to "
                f"{recording.frames - 1}. Give each at most one row, and no others."
            )
        places[recording] = rows, frames.astype(np.int64)
    return places


def _rows_by_recording(
    table: Table, named: str, names: RecordingNames, plan: VotePlan
) -> dict[Recording, NDArray]:
    by_name: dict[str, list[int]] = defaultdict(list)
    by_recording: dict[Recording, list[int]] = defaultdict(list)
    for row, name in enumerate(table.text(named)):
        by_name[name].append(row)
    for name, found in names.matching_all(by_name).items():
        rows = by_name[name]
        if len(found) == 1:
            by_recording[found[0]] += rows
        else:
            where = table.where(rows[0]) + f" and {len(rows) - 1:,} more" * (len(rows) > 1)
            plan.unmatched.append(Unmatched(where, name, names.why_not(found)))
    return {recording: np.sort(rows) for recording, rows in by_recording.items()}


def _is_source(table: Table, column: str) -> bool:
    """Say whether a column holds votes, and not an index, a time, the truth or remarks."""
    if loose(column) in _NOT_SOURCES or (table.has_header and column == "column 1"):
        return False
    return table.is_numeric(column) or any(map(is_value, set(table.text(column))))


def _load_array(path: Path) -> Table:
    try:
        matrix = np.load(path, allow_pickle=False)
        columns = {f"column {at}": values.astype(float) for at, values in enumerate(matrix.T)}
        if matrix.ndim != 2:
            raise ValueError
    except (ValueError, EOFError, TypeError, AttributeError) as error:
        raise DugongError(
            f"{path.name} is not a matrix of numbers. Save one row a frame and one column a "
            "source, with numpy.save."
        ) from error
    return Table(path.name, pa.table(columns), np.arange(len(matrix)) + 1, has_header=False)
