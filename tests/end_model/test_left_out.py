"""What is left out, and what its answers decide: the model, its calibration and its thresholds."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit, softmax

from dugong_core.data.labels import cut
from dugong_core.end_model import EndModel, Example, Settings, train, training
from dugong_core.end_model.left_out import LeftOutAnswers
from dugong_core.end_model.reading import SharedReading
from dugong_core.end_model.targets import Targets
from dugong_core.learner import best_threshold
from dugong_core.recordings import probe_file
from tests.end_model.samples import CLASSES, accuracy, as_patients, example, save_briefly


def targets_of(notes, truth):
    """Each row of `truth` is a patient, with 121 steps."""
    patients = zip(as_patients(notes, len(truth)), truth, strict=True)
    return Targets.of([example(each.recording, own) for each, own in patients], 1, "frames")


def left_out(targets, log_odds):
    logits = np.column_stack([np.zeros(log_odds.size), log_odds.ravel()])
    return LeftOutAnswers(targets, np.arange(log_odds.size), logits)


def test_patients_are_left_out_whole_and_each_fold_gets_findings(notes):
    twice = [*as_patients(notes, 20), *as_patients(notes[::-1], 20)]
    targets = Targets.of(twice, 1, "frames")
    assert {len(set(targets.folds[targets.patients == each])) for each in range(20)} == {1}
    assert [targets.patient_count(targets.folds == fold) for fold in range(5)] == [4] * 5


def test_the_network_is_never_tried_without_the_one_patient_who_has_most_findings(notes):
    targets = targets_of(notes, np.arange(121) < np.array([[0], [100], [20], [3], [0]]))
    assert set(targets.patients[targets.typical_fold()]) == {2}


def test_a_lone_patient_is_left_out_in_stretches(notes):
    folds = Targets.of(notes[:1], 1, "frames").folds
    assert set(folds) == set(range(5))
    assert np.count_nonzero(np.diff(folds)) < 10


def test_an_overconfident_model_is_tempered_and_calls_the_same_steps(notes):
    random = np.random.default_rng(0)
    honest = random.uniform(0.02, 0.9, (200, 121))
    answers = left_out(targets_of(notes, random.random(honest.shape) < honest), 3 * logit(honest))
    calibrated = answers.calibration(answers.logits)
    assert np.abs(calibrated[:, 1] - honest.ravel()).max() < 0.03
    called, own = cut(calibrated, answers.thresholds(False)[0]), softmax(answers.logits, 1)
    assert np.mean(called != cut(own, best_threshold(own))) < 0.005


def test_two_patients_hardly_move_the_calibration(notes):
    truth = np.arange(121) < np.array([[60], [60]])
    assert 0.7 < left_out(targets_of(notes, truth), truth - 0.5).calibration.scale < 1.3


def test_scores_are_given_against_all_labels_and_against_the_experts(notes):
    truth, marked = np.arange(121) < 40, np.arange(121) % 2 == 0
    examples = [example(each.recording, truth) for each in notes]
    examples[0] = Example(notes[0].recording, examples[0].probabilities, 1.0 + marked, marked)
    calls = np.tile(np.where(np.arange(121) < 20, 9.0, -9.0), (4, 1))
    calls[0, :40] = 9
    scores = left_out(Targets.of(examples, 1, "frames"), calls).scores(0.5, ())
    assert scores["all_labels"] == {
        "patients": 4,
        "f1": 0.769,
        "sensitivity": 0.625,
        "specificity": 1,
        "precision": 1,
    }
    assert (scores["expert_labels"]["patients"], scores["expert_labels"]["f1"]) == (1, 1)


def hum(path, loudness, shaking):
    """A hum whose loudness is the person's own. Shaking doubles it."""
    times = np.arange(32 * 3 * len(shaking)) / 32
    random, louder = np.random.default_rng(round(100 * loudness)), shaking[(times // 3).astype(int)]
    x = loudness * (1 + louder) * random.normal(size=len(times))
    np.savetxt(path, np.column_stack([times, x]), "%.5f", ",", header="time_s,x", comments="")
    recording = probe_file(path)[0]
    return example(recording, shaking[(recording.times // 3).astype(int)])


@pytest.fixture(scope="module")
def hums(folder):
    shaking = np.arange(40) % 5 == 1
    return [hum(folder / f"hum{each}.csv", each, shaking) for each in (1, 1.7, 3, 5, 9, 14)]


@pytest.fixture(scope="module")
def hum_model(hums, folder):
    return train(hums, CLASSES, Settings(model="quick"), folder / "cache")


def test_the_quick_model_judges_a_new_person_against_their_own_level(hum_model, tmp_path):
    for loudness in (1.2, 12):
        assert (
            accuracy(hum_model, hum(tmp_path / "new.csv", loudness, np.arange(40) % 6 == 2)) > 0.93
        )


def test_one_alarm_makes_a_short_trace_positive_but_not_a_long_one(hum_model, tmp_path):
    model = EndModel.load(save_briefly(hum_model, tmp_path / "model"))

    def is_positive(shaking):
        answer = model.answer(SharedReading(hum(tmp_path / "new.csv", 4, shaking).recording))
        assert cut(answer.probabilities, model.threshold).any()
        return answer.recording_probability >= model.threshold

    assert is_positive(np.arange(10) == 5)
    assert not is_positive(np.arange(600) == 5)
    assert is_positive(np.arange(600) % 15 == 5)


@pytest.mark.parametrize("better", ["quick", "network"])
def test_the_quick_model_comes_first_and_the_better_one_is_kept(
    traces, folder, monkeypatch, better
):
    def rigged(*arguments):
        network, answers = fit_quick(*arguments)
        truth = answers.targets.probabilities[answers.places]
        return network, replace(answers, logits=truth * (20 if better == "quick" else 0))

    fit_quick, events = training.fit_quick, []
    monkeypatch.setattr(training, "fit_quick", rigged)
    model = train(
        traces,
        CLASSES,
        Settings(passes=1),
        folder / "cache",
        on_quick=lambda quick: events.append(quick.summary["model"]),
        on_round=lambda history: events.append("round"),
    )
    losses = model.summary["trial"]["losses"]
    assert events[:2] == ["quick", "round"]
    assert model.summary["model"] == min(losses, key=losses.get) == better
    assert (model.history[-1].held_out_loss is None) == (better == "network")
