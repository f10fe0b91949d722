"""Training data in pieces of bounded length, and which of them are held out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dugong_core.end_model.settings import Example, Loss
from dugong_core.end_model.steps import step_frames
from dugong_core.recordings import Recording

PIECE_STEPS = 256
HELD_OUT_ONE_IN = 7


@dataclass(frozen=True, eq=False)
class Piece:
    """A piece is a run of one recording's steps.

    Attributes:
        targets: (steps, classes) each step's probabilities times its weight.
    """

    recording: Recording
    start: int
    targets: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def stop(self) -> int:
        return self.start + len(self)


def cut(examples: Sequence[Example], rate: float, loss: Loss) -> list[Piece]:
    """Cut examples into pieces of about equal length, leaving out those in which no frame has
    weight.
    """
    pieces = []
    for example in examples:
        probabilities, weights = example.probabilities, example.weights
        if loss == "recordings":
            clearest = np.argmin(np.where(weights > 0, probabilities[:, 0], np.inf))
            probabilities = probabilities[clearest]
        targets = (probabilities * weights[:, None])[step_frames(example.recording, rate)]
        start = 0
        for part in np.array_split(targets.astype(np.float32), -(-len(targets) // PIECE_STEPS)):
            if part.any():
                pieces.append(Piece(example.recording, start, part))
            start += len(part)
    return pieces


def hold_out(
    pieces: Sequence[Piece], most_steps: int, random: np.random.Generator
) -> tuple[list[Piece], list[Piece]]:
    """Split into pieces to train on and pieces that say when to stop.

    Whole patients are held out, evenly over the range of how much finding they have. With too few
    for that to be both a fair judge and no great loss, nothing is held out.
    """
    by_patient = defaultdict(list)
    for piece in pieces:
        by_patient[piece.recording.group].append(piece)
    if len(by_patient) < 2 * HELD_OUT_ONE_IN:
        return list(pieces), []

    def finding(patient: str) -> float:
        totals = sum(piece.targets.sum(axis=0) for piece in by_patient[patient])
        return 1 - np.take(totals, 0) / np.sum(totals)

    ranked = sorted(by_patient, key=finding, reverse=True)
    chosen: list[Piece] = []
    kept = set()
    for patient in random.permutation(ranked[HELD_OUT_ONE_IN // 2 :: HELD_OUT_ONE_IN]):
        if sum(map(len, chosen)) < most_steps:
            kept.add(patient)
            chosen += by_patient[patient][: -(-most_steps // PIECE_STEPS)]
    return [piece for piece in pieces if piece.recording.group not in kept], chosen
