"""A look at a sensor table, and at how it would be read, before it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dugong_core.errors import DugongError
from dugong_core.progress import silent
from dugong_core.recordings.formats import table as table_format
from dugong_core.recordings.formats.table import TraceLayout, layout_of
from dugong_core.recordings.formats.traces import Trace
from dugong_core.recordings.options import UNIT_NAMES, ReadOptions
from dugong_core.recordings.probe import Candidate, in_workers
from dugong_core.recordings.recording import duration_text
from dugong_core.wording import count

_ROWS_SHOWN = 5


@dataclass(frozen=True)
class Preview:
    """A preview has the `top` cells of each column, and either a `trace` or a `fault`."""

    top: dict[str, list[str]]
    layout: TraceLayout
    trace: Trace | None
    fault: str = ""

    @property
    def timing(self) -> str:
        """Return a sentence against which a user can check the time column and its unit."""
        if self.trace is None:
            return self.fault
        trace = self.trace
        gaps = count(len(trace.gaps), "gap") if len(trace.gaps) else "no gaps"
        return (
            f"{trace.rate:.4g} samples a second for {duration_text(trace.times[-1])}, with {gaps}."
        )

    def role_of(self, column: str) -> str:
        layout = self.layout
        if column == layout.time_column:
            return f"time in {UNIT_NAMES.get(layout.time_unit or '', 'an unknown unit')}"
        if column == layout.date_column:
            return "date"
        if column == layout.label_column:
            return "expert labels"
        if column in layout.hidden:
            return "hidden: looks like labels"
        return "channel" if column in layout.channels else "not used"


def preview_table(path: Path, options: ReadOptions) -> Preview:
    parts = table_format.open_parts(path)
    table = parts.top
    first = table.data.slice(0, _ROWS_SHOWN)
    top = {name: first[name].cast("string").fill_null("").to_pylist() for name in table.columns}
    layout = layout_of(parts, options)
    try:
        trace = table_format.trace_of(parts, table_format.how_to_read(table, layout, options))
        trace.frames_of(trace.frame_seconds(options))
    except DugongError as error:
        return Preview(top, layout, None, str(error))
    return Preview(top, layout, trace)


def values_in_column(paths: Sequence[Path], column: str) -> list[str]:
    """Return every value that a column of labels holds in any of these files."""
    files = [Candidate(path.name, "table", (path,), path.parent) for path in paths]
    found, problems = in_workers(partial(_values, column), files, "Reading labels", silent, None)
    if problems and not found:
        raise DugongError(problems[0].message)
    return sorted({value for _, values in found for value in values} - {""})


def _values(column: str, file: Candidate) -> list[str]:
    return table_format.label_values(table_format.open_parts(file.path), column)
