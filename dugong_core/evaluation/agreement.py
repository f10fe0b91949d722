"""How well readers agree: Cohen's kappa for each pair, and Krippendorff's alpha for all.

Both are functions of counts that add up over patients, so their intervals come from leaving out
one patient at a time.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Question
from dugong_core.data.expert import UNREVIEWED, Marks
from dugong_core.evaluation import reader_cases
from dugong_core.evaluation.intervals import SIGNED, Estimate
from dugong_core.evaluation.levels import DUGONG, LEVELS, WHOLE_LEVELS, Level
from dugong_core.evaluation.metrics import kappa
from dugong_core.evaluation.reader_cases import ReaderCases
from dugong_core.recordings import Recording

Reading = Mapping[str, Marks]
"""A reading is one reader's marks, by recording's name."""
_CasesByPatient = dict[str, list[ReaderCases]]


class EdgeDistance(NamedTuple):
    """This says how many seconds lie between two readers' edges of the same episodes."""

    edges: int
    median_s: float
    ninetieth_percentile_s: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> "EdgeDistance | None":
        return cls(len(seconds), *np.percentile(seconds, [50, 90]).tolist()) if seconds else None


@dataclass(frozen=True)
class PairAgreement:
    """This is how well two readers agree at one level, on the cases that both have answered.

    Attributes:
        same: the share of cases with the same answer.
        has_background: whether either reader called any case background.
        starts, stops: for episodes, how far apart the two readers put them.
    """

    reader_a: str
    reader_b: str
    level: Level
    kappa: Estimate
    same: float
    cases: int
    patients: int
    has_background: bool
    starts: EdgeDistance | None = None
    stops: EdgeDistance | None = None


@dataclass(frozen=True)
class OverallAgreement:
    """This is how well all readers agree at one level, on the cases that two or more answered."""

    level: Level
    alpha: Estimate
    readers: int
    cases: int
    patients: int


@dataclass(frozen=True)
class Agreement:
    """Dugong has a place in `pairs`, and none in `overall`."""

    question: Question
    pairs: tuple[PairAgreement, ...]
    overall: tuple[OverallAgreement, ...]

    @property
    def levels(self) -> list[Level]:
        return [level for level in LEVELS if any(pair.level == level for pair in self.pairs)]


def agreement(
    question: Question,
    recordings: Sequence[Recording],
    readings: Mapping[str, Reading],
    dugong: Reading | None = None,
) -> Agreement:
    """Compare the readers with each other, and each with the model's labels in `dugong`."""
    named = [*combinations(readings, 2), *((reader, DUGONG) for reader in readings if dugong)]
    everyone = {**readings, DUGONG: dugong or {}}
    pairs = [
        pair
        for a, b in named
        for pair in _of_pair(question, recordings, {a: everyone[a], b: everyone[b]})
    ]
    return Agreement(question, tuple(pairs), _overall(question, recordings, readings))


def alpha(coincidences: NDArray[np.float64], *, ordered: bool = False) -> NDArray[np.float64]:
    """Return Krippendorff's alpha of each matrix, (..., classes, classes); NaN with one class.

    It is his nominal alpha, or with `ordered` his ordinal one.

    >>> round(float(alpha(np.array([[8.0, 2], [2, 8]]))), 2)
    0.62
    """
    totals = coincidences.sum(-1)
    if ordered:
        ranks = totals.cumsum(-1) - totals / 2
        cost = (ranks[..., :, None] - ranks[..., None, :]) ** 2
    else:
        cost = 1 - np.eye(totals.shape[-1])
    observed = (coincidences * cost).sum((-2, -1)) * (totals.sum(-1) - 1)
    by_chance = (totals[..., :, None] * totals[..., None, :] * cost).sum((-2, -1))
    with np.errstate(invalid="ignore", divide="ignore"):
        return 1 - observed / by_chance


def with_interval(
    coefficient: Callable[[NDArray[np.float64]], NDArray[np.float64]],
    by_patient: NDArray[np.float64],
    level: Level = "frames",
) -> Estimate:
    """Return the coefficient of all patients' counts, (patients, classes, classes)."""
    total = by_patient.sum(0)
    samples = np.append(coefficient(total), coefficient(total - by_patient))
    return Estimate.of(samples, SIGNED, of_wholes=level in WHOLE_LEVELS)


def _of_pair(
    question: Question, recordings: Sequence[Recording], two: Mapping[str, Reading]
) -> Iterator[PairAgreement]:
    reader_a, reader_b = two
    compared = _Compared(question, recordings, list(two.values()))
    for level, cases in compared.cases.items():
        tables = compared.by_patient(cases, _confusion)
        if len(tables):
            estimate = with_interval(partial(kappa, ordered=question.ordered), tables, level)
            total = tables.sum(0)
            starts, stops = (
                EdgeDistance.of(seconds if level == "episodes" else ())
                for seconds in compared.seconds
            )
            yield PairAgreement(
                reader_a,
                reader_b,
                level,
                estimate,
                same=float(total.trace() / total.sum()),
                cases=round(total.sum()),
                patients=len(tables),
                has_background=bool(total[0].any() or total[:, 0].any()),
                starts=starts,
                stops=stops,
            )


def _overall(
    question: Question, recordings: Sequence[Recording], readings: Mapping[str, Reading]
) -> tuple[OverallAgreement, ...]:
    compared, found = _Compared(question, recordings, list(readings.values())), []
    for level, cases in compared.cases.items():
        matrices = compared.by_patient(cases, _coincidences)
        if len(matrices):
            answers, size = _joined([each for own in cases.values() for each in own])
            estimate = with_interval(partial(alpha, ordered=question.ordered), matrices, level)
            readers = int((answers >= 0).any(0).sum())
            found.append(OverallAgreement(level, estimate, readers, int(size.sum()), len(matrices)))
    return tuple(found)


class _Compared:
    """This gathers some readers' cases at each level, by patient.

    Attributes:
        seconds: for two readers, the distances between their starts, and between their stops.
    """

    def __init__(
        self, question: Question, recordings: Sequence[Recording], readings: Sequence[Reading]
    ) -> None:
        self._question = question
        self.cases: dict[Level, _CasesByPatient] = {level: defaultdict(list) for level in LEVELS}
        self.seconds: tuple[list[float], list[float]] = [], []
        placing = [not question.whole and _places_findings(reading) for reading in readings]
        for recording in recordings:
            said = [reading.get(recording.name, Marks()) for reading in readings]
            if sum(map(bool, said)) < 2:
                continue
            answers = [self._answer(marks, recording.frames) for marks in said]
            whole = ReaderCases(np.array([answers], np.int8), np.ones(1, np.int64))
            self.cases["recordings"][recording.group].append(whole)
            if sum(placing) > 1:
                placed = (m if places else Marks() for m, places in zip(said, placing, strict=True))
                self._add_frames(recording, [marks.on_frames(recording.frames) for marks in placed])

    def by_patient(
        self, cases: _CasesByPatient, count: Callable[[ReaderCases, int], NDArray[np.float64]]
    ) -> NDArray[np.float64]:
        """Return the counts of each patient who has any; (patients, classes, classes)."""
        classes = len(self._question.classes)
        tables = (count(_joined(own), classes) for own in cases.values())
        return np.array([table for table in tables if table.any()])

    def _add_frames(self, recording: Recording, rows: Sequence[NDArray[np.int8]]) -> None:
        lanes = reader_cases.shared(np.array(rows))
        groups = reader_cases.matched_episodes(lanes)
        self.cases["frames"][recording.group].append(reader_cases.frame_cases(lanes))
        self.cases["episodes"][recording.group].append(reader_cases.episode_cases(lanes, groups))
        if len(lanes) == 2:
            times = np.append(recording.times, recording.duration)
            for seconds, edges in zip(self.seconds, reader_cases.edges(lanes, groups), strict=True):
                seconds += [float(abs(times[first] - times[second])) for first, second in edges]

    def _answer(self, marks: Marks, frames: int) -> int:
        """Return a reader's answer for a whole recording.

        A finding that comes and goes is there or not, and is absent only if all was watched.
        """
        highest, question = marks.highest(), self._question
        if question.whole:
            return highest
        if highest > 0:
            return highest if question.ordered else 1
        return 0 if marks.whole(frames) == 0 else UNREVIEWED


def _places_findings(reading: Reading) -> bool:
    """Say whether a reader mostly marks when findings occur, and not only that they do.

    Otherwise their frames are mostly those of recordings without one, which is no fair sample.
    """
    found = [marks for marks in reading.values() if marks.highest() > 0]
    return 2 * sum(bool(marks.spans) for marks in found) >= len(found)


def _joined(parts: Sequence[ReaderCases]) -> ReaderCases:
    """Put cases together, and keep those that two or more readers answered."""
    answers, size = map(np.concatenate, zip(*parts, strict=True))
    kept = (answers >= 0).sum(1) > 1
    return ReaderCases(answers[kept], size[kept])


def _confusion(cases: ReaderCases, classes: int) -> NDArray[np.float64]:
    cells = cases.answers[:, 0].astype(np.int64) * classes + cases.answers[:, 1]
    return np.bincount(cells, cases.size, classes**2).reshape(classes, classes).astype(float)


def _coincidences(cases: ReaderCases, classes: int) -> NDArray[np.float64]:
    """Count the pairs of answers within cases, so that each answer weighs one in all."""
    counts = (cases.answers[:, :, None] == np.arange(classes)).sum(1)
    weighted = counts * (cases.size / (counts.sum(1) - 1))[:, None]
    return weighted.T @ counts - np.diag(weighted.sum(0))
