import numpy as np
import pytest

from dugong_core.authoring.overlay import overlay_of, peaks_of
from dugong_core.recordings import Samples, probe_file, write_video
from dugong_core.sources import signals
from dugong_core.sources.rules import Measure
from tests.scans import scan


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    """A streak sweeps from the left of a fan to its right."""
    folder = tmp_path_factory.mktemp("overlay")
    pictures = scan(0.5, -0.3, 0.5, streak=True)
    write_video(folder / "scan.mp4", pictures, 10, crf=5)
    [recording] = probe_file(folder / "scan.mp4")
    return lambda measure, frame: overlay_of(measure, recording, folder, frame)


@pytest.mark.parametrize(("frame", "angle"), [(0, -0.25), (19, 0.25)])
def test_the_overlay_lights_the_streak_in_the_frame_on_show(shown, frame, angle):
    box, strengths = shown(Measure("ray_lines", (0.1, 0.5, 0.9, 0.9), within="fan"), frame)
    rows, columns = np.nonzero(strengths > 0.7)
    x = box.left + (box.right - box.left) * columns / strengths.shape[1]
    y = box.top + (box.bottom - box.top) * rows / strengths.shape[0]
    assert np.median(np.arctan2(x - 0.5, y + 0.3)) == pytest.approx(angle, abs=0.015)


@pytest.mark.parametrize("name", signals.BUILT_IN)
def test_an_overlay_keeps_to_its_region(shown, name):
    corners = ((0.2, 0.2), (0.8, 0.2), (0.2, 0.8))
    found = shown(Measure(name, (0.2, 0.2, 0.8, 0.8), points=corners), 5)
    is_plain = name in ("brightness", "contrast", "histogram_change")
    assert (found is None) == (is_plain or signals.BUILT_IN[name].kind != "video")
    if found:
        assert found.strengths.min() == found.strengths[-50:, -50:].max() == 0
        assert 0 < found.strengths.max() <= 1 or name == "colour_share"


def test_a_traces_peaks_are_shown_at_their_samples():
    values = np.zeros((100, 2), np.float32)
    values[30, 0], values[60, 1] = 4, 5
    samples = Samples(np.arange(100) / 100, values, ("a", "b"), 100, np.array([0, 100]))
    for channel, expected in {"a": [10], "b": [40], None: [10, 40], "absent": []}.items():
        measure = Measure("sharp_peaks", options=(("channel", channel),))
        assert np.flatnonzero(peaks_of(measure, samples, slice(20, 90)) > 0).tolist() == expected
