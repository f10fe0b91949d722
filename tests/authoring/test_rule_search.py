import numpy as np

from dugong_core.authoring.rule_search import Contender, RuleSearch, balanced_accuracy

PATIENT = np.repeat(np.arange(10), 40)
TRUTH = np.tile(np.arange(40) < 12, 10)


def noisy(seed, strength):
    return strength * TRUTH + np.random.default_rng(seed).normal(size=len(TRUTH))


def chosen(candidates, present=()):
    search = RuleSearch(candidates, TRUTH, PATIENT, PATIENT, present)
    return [candidates[each.candidate].family for each in search.choose(np.ones(400, bool))]


def test_the_choices_differ_from_each_other_and_from_the_sources():
    best = noisy(0, 2.5)
    candidates = [
        Contender("weak", noisy(1, -1.2)),
        Contender("best", best),
        Contender("copy", 3 * best),
        Contender("best", noisy(2, 1.8)),
        Contender("wrong side", noisy(3, -2), above=True),
    ]
    assert chosen(candidates) == ["best", "weak"]
    assert chosen(candidates[:3], [best > 1.3]) == ["weak"]


def test_a_signal_that_only_tells_recordings_apart_is_not_chosen():
    truth = np.where(PATIENT < 5, ~TRUTH, TRUTH)
    caption = Contender("caption", (PATIENT < 5) * 1.0)
    assert balanced_accuracy(caption.values, truth)[0] > 0.65
    assert not RuleSearch([caption], truth, PATIENT, PATIENT).choose(np.ones(400, bool))


def test_the_best_of_many_useless_signals_scores_as_a_coin_does():
    patient, flattering, honest = np.arange(30), [], []
    for seed in range(5):
        rows = np.random.default_rng(seed).normal(size=(100, 30))
        candidates = [Contender(str(at), row) for at, row in enumerate(rows)]
        search = RuleSearch(candidates, patient % 2 == 0, patient, patient)
        flattering.append(max(balanced_accuracy(row, search.truth)[0] for row in rows))
        honest.append(search.held_out()[0].score)
    assert np.mean(flattering) > 0.75
    assert 0.4 < np.mean(honest) < 0.6


def test_a_real_signal_keeps_its_score_on_unseen_patients():
    candidates = [Contender(str(seed), noisy(seed, 3 * (seed == 7))) for seed in range(20)]
    first = RuleSearch(candidates, TRUTH, PATIENT, PATIENT).held_out()[0]
    assert 0.85 < first.low < first.score < first.high < 1
