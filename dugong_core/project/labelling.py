"""The project's current dataset, model and labels. An edit recomputes only what it changed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.authoring.source_report import SourceReport
from dugong_core.data import Dataset, Prior, Question, Votes
from dugong_core.label_model import Labels, Moments
from dugong_core.label_model.constants import CONSTANTS
from dugong_core.labelling import label_dataset, model_for
from dugong_core.model import LabelModel
from dugong_core.project.memo import Memo
from dugong_core.project.source_files import SourceFiles
from dugong_core.project.stores import Stores
from dugong_core.recordings import Recording

BATCH_FRAMES = 250_000


class _VotesKey(NamedTuple):
    recordings: tuple[Recording, ...]
    run: str


class LabelsKey(NamedTuple):
    """The labels depend on nothing but these."""

    votes: _VotesKey
    expert_revision: int
    question: Question


class Labelling:
    """This turns what is on disk into values, and keeps each until its inputs change."""

    def __init__(self, stores: Stores, source_files: SourceFiles) -> None:
        self._stores, self._source_files = stores, source_files
        self._votes: Memo[Votes] = Memo()
        self._dataset: Memo[Dataset] = Memo()
        self._batches: Memo[list[tuple[NDArray[np.int64], Memo[Moments]]]] = Memo()
        self._moments: Memo[Moments] = Memo()
        self._model: Memo[LabelModel] = Memo()
        self._labels: dict[bool, Memo[Labels]] = {True: Memo(), False: Memo()}
        self._report: Memo[SourceReport] = Memo()

    @property
    def key(self) -> LabelsKey:
        """Return a value that stays equal for as long as the labels stay the same."""
        return self._key(None)

    def votes(self) -> Votes:
        """Return the votes of the sources that ran on every recording."""
        names = self._source_files.source_names()
        return self._votes_of(self._votes_key(names), names)

    def dataset(self) -> Dataset:
        """Return every recording, the test patients' too, with its votes and expert labels."""
        key = self.key
        dataset = self._dataset_of(key)
        is_current = dataset.question == key.question
        return dataset if is_current else replace(dataset, question=key.question)

    def model(self, prior: Prior | None = None) -> LabelModel:
        """Return the model, fitted on `dataset().dev()` with the saved prior or else `prior`."""
        return self._model_of(self._key(prior))

    def labels(
        self, indices: Sequence[int] | None = None, prior: Prior | None = None, clamp: bool = True
    ) -> Labels:
        """Label the recordings at `indices`, or all. See `label_dataset`."""
        key = self._key(prior)

        def predict() -> Labels:
            dataset = self._dataset_of(key)
            chosen = dataset if indices is None else dataset.select(indices)
            return label_dataset(self._model_of(key), chosen, clamp=clamp)

        return self._labels[clamp].get(key, predict) if indices is None else predict()

    def source_report(self) -> SourceReport:
        """Return the figures of each source, which are worked out as they are asked for."""
        key = self.key
        fitted = partial(self._model_of, key)
        return self._report.get(key, lambda: SourceReport(self.dataset(), fitted))

    def _votes_key(self, names: Sequence[str]) -> _VotesKey:
        recordings = self._stores.recordings
        return _VotesKey(recordings, self._source_files.runner.state(recordings, names).key)

    def _key(self, prior: Prior | None) -> LabelsKey:
        """Look at the disk once a call, since that is half the cost of following a slider."""
        question = self._source_files.question(prior)
        return LabelsKey(self._votes_key(question.sources), self._stores.expert.revision, question)

    def _votes_of(self, key: _VotesKey, names: Sequence[str]) -> Votes:
        return self._votes.get(key, lambda: self._source_files.runner.votes(key.recordings, names))

    def _dataset_of(self, key: LabelsKey) -> Dataset:
        """Return the dataset, whose question may be an earlier one: a slider rebuilds nothing."""

        def build() -> Dataset:
            votes, stores = self._votes_of(key.votes, key.question.sources), self._stores
            marks, test = stores.expert.marks, stores.split.held_out
            return Dataset.of(key.question, key.votes.recordings, votes, marks, test)

        return self._dataset.get((key.votes, key.expert_revision), build)

    def _model_of(self, key: LabelsKey) -> LabelModel:
        def fit() -> LabelModel:
            counted = key.votes, key.expert_revision, key.question.share_parameters
            moments = self._moments.get(counted, lambda: self._count_moments(key))
            return model_for(key.question, moments.names).fit_moments(moments)

        return self._model.get(key, fit)

    def _count_moments(self, key: LabelsKey) -> Moments:
        """Add up the moments of batches, so that a new label costs one batch in any project."""
        dataset = self._dataset_of(key)
        positions = 1 if key.question.share_parameters else CONSTANTS.unshared_positions

        def of_batch(batch: NDArray[np.int64], memo: Memo[Moments]) -> Moments:
            dev = dataset.select(batch).dev()
            return memo.get(
                (dev.places.tolist(), dev.marks, positions),
                lambda: Moments.of(dev.votes, dev.expert, positions=positions),
            )

        batches = self._batches.get(
            key.votes, lambda: [(batch, Memo()) for batch in dataset.layout.batches(BATCH_FRAMES)]
        )
        return reduce(add, (of_batch(*batch) for batch in batches))
