"""Three ways to see that a frame differs from the one before. Each is fooled by something else."""

import numpy as np

from dugong_core import frame_source, signal
from dugong_core.sources import signals


@signal
def pixel_change(frame):
    return signals.motion(frame)


@signal
def colour_change(frame):
    return signals.histogram_change(frame)


@signal
def layout_change(frame):
    """0 where the same things are in the same places, however the light has changed."""
    if frame.previous is None:
        return 0
    now, before = frame.gray[::4, ::4].ravel(), frame.previous.gray[::4, ::4].ravel()
    return 1 - np.corrcoef(now, before)[0, 1]


@frame_source
def pixels_jump(frame):
    """Fooled by fast pans and by flashes."""
    return pixel_change(frame) > 15


@frame_source
def colours_jump(frame):
    """Fooled by flashes, and blind to a cut within one scene."""
    return colour_change(frame) > 0.3


@frame_source
def layout_jumps(frame):
    """Fooled by whatever passes the lens."""
    return layout_change(frame) > 0.15
