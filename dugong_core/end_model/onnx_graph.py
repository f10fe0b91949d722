"""A network as an ONNX graph, which runs without Dugong or torch."""

import copy
import io
import warnings

import torch
from torch import Tensor, nn

from dugong_core.end_model.network import Network, pool
from dugong_core.end_model.settings import Loss

OPSET = 17


class Portable(nn.Module):
    """This module turns inputs, as the model card describes them, into probabilities."""

    def __init__(self, network: Network, loss: Loss) -> None:
        super().__init__()
        self.network = network
        self.before, self.blank = network.encoder.portable()
        self.loss = loss

    def forward(self, inputs: Tensor) -> Tensor:
        logits = self.network(self.before(inputs))
        if self.loss == "recordings":
            logits = pool(logits).expand_as(logits)
        return logits.softmax(dim=2)


def onnx_graph(network: Network, loss: Loss) -> bytes:
    """Return a graph from `inputs`, (1, steps, ...), to `probabilities`, (1, steps, classes)."""
    portable = Portable(copy.deepcopy(network).cpu(), loss).eval()
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter is several times quicker, and records no paths of this computer.
        torch.onnx.export(
            portable,
            (portable.blank,),
            graph,  # type: ignore[arg-type]
            input_names=["inputs"],
            output_names=["probabilities"],
            dynamic_axes={"inputs": {1: "steps"}, "probabilities": {1: "steps"}},
            opset_version=OPSET,
            dynamo=False,
        )
    return graph.getvalue()
