"""Expert labels that the catalog moves: those of a changed file, and of a sensor's column."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import runs
from dugong_core.data.expert import UNREVIEWED, Mark, Marks
from dugong_core.errors import DugongError
from dugong_core.project.expert import Change
from dugong_core.project.label_rows import delete_all, row_of
from dugong_core.project.recording_store import TOPIC
from dugong_core.project.stores import Stores
from dugong_core.recordings.recording import Recording

_HELD = """
    SELECT old.*, new.name AS successor
    FROM recordings old JOIN recordings new ON new.id = old.replaced_by AND NOT new.removed
    AND old.id IN (SELECT recording FROM expert_labels)
"""
ORIGIN = "column"
Labels = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class HeldLabels:
    """These labels of `recording` are from when it had `frames` frames and lasted `duration`
    seconds. They may be of any reader and question.
    """

    recording: str
    frames: int
    duration: float


def held_labels(stores: Stores) -> list[HeldLabels]:
    with stores.database.read() as db:
        rows = db.execute(f"{_HELD} WHERE old.replaced_by > 0 ORDER BY old.id").fetchall()
    return [HeldLabels(row["successor"], row["frames"], row["duration"]) for row in rows]


def held_rows(db: sqlite3.Connection, recording: Recording) -> list[sqlite3.Row]:
    """Return the earlier versions of a recording that have labels, the newest first."""
    query = f"{_HELD} WHERE new.id = ? ORDER BY old.id DESC"
    return db.execute(query, (row_of(db, recording),)).fetchall()


def is_recut(old: sqlite3.Row, recording: Recording) -> bool:
    """Tell whether `old` is the same content on the same clock, and only cut into other frames."""
    frame_seconds = max(old["duration"] / old["frames"], 1 / recording.frame_rate)
    same_clock = abs(old["duration"] - recording.duration) <= frame_seconds
    return bool(old["identity"] == recording.identity and same_clock)


def restore_labels(stores: Stores, name: str, *, recut_only: bool = False) -> int:
    """Put held labels back at their old times, beneath any newer ones.

    Returns how many spans end after the recording now does. While any do, a copy stays held.

    Args:
        recut_only: Take just the labels that follow a new length of frame, as no step of undo.
    """
    recording, beyond = stores.recording(name), 0
    with stores.database.write(TOPIC) as db:
        for old in held_rows(db, recording):
            if recut_only and not is_recut(old, recording):
                continue
            before = replace(
                recording, times=np.frombuffer(old["times"], "<f8"), duration=old["duration"]
            )
            move = partial(_at_same_times, before, recording)
            spans = stores.expert.carry(old["id"], name, move, undoable=not recut_only)
            last_second = recording.duration + 1 / before.frame_rate
            late = sum(before.seconds(span)[1] > last_second for span in spans)
            beyond += late
            if recut_only:
                delete_all(db, old["id"])
            elif not late:
                db.execute("UPDATE recordings SET replaced_by = 0 WHERE id = ?", (old["id"],))
    return beyond


def discard_labels(stores: Stores, name: str) -> None:
    recording = stores.recording(name)
    with stores.database.write(TOPIC) as db:
        for old in held_rows(db, recording):
            delete_all(db, old["id"])


def _at_same_times(old: Recording, new: Recording, start: int, stop: int) -> tuple[int, int]:
    return new.span_at(*old.seconds((start, stop)))


def take_labels(
    stores: Stores, recordings: Sequence[Recording], meanings: Mapping[str, str] | None
) -> int:
    """Make each recording's column of labels its expert labels, as one step of undo.

    Whatever was set, imported or erased since stays so. A recording that no longer has such a
    column loses the labels from it, in whichever question took them. Where this question takes
    a column, what another took earlier stays. Returns the number of frames that the columns label.

    Args:
        meanings: A value in the column -> a class's name or number. Other values label nothing.
            None where the values are themselves classes.
    """
    plain = [each for each in recordings if not each.options.get("label_column")]
    taken_over = {each.name for each in recordings} - {each.name for each in plain}
    with stores.expert.one_step():
        for other in _other_questions(stores):
            _take(other, plain, None)
            other.expert.edit({}, columns=dict.fromkeys(taken_over, lambda _: Marks()))
        return _take(stores, recordings, meanings)


def question_of_column(stores: Stores, paths: Collection[Path], column: str) -> int:
    """Return the id of the question that took this column of these files, or else the present."""
    names = {each.name for each in _read_with(stores, paths, column)}
    takers = (
        each.question_id
        for each in (stores, *_other_questions(stores))
        if not names.isdisjoint(each.expert.column_marks())
    )
    return next(takers, stores.question_id)


def _other_questions(stores: Stores) -> list[Stores]:
    others = set(stores.question_ids.values()) - {stores.question_id}
    return [Stores(stores.folder, number, stores) for number in sorted(others)]


def _read_with(stores: Stores, paths: Collection[Path], column: str) -> Iterator[Recording]:
    """Yield the recordings of these files that are read with this column of labels."""
    for recording in stores.recordings:
        if recording.paths[0] in paths and recording.options.get("label_column") == column:
            yield recording


def _take(
    stores: Stores, recordings: Sequence[Recording], meanings: Mapping[str, str] | None
) -> int:
    """Do as `take_labels`, in just one question."""
    from dugong_core.recordings.formats.table import label_cells

    classes, taken = stores.settings.classes, stores.expert.column_marks()
    changes: dict[str, Change] = {}
    columns: dict[str, Change] = {}
    labelled = 0
    for recording in recordings:
        before = taken.get(recording.name, Marks())
        old: Labels = before.on_frames(recording.frames)
        new = np.full(recording.frames, UNREVIEWED)
        origin = before.spans[0].origin if before else ORIGIN
        if recording.options.get("label_column"):
            values, codes = label_cells(recording)
            new = np.array(_classes_of(values, meanings, classes, recording))[codes]
            if origin != ORIGIN:  # Format 1 did not tell a column's labels from imported ones.
                old = _commonest(old, codes, len(values))[codes]
        elif origin != ORIGIN or not before:
            continue
        changes[recording.name] = partial(_retaken, old=old, origin=origin, new=new)
        columns[recording.name] = partial(replace, spans=tuple(_spans(new, ORIGIN)))
        labelled += int((new != UNREVIEWED).sum())
    stores.expert.edit(changes, columns=columns)
    return labelled


def meanings_in_force(
    stores: Stores, paths: Collection[Path], column: str, values: Collection[str]
) -> dict[str, str] | None:
    """Return the class that each of `values` was last taken as in these files, or "" for none.

    It is None where they are not read with that column of labels.
    """
    from dugong_core.recordings.formats.table import label_cells

    classes, taken = stores.settings.classes, stores.expert.column_marks()
    meanings: dict[str, str] = {}
    for recording in _read_with(stores, paths, column):
        own, codes = label_cells(recording)
        frames = taken.get(recording.name, Marks()).on_frames(recording.frames)
        labels = _commonest(frames, codes, len(own))
        for code in np.unique(codes):
            meanings.setdefault(own[code], classes[labels[code]] if labels[code] >= 0 else "")
        if meanings.keys() >= set(values):
            break
    return meanings or None


def _classes_of(
    values: Sequence[str],
    meanings: Mapping[str, str] | None,
    classes: Sequence[str],
    recording: Recording,
) -> list[int]:
    from dugong_core.exchange.imports.matching import class_numbers

    spelt = {value.strip(): name.strip() for value, name in (meanings or {}).items()}
    known = class_numbers(values, classes, spelt)
    if meanings is not None:
        listed = {value.casefold() for value in spelt}
        known = {value: label for value, label in known.items() if value.casefold() in listed}
    elif any(value and value not in known for value in values):
        raise DugongError(
            f"{recording.options['label_column']!r} of {recording.name} holds "
            f"{', '.join(filter(None, values))}, and the classes are {', '.join(classes)}. "
            "Say which value is which class, with --labels VALUE=CLASS VALUE=CLASS."
        )
    return [known.get(value, UNREVIEWED) for value in values]


def _commonest(labels: Labels, codes: NDArray[np.intp], values: int) -> Labels:
    """Return (values,) the label that most of each value's frames have."""
    counts = np.zeros((values, labels.max() + 2), int)
    np.add.at(counts, (codes, labels + 1), 1)
    return counts.argmax(axis=1) - 1


def _retaken(marks: Marks, old: Labels, origin: str, new: Labels) -> Marks:
    """Put the column's `new` labels where its `old` ones, of `origin`, stand, or nothing has."""
    is_free = old == UNREVIEWED
    kept: list[Mark] = []
    for mark in marks.spans:
        frames = slice(mark.start, mark.stop)
        is_free[frames] = mark.origin == ORIGIN
        if mark.origin == origin != ORIGIN:
            is_free[frames] = old[frames] == mark.label
            kept += _spans(np.where(is_free[frames], UNREVIEWED, mark.label), origin, mark.start)
        elif mark.origin != ORIGIN:
            kept.append(mark)
    column = _spans(np.where(is_free, new, UNREVIEWED), ORIGIN)
    return replace(marks, spans=tuple(sorted([*kept, *column])))


def _spans(labels: Labels, origin: str, first: int = 0) -> Iterator[Mark]:
    for start, stop, label in np.column_stack(runs(labels)).tolist():
        if label != UNREVIEWED:
            yield Mark(first + start, first + stop, label, origin)
