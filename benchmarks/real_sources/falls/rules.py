"""A fall, and the time on the floor after it."""

import numpy as np
from body import LEAST_MOVEMENT, body_shape, descent, head_level, movement

from dugong_core import frame_source, recording_source, signal, span_source, window_source
from dugong_core.sources import Region, signals, spans

FLOOR = Region(0, 0.75, 1, 1)


@signal(whole_recording=True)
def floor_darkening(recording):
    floor = signals.brightness(recording, FLOOR)
    return 1 - floor / np.median(floor[:10])


@frame_source
def head_is_low(frame):
    if head_level(frame) > 0.55:
        return True
    return False if head_level(frame) < 0.4 else None


@frame_source
def lying(frame):
    """Wider than tall."""
    if body_shape(frame) > 1.5:
        return True
    return False if body_shape(frame) < 0.8 else None


@frame_source
def floor_is_covered(frame):
    """A body on the floor hides more of it than feet do."""
    return floor_darkening(frame) > 0.04


@window_source(seconds=1)
def dropping_or_rising(window):
    if (descent(window) > 0.3).any():
        return True
    return False if (descent(window) < -0.15).mean() > 0.5 else None


@span_source(claim="most")
def down_and_not_up_again(recording):
    """From half a second before a drop is seen, until the head comes back up."""
    level, down = head_level(recording), np.zeros(len(recording), bool)
    for drop in spans.where(recording, descent(recording) > 0.25):
        risen = np.flatnonzero(level[drop.start :] < level[drop.start] - 0.1)
        start = np.searchsorted(recording.times, drop.start_time - 0.5)
        down[start : drop.start + risen[0] if len(risen) else None] = True
    for stretch in spans.where(recording, down):
        yield stretch, True
    for stretch in spans.where(recording, ~down):
        yield stretch, False


@span_source(claim="most")
def motionless_after_commotion(recording):
    for rest in spans.at_least(spans.where(recording, movement(recording) < LEAST_MOVEMENT), 1):
        before = movement(recording)[: rest.start][-round(2 * recording.frame_rate) :]
        yield rest, before.max(initial=0) > 0.04


@recording_source
def ends_lower_than_it_was(recording):
    level = head_level(recording)
    return level[-1] - np.nanmin(level) > 0.35 if np.isfinite(level[-1]) else False
