"""A source that knows when it cannot tell: half the loops have no colour Doppler.

It also fires, for a frame or two, on the puff of blood that a healthy valve sends back as it shuts.
"""

from regions import LEFT_ATRIUM

from dugong_core import frame_source, signal
from dugong_core.sources import signals


@signal
def blue_in_atrium(frame):
    return signals.colour_share(frame, LEFT_ATRIUM, colour="blue")


@frame_source
def blue_jet(frame):
    """Blue is blood that runs away from the probe: backwards, into the atrium."""
    if frame.metadata["mode"] != "colour Doppler":  # A column of reports.csv.
        return None
    return blue_in_atrium(frame) > 0.05
