"""What expert labels and features teach, on simulated labels whose truth is known."""

import json

import numpy as np
import pytest

from dugong_core import DugongError, ExpertLabels, LabelModel, Prior, Votes
from dugong_core.data import BASIS, Features
from dugong_core.learner import most_alike, most_instructive
from tests.label_model.planted import World


def poor_votes(world, sources=3):
    """Sources whose errors last ten frames."""
    lucks = np.repeat(world.random.random((sources, len(world.truth) // 10)), 10, axis=1)
    return world.votes(*(world.source(0.7, 0.8, luck=luck) for luck in lucks))


def telling_features(world, noise=1.0, useless=5):
    """One noisy column for each finding, and some that say nothing."""
    shown = np.pad(np.eye(world.classes)[world.truth][:, 1:], [(0, 0), (0, useless)])
    return 2 * shown + noise * world.random.normal(size=shown.shape)


def first(world, recordings):
    """The truth on the first recordings, and a mask of the other frames."""
    rest = np.arange(len(world.truth)) >= recordings * world.lengths[0]
    return np.where(rest, -1, world.truth), rest


def f1_on(world, labels, where):
    truth, labels = world.truth[where], labels[where]
    return 200 * np.sum((labels == truth) & (truth > 0)) / (np.sum(labels > 0) + np.sum(truth > 0))


@pytest.fixture(scope="module")
def taught():
    world = World(40)
    votes, features = poor_votes(world), telling_features(world)
    expert, rest = first(world, 8)
    return world, votes, features, expert, rest, LabelModel().fit(votes, expert, features=features)


@pytest.mark.parametrize("sources", [0, 3])
@pytest.mark.parametrize("shares", [(0.8, 0.2), (0.6, 0.2, 0.2)])
def test_a_few_labelled_recordings_improve_the_others(shares, sources):
    world = World(40, shares=shares)
    votes, features = poor_votes(world, sources), telling_features(world)
    expert, rest = first(world, 8)
    before = LabelModel().fit(votes).predict(votes).labels
    model = LabelModel().fit(votes, expert, features=features)
    after = model.predict(votes, features=features)
    assert f1_on(world, after.labels, rest) > max(88, f1_on(world, before, rest) + 5)
    assert after.threshold == model.threshold_
    assert {BASIS[basis] for basis in after.basis[after.labels != before]} >= {"learner"}


def test_the_final_probabilities_mean_what_they_say():
    world = World(200)
    votes, features = poor_votes(world), telling_features(world, noise=4)
    expert, rest = first(world, 40)
    model = LabelModel().fit(votes, expert, features)
    probability = model.predict_proba(votes, features=features)[:, 1]
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1)):
        band = rest & (low < probability) & (probability <= high)
        assert world.truth[band].mean() == pytest.approx(probability[band].mean(), abs=0.06)


def test_labels_leave_the_posterior_exact(taught):
    _, votes, *_, model = taught
    assert (model.posterior(votes) == LabelModel().fit(votes).posterior(votes)).all()


@pytest.mark.parametrize("labelled", [2, 8])
def test_features_that_mean_something_else_in_each_patient_cost_under_a_point(labelled):
    changes = []
    for seed in range(4):
        world = World(40, seed=seed)
        votes = world.fair_votes()
        own_way = np.repeat(world.random.normal(size=(40, 12)), 200, axis=0)
        features = 3 * own_way * world.truth[:, None] + world.random.normal(size=own_way.shape)
        expert, rest = first(world, labelled)
        before = LabelModel().fit(votes).predict(votes).labels
        after = LabelModel().fit(votes, expert, features).predict(votes, features=features).labels
        changes.append(f1_on(world, after, rest) - f1_on(world, before, rest))
    assert np.mean(changes) > -1


def test_labels_turn_an_inverted_rule_round():
    world = World(40)
    votes = world.votes(1 - world.source(0.95, 0.95))
    expert, rest = first(world, 6)
    assert f1_on(world, LabelModel().fit(votes, expert).predict(votes).labels, rest) > 90


def test_a_finding_of_one_frame_is_found_on_its_frame():
    world = World(40, shares=(0.98, 0.02), episode=1.03)
    votes, features = world.votes(), telling_features(world, noise=0.25)
    expert, rest = first(world, 10)
    labels = LabelModel().fit(votes, expert, features).predict(votes, features=features).labels
    assert f1_on(world, labels, rest) > 95


@pytest.mark.parametrize("sources", [0, 3])
def test_marking_only_the_findings_does_not_find_them_everywhere(sources):
    world = World(40)
    votes, features = poor_votes(world, sources), telling_features(world)
    expert, rest = first(world, 8)
    model = LabelModel().fit(votes, np.where(expert == 1, 1, -1), features)
    before, after = LabelModel().fit(votes).predict(votes), model.predict(votes, features=features)
    assert after.labels[rest].mean() < 1.6 * world.truth.mean()
    assert f1_on(world, after.labels, rest) > max(70, f1_on(world, before.labels, rest) - 2)


def test_one_marked_finding_with_no_sources_keeps_its_edges():
    votes, marked = Votes.from_matrix(np.zeros((300, 0)), [100] * 3), np.full(300, -1)
    marked[45:60] = 1
    noise = np.random.default_rng(0).normal(size=(300, 5))
    labels = LabelModel().fit(votes, marked, noise).predict(votes, marked, noise).labels
    assert (labels == (marked == 1)).all()


def test_background_alone_with_no_sources_leaves_the_prior():
    votes, noise = Votes.from_matrix(np.zeros((600, 0)), [100] * 6), np.arange(600) % 7
    model = LabelModel(Prior(0.2)).fit(votes, np.repeat([0, -1], 300), noise)
    np.testing.assert_allclose(model.predict_proba(votes, features=noise)[:, 1], 0.2)


def test_a_finding_somewhere_makes_its_recording_certain_and_no_frame():
    world = World(20)
    world.truth[:400] = np.arange(400) // 10 == 5
    somewhere = ExpertLabels(np.full(4000, -1), np.where(np.arange(20) < 2, 1, -1))
    for votes, most_found in ((world.fair_votes(), 30), (world.votes(), 0)):
        model = LabelModel().fit(votes)
        before, after = model.predict(votes), model.predict(votes, somewhere)
        assert after.recording_probabilities[:2].tolist() == [1, 1]
        assert (after.probabilities[:400, 1] >= before.probabilities[:400, 1] - 1e-12).all()
        assert after.probabilities[:400, 1].max() < 0.95
        assert after.labels[:200].sum() <= most_found


def test_clean_recordings_alone_do_not_erase_the_finding():
    world = World(40)
    world.truth[:1600] = 0
    votes, features = world.fair_votes(), telling_features(world)
    expert, rest = first(world, 8)
    labels = LabelModel().fit(votes, expert, features).predict(votes, features=features).labels
    assert f1_on(world, labels, rest) > 90


@pytest.mark.parametrize("sources", [0, 3])
def test_labels_on_whole_recordings_find_both_recordings_and_frames(sources):
    world = World(120, 60, shares=(0.6, 0.4), episode=30)
    world.truth *= np.repeat(world.random.random(120) < 0.6, 60)
    votes, features = poor_votes(world, sources), telling_features(world)
    found = votes.layout.per_recording(world.truth, np.maximum)
    expert = ExpertLabels(np.full(votes.frames, -1), np.where(np.arange(120) < 40, found, -1))
    result = LabelModel().fit(votes, expert, features).predict(votes, features=features)
    assert np.mean((result.recording_probabilities - found)[40:] ** 2) < 0.1
    assert f1_on(world, result.labels, first(world, 40)[1]) > 80


def test_a_recording_is_labelled_the_same_alone(taught):
    _, votes, features, *_, model = taught
    together = model.predict(votes, features=features)
    alone = model.predict(votes.select([20]), features=features[4000:4200])
    np.testing.assert_allclose(alone.probabilities, together.probabilities[4000:4200], atol=1e-4)
    assert alone.recording_probabilities == pytest.approx(
        together.recording_probabilities[20], 1e-4
    )


def test_a_second_fit_and_a_saved_model_give_the_same(taught):
    _, votes, features, expert, _, model = taught
    expected = model.predict_proba(votes, features=features)
    for other in (LabelModel().fit(votes, expert, features), LabelModel.from_json(model.to_json())):
        assert (other.predict_proba(votes, features=features) == expected).all()
        assert other.threshold_ == model.threshold_


def test_a_saved_tree_that_points_outside_itself_is_refused(taught):
    saved = json.loads(taught[-1].to_json())
    tree = {"roots": [0], "column": [0], "cut": [0], "above": [7], "shares": [[1, 0]]}
    saved["learner"]["blend"]["candidates"][0] = tree
    with pytest.raises(DugongError, match="not a saved label model"):
        LabelModel.from_json(json.dumps(saved))


def test_an_explanation_has_the_learners_part(taught):
    _, votes, features, *_, model = taught
    final, rules = model.predict_proba(votes, features=features), model.rules_alone(votes).frames
    frame = int((final - rules)[:, 1].argmax())
    why = model.explain(votes, frame, features=features)
    before = why.prior + why.neighbours + sum(why.sources.values()) + why.majority + why.doubt
    assert before == pytest.approx(np.log(rules[frame, 1] / rules[frame, 0]))
    assert before + why.learner == pytest.approx(why.total)
    assert why.probability == pytest.approx(final[frame, 1], abs=1e-4)


def test_the_scale_of_features_and_missing_values_do_not_matter(taught):
    world, votes, features, expert, rest, _ = taught
    odd = np.column_stack(
        [features * np.geomspace(1e-4, 1e5, 6) + 7, np.full((8000, 2), [3, np.nan])]
    )
    odd[world.random.random(odd.shape) < 0.02] = np.nan
    odd[5000, 0] = np.inf
    labels = LabelModel().fit(votes, expert, odd).predict(votes, features=odd).labels
    assert f1_on(world, labels, rest) > 88


def test_a_recording_may_lack_a_block_or_have_fewer_rows_than_frames(taught):
    world, votes, features, expert, rest, _ = taught
    rows = [part.reshape(-1, 2, 6).mean(axis=1) for part in votes.layout.split(features)]
    rows[30] = rows[30][:0]
    blocks = Features({"slow": rows})
    result = LabelModel().fit(votes, expert, blocks).predict(votes, features=blocks)
    assert np.isfinite(result.probabilities).all()
    assert f1_on(world, result.labels, rest) > 85


def test_a_property_of_whole_recordings_stays_one():
    world = World(80, 30, shares=(0.6, 0.4), episode=1e9)
    votes, features = poor_votes(world), telling_features(world, noise=3)
    expert, rest = first(world, 24)
    model = LabelModel(Prior(episode_frames=np.inf)).fit(votes, expert, features)
    result = model.predict(votes, features=features)
    assert not np.ptp(result.probabilities[:, 1].reshape(80, 30), axis=1).any()
    assert f1_on(world, result.labels, rest) > 88


@pytest.mark.parametrize(
    ("features", "words"),
    [
        (None, "fitted with features"),
        (np.zeros((8000, 2)), "6 columns"),
        (np.zeros((7, 6)), "8000 frames"),
        ([["high"]] * 8000, "not a table of numbers"),
    ],
)
def test_other_features_than_were_fitted_on_get_a_plain_error(taught, features, words):
    with pytest.raises(DugongError, match=words):
        taught[-1].predict(taught[1], features=features)


def test_tiny_random_projects_with_labels_and_features_always_get_probabilities():
    random = np.random.default_rng(1)
    for _ in range(60):
        classes, lengths = random.integers(2, 5), random.integers(0, 15, random.integers(1, 8))
        frames, patients = lengths.sum(), random.integers(0, 4, len(lengths))
        matrix = random.integers(-1, classes, (frames, random.integers(0, 3)))
        votes = Votes.from_matrix(matrix, lengths, classes, patients=patients)
        features = random.normal(size=(frames, random.integers(0, 3))) * random.integers(0, 2)
        seen = random.random(frames) < random.choice([0, 0.1, 0.6, 1])
        expert = ExpertLabels(
            np.where(seen, random.integers(0, random.integers(1, classes + 1), frames), -1),
            random.integers(-1, classes, len(lengths))
            if random.random() < 0.6
            else lengths * 0 - 1,
        )
        with np.errstate(divide="raise", invalid="raise"):
            saved = LabelModel().fit(votes, expert, features).to_json()
            result = LabelModel.from_json(saved).predict(votes, expert, features)
        np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
        assert (result.probabilities >= 0).all()
        assert (result.labels == expert.frames)[seen].all()


def test_the_queue_begins_with_one_of_each_kind_and_skips_what_is_reviewed():
    kinds = np.repeat(np.arange(4), [12, 8, 6, 4])
    votes = Votes.from_matrix(np.zeros((900, 0)), [30] * 30)
    noise = np.random.default_rng(0).normal(size=(900, 4))
    features = Features.of(votes.layout, 5 * np.repeat(np.eye(4)[kinds], 30, axis=0) + noise)
    flat, nothing = np.full((900, 2), 0.5), np.zeros(900, bool)
    stretches = most_instructive(votes, features, flat, ~nothing, nothing, 10, 4)
    assert sorted(kinds[stretches[:, 0] // 30]) == [0, 1, 2, 3]
    assert (np.diff(stretches) == 30).all()
    assert not len(most_instructive(votes, features, flat, nothing, ~nothing, 10, 4))


def test_the_queue_turns_to_doubt_once_there_are_labels():
    votes = Votes.from_matrix(np.zeros((6000, 0)), frame_rates=[10])
    features = Features.of(votes.layout, np.random.default_rng(0).normal(size=(6000, 3)))
    finding, taught = np.full(6000, 0.01), np.arange(6000) < 1000
    finding[4200:4300] = 0.5
    probabilities = np.column_stack([1 - finding, finding])
    stretches = most_instructive(votes, features, probabilities, ~taught, taught, 10, 3)
    assert stretches[0].tolist() == [4200, 4300]
    assert stretches.min() >= 1000


def test_the_most_alike_moments_are_labelled_ones_from_different_episodes(taught):
    world, votes, features, expert, rest, model = taught
    inside = np.convolve(world.truth, np.ones(15), "same") == 15
    frame = int(np.flatnonzero(inside & rest)[0])
    blocks = Features.of(votes.layout, features)
    alike = most_alike(model.learner_.inputs, votes, blocks, expert, frame, 3)
    assert expert[alike].tolist() == [1, 1, 1]
    assert len(set(np.searchsorted(votes.layout.runs(expert).start, alike, "right"))) == 3


def test_a_first_recording_with_no_finding_lowers_no_other():
    world = World(40)
    world.truth[: world.lengths[0]] = 0
    votes, features = poor_votes(world), telling_features(world)
    before = LabelModel().fit(votes).predict(votes)
    after = LabelModel().fit(votes, first(world, 1)[0], features).predict(votes, features=features)
    np.testing.assert_allclose(after.probabilities, before.probabilities, atol=1e-6)
