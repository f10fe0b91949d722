"""The Python editor, and the buttons that try and save what is in it."""

from collections.abc import Mapping, Sequence
from functools import partial

import streamlit as st

from dugong_core.engine.reports import Failure
from dugong_core.sources.rules.column_rule import columns_of
from dugong_core.sources.rules.completions import Word, completions
from dugong_core.sources.rules.templates import syntax_error
from dugong_core.web.components import component
from dugong_core.web.sources.inputs import bind_button, bind_component, show_notices, take_input
from dugong_core.web.sources.open_file import OpenFile
from dugong_core.web.sources.saving import save, save_buttons
from dugong_core.web.sources.state import Screen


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
    take_input()
    if shown != (screen.tried, screen.saves, file.base, file.edition):
        st.rerun()
    key, marks = f"editor-{file.id}", []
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
