"""The cached signals that a project's sources use, as columns for the learner."""

import threading
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dugong_core.digests import digest
from dugong_core.engine.cache import Dependency, EntryChecker, EntryStore, signals_used
from dugong_core.engine.vote_cache import CacheStatus
from dugong_core.recordings import Recording

_MOST_COLUMNS = 200


class UsedSignals:
    """This reads the signals of the sources that ran on every recording. It is thread-safe.

    The cache can lose a signal and keep the votes that used it. Such recordings are reported as
    `lost`, until the sources have been run on them once more.
    """

    def __init__(self, project: Path, store: EntryStore) -> None:
        self._project, self._store = project, store
        self._lock = threading.Lock()
        self._read = self._repaired = ""
        self._columns: list[NDArray[np.float32]] = []
        self._lost: list[int] = []

    def key(self, statuses: Collection[CacheStatus]) -> str:
        """Return a text that changes whenever `read` would give something else."""
        used = _digest(statuses)
        return f"{used} repaired" if used == self._repaired else used

    def lost(self, statuses: Collection[CacheStatus]) -> list[int]:
        """Return the places of the recordings on which `read` has missed a signal."""
        with self._lock:
            return self._lost if self._lost and self._read == _digest(statuses) else []

    def note_repair(self) -> None:
        """Note that the lost signals were measured again. Trying twice would not help."""
        with self._lock:
            self._repaired, self._read, self._lost = self._read, "", []

    def read(
        self, recordings: Sequence[Recording], statuses: Collection[CacheStatus]
    ) -> list[NDArray[np.float32]]:
        """Return (frames, signals) for each recording, in order of name, with NaN where missing."""
        with self._lock:
            if (used := _digest(statuses)) != self._read or len(self._columns) != len(recordings):
                self._columns, lost = self._load(recordings, statuses)
                self._read, self._lost = used, [] if used == self._repaired else lost
            return self._columns

    def _load(
        self, recordings: Sequence[Recording], statuses: Collection[CacheStatus]
    ) -> tuple[list[NDArray[np.float32]], list[int]]:
        used: list[set[Dependency]] = [set() for _ in recordings]
        for status in statuses:
            for own, entry in zip(used, status.entries, strict=True):
                if entry and status.complete:
                    own |= signals_used(entry.dependencies)
        signals = sorted(set().union(*used))[:_MOST_COLUMNS]
        rows = self._store.read_keys(signal.stamp for signal in signals) if signals else []
        entries, checker = (
            {(name, key): entry for name, key, entry in rows},
            EntryChecker(self._project),
        )
        columns, lost = [], set()
        for place, (recording, own) in enumerate(zip(recordings, used, strict=True)):
            values = np.full((recording.frames, len(signals)), np.nan, np.float32)
            for column, signal in enumerate(signals):
                if signal not in own:
                    continue
                entry = entries.get((recording.name, signal.stamp))
                if not (entry and checker.holds(entry, recording)):
                    lost.add(place)
                elif entry.data:
                    numbers = np.frombuffer(entry.data)
                    fits = np.abs(numbers) <= np.finfo(np.float32).max
                    values[fits, column] = numbers[fits]
            values.flags.writeable = False
            columns.append(values)
        return columns, sorted(lost)


def _digest(statuses: Collection[CacheStatus]) -> str:
    return digest(str(sorted({each.signals_digest for each in statuses if each.complete} - {""})))
