"""Fitting the quick model: logistic regressions on the features around each step.

Each reads some of the features, and answers for patients whom it did not learn from. Their logits
are then averaged by how well they did, which again gives one logistic regression.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import log_softmax

from dugong_core.end_model.encoders import Encoder, QuickEncoder
from dugong_core.end_model.left_out import LeftOutAnswers
from dugong_core.end_model.network import LinearHead, Network, sliding
from dugong_core.end_model.reading import SharedReading
from dugong_core.end_model.settings import Settings
from dugong_core.end_model.targets import Targets
from dugong_core.end_model.threads import in_threads
from dugong_core.features.blocks import APPEARANCE, Blocks
from dugong_core.features.store import FeatureStore
from dugong_core.learner.candidates import Linear, TrainingSet
from dugong_core.learner.inputs import Projection
from dugong_core.learner.threads import on_all_cores
from dugong_core.progress import Progress
from dugong_core.recordings import Recording

STEP = "Training the quick model"
MOST_EXAMPLES = 3000
COMPONENTS_A_BLOCK = 24
LONGEST_REACH = 300  # Steps.
# A candidate with this much more loss than the best gets 1/e of its weight.
TOLERANCE = 0.1


class Regression(NamedTuple):
    """A regression is one candidate: which features it reads, and how far it is shrunk.

    Attributes:
        relative: It reads them against the recording's mean, and not as they are.
        appearance: It reads those too that say how a scene looks or a sensor sits.
    """

    relative: bool
    appearance: bool
    penalty: float


CANDIDATES = (
    Regression(relative=False, appearance=True, penalty=4.0),
    Regression(relative=False, appearance=True, penalty=0.8),
    Regression(relative=False, appearance=False, penalty=2.0),
    Regression(relative=True, appearance=True, penalty=2.0),
    Regression(relative=True, appearance=False, penalty=4.0),
    Regression(relative=True, appearance=False, penalty=0.8),
)


def fit_quick(
    targets: Targets, reader: Encoder, settings: Settings, cache: Path, progress: Progress
) -> tuple[Network, LeftOutAnswers]:
    """Return the quick model, and its answers for every patient while they were left out.

    Args:
        reader: The network's encoder, which knows a trace's channels and their units.
    """
    recordings, store = targets.recordings, FeatureStore(cache)
    sensor = reader.options if reader.kind == "sensor" else None
    windows = _windows(targets)
    shape = windows, int(targets.layout.lengths.min()), targets.whole, sensor
    encoder = QuickEncoder(targets.rate, {}, 0, *shape)

    def measure(recording: Recording, tick: Callable[[], None]) -> Blocks:
        return encoder.features_of(SharedReading(recording, store=store))

    features = in_threads(measure, recordings, "Measuring features", progress)
    progress(STEP, 0, 3)
    encoder = QuickEncoder(targets.rate, _columns(features), 0, *shape)
    encoder, is_relative, is_appearance = _adapted(encoder, targets, features)
    network = Network(encoder, len(targets.shares))
    head = network.head
    assert isinstance(head, LinearHead)

    @torch.no_grad()
    def visit(visitor: Callable[[int, NDArray[np.float32]], None]) -> None:
        """Call `visitor` with a first step, and the head's inputs from there on."""
        for recording, blocks, first in zip(
            recordings, features, targets.layout.offsets.tolist(), strict=False
        ):
            reduced = map(encoder, map(torch.from_numpy, encoder.steps_of(recording, blocks)))
            for inputs in sliding(head.context, reduced, head.margin, 1):
                visitor(first, inputs.numpy())
                first += len(inputs)

    places, weights = _sample(targets, np.random.default_rng(settings.seed))
    inputs = np.empty((len(places), head.out.in_features), np.float32)

    def gather(first: int, some: NDArray[np.float32]) -> None:
        inside = slice(*np.searchsorted(places, [first, first + len(some)]))
        inputs[inside] = some[places[inside] - first]

    visit(gather)
    progress(STEP, 1, 3)
    wanted, folds = targets.probabilities[places].astype(float), targets.folds[places].astype(int)
    evidence = weights * targets.evidence[places] / targets.observations[places]
    training = TrainingSet(inputs, wanted, wanted, weights, evidence, folds, settings.ordered)
    readable = [
        np.tile((is_relative == each.relative) & (each.appearance | ~is_appearance), len(windows))
        for each in CANDIDATES
    ]
    layers = _blended_layers(training, readable, int(targets.folds.max()) + 1)
    progress(STEP, 2, 3)
    logits = np.zeros(targets.probabilities.shape, np.float32)

    def answer(first: int, some: NDArray[np.float32]) -> None:
        own = targets.folds[first : first + len(some)]
        for fold in np.unique(own[own >= 0]):
            logits[first : first + len(some)][own == fold] = _apply(layers[fold], some[own == fold])

    visit(answer)
    with torch.no_grad():
        head.out.weight.copy_(torch.from_numpy(layers[-1, :-1].T))
        head.out.bias.copy_(torch.from_numpy(layers[-1, -1]))
    answered = np.flatnonzero(targets.folds >= 0)
    return network, LeftOutAnswers(targets, answered, logits[answered])


def _windows(targets: Targets) -> list[tuple[int, int]]:
    """Return the steps to average at a step, before it and after it, in keeping with an episode."""
    if targets.whole:
        return [(0, 1)]
    episode = min(targets.episode, LONGEST_REACH)
    blur = int(episode / 8)
    reach = blur + max(1, round(episode / 2))
    return [(-blur, blur + 1), (-reach, -blur), (blur + 1, reach + 1)]


def _columns(features: Sequence[Blocks]) -> dict[str, Sequence[str] | int]:
    """Return each block's columns, as the first recording that has the block has them."""
    found: dict[str, Sequence[str] | int] = {}
    for blocks in features:
        for name, block in blocks.items():
            found.setdefault(name, list(block.columns) or block.values.shape[1])
    return dict(sorted(found.items()))


@torch.no_grad()
def _adapted(
    blank: QuickEncoder, targets: Targets, features: Sequence[Blocks]
) -> tuple[QuickEncoder, NDArray[np.bool_], NDArray[np.bool_]]:
    """Fit an encoder's projections, and mark its components that are relative, and appearance."""
    every = slice(None, None, -(-len(targets.weights) // MOST_EXAMPLES))
    pairs = zip(targets.recordings, features, strict=True)
    rows = np.concatenate([part for pair in pairs for part in blank.steps_of(*pair, every)])
    known = np.isfinite(rows[:, :-1])
    mean = rows[:, :-1].sum(axis=0, where=known, dtype=np.float64) / np.maximum(known.sum(0), 1)
    blank.mean.copy_(torch.from_numpy(mean))
    views = blank.views(torch.from_numpy(rows)).numpy()

    sizes = [own if isinstance(own, int) else len(own) for own in blank.blocks.values()]
    parts = [slice(*ends) for ends in pairwise(accumulate(2 * sizes, initial=0))]
    # One at a time, since each takes half a gigabyte with a hundred channels.
    projections = [Projection.fit([views[:, part]], COMPONENTS_A_BLOCK, True) for part in parts]
    if not any(len(each.limit) for each in projections):  # No feature varies, as in one example.
        projections[0] = Projection.of(projections[0].mean, np.zeros(sizes[0]), [0])
    widths = [len(each.limit) for each in projections]
    options: dict[str, Any] = {**blank.options, "width": sum(widths)}
    encoder = QuickEncoder(**options)
    encoder.mean.copy_(blank.mean)
    encoder.matrix.copy_(torch.block_diag(*(torch.from_numpy(p.matrix) for p in projections)))
    encoder.limit.copy_(torch.from_numpy(np.concatenate([each.limit for each in projections])))
    is_relative = np.repeat(np.arange(len(parts)) >= len(sizes), widths)
    return encoder, is_relative, np.repeat([n in APPEARANCE for n in blank.blocks] * 2, widths)


def _sample(targets: Targets, random: np.random.Generator) -> tuple[NDArray[np.intp], NDArray]:
    """Choose steps to learn from, the rare classes' above all, and weigh them to undo that."""
    layout, observations = targets.layout, targets.observations
    if targets.whole:
        labelled = np.flatnonzero(observations)
        places = labelled[np.unique(layout.recording_of(labelled), return_index=True)[1]]
        return places, layout.per_recording(observations, np.add)[layout.recording_of(places)]
    mass = observations.astype(np.float64) * (targets.probabilities @ targets.emphasis)
    chance = np.minimum(mass * MOST_EXAMPLES / mass.sum(), 1)
    if np.count_nonzero(mass) <= MOST_EXAMPLES:
        chance = np.ceil(chance)
    places = np.flatnonzero(np.diff(np.floor(chance.cumsum() + random.random()), prepend=0))
    return places, observations[places] / chance[places]


def _blended_layers(
    training: TrainingSet, readable: Sequence[NDArray[np.bool_]], folds: int
) -> NDArray[np.float32]:
    """Return a layer without each fold, and last one from all; (folds + 1, inputs + 1, classes).

    Args:
        readable: For each candidate, the inputs that it reads.
    """
    width, classes = training.inputs.shape[1], training.targets.shape[1]

    def layers_of(candidate: Regression, columns: NDArray[np.bool_]) -> NDArray[np.float32]:
        own = training._replace(inputs=training.inputs[:, columns])
        layers = np.zeros((folds + 1, width + 1, classes), np.float32)
        for fold, layer in enumerate(layers):
            others = own.folds != fold
            if not others.any():  # The other patients have too few labels to be in the sample.
                continue
            line = Linear.fit(own.rows(others), width, candidate.penalty, False)
            layer[np.append(columns, True), 1:] = np.vstack([line.coefficients, line.intercept])
        return layers

    def loss(layers: NDArray[np.float32]) -> float:
        parts = (training.rows(training.folds == fold) for fold in range(folds))
        return -sum(
            part.evidence @ (part.targets * log_softmax(_apply(layer, part.inputs), 1)).sum(axis=1)
            for layer, part in zip(layers, parts, strict=False)
        )

    pairs = zip(CANDIDATES, readable, strict=True)
    fitted = on_all_cores([partial(layers_of, *pair) for pair in pairs])
    losses = np.array([loss(layers) for layers in fitted]) + 1e-9
    weights = np.exp((1 - losses / losses.min()) / TOLERANCE)
    return np.tensordot(weights / weights.sum(), fitted, 1).astype(np.float32)


def _apply(layer: NDArray[np.float32], inputs: NDArray[np.float32]) -> NDArray[np.float32]:
    return inputs @ layer[:-1] + layer[-1]
