"""The compiled forward and backward passes.

A span that claims "any" multiplies a path's weight if the path hits it, that is, shows the claimed
class somewhere inside. So beside the chain's state, a path carries a *tally* of the open spans that
it has hit. Of the spans that claim one class, those hit are always the ones that opened first, so
one count a claimed class is enough. The tally is these counts, read as digits of one number.

Time is cut into *legs*. Each ends with an event: a span opens or closes, or a recording ends.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

_compiled = njit(cache=True, nogil=True, error_model="numpy")
_inlined = njit(inline="always")
# An unsigned index spares the test for a negative one.
_u: Any = np.uint64
# Weights are rescaled when their sum falls below this.
_FAINT = 1e-20


@_compiled
def fill_tallies(
    event: NDArray,
    opens: NDArray,
    claimed: NDArray,
    first: NDArray,
    after_frame: NDArray,
    after_event: NDArray,
    scored: NDArray,
) -> None:
    """Tabulate what becomes of each tally in each leg; a leg's tallies begin at `first[leg]`.

    `after_frame[tally, class]` follows a frame, `after_event[tally]` follows the leg's event, and
    `scored[tally]` says whether the span that closes there was hit. A span that claims class 0
    is hit by any other class.
    """
    classes = after_frame.shape[1]
    count = np.zeros(classes, np.int64)
    stride = np.ones(classes, np.int64)
    queue = np.empty((classes, len(claimed) + 1), np.int32)
    for leg in range(len(event)):
        for group in range(1, classes):
            stride[group] = stride[group - 1] * (count[group - 1] + 1)
        span = event[leg]
        group = claimed[span] if span >= 0 else 0
        change = 0 if span < 0 else 1 if opens[leg] else -1
        place = count[group]
        if change < 0:
            place = 0
            while queue[group, place] != span:
                place += 1
            for later in range(place + 1, count[group]):
                queue[group, later - 1] = queue[group, later]
        elif change > 0:
            queue[group, place] = span
        base = count[group] + 1
        for tally in range(first[leg + 1] - first[leg]):
            row = first[leg] + tally
            any_hit = tally + count[0] - tally % (count[0] + 1)
            after_frame[row, 0] = tally
            for label in range(1, classes):
                missed = count[label] - tally // stride[label] % (count[label] + 1)
                after_frame[row, label] = any_hit + missed * stride[label]
            upper, lower = tally // stride[group], tally % stride[group]
            hit = 1 if place < upper % base else 0
            scored[row] = hit
            digit = upper % base - hit
            after_event[row] = lower + stride[group] * (digit + (base + change) * (upper // base))
        count[group] += change


@_inlined
def _join(best: bool, one: float, other: float) -> float:
    return max(one, other) if best else one + other


@_compiled
def forward(
    low: int,
    high: int,
    legs: tuple,
    chain: tuple,
    likelihood: NDArray,
    best: bool,
    kept: NDArray,
    log_scale: NDArray,
) -> int:
    """Run over legs `[low, high)`, and return where in `kept` the next leg's belief lies.

    A belief is (tallies, states), flat. `kept` begins with the first one and is otherwise 0; it
    gets one more after each frame and each event. `log_scale[leg]` gets what scaling took out.
    With `best`, the likeliest path takes the place of the sum over paths.
    """
    edges, opening, first, after_frame, after_event, _, factor = legs
    label, start, origin, target, chance = chain
    states, at = len(label), 0
    for leg in range(low, high):
        row, tallies = first[leg], first[leg + 1] - first[leg]
        size, logs, total = tallies * states, 0.0, 0.0
        for frame in range(edges[leg], edges[leg + 1]):
            total = 0.0
            if frame == opening[leg]:
                for state in range(states):
                    value = start[state] * likelihood[label[state], frame]
                    kept[at + size + after_frame[row, label[state]] * states + state] = value
                    total += value
            else:
                for step in range(len(origin)):
                    shown, old, new = (
                        _u(label[target[step]]),
                        at + origin[step],
                        at + size + target[step],
                    )
                    weight = chance[step] * likelihood[shown, _u(frame)]
                    for tally in range(tallies):
                        to = _u(new + after_frame[_u(row + tally), shown] * states)
                        value = weight * kept[_u(old + tally * states)]
                        kept[to] = _join(best, kept[to], value)
                        total += value
            at += size
            if not _FAINT < total < 1 / _FAINT:
                logs += np.log(total)
                for i in range(at, at + size):
                    kept[i] /= total
        for tally in range(tallies):
            for state in range(states):
                to = at + size + after_event[row + tally] * states + state
                value = factor[row + tally] * kept[at + tally * states + state]
                kept[to] = _join(best, kept[to], value)
        at += size
        size, total = (first[leg + 2] - first[leg + 1]) * states, 0.0
        for i in range(at, at + size):
            total = _join(best, total, kept[i])
        for i in range(at, at + size):
            kept[i] /= total
        log_scale[leg] = logs + np.log(total)
    return at


@_compiled
def backward(
    low: int,
    high: int,
    legs: tuple,
    chain: tuple,
    likelihood: NDArray,
    best: bool,
    kept: NDArray,
    at: int,
    ahead: NDArray,
    weights: NDArray,
    hit: NDArray,
) -> None:
    """Run back over the legs that `forward` kept, carrying the weight of what lies `ahead`.

    Fills `weights`, (classes, frames), which are probabilities up to each frame's sum, and
    `hit[leg]`, the probability that the span which closes the leg was hit.
    """
    edges, opening, first, after_frame, after_event, scored, factor = legs
    label, _, origin, target, chance = chain
    states, fresh = len(label), np.empty_like(ahead)
    for leg in range(high - 1, low - 1, -1):
        row, tallies = first[leg], first[leg + 1] - first[leg]
        size, hits, paths, total = tallies * states, 0.0, 0.0, 0.0
        at -= size
        for tally in range(tallies):
            for state in range(states):
                i = tally * states + state
                fresh[i] = factor[row + tally] * ahead[after_event[row + tally] * states + state]
                total += fresh[i]
                paths += fresh[i] * kept[at + i]
                hits += fresh[i] * kept[at + i] * scored[row + tally]
        hit[leg] = hits / paths
        for frame in range(edges[leg + 1] - 1, edges[leg] - 1, -1):
            scale = 1.0 if _FAINT < total < 1 / _FAINT else 1 / total
            for state in range(states):
                weight = weights[_u(label[state]), _u(frame)]
                for tally in range(tallies):
                    i = _u(tally * states + state)
                    ahead[i], fresh[i] = fresh[i] * scale, 0.0
                    weight = _join(best, weight, kept[_u(at) + i] * ahead[i])
                weights[_u(label[state]), _u(frame)] = weight
            at, total = at - size, 0.0
            for step in range(len(origin)):
                shown, old, new = _u(label[target[step]]), origin[step], target[step]
                weight = chance[step] * likelihood[shown, _u(frame)]
                for tally in range(tallies):
                    i = _u(old + tally * states)
                    value = weight * ahead[_u(new + after_frame[_u(row + tally), shown] * states)]
                    fresh[i] = _join(best, fresh[i], value)
                    total += value
        for i in range(size):
            ahead[i] = 1.0 if edges[leg] == opening[leg] else fresh[i] / total


@_compiled
def two_states(
    offsets: NDArray, start: NDArray, chance: NDArray, likelihood: NDArray, weights: NDArray
) -> NDArray:
    """Do both passes for the commonest case, two states and no spans, which fits in registers.

    Fills `weights` as `backward` does, and returns each recording's log weight.
    """
    stay, onset, end, persist = chance[0], chance[1], chance[2], chance[3]
    logs = np.zeros(len(offsets) - 1)
    for recording in range(len(logs)):
        low, high = offsets[recording], offsets[recording + 1]
        off, on, total, lifts = start[0], start[1], 1.0, 0
        for frame in range(_u(low), _u(high)):
            off, on = off * likelihood[0, frame], on * likelihood[1, frame]
            while 0 < off + on < _FAINT:
                off, on, lifts = off / _FAINT, on / _FAINT, lifts + 1
            weights[0, frame], weights[1, frame], total = off, on, off + on
            off, on = off * stay + on * end, off * onset + on * persist
        logs[recording] = np.log(total) + lifts * np.log(_FAINT)
        off, on = 1.0, 1.0
        for back in range(high - low):
            frame = _u(high - 1 - back)
            weights[0, frame] *= off
            weights[1, frame] *= on
            off, on = off * likelihood[0, frame], on * likelihood[1, frame]
            off, on = off * stay + on * onset, off * end + on * persist
            while 0 < off + on < _FAINT:
                off, on = off / _FAINT, on / _FAINT
    return logs
