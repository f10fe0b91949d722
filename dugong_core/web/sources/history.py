"""Earlier versions of a file, deleted files, and snapshots."""

import time
from functools import partial
from typing import Any

import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.project.snapshots import SnapshotDifference
from dugong_core.project.source_history import Version, difference
from dugong_core.web.sources.frames import change_sentence, open_frames
from dugong_core.web.sources.inputs import bind_button, bind_choice, bind_widget
from dugong_core.web.sources.state import OpenFile, Screen, close_dialog
from dugong_core.web.widgets import plain

_EVENTS = {
    "saved": "saved here",
    "found": "written outside this screen",
    "deleted": "deleted",
    "draft": "typed but never saved",
}
_SETTINGS = {
    "prior": "Prior",
    "disabled": "Switched off",
    "dependencies": "Linked sources",
    "estimator": "Estimator",
    "share_parameters": "Same accuracy throughout",
}


@st.dialog("Versions", width="large", on_dismiss=close_dialog)
def file_history(screen: Screen, file: OpenFile) -> None:
    if screen.dialog is None:  # A second click came while the first was closing it.
        st.rerun()
    versions = screen.project.source_files.history.of(file.name)
    differing = (at for at, version in enumerate(versions) if version.text != file.text)
    left, right = st.columns([1, 2])
    at = left.container(height=400, border=False).radio(
        plain(file.name),
        range(len(versions)),
        next(differing, 0),
        lambda at: f"{len(versions) - at}\\. {_title(versions[at])}",
    )
    text = versions[at].text
    with right:
        if text == file.text:
            st.write("This is the version that you have open.")
            return
        st.caption(
            "Lines with − are in that version, and lines with + in the one that you have open."
        )
        st.code(difference(text, file.text), "diff", height=330, wrap_lines=True)
        if st.button("Restore that version", type="primary"):
            try:
                file.restore(text)
            except DugongError as error:
                screen.notify(str(error))
            screen.tried = screen.dialog = None
            st.rerun()


def show_history(screen: Screen, fresh: bool) -> None:
    left, right = st.columns([2, 1], gap="large")
    with left:
        st.markdown("**Snapshots of the sources and the prior**")
        if fresh:
            _snapshots(screen)
    with right:
        _deleted(screen)


def _snapshots(screen: Screen) -> None:
    snapshots = screen.project.snapshots

    def take() -> None:
        snapshots.take(screen.snapshot_name)
        screen.snapshot, screen.snapshot_name = screen.snapshot_name.strip(), ""

    def restore(name: str) -> None:
        backup = snapshots.restore(name)
        kept = f"Restored. What you had is kept as “{backup}”."
        screen.notify(kept if backup else f"The sources and the prior are as in “{name}”.")

    with st.form("new_snapshot", border=False), st.container(horizontal=True):
        st.text_input(
            "Snapshot's name",
            placeholder="A name for how things are now",
            label_visibility="collapsed",
            **bind_widget(
                "snapshot_name", screen.snapshot_name, partial(setattr, screen, "snapshot_name")
            ),
        )
        st.form_submit_button("Take a snapshot", **bind_button("take", take))
    times = snapshots.times()
    if not times:
        st.caption("Take one before a larger change, to see later what it did, or to go back.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        first = screen.snapshot if screen.snapshot in times else next(iter(times))
        titles = {name: f"{name} ({_when(taken)})" for name, taken in times.items()}
        chosen = bind_choice("snapshot", list(times), first, partial(setattr, screen, "snapshot"))
        st.selectbox("Compare", format_func=lambda name: titles.get(name, name), **chosen)
        others = ["", *(name for name in times if name != first)]
        second = st.selectbox("With", others, format_func=lambda name: name or "Now")
        st.button("Restore", **bind_button(f"restore {times[first]}", restore, first))
        with st.popover("Delete", type="tertiary", key=f"delete {times[first]}"):
            deleting = bind_button(f"delete {times[first]}", snapshots.delete, first)
            st.button(f"Delete “{plain(first)}” for good", **deleting)
    _comparison(screen, snapshots.compare(first, second or None), first)


def _comparison(screen: Screen, comparison: SnapshotDifference, name: str) -> None:
    change = comparison.labels
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        sentence = change_sentence(change, screen.project.settings.classes, "changed")
        st.markdown(f"From “{plain(name)}”, {sentence}", width="stretch")
        if change.stretches:
            st.button(
                "Show them",
                on_click=open_frames,
                args=(screen, "Labels that changed", change.stretches),
            )
    for key, (before, after) in comparison.settings.items():
        st.markdown(f"**{_SETTINGS[key]}:** {plain(_words(before))} → {plain(_words(after))}")
    for file, diff in comparison.files.items():
        with st.expander(plain(file), expanded=len(comparison.files) <= 3):
            st.code(diff, "diff", wrap_lines=True)
    if not (comparison.settings or comparison.files):
        st.caption("The sources and the prior are the same in both.")


def _deleted(screen: Screen) -> None:
    files = screen.project.source_files
    st.markdown("**Deleted and discarded files**")
    drafted = files.drafted()
    gone = [version for version in files.history.gone() if version.file not in drafted]
    if not gone:
        st.caption("There are none. For a file's earlier versions, open it and press Versions.")

    def restore(version: Version) -> None:
        files.save(version.file, version.text, None)
        screen.open(version.file)

    for version in gone:
        with st.expander(f"{plain(version.file)} :gray[· {_title(version)}]"):
            st.code(version.text, wrap_lines=True)
            st.button(
                "Bring it back", **bind_button(f"bring back {version.file}", restore, version)
            )


def _title(version: Version) -> str:
    return f"{_when(version.time)}, {_EVENTS[version.event]}"


def _when(seconds: float) -> str:
    return time.strftime("%d %b %H:%M", time.localtime(seconds)).lstrip("0")


def _words(value: Any) -> str:
    """
    >>> _words({"prevalence": 0.1}), _words({}), _words([["a", "b"]]), _words(True)
    ('share of time 0.1', 'estimated from the votes', '(a, b)', 'yes')
    """
    if isinstance(value, dict):
        names = {"prevalence": "share of time", "affected": "share of recordings"}
        parts = [
            f"{names.get(key, key.replace('_', ' '))} {_item(own)}" for key, own in value.items()
        ]
        return ", ".join(parts) or "estimated from the votes"
    return (", ".join(map(_item, value)) or "none") if isinstance(value, list) else _item(value)


def _item(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return f"({_words(value)})"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
