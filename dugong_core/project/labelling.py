"""The project's current dataset, model and labels. An edit recomputes only what it changed."""

import threading
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.authoring.source_report import SourceReport
from dugong_core.data import Dataset, Labels, Prior, Probabilities, Question, Votes
from dugong_core.errors import DugongError
from dugong_core.label_model import Moments
from dugong_core.label_model.constants import CONSTANTS
from dugong_core.labelling import label_dataset, model_for, teach
from dugong_core.model import LabelModel
from dugong_core.project.measuring import Measuring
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
    features: tuple[str, str]
    question: Question


@dataclass(frozen=True, eq=False)
class Taught:
    """This is a model with all that it came from, so no later edit can mix with it.

    Attributes:
        untaught: the same label model with no learner, and its own threshold.
        rules: the probabilities of the rules alone on the whole dataset.
    """

    key: LabelsKey
    dataset: Dataset
    model: LabelModel
    untaught: LabelModel
    rules: Probabilities
    _labels: dict[bool, Memo[Labels]] = field(default_factory=dict)

    def labels(self, clamp: bool = True) -> Labels:
        """Label every recording, once."""
        label = partial(label_dataset, self.model, self.dataset, clamp=clamp, rules=self.rules)
        return self._labels.setdefault(clamp, Memo()).get(None, label)


class Labelling:
    """This turns what is on disk into values, and keeps each until its inputs change."""

    def __init__(self, stores: Stores, source_files: SourceFiles, measuring: Measuring) -> None:
        self._stores, self._source_files, self._measuring = stores, source_files, measuring
        self._votes: Memo[Votes] = Memo()
        self._dataset: Memo[Dataset] = Memo()
        self._batches: Memo[list[tuple[NDArray[np.int64], Memo[Moments]]]] = Memo()
        self._moments: Memo[Moments] = Memo()
        self._label_model: Memo[LabelModel] = Memo()
        self._rules: Memo[Probabilities] = Memo()
        self._untaught: Memo[LabelModel] = Memo()
        self._latest: Taught | None = None
        self._teaching = threading.Lock()
        self._report: Memo[SourceReport] = Memo()

    @property
    def key(self) -> LabelsKey:
        """Return a value that stays equal for as long as the labels stay the same."""
        return self._key(None)

    def require_run(self) -> None:
        """Refuse to go on while a recording lacks votes or features, which would change labels."""
        if self._measuring.run_state().stale:
            raise DugongError("The sources have not been run on every recording. Run them first.")

    def votes(self) -> Votes:
        """Return the votes of the sources that ran on every recording."""
        key = self.key
        return self._votes_of(key.votes, key.question.sources)

    def dataset(self) -> Dataset:
        """Return every recording, the test patients' too, with its votes and expert labels."""
        key = self.key
        dataset = self._dataset_of(key)
        is_current = dataset.question == key.question
        return dataset if is_current else replace(dataset, question=key.question)

    def label_model(self, prior: Prior | None = None) -> LabelModel:
        """Return the model with no learner, which is enough to report on sources and prior."""
        return self._label_model_of(self._key(prior))

    def untaught(self) -> LabelModel:
        """Return the model that labels by the rules alone, which is what sources are judged by."""
        return self._untaught_of(self.key)

    def model(self, prior: Prior | None = None) -> LabelModel:
        """Return the model, fitted on `dataset().dev()` with the saved prior or else `prior`."""
        return self.taught(prior).model

    def taught(self, prior: Prior | None = None) -> Taught:
        """Wait until the learner has caught up with the labels, and the saved prior or `prior`."""
        with self._teaching:
            key = self._key(prior)
            if self._latest and self._latest.key == key:
                return self._latest
            dataset = replace(self._dataset_of(key), question=key.question)
            untaught = self._untaught_of(key)
            inputs = key.votes, key.question, dataset.is_test.tobytes()
            rules = self._rules.get(inputs, lambda: untaught.rules_alone(dataset.votes))
            model = teach(self._label_model_of(key), dataset, rules)
            taught = Taught(key, dataset, model, untaught, rules)
            if prior is None:
                self._latest = taught
            return taught

    def latest(self) -> Taught:
        """Return what was last taught on these votes and features. It may lag behind the labels."""
        return self._latest_for(self.key)

    def at_once(self, index: int, prior: Prior | None = None) -> tuple[Dataset, LabelModel]:
        """Return one recording, and a model for it that no key or slider has to wait for.

        That is the latest learner, on the label model of the saved prior or else of `prior`.
        """
        key = self._key(prior)
        one, latest = self._dataset_of(key).select([index]), self._latest_for(key)
        if latest.key.question == key.question:
            return one, latest.model
        model = copy(self._label_model_of(key))
        model.learner_, model.threshold_ = latest.model.learner_, latest.model.threshold_
        return one, model

    def labels(
        self, indices: Sequence[int] | None = None, prior: Prior | None = None, clamp: bool = True
    ) -> Labels:
        """Label the recordings at `indices`, or all. See `label_dataset`."""
        taught = self.taught(prior)
        if indices is None:
            return taught.labels(clamp)
        return label_dataset(taught.model, taught.dataset.select(indices), clamp=clamp)

    def source_report(self) -> SourceReport:
        """Return the figures of each source, which are worked out as they are asked for."""
        key = self.key
        fitted = partial(self._label_model_of, key)
        return self._report.get(key, lambda: SourceReport(self.dataset(), fitted))

    def _key(self, prior: Prior | None) -> LabelsKey:
        """Look at the disk once a call, since that is half the cost of following a slider."""
        question, recordings = self._source_files.question(prior), self._stores.recordings
        state = self._source_files.runner.state(recordings, question.sources)
        votes, features = _VotesKey(recordings, state.key), self._measuring.key_with(state)
        return LabelsKey(votes, self._stores.expert.revision, features, question)

    def _votes_of(self, key: _VotesKey, names: Sequence[str]) -> Votes:
        return self._votes.get(key, lambda: self._source_files.runner.votes(key.recordings, names))

    def _dataset_of(self, key: LabelsKey) -> Dataset:
        """Return the dataset, whose question may be an earlier one: a slider rebuilds nothing."""

        def build() -> Dataset:
            votes, stores = self._votes_of(key.votes, key.question.sources), self._stores
            marks, test = stores.expert.marks, stores.split.test_recordings
            features = cache(self._measuring.features)
            return Dataset.of(key.question, key.votes.recordings, votes, marks, test, features)

        return self._dataset.get((key.votes, key.expert_revision, key.features), build)

    def _label_model_of(self, key: LabelsKey) -> LabelModel:
        def fit() -> LabelModel:
            counted = key.votes, key.expert_revision, key.question.share_parameters
            moments = self._moments.get(counted, lambda: self._count_moments(key))
            return model_for(key.question, moments.names).fit_moments(moments)

        return self._label_model.get(key, fit)

    def _untaught_of(self, key: LabelsKey) -> LabelModel:
        """Set the threshold of the rules alone. A label changes it only through the split."""
        dataset = self._dataset_of(key)
        return self._untaught.get(
            (key.votes, key.question, dataset.is_test.tobytes()),
            lambda: copy(self._label_model_of(key)).fit_learner(dataset.dev().votes),
        )

    def _latest_for(self, key: LabelsKey) -> Taught:
        latest = self._latest
        fits = latest and (latest.key.votes, latest.key.features) == (key.votes, key.features)
        return latest if latest and fits else self.taught()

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
