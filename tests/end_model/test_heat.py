from dataclasses import replace

import cv2
import numpy as np
import pytest

from dugong_core.end_model import Settings, train
from dugong_core.end_model.heat import CELLS, heat_at
from dugong_core.recordings import probe_file, write_video
from tests.end_model.samples import CLASSES, SMALL, example
from tests.end_model.test_pretrained import tiny_encoder

RATE, FRAMES, SIDE = 10, 40, 96
MARK, FINDING = (0, 0), (4, 4)


def clip(path, truth, marked, visible, seed):
    """Grain, with text in the cell `MARK` on some frames and a blob in `FINDING` on some."""
    frames = np.random.default_rng(seed).integers(55, 75, (FRAMES, SIDE, SIDE), dtype=np.uint8)
    for frame, has_mark, has_blob in zip(frames, marked, visible, strict=True):
        if has_mark:
            cv2.putText(frame, "#", (1, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.55, 255, 2)
        if has_blob:
            cv2.circle(frame, (72, 72), 7, 170, -1)
    write_video(path, frames, RATE)
    return example(probe_file(path)[0], truth)


def stretch(start):
    return (np.arange(FRAMES) >= start) & (np.arange(FRAMES) < start + 12)


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """Clips in which the mark gives the answer away, or tells nothing, and one with both."""
    folder = tmp_path_factory.mktemp("heat")
    given_away, honest = [], []
    for seed, (start, other) in enumerate([(4, 22), (24, 8), (14, 14), (20, 2), (8, 12), (26, 20)]):
        truth = stretch(start)
        given_away.append(clip(folder / f"a{seed}.mp4", truth, truth, stretch(other), seed))
        honest.append(clip(folder / f"b{seed}.mp4", truth, stretch(other), truth, seed))
    both = clip(folder / "both.mp4", *[stretch(22)] * 3, seed=9).recording
    return {MARK: given_away, FINDING: honest}, both, folder / "cache"


@pytest.mark.parametrize("kind", ["network", "quick"])
@pytest.mark.parametrize("cell", [MARK, FINDING], ids=["mark", "finding"])
def test_the_heat_is_on_what_the_model_has_learned_to_read(studies, cell, kind):
    examples, both, cache = studies
    model = train(examples[cell], CLASSES, replace(SMALL, model=kind), cache)
    heat = heat_at(model, both, 28)
    hottest = np.unravel_index(heat.values.argmax(), (CELLS, CELLS))
    assert np.abs(np.subtract(hottest, cell)).max() <= 1
    assert heat.values[FINDING if cell == MARK else MARK] < 0.3
    assert heat.chance == pytest.approx(model.predict(both)[28, 1], abs=0.05)
    assert heat.covered_chance < 0.5 < heat.chance
    assert not heat_at(model, both, 5).values.any()


def test_a_pretrained_encoder_is_covered_on_one_picture(clips, tmp_path, monkeypatch):
    monkeypatch.setattr("dugong_core.features.backbone.SIZE", 56)
    tiny_encoder(tmp_path / "encoder", "resnet")
    model = train(clips, CLASSES, Settings(encoder=str(tmp_path / "encoder"), passes=8), tmp_path)
    values = heat_at(model, clips[0].recording, 27).values
    assert values[2:4, 2:4].max() == 1 > 3 * values[0, 0]


def test_a_tremor_is_found_on_its_own_channel(sensor_model, traces):
    recording, shaking = traces[0].recording, traces[0].probabilities[:, 1]
    inside = np.convolve(shaking, np.ones(5), "same")
    heat = heat_at(sensor_model, recording, int(inside.argmax()))
    assert heat.values[0] == 1
    assert heat.values[1] < 0.3
