"""From examples to a trained end model."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import torch

from dugong_core.end_model.batches import PieceLoader, draw, steps_in_memory, window
from dugong_core.end_model.encoders import Encoder, encoder_for
from dugong_core.end_model.model import EndModel
from dugong_core.end_model.network import Network, choose_device
from dugong_core.end_model.pieces import Piece, cut, hold_out
from dugong_core.end_model.settings import Example, Round, Settings
from dugong_core.end_model.steps import choose_rate
from dugong_core.end_model.trainer import Trainer, best_round, has_finished
from dugong_core.errors import DugongError
from dugong_core.progress import Progress, silent
from dugong_core.version import __version__

ROUNDS = 15
RAREST_SHARE = 1e-4


def train(
    examples: Sequence[Example],
    classes: Sequence[str],
    settings: Settings,
    cache: Path,
    *,
    progress: Progress = silent,
    on_round: Callable[[Sequence[Round]], None] = lambda history: None,
) -> EndModel:
    """Train a network on probabilistic labels.

    A run that was cancelled or killed goes on from its last round when called again with the same
    examples and settings, and gives the model that it would have given.

    Args:
        cache: Takes playback copies, features and the checkpoint.
        on_round: Called with the curves so far, after each round.
    """
    _check(examples, len(classes))
    progress("Fetching the pretrained encoder" if settings.encoder else "Starting", 0, 0)
    device = choose_device(settings.device)
    rate = settings.rate or choose_rate(examples)
    encoder = encoder_for([example.recording for example in examples], settings, rate)
    random = np.random.default_rng(settings.seed)
    in_memory = steps_in_memory(encoder)
    pieces, held_out = hold_out(cut(examples, encoder.rate, settings.loss), in_memory // 4, random)
    if not pieces:
        raise DugongError("No frame has a label to train on. Write a source, or add labels.")
    pieces = [pieces[index] for index in random.permutation(len(pieces))]
    totals = np.sum([piece.targets.sum(axis=0, dtype=np.float64) for piece in pieces], axis=0)
    shares = np.maximum(totals / totals.sum(), RAREST_SHARE)

    network = Network(encoder, len(classes))
    network.initialise(torch.from_numpy(shares), torch.Generator().manual_seed(settings.seed))
    network.to(device)
    rounds, *shape = _plan(encoder, settings, sum(map(len, pieces)), in_memory)
    batches, clips, length = shape
    trainer = Trainer(network, shares, settings.loss, rounds * batches)
    checkpoint = cache / "end_model" / "checkpoints" / _key(encoder, settings, pieces + held_out)
    trainer.resume(checkpoint)
    reader = PieceLoader(encoder, cache)

    while not has_finished(trainer.history):
        done, started = len(trainer.history), time.perf_counter()
        on_round(tuple(trainer.history))
        current = window(pieces, in_memory, done / rounds)
        tick = partial(progress, "Training", done * batches, rounds * batches)
        inputs = reader.load(
            current + held_out, "recordings", (lambda *_, tick=tick: tick()) if done else progress
        )
        if not done:
            encoder.adapt((piece.recording.group, inputs[piece]) for piece in current)
        random = np.random.default_rng([settings.seed, done])
        noise = torch.Generator().manual_seed(int(random.integers(2**63)))
        drawn = draw(current, inputs, trainer.emphasis, (batches, clips, length), random)
        losses, reading = [], time.perf_counter() - started
        for batch in range(done * batches, (done + 1) * batches):
            progress("Training", batch, rounds * batches)
            asked = time.perf_counter()
            batch_inputs, targets = next(drawn)
            reading += time.perf_counter() - asked
            losses.append(float(trainer.learn(batch_inputs, targets, batch, noise)))
        tick = partial(progress, "Training", (done + 1) * batches, rounds * batches)
        judged = trainer.judge(((p, inputs[p]) for p in held_out), tick) if held_out else None
        seconds = time.perf_counter() - started
        trainer.record(Round(done + 1, rounds, float(np.mean(losses)), judged, seconds, reading))
        trainer.save(checkpoint)

    on_round(tuple(trainer.history))
    network.load_state_dict(trainer.best, strict=False)
    checkpoint.unlink(missing_ok=True)
    summary = {
        "recordings": len({piece.recording for piece in pieces}),
        "patients": len({piece.recording.group for piece in pieces}),
        "held_out_patients": len({piece.recording.group for piece in held_out}),
        "steps": sum(map(len, pieces)),
        "shares": [round(float(share), 4) for share in totals / totals.sum()],
        "passes": settings.passes or encoder.passes,
        "seed": settings.seed,
        "device": device.type,
        "kept_round": best_round(trainer.history).number,
    }
    return EndModel(network, tuple(classes), settings.loss, summary, tuple(trainer.history))


def _check(examples: Sequence[Example], classes: int) -> None:
    if not examples:
        raise DugongError("There are no recordings to train on. Add some first.")
    first = examples[0].recording
    for example in examples:
        recording = example.recording
        if recording.kind != first.kind:
            raise DugongError(
                f"One model takes one kind of recording, but {first.name} is {first.kind} and "
                f"{recording.name} is {recording.kind}. Keep each kind in a project of its own."
            )
        shapes = example.probabilities.shape, example.weights.shape
        if shapes != ((recording.frames, classes), (recording.frames,)):
            raise DugongError(
                f"{recording.name} has {recording.frames} frames and there are {classes} classes, "
                f"but its probabilities and weights have the shapes {shapes}."
            )
        if not all(
            np.isfinite(x).all() and x.min() >= 0 for x in (example.probabilities, example.weights)
        ):
            raise DugongError(f"{recording.name} has a negative or missing probability or weight.")


def _plan(encoder: Encoder, settings: Settings, steps: int, in_memory: int) -> tuple[int, ...]:
    """Return rounds, batches in a round, clips in a batch, and steps in a clip."""
    clips = encoder.batch_clips
    length = encoder.clip_steps * (3 if settings.loss == "recordings" else 1)
    needed = steps / (clips * length)
    in_a_pass = max(needed, min(encoder.pass_batches, encoder.most_repeats * needed))
    batches = max(1, round((settings.passes or encoder.passes) * in_a_pass))
    # The window of pieces in memory moves by at most a quarter of its width in a round.
    rounds = min(batches, max(ROUNDS, 4 * steps // in_memory + 1))
    return rounds, -(-batches // rounds), clips, length


def _key(encoder: Encoder, settings: Settings, pieces: Sequence[Piece]) -> str:
    """Name a checkpoint after all that decides the run."""
    described = json.dumps([__version__, encoder.options, asdict(settings)], sort_keys=True)
    digest = hashlib.blake2b(described.encode(), digest_size=16)
    for piece in pieces:
        digest.update(f"{piece.recording.checksum} {piece.start}".encode())
        digest.update(piece.targets.tobytes())
    return f"{digest.hexdigest()}.safetensors"
