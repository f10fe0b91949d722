"""The Edit view: one file as code or as a rule, beside what it does."""

from collections.abc import Mapping, Sequence
from functools import partial

import streamlit as st

from dugong_core.authoring.editor import Word, completions, syntax_error
from dugong_core.authoring.examples import examples_of
from dugong_core.engine.reports import Failure
from dugong_core.project.source_history import difference
from dugong_core.sources.rules import from_python
from dugong_core.sources.rules.column_rule import columns_of
from dugong_core.web.sources import builder, preview
from dugong_core.web.sources.header import LOADING_JOB
from dugong_core.web.sources.history import file_history
from dugong_core.web.sources.inputs import (
    bind_button,
    bind_choice,
    bind_component,
    bind_widget,
    show_notices,
    take_input,
)
from dugong_core.web.sources.like_this import show_like_this
from dugong_core.web.sources.saving import discard, save, save_buttons
from dugong_core.web.sources.state import OpenFile, Screen
from dugong_core.web.widgets import POLL_SECONDS, component, plain


def file_to_edit(screen: Screen) -> tuple[OpenFile | None, bool]:
    """Return the open file or else the first, and whether its edits clash with a change on disk."""
    if screen.file and not screen.file.is_gone:
        edition = screen.file.edition
        clashes = screen.file.refresh()
        if screen.file.edition != edition:
            screen.tried = None
        if not screen.file.is_gone:
            return screen.file, clashes
    screen.close()
    files = screen.project.source_files
    if names := [*files.drafted(), *files.texts()]:
        screen.open(names[0])
    return screen.file, bool(screen.file and screen.file.refresh())


def show_workbench(
    screen: Screen, file: OpenFile, *, clashes: bool, loaded: bool, fresh: bool
) -> None:
    rule = from_python(file.text)
    left, right = st.columns(2, gap="medium")
    with left:
        _toolbar(screen, file, rule is not None)
        with st.container():
            if clashes:
                _conflict(screen, file)
    rule = None if screen.as_code else rule
    if not loaded:
        with left:
            if rule is None:
                show_editor(screen, file, [])
            else:
                _wait_for_files(screen)
        return
    if examples_of(rule):
        show_like_this(screen, file, left, right, fresh=fresh)
        return
    tried = preview.try_out(screen, file, is_rule=rule is not None)
    with left:
        if rule is None:
            show_editor(screen, file, tried.failures)
        else:
            builder.show_builder(screen, file, tried.outcome)
    with right:
        preview.show_preview(screen, file, tried, is_rule=rule is not None)


def _wait_for_files(screen: Screen) -> None:
    """Say that the files are loading, and go on, so that the form keeps what is being typed."""
    job = screen.project.jobs.keyed(LOADING_JOB).job
    while job and job.running and "sources_screen" in st.session_state:  # Newer input ends it here.
        job.wait(POLL_SECONDS)
    if job and job.state == "done":
        st.rerun()


def _toolbar(screen: Screen, file: OpenFile, is_rule: bool) -> None:
    files, sources = screen.project.source_files, screen.defined.sources
    drafted = set(files.drafted()) - {file.name}
    names = sorted({*files.texts(), *drafted, file.name})

    def title(name: str) -> str:
        own = [each.name for each in sources if each.file == name and f"{each.name}.py" != name]
        return (
            name + (f"  ·  {', '.join(own)}" if own else "") + "  (not saved)" * (name in drafted)
        )

    def show_code(on: bool) -> None:
        screen.as_code, screen.tried = on, (file.text, 0) if on else None

    with st.container(horizontal=True, vertical_alignment="center"):
        # The browser knows an option by its title, so other titles need another list.
        titles = {name: title(name) for name in names}
        chosen = bind_choice(f"file {hash(tuple(titles.values()))}", names, file.name, screen.open)
        st.selectbox(
            "File",
            format_func=lambda name: titles.get(name, name),
            label_visibility="collapsed",
            **chosen,
        )
        if is_rule:
            st.toggle("Python", **bind_widget("sources_as_code", screen.as_code, show_code))
        if file.base is not None:
            dialog = partial(file_history, screen, file)
            st.button(
                "Versions", type="tertiary", on_click=setattr, args=(screen, "dialog", dialog)
            )
            st.button(
                "Delete", type="tertiary", **bind_button(f"delete {file.id}", _delete, screen, file)
            )


def _delete(screen: Screen, file: OpenFile) -> None:
    """Delete the file and show the Overview, so that no other file's Delete takes its place."""
    if file.is_gone:
        return
    file.delete()
    screen.notify(f"{file.name} is deleted. History can bring it back.")
    if screen.file is file and screen.view == "Edit":
        screen.view = "Overview"


def _conflict(screen: Screen, file: OpenFile) -> None:
    theirs = screen.project.source_files.texts().get(file.name)
    what = "deleted" if theirs is None else "changed"
    st.warning(f"**{plain(file.name)} was {what} elsewhere while you were editing it.**")
    if theirs is not None:
        st.caption("Lines with − are in the saved file, and lines with + in yours.")
        st.code(difference(theirs, file.text), "diff", height=150, wrap_lines=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Save mine", **bind_button(f"mine {file.id}", file.save, theirs))
        st.button("Take theirs", **bind_button(f"theirs {file.id}", discard, screen, file))
        st.caption("The other stays in the history.")


def show_editor(screen: Screen, file: OpenFile, failures: Sequence[Failure]) -> None:
    words = completions(screen.defined.signals, columns_of(screen.project.recordings))
    _editor(screen, file, failures, words, (screen.tried, screen.saves, file.base, file.edition))


@st.fragment
def _editor(
    screen: Screen,
    file: OpenFile,
    failures: Sequence[Failure],
    words: Mapping[str, list[Word]],
    shown: object,
) -> None:
    """Show the editor, which alone is redrawn by typing.

    The rest was drawn for the state `shown`.
    """
    key, marks = f"editor-{file.id}", []
    # A click elsewhere can arrive in one message with the typing, and then no full run follows.
    entered_elsewhere = take_input() - {key}
    if entered_elsewhere or shown != (screen.tried, screen.saves, file.base, file.edition):
        st.rerun()
    if error := syntax_error(file.text):
        marks = [error]
    elif file.text == (screen.tried[0] if screen.tried else file.base):
        marks = [
            (each.line, each.message) for each in failures if each.file == file.name and each.line
        ]
    component("editor/editor.js")(
        key=key,
        data={
            "file": f"{screen.project.id} {file.name}",
            "edition": file.edition,
            "text": file.text,
            "line": screen.line,
            "marks": [{"line": line, "message": message} for line, message in marks],
            "words": words,
        },
        **bind_component(key, "edit", partial(_typed, file)),
        **bind_component(
            key, "action", lambda action: {"try": _try, "save": save}[action](screen, file)
        ),
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button(
            "Try it",
            help="Ctrl+Enter, or ⌘+Enter",
            **bind_button(f"try {file.id}", _try, screen, file),
        )
        save_buttons(screen, file, shortcut="Ctrl+S, or ⌘+S")
    show_notices()


def _typed(file: OpenFile, edit: Mapping[str, str]) -> None:
    if edit["edition"] == file.edition:
        file.edit(edit["text"])


def _try(screen: Screen, file: OpenFile) -> None:
    screen.tried = (file.text, screen.tried[1] + 1 if screen.tried else 0)
