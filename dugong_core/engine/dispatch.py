"""Handing recordings to workers, and going on without whatever costs a worker its life."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from dugong_core.engine.cache import CacheEntry, EntryChecker, EntryStore, Row
from dugong_core.engine.code import error_location
from dugong_core.engine.function_runs import mark_of
from dugong_core.engine.inputs import READING_MARK
from dugong_core.engine.reports import Failure
from dugong_core.engine.session import MOST_SIGNALS
from dugong_core.engine.share_plans import SharePlan
from dugong_core.engine.task import (
    RecordingTask,
    RunPlan,
    ShareTask,
    TaskResult,
    failed_entry,
    run_share,
    run_task,
)
from dugong_core.errors import DugongError
from dugong_core.features.sections import Sections, in_groups, is_long
from dugong_core.progress import Progress, as_part
from dugong_core.recordings import Recording, Span
from dugong_core.workers import Limits, TaskFailure, run_tasks

STEP, LONG_STEP = "Running sources", "Running sources on frames"
_SAVE_SECONDS = 1.0
_FIRST_SHARES = 2


@dataclass(eq=False)
class WorkItem:
    """An item is some targets on one recording. It is `suspect` once it has lost a worker.

    With `wants_features`, a video that is decoded anyway is measured too. With `within`, only
    those frames are run, for a first look, and the result is not for the cache.
    """

    recording: Recording
    targets: tuple[int, ...]
    suspect: bool = False
    wants_features: bool = False
    within: Span | None = None


class Dispatch:
    """A dispatch carries out one plan in the workers.

    A function that runs out of time is given up on at once. After a crash or too much memory,
    each source is first tried by itself, since the one that was running may not be to blame.

    A long video is first shared among the workers, as far as its functions allow. One task then
    goes over all of it, and makes only the calls that the shares have left unanswered.

    Args:
        record: Takes each outcome.
        save: Called every second, and at the end however it comes.
    """

    def __init__(
        self,
        plan: RunPlan,
        signals: EntryStore,
        limits: Limits,
        record: Callable[[Recording, TaskResult], None],
        save: Callable[[], None] = lambda: None,
    ) -> None:
        self._plan, self._signals, self._limits = plan, signals, limits
        self._record, self._save_votes = record, save
        self._answers = EntryStore(plan.cache_folder / "sources" / "shares.sqlite")
        self._shares: dict[Recording, SharePlan] = {}
        self._waiting: dict[WorkItem, None] = {}
        self._broken: dict[int, Failure] = {}
        self._unreadable: dict[str, dict[int, Failure]] = {}
        self._new_signals: list[Row] = []
        self._saved = time.monotonic()

    def run(self, items: list[WorkItem], progress: Progress, scheduler: str | None) -> None:
        """Run the items. Progress counts short recordings, and then the frames of long videos."""
        long = {item.recording: item for item in items if is_long(item.recording)}
        self._run_whole([item for item in items if item.recording not in long], progress, scheduler)
        done, total = 0, sum(map(self._frames_read, long.values()))
        for videos in in_groups(list(long)):
            group = [long[video] for video in videos]
            in_order = sum(item.recording.frames for item in group if self._reads_in_order(item))
            shared = sum(map(self._frames_read, group)) - in_order
            self._run_shares(group, as_part(progress, done, shared, total), scheduler)
            self._run_whole(group, as_part(progress, done + shared, in_order, total), scheduler)
            done += shared + in_order
            self._shares.clear()

    def first_part(self, item: WorkItem, frame: int) -> Span | None:
        """Return a few shares from `frame` on, if they can be run alone and far more are to do."""
        shares: list[Span] = []
        with suppress(DugongError):
            shares = [] if self._reads_in_order(item) else self._plan_shares(item)
        if (
            sum(bool(self._shares[item.recording].wanted_on(s)) for s in shares)
            <= 2 * _FIRST_SHARES
        ):
            return None
        first = min(sum(share.stop <= frame for share in shares), len(shares) - _FIRST_SHARES)
        return Span(shares[first].start, shares[first + _FIRST_SHARES - 1].stop)

    def _reads_in_order(self, item: WorkItem) -> bool:
        return any(self._plan.targets[number].reads_in_order for number in item.targets)

    def _frames_read(self, item: WorkItem) -> int:
        """Count a long video's frames, twice if it is both shared out and read in order."""
        start, stop = item.within or (0, item.recording.frames)
        is_shared = any(self._plan.targets[number].on_shares for number in item.targets)
        return (stop - start) * (1 + (is_shared and self._reads_in_order(item)))

    def _run_shares(self, items: list[WorkItem], progress: Progress, scheduler: str | None) -> None:
        """Have the workers answer on every share. After a lost worker, they begin on the rest."""
        shares: list[tuple[WorkItem, Span]] = []
        for item in items:
            progress(STEP, 0, 0)  # Another step, so that shares done earlier set no pace.
            with suppress(DugongError):  # The run over the whole video says why it is unreadable.
                shares += [(item, share) for share in self._plan_shares(item)]
        total = sum(share.stop - share.start for _, share in shares)
        while shares := [(i, s) for i, s in shares if self._shares[i.recording].wanted_on(s)]:
            sizes = [share.stop - share.start for _, share in shares]
            results = run_tasks(
                partial(run_share, self._plan),
                _LazyTasks(shares, self._share_task),
                step=LONG_STEP,
                progress=as_part(progress, total - sum(sizes), sum(sizes), total),
                scheduler=scheduler,
                limits=self._limits,
                sizes=sizes,
            )
            with closing(results):
                for index, result in results:
                    item, share = shares[index]
                    if not isinstance(result, TaskFailure):
                        self._shares[item.recording].record(share, result)
                        continue
                    if result.cause != "time" or not self._leave_out(item, result):
                        self._shares[item.recording].give_up()
                    break

    def _plan_shares(self, item: WorkItem) -> list[Span]:
        """List the shares of a long video that an item covers."""
        if not any(self._plan.targets[number].on_shares for number in item.targets):
            return []
        recording, checker = item.recording, EntryChecker(self._plan.folder.path.parent)
        sections = Sections(recording, self._plan.cache_folder)
        cached = self._cached(checker, recording)
        shares = SharePlan(self._plan, item.targets, sections, cached, self._answers)
        self._shares[recording] = shares
        start, stop = item.within or (0, recording.frames)
        return [share for share in shares.shares if start <= share.start < stop]

    def _share_task(self, work: tuple[WorkItem, Span]) -> ShareTask:
        (item, share), shares = work, self._shares[work[0].recording]
        return ShareTask(
            item.recording,
            share,
            item.targets,
            shares.wanted_on(share),
            shares.cached_on(share),
            self._broken_on(item.recording),
            item.wants_features,
        )

    def _run_whole(self, items: list[WorkItem], progress: Progress, scheduler: str | None) -> None:
        self._waiting = dict.fromkeys(items)
        total = sum(map(_size, items))

        def report(step: str, done: int, waiting: int) -> None:
            progress(step, max(0, total - waiting + done), total)
            if time.monotonic() - self._saved > _SAVE_SECONDS:
                self._save()

        while self._waiting:
            try:
                self._run_until_worker_lost(report, scheduler)
            finally:
                self._save()

    def _run_until_worker_lost(self, progress: Progress, scheduler: str | None) -> None:
        """Stop at the first lost worker, since the others are likely heading for the same fault."""
        items = [item for item in self._waiting if item.suspect] or list(self._waiting)
        checker, are_long = EntryChecker(self._plan.folder.path.parent), is_long(items[0].recording)
        waiting = sum(map(_size, self._waiting))
        results = run_tasks(
            partial(run_task, self._plan),
            _LazyTasks(items, partial(self._task, checker)),
            step=LONG_STEP if are_long else STEP,
            progress=lambda step, done, _: progress(step, done, waiting),
            scheduler=scheduler,
            limits=self._limits,
            sizes=list(map(_size, items)) if are_long else None,
        )
        with closing(results):
            for index, result in results:
                item = items[index]
                if isinstance(result, TaskFailure):
                    self._lost(item, result)
                    if result.cause != "error":
                        return
                else:
                    self._finish(item, result)

    def _task(self, checker: EntryChecker, item: WorkItem) -> RecordingTask:
        recording, shares = item.recording, self._shares.get(item.recording)
        return RecordingTask(
            recording,
            item.targets,
            self._cached(checker, recording),
            self._broken_on(recording),
            item.wants_features,
            shares.answers if shares else {},
            item.within,
        )

    def _cached(self, checker: EntryChecker, recording: Recording) -> dict[str, CacheEntry]:
        stored = self._signals.read(recording.name)
        return {key: entry for _, key, entry in stored if checker.holds(entry, recording)}

    def _broken_on(self, recording: Recording) -> dict[int, Failure]:
        return self._broken | self._unreadable.get(recording.name, {})

    def _finish(self, item: WorkItem, result: TaskResult) -> None:
        del self._waiting[item]
        name = item.recording.name
        self._new_signals += [(name, key, entry) for key, entry in result.signals.items()]
        self._record(item.recording, result)
        if shares := self._shares.get(item.recording):
            self._save()
            saved = () if self._plan.is_draft else result.entries.keys() - result.failures.keys()
            shares.forget(set(result.signals).union(*map(self._plan.keys_on_shares, saved)))

    def _lost(self, item: WorkItem, loss: TaskFailure) -> None:
        if loss.cause in ("crash", "memory") and not item.suspect:
            del self._waiting[item]
            alone = replace(item, suspect=True, wants_features=False)
            self._waiting |= {replace(alone, targets=(n,)): None for n in item.targets}
        elif not self._leave_out(item, loss):
            entries = dict.fromkeys(item.targets, failed_entry(item.recording, set()))
            failures = dict.fromkeys(item.targets, _failure(item.recording, loss))
            self._finish(item, TaskResult(entries, failures))

    def _leave_out(self, item: WorkItem, loss: TaskFailure) -> bool:
        """Run no more what cost a worker its life. Say whether there was any such left."""
        mark = loss.mark[0]
        if loss.cause == "memory" and not _was_reading_sensor(item.recording, loss):
            mark = mark_of(self._plan.targets[item.targets[0]].key)
        name = item.recording.name
        broken = self._unreadable.setdefault(name, {}) if mark == READING_MARK else self._broken
        if not mark or mark in broken:
            return False
        broken[mark] = _failure(item.recording, loss)
        return True

    def _save(self) -> None:
        if self._new_signals:
            self._signals.write(self._new_signals, MOST_SIGNALS)
        self._save_votes()
        self._new_signals, self._saved = [], time.monotonic()


def _size(item: WorkItem) -> int:
    """Return what an item counts for in the progress."""
    return item.recording.frames if is_long(item.recording) else 1


def _was_reading_sensor(recording: Recording, loss: TaskFailure) -> bool:
    """Say whether reading took the memory. Pictures never do, though a source may hoard them."""
    return loss.mark[0] == READING_MARK and recording.kind != "video"


def _failure(recording: Recording, loss: TaskFailure) -> Failure:
    mark, frame = loss.mark
    if mark == READING_MARK and (loss.cause == "crash" or _was_reading_sensor(recording, loss)):
        message = error_location.message_of_lost_reader(loss)
    else:
        message = error_location.message_of_lost_worker(loss)
    place = error_location.place_of_lost_worker(loss, ("", None))
    return Failure("", *place, recording.name, frame if frame >= 0 else None, message)


class _LazyTasks(Sequence[Any]):
    """A task holds its recording's cached signals, so it is made only as it is sent."""

    def __init__(self, items: Sequence[Any], make: Callable[[Any], Any]) -> None:
        self._items, self._make = items, make

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._make(self._items[index])
