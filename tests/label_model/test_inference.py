"""Inference equals enumeration of every label sequence, for every kind of prior and span."""

from itertools import product

import numpy as np
import pytest

from dugong_core.data import Layout, Prior
from dugong_core.label_model import inference
from dugong_core.label_model.chain import compile_prior
from dugong_core.label_model.inference import Evidence, SpanFactors, likeliest_path, posterior

PRIORS = {
    "two states": (2, Prior(0.3, 3)),
    "shortest episode": (2, Prior(0.3, 4, shortest_frames=3)),
    "longer than the recording": (2, Prior(0.3, 60, shortest_frames=55)),
    "whole recording": (2, Prior(0.3, np.inf)),
    "never ends": (2, Prior(0.3, 3, forbidden=[(1, 0)])),
    "patterns": (2, Prior(patterns=np.random.default_rng(0).random(8) + 3 * np.eye(8)[0])),
    "three classes": (3, Prior((0.6, 0.3, 0.1), (5, 3, 2))),
    "forbidden": (3, Prior((0.6, 0.3, 0.1), 3, shortest_frames=2, forbidden=[(1, 2)])),
    "patterns of three classes": (3, Prior(patterns=np.arange(9, 0, -1) ** 3)),
}


def random_evidence(random, classes, spans, clamps):
    lengths = random.integers(0, 8 if classes == 2 else 6, 3)
    offsets = np.append(0, np.cumsum(lengths))
    parts = []
    for first, length in zip(offsets, lengths, strict=False):
        count = random.integers(5) if length and spans else 0
        ends = np.sort(random.integers(max(length, 1), size=(2, count)), axis=0)
        claimed = random.integers(classes, size=count) * (classes > 2)
        ratio = random.normal(0, 2, count)
        parts.append(SpanFactors(first + ends[0], first + ends[1] + 1, claimed, ratio))
    certain = np.where(random.random(offsets[-1]) < 0.15, random.integers(classes), -1)
    frames = random.normal(0, 1.5, (classes, offsets[-1]))
    return Evidence(
        Layout.of(lengths), frames, SpanFactors.joined(*parts), certain if clamps else None
    )


def enumerate_paths(chain, evidence, first, last):
    """Return every sequence of labels on these frames, its probability, and which spans it hits."""
    paths = np.array(list(product(range(chain.classes), repeat=last - first)))
    weight = chain.patterns(last - first) * np.exp(
        evidence.frames[paths, np.arange(first, last)].sum(axis=1)
    )
    if evidence.certain is not None:
        certain = evidence.certain[first:last]
        weight *= ((paths == certain) | (certain < 0)).all(axis=1)
    hits, factors = {}, evidence.factors
    for span in np.flatnonzero((first <= factors.start) & (factors.start < last)):
        inside = paths[:, factors.start[span] - first : factors.stop[span] - first]
        claimed = factors.claimed[span]
        hits[span] = (inside == claimed if claimed else inside > 0).any(axis=1)
        weight *= np.exp(factors.log_ratio[span] * hits[span])
    return paths, weight / weight.sum(), hits


@pytest.mark.parametrize("cramped", [False, True])
@pytest.mark.parametrize("name", PRIORS)
def test_inference_equals_brute_force(name, cramped, monkeypatch):
    if cramped:
        monkeypatch.setattr(inference, "_VALUES_KEPT", 16)
        monkeypatch.setattr(inference, "_LONGEST_LEG", 2)
        monkeypatch.setattr(inference, "_MOST_UNROLLED", 0)
    classes, prior = PRIORS[name]
    random = np.random.default_rng(1)
    for susceptible, spans, clamps, _ in product([1, 0.8], [True, False], [True, False], range(4)):
        chain = compile_prior(prior, classes, None, susceptible)
        evidence = random_evidence(random, classes, spans, clamps)
        result, best = posterior(chain, evidence), likeliest_path(chain, evidence)
        for recording, first in enumerate(evidence.layout.offsets[:-1]):
            last = evidence.layout.offsets[recording + 1]
            if first == last:
                assert result.recordings[recording] == pytest.approx(0, abs=1e-12)
                continue
            paths, weight, hits = enumerate_paths(chain, evidence, first, last)
            expected = np.einsum("p,ptc->tc", weight, np.eye(classes)[paths])
            np.testing.assert_allclose(result.frames[first:last], expected, atol=1e-9)
            assert result.recordings[recording] == pytest.approx(1 - weight[0], abs=1e-9)
            for span, hit in hits.items():
                assert result.factors[span] == pytest.approx(weight @ hit, abs=1e-9)
            chosen = (paths == best[first:last]).all(axis=1)
            if prior.shortest_frames:
                # An episode that the first frame cuts short has several paths through the chain.
                assert weight[chosen] > 1e-9
                weight = weight * (chosen if best[first] else paths[:, 0] == 0)
            assert weight[chosen] == pytest.approx(weight.max(), rel=1e-5)


@pytest.mark.parametrize("spans", [0, 300])
def test_overwhelming_evidence_on_a_long_recording_does_not_underflow(spans):
    truth = np.arange(30_000) // 1000 % 2
    frames = np.stack([np.zeros(30_000), 900.0 * (2 * truth - 1)])
    start = np.arange(spans) * 100
    factors = SpanFactors(start, start + 100, 0 * start, np.full(spans, 20.0))
    chain = compile_prior(Prior(0.01, 500), 2, None, 0.5)
    result = posterior(chain, Evidence(Layout.of([30_000]), frames, factors))
    np.testing.assert_allclose(result.frames[:, 1], truth, atol=1e-6)


@pytest.mark.parametrize("shortest", [(1, 2), (1, 9), (1, 40), (1, 7, 1, 30)])
@pytest.mark.parametrize("strength", [0.3, 3, 25])
def test_waiting_equals_a_state_for_each_frame(shortest, strength, monkeypatch):
    classes, random = len(shortest), np.random.default_rng(2)
    shares = np.arange(classes, 0, -1) / sum(range(classes + 1))
    prior = Prior(shares, 50, shortest_frames=shortest, forbidden=[(1, 3)] * (classes > 2))
    chain, layout = compile_prior(prior, classes, None, 0.9), Layout.of([200, 0, 5, 78, 131])
    truth = np.repeat(random.integers(classes, size=layout.frames), 17)[: layout.frames]
    frames = strength * (random.normal(size=(classes, layout.frames)) + np.eye(classes)[truth].T)
    start = random.integers(layout.frames, size=40)
    stop = np.minimum(
        start + random.integers(1, 30, 40), layout.offsets[layout.recording_of(start) + 1]
    )
    claimed = random.integers(classes, size=40) * (classes > 2)
    factors = SpanFactors(start, stop, claimed, random.normal(0, 3, 40))
    # The labelled episode is shorter than the prior allows, and so needs a leak.
    certain = np.full(layout.frames, -1)
    certain[100:105] = 0, 1, 1, 1, 0
    evidence = Evidence(layout, frames, factors, certain)
    monkeypatch.setattr(inference, "_MOST_UNROLLED", 0)
    found, expected = posterior(chain, evidence), posterior(chain.unrolled(), evidence)
    np.testing.assert_allclose(found.frames, expected.frames, rtol=1e-8, atol=1e-60)
    np.testing.assert_allclose(found.factors, expected.factors, rtol=1e-8, atol=1e-60)
    np.testing.assert_allclose(found.recordings, expected.recordings, atol=1e-10)
    paths = [likeliest_path(each, evidence) for each in (chain, chain.unrolled())]
    np.testing.assert_array_equal(*paths)


@pytest.mark.parametrize("strength", [0.02, 900])
def test_seven_phases_of_at_least_a_minute_are_found_without_underflow(strength):
    truth = np.repeat(np.arange(8), 2500)
    shares = np.full(8, 1 / 8)
    chain = compile_prior(Prior(shares, 2500, shortest_frames=1800), 8, None)
    evidence = Evidence(
        Layout.of([len(truth)]), strength * np.eye(8)[truth].T, SpanFactors.joined()
    )
    frames = posterior(chain, evidence).frames
    np.testing.assert_allclose(frames.sum(axis=1), 1)
    assert (frames.argmax(axis=1) == truth).mean() > 0.99
    np.testing.assert_array_equal(likeliest_path(chain, evidence), truth)


def test_a_cut_wait_gives_the_patterns_of_the_whole_one():
    chain = compile_prior(Prior((0.5, 0.3, 0.2), 30, shortest_frames=(1, 20, 3)), 3, None)
    np.testing.assert_allclose(chain.patterns(4), chain.unrolled().patterns(4))


@pytest.mark.parametrize("unrolled", [0, 48])
def test_tied_paths_are_not_mixed(unrolled, monkeypatch):
    monkeypatch.setattr(inference, "_MOST_UNROLLED", unrolled)
    chain = compile_prior(Prior(0.3, 3, shortest_frames=3), 2, None)
    certain = np.array([0, -1, -1, -1, 1, -1, -1, -1, 0])
    evidence = Evidence(
        Layout.of([9]), np.outer([0, -9], np.ones(9)), SpanFactors.joined(), certain
    )
    assert "".join(map(str, likeliest_path(chain, evidence))).strip("0") == "111"
