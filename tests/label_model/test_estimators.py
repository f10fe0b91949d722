"""Planted parameters are recovered from the votes alone."""

import numpy as np
import pytest

from dugong_core.data import Prior
from dugong_core.label_model import tasks
from dugong_core.model import LabelModel
from tests.label_model.planted import World

PLANTED = np.array([(0.9, 0.7), (0.6, 0.92), (0.75, 0.8), (0.8, 0.75), (0.65, 0.85)])
ESTIMATORS = ["moments", "sgd"]


def accuracies(model):
    return np.array([(source.sensitivity, source.specificity) for source in model.sources_])


def correlated(world):
    """Five sources, of which the last two share their luck on half of the frames."""
    luck = world.random.random((5, len(world.truth)))
    luck[4] = np.where(world.random.random(len(world.truth)) < 0.5, luck[3], luck[4])
    rows = [world.source(*pair, luck=own) for pair, own in zip(PLANTED, luck, strict=True)]
    return world.votes(*rows, names=list("abcde"))


def true_joint():
    right = PLANTED[3:, ::-1].T
    both = (right.prod(axis=1) + right.min(axis=1)) / 2
    first, second = right.T
    tables = np.array([[both, first - both], [second - both, 1 - first - second + both]])
    return np.array([tables[..., 0], tables[::-1, ::-1, 1]])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_errors_fall_as_one_over_the_root_of_n(estimator):
    errors = []
    for recordings in (10, 640):
        runs = []
        for seed in range(6 if estimator == "moments" else 2):
            world = World(recordings, episode=2, seed=seed)
            model = LabelModel(world.prior, dependencies=[("d", "e")], estimator=estimator)
            model.fit(correlated(world))
            joint = np.reshape(model.dependencies_[0].joint, (2, 3, 3))[:, :2, :2]
            runs.append(
                [np.mean((accuracies(model) - PLANTED) ** 2), np.mean((joint - true_joint()) ** 2)]
            )
        errors.append(np.sqrt(np.mean(runs, axis=0)))
    assert (errors[1] < 0.01).all()
    # 64 times the data should leave an eighth of the error.
    assert 4 < errors[0][0] / errors[1][0] < 16
    assert errors[0][1] / errors[1][1] > 2


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_frames_check_windows_and_windows_check_frames(estimator):
    world = World(1500, 100, shares=(0.9, 0.1), episode=10)
    votes = world.votes(world.source(0.8, 0.9))
    votes = votes.with_spans("tiled", *world.windows(12, 0.9, 0.75))
    votes = votes.with_spans("sliding", *world.windows(20, 0.7, 0.9, step=10))
    votes = votes.with_spans("whole", *world.windows(100, 0.85, 0.8))
    model = LabelModel(world.prior, estimator=estimator).fit(votes)
    expected = [(0.8, 0.9), (0.9, 0.75), (0.7, 0.9), (0.85, 0.8)]
    np.testing.assert_allclose(accuracies(model), expected, atol=0.05)


def test_a_dependency_is_learned_and_does_not_bias_the_accuracies():
    world = World(400)
    model = LabelModel(world.prior).fit(correlated(world))
    [pair] = model.dependencies_
    assert (pair.first, pair.second, pair.declared) == ("d", "e", False)
    assert pair.strength == pytest.approx(0.36, abs=0.05)
    np.testing.assert_allclose(accuracies(model), PLANTED, atol=0.03)
    assert model.sources_[3].weight < 0.8 < 0.95 < model.sources_[0].weight


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_sign_of_an_inverted_source_is_recovered(estimator):
    world = World()
    votes = world.votes(*(world.source(*pair) for pair in [*PLANTED[:3], (0.2, 0.15)]))
    model = LabelModel(world.prior, estimator=estimator).fit(votes)
    np.testing.assert_allclose(accuracies(model)[3], (0.2, 0.15), atol=0.04)
    assert [n.sources for n in model.notices_ if n.kind == "looks_inverted"] == [("source_3",)]


@pytest.mark.parametrize("accuracy", [0.6, 0.99])
def test_very_weak_and_very_good_sources_are_recovered(accuracy):
    world = World(500)
    model = LabelModel(world.prior).fit(
        world.votes(*(world.source(accuracy, accuracy) for _ in "abcd"))
    )
    np.testing.assert_allclose(accuracies(model), accuracy, atol=(1 - accuracy) / 8 + 0.005)
    assert model.dependencies_ == model.notices_ == ()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_accuracies_of_several_classes_are_recovered(estimator):
    world = World(300, shares=(0.5, 0.2, 0.2, 0.1))
    votes = world.votes(*(world.source(*pair) for pair in PLANTED))
    model = LabelModel(world.prior, estimator=estimator).fit(votes)
    np.testing.assert_allclose(accuracies(model), PLANTED, atol=0.04)


def test_intervals_cover_the_planted_figures_and_narrow_with_data():
    covered, widths = [], []
    for seed, recordings in enumerate([20] * 10 + [320] * 2):
        world = World(recordings, episode=2, seed=seed)
        model = LabelModel(world.prior).fit(world.votes(*(world.source(*p) for p in PLANTED)))
        ends = np.array([(s.sensitivity_interval, s.specificity_interval) for s in model.sources_])
        covered.append((ends[..., 0] <= PLANTED) & (ends[..., 1] >= PLANTED))
        widths.append(np.ptp(ends, axis=2).mean())
        assert not any(source.assumed for source in model.sources_)
    assert np.mean(covered) > 0.88
    assert widths[-1] < widths[0] * 0.9


def test_intervals_allow_for_errors_that_all_sources_share_until_labels_rule_them_out():
    world, other = World(200, episode=4), World(200, episode=4, seed=1)
    seen = np.where(np.arange(len(world.truth)) // 200 % 5, world.truth, other.truth)
    votes = world.votes(*(world.source(0.85, 0.9, task=seen) for _ in range(4)))
    true = np.mean(votes.rows[0][world.truth == 1])
    low, high = LabelModel().fit(votes).sources_[0].sensitivity_interval
    assert low < true < 0.75 < high
    told = LabelModel().fit(votes, world.truth).sources_[0]
    assert told.sensitivity == pytest.approx(true, abs=0.02)

    fair = world.votes(*(world.source(0.85, 0.9) for _ in range(4)))
    unchecked, checked = (LabelModel().fit(fair, each).sources_[0] for each in (None, world.truth))
    assert np.ptp(checked.sensitivity_interval) < np.ptp(unchecked.sensitivity_interval) / 3


def test_the_prior_is_estimated_from_the_votes():
    world = World(300, shares=(0.9, 0.1), episode=12)
    votes = world.votes(*(world.source(*pair) for pair in PLANTED), frame_rates=4)
    model = LabelModel(Prior(prevalence=0.4)).fit(votes)
    assert model.votes_prior_.prevalence == pytest.approx(0.1, abs=0.025)
    assert model.votes_prior_.episode_seconds == pytest.approx(3, rel=0.25)
    assert model.prior_.prevalence == 0.4
    [notice] = [notice for notice in model.notices_ if notice.kind == "prior_disagrees"]
    assert "“Share of time” is 40.0%" in notice.message


def test_without_sharing_each_part_of_a_recording_has_its_own_accuracies():
    world = World(400, 100)
    late = np.arange(len(world.truth)) % 100 >= 80
    tiring = np.where(late, world.source(0.55, 0.55), world.source(0.9, 0.9))
    votes = world.votes(tiring, *(world.source(*pair) for pair in PLANTED[:3]))
    apart, shared = (LabelModel(world.prior, share_parameters=s).fit(votes) for s in (False, True))
    sensitivity = apart.parameters_.accuracy[:, 0, 1, 1]
    np.testing.assert_allclose(sensitivity, [0.9, 0.9, 0.9, 0.9, 0.55], atol=0.06)
    assert world.f1(apart.predict_proba(votes)) > world.f1(shared.predict_proba(votes))


def test_a_source_that_saw_only_affected_recordings_is_judged_on_their_prevalence(monkeypatch):
    world = World(200, shares=(0.5, 0.5))
    affected = np.arange(200) < 40
    world.truth = world.truth * np.repeat(affected, world.lengths)
    rows = [world.source(0.9, 0.95) for _ in range(3)] + [world.source(0.8, 0.9)]
    votes = world.votes(*rows, present=np.column_stack([np.ones((200, 3)), affected]))

    def specificity():
        return LabelModel(Prior(0.1, episode_frames=15)).fit(votes).sources_[-1].specificity

    assert specificity() > 0.85
    # Judged by the whole project's prevalence, its many true findings would pass for false alarms.
    monkeypatch.setattr(tasks, "_where_present", lambda moments, agreements, shares: shares)
    assert specificity() < 0.7
