"""Gathering what an unsaved file does on a few recordings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import numpy as np

from dugong_core.recordings import Recording
from dugong_core.sources.cache.assembly import assemble
from dugong_core.sources.cache.ledger import Ledger
from dugong_core.sources.code.describe import MOST_PRINTED, Description
from dugong_core.sources.definitions import combine, name_taken
from dugong_core.sources.dispatch import Order
from dugong_core.sources.reports import Curves, Definitions, Draft, Failure
from dugong_core.sources.running.task import Outcome, Target


class Trial:
    """`saved` are the folder's definitions, whose names a draft in another file cannot take."""

    def __init__(
        self,
        project: Path,
        description: Description,
        saved: Definitions,
        recordings: Sequence[Recording],
    ) -> None:
        own = combine([description.definitions])
        taken = [
            name_taken(source, other)
            for source in own.sources
            for other in saved.sources
            if source.name == other.name and source.file != other.file
        ]
        self._own = replace(own, errors=(*own.errors, *taken))
        self._recordings = recordings
        self.targets: list[Target] = [*own.sources, *own.signals]
        self._ledgers = [Ledger(project, None) for _ in self.targets]
        self._labels = {signal.key: signal.name for signal in own.signals}
        self._curves: Curves = defaultdict(dict)
        self._printed = {"": description.printed} | {each.name: "" for each in recordings}

    def orders(self) -> list[Order]:
        everything = tuple(range(len(self.targets)))
        return [Order(recording, everything) for recording in self._recordings if everything]

    def record(self, recording: Recording, outcome: Outcome) -> None:
        for number, entry in outcome.entries.items():
            self._ledgers[number].record(recording, entry, outcome.failures.get(number))
        for key, (name, data) in outcome.curves.items():
            self._curves[self._label(key, name)][recording.name] = np.frombuffer(data)
        self._printed[recording.name] += outcome.printed

    def result(self, classes: int, among: Sequence[Recording] | None) -> Draft:
        standings = {
            target: ledger.standing(self._recordings, among)
            for target, ledger in zip(self.targets, self._ledgers, strict=True)
        }
        failures: dict[Failure, Failure] = {}  # A signal's failure is its sources' too.
        for target, standing in standings.items():
            if standing.failure:
                failures.setdefault(standing.failure, standing.failure.of(target))
        sources = {source: standings[source] for source in self._own.sources}
        return Draft(
            self._own,
            assemble(self._recordings, sources, classes),
            dict(self._curves),
            "".join(self._printed.values())[:MOST_PRINTED],
            (*self._own.errors, *failures.values()),
        )

    def _label(self, key: str, name: str) -> str:
        """One built-in signal in two regions is "motion (region)" and "motion (region) 2"."""
        if key not in self._labels:
            labels = chain([name], (f"{name} {number}" for number in count(2)))
            self._labels[key] = next(each for each in labels if each not in self._labels.values())
        return self._labels[key]
