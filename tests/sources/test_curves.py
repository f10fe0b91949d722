import numpy as np
import pytest

from dugong_core.errors import DugongError
from dugong_core.sources import curves

NAN = np.nan


class Clock:
    """What the tools need of a recording."""

    def __init__(self, frames, rate=1):
        self.times, self.duration = np.arange(frames) / rate, frames / rate

    def __len__(self):
        return len(self.times)


@pytest.mark.parametrize(
    ("tool", "seconds", "expected"),
    [
        ("smoothed", 2, [3, 5, 6.5, NAN, 1, 1]),
        ("highest", 3, [4, 9, 9, NAN, 1, 1]),
        ("lowest", 3, [2, 2, 4, NAN, 1, 1]),
        ("change", 2, [0, 2, 7, NAN, -8, NAN]),
        ("minus_baseline", 0, [0, 2, 7, NAN, -1, -1]),
        ("minus_baseline", 2, [-1, 1, 6, NAN, -2, -2]),
        ("over_baseline", 0, [1, 2, 4.5, NAN, 0.5, 0.5]),
    ],
)
def test_steps_over_time_leave_a_gap_as_it_is(tool, seconds, expected):
    found = getattr(curves, tool)(Clock(6), [2, 4, 9, NAN, 1, 1], seconds)
    assert found == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "tool", ["smoothed", "highest", "change", "periodicity", "minus_baseline", "over_baseline"]
)
def test_one_frame_no_numbers_and_wrong_input(tool):
    step = getattr(curves, tool)
    assert np.isfinite(step(Clock(1), [3], 1e9)).all()
    assert np.isnan(step(Clock(20), [NAN] * 20, 9)).all()
    with pytest.raises(DugongError, match="one value for each of the 3 frames"):
        step(Clock(3), 1.0)
    with pytest.raises(DugongError, match="below 0"):
        step(Clock(1), [3], -1)


def test_periodicity_tells_a_rhythm_from_noise_a_drift_and_a_constant():
    clock, noise = Clock(300, 30), np.random.default_rng(0).normal(size=300)
    assert curves.periodicity(clock, 50 + np.sin(7 * clock.times) + 0.1 * noise).min() > 0.9
    for values in (noise, clock.times, np.full(300, 0.1)):
        assert curves.periodicity(clock, values).max() < 0.4


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (".##.......", "....###...", ".######..."),
        (".##.......", ".....##...", ".........."),
        ("....##....", ".###......", ".........."),
        ("#.....#...", "..#.....#.", "###...###."),
        ("..#.......", "..#.......", ".........."),
        ("..#.......", "..........", ".........."),
    ],
)
def test_followed_within_two_seconds(first, second, expected):
    flags = [[mark == "#" for mark in marks] for marks in (first, second, expected)]
    assert curves.followed(Clock(10), *flags[:2], seconds=2).tolist() == flags[2]
