"""`Project`: the one object that the app and the command line call."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dugong_core.errors import DugongError
from dugong_core.files import write_text
from dugong_core.progress import Progress, silent
from dugong_core.project import cache, user
from dugong_core.project.database import Database
from dugong_core.project.drafts import Drafts
from dugong_core.project.expert import ExpertStore
from dugong_core.project.jobs import Jobs
from dugong_core.project.memo import Memo
from dugong_core.project.settings import FILE_NAME, Settings, raise_format
from dugong_core.project.split import Split
from dugong_core.recordings.recording import Recording

if TYPE_CHECKING:
    from dugong_core.data import Prior, Votes
    from dugong_core.engine.reports import RunState
    from dugong_core.engine.runner import Runner
    from dugong_core.label_model import Labels
    from dugong_core.model import LabelModel
    from dugong_core.project.catalog import AddReport, Catalog
    from dugong_core.project.evaluation import Evaluation
    from dugong_core.project.exchange import Exchange
    from dugong_core.project.labelling import Labelling
    from dugong_core.project.review import Review
    from dugong_core.project.source_files import SourceFiles
    from dugong_core.project.training import Training

StrPath = str | os.PathLike[str]

GITIGNORE = """\
# Everything here but the settings and the sources can hold patient data.
*
!/.gitignore
!/dugong.toml
!/sources/
!/sources/*.py
"""


class Project:
    """A folder with settings, sources, recordings and expert labels.

    It keeps nothing that is not on disk or derived from it, and notices changes there, so
    several threads and processes may use one folder. Its larger parts load when first used.
    """

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.cache = self.folder / "cache"
        self.sources_folder = self.folder / "sources"
        self._settings: Memo[Settings] = Memo()
        self._indices: Memo[Mapping[str, int]] = Memo()
        self._runner: Memo[Runner] = Memo()
        self.id = self.settings.id
        self.database = Database(
            self.folder / "project.sqlite", lambda: raise_format(self.folder / FILE_NAME)
        )
        self.drafts = Drafts(self.database)
        self.expert = ExpertStore(self)
        self.split = Split(self)
        self.jobs = Jobs()

    @classmethod
    def open(cls, folder: StrPath) -> "Project":
        return cls(folder)

    @classmethod
    def create(
        cls, folder: StrPath, classes: Iterable[str] = Settings.classes, **settings: Any
    ) -> "Project":
        """Start a project in `folder`, with any other `Settings` given by keyword."""
        path = Path(folder).expanduser().resolve()
        if cls.exists(path):
            raise DugongError(f"{path} is already a project. Open it, or choose another folder.")
        chosen = Settings(classes=tuple(name.strip() for name in classes), **settings)
        (path / "sources").mkdir(parents=True, exist_ok=True)
        ignore = path / ".gitignore"
        earlier = ignore.read_text(encoding="utf-8") + "\n" if ignore.exists() else ""
        write_text(ignore, earlier + GITIGNORE)
        # Sources that were in the folder already were not written here, so the app must ask.
        if not any((path / "sources").iterdir()):
            user.trust(path, chosen.id)
        chosen.write(path / FILE_NAME)
        return cls(path)

    @staticmethod
    def exists(folder: StrPath) -> bool:
        return (Path(folder).expanduser() / FILE_NAME).is_file()

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def is_trusted(self) -> bool:
        """Whether it was made on this computer, or the user has agreed to run its sources."""
        return user.is_trusted(self.folder, self.settings.id)

    def trust(self) -> None:
        user.trust(self.folder, self.settings.id)

    @property
    def settings(self) -> Settings:
        path = self.folder / FILE_NAME
        try:
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        except (FileNotFoundError, NotADirectoryError):
            raise DugongError(
                f"{self.folder} is not a Dugong project: it has no {FILE_NAME}. "
                "Check the path, or create a project there first."
            ) from None
        return self._settings.get(text, lambda: Settings.parse(text, path))

    def update_settings(self, **changes: Any) -> None:
        """Save new values for the named `Settings`, and leave the others as they are on disk."""
        with self.database.write():  # Keeps other processes' updates out.
            replace(self.settings, **changes).write(self.folder / FILE_NAME)

    def name_classes(self, classes: Iterable[str]) -> None:
        """Rename the classes in order, or add some at the end, which resets the prior."""
        names, before = tuple(name.strip() for name in classes), self.settings.classes
        if len(names) < len(before):
            raise DugongError("A class cannot be removed, since labels refer to it by its place.")
        for name in before:
            if name in names and names.index(name) != before.index(name):
                raise DugongError(
                    f"{name!r} must keep its place, since labels refer to it by that. "
                    "Add new classes at the end."
                )
        if len(names) == len(before):
            self.update_settings(classes=names)
        else:
            self.update_settings(classes=names, prior={})
            self.review.prior.forget_history()
        self.source_files.follow_classes(before)

    @property
    def prior(self) -> "Prior":
        from dugong_core.data import Prior

        return Prior.from_dict(self.settings.prior)

    def set_prior(self, prior: "Prior") -> None:
        self.update_settings(prior=prior.to_dict())

    @property
    def recordings(self) -> tuple[Recording, ...]:
        """By name. Arrays over all frames lay the recordings end to end in this order."""
        return self.catalog.recordings

    def index(self, name: str) -> int:
        """Where the recording with this name, or this id, stands in `recordings`."""
        recordings = self.recordings
        indices = self._indices.get(
            recordings,
            lambda: {key: i for i, each in enumerate(recordings) for key in (each.id, each.name)},
        )
        if name not in indices:
            raise DugongError(f"This project has no recording named {name!r}.")
        return indices[name]

    def recording(self, name: str) -> Recording:
        return self.recordings[self.index(name)]

    def add(self, paths: StrPath | Iterable[StrPath], **options: Any) -> "AddReport":
        """Add files or folders, which stay where they are. See `Catalog.add`."""
        several = [paths] if isinstance(paths, str | os.PathLike) else paths
        return self.catalog.add([Path(path) for path in several], **options)

    def source_names(self) -> tuple[str, ...]:
        """The sources that are switched on."""
        disabled, sources = self.settings.disabled, self.runner.definitions().sources
        return tuple(source.name for source in sources if source.name not in disabled)

    def run_state(self) -> "RunState":
        """What is still to be run, and what has failed."""
        return self.runner.state(self.recordings, self.source_names())

    def run(
        self,
        *,
        progress: Progress = silent,
        scheduler: str | None = None,
        skip_failed: bool = False,
    ) -> "RunState":
        """Bring the votes up to date with the sources and the recordings' files.

        A source that fails is an error, unless `skip_failed`: then it is left out everywhere.
        """
        if not self.recordings:
            raise DugongError(f"{self.folder} has no recordings yet. Add some first.")
        self.trim_cache()
        if len(self.settings.classes) > 2:  # A finding may have been added in dugong.toml.
            self.source_files.follow_classes()
        self.catalog.refresh(progress)
        state = self.runner.run(
            self.recordings, self.source_names(), progress=progress, scheduler=scheduler
        )
        failures = (*self.runner.definitions().errors, *state.failures)
        if failures and not skip_failed:
            raise DugongError(f"{failures[0]} Fix it, or use --skip-failed to go on without it.")
        return state

    def votes(self) -> "Votes":
        """Of the sources that have been `run` on every recording without a failure."""
        return self.labelling.votes()

    def model(self, prior: "Prior | None" = None) -> "LabelModel":
        """The label model, fitted without the test patients, with the saved prior or `prior`."""
        return self.labelling.model(prior)

    def labels(
        self,
        indices: Sequence[int] | None = None,
        *,
        prior: "Prior | None" = None,
        clamp: bool = True,
    ) -> "Labels":
        """Labels for the `recordings` at `indices`, or for all.

        Expert labels overrule the model on their frames. To score it, pass `clamp=False`.
        """
        return self.labelling.labels(indices, prior, clamp)

    def trim_cache(self) -> None:
        """Bring the cache down to `Settings.cache_limit_gb`."""
        cache.trim(self.cache, self.settings.cache_limit_gb * 1e9)

    @property
    def runner(self) -> "Runner":
        from dugong_core.engine.runner import Runner

        classes = self.settings.classes
        return self._runner.get(classes, lambda: Runner(self.sources_folder, self.cache, classes))

    @cached_property
    def catalog(self) -> "Catalog":
        from dugong_core.project.catalog import Catalog

        return Catalog(self)

    @cached_property
    def source_files(self) -> "SourceFiles":
        from dugong_core.project.source_files import SourceFiles

        return SourceFiles(self)

    @cached_property
    def labelling(self) -> "Labelling":
        from dugong_core.project.labelling import Labelling

        return Labelling(self)

    @cached_property
    def review(self) -> "Review":
        from dugong_core.project.review import Review

        return Review(self)

    @cached_property
    def evaluation(self) -> "Evaluation":
        from dugong_core.project.evaluation import Evaluation

        return Evaluation(self)

    @cached_property
    def training(self) -> "Training":
        from dugong_core.project.training import Training

        return Training(self)

    @cached_property
    def exchange(self) -> "Exchange":
        from dugong_core.project.exchange import Exchange

        return Exchange(self)
