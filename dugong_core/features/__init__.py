"""Features are measured along each recording once, with no labels."""

from dugong_core.features.blocks import Block, line_up
from dugong_core.features.plain import measure

__all__ = ["Block", "line_up", "measure"]
