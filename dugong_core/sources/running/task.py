"""The task that runs sources on one recording."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from dugong_core.recordings import Recording
from dugong_core.sources.cache.entry import Entry, Lack
from dugong_core.sources.cache.stamps import Need, pack_needs, recording_stamp, unpack_needs
from dugong_core.sources.code import blame, outside, watch
from dugong_core.sources.code.describe import users_code
from dugong_core.sources.code.program import Folder
from dugong_core.sources.code.units import Library
from dugong_core.sources.decorators import Signal, Source
from dugong_core.sources.reports import Failure, SignalInfo, SourceInfo
from dugong_core.sources.running.answers import Ballot
from dugong_core.sources.running.jobs import (
    FunctionJob,
    SignalJob,
    SourceJob,
    has_voted,
    mark_of,
)
from dugong_core.sources.running.session import GAPS, Session
from dugong_core.workers import child

Target = SourceInfo | SignalInfo


@dataclass(frozen=True)
class Plan:
    """What is the same for all recordings of a run. `token` is new for each run."""

    token: str
    folder: Folder
    classes: tuple[str, ...]
    targets: tuple[Target, ...]
    is_draft: bool


class Task(NamedTuple):
    """`targets` are places in the plan's. See `Session` for the rest."""

    recording: Recording
    targets: tuple[int, ...]
    cached: dict[str, Entry]
    broken: dict[int, Failure]


@dataclass
class Outcome:
    """What became of a task.

    Attributes:
        entries: By target. One that failed has an entry too, which says what it depended on.
        signals: Those that were newly computed, by key.
        curves: In a draft, all that were used: (name, entry) by key.
    """

    entries: dict[int, Entry] = field(default_factory=dict)
    failures: dict[int, Failure] = field(default_factory=dict)
    signals: dict[str, Entry] = field(default_factory=dict)
    curves: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    printed: str = ""


_libraries: dict[str, Library] = {}


def run_task(plan: Plan, task: Task) -> Outcome:
    if plan.token not in _libraries:
        _libraries.clear()
        outside.forget_changed(plan.folder.path)
        _libraries[plan.token] = Library(plan.folder)
    library = _libraries[plan.token]
    disturbed = True
    while disturbed:
        with users_code(plan.folder) as printed:
            outcome, session = _attempt(plan, task, library)
            disturbed = library.tidy(list(session.ran.values()))
            vars(session).clear()  # Frees its signals now, where a cycle would keep them.
    outcome.printed = printed.getvalue() if plan.is_draft else ""
    return outcome


def failed_entry(recording: Recording, needs: set[Need]) -> Entry:
    """A failure stands until what led to it changes, or the recording's file is found elsewhere."""
    return _entry(recording, needs | {Need("path")}, None, 0.0, b"")


def _attempt(plan: Plan, task: Task, library: Library) -> tuple[Outcome, Session]:
    recording, outcome = task.recording, Outcome()
    session = Session(
        recording, library, Ballot(plan.classes), task.cached, task.broken, plan.is_draft
    )
    jobs: dict[int, FunctionJob] = {}
    for number in task.targets:
        target = plan.targets[number]
        started = task.broken.get(mark_of(target.key)) or _start(target, session, library)
        if isinstance(started, Failure):
            outcome.failures[number] = started
            outcome.entries[number] = failed_entry(recording, set())
        else:
            jobs[number] = started
    session.run(list(jobs.values()))
    session.learn()

    for number, job in jobs.items():
        outcome.entries[number], failure = _conclude(job, recording)
        if failure:
            outcome.failures[number] = failure
    for key, signal in session.signals.items():
        if signal.done == recording.frames or signal.lack:
            entry, failure = _conclude(signal, recording)
            if not failure and not signal.cached:
                outcome.signals[key] = entry
            if plan.is_draft and not failure and not entry.lack and key != GAPS.key:
                outcome.curves[key] = signal.definition.name, entry.data
    return outcome, session


def _start(target: Target, session: Session, library: Library) -> FunctionJob | Failure:
    child.mark[0], child.mark[1] = mark_of(target.key), -1
    kind = Source if isinstance(target, SourceInfo) else Signal
    try:
        return session.add(library.shared(target.file).own(target.name, kind), target.key)
    except BaseException as error:
        place = blame.place_of(error, ("", None))
        return Failure("", *place, session.recording.name, None, blame.message_of(error))
    finally:
        child.mark[0] = 0


def _conclude(job: FunctionJob, recording: Recording) -> tuple[Entry, Failure | None]:
    """A function shares the needs, the lack and the failure of every signal that it used."""
    family = job.family()
    needs = set().union(*(member.needs | watch.needs_of(member.reads or {}) for member in family))
    if failure := next((member.failure for member in reversed(family) if member.failure), None):
        return failed_entry(recording, needs), failure
    lack = next((member.lack for member in family if member.lack), None)
    data = b""
    if isinstance(job, SourceJob) and not lack:
        if job.went_without and not has_voted(job):
            lack = Lack("optional")
        else:
            data = job.votes().tobytes()
    elif isinstance(job, SignalJob) and not lack:
        data = job.array().tobytes()
    return _entry(recording, needs, lack, sum(member.seconds for member in family), data), None


def _entry(
    recording: Recording, needs: set[Need], lack: Lack | None, seconds: float, data: bytes
) -> Entry:
    packed = pack_needs(needs)
    stamp = recording_stamp(recording, unpack_needs(packed))
    return Entry(stamp, packed, json.dumps(lack) if lack else "", seconds, data)
