"""The sensor preview: confirming a table's time column, unit, channels and labels."""

import html
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.exchange.imports.matching import class_called
from dugong_core.project import Project
from dugong_core.project.catalog.labels import meanings_in_force, question_of_column
from dugong_core.project.recording_store import stamp_of
from dugong_core.recordings import ReadOptions
from dugong_core.recordings.loading import listed
from dugong_core.recordings.options import FRAME_SECONDS, UNIT_NAMES
from dugong_core.recordings.preview import Preview, preview_table, values_in_column
from dugong_core.web.recordings.adding import is_busy, last_outcome, start_adding
from dugong_core.web.widgets import plain
from dugong_core.wording import count

_NO_LABEL = "No label"
_SECONDS_DRAWN = 10


@dataclass(frozen=True)
class TableGroup:
    """A group is files that are read alike.

    `waiting` ones join the project once they are confirmed.
    """

    paths: list[Path]
    options: ReadOptions
    waiting: bool = False


def sensor_groups(project: Project) -> list[TableGroup]:
    outcome, contents = last_outcome(project), project.catalog.contents
    waiting = [problem.path for problem in outcome.asking("sensor_layout")] if outcome else []
    alike = defaultdict(list)
    for recording in contents.recordings:
        if recording.file_format == "table":
            files = contents.file_sets[contents.owners[recording.name]]
            alike[repr(recording.options), files.read_options].append(recording.paths[0])
    for companion in contents.companions.values():
        if companion.file_format == "table":
            alike[repr(companion.how), ReadOptions.from_dict(companion.options)].append(
                companion.path
            )
    groups = [TableGroup(paths, options) for (_, options), paths in alike.items()]
    return [TableGroup(waiting, ReadOptions(), waiting=True), *groups] if waiting else groups


def sensor_preview(project: Project, groups: list[TableGroup]) -> None:
    place = 0
    if len(groups) > 1:
        titles = [listed(path.name for path in each.paths) for each in groups]
        place = st.selectbox("Files", range(len(groups)), format_func=titles.__getitem__)
    group = groups[place]
    path = group.paths[0]
    choices, sample = st.columns([2, 3], gap="medium")
    try:
        with choices:
            options = _choose(_preview(path, group.options, stamp_of([path])), group)
            if column := options.label_column:
                project = project.for_question_id(question_of_column(project, group.paths, column))
            meanings = _meanings(project, group, column)
        preview = _preview(path, options, stamp_of([path]))
    except (DugongError, OSError) as error:
        st.error(plain(error))
        return
    with sample:
        _show(preview, path)
    label = f"Read {count(len(group.paths), 'file')} this way"
    if choices.button(label, type="primary", disabled=bool(preview.fault) or is_busy(project)):
        outcome = last_outcome(project)
        paths = outcome.paths if group.waiting and outcome else group.paths
        start_adding(project, paths, options=options, labels=meanings, only=group.paths)
        st.rerun()


def _choose(guess: Preview, group: TableGroup) -> ReadOptions:
    layout, columns, key = guess.layout, list(guess.top), f"{group.paths[0]}{group.options}"
    left, right = st.columns(2)
    times = ["", *columns]
    time = left.selectbox(
        "Time column",
        times,
        times.index(layout.time_column or ""),
        format_func=lambda column: column or "None",
        key=f"time_{key}",
    )
    if time:
        units = list(UNIT_NAMES)
        known = units.index(layout.time_unit) if layout.time_unit else None
        unit = right.selectbox("Its unit", units, known, UNIT_NAMES.__getitem__, key=f"unit_{key}")
        timing = ReadOptions(time_column=time, time_unit=unit)
    else:
        rate = right.number_input(
            "Samples a second", 1e-6, value=group.options.sample_rate, format="%g", key=f"hz_{key}"
        )
        timing = ReadOptions(time_column="", sample_rate=rate)
    label = left.selectbox(
        "Column of expert labels",
        times,
        times.index(layout.label_column or ""),
        format_func=lambda column: column or "None",
        help="It becomes your labels, and sources cannot see it.",
        key=f"label_{key}",
    )
    seconds = right.number_input(
        "Seconds a frame",
        0.001,
        value=group.options.frame_seconds or FRAME_SECONDS,
        step=0.25,
        format="%g",
        help="Each frame gets one label.",
        key=f"frame_{key}",
    )
    free = [column for column in columns if column not in (time, label)]
    channels = st.multiselect(
        "Channels that sources see",
        free,
        [column for column in layout.channels if column in free],
        wrap=True,
        key=f"channels_{key}{time}{label}",
    )
    if not channels:
        raise DugongError("Choose at least one channel.")
    names = st.text_input(
        "Names for these channels (optional)",
        ", ".join(group.options.channel_names or ()),
        placeholder="ankle forward, ankle vertical, …",
        help="In the same order, with commas between them.",
        key=f"names_{key}",
    )
    return replace(
        timing,
        channels=tuple(channels),
        channel_names=tuple(name.strip() for name in names.split(",") if name.strip()),
        label_column=label,
        frame_seconds=seconds,
    )


def _meanings(project: Project, group: TableGroup, column: str | None) -> dict[str, str]:
    if not column:
        return {}
    classes, meanings = project.settings.classes, {}
    values = _values(group.paths, column, stamp_of(group.paths))
    if len(project.questions) > 1:
        st.caption(f"These labels answer “{plain(project.settings.name)}”.")
    stamp = project.id, project.question_id, project.expert.revision, classes
    before = _in_force(project, group.paths, column, values, stamp)
    if before is None and all(class_called(value, classes) is not None for value in values):
        before = {value: value for value in values}
    with st.container(horizontal=True):
        for value in values:
            known = class_called((before or {}).get(value, ""), classes)
            chosen = st.selectbox(
                f"“{plain(value)}” means",
                ["", *classes],
                0 if known is None else known + 1,
                format_func=lambda name: name or _NO_LABEL,
                key=f"meaning_{group.paths[0]}_{column}_{value}_{known}",
                width=150,
            )
            if chosen:
                meanings[value] = chosen
    return meanings


@st.cache_resource(max_entries=2, ttl="10m", show_spinner="Reading the file")
def _preview(path: Path, options: ReadOptions, stamp: str) -> Preview:
    return preview_table(path, options)


@st.cache_data(max_entries=8, show_spinner="Reading the column in every file")
def _values(paths: list[Path], column: str, stamp: str) -> list[str]:
    return values_in_column(paths, column)


@st.cache_data(max_entries=8, show_spinner=False)
def _in_force(
    _project: Project, paths: list[Path], column: str, values: list[str], stamp: object
) -> dict[str, str] | None:
    return meanings_in_force(_project, set(paths), column, values)


def _show(preview: Preview, path: Path) -> None:
    (st.warning if preview.fault else st.markdown)(
        f"**{plain(path.name)}**: {plain(preview.timing)}"
    )
    st.dataframe(preview.top, hide_index=True, row_height=26)
    if trace := preview.trace:
        start = len(trace.times) // 2
        stop = int(trace.times.searchsorted(trace.times[start] + _SECONDS_DRAWN))
        rows = slice(start, min(max(stop, start + 50), start + 2000))
        st.plotly_chart(
            {
                "data": [
                    {
                        "x": trace.times[rows],
                        "y": trace.values[rows, place],
                        "name": html.escape(name),
                    }
                    for place, name in enumerate(trace.channels[:12])
                ],
                "layout": {
                    "height": 220,
                    "margin": {"l": 0, "r": 0, "t": 0, "b": 0},
                    "xaxis": {"title": {"text": "Seconds, from the middle of the file"}},
                },
            },
            config={"displayModeBar": False},
        )
