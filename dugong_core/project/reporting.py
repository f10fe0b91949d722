"""What leaves the project for a paper: the results by group, and the report."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

from dugong_core.errors import DugongError
from dugong_core.evaluation import result_text
from dugong_core.evaluation.comparison import ThresholdSuggestion, grouped
from dugong_core.evaluation.results import EVERYONE, Groups, Results
from dugong_core.evaluation.sample import left_out_guesses
from dugong_core.exchange.exports.manifest import describe_learner
from dugong_core.files import write_text
from dugong_core.progress import Progress, silent
from dugong_core.project.agreement import ReaderAgreement
from dugong_core.project.catalog import Catalog
from dugong_core.project.evaluation import Evaluation, Truth
from dugong_core.project.labelling import Labelling
from dugong_core.project.memo import Memo
from dugong_core.project.source_files import SourceFiles
from dugong_core.project.stores import Stores
from dugong_core.project.training import Training


class Reporting:
    """This works out a question's results. It takes the votes as they stand, so run them first."""

    def __init__(
        self,
        stores: Stores,
        catalog: Catalog,
        source_files: SourceFiles,
        labelling: Labelling,
        training: Training,
        evaluation: Evaluation,
        agreement: ReaderAgreement,
    ) -> None:
        self._stores, self._catalog, self._source_files = stores, catalog, source_files
        self._labelling, self._training, self._evaluation = labelling, training, evaluation
        self._agreement = agreement
        self._results: Memo[Results] = Memo()

    @property
    def why_no_results(self) -> str:
        dataset = self._labelling.dataset()
        if dataset.votes.names or dataset.is_labelled.any():
            return ""
        return (
            "There are no results yet: no working source, and no expert labels. "
            "Write a source, or label some recordings."
        )

    def results(self, progress: Progress = silent) -> Results:
        """Return the results, with the slow part done: the model's check on left-out patients."""
        self._labelling.require_run()
        if reason := self.why_no_results:
            raise DugongError(reason)

        def work_out() -> Results:
            progress("Labelling", 0, 0)
            taught = self._labelling.taught()
            inputs = taught.model, taught.dataset, taught.rules
            return Results.of(taught.dataset, taught.labels(), left_out_guesses(*inputs, progress))

        return self._results.get(self._labelling.key, work_out)

    def groups(self, column: str) -> Groups:
        """Group the recordings by a column's values, or by quarters of its numbers."""
        values = self._catalog.grouping(column)
        return grouped([values.get(each.name) for each in self._stores.recordings])

    def rows(self, columns: Sequence[str] = ()) -> list[list[object]]:
        """Return the rows of results.csv: overall, then each column's groups and differences."""
        results = self.results()
        rows_of = partial(result_text.result_rows, results.dataset.question.name)
        rows = rows_of("", {EVERYONE: results.overall})
        for column in columns:
            groups = results.by_group(self.groups(column))
            rows += rows_of(self._catalog.column(column).name, result_text.with_differences(groups))
        return rows

    def write_report(
        self,
        path: Path,
        truth: Truth | None = None,
        suggestion: ThresholdSuggestion | None = None,
        columns: Sequence[str] = (),
    ) -> None:
        """Write one HTML file that needs no other, and names no patient or recording."""
        from dugong_core.evaluation.methods import ReadingSummary
        from dugong_core.evaluation.report import Study, report

        stores, evaluation, results = self._stores, self._evaluation, self.results()
        dataset, model, trained = results.dataset, self._labelling.model(), self._training.trained
        settings = asdict(trained.settings) if trained else {}
        if settings.get("encoder"):
            settings["encoder"] = _public_name(settings["encoder"])
        study = Study(
            results,
            self._source_files.runner.definitions().sources,
            model,
            ReadingSummary.of(
                dataset,
                stores.expert.readings(),
                len(stores.expert.adjudicated()),
                stores.readers.by_majority,
            ),
            self._agreement.measure(),
            dataset.dev().labelled().layout.patient_count,
            dataset.test().layout.patient_count,
            {name: value for name, value in settings.items() if value is not None},
            describe_learner(model, dataset),
            _public_name(stores.settings.encoder),
            evaluation.why_no_curve or evaluation.learning_curve(),
        )
        truth = truth or (evaluation.column_truth if evaluation.why_no_test_labels else None)
        can_score = truth or not (evaluation.why_no_test_labels or self._has_nothing_to_score())
        comparison = evaluation.evaluate(truth) if can_score else None
        column_comparison = None
        if not truth and (column_truth := evaluation.column_truth):
            with suppress(DugongError):  # As when it covers only dev patients. Evaluate says why.
                column_comparison = evaluation.evaluate(column_truth)
        groupings = {column: self.groups(column) for column in columns}
        write_text(path, report(study, comparison, column_comparison, suggestion, groupings))

    def _has_nothing_to_score(self) -> bool:
        dataset = self._labelling.dataset()
        return not (
            dataset.votes.names or dataset.dev().is_labelled.any() or self._training.trained
        )


def _public_name(model: str) -> str:
    """Keep only the last part of a pretrained model's name, since it may be a private folder."""
    return Path(model).name
