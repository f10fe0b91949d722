"""Sources that look at more than one frame."""

import numpy as np
from changes import pixel_change

from dugong_core import recording_source, span_source, window_source
from dugong_core.sources import signals, spans, text


@window_source(frames=6)
def lone_spike(window):
    """A cut is one large change. A flash is two, and a pan is many."""
    change = np.sort(pixel_change(window))
    return change[-1] > 3 * change[-2] + 2 if len(change) > 1 else None


@span_source
def does_not_come_back(recording):
    """After a cut the brightness stays changed. After a flash it returns."""
    brightness = signals.brightness(recording)
    for burst in spans.where(recording, pixel_change(recording) > 8):
        before, after = max(burst.start - 1, 0), min(burst.stop, len(recording) - 1)
        yield burst, abs(brightness[after] - brightness[before]) > 5


@recording_source
def edit_log(recording):
    """The log is missing for some clips, and wrong for a few."""
    return not text.mentions(recording.metadata["log"], "single take")
