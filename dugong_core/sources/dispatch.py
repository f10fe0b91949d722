"""Handing recordings to workers, and going on without whatever costs a worker its life."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from dugong_core.progress import Progress
from dugong_core.recordings import Recording
from dugong_core.sources.cache.entry import Checker
from dugong_core.sources.cache.store import Row, Store
from dugong_core.sources.code import blame
from dugong_core.sources.reports import Failure
from dugong_core.sources.running.jobs import READER_MARK, mark_of
from dugong_core.sources.running.session import MOST_SIGNALS
from dugong_core.sources.running.task import Outcome, Plan, Task, failed_entry, run_task
from dugong_core.workers import Limits, TaskFailure, run_tasks

STEP = "Running sources"
_SAVE_SECONDS = 1.0


@dataclass(eq=False)
class Order:
    """Some of the plan's targets on one recording. `suspect` once they have lost a worker."""

    recording: Recording
    targets: tuple[int, ...]
    suspect: bool = False


class Dispatch:
    """One run.

    A function that runs out of time is given up on at once. After a crash or too much memory,
    each source is first tried by itself, since the one that was running may not be to blame.

    Args:
        record: Takes each outcome.
        save: Called every second, and at the end however it comes.
    """

    def __init__(
        self,
        plan: Plan,
        signals: Store,
        limits: Limits,
        record: Callable[[Recording, Outcome], None],
        save: Callable[[], None] = lambda: None,
    ) -> None:
        self._plan, self._signals, self._limits = plan, signals, limits
        self._record, self._save_votes = record, save
        self._waiting: dict[Order, None] = {}
        self._broken: dict[int, Failure] = {}
        self._unreadable: dict[str, dict[int, Failure]] = {}
        self._new_signals: list[Row] = []
        self._saved = time.monotonic()

    def run(self, orders: list[Order], progress: Progress, scheduler: str | None) -> None:
        self._waiting = dict.fromkeys(orders)

        def report(*_: object) -> None:
            progress(STEP, max(0, len(orders) - len(self._waiting)), len(orders))
            if time.monotonic() - self._saved > _SAVE_SECONDS:
                self._save()

        while self._waiting:
            try:
                self._until_a_loss(report, scheduler)
            finally:
                self._save()

    def _until_a_loss(self, progress: Progress, scheduler: str | None) -> None:
        """Ends early, since the other workers are likely to be heading for the same fault."""
        orders = [order for order in self._waiting if order.suspect] or list(self._waiting)
        checker = Checker(self._plan.folder.path.parent)
        results = run_tasks(
            partial(run_task, self._plan),
            _Lazy(orders, partial(self._task, checker)),
            step=STEP,
            progress=progress,
            scheduler=scheduler,
            limits=self._limits,
        )
        with closing(results):
            for index, result in results:
                order = orders[index]
                if isinstance(result, TaskFailure):
                    self._lost(order, result)
                    if result.cause != "error":
                        return
                else:
                    self._finish(order, result)

    def _task(self, checker: Checker, order: Order) -> Task:
        recording = order.recording
        stored = self._signals.read(recording.name)
        cached = {key: entry for _, key, entry in stored if checker.holds(entry, recording)}
        broken = self._broken | self._unreadable.get(recording.name, {})
        return Task(recording, order.targets, cached, broken)

    def _finish(self, order: Order, outcome: Outcome) -> None:
        del self._waiting[order]
        name = order.recording.name
        self._new_signals += [(name, key, entry) for key, entry in outcome.signals.items()]
        self._record(order.recording, outcome)

    def _lost(self, order: Order, loss: TaskFailure) -> None:
        if loss.cause in ("crash", "memory") and not order.suspect:
            del self._waiting[order]
            self._waiting |= {Order(order.recording, (n,), True): None for n in order.targets}
            return
        name, (mark, frame) = order.recording.name, loss.mark
        if loss.cause == "memory":
            mark = mark_of(self._plan.targets[order.targets[0]].key)
        who = "Reading the recording" if mark == READER_MARK else "It"
        place = blame.place_of_lost(loss, ("", None))
        message = blame.message_of_lost(loss, who)
        failure = Failure("", *place, name, frame if frame >= 0 else None, message)
        broken = self._unreadable.setdefault(name, {}) if mark == READER_MARK else self._broken
        if mark and mark not in broken:
            broken[mark] = failure
        else:  # Nothing is left to leave out.
            entries = dict.fromkeys(order.targets, failed_entry(order.recording, set()))
            self._finish(order, Outcome(entries, dict.fromkeys(order.targets, failure)))

    def _save(self) -> None:
        if self._new_signals:
            self._signals.write(self._new_signals, MOST_SIGNALS)
        self._save_votes()
        self._new_signals, self._saved = [], time.monotonic()


class _Lazy(Sequence[Task]):
    """A task holds its recording's cached signals, so it is made only as it is sent."""

    def __init__(self, orders: list[Order], make: Callable[[Order], Task]) -> None:
        self._orders, self._make = orders, make

    def __len__(self) -> int:
        return len(self._orders)

    def __getitem__(self, index: Any) -> Any:
        return self._make(self._orders[index])
