import numpy as np
import pytest

from dugong_core import DugongError, LabelModel, Prior, Project
from dugong_core.project import labelling
from tests.exchange.study import FRAMES, copy_of


@pytest.fixture
def project(study, tmp_path, monkeypatch):
    monkeypatch.setattr(labelling, "BATCH_FRAMES", 5 * FRAMES)
    return copy_of(study, tmp_path / "project")


def test_summed_batches_fit_like_all_votes_at_once(project):
    project.labels()
    project.expert.label_span("smith03_1.csv", 10, 60, 1)
    votes, expert = project.votes(), project.expert.labels()
    features = project.features()
    direct = LabelModel().fit(votes, expert, features).predict_proba(votes, expert, features)
    np.testing.assert_allclose(project.labels().probabilities, direct, atol=1e-6)


def test_one_recording_is_labelled_as_among_all(project):
    whole = project.labels().probabilities
    np.testing.assert_array_equal(project.labels([3]).probabilities, whole[3 * FRAMES : 4 * FRAMES])


def test_labels_follow_changes_made_by_another_process(project):
    other, seen = Project.open(project.folder), [project.labels().probabilities]
    for change in (
        lambda: other.set_prior(Prior(prevalence=0.4)),
        lambda: other.expert.label_span("smith00_0.csv", 0, 9, 1),
        lambda: other.update_settings(disabled=("high_x",)),
    ):
        change()
        seen.append(project.labels().probabilities)
        assert not np.array_equal(seen[-1], seen[-2])
        np.testing.assert_array_equal(seen[-1], Project.open(project.folder).labels().probabilities)


def test_expert_labels_clamp_unless_the_model_is_being_scored(project):
    project.expert.label_span("smith00_0.csv", 30, 31, 1)
    assert project.labels().probabilities[30, 1] == 1
    assert project.labels(clamp=False).probabilities[30, 1] < 1


def test_classes_can_be_renamed_and_added_but_not_removed(project):
    project.set_prior(Prior(prevalence=0.2))
    project.name_classes(["walking", "frozen"])
    assert project.prior.prevalence == 0.2
    project.name_classes(["walking", "frozen", "turning"])
    assert project.prior == Prior()
    project.expert.label_span(project.recordings[0].name, 0, 5, 1)
    with pytest.raises(DugongError, match="must keep its place"):
        project.name_classes(["walking", "sitting", "frozen", "turning"])
    with pytest.raises(DugongError, match="cannot be removed"):
        project.name_classes(["walking", "frozen"])
