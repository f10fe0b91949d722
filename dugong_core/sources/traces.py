"""Measurements of a sensor's readings, for many frames at once."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings.formats import traces
from dugong_core.recordings.long_arrays import KnownRows, piece_rows
from dugong_core.sources.views import SessionInputs

Numbers = NDArray[np.float64]

_SAMPLES_AT_ONCE = 500_000


def in_gap(inputs: SessionInputs) -> NDArray[np.bool_]:
    return traces.in_gap(inputs.samples(), inputs.duration)


def around_frames(
    inputs: SessionInputs,
    channel: str | int | None,
    seconds: float,
    measure: Callable[[Any], Numbers],
    prepare: Callable[[Numbers], Numbers] = np.asarray,
    reach: float = 0.0,
) -> Numbers:
    """Apply `measure` to (frames, samples): the `seconds` centred on each frame.

    Near an end of the recording or a gap, the stretch moves inwards. A frame in a gap gets NaN.
    `prepare` is first applied to the readings. It may look `reach` seconds to either side.
    """
    if not seconds > 0:
        raise DugongError("A sensor signal's `seconds` must be above 0.")
    samples, values = inputs.samples(), inputs.channel(channel)
    first, last = samples.bounds[:-1], samples.bounds[1:]
    result = np.full(len(first), np.nan)
    frames = np.flatnonzero(~in_gap(inputs))
    if not len(frames):
        return result
    length = min(max(2, round(seconds * samples.rate)), len(values))
    breaks = traces.steps_over(samples.times, max(seconds, 2 / samples.rate))[0] + 1
    stretches = np.concatenate([[0], breaks, [len(values)]])
    stretch = np.searchsorted(breaks, first[frames], side="right")
    centred = (first[frames] + last[frames] - length) // 2
    starts = np.clip(centred, stretches[stretch], stretches[stretch + 1] - length).clip(0)
    margin = 2 + math.ceil(min(reach * samples.rate, len(values))) if reach > 0 else 0
    piece, step = piece_rows(values.shape), max(1, _SAMPLES_AT_ONCE // length)
    known = KnownRows(lambda low, high: _magnitude(values[low:high]), len(values), piece)
    groups = np.flatnonzero(np.diff(starts // max(piece, length + margin), prepend=-1, append=-1))
    for group in (slice(*edges) for edges in pairwise(groups)):
        own, places = starts[group], frames[group]
        low, high = max(own.min() - margin, 0), min(own.max() + length + margin, len(values))
        rows, readings = known.around(low, high)
        if not len(rows):
            break
        if len(rows) != high - low or rows[0] != low or rows[-1] != high - 1:
            readings = np.interp(np.arange(low, high), rows, readings)
        windows = sliding_window_view(prepare(readings), length)
        for at in range(0, len(own), step):
            result[places[at : at + step]] = measure(windows[own[at : at + step] - low])
    return result


def peak_heights(readings: Numbers, rate: float, width: float, direction: str) -> Numbers:
    """Return how far each reading stands out, as part of a peak of at most `width` seconds.

    >>> peak_heights(np.array([0.0, 0, 3, 0, 0, 2, 2, 2, 2]), 1, 1, "up").tolist()
    [0.0, 0.0, 3.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    """
    from scipy.ndimage import white_tophat

    if not 0 < width < math.inf:
        raise DugongError("A peak's `width` is in seconds, and must be above 0.")
    signs = {"up": (1,), "down": (-1,)}.get(direction, (1, -1))
    size = min(math.ceil(width * rate) + 1, len(readings)) | 1
    return np.max([white_tophat(sign * readings, size) for sign in signs], axis=0)


def spectrum(rows: Numbers, rate: float) -> tuple[NDArray[Any], Numbers]:
    """Return frequencies in hertz, and each row's power at them, centred and Hann-tapered."""
    length = rows.shape[1]
    tapered = (rows - rows.mean(axis=1, keepdims=True)) * np.hanning(length + 2)[1:-1]
    transform = np.fft.rfft(tapered)
    return np.fft.rfftfreq(length, 1 / rate), transform.real**2 + transform.imag**2


def band_power(hertz: Numbers, power: Numbers, band: tuple[float, float]) -> Numbers:
    inside = (band[0] <= hertz) & (hertz < band[1])
    if not inside.any() and len(hertz) > 2:
        raise DugongError(
            f"Nothing can be measured from {band[0]:g} to {band[1]:g} Hz: frequencies here go up "
            f"to {hertz[-1]:.3g} Hz in steps of {hertz[1]:.2g}. Widen the band, or raise `seconds`."
        )
    return power[:, inside].sum(axis=1)


def one_channel(values: NDArray[np.float32]) -> Numbers:
    """Reduce several channels to their magnitude, and bridge empty cells by a straight line."""
    readings = _magnitude(values)
    empty = np.isnan(readings)
    if empty.any() and not empty.all():
        readings[empty] = np.interp(np.flatnonzero(empty), np.flatnonzero(~empty), readings[~empty])
    return readings


def _magnitude(values: NDArray[np.float32]) -> Numbers:
    readings = values.astype(np.float64, order="F")
    if readings.ndim == 1:
        return readings
    return readings[:, 0] if readings.shape[1] == 1 else np.linalg.norm(readings, axis=1)
