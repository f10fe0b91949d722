"""A network as an ONNX graph, which runs without Dugong or torch."""

import copy
import logging
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from dugong_core.end_model.network import Network, pool
from dugong_core.end_model.settings import Loss

OPSET = 18
_TRACES = ("metadata_props", "doc_string")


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
    """Return a graph from `inputs`, (1, steps, ...), to `probabilities`, (1, steps, classes).

    While it traces, torch changes how every module is called, so run no network on another thread.
    """
    portable = Portable(copy.deepcopy(network).cpu(), loss).eval()
    # The exporter would otherwise warn of each operator of torchvision, which no network uses.
    logging.getLogger("torch.onnx._internal.exporter._registration").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            portable,
            (portable.blank.contiguous(),),
            input_names=["inputs"],
            output_names=["probabilities"],
            dynamic_shapes=({1: "steps"},),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    _remove_traces(graph)
    return graph.SerializeToString()


def _remove_traces(message: Any) -> None:
    """Clear the exporter's notes at every depth. They hold stack traces, with paths and code."""
    for field, value in message.ListFields():
        if field.name in _TRACES:
            message.ClearField(field.name)
        elif field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                _remove_traces(inner)
