"""`LabelModel`, the public class, which composes the paper's label model with the learner."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core import saved_model
from dugong_core.data import (
    ABSTAIN,
    BASIS,
    ExpertLabels,
    Features,
    Labels,
    Layout,
    Prior,
    Probabilities,
    Votes,
    coverage_mask,
)
from dugong_core.data.checks import as_counts
from dugong_core.data.labels import cut
from dugong_core.errors import DugongError
from dugong_core.label_model import fitting, labels, report
from dugong_core.label_model.constants import CONSTANTS
from dugong_core.label_model.estimators import by_moments, by_sgd
from dugong_core.label_model.evidence import graded_opinions
from dugong_core.label_model.explanation import Explanation, explain, log_odds
from dugong_core.label_model.inference import claimed_class
from dugong_core.label_model.moments import Moments
from dugong_core.label_model.parameters import Parameters
from dugong_core.label_model.report import DependentPair, SourceEstimate
from dugong_core.learner import (
    Doubt,
    Learner,
    RecordingJudge,
    best_grade_thresholds,
    best_threshold,
)
from dugong_core.notices import Notice, notices

AnyFeatures = Features | ArrayLike | None
Expert = ExpertLabels | ArrayLike | None
_FRAMES_FOR_THRESHOLD = 60_000
_ENDLESS_FRAMES = 1e9
_ESTIMATORS = {"moments": by_moments, "sgd": by_sgd}


class LabelModel:
    """The model estimates how good each source is from how they agree, and labels every frame.

    The paper's label model gives a `posterior`. Doubt softens that to the `rules_alone`, and the
    learner corrects those from expert labels and features, which gives `predict_proba`.

    Args:
        prior: what is known about the labels. The rest is estimated from the votes.
        dependencies: pairs of sources, by name, that are known to err together. Others are learned.
        estimator: "moments" for the paper's Algorithm 1, or "sgd" for its PyTorch variant.
        share_parameters: False gives a source separate accuracies in each fifth of a recording,
            which is the paper's ablation of section 2.3.
        ordered: the classes are a score, in which neighbouring grades are near misses.
        whole: the class is a property of each recording. The prior's durations are not used.

    Attributes:
        prior_: the prior with every figure stated, in seconds too where frame rates are known.
        votes_prior_: what the votes alone suggest.
        parameters_: the accuracies and weights.
        doubt_, learner_: the two steps after the posterior.
        threshold_: the probability from which `predict` calls a finding.
        grade_thresholds_: for a score, those of "at least 2", "at least 3" and so on.

    A fitted model is never changed by predicting, so threads may share it.

    >>> votes = Votes.from_matrix([[0, 0, -1]] * 8 + [[1, 1, 1]] * 3 + [[0, -1, 0]] * 4)
    >>> LabelModel().fit(votes).predict(votes).labels.tolist()
    [0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0]
    """

    prior_: Prior
    votes_prior_: Prior
    parameters_: Parameters
    doubt_: Doubt
    learner_: Learner
    threshold_: float
    grade_thresholds_: tuple[float, ...]

    def __init__(
        self,
        prior: Prior | None = None,
        *,
        dependencies: Iterable[tuple[str, str]] = (),
        estimator: Literal["moments", "sgd"] = "moments",
        share_parameters: bool = True,
        ordered: bool = False,
        whole: bool = False,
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
        self.ordered = ordered
        self.whole = whole

    def fit(self, votes: Votes, expert: Expert = None, features: AnyFeatures = None) -> Self:
        """Learn from the votes, and from any expert labels and features, (frames, width).

        Leave the test patients out of all three.
        """
        _require_votes(votes)
        positions = 1 if self.share_parameters else CONSTANTS.unshared_positions
        self.fit_moments(Moments.of(votes, expert, positions=positions))
        return self.fit_learner(votes, expert, features)

    def fit_moments(self, moments: Moments) -> Self:
        """Fit the label model to votes that were counted before, in a time that does not grow.

        Until `fit_learner`, the model gives the rules alone, cut at one half.
        """
        if self.share_parameters != (len(moments.pairs) == 1):
            raise DugongError(
                "These moments were counted for another setting of `share_parameters`. "
                "Call `fit` with the votes instead."
            )
        is_score = self.ordered and moments.classes > 2
        moments = moments.for_question(ordered=is_score, whole=self.whole)
        self._moments, self._fit = moments, self._fitted(moments.of_votes_alone)
        self.parameters_ = self._fit.parameters
        self.prior_, self.votes_prior_ = self._fit.prior, self._fit.votes_prior
        self.doubt_ = self._doubt()
        self.threshold_, self.grade_thresholds_ = 0.5, (0.5,) * (moments.classes - 2) * is_score
        self.learner_ = self._untaught()
        for stale in ("sources_", "dependencies_", "notices_", "_fit_with_expert"):
            vars(self).pop(stale, None)
        return self

    def fit_learner(
        self,
        votes: Votes,
        expert: Expert = None,
        features: AnyFeatures = None,
        *,
        rules: Probabilities | None = None,
    ) -> Self:
        """Teach the learner and choose the threshold. `rules` saves a call of `rules_alone`."""
        self._checked(votes, None)
        known, measured = self._known(votes, expert), Features.of(votes.layout, features)
        sample = _spread_over(votes.layout, _FRAMES_FOR_THRESHOLD)
        if known.is_blank:
            # With nothing to learn from, a sample of the recordings is all that is needed.
            rules = rules and rules.select(votes.layout, sample)
            votes, known = votes.select(sample), known.select(votes.layout, sample)
            measured, sample = Features(), np.arange(len(sample))
        rules = rules or self.rules_alone(votes)
        found_share = int(np.count_nonzero(rules.frames[:, 0] < 0.5)) / max(votes.frames, 1)
        self.learner_ = self._untaught(found_share).taught(votes, measured, known, rules)
        part, rules = votes.select(sample), rules.select(votes.layout, sample)
        frames = self._corrected(part, measured.select(sample), rules).frames
        # The labelled frames need no threshold, and the learner is too sure of them.
        free = known.select(votes.layout, sample).on_frames(part.layout) == ABSTAIN
        frames = frames[free] if 10 * free.sum() > len(free) else frames
        if self.grade_thresholds_:
            thresholds = best_grade_thresholds(frames)
            self.threshold_, self.grade_thresholds_ = thresholds[0], thresholds[1:]
        else:
            self.threshold_ = best_threshold(frames)
        return self

    @cached_property
    def sources_(self) -> tuple[SourceEstimate, ...]:
        """List each source's sensitivity, specificity and weight, in the votes' order."""
        self._require_fit()
        return report.source_estimates(self._fit_with_expert)

    @cached_property
    def dependencies_(self) -> tuple[DependentPair, ...]:
        """List the pairs of sources that err together, declared or learned, strongest first."""
        self._require_fit()
        return report.dependencies(self._fit)

    @cached_property
    def notices_(self) -> tuple[Notice, ...]:
        """List what the user should know about this fit."""
        self._require_fit()
        return tuple(notices(self._fit_with_expert, self.sources_))

    def posterior(self, votes: Votes, expert: Expert = None) -> NDArray[np.float64]:
        """Return the paper's exact posterior given the votes and any labels, (frames, classes)."""
        return labels.probabilities(*self._checked(votes, expert)).frames

    def rules_alone(self, votes: Votes) -> Probabilities:
        """Return the posterior with doubt: the probabilities before any expert label."""
        exact = labels.probabilities(*self._checked(votes, None))
        return self.doubt_.apply(votes, exact, graded_opinions(self.parameters_, votes))

    def predict_proba(
        self, votes: Votes, expert: Expert = None, features: AnyFeatures = None
    ) -> NDArray[np.float64]:
        """Return each class's final probability, (frames, classes). Expert labels only clamp."""
        return self._final(votes, expert, features, self.rules_alone(votes)).frames

    def predict(
        self,
        votes: Votes,
        expert: Expert = None,
        features: AnyFeatures = None,
        *,
        rules: Probabilities | None = None,
    ) -> Labels:
        """Return probabilities of frames and recordings, labels, and what each label rests on.

        `rules` saves a call of `rules_alone`.
        """
        rules = rules or self.rules_alone(votes)
        final = self._final(votes, expert, features, rules)
        basis = coverage_mask(votes).view(np.int8)
        result = Labels(
            final.frames, basis, final.recordings, self.threshold_, self.grade_thresholds_
        )
        if self.learner_.inputs:
            changed = result.labels != cut(rules.frames, self.threshold_, self.grade_thresholds_)
            basis[changed | (basis == BASIS.index("prior"))] = BASIS.index("learner")
        if expert is not None:
            known = self._known(votes, expert).on_frames(votes.layout)
            basis[known != ABSTAIN] = BASIS.index("expert")
        return result

    def span_probabilities(
        self,
        votes: Votes,
        start: ArrayLike,
        stop: ArrayLike,
        expert: Expert = None,
        label: ArrayLike = 0,
    ) -> NDArray[np.float64]:
        """Return the exact posterior that any frame of each span `[start, stop)` is a finding.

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

    def explain(
        self, votes: Votes, frame: int, expert: Expert = None, features: AnyFeatures = None
    ) -> Explanation:
        """Say how far the prior, the neighbours, each source and the learner pushed one frame."""
        parameters, votes, known = self._checked(votes, expert)
        if not 0 <= frame < votes.frames:
            raise DugongError(f"There is no frame {frame}: there are {votes.frames}, from 0.")
        chosen = votes.layout.recording_of([frame])
        clamped = known is not None and bool(known.on_frames(votes.layout)[frame] != ABSTAIN)
        own, within = votes.select(chosen), int(frame - votes.offsets[chosen[0]])
        rules = self.rules_alone(own)
        final = self._corrected(own, Features.of(votes.layout, features).select(chosen), rules)
        (given,) = cut(final.frames[[within]], self.threshold_, self.grade_thresholds_)
        label = int(given or final.frames[within, 1:].argmax() + 1)
        exact, logs = explain(parameters, own, within, label)
        # With no labels, all that follows the posterior is doubt.
        doubted = rules if self.learner_.inputs else final
        later = np.log(np.maximum([doubted.frames[within], final.frames[within]], 1e-300))
        odds = log_odds(np.vstack([logs, logs + self.doubt_.lean(own)[within], later]), label)
        majority, doubt, learner = np.diff(odds).tolist()
        return replace(
            exact,
            probability=float(final.frames[within, label]),
            total=float(odds[-1]),
            majority=majority,
            doubt=doubt,
            learner=learner,
            clamped=clamped,
        )

    def to_json(self) -> str:
        """Return the settings and all that was learned, as text.

        A learner holds reduced votes and features of some labelled frames: that is patient data.
        """
        self._require_fit()
        return saved_model.to_json(self)

    @classmethod
    def from_json(cls, text: str) -> "LabelModel":
        """Restore a model from `to_json`. It labels new votes from sources of the same names."""
        try:
            arguments, fitted = saved_model.from_json(text)
            model = cls(**arguments)
            vars(model).update(fitted)
            if "doubt_" not in fitted:  # Format 1 only leaned toward the majority.
                model.doubt_ = replace(model._doubt(), softens=False)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DugongError(
                f"This is not a saved label model ({error}). Fit the model and save it again."
            ) from error
        return model

    def _fitted(self, moments: Moments) -> fitting.Fit:
        declared = self._declared(moments.names)
        prior = self.prior.of_wholes() if self.whole else self.prior
        return fitting.fit(moments, prior, declared, _ESTIMATORS[self.estimator])

    @cached_property
    def _fit_with_expert(self) -> fitting.Fit:
        """Expert labels sharpen the report on the sources. Labelling leaves them to the learner."""
        unlabelled = self._moments.of_votes_alone is self._moments
        return self._fit if unlabelled else self._fitted(self._moments)

    def _doubt(self) -> Doubt:
        """Describe the fit to the doubt. A hard limit in the prior outranks the majority vote."""
        parameters = self.parameters_
        episode = np.minimum(parameters.episode(parameters.rate)[1:], _ENDLESS_FRAMES).mean()
        return Doubt(
            shares=self.prior_.shares(parameters.classes),
            episode_frames=float(episode),
            vote_weights=dict(zip(parameters.names, parameters.majority_weight, strict=True)),
            leans=parameters.repeats_errors and not parameters.prior.rules_out_sequences,
        )

    def _untaught(self, found_share: float = 0.0) -> Learner:
        return Learner(
            RecordingJudge.untaught(
                self.doubt_,
                found_share,
                votes_stand=self.parameters_.trust_votes,
                affected_is_stated=self.prior.affected is not None,
            ),
            ordered=bool(self.grade_thresholds_),
            whole=self.whole,
        )

    def _corrected(self, votes: Votes, features: Features, rules: Probabilities) -> Probabilities:
        """Apply the learner. Endless episodes are the same on all of a recording's frames."""
        result = self.learner_.predict(votes, features, rules)
        if self.whole or self.doubt_.episode_frames < _ENDLESS_FRAMES:
            return result
        shares = votes.layout.per_recording(result.frames.T[1:]) + 1e-12
        found = shares / shares.sum(axis=0) * result.recordings
        frames = votes.layout.per_frame(np.vstack([1 - result.recordings, found]))
        return result._replace(frames=frames.T)

    def _final(
        self, votes: Votes, expert: Expert, features: AnyFeatures, rules: Probabilities
    ) -> Probabilities:
        result = self._corrected(votes, Features.of(votes.layout, features), rules)
        if expert is None:
            return result
        known = self._known(votes, expert)
        if self.doubt_.episode_frames >= _ENDLESS_FRAMES:
            known = known.spread_over_recordings(votes.layout)
        return result.overruled(votes.layout, known, self.learner_.judge.episode)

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
        known = None if expert is None else self._known(votes, expert)
        return self.parameters_, votes.on_wholes() if self.whole else votes, known

    def _known(self, votes: Votes, expert: Expert) -> ExpertLabels:
        """Check expert labels. For a whole question, any label gives its recording's class."""
        known, layout = ExpertLabels.of(votes, expert), votes.layout
        if not self.whole:
            return known
        highest = np.where(layout.lengths > 0, layout.per_recording(known.frames, np.maximum), -1)
        classes = np.where(
            known.recordings > 0, known.recordings, np.maximum(highest, known.recordings)
        )
        return ExpertLabels(layout.per_frame(classes), classes)


def _require_votes(votes: Votes) -> None:
    if not isinstance(votes, Votes):
        raise DugongError("The label model takes Votes. Wrap a matrix in Votes.from_matrix(L).")


def _spread_over(layout: Layout, frames: int) -> NDArray[np.int64]:
    """Choose evenly spaced recordings that hold about so many frames, or all if they hold fewer."""
    count = len(layout.lengths)
    wanted = min(count, max(20, count * frames // max(layout.frames, 1)))
    by_length = np.argsort(layout.lengths, kind="stable")
    return np.sort(by_length[(np.arange(wanted) * 2 + 1) * count // (2 * max(wanted, 1))])
