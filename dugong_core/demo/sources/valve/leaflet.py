"""A better try at seeing the leaflet: leave out colour, and compare each loop with itself.

It still errs where the probe drifts and the shut valve slides into the region.
"""

import numpy as np
from regions import BEHIND_VALVE

from dugong_core import frame_source, signal


@signal
def brightest_echo(frame):
    # Grey is bright in red, green and blue at once. Doppler colours are not.
    grey = BEHIND_VALVE.crop(frame.pixels).min(axis=2)
    return np.percentile(grey, 95)


@signal(whole_recording=True)
def leaflet_echo(recording):
    """How many times brighter than is usual for this loop, whatever its gain."""
    echo = brightest_echo(recording)
    return echo / max(np.median(echo), 1)


@frame_source
def leaflet_in_atrium(frame):
    """A leaflet shows behind the valve."""
    if leaflet_echo(frame) > 2.5:
        return True
    if leaflet_echo(frame) < 1.5:
        return False
    return None  # In between, abstain.
