"""Files of labels or votes, brought into a project."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from dugong_core.cells import loose
from dugong_core.errors import DugongError
from dugong_core.exchange.exports import codes
from dugong_core.exchange.imports import ImportOptions
from dugong_core.exchange.imports.intervals import LABEL_COLUMNS
from dugong_core.exchange.imports.matching import RecordingNames
from dugong_core.exchange.imports.plan import ImportPlan, Unmatched, plan_import
from dugong_core.exchange.imports.reader_plan import (
    ReaderPlan,
    contradicts,
    plan_over_marks,
    plan_under_marks,
)
from dugong_core.exchange.imports.votes import VotePlan, plan_votes, read_votes
from dugong_core.progress import Progress, silent
from dugong_core.project.catalog import roles
from dugong_core.project.code_keys import CodeKeys
from dugong_core.project.model_votes import plan_model_votes
from dugong_core.project.readers import FIRST_READER
from dugong_core.project.source_files import SourceFiles
from dugong_core.project.stores import Stores, StrPath
from dugong_core.tables import Table

_IMPORT = ImportOptions()
_LAST_IMPORT = "step of the last import"


class Importing:
    """An import is planned first, so that the user sees what it would do, and then applied."""

    def __init__(self, stores: Stores, source_files: SourceFiles) -> None:
        self._stores, self._source_files, self._keys = stores, source_files, CodeKeys(stores)

    def names(self, key: StrPath | None = None) -> RecordingNames:
        """Return a matcher for the recordings' names, which also knows our codes and `key`'s."""
        if key and not Path(key).is_file():
            raise DugongError(f"There is no file {key}. Check its name.")
        theirs = codes.read_key(Path(key)) if key else {}
        return RecordingNames(self._stores.recordings, self._keys.names() | theirs)

    def plan_import(self, paths: Sequence[StrPath], options: ImportOptions = _IMPORT) -> ImportPlan:
        """Say what importing these files as expert labels would set. Nothing is changed.

        Another project's key to its codes may be among them.
        """
        keys = [path for path in map(Path, paths) if path.name == self._keys.path.name]
        files = [path for path in map(Path, paths) if path not in keys] or keys
        key = options.key or next(iter(keys), None)
        settings = self._stores.settings
        options = replace(options, question=settings.name, own_columns=self._own_columns())
        plan = plan_import(files, self.names(key), settings.classes, options)
        if not plan.readers and not key:
            _require_no_codes(plan.unmatched)
        return plan

    def import_expert(
        self, paths: Sequence[StrPath], options: ImportOptions = _IMPORT, *, overwrite: bool = False
    ) -> ImportPlan:
        """Import expert labels, as one step of `undo`. See `apply`."""
        plan = self.plan_import(paths, options)
        self.apply(plan, overwrite=overwrite)
        return plan

    def apply(
        self, plan: ImportPlan, *, overwrite: bool = False, unnamed: int = FIRST_READER
    ) -> int | None:
        """Add each reader's labels to their own, which stay as they are unless `overwrite`.

        Returns the number of the step, for `undo`, or None if nothing changed. If the labels are
        also a column of metadata, that is hidden from sources, and the plan's notes then say so.

        Args:
            unnamed: The reader of the labels that name nobody.
        """
        if not plan.readers:
            reasons = [*plan.disputed, *plan.unmatched, "The file holds no labels"]
            raise DugongError(f"Nothing was imported. {reasons[0]}.")
        change = plan_over_marks if overwrite else plan_under_marks
        stores, recording = self._stores, self._stores.recording
        plan.notes += self._hide_label_columns(plan)
        with stores.expert.one_step() as step:
            for reader, own in plan.readers.items():
                changes = {n: partial(change, own, n, recording(n).frames) for n in own.recordings}
                stores.expert.by(stores.readers.add(reader) if reader else unnamed).edit(changes)
            if not self.readers_at(step):
                return None
            stores.drafts.put(_LAST_IMPORT, step)
        return step

    def undo(self, step: int | None = None) -> dict[str, list[str]]:
        """Take back an import for each of its readers who has not labelled since.

        By default it is the last one, or the first reader's last edit if that came later.
        Returns the recordings that it touched, by reader.
        """
        expert = self._stores.expert
        with self._stores.database.write():
            if step is None:
                last = self._stores.drafts.get(_LAST_IMPORT, 0)
                step = max(last if self.readers_at(last) else 0, expert.last_step() or 0)
            return {reader: expert.by(reader).undo() for reader in self.readers_at(step)}

    def readers_at(self, step: int) -> list[str]:
        """Name the readers whose last step is this one."""
        readers, expert = self._stores.readers.by_id, self._stores.expert
        return [name for number, name in readers.items() if expert.by(number).last_step() == step]

    def contradicted(self, plan: ImportPlan, unnamed: int = FIRST_READER) -> list[str]:
        """Name the recordings on which a plan says otherwise than the same reader has before."""
        stores, found = self._stores, set[str]()
        for reader, own in plan.readers.items():
            if (number := stores.readers.find(reader) if reader else unnamed) is not None:
                marks = stores.expert.by(number).marks
                found.update(
                    name
                    for name in own.recordings.intersection(marks)
                    if contradicts(own, name, stores.recording(name).frames, marks[name])
                )
        return sorted(found)

    def plan_votes(self, table: Table, options: ImportOptions = _IMPORT) -> VotePlan:
        """Say which sources a table from `read_votes` would add. Nothing is changed."""
        plan = plan_votes(table, self.names(options.key), self._stores.settings.classes, options)
        if not plan.sources and not options.key:
            _require_no_codes(plan.unmatched)
        return plan

    def plan_model_votes(self, path: StrPath, progress: Progress = silent) -> VotePlan:
        """Run an end model's file, and say which source it would add. Nothing is changed."""
        recordings, settings = self._stores.recordings, self._stores.settings
        return plan_model_votes(Path(path), recordings, settings.classes, progress, settings.name)

    def apply_votes(self, plan: VotePlan, *, rest_votes_no: bool = False) -> list[str]:
        """Save a plan's sources, and return their names. See `TableRule` for `rest_votes_no`."""
        if not plan.sources:
            reason = plan.unmatched[0] if plan.unmatched else "The file holds no votes"
            raise DugongError(f"Nothing was imported. {reason}.")
        add = self._source_files.add_vote_table
        return [
            add(name, votes.to_json(self._stores.recordings), votes.whole_recording, rest_votes_no)
            for name, votes in plan.sources.items()
        ]

    def import_votes(self, path: StrPath, options: ImportOptions = _IMPORT) -> list[str]:
        """Save a source for each reader or model in a file of votes, and return their names."""
        return self.apply_votes(self.plan_votes(read_votes(Path(path)), options))

    def _own_columns(self) -> tuple[str, ...]:
        """Return the headings of this question's labels. "label" is a lone question's own."""
        stores, settings = self._stores, self._stores.settings
        columns = stores.recording_store.contents.descriptions.columns
        truth = (each.name for each in columns if each.question == stores.question_id)
        # One of several findings may have a 0/1 column, which holds only part of the answer.
        findings = settings.classes[1:] if len(settings.classes) > 2 else ()
        own = [name for name in (settings.name, *truth) if loose(name) not in map(loose, findings)]
        return (*LABEL_COLUMNS, *own) if len(stores.questions) == 1 else tuple(own)

    def _hide_label_columns(self, plan: ImportPlan) -> list[str]:
        """Hide the metadata that repeats a plan's labels, by which a rule could read test labels.

        A role that the user chose stays, and so does a column that a source reads. Returns notes.
        """
        stores, headings, notes = self._stores, set(map(loose, plan.label_columns)), []
        for column in stores.recording_store.contents.descriptions.columns:
            is_open = column.role == "rules" and "role" not in column.chosen
            if not (is_open and loose(column.name) in headings):
                continue
            if not any(self._decides(column.name, own) for own in plan.readers.values()):
                continue
            said = f"The column {column.name!r} holds these labels"
            if loose(column.name) in roles.columns_read(stores):
                notes.append(f"{said}, and a source reads it, so Dugong will score too well.")
            else:
                roles.set_role(stores, column.name, "truth", None)
                notes.append(f"{said}, so it is now hidden from sources.")
        return notes

    def _decides(self, column: str, plan: ReaderPlan) -> bool:
        """Say whether each value of a column of metadata goes with one label of the plan's."""
        cells = {name: self._stores.recording(name).metadata.get(column) for name in plan.whole}
        pairs = {(cell, plan.whole[name]) for name, cell in cells.items() if cell is not None}
        return 0 < len(pairs) == len({cell for cell, _ in pairs})


def _require_no_codes(unmatched: Sequence[Unmatched]) -> None:
    if coded := next((row for row in unmatched if codes.is_code(row.recording)), None):
        raise codes.MissingKeyError(
            f"{coded.where} names its recording by a code that another project gave. Give the key "
            "too (--key): it is keys/recording_codes.csv in that project's folder."
        )
