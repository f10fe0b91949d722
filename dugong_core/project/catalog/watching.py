"""Noticing files that have changed or gone, and finding those that have moved."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from dugong_core.errors import DugongError
from dugong_core.progress import Progress
from dugong_core.project.catalog import adding, companions
from dugong_core.project.catalog.adding import AddReport
from dugong_core.project.catalog.metadata import attach, follow, rematch
from dugong_core.project.recording_store import TOPIC, FileSet, stamp_of
from dugong_core.project.stores import Stores
from dugong_core.recordings.finding import find_files, shared_ending
from dugong_core.recordings.probe import Candidate, Problem, file_digest, in_workers

MISSING = "The file is no longer where it was added from."


def refresh(stores: Stores, progress: Progress) -> AddReport:
    """Read again whatever has changed. Writes nothing where nothing has."""
    report, contents = AddReport(), stores.recording_store.contents
    stamps = {name: stamp_of(files.paths) for name, files in contents.file_sets.items()}
    stale = [files for files in contents.file_sets.values() if stamps[files.name] != files.stamp]
    digests = _digests([files.candidate for files in stale if stamps[files.name]], progress)
    updates, jobs = [], []
    for files in stale:
        stamp = stamps[files.name]
        if not stamp:
            updates.append(replace(files, stamp="", trouble=MISSING))
        elif digests.get(files.paths) == files.digest:
            updates.append(replace(files, stamp=stamp, trouble=""))
        else:
            jobs.append((files, adding.FileToRead(files.candidate, files.read_options, stamp)))
    _save(stores, updates)
    adding.read_in(stores, [job for _, job in jobs], report, progress, None)
    failed = {problem.path: problem.message for problem in report.problems}
    broken = [
        replace(files, stamp=job.stamp, trouble=f"It has changed. {message}")
        for files, job in jobs
        if (message := failed.get(job.candidate.path))
    ]
    _save(stores, broken)
    if report.added or report.updated:
        rematch(stores)
    _refresh_companions(stores, report, progress)
    return report


def relink(stores: Stores, folder: Path, progress: Progress) -> AddReport:
    """Look in `folder` for the missing files. A recording takes only files with its own bytes."""
    found = find_files([folder], progress)
    paths = [file.path for files in found.files.values() for file in files]
    by_name = defaultdict(list)
    for path in paths:
        by_name[path.name].append(path)
    contents, report = stores.recording_store.contents, AddReport()
    in_use = {path for files in contents.file_sets.values() for path in files.paths}
    missing = [
        files
        for files in contents.file_sets.values()
        if stamp_of(files.paths) in ("", files.stamp if files.trouble else "")
    ]
    guesses = {files.name: list(_namesakes(files.paths, by_name)) for files in missing}
    tried = {guess for own in guesses.values() for guess in own}
    if not all(guesses.values()):  # Perhaps renamed, too.
        tried |= {(path,) for path in paths if path not in in_use}
    digests = _digests([Candidate("", "", guess, folder) for guess in tried], progress)
    by_digest = defaultdict(list)
    for guess in sorted(digests):
        by_digest[digests[guess]].append(guess)
    moved = []
    for files in missing:
        same = [guess for guess in by_digest[files.digest] if guess[0] not in in_use]
        if same:
            best = max(same, key=lambda guess: _shared_ending(guess[0], files.paths[0]))
            in_use.update(best)
            moved.append(replace(files, paths=best, stamp=stamp_of(best), trouble=""))
        elif guesses[files.name]:
            message = f"It has the name of {files.name}, but other contents. Add it as a new one."
            report.problems.append(Problem(guesses[files.name][0][0], message))
        else:
            report.problems.append(Problem(files.paths[0], f"It was not found in {folder}."))
    _save(stores, moved)
    names = {files.name for files in moved}
    report.updated = [name for name, owner in contents.owners.items() if owner in names]
    _relink_companions(stores, by_name, report, progress)
    return report


def _refresh_companions(stores: Stores, report: AddReport, progress: Progress) -> None:
    """A table or a companion file that has gone is no loss until a source needs it."""
    contents = stores.recording_store.contents
    changed = [
        companions.NewCompanion(
            Candidate(
                companion.path.name, companion.file_format, (companion.path,), companion.path.parent
            ),
            host,
        )
        for (host, _), companion in contents.companions.items()
        if stamp_of([companion.path]) not in ("", companion.stamp)
    ]
    companions.read_companions(stores, changed, report, progress, None)
    for table in contents.tables:
        if stamp_of([table.path]) not in ("", table.stamp):
            try:
                attach(stores, table.path, None, report)
            except DugongError as error:
                report.problems.append(Problem(table.path, f"{error} Its last copy is in use."))


def _relink_companions(
    stores: Stores, by_name: dict[str, list[Path]], report: AddReport, progress: Progress
) -> None:
    """A companion file or a table, like a recording, is linked only to a file with its own
    contents.
    """
    contents, store = stores.recording_store.contents, stores.recording_store

    def namesakes(old: Path) -> list[Path]:
        found = [] if old.exists() else by_name[old.name]
        return sorted(found, key=lambda new: -_shared_ending(new, old))

    digest_of = cache(lambda path: file_digest([path]))
    with stores.database.write(TOPIC) as db:
        for (host, role), companion in contents.companions.items():
            # One that was edited is still its own, if it has moved along with its recording.
            beside = contents.file_sets[host].paths[0]
            for path in namesakes(companion.path):
                if (path.parent == beside.parent and beside.exists()) or (
                    digest_of(path) == companion.digest
                ):
                    store.put_companion(db, host, role, replace(companion, path=path))
                    break
    for table in contents.tables:
        if not any(follow(stores, table, path) for path in namesakes(table.path)):
            report.notes += [
                f"{path} has the name of {table.path}, but was not taken for it. Add it to use it."
                for path in namesakes(table.path)[:1]
            ]
    _refresh_companions(stores, report, progress)


def _namesakes(paths: Sequence[Path], by_name: dict[str, list[Path]]) -> Iterator[tuple[Path, ...]]:
    """Return files of the same names, in the folders whose paths end most like the old one."""
    firsts = by_name[paths[0].name]
    longest = max((_shared_ending(first, paths[0]) for first in firsts), default=0)
    for first in firsts:
        if _shared_ending(first, paths[0]) == longest:
            yield tuple(first.parent / path.name for path in paths)


def _shared_ending(one: Path, other: Path) -> int:
    return shared_ending(one.parts, other.parts)


def _digests(candidates: Sequence[Candidate], progress: Progress) -> dict[tuple[Path, ...], str]:
    done, _ = in_workers(_digest_of, candidates, "Checking files", progress, None)
    return {candidate.paths: own for candidate, own in done}


def _digest_of(candidate: Candidate) -> str:
    return file_digest(candidate.paths)


def _save(stores: Stores, changed: Iterable[FileSet]) -> None:
    if file_sets := list(changed):
        with stores.database.write(TOPIC) as db:
            for files in file_sets:
                stores.recording_store.put_file_set(db, files)
