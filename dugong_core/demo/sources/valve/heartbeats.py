"""Span sources choose their own stretches. These read heartbeats off the ECG on the screen."""

from doppler import blue_in_atrium
from leaflet import leaflet_echo
from regions import NEWEST_ECG

from dugong_core import signal, span_source
from dugong_core.sources import spans


@signal
def ecg(frame):
    """The height of the green trace at its right-hand end, 0 to 1."""
    green_rows = (NEWEST_ECG.crop(frame.pixels)[..., 1] > 90).any(axis=1)
    return 1 - green_rows.argmax() / len(green_rows) if green_rows.any() else 0


def beats(recording):
    """From one R wave to the next."""
    return spans.cycles(recording, ecg(recording), min_seconds=0.45, prominence=0.35)


@span_source
def leaking_beat(recording):
    """A real leak lasts for much of systole, and not just a frame or two."""
    for beat in beats(recording):
        suspect = (leaflet_echo(beat) > 2) | (blue_in_atrium(beat) > 0.05)
        yield beat, suspect.mean() > 0.2


@span_source
def diastole(recording):
    """A source may only ever say no: the valve cannot leak while the ventricle fills."""
    for beat in beats(recording):
        yield beat[len(beat) // 2 :], False
