import numpy as np
import pytest

from dugong_core.data import ExpertLabels, Layout, Votes
from dugong_core.evaluation.comparison import Comparison
from dugong_core.evaluation.levels import DUGONG, Prediction, Reference


def frame_f1(truth, labels, classes):
    """On three patients of two frames each."""
    truth, labels, lengths = np.array(truth, np.int8), np.array(labels, np.int8), np.full(3, 2)
    reference = Reference(ExpertLabels(truth, np.full(3, -1)), Layout.of(lengths), classes)
    votes = Votes.from_matrix(labels[:, None], lengths, classes)
    prediction = Prediction.from_frames(np.eye(classes)[labels], labels, votes.layout)
    comparison = Comparison("table", "abc"[:classes], [], votes, reference, {DUGONG: prediction})
    return comparison.levels["frames"].scores[DUGONG]["f1"]


def test_f1_needs_a_finding_and_its_interval_needs_two_patients_with_one():
    np.testing.assert_allclose(
        frame_f1([1, 1, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0], 2), [0.8, np.nan, np.nan]
    )
    assert frame_f1([1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 0, 0], 2).low > 0
    assert np.isnan(frame_f1([0] * 6, [1, 2, 0, 0, 0, 0], 3).value)


def test_false_alarms_of_a_class_that_never_occurs_lower_the_mean():
    f1 = frame_f1([1, 1, 0, 0, 0, 0], [1, 1, 2, 2, 0, 0], 3)
    assert f1.value == pytest.approx((2 / 3 + 1 + 0) / 3)
