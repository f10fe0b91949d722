"""Clips for the network, drawn from the pieces that are in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dugong_core.end_model.encoders import Encoder
from dugong_core.end_model.pieces import PIECE_STEPS, Piece
from dugong_core.end_model.threads import in_threads
from dugong_core.progress import Progress

MEMORY_BYTES = 1_000_000_000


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
