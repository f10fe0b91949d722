from functools import partial

import pytest

from dugong_core import DugongError, Project
from dugong_core.data.expert import UNREVIEWED, UNSURE, Marks
from tests.exchange.study import FRAMES, PATIENTS, copy_of

FIRST = "smith00_0.csv"


@pytest.fixture
def project(study, tmp_path):
    return copy_of(study, tmp_path / "project")


def label_everyone(project):
    for recording in project.recordings:
        project.expert.label_span(recording.name, 0, 5, 0)


def test_labels_and_their_undo_survive_reopening(project):
    project.expert.label_span(FIRST, 0, 3, 1)
    project.expert.label_span(FIRST, 2, FRAMES, UNSURE)
    expert = Project.open(project.folder).expert
    assert expert.labels().frames[:4].tolist() == [1, 1, UNREVIEWED, UNREVIEWED]
    assert expert.undo() == [FIRST]
    assert project.expert.labels().frames[:4].tolist() == [1, 1, 1, UNREVIEWED]
    expert.undo()
    assert (expert.marks, expert.undo(), expert.steps()) == ({}, [], (0, 2))
    expert.redo()
    expert.label_recording(FIRST, 0)
    assert expert.steps() == (2, 0)
    assert expert.labels().recordings[:2].tolist() == [0, UNREVIEWED]


@pytest.mark.parametrize("span", [(-1, 2, 1), (3, 3, 1), (0, FRAMES + 1, 1), (0, 2, 2)])
def test_impossible_labels_change_nothing(project, span):
    with pytest.raises(DugongError, match=FIRST):
        project.expert.label_span(FIRST, *span)
    assert not project.expert.marks


def test_a_third_of_labelled_patients_are_held_out_whole(project):
    assert not project.split.test_recordings
    label_everyone(project)
    sides = project.split.sides
    assert list(sides.values()).count("test") == PATIENTS // 3
    assert project.split.test_recordings == {
        each.name for each in project.recordings if sides[each.patient] == "test"
    }


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize("affected", [(0, 3, 6), (2, 5, 8), (9, 10, 11), (0, 1, 2, 4, 7, 8)])
def test_a_third_with_a_finding_are_held_out_and_a_third_without(project, affected, at_once):
    changes = {
        f"smith{at:02}_0.csv": partial(Marks.with_whole, label=int(at in affected), frames=FRAMES)
        for at in range(PATIENTS)
    }
    for batch in [changes] if at_once else [{name: each} for name, each in changes.items()]:
        project.expert.edit(batch)
    found = [each.has_finding for each in project.evaluation.patients() if each.side == "test"]
    assert (sum(found), len(found)) == (len(affected) // 3, PATIENTS // 3)


def test_findings_that_follow_a_first_label_do_not_empty_the_test_set(project):
    for patient in range(PATIENTS):
        project.expert.label_recording(f"smith{patient:02}_0.csv", 0)
        project.expert.label_recording(f"smith{patient:02}_1.csv", int(patient != 2))
    assert list(project.split.sides.values()).count("test") == 3


def test_findings_that_follow_a_first_label_do_not_all_go_to_the_test_set(project):
    for patient in range(PATIENTS):
        project.expert.label_span(f"smith{patient:02}_0.csv", 0, 5, 0)
        project.expert.label_span(f"smith{patient:02}_0.csv", 5, 9, int(patient >= 5))
    found = [each.side for each in project.evaluation.patients() if each.has_finding]
    assert (found.count("dev"), found.count("test")) == (4, 3)


def test_a_patient_keeps_their_side(project):
    label_everyone(project)
    sides = project.split.sides
    while project.expert.undo():
        pass
    for recording in reversed(project.recordings):
        project.expert.label_span(recording.name, 0, 1, 1)
    assert project.split.sides == sides


def test_someone_must_be_left_to_learn_from(project):
    label_everyone(project)
    with pytest.raises(DugongError, match="At least one patient"):
        project.split.assign(dict.fromkeys(project.split.sides, "test"))


def test_a_test_patient_whose_label_is_undone_is_replaced(project):
    for patient in range(3):
        project.expert.label_recording(f"smith0{patient}_0.csv", 0)
    project.expert.undo()
    project.expert.label_recording("smith03_0.csv", 0)
    assert project.split.sides == {"smith00": "dev", "smith01": "dev", "smith03": "test"}


def test_a_finding_somewhere_is_trained_on(project):
    project.update_settings(disabled=project.source_names())
    project.expert.label_recording(FIRST, 1)
    assert project.training.examples()[0].weights.all()
    whole, unlabelled, *_ = project.training.examples("recordings")
    assert (whole.probabilities[:, 1] == 1).all()
    assert whole.weights.all()
    assert not unlabelled.weights.any()
