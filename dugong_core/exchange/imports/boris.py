"""BORIS's two tables of events: aggregated (a row an interval) and tabular (a row an edge)."""

import math
from collections import defaultdict
from itertools import accumulate

from dugong_core.exchange.imports.marks import Annotations, Mark
from dugong_core.exchange.imports.names import Names
from dugong_core.tables import Table

BORIS_COLUMNS = ("Observation id", "Behavior", "Behavior type", "Status", "Media file path")
_MEDIA = ("Media file name", "Media file", "Media file path")
_TOTAL = ("Total length", "Total duration")


def is_boris(table: Table) -> bool:
    return all(table.find(*names) for names in (["Behavior"], ["Behavior type", "Status"], _MEDIA))


def read_boris(table: Table, names: Names) -> Annotations:
    """Read the events, with each one's time counted from the start of its own media file."""
    media, behaviour = table.text(table.require(*_MEDIA)), table.text(table.require("Behavior"))
    observation, total = _optional(table, "Observation id"), table.find(*_TOTAL)
    lengths = table.seconds(total) if total else [math.nan] * len(table)
    offsets = _optional(table, "Time offset (s)")
    observations = defaultdict(list)
    for row, start, stop in _intervals(table, observation, behaviour):
        mark = Mark(table.where(row), media[row], "seconds", behaviour[row], start, stop)
        if offsets[row].strip("0.,"):
            mark = mark._replace(kind="unusable", label="its observation has a time offset")
        elif math.isnan(start + stop):
            mark = mark._replace(kind="unusable", label="it needs both a start and a stop")
        observations[observation[row], str(lengths[row])].append(mark)
    placed = (_placed(marks, float(key[1]), names) for key, marks in observations.items())
    return Annotations("BORIS", [mark for marks in placed for mark in marks])


def _optional(table: Table, name: str) -> list[str]:
    column = table.find(name)
    return table.text(column) if column else [""] * len(table)


def _intervals(
    table: Table, observation: list[str], behaviour: list[str]
) -> list[tuple[int, float, float]]:
    """Return each event's row, start and stop. A point event stops where it starts."""
    if table.find("Start (s)"):
        start, stop = (table.seconds(table.require(name)) for name in ("Start (s)", "Stop (s)"))
        return list(zip(range(len(table)), start.tolist(), stop.tolist(), strict=True))
    times = table.seconds(table.require("Time")).tolist()
    statuses = table.text(table.require("Status", "Behavior type"))
    keys = zip(observation, _optional(table, "Subject"), behaviour, strict=True)
    events: list[tuple[int, float, float]] = []
    running = {}
    for row, (key, status, time) in enumerate(zip(keys, statuses, times, strict=True)):
        if status.upper() == "START":
            running[key] = len(events)
            events.append((row, time, math.nan))
        elif status.upper() == "STOP" and key in running:
            at = running.pop(key)
            events[at] = (*events[at][:2], time)
        else:
            events.append((row, time, math.nan if status.upper() == "STOP" else time))
    return events


def _placed(marks: list[Mark], total: float, names: Names) -> list[Mark]:
    """Undo BORIS's one clock for an observation whose media files play one after another.

    The table names only files that have events, so their places are known only if their lengths
    add up to the observation's.
    """
    files = list(dict.fromkeys(mark.recording for mark in sorted(marks, key=lambda m: m.start)))
    lengths = [found[0].duration for file in files if len(found := names.matching(file)) == 1]
    if len(lengths) < len(files) or abs(sum(lengths) - total) > 0.25 * (len(files) + 1):
        reason = (
            "its BORIS observation is not as long as the recordings that it names, so it plays "
            "other files too, and this time cannot be placed"
        )
        return [mark._replace(kind="unusable", label=reason) for mark in marks]
    edges = [0.0, *accumulate(lengths)]
    spans = list(zip(files, edges, edges[1:], strict=False))
    return [piece for mark in marks for piece in _pieces(mark, spans)]


def _pieces(mark: Mark, spans: list[tuple[str, float, float]]) -> list[Mark]:
    """Cut an event where one file gives way to the next."""
    pieces = []
    for file, begin, end in spans if mark.kind == "seconds" else ():
        start, stop = max(mark.start, begin), min(mark.stop, end)
        if start < stop or begin <= mark.start == mark.stop < end:
            pieces.append(mark._replace(recording=file, start=start - begin, stop=stop - begin))
    return pieces or [mark]
