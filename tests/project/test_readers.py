import csv
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from dugong_core import DugongError, Project
from dugong_core.cli import main
from dugong_core.data.expert import DISPUTED, Mark, Marks
from dugong_core.exchange.imports import ImportOptions
from tests.exchange.study import FRAMES, copy_of

FIRST, SECOND = "smith00_0.csv", "smith00_1.csv"


@pytest.fixture
def project(study, tmp_path):
    return copy_of(study, tmp_path / "project")


@pytest.fixture
def ann_and_bo(project):
    return [project.expert.by(project.readers.add(name)) for name in ("Ann", "Bo")]


def spans(store, name=FIRST):
    return [mark[:3] for mark in store.of(name).spans]


def test_undo_is_each_readers_own(project, ann_and_bo):
    ann, bo = ann_and_bo
    ann.label_span(FIRST, 0, 4, 1)
    bo.label_span(FIRST, 2, 6, 0)
    assert spans(project.expert) == [(0, 2, 1), (2, 4, DISPUTED), (4, 6, 0)]
    assert project.expert.disagreements() == [(FIRST, 2, 4, False)]
    assert project.dataset().expert.frames[:6].tolist() == [1, 1, -1, -1, 0, 0]
    assert (project.expert.undo(), ann.undo(), ann.undo()) == ([], [FIRST], [])
    assert spans(project.expert) == spans(bo) == [(2, 6, 0)]
    bo.label_span(SECOND, 0, 1, 1)
    assert (ann.redo(), spans(ann), bo.steps()) == ([FIRST], [(0, 4, 1)], (2, 0))


def test_an_adjudication_changes_no_readers_labels_and_can_be_undone(project, ann_and_bo):
    ann, bo = ann_and_bo
    ann.label_span(FIRST, 0, 4, 1)
    bo.label_span(FIRST, 0, 4, 0)
    project.expert.adjudicate(FIRST, 1, (0, 4))
    assert (spans(project.expert), spans(bo)) == ([(0, 4, 1)], [(0, 4, 0)])
    assert list(project.expert.readings()) == ["Ann", "Bo"]
    project.expert.undo()
    assert spans(project.expert) == [(0, 4, DISPUTED)]
    project.expert.label_span(FIRST, 0, 4, 0)
    project.readers.settle_by_majority(True)
    assert spans(project.expert) == [(0, 4, 0)]


def test_readers_who_write_at_once_lose_nothing(project, ann_and_bo):
    def label_every_other_frame(reader, first):
        own = Project.open(project.folder).expert.by(reader)
        for frame in range(first, 20, 2):
            own.label_span(FIRST, frame, frame + 1, 1)

    with ThreadPoolExecutor() as pool:
        list(pool.map(label_every_other_frame, ["Ann", "Bo"], [0, 1]))
    assert spans(project.expert) == [(0, 20, 1)]
    assert [own.steps() for own in ann_and_bo] == [(10, 0)] * 2


def test_one_step_covers_several_questions_or_saves_nothing(project):
    other = project.define_question("tremor")
    with project.expert.one_step():
        project.expert.label_span(FIRST, 0, 4, 1)
        project.expert.label_span(FIRST, 4, 6, 0)
        other.expert.label_recording(SECOND, 1, blind=True)
    assert (list(project.expert.marks), other.expert.of(SECOND).blind) == ([FIRST], True)
    revision = project.expert.revision
    other.expert.label_span(SECOND, 0, 1, 1)
    assert (project.expert.undo(), project.expert.revision) == ([SECOND], revision)
    assert project.expert.turn(redo=False) == [(0, FIRST), (other.question_id, SECOND)]

    def one_good_edit_and_one_bad():
        with project.expert.one_step():
            project.expert.label_span(FIRST, 0, 4, 1)
            other.expert.label_recording(SECOND, 5)

    with pytest.raises(DugongError, match="no class 5"):
        one_good_edit_and_one_bad()
    assert (project.expert.marks, other.expert.marks) == ({}, {})


def test_names_are_kept_apart_and_a_new_one_keeps_the_labels(project, ann_and_bo):
    project.expert.label_recording(FIRST, 1)
    project.readers.rename("first reader", " Dr  Lee ")
    assert list(project.expert.readings()) == ["Dr Lee"]
    assert project.readers.add("ANN") == ann_and_bo[0].reader
    for name in ("ann", " ", "dugong"):
        with pytest.raises(DugongError, match="name"):
            project.readers.rename("Bo", name)
    ann_and_bo[0].label_recording(FIRST, 0)
    with pytest.raises(DugongError, match="stays"):
        project.readers.remove("Ann")
    project.readers.remove("Bo")
    assert project.readers.names == ("Dr Lee", "Ann")
    assert project.readers.add("Cy") != ann_and_bo[1].reader


def test_assignments_follow_each_readers_progress(project, ann_and_bo):
    project.readers.assign_at_random(["Ann", "Bo"], 4)
    hers, his = project.readers.assignments()
    assert (hers.recordings, hers.origin, hers.is_blind) == (his.recordings, "random", True)
    ann_and_bo[0].label_recording(hers.recordings[0], 0)
    ann_and_bo[0].label_span(hers.recordings[1], 0, FRAMES - 1, 0)
    assert [len(each.waiting) for each in project.readers.assignments()] == [3, 4]
    project.readers.assign_at_random(["Ann"], 20)
    project.readers.assign(["Ann"], [FIRST], blind=False)
    _, rest, chosen = project.readers.assignments("Ann")
    assert (len({*hers.recordings, *rest.recordings}), chosen.origin) == (24, "assigned")
    with pytest.raises(DugongError, match="left to draw"):
        project.readers.assign_at_random(["Ann"], 1)


def test_labels_of_every_reader_and_question_follow_new_frames(study, project, ann_and_bo):
    ann, bo = ann_and_bo
    other = project.define_question("tremor").expert.by("Bo")
    ann.label_span(FIRST, 4, 12, 1, blind=True)
    bo.label_span(FIRST, 4, 12, 0)
    other.label_span(FIRST, 0, 8, 1)
    project.expert.adjudicate(FIRST, 1, (4, 8))
    (time,) = (mark.time for mark in ann.timed_marks()[FIRST].spans)
    arguments = [str(project.folder), str(study / "data" / FIRST), "--frame-seconds", "0.5"]
    assert main(["add", *arguments]) == 0
    assert ann.timed_marks()[FIRST].spans == ((2, 6, 1, "manual", True, time),)
    assert (spans(other), spans(project.expert)) == ([(0, 4, 1)], [(2, 4, 1), (4, 6, DISPUTED)])


def test_an_import_leaves_other_readers_alone_and_is_undone_as_one(project, tmp_path):
    table = tmp_path / "labels.csv"
    project.expert.label_span(FIRST, 0, 4, 1)
    table.write_text(f"file,start_frame,stop_frame,label\n{FIRST},0,4,no")
    project.importing.import_expert([table], ImportOptions(reader="Ann"), overwrite=True)
    assert [own[FIRST].spans for own in project.expert.readings().values()] == [
        (Mark(0, 4, 1),),
        (Mark(0, 4, 0, "import"),),
    ]
    table.write_text(f"file,label,rater\n{SECOND},yes,ann\n{SECOND},no,Bo\n{SECOND},no,Cy")
    project.importing.import_expert([table])
    project.expert.by("Cy").label_span(FIRST, 9, 10, 1)
    assert project.importing.undo() == {"Ann": [SECOND], "Bo": [SECOND]}
    assert sorted(project.expert.by("Cy").marks) == [FIRST, SECOND]


def test_dugong_is_compared_on_labels_that_it_never_saw(study, project, tmp_path, capsys):
    folder, out = str(project.folder), tmp_path / "out"
    assert main(["agreement", folder, "--no-model"]) == 1
    assert "--reader NAME" in capsys.readouterr().err
    rng = np.random.default_rng(0)
    guesses = {
        each.name: tuple(Mark(at, at + 4, int(rng.random() < 0.5)) for at in range(0, FRAMES, 4))
        for each in project.recordings[:8]
    }
    for name in ("=Ann", "Bo"):
        own = project.expert.by(project.readers.add(name))
        own.edit({n: partial(lambda s, _: Marks(s), marks) for n, marks in guesses.items()})
    assert "test" in project.split.sides.values()
    assert main(["agreement", folder, "--out", str(out)]) == 0
    with (out / "agreement.csv").open() as file:
        rows = {(r["reader_a"], r["reader_b"], r["level"]): r for r in csv.DictReader(file)}
    assert float(rows["'=Ann", "Bo", "frames"]["kappa"]) == 1
    # The labels are noise, so only a model that had been shown them could agree.
    dugong = rows["Bo", "Dugong", "frames"]
    assert (abs(float(dugong["kappa"])) < 0.3, dugong["patients"]) == (True, "4")
    assert f"{FIRST},Bo," in (out / "reader_labels.csv").read_text()


def test_the_end_model_does_not_learn_from_disputed_frames(project, ann_and_bo):
    ann, bo = ann_and_bo
    ann.label_span(FIRST, 0, 4, 1)
    bo.label_span(FIRST, 2, 6, 0)
    ann.label_recording(SECOND, 1)
    bo.label_recording(SECOND, 0)
    first, second, *_ = project.training.examples()
    assert (first.weights[:7].tolist(), second.weights.any()) == ([2, 2, 0, 0, 2, 2, 1], False)


def test_a_lone_question_takes_the_column_of_its_name(project, tmp_path):
    project.question_editor.rename(project.question_id, "gait")
    (tmp_path / "labels.csv").write_text(f"file,Gait\n{FIRST},freeze")
    project.importing.import_expert([tmp_path / "labels.csv"])
    assert project.expert.of(FIRST).somewhere == 1
