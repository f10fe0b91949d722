"""Taking a column of a sensor table as expert labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dugong_core.errors import DugongError
from dugong_core.project.catalog.held import beneath
from dugong_core.project.marks import UNREVIEWED, Mark, Marks
from dugong_core.recordings.recording import Recording

if TYPE_CHECKING:
    from dugong_core.project.project import Project

ORIGIN = "import"


def take_labels(
    project: "Project", recordings: Sequence[Recording], meanings: Mapping[str, str] | None
) -> int:
    """Make each recording's column of labels its expert labels, as one step of undo.

    Labels set in the app stay on top. Returns the number of frames that the columns label.

    Args:
        meanings: A value in the column -> a class's name or number. Other values label nothing.
            None where the values are themselves classes.
    """
    from dugong_core.recordings.readers.table import label_cells

    classes, changes, labelled = project.settings.classes, {}, 0
    for recording in recordings:
        values, codes = label_cells(recording)
        labels = np.array(_classes_of(values, meanings, classes, recording))[codes]
        starts = np.flatnonzero(np.diff(labels, prepend=UNREVIEWED - 1)).tolist()
        runs = zip(starts, [*starts[1:], len(labels)], labels[starts].tolist(), strict=True)
        spans = tuple(Mark(*run, ORIGIN) for run in runs if run[2] != UNREVIEWED)
        changes[recording.name] = partial(_imported, column=Marks(spans), frames=recording.frames)
        labelled += int((labels != UNREVIEWED).sum())
    project.expert.edit(changes)
    return labelled


def _classes_of(
    values: Sequence[str],
    meanings: Mapping[str, str] | None,
    classes: Sequence[str],
    recording: Recording,
) -> list[int]:
    from dugong_core.exchange.imports.classes import class_numbers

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


def _imported(marks: Marks, column: Marks, frames: int) -> Marks:
    own = tuple(mark for mark in marks.spans if mark.origin != ORIGIN)
    return beneath(replace(marks, spans=own), column, frames)
