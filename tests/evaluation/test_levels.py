import numpy as np
import pytest

from dugong_core.data import ExpertLabels, Layout
from dugong_core.evaluation.levels import Prediction, Reference


def frames_of(text):
    return np.array([-1 if mark == "?" else int(mark) for mark in text.replace("|", "")], np.int8)


def counts(level, truth, labels, whole=None):
    """True positives, false positives, false negatives and true negatives."""
    lengths = np.array([len(part) for part in truth.split("|")])
    whole = np.array(whole or [-1] * len(lengths), np.int8)
    reference = Reference(ExpertLabels(frames_of(truth), whole), Layout.of(lengths, lengths * 0), 2)
    given = frames_of(labels)
    prediction = Prediction.from_frames(np.eye(2)[given], given, reference.layout)
    return reference.outcomes(level, prediction)[0].counts[0].tolist()


def test_unreviewed_frames_are_not_negatives():
    assert counts("frames", "11??00", "101110") == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("truth", "labels", "expected"),
    [
        ("0011100", "0001110", [1, 0, 0, 2]),
        ("0011100", "1000000", [0, 1, 1, 1]),
        ("1110111", "1111111", [1, 0, 1, 1]),
        ("0111110", "0110110", [1, 1, 0, 2]),
        ("011|110", "011|110", [2, 0, 0, 2]),
        ("0??0", "0110", [0, 0, 0, 2]),
        ("1" + "0" * 20, "1" * 21, [0, 1, 1, 0]),
        ("000011110", "000011111", [1, 0, 0, 1]),
        ("???", "010", [0, 0, 0, 0]),
    ],
)
def test_episodes_are_paired_one_to_one(truth, labels, expected):
    assert counts("episodes", truth, labels) == expected


def test_with_more_classes_the_wrong_finding_is_a_miss_but_still_a_finding():
    expert, given = ExpertLabels(frames_of("0112"), frames_of("?")), frames_of("0111")
    reference = Reference(expert, Layout.of([4]), 3)
    prediction = Prediction.from_frames(np.eye(3)[given], given, reference.layout)
    each = [question.counts[0].tolist() for question in reference.outcomes("frames", prediction)]
    assert each == [[1, 0, 0, 3], [2, 1, 0, 1], [0, 0, 1, 3]]
    assert reference.any_finding("frames", prediction).counts.tolist() == [[3, 0, 0, 1]]


def test_a_recording_is_negative_only_if_all_of_it_was_reviewed():
    assert counts("recordings", "0?|00|?1|??|??", "11|01|00|10|00", [-1, -1, -1, 1, 0]) == [1] * 4
