"""Exact probabilities for frames, spans and recordings, given a chain and the evidence."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model import passes
from dugong_core.label_model.chain import Chain
from dugong_core.label_model.factors import Factors
from dugong_core.votes.spans import ranges

# Both in natural logs. The first lies well within the chain's leak, so no frame overrules a prior.
_SUREST_FRAME = 60.0
CERTAIN = 150.0
_LONGEST_LEG = 2048
_VALUES_KEPT = 1 << 18
_RECORDING_ENDS, _NOTHING = -1, -2


@dataclass(frozen=True, eq=False)
class Evidence:
    """What votes and expert labels say about some recordings.

    Attributes:
        offsets: each recording's first frame, then the total.
        frames: each class's log likelihood, (classes, frames).
        factors: what is claimed about spans.
        certain: each frame's class where it is known, otherwise -1; None if none is known.
    """

    offsets: NDArray[np.int64]
    frames: NDArray[np.float64]
    factors: Factors
    certain: NDArray[np.int8] | None = None


@dataclass(frozen=True, eq=False)
class Posterior:
    """Probabilities of each class, (frames, classes); of any finding, (recordings,); and that
    each factor is hit, (spans,)."""

    frames: NDArray[np.float64]
    recordings: NDArray[np.float64]
    factors: NDArray[np.float64]


def posterior(chain: Chain, evidence: Evidence) -> Posterior:
    """Run forward-backward, in time and memory that are linear in the frames."""
    weights, hit, log_chain, log_background = _sweep(chain, evidence, best=False)
    offsets, lengths = evidence.offsets, np.diff(evidence.offsets)
    with np.errstate(divide="ignore"):
        log_chain += np.log(chain.susceptible)
        log_spared = np.log1p(-chain.susceptible) + log_background
    log_total = np.logaddexp(log_chain, log_spared)
    log_none = np.logaddexp(log_spared, _log_quiet(chain, lengths) + log_background)
    total = weights.sum(axis=0)
    if chain.susceptible < 1:
        spared, follows = np.exp(log_spared - log_total), np.exp(log_chain - log_total)
        hit *= follows[np.searchsorted(offsets, evidence.factors.start, side="right") - 1]
        weights *= np.repeat(follows, lengths)
        total *= np.repeat(spared, lengths)
        weights[0] += total
        weights.sum(axis=0, out=total)
    weights /= total
    return Posterior(weights.T, np.maximum(-np.expm1(log_none - log_total), 0), hit)


def likeliest(chain: Chain, evidence: Evidence) -> NDArray[np.int8]:
    """Return the labels along the one likeliest path through the chain, (frames,)."""
    lengths = np.diff(evidence.offsets)
    # Each frame is labelled by the best path through it, so tied paths must not be mixed.
    place = ranges(np.zeros_like(lengths), lengths)
    nudge = 1e-7 * np.sin(np.arange(len(evidence.frames))[:, None] * (place + 1.0) ** 1.5)
    nudged = replace(evidence, frames=evidence.frames + nudge)
    frames, _, log_best, log_background = _sweep(chain, nudged, best=True)
    with np.errstate(divide="ignore"):
        log_none = np.logaddexp(np.log1p(-chain.susceptible), _log_quiet(chain, lengths))
    affected = np.log(chain.susceptible) + log_best > log_none + log_background
    return (frames.argmax(axis=0) * np.repeat(affected, lengths)).astype(np.int8)


def per_recording(values: NDArray, offsets: NDArray[np.int64], ufunc: np.ufunc = np.add) -> NDArray:
    """Reduce the last axis, frames, to recordings. A recording with no frames gets 0."""
    filled = offsets[1:] > offsets[:-1]
    result = np.zeros((*values.shape[:-1], len(filled)), values.dtype)
    result[..., filled] = ufunc.reduceat(values, offsets[:-1][filled], axis=-1)
    return result


def _log_quiet(chain: Chain, lengths: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.log(chain.susceptible) + chain.log_quiet(lengths)


def _sweep(chain: Chain, evidence: Evidence, best: bool) -> tuple[NDArray, ...]:
    """Return the chain's weights, (classes, frames), and its probabilities of hits; then for each
    recording the log weight of all its paths and the log likelihood of the background."""
    likelihood = evidence.frames - evidence.frames.max(axis=0)
    np.maximum(likelihood, -_SUREST_FRAME, out=likelihood)
    if evidence.certain is not None:
        known = np.flatnonzero(evidence.certain >= 0)
        likelihood[:, known] = -np.inf
        likelihood[evidence.certain[known], known] = 0
    log_background = per_recording(likelihood[0], evidence.offsets)
    np.exp(likelihood, out=likelihood)
    weights, hits = np.zeros(likelihood.shape), np.zeros(len(evidence.factors.start))
    if len(chain.label) == 2 and not len(hits) and not best:
        offsets = evidence.offsets.copy()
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
    legs, event, opens, recording = _legs(evidence)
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
    return np.bincount(recording, log_scale, len(evidence.offsets) - 1).astype(float)


def _legs(evidence: Evidence) -> tuple[tuple, NDArray, NDArray, NDArray]:
    """Cut time into legs. Return the passes' tables, and each leg's event, whether that opens a
    span, and its recording."""
    offsets, factors, classes = evidence.offsets, evidence.factors, len(evidence.frames)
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
