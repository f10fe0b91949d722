"""The training loop's state, and its checkpoints."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from dugong_core.end_model.encoders.base import uniform
from dugong_core.end_model.network import Network, pool
from dugong_core.end_model.pieces import Piece
from dugong_core.end_model.settings import Loss, Round
from dugong_core.files import replacing

LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
WARM_UP = 0.05
DROPOUT = 0.2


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
