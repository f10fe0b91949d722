"""The end model's queue, lane and heat map in Review, and its unanswered frames in Evaluate."""

import json

import numpy as np
import pytest

from dugong_core.end_model import Settings
from dugong_core.end_model.answers import Answer
from dugong_core.errors import DugongError
from dugong_core.evaluation.levels import END_MODEL
from dugong_core.web import review
from tests.project.traces import EPISODE, FRAMES, start_afresh, write_traces
from tests.web.test_timeline import lanes_of, unpacked


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    project = write_traces(tmp_path_factory.mktemp("traces"))
    with pytest.raises(DugongError, match="no end model yet"):
        review.queue(project, "end_model")
    keep_as_test(project, "t5.csv")
    project.training.train(Settings(model="quick"))
    return project


@pytest.fixture
def project(traces):
    keep_as_test(start_afresh(traces), "t5.csv")
    return traces


def keep_as_test(project, name):
    project.expert.label_recording(name, 0)
    project.expert.label_span(name, *EPISODE, 1)
    project.split.assign({name: "test"})


@pytest.fixture
def wrong(project, monkeypatch):
    """The model agrees with the labels, but for some false alarms and unanswered frames."""
    alarms = {"t0.csv": (10, 14, 0.99), "t2.csv": (10, 30, 0.8), "t5.csv": (0, 25, 0.99)}

    def answer(recording):
        finding = project.labels([project.index(recording.name)]).labels * 1.0
        start, stop, chance = alarms.get(recording.name, (0, 0, 0))
        finding[start:stop] = chance
        unlike = (np.arange(len(finding)) >= 40) & (recording.name in ("t1.csv", "t5.csv"))
        finding[unlike] = 0
        return Answer(np.column_stack([1 - finding, finding]), finding.max(), unlike, "it is flat")

    monkeypatch.setattr(project.training, "answer", answer)
    monkeypatch.setattr(project.training, "unanswered", list)


def test_the_queue_runs_the_model_by_itself(project):
    assert project.training.unanswered()
    listed = review.queue(project, "end_model")
    while listed.get("is_coming"):
        listed = review.queue(project, "end_model", again=True)
    assert (listed["note"], project.training.unanswered()) == ("", [])


def test_the_queue_leaves_out_test_patients_and_frames_with_no_answer(project, wrong):
    entries = review.queue(project, "end_model")["entries"]
    assert [(each["name"], each["span"], each["reason"]) for each in entries] == [
        ("t2.csv", [10, 30], "5.0 s long"),
        ("t0.csv", [10, 14], "1.0 s long, sure"),
    ]


def test_frames_with_no_answer_are_grey_have_no_heat_and_count_as_missed(project, wrong):
    lanes = {lane["id"]: lane for lane in lanes_of(review.open_recording(project, "t1.csv"))}
    lane = lanes["end model"]
    assert np.isnan(unpacked(lane["curves"][0]["values"])).tolist() == [False] * 40 + [True] * 40
    assert [unpacked(lane["spans"][edge]).item() for edge in ("start", "stop")] == [40, FRAMES]
    assert "it is flat" in lane["note"]
    assert review.end_model.heat(project, "t1.csv", 45) == {
        "text": "The end model gives no answer here."
    }
    comparison = project.evaluation.evaluate()
    assert comparison.levels["frames"].scores[END_MODEL]["sensitivity"].value == 0.5
    assert any("no answer on 40 of 80 scored frames" in each for each in comparison.cautions)


def test_the_end_model_has_no_effect_on_what_a_blind_reader_is_sent(project, monkeypatch):
    def sent():
        queues = [review.queue(project, name) for name in ("all", "random", "assignment")]
        return json.dumps([review.open_recording(project, "t2.csv", sight="own"), queues])

    project.training.predict([project.recording("t2.csv")])
    with_model = sent()
    monkeypatch.setattr(type(project.training), "trained", None)
    assert sent() == with_model


def test_a_blind_reader_is_not_offered_the_heat_and_whoever_gets_it_is_not_blind(project):
    def sent(sight):
        return review.open_recording(project, "t3.csv", sight=sight)

    assert project.training.trained.id not in json.dumps(sent("own"))
    assert sent("own")["blind"]
    assert "chance of" in json.dumps(review.end_model.heat(project, "t3.csv", 40), allow_nan=False)
    assert not sent("own")["blind"]
    assert sent("model")["questions"][0]["looks"] == project.training.trained.id
    assert review.open_recording(project, "u.txt")["questions"][0]["looks"] is None
