"""Training data in pieces of bounded length, and the clips that are drawn from them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dugong_core.end_model.encoders import Encoder
from dugong_core.end_model.settings import Example, Loss, step_frames
from dugong_core.end_model.threads import in_threads
from dugong_core.progress import Progress
from dugong_core.recordings import Recording

PIECE_STEPS = 256
HELD_OUT_ONE_IN = 7
MEMORY_BYTES = 1_000_000_000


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


def steps_in_memory(encoder: Encoder) -> int:
    """Return how many steps' inputs training keeps at once."""
    return max(4 * PIECE_STEPS, MEMORY_BYTES // encoder.blank(1).nbytes)


@dataclass
class PieceLoader:
    """A piece loader fetches pieces' inputs, and keeps only those last asked for."""

    encoder: Encoder
    cache: Path

    def __post_init__(self) -> None:
        self._inputs: dict[Piece, NDArray] = {}

    def load(self, pieces: Sequence[Piece], step: str, progress: Progress) -> dict[Piece, NDArray]:
        wanted = set(pieces)
        for piece in self._inputs.keys() - wanted:
            del self._inputs[piece]
        missing = [piece for piece in pieces if piece not in self._inputs]
        recordings = list(dict.fromkeys(piece.recording for piece in missing))
        files = in_threads(
            lambda recording, tick: self.encoder.prepare(recording, self.cache, tick),
            recordings,
            f"Preparing {step}",
            progress,
        )
        prepared = dict(zip(recordings, files, strict=True))

        def read(piece: Piece, tick: Callable[[], None]) -> NDArray:
            recording = piece.recording
            return self.encoder.read(prepared[recording], recording, piece.start, piece.stop)

        inputs = in_threads(read, missing, f"Reading {step}", progress)
        self._inputs.update(zip(missing, inputs, strict=True))
        return self._inputs


def window(pieces: Sequence[Piece], most_steps: int, share_done: float) -> list[Piece]:
    """Return the pieces in memory at this point of training: all, or a window that slides round
    them.

    The window goes round once, so a piece is read once or twice however long training lasts.
    """
    lengths = np.array([len(piece) for piece in pieces])
    if lengths.sum() <= most_steps:
        return list(pieces)
    order = np.roll(np.arange(len(pieces)), -int(share_done * len(pieces)))
    return [pieces[index] for index in order[np.cumsum(lengths[order]) <= most_steps]]


def draw(
    pieces: Sequence[Piece],
    inputs: dict[Piece, NDArray],
    emphasis: NDArray[np.float32],
    shape: tuple[int, int, int],
    random: np.random.Generator,
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield batches of inputs (clips, steps, ...) and targets (clips, steps, classes).

    A clip is drawn in proportion to its part in the loss, and its targets are scaled to sum to 1,
    which undoes that. So a rare finding is in most batches and the expected loss is unchanged.

    Args:
        emphasis: (classes,) each class's weight in the loss.
        shape: Batches, clips in a batch, and steps in a clip.
    """
    batches, clips, length = shape
    masses = [piece.targets @ emphasis for piece in pieces]
    totals = np.array([mass.sum(dtype=np.float64) for mass in masses])
    for chosen in random.choice(len(pieces), (batches, clips), p=totals / totals.sum()):
        batch_inputs, batch_targets = [], []
        for index in chosen:
            piece, running = pieces[index], masses[index].cumsum()
            anchor = np.searchsorted(running, (1 - random.random()) * running[-1])
            steps = anchor - random.integers(length) + np.arange(length)
            inside = steps.clip(0, len(piece) - 1)
            targets = piece.targets[inside] * emphasis * (steps == inside)[:, None]
            batch_inputs.append(inputs[piece][inside])
            batch_targets.append(targets / targets.sum())
        yield torch.from_numpy(np.stack(batch_inputs)), torch.from_numpy(np.stack(batch_targets))
