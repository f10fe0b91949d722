"""Label video, sensor traces and notes with rough rules instead of by eye.

Names are imported when first used, so that workers and commands load only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dugong_core.version import __version__

if TYPE_CHECKING:
    from dugong_core.data import ExpertLabels, Prior, Votes
    from dugong_core.errors import DugongError
    from dugong_core.model import LabelModel
    from dugong_core.project import Project
    from dugong_core.sources import (
        frame_source,
        recording_source,
        signal,
        span_source,
        window_source,
    )
    from dugong_core.sources.answers import anything_but, at_least, at_most, less_than

__all__ = [
    "DugongError",
    "ExpertLabels",
    "LabelModel",
    "Prior",
    "Project",
    "Votes",
    "__version__",
    "anything_but",
    "at_least",
    "at_most",
    "frame_source",
    "less_than",
    "recording_source",
    "signal",
    "span_source",
    "window_source",
]

_HOMES = {
    "DugongError": "errors",
    "ExpertLabels": "data",
    "LabelModel": "model",
    "Prior": "data",
    "Project": "project",
    "Votes": "data",
    "anything_but": "sources.answers",
    "at_least": "sources.answers",
    "at_most": "sources.answers",
    "frame_source": "sources",
    "less_than": "sources.answers",
    "recording_source": "sources",
    "signal": "sources",
    "span_source": "sources",
    "window_source": "sources",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
