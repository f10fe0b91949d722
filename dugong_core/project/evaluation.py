"""Scoring a project's labels against labels that had no part in making them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dugong_core.data import ExpertLabels
from dugong_core.errors import DugongError
from dugong_core.evaluation import methods, thresholds
from dugong_core.evaluation.comparison import Against, Comparison
from dugong_core.evaluation.levels import Prediction, Reference
from dugong_core.evaluation.thresholds import Suggestion, ThresholdLevel
from dugong_core.exchange.imports.marks import ImportOptions
from dugong_core.files import write_text
from dugong_core.progress import Progress, silent
from dugong_core.project.memo import Memo
from dugong_core.project.split import Side
from dugong_core.recordings import Recording
from dugong_core.wording import count, some_of

if TYPE_CHECKING:
    from dugong_core.project.project import Project

FAIR_ORIGINS = ("random", "import", "column")


@dataclass(frozen=True)
class Truth:
    """A table of labels to score against, which is never imported."""

    path: Path
    options: ImportOptions = field(default_factory=ImportOptions)


class LabelledPatient(NamedTuple):
    patient: str
    side: Side
    recordings: int
    reviewed_seconds: float
    has_finding: bool


class Evaluation:
    """Scores take the votes as they stand: call `Project.run` first."""

    def __init__(self, project: "Project") -> None:
        self._project = project
        self._comparison: Memo[Comparison] = Memo()

    @property
    def simulated_truth(self) -> Truth | None:
        """A demo's table of what its generator drew."""
        name = self._project.settings.truth
        return Truth(self._project.folder / name) if name else None

    @property
    def why_no_test_labels(self) -> str:
        """Say why the test patients' labels give nothing to score, or "" if they give something."""
        project = self._project
        tested = [project.recordings[at] for at in self._labelled("test")]
        marks = [project.expert.of(recording.name) for recording in tested]
        if any(m.somewhere > 0 or any(span.label >= 0 for span in m.spans) for m in marks):
            return ""
        if patients := sorted({recording.group for recording in tested}):
            return (
                f"The only labels in the test set are “unsure” ({some_of(patients)}), and those "
                "are not scored. Label some other frames there, or move a patient to the test set."
            )
        return (
            "No test patient has expert labels yet. Label some frames of three or more patients: "
            "every third is held out for scoring."
        )

    def key(self, truth: Truth | None) -> object:
        """Equal for as long as `evaluate(truth)` would give the same result."""
        project = self._project
        saved = truth and truth.path.exists() and truth.path.stat().st_mtime_ns
        return (
            project.labelling.key,
            project.settings.classes,
            project.training.trained,
            truth,
            saved,
        )

    def evaluate(self, truth: Truth | None = None, *, progress: Progress = silent) -> Comparison:
        """Score against the test patients' expert labels, or else against `truth`.

        The predictions that are scored never see an expert label of their own recordings.
        """
        project = self._project
        if project.run_state().stale or not (project.votes().names or project.training.trained):
            raise DugongError("There are no votes to score. Write a source, and run it.")
        return self._comparison.get(self.key(truth), lambda: self._compare(truth, progress))

    def suggest_threshold(
        self, sensitivity: float, level: ThresholdLevel = "frames", truth: Truth | None = None
    ) -> Suggestion:
        """Choose on the dev patients, and check on the test patients; or on halves of `truth`."""
        comparison = self.evaluate(truth)
        if comparison.subject != methods.DUGONG:
            raise DugongError("A threshold is for labels made from sources, and there are none.")
        scored = comparison.reference, comparison.predictions[methods.DUGONG]
        if truth:
            return thresholds.suggest(*thresholds.halves(*scored), level, sensitivity)
        dev = self._labelled("dev")
        if not dev:
            raise DugongError("A threshold is chosen on dev patients. Move some from the test set.")
        labels = self._project.expert.labels([self._project.recordings[at] for at in dev])
        choose = self._reference(dev, labels), self._unclamped(dev)
        return thresholds.suggest(choose, scored, level, sensitivity)

    def patients(self) -> list[LabelledPatient]:
        """Those who have expert labels, and so a side of the split."""
        project, found = self._project, {}
        for patient, side in project.split.sides.items():
            found[patient] = LabelledPatient(patient, side, 0, 0.0, False)
        for recording in project.recordings:
            if marks := project.expert.of(recording.name):
                spans = [recording.seconds(mark[:2]) for mark in marks.spans if mark.label >= 0]
                finding = marks.somewhere > 0 or any(mark.label > 0 for mark in marks.spans)
                so_far = found[recording.group]
                found[recording.group] = so_far._replace(
                    recordings=so_far.recordings + 1,
                    reviewed_seconds=so_far.reviewed_seconds + sum(b - a for a, b in spans),
                    has_finding=so_far.has_finding or finding,
                )
        return list(found.values())

    def write_report(
        self,
        path: Path,
        truth: Truth | None = None,
        suggestion: Suggestion | None = None,
        columns: Sequence[str] = (),
    ) -> None:
        """Write one HTML file that needs no other, and names no recording."""
        from dugong_core.evaluation.report import Study, report

        project = self._project
        sides = list(project.split.sides.values())
        trained = project.training.trained
        settings = asdict(trained.settings) if trained else {}
        if settings.get("encoder"):
            settings["encoder"] = Path(settings["encoder"]).name  # It may be a private folder.
        study = Study(
            project.recordings,
            project.runner.definitions().sources,
            project.votes(),
            project.model(),
            sides.count("dev"),
            sides.count("test"),
            {name: value for name, value in settings.items() if value is not None},
        )
        write_text(path, report(study, self.evaluate(truth), suggestion, columns))

    def _compare(self, truth: Truth | None, progress: Progress) -> Comparison:
        project = self._project
        progress("Reading the labels", 0, 0)
        chosen, labels, cautions = self._from_table(truth) if truth else self._from_test_set()
        recordings, votes = [project.recordings[at] for at in chosen], project.votes()
        reference = self._reference(chosen, labels)
        progress("Labelling with each method", 0, 0)
        predictions = {methods.DUGONG: self._unclamped(chosen)} if votes.names else {}
        if project.training.trained:
            predictions |= self._end_model(recordings, reference, cautions, progress)
        if votes.names:
            predictions |= methods.baselines(votes, chosen, project.prior, project.model().prior_)
        elif not predictions:
            raise DugongError(cautions[-1])
        against: Against = "table" if truth else "test"
        if truth and truth == self.simulated_truth:
            against = "simulated"
        if not any(recording.patient for recording in recordings):
            cautions.append(
                "No patient is named, so each recording counts as its own patient. If some people "
                "have several, these scores look surer than they are: attach a table with a "
                "patient column on the Recordings screen."
            )
        classes, scored = project.settings.classes, votes.select(chosen)
        comparison = Comparison(
            against, classes, recordings, scored, reference, predictions, cautions
        )
        progress("Scoring", 0, 0)
        if not comparison.levels:
            raise DugongError("These labels give nothing to score. Label some more frames.")
        return comparison

    def _from_test_set(self) -> tuple[list[int], ExpertLabels, list[str]]:
        project, chosen = self._project, self._labelled("test")
        if reason := self.why_no_test_labels:
            raise DugongError(f"{reason} You can also import labels, or score with --truth.")
        recordings = [project.recordings[at] for at in chosen]
        marks = [project.expert.of(recording.name) for recording in recordings]
        origins = [span.origin for each in marks for span in each.spans if span.label >= 0]
        origins += [each.origin for each in marks if each.somewhere > 0]
        by_hand = origins.count("manual")
        queued = sum(origin not in FAIR_ORIGINS for origin in origins) - by_hand
        cautions = [
            f"Test labels {how}: {picked:,} of {len(origins):,}. So these scores may be biased. "
            "For a fair estimate, label what the random queue offers."
            for picked, how in (
                (queued, "from a queue that seeks out certain frames"),
                (by_hand, "on frames picked by hand"),
            )
            if picked
        ]
        return chosen, project.expert.labels(recordings), cautions

    def _from_table(self, truth: Truth) -> tuple[list[int], ExpertLabels, list[str]]:
        """Patients whose expert labels went into the fit are left out."""
        project = self._project
        plan, sides = project.exchange.plan_import([truth.path], truth.options), project.split.sides
        named = sorted(map(project.index, plan.recordings))
        chosen = [at for at in named if sides.get(project.recordings[at].group) != "dev"]
        if not chosen:
            reason = str([*plan.unmatched, *plan.disputed, "it holds no labels"][0])
            reason = "its patients' expert labels all went into the fit" if named else reason
            raise DugongError(f"{truth.path.name} gives nothing to score: {reason}.")
        labels = plan.labels([project.recordings[at] for at in chosen])
        if plan.intervals and 0 not in labels.frames and 0 not in labels.recordings:
            raise DugongError(
                f"{truth.path.name} marks no background, so no false alarm could show. If its "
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
        return chosen, labels, cautions

    def _end_model(
        self,
        recordings: list[Recording],
        reference: Reference,
        cautions: list[str],
        progress: Progress,
    ) -> dict[str, Prediction]:
        training = self._project.training
        trained_on = training.trained_on
        learned = {each.group for each in self._project.recordings if each.name in trained_on}
        seen = [recording for recording in recordings if recording.group in learned]
        if any(recording.name in self._project.split.held_out for recording in seen):
            cautions.append(
                "The end model is not scored, because it was trained on patients who are now in "
                "the test set. Train it again."
            )
            return {}
        try:
            probabilities = np.concatenate(training.predict(recordings, progress))
        except DugongError as error:
            cautions.append(
                f"The end model is not scored: it could not label a recording.\n{error}"
            )
            return {}
        if probabilities.shape[1] != len(self._project.settings.classes):
            cautions.append("The end model is not scored: it has other classes. Train it again.")
            return {}
        if seen:
            cautions.append(
                f"The end model learned from Dugong's labels of {len(seen):,} of these recordings. "
                "It may do less well on new patients."
            )
        if training.is_stale:
            cautions.append("The end model is older than the labels.")
        return {methods.END_MODEL: methods.of_probabilities(probabilities, reference.offsets)}

    def _labelled(self, side: Side) -> list[int]:
        marks, sides = self._project.expert.marks, self._project.split.sides
        recordings = enumerate(self._project.recordings)
        return [at for at, each in recordings if each.name in marks and sides[each.group] == side]

    def _reference(self, chosen: list[int], labels: ExpertLabels) -> Reference:
        recordings = [self._project.recordings[at] for at in chosen]
        lengths = np.array([recording.frames for recording in recordings])
        patient = np.unique([recording.group for recording in recordings], return_inverse=True)[1]
        return Reference(labels, lengths, patient, len(self._project.settings.classes))

    def _unclamped(self, chosen: list[int]) -> Prediction:
        offsets = np.cumsum([0, *self._project.votes().lengths[chosen]])
        return methods.of_labels(self._project.labels(chosen, clamp=False), offsets)
