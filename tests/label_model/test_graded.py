import numpy as np
import pytest
from scipy.special import expit

from dugong_core import DugongError, LabelModel, Prior, Votes
from dugong_core.label_model import Moments
from tests.label_model.planted import World


def log_odds(world, strength=1.5):
    """The exact log odds, given one noisy look at each frame."""
    look = strength * world.truth + world.random.normal(size=len(world.truth))
    return strength * (look - strength / 2) + np.log(0.2 / 0.8)


def loss(world, votes):
    return world.log_loss(LabelModel().fit(votes).predict_proba(votes))


@pytest.mark.parametrize("others", [0, 3])
def test_probabilities_beat_the_same_cut_at_one_half(others):
    world = World(recordings=30)
    rows, odds = [world.source(0.65, 0.75) for _ in range(others)], log_odds(world)
    graded = world.votes(*rows).with_probabilities("model", expit(odds))
    assert loss(world, graded) < 0.9 * loss(world, world.votes(*rows, odds > 0))


def test_other_sources_show_that_a_model_is_too_sure_or_inverted():
    world = World(recordings=30)
    others, odds = world.votes(*(world.source(0.8, 0.85) for _ in range(3))), log_odds(world)

    def slope(factor):
        votes = others.with_probabilities("model", expit(factor * odds))
        fitted = LabelModel().fit(votes).parameters_
        return fitted.slope[-1] / fitted.weight[-1]

    assert slope(1) == pytest.approx(1, abs=0.15)
    assert 0 < slope(6) < 0.6
    assert slope(-1) < -0.5


def test_a_rare_findings_probabilities_count_though_none_passes_one_half():
    world = World(recordings=30)
    chances = expit(log_odds(world))
    votes = world.votes().with_probabilities("model", chances.clip(0, 0.45))
    labels = LabelModel().fit(votes).predict(votes).labels
    assert world.f1(np.eye(2)[labels]) > 0.9 * world.f1(np.eye(2)[(chances > 0.3) * 1])


@pytest.mark.parametrize("whole", [False, True])
def test_a_lone_models_probabilities_of_recordings_stay_near_its_own(whole):
    chances = np.random.default_rng(0).beta(1, 1.5, 200)
    none = Votes.from_matrix(np.zeros((4000, 0)), np.full(200, 20))
    votes = none.with_probabilities("model", chances, none.offsets[:-1], none.offsets[1:])
    found = LabelModel(whole=whole).fit(votes).predict(votes).recording_probabilities
    assert np.abs(found - chances).mean() < 0.08


def test_not_this_class_lowers_that_class_alone_on_frames_and_somewhere():
    world = World(recordings=30, shares=(0.6, 0.2, 0.2))
    votes, quiet = world.votes(*(world.source(0.5, 0.5) for _ in range(3))), [np.nan] * 3
    denies = np.where((world.truth != 2)[:, None], [0.5, 0.5, 0], quiet)
    start = np.arange(0, votes.frames, 10)
    for more in (
        votes.with_probabilities("not 2", denies),
        votes.with_probabilities("not 2", denies.reshape(-1, 10, 3).max(1), start, start + 10),
    ):
        before, after = (LabelModel().fit(each).posterior(each) for each in (votes, more))
        assert world.log_loss(after) < 0.9 * world.log_loss(before)
        assert after[world.truth == 1, 1].mean() >= before[world.truth == 1, 1].mean()


def test_graded_votes_are_explained_saved_and_counted_in_parts():
    world = World(recordings=6)
    votes = world.fair_votes().with_probabilities("model", expit(log_odds(world)))
    model = LabelModel().fit(votes)
    final, said = model.predict_proba(votes), votes.graded("model")[:, 1]
    pushes = []
    for frame in (said.argmin(), np.abs(said - 0.4).argmin(), said.argmax()):
        why = model.explain(votes, frame)
        parts = why.prior + why.neighbours + why.majority + why.doubt + why.learner
        assert expit(parts + sum(why.sources.values())) == pytest.approx(final[frame, 1])
        pushes.append(why.sources["model"])
    assert pushes[0] < 0 < pushes[1] < pushes[2]
    np.testing.assert_allclose(LabelModel.from_json(model.to_json()).predict_proba(votes), final)
    parts = Moments.of(votes.select([0, 1])) + Moments.of(votes.select([2, 3, 4, 5]))
    np.testing.assert_allclose(
        LabelModel().fit_moments(parts).posterior(votes), model.posterior(votes), atol=1e-5
    )


def test_probabilities_follow_their_source_when_others_are_left_out():
    votes = Votes.from_matrix([[1], [0]], names=["a"]).with_probabilities("b", [0.25, np.nan])
    assert votes.without("a").graded("b").tolist() == [[0.75, 0.25], [0, 0]]
    assert votes.without("b").graded_names == ()
    with pytest.raises(DugongError, match="add up to 1"):
        votes.with_probabilities("c", [1.5, 0])


def patients_votes(copies):
    """Forty patients with so many copies of one clip, two rules, and a test of each patient."""
    world = World(recordings=40, length=1, shares=(0.6, 0.4))
    *rules, test = (np.repeat(world.source(0.8, 0.8), copies) for _ in range(3))
    patients = np.repeat(np.arange(40), copies)
    votes = Votes.from_matrix(np.transpose(rules), np.ones(len(test)), patients=patients)
    return votes.with_spans("test", votes.offsets[:-1], votes.offsets[1:], test)


def estimate(votes):
    return LabelModel(Prior(0.4), whole=True).fit(votes).sources_[-1]


def test_copying_clips_does_not_make_a_patients_row_surer():
    once, copied = (patients_votes(copies) for copies in (1, 10))
    widths = [
        np.ptp(estimate(votes).sensitivity_interval)
        for votes in (once, copied.counted_by_patient(["test"]), copied)
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.1)
    assert widths[2] < 0.75 * widths[0]


def test_one_patient_with_many_clips_does_not_decide_the_accuracy_of_their_row():
    once = patients_votes(1)
    missed = (once.rows.min(axis=0) == 1) & (once.span_sources[0].vote == 0)
    copied = patients_votes(np.where(np.arange(40) == missed.argmax(), 30, 1))
    expected = estimate(once).sensitivity
    assert estimate(copied).sensitivity < expected - 0.2
    assert estimate(copied.counted_by_patient(["test"])).sensitivity > expected - 0.1


def test_a_patient_counts_once_though_their_clips_are_counted_in_two_parts():
    votes = patients_votes(3).counted_by_patient(["test"])
    parts = Moments.of(votes.select(range(50))) + Moments.of(votes.select(range(50, 120)))
    assert parts.patients[-1, :, 0].sum() == pytest.approx(40)


def test_a_score_is_explained_by_the_grade_that_it_was_given():
    torn = np.tile([0.02, 0.42, 0.28, 0.28], (20, 1))
    votes = Votes.from_matrix(np.zeros((20, 0)), [1] * 20, 4).with_probabilities("network", torn)
    model = LabelModel(Prior([0.02, 0.42, 0.28, 0.28]), ordered=True).fit(votes)
    labels = model.predict(votes)
    assert labels.probabilities[0].argmax() == 1
    assert model.explain(votes, 0).label == labels.labels[0] == 2
