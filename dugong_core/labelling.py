"""From a dataset to its labels. The app, the commands and the exports all label through here."""

from collections.abc import Collection
from copy import copy
from dataclasses import replace

import numpy as np

from dugong_core.data import BASIS, Dataset, Labels, Probabilities, Question
from dugong_core.model import LabelModel
from dugong_core.recordings import gap_frames, gaps_of


def model_for(question: Question, sources: Collection[str]) -> LabelModel:
    """Return the question's model, not yet fitted, for votes from these sources."""
    return LabelModel(
        question.prior,
        dependencies=[pair for pair in question.dependencies if set(pair) <= set(sources)],
        estimator=question.estimator,
        share_parameters=question.share_parameters,
        ordered=question.ordered,
        whole=question.whole,
    )


def teach(model: LabelModel, dataset: Dataset, rules: Probabilities | None = None) -> LabelModel:
    """Return a copy of a fitted model, with a learner and a threshold from the dev patients.

    Args:
        rules: the model's `rules_alone` on the whole dataset, if they are at hand.
    """
    dev = dataset.dev()
    rules = rules and rules.select(dataset.layout, np.flatnonzero(~dataset.is_test))
    features = dev.features if dev.is_labelled.any() else None
    return copy(model).fit_learner(dev.votes, dev.expert, features, rules=rules)


def label_dataset(
    model: LabelModel, dataset: Dataset, *, clamp: bool = True, rules: Probabilities | None = None
) -> Labels:
    """Label every frame, with no finding where a sensor has no samples and the expert set none.

    Expert labels overrule the model on their frames. To score the model, pass `clamp=False`.
    `rules` is as for `teach`.
    """
    votes, recordings, expert = dataset.votes, dataset.recordings, dataset.expert if clamp else None
    features = dataset.features if model.learner_.inputs else None
    labels = model.predict(votes, expert, features, rules=rules)
    gapped = [at for at, recording in enumerate(recordings) if gaps_of(recording)]
    if not gapped:
        return labels
    blank = np.zeros(votes.frames, bool)
    for at in gapped:
        blank[votes.offsets[at] : votes.offsets[at + 1]] = gap_frames(recordings[at])
    blank &= labels.basis != BASIS.index("expert")
    background = np.arange(votes.classes) == 0
    labels = replace(
        labels, probabilities=np.where(blank[:, None], background, labels.probabilities)
    )
    labels.basis[blank] = BASIS.index("gap")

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
