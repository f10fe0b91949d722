"""The tasks that run sources: on one recording, and ahead of that on a share of a long video."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dugong_core.engine.cache import (
    CacheEntry,
    Dependency,
    pack_dependencies,
    recording_stamp,
    unpack_dependencies,
)
from dugong_core.engine.code import error_location, file_tracking, user_modules
from dugong_core.engine.code.loading import LoadedFunction, ProgramPool, users_code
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
from dugong_core.engine.share_answers import ShareAnswers, answers_key
from dugong_core.engine.share_session import ShareSession
from dugong_core.features import first_pass
from dugong_core.features.blocks import Blocks
from dugong_core.features.sections import Sections, is_long
from dugong_core.recordings import Recording, Span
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
    cache_folder: Path

    def keys_on_shares(self, number: int) -> dict[str, str]:
        """Map the key of each answer that a target needs from shares to its function's key."""
        target = self.targets[number]
        own = {target.key: self.classes[number]} if isinstance(target, SourceInfo) else {}
        return {answers_key(key, own.get(key)): key for key in target.on_shares.split()}


class RecordingTask(NamedTuple):
    """A task names some of the plan's `targets`, by place, and says whether features are wanted.

    See `RecordingSession` for the rest.
    """

    recording: Recording
    targets: tuple[int, ...]
    cached: dict[str, CacheEntry]
    broken: dict[int, Failure]
    wants_features: bool
    earlier: Mapping[str, Mapping[int, CacheEntry]]
    within: Span | None


class ShareTask(NamedTuple):
    """A task names the keys of the answers that are `wanted` on a share. See `ShareSession`."""

    recording: Recording
    share: Span
    targets: tuple[int, ...]
    wanted: frozenset[str]
    cached: dict[str, CacheEntry]
    broken: dict[int, Failure]
    wants_features: bool


class ShareResult(NamedTuple):
    """A result holds `ShareAnswers` by key, and the keys of the functions that `stopped` early."""

    answers: dict[str, CacheEntry]
    stopped: set[str]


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
    pool, disturbed = _pool_for(plan), True
    while disturbed:
        with users_code(plan.folder) as printed:
            result, session = _run_once(plan, task, pool)
            disturbed = pool.drop_changed(list(session.ran.values()))
            vars(session).clear()  # Frees its signals now, where a cycle would keep them.
    result.printed = printed.getvalue() if plan.is_draft else ""
    return result


def run_share(plan: RunPlan, task: ShareTask) -> ShareResult:
    """Run the wanted functions on a share. What goes wrong is left for `run_task` to explain."""
    recording, share, pool = task.recording, task.share, _pool_for(plan)
    if not task.wanted:
        return ShareResult({}, set())
    sections, answers = Sections(recording, plan.cache_folder), {}
    with users_code(plan.folder):
        session = ShareSession(sections, share, pool, task.cached, task.broken, task.wants_features)
        for number in task.targets:
            _add_to_share(plan, number, task, session, pool)
        session.run()
        # Code that writes files may be keeping state in them.
        runs = {} if file_tracking.has_written() else session.runs
        for key, run in runs.items():
            if not run.cached and not run.has_stopped:
                data = ShareAnswers(share.start, run.answers).tobytes()
                answers[key] = _entry(recording, run.all_dependencies(), None, run.seconds, data)
    return ShareResult(answers, set(task.wanted - answers.keys()))


def failed_entry(recording: Recording, dependencies: set[Dependency]) -> CacheEntry:
    """Return the entry of a failure, which holds until its cause changes or the file moves."""
    return _entry(recording, dependencies | {Dependency("path")}, None, 0.0, b"")


def _pool_for(plan: RunPlan) -> ProgramPool:
    if plan.token not in _pools:
        _pools.clear()
        user_modules.forget_changed(plan.folder.path)
        _pools[plan.token] = ProgramPool(plan.folder)
    return _pools[plan.token]


def _add_to_share(
    plan: RunPlan, number: int, task: ShareTask, session: ShareSession, pool: ProgramPool
) -> None:
    target, keys = plan.targets[number], plan.keys_on_shares(number)
    if task.wanted.isdisjoint(keys) or mark_of(target.key) in task.broken:
        return
    with suppress(BaseException):
        functions = _load(target, pool).on_shares
        for key in filter(task.wanted.__contains__, keys):
            function = functions[keys[key]]
            if isinstance(function, Source):
                session.add_source(function, VoteParser(plan.classes[number]), key)
            elif isinstance(function, Signal):
                session.add_signal(function)
    child.mark[0] = 0


def _load(target: Target, pool: ProgramPool) -> LoadedFunction:
    child.mark[0], child.mark[1] = mark_of(target.key), -1
    kind, question = (Source, target.question) if isinstance(target, SourceInfo) else (Signal, None)
    return pool.shared(target.file).own(target.name, kind, question)


def _run_once(
    plan: RunPlan, task: RecordingTask, pool: ProgramPool
) -> tuple[TaskResult, RecordingSession]:
    recording, result = task.recording, TaskResult()
    sections = Sections(recording, plan.cache_folder)
    session = RecordingSession(
        sections,
        pool,
        task.cached,
        task.broken,
        fresh_prints=plan.is_draft,
        wants_features=task.wants_features,
        earlier=task.earlier,
        within=task.within,
    )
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
    if task.wants_features and not session.tracker.read_failed:
        result.features = session.inputs.first_pass.blocks or _features_from_thumbnails(sections)

    for number, activity in activities.items():
        result.entries[number], failure = _entry_and_failure(activity, recording)
        if failure:
            result.failures[number] = failure
    for key, signal in session.signals.items():
        if signal.done == recording.frames or signal.missing_input:
            entry, failure = _entry_and_failure(signal, recording)
            if not (failure or signal.cached or task.within):
                result.signals[key] = entry
            if plan.is_draft and not failure and not entry.missing_input and key != GAPS.key:
                result.curves[key] = signal.definition.name, entry.data
    return result, session


def _features_from_thumbnails(sections: Sections) -> Blocks | None:
    """Measure a long video that has been decoded whole. A fault is left for the features' run."""
    with suppress(Exception):
        recording = sections.recording
        if is_long(recording) and sections.has_thumbnails(Span(0, recording.frames)):
            return first_pass.measure(sections)
    return None


def _start(
    target: Target, parser: VoteParser, session: RecordingSession, pool: ProgramPool
) -> FunctionRun | Failure:
    try:
        return session.add(_load(target, pool), target.key, parser)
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
