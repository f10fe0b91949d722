"""Training data in pieces of bounded length, and the clips that are drawn from them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dugong_core.end_model.encoders import TrainedEncoder
from dugong_core.end_model.targets import Targets
from dugong_core.end_model.threads import in_threads
from dugong_core.progress import Progress
from dugong_core.recordings import Recording

PIECE_STEPS = 256
MEMORY_BYTES = 500_000_000


@dataclass(frozen=True, eq=False)
class Piece:
    """A piece is a run of one recording's steps.

    Attributes:
        start, first: Its first step, within the recording and among all recordings' steps.
        targets: (steps, classes) each step's probabilities times its weight.
    """

    recording: Recording
    start: int
    first: int
    targets: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def stop(self) -> int:
        return self.start + len(self)


def cut(
    targets: Targets, chosen: NDArray[np.bool_] | bool, random: np.random.Generator
) -> list[Piece]:
    """Cut recordings into pieces of about equal length, and shuffle them.

    Only the chosen steps count, and a piece in which none does is left out.
    """
    pieces, weighted = [], targets.probabilities * (targets.weights * chosen)[:, None]
    offsets, parts = targets.layout.offsets.tolist(), targets.layout.split(weighted)
    for recording, offset, own in zip(targets.recordings, offsets, parts, strict=False):
        start = 0
        for part in np.array_split(own, -(-len(own) // PIECE_STEPS)):
            if part.any():
                pieces.append(Piece(recording, start, offset + start, part))
            start += len(part)
    return [pieces[index] for index in random.permutation(len(pieces))]


def steps_in_memory(encoder: TrainedEncoder) -> int:
    """Return how many steps' inputs training keeps at once."""
    return max(4 * PIECE_STEPS, MEMORY_BYTES // encoder.blank(1).nbytes)


@dataclass
class PieceLoader:
    """A piece loader fetches pieces' inputs, and keeps only those last asked for."""

    encoder: TrainedEncoder
    cache: Path

    def __post_init__(self) -> None:
        self._inputs: dict[int, NDArray] = {}

    def load(self, pieces: Sequence[Piece], step: str, progress: Progress) -> dict[int, NDArray]:
        """Return each piece's inputs, by its `first` step."""
        wanted = {piece.first: piece for piece in pieces}
        for first in self._inputs.keys() - wanted.keys():
            del self._inputs[first]
        missing = [piece for first, piece in wanted.items() if first not in self._inputs]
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
        self._inputs.update(zip((piece.first for piece in missing), inputs, strict=True))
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
    inputs: dict[int, NDArray],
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
            batch_inputs.append(inputs[piece.first][inside])
            batch_targets.append(targets / targets.sum())
        yield torch.from_numpy(np.stack(batch_inputs)), torch.from_numpy(np.stack(batch_targets))
