import numpy as np
import pytest

from dugong_core.data import ExpertLabels, Votes
from dugong_core.errors import DugongError


@pytest.fixture
def votes():
    matrix = [[1, 0], [1, -1], [0, -1], [0, 1], [-1, 1], [1, 1]]
    made = Votes.from_matrix(matrix, [2, 0, 4], names=["a", "b"], frame_rates=[10, None, 20])
    return made.with_spans("w", [4, 0, 2], [6, 2, 4], [0, 1, -1], present=[True, False, True])


def test_a_fortran_int8_matrix_is_not_copied_and_stays_writable():
    matrix = np.zeros((9, 3), np.int8, order="F")
    assert np.shares_memory(Votes.from_matrix(matrix).rows, matrix)
    assert matrix.flags.writeable


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, object])
def test_any_type_of_number_gives_the_same_votes(dtype):
    matrix = np.random.default_rng(0).integers(2, size=(50_000, 3))
    assert (Votes.from_matrix(matrix.astype(dtype)).on_frames() == matrix).all()


def test_nan_and_none_abstain():
    assert Votes.from_matrix([[np.nan, None, 1]]).on_frames().tolist() == [[-1, -1, 1]]


@pytest.mark.parametrize("value", [0.7, 2, -2, 256, np.inf, "yes"])
def test_a_vote_that_is_no_class_is_an_error_that_names_the_source(value):
    with pytest.raises(DugongError, match="'second'"):
        Votes.from_matrix([[0, 1], [1, value]], names=["first", "second"])
    with pytest.raises(DugongError, match="'window'"):
        Votes.from_matrix([[0]]).with_spans("window", [0], [1], [value])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"L": [0, 1]}, "one row a frame"),
        ({"L": [[0], [0, 1]]}, "differ in length"),
        ({"lengths": [3]}, "add up to 3"),
        ({"lengths": [3, -1]}, "whole numbers"),
        ({"classes": 1}, "from 2"),
        ({"names": ["a"]}, "1 names for 2"),
        ({"names": ["a", "a"]}, "own name"),
        ({"frame_rates": [0]}, "above 0"),
        ({"present": [True]}, "shape"),
    ],
)
def test_a_malformed_matrix_is_refused(arguments, words):
    with pytest.raises(DugongError, match=words):
        Votes.from_matrix(**{"L": [[0, 1], [1, 1]], **arguments})


@pytest.mark.parametrize(
    ("span", "words"),
    [
        (("x", [1], [3], [1]), "two recordings"),
        (("x", [3], [3], [1]), "no frame"),
        (("x", [3], [7], [1]), "after the last"),
        (("x", [0.5], [2], [1]), "whole numbers"),
        (("x", [0], [1, 2], [1]), "one start"),
        (("x", [0], [1], [1], "all"), "'any' or 'most'"),
        (("a", [0], [1], [1]), "own name"),
    ],
)
def test_a_malformed_span_is_refused(votes, span, words):
    with pytest.raises(DugongError, match=words):
        votes.with_spans(*span)


def test_with_spans_leaves_the_original_alone_and_takes_no_spans(votes):
    assert votes.with_spans("x", [], [], []).on_frames()[:, 3].tolist() == [-1] * 6
    assert votes.names == ("a", "b", "w")


def test_spans_come_back_in_order_without_abstentions(votes):
    assert np.array(votes.spans("w")).T.tolist() == [[0, 2, 1], [4, 6, 0]]
    assert np.array(votes.spans("b")).T.tolist() == [[0, 1, 0], [3, 6, 1]]
    with pytest.raises(DugongError, match="a, b, w"):
        votes.spans("nobody")


def test_overlapping_spans_give_a_frame_their_commonest_vote():
    votes = Votes.from_matrix(np.zeros((5, 0))).with_spans("w", [0, 1, 2], [3, 4, 3], [1, 0, 1])
    assert votes.on_frames()[:, 0].tolist() == [1, -1, 1, 0, -1]


@pytest.mark.parametrize("chosen", [[2], [2, 0], [0, 0, 1], [1], []])
def test_select_lays_the_chosen_recordings_end_to_end(votes, chosen):
    rows = [row for i in chosen for row in range(votes.offsets[i], votes.offsets[i + 1])]
    part = votes.select(chosen)
    assert part.on_frames().tolist() == votes.on_frames()[rows].tolist()
    assert part.present.tolist() == votes.present[chosen].tolist()
    np.testing.assert_array_equal(part.frame_rates, votes.frame_rates[chosen])


def test_select_refuses_a_recording_that_is_not_there(votes):
    with pytest.raises(DugongError, match="no recording 3"):
        votes.select([3])


def test_without_drops_sources_of_either_kind(votes):
    assert votes.without(["a"]).on_frames().tolist() == votes.on_frames()[:, 1:].tolist()
    assert votes.without(["w", "b"]).names == ("a",)
    assert votes.without(["a", "b"]).present.tolist() == [[True], [False], [True]]


def test_expert_labels_follow_a_selection_and_frames_outrank_recordings(votes):
    expert = ExpertLabels(np.array([-1, -1, -1, 1, -1, -1]), np.array([1, -1, 0]))
    assert ExpertLabels.of(votes, expert).on_frames(votes.layout).tolist() == [-1, -1, 0, 1, 0, 0]
    assert expert.select(votes.layout, [2]).frames.tolist() == [-1, 1, -1, -1]
    with pytest.raises(DugongError, match="cover 2 frames"):
        ExpertLabels.of(votes, [0, 1])
