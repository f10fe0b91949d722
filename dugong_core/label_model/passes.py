"""The compiled forward and backward passes.

A span that claims "any" multiplies a path's weight if the path hits it, that is, shows the claimed
class somewhere inside. So beside the chain's state, a path carries a *tally* of the open spans that
it has hit. Of the spans that claim one class, those hit are always the ones that opened first, so
one count a claimed class is enough. The tally is these counts, read as digits of one number.

Time is cut into *legs*. Each ends with an event: a span opens or closes, or a recording ends.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

_compiled = njit(cache=True, nogil=True, error_model="numpy")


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


@_compiled
def _join(best: bool, one: float, other: float) -> float:
    return max(one, other) if best else one + other


@_compiled
def _rescale(values: NDArray, low: int, high: int, best: bool) -> float:
    total = 0.0
    for i in range(low, high):
        total = _join(best, total, values[i])
    for i in range(low, high):
        values[i] /= total
    return total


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
        size, scale, logs = tallies * states, 1.0, 0.0
        for frame in range(edges[leg], edges[leg + 1]):
            if frame == opening[leg]:
                for state in range(states):
                    to = at + size + after_frame[row, label[state]] * states + state
                    kept[to] = start[state] * likelihood[label[state], frame]
            else:
                for step in range(len(origin)):
                    shown = label[target[step]]
                    weight = chance[step] * likelihood[shown, frame]
                    for tally in range(tallies):
                        to = at + size + after_frame[row + tally, shown] * states + target[step]
                        value = weight * kept[at + tally * states + origin[step]]
                        kept[to] = _join(best, kept[to], value)
            at += size
            scale *= _rescale(kept, at, at + size, best)
            if scale < 1e-30:
                scale, logs = 1.0, logs + np.log(scale)
        for tally in range(tallies):
            for state in range(states):
                to = at + size + after_event[row + tally] * states + state
                value = factor[row + tally] * kept[at + tally * states + state]
                kept[to] = _join(best, kept[to], value)
        at += size
        scale *= _rescale(kept, at, at + (first[leg + 2] - first[leg + 1]) * states, best)
        log_scale[leg] = logs + np.log(scale)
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
    probabilities: NDArray,
    hit: NDArray,
) -> None:
    """Run back over the legs that `forward` kept, carrying the weight of what lies `ahead`.

    Fills `probabilities`, (frames x classes, flat and 0), and `hit[leg]`, the probability that
    the span which closes the leg was hit.
    """
    edges, opening, first, after_frame, after_event, scored, factor = legs
    label, _, origin, target, chance = chain
    states, classes = len(label), len(likelihood)
    fresh = np.empty_like(ahead)
    for leg in range(high - 1, low - 1, -1):
        row, tallies = first[leg], first[leg + 1] - first[leg]
        size, hits, total = tallies * states, 0.0, 0.0
        at -= size
        for tally in range(tallies):
            for state in range(states):
                i = tally * states + state
                fresh[i] = factor[row + tally] * ahead[after_event[row + tally] * states + state]
                total += fresh[i] * kept[at + i]
                hits += fresh[i] * kept[at + i] * scored[row + tally]
        hit[leg] = hits / total
        for frame in range(edges[leg + 1] - 1, edges[leg] - 2, -1):
            _rescale(fresh, 0, size, best)
            for i in range(size):
                ahead[i] = fresh[i]
                fresh[i] = 1.0 if frame == opening[leg] else 0.0
            if frame < edges[leg]:
                break
            for tally in range(tallies):
                for state in range(states):
                    i, to = tally * states + state, frame * classes + label[state]
                    probabilities[to] = _join(best, probabilities[to], kept[at + i] * ahead[i])
            _rescale(probabilities, frame * classes, (frame + 1) * classes, False)
            at -= size
            for step in range(0 if frame == opening[leg] else len(origin)):
                shown = label[target[step]]
                weight = chance[step] * likelihood[shown, frame]
                for tally in range(tallies):
                    i = tally * states + origin[step]
                    value = weight * ahead[after_frame[row + tally, shown] * states + target[step]]
                    fresh[i] = _join(best, fresh[i], value)
