"""Stored quick models read the features by value. A changed feature needs a new block name."""

from pathlib import Path

import numpy as np
import pytest

from dugong_core.features import video
from dugong_core.features.sensors import sensor_blocks
from dugong_core.recordings import Picture, Recording, Samples

# Of each block: its width, and three sums in which every value has another weight.
PINNED = {
    "grey": {
        "change": (48, 1.85, 2.1, 15.33),
        "look": (102, 2.02, -1.38, 11.77),
        "rays": (15, 2.21, 3.61, 16.31),
        "sudden": (4, -0.94, -0.86, 1.86),
        "movement": (32, 0.42, 0.33, -0.49),
    },
    "colour": {
        "change": (48, 1.84, 2.1, 15.34),
        "look": (102, 2.03, 0.81, 10.6),
        "sudden": (4, -0.95, -0.87, 1.86),
        "movement": (32, 0.42, 0.32, -0.49),
    },
    "trace": {
        "rhythm": (42, -0.1, -0.16, -1.56),
        "level": (3, -0.56, -0.56, 2.56),
        "spikes": (8, 0.63, 1.08, 1.35),
    },
}


def summed(blocks):
    found = {}
    for name, (values, _) in blocks.items():
        weights = np.sin(np.arange(values.size) * np.array([[1.0], [0.37], [0.011]]))
        weights = weights.reshape(3, *values.shape) + np.cos(np.arange(values.shape[1]) * 2.3)
        sums = np.tensordot(weights, values.astype(float), 2) / len(values)
        found[name] = (values.shape[1], *sums.round(2).tolist())
    return found


def of_video(tint):
    """A bright blot crosses a striped picture, whose stripes drift."""
    times = np.arange(40) / 20
    recording = Recording("", "video", "", (Path(),), "", times, 2.0, {}, 128, 128)
    meter, (down, across) = video.VideoMeter(recording), np.mgrid[:128, :128]
    for time in times:
        gray = 90 + 30 * np.sin(across / 5 + down / 9 + time) + down / 4
        blot = np.exp(-((across - 20 - 45 * time) ** 2 + (down - 30 - 30 * time) ** 2) / 200)
        pixels = (
            gray[..., None] + 90 * blot[..., None] + tint * (across[..., None] - 64) * [1, 0, -1]
        )
        meter.add(Picture(pixels=lambda pixels=pixels: pixels.clip(0, 255).astype(np.uint8)))
    return meter.blocks()


def of_trace():
    times, frames = np.arange(640) / 64, np.arange(40) / 4
    values = np.column_stack([np.sin(times**2 * 9), 5 + np.sin(times * 7) + (times * 3) % 1])
    recording = Recording("", "sensor", "", (Path(),), "", frames, 10.0, {})
    return sensor_blocks(recording, Samples(times, values, ("x", "y"), 64, np.arange(41) * 16))


MEASURED = {"grey": lambda: of_video(0), "colour": lambda: of_video(0.8), "trace": of_trace}


@pytest.mark.parametrize("kind", MEASURED)
def test_the_features_keep_their_values(kind):
    assert summed(MEASURED[kind]()) == {
        name: pytest.approx(sums, abs=0.05) for name, sums in PINNED[kind].items()
    }
