"""Advice on a rule's thresholds. All that it knows of the truth is dev patients' expert labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dugong_core.authoring import what_if
from dugong_core.authoring.rule_search import balanced_accuracy
from dugong_core.data import ABSTAIN, Dataset
from dugong_core.sources.rules import ColumnRule, SignalRule, Thresholds
from dugong_core.sources.rules.column_rule import cells_of, is_measurement, likely_missing

FEWEST_OF_EACH = 2
CONVINCING = 0.8


@dataclass(frozen=True)
class Cases:
    """The cases are what a rule compares with its thresholds, one for each frame, window or
    recording.

    Attributes:
        values: All finite, (cases,).
        truth: 1 for the rule's finding, 0 for anything else, -1 where it is not known.
    """

    values: NDArray[np.float64]
    truth: NDArray[np.int64]

    @classmethod
    def of(cls, values: NDArray, truth: NDArray, label: int, or_higher: bool = False) -> "Cases":
        finite = np.isfinite(values)
        return cls(values[finite], is_finding(truth, label, or_higher)[finite])

    def suggestion(self) -> Thresholds | None:
        """Suggest thresholds, or None until the labels hold a few cases with the finding and
        without.
        """
        known = self.truth != ABSTAIN
        if np.bincount(self.truth[known], minlength=2).min() < FEWEST_OF_EACH:
            return None
        return Thresholds.suggested(self.values[known], self.truth[known] == 1)

    def first_thresholds(self) -> Thresholds:
        """Return the suggestion only if the labels bear it out, since a weak one may face the wrong
        way.
        """
        if suggested := self.suggestion():
            values, truth = (part[self.truth != ABSTAIN] for part in (self.values, self.truth))
            if balanced_accuracy(values, truth == 1)[0] >= CONVINCING:
                return suggested
        return Thresholds.to_start(self.values)

    def turned(self, thresholds: Thresholds) -> Thresholds:
        """Put yes on the other side. Lines that nobody has moved start afresh there."""
        start = Thresholds.to_start(self.values, thresholds.above)
        if thresholds not in (start, replace(start, no=None)):
            return thresholds.flipped()
        other = Thresholds.to_start(self.values, not thresholds.above)
        return replace(other, no=None) if thresholds.no is None else other


def is_finding(labels: NDArray, label: int, or_higher: bool) -> NDArray[np.int64]:
    """Return 1 for the class `label`, 0 for any other, and -1 where there is no label.

    >>> is_finding(np.array([-1, 1, 2, 3]), 2, or_higher=True).tolist()
    [-1, 0, 1, 1]
    """
    return np.where(labels < 0, ABSTAIN, labels >= label if or_higher else labels == label)


def signal_cases(dataset: Dataset, rule: SignalRule, curves: Mapping[str, NDArray]) -> Cases:
    """Make cases from the rule's signal on some recordings, given by their names."""
    values, truth = _values_and_truth(dataset.named(curves), rule, curves)
    return Cases.of(values, truth, dataset.question.label_of(rule.finding), rule.scope == "grade")


def column_cases(dataset: Dataset, rule: ColumnRule) -> Cases:
    """Make cases from a column of numbers."""
    values = np.array([rule.number_in(each) for each in dataset.recordings])
    truth = what_if.dev_labels(dataset).recordings
    return Cases.of(values, truth, dataset.question.label_of(rule.finding), rule.scope == "grade")


def on_column(dataset: Dataset, rule: ColumnRule, column: str) -> ColumnRule:
    """Start `rule` afresh on a column. A measurement gets thresholds, and its obvious codes."""
    rule, cells = (
        ColumnRule(rule.name, column, rule.finding, scope=rule.scope),
        cells_of(dataset.recordings, column),
    )
    if not is_measurement(cells):
        return rule
    rule = replace(rule, missing=likely_missing(cells))
    thresholds = column_cases(dataset, rule).first_thresholds().for_finding(rule.finding)
    return replace(rule, thresholds=thresholds)


def _values_and_truth(
    dataset: Dataset,
    rule: SignalRule,
    curves: Mapping[str, NDArray],
) -> tuple[NDArray[np.float64], NDArray]:
    recordings = dataset.recordings
    if not recordings:
        return np.empty(0), np.empty(0, np.int8)
    values = np.concatenate([curves.get(r.name, np.full(r.frames, np.nan)) for r in recordings])
    expert, layout = what_if.dev_labels(dataset), dataset.layout
    if rule.resolution in ("frame", "span"):
        return values, expert.frames
    start = layout.offsets[:-1]
    if rule.resolution == "window":
        windows = np.concatenate([each.times // rule.window_seconds for each in recordings])
        start = layout.runs(windows)[0]
    stop = np.append(start[1:], layout.frames)
    if rule.averaged:
        summary = np.add.reduceat(values, start) / (stop - start)
    else:
        extreme = np.fmin if rule.thresholds and not rule.thresholds.above else np.fmax
        summary = extreme.reduceat(values, start)
    claim = "most" if rule.averaged and rule.resolution == "window" else "any"
    return summary, what_if.span_truth(layout, expert, start, stop, claim)
