"""In a freeze the legs tremble at 3 to 8 Hz. Walking is slower, at 0.5 to 3 Hz."""

from dugong_core import frame_source, signal, window_source
from dugong_core.sources import signals


@signal
def freeze_index(frame):
    return signals.band_power_ratio(frame, "vertical", band=(3, 8), reference=(0.5, 3), seconds=2)


@signal
def swing(frame):
    """How hard the leg swings, in thousandths of gravity."""
    return signals.peak_to_peak(frame, "forward", seconds=1)


@frame_source
def high_freeze_index(frame):
    """It also fires on a person who stands still: noise has a high index too."""
    return freeze_index(frame) > 2


@frame_source
def still_or_striding(frame):
    """A leg at rest, or in full swing, is not frozen."""
    return False if swing(frame) < 150 or swing(frame) > 900 else None


@window_source(seconds=2, claim="most")
def trembling(window):
    """The strongest rhythm is a fast one. Tapping a foot looks much the same."""
    rhythm = signals.dominant_frequency(window, "forward", seconds=2)
    return ((rhythm > 3) & (rhythm < 8) & (swing(window) > 150)).mean() > 0.5
