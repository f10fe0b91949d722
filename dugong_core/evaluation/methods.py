"""The methods that are compared, each as a `Prediction`."""

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, Layout, Prior, Votes
from dugong_core.evaluation.levels import Prediction
from dugong_core.label_model import Labels, data_programming, majority_vote

DUGONG = "Dugong"
END_MODEL = "End model"
MAJORITY_VOTE = "Majority vote"
DATA_PROGRAMMING = "Data programming"
BEST_SOURCE = "Best single source"


def of_labels(labels: Labels, layout: Layout) -> Prediction:
    """Wrap the label model's labels. A recording is called as recordings.csv calls it."""
    shown = layout.per_recording(labels.labels, np.maximum) > 0
    likely = labels.recording_probabilities
    return Prediction(labels.probabilities, labels.labels, likely, shown | (likely >= 0.5))


def of_probabilities(probabilities: NDArray, layout: Layout) -> Prediction:
    return Prediction.from_frames(probabilities, probabilities.argmax(1), layout)


def baselines(votes: Votes, some: Votes, stated: Prior, fitted: Prior) -> dict[str, Prediction]:
    """Label `some` of the recordings. Data programming learns from the `votes` on all of them."""
    independent = data_programming(votes, stated, on=some)
    return {
        MAJORITY_VOTE: of_probabilities(majority_vote(some, fitted), some.layout),
        DATA_PROGRAMMING: of_probabilities(independent, some.layout),
    }


def of_source(row: NDArray[np.int8], classes: int, layout: Layout) -> Prediction:
    """Take one source's votes as labels.

    Its silence is background, ranked between a no and a yes.
    """
    table = np.vstack([np.eye(classes), np.full(classes, 1 / classes)]).astype(np.float32)
    labels = np.where(row == ABSTAIN, 0, row)
    return Prediction.from_frames(table[row], labels, layout)
