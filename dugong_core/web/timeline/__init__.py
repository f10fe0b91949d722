"""A player above a timeline of lanes, for any screen."""

from dugong_core.web.timeline.lanes import (
    Lane,
    expert_lane,
    model_lanes,
    signal_lane,
    source_lanes,
)
from dugong_core.web.timeline.scene import scene, viewer

__all__ = ["Lane", "expert_lane", "model_lanes", "scene", "signal_lane", "source_lanes", "viewer"]
