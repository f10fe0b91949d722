"""From cached votes to labels, recomputing only what an edit has changed."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from dugong_core.data import ExpertLabels, Prior, Votes
from dugong_core.label_model import BASIS, Labels, Moments
from dugong_core.label_model.constants import CONSTANTS
from dugong_core.model import LabelModel
from dugong_core.project.memo import Memo
from dugong_core.recordings import Recording, gap_frames, gaps_of

if TYPE_CHECKING:
    from dugong_core.project.project import Project

BATCH_FRAMES = 250_000


class _VotesKey(NamedTuple):
    recordings: tuple[Recording, ...]
    run: str


class _Inputs(NamedTuple):
    """All that the labels depend on."""

    votes: _VotesKey
    expert_revision: int
    prior: Prior
    dependencies: tuple[tuple[str, str], ...]
    estimator: Literal["moments", "sgd"]
    share_parameters: bool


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
    def key(self) -> _Inputs:
        """Equal for as long as the labels stay the same."""
        return self._inputs(None)

    def votes(self) -> Votes:
        return self._votes_of(self._votes_key())

    def model(self, prior: Prior | None = None) -> LabelModel:
        return self._model_of(self._inputs(prior))

    def labels(self, indices: Sequence[int] | None, prior: Prior | None, clamp: bool) -> Labels:
        inputs = self._inputs(prior)

        def predict() -> Labels:
            votes, recordings = self._votes_of(inputs.votes), inputs.votes.recordings
            if indices is not None:
                votes, recordings = votes.select(indices), tuple(recordings[i] for i in indices)
            expert = self._project.expert.labels(recordings) if clamp else None
            return labels_outside_gaps(self._model_of(inputs), votes, expert, recordings)

        return self._labels[clamp].get(inputs, predict) if indices is None else predict()

    def _votes_key(self) -> _VotesKey:
        return _VotesKey(self._project.recordings, self._project.run_state().key)

    def _inputs(self, prior: Prior | None) -> _Inputs:
        """Looked up once a call, since that is half the cost of following a dragged slider."""
        project, settings = self._project, self._project.settings
        return _Inputs(
            self._votes_key(),
            project.expert.revision,
            project.prior if prior is None else prior,
            settings.dependencies,
            settings.estimator,
            settings.share_parameters,
        )

    def _votes_of(self, key: _VotesKey) -> Votes:
        project = self._project
        return self._votes.get(
            key, lambda: project.runner.votes(key.recordings, project.source_names())
        )

    def _model_of(self, inputs: _Inputs) -> LabelModel:
        def fit() -> LabelModel:
            moments = self._moments_of(inputs)
            return LabelModel(
                inputs.prior,
                dependencies=[pair for pair in inputs.dependencies if {*pair} <= {*moments.names}],
                estimator=inputs.estimator,
                share_parameters=inputs.share_parameters,
            ).fit_moments(moments)

        return self._model.get(inputs, fit)

    def _moments_of(self, inputs: _Inputs) -> Moments:
        """Of all recordings but the test patients'."""
        key = (inputs.votes, inputs.expert_revision, inputs.share_parameters)
        return self._moments.get(key, lambda: self._sum_batches(inputs))

    def _sum_batches(self, inputs: _Inputs) -> Moments:
        """Moments add up, so a new expert label costs one batch, however large the project."""
        expert, held_out = self._project.expert, self._project.split.held_out
        votes, recordings = self._votes_of(inputs.votes), inputs.votes.recordings
        positions, marks = (
            1 if inputs.share_parameters else CONSTANTS.unshared_positions,
            expert.marks,
        )

        def of_batch(batch: list[int], memo: Memo[Moments]) -> Moments:
            kept = [i for i in batch if recordings[i].name not in held_out]
            own = [recordings[i] for i in kept]
            return memo.get(
                (kept, positions, [marks.get(recording.name) for recording in own]),
                lambda: Moments.of(votes.select(kept), expert.labels(own), positions=positions),
            )

        batches = self._batches.get(
            inputs.votes,
            lambda: [(part.tolist(), Memo()) for part in votes.layout.batches(BATCH_FRAMES)],
        )
        return reduce(add, (of_batch(*batch) for batch in batches))


def labels_outside_gaps(
    model: LabelModel, votes: Votes, expert: ExpertLabels | None, recordings: Sequence[Recording]
) -> Labels:
    """Label the votes, with no finding where a sensor has no samples and the expert set none."""
    labels = model.predict(votes, expert)
    gapped = [at for at, recording in enumerate(recordings) if gaps_of(recording)]
    if not gapped:
        return labels
    blank = np.zeros(votes.frames, bool)
    for at in gapped:
        blank[votes.offsets[at] : votes.offsets[at + 1]] = gap_frames(recordings[at])
    blank &= labels.basis != BASIS.index("expert")
    labels.probabilities[blank] = np.arange(votes.classes) == 0
    labels.labels[blank], labels.basis[blank] = 0, BASIS.index("gap")

    # Nor may a recording be positive for what could have happened in its gaps.
    start, stop, is_blank = votes.layout.runs(blank.astype(np.int8))
    owner = votes.layout.recording_of(start)
    asked = (is_blank == 0) & np.isin(owner, gapped)
    chances = model.span_probabilities(votes, start[asked], stop[asked], expert)
    for at in gapped:
        anywhere = 1 - np.prod(1 - chances[owner[asked] == at])
        strongest = 1 - labels.probabilities[votes.offsets[at] : votes.offsets[at + 1], 0].min()
        own = labels.recording_probabilities
        own[at] = max(min(own[at], anywhere), strongest)
    return labels
