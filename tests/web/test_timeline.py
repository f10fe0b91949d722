import base64
import json
from types import SimpleNamespace

import numpy as np
import pytest

from dugong_core.data import Votes
from dugong_core.end_model.answers import Answer
from dugong_core.project import Project
from dugong_core.web.review import open_recording
from dugong_core.web.timeline import channels, source_lanes
from tests.project.traces import FRAMES, write_traces


def unpacked(array):
    return np.frombuffer(base64.b64decode(array["base64"]), array["dtype"])


def lanes_of(scene):
    (question,) = scene["questions"]
    return [question["own"]["lane"], *question["lanes"], *scene["lanes"]]


def test_review_has_every_lane(tmp_path, monkeypatch):
    project = write_traces(tmp_path)
    predicted = np.tile([0.25, 0.75], (FRAMES, 1))
    answer = Answer(predicted, 0.75, np.zeros(FRAMES, bool))
    monkeypatch.setattr(project.training, "answer", lambda recording: answer)
    scene = json.loads(json.dumps(open_recording(project, "t1.csv", ["level"]), allow_nan=False))
    lanes = {lane["title"]: lane for lane in lanes_of(scene) if lane["height"]}
    assert list(lanes) == [
        *("Your labels", "Probability", "Episodes", "Majority vote", "End model"),
        *("high_x", "high_y", "high_z", "peak", "level"),
    ]
    expected = project.labels([project.index("t1.csv")]).probabilities[:, 1]
    assert unpacked(lanes["Probability"]["curves"][0]["values"]) == pytest.approx(expected)
    assert unpacked(lanes["End model"]["curves"][0]["values"]) == pytest.approx(0.75)
    assert unpacked(lanes["peak"]["spans"]["start"]).tolist() == list(range(0, FRAMES, 10))
    assert lanes["Probability"]["threshold"] == project.model().threshold_

    for name in ("t1.csv", "t3.csv"):
        project.review.label_span(name, 20, 50, 1)
        project.review.label_rest(name, 0, FRAMES)
    project.model()
    lanes = {lane["id"]: lane for lane in lanes_of(open_recording(project, "t5.csv"))}
    assert unpacked(lanes["rules"]["spans"]["start"]).tolist() == [30]
    assert unpacked(lanes["labels"]["spans"]["start"])[0] < 30


def test_a_graded_vote_has_its_strength_and_a_set_of_classes_its_phrase():
    graded = [[0.1, 0.7, 0.2], [0, 0.5, 0.5], [0, 0, 1]]
    votes = Votes.from_matrix(np.zeros((3, 1), int), classes=3).with_probabilities("net", graded)
    source = SimpleNamespace(name="net", resolution="frame")
    spans = source_lanes(votes, [source])[0]["spans"]
    assert unpacked(spans["label"]).tolist() == [1, 1, 2]
    assert unpacked(spans["strength"]) == pytest.approx([0.7, 0.5, 1])
    assert [spans["phrases"][at] for at in unpacked(spans["phrase"])] == ["", "not #0", ""]


def test_a_long_trace_keeps_its_spike_and_its_gap(tmp_path):
    times = np.append(np.arange(5000), np.arange(6000, 9000)) / 100
    rows = np.column_stack([times, 9.0 * (times == 12.34) + np.sin(times)])
    np.savetxt(tmp_path / "a.csv", rows, "%.2f", ",", header="time_s,x", comments="")
    project = Project.create(tmp_path / "project")
    project.add(tmp_path / "a.csv")
    page = channels(project, "a.csv", 0, project.recording("a.csv").frames)
    edges, values = unpacked(page["edges"]), unpacked(page["lanes"][0]["curves"][0]["values"])
    assert len(edges) == len(values) + 1 < len(times)
    assert edges[np.nanargmax(values)] == pytest.approx(12.34, abs=0.05)
    assert np.isnan(values[np.searchsorted(edges, 55)])
