"""B-lines: bright rays that run from the pleura to the bottom of the picture without fading."""

import cv2
import numpy as np

from dugong_core import frame_source, recording_source, signal, window_source
from dugong_core.sources import Region, signals, text

NEAR_FIELD = Region(0.3, 0.1, 0.7, 0.4)
UNDER_PLEURA = Region(0.28, 0.35, 0.72, 0.75)
FAR_FIELD = Region(0.22, 0.6, 0.78, 0.88)


def shrink(frame, region, size):
    return cv2.resize(region.crop(frame.gray), size, interpolation=cv2.INTER_AREA).astype(float)


@signal
def far_over_near(frame):
    return signals.brightness(frame, FAR_FIELD) / (signals.brightness(frame, NEAR_FIELD) + 1)


@signal
def ray_strength(frame):
    """How far the brightest column of the far field stands out from its neighbours."""
    columns = shrink(frame, FAR_FIELD, (36, 1))
    return (columns - cv2.blur(columns, (13, 1))).max() / (columns.mean() + 10)


@signal
def layering(frame):
    """Above 1 where the picture changes more with depth than from side to side."""
    lung = shrink(frame, UNDER_PLEURA, (28, 26))
    return np.abs(np.diff(lung, axis=0)).mean() / (np.abs(np.diff(lung, axis=1)).mean() + 0.01)


@frame_source
def does_not_fade(frame):
    if far_over_near(frame) > 0.6:
        return True
    return False if far_over_near(frame) < 0.3 else None


@frame_source
def bright_ray(frame):
    return ray_strength(frame) > 0.13


@frame_source
def horizontal_lines(frame):
    """B-lines erase A-lines, so a layered picture speaks against them."""
    return False if layering(frame) > 1.5 else None


@window_source(seconds=2)
def ray_comes_and_goes(window):
    """B-lines swing with breathing."""
    return np.ptp(ray_strength(window)) > 0.08


@recording_source
def report_says(recording):
    report = recording.metadata["report"]
    if text.mentions(report, "normal"):
        return False
    return text.mentions(report, "b-line", "white lung", "comet tail")
