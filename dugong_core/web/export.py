"""The Export screen: choosing what to export, previewing it and downloading it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.csv
import streamlit as st
from pyarrow.parquet import ParquetFile

from dugong_core.exchange.exports import FORMATS, ExportOptions
from dugong_core.progress import Progress
from dugong_core.project import Project
from dugong_core.project.downloads import prepare_all
from dugong_core.project.exchange import BUNDLE, Exported
from dugong_core.web.needs import keep_votes_fresh, need_votes, show_failures
from dugong_core.web.widgets import derived, download_link, download_name, plain
from dugong_core.wording import count

JOB, ALL_JOB = "export", "export all"
T = TypeVar("T")
AT_ONCE_FRAMES = 2_000_000
"""A larger project waits for a click, since each change of a choice writes every file again."""
_ABOUT = {
    "episodes": "One row an episode of a finding. `stop_frame` is the first frame after it.",
    "recordings": "One row a recording. `probability` is that of a finding anywhere in it, so it "
    "can be high where no one frame is likely enough to start an episode.",
    "patients": "One row a patient. `probability` is that of their likeliest recording. For a "
    "score, `sum` adds up their recordings' grades.",
    "frames": "One row a frame. `basis` says what its label rests on: an expert label, the "
    "votes, what Dugong learned from your labels (`learner`), or only the prior. It also shows "
    "where you were unsure, or labelled the whole recording.",
    "windows": "One row a window, with its frames' mean probability and commonest label.",
    "votes": "Every vote of every source. Abstentions are left out.",
    "webvtt": "Captions: one file a recording. Put it beside the video, and a player such as VLC "
    "shows the episodes.",
    "elan": "One ELAN file a recording, linked to its video.",
    "label-studio": "Paste the .xml into a Label Studio project's labelling interface, then "
    "import the .json. The episodes arrive as predictions.",
    "manifest": "How these labels were made: versions, the sources' code, the prior, the fitted "
    "accuracies, what the learner did, the threshold and checksums.",
}
ROWS = 200
CHARACTERS = 6000


def show_export(project: Project) -> None:
    """Export all the questions that have anything to label by, unless the user picks this one."""
    questions = project.each_question()
    started = [each for each in questions if each.is_started]
    is_all = len(questions) > 1 and _asks_for_all(project) and bool(started)
    if not is_all:
        need_votes(project, sources=not project.expert.marks)
    elif not all(map(keep_votes_fresh, [*started, project])):
        return
    choices, files = st.columns([1, 3], gap="large")
    with choices:
        options = choose_options(project)
    with files:
        if is_all:
            _show_all(project, started, options)
        elif done := prepared(project, options):
            show_files(project, done, options)


def _asks_for_all(project: Project) -> bool:
    labels = {True: "All questions", False: f"Only {plain(project.settings.name)}"}
    return st.radio(
        "What to export",
        labels,
        format_func=labels.__getitem__,
        horizontal=True,
        label_visibility="collapsed",
    )


def _show_all(project: Project, questions: list[Project], options: ExportOptions) -> None:
    """Offer one zip with a folder for each question. Each keeps its own threshold."""
    chosen = {
        each: replace(options, threshold=each.exchange.saved_options.threshold)
        for each in questions
    }
    key = [(each.labelling.key, own) for each, own in chosen.items()]
    frames = project.votes().frames * len(questions)
    written = _when_wanted(project, ALL_JOB, key, frames, partial(prepare_all, project, chosen))
    if written is None:
        return
    bundle, done = written
    _write_again_if_gone(project, ALL_JOB, bundle)
    with st.container(horizontal=True, vertical_alignment="center"):
        download_link("Everything (zip)", bundle)
        st.caption("It has a folder for each question.")
    if waiting := [each.settings.name for each in project.each_question() if each not in done]:
        st.info(f"Left out, with no source and no label yet: {plain(', '.join(waiting))}.")
    _offer_key(project, options)
    for each in questions:
        show_failures(each)
        st.markdown(f"**{plain(each.settings.name)}**. {_summary(each, done[each])}")
    shown = project if project in done else questions[0]
    with st.container(horizontal=True, gap="small", vertical_alignment="center"):
        st.caption(f"The files of {plain(shown.settings.name)}:", width="content")
        _offer_files(shown, done[shown])
    _preview_tabs(shown, done[shown])


def choose_options(project: Project) -> ExportOptions:
    """Ask what to export. The choices are saved in the project, so they survive a reload."""
    options = project.exchange.saved_options

    def save(name: str) -> None:
        value = st.session_state[f"export_{name}"]
        change: dict[str, Any] = {name: tuple(value or ["csv"]) if name == "formats" else value}
        project.exchange.saved_options = replace(project.exchange.saved_options, **change)

    def bound(name: str) -> dict[str, Any]:
        value = getattr(options, name)
        st.session_state[f"export_{name}"] = list(value) if name == "formats" else value
        return {"key": f"export_{name}", "on_change": partial(save, name)}

    st.pills(
        "Formats",
        FORMATS,
        selection_mode="multi",
        format_func=FORMATS.__getitem__,
        wrap=True,
        **bound("formats"),
    )
    st.number_input(
        "Threshold" + f" for {plain(project.settings.name)}" * (len(project.questions) > 1),
        0.000001,
        1.0,
        value=None,
        step=0.05,
        format="%g",
        placeholder=f"{project.model().threshold_:g}, chosen by Dugong",
        help="A frame is labelled a finding where its probability is at least this. Lower finds "
        "more, with more false alarms. Left empty, it is the one that promises the best F1. The "
        "Evaluate screen suggests one for the sensitivity that you want.",
        **bound("threshold"),
    )
    st.number_input(
        "Also a table of windows, of this many seconds",
        0.01,
        value=None,
        step=1.0,
        format="%g",
        placeholder="No windows",
        **bound("window_seconds"),
    )
    st.toggle(
        "Replace names by codes",
        help="Files and rules may be named after patients. The key stays in the project's folder.",
        **bound("codes"),
    )
    return options


def prepared(project: Project, options: ExportOptions) -> Exported | None:
    key, work = (
        (project.labelling.key, options),
        partial(project.exchange.prepare_download, options),
    )
    if done := _when_wanted(project, JOB, key, project.votes().frames, work):
        _write_again_if_gone(project, JOB, done.folder)
    return done


def _when_wanted(
    project: Project, job: str, key: object, frames: int, work: Callable[[Progress], T]
) -> T | None:
    is_wanted = frames <= AT_ONCE_FRAMES or project.jobs.keyed(job).is_for(key)
    if is_wanted or st.button("Write the files", type="primary"):
        return derived(project, job, key, work)
    return None


def _write_again_if_gone(project: Project, job: str, path: Path) -> None:
    if not path.exists():  # The cache was emptied.
        project.jobs.keyed(job).stop()
        st.rerun()


def show_files(project: Project, done: Exported, options: ExportOptions) -> None:
    st.markdown(_summary(project, done))
    with st.container(horizontal=True, gap="small"):
        download_link("Everything (zip)", done.folder.with_name(BUNDLE))
        _offer_files(project, done)
    _offer_key(project, options)
    _preview_tabs(project, done)


def _offer_files(project: Project, done: Exported) -> None:
    for kind in _ABOUT:
        for file in (f for f in done.files if f.stem == kind and len(f.parts) == 1):
            download_link(file.name, done.folder / file, download_name(project, file.name))


def _summary(project: Project, done: Exported) -> str:
    totals = done.totals
    frames = f"{totals.finding_frames:,} of {count(totals.frames, 'frame')}"
    when = "" if project.settings.whole else f": {count(totals.episodes, 'episode')}, {frames}"
    settings = project.settings
    found = f"A grade above {plain(settings.classes[0])}" if settings.ordered else "A finding"
    return (
        f"{found} in **{totals.positive:,} of {count(totals.recordings, 'recording')}**, at a "
        f"threshold of {done.threshold:g}{when}.  \n:small[{project.exchange.how_labelled()}]"
    )


def _offer_key(project: Project, options: ExportOptions) -> None:
    if options.codes:
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.markdown(
                "The key is not in the zip. Keep it apart from the labels.", width="content"
            )
            download_link("Key to the codes", project.exchange.key_path)


def _preview_tabs(project: Project, done: Exported) -> None:
    names = {file.parts[0].partition(".")[0]: file for file in reversed(done.files)}
    kinds = [kind for kind in _ABOUT if kind in names]
    if project.settings.whole:
        kinds.sort(key=lambda kind: kind != "recordings")
    titles = [FORMATS.get(kind, kind.capitalize()) for kind in kinds]
    for kind, tab in zip(kinds, st.container(key="preview").tabs(titles), strict=True):
        with tab:
            st.caption(_ABOUT[kind])
            _preview(project, done.folder / names[kind])


def _preview(project: Project, path: Path) -> None:
    if path.suffix not in (".csv", ".parquet"):
        st.code(first_text(path), language=None, height=330)
        return
    rows = first_rows(path)
    st.dataframe(rows, hide_index=True, height=min(330, 38 + 35 * max(len(rows), 2)))
    classes = ", ".join(f"{at} = {name}" for at, name in enumerate(project.settings.classes))
    shown = f"The first {ROWS} rows" if len(rows) == ROWS else count(len(rows), "row")
    st.caption(f"{shown}. Labels and votes: {plain(classes)}.")


def first_rows(path: Path) -> pa.Table:
    with path.open("rb") as file:
        if path.suffix == ".parquet":
            parquet = ParquetFile(file)
            schema, batch = parquet.schema_arrow, next(parquet.iter_batches(ROWS), None)
        else:
            text = dict.fromkeys(("recording", "source", "patient"), pa.string())
            reader = pyarrow.csv.open_csv(
                file,
                parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
                convert_options=pyarrow.csv.ConvertOptions(column_types=text),
            )
            schema, batch = reader.schema, next(iter(reader), None)
    return pa.Table.from_batches([] if batch is None else [batch[:ROWS]], schema)


def first_text(path: Path) -> str:
    with path.open(encoding="utf-8") as file:
        return file.read(CHARACTERS) + ("\n…" if file.read(1) else "")
