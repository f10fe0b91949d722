"""What a blind reader is sent, and when a label counts as blind."""

import json
from itertools import count

import pytest

from dugong_core.data.expert import UNSURE
from dugong_core.web import prior, review
from dugong_core.web.reader import cookie_name, named_reader
from tests.project.traces import EPISODE, FRAMES, start_afresh, write_traces

ANN, BOB = 0, 1
RECEIPTS = count()


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    project = write_traces(tmp_path_factory.mktemp("traces"))
    project.define_question("quality", ["poor", "fair", "good"], ordered=True, whole=True)
    project.define_question("tremor", ["none", "mild", "severe"], ordered=True)
    project.readers.add("Bob")
    project.readers.assign(["Bob"], ["t3.csv", "t1.csv"])
    project.run()
    return project


@pytest.fixture
def project(traces):
    return start_afresh(traces)


def edit(project, name, action, sight="own", reader=BOB, **details):
    return review.edit(project, str(next(RECEIPTS)), name, action, sight, reader, **details)


def is_blind_now(project, name):
    edit(project, name, "span", start=0, stop=5, label=1)
    return project.expert.by(BOB).of(name).spans[0].blind


def test_nothing_hidden_has_any_effect_on_what_a_blind_reader_is_sent(project):
    def all_sent(sight):
        answers = [review.open_recording(project, "t1.csv", ["level"], sight, BOB)]
        answers.append(edit(project, "t1.csv", "span", sight, start=0, stop=9, label=1))
        answers.append(review.labels(project, "t1.csv", sight, BOB))
        answers += [review.queue(project, name, reader=BOB) for name in ("all", "random")]
        answers.append(review.queue(project, "assignment", reader=BOB))
        answers.append(edit(project, "t1.csv", "undo", sight))
        return json.dumps(answers)

    def change_all_that_is_hidden():
        for name in ("t0.csv", "t1.csv", "t3.csv"):
            project.expert.label_recording(name, 0)
            project.for_question("quality").expert.label_recording(name, 2)
        project.split.assign({"t1.csv": "test"})
        project.update_settings(disabled=("high_x", "peak"), prior={"prevalence": 0.6})

    for sight in ("own", "readers", "model"):
        before = start_afresh(project) and all_sent(sight)
        start_afresh(project)
        change_all_that_is_hidden()
        assert (all_sent(sight) == before) is (sight == "own")


@pytest.mark.parametrize(
    "show",
    [
        lambda project: review.open_recording(project, "t1.csv", reader=BOB),
        lambda project: review.labels(project, "t1.csv", "readers", BOB),
        lambda project: review.why(project, "t1.csv", 3, BOB),
        lambda project: prior.open_recording(project, "t1.csv", BOB),
        lambda project: project.expert.by(BOB).label_span("t1.csv", 70, 80, 0),
    ],
)
def test_a_label_is_not_blind_once_its_reader_has_been_shown_the_answer(project, show):
    review.open_recording(project, "t3.csv", reader=ANN)
    show(project)
    assert not review.open_recording(project, "t1.csv", sight="own", reader=BOB)["blind"]
    assert [is_blind_now(project, name) for name in ("t1.csv", "t3.csv")] == [False, True]


def test_a_blind_label_stays_blind_when_the_answer_is_shown_afterwards(project):
    assert is_blind_now(project, "t1.csv")
    review.open_recording(project, "t1.csv", reader=BOB)
    edit(project, "t1.csv", "rest", start=0, stop=FRAMES)
    assert [mark.blind for mark in project.expert.by(BOB).of("t1.csv").spans] == [True, False]


@pytest.mark.parametrize("sight", ["readers", "model"])
def test_a_settled_label_is_blind_unless_the_adjudicator_saw_the_model(project, sight):
    for reader in (ANN, BOB):
        edit(project, "t1.csv", "span", reader=reader, start=30, stop=50, label=reader)
    (entry,) = review.queue(project, "disagreements")["entries"]
    review.open_recording(project, entry["id"], sight=sight, reader=BOB)
    edit(project, "t1.csv", "settle", "readers", label=1, span=entry["span"])
    (mark,) = project.expert.of("t1.csv").spans
    assert (mark[:3], mark.blind) == ((*EPISODE, 1), sight == "readers")


def test_an_assignment_lists_its_questions_and_ticks_what_is_labelled_in_full(project):
    sent = [
        edit(project, "t1.csv", "span", start=start, stop=stop, label=0, origin="manual")
        for start, stop in [(0, 5), (5, FRAMES)]
    ]
    own = project.recording("t1.csv").id
    assert [each["labelled"][own]["finished"] for each in sent] == [False, True]
    assert {mark.origin for mark in project.expert.of("t1.csv").spans} == {"assigned"}
    entries = review.queue(project, "assignment", reader=BOB)["entries"]
    listed = [(each["name"], each["done"], each["questions"]) for each in entries]
    assert listed == [("t3.csv", False, [0]), ("t1.csv", True, [0])]


def test_a_whole_question_keeps_only_its_last_answer(project):
    quality = project.for_question("quality")
    answers = [edit(quality, "t1.csv", "whole", label=label) for label in (2, 0, UNSURE, 1)]
    shown = [answer["questions"][1]["own"]["lane"]["answer"] for answer in answers]
    assert shown == ["good", "poor", "unsure", "fair"]
    assert [bool(answer["replaced"]) for answer in answers] == [False, True, True, True]
    assert quality.expert.of("t1.csv").spans == ()


def test_a_grade_spares_frames_that_have_one_until_all_do(project):
    tremor = project.for_question("tremor")
    edit(tremor, "t1.csv", "span", start=10, stop=20, label=2)
    for label, expected in [(1, [1, 2, 1]), (0, [0])]:
        edit(tremor, "t1.csv", "grade", start=0, stop=FRAMES, label=label)
        assert [mark.label for mark in tremor.expert.of("t1.csv").spans] == expected


def test_a_browser_that_names_no_known_reader_is_asked(project):
    said = [named_reader(project, {cookie_name(project): value}) for value in ("1", "0", "7", "")]
    assert said == [BOB, ANN, None, None]
