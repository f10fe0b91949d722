"""`Runner`, the way into the engine: it runs a project's sources, or a draft, and keeps their
votes.
"""

import os
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Votes
from dugong_core.digests import digest
from dugong_core.engine.cache import CacheEntry, EntryChecker, EntryStore
from dugong_core.engine.code.program import FolderSnapshot
from dugong_core.engine.definitions import DefinitionIndex
from dugong_core.engine.dispatch import Dispatch, WorkItem
from dugong_core.engine.draft_run import DraftRun
from dugong_core.engine.owners import Owners
from dugong_core.engine.reports import (
    Curves,
    Definitions,
    Draft,
    Failure,
    RunState,
    SignalInfo,
    SourceInfo,
)
from dugong_core.engine.task import RunPlan, Target, TaskResult, failed_entry
from dugong_core.engine.used_signals import UsedSignals
from dugong_core.engine.vote_cache import CacheStatus, VoteCache, assemble_votes
from dugong_core.errors import DugongError
from dugong_core.features.sections import is_long
from dugong_core.features.store import FeatureStore
from dugong_core.progress import Progress, silent
from dugong_core.recordings import Recording
from dugong_core.workers import Limits

_MOST_PASSES = 5
_CHANGED_WHILE_RUNNING = "A file that it reads changed while it ran. Run the sources again."


class Runner:
    """The runner keeps a project's votes up to date. It is thread-safe, and runs users' code in
    workers.

    Wherever a method takes `recordings` with `names`, they are all of the project's recordings,
    and a name that no file defines is passed over. A runner sees the sources of one question.
    """

    def __init__(
        self,
        sources_folder: Path,
        cache_folder: Path,
        classes: tuple[str, ...],
        limits: Limits | None = None,
    ) -> None:
        folder = Path(sources_folder).resolve()
        self._project = folder.parent
        self._cache_root = Path(cache_folder).resolve()
        self._cache_folder = self._cache_root / "sources"
        self._features = FeatureStore(self._cache_root)
        self._classes, self._owners, self._question = tuple(classes), Owners(), 0
        self._share = Definitions(), Definitions()
        self._limits = limits or _limits_from_environment()
        self._index = DefinitionIndex(
            folder, EntryStore(self._cache_folder / "definitions.sqlite"), self._limits
        )
        self._signals = EntryStore(self._cache_folder / "signals.sqlite")
        self._lock = threading.RLock()
        self._caches: dict[tuple[str, tuple[str, ...]], VoteCache] = {}
        self._used_signals = UsedSignals(self._project, self._signals)
        self._recordings_digest: tuple[Sequence[Recording], str] = ((), digest(""))

    def for_question(self, question: int, classes: tuple[str, ...], owners: Owners) -> "Runner":
        """Return a runner for the question with this id, which shares all that this one knows."""
        runner = copy(self)
        runner._classes, runner._owners, runner._question = classes, owners, question
        runner._share = Definitions(), Definitions()
        runner._used_signals = UsedSignals(self._project, self._signals)
        return runner

    def definitions(self, progress: Progress = silent) -> Definitions:
        """Return the question's sources, with its files' errors and all the folder's signals.

        It is the same object for as long as nothing changes.
        """
        return self._own(self._index.current(progress)[1])

    def all_definitions(self) -> Definitions:
        """Return what the folder defines, for any question or none."""
        return self._index.current()[1]

    def state(self, recordings: Sequence[Recording], names: Iterable[str]) -> RunState:
        """Say what is stale or has failed. This is quick while `recordings` is the same tuple."""
        recordings = tuple(recordings)
        statuses = self._statuses(recordings, _chosen(self.definitions(), names))
        working = [status for status in statuses.values() if not status.failure]
        stale = sorted(set().union(*(status.missing for status in working)))
        stale = stale or self._used_signals.lost(statuses.values())
        votes = [
            (source.name, source.resolution, source.claim, status.digest)
            for source, status in statuses.items()
            if status.complete
        ]
        return RunState(
            digest(f"{self._classes} {self._digest_recordings(recordings)} {votes}"),
            tuple(recordings[place] for place in stale),
            tuple(each.failure.of(source) for source, each in statuses.items() if each.failure),
            {source.name: status.seconds for source, status in statuses.items()},
            self._used_signals.key(statuses.values()),
        )

    def run(
        self,
        recordings: Sequence[Recording],
        names: Iterable[str],
        *,
        progress: Progress = silent,
        scheduler: str | None = None,
        features: FeatureStore | None = None,
        others: Sequence[tuple["Runner", Sequence[str]]] = (),
    ) -> RunState:
        """Compute what is stale, and try again what failed. A stopped run loses nothing.

        It returns with nothing stale, even if a source was edited while it ran. Where it decodes
        a video that `features` lacks, it measures that too. `others` are other questions' runners
        with their sources' names: what is stale of theirs is computed from the same decoding.
        """
        recordings, names = tuple(recordings), tuple(names)
        questions = [(self, names), *others]
        sources = self.definitions().sources
        with self._lock:
            for source in sources:
                self._cache_of(source).forget_failures()
        for _ in range(_MOST_PASSES):
            if features and not self.state(recordings, names).stale:
                self.used_signals(recordings, names)  # Finds out whether the cache has lost any.
            states = [runner.state(recordings, own) for runner, own in questions]
            if not any(state.stale for state in states):
                return states[0]
            self._run_stale(recordings, questions, progress, scheduler, features)
        raise DugongError(
            "The sources, or files that they read, kept changing while they ran. Run them again."
        )

    def votes(self, recordings: Sequence[Recording], names: Iterable[str]) -> Votes:
        """Return the cached votes of the sources that ran on every recording without failing."""
        recordings = tuple(recordings)
        statuses = self._statuses(recordings, _chosen(self.definitions(), names))
        return assemble_votes(recordings, statuses, len(self._classes))

    def used_signals(
        self, recordings: Sequence[Recording], names: Iterable[str]
    ) -> list[NDArray[np.float32]]:
        """Return the signals that those sources use, as (frames, signals) for each recording."""
        recordings = tuple(recordings)
        statuses = self._statuses(recordings, _chosen(self.definitions(), names))
        return self._used_signals.read(recordings, statuses.values())

    def signal(self, name: str, recording: Recording) -> NDArray[np.float64] | None:
        """Return a cached signal, (frames,), or None where it has not been measured."""
        signal = next((each for each in self.definitions().signals if each.name == name), None)
        entry = signal and self._stored(signal, recording, EntryChecker(self._project))
        return np.frombuffer(entry.data) if entry and not entry.missing_input else None

    def measure(
        self, names: Iterable[str], recordings: Sequence[Recording], progress: Progress = silent
    ) -> Curves:
        """Return signals of the sources folder, computing those that are not cached."""
        folder, definitions = self._index.current()
        defined = {signal.name: signal for signal in reversed(definitions.signals)}
        signals = [defined[name] for name in names if name in defined]
        curves: Curves = {signal.name: {} for signal in signals}

        def record(recording: Recording, result: TaskResult) -> None:
            for number, entry in result.entries.items():
                if failure := result.failures.get(number):
                    raise DugongError(str(failure.of(signals[number])))
                if not entry.missing_input:
                    curves[signals[number].name][recording.name] = np.frombuffer(entry.data)

        items, checker = [], EntryChecker(self._project)
        for recording in recordings:
            stored = [self._stored(signal, recording, checker) for signal in signals]
            record(recording, TaskResult({n: entry for n, entry in enumerate(stored) if entry}))
            if missing := tuple(n for n, entry in enumerate(stored) if not entry):
                items.append(WorkItem(recording, missing))
        plan = self._plan(folder, signals, is_draft=False)
        Dispatch(plan, self._signals, self._limits, record).run(items, progress, None)
        return curves

    def try_draft(
        self,
        file_name: str,
        text: str,
        recordings: Sequence[Recording],
        progress: Progress = silent,
        among: Sequence[Recording] | None = None,
    ) -> Draft:
        """Run `text` as if it were saved under this name. Only its signals are cached.

        With `among`, all of the project's recordings, a column that none of them has is an error.
        """
        trial, dispatch = self._draft(file_name, text, recordings, progress)
        dispatch.run(trial.items(self._features), progress, None)
        return trial.result(len(self._classes), among)

    def first_look(
        self,
        file_name: str,
        text: str,
        recording: Recording,
        frame: int,
        progress: Progress = silent,
    ) -> Draft | None:
        """Try a draft on the part of a long video from `frame` on. `try_draft` reuses the work.

        The other frames get no vote, and their signals no number. This returns None where the
        whole video would take little longer, or where the draft must read it in order.
        """
        if not is_long(recording):
            return None
        trial, dispatch = self._draft(file_name, text, [recording], progress)
        items = trial.items(self._features)
        if not items or not (within := dispatch.first_part(items[0], frame)):
            return None
        dispatch.run([replace(items[0], within=within)], progress, None)
        return replace(trial.result(len(self._classes), None), within=within)

    def _draft(
        self, file_name: str, text: str, recordings: Sequence[Recording], progress: Progress
    ) -> tuple[DraftRun, Dispatch]:
        saved, elsewhere = self._index.current()
        folder = FolderSnapshot(saved.path, saved.files | {file_name: text.encode()})
        description = self._index.describe(folder, [file_name], progress)[file_name]
        owners = replace(self._owners, default=self._question)
        own = replace(
            description, definitions=owners.share(description.definitions, self._question)
        )
        trial = DraftRun(self._project, own, self._own(elsewhere), tuple(recordings))

        def record(recording: Recording, result: TaskResult) -> None:
            if result.features:
                self._features.keep_frames(recording, result.features)
            trial.record(recording, result)

        plan = self._plan(folder, trial.targets, is_draft=True)
        return trial, Dispatch(plan, self._signals, self._limits, record)

    def _run_stale(
        self,
        recordings: Sequence[Recording],
        questions: Sequence[tuple["Runner", Sequence[str]]],
        progress: Progress,
        scheduler: str | None,
        features: FeatureStore | None,
    ) -> None:
        folder, definitions = self._index.current()
        planned: list[tuple[Runner, SourceInfo]] = []
        targets, repaired = defaultdict(list), []
        with self._lock:
            for runner, names in questions:
                statuses = runner._statuses(recordings, _chosen(runner._own(definitions), names))
                if lost := runner._used_signals.lost(statuses.values()):
                    repaired.append(runner._used_signals)
                for source, status in statuses.items():
                    again = lost if status.signals_digest else ()
                    for place in () if status.failure else {*status.missing, *again}:
                        targets[place].append(len(planned))
                    planned.append((runner, source))
            caches = [runner._cache_of(source) for runner, source in planned]

        def record(recording: Recording, result: TaskResult) -> None:
            if features and result.features:
                features.keep_frames(recording, result.features)
            checker = EntryChecker(self._project)
            with self._lock:
                for number, entry in result.entries.items():
                    failure = result.failures.get(number)
                    if not checker.holds(entry, recording):
                        entry = failed_entry(recording, set())
                        failure = failure or Failure(
                            "", "", None, recording.name, None, _CHANGED_WHILE_RUNNING
                        )
                    caches[number].record(recording, entry, failure)

        def save() -> None:
            with self._lock:
                for cache in caches:
                    cache.save()

        items = [WorkItem(recordings[place], tuple(targets[place])) for place in sorted(targets)]
        for item in items:
            is_video = item.recording.kind == "video"
            item.wants_features = bool(
                is_video and features and features.lacks_frames(item.recording)
            )
        plan = replace(
            self._plan(folder, [source for _, source in planned], is_draft=False),
            classes=tuple(runner._classes for runner, _ in planned),
        )
        Dispatch(plan, self._signals, self._limits, record, save).run(items, progress, scheduler)
        for used_signals in repaired:
            used_signals.note_repair()

    def _own(self, definitions: Definitions) -> Definitions:
        known = self._share
        if known[0] is not definitions:
            own = self._owners.share(definitions, self._question)
            known = self._share = definitions, known[1] if own == known[1] else own
        return known[1]

    def _plan(self, folder: FolderSnapshot, targets: Sequence[Target], is_draft: bool) -> RunPlan:
        classes = (self._classes,) * len(targets)
        return RunPlan(
            secrets.token_hex(8), folder, classes, tuple(targets), is_draft, self._cache_root
        )

    def _statuses(
        self, recordings: Sequence[Recording], sources: list[SourceInfo]
    ) -> dict[SourceInfo, CacheStatus]:
        with self._lock:
            defined = {source.key for source in (*self._index.latest.sources, *sources)}
            for gone in [each for each in self._caches if each[0] not in defined]:
                del self._caches[gone]
            return {each: self._cache_of(each).status(recordings, recordings) for each in sources}

    def _cache_of(self, source: SourceInfo) -> VoteCache:
        key = source.key, self._classes
        if key not in self._caches:
            file = f"votes-{digest(f'{source.key} {self._classes}')}.sqlite"
            self._caches[key] = VoteCache(self._project, EntryStore(self._cache_folder / file))
        return self._caches[key]

    def _stored(
        self, signal: SignalInfo, recording: Recording, checker: EntryChecker
    ) -> CacheEntry | None:
        rows = self._signals.read(recording.name, signal.key)
        return next((entry for _, _, entry in rows if checker.holds(entry, recording)), None)

    def _digest_recordings(self, recordings: Sequence[Recording]) -> str:
        known = self._recordings_digest
        if known[0] is not recordings:
            text = "\0".join([f"{each.name} {each.checksum}" for each in recordings])
            known = self._recordings_digest = recordings, digest(text)
        return known[1]


def _chosen(definitions: Definitions, names: Iterable[str]) -> list[SourceInfo]:
    defined = {source.name: source for source in definitions.sources}
    return [defined[name] for name in dict.fromkeys(names) if name in defined]


def _limits_from_environment() -> Limits:
    try:
        seconds = float(os.environ.get("DUGONG_SOURCE_SECONDS") or Limits.seconds)
        gigabytes = float(os.environ.get("DUGONG_SOURCE_GIGABYTES") or 0)
    except ValueError:
        raise DugongError(
            "DUGONG_SOURCE_SECONDS and DUGONG_SOURCE_GIGABYTES must be plain numbers."
        ) from None
    return Limits(seconds, int(gigabytes * 2**30) or None)
