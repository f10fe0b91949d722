"""Importing expert labels or votes: upload, answer what the file leaves open, check, import."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import streamlit as st
from streamlit.typing import UploadedFile

from dugong_core.exchange.exports.codes import MissingKeyError
from dugong_core.exchange.imports import UNITS, ImportOptions, votes
from dugong_core.exchange.imports.graded_votes import class_columns
from dugong_core.exchange.imports.intervals import MissingColumnError, MissingUnitError
from dugong_core.exchange.imports.matching import UnknownLabelsError
from dugong_core.exchange.imports.plan import EDF_SUFFIXES, ImportPlan, Unmatched
from dugong_core.project import Project
from dugong_core.project.model_votes import MODEL_SUFFIX
from dugong_core.tables import TABLE_SUFFIXES, Table
from dugong_core.web.model_votes import model_plan
from dugong_core.web.reader import browser_reader
from dugong_core.web.widgets import plain
from dugong_core.wording import count, some_of

T = TypeVar("T")
MOST_LABELS = 30
_REST = {
    False: "Unreviewed: nobody checked it",
    True: "Background: these recordings were watched throughout",
}
_WHOSE = {False: "Keep the earlier labels", True: "Replace them with the file's"}
_ABSTAIN = {-1: "−1 (Snorkel 0.9 and later)", 0: "0 (earlier versions, where −1 votes no)"}


@dataclass
class _History:
    """This tab's imports.

    A second click stops a run at its next call to Streamlit, so an import is recorded in this
    plain object before any such call.

    Attributes:
        count: Is part of the uploader's key, so that each import empties it.
        step: The last import's, for undo.
    """

    count: int = 0
    message: str = ""
    step: int | None = None

    def finish(self, message: str, step: int | None = None) -> None:
        self.count, self.message, self.step = self.count + 1, message, step
        st.rerun()


def import_labels(project: Project) -> None:
    history = st.session_state.setdefault("imports", _History())
    left, right = st.columns([2, 3], gap="large")
    with left:
        files = st.file_uploader(
            "A table, a BORIS export, ELAN or EDF+ files, or Label Studio's JSON",
            [*TABLE_SUFFIXES, ".eaf", ".json", *EDF_SUFFIXES],
            accept_multiple_files=True,
            key=f"import_labels_{history.count}",
        )
        st.caption(
            "A table has a `file` column, with `start_s` and `stop_s` for intervals (or "
            "`start_frame` and `stop_frame`), or with only `label` for whole recordings. A log "
            "has `time` and `label`. A file that is named after its recording needs no `file`. "
            "A `reader` column keeps several people's labels apart."
        )
        rest = st.radio("Time outside the file's intervals is", _REST, format_func=_REST.get)
    with right:
        if not files:
            _last_import(project, history)
            return
        with _saved(project, files) as paths:
            plan = _answered(
                project, partial(_plan_labels, project, paths), ImportOptions(bool(rest))
            )
        if plan is None:
            return
        me = browser_reader(project)
        authors = [reader or project.readers.by_id[me] for reader in plan.readers]
        by = f" by {some_of(authors, 10)}" * any(plan.readers)
        ready = f"Ready to import **{plan.summary}**{plain(by)}."
        st.markdown(f"Read as: {plain(plan.kind)}. {ready if authors else 'Nothing to import.'}")
        _caveats(plan.unmatched, plan.notes)
        if plan.disputed:
            st.warning("These rows disagree. The frames on which they do will be left out.")
            _list_rows(plan.disputed)
        overwrite, contradicted = False, project.importing.contradicted(plan, me)
        if contradicted:
            whose = "the same reader's earlier" if by else "your"
            st.warning(
                f"The file contradicts {whose} labels on {count(len(contradicted), 'recording')}: "
                f"{plain(some_of(contradicted))}."
            )
            overwrite = bool(st.radio("Where they differ", _WHOSE, format_func=_WHOSE.get))
        if st.button("Import", type="primary", disabled=not authors):
            shown = len(plan.notes)
            step = project.importing.apply(plan, overwrite=overwrite, unnamed=me)
            kept = ", except where earlier labels differ" * bool(contradicted and not overwrite)
            done = f"Imported {plan.summary}{plain(by)}{kept}."
            history.finish(" ".join([done, *map(plain, plan.notes[shown:])]), step)


def _plan_labels(project: Project, paths: Sequence[Path], options: ImportOptions) -> ImportPlan:
    """Plan the import, and ask who made the labels."""
    plan = project.importing.plan_import(paths, options)
    named = list(filter(None, plan.readers))
    reader = st.selectbox(
        "Whose labels are these?",
        named if len(named) > 1 else project.readers.names,
        index=None,
        placeholder="As the file says" if named else "Mine. For a colleague's, type their name",
        accept_new_options=True,
        width=420,
    )
    if reader is None:
        return plan
    return project.importing.plan_import(paths, replace(options, reader=reader))


def import_votes(project: Project) -> None:
    history = st.session_state.setdefault("imports", _History())
    left, right = st.columns([2, 3], gap="large")
    with left:
        file = vote_uploader(f"import_votes_{history.count}")
    with right:
        if file is None:
            _last_import(project, history)
        elif names := vote_form(project, file):
            history.finish(f"Added {count(len(names), 'source')}. They are on the Sources screen.")


def vote_uploader(key: str) -> UploadedFile | None:
    """Ask for a file of votes, here and on the Sources screen."""
    file = st.file_uploader(
        "A table of votes, a Snorkel matrix or a trained Dugong model",
        [*TABLE_SUFFIXES, ".npy", MODEL_SUFFIX],
        key=key,
    )
    st.caption(
        "A table needs a column that names the recording, and one of votes or probabilities. For "
        "votes on part of a recording, add `start_s` and `stop_s`, or `frame`. Each reader becomes "
        "a source. A matrix has a column for each source, and a row for each frame."
    )
    return file


def vote_form(project: Project, file: UploadedFile) -> list[str]:
    """Ask what a file of votes leaves open. Once the user confirms, return the new sources."""
    if file.name.lower().endswith(MODEL_SUFFIX):
        options, plan = None, model_plan(project, file)
    else:
        with _saved(project, [file]) as paths:
            table = votes.read_votes(paths[0])
        options = _ask_layout(table, project.settings.classes)
        read = partial(project.importing.plan_votes, table)
        plan = _answered(project, read, options) if options else None
    if not plan:
        return []
    if plan.sources:
        named = {name for each in plan.sources.values() for name in each.frames}
        st.markdown(
            f"Ready to add **{count(len(plan.sources), 'source')}**, with votes on "
            f"{count(len(named), 'recording')}: {plain(some_of(list(plan.sources), 10))}."
        )
    _caveats(plan.unmatched, plan.notes)
    is_timed_list = (
        options
        and options.abstain is None
        and not all(each.whole_recording for each in plan.sources.values())
    )
    rest = is_timed_list and st.checkbox(
        "In the recordings that it names, time outside the rows votes no"
    )
    if st.button("Make the sources", type="primary", disabled=not plan.sources):
        return project.importing.apply_votes(plan, rest_votes_no=bool(rest))
    return []


def _ask_layout(table: Table, classes: Sequence[str]) -> ImportOptions | None:
    """Ask for a matrix's code that abstains, or a list's columns. Return None until answered."""
    is_matrix = votes.is_matrix(table, classes, ImportOptions())
    may_be_matrix = votes.is_matrix(table, classes, ImportOptions(abstain=-1))
    if may_be_matrix and not votes.is_matrix(table, classes, ImportOptions(label_column="")):
        is_matrix = st.toggle("Each column is a source of its own", is_matrix)
    if is_matrix:
        abstain = st.radio("The code for abstaining", _ABSTAIN, None, format_func=_ABSTAIN.get)
        return None if abstain is None else ImportOptions(abstain=abstain)
    if class_columns(table, classes):
        return ImportOptions()
    row = st.container(horizontal=True)
    vote = row.selectbox(
        "Column of votes",
        dict.fromkeys([table.find(*votes.VOTE_COLUMNS, *classes[1:]) or "", *table.columns]),
        format_func=lambda column: column or "None: each row marks the finding",
    )
    source = row.selectbox(
        "Column of readers or models",
        dict.fromkeys([table.find(*votes.SOURCE_COLUMNS) or "", "", *table.columns]),
        format_func=lambda column: column or "None: there is only one",
    )
    return ImportOptions(label_column=vote, reader_column=source)


def _answered(
    project: Project, read: Callable[[ImportOptions], T], options: ImportOptions
) -> T | None:
    """Read the file, asking each question that it raises. None while one is unanswered."""
    with ExitStack() as uploads:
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
            except MissingKeyError:
                key = st.file_uploader(
                    "This file names its recordings by codes. Add the key, recording_codes.csv, "
                    "from the project that exported it.",
                    TABLE_SUFFIXES,
                )
                if key is None:
                    return None
                options = replace(options, key=uploads.enter_context(_saved(project, [key]))[0])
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
        _list_rows(unmatched)


def _list_rows(rows: Sequence[Unmatched]) -> None:
    cells = [dict(zip(("Where", "Recording", "Why"), row, strict=True)) for row in rows]
    st.dataframe(cells, hide_index=True, height=min(220, 38 + 35 * len(cells)))


@contextmanager
def _saved(project: Project, files: Sequence[UploadedFile]) -> Iterator[list[Path]]:
    project.cache.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=project.cache) as folder:
        paths = [Path(folder, str(at), Path(file.name).name) for at, file in enumerate(files)]
        for path, file in zip(paths, files, strict=True):
            path.parent.mkdir()
            path.write_bytes(file.getbuffer())
        yield paths


def _last_import(project: Project, history: _History) -> None:
    """Offer to undo it, for as long as it is the last change to a reader's labels."""
    if not history.message:
        return
    st.success(history.message)
    if len(project.readers.names) > 1:
        st.page_link("pages/readers.py", label="See how well the readers agree")
    step = history.step
    if step and project.importing.readers_at(step) and st.button("Undo this import"):
        project.importing.undo(step)
        history.finish("The import was undone.")
