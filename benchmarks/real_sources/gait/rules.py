"""Freezing of gait, from accelerometers (in mg) on the ankle, thigh and trunk.

The freeze index is the power of trembling (3 to 8 Hz) over that of walking (0.5 to 3 Hz). It means
nothing in a person at rest, where both are noise.
"""

import numpy as np

from dugong_core import frame_source, recording_source, signal, span_source, window_source
from dugong_core.sources import signals, spans

AT_REST = 200


@signal
def ankle_swing(frame):
    return signals.peak_to_peak(frame, "ankle_forward", seconds=1)


@signal
def ankle_index(frame):
    return signals.band_power_ratio(frame, "ankle_vertical")


@signal(whole_recording=True)
def trembling(recording):
    return (ankle_index(recording) > 2) & (ankle_swing(recording) > AT_REST)


@frame_source
def ankle_trembles(frame):
    return trembling(frame) > 0


@frame_source
def thigh_trembles(frame):
    if signals.peak_to_peak(frame, "thigh_forward", seconds=1) < AT_REST:
        return None  # At rest, or the sensor is dead.
    return signals.band_power_ratio(frame, "thigh_forward") > 2


@frame_source
def trunk_shakes(frame):
    if signals.peak_to_peak(frame, "trunk_vertical", seconds=1) < AT_REST / 2:
        return None
    return signals.band_power_ratio(frame, "trunk_vertical") > 4


@window_source(seconds=2)
def at_rest(window):
    return False if ankle_swing(window).max() < AT_REST else None


@window_source(seconds=3, claim="most")
def fast_rhythm(window):
    """The ankle's strongest rhythm is faster than steps are."""
    if np.median(ankle_swing(window)) < AT_REST:
        return None
    return 3 < np.median(signals.dominant_frequency(window, "ankle_forward")) < 8


@span_source(claim="most")
def strides_shrink(recording):
    """For 2 to 30 s the ankle keeps moving, with under half of this person's usual swing."""
    swing = ankle_swing(recording)
    if (swing > AT_REST).any():
        usual = np.percentile(swing[swing > AT_REST], 75)
        for stretch in spans.at_least(spans.where(recording, swing < usual / 2), 2):
            restless = (ankle_swing(stretch) > AT_REST).mean() > 0.8
            yield stretch, restless and stretch.duration < 30


@span_source
def steady_walking(recording):
    walking = (ankle_index(recording) < 1) & (ankle_swing(recording) > 1000)
    for bout in spans.at_least(spans.where(recording, walking), 5):
        yield bout, False


@recording_source
def ever_trembles_for_long(recording):
    return bool(spans.at_least(spans.where(recording, trembling(recording) > 0), 3))
