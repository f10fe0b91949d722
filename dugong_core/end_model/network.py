"""An encoder with a temporal head."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from dugong_core.end_model.encoders import FEATURES, Encoder, QuickEncoder, TrainedEncoder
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


class LinearHead(nn.Module):
    """This head is a logistic regression on the means of the features in windows around a step.

    Attributes:
        margin: As in `Head`.
    """

    def __init__(self, windows: Sequence[tuple[int, int]], width: int, classes: int) -> None:
        super().__init__()
        self.windows = windows
        self.margin = max(max(-start, stop - 1) for start, stop in windows)
        self.out = nn.Linear(len(windows) * width, classes)

    def forward(self, features: Tensor) -> Tensor:
        return self.out(self.context(features))

    def context(self, features: Tensor) -> Tensor:
        """Return the windows' means side by side. One beyond an end takes the step at that end."""
        steps = torch.arange(features.shape[1], device=features.device)
        totals, means = F.pad(features.cumsum(dim=1), (0, 0, 1, 0)), []
        for start, stop in self.windows:
            first = torch.minimum((steps + start).clamp(min=0), steps[-1])
            last = torch.minimum(torch.maximum(steps + stop - 1, first), steps[-1])
            total = totals.index_select(1, last + 1) - totals.index_select(1, first)
            means.append(total / (last + 1 - first)[:, None])
        return torch.cat(means, dim=2)


class Network(nn.Module):
    """A network is an encoder and the head that suits it. The quick model is a shallow one."""

    head: Head | LinearHead

    def __init__(self, encoder: Encoder, classes: int) -> None:
        super().__init__()
        self.encoder = encoder
        if isinstance(encoder, QuickEncoder):
            self.head = LinearHead(encoder.windows, encoder.width, classes)
        else:
            assert isinstance(encoder, TrainedEncoder)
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

    @torch.no_grad()
    def calibrate(self, scale: float, shifts: NDArray) -> None:
        """Scale and shift the logits for good, so that the weights alone give the final answer."""
        self.head.out.weight.mul_(scale)
        self.head.out.bias.mul_(scale).add_(torch.from_numpy(shifts).to(self.head.out.bias))


def pool(logits: Tensor) -> Tensor:
    """Pool (clips, steps, classes) into one answer for each whole recording, (clips, 1, classes).

    The odds of each class are averaged, so a few clear steps outweigh many empty ones.
    """
    odds = logits - logits[..., :1]
    peak = odds.amax(dim=1, keepdim=True)
    return peak + (odds - peak).exp().mean(dim=1, keepdim=True).log()


def sliding(
    layer: Callable[[Tensor], Tensor], chunks: Iterable[Tensor], margin: int, fewest: int
) -> Iterator[Tensor]:
    """Apply a layer to steps as they arrive, with the result that it gives on all of them at once.

    Args:
        margin: Steps on either side that the layer's answer depends on.
        fewest: New steps to gather before applying it.
    """
    held: list[Tensor] = []
    answered = 0
    for chunk in chunks:
        # Steps are answered only once more have come, so that a short recording takes one call.
        if sum(map(len, held)) - answered - margin >= fewest:
            steps = torch.cat(held)
            ready = len(steps) - margin
            yield layer(steps[None])[0, answered:ready]
            answered = min(ready, margin)
            held = [steps[ready - answered :]]
        held.append(chunk)
    yield layer(torch.cat(held)[None])[0, answered:]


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
