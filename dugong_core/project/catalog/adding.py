"""Reading files into the catalog: new ones get a name, and known ones keep theirs."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import partial

from dugong_core.cells import loose
from dugong_core.progress import Progress
from dugong_core.project.catalog.labels import held_rows, is_recut, restore_labels
from dugong_core.project.label_rows import row_of
from dugong_core.project.recording_store import (
    TOPIC,
    Contents,
    FileSet,
    RecordingStore,
    details_of,
    stamp_of,
)
from dugong_core.project.stores import Stores
from dugong_core.recordings import units_in_use
from dugong_core.recordings.finding import natural_order
from dugong_core.recordings.loading import OpenedCandidate, free_name, merged_notes, open_candidate
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.probe import Candidate, Problem, in_workers
from dugong_core.recordings.recording import Recording, content_key
from dugong_core.wording import count

SET_ASIDE = (
    "Its file has changed, so its expert labels were set aside. To put them back at the same "
    "times, use the Recordings screen or `dugong relink --restore-labels`."
)


@dataclass
class AddReport:
    """The report says what a change to the catalog did. Recordings are given by name.

    Attributes:
        updated: Already in the project, and since changed, moved or read in another way.
        attached: A sentence for each metadata table and each kind of companion file taken.
        problems: Files that gave nothing, and why.
        notes: What was assumed, noticed or passed over.
    """

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    attached: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def took_anything(self) -> bool:
        return bool(self.added or self.updated or self.unchanged or self.attached)

    @property
    def summary(self) -> str:
        """Return one line of counts.

        >>> AddReport(added=["a"], unchanged=["b", "c"]).summary
        'Added 1 recording; 2 already in the project.'
        """
        counts: dict[str, Sized] = {
            "updated": self.updated,
            "already in the project": self.unchanged,
            "not added": self.problems,
        }
        first = f"Added {count(len(self.added), 'recording')}"
        if self.updated and not self.added:
            first = f"Updated {count(len(counts.pop('updated')), 'recording')}"
        others = [f"{len(names):,} {words}" for words, names in counts.items() if names]
        if self.attached and not (self.added or self.updated or others):
            return "Done."
        return "; ".join([first, *others]) + "."


@dataclass(frozen=True)
class FileToRead:
    """This names files to read, how to read them, and their stamp from before the reading."""

    candidate: Candidate
    options: ReadOptions
    stamp: str


def plan(
    candidates: Sequence[Candidate], options: ReadOptions, contents: Contents, report: AddReport
) -> list[FileToRead]:
    """List what needs reading. The recordings that do not are added to `report.unchanged`."""
    known = {path: files for files in contents.file_sets.values() for path in files.paths}
    recordings = defaultdict(list)
    for recording in contents.recordings:
        recordings[contents.owners[recording.name]].append(recording)
    jobs = {}
    for candidate in candidates:
        own = options.for_format(candidate.file_format)
        if files := next((known[path] for path in candidate.paths if path in known), None):
            present = {*candidate.paths, *(path for path in files.paths if path.exists())}
            paths = tuple(sorted(present, key=lambda path: natural_order(path.name)))
            file_format = candidate.file_format if options.text_as else files.file_format
            candidate = replace(candidate, file_format=file_format, paths=paths)
            parts = recordings[files.name]
            was_told = any({"frame_rate", "seconds"} & part.options.keys() for part in parts)
            applies = was_told or not candidate.shows_pictures
            own = files.read_options.updated(own) if applies else files.read_options
            own = _with_earlier_labels_hidden(own, parts)
            same = (file_format, paths, own) == (files.file_format, files.paths, files.read_options)
            whole = len(parts) == files.slices and not files.trouble
            if same and whole and stamp_of(paths) == files.stamp:
                report.unchanged += [part.name for part in parts]
                continue
        jobs[candidate.paths] = FileToRead(candidate, own, stamp_of(candidate.paths))
    report.unchanged[:] = dict.fromkeys(report.unchanged)
    return list(jobs.values())


def _with_earlier_labels_hidden(options: ReadOptions, parts: Sequence[Recording]) -> ReadOptions:
    """Keep a table's channels when its column of labels changes, so the old one stays hidden."""
    before = parts[0].options if parts else {}
    old, new = before.get("label_column"), options.label_column
    if options.channels or not (old and new) or loose(old) == loose(new):
        return options
    return replace(options, channels=tuple(before["channels"]))


def read_in(
    stores: Stores,
    jobs: Sequence[FileToRead],
    report: AddReport,
    progress: Progress,
    scheduler: str | None,
) -> None:
    """Probe the jobs' files in workers, and store the results in one transaction."""
    if not jobs:
        return
    store = stores.recording_store
    done: dict[Candidate, OpenedCandidate] = {}
    salt, contents, pending = store.salt(), stores.recording_store.contents, jobs
    units = units_in_use(contents.recordings)
    while pending:
        for options in dict.fromkeys(job.options for job in pending):
            candidates = [job.candidate for job in pending if job.options == options]
            task = partial(open_candidate, options=replace(options, units=units), salt=salt)
            opened, problems = in_workers(task, candidates, "Reading files", progress, scheduler)
            done.update(opened)
            report.problems += problems
        pending = _former_homes(contents, {each.digest for each in done.values()}, jobs)
        jobs = [*jobs, *pending]
    if not done:
        return
    with stores.database.write(TOPIC, "expert") as db:
        writer = _Writer(db, store, stores.recording_store.contents, report)
        writer.put_all([(job, done[job.candidate]) for job in jobs if job.candidate in done])
    for name in writer.recut:
        restore_labels(stores, name, recut_only=True)
    report.notes += merged_notes(writer.notes)


def _former_homes(
    contents: Contents, digests: set[str], jobs: Sequence[FileToRead]
) -> list[FileToRead]:
    """Return jobs for changed files that held these contents, to tell a move from a copy."""
    read = {path for job in jobs for path in job.candidate.paths}
    return [
        FileToRead(files.candidate, files.read_options, stamp)
        for files in contents.file_sets.values()
        if files.digest in digests
        and read.isdisjoint(files.paths)
        and (stamp := stamp_of(files.paths)) not in ("", files.stamp)
    ]


class _Writer:
    """A writer gives each result its name and identity, while no one else can write."""

    def __init__(
        self, db: sqlite3.Connection, store: RecordingStore, contents: Contents, report: AddReport
    ) -> None:
        self._db, self._store, self._report = db, store, report
        self._before = {recording.name: recording for recording in contents.recordings}
        self._by_path = {p: files for files in contents.file_sets.values() for p in files.paths}
        self._by_digest = defaultdict(list)
        for files in contents.file_sets.values():
            self._by_digest[files.digest].append(files)
        self._taken = {*contents.file_sets, *self._before}
        self._copies: dict[str, int] = defaultdict(int)
        self._spare: dict[str, dict[str, str]] = defaultdict(dict)
        self._contents: dict[str, set[str]] = defaultdict(set)
        self._earlier: dict[str, list[str]] = defaultdict(list)
        self._written: list[tuple[int, Recording]] = []
        self.notes: list[tuple[str, str]] = []
        self.recut: list[str] = []

    def put_all(self, results: Sequence[tuple[FileToRead, OpenedCandidate]]) -> None:
        """Store the results.

        Old contents are let go first, since they may turn up in another file.
        """
        changed = [(old, opened) for job, opened in results if (old := self._known(job))]
        for old, _ in changed:
            self._retire(old)
        for old, opened in changed:
            if old.digest != opened.digest and (gone := self._gone(opened)):
                self._retire(gone[0])  # It was moved over this file.
        self._list_identities()
        for job, opened in sorted(results, key=lambda result: not self._known(result[0])):
            self._put(job, opened)
        for row, recording in self._written:
            self._succeed(row, recording)
        self._store.drop_unused_files(self._db)

    def _known(self, job: FileToRead) -> FileSet | None:
        return next((self._by_path[p] for p in job.candidate.paths if p in self._by_path), None)

    def _gone(self, opened: OpenedCandidate) -> list[FileSet]:
        """Return the recordings of these contents whose own files are missing or unreadable."""
        twins = self._by_digest[opened.digest]
        return [files for files in twins if files.trouble or stamp_of(files.paths) != files.stamp]

    def _retire(self, files: FileSet) -> None:
        self._db.execute("UPDATE recordings SET removed = 1 WHERE file_set = ?", (files.name,))
        twins = self._by_digest[files.digest]
        twins[:] = [twin for twin in twins if twin is not files]

    def _list_identities(self) -> None:
        """Count the copies of each content, and list those that are free, labelled ones first."""
        for identity, name, removed in self._db.execute(
            "SELECT identity, name, min(removed) FROM recordings "
            "LEFT JOIN expert_labels ON recording = id "
            "GROUP BY identity ORDER BY count(marks) DESC, identity"
        ):
            content = identity.rpartition(":")[0]
            self._copies[content] += 1
            self._contents[re.split("[#@]", content)[0]].add(content)
            if removed:
                self._spare[content][identity] = name

    def _identity(self, content: str, name: str) -> str:
        """Choose an identity.

        Content that was here before gets its own back, and a second copy a new one.
        """
        spare = self._spare[content]
        if not spare:
            self._copies[content] += 1
            return f"{content}:{self._copies[content]}"
        had = before.identity if (before := self._before.get(name)) else ""
        identity = had if had in spare else max(spare, key=lambda each: spare[each] == name)
        del spare[identity]
        return identity

    def _put(self, job: FileToRead, opened: OpenedCandidate) -> None:
        candidate, old, twins = job.candidate, self._known(job), self._by_digest[opened.digest]
        if old is None and (gone := self._gone(opened)):
            self._relink(job, gone)
            return
        name = old.name if old else free_name(candidate, self._taken)
        options = job.options.to_dict()
        files = FileSet(
            name,
            candidate.file_format,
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
        contents = {}
        for ending, part in opened.parts.items():
            content = contents[ending] = content_key(opened.digest, ending, details_of(part, files))
            identity = self._identity(content, name + ending)
            known = self._store.with_known_frames(self._db, opened.digest, part)
            self._put_recording(files, replace(known, name=name + ending, identity=identity))
        # Another version of Dugong may have made other slices, or another order, of these bytes.
        for content in self._contents[opened.digest] - set(contents.values()):
            ending = content.removeprefix(opened.digest).partition("@")[0]
            heir = name + (ending if ending in contents else next(iter(contents)))
            self._earlier[heir] += self._spare[content]
        self.notes += [(name + ending, note) for ending, note in opened.notes]

    def _put_recording(self, files: FileSet, recording: Recording) -> None:
        name, before = recording.name, self._before.get(recording.name)
        self._written.append((self._store.put_recording(self._db, files, recording), recording))
        if before is None:
            self._report.added.append(name)
        elif before.checksum == recording.checksum:
            self._report.unchanged.append(name)
        else:
            self._report.updated.append(name)

    def _succeed(self, row: int, recording: Recording) -> None:
        """Take over the side and the held labels of what a recording was before it changed."""
        db, before = self._db, self._before.get(recording.name)
        link = "UPDATE recordings SET replaced_by = ? WHERE removed AND "
        if before and (old := row_of(db, before)) != row:
            if db.execute(f"{link} id = ?", (row, old)).rowcount:
                db.execute(f"{link} replaced_by = ?", (row, old))
                db.execute(
                    "INSERT OR IGNORE INTO splits SELECT ?, side FROM splits WHERE identity = ?",
                    (recording.identity, before.identity),
                )
        elif before:
            return
        for identity in (recording.identity, *self._earlier[recording.name]):
            db.execute(f"{link} identity = ? AND replaced_by IS NULL", (row, identity))
        recut = [is_recut(held, recording) for held in held_rows(db, recording)]
        if any(recut):
            self.recut.append(recording.name)
        if not all(recut):
            self.notes.append((recording.name, SET_ASIDE))

    def _relink(self, job: FileToRead, gone: list[FileSet]) -> None:
        """Point a recording whose files have gone at new files with the same bytes."""
        paths = job.candidate.paths
        old = max(gone, key=lambda files: files.paths[0].name == paths[0].name)
        self._by_digest[old.digest].remove(old)
        self._store.put_file_set(self._db, replace(old, paths=paths, stamp=job.stamp, trouble=""))
        query = "SELECT name FROM recordings WHERE file_set = ? AND NOT removed"
        self._report.updated += [name for (name,) in self._db.execute(query, (old.name,))]
        self.notes.append((old.name, "Found in a new place, and relinked."))
