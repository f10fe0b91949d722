"""Sources and signals: what users write, and the runner that turns it into cached votes.

decorators, views, region, signals, spans, text, cells    what users' code sees
code/      loads their files and works out each function's cache key (in workers)
running/   runs their functions over one recording (in workers)
cache/     stores the results and says which are still right
runner     ties these together for a project
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dugong_core.sources.decorators import (
    frame_source,
    recording_source,
    signal,
    span_source,
    window_source,
)
from dugong_core.sources.region import Region
from dugong_core.sources.running.inputs import MissingInput

if TYPE_CHECKING:
    from dugong_core.sources.reports import (
        Definitions,
        Draft,
        Failure,
        RunState,
        SignalInfo,
        SourceInfo,
    )
    from dugong_core.sources.runner import Runner

__all__ = [
    "Definitions",
    "Draft",
    "Failure",
    "MissingInput",
    "Region",
    "RunState",
    "Runner",
    "SignalInfo",
    "SourceInfo",
    "frame_source",
    "recording_source",
    "signal",
    "span_source",
    "window_source",
]


def __getattr__(name: str) -> Any:
    """Workers import this package, and have no use for the runner."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'runner' if name == 'Runner' else 'reports'}"), name)
