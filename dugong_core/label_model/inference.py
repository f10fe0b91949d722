"""Exact probabilities for frames, spans and recordings, given a chain and the evidence."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.layout import Layout, ranges
from dugong_core.label_model import passes, waiting
from dugong_core.label_model.chain import Chain

# Inference is exact while the spans that are open at once need no more tallies than this.
MOST_TALLIES = 64
# Both in natural logs. The first lies well within the chain's leak, so no frame overrules a prior.
_SUREST_FRAME = 60.0
CERTAIN = 150.0
# Up to so many states, one for each frame of a shortest episode is quicker than `waiting`.
_MOST_UNROLLED = 48
_LONGEST_LEG = 2048
_VALUES_KEPT = 1 << 18
_RECORDING_ENDS, _NOTHING = -1, -2


@dataclass(frozen=True, eq=False)
class SpanFactors:
    """Spans that multiply the weight of every label sequence which hits them. All are (spans,).

    A span is hit where its claimed class occurs inside it. Claiming 0 stands for any finding.
    """

    start: NDArray[np.int64]
    stop: NDArray[np.int64]
    claimed: NDArray[np.int64]
    log_ratio: NDArray[np.float64]

    @classmethod
    def joined(cls, *parts: "SpanFactors") -> "SpanFactors":
        """Lay factors end to end."""
        empty = np.zeros(0, np.int64)
        none = cls(empty, empty, empty, np.zeros(0))
        columns = zip(*(vars(part).values() for part in (none, *parts)), strict=True)
        return cls(*map(np.concatenate, columns))

    def __getitem__(self, chosen: NDArray | slice) -> "SpanFactors":
        return SpanFactors(*(values[chosen] for values in vars(self).values()))

    def merged(self) -> "SpanFactors":
        """Return one factor for all that make the same claim on the same frames."""
        if len(self.start) < 2:
            return self
        ordered = self[np.lexsort((self.claimed, self.stop, self.start))]
        keys = np.stack([ordered.start, ordered.stop, ordered.claimed])
        new = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        start, stop, claimed = keys[:, new]
        return SpanFactors(start, stop, claimed, np.add.reduceat(ordered.log_ratio, new))

    def crowded(self) -> NDArray[np.bool_]:
        """Mark the spans that lie where exact inference would need too many tallies."""
        edges = np.sort(np.append(self.start, self.stop))
        low, high = (np.searchsorted(edges, at, "right") - 1 for at in (self.start, self.stop))
        log_tallies = np.zeros(len(edges))
        for group in np.unique(self.claimed):
            chosen = (self.claimed == group).astype(float)
            opened = np.bincount(low, chosen, len(edges)) - np.bincount(high, chosen, len(edges))
            log_tallies += np.log1p(np.cumsum(opened))
        before = np.append(0, np.cumsum(log_tallies > np.log(MOST_TALLIES + 0.5)))
        return before[high] > before[low]


def claimed_class(vote: NDArray, classes: int) -> NDArray[np.int64]:
    """Return the class whose occurrence each vote is about. Of two classes, any finding is 1."""
    return np.maximum(vote, 0).astype(np.int64) * (classes > 2)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What votes and expert labels say about some recordings.

    Attributes:
        layout: where each recording's frames lie.
        frames: each class's log likelihood, (classes, frames).
        factors: what is claimed about spans.
        certain: each frame's class where it is known, otherwise -1; None if none is known.
    """

    layout: Layout
    frames: NDArray[np.float64]
    factors: SpanFactors
    certain: NDArray[np.int8] | None = None


@dataclass(frozen=True, eq=False)
class Posterior:
    """A posterior holds the probabilities that follow from the prior and the evidence.

    Attributes:
        frames: of each class, (frames, classes).
        recordings: of any finding, (recordings,).
        factors: that each span is hit, (spans,).
    """

    frames: NDArray[np.float64]
    recordings: NDArray[np.float64]
    factors: NDArray[np.float64]


def posterior(chain: Chain, evidence: Evidence) -> Posterior:
    """Return the paper's P(Y | lambda) of section 2.2, in time linear in the frames.

    A recording either follows the chain or is background throughout. Forward-backward weighs the
    first case, and the two are then mixed.
    """
    weights, hit, log_chain, log_background = _forward_backward(chain, evidence, best=False)
    layout, lengths = evidence.layout, evidence.layout.lengths
    with np.errstate(divide="ignore"):
        log_chain += np.log(chain.susceptible)
        log_spared = np.log1p(-chain.susceptible) + log_background
    log_total = np.logaddexp(log_chain, log_spared)
    log_none = np.logaddexp(log_spared, _log_stays_background(chain, lengths) + log_background)
    total = weights.sum(axis=0)
    if chain.susceptible < 1:
        spared, follows = np.exp(log_spared - log_total), np.exp(log_chain - log_total)
        hit *= follows[layout.recording_of(evidence.factors.start)]
        weights *= np.repeat(follows, lengths)
        total *= np.repeat(spared, lengths)
        weights[0] += total
        weights.sum(axis=0, out=total)
    weights /= total
    return Posterior(weights.T, np.maximum(-np.expm1(log_none - log_total), 0), hit)


def likeliest_path(chain: Chain, evidence: Evidence) -> NDArray[np.int8]:
    """Return the labels along the one likeliest path through the chain, (frames,)."""
    lengths = evidence.layout.lengths
    # Each frame is labelled by the best path through it, so tied paths must not be mixed.
    place = ranges(np.zeros_like(lengths), lengths)
    nudge = 1e-7 * np.sin(np.arange(len(evidence.frames))[:, None] * (place + 1.0) ** 1.5)
    nudged = replace(evidence, frames=evidence.frames + nudge)
    frames, _, log_best, log_background = _forward_backward(chain, nudged, best=True)
    with np.errstate(divide="ignore"):
        log_none = np.logaddexp(np.log1p(-chain.susceptible), _log_stays_background(chain, lengths))
    affected = np.log(chain.susceptible) + log_best > log_none + log_background
    return (frames.argmax(axis=0) * np.repeat(affected, lengths)).astype(np.int8)


def _log_stays_background(chain: Chain, lengths: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return the log probability that a recording follows the chain and has no episode."""
    return np.log(chain.susceptible) + chain.log_background(lengths)


def _forward_backward(chain: Chain, evidence: Evidence, best: bool) -> tuple[NDArray, ...]:
    """Run both passes. With `best`, the likeliest path replaces the sum over paths.

    Return the chain's weights, (classes, frames); the probability that each span is hit; and, for
    each recording, the log weight of all its paths and the log likelihood of the background.
    """
    likelihood = evidence.frames - evidence.frames.max(axis=0)
    np.maximum(likelihood, -_SUREST_FRAME, out=likelihood)
    if evidence.certain is not None:
        known = np.flatnonzero(evidence.certain >= 0)
        likelihood[:, known] = -np.inf
        likelihood[evidence.certain[known], known] = 0
    log_background = evidence.layout.per_recording(likelihood[0])
    weights, hits = np.zeros(likelihood.shape), np.zeros(len(evidence.factors.start))
    if chain.waits.sum() > _MOST_UNROLLED and likelihood.size:
        legs, event, opens, _ = _cut_into_legs(evidence)
        offsets, closes = evidence.layout.offsets, (event >= 0) & ~opens
        log_chain, hit = waiting.forward_backward(chain, offsets, legs, likelihood, best, weights)
        hits[event[closes]] = hit[closes]
        return weights, hits, log_chain, log_background
    chain = chain.unrolled(_MOST_UNROLLED)
    np.exp(likelihood, out=likelihood)
    if len(chain.label) == 2 and not len(hits) and not best:
        offsets = evidence.layout.offsets.copy()
        log_chain = passes.two_states(offsets, chain.start, chain.chance, likelihood, weights)
    else:
        log_chain = _pass_by_stretches(chain, evidence, likelihood, best, weights, hits)
    return weights, hits, log_chain, log_background


def _pass_by_stretches(
    chain: Chain,
    evidence: Evidence,
    likelihood: NDArray[np.float64],
    best: bool,
    weights: NDArray[np.float64],
    hits: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Fill `weights` and `hits`, and return each recording's log weight.

    Beliefs are kept for one stretch of legs at a time. A stretch begins with a recording where it
    can, and otherwise from a checkpoint.
    """
    legs, event, opens, recording = _cut_into_legs(evidence)
    edges, _, first = legs[:3]
    machine = chain.label, chain.start, chain.origin, chain.target, chain.chance
    arguments = legs, machine, likelihood, best
    sizes = np.diff(first) * len(chain.label)
    used = np.append(0, np.cumsum(sizes[:-1] * (np.diff(edges) + 1)))
    bounds = np.flatnonzero(np.diff(used[:-1] // _VALUES_KEPT, prepend=-1))
    begins = np.searchsorted(recording, recording[bounds])
    bounds = np.unique(np.where(used[bounds] - used[begins] < _VALUES_KEPT, begins, bounds))
    stretches = list(pairwise([*bounds.tolist(), len(event)]))
    log_scale, hit = np.zeros((2, len(event)))
    checkpoints: dict[int, NDArray[np.float64]] = {}

    def run_forward(low: int, high: int) -> tuple[NDArray[np.float64], int]:
        kept = np.zeros(used[high] - used[low] + sizes[high])
        belief = checkpoints.get(low, np.ones(1))
        kept[: len(belief)] = belief
        return kept, passes.forward(low, high, *arguments, kept, log_scale)

    for low, high in stretches[:-1]:
        if recording[high - 1] == recording[high]:
            kept, end = run_forward(low, high)
            checkpoints[high] = kept[end:].copy()
    ahead = np.ones(sizes.max())
    for low, high in reversed(stretches):
        passes.backward(low, high, *arguments, *run_forward(low, high), ahead, weights, hit)
    closes = (event >= 0) & ~opens
    hits[event[closes]] = hit[closes]
    return np.bincount(recording, log_scale, len(evidence.layout.offsets) - 1).astype(float)


def _cut_into_legs(evidence: Evidence) -> tuple[tuple, NDArray, NDArray, NDArray]:
    """Cut time into legs, each of which ends with an event (see `passes`).

    Return the passes' tables, and each leg's event, whether that opens a span, and its recording.
    """
    offsets, factors, classes = evidence.layout.offsets, evidence.factors, len(evidence.frames)
    spans, cuts = np.arange(len(factors.start)), np.diff(offsets) // _LONGEST_LEG
    pauses = np.repeat(offsets[:-1], cuts) + _LONGEST_LEG * ranges(np.ones_like(cuts), cuts + 1)
    time = np.concatenate([factors.stop, pauses, offsets[1:], factors.start])
    order = np.argsort(time, kind="stable")
    between = np.repeat([_NOTHING, _RECORDING_ENDS], [len(pauses), len(cuts)])
    event = np.concatenate([spans, between, spans])[order]
    opens = order >= len(time) - len(spans)
    recording = np.cumsum(event == _RECORDING_ENDS) - (event == _RECORDING_ENDS)

    claimed = np.append(factors.claimed, [-1, -1])[event]
    tallies = np.ones(len(event) + 1, np.int64)
    for group in np.unique(factors.claimed):
        tallies[1:] *= np.cumsum(np.where(opens, 1, -1) * (claimed == group)) + 1
    first = np.append(0, np.cumsum(tallies))
    after_frame = np.empty((first[-2], classes), np.int32)
    after_event, scored = np.empty(first[-2], np.int32), np.empty(first[-2], np.int8)
    groups = np.ascontiguousarray(factors.claimed)
    passes.fill_tallies(event, opens, groups, first, after_frame, after_event, scored)
    ratio = np.exp(np.clip(np.append(factors.log_ratio, [0, 0]), -CERTAIN, CERTAIN))
    factor = np.where(scored, np.repeat(ratio[event], tallies[:-1]), 1.0)
    edges = np.append(0, time[order])
    legs = edges, offsets[recording], first, after_frame, after_event, scored, factor
    return legs, event, opens, recording
