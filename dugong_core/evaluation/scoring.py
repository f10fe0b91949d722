"""Choosing what to score, and comparing the methods on it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, Dataset, ExpertLabels
from dugong_core.data.expert import IMPORTED, Mark, Marks
from dugong_core.errors import DugongError
from dugong_core.evaluation.comparison import Against, Comparison
from dugong_core.evaluation.levels import (
    RULES_ALONE,
    Level,
    Prediction,
    Reference,
    baselines,
    of_labels,
)
from dugong_core.exchange.imports.matching import class_called
from dugong_core.exchange.imports.plan import ImportPlan
from dugong_core.labelling import label_dataset
from dugong_core.model import LabelModel
from dugong_core.recordings import Recording
from dugong_core.wording import count, some_of

FAIR_ORIGINS = ("random", *IMPORTED)


class ScoredSet(NamedTuple):
    """This holds recordings to score, their true labels, and what weakens the scores.

    `basis` is as in `Comparison`, and `finest` as in `Reference`.
    """

    dataset: Dataset
    truth: ExpertLabels
    against: Against
    cautions: list[str]
    basis: str = ""
    finest: Level = "frames"

    @property
    def reference(self) -> Reference:
        return Reference.of(self.truth, self.dataset.layout, self.dataset.question, self.finest)


class LabelledPatient(NamedTuple):
    """This sums up one patient's expert labels."""

    patient: str
    side: Literal["dev", "test"]
    recordings: int
    reviewed_seconds: float
    has_finding: bool


def labelled_patients(dataset: Dataset) -> list[LabelledPatient]:
    """List the patients who have expert labels, and so a side of the split."""
    labelled, found = dataset.labelled(), dict[str, LabelledPatient]()
    for recording, marks, is_test in zip(
        labelled.recordings, labelled.marks, labelled.is_test, strict=True
    ):
        patient = recording.group
        so_far = found.get(
            patient, LabelledPatient(patient, "test" if is_test else "dev", 0, 0.0, False)
        )
        finding = marks.somewhere > 0 or any(mark.label > 0 for mark in marks.spans)
        found[patient] = so_far._replace(
            recordings=so_far.recordings + 1,
            reviewed_seconds=so_far.reviewed_seconds + seconds_labelled(recording, marks),
            has_finding=so_far.has_finding or finding,
        )
    return sorted(found.values())


def seconds_labelled(recording: Recording, marks: Marks) -> float:
    """Add up the time that has a class. A recording with a finding somewhere counts whole."""
    if marks.somewhere > 0:
        return recording.duration
    spans = [recording.seconds(mark[:2]) for mark in marks.spans if mark.label >= 0]
    return sum(stop - start for start, stop in spans)


def why_no_test_labels(dataset: Dataset) -> str:
    """Say why the test patients' labels give nothing to score, or "" if they give something."""
    tested = dataset.test().labelled()
    if any(m.somewhere > 0 or any(span.label >= 0 for span in m.spans) for m in tested.marks):
        return ""
    if patients := sorted({recording.group for recording in tested.recordings}):
        return (
            f"The only labels in the test set are “unsure” ({some_of(patients)}) or disputed, and "
            "those are not scored. "
            "Label some other frames there, or move a patient to the test set."
        )
    return (
        "No test patient has expert labels yet. Label some frames of a few more patients: "
        "one in three becomes a test patient."
    )


def from_test_set(dataset: Dataset) -> ScoredSet:
    """Choose the test patients' labelled recordings."""
    if reason := why_no_test_labels(dataset):
        raise DugongError(f"{reason} You can also import labels, or score with --truth.")
    return from_expert_labels(dataset.test().labelled(), "test")


def from_expert_labels(labelled: Dataset, side: Literal["dev", "test"]) -> ScoredSet:
    """Score against these recordings' own labels, and say if those are no fair sample."""
    spans = [span for each in labelled.marks for span in each.spans if span.label >= 0]
    labels: list[Mark | Marks] = [*spans, *(each for each in labelled.marks if each.somewhere > 0)]
    origins = [each.origin for each in labels]
    by_hand = origins.count("manual")
    queued = sum(origin not in FAIR_ORIGINS for origin in origins) - by_hand
    cautions = [
        f"{side.capitalize()} labels {how}: {picked:,} of {len(origins):,}. So these scores may "
        "be biased. For a fair estimate, label the random sample on Review."
        for picked, how in (
            (queued, "from a list that picks hard cases"),
            (by_hand, "on frames picked by hand"),
        )
        if picked
    ]
    if disputed := sum(own.is_disputed for own in labelled.marks):
        cautions.append(
            f"Not scored: what the readers disagree on, in {count(disputed, 'recording')}. Those "
            "are often the hard cases, so settle them on the Review screen."
        )
    blind = f"Made blind: {sum(each.blind for each in labels):,} of {count(len(labels), 'label')}"
    imported = sum(each.origin in IMPORTED and not each.blind for each in labels)
    blind += f" (not known of the {imported:,} imported)." if imported else "."
    return ScoredSet(labelled, labelled.expert, side, cautions, blind)


def from_column(
    dataset: Dataset, column: str, cells: Mapping[str, object], by_patient: bool, examples: set[str]
) -> ScoredSet:
    """Choose the recordings whose cell names a class, but for patients who were fitted on.

    Args:
        by_patient: Whether the cells are about patients, and so say nothing of one recording.
        examples: The patients who gave a rule an example, which is a label too.
    """
    classes = dataset.question.classes
    meanings = {cell: class_called(str(cell), classes) for cell in dict.fromkeys(cells.values())}
    known = {name: label for name, cell in cells.items() if (label := meanings[cell]) is not None}
    fitted_on = examples | {each.group for each in dataset.dev().labelled().recordings}
    chosen = [r.name for r in dataset.recordings if r.name in known and r.group not in fitted_on]
    unknown = some_of([repr(cell) for cell, label in meanings.items() if label is None], 5)
    if not chosen:
        reason = "its patients' expert labels all went into the fit"
        if not known:
            reason = f"it holds {unknown or 'nothing'}, and the classes are {', '.join(classes)}"
        raise DugongError(f"The column {column!r} gives nothing to score: {reason}.")
    cautions = []
    if unknown:
        left = count(len(cells) - len(known), "recording")
        cautions.append(f"Not scored: {left} whose value is no class.\nThey have {unknown}.")
    if len(known) > len(chosen):
        left = count(len(known) - len(chosen), "recording")
        cautions.append(f"Not scored: {left} of dev patients, whose labels went into the fit.")
    part = dataset.named(chosen)
    whole = np.array([known[name] for name in chosen], np.int8)
    labels = ExpertLabels(np.full(part.layout.frames, ABSTAIN, np.int8), whole)
    finest: Level = "patients" if by_patient else "recordings"
    return ScoredSet(part, labels, "column", cautions, f"The column is “{column}”.", finest)


def from_table(
    dataset: Dataset, plan: ImportPlan, file: str, against: Against, examples: set[str]
) -> ScoredSet:
    """Choose the recordings that a table labels, but for the patients that `from_column` omits."""
    fitted_on = examples | {each.group for each in dataset.dev().labelled().recordings}
    in_table = plan.recordings
    named = [each for each in dataset.recordings if each.name in in_table]
    chosen = [each for each in named if each.group not in fitted_on]
    if not chosen:
        reason = str([*plan.unmatched, *plan.disputed, "it holds no labels"][0])
        reason = "its patients' expert labels all went into the fit" if named else reason
        raise DugongError(f"{file} gives nothing to score: {reason}.")
    labels = plan.labels(chosen)
    if plan.intervals and 0 not in labels.frames and 0 not in labels.recordings:
        raise DugongError(
            f"{file} marks no background, so no false alarm could show. If its "
            "recordings were watched throughout, add --rest-is-background."
        )
    cautions = list(plan.notes)
    if plan.unmatched:
        left = count(len(plan.unmatched), "row")
        cautions.append(
            f"Not scored: {left} of the table, the first at {plan.unmatched[0].where}. "
            "`dugong import --dry-run` lists them, with the reasons."
        )
    if plan.disputed:
        cautions.append("Not scored: the frames on which the table's rows disagree.")
    if len(named) > len(chosen):
        left = count(len(named) - len(chosen), "recording")
        cautions.append(f"Not scored: {left} of dev patients, whose labels went into the fit.")
    return ScoredSet(dataset.named(each.name for each in chosen), labels, against, cautions)


def left_unanswered(scored: ScoredSet, unlike: NDArray[np.bool_]) -> list[str]:
    """Say on how many scored frames the end model gave no answer, if on any; `unlike` marks them.

    They are scored too, since a model that skipped the hard cases would otherwise look better.
    """
    reference = scored.reference
    is_scored = reference.layout.per_frame(reference.highest < 0) | (reference.frames >= 0)
    if not (left := unlike & is_scored).any():
        return []
    recordings = np.count_nonzero(reference.layout.per_recording(left, np.logical_or))
    frames = count(int(is_scored.sum()), "scored frame")
    return [
        f"The end model gave no answer on {left.sum():,} of {frames}, in "
        f"{count(int(recordings), 'recording')}, since they are unlike what it learned from. They "
        "count as “no finding”, which lowers its sensitivity and flatters its specificity."
    ]


def own_prediction(model: LabelModel, dataset: Dataset) -> Prediction:
    """Return the model's labels, with none overruled by an expert label."""
    return of_labels(label_dataset(model, dataset, clamp=False))


def compare(
    dataset: Dataset, untaught: LabelModel, scored: ScoredSet, ours: Mapping[str, Prediction]
) -> Comparison:
    """Set `ours`, which are Dugong's labels and any end model's, beside the baselines'.

    `untaught` is the model that labels by the rules alone.
    """
    part, predictions, cautions = scored.dataset, dict(ours), list(scored.cautions)
    if dataset.votes.names:
        dev = dataset.dev()
        if dev.is_labelled.any():
            predictions[RULES_ALONE] = own_prediction(untaught, part)
        others = baselines(dev.votes, part.votes, dataset.question.prior, untaught.prior_)
        for name, each in others.items():
            predictions[name] = each.pooled(part.layout) if dataset.question.whole else each
    if not any(recording.patient for recording in part.recordings):
        cautions.append(
            "No patient is named, so each recording counts as its own patient. If some people "
            "have several, these scores look surer than they are: say whose they are under "
            "Patients on the Recordings screen."
        )
    classes, reference = dataset.question.classes, scored.reference
    return Comparison(
        scored.against,
        classes,
        part.recordings,
        part.votes,
        reference,
        predictions,
        cautions,
        scored.basis,
    )
