"""The Edit view: one file as code or as a rule, beside what it does."""

from functools import partial

import streamlit as st

from dugong_core.project.open_file import OpenFile
from dugong_core.project.source_history import difference
from dugong_core.sources.rules import from_python
from dugong_core.web.sources import builder, code_editor, preview
from dugong_core.web.sources.history import file_history
from dugong_core.web.sources.inputs import bound, pressing
from dugong_core.web.sources.saving import discard
from dugong_core.web.sources.state import Screen
from dugong_core.web.widgets import plain


def file_to_edit(screen: Screen) -> tuple[OpenFile | None, bool]:
    """The open file, or else the first. Also whether its edits clash with a change on disk."""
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


def show_workbench(screen: Screen, file: OpenFile, clashes: bool) -> None:
    rule = from_python(file.text)
    left, right = st.columns(2, gap="medium")
    with left:
        _toolbar(screen, file, rule is not None)
        with st.container():
            if clashes:
                _conflict(screen, file)
    rule = None if screen.as_code else rule
    tried = preview.try_out(screen, file, is_rule=rule is not None)
    with left:
        if rule is None:
            code_editor.show_editor(screen, file, tried.failures)
        else:
            builder.show_builder(screen, file, tried.outcome)
    with right:
        preview.show_preview(screen, file, tried, is_rule=rule is not None)


def _toolbar(screen: Screen, file: OpenFile, is_rule: bool) -> None:
    project = screen.project
    files = project.source_files
    drafted = set(files.drafted()) - {file.name}
    names = sorted({*files.texts(), *drafted, file.name})
    sources = project.runner.definitions().sources

    def title(name: str) -> str:
        own = [each.name for each in sources if each.file == name and f"{each.name}.py" != name]
        return (
            name + (f"  ·  {', '.join(own)}" if own else "") + "  (not saved)" * (name in drafted)
        )

    def show_code(on: bool) -> None:
        screen.as_code, screen.tried = on, (file.text, 0) if on else None

    with st.container(horizontal=True, vertical_alignment="center"):
        titled = {title(name): name for name in names}
        chosen = bound("sources_file", title(file.name), lambda new: screen.open(titled[new]))
        st.selectbox("File", titled, label_visibility="collapsed", **chosen)
        if is_rule:
            st.toggle("Python", **bound("sources_as_code", screen.as_code, show_code))
        if file.base is not None:
            dialog = partial(file_history, screen, file)
            st.button(
                "Versions", type="tertiary", on_click=setattr, args=(screen, "dialog", dialog)
            )
            st.button("Delete", type="tertiary", on_click=pressing(_delete, file))


def _delete(file: OpenFile) -> None:
    file.delete()
    st.toast(f"{plain(file.name)} is deleted. History can bring it back.")


def _conflict(screen: Screen, file: OpenFile) -> None:
    theirs = screen.project.source_files.texts().get(file.name)
    what = "deleted" if theirs is None else "changed"
    st.warning(f"**{plain(file.name)} was {what} elsewhere while you were editing it.**")
    if theirs is not None:
        st.caption("Lines with − are in the saved file, and lines with + in yours.")
        st.code(difference(theirs, file.text), "diff", height=150, wrap_lines=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Save mine", on_click=pressing(file.save, theirs))
        st.button("Take theirs", on_click=pressing(discard, screen, file))
        st.caption("The other stays in the history.")
