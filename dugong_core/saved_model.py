"""A fitted `LabelModel` as JSON, and the migration of what earlier versions saved."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from dugong_core.data import Prior
from dugong_core.errors import DugongError
from dugong_core.label_model.parameters import Parameters
from dugong_core.label_model.report import DependentPair, SourceEstimate
from dugong_core.learner import Doubt, Learner, RecordingJudge
from dugong_core.notices import Notice

_FORMAT = 2
_SETTINGS = ("dependencies", "estimator", "share_parameters", "ordered", "whole")
_FITTED_PRIORS = ("prior_", "votes_prior_")
_LISTS = {"sources_": SourceEstimate, "dependencies_": DependentPair, "notices_": Notice}


def to_json(model: Any) -> str:
    """Return a fitted `LabelModel`'s settings and all that it learned."""
    document = {
        "format": _FORMAT,
        "settings": {name: getattr(model, name) for name in _SETTINGS},
        **{name: getattr(model, name) for name in ("prior", *_FITTED_PRIORS)},
        **{name: [asdict(item) for item in getattr(model, name)] for name in _LISTS},
        "parameters": model.parameters_.to_dict(),
        "doubt": asdict(model.doubt_),
        "learner": asdict(model.learner_),
        "threshold": model.threshold_,
        "grade_thresholds": model.grade_thresholds_,
    }
    return json.dumps(document, default=_plain, allow_nan=False)


def from_json(text: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a saved model's arguments, and its fitted attributes by name.

    Format 1 had no learner and cut at one half. It has no `doubt_` to return either.
    """
    document = json.loads(text)
    if document["format"] == 1:
        _migrate_format_1(document["parameters"])
        fitted: dict[str, Any] = {"learner_": Learner(RecordingJudge()), "threshold_": 0.5}
    elif document["format"] == _FORMAT:
        fitted = {
            "doubt_": Doubt.from_dict(document["doubt"]),
            "learner_": Learner.from_dict(document["learner"]),
            "threshold_": float(document["threshold"]),
        }
    else:
        raise DugongError("another version of Dugong saved it")
    fitted["grade_thresholds_"] = tuple(map(float, document.get("grade_thresholds", ())))
    fitted["parameters_"] = Parameters.from_dict(document["parameters"])
    for name in _FITTED_PRIORS:
        fitted[name] = Prior.from_dict(document[name])
    for name, kind in _LISTS.items():
        fitted[name] = tuple(kind(**_with_tuples(item)) for item in document[name])
    return {"prior": Prior.from_dict(document["prior"]), **document["settings"]}, fitted


def _plain(value: Prior | np.ndarray | np.generic) -> Any:
    """Return what `json` can write for a prior or an array."""
    if not isinstance(value, Prior):
        return value.tolist()
    # JSON has no infinity, and a prior reads the word.
    return json.loads(json.dumps(value.to_dict()), parse_constant=lambda _: "inf")


def _with_tuples(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}


def _migrate_format_1(saved: dict[str, Any]) -> None:
    """Rename and add parameters, and fold into the prior the `echo` that shortened episodes."""
    saved["trust_votes"], saved["majority_weight"] = saved.pop("literal"), saved.pop("ballot")
    plain = [0] * len(saved["names"])
    saved.update(graded=plain, states_doubt=plain, slope=plain)
    saved["repeats_errors"] = any(saved["majority_weight"])
    echo, prior = saved.pop("echo"), Prior.from_dict(saved["prior"])
    if echo == 1 or prior.patterns is not None:
        return
    classes, rate = saved["classes"], saved["rate"]
    half_chance = 0.5 / (1 - prior.shares(classes))
    frames = (prior.episodes(classes, rate) - half_chance) / echo + half_chance
    frames = np.maximum(frames, prior.shortest(classes, rate))
    frames = frames[1] if np.isnan(frames[0]) else frames
    saved["prior"]["episode_frames"] = frames
    if prior.episode_seconds is not None and rate is not None:
        saved["prior"].update(episode_frames=None, episode_seconds=frames / rate)
