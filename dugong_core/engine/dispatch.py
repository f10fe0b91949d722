"""Handing recordings to workers, and going on without whatever costs a worker its life."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from dugong_core.engine.cache import EntryChecker, EntryStore, Row
from dugong_core.engine.code import error_location
from dugong_core.engine.function_runs import mark_of
from dugong_core.engine.inputs import READING_MARK
from dugong_core.engine.reports import Failure
from dugong_core.engine.session import MOST_SIGNALS
from dugong_core.engine.task import RecordingTask, RunPlan, TaskResult, failed_entry, run_task
from dugong_core.progress import Progress
from dugong_core.recordings import Recording
from dugong_core.workers import Limits, TaskFailure, run_tasks

STEP = "Running sources"
_SAVE_SECONDS = 1.0


@dataclass(eq=False)
class WorkItem:
    """An item is some targets on one recording. It is `suspect` once it has lost a worker.

    With `wants_features`, a video that is decoded anyway is measured too.
    """

    recording: Recording
    targets: tuple[int, ...]
    suspect: bool = False
    wants_features: bool = False


class Dispatch:
    """A dispatch carries out one plan in the workers.

    A function that runs out of time is given up on at once. After a crash or too much memory,
    each source is first tried by itself, since the one that was running may not be to blame.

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
        self._waiting: dict[WorkItem, None] = {}
        self._broken: dict[int, Failure] = {}
        self._unreadable: dict[str, dict[int, Failure]] = {}
        self._new_signals: list[Row] = []
        self._saved = time.monotonic()

    def run(self, items: list[WorkItem], progress: Progress, scheduler: str | None) -> None:
        self._waiting = dict.fromkeys(items)

        def report(*_: object) -> None:
            progress(STEP, max(0, len(items) - len(self._waiting)), len(items))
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
        checker = EntryChecker(self._plan.folder.path.parent)
        results = run_tasks(
            partial(run_task, self._plan),
            _LazyTasks(items, partial(self._task, checker)),
            step=STEP,
            progress=progress,
            scheduler=scheduler,
            limits=self._limits,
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
        recording = item.recording
        stored = self._signals.read(recording.name)
        cached = {key: entry for _, key, entry in stored if checker.holds(entry, recording)}
        broken = self._broken | self._unreadable.get(recording.name, {})
        return RecordingTask(recording, item.targets, cached, broken, item.wants_features)

    def _finish(self, item: WorkItem, result: TaskResult) -> None:
        del self._waiting[item]
        name = item.recording.name
        self._new_signals += [(name, key, entry) for key, entry in result.signals.items()]
        self._record(item.recording, result)

    def _lost(self, item: WorkItem, loss: TaskFailure) -> None:
        if loss.cause in ("crash", "memory") and not item.suspect:
            del self._waiting[item]
            self._waiting |= {WorkItem(item.recording, (n,), True): None for n in item.targets}
            return
        name, (mark, frame) = item.recording.name, loss.mark
        if loss.cause == "memory":
            mark = mark_of(self._plan.targets[item.targets[0]].key)
        who = "Reading the recording" if mark == READING_MARK else "It"
        place = error_location.place_of_lost_worker(loss, ("", None))
        message = error_location.message_of_lost_worker(loss, who)
        failure = Failure("", *place, name, frame if frame >= 0 else None, message)
        broken = self._unreadable.setdefault(name, {}) if mark == READING_MARK else self._broken
        if mark and mark not in broken:
            broken[mark] = failure
        else:  # Nothing is left to leave out.
            entries = dict.fromkeys(item.targets, failed_entry(item.recording, set()))
            self._finish(item, TaskResult(entries, dict.fromkeys(item.targets, failure)))

    def _save(self) -> None:
        if self._new_signals:
            self._signals.write(self._new_signals, MOST_SIGNALS)
        self._save_votes()
        self._new_signals, self._saved = [], time.monotonic()


class _LazyTasks(Sequence[RecordingTask]):
    """A task holds its recording's cached signals, so it is made only as it is sent."""

    def __init__(self, items: list[WorkItem], make: Callable[[WorkItem], RecordingTask]) -> None:
        self._orders, self._make = items, make

    def __len__(self) -> int:
        return len(self._orders)

    def __getitem__(self, index: Any) -> Any:
        return self._make(self._orders[index])
