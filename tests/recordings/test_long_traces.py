"""A trace that stays on disk gives what one in memory gives, to everything that reads it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from dugong_core.errors import DugongError
from dugong_core.features import measure, sensors
from dugong_core.recordings import long_arrays, probe_file, read_samples
from dugong_core.recordings.formats import table
from dugong_core.recordings.long_arrays import GrowingArray, LongArray
from dugong_core.sources import traces
from tests.recordings.in_parts import read_in_parts


@pytest.fixture
def path(tmp_path):
    """Write 60 s at 20 Hz with two gaps, and with holes at a start, inside, and at an end."""
    times = np.r_[0:400, 500:900, 905:1305] / 20
    values = np.random.default_rng(0).normal(size=(len(times), 3))
    values[:130, 0] = values[300:700, 1] = values[1000:, 2] = values[::17, 1] = np.nan
    rows = pd.DataFrame({"time": times, **dict(zip("xyz", values.T, strict=True))})
    rows.to_csv(tmp_path / "a.csv", index=False)
    return tmp_path / "a.csv"


@pytest.fixture
def same_both_ways(path, monkeypatch):
    def check(compute):
        whole = compute(probe_file(path)[0])
        read_in_parts(monkeypatch, numbers=150, block=5000)
        (recording,) = probe_file(path)
        assert isinstance(read_samples(recording).values, LongArray)
        np.testing.assert_equal(compute(recording), whole)

    return check


def test_a_long_array_is_sliced_and_searched_as_numpy_does(monkeypatch):
    read_in_parts(monkeypatch)
    plain, growing = np.arange(150.0).reshape(50, 3) // 9, GrowingArray((3,), float)
    for part in np.array_split(plain, 7):
        growing.append(part)
    long = growing.finished()
    for rows in (slice(3, 31), slice(8, 8), slice(2, None, 7), slice(45, 99), -1, 12):
        np.testing.assert_array_equal(long[rows], plain[rows])
        np.testing.assert_array_equal(long[:, 1][rows], plain[rows, 1])
    for side in ("left", "right"):
        wanted = np.arange(-1, 19, 0.5)
        found = long[:, 0].searchsorted(wanted, side)
        np.testing.assert_array_equal(found, plain[:, 0].searchsorted(wanted, side))


def test_a_full_temporary_folder_is_explained(path, monkeypatch):
    def full():
        raise OSError(28, "No space left on device")

    read_in_parts(monkeypatch)
    monkeypatch.setattr(long_arrays.tempfile, "TemporaryFile", full)
    with pytest.raises(DugongError, match=r"No space left.*TMPDIR"):
        probe_file(path)


def test_frames_and_gaps(same_both_ways):
    same_both_ways(lambda recording: (recording.options, read_samples(recording).bounds))


def test_a_sensor_beside_a_video(same_both_ways):
    def beside(recording):
        trace = table.read_trace(recording.paths[0], recording.options)
        samples = trace.samples(np.arange(0, 40, 0.04), offset=-7.5)
        return samples.times[:], samples.values[:], samples.bounds

    same_both_ways(beside)


@pytest.mark.parametrize("column", [None, 0, 1, 2])
def test_built_in_signals(same_both_ways, column):
    def peaks(recording):
        samples = read_samples(recording)
        inputs = SimpleNamespace(
            duration=recording.duration,
            samples=lambda: samples,
            channel=lambda _: samples.values if column is None else samples.values[:, column],
        )

        def heights(readings):
            return traces.peak_heights(readings, samples.rate, 0.4, "any")

        return traces.around_frames(inputs, None, 0.5, lambda rows: rows.sum(axis=1), heights, 0.4)

    same_both_ways(peaks)


def test_features(same_both_ways):
    same_both_ways(measure)


def test_features_too_large_for_memory_are_taken_at_fewer_moments(path, monkeypatch):
    (recording,) = probe_file(path)
    every = measure(recording)
    rows = len(every["level"].values)
    size = every["rhythm"].values.nbytes + every["level"].values.nbytes
    monkeypatch.setattr(sensors, "_MOST_WINDOW_BYTES", size // 3)
    fewer = measure(recording)
    assert rows % 3 == 0
    np.testing.assert_array_equal(fewer["level"].values, every["level"].values[1::3])
    assert len(fewer["spikes"].values) == recording.frames
