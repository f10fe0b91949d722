"""Reading files into the catalog: new ones get a name, and known ones keep theirs."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from dugong_core.progress import Progress
from dugong_core.project.catalog.held import restore_labels, settle_labels
from dugong_core.project.catalog.report import AddReport
from dugong_core.project.catalog.store import TOPIC, Contents, FileSet, Store, stamp_of
from dugong_core.recordings.finding import natural_order
from dugong_core.recordings.loading import Opened, free_name, merged_notes, open_candidate
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.probe import Candidate, in_workers
from dugong_core.recordings.recording import Recording

if TYPE_CHECKING:
    from dugong_core.project.project import Project

SET_ASIDE = (
    "Its file has changed, so its expert labels were set aside. To put them back at the same "
    "times, use the Recordings screen or `dugong relink --restore-labels`."
)


@dataclass(frozen=True)
class Job:
    """Files to read, how, and their stamp from before the reading."""

    candidate: Candidate
    options: ReadOptions
    stamp: str


def plan(
    candidates: Sequence[Candidate], options: ReadOptions, contents: Contents, report: AddReport
) -> list[Job]:
    """What needs reading. The recordings that do not go into `report.unchanged`."""
    known = {path: files for files in contents.file_sets.values() for path in files.paths}
    recordings = defaultdict(list)
    for recording in contents.recordings:
        recordings[contents.owners[recording.name]].append(recording)
    jobs = {}
    for candidate in candidates:
        own = options.for_reader(candidate.reader)
        if files := next((known[path] for path in candidate.paths if path in known), None):
            present = {*candidate.paths, *(path for path in files.paths if path.exists())}
            paths = tuple(sorted(present, key=lambda path: natural_order(path.name)))
            reader = candidate.reader if options.text_as else files.reader
            candidate = replace(candidate, reader=reader, paths=paths)
            parts = recordings[files.name]
            was_told = any({"frame_rate", "seconds"} & part.options.keys() for part in parts)
            applies = was_told or not candidate.shows_pictures
            own = files.read_options.updated(own) if applies else files.read_options
            same = (reader, paths, own) == (files.reader, files.paths, files.read_options)
            whole = len(parts) == files.slices and not files.trouble
            if same and whole and stamp_of(paths) == files.stamp:
                report.unchanged += [part.name for part in parts]
                continue
        jobs[candidate.paths] = Job(candidate, own, stamp_of(candidate.paths))
    report.unchanged[:] = dict.fromkeys(report.unchanged)
    return list(jobs.values())


def read_in(
    project: "Project",
    jobs: Sequence[Job],
    report: AddReport,
    progress: Progress,
    scheduler: str | None,
) -> None:
    """Probe the jobs' files in workers, and store the results in one transaction."""
    if not jobs:
        return
    store = project.catalog.store
    done: dict[Candidate, Opened] = {}
    salt = store.salt()
    for options in dict.fromkeys(job.options for job in jobs):
        candidates = [job.candidate for job in jobs if job.options == options]
        task = partial(open_candidate, options=options, salt=salt)
        opened, problems = in_workers(task, candidates, "Reading files", progress, scheduler)
        done.update(opened)
        report.problems += problems
    if not done:
        return
    with project.database.write(TOPIC, "expert") as db:
        writer = _Writer(db, store, project.catalog.contents, report)
        for job in jobs:
            if job.candidate in done:
                writer.put(job, done[job.candidate])
    for name in writer.recut:
        restore_labels(project, name, latest_only=True)
    report.notes += merged_notes(writer.notes)


class _Writer:
    """Decides under which name each result goes, while no one else can write."""

    def __init__(
        self, db: sqlite3.Connection, store: Store, contents: Contents, report: AddReport
    ) -> None:
        self._db, self._store, self._report = db, store, report
        self._before = {recording.name: recording for recording in contents.recordings}
        self._by_path = {p: files for files in contents.file_sets.values() for p in files.paths}
        self._by_digest = defaultdict(list)
        for files in contents.file_sets.values():
            self._by_digest[files.digest].append(files)
        self._taken = {*contents.file_sets, *self._before}
        self.notes: list[tuple[str, str]] = []
        self.recut: list[str] = []

    def put(self, job: Job, opened: Opened) -> None:
        candidate = job.candidate
        old = next((self._by_path[p] for p in candidate.paths if p in self._by_path), None)
        twins = self._by_digest[opened.digest]
        if old is None and (gone := [files for files in twins if not stamp_of(files.paths)]):
            self._relink(job, gone)
            return
        name = old.name if old else free_name(candidate, self._taken)
        options = job.options.to_dict()
        files = FileSet(
            name,
            candidate.reader,
            candidate.paths,
            job.stamp,
            opened.digest,
            options,
            len(opened.parts),
        )
        if old is None and twins:
            self.notes.append((name, f"The same, byte for byte, as {twins[0].name}."))
        self._taken.add(name)
        if not twins:
            twins.append(files)
        self._store.put_file_set(self._db, files)
        self._db.execute("UPDATE recordings SET removed = 1 WHERE file_set = ?", (name,))
        for ending, part in opened.parts.items():
            self._put_recording(files, old, replace(part, name=name + ending))
        self.notes += [(name + ending, note) for ending, note in opened.notes]

    def _put_recording(self, files: FileSet, old: FileSet | None, recording: Recording) -> None:
        name, before = recording.name, self._before.get(recording.name)
        if settle_labels(self._db, recording, files.digest):
            same_clock = before and abs(before.duration - recording.duration) <= max(
                1 / before.frame_rate, 1 / recording.frame_rate
            )
            if old and old.digest == files.digest and same_clock:
                self.recut.append(name)
            else:
                self.notes.append((name, SET_ASIDE))
        self._store.put_recording(self._db, files, recording)
        if before is None:
            self._report.added.append(name)
        elif before.checksum == recording.checksum:
            self._report.unchanged.append(name)
        else:
            self._report.updated.append(name)

    def _relink(self, job: Job, gone: list[FileSet]) -> None:
        """The same bytes as a recording whose files have gone: it moved."""
        paths = job.candidate.paths
        old = max(gone, key=lambda files: files.paths[0].name == paths[0].name)
        self._by_digest[old.digest].remove(old)
        self._store.put_file_set(self._db, replace(old, paths=paths, stamp=job.stamp, trouble=""))
        query = "SELECT name FROM recordings WHERE file_set = ? AND NOT removed"
        self._report.updated += [name for (name,) in self._db.execute(query, (old.name,))]
        self.notes.append((old.name, "Found in a new place, and relinked."))
