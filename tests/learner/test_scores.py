import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from benchmarks.votes import simulated_score
from dugong_core import ExpertLabels, LabelModel
from dugong_core.data.labels import cut
from dugong_core.learner import best_grade_thresholds
from dugong_core.learner.candidates import Forest, Linear, TrainingSet

SOURCES, FEATURES, GRADES = simulated_score(seed=100)
NONE = SOURCES["no sources"]
FIRST, LABELLED = NONE.offsets[:-1], np.arange(len(GRADES)) < 90
EXPERT = ExpertLabels(np.full(NONE.frames, -1), np.where(LABELLED, GRADES, -1))


def kappa(labels):
    return cohen_kappa_score(GRADES[~LABELLED], labels[FIRST][~LABELLED], weights="linear")


def test_a_score_is_learned_from_whole_recordings_with_no_sources():
    model = LabelModel(ordered=True, whole=True).fit(NONE, EXPERT, FEATURES)
    result = model.predict(NONE, features=FEATURES)
    assert kappa(result.labels) > 0.35
    assert (result.probabilities == np.repeat(result.probabilities[FIRST], 10, axis=0)).all()
    assert (result.positive == (result.labels[FIRST] > 0)).all()
    restored = LabelModel.from_json(model.to_json()).predict(NONE, features=FEATURES)
    assert (restored.labels == result.labels).all()
    why = model.explain(NONE, 5, features=FEATURES)
    assert why.probability == pytest.approx(result.probabilities[5, why.label], abs=1e-5)


def test_rules_that_each_say_at_least_add_up_to_a_grade():
    votes = SOURCES["three “at least” rules"]
    labels = LabelModel(ordered=True, whole=True).fit(votes).predict(votes).labels
    assert kappa(labels) > 0.5
    assert set(labels.tolist()) == {0, 1, 2, 3}


def test_any_label_fixes_a_whole_recordings_class():
    votes = SOURCES["three rough graders"]
    frames, recordings = np.full(votes.frames, -1), np.full(len(GRADES), -1)
    recordings[:4], frames[13], frames[45] = [0, 1, 2, 3], 0, 2
    model = LabelModel(ordered=True, whole=True).fit(votes)
    result = model.predict(votes, ExpertLabels(frames, recordings))
    assert (result.probabilities[:50] == np.eye(4)[np.repeat([0, 1, 2, 3, 2], 10)]).all()
    assert (result.basis[:51] == [2] * 50 + [1]).all()


def test_a_score_is_cut_near_its_median_and_not_by_any_finding():
    probabilities = np.array([[0.3, 0.3, 0.05, 0.35], [0.6, 0.4, 0, 0], [0, 0, 0.2, 0.8]])
    lowest, *higher = best_grade_thresholds(probabilities)
    assert cut(probabilities, lowest, higher).tolist() == [1, 0, 3]
    assert cut(probabilities, 0.4).tolist() == [3, 1, 3]


def test_examples_of_the_outer_grades_teach_the_grades_between():
    random, grades = np.random.default_rng(0), np.repeat([0, 3], 20)
    inputs = (grades - 1.5 + random.normal(size=40)).astype(np.float32)[:, None]
    even, ones = np.full((40, 4), 0.25), np.ones(40)
    training = TrainingSet(inputs, even, np.eye(4)[grades], ones, ones, ones, ordered=True)
    one, two, three = Linear.fit(training, 1, 0.5, corrects_rules=False).coefficients[0]
    assert 0.1 * three < one < 0.4 * three < 0.6 * three < two < three
    answers = Forest.fit(training, 1, 5)(inputs, even)
    assert answers.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert (answers.argmax(axis=1) == grades).mean() > 0.8
