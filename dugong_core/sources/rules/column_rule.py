"""A rule on a column of the project's table."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dugong_core.recordings import Recording
from dugong_core.sources.cells import amount, is_among, meaning
from dugong_core.sources.rules import writing
from dugong_core.sources.rules.thresholds import Thresholds

Cell = str | int | float
MOST_CATEGORIES = 6
_USUAL_CODE = re.compile(r"0|-\d|-?(99+|77+|88+|9+[78])(\.9+)?")


@dataclass(frozen=True)
class ColumnRule:
    """This rule votes on whole recordings: by `thresholds` for a measurement, or else by listed
    values.

    Attributes:
        others_vote_no: Whether a value that is in neither list votes no, and does not abstain.
        missing: Codes such as -99, which count as an empty cell.
    """

    name: str
    column: str
    finding: str = ""
    yes_values: tuple[Cell, ...] = ()
    no_values: tuple[Cell, ...] = ()
    others_vote_no: bool = False
    thresholds: Thresholds | None = None
    missing: tuple[Cell, ...] = ()
    scope: writing.Scope = ""

    @property
    def is_complete(self) -> bool:
        return bool(self.thresholds or self.yes_values or self.no_values)

    def number_in(self, recording: Recording) -> float:
        """Return the recording's cell as a number, or NaN."""
        cell = recording.metadata.get(self.column, "")
        return math.nan if is_among(cell, *self.missing) else float(amount(cell))

    def python(self) -> str:
        answers = writing.Answers.of(self.finding, self.scope)
        body = [f"value = recording.metadata[{writing.literal(self.column)}]"]
        if self.missing:
            body += [f"if {_is_among(self.missing)}:", '    raise MissingInput("a value")']
        if lines := self.thresholds:
            value, yes = "cells.amount(value)", str(lines)
            body += answers.decision(lines.is_yes(value), lines.is_no(value))
        else:
            is_yes, yes = _is_among(self.yes_values), writing.quoted_list(self.yes_values)
            if self.others_vote_no:
                body += [*answers.decision(is_yes, "")[:-1], f"return {answers.no}"]
            else:
                body += answers.decision(is_yes, _is_among(self.no_values))
        doc = f"Yes where “{self.column}” is {yes}." if yes else f"From “{self.column}”."
        function = re.sub("^cells$", "cells_rule", writing.identifier(self.name))
        return (
            f"{answers.imports('recording_source')}\n"
            f"from dugong_core.sources import {'MissingInput, ' if self.missing else ''}cells\n\n\n"
            + writing.source("recording", self.name, doc, body, function)
        )


def columns_of(recordings: Sequence[Recording]) -> list[str]:
    return list(dict.fromkeys(column for each in recordings for column in each.metadata))


def cells_of(recordings: Sequence[Recording], column: str) -> list[Cell]:
    return [each.metadata[column] for each in recordings if column in each.metadata]


def is_measurement(cells: Sequence[Cell]) -> bool:
    """Say whether a column mostly holds amounts, and not words or a few codes such as 0 and 1."""
    distinct = set(cells)
    numbers = [number for cell in distinct if math.isfinite(number := float(amount(cell)))]
    # The edge of a bound such as "<5" is no whole number either.
    is_fine = len(numbers) > MOST_CATEGORIES or any(number % 1 for number in numbers)
    return is_fine and 2 * len(numbers) > len(distinct)


def likely_missing(cells: Sequence[Cell]) -> tuple[Cell, ...]:
    """Return the usual codes for a missing value that stand well apart from the other numbers.

    >>> likely_missing([91, 95, 99, 100, -99]), likely_missing([-9, -4, 0, 3, 9])
    ((-99,), ())
    """
    numbers = {cell: n for cell in set(cells) if math.isfinite(n := float(amount(cell)))}
    codes = {cell: n for cell, n in numbers.items() if _USUAL_CODE.fullmatch(f"{n:.10g}")}
    others = [number for cell, number in numbers.items() if cell not in codes]
    if len(others) < 2:
        return ()
    low, high = min(others), max(others)

    def stands_apart(number: float) -> bool:
        if number < 0 <= low:
            return number < -9 or sum(code < 0 for code in codes.values()) == 1
        return max(low - number, number - high) > 2 * (high - low) and not low < number < 1.5 * high

    return tuple(sorted((cell for cell in codes if stands_apart(codes[cell])), key=str))


def shared_values(recordings: Sequence[Recording], column: str) -> list[Cell]:
    """Return the values that several patients have, commonest first, in one spelling each.

    A value of one patient alone may identify them, and is not offered for a source's file.
    """
    spelling: dict[object, Cell] = {}
    first = {
        c: spelling.setdefault(meaning(c), c) for c in dict.fromkeys(cells_of(recordings, column))
    }
    patients: dict[Cell, set[str]] = defaultdict(set)
    for recording in recordings:
        if column in recording.metadata:
            patients[first[recording.metadata[column]]].add(recording.group)
    shared = (value for value, groups in patients.items() if len(groups) > 1)
    return sorted(shared, key=lambda value: -len(patients[value]))


def _is_among(values: tuple[Cell, ...]) -> str:
    return f"cells.is_among(value, {', '.join(map(writing.literal, values))})" if values else ""
