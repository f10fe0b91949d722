"""Advice for the rule builder. All that it knows of the truth is dev patients' expert labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from dugong_core.authoring import what_if
from dugong_core.data import ABSTAIN, Dataset
from dugong_core.engine.runner import Runner
from dugong_core.errors import DugongError
from dugong_core.model import LabelModel
from dugong_core.progress import Progress, silent
from dugong_core.recordings import Recording
from dugong_core.sources import signals
from dugong_core.sources.rules import ColumnRule, Measure, SignalRule, Thresholds
from dugong_core.sources.rules.column_rule import cells_of, is_measurement, likely_missing
from dugong_core.sources.rules.thresholds import best_cut

FEWEST_OF_EACH = 2
CONVINCING = 0.8
SEARCHED_FRAMES = 6000
_THIRDS = ((0.0, 0.333), (0.333, 0.667), (0.667, 1.0))
_QUICK_SIGNALS = ("brightness", "contrast", "motion")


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
    def of(cls, values: NDArray, truth: NDArray, label: int) -> "Cases":
        finite = np.isfinite(values)
        return cls(values[finite], np.where(truth < 0, ABSTAIN, truth == label)[finite])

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
            accuracy = _best_score(values, truth == 1, np.zeros(len(truth), bool))[0] / 2
            if accuracy >= CONVINCING:
                return suggested
        return Thresholds.to_start(self.values)


@dataclass(frozen=True)
class RankedSignal:
    """A ranked signal is a signal that may help, as a rule that is ready to try.

    Attributes:
        mended: The share of the model's mistakes that one threshold on it gets right.
        kept: The share of the model's right answers that the threshold gets right too.
    """

    rule: SignalRule
    mended: float
    kept: float

    def applied_to(self, rule: SignalRule) -> SignalRule:
        """Return `rule` with this signal and its lines. One that never votes no stays so."""
        lines = self.rule.thresholds
        if lines and rule.thresholds:
            no = lines.yes if lines.no is None else lines.no
            lines = replace(lines, no=None if rule.thresholds.no is None else no)
        return replace(rule, measure=self.rule.measure, thresholds=lines)


def signal_cases(dataset: Dataset, rule: SignalRule, curves: Mapping[str, NDArray]) -> Cases:
    """Make cases from the rule's signal on some recordings, given by their names."""
    values, truth = _values_and_truth(dataset.named(curves), rule, curves)
    return Cases.of(values, truth, dataset.question.label_of(rule.finding))


def column_cases(dataset: Dataset, rule: ColumnRule) -> Cases:
    """Make cases from a column of numbers."""
    values = np.array([rule.number_in(each) for each in dataset.recordings])
    truth = what_if.dev_labels(dataset).recordings
    return Cases.of(values, truth, dataset.question.label_of(rule.finding))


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


def labels_to_rank_on(dataset: Dataset, rule: SignalRule) -> tuple[NDArray[np.int8], bool]:
    """Return the dev labels of the searched recordings, and whether they are of frames or
    recordings.
    """
    label, expert = dataset.question.label_of(rule.finding), what_if.dev_labels(_searched(dataset))
    by_frame = bool((expert.frames == label).any())
    truth = expert.frames if by_frame else expert.recordings
    if not ((truth == label).any() and ((truth != label) & (truth != ABSTAIN)).any()):
        raise DugongError(
            "Signals are ranked on your own labels. On the Review screen, mark a few stretches "
            "with the finding and a few without it, in several patients."
        )
    return truth, by_frame


def rank_signals(
    dataset: Dataset,
    model: LabelModel,
    runner: Runner,
    own: Sequence[Measure],
    rule: SignalRule,
    progress: Progress = silent,
) -> list[RankedSignal]:
    """Return variants of `rule` on the project's `own` signals and built-in ones, the most useful
    first.

    As in boosting, the frames that `model`, the rules alone, gets wrong weigh as much as all that
    it gets right, so a signal gains nothing by repeating the present sources.
    """
    searched, label = _searched(dataset), dataset.question.label_of(rule.finding)
    truth, by_frame = labels_to_rank_on(dataset, rule)
    labels = what_if.labels_with(model, searched, searched.votes)
    called = labels.labels == label
    if not by_frame:
        called = searched.layout.per_recording(called, np.logical_or)
    wrong = called != (truth == label)
    rule = SignalRule(rule.name, rule.measure, finding=rule.finding)
    rule = rule if by_frame else replace(rule, resolution="recording", averaged=True)
    recording = np.arange(len(searched.recordings))
    recording = searched.layout.per_frame(recording) if by_frame else recording
    measures = [*own, *_built_in_measures(rule.measure, searched.recordings)]
    found = []
    for measure, curves in _measured(runner, measures, searched.recordings, progress).items():
        values, _ = _values_and_truth(searched, rule, curves)
        kept = np.isfinite(values) & (truth != ABSTAIN)
        case = values[kept], truth[kept] == label, wrong[kept], recording[kept]
        if 0 < case[1].sum() < kept.sum() and np.ptp(case[0]):
            found.append(_scored_signal(replace(rule, measure=measure), *case))
    return [candidate for _, candidate in sorted(found, key=lambda pair: -pair[0])]


def _scored_signal(
    rule: SignalRule, values: NDArray, truth: NDArray, wrong: NDArray, recording: NDArray
) -> tuple[float, RankedSignal]:
    """Score a signal by the worse of two results: over all cases, and within mixed recordings.

    The second keeps out a signal that only tells recordings apart, such as a scanner's caption.
    """
    score, right = _best_score(values, truth, wrong)
    sizes = np.maximum(np.bincount(recording), 1)
    mixed = (np.bincount(recording, truth) / sizes % 1 > 0)[recording]
    if mixed.any():
        centred = values - (np.bincount(recording, values) / sizes)[recording]
        score = min(score, _best_score(centred[mixed], truth[mixed], wrong[mixed])[0])
    mended, kept = (float(right[part].mean()) if part.any() else np.nan for part in (wrong, ~wrong))
    rule = replace(rule, thresholds=Thresholds.suggested(values, truth).for_finding(rule.finding))
    return score, RankedSignal(rule, mended, kept)


def _best_score(values: NDArray, truth: NDArray, wrong: NDArray) -> tuple[float, NDArray]:
    """Return the weight that the best threshold gets right, and which cases those are."""
    weights = np.zeros(len(values))
    for own in (truth, ~truth):
        for part in (own & wrong, own & ~wrong):
            weights[part] = 1 / max(part.sum(), 1)
        weights[own] /= weights[own].sum()
    cut, above = best_cut(values, truth, weights)
    right = (values > cut) == (truth == above)
    return float(weights[right].sum()), right


def _searched(dataset: Dataset) -> Dataset:
    """Take dev recordings with and without a finding by turns, while the wait stays short."""
    dev = what_if.sample(dataset.dev().labelled())
    affected = what_if.dev_labels(dev).recordings > 0
    turn = np.where(affected, np.cumsum(affected), np.cumsum(~affected))
    ordered = dev.select(np.argsort(turn, kind="stable"))
    pictures = np.cumsum([each.frames * (each.kind == "video") for each in ordered.recordings])
    return what_if.first_few(ordered, max(int(np.searchsorted(pictures, SEARCHED_FRAMES)) + 1, 8))


def _measured(
    runner: Runner, measures: Sequence[Measure], recordings: Sequence[Recording], progress: Progress
) -> dict[Measure, Mapping[str, NDArray]]:
    measures = list(dict.fromkeys(measures))
    lines = ["from dugong_core import signal", "from dugong_core.sources import Region, signals"]
    lines += [f"from {each.module} import {each.signal}" for each in measures if each.module]
    lines += [each.definition(f"_tried_{n}", each.region_code()) for n, each in enumerate(measures)]
    draft = runner.try_draft("signal-ranking.py", "\n".join(lines), recordings, progress)
    if draft.failures and not draft.signals:
        raise DugongError(f"The signals could not be measured. {draft.failures[0].message}")
    return {each: draft.signals.get(f"_tried_{n}", {}) for n, each in enumerate(measures)}


def _built_in_measures(chosen: Measure, recordings: Sequence[Recording]) -> list[Measure]:
    """List the built-in signals on each channel, the chosen region, and a picture's ninths."""
    found = []
    channels = dict.fromkeys(channel for each in recordings for channel in each.channels)
    for name, built_in in signals.BUILT_IN.items():
        if built_in.kind == "sensor":
            found += [Measure(name, options=(("channel", channel),)) for channel in channels]
        elif any(each.kind == "video" for each in recordings):
            found += [Measure(name), Measure(name, chosen.region, chosen.oval)]
            ninths = product(_THIRDS, _THIRDS) if name in _QUICK_SIGNALS else ()
            found += [Measure(name, (x[0], y[0], x[1], y[1])) for x, y in ninths]
    return found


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
