"""Scores on dev patients who are left out in turn, and whether more labels would raise them."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import Dataset
from dugong_core.data.expert import Marks
from dugong_core.evaluation import scoring
from dugong_core.evaluation.comparison import Comparison, sampled_scores
from dugong_core.evaluation.intervals import FEWEST_PATIENTS, SIGNED, Estimate
from dugong_core.evaluation.levels import (
    ALWAYS_YES,
    DUGONG,
    RULES_ALONE,
    MainLevel,
    Prediction,
    Reference,
    of_labels,
)
from dugong_core.evaluation.summary import ENOUGH_PATIENTS, TITLES, Rows, percent
from dugong_core.labelling import label_dataset, teach
from dugong_core.model import LabelModel
from dugong_core.progress import Progress, silent
from dugong_core.wording import count

FOLDS = 4
EARLIER_SHARES = (0.25, 0.5)
"""The curve's earlier points learn from these shares of the patients that its last one does."""
LEAST_RISE = 0.02
MOST_HIDDEN_RISE = 0.05
"""The curve has levelled off only if its interval rules out this rise from doubling the labels."""
LEVELLED_OFF = "It has levelled off."
_METRICS = {"frames": "f1", "recordings": "auroc"}


class LeftOut(NamedTuple):
    """This holds labels for `dataset.dev().labelled()`, each made without its own patient.

    Attributes:
        amount, patients: the labels that were learned from, as means over the folds.
    """

    prediction: Prediction
    amount: float
    patients: float


class Point(NamedTuple):
    """A point is the score after learning from so many labels, as `Estimate.of` takes it."""

    amount: float
    patients: float
    samples: NDArray[np.float64]

    @property
    def score(self) -> Estimate:
        return Estimate.of(self.samples)


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """A learning curve is the score on left-out dev patients against the amount labelled.

    Attributes:
        comparison: all the scores at the last point, beside the baselines.
        unit: of the amounts.
    """

    comparison: Comparison
    points: tuple[Point, ...]
    unit: Literal["minutes", "words"]

    @property
    def level(self) -> MainLevel:
        return self.comparison.main_level

    @property
    def metric(self) -> str:
        """Name the score. Recordings are often mostly positive, where F1 would flatter a guess."""
        return _METRICS[self.level]

    @property
    def rivals(self) -> dict[str, float]:
        """Return the scores that need no expert label."""
        scores = self.comparison.levels[self.level].scores
        names = [name for name in (RULES_ALONE, ALWAYS_YES) if name in scores]
        return {name: scores[name][self.metric].value for name in names}

    @property
    def rows(self) -> Rows:
        """Tabulate the curve."""
        title = f"{TITLES[self.metric]} on {self.level}"
        rows: Rows = [[f"{self.unit.capitalize()} labelled", "Patients", title]]
        digits = int(self.unit == "minutes")
        return rows + [
            [f"{each.amount:,.{digits}f}", f"{each.patients:.0f}", each.score]
            for each in self.points
        ]

    @property
    def how_to_read(self) -> str:
        """Say how the points were made."""
        folds = min(FOLDS, self.comparison.reference.patients)
        return (
            f"The dev patients are dealt into {folds} groups. Each group is scored after Dugong "
            "has learned afresh from some or all of the others, so the last point has fewer labels "
            "than your project. Intervals are 95%, from a jackknife over patients."
        )

    @property
    def advice(self) -> tuple[str, str]:
        """Return what to do, and why."""
        last, name = self.points[-1], TITLES[self.metric]
        now, guess = percent(last.score.value), self.rivals[ALWAYS_YES]
        over_guessing = self._over_guessing()
        if over_guessing.value < LEAST_RISE or over_guessing.low <= 0:
            return (
                "Nothing here beats guessing yet.",
                f"{name} is {now}, which is not clearly above the {percent(guess)} of always "
                "answering yes. Label more patients, with and without the finding. If that does "
                "not help, write a rule that measures the finding, or for video try the encoder.",
            )
        earlier = self.points[max(len(self.points) - 2, 0)]
        rise = Estimate.of(last.samples - earlier.samples, SIGNED)
        change = (
            f"Going from about {earlier.patients:.0f} to {last.patients:.0f} patients took {name} "
            f"from {percent(earlier.score.value)} to {now}."
        )
        if rise.value >= LEAST_RISE:
            return "Keep labelling.", f"{change} New patients teach the most."
        if self.comparison.reference.patients < ENOUGH_PATIENTS or rise.high >= MOST_HIDDEN_RISE:
            return (
                "Keep labelling.",
                f"{change} It is too soon to say that it levels off.",
            )
        return (
            LEVELLED_OFF,
            f"{change} More labels of the same kind are unlikely to add much. For a higher score, "
            "look at the mistakes, and write a rule for them.",
        )

    def beside(self, test: Comparison) -> str:
        """Say what the test patients score, and warn if that is less than the curve promises."""
        if test.against != "test" or self.level not in test.levels:
            return ""
        score = test.levels[self.level].scores[DUGONG][self.metric].value
        if np.isnan(score):
            return ""
        said = f"On the test patients {TITLES[self.metric]} is {percent(score)}"
        if score < self.points[-1].score.low - MOST_HIDDEN_RISE:
            return f"{said}, well below this. Label patients of more kinds, and report that figure."
        return f"{said}. That is the figure to report."

    def _over_guessing(self) -> Estimate:
        result = self.comparison.levels[self.level]
        if self.metric == "f1":
            return result.gains[ALWAYS_YES]
        return Estimate.of(self.points[-1].samples - self.rivals[ALWAYS_YES], SIGNED)


def why_no_curve(dataset: Dataset) -> str:
    """Say what a curve still needs, or "" if the dev patients' labels are enough for one."""
    reference = _reference(dataset.dev().labelled())
    known, patients = reference.known(reference.main_level), reference.layout.patients
    found = known & (np.maximum(reference.highest, reference.recordings) > 0)
    scored, affected = len(np.unique(patients[known])), len(np.unique(patients[found]))
    if scored < FEWEST_PATIENTS or affected < 2:
        return (
            f"A learning curve needs labels on {FEWEST_PATIENTS} dev patients, 2 of them with a "
            f"finding, so that each can be left out. You have {count(scored, 'dev patient')}, "
            f"{affected} with a finding. Label a little of several more patients, rather than more "
            "of the same ones."
        )
    if 0 not in (reference.frames if reference.main_level == "frames" else reference.recordings):
        return (
            f"A learning curve needs {reference.main_level} without the finding too. "
            "Label some as background."
        )
    return ""


def leave_out(
    model: LabelModel, dataset: Dataset, share: float = 1.0, progress: Progress = silent
) -> LeftOut:
    """Label each fold of dev patients after learning from this share of the other labelled ones.

    A fold is treated as test patients are, so the learner, its principal components and its
    threshold are all fitted without it. The label model, which takes no labels, is not refitted.
    """
    dev = dataset.dev()
    rules = model.rules_alone(dev.votes)
    patient, order = dev.layout.patients, _by_finding(dev)
    fold_of = np.arange(len(order)) % FOLDS
    parts, places, sizes = [], [], []
    for fold in range(folds := min(FOLDS, len(order))):
        progress(f"Learning from {share:.0%} of the labels, by groups of patients", fold, folds)
        is_out, others = np.isin(patient, order[fold_of == fold]), order[fold_of != fold]
        wanted = _how_many(len(others), share)
        # Evenly spaced patients have the usual share of findings. Each fold starts at another.
        kept = others[((np.arange(wanted) + fold / folds / 2) * len(others) / wanted).astype(int)]
        pairs = zip(dev.marks, np.isin(patient, kept), strict=True)
        marks = tuple(own if is_kept else Marks() for own, is_kept in pairs)
        taught = teach(model, replace(dev, marks=marks, is_test=is_out), rules)
        scored = np.flatnonzero(is_out & dev.is_labelled)
        own = rules.select(dev.layout, scored)
        parts.append(of_labels(label_dataset(taught, dev.select(scored), clamp=False, rules=own)))
        places.append(scored)
        sizes.append((_amount(replace(dev, marks=marks)), wanted))
    in_folds = np.concatenate(places)
    joined = Prediction.joined(parts).select(dev.layout.select(in_folds), np.argsort(in_folds))
    return LeftOut(joined, *np.mean(sizes, axis=0).tolist())


def last_point(untaught: LabelModel, dataset: Dataset, left_out: LeftOut) -> LearningCurve:
    """Return the curve with only the point that learns from all the other folds."""
    dev = dataset.dev()
    scored = scoring.from_expert_labels(dev.labelled(), "dev")
    comparison = scoring.compare(dev, untaught, scored, {DUGONG: left_out.prediction})
    unit: Literal["minutes", "words"] = "words" if _are_notes(dev) else "minutes"
    return LearningCurve(comparison, (_point(comparison.reference, left_out),), unit)


def with_earlier_points(
    curve: LearningCurve, model: LabelModel, dataset: Dataset, progress: Progress = silent
) -> LearningCurve:
    """Add the points that learn from fewer patients."""
    reference, others = curve.comparison.reference, round(curve.points[-1].patients)
    shares = {_how_many(others, share): share for share in EARLIER_SHARES}
    earlier = [
        _point(reference, leave_out(model, dataset, each, progress)) for each in shares.values()
    ]
    return replace(curve, points=(*earlier, curve.points[-1]))


def _point(reference: Reference, left_out: LeftOut) -> Point:
    level = reference.main_level
    samples = sampled_scores(reference, level, left_out.prediction)[_METRICS[level]]
    return Point(left_out.amount, left_out.patients, samples)


def _reference(labelled: Dataset) -> Reference:
    return Reference.of(labelled.expert, labelled.layout, labelled.question)


def _by_finding(dev: Dataset) -> NDArray[np.int64]:
    """List the labelled patients, from the one with the most findings to those with none."""
    reference, patients = _reference(dev.labelled()), dev.layout.patients[dev.is_labelled]
    frames = reference.layout.per_recording(reference.frames > 0)
    found = np.bincount(patients, np.maximum(frames, reference.recordings > 0))
    labelled = np.unique(patients)
    return labelled[np.argsort(-found[labelled], kind="stable")]


def _how_many(patients: int, share: float) -> int:
    return max(1, round(share * patients))


def _are_notes(dataset: Dataset) -> bool:
    return all(recording.kind == "note" for recording in dataset.recordings)


def _amount(dataset: Dataset) -> float:
    """Measure the expert labels in minutes, or in words where the recordings are notes."""
    if _are_notes(dataset):
        return float((~dataset.unreviewed).sum())
    return sum(map(scoring.seconds_labelled, dataset.recordings, dataset.marks)) / 60
