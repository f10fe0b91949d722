"""From examples to a trained end model."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from dugong_core.end_model.batches import (
    Piece,
    PieceLoader,
    cut,
    draw,
    hold_out,
    steps_in_memory,
    window,
)
from dugong_core.end_model.encoders import Encoder, encoder_for
from dugong_core.end_model.encoders.base import uniform
from dugong_core.end_model.fingerprints import fingerprints_of
from dugong_core.end_model.model import EndModel
from dugong_core.end_model.network import Network, choose_device, pool
from dugong_core.end_model.settings import Example, Loss, Round, Settings, choose_rate
from dugong_core.end_model.usual import usual_of
from dugong_core.errors import DugongError
from dugong_core.files import replacing
from dugong_core.progress import Progress, silent
from dugong_core.version import __version__

LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
WARM_UP = 0.05
DROPOUT = 0.2
ROUNDS = 15
RAREST_SHARE = 1e-4


class Trainer:
    """A trainer minimises the noise-aware loss (section 3.2): cross-entropy expected under the
    labels.

    Rare classes weigh more in the loss, and the logarithm of that weight is added to the logits
    inside it. The two cancel at the optimum, so the network's own output stays calibrated.

    Attributes:
        emphasis: (classes,) those weights.
        best: The weights after the round that `best_round` names.
    """

    def __init__(self, network: Network, shares: NDArray, loss: Loss, batches: int) -> None:
        self.network = network
        self.loss = loss
        self.batches = batches
        self.emphasis = (shares**-0.5 / (shares**0.5).sum()).astype(np.float32)
        self._offset = torch.from_numpy(self.emphasis).log().to(network.device)
        self._parameters = [weights for weights in network.parameters() if weights.requires_grad]
        self.optimiser = torch.optim.AdamW(self._parameters, weight_decay=WEIGHT_DECAY, fused=True)
        self.history: list[Round] = []
        self.best: dict[str, Tensor] = {}

    def learn(self, clips: Tensor, targets: Tensor, batch: int, random: torch.Generator) -> Tensor:
        """Learn from the `batch`th batch, and return its loss."""
        done = (batch + 0.5) / self.batches
        pace = min(1, done / WARM_UP) * (1 + math.cos(math.pi * done)) / 2
        self.optimiser.param_groups[0]["lr"] = LEARNING_RATE * pace
        encoder, device = self.network.encoder, self.network.device
        self.network.train()
        features = encoder(encoder.augment(clips.to(device), random))
        kept = uniform(random, features, len(features), 1, features.shape[2]) > 2 * DROPOUT - 1
        logits = self.network.head(features * kept / (1 - DROPOUT))
        loss = self._summed_loss(logits, targets.to(device)) / len(clips)
        self.optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._parameters, 1.0)
        self.optimiser.step()
        return loss.detach()

    @torch.no_grad()
    def judge(self, held_out: Iterable[tuple[Piece, NDArray]], tick: Callable[[], None]) -> float:
        """Return the loss on pieces that training has not seen."""
        self.network.eval()
        total = mass = 0.0
        for piece, inputs in held_out:
            tick()
            targets = torch.from_numpy(piece.targets * self.emphasis)[None].to(self.network.device)
            logits = self.network(torch.from_numpy(inputs)[None].to(self.network.device))
            total += float(self._summed_loss(logits, targets))
            mass += float(targets.sum())
        return total / mass

    def _summed_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        if self.loss == "recordings":
            logits = pool(logits)
        return -(targets * (logits + self._offset).log_softmax(dim=2)).sum()

    def record(self, finished: Round) -> None:
        self.history.append(finished)
        if best_round(self.history) is finished:
            self.best = {name: value.clone() for name, value in self.network.learned().items()}

    def save(self, path: Path) -> None:
        tensors = {f"now/{name}": value for name, value in self.network.learned().items()}
        tensors |= {f"best/{name}": value for name, value in self.best.items()}
        for index, state in self.optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in state.items()}
        history = json.dumps([asdict(finished) for finished in self.history])
        with replacing(path, durable=False) as partial:
            plain = {name: value.cpu().contiguous() for name, value in tensors.items()}
            save_file(plain, partial, {"history": history})

    def resume(self, path: Path) -> None:
        """Go on from a checkpoint. One that is missing or damaged means starting afresh."""
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(path, "pt") as file:
                history = json.loads(file.metadata()["history"])
                for key in file.keys():  # noqa: SIM118 - not a dict
                    group, name = key.split("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (OSError, SafetensorError):
            return
        self.history = [Round(**finished) for finished in history]
        self.network.load_state_dict(groups.pop("now"), strict=False)
        self.best = groups.pop("best")
        state = {int(index): values for index, values in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})


def best_round(history: Sequence[Round]) -> Round:
    """Return the round with the least held-out loss, or the last where nothing was held out.

    The first third do not count: a network that has learned nothing is never confidently wrong,
    and can look the best on a few patients with noisy labels.
    """
    judged = [r for r in history if r.held_out_loss is not None and 3 * r.number > r.planned]
    return min(judged, key=lambda r: r.held_out_loss or 0.0, default=history[-1])


def has_finished(history: Sequence[Round]) -> bool:
    """Say whether all rounds are done, or a third of them have passed with no improvement."""
    if not history:
        return False
    last = history[-1]
    return (
        last.number == last.planned or 3 * (last.number - best_round(history).number) > last.planned
    )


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
    loader = PieceLoader(encoder, cache)

    while not has_finished(trainer.history):
        done, started = len(trainer.history), time.perf_counter()
        on_round(tuple(trainer.history))
        current = window(pieces, in_memory, done / rounds)
        tick = partial(progress, "Training", done * batches, rounds * batches)
        inputs = loader.load(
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
        "fingerprints": fingerprints_of(example.recording for example in examples),
    }
    history, usual = tuple(trainer.history), usual_of(examples, cache, progress)
    return EndModel(network, tuple(classes), settings.loss, summary, history, usual=usual)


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
