"""Tools that reshape and combine signals. Each takes and returns one number for every frame.

They work on cached numbers, and so decode nothing. A frame that is NaN stays NaN, and is left out
of its neighbours' results.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from dugong_core.data.layout import marked_spans
from dugong_core.errors import DugongError
from dugong_core.sources.views import Window

Numbers = NDArray[np.float64]

_ROUNDING = 1e-6
_FEWEST_TO_REPEAT = 6
_STARTS_A_WINDOW = 8
_NUMBERS_AT_ONCE = 500_000


def smoothed(recording: Window, values: ArrayLike, seconds: float = 1) -> Numbers:
    """The mean over the seconds around each frame."""
    curve, times = _curve(recording, values, "smoothed", seconds), recording.times
    start = np.searchsorted(times, times - seconds / 2 - _ROUNDING)
    stop = np.searchsorted(times, times + seconds / 2 + _ROUNDING)
    known = ~np.isnan(curve)
    sums, counts = (np.append(0, np.cumsum(each)) for each in (np.nan_to_num(curve), known))
    means = (sums[stop] - sums[start]) / np.maximum(counts[stop] - counts[start], 1)
    return np.where(known, means, np.nan)


def highest(recording: Window, values: ArrayLike, seconds: float = 1) -> Numbers:
    """The highest value in the seconds around each frame."""
    from scipy.ndimage import maximum_filter1d

    curve = _curve(recording, values, "highest", seconds)
    blank = np.isnan(curve)
    peaks = maximum_filter1d(np.where(blank, -np.inf, curve), _frames_in(recording, seconds) | 1)
    return np.where(blank, np.nan, peaks)


def lowest(recording: Window, values: ArrayLike, seconds: float = 1) -> Numbers:
    """The lowest value in the seconds around each frame."""
    return -highest(recording, -_curve(recording, values, "lowest", seconds), seconds)


def change(recording: Window, values: ArrayLike, seconds: float = 1) -> Numbers:
    """How much it has risen in the last seconds, or since the start. A fall is negative."""
    curve = _curve(recording, values, "change", seconds)
    return curve - np.interp(recording.times - seconds, recording.times, curve)


def periodicity(recording: Window, values: ArrayLike, seconds: float = 4) -> Numbers:
    """How regularly it repeats in the seconds around each frame, from 0 to 1.

    This is the highest autocorrelation after its first fall below 0. A cycle must fit in twice.
    """
    curve = _curve(recording, values, "periodicity", seconds)
    length = min(_frames_in(recording, seconds), len(curve))
    if length < _FEWEST_TO_REPEAT:
        return np.where(np.isnan(curve), np.nan, 0.0)
    hop = max(1, length // _STARTS_A_WINDOW)
    rows = sliding_window_view(np.nan_to_num(held(curve)), length)[::hop]
    parts = np.array_split(rows, min(len(rows), math.ceil(rows.size / _NUMBERS_AT_ONCE)))
    scores = np.concatenate([_repetition(part) for part in parts])
    middles = hop * np.arange(len(rows)) + (length - 1) / 2
    return np.where(np.isnan(curve), np.nan, np.interp(np.arange(len(curve)), middles, scores))


def minus_baseline(recording: Window, values: ArrayLike, seconds: float = 0) -> Numbers:
    """The value less the recording's own median, or the median of its first seconds."""
    curve = _curve(recording, values, "minus_baseline", seconds)
    return curve - _baseline(recording, curve, seconds)


def over_baseline(recording: Window, values: ArrayLike, seconds: float = 0) -> Numbers:
    """The value divided by the recording's own median, or the median of its first seconds."""
    curve = _curve(recording, values, "over_baseline", seconds)
    return curve / (_baseline(recording, curve, seconds) or np.nan)


def ratio(first: ArrayLike, second: ArrayLike) -> Numbers:
    """The first divided by the second. Where the second is 0, the last ratio is held.

    >>> ratio([1, 2, 3, np.nan], [0, 4, 0, 1]).tolist()
    [0.5, 0.5, 0.5, nan]
    """
    upper, lower = np.asarray(first, np.float64), np.asarray(second, np.float64)
    ratios = held(upper / np.where(lower == 0, np.nan, lower))
    return np.where(np.isnan(upper) | np.isnan(lower), np.nan, ratios)


def held(values: ArrayLike) -> Numbers:
    """Fill each NaN with the last number before it, or at the start with the first."""
    curve = np.asarray(values, np.float64)
    known = ~np.isnan(curve)
    return curve[np.maximum.accumulate(np.where(known, np.arange(len(curve)), known.argmax()))]


def followed(
    recording: Window, first: ArrayLike, second: ArrayLike, seconds: float = 1
) -> NDArray[np.bool_]:
    """True where one condition is followed within so many seconds by another.

    That runs from the start of the first one's stretch to the end of the second one's.
    """
    before, after = (
        marked_spans(np.nan_to_num(_curve(recording, each, "followed", seconds)) != 0)
        for each in (first, second)
    )
    times, edges = recording.times, np.zeros(len(recording) + 1, np.int64)
    if len(after):
        deadlines = times[before[:, 1] - 1] + seconds + _ROUNDING
        last = np.searchsorted(times[after[:, 0]], deadlines) - 1
        is_met = (last >= 0) & (after[last, 1] - 1 > before[:, 0])
        np.add.at(edges, before[is_met, 0], 1)
        np.add.at(edges, after[last[is_met], 1], -1)
    return edges.cumsum()[:-1] > 0


def verdict(is_yes: ArrayLike, is_no: ArrayLike = False) -> Numbers:
    """1 where the first holds, else 0 where the second does, and NaN where neither does."""
    return np.where(is_yes, 1.0, np.where(is_no, 0.0, np.nan))


def degree(values: ArrayLike, yes: float, no: float) -> float:
    """A probability that rises steadily from `no` to `yes`, for the value that is most like yes.

    It is one half midway between the two. A rough rule is never sure, so it stays within 5% to 95%.

    >>> [round(degree(value, yes=3, no=1), 3) for value in (1, 2, [0, 3, np.nan], 1e9)]
    [0.275, 0.5, 0.725, 0.95]
    """
    beyond = np.fmax.reduce(np.ravel(2 * np.asarray(values, np.float64) - yes - no) / (yes - no))
    return float(0.5 + 0.45 * np.sign(beyond) * (1 - 1 / (1 + abs(beyond))))


def _repetition(rows: Numbers) -> Numbers:
    """Return the highest autocorrelation of each of (windows, frames) after its first dip."""
    length = rows.shape[1]
    centred = rows - rows.mean(axis=1, keepdims=True)
    lags = np.arange(length // 2 + 1)
    power = np.abs(np.fft.rfft(centred, 2 * length)) ** 2
    covariances = np.fft.irfft(power)[:, lags] / (length - lags)
    varies = np.ptp(rows, axis=1) > 1e-9 * np.abs(rows).max(axis=1)
    correlations = covariances / np.where(varies, covariances[:, 0], np.inf)[:, None]
    has_dipped = np.logical_or.accumulate(correlations < 0, axis=1)
    return (correlations * has_dipped).max(axis=1).clip(0, 1)


def _baseline(recording: Window, curve: Numbers, seconds: float) -> float:
    known = ~np.isnan(curve)
    if not known.any():
        return math.nan
    times = recording.times[known]
    return float(np.median(curve[known][times < times[0] + (seconds or math.inf)]))


def _frames_in(recording: Window, seconds: float) -> int:
    return round(min(seconds / recording.duration, 2) * len(recording))


def _curve(recording: Window, values: ArrayLike, tool: str, seconds: float) -> Numbers:
    if not seconds >= 0:
        raise DugongError(f"The `seconds` of curves.{tool} cannot be below 0.")
    curve = per_frame(recording, values, f"curves.{tool}")
    return np.where(np.isfinite(curve), curve, np.nan)


def per_frame(recording: Window, values: ArrayLike, tool: str) -> Numbers:
    """Check that the `tool` with this name was given one number for each frame."""
    array = np.asarray(values, np.float64)
    if array.shape != (len(recording),):
        raise DugongError(
            f"{tool} needs one value for each of the {len(recording):,} frames, and was "
            f"given {array.size:,}. Call the signal on the recording, as in motion(recording)."
        )
    return array
