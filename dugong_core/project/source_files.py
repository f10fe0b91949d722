"""The files in sources/, which the app, its other tabs and outside editors all may write."""

import hashlib
import itertools
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dugong_core.authoring.editor import source_names
from dugong_core.authoring.rule_failures import in_plain_words
from dugong_core.data import Prior, Question
from dugong_core.engine.owners import Owners, named_questions
from dugong_core.engine.reports import Failure, RunState
from dugong_core.engine.runner import Runner
from dugong_core.errors import DugongError
from dugong_core.files import write_text
from dugong_core.project.memo import Memo
from dugong_core.project.settings import Questions
from dugong_core.project.source_history import History
from dugong_core.project.stores import Stores
from dugong_core.sources.rules import Measure, SignalRule, TableRule, from_python, to_python
from dugong_core.sources.rules.writing import identifier

VOTE_TABLES = "vote_tables"
_DRAFT = "sources/"
# A file with one of these names would hide a library from sources, or is refused by Windows.
_RESERVED = {
    *sys.stdlib_module_names,
    *("dugong_core", "numpy", "scipy", "pandas", "cv2", "torch", "av"),
    *("con", "prn", "aux", "nul", *(f"{port}{n}" for port in ("com", "lpt") for n in range(10))),
}


def _owners_of(questions: Questions) -> Owners:
    in_use = {number: each.name for number, each in questions.items() if not each.removed}
    former = {name.casefold(): at for at, each in questions.items() for name in each.former_names}
    return Owners(
        tuple(in_use.values()),
        former | {each.name.casefold(): at for at, each in questions.items()},
        {file: at for at, each in questions.items() for file in each.source_files},
        next(iter(in_use)) if len(in_use) == 1 else None,
    )


class ConflictError(DugongError):
    """A file is no longer as it was when the user began to change it."""


class UnsavedDraft(NamedTuple):
    """This is a draft, and the saved text that it grew from, which is None for a new file."""

    text: str
    base: str | None


class SourceFiles:
    """This reads, writes and runs one question's files in sources/.

    What it replaces stays in `history`. `sibling` is another question's, whose engine it shares.
    """

    def __init__(self, stores: Stores, sibling: "SourceFiles | None" = None) -> None:
        self._stores = stores
        self.history = History(stores.database, self._is_own)
        self._engine: Memo[Runner] = sibling._engine if sibling else Memo()
        self._runner: Memo[Runner] = Memo()
        self._owners: Memo[Owners] = Memo()

    @property
    def runner(self) -> Runner:
        stores, classes, owners = self._stores, self._stores.settings.classes, self.owners

        def make() -> Runner:
            engine = self._engine.get(
                None, partial(Runner, stores.sources_folder, stores.cache, classes)
            )
            return engine.for_question(stores.question_id, classes, owners)

        return self._runner.get((classes, owners), make)

    @property
    def owners(self) -> Owners:
        """Return what tells each source's question."""
        questions = self._stores.all_settings
        return self._owners.get(questions, partial(_owners_of, questions))

    def source_names(self) -> tuple[str, ...]:
        """Name the sources that are switched on."""
        disabled, sources = self._stores.settings.disabled, self.runner.definitions().sources
        return tuple(source.name for source in sources if source.name not in disabled)

    def question(self, prior: Prior | None = None) -> Question:
        """Return the question, with the saved prior or else `prior`."""
        settings = self._stores.settings
        return Question(
            settings.classes,
            Prior.from_dict(settings.prior) if prior is None else prior,
            self.source_names(),
            settings.dependencies,
            settings.estimator,
            settings.share_parameters,
            settings.name,
            settings.ordered,
            settings.whole,
        )

    def run_state(self) -> RunState:
        """Say what is still to be run, and what has failed."""
        return self.runner.state(self._stores.recordings, self.source_names())

    def failures(self) -> tuple[Failure, ...]:
        """Return why files could not be loaded, and why sources gave no votes."""
        found = (*self.runner.definitions().errors, *self.run_state().failures)
        return in_plain_words(found, self._read()) if found else ()

    def switch(self, name: str, on: bool) -> None:
        """Give a source its say in the labels, or take it away."""
        disabled = set(self._stores.settings.disabled) - {name}
        self._stores.update_settings(disabled=tuple(sorted(disabled if on else {*disabled, name})))

    def declare(self, first: str, second: str, dependent: bool) -> None:
        """Say that two sources err together, or take that back."""
        pairs = [p for p in self._stores.settings.dependencies if set(p) != {first, second}]
        self._stores.update_settings(dependencies=(*pairs, *[(first, second)] * dependent))

    def own_measures(self) -> list[Measure]:
        """List the project's signals that a rule in another file can import."""
        texts = self.all_texts()
        return [
            Measure(each.name, module=module)
            for each in self.runner.definitions().signals
            if f"\ndef {each.name}(" in texts.get(each.file, "")
            and (module := each.file.removesuffix(".py")).isidentifier()
        ]

    def texts(self) -> dict[str, str]:
        """Return the text of each of this question's files, and of those that are no question's."""
        return {name: text for name, text in self.all_texts().items() if self._is_own(name, text)}

    def questions_of(self, name: str, text: str) -> set[int]:
        """Return the ids of the questions that a file may vote for. Nothing in it is run."""
        return self.owners.of_file(name, named_questions(text))

    def all_texts(self) -> dict[str, str]:
        """Return each file's text by name.

        An edit that was made outside enters the history here.
        """
        texts = self._read()
        if texts != self.history.known():
            with self._stores.database.write() as db:
                texts = self._read()
                self.history.catch_up(db, texts)
        return texts

    def save(self, name: str, text: str | None, base: str | None) -> None:
        """Write a file, or delete it if `text` is None, provided that it still reads `base`."""
        self.change({name: text}, {name: base})

    def change(self, texts: Mapping[str, str | None], bases: Mapping[str, str | None]) -> None:
        """Save several files, or none if any has changed since its text was `bases[name]`."""
        paths = {name: self._path(name) for name in texts}
        with self._stores.database.write() as db:
            current = self._read()
            for name, text in texts.items():
                if current.get(name) not in (bases.get(name), text):
                    raise ConflictError(
                        f"{name} was changed elsewhere after you opened it. Nothing was "
                        "overwritten. Compare the two, and choose which to keep."
                    )
            self.history.catch_up(db, current)
            listed, saved = self.owners.by_file, {n: t for n, t in texts.items() if t is not None}
            ownerless = {n for n, text in saved.items() if n not in listed and source_names(text)}
            self._claim(sorted(ownerless | (saved.keys() - current.keys())))
            for name, text in texts.items():
                if text == current.get(name):
                    continue
                if text is None:
                    paths[name].unlink()
                    self.history.record(db, name, current[name], "deleted")
                else:
                    write_text(paths[name], text)
                    self.history.record(db, name, text, "saved")
        for name, text in texts.items():
            before, after = source_names(current.get(name, "")), source_names(text or "")
            if len(before - after) == len(after - before) == 1:
                self._follow_name(*(before - after), *(after - before))

    def keeping_imports(self, name: str, text: str) -> str:
        """Return `text`, in which a renamed rule keeps the names by which other files import it."""
        texts = self._read()
        saved, rule = from_python(texts.pop(name, "")), from_python(text)
        if not (isinstance(saved, SignalRule) and isinstance(rule, SignalRule)):
            return text
        drafts = [draft.text for other in self._all_drafted() if (draft := self.draft(other))]
        imports = re.compile(rf"^\s*(from|import)\b.*\b{re.escape(name[:-3])}\b", re.MULTILINE)
        if rule.signal_name == saved.signal_name or not any(
            map(imports.search, [*texts.values(), *drafts])
        ):
            return text
        return to_python(replace(rule, former_name=saved.former_name or saved.name))

    def follow_classes(self, before: Sequence[str] = ()) -> None:
        """Keep each rule voting for its finding, when classes that were `before` are renamed.

        A rule from when there was one finding names none, and is given the first.
        """
        classes = self._stores.settings.classes
        renamed = {
            old: new for old, new in zip(before, classes, strict=False) if old not in classes
        }
        renamed[""] = classes[1] if len(classes) > 2 else ""

        def followed(text: str) -> str:
            rule = from_python(text)
            if rule is None or isinstance(rule, TableRule):
                return text
            finding = renamed.get(rule.finding, rule.finding)
            return text if finding == rule.finding else to_python(replace(rule, finding=finding))

        own = {self._stores.question_id}
        texts = {n: text for n, text in self._read().items() if self.questions_of(n, text) == own}
        if changed := {n: new for n, text in texts.items() if (new := followed(text)) != text}:
            self.change(changed, texts)
        for name in self.drafted():
            if (draft := self.draft(name)) and (text := followed(draft.text)) != draft.text:
                self.keep_draft(
                    name, UnsavedDraft(text, draft.base and followed(draft.base)), draft.text
                )

    def free_name(self, wanted: str, but: str = "") -> str:
        """Return `wanted`, numbered if a source, or a file or draft other than `but`, has it."""
        files = {*self._read(), *self._all_drafted()} - {but}
        defined = self.runner.all_definitions()
        taken = {file.casefold().removesuffix(".py") for file in files} | _RESERVED
        taken |= {source.name.casefold() for source in defined.sources}
        taken |= {signal.name.casefold() for signal in defined.signals}
        names = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2)))
        return next(name for name in names if name.casefold() not in taken)

    def drafted(self) -> list[str]:
        """List this question's files that have a draft."""
        drafts = {name: self.draft(name) for name in self._all_drafted()}
        return [
            name
            for name, draft in drafts.items()
            if draft and self._is_own(name, draft.base or draft.text)
        ]

    def _all_drafted(self) -> list[str]:
        with self._stores.database.read() as db:
            rows = db.execute("SELECT name FROM drafts WHERE name LIKE ?", (f"{_DRAFT}%",))
            return [name.removeprefix(_DRAFT) for (name,) in rows]

    def draft(self, name: str) -> UnsavedDraft | None:
        kept = self._stores.drafts.get(_DRAFT + name)
        return UnsavedDraft(*kept) if kept else None

    def keep_draft(self, name: str, draft: UnsavedDraft, previous: str | None) -> None:
        """Replace the caller's `previous` draft. Another tab's draft moves to the history."""
        kept = self.draft(name)
        if kept and kept.text not in (previous, draft.text):
            self.set_aside(name, kept.text)
        self._stores.drafts.put(_DRAFT + name, draft)
        if kept is None and draft.base is None:
            self._claim([name])

    def drop_draft(self, name: str, text: str) -> None:
        """Forget the draft if it reads `text`. If not, it is another tab's."""
        kept = self.draft(name)
        if kept and kept.text == text:
            self._stores.drafts.discard(_DRAFT + name)
            self._claim([])

    def set_aside(self, name: str, text: str) -> None:
        """Put text that was never saved in the history."""
        with self._stores.database.write() as db:
            self.history.record(db, name, text, "draft")

    def _is_own(self, name: str, text: str) -> bool:
        questions = self.questions_of(name, text)
        return not questions or self._stores.question_id in questions

    def _claim(self, files: Sequence[str]) -> None:
        """List new files under this question, so that their sources need not name it.

        Those that were only ever a draft's name are taken off the lists.
        """
        stores = self._stores
        if len(stores.all_settings) == 1:
            return
        with stores.database.write():
            known = {*self._read(), *self._all_drafted(), *self.history.files()} - set(files)
            listed = {}
            for number, each in stores.all_settings.items():
                new = files if number == stores.question_id else ()
                kept = known.intersection(each.source_files)
                listed[number] = replace(each, source_files=tuple(sorted({*kept, *new})))
            if listed != stores.all_settings:
                stores.save_questions(listed)

    def _follow_name(self, old: str, new: str) -> None:
        """Carry a renamed source's switch and its dependencies over to the new name."""
        settings = self._stores.settings

        def renamed(names: Sequence[str]) -> tuple[str, ...]:
            return tuple(new if name == old else name for name in names)

        disabled, pairs = renamed(settings.disabled), tuple(map(renamed, settings.dependencies))
        if (disabled, pairs) != (settings.disabled, settings.dependencies):
            pairs = tuple(pair for pair in pairs if pair != (new, new))
            self._stores.update_settings(disabled=disabled, dependencies=pairs)

    def add_vote_table(
        self, name: str, votes: str, whole_recording: bool, rest_votes_no: bool
    ) -> str:
        """Store votes as a `VoteTable` reads them, and save a rule that repeats them.

        Return the source's name, which is `name` unless that was taken.
        """
        file = f"{VOTE_TABLES}/{hashlib.sha256(votes.encode()).hexdigest()[:16]}.json"
        write_text(self._stores.folder / file, votes)
        stem = self.free_name(identifier(name))
        if any(source.name == name for source in self.runner.definitions().sources):
            name = stem
        self.save(
            f"{stem}.py", to_python(TableRule(name, file, whole_recording, rest_votes_no)), None
        )
        return name

    def _read(self) -> dict[str, str]:
        texts = {}
        for path in sorted(self._stores.sources_folder.glob("[!.]*.py")):
            # Editors save by renaming, so a file that was just listed may be gone.
            with suppress(FileNotFoundError):
                texts[path.name] = path.read_text(encoding="utf-8-sig", errors="replace")
        return texts

    def _path(self, name: str) -> Path:
        if not re.fullmatch(r"[^./\\:\0][^/\\:\0]*\.py", name):
            raise DugongError(f"{name!r} cannot name a file of sources. Use one such as valve.py.")
        return self._stores.sources_folder / name
