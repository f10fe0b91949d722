"""From a dataset to its labels. The app, the commands and the exports all label through here."""

from collections.abc import Collection

import numpy as np

from dugong_core.data import Dataset, Question
from dugong_core.label_model import BASIS, Labels
from dugong_core.model import LabelModel
from dugong_core.recordings import gap_frames, gaps_of


def model_for(question: Question, sources: Collection[str]) -> LabelModel:
    """Return the question's model, not yet fitted, for votes from these sources."""
    return LabelModel(
        question.prior,
        dependencies=[pair for pair in question.dependencies if set(pair) <= set(sources)],
        estimator=question.estimator,
        share_parameters=question.share_parameters,
    )


def label_dataset(model: LabelModel, dataset: Dataset, *, clamp: bool = True) -> Labels:
    """Label every frame, with no finding where a sensor has no samples and the expert set none.

    Expert labels overrule the model on their frames. To score the model, pass `clamp=False`.
    """
    votes, recordings, expert = dataset.votes, dataset.recordings, dataset.expert if clamp else None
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
