"""One source's results on all recordings, and which of them still hold."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from dugong_core.recordings import Recording
from dugong_core.sources.cache.entry import Checker, Entry, Lack
from dugong_core.sources.cache.stamps import digest
from dugong_core.sources.cache.store import Row, Store
from dugong_core.sources.reports import Failure


@dataclass(frozen=True, eq=False)
class Standing:
    """Of one source on some recordings.

    Attributes:
        entries: For each recording, its entry, or None where there is none that holds.
        missing: The places of those.
        digest: Of the votes.
    """

    recordings: Sequence[Recording]
    entries: list[Entry | None]
    missing: list[int]
    failure: Failure | None
    seconds: float
    digest: str
    checker: Checker

    @property
    def complete(self) -> bool:
        return not self.missing and not self.failure


class Ledger:
    """Failures are kept in memory only, so that a new start tries again. Not thread-safe."""

    def __init__(self, project: Path, store: Store | None) -> None:
        self._project, self._store = project, store
        self._entries: dict[str, Entry] = {}
        self._failures: dict[str, tuple[Entry, Failure]] = {}
        self._version: object = None
        self._unsaved: list[Row] = []
        self._standing: Standing | None = None

    def record(self, recording: Recording, entry: Entry, failure: Failure | None) -> None:
        self._standing = None
        if failure:
            self._entries.pop(recording.name, None)
            self._failures[recording.name] = entry, failure
        else:
            self._entries[recording.name] = entry
            self._unsaved.append((recording.name, "", entry))

    def forget_failures(self) -> None:
        if self._failures:
            self._failures, self._standing = {}, None

    def save(self) -> None:
        if self._store and self._unsaved:
            was_current = self._version == self._store.version()
            self._store.write(self._unsaved)
            if was_current:
                self._version = self._store.version()
        self._unsaved = []

    def standing(
        self, recordings: Sequence[Recording], among: Sequence[Recording] | None
    ) -> Standing:
        """`among` are all of the project's recordings, against which mistyped names are found."""
        if self._store and (version := self._store.version()) != self._version:
            rows = [*self._store.read(), *self._unsaved]
            self._entries = {name: entry for name, _, entry in rows}
            self._version, self._standing = version, None
        known = self._standing
        if not known or known.recordings is not recordings or known.checker.outdated():
            known = self._standing = self._check(recordings, among)
        return known

    def _check(
        self, recordings: Sequence[Recording], among: Sequence[Recording] | None
    ) -> Standing:
        checker, stored = Checker(self._project), self._entries
        entries = [
            entry if (entry := stored.get(each.name)) and checker.holds(entry, each) else None
            for each in recordings
        ]
        missing = [place for place, entry in enumerate(entries) if entry is None]
        held = [entry for entry in entries if entry]
        failures = [
            failed[1]
            for each in map(recordings.__getitem__, missing if self._failures else ())
            if (failed := self._failures.get(each.name)) and checker.holds(failed[0], each)
        ]
        if failures:
            others = len({failure.recording for failure in failures}) - 1
            failure: Failure | None = replace(failures[0], others=others)
        else:
            failure = _mistyped(entries, among) if among is not None else None
        votes = (
            "" if missing else digest(b"\xfe".join([b"\xfd" if e.lack else e.data for e in held]))
        )
        seconds = sum([entry.seconds for entry in held])
        return Standing(recordings, entries, missing, failure, seconds, votes, checker)


def _mistyped(entries: list[Entry | None], among: Sequence[Recording]) -> Failure | None:
    """A column or a channel that one recording lacks is missing input. One that all lack is not."""
    lacks = [Lack(*json.loads(lack)) for lack in sorted({e.lack for e in entries if e and e.lack})]
    for lack in lacks:
        if lack.kind == "column" and not any(lack.name in each.metadata for each in among):
            columns = {column for each in among for column in each.metadata}
            return _unknown(lack, columns, "Attach a table on the Recordings screen.")
        if lack.kind == "channel" and not any(lack.name in each.channels for each in among):
            # A side sensor's channels are known only where the source has been run.
            unseen = len(entries) < len(among) and any(each.side_sensor for each in among)
            if not unseen and all(entry and entry.lack for entry in entries):
                return _unknown(lack, set(lack.choices), "")
    return None


def _unknown(lack: Lack, known: set[str], otherwise: str) -> Failure:
    by_lowercase = {name.lower(): name for name in sorted(known)}
    if close := get_close_matches(lack.name.lower(), by_lowercase, n=1):
        advice = f"Did you mean {by_lowercase[close[0]]!r}?"
    elif known:
        advice = f"There are: {', '.join(sorted(known)[:20])}."
    else:
        advice = otherwise
    message = f"No recording has a {lack.kind} {lack.name!r}. {advice}"
    return Failure("", "", lack.lines_down, None, None, message)
