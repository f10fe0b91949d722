import numpy as np
import pytest
from scipy.stats import binomtest

from dugong_core.evaluation import metrics
from dugong_core.evaluation.intervals import MOST_GROUPS, Estimate, leave_out_patients
from dugong_core.evaluation.metrics import Outcomes


def estimates(truth, score, patient, **options):
    patients = patient.max() + 1
    outcomes = Outcomes.of(truth, score >= 0.5, score, patient, patients)
    samples = metrics.sample_scores([outcomes], leave_out_patients(patients))
    return {name: Estimate.of(values, **options) for name, values in samples.items()}


def test_scores_on_a_table_small_enough_to_check_by_eye():
    truth = np.array([1, 1, 1, 0, 0, 0, 0], bool)
    score = np.array([0.9, 0.6, 0.3, 0.6, 0.4, 0.2, 0.1])
    found = {name: e.value for name, e in estimates(truth, score, np.zeros(7, int)).items()}
    assert found == pytest.approx(
        {
            "sensitivity": 2 / 3,
            "specificity": 3 / 4,
            "ppv": 2 / 3,
            "f1": 2 / 3,
            "auroc": (4 + 3.5 + 2) / 12,
            "average_precision": (1 + 2 / 3 + 3 / 5) / 3,
        }
    )


def test_auroc_is_exact_with_more_distinct_scores_than_bins():
    rng = np.random.default_rng(0)
    truth = rng.random(3000) < 0.1
    score = rng.normal(truth, 1)
    auroc = estimates(truth, score, rng.integers(20, size=3000))["auroc"]
    assert auroc.value == pytest.approx((score[truth, None] > score[~truth]).mean())
    assert auroc.low < auroc.value < auroc.high


def test_more_frames_of_the_same_patients_do_not_narrow_the_interval():
    rng = np.random.default_rng(1)
    truth, patient = rng.random(200) < 0.4, np.arange(200) % 10
    cases = truth, rng.normal(truth, 0.6), patient
    once, many = estimates(*cases), estimates(*(np.repeat(part, 50) for part in cases))
    assert many["f1"] == pytest.approx(once["f1"])


@pytest.mark.parametrize("patients", [5, 10, 20])
def test_the_interval_holds_the_true_sensitivity_about_as_often_as_it_says(patients):
    rng, held = np.random.default_rng(2), 0
    for _ in range(200):
        patient = np.repeat(np.arange(patients), rng.geometric(1 / 60, patients))
        found = rng.random(len(patient)) < rng.beta(8, 2, patients)[patient]
        _, low, high = estimates(np.ones_like(found), found * 1.0, patient)["sensitivity"]
        held += low <= 0.8 <= high
    assert 182 <= held < 200


def test_one_miss_among_patients_of_one_case_each_is_about_as_wide_as_the_exact_interval():
    found = np.arange(15) > 0
    cases = np.ones_like(found), found * 1.0, np.arange(15)
    _, low, high = estimates(*cases, of_wholes=True)["sensitivity"]
    assert (low, high) == pytest.approx(binomtest(14, 15).proportion_ci(), abs=0.03)


def test_very_many_patients_get_the_binomial_interval():
    patients = 4 * MOST_GROUPS
    found = np.arange(patients) % 4 > 0
    _, low, high = estimates(np.ones_like(found), found * 1.0, np.arange(patients))["sensitivity"]
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(0.75 * 0.25 / patients), rel=0.1)


def test_what_the_labels_cannot_tell_is_nan():
    found = estimates(np.zeros(4, bool), np.zeros(4), np.array([0, 0, 1, 1]))
    assert np.isnan([found["sensitivity"].value, found["auroc"].value]).all()
    assert found["specificity"].value == 1
    assert np.isnan(found["specificity"].low)


def test_a_perfect_score_claims_no_certainty():
    found = estimates(np.ones(5, bool), np.ones(5), np.arange(5))["sensitivity"]
    np.testing.assert_array_equal(found, [1, np.nan, np.nan])


def test_f1_with_more_classes_is_the_mean_over_those_that_occur():
    assert metrics.f1([0, 0, 1, 1], [0, 1, 1, 1], classes=3) == pytest.approx((2 / 3 + 4 / 5) / 2)


def test_calibration_joins_tenths_that_hold_too_few_cases():
    found = metrics.calibration(np.array([0, 1, 1, 1], bool), np.array([0.1, 0.3, 0.9, 1.0]))
    np.testing.assert_allclose(found, [[0.2, 0.95], [0.5, 1], [2, 2]])
