import numpy as np

from dugong_core.data import Votes, summaries
from dugong_core.evaluation.queue import dissent
from dugong_core.label_model import majority_vote

VOTES = Votes.from_matrix([[1, 1], [0, -1], [-1, -1], [-1, 0]], names=["a", "b"]).with_spans(
    "w", [1], [3], [1]
)


def test_figures_count_span_votes_on_each_of_their_frames():
    assert summaries.coverage(VOTES).tolist() == [0.5, 0.5, 0.5]
    assert summaries.overlap(VOTES).tolist() == [0.5, 0.25, 0.25]
    assert summaries.conflict(VOTES).tolist() == [0.25, 0, 0.25]


def test_masks_mark_the_frames_behind_the_figures():
    assert summaries.coverage_mask(VOTES).all()
    assert summaries.overlap_mask(VOTES, "b").tolist() == [True, False, False, False]
    assert summaries.conflict_mask(VOTES).tolist() == [False, True, False, False]


def test_sources_that_never_meet_have_no_agreement():
    expected = [[1, 1, 0], [1, 1, np.nan], [0, np.nan, 1]]
    np.testing.assert_array_equal(summaries.agreement(VOTES), expected)


def test_no_sources_have_empty_summaries():
    votes = Votes.from_matrix(np.zeros((3, 0)))
    assert summaries.conflict(votes).shape == (0,)
    assert not summaries.coverage_mask(votes).any()


def test_a_set_of_classes_agrees_with_any_vote_inside_it():
    at_least_1, not_1 = [0, 0.5, 0.5], [0.5, 0, 0.5]
    votes = (
        Votes.from_matrix([[2], [-1], [0]], classes=3)
        .with_probabilities("not", [not_1] * 3)
        .with_probabilities("at least", [at_least_1], [0], [3], "most")
    )
    assert summaries.conflict_mask(votes).tolist() == [False, False, True]
    assert dissent(votes).tolist() == [0, 0, 1 / 3]
    assert majority_vote(votes).argmax(axis=1).tolist() == [2, 2, 0]
    assert summaries.agreement(votes).tolist() == [[1, 1, 0.5], [1, 1, 1], [0.5, 1, 1]]
    assert not summaries.overlap_mask(votes.without(["source_0", "not"])).any()
