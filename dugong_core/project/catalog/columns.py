"""The columns of the user's tables and file names, and who may see each."""

from dataclasses import dataclass
from typing import Literal

ColumnRole = Literal["rules", "grouping", "truth"]


@dataclass(frozen=True)
class Column:
    """A column is one heading of the recordings' tags, names or tables.

    Attributes:
        question: The id of the question whose truth it is, or None.
        by_patient: Whether it is from a table with one row a patient.
    """

    name: str
    role: ColumnRole = "rules"
    question: int | None = None
    by_patient: bool = False
