"""A network trained on the label model's probabilities, which labels new recordings by itself.

Names that need torch are imported when first used, so that screens can read settings without it.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from dugong_core.end_model.settings import Example, Round, Settings

if TYPE_CHECKING:
    from dugong_core.end_model.model import EndModel
    from dugong_core.end_model.training import train

# Read once, when torch loads. By default its threads spin while they wait for each other, and
# training takes tens of times longer as soon as a browser wants one of the cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

__all__ = ["EndModel", "Example", "Round", "Settings", "train"]

_HOMES = {"EndModel": "model", "train": "training"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
