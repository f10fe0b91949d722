"""What users import to write sources and signals. `engine` loads, runs and caches their code."""

from dugong_core.sources.decorators import (
    frame_source,
    recording_source,
    signal,
    span_source,
    window_source,
)
from dugong_core.sources.region import Region
from dugong_core.sources.views import MissingInput

__all__ = [
    "MissingInput",
    "Region",
    "frame_source",
    "recording_source",
    "signal",
    "span_source",
    "window_source",
]
