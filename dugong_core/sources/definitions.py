"""What the sources folder defines. A file is loaded again only when something it uses changes."""

import json
import sysconfig
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dugong_core.progress import Progress, silent
from dugong_core.sources.cache.entry import Checker, Entry
from dugong_core.sources.cache.stamps import (
    Need,
    digest,
    engine_version,
    file_stamp,
    pack_needs,
    unpack_needs,
)
from dugong_core.sources.cache.store import Store
from dugong_core.sources.code import blame
from dugong_core.sources.code.describe import Description, describe
from dugong_core.sources.code.program import Folder
from dugong_core.sources.reports import Definitions, Failure, SignalInfo, SourceInfo
from dugong_core.workers import Limits, TaskFailure, run_tasks


class _Known(NamedTuple):
    stamp: str
    description: Description


class Index:
    """The folder's definitions, kept in the cache so that a warm start needs no worker."""

    def __init__(self, path: Path, store: Store, limits: Limits) -> None:
        self._path, self._store, self._limits = path, store, limits
        self._lock = threading.Lock()
        self._known: dict[str, _Known] | None = None
        self.latest = Definitions()

    def read_folder(self) -> Folder:
        files = {}
        for file in sorted(self._path.glob("[!.]*.py")):
            with suppress(FileNotFoundError, IsADirectoryError):
                files[file.name] = file.read_bytes()
        return Folder(self._path, files)

    def current(self, progress: Progress = silent) -> tuple[Folder, Definitions]:
        with self._lock:
            if self._known is None:
                self._known = {file: _unpack(entry) for file, _, entry in self._store.read()}
            folder, checker, known = self.read_folder(), Checker(self._path.parent), self._known
            stamps = _Stamps(folder)
            stale = [file for file in folder.files if not stamps.hold(known.get(file), checker)]
            for file, description in self.describe(folder, stale, progress).items():
                known[file] = _Known(stamps.of(description.asked), description)
            if worked := [file for file in stale if not known[file].description.definitions.errors]:
                self._store.write([(file, "", _pack(known[file])) for file in worked])
            definitions = combine(known[file].description.definitions for file in folder.files)
            if definitions != self.latest:
                self.latest = definitions
            return folder, self.latest

    def describe(
        self, folder: Folder, files: list[str], progress: Progress = silent
    ) -> dict[str, Description]:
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


def combine(parts: Iterable[Definitions]) -> Definitions:
    """A source whose name is taken is an error, and is left out."""
    sources: dict[str, SourceInfo] = {}
    signals: list[SignalInfo] = []
    errors: list[Failure] = []
    for part in parts:
        signals += part.signals
        errors += part.errors
        for source in part.sources:
            if (first := sources.setdefault(source.name, source)) is not source:
                errors.append(name_taken(source, first))
    return Definitions(tuple(sources.values()), tuple(signals), tuple(dict.fromkeys(errors)))


def name_taken(source: SourceInfo, other: SourceInfo) -> Failure:
    message = f"{other.file}, line {other.line} has a source of the same name. Rename one of them."
    return Failure(source.name, source.file, source.line, None, None, message)


class _Stamps:
    """Installing a package counts as a change, since it may be what a file was missing."""

    def __init__(self, folder: Folder) -> None:
        self._digests = {file: digest(text) for file, text in folder.files.items()}
        packages = Path(sysconfig.get_path("purelib"))
        installed = packages.stat().st_mtime_ns if file_stamp(str(packages)) else 0
        self._surroundings = f"{engine_version()} {installed} {folder.path}"

    def of(self, asked: Iterable[str]) -> str:
        files = [(file, self._digests.get(file)) for file in sorted(asked)]
        return digest(f"{self._surroundings} {files}")

    def hold(self, known: _Known | None, checker: Checker) -> bool:
        return (
            known is not None
            and known.stamp == self.of(known.description.asked)
            and all(checker.stamp(need.name) == need.stamp for need in known.description.reads)
        )


def _lost(folder: Folder, file: str, failure: TaskFailure) -> Description:
    culprit, line = blame.place_of_lost(failure, (file, None))
    error = Failure("", culprit, line, None, None, blame.message_of_lost(failure, "Loading it"))
    # Which files it had imported is lost with the worker, but the one that was running is known.
    asked = {file, culprit} if line else folder.files
    reads = [Need("file", own, file_stamp(own)) for own, _ in blame.outside_lines_of_lost(failure)]
    return Description(Definitions(errors=(error,)), tuple(asked), tuple(reads))


def _pack(known: _Known) -> Entry:
    description = known.description
    data = json.dumps(asdict(description.definitions) | {"asked": description.asked})
    return Entry(known.stamp, pack_needs(description.reads), "", 0.0, data.encode())


def _unpack(entry: Entry) -> _Known:
    data = json.loads(entry.data)
    definitions = Definitions(
        tuple(SourceInfo(**fields) for fields in data["sources"]),
        tuple(SignalInfo(**fields) for fields in data["signals"]),
    )
    description = Description(definitions, tuple(data["asked"]), unpack_needs(entry.needs))
    return _Known(entry.stamp, description)
