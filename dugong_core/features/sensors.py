"""Features of a sensor's channels. Columns are named by channel and hertz, so rates may differ."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dugong_core.features.blocks import Block
from dugong_core.recordings import Recording, Samples

Numbers = NDArray[np.floating]
Measures = dict[str, Numbers]
"""By what was measured: (rows, channels)."""

_LONG_WINDOW = 4  # Short windows.
_ROWS_A_WINDOW = 4
_FEWEST_SAMPLES = 8
_CHUNK_NUMBERS = 2**20
_MOST_PAIRS = 66
_QUIETEST = 1e-3  # Of a channel's spread. It keeps the logarithm of a flat stretch finite.


def sensor_blocks(recording: Recording, samples: Samples) -> dict[str, Block]:
    """Measure "rhythm" and "level" in windows, and "spikes" on each frame's own samples.

    The short window is a second, or more where that holds less than a frame or too few samples.
    """
    if not samples.values.size:
        return {}
    seconds = 2.0 ** round(
        math.log2(max(1, 1 / recording.frame_rate, _FEWEST_SAMPLES / samples.rate))
    )
    rows = min(recording.frames, math.ceil(_ROWS_A_WINDOW * recording.duration / seconds))
    edges = np.append(recording.times, recording.duration)
    middles = np.interp((np.arange(rows) + 0.5) * recording.frames / rows, range(len(edges)), edges)
    floor, pairs = _floor(samples.values), _pairs(samples.channels)
    window_numbers = _LONG_WINDOW * seconds * samples.rate * len(samples.channels)

    rhythm, means, spreads, correlations = defaultdict(list), [], [], []
    with np.errstate(all="ignore"):  # A window with no samples gives NaN.
        for chunk in _chunks(rows, window_numbers):
            long = _Windows(samples, middles[chunk], _LONG_WINDOW * seconds)
            short = _Windows(samples, middles[chunk], seconds)
            for name, values in (long.rhythm(floor, True) | short.rhythm(floor, False)).items():
                rhythm[name].append(values.astype(np.float16))
            means.append(long.mean)
            spreads.append(long.spread + floor)
            correlations.append(long.correlations(pairs, floor))
        mean, spread = np.concatenate(means), np.concatenate(spreads)
        spikes = _spikes(samples, mean, spread, floor)

    names = samples.channels
    level = {f"{name}: mean": mean[:, place] for place, name in enumerate(names)}
    for (one, other), values in zip(pairs, np.concatenate(correlations).T, strict=True):
        level[f"{names[one]}: correlation with {names[other]}"] = values
    joined = {name: np.concatenate(parts) for name, parts in rhythm.items()}
    return {
        "rhythm": _block(_by_channel(joined, names), np.float16),
        "level": _block(level, np.float32),  # 16 bits hold neither 101,325 Pa nor 36.61 °C.
        "spikes": _block(_by_channel(spikes, names), np.float16),
    }


class _Windows:
    """These are the samples around some moments, without what lies beyond a gap or an end.

    Attributes:
        mean, spread: (moments, channels).
    """

    def __init__(self, samples: Samples, moments: Numbers, seconds: float) -> None:
        self._seconds, self._rate = seconds, samples.rate
        length = max(2, round(seconds * samples.rate))
        wanted = np.searchsorted(samples.times, moments)[:, None] + np.arange(length) - length // 2
        taken = wanted.clip(0, len(samples.times) - 1)
        near = (wanted == taken) & (np.abs(samples.times[taken] - moments[:, None]) <= seconds)
        values = np.ascontiguousarray(samples.values[taken].transpose(0, 2, 1))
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


def _spikes(samples: Samples, mean: Numbers, spread: Numbers, floor: Numbers) -> Measures:
    """Measure each frame's extremes and steepest step, also against the long window around it."""
    bounds, frames = samples.bounds, len(samples.bounds) - 1
    measures = np.full((4, frames, len(samples.channels)), np.nan, np.float16)
    sampled = np.flatnonzero(np.diff(bounds))
    for chunk in _chunks(len(sampled), samples.values.size / len(sampled)):
        own = sampled[chunk]
        start, stop = bounds[own[0]], bounds[own[-1] + 1]
        values, firsts = samples.values[start:stop], bounds[own] - start
        steps = np.abs(np.diff(values, axis=0, prepend=samples.values[None, max(start - 1, 0)]))
        highest, lowest = np.fmax.reduceat(values, firsts), np.fmin.reduceat(values, firsts)
        row = (2 * own + 1) * len(mean) // (2 * frames)
        measures[:, own] = [
            np.arcsinh((highest - mean[row]) / spread[row]),
            np.arcsinh((lowest - mean[row]) / spread[row]),
            np.log(highest - lowest + floor),
            np.log(np.fmax.reduceat(steps, firsts) + floor),
        ]
    return dict(zip(("highest", "lowest", "range", "steepest step"), measures, strict=True))


def _floor(values: Numbers) -> Numbers:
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


def _by_channel(measures: Measures, channels: tuple[str, ...]) -> dict[str, Numbers]:
    return {
        f"{channel}: {name}": values[:, place]
        for name, values in measures.items()
        for place, channel in enumerate(channels)
    }


def _block(columns: dict[str, Numbers], dtype: type[np.floating]) -> Block:
    names = tuple(sorted(columns))
    values = np.stack([columns[name] for name in names], axis=1, dtype=dtype)
    values[np.isinf(values)] = np.nan
    return Block(values, names)
