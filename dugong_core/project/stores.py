"""All that a project keeps on disk. The project's other parts are built on this."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from dugong_core.data import Prior
from dugong_core.project import cache, user
from dugong_core.project.database import Database, Drafts
from dugong_core.project.expert import ExpertStore
from dugong_core.project.recording_store import RecordingStore
from dugong_core.project.settings import (
    FILE_NAME,
    SHARED,
    ProjectSettings,
    Questions,
    SettingsFile,
    raise_format,
    write,
)
from dugong_core.project.split import Split
from dugong_core.recordings import Recording

StrPath = str | os.PathLike[str]


class Stores:
    """The stores are a project's settings, recordings, expert labels, split and drafts.

    They keep nothing that is not on disk or derived from it, and notice changes there, so several
    threads and processes may use one folder. The settings and the expert labels are one question's.

    Args:
        question_id: That question's. By default it is the first.
        sibling: Another question's stores, with which these share all the rest.
    """

    def __init__(
        self, folder: StrPath, question_id: int | None = None, sibling: "Stores | None" = None
    ) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.cache = self.folder / "cache"
        self.sources_folder = self.folder / "sources"
        self._settings = SettingsFile(self.folder, question_id)
        self.id, self.question_id = self.settings.id, self._settings.question_id
        self.database: Database = (
            sibling.database
            if sibling
            else Database(
                self.folder / "project.sqlite", lambda: raise_format(self.folder / FILE_NAME)
            )
        )
        self.drafts = Drafts(self.database)
        self.recording_store: RecordingStore = (
            sibling.recording_store if sibling else RecordingStore(self.database, self.folder)
        )
        self.split: Split = sibling.split if sibling else Split(self.database, self.recording_store)
        self.expert = ExpertStore(self.database, self._settings, self.recording_store, self.split)
        self.readers = self.expert.readers

    @property
    def settings(self) -> ProjectSettings:
        """Return what dugong.toml says now."""
        return self._settings.read()

    @property
    def all_settings(self) -> Questions:
        """Return the settings of every question by id, those of removed questions too."""
        return self._settings.questions()

    @property
    def question_ids(self) -> dict[str, int]:
        """Return the id of each question in use, by name and in order."""
        return {each.name: at for at, each in self.all_settings.items() if not each.removed}

    @property
    def questions(self) -> tuple[str, ...]:
        """Name the project's questions, in order."""
        return tuple(self.question_ids)

    def own_name(self, name: str) -> str:
        """Return a name for a draft, a job or a folder that no other question's has."""
        return f"{name}-{self.question_id}" if self.question_id else name

    @property
    def recordings(self) -> tuple[Recording, ...]:
        """Return the recordings by name. Arrays over all frames follow this order."""
        return self.recording_store.recordings

    def index(self, name: str) -> int:
        """Return where the recording with this name, or this id, stands in `recordings`."""
        return self.recording_store.index(name)

    def recording(self, name: str) -> Recording:
        """Return the recording with this name, or this id."""
        return self.recording_store.recording(name)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def is_trusted(self) -> bool:
        """Say whether it was made on this computer, or the user has agreed to run its sources."""
        return user.is_trusted(self.folder, self.settings.id)

    def trust(self) -> None:
        user.trust(self.folder, self.settings.id)

    def update_settings(self, **changes: Any) -> None:
        """Save new values for the named `ProjectSettings`, and leave the others as they are on
        disk.
        """
        shared = {name: value for name, value in changes.items() if name in SHARED}
        with self.database.write():  # Keeps other processes' updates out.
            questions = {at: replace(each, **shared) for at, each in self.all_settings.items()}
            questions[self.question_id] = replace(self.settings, **changes)
            self.save_questions(questions)

    def save_questions(self, questions: Questions) -> None:
        """Replace `all_settings`. Read them within the same `database.write()`."""
        write(questions, self.folder / FILE_NAME)

    @property
    def prior(self) -> Prior:
        return Prior.from_dict(self.settings.prior)

    def set_prior(self, prior: Prior) -> None:
        self.update_settings(prior=prior.to_dict())

    def trim_cache(self) -> None:
        """Bring the cache down to `ProjectSettings.cache_limit_gb`."""
        cache.trim(self.cache, self.settings.cache_limit_gb * 1e9)
