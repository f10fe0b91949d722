"""Many sources and classes are fitted a few sources at a time, on a sample of their pairs."""

import numpy as np
import pytest

from dugong_core import LabelModel
from dugong_core.data import Votes
from dugong_core.errors import DugongError
from dugong_core.label_model import agreements, constraints, moments
from tests.label_model.planted import World


@pytest.fixture(scope="module")
def votes():
    world = World(recordings=40, shares=(0.6, 0.25, 0.15))
    return world.votes(*(world.source(0.5 + 0.02 * j, 0.8, abstains=0.2) for j in range(14)))


def test_a_few_sources_at_a_time_give_the_same_fit(votes, monkeypatch):
    whole = LabelModel().fit(votes).parameters_
    monkeypatch.setattr(agreements, "_NUMBERS_AT_ONCE", 700)
    monkeypatch.setattr(constraints, "_FINDINGS_FOR_MATMUL", 0)
    np.testing.assert_allclose(LabelModel().fit(votes).parameters_.log_ratio, whole.log_ratio)


def test_changes_within_groups_give_nearly_the_same_fit_of_weak_sources(monkeypatch):
    world = World(shares=(0.6, 0.25, 0.15))
    votes = world.votes(*(world.source(0.42, 0.42, abstains=0.3) for _ in range(48)))
    whole = LabelModel().fit(votes)
    monkeypatch.setattr(moments, "_MOST_KINDS_COMPARED", 0)
    assert np.count_nonzero(moments.Moments.of(votes).compared, axis=1).max() == 8
    grouped = LabelModel().fit(votes)
    assert grouped.prior_.episode_frames == pytest.approx(whole.prior_.episode_frames, rel=0.3)
    assert grouped.parameters_.weight == pytest.approx(whole.parameters_.weight, abs=0.02)


def test_more_than_fit_in_memory_are_refused_before_any_counting():
    votes = Votes.from_matrix(np.zeros((4, 500), np.int8), classes=20)
    with pytest.raises(DugongError, match=r"500 sources, and with 20 classes .* room for 409"):
        LabelModel().fit(votes)
