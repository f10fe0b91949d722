"""How often recordings are decoded. These run the workers' task in this process, to count."""

from dataclasses import replace

import pytest

from dugong_core.engine import dispatch, frame_buffer
from dugong_core.recordings import read_frames
from dugong_core.sources.rules import Measure, SecondCondition, SignalRule, Thresholds, to_python

MANY = """
VALVE = Region(0.1, 0.1, 0.6, 0.6)

@signal
def change(frame):
    return abs(frame.gray.mean() - frame.previous.gray.mean()) if frame.previous else 0

@signal
def relative(frame):
    return change(frame) - change(frame.recording).mean()

@frame_source
def jumps(frame):
    return relative(frame) > {limit}

@window_source(frames=4)
def moves(window):
    return signals.motion(window, VALVE).max() > {limit}

@recording_source
def sharp(recording):
    return signals.sharpness(recording, region=Region(0, 0, 1, 0.5)).mean() > {limit}

@span_source
def shots(recording):
    for shot in spans.shots(recording):
        yield shot, len(shot) > {limit}
"""


@pytest.fixture
def decoded(monkeypatch):
    names = []

    def counted(recording, *span):
        names.append(recording.name[0])
        return read_frames(recording, *span)

    def run_here(function, items, **_):
        yield from enumerate(map(function, items))

    monkeypatch.setattr(frame_buffer, "read_frames", counted)
    monkeypatch.setattr(dispatch, "run_tasks", run_here)
    return names


@pytest.fixture
def too_long_to_keep(monkeypatch):
    monkeypatch.setattr(frame_buffer, "_MOST_BYTES", 0)
    monkeypatch.setattr(frame_buffer, "_BATCH_FRAMES", 2)


@pytest.mark.usefixtures("too_long_to_keep")
def test_once_for_all_sources_and_never_for_a_new_threshold(bench, clips, decoded):
    bench.write("@frame_source\ndef red(frame): return frame.pixels[..., 0].mean() > 9", "red.py")
    before = bench.write(MANY.format(limit=1)).rows(clips)
    assert decoded == ["a", "b", "c"]
    assert bench.write(MANY.format(limit=50)).rows(clips) != before
    bench.runner.try_draft("rules.py", bench.code(MANY.format(limit=7)), clips)
    assert decoded == ["a", "b", "c"]


def test_never_where_no_one_needs_pixels(bench, clips, decoded):
    bench.write("""
        @frame_source
        def late(frame): return frame.time > 1 and all(frame.metadata.values())
        """).votes(clips)
    assert decoded == []


def test_once_where_windows_look_at_pixels_or_regions_are_worked_out(bench, clips, decoded):
    bench.write("""
        @window_source(frames=3)
        def ends(window): return window[-1].gray.mean() > window[0].gray.mean()

        @recording_source
        def strips(recording):
            strips = [Region(n / 4, 0, (n + 1) / 4, 1) for n in range(4)]
            return max(signals.motion(recording, strip).max() for strip in strips) > 9
        """).votes(clips)
    assert decoded == ["a", "b", "c"]


@pytest.mark.usefixtures("too_long_to_keep")
def test_regions_that_are_worked_out_are_learned_from_the_first_recording(bench, clips, decoded):
    bench.write("""
        @recording_source
        def halves(recording):
            halves = [Region(n / 2, 0, (n + 1) / 2, 1) for n in range(2)]
            return max(signals.motion(recording, half).max() for half in halves) > 9
        """).votes(clips)
    assert decoded == ["a", "a", "b", "c"]


@pytest.mark.usefixtures("too_long_to_keep")
def test_once_for_fans_and_movement_and_never_for_steps_over_time(bench, clips, decoded):
    height, rays = Measure("movement_height"), Measure("ray_lines", (0, 0.5, 1, 1), within="fan")
    second = SecondCondition(Measure("movement_speed"), Thresholds(1, 0))
    rule = SignalRule("rule", replace(height, other=rays), Thresholds(1, 0), second=second)
    bench.write(to_python(rule)).votes(clips)
    assert decoded == ["a", "b", "c"]
    turned = replace(rays, other=height, combined="difference", steps=(("periodicity", 2.0),))
    bench.write(to_python(replace(rule, measure=turned))).votes(clips)
    assert decoded == ["a", "b", "c"]
