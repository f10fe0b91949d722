"""Scores, questions about whole recordings, and the level of patients."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score, mean_absolute_error

from dugong_core.data import Dataset, ExpertLabels, Layout, Question, Votes
from dugong_core.data.expert import Mark, Marks
from dugong_core.evaluation import metrics, scoring, summary
from dugong_core.evaluation.comparison import Comparison
from dugong_core.evaluation.intervals import Estimate, leave_out_patients
from dugong_core.evaluation.levels import DUGONG, Prediction, Reference
from dugong_core.exchange.exports.batch import LabelledBatch, label_tables
from dugong_core.exchange.exports.patients import patient_table
from tests.exchange.recordings import labels_of, recording

SEVERITY = Question(("0", "1", "2", "3"), ordered=True, whole=True)
PATIENT = np.arange(60) // 3
RNG = np.random.default_rng(0)
TRUTH = RNG.integers(4, size=60).astype(np.int8)
GIVEN = np.clip(TRUTH + RNG.integers(-2, 2, 60), 0, 3).astype(np.int8)


def compared(question, frames, recordings):
    """On recordings of two frames each."""
    layout, labels = Layout.of(np.full(60, 2), PATIENT), np.repeat(GIVEN, 2)
    reference = Reference.of(ExpertLabels(frames, recordings), layout, question)
    prediction = Prediction.from_frames(np.eye(4)[labels], labels, layout)
    votes = Votes.from_matrix(labels[:, None], layout.lengths, 4)
    return Comparison("table", question.classes, [], votes, reference, {DUGONG: prediction})


@pytest.mark.parametrize("whole", [True, False])
def test_kappa_and_mean_error_equal_scikit_learns_with_intervals_over_patients(whole):
    blank = np.full(120, -1, np.int8)
    labels = (blank, TRUTH) if whole else (np.repeat(TRUTH, 2), blank[:60])
    levels = compared(replace(SEVERITY, whole=whole), *labels).levels
    assert list(levels) == ["frames", "episodes"] * (not whole) + ["recordings", "patients"]
    highest = [each.reshape(-1, 3).max(1) for each in (TRUTH, GIVEN)]
    for level in levels.keys() - {"episodes"}:
        pair, scores = highest if level == "patients" else (TRUTH, GIVEN), levels[level].scores
        kappa = cohen_kappa_score(*pair, weights="quadratic", labels=range(4))
        assert scores[DUGONG]["kappa"].value == pytest.approx(kappa)
        assert scores[DUGONG]["mean_error"].value == pytest.approx(mean_absolute_error(*pair))
    samples = leave_out_patients(20)[:, PATIENT]
    errors = [np.average(np.abs(TRUTH - GIVEN), weights=weights) for weights in samples]
    error = levels["recordings"].scores[DUGONG]["mean_error"]
    assert error == pytest.approx(Estimate.of(np.array(errors), (0, 3), of_wholes=True))
    assert summary.written(error) == "{:.2f} ({:.2f} to {:.2f})".format(*error)
    assert "weighted kappa" in summary.verdict(levels["recordings"], "recordings")


def test_plain_kappa_equals_scikit_learns():
    table = metrics.confusion(TRUTH, GIVEN, 4)
    assert metrics.kappa(table) == pytest.approx(cohen_kappa_score(TRUTH, GIVEN))


def test_the_wrong_class_of_a_whole_recording_is_a_mistake():
    comparison = compared(replace(SEVERITY, ordered=False), np.full(120, -1, np.int8), TRUTH)
    f1 = comparison.levels["recordings"].scores[DUGONG]["f1"].value
    assert f1 == pytest.approx(f1_score(TRUTH, GIVEN, average="macro"))


def test_the_grade_of_a_partly_reviewed_recording_is_unknown():
    frames = np.array([1, -1, 3, -1, 1, 2], np.int8)
    labels, question = ExpertLabels(frames, np.full(3, -1, np.int8)), replace(SEVERITY, whole=False)
    assert Reference.of(labels, Layout.of([2] * 3), question).recording_classes.tolist() == [
        -1,
        3,
        2,
    ]


def test_the_scope_counts_the_blind_labels():
    recordings = [recording(name) for name in "abc"]
    marks = {
        "a": Marks((Mark(0, 4, 0, "random", True), Mark(4, 10, 1, "random"))),
        "b": Marks(somewhere=1, origin="random", blind=True),
    }
    votes = Votes.from_matrix(np.zeros((30, 1), np.int8), [10] * 3, 2)
    dataset = Dataset.of(Question(("no", "yes")), recordings, votes, marks, {"a", "b"})
    assert scoring.from_test_set(dataset).basis == "Made blind: 2 of 3 labels."


def test_a_patients_grades_are_summed_by_the_classes_own_numbers():
    question = Question(("1", "2", "4"), ordered=True)
    recordings = [replace(recording(name, 3), patient=name[0]) for name in ("a1", "b1", "a2")]
    batch = LabelledBatch.of(
        recordings, question.classes, labels_of("112|000|010", 3), None, question
    )
    table = label_tables(batch)["recordings"]
    assert (table["label"].to_pylist(), table["grade"].to_pylist()) == ([2, 0, 1], [4, 1, 2])
    first, second = patient_table(table).to_pylist()
    assert (first["sum"], first["highest"], first["label"], first["probability"]) == (6, 4, 2, 0.95)
    assert (second["sum"], second["label"], second["recordings"]) == (1, 0, 1)
