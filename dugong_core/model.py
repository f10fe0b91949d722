"""`LabelModel`, the public class: votes and a prior in, probabilities out."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.data import ExpertLabels, Votes
from dugong_core.data.checks import as_counts
from dugong_core.data.prior import Prior
from dugong_core.errors import DugongError
from dugong_core.label_model import fitting, labels, report
from dugong_core.label_model.constants import CONSTANTS
from dugong_core.label_model.estimators import by_moments, by_sgd
from dugong_core.label_model.explanation import Explanation, explain
from dugong_core.label_model.inference import claimed_class
from dugong_core.label_model.labels import Labels
from dugong_core.label_model.moments import Moments
from dugong_core.label_model.parameters import Parameters
from dugong_core.label_model.report import DependentPair, SourceEstimate
from dugong_core.notices import Notice, notices

Expert = ExpertLabels | ArrayLike | None
_FORMAT = 2
_LISTS = {"sources_": SourceEstimate, "dependencies_": DependentPair, "notices_": Notice}
_ESTIMATORS = {"moments": by_moments, "sgd": by_sgd}


class LabelModel:
    """The model estimates how good each source is from how they agree, and labels every frame.

    Args:
        prior: what is known about the labels. The rest is estimated from the votes.
        dependencies: pairs of sources, by name, that are known to err together. Others are learned.
        estimator: "moments" for the paper's Algorithm 1, or "sgd" for its PyTorch variant.
        share_parameters: False gives a source separate accuracies in each fifth of a recording,
            which is the paper's ablation of section 2.3.

    Attributes:
        prior_: the prior with every figure stated, in seconds too where frame rates are known.
        votes_prior_: what the votes alone suggest.
        parameters_: the accuracies and weights.

    A fitted model is never changed by predicting, so threads may share it.

    >>> votes = Votes.from_matrix([[0, 0, -1]] * 8 + [[1, 1, 1]] * 3 + [[0, -1, 0]] * 4)
    >>> LabelModel().fit(votes).predict(votes).labels.tolist()
    [0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0]
    """

    prior_: Prior
    votes_prior_: Prior
    parameters_: Parameters

    def __init__(
        self,
        prior: Prior | None = None,
        *,
        dependencies: Iterable[tuple[str, str]] = (),
        estimator: Literal["moments", "sgd"] = "moments",
        share_parameters: bool = True,
    ) -> None:
        if estimator not in _ESTIMATORS:
            raise DugongError(f"There is no estimator {estimator!r}. Use 'moments' or 'sgd'.")
        if not isinstance(prior, Prior | None):
            raise DugongError(
                f"The prior must be a Prior, as in Prior(prevalence=0.1), not {prior!r}."
            )
        self.prior = Prior() if prior is None else prior
        self.dependencies = tuple(tuple(pair) for pair in dependencies)
        self.estimator = estimator
        self.share_parameters = share_parameters

    def fit(self, votes: Votes, expert: Expert = None) -> Self:
        """Learn from the votes. Expert labels sharpen the accuracies: leave held-out ones out."""
        _require_votes(votes)
        positions = 1 if self.share_parameters else CONSTANTS.unshared_positions
        return self.fit_moments(Moments.of(votes, expert, positions=positions))

    def fit_moments(self, moments: Moments) -> Self:
        """Learn from votes that were counted before, in a time that does not grow with them."""
        if self.share_parameters != (len(moments.pairs) == 1):
            raise DugongError(
                "These moments were counted for another setting of `share_parameters`. "
                "Call `fit` with the votes instead."
            )
        declared = self._declared(moments.names)
        self._fit = fitting.fit(moments, self.prior, declared, _ESTIMATORS[self.estimator])
        self.parameters_ = self._fit.parameters
        self.prior_, self.votes_prior_ = self._fit.prior, self._fit.votes_prior
        for stale in ("sources_", "dependencies_", "notices_"):
            vars(self).pop(stale, None)
        return self

    @cached_property
    def sources_(self) -> tuple[SourceEstimate, ...]:
        """List each source's sensitivity, specificity and weight, in the votes' order."""
        self._require_fit()
        return report.source_estimates(self._fit)

    @cached_property
    def dependencies_(self) -> tuple[DependentPair, ...]:
        """List the pairs of sources that err together, declared or learned, strongest first."""
        self._require_fit()
        return report.dependencies(self._fit)

    @cached_property
    def notices_(self) -> tuple[Notice, ...]:
        """List what the user should know about this fit."""
        self._require_fit()
        return tuple(notices(self._fit, self.sources_))

    def predict_proba(self, votes: Votes, expert: Expert = None) -> NDArray[np.float64]:
        """Return each class's probability, (frames, classes). Expert labels only clamp."""
        return labels.probabilities(*self._checked(votes, expert))[0]

    def predict(self, votes: Votes, expert: Expert = None) -> Labels:
        """Return probabilities of frames and recordings, labels, and what each label rests on."""
        return labels.labels(*self._checked(votes, expert))

    def span_probabilities(
        self,
        votes: Votes,
        start: ArrayLike,
        stop: ArrayLike,
        expert: Expert = None,
        label: ArrayLike = 0,
    ) -> NDArray[np.float64]:
        """Return the probability that any frame of each span `[start, stop)` is not background.

        `label` asks instead for one class, or for one a span.
        """
        first, last = as_counts(start, "`start`"), as_counts(stop, "`stop`")
        claimed = np.broadcast_to(as_counts(label, "`label`"), first.shape)
        votes.without(votes.names).with_spans("asked for", first, last, claimed)
        claimed = claimed_class(claimed, votes.classes)
        return labels.span_probabilities(*self._checked(votes, expert), first, last, claimed)

    def likeliest_episodes(
        self, votes: Votes, expert: Expert = None
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int8]]:
        """Return `start, stop, label` of the episodes in each recording's likeliest sequence.

        Unlike labels that are chosen frame by frame, they always obey the prior's hard limits.
        """
        start, stop, label = votes.layout.runs(
            labels.likeliest_labels(*self._checked(votes, expert))
        )
        return start[label > 0], stop[label > 0], label[label > 0]

    def explain(self, votes: Votes, frame: int, expert: Expert = None) -> Explanation:
        """Say how far the prior, the neighbouring frames and each source pushed one frame."""
        parameters, _, known = self._checked(votes, expert)
        if not 0 <= frame < votes.frames:
            raise DugongError(f"There is no frame {frame}: there are {votes.frames}, from 0.")
        chosen = votes.layout.recording_of([frame])
        known = known and known.select(votes.layout, chosen)
        within = int(frame - votes.offsets[chosen[0]])
        return explain(parameters, votes.select(chosen), within, known)

    def to_json(self) -> str:
        """Return the settings and all that was learned, as text. It holds no votes."""
        self._require_fit()
        document = {
            "format": _FORMAT,
            "settings": {
                "dependencies": self.dependencies,
                "estimator": self.estimator,
                "share_parameters": self.share_parameters,
            },
            **{name: getattr(self, name) for name in ("prior", "prior_", "votes_prior_")},
            **{name: [asdict(item) for item in getattr(self, name)] for name in _LISTS},
            "parameters": self.parameters_.to_dict(),
        }
        return json.dumps(document, default=_plain, allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> "LabelModel":
        """Restore a model from `to_json`. It labels new votes from sources of the same names."""
        try:
            document = json.loads(text)
            if document["format"] not in (1, _FORMAT):
                raise DugongError("another version of Dugong saved it")
            if document["format"] == 1:
                _migrate_format_1(document["parameters"])
            model = cls(Prior.from_dict(document["prior"]), **document["settings"])
            model.parameters_ = Parameters.from_dict(document["parameters"])
            for name in ("prior_", "votes_prior_"):
                setattr(model, name, Prior.from_dict(document[name]))
            for name, kind in _LISTS.items():
                setattr(model, name, tuple(kind(**_with_tuples(item)) for item in document[name]))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DugongError(
                f"This is not a saved label model ({error}). Fit the model and save it again."
            ) from error
        return model

    def _declared(self, names: tuple[str, ...]) -> NDArray[np.bool_]:
        """Mark the pairs of sources that were declared dependent, (sources, sources)."""
        declared = np.zeros((len(names), len(names)), bool)
        for pair in self.dependencies:
            if len(pair) != 2 or pair[0] == pair[1] or not set(pair) <= set(names):
                raise DugongError(
                    f"The dependency {pair!r} does not name two of the sources "
                    f"({', '.join(names) or 'there are none'}). Correct it or remove it."
                )
            declared[names.index(pair[0]), names.index(pair[1])] = True
        return declared | declared.T

    def _require_fit(self) -> None:
        if not hasattr(self, "parameters_"):
            raise DugongError("The label model has not been fitted. Call `fit` first.")

    def _checked(
        self, votes: Votes, expert: Expert
    ) -> tuple[Parameters, Votes, ExpertLabels | None]:
        self._require_fit()
        _require_votes(votes)
        return self.parameters_, votes, None if expert is None else ExpertLabels.of(votes, expert)


def _require_votes(votes: Votes) -> None:
    if not isinstance(votes, Votes):
        raise DugongError("The label model takes Votes. Wrap a matrix in Votes.from_matrix(L).")


def _plain(value: Prior | np.ndarray | np.generic) -> Any:
    """Return what `json` can write for a prior or an array."""
    if not isinstance(value, Prior):
        return value.tolist()
    # JSON has no infinity, and a prior reads the word.
    return json.loads(json.dumps(value.to_dict()), parse_constant=lambda _: "inf")


def _with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}


def _migrate_format_1(saved: dict[str, Any]) -> None:
    """Rename two parameters, and fold into the prior the `echo` that shortened its episodes."""
    saved["trust_votes"], saved["majority_weight"] = saved.pop("literal"), saved.pop("ballot")
    echo, prior = saved.pop("echo"), Prior.from_dict(saved["prior"])
    if echo == 1 or prior.patterns is not None:
        return
    classes, rate = saved["classes"], saved["rate"]
    half_chance = 0.5 / (1 - prior.shares(classes))
    frames = (prior.episodes(classes, rate) - half_chance) / echo + half_chance
    frames = np.maximum(frames, prior.shortest(classes, rate))
    frames = frames[1] if np.isnan(frames[0]) else frames
    saved["prior"]["episode_frames"] = frames
    if prior.episode_seconds is not None and rate is not None:
        saved["prior"].update(episode_frames=None, episode_seconds=frames / rate)
