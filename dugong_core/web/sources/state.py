"""What one tab has open on the Sources screen."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

import streamlit as st

from dugong_core.authoring import what_if
from dugong_core.authoring.editor import first_source
from dugong_core.authoring.what_if import Sizes
from dugong_core.engine.reports import Definitions
from dugong_core.project import Project
from dugong_core.project.jobs import Job, KeyedJob
from dugong_core.project.source_files import SourceFiles, UnsavedDraft
from dugong_core.recordings import Recording
from dugong_core.sources.rules import Thresholds
from dugong_core.web.sources.inputs import notifier
from dugong_core.web.widgets import job_progress

VIEWS = ("Overview", "Edit", "Agreement", "History")


class OpenFile:
    """An open file keeps each edit as a draft, and never saves over a change that it has not shown.

    Attributes:
        id: Tells it from every other file that was opened, and from this one opened again.
        base: The saved text that the edits grew from. None while the file is new.
        text: What the user sees.
        is_gone: Whether it is neither on disk nor a draft any more.
        edition: Changes whenever `text` is replaced other than by typing.
    """

    def __init__(self, files: SourceFiles, name: str, text: str | None = None) -> None:
        """Open the file's draft if it has one, or start a new file that reads `text`."""
        self._files, self.name = files, name
        self.base = files.texts().get(name)
        self.text = self.base or ""
        self.id = self.edition = secrets.token_hex(4)
        if text is not None:
            self.edit(text)
        elif draft := files.draft(name):
            self.text, self.base = draft
        self.is_gone = self.base is None and files.draft(name) is None

    @property
    def is_unsaved(self) -> bool:
        return self.text != self.base

    def edit(self, text: str) -> None:
        if text == self.base:
            self._files.drop_draft(self.name, self.text)
        elif text != self.text:
            self._files.keep_draft(self.name, UnsavedDraft(text, self.base), self.text)
        self.text = text

    def replace(self, text: str) -> None:
        """Edit by other means than typing."""
        if text != self.text:
            self.edit(text)
            self.edition = secrets.token_hex(4)

    def refresh(self) -> bool:
        """Take up a change on disk, unless there are edits here. Returns whether the two clash."""
        saved = self._files.texts().get(self.name)
        if saved == self.base:
            return False
        if self.is_unsaved and saved != self.text:
            return True
        self._become(saved)
        return False

    def save(self, base: str | None) -> None:
        """Save over `base`, which the user has seen. A new file takes its source's name."""
        name = self.name
        if self.base is None and base is None and (source := first_source(self.text)):
            name = self._files.free_name(source.lstrip("_") or "source", but=name) + ".py"
        self.replace(self._files.keeping_imports(name, self.text))
        self._files.save(name, self.text, base)
        self._files.drop_draft(self.name, self.text)
        self.name, self.base = name, self.text

    def discard(self) -> None:
        """Go back to the saved text. The edits stay in the history."""
        if self.is_unsaved:
            self._files.set_aside(self.name, self.text)
        self._become(self._files.texts().get(self.name))

    def restore(self, text: str) -> None:
        """Save an earlier `text` in place of the present one."""
        if self.is_unsaved:
            self._files.set_aside(self.name, self.text)
        self._files.save(self.name, text, self.base)
        self._become(text)

    def delete(self) -> None:
        self._files.save(self.name, None, self.base)
        self.discard()

    def _become(self, saved: str | None) -> None:
        self._files.drop_draft(self.name, self.text)
        self.base, self.text, self.is_gone = saved, saved or "", saved is None
        self.edition = secrets.token_hex(4)


@dataclass
class Screen:
    """This is one tab's state on the Sources screen, which outlasts a visit to another.

    Attributes:
        all_figures: Whether the Overview shows more than its verdicts.
        notify: Tells the user what an action did.
        defined: What the files defined when they were last loaded.
        line: Where the editor's cursor starts.
        tried: The code that the user last asked to try, and how many times they have asked.
        as_code: Whether a rule is shown as its Python.
        automatic: The thresholds that the builder chose, which it may choose again.
        provisional: Whether it chose them from only the first of the frames to be measured.
        focus: Which condition of the open rule the builder shows, and which of its signals.
        examples_part: Which part of the form of a rule from examples is shown.
        jump: The frame that the player is sent to, and a count of such requests.
        in_view: The frame at which the player last came to rest in a long video.
        dialog: Draws the open dialog.
        started: How many sources were started here. The menu closes with each.
        saves: How often Save was pressed. Each may start a run, even with no change.
        snapshot, snapshot_name: The snapshot that is chosen, and the name typed for a new one.
    """

    project: Project
    view: str
    notify: Callable[[str], None]
    defined: Definitions = field(default_factory=Definitions)
    all_figures: bool = False
    file: OpenFile | None = None
    line: int = 1
    tried: tuple[str, int] | None = None
    as_code: bool = False
    automatic: Thresholds | None = None
    provisional: bool = False
    focus: tuple[int, int] = (0, 0)
    examples_part: str = "Examples"
    recording_name: str = ""
    jump: tuple[int, int] = (0, 0)
    in_view: int = 0
    dialog: Callable[[], None] | None = None
    started: int = 0
    saves: int = 0
    snapshot: str = ""
    snapshot_name: str = ""
    on_part: KeyedJob = field(default_factory=KeyedJob)
    on_recording: KeyedJob = field(default_factory=KeyedJob)
    on_sample: KeyedJob = field(default_factory=KeyedJob)
    searching: KeyedJob = field(default_factory=KeyedJob)
    proposing: KeyedJob = field(default_factory=KeyedJob)
    sample_sizes: Sizes = field(default_factory=dict)

    @property
    def recording(self) -> Recording:
        named = (each for each in self.project.recordings if each.name == self.recording_name)
        labelling = self.project.labelling
        recording = next(named, None) or what_if.example(labelling.dataset(), labelling.untaught)
        self.recording_name = recording.name
        return recording

    def show_frame(self, recording: str, frame: int = 0) -> None:
        self.recording_name, self.jump = recording, (frame, self.jump[1] + 1)
        self.in_view = frame

    def open(self, name: str, line: int = 1, text: str | None = None) -> None:
        """Edit the file with this name, or a new one that reads `text`."""
        self.close()
        self.file = OpenFile(self.project.source_files, name, text)
        self.view, self.line = "Edit", line

    def open_source(self, name: str) -> bool:
        """Edit the file that defines a source. Returns whether there is one."""
        for source in self.project.runner.definitions().sources:
            if source.name == name:
                self.open(source.file, source.line)
                return True
        return False

    def close(self) -> None:
        for keyed in (self.on_part, self.on_recording, self.on_sample, self.searching):
            keyed.stop()
        self.on_part, self.on_recording, self.on_sample = KeyedJob(), KeyedJob(), KeyedJob()
        self.provisional = False
        self.file = self.tried = self.automatic = None
        self.as_code, self.focus, self.examples_part = False, (0, 0), "Examples"


def current_screen(project: Project) -> Screen:
    """Return this tab's state. A new tab starts on unfinished work, if there is any."""
    screen = st.session_state.get("sources_screen")
    if screen is None or screen.project is not project:
        screen = st.session_state["sources_screen"] = Screen(project, "Overview", notifier())
        if drafted := project.source_files.drafted():
            screen.open(drafted[-1])
    return screen


def close_dialog() -> None:
    st.session_state["sources_screen"].dialog = None


def follow(job: Job | None, key: str, *, awaited: bool) -> None:
    """Show a job's progress. `awaited` says that the screen was drawn without its result."""
    if not job_progress(job, key) and awaited and job and job.state == "done":
        st.rerun()
