import numpy as np
import pandas as pd
import pytest

from dugong_core.features import line_up, measure, sensors
from dugong_core.recordings import probe_file


@pytest.fixture
def trace(tmp_path):
    def measured(times, **channels):
        pd.DataFrame({"time_s": times, **channels}).to_csv(tmp_path / "a.csv", index=False)
        return measure(probe_file(tmp_path / "a.csv")[0])

    return measured


def column(block, name):
    return block.values[:, block.columns.index(name)].astype(float)


def noise(samples, seed=0):
    return np.random.default_rng(seed).normal(size=samples)


@pytest.mark.parametrize("rate", [20, 64, 500])
def test_a_rhythm_is_in_the_same_column_at_any_rate(trace, rate):
    times = np.arange(20 * rate) / rate
    rhythm = trace(times, x=3 * np.sin(2 * np.pi * 5.5 * times))["rhythm"]
    middle = dict(zip(rhythm.columns, rhythm.values[40], strict=True))
    assert middle["x: share from 4 Hz in 4 s"] == pytest.approx(0, abs=0.01)
    assert middle["x: share from 1 Hz in 4 s"] < -8
    assert middle["x: spread in 1 s"] == pytest.approx(np.log(3 / 2**0.5), abs=0.02)
    assert middle["x: power from 4 Hz in 4 s"] == pytest.approx(-0.16, abs=0.05)


@pytest.mark.parametrize(("unit", "level"), [(1, 0), (1e-6, 0), (1, 101_325)])
def test_one_spike_shows_on_its_own_frame_in_any_unit(trace, unit, level):
    values = noise(2000)
    values[1010] = 12
    blocks = trace(np.arange(2000) / 100, x=level + unit * values)
    highest, steepest = (column(blocks["spikes"], f"x: {n}") for n in ("highest", "steepest step"))
    assert np.flatnonzero(highest > 2.6).tolist() == [40]
    assert np.flatnonzero(steepest > np.log(8 * unit)).tolist() == [40]
    mean = (column(blocks["level"], "x: mean")[40] - level) / unit
    assert mean == pytest.approx(values[813:1213].mean(), abs=0.01)


def test_gaps_and_empty_cells_are_missing_and_spoil_nothing_else(trace):
    times = np.r_[np.arange(500), np.arange(2000, 2500)] / 50
    x, y = noise(1000) + 100 * (times > 20), noise(1000, 1)
    x[::7], y[500:] = np.nan, np.nan
    blocks = trace(times, x=x, y=y, flat=np.zeros(1000))
    mean = column(blocks["level"], "x: mean")
    np.testing.assert_allclose(mean[np.r_[:40, 160:200]], np.repeat([0, 100], 40), atol=0.5)
    for block in blocks.values():
        of_y = np.array(["y: " in name or name.endswith(" y") for name in block.columns])
        assert np.isfinite(block.values[:40]).all()
        assert np.isnan(block.values[60:140]).all()
        assert np.isfinite(block.values[160:, ~of_y]).all()
        assert np.isnan(block.values[160:, of_y]).all()


def test_channels_are_lined_up_by_name(trace):
    times, x, y = np.arange(200) / 20, noise(200), noise(200, 1) + 5
    recordings = [trace(times, x=x, y=y), trace(times, y=y, x=x), trace(times, y=y, z=x), {}]
    features = line_up(recordings)
    assert features.appearance == {"level"}
    for first, swapped, other, nothing in features.blocks.values():
        np.testing.assert_array_equal(first, swapped)
        shared = ~np.isnan(first[0] + other[0])
        assert 0 < shared.mean() < 0.4
        np.testing.assert_array_equal(first[:, shared], other[:, shared])
        assert nothing.shape == (0, first.shape[1])


def test_channels_that_are_named_anew_in_each_file_cannot_swell_a_block(trace):
    recordings = [trace(np.arange(40) / 20, **{f"c{n}": noise(40)}) for n in range(9)]
    shapes = [part.shape for part in line_up(recordings).blocks["level"]]
    assert shapes == [(8, 4)] * 4 + [(0, 4)] * 5


@pytest.mark.parametrize(
    ("samples", "step", "channels"), [(2, 0.01, 1), (50, 3600, 2), (99, 0.1, 40)]
)
def test_short_slow_and_wide_traces(trace, samples, step, channels):
    blocks = trace(
        np.arange(samples) * step, **{f"c{n}": noise(samples, n) for n in range(channels)}
    )
    assert all(np.isfinite(block.values).all() and block.values.size for block in blocks.values())
    assert blocks["level"].values.shape[1] == 2 * channels - 1


def test_chunks_leave_no_seam(trace, monkeypatch):
    table = {"times": np.arange(600) / 20, "x": noise(600), "y": noise(600, 1)}
    whole = trace(**table)
    monkeypatch.setattr(sensors, "_CHUNK_NUMBERS", 700)
    for name, block in trace(**table).items():
        np.testing.assert_allclose(block.values, whole[name].values, atol=0.01)
