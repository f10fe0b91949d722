import math

import cv2
import numpy as np
import pytest

from dugong_core.recordings import probe_file, write_video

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
    "region", ["(0, 0, 0.001, 0.001)", "(0, 0.5, 1, 0.51, True)", "(0.5, 0, 0.51, 1)"]
)
def test_every_picture_signal_copes_with_a_sliver(bench, film, region):
    each = f"s(recording, Region{region}) for s in signals.BUILT_IN.values() if s.kind == 'video'"
    assert np.isfinite(bench.measure(f"sum({each})", film(texture(), texture()[::-1]))).all()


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
