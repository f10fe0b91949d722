"""What an unsaved file does on a few recordings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import numpy as np

from dugong_core.engine.code.loading import MOST_PRINTED, FileDescription
from dugong_core.engine.dispatch import WorkItem
from dugong_core.engine.owners import name_taken
from dugong_core.engine.reports import (
    Curves,
    Definitions,
    Draft,
    Failure,
)
from dugong_core.engine.task import Target, TaskResult
from dugong_core.engine.vote_cache import VoteCache, assemble_votes
from dugong_core.features.sections import is_long
from dugong_core.features.store import FeatureStore
from dugong_core.features.working_copy import copy_size
from dugong_core.recordings import Recording


class DraftRun:
    """This gathers what an unsaved file does on a few recordings.

    `saved` are the folder's definitions, whose names a draft in another file cannot take.
    """

    def __init__(
        self,
        project: Path,
        description: FileDescription,
        saved: Definitions,
        recordings: Sequence[Recording],
    ) -> None:
        own = description.definitions
        taken = [
            name_taken(source, other)
            for source in own.sources
            for other in saved.sources
            if source.name == other.name and source.file != other.file
        ]
        self._own = replace(own, errors=(*own.errors, *taken))
        self._recordings = recordings
        self.targets: list[Target] = [*own.sources, *own.signals]
        self._caches = [VoteCache(project, None) for _ in self.targets]
        self._labels = {signal.key: signal.name for signal in own.signals}
        self._curves: Curves = defaultdict(dict)
        self._printed = {"": description.printed} | {each.name: "" for each in recordings}

    def items(self, features: FeatureStore) -> list[WorkItem]:
        """List the work. A video that is slow to decode is measured for `features` meanwhile."""
        everything = tuple(range(len(self.targets)))
        items = [WorkItem(recording, everything) for recording in self._recordings if everything]
        for item in items:
            is_slow = is_long(item.recording) or bool(copy_size(item.recording))
            item.wants_features = is_slow and features.lacks_frames(item.recording)
        return items

    def record(self, recording: Recording, result: TaskResult) -> None:
        for number, entry in result.entries.items():
            self._caches[number].record(recording, entry, result.failures.get(number))
        for key, (name, data) in result.curves.items():
            self._curves[self._label(key, name)][recording.name] = np.frombuffer(data)
        self._printed[recording.name] += result.printed

    def result(self, classes: int, among: Sequence[Recording] | None) -> Draft:
        statuses = {
            target: cache.status(self._recordings, among)
            for target, cache in zip(self.targets, self._caches, strict=True)
        }
        failures: dict[Failure, Failure] = {}  # A signal's failure is its sources' too.
        for target, status in statuses.items():
            if status.failure:
                failures.setdefault(status.failure, status.failure.of(target))
        sources = {source: statuses[source] for source in self._own.sources}
        return Draft(
            self._own,
            assemble_votes(self._recordings, sources, classes),
            dict(self._curves),
            "".join(self._printed.values())[:MOST_PRINTED],
            (*self._own.errors, *failures.values()),
        )

    def _label(self, key: str, name: str) -> str:
        """Name a signal's curve. Two regions give "motion (region)" and "motion (region) 2"."""
        if key not in self._labels:
            labels = chain([name], (f"{name} {number}" for number in count(2)))
            self._labels[key] = next(each for each in labels if each not in self._labels.values())
        return self._labels[key]
