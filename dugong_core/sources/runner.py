"""Runs a project's sources and keeps their votes."""

import os
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Votes
from dugong_core.errors import DugongError
from dugong_core.progress import Progress, silent
from dugong_core.recordings import Recording
from dugong_core.sources.cache.assembly import assemble
from dugong_core.sources.cache.entry import Checker, Entry
from dugong_core.sources.cache.ledger import Ledger, Standing
from dugong_core.sources.cache.stamps import digest
from dugong_core.sources.cache.store import Store
from dugong_core.sources.code.program import Folder
from dugong_core.sources.definitions import Index
from dugong_core.sources.dispatch import Dispatch, Order
from dugong_core.sources.reports import (
    Curves,
    Definitions,
    Draft,
    Failure,
    RunState,
    SignalInfo,
    SourceInfo,
)
from dugong_core.sources.running.task import Outcome, Plan, Target, failed_entry
from dugong_core.sources.trial import Trial
from dugong_core.workers import Limits

_MOST_PASSES = 5
_RESTLESS = "A file that it reads changed while it ran. Run the sources again."


class Runner:
    """Thread-safe. Users' code runs only in workers.

    Wherever a method takes `recordings` with `names`, they are all of the project's recordings,
    and a name that no file defines is passed over.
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
        self._cache = Path(cache_folder).resolve() / "sources"
        self._classes = tuple(classes)
        self._limits = limits or _limits_from_environment()
        self._index = Index(folder, Store(self._cache / "definitions.sqlite"), self._limits)
        self._signals = Store(self._cache / "signals.sqlite")
        self._lock = threading.RLock()
        self._ledgers: dict[str, Ledger] = {}
        self._identity: tuple[Sequence[Recording], str] = ((), digest(""))

    def definitions(self, progress: Progress = silent) -> Definitions:
        """The same object for as long as nothing changes."""
        return self._index.current(progress)[1]

    def state(self, recordings: Sequence[Recording], names: Iterable[str]) -> RunState:
        """Takes no time to speak of while `recordings` is the same tuple and nothing changes."""
        recordings = tuple(recordings)
        standings = self._standings(recordings, _chosen(self.definitions(), names))
        working = [standing for standing in standings.values() if not standing.failure]
        stale = sorted(set().union(*(standing.missing for standing in working)))
        votes = [
            (source.name, source.resolution, source.claim, standing.digest)
            for source, standing in standings.items()
            if standing.complete
        ]
        return RunState(
            digest(f"{self._classes} {self._identify(recordings)} {votes}"),
            tuple(recordings[place] for place in stale),
            tuple(each.failure.of(source) for source, each in standings.items() if each.failure),
            {source.name: standing.seconds for source, standing in standings.items()},
        )

    def run(
        self,
        recordings: Sequence[Recording],
        names: Iterable[str],
        *,
        progress: Progress = silent,
        scheduler: str | None = None,
    ) -> RunState:
        """Compute what is stale, and try again what failed. A stopped run loses nothing.

        It returns with nothing stale, even if a source was edited while it ran.
        """
        recordings, names = tuple(recordings), tuple(names)
        with self._lock:
            for ledger in self._ledgers.values():
                ledger.forget_failures()
        for _ in range(_MOST_PASSES):
            if not (state := self.state(recordings, names)).stale:
                return state
            self._run_stale(recordings, names, progress, scheduler)
        raise DugongError(
            "The sources, or files that they read, kept changing while they ran. Run them again."
        )

    def votes(self, recordings: Sequence[Recording], names: Iterable[str]) -> Votes:
        """From the cache: of those sources that have run on all the recordings without failing."""
        recordings = tuple(recordings)
        standings = self._standings(recordings, _chosen(self.definitions(), names))
        return assemble(recordings, standings, len(self._classes))

    def signal(self, name: str, recording: Recording) -> NDArray[np.float64] | None:
        """From the cache: (frames,), or None where it has not been measured or cannot be."""
        signal = next((each for each in self.definitions().signals if each.name == name), None)
        entry = signal and self._stored(signal, recording, Checker(self._project))
        return np.frombuffer(entry.data) if entry and not entry.lack else None

    def measure(
        self, names: Iterable[str], recordings: Sequence[Recording], progress: Progress = silent
    ) -> Curves:
        """Signals of the sources folder, computed where they are not cached."""
        folder, definitions = self._index.current()
        defined = {signal.name: signal for signal in reversed(definitions.signals)}
        signals = [defined[name] for name in names if name in defined]
        curves: Curves = {signal.name: {} for signal in signals}

        def record(recording: Recording, outcome: Outcome) -> None:
            for number, entry in outcome.entries.items():
                if failure := outcome.failures.get(number):
                    raise DugongError(str(failure.of(signals[number])))
                if not entry.lack:
                    curves[signals[number].name][recording.name] = np.frombuffer(entry.data)

        orders, checker = [], Checker(self._project)
        for recording in recordings:
            stored = [self._stored(signal, recording, checker) for signal in signals]
            record(recording, Outcome({n: entry for n, entry in enumerate(stored) if entry}))
            if missing := tuple(n for n, entry in enumerate(stored) if not entry):
                orders.append(Order(recording, missing))
        plan = self._plan(folder, signals, is_draft=False)
        Dispatch(plan, self._signals, self._limits, record).run(orders, progress, None)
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
        saved, elsewhere = self._index.current()
        folder = Folder(saved.path, saved.files | {file_name: text.encode()})
        description = self._index.describe(folder, [file_name], progress)[file_name]
        trial = Trial(self._project, description, elsewhere, tuple(recordings))
        plan = self._plan(folder, trial.targets, is_draft=True)
        Dispatch(plan, self._signals, self._limits, trial.record).run(
            trial.orders(), progress, None
        )
        return trial.result(len(self._classes), among)

    def _run_stale(
        self,
        recordings: Sequence[Recording],
        names: Iterable[str],
        progress: Progress,
        scheduler: str | None,
    ) -> None:
        folder, definitions = self._index.current()
        sources = _chosen(definitions, names)
        targets = defaultdict(list)
        with self._lock:
            for number, standing in enumerate(self._standings(recordings, sources).values()):
                for place in () if standing.failure else standing.missing:
                    targets[place].append(number)
            ledgers = [self._ledger(source) for source in sources]

        def record(recording: Recording, outcome: Outcome) -> None:
            checker = Checker(self._project)
            with self._lock:
                for number, entry in outcome.entries.items():
                    failure = outcome.failures.get(number)
                    if not checker.holds(entry, recording):
                        entry = failed_entry(recording, set())
                        failure = failure or Failure("", "", None, recording.name, None, _RESTLESS)
                    ledgers[number].record(recording, entry, failure)

        def save() -> None:
            with self._lock:
                for ledger in ledgers:
                    ledger.save()

        orders = [Order(recordings[place], tuple(targets[place])) for place in sorted(targets)]
        plan = self._plan(folder, sources, is_draft=False)
        Dispatch(plan, self._signals, self._limits, record, save).run(orders, progress, scheduler)

    def _plan(self, folder: Folder, targets: Sequence[Target], is_draft: bool) -> Plan:
        return Plan(secrets.token_hex(8), folder, self._classes, tuple(targets), is_draft)

    def _standings(
        self, recordings: Sequence[Recording], sources: list[SourceInfo]
    ) -> dict[SourceInfo, Standing]:
        with self._lock:
            defined = {source.key for source in (*self._index.latest.sources, *sources)}
            self._ledgers = {key: kept for key, kept in self._ledgers.items() if key in defined}
            return {each: self._ledger(each).standing(recordings, recordings) for each in sources}

    def _ledger(self, source: SourceInfo) -> Ledger:
        if source.key not in self._ledgers:
            file = f"votes-{digest(f'{source.key} {self._classes}')}.sqlite"
            self._ledgers[source.key] = Ledger(self._project, Store(self._cache / file))
        return self._ledgers[source.key]

    def _stored(self, signal: SignalInfo, recording: Recording, checker: Checker) -> Entry | None:
        rows = self._signals.read(recording.name, signal.key)
        return next((entry for _, _, entry in rows if checker.holds(entry, recording)), None)

    def _identify(self, recordings: Sequence[Recording]) -> str:
        known = self._identity
        if known[0] is not recordings:
            text = "\0".join([f"{each.name} {each.checksum}" for each in recordings])
            known = self._identity = recordings, digest(text)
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
