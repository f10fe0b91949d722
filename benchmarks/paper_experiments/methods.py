"""The ways of labelling training data that are compared."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from benchmarks.label_model import peers
from dugong_core.data import ABSTAIN, Features, Prior, Votes
from dugong_core.label_model import majority_vote
from dugong_core.model import LabelModel

DEV_SHARE = 0.1
STRETCH_SECONDS = 30


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """What a method may use. Only the dev set and "all truth" are made from `truth`."""

    votes: Votes
    features: Features
    truth: NDArray[np.int8]
    prior: Prior
    seed: int

    @cached_property
    def dev(self) -> NDArray[np.int8]:
        """(frames,) the truth on a tenth of the frames, and -1 elsewhere.

        It is made of random stretches, or whole clips where those are short. One that holds less
        than half its share of either class is drawn again, as a user would label on.
        """
        votes, random = self.votes, np.random.default_rng(self.seed)
        assert votes.frame_rates is not None
        stretches = []
        recordings = np.split(np.arange(votes.frames), votes.offsets[1:-1])
        for frames, rate in zip(recordings, votes.frame_rates, strict=True):
            stretches += np.array_split(frames, math.ceil(len(frames) / rate / STRETCH_SECONDS))
        least = np.bincount(self.truth, minlength=2) * DEV_SHARE / 2
        while True:
            shuffled = np.concatenate([stretches[i] for i in random.permutation(len(stretches))])
            chosen = shuffled[: round(DEV_SHARE * votes.frames)]
            if (np.bincount(self.truth[chosen], minlength=2) >= least).all():
                dev = np.full_like(self.truth, ABSTAIN)
                dev[chosen] = self.truth[chosen]
                return dev


Method = Callable[[TrainingSet], NDArray[np.floating]]
"""Gives (frames, 2) probabilities, with a row of zeros for a frame that it leaves unlabelled."""


def _certain(labels: NDArray[np.int8]) -> NDArray[np.floating]:
    return (labels[:, None] == np.arange(2)).astype(float)


def labels_by(method: str, data: TrainingSet) -> NDArray[np.floating]:
    """Return a method's probabilities, with the dev set's labels in place of its own."""
    return np.where(data.dev[:, None] == ABSTAIN, METHODS[method](data), _certain(data.dev))


def _dugong(data: TrainingSet, prior: Prior, share_parameters: bool = True) -> NDArray[np.floating]:
    model = LabelModel(prior, share_parameters=share_parameters)
    model.fit(data.votes, data.dev, data.features)
    return model.predict_proba(data.votes, features=data.features)


def _frame_by_frame(data: TrainingSet) -> NDArray[np.floating]:
    """No frame's label says anything of its neighbour's, so span votes are copied onto frames."""
    votes, shares = data.votes, data.prior.shares(2)
    assert shares is not None
    flat = Votes.from_matrix(
        votes.on_frames(),
        votes.lengths,
        frame_rates=votes.frame_rates,
        present=votes.present,
        patients=votes.layout.patients,
    )
    prior = Prior(prevalence=shares[1], episode_frames=1 / shares[0], affected=1)
    return _dugong(replace(data, votes=flat), prior)


def _snorkel(data: TrainingSet) -> NDArray[np.floating]:
    shares = data.prior.shares(2)
    assert shares is not None
    return peers.snorkel(data.votes.on_frames().astype(np.int64), np.asarray(shares))


DEV, DUGONG, ALL_TRUTH = "dev set only", "Dugong", "all truth"
WEAK_BASELINES: dict[str, Method] = {
    "majority vote": lambda data: _certain(majority_vote(data.votes, data.prior).argmax(axis=1)),
    "data programming (Snorkel)": _snorkel,
}
ABLATIONS: dict[str, Method] = {
    "no learner": lambda data: LabelModel(data.prior).fit(data.votes).predict_proba(data.votes),
    "no sequential dependencies": _frame_by_frame,
    "no parameter sharing": lambda data: _dugong(data, data.prior, share_parameters=False),
    "uniform prior": lambda data: _dugong(data, Prior.uniform()),
    "dev-set prior": lambda data: _dugong(data, Prior.from_expert(data.votes, data.dev)),
    "prior from the votes": lambda data: _dugong(data, Prior()),
}
METHODS: dict[str, Method] = {
    DEV: lambda data: _certain(data.dev),
    **WEAK_BASELINES,
    DUGONG: lambda data: _dugong(data, data.prior),
    ALL_TRUTH: lambda data: _certain(data.truth),
    **ABLATIONS,
}
