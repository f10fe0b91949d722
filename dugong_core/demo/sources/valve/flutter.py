"""A window source sees a stretch of time. True means "somewhere in here", False "nowhere"."""

from regions import BEHIND_VALVE

from dugong_core import signal, window_source
from dugong_core.sources import signals


@signal
def atrium_motion(frame):
    return signals.motion(frame, BEHIND_VALVE)


@window_source(seconds=1)
def flutter(window):
    """Something whips about behind the valve."""
    if window.metadata["mode"] != "grey scale":  # Doppler colours flicker all the time.
        return None
    return atrium_motion(window).max() > 12  # On a window, a signal is an array.
