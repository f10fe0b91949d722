from dataclasses import replace

import numpy as np
import pytest

from dugong_core.recordings import CompanionFile
from tests.clips import clip_recording

SHAKES = """
    @frame_source
    def by_frame(frame): return signals.energy(frame, "acc") > {limit}

    @signal(whole_recording=True)
    def shaking(recording): return signals.energy(recording, "acc") > {limit}

    @frame_source
    def by_signal(frame): return shaking(frame) == 1

    @window_source(frames=20)
    def by_window(window): return signals.energy(window, "acc").mean() > {limit}

    @frame_source
    def no_sensor(frame): return False
    """


def table(times):
    rows = (f"{time:.4f},{10 * np.sin(1.3 * row):.3f}\n" for row, time in enumerate(times))
    return "time,acc\n" + "".join(rows)


@pytest.fixture
def filmed(tmp_path, file_recording):
    """60 frames at 30 a second, beside a sensor that shakes throughout."""

    def make(times):
        sensor = file_recording("a.csv", table(times))
        clip = clip_recording(tmp_path / "a.mp4", 60, rate=30)
        return replace(
            clip, companion_sensor=CompanionFile(sensor.paths[0], "1", options=sensor.options)
        )

    return make


@pytest.mark.parametrize(
    "times",
    [np.arange(50) / 25, np.arange(10) / 5, np.arange(200) // 10 / 10],
    ids=["25 Hz", "5 Hz", "stamped in packets"],
)
def test_a_sensor_slower_than_its_video_has_no_gaps(bench, filmed, times):
    rows = bench.write(SHAKES.format(limit=1)).rows([filmed(times)])
    assert rows["by_frame"] == rows["by_signal"] == rows["by_window"] == [1] * 60


def test_sources_that_use_a_companion_sensor_abstain_in_its_gaps_and_after_its_end(bench, filmed):
    recording = filmed(np.r_[0:75, 90:150] / 90)
    for limit, vote in ((1, 1), (1000, 0)):  # The second time, the signal is cached.
        rows = bench.write(SHAKES.format(limit=limit)).rows([recording])
        wanted = [vote] * 25 + [-1] * 5 + [vote] * 20 + [-1] * 10
        assert rows["by_frame"] == rows["by_signal"] == wanted
        assert rows["by_window"] == [vote] * 20 + [-1] * 40
        assert rows["no_sensor"] == [0] * 60


def test_spans_outside_a_gap_keep_their_votes(bench, file_recording):
    recording = file_recording("a.csv", table(np.r_[0:200, 300:500] / 50))
    rows = bench.write("""
        @span_source
        def each(recording):
            for frame in recording:
                yield frame, abs(frame.samples("acc")).max() > 1

        @signal(whole_recording=True)
        def peak(recording): return [abs(frame.samples()).max() for frame in recording]

        @frame_source
        def by_signal(frame): return peak(frame) > 1

        @span_source
        def nowhere(recording): yield recording, recording.samples("acc").max() > 99

        @recording_source
        def whole(recording): return recording.samples("acc").max() > 99
        """).rows([recording])
    assert rows["each"] == rows["by_signal"] == [1] * 16 + [-1] * 8 + [1] * 16
    assert rows["nowhere"] == [0] * 16 + [-1] * 8 + [0] * 16
    assert rows["whole"] == [0] * 40


def test_a_span_between_two_samples_gets_no_vote(bench, filmed):
    rows = bench.write("""
        @span_source
        def each(recording):
            return [(frame, frame.samples("acc").max() < 99) for frame in recording]
        """).rows([filmed(np.arange(20) / 10)])
    assert rows["each"].count(1) == 20
    assert rows["each"].count(-1) == 40
