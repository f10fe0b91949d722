"""What an end model learns from: the labels of a dataset's dev recordings."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence

import numpy as np

from dugong_core.data import BASIS, Dataset, Labels
from dugong_core.end_model.settings import Example, Loss
from dugong_core.recordings import Recording

EXPERT_WEIGHT = 2.0


def usable(recordings: Sequence[Recording]) -> list[Recording]:
    """Return the recordings of the commonest kind, since a model takes only one."""
    kinds = Counter(each.kind for each in recordings)
    kind = max(kinds, key=kinds.__getitem__, default=None)
    return [each for each in recordings if each.kind == kind]


def training_set(dataset: Dataset) -> Dataset:
    """Keep the usable recordings of dev patients."""
    return dataset.named(each.name for each in usable(dataset.recordings)).dev()


def examples_of(dataset: Dataset, labels: Labels, loss: Loss) -> list[Example]:
    """Turn a whole dataset's labels into examples. The disputed or unfounded do not count."""
    votes, chosen, examples = dataset.votes, training_set(dataset), []
    by_expert = labels.basis == BASIS.index("expert")
    # With no sources, a learner that was shown no background has only guessed what that is.
    by_learner = (labels.basis == BASIS.index("learner")) & (0 in dataset.dev_expert.frames)
    informed = by_learner | bool(votes.names)
    weights = np.where(by_expert, EXPERT_WEIGHT, informed)
    for recording, marks, place in zip(chosen.recordings, chosen.marks, chosen.places, strict=True):
        own = slice(votes.offsets[place], votes.offsets[place + 1])
        targets, weight = labels.probabilities[own], weights[own]
        if marks.somewhere > 0:  # It clamps no frame, and yet the expert has said it.
            weight = np.maximum(weight, EXPERT_WEIGHT if loss == "recordings" else 1.0)
            if loss == "recordings":
                targets = np.eye(votes.classes)[np.full(recording.frames, marks.somewhere)]
        in_gap = labels.basis[own] == BASIS.index("gap")
        left_out = in_gap | marks.disputed_frames(recording.frames)
        marked = by_expert[own] | (loss == "recordings" and marks.somewhere > 0)
        examples.append(Example(recording, targets, np.where(left_out, 0.0, weight), marked))
    return examples


def examples_digest(classes: Sequence[str], examples: Sequence[Example]) -> str:
    """Return a text that changes when training would be on other labels."""
    digest = hashlib.blake2b(json.dumps(classes).encode(), digest_size=16)
    for example in examples:
        digest.update(example.recording.checksum.encode())
        for values in (example.probabilities, example.weights):
            digest.update(np.rint(100 * values).astype(np.uint8).tobytes())
    return digest.hexdigest()
