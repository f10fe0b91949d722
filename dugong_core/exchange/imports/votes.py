"""Votes made elsewhere: a Snorkel matrix, or a table in the form of votes.csv."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dugong_core.cells import is_value
from dugong_core.data import ABSTAIN
from dugong_core.errors import DugongError
from dugong_core.exchange.imports.classes import UnknownLabelsError, class_numbers
from dugong_core.exchange.imports.intervals import RECORDING_COLUMNS
from dugong_core.exchange.imports.names import Names
from dugong_core.exchange.imports.plan import Unmatched
from dugong_core.recordings import Recording
from dugong_core.tables import Table, loose, read_table

_NOT_SOURCES = ("time", "times", "index", "unnamed0", "label", "truth", "gold", "y")
Run = tuple[str, str, int, int, int]
"""A row of votes.csv."""


@dataclass(frozen=True)
class VotePlan:
    """The votes that a file holds, as runs of frames. A vote of -1 is an abstention."""

    runs: list[Run]
    unmatched: list[Unmatched]
    notes: list[str]

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(run[1] for run in self.runs))

    def table(self) -> pa.Table:
        recording, source, *numbers = map(pa.array, zip(*self.runs, strict=True))
        columns = [recording.dictionary_encode(), source.dictionary_encode(), *numbers]
        return pa.table(columns, ["recording", "source", "start_frame", "stop_frame", "vote"])


@dataclass(frozen=True)
class VoteReader:
    """Reads a file of votes for a project's recordings.

    Attributes:
        abstain: The code of an abstention: -1 since Snorkel 0.9, and 0 before it.
        labels: The class's name for codes that are not class numbers; None abstains.
    """

    recordings: Sequence[Recording]
    names: Names
    classes: Sequence[str]
    abstain: int
    labels: Mapping[str, str | None]

    def read(self, path: Path) -> VotePlan:
        if path.suffix.lower() == ".npy":
            return self._matrix(_load_array(path))
        table = read_table(path, expect=("recording", "frame", "source", "vote"))
        is_list = table.find("source") and table.find("vote")
        return self._list(table) if is_list else self._matrix(table)

    def _matrix(self, table: Table) -> VotePlan:
        """One column a source. Rows name a recording and frame, or are all frames in order."""
        named, frame = table.find(*RECORDING_COLUMNS), table.find("frame")
        sources = [c for c in table.columns if c not in (named, frame)]
        skipped = [c for c in sources if not _is_source(table, c)]
        notes = [f"These columns were not read as sources: {', '.join(skipped)}."] * bool(skipped)
        titles = {
            column: column if table.has_header else f"{Path(table.name).stem}_{at}"
            for at, column in enumerate(c for c in sources if c not in skipped)
        }
        plan = VotePlan([], [], notes)
        places = self._named_rows(table, named, frame, plan) if named else self._all_rows(table)
        for column, title in titles.items():
            votes = self._votes(table, column)
            for recording, (rows, frames) in places.items():
                own = np.full(recording.frames, ABSTAIN)
                own[frames] = votes[rows]
                edges = np.flatnonzero(np.diff(own, prepend=-2, append=-2))
                runs = np.column_stack([edges[:-1], edges[1:], own[edges[:-1]]]).tolist()
                plan.runs.extend((recording.name, title, a, b, vote) for a, b, vote in runs)
        return plan

    def _all_rows(self, table: Table) -> dict[Recording, tuple[NDArray, NDArray]]:
        offsets = np.cumsum([0, *(recording.frames for recording in self.recordings)])
        if len(table) != offsets[-1]:
            raise DugongError(
                f"{table.name} has {len(table):,} rows, but the project has {offsets[-1]:,} "
                "frames. Give one row a frame, in the order of frames.csv, or add recording and "
                "frame columns."
            )
        return {
            recording: (first + np.arange(recording.frames), np.arange(recording.frames))
            for recording, first in zip(self.recordings, offsets, strict=False)
        }

    def _named_rows(
        self, table: Table, named: str, frame: str | None, plan: VotePlan
    ) -> dict[Recording, tuple[NDArray, NDArray]]:
        numbers = table.counts(frame) if frame else None
        places = {}
        for recording, rows in self._rows_by_recording(table, named, plan).items():
            frames = np.arange(len(rows)) if numbers is None else numbers[rows]
            wrong = ~np.isin(frames, np.arange(recording.frames))
            if numbers is None and len(rows) != recording.frames:
                raise DugongError(
                    f"{table.name} has {len(rows):,} rows for {recording.name}, which has "
                    f"{recording.frames:,} frames. Add a frame column. (A table with one row a "
                    "recording is attached on the Recordings screen, and read by a rule.)"
                )
            if wrong.any() or len(np.unique(frames)) < len(frames):
                raise DugongError(
                    f"{table.where(rows[wrong.argmax()])}: {recording.name} has frames 0 to "
                    f"{recording.frames - 1}. Give each at most one row, and no others."
                )
            places[recording] = rows, frames.astype(np.int64)
        return places

    def _list(self, table: Table) -> VotePlan:
        plan = VotePlan([], [], ["Every source in this list becomes one that votes on frames."])
        sources, votes = (
            table.text(table.require("source")),
            self._votes(table, table.require("vote")),
        )
        start, stop = (table.counts(table.require(f"{end}_frame")) for end in ("start", "stop"))
        named = table.require(*RECORDING_COLUMNS)
        for recording, rows in self._rows_by_recording(table, named, plan).items():
            for row in rows.tolist():
                if 0 <= start[row] < stop[row] <= recording.frames:
                    span = int(start[row]), int(stop[row])
                    plan.runs.append((recording.name, sources[row], *span, int(votes[row])))
                else:
                    reason = f"it is not a span of the recording's {recording.frames} frames"
                    plan.unmatched.append(Unmatched(table.where(row), recording.name, reason))
        return plan

    def _rows_by_recording(
        self, table: Table, named: str, plan: VotePlan
    ) -> dict[Recording, NDArray]:
        by_name: dict[str, list[int]] = defaultdict(list)
        by_recording: dict[Recording, list[int]] = defaultdict(list)
        for row, name in enumerate(table.text(named)):
            by_name[name].append(row)
        for name, found in self.names.matching_all(by_name).items():
            rows = by_name[name]
            if len(found) == 1:
                by_recording[found[0]] += rows
            else:
                where = table.where(rows[0]) + f" and {len(rows) - 1:,} more" * (len(rows) > 1)
                plan.unmatched.append(Unmatched(where, name, self.names.why_not(found)))
        return {recording: np.sort(rows) for recording, rows in by_recording.items()}

    def _votes(self, table: Table, column: str) -> NDArray[np.int64]:
        codes, places = np.unique(table.numbers(column), return_inverse=True)
        texts = [f"{self.abstain if np.isnan(code) else code:g}" for code in codes]
        if self.abstain == 0:  # Old Snorkel: 1 is yes and -1 is no. Other codes had no one meaning.
            known = {"-1": 0, "1": 1} if len(self.classes) == 2 else {}
            known |= class_numbers(self.labels, self.classes, self.labels)
        else:
            known = class_numbers(texts, self.classes, self.labels)
        known[str(self.abstain)] = ABSTAIN
        counts = dict(zip(texts, np.bincount(places).tolist(), strict=True))
        if unknown := {text: count for text, count in counts.items() if text not in known}:
            where = f"{table.name}, where {self.abstain} abstains,"
            raise UnknownLabelsError(where, unknown, self.classes)
        return np.array([known[text] for text in texts], np.int64)[places]


def _is_source(table: Table, column: str) -> bool:
    """Not the unnamed index that pandas and R save first, nor a time, the truth or remarks."""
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
