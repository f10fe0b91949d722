import tomllib

import numpy as np
import pytest
import tomli_w

from dugong_core.data import ExpertLabels, Prior, Votes, runs
from dugong_core.errors import DugongError
from dugong_core.label_model import example_labels, pattern_table
from dugong_core.model import LabelModel
from tests.label_model.planted import World


@pytest.mark.parametrize("shortest", [1, 6])
def test_drawn_labels_have_the_stated_share_and_lengths(shortest):
    prior = Prior(0.25, episode_seconds=1, shortest_seconds=shortest / 10)
    labels = example_labels(prior, 40_000, rate=10)[0]
    start, stop, label = (part[1:-1] for part in runs(labels))
    assert labels.mean() == pytest.approx(0.25, abs=0.02)
    assert (stop - start)[label == 1].mean() == pytest.approx(10, rel=0.1)
    assert (stop - start)[label == 1].min() == shortest


def test_the_share_of_recordings_affected_leaves_the_share_of_time_as_it_is():
    labels = example_labels(Prior(0.06, 10, affected=0.3), 80, 1500)
    assert labels.any(axis=1).mean() == pytest.approx(0.3, abs=0.04)
    assert labels.mean() == pytest.approx(0.06, abs=0.012)


def test_several_classes_keep_their_shares_and_avoid_forbidden_steps():
    prior = Prior((0.5, 0.2, 0.2, 0.1), (10, 5, 8, 4), forbidden=[(1, 2), (3, 0)])
    steps = pattern_table(prior, 2, classes=4).reshape(4, 4)
    np.testing.assert_allclose([steps.sum(axis=0), steps.sum(axis=1)], [prior.prevalence] * 2, 0.01)
    np.testing.assert_allclose(1 / (1 - steps.diagonal() / steps.sum(axis=1)), (10, 5, 8, 4), 0.01)
    assert steps[1, 2] + steps[3, 0] < 1e-50 < steps[2, 1]


@pytest.mark.parametrize("frames", [1, 2, 5, 8])
def test_a_pattern_table_is_followed_exactly(frames):
    table = np.random.default_rng(0).dirichlet(np.ones(2**frames))
    np.testing.assert_allclose(pattern_table(Prior(patterns=table), frames), table)


def test_the_table_of_a_prior_labels_as_that_prior_does():
    prior = Prior(0.2, 6)
    as_table = Prior(patterns=pattern_table(prior, 4))
    np.testing.assert_allclose(pattern_table(as_table, 7), pattern_table(prior, 7))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_uniform_prior_makes_every_pattern_equally_likely(classes):
    table = pattern_table(Prior.uniform(classes), 3, classes=classes)
    np.testing.assert_allclose(table, classes**-3.0)


def test_the_prior_from_expert_labels_is_not_misled_by_where_stretches_end():
    world = World(300, episode=20)
    votes = world.votes(frame_rates=10)
    reviewed = np.arange(votes.frames) % 50 < 25
    prior = Prior.from_expert(votes, np.where(reviewed, world.truth, -1))
    assert prior.prevalence == pytest.approx(0.2, abs=0.03)
    assert prior.episode_seconds == pytest.approx(2, rel=0.15)
    assert prior.affected is None


def test_the_prior_from_expert_labels_counts_recordings_that_were_judged_whole():
    votes = Votes.from_matrix(np.zeros((20, 0)), [4] * 5)
    frames = np.array([0, 1, 1, 0] + [-1] * 16)
    prior = Prior.from_expert(votes, ExpertLabels(frames, np.array([-1, 0, 0, 1, -1])))
    assert prior.affected == 0.5
    with pytest.raises(DugongError, match="both the finding and the background"):
        Prior.from_expert(votes, np.minimum(frames, 0))


def test_a_prior_survives_toml():
    prior = Prior((0.5, 0.3, 0.2), np.inf, shortest_seconds=2, affected=0.9, forbidden=[(1, 2)])
    assert Prior.from_dict(tomllib.loads(tomli_w.dumps(prior.to_dict()))) == prior
    with pytest.raises(DugongError, match="no setting 'prevelance'"):
        Prior.from_dict({"prevelance": 0.1})


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"prevalence": 10}, "Share of time"),
        ({"prevalence": np.nan}, "Share of time"),
        ({"prevalence": "often"}, "Share of time"),
        ({"prevalence": (0.5, 0.3, 0.2)}, "Share of time.*2 classes"),
        ({"episode_frames": 0}, "Typical episode"),
        ({"episode_seconds": 2}, "Typical episode.*frame rate"),
        ({"shortest_frames": -1}, "Shortest episode"),
        ({"shortest_frames": 1e9}, "Shortest episode.*the most is"),
        ({"affected": 0}, "Share of recordings affected"),
        ({"episode_frames": 3, "shortest_frames": 4}, "Shortest episode.*Typical episode"),
        ({"prevalence": 0.5, "affected": 0.2}, "Share of time.*Share of recordings affected"),
        ({"prevalence": 0.9, "episode_frames": 2}, "Share of time.*Typical episode"),
        ({"forbidden": [(1, 1)]}, "two different"),
        ({"forbidden": [(1, 2)]}, "does not exist"),
        ({"patterns": [1, 2, 3]}, "3 entries"),
        ({"patterns": np.ones(512)}, "up to 256"),
    ],
)
def test_an_impossible_prior_names_its_sliders(settings, words):
    with pytest.raises(DugongError, match=words):
        LabelModel(Prior(**settings)).fit(Votes.from_matrix([[0], [1]]))
