"""The probabilities with no expert label."""

import numpy as np
import pytest

from dugong_core import LabelModel, Prior, Votes
from dugong_core.learner import best_threshold
from tests.label_model.planted import World


@pytest.fixture(scope="module")
def world():
    return World(30)


@pytest.fixture(scope="module")
def votes(world):
    """Three sources whose errors last ten frames."""
    lucks = np.repeat(world.random.random((3, len(world.truth) // 10)), 10, axis=1)
    return world.votes(*(world.source(0.75, 0.85, abstains=0.3, luck=luck) for luck in lucks))


def lean(votes, prior):
    return np.diff(LabelModel(prior).fit(votes).doubt_.lean(votes))[:, 0]


@pytest.mark.parametrize("prior", [Prior(), Prior(0.2, episode_frames=20, affected=0.9)])
def test_frames_lean_to_their_majority_and_not_on_a_tie(votes, prior):
    margin = (votes.rows == 1).sum(axis=0) - (votes.rows == 0).sum(axis=0)
    model = LabelModel(prior).fit(votes)
    leant = np.diff(np.log(model.posterior(votes)))[:, 0] + np.sign(margin)
    assert (model.rules_alone(votes).frames.argmax(axis=1) == (leant > 0)).all()
    assert (lean(votes, prior) == np.sign(margin)).all()


@pytest.mark.parametrize(
    "limit", [{"shortest_frames": 3}, {"episode_frames": np.inf}, {"patterns": [8, 1, 1, 3]}]
)
def test_a_hard_limit_outranks_the_majority(votes, limit):
    assert not lean(votes, Prior(**limit)).any()


def test_fresh_errors_need_no_lean(world):
    assert not lean(world.fair_votes(), Prior()).any()


def test_copies_share_one_vote(world, votes):
    copied = world.votes(*votes.rows, *[votes.rows[0]] * 4)
    assert (lean(copied, Prior()) == lean(votes, Prior())).all()


def test_the_lean_and_the_doubt_are_explained_and_saved(votes):
    model = LabelModel().fit(votes)
    result = LabelModel.from_json(model.to_json()).predict(votes)
    frame = int(np.where((votes.rows == 1).all(axis=0), model.posterior(votes)[:, 1], 0).argmax())
    why = model.explain(votes, frame)
    assert why.majority == pytest.approx(1)
    assert why.doubt < 0
    assert why.probability == pytest.approx(result.probabilities[frame, 1])
    strongest = votes.layout.per_recording(result.probabilities[:, 1], np.maximum)
    assert (result.recording_probabilities >= strongest - 1e-12).all()


@pytest.mark.parametrize("sources", [1, 4])
def test_rules_that_all_measure_something_else_are_never_certain(sources):
    world, other = World(60), World(60, seed=1)
    seen = np.where(np.arange(len(world.truth)) // 200 % 2, world.truth, other.truth)
    votes = world.votes(*(world.source(0.95, 0.98, task=seen) for _ in range(sources)))
    model = LabelModel().fit(votes)
    exact, final = model.posterior(votes), model.predict_proba(votes)
    assert world.truth[exact[:, 1] > 0.99].mean() < 0.7
    assert 0.01 < final[:, 1].min() < final[:, 1].max() < 0.95
    assert world.log_loss(final) < world.log_loss(exact) / 2


@pytest.mark.parametrize("sources", [1, 3])
@pytest.mark.parametrize(
    "spellings",
    [
        (Prior(), Prior(shortest_frames=1), Prior(shortest_seconds=0.01), Prior(shortest_frames=0)),
        (Prior(0.2, 20), Prior([0.8, 0.2], episode_seconds=2), Prior(0.2, 20, shortest_frames=1)),
    ],
)
def test_the_spelling_of_a_prior_does_not_matter(world, votes, spellings, sources):
    timed = world.votes(*votes.rows[:sources], frame_rates=[10] * 30)
    first, *others = (LabelModel(prior).fit(timed).predict_proba(timed) for prior in spellings)
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-9)


def test_false_alarms_do_not_make_a_long_clean_recording_positive():
    world = World(200, shares=(0.7, 0.3), episode=30)
    world.truth[20_000:] = 0
    seen = world.truth.copy()
    seen[20_000:] = np.arange(20_000) % 4000 < 15
    rows = np.transpose([world.source(0.9, 0.95, task=seen) for _ in range(3)])
    votes = Votes.from_matrix(rows, [200] * 100 + [20_000])
    model = LabelModel().fit(votes)
    result = model.predict(votes)
    assert model.span_probabilities(votes, [20_000], [40_000]) > 0.99
    assert result.recording_probabilities[-1] < 0.2
    assert not result.labels[20_000:].any()
    affected = votes.layout.per_recording(world.truth) > 5
    assert result.positive[affected].all()


@pytest.mark.parametrize("shares", [(0.9, 0.1), (0.6, 0.3, 0.1)])
def test_no_other_threshold_has_a_higher_f1_where_the_probabilities_are_right(shares):
    random = np.random.default_rng(0)
    probabilities = random.dirichlet(np.multiply(shares, 1.5), 40_000)
    truth = (random.random(40_000)[:, None] > probabilities.cumsum(axis=1)).sum(axis=1)

    def f1(threshold):
        labels = (probabilities[:, 1:].argmax(axis=1) + 1) * (1 - probabilities[:, 0] >= threshold)
        scored = range(len(shares)) if len(shares) > 2 else [1]
        pairs = [(labels == label, truth == label) for label in scored]
        return np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs])

    best = f1(best_threshold(probabilities))
    assert best > max(map(f1, np.arange(0.05, 1, 0.05))) - 0.004
    assert best > f1(0.7) + 0.01


def test_knowing_nothing_labels_nothing():
    votes = Votes.from_matrix(np.zeros((5000, 0)), [100, 4900])
    result = LabelModel().fit(votes).predict(votes)
    assert not result.labels.any()
    assert not result.positive.any()
