"""The model card: what a model's file says of itself, for people."""

import re
from collections.abc import Mapping
from typing import Any

from dugong_core.end_model.network import Network
from dugong_core.version import __version__

TAKES = {"video": "video and cine loops", "sensor": "sensor traces", "note": "notes"}


def model_card(network: Network, described: Mapping[str, Any]) -> str:
    """Return Markdown, from the contents of model.json."""
    encoder, training = network.encoder, described["training"]
    classes = "\n".join(
        f"| {number} | {_as_text(name)} | {share:.1%} |"
        for number, (name, share) in enumerate(
            zip(described["classes"], training["shares"], strict=True)
        )
    )
    unit = "whole recording" if described["loss"] == "recordings" else "frame"
    grades = "".join(
        f" It rises to class {grade} where that or a higher one has {needed:g}."
        for grade, needed in enumerate(described["grade_thresholds"], 2)
    )
    parameters = sum(weights.numel() for weights in network.parameters())
    held_out = training["held_out_patients"]
    stopping = (
        f"{held_out} more patients were held out, and the best round on them was kept"
        if held_out
        else "there were too few patients to hold any out, so the last round was kept"
    )
    clock = (
        "A step is one token."
        if encoder.kind == "note"
        else f"There are {encoder.rate:g} steps a second, whatever the recording's own rate."
    )
    return f"""\
# Dugong end model

For {TAKES[encoder.kind]}. It gives each {unit} a probability for each class.
Made with Dugong {__version__}.

| number | class | share of the training labels |
| --- | --- | --- |
{classes}

## Use

    dugong predict MODEL PATH... --out DIR

Without Dugong, run `model.onnx` on one recording at a time. {clock}

- `inputs`: {encoder.describe()}
- `probabilities`: float32 of shape (1, steps, {len(described["classes"])}).

Dugong calls a finding where the probability of any is {described["threshold"]:g} or more.{grades}

`weights.safetensors` holds the same weights for torch, and `model.json` the preprocessing settings.

## Training

- Labels: probabilities from weak supervision, with expert labels where there were any.
- Data: {training["recordings"]} recordings ({training["steps"]:,} steps) of
  {training["patients"]} patients. A recording with no known patient counts as one.
- Early stopping: {stopping}
  (round {training["kept_round"]} of {len(described["history"])}).
- Network: a {encoder.name} encoder and a temporal head that sees {network.head.margin} steps
  either way, with {parameters:,} parameters in all.
- Seed: {training["seed"]}.

## Limits

- This card reports no accuracy. Measure it against expert labels of patients that training never
  saw, and again at each new site or on each new device.
- The model learns the mistakes and biases of the sources that labelled its data.
- It is for research, and is not a medical device.
- The file holds no recording's name, picture or text. Someone who has a recording's file can
  tell whether the model learned from it. Its weights were learned from patients, so share it as
  your rules for such data allow.
"""


def _as_text(name: str) -> str:
    return re.sub(r"([^\w\s])", r"\\\1", " ".join(name.split()))
