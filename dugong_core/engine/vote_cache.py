"""Each source's cached results on all recordings, and the `Votes` that they add up to."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

import numpy as np

from dugong_core.data import Layout, SpanVotes, Votes
from dugong_core.data.checks import as_frame_rates, read_only
from dugong_core.digests import digest
from dugong_core.engine.answers import RecordedVotes
from dugong_core.engine.cache import (
    CacheEntry,
    EntryChecker,
    EntryStore,
    Row,
    signals_used,
    unpack_dependencies,
)
from dugong_core.engine.reports import Failure, SourceInfo
from dugong_core.recordings import Recording
from dugong_core.sources.views import MissingReason

_WHERE_COLUMNS_ARE = (
    "Attach a table on the Recordings screen, or if the column is hidden as truth or for grouping, "
    "see Columns there."
)


@dataclass(frozen=True, eq=False)
class CacheStatus:
    """The status says how far one source has been run on some recordings.

    Attributes:
        entries: for each recording, its entry, or None where there is none that holds.
        missing: the places of the recordings that have none.
        digest: changes whenever the votes do.
    """

    recordings: Sequence[Recording]
    entries: list[CacheEntry | None]
    missing: list[int]
    failure: Failure | None
    seconds: float
    digest: str
    checker: EntryChecker

    @property
    def complete(self) -> bool:
        return not self.missing and not self.failure

    @cached_property
    def signals_digest(self) -> str:
        """Return a text that changes with the signals that were used; "" where none was."""
        held = [entry for entry in self.entries if entry]
        if not any(map(signals_used, {entry.dependencies for entry in held})):
            return ""
        return digest("".join([entry.stamp + entry.dependencies for entry in held]))


class VoteCache:
    """The cache keeps one source's results on all recordings. It is not thread-safe.

    Failures are kept in memory only, so that a new start tries again.
    """

    def __init__(self, project: Path, store: EntryStore | None) -> None:
        self._project, self._store = project, store
        self._entries: dict[str, CacheEntry] = {}
        self._failures: dict[str, tuple[CacheEntry, Failure]] = {}
        self._version: object = None
        self._unsaved: list[Row] = []
        self._status: CacheStatus | None = None

    def record(self, recording: Recording, entry: CacheEntry, failure: Failure | None) -> None:
        """Take one recording's new result. `save` writes it to disk."""
        self._status = None
        if failure:
            self._entries.pop(recording.name, None)
            self._failures[recording.name] = entry, failure
        else:
            self._entries[recording.name] = entry
            self._unsaved.append((recording.name, "", entry))

    def forget_failures(self) -> None:
        if self._failures:
            self._failures, self._status = {}, None

    def save(self) -> None:
        if self._store and self._unsaved:
            was_current = self._version == self._store.version()
            self._store.write(self._unsaved)
            if was_current:
                self._version = self._store.version()
        self._unsaved = []

    def status(
        self, recordings: Sequence[Recording], among: Sequence[Recording] | None
    ) -> CacheStatus:
        """Check the results on these recordings.

        A column or channel that none of the recordings in `among` has is reported as a mistake.
        """
        if self._store and (version := self._store.version()) != self._version:
            rows = [*self._store.read(), *self._unsaved]
            self._entries = {name: entry for name, _, entry in rows}
            self._version, self._status = version, None
        known = self._status
        if not known or known.recordings is not recordings or known.checker.outdated():
            known = self._status = self._check(recordings, among)
        return known

    def _check(
        self, recordings: Sequence[Recording], among: Sequence[Recording] | None
    ) -> CacheStatus:
        checker, stored = EntryChecker(self._project), self._entries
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
            failure = _mistyped_name(entries, among) if among is not None else None
        votes = (
            ""
            if missing
            else digest(b"\xfe".join([b"\xfd" if e.missing_input else e.data for e in held]))
        )
        seconds = sum([entry.seconds for entry in held])
        return CacheStatus(recordings, entries, missing, failure, seconds, votes, checker)


def _mistyped_name(entries: list[CacheEntry | None], among: Sequence[Recording]) -> Failure | None:
    """Report a column or a channel that no recording has, since its name is likely mistyped."""
    reasons = [
        MissingReason(*json.loads(missing_input))
        for missing_input in sorted({e.missing_input for e in entries if e and e.missing_input})
    ]
    for missing_input in reasons:
        if missing_input.kind == "column" and not any(
            missing_input.name in each.metadata for each in among
        ):
            columns = {column for each in among for column in each.metadata}
            return _no_such_name(missing_input, columns, _WHERE_COLUMNS_ARE)
        if missing_input.kind == "channel" and not any(
            missing_input.name in each.channels for each in among
        ):
            # A companion sensor's channels are known only where the source has been run.
            unseen = len(entries) < len(among) and any(each.companion_sensor for each in among)
            if not unseen and all(entry and entry.missing_input for entry in entries):
                return _no_such_name(missing_input, set(missing_input.choices), "")
    return None


def _no_such_name(missing_input: MissingReason, known: set[str], otherwise: str) -> Failure:
    by_lowercase = {name.lower(): name for name in sorted(known)}
    if close := get_close_matches(missing_input.name.lower(), by_lowercase, n=1):
        advice = f"Did you mean {by_lowercase[close[0]]!r}?"
    elif known:
        advice = f"There are: {', '.join(sorted(known)[:20])}. {otherwise}".rstrip()
    else:
        advice = otherwise
    message = f"No recording has a {missing_input.kind} {missing_input.name!r}. {advice}"
    return Failure("", "", missing_input.lines_down, None, None, message)


def assemble_votes(
    recordings: Sequence[Recording], statuses: dict[SourceInfo, CacheStatus], classes: int
) -> Votes:
    """Return the votes of the sources that ran on every recording."""
    entries = {
        source: [entry for entry in status.entries if entry]
        for source, status in statuses.items()
        if status.complete
    }
    lengths = np.array([recording.frames for recording in recordings], np.int64)
    layout = Layout.of(lengths, [recording.group for recording in recordings])
    rows: dict[SourceInfo, RecordedVotes] = {}
    spans: dict[SourceInfo, SpanVotes] = {}
    by_patient = []
    for source, own in entries.items():
        by_frame = source.resolution == "frame"
        recorded = RecordedVotes.joined([entry.data for entry in own], layout, by_frame, classes)
        from_row = _from_patients_rows(own, recordings) and recorded.once_a_patient(layout)
        if from_row:
            claim = "most" if by_frame else source.claim
            spans[source] = from_row.as_source(source.name, claim)
            by_patient.append(source.name)
        elif by_frame:
            rows[source] = recorded
        else:
            spans[source] = recorded.as_source(source.name, source.claim)
    present = [[not entry.missing_input for entry in entries[each]] for each in (*rows, *spans)]
    plain = np.array([each.vote for each in rows.values()], np.int8)
    return Votes(
        layout,
        classes,
        tuple(source.name for source in rows),
        read_only(plain.reshape(len(rows), layout.frames)),
        tuple(spans.values()),
        np.array(present, bool).reshape(len(entries), len(recordings)).T,
        as_frame_rates([recording.frame_rate for recording in recordings], len(recordings)),
        {row: each.graded for row, each in enumerate(rows.values()) if each.graded is not None},
    ).counted_by_patient(by_patient)


def _from_patients_rows(entries: Sequence[CacheEntry], recordings: Sequence[Recording]) -> bool:
    """Say whether a source read columns, and only such as came from a table of patients."""
    read = {
        each for packed in {e.dependencies for e in entries} for each in unpack_dependencies(packed)
    }
    columns = {each.name for each in read if each.kind == "column"}
    if not columns or any(each.kind not in ("column", "file") for each in read):
        return False
    return all(
        column in each.patient_fields
        for each in recordings
        for column in columns
        if column in each.metadata
    )
