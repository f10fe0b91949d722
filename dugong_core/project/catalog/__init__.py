"""`Catalog`: adding the project's recordings, companion files and metadata, and keeping track."""

import logging
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from dugong_core.errors import DugongError
from dugong_core.progress import Progress, silent
from dugong_core.project.catalog import adding, companions, patterns, roles, uploads, watching
from dugong_core.project.catalog.adding import AddReport
from dugong_core.project.catalog.labels import (
    HeldLabels,
    discard_labels,
    held_labels,
    restore_labels,
    take_labels,
)
from dugong_core.project.catalog.metadata import attach, describe, rematch
from dugong_core.project.descriptions import Column, ColumnRole
from dugong_core.project.recording_store import TOPIC, Contents, Role, stamp_of
from dugong_core.project.stores import Stores
from dugong_core.recordings.finding import existing, find_files, find_transcripts, format_of
from dugong_core.recordings.loading import SortedFiles, sort_files
from dugong_core.recordings.name_patterns import NamePattern
from dugong_core.recordings.options import NO_OPTIONS, ReadOptions
from dugong_core.recordings.probe import Candidate, Problem
from dugong_core.recordings.recording import Recording
from dugong_core.wording import count

_REFUSED = "refused uploads"


class Catalog:
    """The catalog adds, removes and finds recordings.

    Files stay where they are, and are never written.
    """

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self.store = stores.recording_store
        self.uploads = stores.folder / "recordings"

    @property
    def contents(self) -> Contents:
        return self.store.contents

    @property
    def recordings(self) -> tuple[Recording, ...]:
        """Return the recordings by name. It is the same tuple until something changes."""
        return self.contents.recordings

    @property
    def troubles(self) -> dict[str, str]:
        """Say, by name, why the last `refresh` could not read a recording."""
        contents = self.contents
        every = {name: contents.file_sets[owner].trouble for name, owner in contents.owners.items()}
        return {name: trouble for name, trouble in every.items() if trouble}

    def columns(self) -> tuple[Column, ...]:
        """Return every column of the recordings' tags, names and tables, with its role."""
        return self.contents.descriptions.columns

    def column(self, name: str) -> Column:
        """Return the column of this name, whatever its letter case or spacing."""
        return roles.column_called(self.contents, name)

    def grouping(self, column: str) -> dict[str, Any]:
        """Return a column's value by recording name, for the recordings that have one.

        This is for results and scores alone, since it gives a column of any role.
        """
        return roles.values_of(self.contents, column)

    def set_role(self, column: str, role: ColumnRole, question: str | None = None) -> None:
        """Say who may see a column. Truth with no `question` is hidden, and scores nothing."""
        roles.set_role(self._stores, column, role, question)

    def set_missing(self, column: str, codes: Iterable[float]) -> None:
        """Say which numbers in a column, such as -99, stand for a missing value."""
        roles.set_missing(self._stores, column, codes)

    def suggest_roles(self) -> list[str]:
        """Hide the columns that look like a question's answer, and say which they are."""
        return roles.suggest_roles(self._stores)

    def name_patients(self, pattern: str) -> AddReport:
        """Find patients by a `NamePattern`, now and in files added later. "" stops that."""
        return self.add([], patient_from_name=pattern)

    def add(
        self,
        paths: Iterable[Path],
        *,
        options: ReadOptions = NO_OPTIONS,
        patient_column: str | None = None,
        patient_from_name: str | None = None,
        labels: Mapping[str, str] | None = None,
        offset: float | None = None,
        only: Collection[Path] | None = None,
        progress: Progress = silent,
        scheduler: str | None = None,
    ) -> AddReport:
        """Add recordings, with the metadata tables and companion files among them.

        A file that is already here is read again only if it, or `options`, has changed.

        Args:
            patient_column: Of the metadata tables. None takes an obvious one, and "" none.
            patient_from_name: See `name_patients`.
            labels: What each value in `options.label_column` means: a class's name or number.
            offset: Of the companion files; see `CompanionFile`.
            only: Take just these, by `Problem.path`. They are named as they would be among all.
        """
        stores, contents = self._stores, self.contents
        tested = stores.split.test_recordings
        if patient_from_name:
            NamePattern(patient_from_name)  # A faulty one is refused before anything is read.
        found = find_files(paths, progress, home=self.uploads)
        find_transcripts(found)
        earlier = [files.candidate for files in contents.file_sets.values()]
        files = sort_files(found, options, progress, scheduler, earlier, patient_column or "")
        if only is not None:
            chosen = set(only)
            files = SortedFiles(
                [each for each in files.candidates if each.path in chosen],
                beside=[pair for pair in files.beside if pair[0].path in chosen],
            )
        report = AddReport(problems=files.problems, notes=files.notes)
        jobs = adding.plan(files.candidates, options, contents, report)
        adding.read_in(stores, jobs, report, progress, scheduler)
        self._add_companions(files, options, _finite(offset), report, progress, scheduler)
        if report.added or report.updated:
            rematch(stores)
        if patient_from_name is not None:
            patterns.use_pattern(stores, patient_from_name)
        self._report_patients(report, files.tables, is_new=patient_from_name is not None)
        for path in files.tables:
            try:
                attach(stores, path, patient_column, report)
            except DugongError as error:
                report.problems.append(Problem(path, str(error)))
        if options.label_column is not None:
            self._add_labels(report, labels)
        self._note_refused(report)
        patterns.report_regrouping(stores, tested, report)
        return report

    def store_upload(self, name: str, stream: BinaryIO) -> Path:
        """Keep an uploaded file in the project, ready to `add`.

        It takes the place of a companion file of its name, or of a file that was refused, but never
        that of a recording or a metadata table.
        """
        return uploads.store_upload(self.uploads, name, stream, self._gives_way())

    def store_uploads(self, files: Sequence[tuple[str, BinaryIO]]) -> list[Path]:
        """Keep files that were uploaded at once, and return the files and folders to `add`."""
        gives_way = self._gives_way()
        names = uploads.kept_together(self.uploads, files, gives_way)
        stored = [
            uploads.store_upload(self.uploads, name, stream, gives_way)
            for name, (_, stream) in zip(names, files, strict=True)
        ]
        tops = (self.uploads / path.relative_to(self.uploads).parts[0] for path in stored)
        return list(dict.fromkeys(tops))

    def attach_table(self, path: Path, patient_column: str | None = None) -> AddReport:
        """Take a table as metadata. None takes an obvious column of patients, and "" none."""
        report, tested = AddReport(), self._stores.split.test_recordings
        attach(self._stores, existing([path])[0], patient_column, report)
        patterns.report_regrouping(self._stores, tested, report)
        return report

    def detach_table(self, path: Path) -> None:
        with self._stores.database.write(TOPIC, "expert") as db:
            self.store.drop_table(db, path)

    def attach_beside(
        self,
        name: str,
        path: Path,
        *,
        offset: float | None = None,
        options: ReadOptions = NO_OPTIONS,
    ) -> AddReport:
        """Give a recording a transcript or a sensor file, whatever that file is called."""
        (path,) = existing([path])
        file_format = "table" if (known := format_of(path)) == "text" else known or ""
        if file_format not in companions.ROLES:
            raise DugongError(f"{path.name} is not a transcript (SRT, WebVTT) or a sensor file.")
        file, report = Candidate(path.name, file_format, (path,), path.parent), AddReport()
        wanted = companions.NewCompanion(file, self._owner(name), options, _finite(offset))
        companions.read_companions(self._stores, [wanted], report, silent, None)
        return report

    def detach_beside(self, name: str, role: Role) -> None:
        owner = self._owner(name)
        with self._stores.database.write(TOPIC) as db:
            db.execute("DELETE FROM companion_files WHERE file_set = ? AND role = ?", (owner, role))

    def remove(self, names: Iterable[str]) -> None:
        """Take recordings out. Their files stay, and their expert labels return with them."""
        rows = [(self._stores.recording(name).identity,) for name in names]
        with self._stores.database.write(TOPIC, "expert") as db:
            db.executemany("UPDATE recordings SET removed = 1 WHERE identity = ?", rows)
            self.store.drop_unused_files(db)
        rematch(self._stores)

    def refresh(self, progress: Progress = silent) -> AddReport:
        """Take in files that have changed, and note those that have gone in `troubles`."""
        report = watching.refresh(self._stores, progress)
        log = logging.getLogger(__name__)  # A log names no file, since that may name a patient.
        if any(adding.SET_ASIDE in note for note in report.notes):
            log.warning("Expert labels of changed files were set aside. See `dugong relink`.")
        if report.problems:
            log.warning("Some files have changed and cannot be read. See `dugong relink`.")
        return report

    def relink(self, folder: Path, progress: Progress = silent) -> AddReport:
        """Find missing recordings, companion files and tables below `folder`."""
        return watching.relink(self._stores, folder, progress)

    def held_labels(self) -> list[HeldLabels]:
        """Return expert labels that were set aside because their recording's file changed."""
        return held_labels(self._stores)

    def restore_labels(self, name: str) -> int:
        """Put held labels back at the same times. Returns how many spans no longer fit."""
        return restore_labels(self._stores, name)

    def discard_labels(self, name: str) -> None:
        discard_labels(self._stores, name)

    def _report_patients(self, report: AddReport, coming: Collection[Path], is_new: bool) -> None:
        """Say how new recordings, or all under a new pattern, met their patients and tables."""
        contents = self.contents
        affected = list(contents.owners) if is_new else report.added
        if not affected:
            return
        if contents.patterns:
            patterns.report_names(contents, affected, report)
            report.notes += self.suggest_roles()
        waiting = (t for t in contents.tables if t.by_patient and t.path not in coming)
        report.attached += [describe(table, contents) for table in waiting]

    def _note_refused(self, report: AddReport) -> None:
        paths = [each.path for each in report.problems if not each.needs]
        own = [path for path in paths if self.uploads in path.parents and path.is_file()]
        if own:
            stamps = {str(path.relative_to(self.uploads)): stamp_of([path]) for path in own}
            self._stores.drafts.put(_REFUSED, self._stores.drafts.get(_REFUSED, {}) | stamps)

    def _gives_way(self) -> uploads.GivesWay:
        """Return a test of whether an upload may take a file's place."""
        contents, refused = self.contents, self._stores.drafts.get(_REFUSED, {})
        beside = {companion.path for companion in contents.companions.values()}
        in_use = {path for files in contents.file_sets.values() for path in files.paths}
        in_use.update(table.path for table in contents.tables)
        return lambda path: (
            path not in in_use
            and (
                path in beside
                or refused.get(str(path.relative_to(self.uploads))) == stamp_of([path])
            )
        )

    def _owner(self, name: str) -> str:
        return self.contents.owners[self._stores.recording(name).name]

    def _add_companions(
        self,
        files: SortedFiles,
        options: ReadOptions,
        offset: float | None,
        report: AddReport,
        progress: Progress,
        scheduler: str | None,
    ) -> None:
        if not files.beside:
            return
        hosts = {own.paths[0]: name for name, own in self.contents.file_sets.items()}
        wanted = []
        for file, host in files.beside:
            if host in hosts:
                wanted.append(companions.NewCompanion(file, hosts[host], options, offset))
            elif host is None:
                message = (
                    "No recording has this transcript's name. Name it after its recording, or "
                    "say which one it goes with."
                )
                report.problems.append(Problem(file.path, message))
        companions.read_companions(self._stores, wanted, report, progress, scheduler)

    def _add_labels(self, report: AddReport, meanings: Mapping[str, str] | None) -> None:
        names = {*report.added, *report.updated, *report.unchanged}
        chosen = [r for r in self.recordings if r.name in names and r.file_format == "table"]
        columns = [r.options["label_column"] for r in chosen if r.options.get("label_column")]
        try:
            frames = take_labels(self._stores, chosen, meanings)
        except DugongError as error:
            report.notes.append(f"No expert labels were taken. {error}")
            return
        if columns:
            report.attached.append(
                f"Took {columns[0]!r} as expert labels for "
                f"{count(frames, 'frame')}. Sources cannot see it."
            )


def _finite(offset: float | None) -> float | None:
    if offset is not None and not math.isfinite(offset):
        raise DugongError(f"The offset must be a number of seconds, and {offset} is not.")
    return offset
