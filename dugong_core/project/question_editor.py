"""Adding, changing, renaming and removing a project's questions. None of it loses any work."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from dugong_core.errors import DugongError
from dugong_core.project.expert import ExpertStore
from dugong_core.project.prior_editor import PriorEditor
from dugong_core.project.settings import SHARED, ProjectSettings, Questions
from dugong_core.project.source_files import SourceFiles
from dugong_core.project.stores import Stores
from dugong_core.project.training import Training
from dugong_core.sources.rules import TableRule, from_python

_HIGHEST_ID = "highest question id"


class QuestionParts(Protocol):
    """These are the parts of the project that hold one question's work."""

    @property
    def expert(self) -> ExpertStore: ...
    @property
    def source_files(self) -> SourceFiles: ...
    @property
    def prior_editor(self) -> PriorEditor: ...
    @property
    def training(self) -> Training: ...


class QuestionEditor:
    """This edits the list of questions. `parts_of` takes a question's id."""

    def __init__(self, stores: Stores, parts_of: Callable[[int], QuestionParts]) -> None:
        self._stores, self._parts_of = stores, parts_of

    def define(
        self,
        name: str,
        classes: Iterable[str] | None = None,
        *,
        ordered: bool | None = None,
        whole: bool | None = None,
        keep_first: bool = False,
    ) -> int:
        """Add a question, or change the one of this name, or bring it back. Return its id.

        What is None stays as it is. A new question has two classes: the background and its name.
        It takes the place of a first question that has no name and no use, unless `keep_first`.
        """
        name = _tidy(name)
        names = None if classes is None else tuple(each.strip() for each in classes)
        number = self.id_of(name)
        if number is None:
            gives_way = not keep_first and self._first_is_unused()
            return self._add(name, names, bool(ordered), bool(whole), gives_way)
        if names is not None:
            self.name_classes(number, names, question=name)
        self._list_unlisted_files()
        with self._stores.database.write():
            old = self._stores.all_settings[number]
            self._change(
                number,
                question=old.question or name,
                ordered=old.ordered if ordered is None else ordered,
                whole=old.whole if whole is None else whole,
                removed=False,
            )
        return number

    def id_of(self, name: str) -> int | None:
        """Return the id of the question of this name, even a removed one, or None."""
        named = {each.name.casefold(): at for at, each in self._stores.all_settings.items()}
        return named.get(name.strip().casefold())

    def name_classes(self, number: int, classes: Sequence[str], question: str = "") -> None:
        """Give a question these classes. Any change but of names resets the prior.

        With expert labels, imported votes or an end model, classes can only be renamed, or added
        at the end.
        """
        old, parts = self._stores.all_settings[number], self._parts_of(number)
        before, classes = old.classes, tuple(classes)
        moved = [each for each in before if each in classes and _moves(each, before, classes)]
        changes_places = bool(moved) or len(classes) < len(before)
        if changes_places and (work := _work_that_numbers_classes(parts)):
            raise DugongError(
                f"{moved[0]!r} must keep its place, since {work} refer to it by that. "
                "Add new classes at the end."
                if len(classes) >= len(before)
                else f"A class cannot be removed, since {work} refer to it by its place."
            )
        keeps_prior = len(classes) == len(before) and not moved
        new = replace(old, classes=classes, question=old.question or question)
        with self._stores.database.write():
            self._change(
                number,
                classes=classes,
                question=new.question,
                prior=old.prior if keeps_prior else {},
                former_names=self._names_in_sources(old, new.name),
            )
            if changes_places:
                parts.expert.forget_erased_labels()
        if not keeps_prior:
            parts.prior_editor.forget_history()
        parts.source_files.follow_classes(before)

    def rename(self, number: int, name: str) -> None:
        """Give a question another name. Sources that give the old one go on voting for it.

        A finding that was called after the question keeps its name, since sources may return it.
        """
        name, old = _tidy(name), self._stores.all_settings[number]
        self.require_free(name, number)
        former = (*(each for each in old.former_names if each != name), old.name)
        with self._stores.database.write():
            self._change(number, question=name, former_names=tuple(dict.fromkeys(former)))

    def remove(self, number: int) -> None:
        """Take a question out of use. `define` brings it back, with its sources and labels."""
        self._list_unlisted_files()
        with self._stores.database.write():
            self._change(number, removed=True)

    def _add(
        self,
        name: str,
        classes: tuple[str, ...] | None,
        ordered: bool,
        whole: bool,
        gives_way: bool,
    ) -> int:
        stores = self._stores
        self.require_free(name)
        files = self._unlisted_files()
        with stores.database.write():
            questions = _with_files(stores.all_settings, files)
            highest = max(stores.drafts.get(_HIGHEST_ID, 0), *questions)
            number = stores.question_id if gives_way else highest + 1
            first = next(iter(questions.values()))
            questions[number] = ProjectSettings(
                ("background", name) if classes is None else classes,
                question=name,
                question_id=number,
                ordered=ordered,
                whole=whole,
                **{setting: getattr(first, setting) for setting in SHARED},
            )
            stores.save_questions(questions)
            stores.drafts.put(_HIGHEST_ID, max(number, highest))
        if gives_way:
            self._parts_of(number).prior_editor.forget_history()
            self._parts_of(number).expert.forget_erased_labels()
        return number

    def _change(self, number: int, **changes: object) -> None:
        questions = dict(self._stores.all_settings)
        questions[number] = replace(questions[number], **changes)  # type: ignore[arg-type]
        self._stores.save_questions(questions)

    def _first_is_unused(self) -> bool:
        """Say whether the only question was never named, and has nothing that would be lost."""
        stores, parts = self._stores, self._parts_of(self._stores.question_id)
        settings = stores.settings
        if len(stores.all_settings) > 1 or settings.question or settings.prior or settings.truth:
            return False
        runner = parts.source_files.runner
        return not (
            parts.expert.has_labels()
            or parts.training.trained
            or parts.source_files.drafted()
            or runner.definitions().sources
            or runner.all_definitions().errors
        )

    def _unlisted_files(self) -> list[str]:
        """List the files that vote for a lone question only because there is no other."""
        files = self._parts_of(self._stores.question_id).source_files
        if files.owners.default is None:
            return []
        defined = files.runner.all_definitions()
        unnamed = {each.file for each in defined.sources if each.question is None}
        if defined.errors:  # Which sources a broken file holds cannot be told.
            unnamed |= files.all_texts().keys() - {each.file for each in defined.sources}
        return sorted({*unnamed, *files.drafted()} - files.owners.by_file.keys())

    def _list_unlisted_files(self) -> None:
        if len(self._stores.all_settings) > 1 and (files := self._unlisted_files()):
            with self._stores.database.write():
                self._stores.save_questions(_with_files(self._stores.all_settings, files))

    def _names_in_sources(self, old: ProjectSettings, name: str) -> tuple[str, ...]:
        """Return the former names, with the present one if it is about to change and is in use."""
        if name == old.name:
            return old.former_names
        return (*old.former_names, *[old.name] * bool(self._file_that_names(old.name)))

    def require_free(self, name: str, number: int | None = None) -> None:
        """Refuse a name that another question has, or by which sources still know another."""
        name = _tidy(name)
        for other, settings in self._stores.all_settings.items():
            if other == number:
                continue
            if name.casefold() == settings.name.casefold():
                kept = ", which was removed and can be brought back" * settings.removed
                raise DugongError(f"There is already a question “{settings.name}”{kept}.")
            was_called_so = name.casefold() in map(str.casefold, settings.former_names)
            if was_called_so and (file := self._file_that_names(name)):
                raise DugongError(
                    f'{file} still says question="{name}" and means “{settings.name}”. '
                    "Put the new name there first, or choose another name."
                )

    def _file_that_names(self, name: str) -> str | None:
        runner = self._parts_of(self._stores.question_id).source_files.runner
        for source in runner.all_definitions().sources:
            if (source.question or "").strip().casefold() == name.casefold():
                return source.file
        return None


def _tidy(name: str) -> str:
    if not name.strip():
        raise DugongError("Give the question a name, such as “B-lines”.")
    return name.strip()


def _moves(name: str, before: Sequence[str], after: Sequence[str]) -> bool:
    return before.index(name) != after.index(name)


def _work_that_numbers_classes(parts: QuestionParts) -> str:
    """Name what a question has that holds classes by their places, or return "" for nothing."""
    if parts.expert.has_labels():
        return "labels"
    if parts.training.trained:
        return "the end model's answers"
    rules = map(from_python, parts.source_files.texts().values())
    return "imported votes" if any(isinstance(rule, TableRule) for rule in rules) else ""


def _with_files(questions: Questions, files: Sequence[str]) -> Questions:
    """List these files under the first question in use."""
    number, first = next((at, each) for at, each in questions.items() if not each.removed)
    listed = tuple(sorted({*first.source_files, *files}))
    return questions | {number: replace(first, source_files=listed)}
