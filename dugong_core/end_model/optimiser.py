"""How a network's weights are moved: matrices by Muon (Jordan et al. 2024), the rest by AdamW.

Muon steps equally far along every direction of a matrix's gradient, and so learns in a third of
the batches. torch's own takes no convolutions, and works in 16 bits, which most CPUs do slowly.
"""

import torch
from torch import Tensor, nn

from dugong_core.end_model.network import Network

ADAM_RATE = 3e-3
MUON_RATE = 0.02
MOMENTUM = 0.9
WEIGHT_DECAY = 0.05
LINEAR, CUBIC, QUINTIC = 3.4445, -4.775, 2.0315


class Optimiser:
    """The optimiser moves the weights that training may change."""

    def __init__(self, network: Network) -> None:
        self._weights = [weights for weights in network.parameters() if weights.requires_grad]
        self._matrices = [
            layer.weight
            for layer in network.modules()
            if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d)
            and layer.weight.requires_grad
            and layer is not network.head.out
        ]
        others = [w for w in self._weights if not any(w is each for each in self._matrices)]
        self._adam = torch.optim.AdamW(others, weight_decay=WEIGHT_DECAY, fused=True)
        self._momenta = [torch.zeros_like(matrix) for matrix in self._matrices]

    def step(self, loss: Tensor, pace: float) -> None:
        """Lower the loss, at this share of the full learning rates."""
        for weights in self._weights:
            weights.grad = None
        loss.backward()
        nn.utils.clip_grad_norm_(self._weights, 1.0)
        self._adam.param_groups[0]["lr"] = ADAM_RATE * pace
        self._adam.step()
        with torch.no_grad():
            for matrix, momentum in zip(self._matrices, self._momenta, strict=True):
                assert matrix.grad is not None
                momentum.lerp_(matrix.grad, 1 - MOMENTUM)
                direction = _orthogonalised(matrix.grad.lerp(momentum, MOMENTUM).flatten(1))
                matrix.mul_(1 - ADAM_RATE * pace * WEIGHT_DECAY)
                matrix.sub_(direction.reshape(matrix.shape), alpha=MUON_RATE * pace)

    def state(self) -> dict[str, Tensor]:
        """Return all that the next steps depend on, for a checkpoint."""
        tensors = {f"momentum {index}": value for index, value in enumerate(self._momenta)}
        for index, state in self._adam.state_dict()["state"].items():
            tensors |= {f"{name} {index}": value for name, value in state.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        """Go on from what `state` returned."""
        adam: dict[int, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            name, index = key.split()
            if name == "momentum":
                self._momenta[int(index)].copy_(value)
            else:
                adam.setdefault(int(index), {})[name] = value
        self._adam.load_state_dict(self._adam.state_dict() | {"state": adam})


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1, by a few Newton-Schulz steps with Muon's polynomial."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=LINEAR)
    return matrix
