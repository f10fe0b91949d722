"""A rule on a column of the project's table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dugong_core.recordings import Recording
from dugong_core.sources.rules import writing
from dugong_core.sources.rules.thresholds import Thresholds

Cell = str | int | float
MOST_CATEGORIES = 6


@dataclass(frozen=True)
class ColumnRule:
    """Votes on whole recordings: by `thresholds` for a measurement, or else by listed values.

    Attributes:
        others_vote_no: Whether a value that is in neither list votes no, and does not abstain.
    """

    name: str
    column: str
    finding: str = ""
    yes_values: tuple[Cell, ...] = ()
    no_values: tuple[Cell, ...] = ()
    others_vote_no: bool = False
    thresholds: Thresholds | None = None

    @property
    def is_complete(self) -> bool:
        return bool(self.thresholds or self.yes_values or self.no_values)

    def python(self) -> str:
        if self.thresholds:
            is_yes, is_no = self.thresholds.is_yes("value"), self.thresholds.is_no("value")
            meaning = str(self.thresholds)
        else:
            is_yes, is_no = _is_among(self.yes_values), _is_among(self.no_values)
            meaning = writing.quoted_list(self.yes_values)
        if self.others_vote_no and not self.thresholds:
            body = [*writing.decision(is_yes, self.finding, "")[:-1], "return False"]
        else:
            body = writing.decision(is_yes, self.finding, is_no)
        doc = f"Yes where “{self.column}” is {meaning}." if meaning else f"From “{self.column}”."
        body = [f"value = recording.metadata[{writing.literal(self.column)}]", *body]
        source = writing.source("recording", self.name, doc, body)
        return f"from dugong_core import recording_source\n\n\n{source}"


def columns_of(recordings: Sequence[Recording]) -> list[str]:
    return list(dict.fromkeys(column for each in recordings for column in each.metadata))


def cells_of(recordings: Sequence[Recording], column: str) -> list[Cell]:
    return [each.metadata[column] for each in recordings if column in each.metadata]


def is_measurement(cells: Sequence[Cell]) -> bool:
    """Whether a column holds numbers that are amounts, and not a few codes such as 0 and 1."""
    numbers = not any(isinstance(cell, str) for cell in cells)
    return numbers and (len(set(cells)) > MOST_CATEGORIES or any(float(c) % 1 for c in cells))


def shared_values(recordings: Sequence[Recording], column: str) -> list[Cell]:
    """The values that several patients have, commonest first.

    A value of one patient alone may identify them, and is not offered for a source's file.
    """
    patients: dict[Cell, set[str]] = defaultdict(set)
    for recording in recordings:
        if column in recording.metadata:
            patients[recording.metadata[column]].add(recording.group)
    shared = (value for value, groups in patients.items() if len(groups) > 1)
    return sorted(shared, key=lambda value: -len(patients[value]))


def _is_among(values: tuple[Cell, ...]) -> str:
    if len(values) == 1:
        return f"value == {writing.literal(values[0])}"
    return f"value in {writing.literal(values)}" if values else ""
