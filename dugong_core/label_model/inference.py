"""Exact probabilities for frames, spans and recordings, given a chain and the evidence."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dugong_core.label_model import passes
from dugong_core.label_model.chain import Chain
from dugong_core.votes.spans import ranges

# Both in natural logs. The first lies well within the chain's leak, so no frame overrules a prior.
_SUREST_FRAME = 60.0
CERTAIN = 150.0
_LONGEST_LEG = 2048
_VALUES_KEPT = 1 << 22
_RECORDING_ENDS, _NOTHING = -1, -2


@dataclass(frozen=True, eq=False)
class Factors:
    """Spans that multiply the weight of every label sequence which hits them. All are (spans,).

    A span is hit where its claimed class occurs inside it. Claiming 0 stands for any finding.
    """

    start: NDArray[np.int64]
    stop: NDArray[np.int64]
    claimed: NDArray[np.int64]
    log_ratio: NDArray[np.float64]

    @classmethod
    def joined(cls, *parts: "Factors") -> "Factors":
        """Lay factors end to end."""
        none = np.zeros(0, np.int64)
        names = ("start", "stop", "claimed", "log_ratio")
        return cls(*(np.concatenate([none, *(getattr(p, name) for p in parts)]) for name in names))

    def __getitem__(self, chosen: NDArray) -> "Factors":
        return Factors(*(values[chosen] for values in vars(self).values()))

    def merged(self) -> "Factors":
        """Return one factor for all that make the same claim on the same frames."""
        ordered = self[np.lexsort((self.claimed, self.stop, self.start))]
        keys = np.stack([ordered.start, ordered.stop, ordered.claimed])
        new = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        start, stop, claimed = keys[:, new]
        return Factors(start, stop, claimed, np.add.reduceat(ordered.log_ratio, new))


@dataclass(frozen=True, eq=False)
class Evidence:
    """What votes and expert labels say about some recordings.

    Attributes:
        offsets: each recording's first frame, then the total.
        frames: each class's log likelihood, (classes, frames); -inf rules a class out.
        factors: what is claimed about spans.
    """

    offsets: NDArray[np.int64]
    frames: NDArray[np.float64]
    factors: Factors


@dataclass(frozen=True, eq=False)
class Posterior:
    """Probabilities of each class, (frames, classes); of any finding, (recordings,); and that
    each factor is hit, (spans,)."""

    frames: NDArray[np.float64]
    recordings: NDArray[np.float64]
    factors: NDArray[np.float64]


def posterior(chain: Chain, evidence: Evidence) -> Posterior:
    """Run forward-backward, in time and memory that are linear in the frames."""
    frames, hit, log_chain, log_background = _sweep(chain, evidence, best=False)
    offsets, lengths = evidence.offsets, np.diff(evidence.offsets)
    with np.errstate(divide="ignore"):
        log_chain += np.log(chain.susceptible)
        log_spared = np.log1p(-chain.susceptible) + log_background
    log_total = np.logaddexp(log_chain, log_spared)
    log_none = np.logaddexp(log_spared, _log_quiet(chain, lengths) + log_background)
    if chain.susceptible < 1:
        follows = np.exp(log_chain - log_total)
        frames *= np.repeat(follows, lengths)[:, None]
        frames[:, 0] += np.repeat(np.exp(log_spared - log_total), lengths)
        np.minimum(frames, 1, out=frames)
        hit *= follows[np.searchsorted(offsets, evidence.factors.start, side="right") - 1]
    return Posterior(frames, np.maximum(-np.expm1(log_none - log_total), 0), hit)


def likeliest(chain: Chain, evidence: Evidence) -> NDArray[np.int8]:
    """Return the one likeliest sequence of labels, (frames,)."""
    lengths = np.diff(evidence.offsets)
    # Each frame is labelled by the best path through it, so tied paths must not be mixed.
    place = ranges(np.zeros_like(lengths), lengths)
    nudge = 1e-7 * np.sin(np.arange(len(evidence.frames))[:, None] * (place + 1.0) ** 1.5)
    nudged = Evidence(evidence.offsets, evidence.frames + nudge, evidence.factors)
    frames, _, log_best, log_background = _sweep(chain, nudged, best=True)
    with np.errstate(divide="ignore"):
        log_none = np.logaddexp(np.log1p(-chain.susceptible), _log_quiet(chain, lengths))
    affected = np.log(chain.susceptible) + log_best > log_none + log_background
    return (frames.argmax(axis=1) * np.repeat(affected, lengths)).astype(np.int8)


def per_recording(values: NDArray, offsets: NDArray[np.int64], ufunc: np.ufunc = np.add) -> NDArray:
    """Reduce the last axis, frames, to recordings. A recording with no frames gets 0."""
    filled = offsets[1:] > offsets[:-1]
    result = np.zeros((*values.shape[:-1], len(filled)), values.dtype)
    result[..., filled] = ufunc.reduceat(values, offsets[:-1][filled], axis=-1)
    return result


def _log_quiet(chain: Chain, lengths: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.log(chain.susceptible) + chain.log_quiet(lengths)


def _sweep(chain: Chain, evidence: Evidence, best: bool) -> tuple[NDArray, ...]:
    """Return the chain's probabilities of frames and of hits, then for each recording the log
    weight of all its paths and the log likelihood of the background."""
    likelihood = evidence.frames - evidence.frames.max(axis=0)
    np.maximum(likelihood, -_SUREST_FRAME, out=likelihood, where=likelihood > -np.inf)
    log_background = per_recording(likelihood[0], evidence.offsets)
    np.exp(likelihood, out=likelihood)
    legs, event, opens, recording = _legs(evidence)
    edges, _, first = legs[:3]
    machine = chain.label, chain.start, chain.origin, chain.target, chain.chance
    arguments = legs, machine, likelihood, best

    # Beliefs are kept for one stretch of legs at a time, from a checkpoint at its start.
    sizes = np.diff(first) * len(chain.label)
    used = np.append(0, np.cumsum(sizes[:-1] * (np.diff(edges) + 1)))
    bounds = np.append(np.flatnonzero(np.diff(used[:-1] // _VALUES_KEPT, prepend=-1)), len(event))
    log_scale, hit = np.zeros((2, len(event)))

    def run_forward(low: int, high: int, belief: NDArray) -> tuple[NDArray, int]:
        kept = np.zeros(used[high] - used[low] + sizes[high])
        kept[: len(belief)] = belief
        return kept, passes.forward(low, high, *arguments, kept, log_scale)

    stretches = list(pairwise(bounds.tolist()))
    checkpoints = [np.ones(1)]
    for low, high in stretches[:-1]:
        kept, end = run_forward(low, high, checkpoints[-1])
        checkpoints.append(kept[end:].copy())
    probabilities, ahead = np.zeros(likelihood.size), np.ones(sizes.max())
    for low, high in reversed(stretches):
        kept, end = run_forward(low, high, checkpoints.pop())
        passes.backward(low, high, *arguments, kept, end, ahead, probabilities, hit)

    closes = (event >= 0) & ~opens
    hits = np.zeros(len(evidence.factors.start))
    hits[event[closes]] = hit[closes]
    log_chain = np.bincount(recording, log_scale, len(log_background)).astype(float)
    return probabilities.reshape(-1, len(likelihood)), hits, log_chain, log_background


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
