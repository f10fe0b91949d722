import math

import cv2
import numpy as np
import pytest

from dugong_core.recordings import probe_file, write_video
from tests.scans import scan

WIDTH, HEIGHT, RATE = 640, 400, 10


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    def make(*frames):
        path = tmp_path_factory.mktemp("film") / "film.mp4"
        write_video(path, frames, RATE, crf=5, preset="ultrafast")
        return probe_file(path)[0]

    return make


def flat(level):
    return np.full((HEIGHT, WIDTH, 3), level, np.uint8)


def texture():
    coarse = np.random.default_rng(0).integers(0, 256, (HEIGHT // 16, WIDTH // 16), np.uint8)
    return cv2.cvtColor(cv2.resize(coarse, (WIDTH, HEIGHT)), cv2.COLOR_GRAY2RGB)


def test_grey_levels_in_the_whole_frame_a_box_and_an_oval(bench, film):
    halves = flat(40)
    halves[:, WIDTH // 2 :] = 200
    disc = cv2.ellipse(flat(0), (320, 200), (320, 200), 0, 0, 360, (200,) * 3, -1)
    recording = film(flat(40), halves, disc)
    expected = {
        "brightness(recording)": [40, 120, 50 * math.pi],
        "brightness(recording, Region(0.5, 0, 1, 1))": [40, 200, 50 * math.pi],
        "brightness(recording, Region(0, 0, 1, 1, oval=True))": [40, 120, 200],
        "contrast(recording)": [0, 80, 82],
        "motion(recording, Region(0.5, 0.4, 0.6, 0.6))": [0, 160, 0],
    }
    for call, values in expected.items():
        assert bench.measure(f"signals.{call}", recording) == pytest.approx(values, abs=2), call
    changes = bench.measure("signals.histogram_change(recording)", recording)
    assert changes[:2] == pytest.approx([0, 0.5], abs=0.02)


def test_colour_share(bench, film):
    picture = flat(128)
    picture[:100], picture[100:300] = (220, 20, 30), (20, 40, 220)
    recording = film(picture)
    for colour, share in {"any": 0.75, "red": 0.25, "blue": 0.5, "green": 0}.items():
        found = bench.measure(f"signals.colour_share(recording, colour={colour!r})", recording)
        assert found == pytest.approx([share], abs=0.02)


@pytest.mark.parametrize("region", ["None", "Region(0.2, 0.2, 0.7, 0.6, oval=True)"])
def test_optical_flow_has_a_speed_and_a_direction(bench, film, region):
    recording = film(*(np.roll(texture(), 6 * step, axis=0) for step in range(3)))
    speed = 6 / HEIGHT * RATE
    for direction, wanted in {"any": speed, "down": speed, "up": 0, "right": 0}.items():
        found = bench.measure(
            f"signals.optical_flow(recording, {region}, {direction!r})", recording
        )
        assert found == pytest.approx([0, wanted, wanted], abs=0.15 * speed)


def test_blur_lowers_sharpness_and_edges(bench, film):
    recording = film(texture(), cv2.GaussianBlur(texture(), None, 12), flat(90))
    for name in ("sharpness", "edges"):
        sharp, blurred, blank = bench.measure(f"signals.{name}(recording)", recording)
        assert sharp > 3 * blurred >= blank == 0


def test_the_largest_blobs_shape(bench, film):
    def blobs(axes):
        picture = cv2.circle(flat(20), (40, 40), 20, (230,) * 3, -1)
        return cv2.ellipse(picture, (320, 200), axes, 30, 0, 360, (230,) * 3, -1)

    recording = film(blobs((150, 150)), blobs((200, 100)), 250 - blobs((150, 150)), flat(20))
    area, perimeter, eccentricity = (
        bench.measure(f"signals.blob_{name}(recording)", recording)[[0, 1, 3]]
        for name in ("area", "perimeter", "eccentricity")
    )
    areas = np.pi * np.array([150 * 150, 200 * 100, 0]) / (WIDTH * HEIGHT)
    assert area == pytest.approx(areas, rel=0.05)
    assert perimeter[0] == pytest.approx(300 * math.pi / math.sqrt(WIDTH * HEIGHT), rel=0.07)
    assert eccentricity == pytest.approx([0, math.sqrt(3) / 2, 0], abs=0.1)
    dark = bench.measure("signals.blob_area(recording, threshold=100, dark=True)", recording)
    assert dark[2] == pytest.approx(areas[0], rel=0.05)


@pytest.mark.parametrize(
    "region",
    [
        "(0, 0, 0.001, 0.001)",
        "(0, 0.5, 1, 0.51, True)",
        "(0.5, 0, 0.51, 1)",
        ".polygon((0, 0), (0.5, 0.5), (1, 1))",
        ".line((1, 1), (1, 1), within='scan')",
        "(0, 0, 1, 1, within='fan', fan=(9, 9, 0.1, 0, 1))",
    ],
)
def test_every_picture_signal_copes_with_a_sliver(bench, film, region):
    """Only movement and rays may find nothing to measure."""
    each = f"s(recording, Region{region}) for s in signals.BUILT_IN.values() if s.kind == 'video'"
    found = bench.measure(f"sum(np.isnan([{each}]))", film(texture(), texture()[::-1]))
    assert found.max() <= 5


def test_a_polygon_and_a_line_measure_only_what_they_cover(bench, film):
    picture = cv2.fillPoly(flat(40), [np.array([(0, 0), (WIDTH, 0), (0, HEIGHT)])], (200,) * 3)
    recording = film(picture)
    expected = {
        "polygon((0, 0), (1, 0), (0, 1))": 200,
        "polygon((0, 0), (1, 0), (1, 1))": 120,
        "line((0.1, 1), (1, 0.1))": 40,
        "line((0, 0), (1, 1))": 120,
    }
    for region, level in expected.items():
        found = bench.measure(f"signals.brightness(recording, Region.{region})", recording)
        assert found == pytest.approx([level], abs=2), region


@pytest.mark.parametrize(
    ("region", "advice"),
    [
        ("Region.polygon((0, 0), (1, 1))", "three corners"),
        ("Region.line((0, 0), (320, 240))", "from 0 to 1"),
        ("Region(0, 0, 1, 1, within='probe')", "'probe'"),
        ("Region(0, 0, 1, 1, fan=(1, 2))", "A fan is"),
        ("Region(0, 0, 1, 1, within='scan').crop(recording[0].gray)", "region.on(frame)"),
    ],
)
def test_a_wrong_region_is_explained(bench, film, region, advice):
    assert advice in bench.evaluate(region, film(flat(0)))


def test_a_relative_region_fits_two_machines(bench, film):
    """The lower right quarter of the fan is bright. The second machine draws it small and aside."""
    [picture] = scan(0.5, -0.3, 0.4)[:1]
    picture[64:, 64:] += np.uint8(100) * (picture[64:, 64:] > 0)
    full, aside = cv2.resize(picture, (400, 400)), np.zeros((400, 640), np.uint8)
    aside[60:380, 300:620] = cv2.resize(picture, (320, 320))
    for recording in (film(full), film(np.zeros_like(aside), aside)):
        for within in ("scan", "fan"):
            for left, level in ((0.3, 70), (0.55, 170)):
                region = f"Region({left}, 0.6, {left + 0.15}, 0.9, within={within!r})"
                found = bench.measure(f"signals.brightness(recording, {region})", recording)
                assert found[-1] == pytest.approx(level, abs=5), region


def test_lines_are_strongest_at_their_own_angle(bench, film):
    down, across = np.mgrid[:HEIGHT, :WIDTH]
    angles = [0, 45, 90, 135]
    distances = (across * math.sin(a) + down * math.cos(a) for a in np.radians(angles))
    recording = film(*((120 + 60 * np.sin(each / 12)).astype(np.uint8) for each in distances))
    found = [bench.measure(f"signals.lines(recording, angle={a})", recording) for a in angles]
    assert (np.array(found) > 0.4 * np.max(found)).tolist() == np.eye(4, dtype=bool).tolist()


def test_rays_and_arcs_are_told_apart_in_a_fan(bench, film):
    down, across = (np.mgrid[:128, :128] + 0.5) / 128
    plain = scan(0.5, -0.3, 0.5)[0]
    waves = 70 * np.arctan2(across - 0.5, down + 0.3), 70 * np.hypot(across - 0.5, down + 0.3)
    recording = film(plain, *(plain + (plain > 0) * np.uint8(40 * (1 + np.sin(w))) for w in waves))
    along, across = (
        bench.measure(f"signals.ray_lines(recording, running={way!r})", recording)
        for way in ("along", "across")
    )
    assert (along / along[0] > 3).tolist() == [False, True, False]
    assert (across / across[0] > 3).tolist() == [False, False, True]


@pytest.mark.parametrize("region", ["None", "Region(0.1, 0.05, 0.9, 1)"])
def test_movement_has_a_place_a_speed_and_a_shape_and_stays_where_it_stopped(bench, film, region):
    """A bar 240 pixels wide and 20 tall drops by 20 pixels a frame, from frame 2 to frame 12."""
    tops = [100 + 20 * min(max(frame - 2, 0), 10) for frame in range(18)]
    bars = (cv2.rectangle(flat(40), (320, top), (560, top + 20), (220,) * 3, -1) for top in tops)
    recording = film(*bars)

    def measured(name, settings=""):
        return bench.measure(f"signals.movement_{name}(recording, {region}{settings})", recording)

    seen = np.clip(tops, 120, None) / HEIGHT
    assert measured("height") == pytest.approx(1.04 - seen, abs=0.02)
    assert measured("position", ", 'top'") == pytest.approx(1 - seen, abs=0.02)
    assert measured("position") == pytest.approx(np.full(18, 440 / WIDTH), abs=0.02)
    assert measured("speed")[[0, 7, 17]] == pytest.approx([0, 0.5, 0], abs=0.06)
    assert measured("speed", ", 'up'").max() < 0.03
    assert (measured("shape") > 3).all()


def test_a_sharp_peak_counts_and_a_slow_wave_or_a_step_does_not(bench, file_recording):
    times = np.arange(1000) / 100
    readings = 5 * np.sin(times) + 9 * (times > 4)
    readings[[210, 710]] += 3, -2
    rows = "".join(f"{time},{value}\n" for time, value in zip(times, readings, strict=True))
    recording = file_recording("eeg.csv", f"time_s,eeg\n{rows}")
    for pointing, wanted in {"any": {8: 3, 28: 2}, "up": {8: 3}, "down": {28: 2}}.items():
        found = bench.measure(f"signals.sharp_peaks(recording, 0, {pointing!r})", recording)
        assert {int(at): round(found[at]) for at in np.flatnonzero(found > 1)} == wanted


@pytest.fixture
def gait(file_recording):
    """10 s of a 1 Hz stride, a gap of 5 s, then 10 s of a smaller 6 Hz tremor."""
    times = np.concatenate([np.arange(0, 10, 1 / 64), np.arange(15, 25, 1 / 64)])
    ankle = 9 + np.where(times < 10, 2 * np.sin(2 * np.pi * times), np.sin(12 * np.pi * times))
    rows = "".join(f"{time},{value},0\n" for time, value in zip(times, ankle, strict=True))
    return file_recording("gait.csv", "time_s,ankle,trunk\n" + rows)


def test_sensor_signals_on_either_side_of_a_gap(bench, gait):
    expected = {
        "peak_to_peak(recording, 'ankle')": (4, 2),
        "energy(recording, 0, seconds=2)": (2, 0.5),
        "dominant_frequency(recording)": (1, 6),
        "band_power_ratio(recording, 'ankle', band=[3, 8], reference=[0.5, 8])": (0, 1),
    }
    for call, (stride, tremor) in expected.items():
        wanted = [stride] * 40 + [math.nan] * 20 + [tremor] * 40
        found = bench.measure(f"signals.{call}", gait)
        assert found == pytest.approx(wanted, abs=0.02, nan_ok=True), call


def test_sources_abstain_in_a_gap(bench, gait):
    rows = bench.write("""
        @frame_source
        def tremor(frame): return signals.dominant_frequency(frame, "ankle") > 3

        @window_source(seconds=5)
        def small(window): return np.ptp(window.samples("ankle")) < 3 and window.sample_rate == 64
        """).rows([gait])
    assert rows == dict.fromkeys(["tremor", "small"], [0] * 40 + [-1] * 20 + [1] * 40)


def test_a_mistyped_channel_is_an_error(bench, gait):
    bench.write("@frame_source\ndef it(frame): return signals.energy(frame, 'ankel') > 1")
    [failure] = bench.run([gait]).failures
    assert (failure.line, failure.message) == (
        3,
        "No recording has a channel 'ankel'. Did you mean 'ankle'?",
    )
