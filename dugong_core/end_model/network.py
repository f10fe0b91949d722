"""An encoder with a temporal head."""

import math

import torch
from torch import Tensor, nn

from dugong_core.end_model.encoders import FEATURES, Encoder
from dugong_core.errors import DugongError


class Head(nn.Module):
    """The head convolves over time, from (clips, steps, FEATURES) to (clips, steps, classes)
    logits.

    Attributes:
        margin: Steps on either side that a step's answer depends on.
    """

    def __init__(self, dilations: tuple[int, ...], classes: int) -> None:
        super().__init__()
        self.margin = sum(dilations)
        self.layers = nn.ModuleList(
            nn.Conv1d(FEATURES, FEATURES, 3, padding=d, dilation=d, padding_mode="replicate")
            for d in dilations
        )
        self.out = nn.Linear(FEATURES, classes)

    def forward(self, features: Tensor) -> Tensor:
        hidden = features.transpose(1, 2)
        for layer in self.layers:
            hidden = hidden + layer(hidden.relu())
        return self.out(hidden.transpose(1, 2).relu())


class Network(nn.Module):
    def __init__(self, encoder: Encoder, classes: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = Head(encoder.dilations, classes)

    def forward(self, clips: Tensor) -> Tensor:
        return self.head(self.encoder(clips))

    @property
    def device(self) -> torch.device:
        return self.head.out.weight.device

    def learned(self) -> dict[str, Tensor]:
        """Return the part of the state that training changes: all but a pretrained backbone."""
        state = self.state_dict()
        return {name: state[name] for name in state if not name.startswith("encoder.backbone.")}

    @torch.no_grad()
    def initialise(self, shares: Tensor, random: torch.Generator) -> None:
        """Start by answering each class's share, with weights that depend on `random` alone."""
        for name, weights in self.named_parameters():
            if weights.requires_grad and name.endswith("weight") and weights.ndim > 1:
                bound = 1 / math.sqrt(weights[0].numel())
                weights.uniform_(-bound, bound, generator=random)
            elif weights.requires_grad and name.endswith("bias"):
                weights.zero_()
        self.head.out.bias.copy_(shares.log())


def pool(logits: Tensor) -> Tensor:
    """Pool (clips, steps, classes) into one answer for each whole recording, (clips, 1, classes).

    The odds of each class are averaged, so a few clear steps outweigh many empty ones.
    """
    odds = logits - logits[..., :1]
    peak = odds.amax(dim=1, keepdim=True)
    return peak + (odds - peak).exp().mean(dim=1, keepdim=True).log()


def choose_device(name: str | None) -> torch.device:
    """Return the named device, or else a GPU where there is one."""
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
        return probe.device
    except (RuntimeError, AssertionError):
        raise DugongError(f"This computer has no device {name!r}. Try 'cpu'.") from None
