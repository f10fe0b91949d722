import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dugong_core.data import BASIS, ExpertLabels, Prior, Votes
from dugong_core.errors import DugongError
from dugong_core.label_model import (
    Moments,
    baselines,
    data_programming,
    inference,
    labels,
    majority_vote,
)
from dugong_core.model import LabelModel
from tests.label_model.planted import World


@pytest.fixture(scope="module")
def world():
    return World(60)


@pytest.fixture(scope="module")
def votes(world):
    return world.fair_votes()


@pytest.fixture(scope="module")
def model(votes):
    return LabelModel().fit(votes)


def test_data_programming_gives_the_same_in_batches_and_on_a_few_recordings(votes, monkeypatch):
    whole = data_programming(votes)
    monkeypatch.setattr(baselines, "_FRAMES_AT_ONCE", votes.frames // 3)
    some = data_programming(votes, on=votes.select([3, 1]))
    np.testing.assert_allclose(some, whole[votes.layout.frames_of([3, 1])], atol=1e-9)


def test_it_beats_data_programming_which_beats_majority_vote(world, votes, model):
    ours = world.f1(model.predict_proba(votes))
    assert (
        ours - 10 > world.f1(data_programming(votes, world.prior)) > world.f1(majority_vote(votes))
    )


def test_majority_vote_gives_ties_and_silence_to_the_commonest_class():
    votes = Votes.from_matrix([[0, 2], [-1, -1], [0, 1], [1, 1]], classes=3)
    assert majority_vote(votes, Prior((0.3, 0.2, 0.5))).argmax(axis=1).tolist() == [2, 2, 0, 1]


def test_the_posterior_is_calibrated_where_the_model_holds(world, votes, model):
    probability = model.posterior(votes)[:, 1]
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1)):
        band = (low < probability) & (probability <= high)
        assert world.truth[band].mean() == pytest.approx(probability[band].mean(), abs=0.06)


def test_errors_that_persist_count_less_than_fresh_ones():
    world = World(200)
    sticky = world.source(0.8, 0.8, luck=np.repeat(world.random.random(4000), 10))
    votes = world.votes(sticky, *(world.source(0.8, 0.8) for _ in range(3)))
    model = LabelModel(world.prior).fit(votes.with_spans("w", *world.windows(20, 0.8, 0.8)))
    assert model.sources_[0].weight < 0.25 < 0.85 < model.sources_[1].weight


def test_a_recording_is_labelled_the_same_alone_and_from_any_thread(votes, model):
    together = model.predict(votes)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda i: model.predict(votes.select([i])), range(60)))
    for name in ("probabilities", "recording_probabilities"):
        parts = np.concatenate([getattr(each, name) for each in alone])
        np.testing.assert_allclose(parts, getattr(together, name), atol=1e-12)


def test_fitting_summed_moments_equals_fitting_the_votes(votes, model):
    moments = Moments.of(votes.select(range(25))) + Moments.of(votes.select(range(25, 60)))
    LabelModel(Prior(0.5, 3)).fit_moments(moments)
    again = LabelModel().fit_moments(moments).fit_learner(votes)
    assert again.threshold_ == model.threshold_
    np.testing.assert_allclose(again.predict_proba(votes), model.predict_proba(votes), atol=1e-9)


def test_a_higher_share_of_time_raises_the_probabilities(votes):
    shares = (0.02, 0.1, 0.2, 0.3, 0.6)
    means = [
        LabelModel(Prior(share, 15)).fit(votes).predict_proba(votes)[:, 1].mean()
        for share in shares
    ]
    assert means == sorted(set(means))


def test_seconds_are_turned_into_each_recordings_own_frames():
    votes = Votes.from_matrix(np.zeros((30, 0)), [10] * 3, frame_rates=[10, 50, None])
    model = LabelModel(Prior(0.2, episode_seconds=1, affected=1)).fit(votes)
    after_finding = model.posterior(votes, np.tile([1] + [-1] * 9, 3))[1::10, 1]
    np.testing.assert_allclose(after_finding, [1 - 1 / 10, 1 - 1 / 50, 1 - 0.06])


def test_an_endless_episode_labels_whole_recordings():
    world = World(200, 50, shares=(0.7, 0.3), episode=1e9)
    votes = world.votes(*(world.source(0.6, 0.6) for _ in range(3)))
    result = LabelModel(Prior(episode_frames=np.inf, affected=0.3)).fit(votes).predict(votes)
    expected = np.repeat(result.recording_probabilities, 50)
    np.testing.assert_allclose(result.probabilities[:, 1], expected, atol=1e-9)
    assert world.f1(result.probabilities) > 93


def test_unaffected_recordings_are_found_however_long_they_are():
    world = World(30, 3000, shares=(0.9, 0.1))
    world.truth[:30_000] = 0
    votes = world.votes(*(world.source(0.7, 0.8) for _ in range(3)))
    probabilities = LabelModel().fit(votes).predict(votes).recording_probabilities
    assert probabilities[:10].max() < 0.1
    assert probabilities[10:].min() > 0.7


def test_span_probabilities_agree_with_frames_and_recordings(votes, model):
    result = labels.probabilities(model.parameters_, votes)
    start = np.r_[votes.offsets[:-1], 5:45, np.full(30, 210)]
    stop = np.r_[votes.offsets[1:], 6:46, 211:241]
    whole, single, growing = np.split(model.span_probabilities(votes, start, stop), [60, 100])
    np.testing.assert_allclose(whole, result.recordings, atol=1e-9)
    np.testing.assert_allclose(single, model.posterior(votes)[5:45, 1], atol=1e-9)
    assert (np.diff(growing) > -1e-12).all()
    with pytest.raises(DugongError, match="two recordings"):
        model.span_probabilities(votes, [190], [210])


def test_the_likeliest_episodes_obey_the_shortest_episode(world, votes):
    start, stop, label = LabelModel(Prior(shortest_frames=8)).fit(votes).likeliest_episodes(votes)
    inside = (start % 200 > 0) & (stop % 200 > 0)
    assert (stop - start)[inside].min() == 8
    assert np.mean([world.truth[a:b].mean() for a, b in zip(start, stop, strict=True)]) > 0.8
    assert set(label) == {1}


def test_crowded_spans_are_approximated_with_a_notice(monkeypatch):
    world = World(20, 300, episode=40)
    votes = world.votes(*(world.source(0.6, 0.6) for _ in range(3)))
    votes = votes.with_spans("sliding", *world.windows(70, 0.9, 0.9, step=1))
    model = LabelModel(world.prior).fit(votes)
    assert "approximate_inference" in [notice.kind for notice in model.notices_]
    approximate = model.predict_proba(votes)
    monkeypatch.setattr(inference, "MOST_TALLIES", 100)
    assert 0 < np.abs(approximate - model.predict_proba(votes)).mean() < 0.05


@pytest.mark.parametrize("shares", [(0.8, 0.2), (0.6, 0.2, 0.2)])
def test_an_explanation_adds_up_to_the_frames_probability(shares):
    world = World(20, shares=shares)
    votes = world.fair_votes().with_spans("most", *world.windows(7, 0.8, 0.8), claim="most")
    model = LabelModel().fit(votes)
    probabilities = model.predict_proba(votes)
    for frame in (0, 777, 3999):
        why = model.explain(votes, frame)
        parts = why.prior + why.neighbours + why.majority + sum(why.sources.values())
        assert parts + why.doubt == pytest.approx(why.total)
        assert why.learner == 0
        assert 1 / (1 + np.exp(-why.total)) == pytest.approx(probabilities[frame, why.label])
        assert (why.sources["source_0"] > 0) == (votes.rows[0, frame] == why.label)
    overruled = model.explain(votes, 5, world.truth)
    assert overruled.clamped
    assert overruled.probability == pytest.approx(probabilities[5, overruled.label])


def test_expert_labels_clamp_frames_and_recordings(votes, model):
    free = model.predict(votes)
    frames, recordings = np.full(votes.frames, -1), np.full(60, -1)
    frames[450] = 1 - free.labels[450]
    likely, unlikely = np.argsort(free.recording_probabilities)[[-1, 0]]
    recordings[[likely, unlikely]] = 0, 1
    result = model.predict(votes, ExpertLabels(frames, recordings))
    assert result.probabilities[450, frames[450]] == 1
    assert BASIS[result.basis[450]] == "expert"
    assert (result.probabilities[451] == free.probabilities[451]).all()
    told, untold = model.posterior(votes, frames), model.posterior(votes)
    assert told[451, frames[450]] > untold[451, frames[450]]
    assert result.recording_probabilities[[likely, unlikely]].tolist() == [0, 1]


def test_expert_labels_correct_a_source_that_nothing_else_checks():
    world = World(200)
    votes = world.votes(world.source(0.6, 0.7))
    # Users label findings far more often than the background.
    chosen = np.where(world.truth, 1, 0.2) > world.random.random(votes.frames)
    [before], [after] = (
        LabelModel(world.prior).fit(votes, expert).sources_
        for expert in (None, np.where(chosen, world.truth, -1))
    )
    assert before.assumed
    assert before.sensitivity > 0.9
    assert not after.assumed
    assert (after.sensitivity, after.specificity) == pytest.approx((0.6, 0.7), abs=0.04)


def test_a_saved_model_labels_new_votes_as_the_original_does(votes):
    model = LabelModel(Prior(episode_frames=np.inf), dependencies=[("source_0", "window")])
    model.fit(votes)
    restored = LabelModel.from_json(model.to_json())
    new = World(5, seed=9).fair_votes()
    assert (restored.predict_proba(new) == model.predict_proba(new)).all()
    for name in ("prior", "prior_", "votes_prior_", "sources_", "dependencies_", "notices_"):
        assert getattr(restored, name) == getattr(model, name)


def test_a_damaged_file_is_refused(model):
    saved = json.loads(model.to_json())
    damaged = [
        saved | {"format": 99},
        saved | {"parameters": saved["parameters"] | {"log_ratio": [1]}},
        saved | {"parameters": saved["parameters"] | {"susceptible": -1}},
        [],
    ]
    for text in (model.to_json()[:-9], *map(json.dumps, damaged)):
        with pytest.raises(DugongError, match="not a saved label model"):
            LabelModel.from_json(text)


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda model, votes: LabelModel().predict(votes), "not been fitted"),
        (lambda model, votes: LabelModel().sources_, "not been fitted"),
        (lambda model, votes: LabelModel(estimator="em"), "'moments' or 'sgd'"),
        (lambda model, votes: LabelModel(0.1), "must be a Prior"),
        (lambda model, votes: LabelModel().fit(votes.on_frames()), "from_matrix"),
        (lambda model, votes: LabelModel(dependencies=[("window", "x")]).fit(votes), "two of"),
        (lambda model, votes: model.predict(votes.with_spans("new", [], [], [])), "'new'"),
        (lambda model, votes: model.predict(Votes.from_matrix([[2]], classes=3)), "2 classes"),
        (lambda model, votes: model.explain(votes, -1), "no frame -1"),
    ],
)
def test_misuse_gets_a_plain_error(model, votes, misuse, words):
    with pytest.raises(DugongError, match=words):
        misuse(model, votes)


def test_the_default_path_loads_no_heavy_library():
    script = (
        "import sys; from dugong_core import LabelModel, Votes\n"
        "votes = Votes.from_matrix([[0], [1]]); LabelModel().fit(votes).predict(votes)\n"
        "print({'torch', 'pandas', 'scipy.stats', 'scipy.optimize'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert printed.stdout.strip() == "set()"


def test_a_model_of_format_1_keeps_the_shorter_episodes_that_its_echo_gave():
    votes = World(5).fair_votes()
    saved = json.loads(LabelModel(Prior(0.2, episode_frames=10.625)).fit(votes).to_json())
    old = {**saved["parameters"], "echo": 2, "prior": {"prevalence": 0.2, "episode_frames": 20.625}}
    old["literal"], old["ballot"] = old.pop("trust_votes"), old.pop("majority_weight")
    texts = json.dumps(saved), json.dumps(saved | {"format": 1, "parameters": old})
    np.testing.assert_allclose(*(LabelModel.from_json(text).posterior(votes) for text in texts))
