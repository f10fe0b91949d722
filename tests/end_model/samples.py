"""Small generated recordings with a finding that a network can learn in a second or two."""

from dataclasses import replace

import numpy as np

from dugong_core import Project
from dugong_core.end_model import Example, Settings
from dugong_core.end_model.model_file import LONE, write_models
from dugong_core.recordings import probe_file, write_video

CLASSES = ("background", "finding")
SMALL = Settings(model="network", picture_size=32, passes=12)
DISORDERS = ["asthma", "gout", "angina", "eczema"]
OTHERS = ["tea", "sleep", "walks", "music", "golf"]
SPOT_SOURCE = """
from dugong_core import frame_source

@frame_source
def spot(frame):
    return frame.gray.max() > 160
"""


def example(recording, truth):
    return Example(recording, np.eye(2)[np.asarray(truth, int)], np.ones(recording.frames))


def spot_clip(path, start_s=0.8, stop_s=1.4, *, rate=25, size=(64, 48), seconds=2.4, seed=0):
    """A grainy picture in which a bright spot shows for a while."""
    random = np.random.default_rng(seed)
    width, height = size
    middles = (np.arange(round(seconds * rate)) + 0.5) / rate
    truth = (middles >= start_s) & (middles < stop_s)
    frames = random.integers(50, 80, (len(truth), height, width), dtype=np.uint8)
    frames[truth, height // 3 : height * 2 // 3, width // 3 : width * 2 // 3] = 230
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, frames, rate)
    return example(probe_file(path)[0], truth)


def spot_project(folder):
    """Four clips, and a source that has been run on them."""
    for seed, (start_s, stop_s) in enumerate([(0.8, 1.4), (0.2, 0.9), (1.5, 2.2), (0, 0)]):
        spot_clip(folder / "clips" / f"{seed}.mp4", start_s, stop_s, seed=seed)
    project = Project.create(folder / "project")
    (project.sources_folder / "spot.py").write_text(SPOT_SOURCE, encoding="utf-8")
    project.add(folder / "clips")
    project.run()
    return project


def tremor_trace(path, *, rate=64, seed=0, columns=("x", "y")):
    """A minute of slow sway, with stretches of a fast tremor on x."""
    random = np.random.default_rng(seed)
    times = np.arange(60 * rate) / rate
    shaking = random.random(20) < 0.3
    values = {
        "x": np.sin(times * 6) + np.sin(times * 40) * shaking[(times // 3).astype(int)],
        "y": 1000 + random.normal(size=len(times)),
    }
    rows = np.column_stack([times, *(values[column.lower()] for column in columns)])
    np.savetxt(path, rows, "%.6f", ",", header=",".join(["time_s", *columns]), comments="")
    recording = probe_file(path)[0]
    return example(recording, shaking[(recording.times // 3).astype(int)])


def note(path, seed=0, name="Someone"):
    """Words of which the disorders are the finding, unless they follow "no"."""
    random = np.random.default_rng(seed)
    words, truth = [name], [False]
    for _ in range(60):
        before, word = random.choice(["has", "no"]), random.choice(DISORDERS + OTHERS)
        words += [before, word]
        truth += [False, before == "has" and word in DISORDERS]
    path.write_text(" ".join(words), encoding="utf-8")
    return example(probe_file(path)[0], truth)


def as_patients(examples, count):
    """The examples over and over, each time as a patient of their own."""
    return [
        replace(each, recording=replace(each.recording, name=f"copy {i}", patient=f"patient {i}"))
        for i in range(count)
        for each in [examples[i % len(examples)]]
    ]


def save_briefly(model, path):
    """Save without the ONNX graph, which takes seconds."""
    write_models(path, {LONE: model}, with_onnx=False)
    return path


def accuracy(model, example):
    return np.mean(model.predict(example.recording).argmax(1) == example.probabilities.argmax(1))
