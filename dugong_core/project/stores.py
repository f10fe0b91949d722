"""All that a project keeps on disk. The project's other parts are built on this."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from dugong_core.data import Prior
from dugong_core.project import cache, user
from dugong_core.project.database import Database, Drafts
from dugong_core.project.expert import ExpertStore, Split
from dugong_core.project.recording_store import RecordingStore
from dugong_core.project.settings import FILE_NAME, ProjectSettings, SettingsFile, raise_format
from dugong_core.recordings import Recording

StrPath = str | os.PathLike[str]


class Stores:
    """The stores are a project's settings, recordings, expert labels, split and drafts.

    They keep nothing that is not on disk or derived from it, and notice changes there, so several
    threads and processes may use one folder.
    """

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.cache = self.folder / "cache"
        self.sources_folder = self.folder / "sources"
        self._settings = SettingsFile(self.folder)
        self.id = self.settings.id
        self.database = Database(
            self.folder / "project.sqlite", lambda: raise_format(self.folder / FILE_NAME)
        )
        self.drafts = Drafts(self.database)
        self.recording_store = RecordingStore(self.database, self.folder)
        self.split = Split(self.database, self.recording_store)
        self.expert = ExpertStore(self.database, self._settings, self.recording_store, self.split)

    @property
    def settings(self) -> ProjectSettings:
        """Return what dugong.toml says now."""
        return self._settings.read()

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
        with self.database.write():  # Keeps other processes' updates out.
            replace(self.settings, **changes).write(self.folder / FILE_NAME)

    @property
    def prior(self) -> Prior:
        return Prior.from_dict(self.settings.prior)

    def set_prior(self, prior: Prior) -> None:
        self.update_settings(prior=prior.to_dict())

    def trim_cache(self) -> None:
        """Bring the cache down to `ProjectSettings.cache_limit_gb`."""
        cache.trim(self.cache, self.settings.cache_limit_gb * 1e9)
