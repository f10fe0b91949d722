"""Choosing a folder on this computer: by typing its path, or by browsing to it.

A web page cannot learn a path from the system's own dialog, so the server lists the folders.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import psutil
import streamlit as st

from dugong_core.errors import DugongError
from dugong_core.project.settings import FILE_NAME
from dugong_core.recordings.finding import is_clutter, natural_order
from dugong_core.web.widgets import plain
from dugong_core.wording import count, some_of

MOST_FOLDERS_SHOWN = 60
_BROWSING = "browsing"
_DRIVES_ARE_IN = ("/Volumes/", "/media/", "/run/media/", "/mnt/")


@dataclass
class _Browsing:
    """This holds the open dialog: the key of the field that it fills, and the folder on show."""

    field: str
    folder: Path
    answer: Callable[[Path], Path] | None


def typed_path(text: str) -> Path:
    """Return a path as people paste it: Windows's "Copy as path" puts quotes around it."""
    if not text.strip():
        raise DugongError("Type the path of a folder, or browse to one, first.")
    return Path(os.path.expanduser(text.strip().strip("\"'")))  # noqa: PTH111 - never raises


def browse_button(
    field: str,
    *,
    start: Path | None = None,
    answer: Callable[[Path], Path] | None = None,
    in_form: bool = True,
) -> None:
    """Show a button that lets the user browse, and fills the text field with the key `field`.

    Enter presses a form's first button, so call this after the form's own, in the same row.
    app.css moves it to the front.

    Args:
        start: where to begin while the field is empty, if not in the home folder.
        answer: turns the chosen folder into the path for the field.
    """

    def begin() -> None:
        first = nearest_folder(st.session_state.get(field) or "", start or Path.home())
        st.session_state[_BROWSING] = _Browsing(field, first, answer)

    button = st.form_submit_button if in_form else st.button
    button("Browse…", key=f"browse_{field}", icon=":material/folder_open:", on_click=begin)


def show_browser() -> None:
    """Show the dialog while it is open. Call this before the screen, whose field it fills."""
    if browsing := st.session_state.get(_BROWSING):
        _dialog(browsing)


def nearest_folder(text: str, otherwise: Path) -> Path:
    """Return the deepest folder that exists along a typed full path, or else along `otherwise`."""
    typed = typed_path(text) if text.strip() else otherwise
    path = Path(os.path.normpath(typed if typed.is_absolute() else otherwise))
    return next(filter(os.path.isdir, (path, *path.parents)), Path.home())


def visible_names(folder: Path) -> tuple[list[str], list[str]]:
    """Name the folders and the files in `folder`, in order and without the hidden ones."""
    try:
        with os.scandir(folder) as entries:
            named = [(each.name, _is_folder(each)) for each in entries if _is_text(each.name)]
    except OSError as error:
        raise DugongError(f"This folder cannot be opened: {error.strerror}.") from error
    named.sort(key=lambda each: natural_order(each[0]))
    folders = [name for name, is_folder in named if is_folder and not is_clutter(f"{name}/")]
    return folders, [name for name, is_folder in named if not is_folder and not is_clutter(name)]


def usual_places() -> dict[Path, str]:
    """Return the user's own folders and the drives, with their titles."""
    own = [platformdirs.user_desktop_path(), platformdirs.user_documents_path()]
    own += [platformdirs.user_downloads_path(), platformdirs.user_videos_path()]
    mounts = (each.mountpoint for each in psutil.disk_partitions(all=True))
    drives = [Path(each) for each in mounts if os.name == "nt" or each.startswith(_DRIVES_ARE_IN)]
    places = [*filter(os.path.isdir, own), *drives]
    return {each: each.name or str(each) for each in [Path.home(), *places]} | {Path.home(): "Home"}


def _is_text(name: str) -> bool:
    """Say whether a name can be sent to a browser. One in a foreign encoding cannot."""
    return name == name.encode(errors="replace").decode()


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to where the user may not look.
        return False


def _close() -> None:
    st.session_state.pop(_BROWSING, None)


@st.dialog("Choose a folder", width="medium", on_dismiss=_close)
def _dialog(browsing: _Browsing) -> None:
    here = browsing.folder
    with st.container(horizontal=True, gap="small"):
        for place, title in usual_places().items():
            _way_to(browsing, place, title, "place")
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        _way_to(browsing, here.parent, "Up", "up", ":material/arrow_upward:")
        st.markdown(f"**{plain(here)}**", width="stretch")
    try:
        folders, files = visible_names(here)
    except DugongError as error:
        st.error(plain(error))
        return
    with st.container(height=300, gap=None, key="folder_list"):
        if len(folders) > MOST_FOLDERS_SHOWN:
            words = st.text_input("Find a folder by its name", key=f"find_{here}").casefold()
            folders = [name for name in folders if words in name.casefold()]
        for name in folders[:MOST_FOLDERS_SHOWN]:
            is_project = os.path.isfile(here / name / FILE_NAME)  # noqa: PTH113 - never raises
            title = f"{name} (a Dugong project)" if is_project else name
            _way_to(browsing, here / name, title, "folder", ":material/folder:")
        if hidden := folders[MOST_FOLDERS_SHOWN:]:
            st.caption(f"and {count(len(hidden), 'more folder')}")
        if files:
            st.caption(f"{count(len(files), 'file')}: {plain(some_of(files, 8))}")
        elif not folders:
            st.caption("Nothing is here.")
    if st.button("Choose this folder", type="primary"):
        chosen = browsing.answer(here) if browsing.answer else here
        # The last slash keeps a name's final space or quote from `typed_path`.
        st.session_state[browsing.field] = os.path.join(chosen, "")  # noqa: PTH118
        _close()
        st.rerun()


def _way_to(browsing: _Browsing, to: Path, title: str, kind: str, icon: str | None = None) -> None:
    """Show a button that leads to a folder. Its key names that, so a late click goes there too."""
    st.button(
        plain(title),
        key=f"{kind}_{to}",
        type="tertiary" if kind == "folder" else "secondary",
        icon=icon,
        on_click=setattr,
        args=(browsing, "folder", to),
    )
