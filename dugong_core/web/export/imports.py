"""Importing expert labels or votes: upload, answer what the file leaves open, check, import."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from dugong_core.exchange.imports.classes import UnknownLabelsError
from dugong_core.exchange.imports.intervals import MissingColumnError, MissingUnitError
from dugong_core.exchange.imports.marks import UNITS, ImportOptions
from dugong_core.exchange.imports.plan import Unmatched
from dugong_core.project import Project
from dugong_core.tables import TABLE_SUFFIXES
from dugong_core.web.widgets import plain
from dugong_core.wording import count

T = TypeVar("T")
MOST_LABELS = 30
_REST = {
    False: "Unreviewed: nobody checked it",
    True: "Background: these recordings were watched throughout",
}
_ABSTAIN = {-1: "−1 (Snorkel 0.9 and later)", 0: "0 (earlier versions, where −1 votes no)"}


def import_labels(project: Project) -> None:
    left, right = st.columns([2, 3], gap="large")
    with left:
        files = st.file_uploader(
            "A table, a BORIS export, ELAN files or Label Studio's JSON",
            [*TABLE_SUFFIXES, ".eaf", ".json"],
            accept_multiple_files=True,
            key=_uploader_key("labels"),
        )
        st.caption(
            "A table has a `file` column, with `start_s` and `stop_s` for intervals (or "
            "`start_frame` and `stop_frame`), or with only `label` for whole recordings."
        )
        rest = st.radio("Time outside the file's intervals is", _REST, format_func=_REST.get)
    with right:
        if not files:
            _last_import(project)
            return
        with _saved(project, files) as paths:
            plan = _answered(
                project, lambda options: project.exchange.plan_import(paths, options), bool(rest)
            )
        if plan is None:
            return
        st.markdown(f"Read as: {plain(plan.kind)}. Ready to import **{plan.summary}**.")
        _caveats(plan.unmatched, plan.notes)
        if overruled := project.exchange.overruled(plan):
            st.warning(f"This replaces your earlier label on {count(overruled, 'frame')}.")
        if st.button("Import", type="primary", disabled=not plan.recordings):
            before = project.expert.marks
            project.exchange.apply(plan)
            undoable = project.expert.revision if project.expert.marks != before else None
            _finish(f"Imported {plan.summary}.", undoable)


def import_votes(project: Project) -> None:
    left, right = st.columns([2, 3], gap="large")
    with left:
        file = st.file_uploader(
            "A Snorkel vote matrix", [*TABLE_SUFFIXES, ".npy"], key=_uploader_key("votes")
        )
        st.caption(
            "One column a source and one row a frame: either in the order of frames.csv, or with "
            "`recording` and `frame` columns. Each column becomes a source."
        )
        abstain = st.radio("The code for abstaining", _ABSTAIN, None, format_func=_ABSTAIN.get)
    with right:
        if file is None:
            _last_import(project)
            return
        if abstain is None:
            st.info("Say which code abstains in this file.")
            return
        with _saved(project, [file]) as paths:
            plan = _answered(
                project, lambda o: project.exchange.plan_votes(paths[0], abstain, o.labels), False
            )
        if plan is None:
            return
        sources = count(len(plan.sources), "source")
        st.markdown(f"Ready to add **{sources}**: {plain(', '.join(plan.sources))}.")
        _caveats(plan.unmatched, plan.notes)
        if st.button("Add the sources", type="primary", disabled=not plan.runs):
            project.exchange.apply_votes(plan)
            _finish(f"Added {sources}. They are on the Sources screen.", None)


def _answered(project: Project, read: Callable[[ImportOptions], T], rest: bool) -> T | None:
    """Read the file, asking each question that it raises. None while one is unanswered."""
    options = ImportOptions(rest)
    while True:
        try:
            return read(options)
        except MissingColumnError as question:
            column = st.selectbox("Which column holds the labels?", question.columns, None)
            if column is None:
                return None
            options = replace(options, label_column=column)
        except MissingUnitError:
            unit = st.radio("Start and stop are in", UNITS, None, horizontal=True)
            if unit is None:
                return None
            options = replace(options, unit=unit)
        except UnknownLabelsError as question:
            labels = _ask_classes(project, question)
            if labels is None:
                return None
            options = replace(options, labels=labels)


def _ask_classes(project: Project, question: UnknownLabelsError) -> dict[str, str | None] | None:
    if len(question.labels) > MOST_LABELS:
        st.error(
            f"The file has {len(question.labels):,} different labels that are not this project's "
            "classes. Keep only the column or tier that holds the labels, and upload it again."
        )
        return None
    st.markdown("What do the file's labels mean?")
    classes = project.settings.classes
    choices = dict(enumerate(classes)) | {-1: "(leave it out)"}
    with st.container(horizontal=True):
        answers = {
            label: st.selectbox(
                f"{plain(label or '(empty)')} ({count(rows, 'row')})",
                choices,
                None,
                choices.__getitem__,
                width=200,
            )
            for label, rows in question.labels.items()
        }
    chosen = {label: at for label, at in answers.items() if at is not None}
    named = {label: classes[at] if at >= 0 else None for label, at in chosen.items()}
    return named if len(chosen) == len(answers) else None


def _caveats(unmatched: Sequence[Unmatched], notes: Sequence[str]) -> None:
    for note in notes:
        st.caption(plain(note))
    if unmatched:
        st.warning(f"{count(len(unmatched), 'row')} matched nothing, and will not be imported.")
        rows = [dict(zip(("Where", "Recording", "Why"), row, strict=True)) for row in unmatched]
        st.dataframe(rows, hide_index=True, height=min(220, 38 + 35 * len(rows)))


@contextmanager
def _saved(project: Project, files: Sequence[UploadedFile]) -> Iterator[list[Path]]:
    project.cache.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=project.cache) as folder:
        paths = [Path(folder, str(at), Path(file.name).name) for at, file in enumerate(files)]
        for path, file in zip(paths, files, strict=True):
            path.parent.mkdir()
            path.write_bytes(file.getbuffer())
        yield paths


def _uploader_key(kind: str) -> str:
    """A new key empties the uploader."""
    return f"import_{kind}_{st.session_state.get('imports', 0)}"


def _finish(message: str, revision: int | None) -> None:
    st.session_state["imports"] = st.session_state.get("imports", 0) + 1
    st.session_state["last_import"] = message, revision
    st.rerun()


def _last_import(project: Project) -> None:
    """Offer to undo it, for as long as it is the last change to the expert labels."""
    message, revision = st.session_state.get("last_import", ("", None))
    if not message:
        return
    st.success(message)
    if revision == project.expert.revision and st.button("Undo this import"):
        project.expert.undo()
        _finish("The import was undone.", None)
