"""Features of a sensor's channels. Columns are named by channel and hertz, so rates may differ."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dugong_core.features.blocks import Block
from dugong_core.recordings import Recording, Samples
from dugong_core.recordings.long_arrays import Rows

Numbers = NDArray[np.floating]
Measures = dict[str, Numbers]
"""By what was measured: (rows, channels)."""

_LONG_WINDOW = 4  # Short windows.
_ROWS_A_WINDOW = 4
_FEWEST_SAMPLES = 8
_CHUNK_NUMBERS = 2**20
_MOST_PAIRS = 66
_MOST_WINDOW_BYTES = 600 * 2**20
_SPIKES = ("highest", "lowest", "range", "steepest step")
_QUIETEST = 1e-3  # Of a channel's spread. It keeps the logarithm of a flat stretch finite.


def sensor_blocks(recording: Recording, samples: Samples) -> dict[str, Block]:
    """Measure "rhythm" and "level" in windows, and "spikes" on each frame's own samples.

    The short window is a second, or more where that holds less than a frame or too few samples.
    Where the windows' measures would not fit in memory, they are taken at fewer moments.
    """
    if not samples.values.size:
        return {}
    seconds = 2.0 ** round(
        math.log2(max(1, 1 / recording.frame_rate, _FEWEST_SAMPLES / samples.rate))
    )
    floor, pairs = _floor(samples.values), _pairs(samples.channels)
    frames, names = recording.frames, samples.channels

    def in_windows(moments: Numbers) -> tuple[_Windows, Measures, Numbers]:
        long = _Windows(samples, moments, _LONG_WINDOW * seconds)
        rhythm = long.rhythm(floor, True) | _Windows(samples, moments, seconds).rhythm(floor, False)
        return long, rhythm, np.hstack([long.mean, long.correlations(pairs, floor)])

    with np.errstate(all="ignore"):  # A window with no samples gives NaN.
        rhythms = _by_channel([*in_windows(np.zeros(1))[1]], names)
        levels = _by_channel(["mean"], names)
        levels += [f"{names[one]}: correlation with {names[other]}" for one, other in pairs]
        most = _MOST_WINDOW_BYTES // (2 * len(rhythms) + 4 * len(levels))
        rows = min(frames, math.ceil(_ROWS_A_WINDOW * recording.duration / seconds), most)
        blocks = {
            "rhythm": _Columns(rhythms, rows, np.float16),
            # 16 bits hold neither 101,325 Pa nor 36.61 °C.
            "level": _Columns(levels, rows, np.float32),
            "spikes": _Columns(_by_channel(_SPIKES, names), frames, np.float16),
        }
        middles = _middles(recording, rows)
        sampled = np.flatnonzero(np.diff(samples.bounds))
        row_of = (2 * sampled + 1) * rows // (2 * frames)
        window = max(_LONG_WINDOW * seconds * samples.rate, len(samples.times) / rows)
        for chunk in _chunks(rows, window * len(names)):
            long, rhythm, level = in_windows(middles[chunk])
            blocks["rhythm"].fill(chunk, np.hstack([*rhythm.values()]))
            blocks["level"].fill(chunk, level)
            within = slice(*row_of.searchsorted([chunk.start, chunk.stop]))
            if len(own := sampled[within]):
                row = row_of[within] - chunk.start
                spikes = _spikes(samples, own, long.mean[row], long.spread[row] + floor, floor)
                blocks["spikes"].fill(own, spikes)
    return {name: columns.block for name, columns in blocks.items()}


class _Columns:
    """These fill a block, whose columns are sorted by name, a few rows at a time."""

    def __init__(self, names: list[str], rows: int, dtype: type[np.floating]) -> None:
        self._order = np.array(sorted(range(len(names)), key=names.__getitem__))
        self.block = Block(np.full((rows, len(names)), np.nan, dtype), tuple(sorted(names)))

    def fill(self, rows: slice | NDArray[np.intp], values: Numbers) -> None:
        """Take values in the order of the names as they were given."""
        values = values.astype(self.block.values.dtype)[:, self._order]
        values[np.isinf(values)] = np.nan
        self.block.values[rows] = values


def _middles(recording: Recording, rows: int) -> Numbers:
    """Return the time in the middle of each row."""
    edges = np.append(recording.times, recording.duration)
    places = (np.arange(rows) + 0.5) * recording.frames / rows
    return np.interp(places, np.arange(len(edges)), edges)


class _Windows:
    """These are the samples around some moments, without what lies beyond a gap or an end.

    Attributes:
        mean, spread: (moments, channels).
    """

    def __init__(self, samples: Samples, moments: Numbers, seconds: float) -> None:
        self._seconds, self._rate = seconds, samples.rate
        length = max(2, round(seconds * samples.rate))
        wanted = samples.times.searchsorted(moments)[:, None] + np.arange(length) - length // 2
        taken = wanted.clip(0, len(samples.times) - 1)
        rows = slice(taken.min(), taken.max() + 1)
        times, values = samples.times[rows][taken - rows.start], samples.values[rows]
        near = (wanted == taken) & (np.abs(times - moments[:, None]) <= seconds)
        values = np.ascontiguousarray(values[taken - rows.start].transpose(0, 2, 1))
        self._known = np.isfinite(values) & near[:, None]
        self._count = self._known.sum(axis=2)
        total = np.where(self._known, values, 0).sum(axis=2, dtype=np.float64)
        self.mean = (total / self._count).astype(np.float32)
        self._centred = np.where(self._known, values - self.mean[..., None], 0).astype(np.float64)
        self.spread = np.sqrt(np.einsum("mcs,mcs->mc", self._centred, self._centred) / self._count)

    def rhythm(self, floor: Numbers, with_power: bool) -> Measures:
        """Return the logarithms of the spread, and of each octave's share of the power."""
        length = self._centred.shape[2]
        taper = np.hanning(length + 2)[1:-1]
        power = np.abs(np.fft.rfft(self._centred * taper)) ** 2
        # The nominal length puts each bin in the same octave whatever the rate.
        firsts = 2 ** np.arange(max(1, (power.shape[2] - 2).bit_length()))
        octaves = np.add.reduceat(power, firsts, axis=2) / (length * self._count[..., None])
        shares = octaves / (octaves.sum(axis=2, keepdims=True) + floor[:, None] ** 2)
        measures = {f"spread in {self._seconds:g} s": np.log(self.spread + floor)}
        for place, first in enumerate(firsts):
            band = f"from {first / self._seconds:g} Hz in {self._seconds:g} s"
            measures[f"share {band}"] = np.log(shares[..., place] + 1e-4)
            if with_power:
                measures[f"power {band}"] = np.log(octaves[..., place] + (floor / 10) ** 2)
        return measures

    def correlations(self, pairs: list[tuple[int, int]], floor: Numbers) -> Numbers:
        """Return the correlation of each pair of channels, (moments, pairs)."""
        scaled = self._centred / ((self.spread + floor) * np.sqrt(self._count))[..., None]
        one, other = np.array(pairs, np.intp).reshape(-1, 2).T
        return (scaled @ scaled.transpose(0, 2, 1))[:, one, other]


def _spikes(
    samples: Samples, frames: NDArray[np.intp], mean: Numbers, spread: Numbers, floor: Numbers
) -> Numbers:
    """Measure `_SPIKES` on frames that have samples, also against the long window around each."""
    start, stop = samples.bounds[frames[0]], samples.bounds[frames[-1] + 1]
    values, firsts = samples.values[start:stop], samples.bounds[frames] - start
    steps = np.abs(np.diff(values, axis=0, prepend=samples.values[max(start - 1, 0)][None]))
    highest, lowest = np.fmax.reduceat(values, firsts), np.fmin.reduceat(values, firsts)
    return np.hstack(
        [
            np.arcsinh((highest - mean) / spread),
            np.arcsinh((lowest - mean) / spread),
            np.log(highest - lowest + floor),
            np.log(np.fmax.reduceat(steps, firsts) + floor),
        ]
    )


def _floor(values: Rows) -> Numbers:
    """Return a size that counts as nothing in each channel's own unit, (channels,)."""
    some = values[:: max(1, values.size // _CHUNK_NUMBERS)].T.astype(np.float64)
    spreads = [known.std() if len(known := each[np.isfinite(each)]) else 0 for each in some]
    return _QUIETEST * np.array([spread or _QUIETEST for spread in spreads])


def _pairs(channels: tuple[str, ...]) -> list[tuple[int, int]]:
    """Return all pairs of channels or, of many channels, those that are neighbours by name."""
    order = sorted(range(len(channels)), key=channels.__getitem__)
    pairs = [(one, other) for place, one in enumerate(order) for other in order[place + 1 :]]
    return pairs if len(pairs) <= _MOST_PAIRS else list(pairwise(order))


def _chunks(rows: int, numbers_a_row: float) -> Iterator[slice]:
    step = max(1, int(_CHUNK_NUMBERS / numbers_a_row))
    return (slice(start, start + step) for start in range(0, rows, step))


def _by_channel(measures: Sequence[str], channels: tuple[str, ...]) -> list[str]:
    return [f"{channel}: {measure}" for measure in measures for channel in channels]
