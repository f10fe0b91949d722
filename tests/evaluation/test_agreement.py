from dataclasses import replace

import krippendorff
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from dugong_core.data import Question, runs
from dugong_core.data.expert import Mark, Marks
from dugong_core.evaluation.agreement import agreement, with_interval
from dugong_core.evaluation.metrics import kappa
from tests.exchange.recordings import frames_of, recording

FALLS = Question(("background", "fall"))


def marks_of(labels):
    return Marks(tuple(Mark(*run) for run in np.column_stack(runs(labels)).tolist() if run[2] >= 0))


def compare(question, answers, patients=None):
    """`answers` is (readers, recordings, frames), with -1 where a reader gave none."""
    recordings = [
        replace(recording(f"{at}.mp4", len(row)), patient=patients[at] if patients else None)
        for at, row in enumerate(answers[0])
    ]
    readings = {
        reader: {each.name: marks_of(row) for each, row in zip(recordings, own, strict=True)}
        for reader, own in zip("ABCD", answers, strict=False)
    }
    return agreement(question, recordings, readings)


def noisy(classes, shape, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.choice(classes, shape[1:], p=rng.dirichlet([3] * classes))
    answers = np.where(rng.random(shape) < 0.3, rng.integers(classes, size=shape), truth)
    return np.where(rng.random(shape) < 0.2, -1, answers).astype(np.int8)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(("classes", "ordered"), [(2, False), (4, False), (4, True)])
def test_kappa_and_alpha_equal_the_libraries(classes, ordered, whole):
    answers = noisy(classes, (4, 60, 1) if whole else (4, 5, 40))
    found = compare(Question(tuple("wxyz"[:classes]), ordered=ordered, whole=whole), answers)
    level, flat = "recordings" if whole else "frames", answers.reshape(4, -1)
    pairs = [pair for pair in found.pairs if pair.level == level]
    assert len(pairs) == 6
    for pair in pairs:
        two = flat[["ABCD".index(pair.reader_a), "ABCD".index(pair.reader_b)]]
        two = two[:, (two >= 0).all(0)]
        weights = "quadratic" if ordered else None
        expected = cohen_kappa_score(*two, labels=range(classes), weights=weights)
        assert (pair.kappa.value, pair.cases) == (pytest.approx(expected), two.shape[1])
        assert pair.kappa.low < expected < pair.kappa.high
    (overall,) = (each for each in found.overall if each.level == level)
    scale = "ordinal" if ordered else "nominal"
    expected = krippendorff.alpha(np.where(flat < 0, np.nan, flat), level_of_measurement=scale)
    assert overall.alpha.value == pytest.approx(expected)
    assert (found.levels == ["recordings"]) == whole


def test_more_recordings_of_the_same_patients_do_not_narrow_an_interval():
    answers, patients = noisy(2, (2, 8, 30)), list("abcdefgh")
    once = compare(FALLS, answers, patients).pairs[0]
    thrice = compare(FALLS, np.tile(answers, (1, 3, 1)), patients * 3).pairs[0]
    assert (thrice.cases, thrice.patients) == (3 * once.cases, 8)
    assert thrice.kappa == pytest.approx(once.kappa)


def test_intervals_hold_with_ten_patients_of_whom_few_have_most_findings():
    rng = np.random.default_rng(0)
    finding = rng.lognormal(0, 1.5, 2000) * (rng.random(2000) < 0.6)
    shares = rng.dirichlet([1, 1, 4], 2000) * finding[:, None]
    tables = np.column_stack([np.full(2000, 20), shares]).reshape(-1, 2, 2)
    found = [with_interval(kappa, own) for own in tables.reshape(200, 10, 2, 2)]
    held = [low <= kappa(tables.sum(0)) <= high for _, low, high in found if np.isfinite(low)]
    assert len(held) > 190
    assert 0.92 < np.mean(held) < 0.99


def at_level(level, *texts):
    answers = [[frames_of(part) for part in text.split("|")] for text in texts]
    return next(pair for pair in compare(FALLS, answers).pairs if pair.level == level)


def test_episodes_are_paired_one_to_one_and_their_edges_compared():
    pair = at_level("episodes", "0111111000110011", "0011011100000011")
    # Two pairs, one episode of each reader alone, and three stretches with none.
    expected = cohen_kappa_score([1, 1, 1, 0, 0, 0, 0], [1, 1, 0, 1, 0, 0, 0])
    assert (pair.cases, pair.kappa.value) == (7, pytest.approx(expected))
    assert pair.starts[:2] == (2, pytest.approx(0.05))
    assert pair.stops[:2] == (1, pytest.approx(0.3))  # The last stop is the recording's.


def test_marking_everything_does_not_agree_on_episodes():
    assert at_level("episodes", "0011000|0111000|0000000", "1111111|1111111|1111111").kappa[0] <= 0


def test_a_recording_is_clear_only_if_it_was_watched_throughout():
    pair = at_level("recordings", "1??|000|00?|000", "001|000|010|100")
    assert (pair.cases, pair.same) == (3, pytest.approx(2 / 3))


def test_labels_on_whole_recordings_are_not_compared_by_frame():
    recordings = [recording(name) for name in "ab"]
    said = {"a": Marks((), 1), "b": Marks((Mark(0, 10, 0),))}
    assert agreement(FALLS, recordings, {"A": said, "B": said}).levels == ["recordings"]
