"""A fitted model as JSON."""

import json
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from dugong_core.errors import DugongError
from dugong_core.label_model.parameters import Parameters
from dugong_core.label_model.prior import Prior
from dugong_core.label_model.report import Dependency, Notice, SourceEstimate

if TYPE_CHECKING:
    from dugong_core.label_model.model import LabelModel

_FORMAT = 2
_LISTS = {"sources_": SourceEstimate, "dependencies_": Dependency, "notices_": Notice}


def to_json(model: "LabelModel") -> str:
    """Write the settings and all that was learned. It holds no votes."""
    learned = model.parameters_
    document = {
        "format": _FORMAT,
        "settings": {
            "dependencies": model.dependencies,
            "estimator": model.estimator,
            "share_parameters": model.share_parameters,
        },
        **{name: getattr(model, name) for name in ("prior", "prior_", "votes_prior_")},
        **{name: [asdict(item) for item in getattr(model, name)] for name in _LISTS},
        "parameters": {field.name: getattr(learned, field.name) for field in fields(learned)},
    }
    return json.dumps(document, default=_plain, allow_nan=False)


def from_json(cls: "type[LabelModel]", text: str) -> "LabelModel":
    """Undo `to_json`."""
    try:
        document = json.loads(text)
        if document["format"] not in (1, _FORMAT):
            raise DugongError("another version of Dugong saved it")
        if document["format"] == 1:
            _fold_in_echo(document["parameters"])
        model = cls(Prior.from_dict(document["prior"]), **document["settings"])
        model.parameters_ = _parameters(document["parameters"])
        for name in ("prior_", "votes_prior_"):
            setattr(model, name, Prior.from_dict(document[name]))
        for name, kind in _LISTS.items():
            setattr(model, name, tuple(kind(**_with_tuples(item)) for item in document[name]))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DugongError(
            f"This is not a saved label model ({error}). Fit the model and save it again."
        ) from error
    return model


def _plain(value: Prior | np.ndarray | np.generic) -> Any:
    if not isinstance(value, Prior):
        return value.tolist()
    # JSON has no infinity, and a prior reads the word.
    return json.loads(json.dumps(value.to_dict()), parse_constant=lambda _: "inf")


def _with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}


def _parameters(saved: dict[str, Any]) -> Parameters:
    sources, classes, positions = len(saved["names"]), saved["classes"], len(saved["accuracy"])
    shapes = {
        "accuracy": (positions, sources, classes, classes + 1),
        "log_ratio": (positions, sources, classes - 1, classes + 1),
        "weight": (sources,),
        "ballot": (sources,),
        "length": (sources,),
    }
    arrays = {name: np.array(saved[name], float).reshape(shape) for name, shape in shapes.items()}
    plausible = 0 < saved["susceptible"] <= 1 and (arrays["length"] >= 1).all()
    if not (plausible and all(np.isfinite(array).all() for array in arrays.values())):
        raise DugongError("it holds a number that no fit can give")
    absent = np.array(saved["absent_if_silent"], bool).reshape(sources)
    rebuilt: dict[str, Any] = {
        "prior": Prior.from_dict(saved["prior"]),
        "absent_if_silent": absent,
        **arrays,
    }
    return Parameters(**{**_with_tuples(saved), **rebuilt})


def _fold_in_echo(saved: dict[str, Any]) -> None:
    """Migrate format 1, whose `echo` shortened the prior's episodes whenever it was compiled."""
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
