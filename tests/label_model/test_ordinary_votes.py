"""Votes that are ordinary in practice, and that other label models are known to fail on."""

import numpy as np
import pytest

from benchmarks.label_model.peers import dawid_skene
from dugong_core.data import BASIS, ExpertLabels, Prior, Votes
from dugong_core.label_model import majority_vote
from dugong_core.model import LabelModel
from tests.label_model.planted import World


def label(votes, prior=None):
    return LabelModel(prior).fit(votes).predict_proba(votes)


def test_no_sources_give_the_prior():
    votes = World(3).votes()
    result = LabelModel(Prior(0.3, 10, affected=0.8)).fit(votes).predict(votes)
    np.testing.assert_allclose(result.probabilities[:, 1], 0.3)
    np.testing.assert_allclose(result.recording_probabilities, 0.8, atol=0.01)
    assert {BASIS[basis] for basis in result.basis} == {"prior"}


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("resolution", ["frame", "most", "any"])
def test_one_or_two_sources_are_believed_and_said_to_be(count, resolution):
    world = World(30, episode=40)
    if resolution == "frame":
        votes = world.votes(*(world.source(0.97, 0.99) for _ in range(count)))
    else:
        votes = world.votes()
        for name in "ab"[:count]:
            votes = votes.with_spans(name, *world.windows(5, 0.97, 0.99), claim=resolution)
    model = LabelModel().fit(votes)
    assert world.f1(model.predict_proba(votes)) > world.f1(majority_vote(votes)) - 1
    assert all(source.assumed for source in model.sources_)
    assert [n.sources for n in model.notices_ if n.kind == "too_few_sources"] == [votes.names]


@pytest.mark.parametrize("no", [0, -1])
@pytest.mark.parametrize("resolution", ["frame", "most", "any"])
def test_a_first_source_is_taken_at_its_word(resolution, no):
    said = np.full(3000, no)
    said[[*range(21, 30), 700, *range(1500, 1900), *range(1901, 2400)]] = 1
    votes = Votes.from_matrix(said[:, None], [30, 470, 1000, 1500], names=["first"])
    if resolution != "frame":
        votes = votes.without(["first"]).with_spans("first", *votes.spans("first"), resolution)
    result = LabelModel().fit(votes).predict(votes)
    assert (result.labels == (said == 1)).all()
    assert result.positive.tolist() == [True, False, True, True]


def test_two_sources_stand_wherever_they_agree_until_a_prior_is_given():
    world = World(20, episode=30)
    votes = world.votes(world.source(0.8, 0.8), world.source(0.9, 0.9))
    agree = votes.rows[0] == votes.rows[1]
    assert (label(votes).argmax(axis=1) == votes.rows[0])[agree].all()
    assert (
        world.f1(label(votes, world.prior))
        > world.f1(label(votes))
        > world.f1(majority_vote(votes))
    )


@pytest.mark.parametrize("episode", [1.03, 20])
def test_a_rare_finding_needs_no_prior(episode):
    world = World(300, shares=(0.98, 0.02), episode=episode)
    votes = world.votes(*(world.source(0.85, 0.9 + 0.02 * j) for j in range(4)))
    assert world.f1(label(votes)) > world.f1(majority_vote(votes)) - 0.5


@pytest.mark.parametrize("count", [1, 4])
def test_the_silence_of_sources_that_only_say_yes_lowers_the_probability(count):
    world = World()
    votes = world.votes(*(2 * world.source(0.6, 0.98) - 1 for _ in range(count)))
    silent = (votes.rows == -1).all(axis=0)
    model = LabelModel(world.prior).fit(votes)
    assert model.posterior(votes)[silent, 1].mean() < 0.2 / 2
    assert (model.predict_proba(votes)[silent, 1] < 0.2).mean() > 0.8


def test_the_silence_of_spans_that_only_say_yes_lowers_the_probability():
    world = World()
    start, stop, vote = world.windows(10, 0.8, 0.98)
    votes = world.votes().with_spans("found", start[vote == 1], stop[vote == 1], vote[vote == 1])
    silent = votes.on_frames()[:, 0] == -1
    probabilities = label(votes, world.prior)[:, 1]
    assert probabilities[silent].mean() < 0.15 < 0.5 < probabilities[~silent].mean()


def test_missing_input_says_nothing_where_silence_does():
    world = World(episode=5)
    row = 2 * world.source(0.6, 0.99) - 1
    row[:400] = -1
    present = np.arange(100)[:, None] != 0
    prior = Prior(0.2, 5, affected=1)
    probabilities = label(world.votes(row, present=present), prior)[:, 1]
    np.testing.assert_allclose(probabilities[:200], 0.2)
    assert probabilities[200:400].max() < 0.15


@pytest.mark.parametrize("prior", [Prior(), Prior(0.2, 15)])
@pytest.mark.parametrize("size", [1, 10, 200])
def test_a_poor_source_entered_five_times_counts_once(size, prior):
    world = World(150)
    base = world.votes(*(world.source(0.7, 0.8) for _ in range(3)))
    spans = world.windows(size, 0.6, 0.6)
    results = []
    for count in (1, 5):
        votes = world.votes(*base.rows, *[spans[2]] * count) if size == 1 else base
        for copy in range(count if size > 1 else 0):
            votes = votes.with_spans(f"source_{3 + copy}", *spans)
        model = LabelModel(prior).fit(votes)
        results.append(model.predict_proba(votes).argmax(axis=1))
    assert np.mean(results[0] != results[1]) < 0.01
    assert [n.sources for n in model.notices_ if n.kind == "near_copy"] == [votes.names[3:]]


@pytest.mark.parametrize("episode", [1.25, 15])
def test_a_panel_whose_readers_each_saw_a_few_recordings(episode):
    world = World(300, 60, episode=episode)
    seen = world.random.random((25, 300)) < 0.15
    seen[:, 0] = False
    skills = world.random.uniform((0.3, 0.75), (0.95, 0.99), (25, 2))
    rows = np.where(np.repeat(seen, 60, axis=1), [world.source(*skill) for skill in skills], -1)
    votes = world.votes(*rows)
    peer = world.f1(dawid_skene(votes, np.array([0.8, 0.2]), abstains=False))
    assert world.f1(label(votes)) > peer - 1
    probabilities = label(votes, world.prior)
    assert world.f1(probabilities) > peer - 0.5
    np.testing.assert_allclose(probabilities[:60, 1], 0.2)


@pytest.mark.parametrize("accuracy", [0.9, 1])
def test_five_hundred_sources_that_agree(accuracy):
    world = World(3, 100)
    votes = world.votes(*(world.source(accuracy, accuracy) for _ in range(500)))
    probabilities = label(votes)
    assert np.isfinite(probabilities).all()
    assert world.f1(probabilities) > 97


@pytest.mark.parametrize("prior", [Prior(), Prior(0.1, 3), Prior(0.5)])
def test_an_unopposed_vote_moves_the_probability_its_own_way(prior):
    matrix = np.full((3000, 6), -1)
    frames = np.arange(5, 3000, 25)
    sources = np.arange(len(frames)) % 6
    matrix[frames, sources] = sources % 2
    probabilities = label(Votes.from_matrix(matrix, [300] * 10), prior)[:, 1]
    moved = probabilities[frames] - probabilities[frames + 12]
    assert (np.sign(moved) == 2 * (sources % 2) - 1).all()


def test_specialists_that_never_overlap_are_all_believed():
    world = World(episode=2, shares=(0.9, 0.1))
    owner = world.random.choice(5, len(world.truth), p=[0.45, 0.1, 0.04, 0.01, 0.4])
    start, stop, _ = world.votes().layout.runs(world.truth)
    owner = np.repeat(owner[start], stop - start)
    votes = world.votes(*(np.where((owner == j) & (world.truth == 1), 1, -1) for j in range(4)))
    for prior in (Prior(), world.prior):
        assert world.f1(label(votes, prior)) > world.f1(majority_vote(votes)) - 0.5


def test_the_order_of_sources_and_recordings_does_not_matter():
    votes = World(40).fair_votes()
    order = np.random.default_rng(0).permutation(40)
    other = Votes.from_matrix(votes.rows[::-1].T, votes.lengths, names=votes.frame_names[::-1])
    for source in votes.span_sources[::-1]:
        other = other.with_spans(source.name, source.start, source.stop, source.vote)
    expected = label(votes)
    assert (label(votes) == expected).all()
    np.testing.assert_allclose(
        label(other.select(order)), expected[votes.layout.frames_of(order)], atol=1e-6
    )


def test_recordings_with_no_votes_one_frame_or_none():
    votes = Votes.from_matrix([[-1, -1]] * 3 + [[1, 1]] + [[0, 0]] * 4, [3, 1, 0, 4])
    result = LabelModel().fit(votes).predict(votes)
    assert [BASIS[basis] for basis in result.basis] == ["prior"] * 3 + ["votes"] * 5
    assert result.labels.tolist() == [0, 0, 0, 1, 0, 0, 0, 0]
    assert np.isfinite(result.recording_probabilities).all()


@pytest.mark.parametrize(
    "prior",
    [
        Prior(forbidden=[(0, 1), (1, 0)]),
        Prior(shortest_frames=50),
        Prior(1e-9, np.inf),
        Prior(patterns=[1, 0, 0, 0]),
    ],
)
def test_a_prior_that_forbids_what_all_sources_and_the_expert_say(prior):
    truth = np.arange(2000) // 3 % 2
    votes = Votes.from_matrix(np.tile(truth, (6, 1)).T, [1000, 1000])
    model = LabelModel(prior).fit(votes)
    np.testing.assert_allclose(model.predict_proba(votes).sum(axis=1), 1)
    assert (model.predict_proba(votes, truth)[:, 1] == truth).all()


def test_a_length_that_is_no_multiple_of_the_window():
    world = World(60, 47)
    votes = world.votes()
    for size in (5, 6, 10):
        votes = votes.with_spans(f"w{size}", *world.windows(size, 0.95, 0.95))
    result = LabelModel().fit(votes).predict(votes)
    last = np.arange(votes.frames) % 47 >= 45
    assert (result.basis == BASIS.index("votes")).all()
    assert np.mean(result.labels[last] == world.truth[last]) > 0.9


def test_tiny_random_projects_always_get_probabilities():
    random = np.random.default_rng(0)
    for _ in range(150):
        classes, lengths = random.integers(2, 5), random.integers(0, 12, random.integers(0, 5))
        shape = (lengths.sum(), random.integers(0, 6))
        matrix = random.choice(classes + 1, shape, p=random.dirichlet([0.4] * (classes + 1))) - 1
        present = random.random((len(lengths), shape[1])) < 0.8
        votes = Votes.from_matrix(matrix, lengths, classes, present=present)
        for name in "xyz"[: random.integers(4) if votes.frames else 0]:
            start = random.integers(votes.frames, size=random.integers(4))
            stop = random.integers(start, votes.offsets[votes.layout.recording_of(start) + 1]) + 1
            vote = random.integers(-1, classes, len(start))
            votes = votes.with_spans(name, start, stop, vote, random.choice(["any", "most"]))
        settings = {
            "prevalence": random.dirichlet([0.5] * classes) * 0.98 + 0.02 / classes,
            "episode_frames": random.choice([200, np.inf]),
            "shortest_frames": 3,
            "affected": 1 - 1e-3 * random.random(),
        }
        prior = Prior(**{name: value for name, value in settings.items() if random.random() < 0.4})
        expert = random.integers(-1, classes, votes.frames) if random.random() < 0.3 else None
        with np.errstate(divide="raise", invalid="raise"):
            model = LabelModel(prior, share_parameters=random.random() < 0.8).fit(votes, expert)
            result = LabelModel.from_json(model.to_json()).predict(votes, expert)
        np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
        highest = np.maximum.reduceat(
            np.append(1 - result.probabilities[:, 0], 0), votes.offsets[:-1]
        )
        assert (result.recording_probabilities >= highest * (lengths > 0) - 1e-9).all()


@pytest.mark.parametrize("claim", ["frame", "most", "any"])
@pytest.mark.parametrize("sources", [1, 3, 4])
def test_a_source_that_never_votes_changes_nothing(claim, sources):
    world = World(30)
    luck = np.repeat(world.random.random((sources, 600)), 10, axis=1)
    votes = world.votes(*(world.source(0.8, 0.85, 0.2, luck=each) for each in luck))
    silent = world.votes(*votes.rows, np.full(votes.frames, -1))
    if claim != "frame":
        silent = votes.with_spans("silent", votes.offsets[:-1], votes.offsets[1:], [-1] * 30, claim)
    np.testing.assert_allclose(label(silent), label(votes), atol=1e-3)


def test_too_few_votes_to_check_any_source_are_pointed_out():
    world = World(2, 30)
    votes = world.votes(*(world.source(0.8, 0.8) for _ in range(4)))
    [notice] = LabelModel().fit(votes).notices_
    assert "every accuracy is assumed" in notice.message


@pytest.mark.parametrize("mistakes", [(0,), (0, 1, 2)])
@pytest.mark.parametrize("shares", [(0.8, 0.2), (0.6, 0.2, 0.2)])
@pytest.mark.parametrize("sources", [1, 3])
def test_labelling_only_the_mistakes_turns_no_source_round(sources, shares, mistakes):
    world = World(100, shares=shares)
    luck = np.repeat(world.random.random((sources, 2000)), 10, axis=1)
    votes = world.votes(*(world.source(0.85, 0.7, luck=each) for each in luck))
    before = label(votes)
    wrong = (before.argmax(axis=1) != world.truth) & np.isin(world.truth, mistakes)
    corrected = np.where(wrong, world.truth, -1)
    assert world.f1(LabelModel().fit(votes, corrected).predict_proba(votes)) > world.f1(before) - 1


def whole_labels(world, labelled):
    found = world.truth.reshape(len(world.lengths), -1).max(axis=1)
    return ExpertLabels(np.full(len(world.truth), -1), np.where(labelled, found, -1))


@pytest.mark.parametrize("marked", [0, 3])
def test_labels_on_whole_recordings_expose_sources_that_are_wrong_together(marked):
    world = World(300, 40, shares=(0.7, 0.3), episode=200)
    noise = np.repeat(world.random.random(300) < 0.3, 40)
    echo = noise ^ (world.random.random(12000) < 0.15)
    votes = world.votes(world.source(0.9, 0.95), noise, echo)
    expert = whole_labels(world, np.arange(300) < 150)
    expert.frames[np.flatnonzero(world.truth)[:marked]] = 1
    assert world.f1(label(votes)) < 60
    assert world.f1(LabelModel().fit(votes, expert).predict_proba(votes)) > 85


@pytest.mark.parametrize("sources", [1, 2, 4])
def test_clearing_the_recordings_with_the_most_alarms_spoils_no_others(sources):
    world = World(300, 40, episode=60)
    luck = np.repeat(world.random.random((sources, 1200)), 10, axis=1)
    votes = world.votes(*(world.source(0.85, 0.85, luck=each) for each in luck))
    alarms = votes.rows.sum(axis=0).reshape(300, 40).sum(axis=1)
    expert = whole_labels(world, alarms > np.median(alarms))
    after = LabelModel().fit(votes, expert).predict_proba(votes)
    assert world.f1(after) > world.f1(label(votes)) - 2


def test_rules_for_one_finding_each_work_if_they_abstain_and_are_named_if_they_deny():
    world = World(60, 100, shares=(0.7, 0.1, 0.1, 0.1), episode=20)
    luck = np.repeat(world.random.random((3, 1200)), 5, axis=1)
    sees = [np.where(world.truth == c + 1, luck[c] < 0.95, luck[c] < 0.01) for c in range(3)]
    for otherwise, named in ((-1, []), (0, [3])):
        votes = world.votes(*(np.where(sees[c], c + 1, otherwise) for c in range(3)))
        model = LabelModel().fit(votes)
        assert [len(n.sources) for n in model.notices_ if n.kind == "denies_others"] == named
        assert named or world.f1(model.predict_proba(votes)) > 85
