from dataclasses import fields

import numpy as np
import pytest

from dugong_core.data import Votes
from dugong_core.errors import DugongError
from dugong_core.label_model import Moments
from dugong_core.label_model.moments import LENGTHS

LENGTHS_HERE = [1, 700, 0, 63, 9000, 129]


@pytest.fixture(scope="module")
def votes():
    random = np.random.default_rng(0)
    matrix = random.integers(-1, 3, (sum(LENGTHS_HERE), 4))
    matrix[0] = 1
    start = np.sort(np.r_[random.integers(1, 650, 40), random.integers(800, 9000, 200)])
    stop, vote = start + random.integers(1, 50, 240), random.integers(-1, 3, 240)
    made = Votes.from_matrix(matrix, LENGTHS_HERE, 3, frame_rates=[5, 10, 10, None, 25, 30])
    return made.with_spans("ragged", start, stop, vote).with_spans("late", [764], [9764], [1])


def test_counts_equal_those_of_plain_products(votes):
    moments = Moments.of(votes)
    marks = (votes.rows[:, None] == np.arange(3)[:, None]).astype(float)
    assert (moments.pairs[0, :4, :3, :4, :3] == np.einsum("jat,kbt->jakb", marks, marks)).all()
    assert moments.triples[2, 3, 0, 1] == marks[[3, 0, 1], 2].prod(axis=0).sum()
    recording = np.repeat(np.arange(6), LENGTHS_HERE)
    for lag, changes, count in zip(moments.lags, moments.changes, moments.lagged, strict=True):
        within = recording[lag:] == recording[:-lag]
        change = (marks[..., lag:] - marks[..., :-lag]) * within
        assert (changes[:4, :, :4] == np.einsum("jat,kbt->jakb", change, change)).all()
        assert count == within.sum()


def test_moments_add_up_over_groups_of_recordings(votes):
    expert = np.where(np.arange(votes.frames) % 7, -1, 1)
    groups = [[4], [], [0, 3], [5, 1, 2]]
    total = sum(Moments.of(votes.select(g), expert[votes.layout.frames_of(g)]) for g in groups)
    whole = Moments.of(votes, expert)
    for field in fields(whole):
        if isinstance(getattr(whole, field.name), np.ndarray):
            np.testing.assert_allclose(getattr(total, field.name), getattr(whole, field.name))
    with pytest.raises(DugongError, match="same sources"):
        whole + Moments.of(votes.without(["late"]))


def test_each_covered_frame_belongs_to_one_span(votes):
    ragged = votes.span_sources[0]
    assert Moments.of(votes).unions[0, 0].sum() == pytest.approx(
        np.count_nonzero(ragged.depth(votes.frames))
    )


def test_unions_hold_the_frames_that_two_spans_share():
    votes = Votes.from_matrix(np.zeros((60, 0))).with_spans("a", [0], [30], [1])
    unions = Moments.of(votes.with_spans("b", [20], [50], [1])).unions[0, 1]
    assert (unions.sum(), unions @ LENGTHS / unions.sum()) == pytest.approx((10, 50))
