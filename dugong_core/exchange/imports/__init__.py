"""Expert labels and votes, read from the files that other tools save.

Each format gives an `AnnotatedFile`, and `plan` matches that to the recordings and classes.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

TimeUnit = Literal["seconds", "milliseconds", "frames"]
UNITS: tuple[TimeUnit, ...] = ("seconds", "milliseconds", "frames")
NO_LABEL = "(no label)"
"""Stands for the label of an interval in a table that has no column of labels."""
READER_COLUMNS = (
    *("reader", "rater", "annotator", "observer", "reviewer", "labeller", "labeler", "coder"),
    *("reader id", "rater id", "annotator id", "reader name"),
)


class Annotation(NamedTuple):
    """An annotation is one row or one marked stretch of a file.

    Attributes:
        where: Its place in the file, to start a message.
        recording, label: As the file spells them.
        kind: "seconds" and "frames" are intervals `[start, stop)`. "whole" labels the recording.
            "listed" only names it. "unusable" could not be read, for the reason in `label`.
            An interval that lasts to the recording's end stops at infinity.
        reader: Whose label it is, where the file says.
        on_file_clock: Whether times are a player's, which may start before the first picture.
        tier, observation: Its part of an ELAN or a BORIS file, which may stand for a reader.
    """

    where: str
    recording: str
    kind: Literal["seconds", "frames", "whole", "listed", "unusable"]
    label: str = ""
    start: float = 0
    stop: float = 0
    reader: str = ""
    on_file_clock: bool = False
    tier: str = ""
    observation: str = ""

    def unusable(self, reason: str) -> "Annotation":
        return self._replace(kind="unusable", label=reason)

    def checked(self) -> "Annotation":
        """Return this interval, or an unusable mark if an edge is missing or between frames."""
        if not math.isfinite(self.start + self.stop):
            return self.unusable("it needs both a start and a stop")
        if self.kind == "frames" and (self.start % 1 or self.stop % 1):
            return self.unusable("frames must be whole numbers")
        return self


@dataclass(frozen=True)
class AnnotatedFile:
    """This holds a file's annotations, its kind, and any assumption made in reading it.

    A table with one row a recording also names its `label_column`.
    """

    kind: str
    marks: list[Annotation]
    notes: list[str] = field(default_factory=list)
    label_column: str = ""


@dataclass(frozen=True)
class ImportOptions:
    """The import options hold the user's answers to what a file leaves open.

    Attributes:
        rest_is_background: The recordings that the file names were watched throughout, so time
            outside its intervals is reviewed background. Otherwise that time stays unreviewed.
        labels: The class's name for labels that the file spells its own way; None leaves one out.
        label_column: The column of a table that holds the labels.
        unit: Of a table's start and stop, where its headings do not say.
        reader: Who made the labels. Of a file that names them and others, only theirs are taken.
        key: The key to a coded export that another project wrote.
        reader_column: The column that names each vote's source, or "" if there is only one.
        abstain: The code of an abstention among votes: -1 since Snorkel 0.9, and 0 before it.
        question: Of a table with a column of questions, only the rows of this one are taken.
        own_columns: Headings that hold this question's labels, and go before the usual ones.
    """

    rest_is_background: bool = False
    labels: Mapping[str, str | None] = field(default_factory=dict)
    label_column: str | None = None
    unit: TimeUnit | None = None
    reader: str | None = None
    key: Path | None = None
    reader_column: str | None = None
    abstain: int | None = None
    question: str = ""
    own_columns: tuple[str, ...] = ()
