"""One file of sources, as one browser tab has it open."""

import secrets

from dugong_core.project.source_files import SourceFiles, UnsavedDraft
from dugong_core.sources.rules.templates import first_source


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
