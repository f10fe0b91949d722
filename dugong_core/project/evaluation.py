"""Scoring a project's labels against labels that had no part in making them."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from dugong_core.data.labels import reaches
from dugong_core.errors import DugongError
from dugong_core.evaluation import learning, scoring
from dugong_core.evaluation.comparison import (
    Against,
    Comparison,
    ThresholdSuggestion,
    halves,
    suggest,
)
from dugong_core.evaluation.learning import LearningCurve
from dugong_core.evaluation.levels import DUGONG, END_MODEL, MainLevel, Prediction, of_probabilities
from dugong_core.exchange.imports import ImportOptions
from dugong_core.progress import Progress, silent
from dugong_core.project.catalog import roles
from dugong_core.project.examples import ExampleFiles
from dugong_core.project.importing import Importing
from dugong_core.project.labelling import Labelling
from dugong_core.project.memo import Memo
from dugong_core.project.stores import Stores
from dugong_core.project.training import Training


@dataclass(frozen=True)
class Truth:
    """The truth is labels to score against, which are never imported.

    It is the table at `path`, or else a `column` of the project's own tables.
    """

    path: Path | None = None
    options: ImportOptions = field(default_factory=ImportOptions)
    column: str = ""


class Evaluation:
    """This scores the project's labels.

    It takes the votes as they stand, so call `Project.run` first.
    """

    def __init__(
        self,
        stores: Stores,
        labelling: Labelling,
        training: Training,
        importing: Importing,
        examples: ExampleFiles,
    ) -> None:
        self._stores = stores
        self._labelling = labelling
        self._training = training
        self._importing = importing
        self._examples = examples
        self._comparison: Memo[Comparison] = Memo()
        self._left_out: Memo[learning.LeftOut] = Memo()
        self._curves: dict[bool, Memo[LearningCurve]] = {True: Memo(), False: Memo()}

    @property
    def simulated_truth(self) -> Truth | None:
        """Return a demo's table of what its generator drew."""
        name = self._stores.settings.truth
        return Truth(self._stores.folder / name) if name else None

    @property
    def column_truth(self) -> Truth | None:
        """Return the column that has the role of this question's truth, if one has."""
        columns = self._stores.recording_store.contents.descriptions.columns
        own = (each for each in columns if each.question == self._stores.question_id)
        return next((Truth(column=each.name) for each in own), None)

    @property
    def truths(self) -> list[Truth | None]:
        """List what can be scored against, the usual first. None is the test patients' labels."""
        simulated, column = self.simulated_truth, self.column_truth
        expert = [] if self.why_no_test_labels else [None]
        return [*([simulated] if simulated else []), *expert, *([column] if column else [])]

    @property
    def why_no_test_labels(self) -> str:
        return scoring.why_no_test_labels(self._labelling.dataset())

    @property
    def why_no_curve(self) -> str:
        return learning.why_no_curve(self._labelling.dataset())

    def key(self, truth: Truth | None) -> object:
        """Return a value that stays equal for as long as `evaluate(truth)` would give the same
        result.
        """
        path = truth.path if truth else None
        saved = path and path.exists() and path.stat().st_mtime_ns
        return (
            self._labelling.key,
            self._stores.settings.classes,
            self._stores.recordings,
            self._training.trained,
            truth,
            saved,
        )

    def evaluate(self, truth: Truth | None = None, *, progress: Progress = silent) -> Comparison:
        """Score against the test patients' expert labels, or else against `truth`.

        The predictions that are scored never see an expert label of their own recordings.
        """
        self._labelling.require_run()
        dataset = self._labelling.dataset()
        if not (dataset.votes.names or dataset.dev().is_labelled.any() or self._training.trained):
            raise DugongError(
                "There is nothing to score: no working source, and no expert labels to learn from. "
                "Write a source, or label some recordings."
            )
        return self._comparison.get(self.key(truth), lambda: self._compare(truth, progress))

    def learning_curve(self, *, whole: bool = True, progress: Progress = silent) -> LearningCurve:
        """Score the dev patients, each left out in turn. Its last point alone is quicker."""
        if reason := self.why_no_curve:
            raise DugongError(reason)

        def draw() -> LearningCurve:
            inputs = self._labelling.untaught(), self._labelling.dataset()
            if not whole:
                return learning.last_point(*inputs, self.left_out(progress))
            last = self.learning_curve(whole=False, progress=progress)
            return learning.with_earlier_points(last, *inputs, progress)

        return self._curves[whole].get(self._curve_key, draw)

    @property
    def drawn_curve(self) -> LearningCurve | None:
        """Return the whole learning curve, if it has been drawn for the labels as they are now."""
        return self._curves[True].known(self._curve_key)

    @property
    def _curve_key(self) -> object:
        return self._labelling.key, self._stores.settings.classes

    def left_out(self, progress: Progress = silent) -> learning.LeftOut:
        """Label each labelled dev patient by a learner that was fitted without them."""

        def leave_out() -> learning.LeftOut:
            inputs = self._labelling.untaught(), self._labelling.dataset()
            return learning.leave_out(*inputs, progress=progress)

        return self._left_out.get(self._labelling.key, leave_out)

    def suggest_threshold(
        self, sensitivity: float, level: MainLevel = "frames", truth: Truth | None = None
    ) -> ThresholdSuggestion:
        """Choose on the dev patients, and check on the test patients; or on halves of `truth`."""
        comparison = self.evaluate(truth)
        scored = comparison.reference, comparison.predictions[DUGONG]
        if truth:
            return suggest(*halves(*scored), level, sensitivity)
        dev, model = self._labelling.dataset().dev().labelled(), self._labelling.model()
        is_taught = model.learner_.inputs is not None
        if dev.layout.patient_count <= is_taught:
            raise DugongError(
                "A threshold is chosen on dev patients, each left out in turn, and there are too "
                "few. Label some more, or move some from the test set."
            )
        own = self.left_out().prediction if is_taught else scoring.own_prediction(model, dev)
        reference = scoring.from_expert_labels(dev, "dev").reference
        return suggest((reference, own), scored, level, sensitivity)

    def patients(self) -> list[scoring.LabelledPatient]:
        return scoring.labelled_patients(self._labelling.dataset())

    def _compare(self, truth: Truth | None, progress: Progress) -> Comparison:
        progress("Reading the labels", 0, 0)
        dataset, examples = self._labelling.dataset(), self._examples.patients()
        contents = self._stores.recording_store.contents
        if truth and truth.path:
            plan = self._importing.plan_import([truth.path], truth.options)
            against: Against = "simulated" if truth == self.simulated_truth else "table"
            scored = scoring.from_table(dataset, plan, truth.path.name, against, examples)
        elif truth:
            column = roles.column_called(contents, truth.column)
            if column.role != "truth":
                raise DugongError(f"{column.name!r} does not have the role of reference truth.")
            cells = roles.values_of(contents, column.name)
            scored = scoring.from_column(dataset, column.name, cells, column.by_patient, examples)
        else:
            scored = scoring.from_test_set(dataset)
        progress("Labelling with each method", 0, 0)
        end_model = self._end_model(scored, progress) if self._training.trained else {}
        model = self._labelling.model()
        ours = {DUGONG: scoring.own_prediction(model, scored.dataset), **end_model}
        comparison = scoring.compare(dataset, self._labelling.untaught(), scored, ours)
        columns = [each.name for each in contents.descriptions.columns if each.role != "truth"]
        grouping = partial(roles.values_of, contents)
        comparison = replace(comparison, columns=columns, grouping=grouping)
        progress("Scoring", 0, 0)
        if not comparison.levels:
            raise DugongError("These labels give nothing to score. Label some more frames.")
        return comparison

    def _end_model(self, scored: scoring.ScoredSet, progress: Progress) -> dict[str, Prediction]:
        """Return the end model's prediction if it may be scored, and add to the set's cautions."""
        training, recordings, cautions = self._training, scored.dataset.recordings, scored.cautions
        trained_on = training.trained_on
        learned = {each.group for each in self._stores.recordings if each.name in trained_on}
        seen = [recording for recording in recordings if recording.group in learned]
        if any(recording.group in learned for recording in scored.dataset.test().recordings):
            cautions.append(
                "The end model is not scored, because it was trained on patients who are now in "
                "the test set. Train it again."
            )
            return {}
        try:
            training.predict(recordings, progress)
        except DugongError as error:
            cautions.append(
                f"The end model is not scored: it could not label a recording.\n{error}"
            )
            return {}
        answers = [answer for each in recordings if (answer := training.answer(each))]
        if len(answers) < len(recordings):
            raise DugongError("The end model was replaced while it was being scored. Try again.")
        probabilities = np.concatenate([answer.probabilities for answer in answers])
        if probabilities.shape[1] != len(self._stores.settings.classes):
            cautions.append("The end model is not scored: it has other classes. Train it again.")
            return {}
        if seen:
            cautions.append(
                f"The end model learned from Dugong's labels of {len(seen):,} of these recordings. "
                "It may do less well on new patients."
            )
        cautions += scoring.left_unanswered(scored, np.concatenate([a.unlike for a in answers]))
        if training.is_stale:
            cautions.append("The end model is older than the labels.")
        trained, layout = training.trained, scored.dataset.layout
        cuts = (trained.threshold, trained.grade_thresholds) if trained else (0.5, ())
        own = of_probabilities(probabilities, layout, *cuts)
        if scored.dataset.question.whole:
            # As in `predict`, the likeliest frame speaks. A mean would count those with no answer.
            clearest = [each[each[:, 0].argmin()] for each in layout.split(probabilities)]
            own = replace(own, probabilities=layout.per_frame(np.transpose(clearest)).T)
        likely = np.array([answer.recording_probability for answer in answers])
        calls = reaches(likely, cuts[0])
        return {END_MODEL: replace(own, recording_probabilities=likely, recording_calls=calls)}
