"""What must hold of every demo, once its sources have run."""

import csv

import numpy as np

from dugong_core.evaluation.metrics import f1


def truth_of(project):
    truth = {each.name: [] for each in project.recordings}
    with (project.folder / project.settings.truth).open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            frames = truth[row["recording"]]
            assert int(row["start_frame"]) == len(frames)
            frames += [int(row["label"])] * (int(row["stop_frame"]) - len(frames))
    assert [len(frames) for frames in truth.values()] == [r.frames for r in project.recordings]
    return np.concatenate(list(truth.values()))


def check_demo(project):
    truth, votes = truth_of(project), project.votes()
    assert 0 < truth.mean() < 0.5
    for name, column in zip(votes.names, votes.on_frames().T, strict=True):
        lean = (column == 1).astype(int) - (column == 0)
        assert lean[truth == 1].mean() > lean[truth == 0].mean(), f"{name} leans the wrong way"
        assert f1(truth, column) < 1, f"{name} is the truth"
    resolutions = {source.resolution for source in project.runner.definitions().sources}
    assert resolutions >= {"frame", "span", "recording"}
    assert not project.expert.marks
    assert all(recording.patient for recording in project.recordings)
