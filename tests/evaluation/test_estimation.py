import numpy as np
import pytest
from scipy import stats

from dugong_core.evaluation.estimation import Ratio, correct, difference


def corrected(guess, truth, checked, patients=None):
    """One unit of size 1 for each value, of which the first `checked` are the sample."""
    ones, units = np.ones(len(truth)), np.arange(len(truth))
    patients = units if patients is None else patients
    model, expert = Ratio(guess * ones, ones), Ratio(np.where(units < checked, truth, np.nan), ones)
    return correct(model, expert, units < checked, patients, patients.max() + 1)


@pytest.mark.parametrize("affected", [0, 1, 60, 200])
def test_answers_of_yes_or_no_get_wilsons_interval(affected):
    found = corrected(0, np.arange(200) < affected, 200).estimate
    wilson = stats.binomtest(affected, 200).proportion_ci(method="wilson")
    assert found == pytest.approx((affected / 200, *wilson), abs=1e-3)


def test_a_sample_with_no_finding_leaves_room_for_some_whatever_the_model_says():
    for guess in (0, 1, np.linspace(0, 1, 500)):
        assert corrected(guess, np.zeros(500), 20).estimate == pytest.approx((0, 0, 0.18), abs=0.01)


def test_two_patients_give_no_interval_however_many_units_they_have():
    assert corrected(0, np.ones(100), 40, np.arange(100) // 20) is None


def test_copies_of_a_patients_unit_add_no_certainty():
    truth = np.random.default_rng(0).random(40)
    once = corrected(0, truth, 10).estimate
    assert corrected(0, truth.repeat(5), 50, np.arange(200) // 5).estimate == pytest.approx(once)


@pytest.mark.parametrize(
    ("guess", "widest"),
    [(lambda y: y, 0.7), (lambda y: y + 0.3, 0.7), (lambda y: 1 - y, 1), (lambda y: y[::-1], 1)],
    ids=["good", "biased", "inverted", "unrelated"],
)
def test_intervals_hold_and_are_never_wider_than_from_the_labels_alone(guess, widest):
    rng, held, widths = np.random.default_rng(0), [], []
    for _ in range(200):
        truth = (rng.random(300) < 0.5) * rng.random(300)
        ours = corrected(guess(truth + rng.normal(0, 0.05, 300)), truth, 30)
        held.append(ours.estimate.low <= 0.25 <= ours.estimate.high)
        widths.append(ours.width / corrected(0, truth, 30).width)
    assert np.mean(held) >= 0.92
    assert max(widths) <= 1
    assert np.mean(widths) <= widest


def test_a_difference_within_patients_is_surer_than_one_between_them():
    rng = np.random.default_rng(0)
    before = 0.2 + 0.5 * rng.random(40)
    after = before + rng.normal(0.05, 0.02, 40)
    paired = difference(corrected(0, after, 40), corrected(0, before, 40))
    apart = difference(corrected(0, rng.permutation(after), 40), corrected(0, before, 40))
    assert paired.value == pytest.approx(apart.value)
    assert apart.low < 0 < paired.low < 0.05 < paired.high


def test_the_foreseen_width_is_about_what_more_labels_give():
    rng = np.random.default_rng(0)
    truth = rng.random(1000)
    guess = truth + rng.normal(0, 0.2, 1000)
    foreseen = corrected(guess, truth, 100).width_after(100, 400, 1000, 1000)
    assert foreseen == pytest.approx(corrected(guess, truth, 400).width, rel=0.15)
