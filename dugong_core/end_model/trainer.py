"""Training a network: first without some patients, who judge it, and then on everybody."""

import hashlib
import json
import math
import shutil
import time
from collections.abc import Callable, Sequence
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
    steps_in_memory,
    window,
)
from dugong_core.end_model.encoders import TrainedEncoder
from dugong_core.end_model.encoders.base import uniform
from dugong_core.end_model.left_out import LeftOutAnswers
from dugong_core.end_model.network import Network, choose_device, pool
from dugong_core.end_model.optimiser import Optimiser
from dugong_core.end_model.settings import Round, Settings
from dugong_core.end_model.targets import RAREST_SHARE, Targets
from dugong_core.files import replacing
from dugong_core.progress import Progress
from dugong_core.version import __version__

ROUNDS = 15
TRIAL_SHARE = 2 / 3
WARM_UP = 0.05
FINISHING_PACE = 0.5
DROPOUT = 0.2
FEWEST_TO_STOP_EARLY = 4
"""The loss on fewer left-out patients than this rises and falls by chance, and its luckiest
round would flatter the network beside the quick model."""


class Trainer:
    """A trainer minimises the noise-aware loss (section 3.2): cross-entropy expected under the
    labels.

    Rare classes weigh more in the loss, and the logarithm of that weight is added to the logits
    inside it. The two cancel at the optimum, so the network's own output stays a probability.

    A checkpoint is saved after each round. A new trainer with the same targets and settings goes
    on from it, and ends with the same weights.

    Args:
        on_round: Called with the curves so far, after each round.
    """

    def __init__(
        self,
        encoder: TrainedEncoder,
        targets: Targets,
        settings: Settings,
        cache: Path,
        progress: Progress,
        on_round: Callable[[Sequence[Round]], None],
    ) -> None:
        self.encoder, self.targets, self.seed = encoder, targets, settings.seed
        self._progress, self._on_round = progress, on_round
        self.network = Network(encoder, len(targets.shares))
        shares = torch.from_numpy(np.maximum(targets.shares, RAREST_SHARE))
        self.network.initialise(shares, torch.Generator().manual_seed(self.seed))
        self.network.to(choose_device(settings.device))
        self._optimiser = Optimiser(self.network)
        self._offset = torch.from_numpy(targets.emphasis).log().to(self.network.device)

        self._in_memory, random = steps_in_memory(encoder), np.random.default_rng(self.seed)
        held = targets.typical_fold()
        self._everybody, self._others = cut(targets, True, random), cut(targets, ~held, random)
        self._held_out = window(cut(targets, held, random), self._in_memory // 4, 0)
        self._stops_early = len(np.unique(targets.units[held])) >= FEWEST_TO_STOP_EARLY
        steps = sum(map(len, self._everybody))
        self._rounds, *self._shape = _plan(encoder, settings, steps, self._in_memory)
        self._trial_rounds = round(TRIAL_SHARE * self._rounds) if self._held_out else 0

        self.history: list[Round] = []
        self._best: dict[str, Tensor] = {}
        self._best_logits = np.empty((0, len(targets.shares)), np.float32)
        key = _key(encoder, settings, self._everybody + self._held_out)
        self._checkpoint = cache / "end_model" / "checkpoints" / f"{key}.safetensors"
        self._scratch = cache / "end_model" / "scratch" / key
        self._loader = PieceLoader(encoder, cache if encoder.keeps_inputs else self._scratch)
        self._resume()
        on_round(tuple(self.history))

    def try_out(self) -> LeftOutAnswers:
        """Train without a fifth of the patients, and return the best round's answers for them."""
        while len(judged := self._judged) < self._trial_rounds:
            if self._stops_early and has_stalled(judged, self._trial_rounds):
                break
            self._run_round(self._others, self._held_out, len(judged), self._trial_rounds, 1.0)
        return self._left_out(self._best_logits)

    def finish(self) -> Network:
        """Go on from the trial's best round, with every patient, for half as long again."""
        tried, rounds, pace = len(self._judged), self._rounds, 1.0
        if tried:
            rounds = math.ceil(self.kept_round * (self._rounds / self._trial_rounds - 1) - 1e-9)
            pace = FINISHING_PACE
        if tried == len(self.history):
            self.network.load_state_dict(self._best, strict=False)
        for done in range(len(self.history) - tried, max(1, rounds)):
            self._run_round(self._everybody, [], done, max(1, rounds), pace)
        return self.network

    def discard_checkpoint(self) -> None:
        self._checkpoint.unlink(missing_ok=True)

    def close(self) -> None:
        """Delete the inputs that were prepared for this run alone."""
        shutil.rmtree(self._scratch, ignore_errors=True)

    @property
    def kept_round(self) -> int:
        """Return the number of the trial's round from which training went on, or else the last."""
        judged = self._judged
        if judged and self._stops_early:
            return best_round(judged, self._trial_rounds).number
        return len(judged or self.history)

    @property
    def _judged(self) -> list[Round]:
        return [each for each in self.history if each.held_out_loss is not None]

    def _run_round(
        self, pieces: list[Piece], held_out: list[Piece], done: int, rounds: int, pace: float
    ) -> None:
        """Run the round after `done` others, of a phase in which the pace rises and then falls."""
        started, before = time.perf_counter(), len(self.history)
        batches, clips, length = self._shape

        def report(batch: int, *_: object) -> None:
            self._progress("Training", before * batches + batch, self._rounds * batches)

        current = window(pieces, self._in_memory, done / rounds)
        loading = partial(report, 0) if before else self._progress
        inputs = self._loader.load(current + held_out, "recordings", loading)
        if not before:
            self.encoder.adapt((p.recording.group, inputs[p.first]) for p in current + held_out)
        random = np.random.default_rng([self.seed, before])
        noise = torch.Generator().manual_seed(int(random.integers(2**63)))
        drawn = draw(current, inputs, self.targets.emphasis, (batches, clips, length), random)
        losses, reading = [], time.perf_counter() - started
        for batch in range(batches):
            report(batch)
            asked = time.perf_counter()
            batch_inputs, wanted = next(drawn)
            reading += time.perf_counter() - asked
            share = (done + (batch + 0.5) / batches) / rounds
            rise_and_fall = min(1, share / WARM_UP) * (1 + math.cos(math.pi * share)) / 2
            losses.append(self._learn(batch_inputs, wanted, pace * rise_and_fall, noise))

        judged = None
        if held_out:
            logits = self._answer(inputs, partial(report, batches))
            answers = self._left_out(logits)
            judged = answers.loss(answers.calibration)
        seconds, loss = time.perf_counter() - started, float(np.mean(losses))
        self.history.append(Round(before + 1, self._rounds, loss, judged, seconds, reading))
        if held_out and self.kept_round == len(self.history):
            self._best = {name: value.clone() for name, value in self.network.learned().items()}
            self._best_logits = logits
        self._save()
        self._on_round(tuple(self.history))

    def _learn(self, clips: Tensor, wanted: Tensor, pace: float, random: torch.Generator) -> float:
        """Learn from one batch, and return its loss."""
        encoder, device = self.encoder, self.network.device
        self.network.train()
        features = encoder(encoder.augment(clips.to(device), random))
        kept = uniform(random, features, len(features), 1, features.shape[2]) > 2 * DROPOUT - 1
        logits = self.network.head(features * kept / (1 - DROPOUT))
        logits = pool(logits) if self.targets.whole else logits
        loss = -(wanted.to(device) * (logits + self._offset).log_softmax(dim=2)).sum() / len(clips)
        self._optimiser.step(loss, pace)
        return loss.item()

    @torch.no_grad()
    def _answer(self, inputs: dict[int, NDArray], tick: Callable[[], None]) -> NDArray[np.float32]:
        """Return the logits at every step of the held-out pieces."""
        self.network.eval()
        answers = []
        for piece in self._held_out:
            tick()
            clip = torch.from_numpy(inputs[piece.first])[None].to(self.network.device)
            logits = self.network(clip)
            logits = pool(logits).expand_as(logits) if self.targets.whole else logits
            answers.append(logits[0].cpu().numpy())
        return np.concatenate(answers)

    def _left_out(self, logits: NDArray[np.float32]) -> LeftOutAnswers:
        """Put the logits of the held-out pieces in order, without the steps that do not count."""
        places = np.array([p.first + step for p in self._held_out for step in range(len(p))], int)
        counted = np.array([step.any() for p in self._held_out for step in p.targets], bool)
        order = np.argsort(places[counted])
        return LeftOutAnswers(self.targets, places[counted][order], logits[counted][order])

    def _save(self) -> None:
        groups = {
            "now": self.network.learned(),
            "best": self._best,
            "optimiser": self._optimiser.state(),
            "left out": {"logits": torch.from_numpy(self._best_logits)},
        }
        tensors = {
            f"{group}/{name}": value.cpu().contiguous()
            for group, values in groups.items()
            for name, value in values.items()
        }
        history = json.dumps([asdict(finished) for finished in self.history])
        with replacing(self._checkpoint, durable=False) as path:
            save_file(tensors, path, {"history": history})

    def _resume(self) -> None:
        """Go on from a checkpoint. One that is missing or damaged means starting afresh."""
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(self._checkpoint, "pt") as file:
                history = json.loads(file.metadata()["history"])
                for key in file.keys():  # noqa: SIM118 - not a dict
                    group, name = key.split("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (OSError, SafetensorError):
            return
        self.history = [Round(**finished) for finished in history]
        self.network.load_state_dict(groups["now"], strict=False)
        self._optimiser.restore(groups["optimiser"])
        self._best, self._best_logits = groups.get("best", {}), groups["left out"]["logits"].numpy()


def best_round(judged: Sequence[Round], planned: int) -> Round:
    """Return the round with the least held-out loss.

    The first third do not count: a network that has learned nothing is never confidently wrong,
    and can look the best on a few patients with noisy labels.
    """
    late = [each for each in judged if 3 * each.number > planned]
    return min(late, key=lambda each: each.held_out_loss or 0.0, default=judged[-1])


def has_stalled(judged: Sequence[Round], planned: int) -> bool:
    """Say whether a third of the planned rounds have passed with no improvement."""
    return bool(judged) and 3 * (len(judged) - best_round(judged, planned).number) > planned


def _plan(encoder: TrainedEncoder, settings: Settings, steps: int, in_memory: int) -> list[int]:
    """Return rounds, batches in a round, clips in a batch, and steps in a clip."""
    clips = encoder.batch_clips
    length = encoder.clip_steps * (3 if settings.loss == "recordings" else 1)
    needed = steps / (clips * length)
    in_a_pass = max(needed, min(encoder.pass_batches, encoder.most_repeats * needed))
    batches = max(2, round((settings.passes or encoder.passes) * in_a_pass))
    # In the shorter phase too, the window of pieces in memory moves by at most half its width.
    rounds = min(batches, max(ROUNDS, 6 * steps // in_memory + 1))
    return [rounds, -(-batches // rounds), clips, length]


def _key(encoder: TrainedEncoder, settings: Settings, pieces: Sequence[Piece]) -> str:
    """Name a checkpoint after all that decides the run."""
    described = json.dumps([__version__, encoder.options, asdict(settings)], sort_keys=True)
    digest = hashlib.blake2b(described.encode(), digest_size=16)
    for piece in pieces:
        digest.update(f"{piece.recording.checksum} {piece.start}".encode())
        digest.update(piece.targets.tobytes())
    return digest.hexdigest()
