"""`Project`: the one object that the app and the command line call."""

import os
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dugong_core.errors import DugongError
from dugong_core.files import write_text
from dugong_core.progress import Progress, silent
from dugong_core.project import user
from dugong_core.project.jobs import Jobs
from dugong_core.project.settings import FILE_NAME, ProjectSettings, write
from dugong_core.project.stores import Stores, StrPath

if TYPE_CHECKING:
    from dugong_core.data import Dataset, Labels, Prior, Question, Votes
    from dugong_core.data.features import Features
    from dugong_core.engine.reports import RunState
    from dugong_core.engine.runner import Runner
    from dugong_core.model import LabelModel
    from dugong_core.project.agreement import ReaderAgreement
    from dugong_core.project.catalog import AddReport, Catalog
    from dugong_core.project.end_model_review import EndModelReview
    from dugong_core.project.evaluation import Evaluation
    from dugong_core.project.exchange import Exchange
    from dugong_core.project.grid import Grid
    from dugong_core.project.importing import Importing
    from dugong_core.project.labelling import Labelling
    from dugong_core.project.measuring import Measuring
    from dugong_core.project.prior_editor import PriorEditor
    from dugong_core.project.question_editor import QuestionEditor
    from dugong_core.project.reporting import Reporting
    from dugong_core.project.review import Review
    from dugong_core.project.snapshots import Snapshots
    from dugong_core.project.source_files import SourceFiles
    from dugong_core.project.training import Training

GITIGNORE = """\
# Everything here but the settings and the sources can hold patient data.
*
!/.gitignore
!/dugong.toml
!/sources/
!/sources/*.py
"""


class Project(Stores):
    """A project is a folder's stores, with the steps that work on them, for one question.

    Each step is a part that is handed what it needs, and knows nothing of this class. The parts
    load when they are first used, so that a command starts quickly.
    """

    def __init__(
        self, folder: StrPath, question_id: int | None = None, sibling: "Project | None" = None
    ) -> None:
        super().__init__(folder, question_id, sibling)
        self.jobs: Jobs = Jobs(sibling.jobs if sibling else None)
        self._opened: Project = sibling._opened if sibling else self
        self._siblings, self._siblings_lock = {self.question_id: self}, threading.Lock()

    @classmethod
    def open(cls, folder: StrPath) -> "Project":
        return cls(folder)

    @classmethod
    def create(
        cls, folder: StrPath, classes: Iterable[str] = ProjectSettings.classes, **settings: Any
    ) -> "Project":
        """Start a project in `folder`, with any other `ProjectSettings` given by keyword."""
        path = Path(folder).expanduser().resolve()
        if cls.exists(path):
            raise DugongError(f"{path} is already a project. Open it, or choose another folder.")
        chosen = ProjectSettings(classes=tuple(name.strip() for name in classes), **settings)
        (path / "sources").mkdir(parents=True, exist_ok=True)
        ignore = path / ".gitignore"
        earlier = ignore.read_text(encoding="utf-8") + "\n" if ignore.exists() else ""
        write_text(ignore, earlier + GITIGNORE)
        # Sources that were in the folder already were not written here, so the app must ask.
        if not any((path / "sources").iterdir()):
            user.trust(path, chosen.id)
        write({chosen.question_id: chosen}, path / FILE_NAME)
        return cls(path)

    @staticmethod
    def exists(folder: StrPath) -> bool:
        return (Path(folder).expanduser() / FILE_NAME).is_file()

    @property
    def question(self) -> "Question":
        """Return the question that this object is for."""
        return self.source_files.question()

    @property
    def is_started(self) -> bool:
        """Say whether the question has anything to label by: a source, or an expert label."""
        return bool(self.source_names() or self.expert.marks)

    def for_question(self, name: str) -> "Project":
        """Return the same project, seen for the question of this name."""
        ids = {each.casefold(): number for each, number in self.question_ids.items()}
        if (number := ids.get(name.strip().casefold())) is None:
            known = ", ".join(f"“{each}”" for each in self.questions)
            raise DugongError(f"The project has no question “{name}”. It has {known}.")
        return self.for_question_id(number)

    def for_question_id(self, question_id: int) -> "Project":
        """Return the same project, seen for the question with this id. It is made only once."""
        opened = self._opened
        with opened._siblings_lock:
            if question_id not in opened._siblings:
                opened._siblings[question_id] = Project(self.folder, question_id, opened)
            return opened._siblings[question_id]

    def each_question(self) -> list["Project"]:
        """Return the project as seen for each of its questions, in order."""
        return [self.for_question_id(number) for number in self.question_ids.values()]

    def define_question(
        self, name: str, classes: Iterable[str] | None = None, **options: Any
    ) -> "Project":
        """Add or change a question, and return the project as seen for it.

        For the options, such as `ordered` and `whole`, see `QuestionEditor.define`.
        """
        return self.for_question_id(self.question_editor.define(name, classes, **options))

    def name_classes(self, classes: Iterable[str]) -> None:
        """Rename the classes in order, or add some at the end, which resets the prior."""
        self.question_editor.name_classes(self.question_id, [name.strip() for name in classes])

    def add(self, paths: StrPath | Iterable[StrPath], **options: Any) -> "AddReport":
        """Add files or folders, which stay where they are. See `Catalog.add`."""
        several = [paths] if isinstance(paths, str | os.PathLike) else paths
        return self.catalog.add([Path(path) for path in several], **options)

    def source_names(self) -> tuple[str, ...]:
        """Name the sources that are switched on."""
        return self.source_files.source_names()

    def run_state(self) -> "RunState":
        """Say what is still to be run or measured, and what has failed."""
        return self.measuring.run_state()

    def run(
        self,
        *,
        progress: Progress = silent,
        scheduler: str | None = None,
        skip_failed: bool = False,
        questions: Sequence["Project"] = (),
    ) -> "RunState":
        """Bring the votes and features up to date with the sources and the recordings' files.

        A source that fails is an error, unless `skip_failed`: then it is left out everywhere.
        All questions' sources run in one pass, though only this one's failures count. Given
        `questions`, from `each_question`, just those run beside it, and their failures count too.
        """
        if not self.recordings:
            raise DugongError(f"{self.folder} has no recordings yet. Add some first.")
        self.trim_cache()
        others = [each for each in questions or self.each_question() if each is not self]
        for each in (self, *others):
            if len(each.settings.classes) > 2:  # A finding may have been added in dugong.toml.
                each.source_files.follow_classes()
        self.catalog.refresh(progress)
        self.measuring.run_sources(progress, scheduler, [o.source_files for o in others])
        failures = [f for each in (self, *questions) for f in each.source_files.failures()]
        if failures and not skip_failed:
            raise DugongError(f"{failures[0]} Fix it, or use --skip-failed to go on without it.")
        self.measuring.measure(progress, scheduler)
        return self.run_state()

    def features(self) -> "Features":
        """Return what `run` has measured. It is the same object until `measuring.key` changes."""
        return self.measuring.features()

    def votes(self) -> "Votes":
        """Return the votes of the sources that ran on every recording without failing."""
        return self.labelling.votes()

    def dataset(self) -> "Dataset":
        """Return the recordings with their votes, expert labels and split, as one value."""
        return self.labelling.dataset()

    def model(self, prior: "Prior | None" = None) -> "LabelModel":
        """Return the label model, fitted without the test patients, with the saved prior or
        `prior`.
        """
        return self.labelling.model(prior)

    def labels(
        self,
        indices: Sequence[int] | None = None,
        *,
        prior: "Prior | None" = None,
        clamp: bool = True,
    ) -> "Labels":
        """Label the `recordings` at `indices`, or all.

        Expert labels overrule the model on their frames. To score it, pass `clamp=False`.
        """
        return self.labelling.labels(indices, prior, clamp)

    @property
    def runner(self) -> "Runner":
        return self.source_files.runner

    @cached_property
    def catalog(self) -> "Catalog":
        from dugong_core.project.catalog import Catalog

        return Catalog(self)

    @cached_property
    def source_files(self) -> "SourceFiles":
        from dugong_core.project.source_files import SourceFiles

        return SourceFiles(self, None if self._opened is self else self._opened.source_files)

    @cached_property
    def question_editor(self) -> "QuestionEditor":
        from dugong_core.project.question_editor import QuestionEditor

        return QuestionEditor(self, self.for_question_id)

    @cached_property
    def measuring(self) -> "Measuring":
        from dugong_core.project.measuring import Measuring

        sibling = None if self._opened is self else self._opened.measuring
        return Measuring(self, self.source_files, sibling)

    @cached_property
    def labelling(self) -> "Labelling":
        from dugong_core.project.labelling import Labelling

        return Labelling(self, self.source_files, self.measuring)

    @cached_property
    def prior_editor(self) -> "PriorEditor":
        from dugong_core.project.prior_editor import PriorEditor

        return PriorEditor(self, self.labelling)

    @cached_property
    def snapshots(self) -> "Snapshots":
        from dugong_core.project.snapshots import Snapshots

        return Snapshots(self, self.source_files, self.labelling)

    @cached_property
    def review(self) -> "Review":
        from dugong_core.project.review import Review

        return Review(self, self.labelling)

    @cached_property
    def grid(self) -> "Grid":
        from dugong_core.project.grid import Grid

        return Grid(self, self.labelling, self.review)

    @cached_property
    def evaluation(self) -> "Evaluation":
        from dugong_core.project.evaluation import Evaluation

        return Evaluation(
            self, self.labelling, self.training, self.importing, self.measuring.examples
        )

    @cached_property
    def reporting(self) -> "Reporting":
        from dugong_core.project.reporting import Reporting

        parts = self.catalog, self.source_files, self.labelling, self.training, self.evaluation
        return Reporting(self, *parts, self.agreement)

    @cached_property
    def agreement(self) -> "ReaderAgreement":
        from dugong_core.project.agreement import ReaderAgreement

        return ReaderAgreement(self, self.labelling, self.evaluation)

    @cached_property
    def training(self) -> "Training":
        from dugong_core.project.training import Training

        return Training(self, self.labelling)

    @cached_property
    def end_model_review(self) -> "EndModelReview":
        from dugong_core.project.end_model_review import EndModelReview

        return EndModelReview(self, self.labelling, self.training, self.jobs)

    @cached_property
    def exchange(self) -> "Exchange":
        from dugong_core.project.exchange import Exchange

        return Exchange(self, self.source_files, self.labelling)

    @cached_property
    def importing(self) -> "Importing":
        from dugong_core.project.importing import Importing

        return Importing(self, self.source_files)
