"""What the sources folder defines. A file is loaded again only when something it uses changes."""

import json
import sysconfig
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dugong_core.digests import digest, engine_version
from dugong_core.engine.cache import (
    CacheEntry,
    Dependency,
    EntryChecker,
    EntryStore,
    file_stamp,
    pack_dependencies,
    unpack_dependencies,
)
from dugong_core.engine.code import error_location
from dugong_core.engine.code.loading import FileDescription, describe
from dugong_core.engine.code.program import FolderSnapshot
from dugong_core.engine.owners import named_questions
from dugong_core.engine.reports import Definitions, Failure, SignalInfo, SourceInfo, UnloadedFile
from dugong_core.progress import Progress, silent
from dugong_core.workers import Limits, TaskFailure, run_tasks


class _IndexedFile(NamedTuple):
    stamp: str
    description: FileDescription


class DefinitionIndex:
    """The index caches the folder's definitions, so that a warm start needs no worker."""

    def __init__(self, path: Path, store: EntryStore, limits: Limits) -> None:
        self._path, self._store, self._limits = path, store, limits
        self._lock = threading.Lock()
        self._known: dict[str, _IndexedFile] | None = None
        self.latest = Definitions()

    def read_folder(self) -> FolderSnapshot:
        files = {}
        for file in sorted(self._path.glob("[!.]*.py")):
            with suppress(FileNotFoundError, IsADirectoryError):
                files[file.name] = file.read_bytes()
        return FolderSnapshot(self._path, files)

    def current(self, progress: Progress = silent) -> tuple[FolderSnapshot, Definitions]:
        with self._lock:
            if self._known is None:
                self._known = {file: _unpack(entry) for file, _, entry in self._store.read()}
            folder, checker, known = (
                self.read_folder(),
                EntryChecker(self._path.parent),
                self._known,
            )
            stamps = _Stamps(folder)
            stale = [file for file in folder.files if not stamps.hold(known.get(file), checker)]
            for file, description in self.describe(folder, stale, progress).items():
                known[file] = _IndexedFile(stamps.of(description.asked), description)
            if worked := [file for file in stale if not known[file].description.definitions.errors]:
                self._store.write([(file, "", _pack(known[file])) for file in worked])
            definitions = _combine(known[file].description.definitions for file in folder.files)
            unloaded = (
                UnloadedFile(file, error, _questions_in(folder, file))
                for file in folder.files
                for error in known[file].description.definitions.errors
            )
            definitions = replace(definitions, unloaded=tuple(unloaded))
            if definitions != self.latest:
                self.latest = definitions
            return folder, self.latest

    def describe(
        self, folder: FolderSnapshot, files: list[str], progress: Progress = silent
    ) -> dict[str, FileDescription]:
        """Load these files in workers, and say what each defines."""
        results = run_tasks(
            partial(describe, folder),
            files,
            step="Loading sources",
            progress=progress,
            limits=self._limits,
        )
        return {
            files[index]: _lost(folder, files[index], result)
            if isinstance(result, TaskFailure)
            else result
            for index, result in results
        }


def _combine(parts: Iterable[Definitions]) -> Definitions:
    """Join several files' definitions."""
    files = list(parts)
    return Definitions(
        tuple(source for file in files for source in file.sources),
        tuple(signal for file in files for signal in file.signals),
        tuple(error for file in files for error in file.errors),
    )


def _questions_in(folder: FolderSnapshot, file: str) -> tuple[str | None, ...]:
    """Return the questions that a file names, or that another does which it may import."""
    texts = {name: text.decode(errors="replace") for name, text in folder.files.items()}
    imports = " ".join(line for line in texts[file].splitlines() if "import" in line)
    reached = [text for name, text in texts.items() if name == file or name[:-3] in imports]
    return named_questions("\n".join(reached))


class _Stamps:
    """These stamps tell whether a file's description still holds.

    Installing a package counts as a change, since it may be what a file was missing.
    """

    def __init__(self, folder: FolderSnapshot) -> None:
        self._digests = {file: digest(text) for file, text in folder.files.items()}
        packages = Path(sysconfig.get_path("purelib"))
        installed = packages.stat().st_mtime_ns if file_stamp(str(packages)) else 0
        self._surroundings = f"{engine_version()} {installed} {folder.path}"

    def of(self, asked: Iterable[str]) -> str:
        files = [(file, self._digests.get(file)) for file in sorted(asked)]
        return digest(f"{self._surroundings} {files}")

    def hold(self, known: _IndexedFile | None, checker: EntryChecker) -> bool:
        return (
            known is not None
            and known.stamp == self.of(known.description.asked)
            and all(
                checker.stamp(dependency.name) == dependency.stamp
                for dependency in known.description.reads
            )
        )


def _lost(folder: FolderSnapshot, file: str, failure: TaskFailure) -> FileDescription:
    """Describe a file whose loading cost a worker its life."""
    culprit, line = error_location.place_of_lost_worker(failure, (file, None))
    error = Failure(
        "", culprit, line, None, None, error_location.message_of_lost_worker(failure, "Loading it")
    )
    # Which files it had imported is lost with the worker, but the one that was running is known.
    asked = {file, culprit} if line else folder.files
    reads = [
        Dependency("file", own, file_stamp(own))
        for own, _ in error_location.outside_lines_of_lost(failure)
    ]
    return FileDescription(Definitions(errors=(error,)), tuple(asked), tuple(reads))


def _pack(known: _IndexedFile) -> CacheEntry:
    description = known.description
    data = json.dumps(asdict(description.definitions) | {"asked": description.asked})
    return CacheEntry(known.stamp, pack_dependencies(description.reads), "", 0.0, data.encode())


def _unpack(entry: CacheEntry) -> _IndexedFile:
    data = json.loads(entry.data)
    definitions = Definitions(
        tuple(SourceInfo(**fields) for fields in data["sources"]),
        tuple(SignalInfo(**fields) for fields in data["signals"]),
    )
    description = FileDescription(
        definitions, tuple(data["asked"]), unpack_dependencies(entry.dependencies)
    )
    return _IndexedFile(entry.stamp, description)
