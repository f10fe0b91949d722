"""Proposing rules from the dev patients' labels: what is tried, and on which recordings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.authoring import what_if
from dugong_core.authoring.editor import for_question
from dugong_core.authoring.rule_search import Contender, RuleSearch, UnseenScore
from dugong_core.authoring.threshold_advice import is_finding
from dugong_core.data import ABSTAIN, Dataset
from dugong_core.engine.runner import Runner
from dugong_core.errors import DugongError
from dugong_core.progress import Progress, silent
from dugong_core.recordings import Recording
from dugong_core.sources import signals
from dugong_core.sources.cells import is_among
from dugong_core.sources.rules import ColumnRule, Measure, SignalRule, Thresholds
from dugong_core.sources.rules.column_rule import (
    MOST_CATEGORIES,
    cells_of,
    columns_of,
    is_measurement,
    likely_missing,
    shared_values,
)

FEWEST_PATIENTS = 2
SEARCHED_PICTURES = 10_000
FEWEST_RECORDINGS = 8
_MOST_CASES = 20_000
_MEASURED_AT_ONCE = 60  # The engine takes 200 signals, and a measure can be three.
_MOST_CHANNELS = 32
_SMOOTHING = (("smoothed", 1.0),)
_IMPORTS = "from dugong_core import signal\nfrom dugong_core.sources import Region, curves, signals"

_THIRDS = ((0.0, 0.333), (0.333, 0.667), (0.667, 1.0))
_NINTHS = {
    f"{row} {column}": (left, top, right, bottom)
    for (row, (top, bottom)), (column, (left, right)) in product(
        zip(("top", "middle", "bottom"), _THIRDS, strict=True),
        zip(("left", "centre", "right"), _THIRDS, strict=True),
    )
}
_HALVES = {"upper half": (0.0, 0.0, 1.0, 0.5), "lower half": (0.0, 0.5, 1.0, 1.0)}
_PLACES = {"brightness": _NINTHS, "motion": _NINTHS, "lines": _HALVES, "ray_lines": _HALVES}
_SETTINGS: dict[str, tuple[str, object]] = {
    "lines": ("angle", 0),
    "ray_lines": ("running", "across"),
    "movement_position": ("towards", "top"),
    "movement_speed": ("direction", "down"),
}
"""Besides its defaults, a signal is tried with this setting."""
_WORDS = {
    ("lines", False): "strength of upright lines",
    ("lines", True): "strength of level lines",
    ("ray_lines", False): "strength of lines along the rays",
    ("ray_lines", True): "strength of lines across the rays",
    ("movement_position", False): "movement position (to the right)",
}
"""These name a signal, without or with that setting, where its own name would not tell."""


class Proposal(NamedTuple):
    """A proposal is a rule that is ready for the builder, in words, with an honest score."""

    rule: SignalRule | ColumnRule
    sentence: str
    held_out: UnseenScore


class Proposals(NamedTuple):
    """These are the best rules, and what they were chosen from."""

    rules: list[Proposal]
    tried: int
    recordings: int
    patients: int
    by_frame: bool


class _Option(NamedTuple):
    """An option is a rule with no thresholds yet, and the words for what it measures."""

    rule: SignalRule | ColumnRule
    title: str
    candidate: Contender


def labelled_for(dataset: Dataset, finding: str) -> tuple[Dataset, NDArray[np.int64], bool]:
    """Choose the dev recordings to search, or say which labels are lacking.

    Returns:
        Those recordings; 1 for the finding, 0 for anything else and -1 for unknown; and whether
        that is of each frame, and not of each recording.
    """
    dev = dataset.dev().labelled()
    if not dev.recordings:
        raise _too_few_labels(0, 0)
    expert, question = what_if.dev_labels(dev), dev.question
    is_sought = partial(is_finding, label=question.label_of(finding), or_higher=question.ordered)
    has_marks = is_sought(expert.frames) == 1
    marked = dev.layout.per_recording(has_marks, np.logical_or)
    affected = is_sought(expert.recordings) == 1
    by_frame = not question.whole and _patients(dev, marked) >= FEWEST_PATIENTS
    seen = dev.layout.per_recording(expert.frames, np.maximum) if by_frame else expert.recordings
    useful = seen != ABSTAIN
    searched = _taking_turns(dev.select(useful), (marked if by_frame else affected)[useful])
    expert = what_if.dev_labels(searched)
    truth = is_sought(expert.frames if by_frame else expert.recordings)
    having = [truth == 1, truth == 0]
    if by_frame:
        having = [searched.layout.per_recording(each, np.logical_or) for each in having]
    if min(counts := [_patients(searched, each) for each in having]) < FEWEST_PATIENTS:
        raise _too_few_labels(*counts)
    return searched, truth, by_frame


def propose(
    dataset: Dataset,
    runner: Runner,
    own: Sequence[Measure],
    used: Sequence[Measure],
    finding: str,
    progress: Progress = silent,
) -> Proposals:
    """Find a few rules for `finding` that differ from each other and from the dataset's sources.

    Args:
        own: The signals that the project's Python defines, which are tried too.
        used: Those of its rules. They are not proposed again, but their regions are tried.
    """
    searched, truth, by_frame = labelled_for(dataset, finding)
    layout, recordings = searched.layout, searched.recordings
    titles = {each: f"{each} (from {each.module}.py)" for each in own}
    titles |= {each: title for each, title in _built_in(searched, used) if each not in used}
    if by_frame:  # One picture is a noisy witness. A sensor's signals have their own windows.
        titles |= {
            replace(each, steps=_SMOOTHING): f"{title}, smoothed over 1 s,"
            for each, title in titles.items()
            if each.takes_region and replace(each, steps=_SMOOTHING) not in used
        }
    options: list[_Option] = []
    for measure, curves in _measured(runner, list(titles), recordings, progress):
        values = np.concatenate([curves.get(r.name, np.full(r.frames, np.nan)) for r in recordings])
        rule = for_question(SignalRule("", measure, finding=finding), dataset.question)
        if by_frame:
            options.append(_Option(rule, titles[measure], Contender(measure.signal, values)))
        else:
            options += _summaries(searched, rule, titles[measure], values)
    options += [] if by_frame else _columns(searched, finding)

    recording, yes = np.arange(len(recordings)), searched.votes.on_frames().T > 0
    if by_frame:
        recording = layout.per_frame(recording)
    cases = _cases(truth)
    search = RuleSearch(
        [each.candidate._replace(values=each.candidate.values[cases]) for each in options],
        truth[cases] == 1,
        layout.patients[recording[cases]],
        recording[cases],
        [(row if by_frame else layout.per_recording(row, np.logical_or))[cases] for row in yes],
    )
    chosen = search.choose(np.ones(len(cases), bool))
    rules = [
        _proposal(options[candidate], lines, held_out)
        for (candidate, lines), held_out in zip(chosen, search.held_out(progress), strict=False)
    ]
    return Proposals(rules, len(options), len(recordings), len(set(search.patient)), by_frame)


def _proposal(option: _Option, lines: Thresholds, held_out: UnseenScore) -> Proposal:
    rule, title = option.rule, option.title
    lines = lines if rule.scope == "grade" else lines.for_finding(rule.finding)
    name = title.partition(" (from ")[0].partition(",")[0].replace(" in the ", " ")
    name = name.translate(dict.fromkeys(map(ord, "“”(),")))
    if isinstance(rule, ColumnRule) and rule.yes_values:
        rule = replace(rule, others_vote_no=lines.no is not None)
        return Proposal(replace(rule, name=name), f"Yes where {title}", held_out)
    sentence = f"Yes where {title} is {lines}"
    return Proposal(replace(rule, name=name, thresholds=lines), sentence, held_out)


def _too_few_labels(affected: int, others: int) -> DugongError:
    return DugongError(
        f"Rules are proposed from your labels, and checked on patients who were left out. That "
        f"takes {FEWEST_PATIENTS} dev patients with the finding, and {FEWEST_PATIENTS} with a "
        f"stretch or a recording without it. So far there are {affected} and {others}. Label a few "
        "more on the Review screen."
    )


def _patients(dataset: Dataset, recordings: NDArray[np.bool_]) -> int:
    return len(set(dataset.layout.patients[recordings].tolist()))


def _taking_turns(dev: Dataset, affected: NDArray[np.bool_]) -> Dataset:
    """Take recordings by turns, of each kind and each patient, while the wait stays short."""

    def turns(keys: NDArray) -> NDArray[np.int64]:
        order = np.argsort(keys, kind="stable")
        return (np.arange(len(keys)) - np.searchsorted(keys[order], keys[order]))[np.argsort(order)]

    if not dev.recordings:
        return dev
    order = np.argsort(turns(2 * dev.layout.patients + affected), kind="stable")
    ordered = dev.select(order[np.argsort(turns(affected[order]), kind="stable")])
    budgets = [
        SEARCHED_PICTURES if r.kind == "video" else what_if.SAMPLE_FRAMES
        for r in ordered.recordings
    ]
    enough = int(np.searchsorted(np.cumsum(ordered.layout.lengths / budgets), 1)) + 1
    return what_if.first_few(ordered, max(enough, FEWEST_RECORDINGS))


def _cases(truth: NDArray[np.int64]) -> NDArray[np.int64]:
    """Number the labelled cases, thinned out where one class has very many."""
    parts = (np.flatnonzero(truth == label) for label in (0, 1))
    return np.concatenate([each[:: 1 + 2 * len(each) // _MOST_CASES] for each in parts])


def _built_in(dataset: Dataset, used: Sequence[Measure]) -> Iterator[tuple[Measure, str]]:
    """Yield the built-in signals on each channel, and in parts of the picture, with their words."""
    recordings = dataset.recordings
    channels = list(dict.fromkeys(channel for each in recordings for channel in each.channels))
    has_video = any(each.kind == "video" for each in recordings)
    drawn = list(dict.fromkeys(Measure("motion").in_region_of(m) for m in used if m.region))
    for name, built_in in signals.BUILT_IN.items():
        if built_in.kind == "sensor":
            together = [None] * any(each.companion_sensor for each in recordings)
            for channel in [*channels[:_MOST_CHANNELS], *together]:
                measure = Measure(name, options=(("channel", channel),) * bool(channel))
                yield measure, str(measure)
        elif built_in.kind == "video" and has_video:
            if name == "ray_lines" and not any(map(len, dataset.features.blocks.get("rays", ()))):
                continue  # This is no ultrasound.
            for options in [(), *([(_SETTINGS[name],)] if name in _SETTINGS else [])]:
                whole = Measure(name, options=options)
                words = _WORDS.get((name, bool(options)), str(whole))
                yield whole, words
                for place, box in _PLACES.get(name, {}).items():
                    yield replace(whole, region=box), f"{words} in the {place}"
                for region in drawn[:2]:
                    yield whole.in_region_of(region), f"{words} in the region of another rule"


def _measured(
    runner: Runner, measures: Sequence[Measure], recordings: Sequence[Recording], progress: Progress
) -> Iterator[tuple[Measure, Mapping[str, NDArray]]]:
    """Yield each measure's curves. One that fails, such as a faulty one of the user's, has none."""
    for first in range(0, len(measures), _MEASURED_AT_ONCE):
        batch = measures[first : first + _MEASURED_AT_ONCE]
        lines = [_IMPORTS, *dict.fromkeys(line for each in batch for line in each.imports())]
        lines += [each.definition(f"_tried_{n}") for n, each in enumerate(batch)]
        draft = runner.try_draft("proposed-rules.py", "\n".join(lines), recordings, progress)
        if draft.failures and not draft.signals:
            raise DugongError(
                "No signal could be measured on the labelled recordings. Check their files on "
                "the Recordings screen."
            )
        for number, measure in enumerate(batch):
            if curves := draft.signals.get(f"_tried_{number}"):
                yield measure, curves


def _summaries(dataset: Dataset, rule: SignalRule, title: str, values: NDArray) -> list[_Option]:
    """Judge each recording by a signal's mean, or by its highest or lowest moment."""
    layout, family = dataset.layout, rule.measure.signal
    rule = replace(rule, resolution="recording", averaged=False)
    mean = layout.per_recording(values, np.add) / layout.lengths
    return [
        _Option(replace(rule, averaged=True), f"mean {title}", Contender(family, mean)),
        *(
            _Option(rule, f"{title} at some moment", Contender(family, extremes, above))
            for above, extreme in ((True, np.fmax), (False, np.fmin))
            for extremes in [layout.per_recording(values, extreme)]
        ),
    ]


def _columns(dataset: Dataset, finding: str) -> Iterator[_Option]:
    """Try the columns that rules may read. Those of truth or for grouping are not in `metadata`."""
    recordings = dataset.recordings
    for column in columns_of(recordings):
        cells = cells_of(recordings, column)
        rule = for_question(ColumnRule("", column, finding), dataset.question)
        if all(str(each.metadata.get(column, each.group)) == each.group for each in recordings):
            continue
        family = f"column {column}"
        if is_measurement(cells):
            rule = replace(rule, missing=likely_missing(cells))
            numbers = np.array([rule.number_in(each) for each in recordings])
            yield _Option(rule, f"“{column}”", Contender(family, numbers))
        elif len(set(cells)) <= MOST_CATEGORIES:
            own = [each.metadata.get(column) for each in recordings]
            for value in shared_values(recordings, column):
                has = np.array([np.nan if c is None else is_among(c, value) for c in own], float)
                title = f"“{column}” is “{value}”"
                yield _Option(
                    replace(rule, yes_values=(value,)), title, Contender(family, has, True)
                )
