"""Sentences on which model was chosen and how well it did, for the card and the command line."""

from collections.abc import Mapping
from typing import Any

from dugong_core.wording import count

MODEL_NAMES = {"quick": "the quick model", "network": "the network"}
_MEASURES = {
    "f1": "F1",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "precision": "precision",
}
_AGAINST = {
    "all_labels": "Against the labels that it learns from, which may be wrong themselves",
    "expert_labels": "Against the expert labels alone",
}


def choice_text(kind: str, trial: Mapping[str, Any]) -> str:
    """Say which kind of model this is and, if both were tried, why.

    >>> choice_text("quick", {"losses": {"quick": 0.25, "network": 0.31}})
    'Chose the quick model, whose error on left-out data was 0.25 against 0.31 for the network.'
    >>> choice_text("quick", {"losses": {"quick": 0.25, "network": 0.24}})[-49:]
    '0.24 for the network, which is too close to call.'
    """
    if not trial:
        return f"This is {MODEL_NAMES[kind]}."
    losses, (other,) = trial["losses"], MODEL_NAMES.keys() - {kind}
    close = ", which is too close to call" * (losses[kind] >= losses[other])
    return (
        f"Chose {MODEL_NAMES[kind]}, whose error on left-out data was {losses[kind]:.3g} "
        f"against {losses[other]:.3g} for {MODEL_NAMES[other]}{close}."
    )


def score_lines(left_out: Mapping[str, Any]) -> list[str]:
    """Give a summary's scores on left-out patients, each with what it was scored against."""
    lines = []
    for labels, against in _AGAINST.items():
        if scores := left_out.get(labels):
            known = (name for name in _MEASURES if scores[name] is not None)
            measures = ", ".join(f"{_MEASURES[name]} {scores[name]:.0%}" for name in known)
            whom = (
                count(scores["patients"], "left-out patient")
                if left_out["unit"] == "patients"
                else "left-out stretches of the only patient"
            )
            lines.append(f"{against}, on {whom}: {measures}.")
    return lines or ["It has no scores on left-out patients."]
