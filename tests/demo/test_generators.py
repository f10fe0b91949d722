import csv

import numpy as np
import pytest

from dugong_core.demo import DEMOS, write_demo
from dugong_core.evaluation.metrics import f1
from dugong_core.label_model import majority_vote


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The valve demo as users get it, or a few recordings of another, with its sources run."""
    made = {}

    def get(kind):
        if kind not in made:
            count = None if kind in ("valve", "notes") else 6
            made[kind] = write_demo(tmp_path_factory.mktemp(kind), kind, recordings=count)
            made[kind].run()
        return made[kind]

    return get


def truth_of(project):
    truth = {each.name: [] for each in project.recordings}
    with (project.folder / project.settings.truth).open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            frames = truth[row["recording"]]
            assert int(row["start_frame"]) == len(frames)
            frames += [int(row["label"])] * (int(row["stop_frame"]) - len(frames))
    assert [len(frames) for frames in truth.values()] == [r.frames for r in project.recordings]
    return np.concatenate(list(truth.values()))


@pytest.mark.parametrize("kind", DEMOS)
def test_every_source_leans_the_right_way_and_none_is_the_truth(demo, kind):
    project = demo(kind)
    truth, votes = truth_of(project), project.votes()
    assert 0 < truth.mean() < 0.5
    for name, column in zip(votes.names, votes.on_frames().T, strict=True):
        lean = (column == 1).astype(int) - (column == 0)
        assert lean[truth == 1].mean() > lean[truth == 0].mean(), name
        assert f1(truth, column) < 1, name


@pytest.mark.parametrize("kind", DEMOS)
def test_sources_vote_at_several_resolutions(demo, kind):
    resolutions = {source.resolution for source in demo(kind).runner.definitions().sources}
    assert resolutions >= {"frame", "span", "recording"}


@pytest.mark.parametrize("kind", DEMOS)
def test_the_truth_is_no_expert_label_and_every_recording_has_a_patient(demo, kind):
    project = demo(kind)
    assert not project.expert.marks
    assert all(recording.patient for recording in project.recordings)


def test_on_the_valve_demo_the_defaults_beat_majority_vote_and_every_source(demo):
    project = demo("valve")
    truth, votes = truth_of(project), project.votes()
    rivals = [majority_vote(votes).argmax(axis=1), *votes.on_frames().T]
    assert f1(truth, project.labels().labels) > max(f1(truth, rival) for rival in rivals)
