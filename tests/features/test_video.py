import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from dugong_core.features import measure, video
from dugong_core.features.fan import median_picture, ray_features
from dugong_core.recordings import Picture, Recording, probe_file, read_frames, write_video
from dugong_core.recordings.scan import find_fan
from tests.clips import AWKWARD, clip_recording
from tests.scans import scan

WIDTHS = {"movement": 32, "sudden": 4, "change": 48, "look": 102}


def measured(picture_at, frames, rate=30):
    times = np.arange(frames) / rate
    recording = Recording("", "video", "", (Path(),), "", times, frames / rate, {}, 64, 64)
    meter = video.VideoMeter(recording)
    for index in range(frames):
        meter.add(Picture(gray=lambda index=index: picture_at(index)))
    return {name: block.values for name, block in meter.blocks().items()}


def square(top, left=20):
    pixels = np.full((64, 64), 60, np.uint8)
    pixels[top : top + 12, left : left + 12] = 200
    return pixels


@pytest.mark.parametrize(("frames", "rows"), [(1, 1), (2, 1), (4, 2), (60, 20)])
def test_any_length_gives_every_block(tmp_path, frames, rows):
    blocks = measure(clip_recording(tmp_path / "a.mp4", frames, rate=30))
    blocks.pop("rays", None)
    lengths = dict.fromkeys(WIDTHS, rows) | {"sudden": frames}
    for name, (values, _) in blocks.items():
        assert (values.shape, values.dtype) == ((lengths.pop(name), WIDTHS[name]), np.float16)
        assert np.isfinite(values).all()
    assert not lengths


@pytest.mark.parametrize(
    "name", ["24fps.mp4", "rotated_90.mp4", "mjpeg.avi", "odd_size.mp4", "animation.gif"]
)
def test_thumbnails_from_the_decoders_planes_show_the_upright_picture(tmp_path, name):
    picture = list(read_frames(probe_file(AWKWARD[name].write(tmp_path / name))[0]))[5]
    converted = Picture(pixels=lambda: picture.pixels)
    for plane in range(3):
        expected = converted.small_plane(plane, 16).astype(int)
        assert np.ptp(expected) > 20
        assert np.abs(picture.small_plane(plane, 16) - expected).mean() < 3


@pytest.mark.parametrize("cut", [30, 31, 32])
def test_one_cut_shows_on_its_own_frame(cut):
    sudden = measured(lambda index: square(5) + 40 * (index >= cut), 60)["sudden"]
    assert [np.flatnonzero(column > 1).tolist() for column in sudden.T] == [[cut]] * 4


def test_movement_follows_what_falls_and_stays_where_it_stopped():
    movement = measured(lambda index: square(2 + min(index // 3, 45)), 180)["movement"]
    height, speed_across, speed_down = movement[:, 0], movement[:, -2], movement[:, -1]
    assert (np.diff(height[1:45]) > 0).all()
    assert (height[46:] == height[45]).all()
    assert (speed_down[1:45] > 1).all()
    assert (speed_down[46:] == 0).all()
    assert np.abs(speed_across).max() < 0.1


def test_chunks_leave_no_seam(monkeypatch):
    whole = measured(lambda index: square(index // 3), 150)
    monkeypatch.setattr(video, "_CHUNK_ROWS", 7)
    chunked = measured(lambda index: square(index // 3), 150)
    assert {name: len(values) for name, values in chunked.items()} == {
        name: len(values) for name, values in whole.items()
    }
    without_median = {"change": np.r_[:16, 32:48], "movement": np.r_[:10, 20:32]}
    for name in ("sudden", "look", "change", "movement"):
        columns = without_median.get(name, slice(None))
        np.testing.assert_allclose(chunked[name][:, columns], whole[name][:, columns], atol=0.01)


def test_a_longer_video_holds_no_more_pictures(monkeypatch):
    monkeypatch.setattr(video, "_CHUNK_ROWS", 40)
    peaks = []
    for frames in (80, 800, 800):
        tracemalloc.start()
        measured(lambda index: square(index % 50), frames, rate=10)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert min(peaks[1:]) < 1.3 * peaks[0]  # All of the process is traced, so one run may jump.


def test_the_median_picture_is_numpys():
    pictures = np.random.default_rng(0).integers(0, 256, (9, 5, 5), np.uint8)
    np.testing.assert_array_equal(median_picture(pictures), np.median(pictures, axis=0))


@pytest.mark.parametrize(
    ("x", "y", "half_angle", "aspect"),
    [(0.5, -0.3, 0.5, 1.0), (0.8, 0.04, 0.7, 1.5), (0.9, -0.5, 0.3, 16 / 9)],
)
def test_the_fan_is_found(x, y, half_angle, aspect):
    fan = find_fan(scan(x, y, half_angle, aspect), aspect)
    np.testing.assert_allclose(fan[:3], (x, y, half_angle), atol=0.07)
    assert fan.y + fan.far == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("level", [0, 120])
def test_a_picture_with_no_fan_is_one_rectangle(level):
    fan = find_fan(np.full((3, 128, 128), level, np.uint8), 2.0)
    assert fan.half_angle < 0.02
    edges = fan.x, fan.y + fan.near, fan.y + fan.far, fan.near * fan.half_angle
    np.testing.assert_allclose(edges, (1, 0, 1, 1), atol=0.03)


@pytest.mark.parametrize(
    ("tint", "has_rays"),
    [((1, 1, 1), True), ((1, 0.8, 0.5), True), (np.linspace((1, 1, 0), (0, 1, 1), 128), False)],
)
@pytest.mark.parametrize("frames", [1, 19])
def test_only_video_of_one_hue_has_rays(tmp_path, tint, has_rays, frames):
    pictures = scan(0.5, -0.3, 0.5)[:frames, ..., None] * tint
    write_video(tmp_path / "a.mp4", pictures.astype(np.uint8), 10)
    blocks = measure(probe_file(tmp_path / "a.mp4")[0])
    assert ("rays" in blocks) == has_rays
    if has_rays:
        assert np.isfinite(blocks["rays"].values).sum(axis=1).tolist() == [15] * ((frames + 1) // 2)


def test_a_moving_streak_shows_and_a_still_shadow_does_not():
    plain, streak, shadow = (
        ray_features(scan(0.5, -0.3, 0.5, **what), 1.0).mean(axis=0)[[8, 11, 14]]
        for what in ({}, {"streak": True}, {"shadow": True})
    )
    assert (streak > plain + 0.2).all()
    np.testing.assert_allclose(shadow, plain, atol=0.1)


def test_a_caption_beside_the_fan_leaves_no_trace():
    pictures = scan(0.5, -0.3, 0.4)
    named = pictures.copy()
    named[:, 8:20:3, 112:126] = 255
    named[5:, 22:26, 1:7] = 200  # This one comes later.
    plain, captioned = (measured(each.__getitem__, 20) for each in (pictures, named))
    assert [name for name in plain if not np.array_equal(plain[name], captioned[name])] == []
