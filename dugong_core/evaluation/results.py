"""The figures that a paper reports, for all recordings and for groups of them."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Dataset, Labels, Question
from dugong_core.data.recording_classes import grade_values
from dugong_core.evaluation.estimation import Corrected, Floats, Ratio, correct, difference
from dugong_core.evaluation.intervals import Estimate
from dugong_core.evaluation.sample import Mask
from dugong_core.evaluation.tallies import Guesses, Tallies, Tally

Groups = Mapping[str, NDArray[np.int64]]
"""The places of each group's recordings."""
Method = Literal["prediction-powered", "random labels alone", "all labelled", "unchecked"]
Kind = Literal["patients", "recordings", "time", "rate", "length", "score"]
EVERYONE = "all"
MOST_UNFINISHED = 0.1
"""A sample may hold this share of units with no full answer, or one. More would bias it."""
EPISODES_IN_A_BURST = 5
"""Episodes gather in a few patients, so one who was missed is taken to have several."""
_NAMES: dict[Kind, tuple[str, str, str]] = {
    "patients": ("share_of_patients", "Patients affected", "%"),
    "recordings": ("share_of_recordings", "Recordings affected", "%"),
    "time": ("share_of_time", "Share of time", "%"),
    "rate": ("episodes_per_hour", "Episodes an hour", ""),
    "length": ("episode_seconds", "Mean episode length", " s"),
    "score": ("mean_score", "Mean score", ""),
}
_NAMES_FOR_NOTES: dict[Kind, tuple[str, str, str]] = {
    "time": ("share_of_words", "Share of words", "%"),
    "rate": ("episodes_per_1000_words", "Episodes in 1,000 words", ""),
    "length": ("episode_words", "Mean episode length", " words"),
}


class Quantity(NamedTuple):
    """A quantity is one measure to estimate, for the class `label`, or with 0 for any finding.

    `name` stands for it in results.csv, and `title` and `unit` on the screen.
    """

    kind: Kind
    label: int
    name: str
    title: str
    unit: str


class Figure(NamedTuple):
    """A figure is a measure's estimate in a group, or the difference between two groups.

    Attributes:
        uncorrected: what the project's labels say as they stand.
        patients, checked_patients: those in the group, and those whose labels were used.
        corrected: what the interval comes from. An unchecked figure has none.
    """

    group: str
    measure: Quantity
    estimate: Estimate
    method: Method
    uncorrected: float
    patients: int
    checked_patients: int
    corrected: Corrected | None = None
    is_difference: bool = False

    def minus(self, other: "Figure") -> "Figure":
        """Return the difference, which is unchecked unless both figures have an interval."""
        uncorrected, methods = self.uncorrected - other.uncorrected, {self.method, other.method}
        method = next(each for each in _WEAKEST_FIRST if each in methods)
        estimate = Estimate(self.estimate.value - other.estimate.value, np.nan, np.nan)
        if self.corrected and other.corrected:
            estimate = difference(self.corrected, other.corrected)
        name = f"{self.group} minus {other.group}"
        return Figure(name, self.measure, estimate, method, uncorrected, 0, 0, None, True)


_WEAKEST_FIRST: tuple[Method, ...] = (
    "unchecked",
    "prediction-powered",
    "random labels alone",
    "all labelled",
)


class _Units(NamedTuple):
    """The units are what a measure counts. Each is the `stretches` from one of `starts` on.

    Attributes:
        is_begun, is_drawn: whether some, and whether all, of its stretches are in the sample.
        is_known: whether the expert's answer is, which for a patient one finding settles.
    """

    stretches: NDArray[np.int64]
    starts: NDArray[np.int64]
    patients: NDArray[np.int64]
    is_begun: Mask
    is_drawn: Mask
    is_known: Mask

    @property
    def has_sample(self) -> bool:
        """Say whether some were drawn, and nearly all that were begun are finished."""
        unfinished = np.count_nonzero(self.is_begun & ~(self.is_drawn & self.is_known))
        allowed = max(1, MOST_UNFINISHED * self.is_begun.sum())
        return bool(self.is_drawn.any() and unfinished <= allowed)

    def gather(self, ratio: Ratio) -> Ratio:
        """Give each unit the highest values of its stretches."""
        return Ratio(
            *(np.maximum.reduceat(each, self.starts) for each in ratio.select(self.stretches))
        )


class Results(Tallies):
    """The results estimate what an expert would find in patients like a dataset's."""

    @classmethod
    def of(cls, dataset: Dataset, labels: Labels, guesses: Guesses) -> "Results":
        """Return results that have read any guesses that they need, and so are quick to ask."""
        results = cls(dataset, labels, guesses)
        if results.sample.is_drawn.any() and not results.sample.is_complete.all():
            _ = results.guessed
        return results

    @cached_property
    def measures(self) -> list[Quantity]:
        """List what applies to the question: for any finding, and then for each of several."""
        question, layout = self.dataset.question, self.dataset.layout
        names = _NAMES | (_NAMES_FOR_NOTES if self.are_notes else {})
        kinds: list[Kind] = ["patients"]
        if question.whole or layout.patient_count < len(layout.lengths):
            kinds.append("recordings")
        if not question.whole:
            kinds += ["time", "rate", "length"]
        found = [Quantity(kind, 0, *names[kind]) for kind in kinds]
        if question.ordered:
            found.insert(0, Quantity("score", 0, *names["score"]))
        for label, finding in _findings(question):
            for kind in kinds:
                name, title, unit = names[kind]
                found.append(
                    Quantity(kind, label, f"{name}: {finding}", f"{title}: {finding}", unit)
                )
        return found

    @cached_property
    def overall(self) -> list[Figure]:
        return self.of_group(EVERYONE, np.arange(len(self.dataset.recordings)))

    @property
    def main(self) -> Figure:
        """Return the overall figure by which more labelling is judged."""
        question = self.dataset.question
        return self.overall_of(
            "score" if question.ordered else "recordings" if question.whole else "time"
        )

    def overall_of(self, kind: Kind) -> Figure:
        return next(figure for figure in self.overall if figure.measure.kind == kind)

    def of_group(self, name: str, recordings: NDArray[np.int64]) -> list[Figure]:
        """Estimate each of the `measures` from the recordings at these places."""
        stretches = np.flatnonzero(np.isin(self.sample.stretches.recording, recordings))
        return [self._figure(name, measure, stretches) for measure in self.measures]

    def by_group(self, groups: Groups) -> dict[str, list[Figure]]:
        return {name: self.of_group(name, places) for name, places in groups.items()}

    def more_to_halve(self) -> tuple[int, float] | None:
        """Foresee how many more random labels would halve the `main` figure's interval.

        Where no number would, return all that are left. The second value is the share of the
        width that would remain. Return None if the figure does not rest on a sample.
        """
        corrected, drawn = self.main.corrected, self.sample.is_drawn
        now, units, patients = int(drawn.sum()), len(drawn), self.dataset.layout.patient_count
        if corrected is None or self.main.method == "all labelled" or now == units:
            return None
        for later in np.unique(np.geomspace(now + 1, units, 200).round().astype(int)).tolist():
            left = corrected.width_after(now, later, units, patients) / corrected.width
            if left <= 0.5:
                break
        return later - now, left

    @cached_property
    def unsure_and_found(self) -> tuple[float, float]:
        """Return the shares of the checked time with no class, which is left out, and a finding."""
        complete = self.sample.is_complete
        checked = complete if complete.all() else self.sample.is_drawn
        total, by_class = self.as_labelled.time[checked].sum(), self.by_expert.time[checked]
        return (1 - by_class.sum() / total, by_class[:, 1:].sum() / total) if total else (0, 0)

    def _figure(self, group: str, measure: Quantity, stretches: NDArray[np.int64]) -> Figure:
        units = self._units(measure, stretches)
        expert = units.gather(self._ratio(measure, self.by_expert))
        lowest = float(self._grades.min()) if measure.kind == "score" else 0.0
        uncorrected = lowest + units.gather(self._ratio(measure, self.as_labelled)).value
        patients, is_full = len(np.unique(units.patients)), units.is_known.all()
        checked, corrected = units.is_known if is_full else units.is_drawn, None
        if is_full or units.has_sample:
            model = expert if is_full else units.gather(self._ratio(measure, self.guessed))
            who = units.patients, self.dataset.layout.patient_count
            corrected = correct(model, expert, checked, *who, *self._limits(measure))
        if not (is_full or corrected):
            estimate = Estimate(uncorrected, np.nan, np.nan)
            return Figure(group, measure, estimate, "unchecked", uncorrected, patients, 0)
        method: Method = "all labelled" if is_full else "random labels alone"
        if corrected and corrected.weight:
            method = "prediction-powered"
        estimate = corrected.estimate if corrected else Estimate(expert.value, np.nan, np.nan)
        estimate = Estimate(*(lowest + each for each in estimate))
        used = len(np.unique(units.patients[checked]))
        return Figure(group, measure, estimate, method, uncorrected, patients, used, corrected)

    def _units(self, measure: Quantity, stretches: NDArray[np.int64]) -> _Units:
        """Gather stretches into what the measure counts: patients, recordings, or themselves."""
        sample, patient_of = self.sample, self.dataset.layout.patients
        owner = sample.stretches.recording
        unit_of = {"patients": patient_of[owner], "recordings": owner}.get(measure.kind)
        if unit_of is None:
            starts, is_found = np.arange(len(stretches)), np.zeros(len(stretches), bool)
        else:
            stretches = stretches[np.argsort(unit_of[stretches], kind="stable")]
            starts = np.flatnonzero(np.diff(unit_of[stretches], prepend=-1))
            is_found = self.found_by_expert[owner[stretches], measure.label]
        is_complete = np.logical_and.reduceat(sample.is_complete[stretches], starts)
        return _Units(
            stretches,
            starts,
            patient_of[owner[stretches[starts]]],
            is_begun=np.logical_or.reduceat(sample.is_drawn[stretches], starts),
            is_drawn=np.logical_and.reduceat(sample.is_drawn[stretches], starts),
            is_known=is_complete | np.logical_or.reduceat(is_found, starts),
        )

    def _ratio(self, measure: Quantity, tally: Tally) -> Ratio:
        """Return each stretch's part in a measure. A score counts from its lowest grade."""
        chosen = slice(measure.label, measure.label + 1) if measure.label else slice(1, None)
        time, found = tally.time.sum(axis=1), tally.time[:, chosen].sum(axis=1)
        episodes = tally.episodes[:, chosen].sum(axis=1)
        match measure.kind:
            case "time":
                return Ratio(found, time)
            case "rate":
                return Ratio(episodes, time / (1000 if self.are_notes else 3600))
            case "length":
                return Ratio(found, episodes)
            case "score":
                return Ratio(tally.time @ (self._grades - self._grades.min()), time)
        return Ratio(tally.present[:, measure.label], (time > 0).astype(float))

    @cached_property
    def _grades(self) -> Floats:
        return grade_values(self.dataset.question.classes)

    def _limits(self, measure: Quantity) -> tuple[float, float]:
        """Return `highest` and `burst` for `correct`."""
        top = np.ptp(self._grades)
        limits = {"score": (top, 0), "rate": (np.inf, EPISODES_IN_A_BURST), "length": (np.inf, 0)}
        return limits.get(measure.kind, (1, 0))


def _findings(question: Question) -> list[tuple[int, str]]:
    """List the findings that get figures of their own, which a lone one does not need."""
    return list(enumerate(question.classes))[1:] if len(question.classes) > 2 else []
