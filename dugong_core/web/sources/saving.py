"""The buttons below the editor and the builder."""

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.sources.rules import from_python, to_python
from dugong_core.sources.rules.saving import is_outdated
from dugong_core.web.needs import SOURCES_JOB
from dugong_core.web.sources.inputs import bind_button
from dugong_core.web.sources.state import OpenFile, Screen


def save(screen: Screen, file: OpenFile) -> None:
    if file.is_gone:
        return
    if rule := from_python(file.text):
        if not rule.is_complete:
            raise DugongError("This rule has nothing to look for yet. Fill it in first.")
        for source in screen.defined.sources:
            if source.name == rule.name and source.file != file.name:
                raise DugongError(
                    f"{source.file} has a source named “{rule.name}”. Choose another name."
                )
        if is_outdated(file.text):
            file.replace(to_python(rule))
    file.save(file.base)
    screen.tried, screen.saves = None, screen.saves + 1
    # A run that was cancelled is not started again unasked. This is the asking.
    jobs = screen.project.jobs
    if (run := jobs.get(SOURCES_JOB)) and run.is_cancelled:
        run.wait()
    jobs.forget(SOURCES_JOB)


def discard(screen: Screen, file: OpenFile) -> None:
    file.discard()
    screen.tried = None


def save_buttons(screen: Screen, file: OpenFile, *, ready: bool = True, shortcut: str = "") -> None:
    st.button(
        "Save and run",
        type="primary" if file.is_unsaved else "secondary",
        disabled=not ready,
        help=shortcut or None,
        **bind_button(f"save {file.id}", save, screen, file),
    )
    if file.is_unsaved:
        st.button(
            "Discard changes",
            type="tertiary",
            **bind_button(f"discard {file.id}", discard, screen, file),
        )
    st.caption("Not saved yet" if file.is_unsaved else "Saved")
