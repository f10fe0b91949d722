"""The simplest kind of source: one measurement and one threshold, on every frame.

Watch it on the timeline. It is fooled by a high gain and by colour Doppler, which are bright too.
It can stay all the same: Dugong learns how far to trust it from the other sources.
"""

from regions import BEHIND_VALVE

from dugong_core import frame_source, signal
from dugong_core.sources import signals


@signal
def atrium_brightness(frame):
    return signals.brightness(frame, BEHIND_VALVE)  # 0 is black, 255 is white


@frame_source
def bright_atrium(frame):
    """Blood is dark, so something bright behind the valve may be a leaflet."""
    return atrium_brightness(frame) > 35  # True votes "leak", False votes "normal"
