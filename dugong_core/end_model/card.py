"""The model card: what a model's file says of itself, for people."""

import re
from collections.abc import Mapping
from typing import Any

from dugong_core.end_model.network import Network
from dugong_core.end_model.report import choice_text, score_lines
from dugong_core.version import __version__

TAKES = {"video": "video and cine loops", "sensor": "sensor traces", "note": "notes"}
_CHECKED = (
    "`dugong predict` gives no answer where a recording is plainly unlike the training data.\n"
    "  A subtler difference passes unnoticed, and `model.onnx` answers everything."
)
_UNCHECKED = "It answers even where a recording is unlike the training data."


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
    kind = training.get("model", "network")
    scores = "\n".join(f"- {line}" for line in score_lines(training.get("left_out", {})))
    layers = (
        "a logistic regression on Dugong's features"
        if kind == "quick"
        else f"a {encoder.name} encoder and a temporal head"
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

## Scores on left-out patients

{scores}
{_how_scored(described) if training.get("left_out", {}).get("all_labels") else ""}
## Training

- Labels: probabilities from weak supervision, with expert labels where there were any.
- Data: {training["recordings"]} recordings ({training["steps"]:,} steps) of
  {training["patients"]} patients. A recording with no known patient counts as one.
- {choice_text(kind, training.get("trial", {}))}
- It is {layers}, with {parameters:,} parameters,
  and sees {network.head.margin} steps either way.
- Seed: {training["seed"]}.

## Limits

- Measure it against expert labels of patients that training never saw, and again at each new site
  or on each new device.
- {_CHECKED if described["usual"]["limits"] else _UNCHECKED}
- The model learns the mistakes and biases of the sources that labelled its data.
- It is for research, and is not a medical device.
- The file holds no recording's name, picture or text. Someone who has a recording's file can
  tell whether the model learned from it. It holds averages of the training data, which with one
  or two patients are those patients' own. Share it as your rules for such data allow.
"""


def _how_scored(described: Mapping[str, Any]) -> str:
    unit = "recordings" if described["loss"] == "recordings" else "frames"
    more = " With more than two classes, F1 is their mean." * (len(described["classes"]) > 2)
    return f"""
These count {unit} of dev patients, answered by a model that was trained without them. The model in
this file then learned from them too. They also served to choose it, to calibrate it and to set its
threshold, so the scores lean high. No test patient is among them.{more}
"""


def _as_text(name: str) -> str:
    return re.sub(r"([^\w\s])", r"\\\1", " ".join(name.split()))
