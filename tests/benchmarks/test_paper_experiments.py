from dataclasses import replace

import numpy as np
import pytest

from benchmarks.paper_experiments import report, runs, tasks
from benchmarks.paper_experiments.methods import DUGONG, METHODS, TrainingSet, labels_by
from benchmarks.paper_experiments.runs import Run


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return tasks.generated("gait", tmp_path_factory.mktemp("gait"), recordings=12)


def labels_of(task, method, amount=1):
    job = runs.prepare(task, Run(task.name, method, amount, seed=0, fold=0))
    return job, np.concatenate([example.probabilities for example in job.examples])


@pytest.mark.parametrize("method", [name for name in METHODS if "Snorkel" not in name])
def test_held_out_people_and_their_truth_never_reach_training(task, method):
    job, labels = labels_of(task, method)
    assert not {e.recording.group for e in job.examples} & {each.group for each in job.tests}
    held_out = np.repeat(task.folds[0], task.project.votes().lengths)
    scrambled = replace(task, truth=task.truth ^ held_out)
    assert np.array_equal(labels_of(scrambled, method)[1], labels)


@pytest.mark.parametrize("method", [DUGONG, "majority vote"])
def test_weak_labels_use_the_truth_of_the_dev_set_and_no_other(task, method):
    data = TrainingSet(task.project.votes(), task.project.features(), task.truth, task.prior, 0)
    labels, in_dev = labels_by(method, data), data.dev >= 0
    assert np.array_equal(labels[in_dev, 1], task.truth[in_dev])
    flipped = replace(data, truth=task.truth ^ ~in_dev)
    vars(flipped)["dev"] = data.dev
    assert np.array_equal(labels_by(method, flipped), labels)


def test_the_dev_set_and_the_amounts_are_the_stated_shares(task):
    frames = len(labels_of(task, DUGONG)[1])
    assert labels_of(task, "dev set only")[1].sum() == round(frames / 10)
    assert len(labels_of(task, DUGONG, amount=0.5)[1]) == frames / 2


def test_a_seed_counts_once_all_its_folds_have_run_and_they_are_pooled():
    results = {
        Run("falls", DUGONG, 1, 0, 0): [[5, 0], [0, 3]],
        Run("falls", DUGONG, 1, 0, 1): [[5, 1], [1, 0]],
        Run("falls", DUGONG, 1, 1, 0): [[5, 0], [0, 3]],
    }
    assert "| Dugong | 75.0 (1) |" in report.end_models(results, {"falls": 2})
