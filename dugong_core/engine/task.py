"""The task that runs sources on one recording."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from dugong_core.engine.cache import (
    CacheEntry,
    Dependency,
    pack_dependencies,
    recording_stamp,
    unpack_dependencies,
)
from dugong_core.engine.code import error_location, file_tracking, user_modules
from dugong_core.engine.code.loading import ProgramPool, users_code
from dugong_core.engine.code.program import FolderSnapshot
from dugong_core.engine.function_runs import (
    FunctionRun,
    SignalRun,
    SourceRun,
    VoteParser,
    has_voted,
    mark_of,
)
from dugong_core.engine.reports import Failure, SignalInfo, SourceInfo
from dugong_core.engine.session import GAPS, RecordingSession
from dugong_core.features.blocks import Blocks
from dugong_core.features.plain import SharedPass
from dugong_core.recordings import Recording
from dugong_core.sources.decorators import Signal, Source
from dugong_core.sources.views import MissingReason
from dugong_core.workers import child

Target = SourceInfo | SignalInfo


@dataclass(frozen=True)
class RunPlan:
    """A plan holds what is the same for all recordings of a run.

    Attributes:
        token: New for each run.
        classes: For each of the `targets`, the classes of its question.
    """

    token: str
    folder: FolderSnapshot
    classes: tuple[tuple[str, ...], ...]
    targets: tuple[Target, ...]
    is_draft: bool


class RecordingTask(NamedTuple):
    """A task names some of the plan's `targets`, by place, and says whether features are wanted.

    See `RecordingSession` for the rest.
    """

    recording: Recording
    targets: tuple[int, ...]
    cached: dict[str, CacheEntry]
    broken: dict[int, Failure]
    wants_features: bool = False


@dataclass
class TaskResult:
    """A result holds what a task computed.

    Attributes:
        entries: By target. One that failed has an entry too, which says what it depended on.
        signals: Those that were newly computed, by key.
        curves: In a draft, all that were used: (name, entry) by key.
        features: If they were wanted, and the functions had the whole video decoded.
    """

    entries: dict[int, CacheEntry] = field(default_factory=dict)
    failures: dict[int, Failure] = field(default_factory=dict)
    signals: dict[str, CacheEntry] = field(default_factory=dict)
    curves: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    printed: str = ""
    features: Blocks | None = None


_pools: dict[str, ProgramPool] = {}


def run_task(plan: RunPlan, task: RecordingTask) -> TaskResult:
    """Run a task's functions, and again apart if they disturbed each other through shared state."""
    if plan.token not in _pools:
        _pools.clear()
        user_modules.forget_changed(plan.folder.path)
        _pools[plan.token] = ProgramPool(plan.folder)
    pool = _pools[plan.token]
    disturbed = True
    while disturbed:
        with users_code(plan.folder) as printed:
            result, session = _run_once(plan, task, pool)
            disturbed = pool.drop_changed(list(session.ran.values()))
            vars(session).clear()  # Frees its signals now, where a cycle would keep them.
    result.printed = printed.getvalue() if plan.is_draft else ""
    return result


def failed_entry(recording: Recording, dependencies: set[Dependency]) -> CacheEntry:
    """Return the entry of a failure, which holds until its cause changes or the file moves."""
    return _entry(recording, dependencies | {Dependency("path")}, None, 0.0, b"")


def _run_once(
    plan: RunPlan, task: RecordingTask, pool: ProgramPool
) -> tuple[TaskResult, RecordingSession]:
    recording, result = task.recording, TaskResult()
    session = RecordingSession(recording, pool, task.cached, task.broken, plan.is_draft)
    shared_pass = SharedPass(recording)
    if task.wants_features:
        session.inputs.frame_buffer.shared_pass = shared_pass
    activities: dict[int, FunctionRun] = {}
    for number in task.targets:
        target, parser = plan.targets[number], VoteParser(plan.classes[number])
        started = task.broken.get(mark_of(target.key)) or _start(target, parser, session, pool)
        if isinstance(started, Failure):
            result.failures[number] = started
            result.entries[number] = failed_entry(recording, set())
        else:
            activities[number] = started
    session.run(list(activities.values()))
    session.learn()
    if not session.tracker.read_failed:
        result.features = shared_pass.blocks

    for number, activity in activities.items():
        result.entries[number], failure = _entry_and_failure(activity, recording)
        if failure:
            result.failures[number] = failure
    for key, signal in session.signals.items():
        if signal.done == recording.frames or signal.missing_input:
            entry, failure = _entry_and_failure(signal, recording)
            if not failure and not signal.cached:
                result.signals[key] = entry
            if plan.is_draft and not failure and not entry.missing_input and key != GAPS.key:
                result.curves[key] = signal.definition.name, entry.data
    return result, session


def _start(
    target: Target, parser: VoteParser, session: RecordingSession, pool: ProgramPool
) -> FunctionRun | Failure:
    child.mark[0], child.mark[1] = mark_of(target.key), -1
    kind, question = (Source, target.question) if isinstance(target, SourceInfo) else (Signal, None)
    try:
        return session.add(
            pool.shared(target.file).own(target.name, kind, question), target.key, parser
        )
    except BaseException as error:
        place = error_location.place_of(error, ("", None))
        return Failure("", *place, session.recording.name, None, error_location.message_of(error))
    finally:
        child.mark[0] = 0


def _entry_and_failure(
    activity: FunctionRun, recording: Recording
) -> tuple[CacheEntry, Failure | None]:
    """Wrap up a function's run. It shares what its signals depended on, lacked or failed at."""
    family = activity.family()
    dependencies = set().union(
        *(
            member.dependencies | file_tracking.dependencies_of(member.reads or {})
            for member in family
        )
    )
    if failure := next((member.failure for member in reversed(family) if member.failure), None):
        return failed_entry(recording, dependencies), failure
    dependencies |= {
        Dependency("signal", member.definition.name, member.key)
        for member in family[1:]
        if isinstance(member, SignalRun)
        and member.key != GAPS.key
        and member.done == recording.frames
    }
    missing_input = next((member.missing_input for member in family if member.missing_input), None)
    data = b""
    if isinstance(activity, SourceRun) and not missing_input:
        if activity.asked_for_missing and not has_voted(activity):
            missing_input = MissingReason("optional")
        else:
            data = activity.votes().tobytes()
    elif isinstance(activity, SignalRun) and not missing_input:
        data = activity.array().tobytes()
    return _entry(
        recording, dependencies, missing_input, sum(member.seconds for member in family), data
    ), None


def _entry(
    recording: Recording,
    dependencies: set[Dependency],
    missing_input: MissingReason | None,
    seconds: float,
    data: bytes,
) -> CacheEntry:
    packed = pack_dependencies(dependencies)
    stamp = recording_stamp(recording, unpack_dependencies(packed))
    return CacheEntry(
        stamp, packed, json.dumps(missing_input) if missing_input else "", seconds, data
    )
