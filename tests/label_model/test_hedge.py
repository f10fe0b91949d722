import numpy as np
import pytest

from dugong_core.data import Prior
from dugong_core.label_model import hedge
from dugong_core.model import LabelModel
from tests.label_model.planted import World


@pytest.fixture(scope="module")
def world():
    return World(30)


@pytest.fixture(scope="module")
def votes(world):
    """Three sources whose errors last ten frames."""
    lucks = np.repeat(world.random.random((3, len(world.truth) // 10)), 10, axis=1)
    return world.votes(*(world.source(0.75, 0.85, abstains=0.3, luck=luck) for luck in lucks))


def lean(votes, prior, monkeypatch):
    model = LabelModel(prior).fit(votes)
    leant = model.predict_proba(votes)
    with monkeypatch.context() as patch:
        patch.setattr(hedge, "LOG_ODDS", 0)
        return np.diff(np.log(leant / model.predict_proba(votes)))[:, 0]


@pytest.mark.parametrize("prior", [Prior(), Prior(0.2, episode_frames=20, affected=0.9)])
def test_frames_lean_to_their_majority_and_not_on_a_tie(votes, prior, monkeypatch):
    margin = (votes.rows == 1).sum(axis=0) - (votes.rows == 0).sum(axis=0)
    np.testing.assert_allclose(lean(votes, prior, monkeypatch), np.sign(margin), atol=1e-9)


@pytest.mark.parametrize(
    "limit", [{"shortest_frames": 3}, {"episode_frames": np.inf}, {"patterns": [8, 1, 1, 3]}]
)
def test_a_hard_limit_leaves_the_posterior_exact(votes, limit):
    assert not LabelModel(Prior(**limit)).fit(votes).parameters_.majority_weight.any()


def test_fresh_errors_leave_the_posterior_exact(world, monkeypatch):
    assert not lean(world.fair_votes(), Prior(), monkeypatch).any()


def test_copies_share_one_ballot(world, votes, monkeypatch):
    copied = world.votes(*votes.rows, *[votes.rows[0]] * 4)
    once, five_times = (lean(each, Prior(), monkeypatch) for each in (votes, copied))
    np.testing.assert_allclose(five_times, once, atol=1e-9)


def test_the_lean_is_explained_and_saved(votes):
    model = LabelModel().fit(votes)
    result = LabelModel.from_json(model.to_json()).predict(votes)
    frame = int((votes.rows == 1).all(axis=0).argmax())
    why = model.explain(votes, frame)
    assert why.majority == pytest.approx(1)
    assert why.probability == pytest.approx(result.probabilities[frame, 1])
    strongest = np.maximum.reduceat(result.probabilities[:, 1], votes.offsets[:-1])
    assert (result.recording_probabilities >= strongest - 1e-12).all()
