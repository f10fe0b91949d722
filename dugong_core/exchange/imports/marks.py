"""What a file of annotations says, before it is matched to recordings and classes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Unit = Literal["seconds", "milliseconds", "frames"]
UNITS: tuple[Unit, ...] = ("seconds", "milliseconds", "frames")
NO_LABEL = "(no label)"
"""Stands for the label of an interval in a table that has no column of labels."""


class Mark(NamedTuple):
    """One row or annotation.

    Attributes:
        where: Its place in the file, to start a message.
        recording, label: As the file spells them.
        kind: "seconds" and "frames" are intervals `[start, stop)`. "whole" labels the recording.
            "listed" only names it. "unusable" could not be read, for the reason in `label`.
    """

    where: str
    recording: str
    kind: Literal["seconds", "frames", "whole", "listed", "unusable"]
    label: str = ""
    start: float = 0
    stop: float = 0


@dataclass(frozen=True)
class Annotations:
    """The marks of one file, what kind of file it was, and any assumption made in reading it."""

    kind: str
    marks: list[Mark]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ImportOptions:
    """The user's answers to what a file leaves open.

    Attributes:
        rest_is_background: The recordings that the file names were watched throughout, so time
            outside its intervals is reviewed background. Otherwise that time stays unreviewed.
        labels: The class's name for labels that the file spells its own way; None leaves one out.
        label_column: The column of a table that holds the labels.
        unit: Of a table's start and stop, where its headings do not say.
    """

    rest_is_background: bool = False
    labels: Mapping[str, str | None] = field(default_factory=dict)
    label_column: str | None = None
    unit: Unit | None = None
