"""From cached votes to labels, recomputing only what an edit has changed."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import TYPE_CHECKING

import numpy as np

from dugong_core.label_model import LabelModel, Labels, Moments, Prior
from dugong_core.label_model.model import UNSHARED_POSITIONS
from dugong_core.project.memo import Memo
from dugong_core.votes import Votes

if TYPE_CHECKING:
    from dugong_core.project.project import Project

BATCH_FRAMES = 250_000


class Labelling:
    """Keeps the latest votes, moments, fitted model and labels of a project."""

    def __init__(self, project: "Project") -> None:
        self._project = project
        self._votes: Memo[Votes] = Memo()
        self._batches: Memo[list[tuple[list[int], Memo[Moments]]]] = Memo()
        self._moments: Memo[Moments] = Memo()
        self._model: Memo[LabelModel] = Memo()
        self._labels: dict[bool, Memo[Labels]] = {True: Memo(), False: Memo()}

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for as long as the labels stay the same."""
        return (self._evidence_key(), self._options(None))

    def votes(self) -> Votes:
        project = self._project
        return self._votes.get(
            self._votes_key(),
            lambda: project.runner.votes(project.recordings, project.source_names()),
        )

    def moments(self) -> Moments:
        """Of all recordings but the test patients'."""
        return self._moments.get(
            (self._evidence_key(), self._project.settings.share_parameters), self._sum_batches
        )

    def model(self, prior: Prior | None = None) -> LabelModel:
        def fit() -> LabelModel:
            settings, names = self._project.settings, set(self.votes().names)
            return LabelModel(
                self._project.prior if prior is None else prior,
                dependencies=[pair for pair in settings.dependencies if names.issuperset(pair)],
                estimator=settings.estimator,
                share_parameters=settings.share_parameters,
            ).fit_moments(self.moments())

        return self._model.get((self._evidence_key(), self._options(prior)), fit)

    def labels(self, indices: Sequence[int] | None, prior: Prior | None, clamp: bool) -> Labels:
        project = self._project
        if indices is not None:
            recordings = project.recordings
            expert = project.expert.labels([recordings[i] for i in indices]) if clamp else None
            return self.model(prior).predict(self.votes().select(indices), expert)
        return self._labels[clamp].get(
            (self._evidence_key(), self._options(prior)),
            lambda: self.model(prior).predict(
                self.votes(), project.expert.labels() if clamp else None
            ),
        )

    def _sum_batches(self) -> Moments:
        """Moments add up, so a new expert label costs one batch, however large the project."""
        project, votes = self._project, self.votes()
        recordings, marks = project.recordings, project.expert.marks
        held_out = project.split.held_out
        positions = 1 if project.settings.share_parameters else UNSHARED_POSITIONS

        def of_batch(batch: list[int], memo: Memo[Moments]) -> Moments:
            kept = [i for i in batch if recordings[i].name not in held_out]
            own = [recordings[i] for i in kept]
            return memo.get(
                (kept, positions, [marks.get(recording.name) for recording in own]),
                lambda: Moments.of(
                    votes.select(kept), project.expert.labels(own), positions=positions
                ),
            )

        batches = self._batches.get(self._votes_key(), lambda: _batches(votes))
        return reduce(add, (of_batch(*batch) for batch in batches))

    def _votes_key(self) -> object:
        return (self._project.recordings, self._project.run_state().key)

    def _evidence_key(self) -> object:
        return (self._votes_key(), self._project.expert.revision)

    def _options(self, prior: Prior | None) -> object:
        settings = self._project.settings
        chosen = self._project.prior if prior is None else prior
        model = (settings.dependencies, settings.estimator, settings.share_parameters)
        return (chosen.to_dict(), model)


def _batches(votes: Votes) -> list[tuple[list[int], Memo[Moments]]]:
    """Runs of neighbouring recordings, of about `BATCH_FRAMES` each."""
    cuts = np.flatnonzero(np.diff(votes.offsets[:-1] // BATCH_FRAMES)) + 1
    return [(part.tolist(), Memo()) for part in np.split(np.arange(len(votes.lengths)), cuts)]
