"""Forward-backward for episodes that begin with a wait, at a cost that is free of its length.

It gives what `passes` gives on `Chain.unrolled`, which has a state for each frame of a wait.

A path that begins to wait on frame s reaches its class's own state on frame s + wait, unless it
leaks out before. So the waiting paths are a sliding window over their first frames. To sum over a
window without subtracting, which would lose small probabilities, time is cut into *blocks* as long
as the wait. A waiting path is *young* if it began in this block, and *old* if it began in the last.
The young are one running sum. The old are summed once, at the border between the blocks.

Paths carry the tallies of `passes`. While a path keeps its class, each tally leads to just one
other, so any run of frames is a *route*: for each tally, where it ends and what weight it gains.
All weights are logs, since a window may span thousands of orders of magnitude.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dugong_core.label_model.chain import LEAK, Chain

_compiled = njit(cache=True, nogil=True, error_model="numpy")
_inlined = njit(cache=True, nogil=True, error_model="numpy", forceinline=True)
_NEVER, _LOG_LEAK = -np.inf, np.log(LEAK)
_NEGLIGIBLE = -38.0  # A share of a sum that 64 bits cannot show.


class _Frames(NamedTuple):
    """These tables say how each frame changes a path. `passes` has those of legs.

    Attributes:
        place: Where each frame's tallies begin in an array of all, (frames + 1,).
        row: Where the tallies of each frame's leg begin in the legs' tables, (frames,).
        arrival: Where the route from the frame before begins in `tally` and `gain`, (frames,).
        tally, gain: Routes through the events after each leg, and lastly one through none.
        likelihood: Each class's log likelihood, (classes, frames).
    """

    place: NDArray[np.int64]
    row: NDArray[np.int64]
    arrival: NDArray[np.int64]
    tally: NDArray[np.int64]
    gain: NDArray[np.float64]
    after_frame: NDArray[np.int32]
    likelihood: NDArray[np.float64]


class _Prior(NamedTuple):
    """This is the chain in logs. `rooms` says where each class's rows begin in a `_Block`."""

    waits: NDArray[np.int64]
    rooms: NDArray[np.int64]
    moves: NDArray[np.float64]
    start: NDArray[np.float64]
    waiting_start: NDArray[np.float64]


class _Block(NamedTuple):
    """This is the room for one block of each class, with a row a frame and a column a tally.

    Attributes:
        from_border, from_border_gain: The route from the block's start through each frame.
        to_border, to_border_gain: The route from each frame to the block's end.
        young: The weight of the young paths.
        crossing: The weight at the block's end of the paths that began on each frame.
        crossing_later: The same for all that began after it.
        ahead_own, ahead_leaving: What lies ahead in the own state, and on leaking from the wait.
        ahead_young: What lies ahead of a waiting path if it leaks within the block.
        ahead_border: What lies beyond the block's end for a path that began on each frame.
        outlasting: The probability of the young paths that will wait until the block's end.
    """

    from_border: NDArray[np.int64]
    to_border: NDArray[np.int64]
    from_border_gain: NDArray[np.float64]
    to_border_gain: NDArray[np.float64]
    young: NDArray[np.float64]
    crossing: NDArray[np.float64]
    crossing_later: NDArray[np.float64]
    ahead_own: NDArray[np.float64]
    ahead_leaving: NDArray[np.float64]
    ahead_young: NDArray[np.float64]
    ahead_border: NDArray[np.float64]
    outlasting: NDArray[np.float64]


class _Paths(NamedTuple):
    """These are the weights of all frames' paths.

    Attributes:
        own, beginning: Of the paths in each class's own state, and of those that have just begun
            to wait; (each frame's tallies, classes).
        classes: Each class's probability, (classes, frames).
        by_tally: Each tally's probability on each leg's last frame.
    """

    own: NDArray[np.float64]
    beginning: NDArray[np.float64]
    classes: NDArray[np.float64]
    by_tally: NDArray[np.float64]


def forward_backward(
    chain: Chain,
    offsets: NDArray[np.int64],
    legs: tuple,
    likelihood: NDArray[np.float64],
    best: bool,
    weights: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Fill `weights`, (classes, frames), from log likelihoods, which are changed.

    Return each recording's log weight, and the probability that the span which closes each leg was
    hit.
    """
    edges, _, first, after_frame, after_event, scored, factor = legs
    lengths, tallies = np.diff(edges), np.diff(first)[:-1]
    most = int(tallies.max())
    tally = np.append(after_event, np.arange(most))
    gain = np.append(np.log(factor), np.zeros(most))
    _through_empty_legs(lengths, first, tally, gain)
    row = np.repeat(first[:-2], lengths)
    arrival = np.where(np.diff(row, prepend=0) > 0, np.roll(row, 1), len(factor))
    arrival[offsets[:-1][np.diff(offsets) > 0]] = len(factor)
    place = np.append(0, np.cumsum(np.repeat(tallies, lengths)))
    frames = _Frames(place, row, arrival, tally, gain, after_frame, likelihood)

    # In a recording shorter than the wait, a block needs no more room than the recording.
    rooms = np.append(0, np.cumsum(np.minimum(chain.waits, np.diff(offsets).max())))
    moves = np.log(chain.chance).reshape(chain.classes, chain.classes)
    prior = _Prior(chain.waits, rooms, moves, np.log(chain.start), np.log(chain.waiting_start))
    shape = rooms[-1], most
    block = _Block(*np.zeros((2, *shape), np.int64), *np.zeros((len(_Block._fields) - 2, *shape)))
    own, beginning = np.full((2, place[-1], chain.classes), _NEVER)
    paths = _Paths(own, beginning, weights, np.zeros(len(factor)))
    logs = _both_passes(offsets.copy(), frames, prior, block, paths, best)
    return logs, np.minimum(_hits(lengths, first, after_event, scored, paths.by_tally), 1)


@_compiled
def _through_empty_legs(lengths: NDArray, first: NDArray, tally: NDArray, gain: NDArray) -> None:
    """Extend the route through each leg's event over all events before the next frame."""
    for leg in range(len(lengths) - 2, -1, -1):
        if not lengths[leg + 1]:
            for row in range(first[leg], first[leg + 1]):
                later = first[leg + 1] + tally[row]
                tally[row], gain[row] = tally[later], gain[row] + gain[later]


@_compiled
def _hits(
    lengths: NDArray, first: NDArray, after_event: NDArray, scored: NDArray, by_tally: NDArray
) -> NDArray:
    """Follow the tallies' probabilities on each leg's last frame through the events after it."""
    hit = np.zeros(len(lengths))
    for leg in range(len(lengths)):
        for row in range(first[leg], first[leg + 1]):
            hit[leg] += by_tally[row] * scored[row]
            if leg + 1 < len(lengths) and not lengths[leg + 1]:
                by_tally[first[leg + 1] + after_event[row]] += by_tally[row]
    return hit


@_inlined
def _join(best: bool, one: float, other: float) -> float:
    """Return the log of the sum of two weights, or with `best` the greater."""
    high, low = max(one, other), min(one, other)
    return high + np.log1p(np.exp(low - high)) if not best and low - high > _NEGLIGIBLE else high


@_inlined
def _step(frames: _Frames, frame: int, label: int, tally: int) -> tuple[Any, float]:
    """Return the tally after a frame of this class, and the weight that a path gains on it."""
    at = frames.arrival[frame] + tally
    after = frames.after_frame[frames.row[frame] + frames.tally[at], label]
    return np.int64(after), frames.gain[at] + frames.likelihood[label, frame]


@_inlined
def _tallies(frames: _Frames, frame: int, low: int) -> int:
    """Count the tallies after a frame of the recording that begins at `low`, or before that."""
    return frames.place[frame + 1] - frames.place[frame] if frame >= low else 1


@_compiled
def _both_passes(
    offsets: NDArray, frames: _Frames, prior: _Prior, block: _Block, paths: _Paths, best: bool
) -> NDArray:
    """Return each recording's log weight."""
    logs = np.zeros(len(offsets) - 1)
    for recording in range(len(logs)):
        low, high = offsets[recording], offsets[recording + 1]
        if low < high:
            taken_out, left = _forward(frames, prior, block, paths, best, low, high)
            _backward(frames, prior, block, paths, best, low, high, left)
            logs[recording] = taken_out + left
    return logs


@_compiled
def _forward(
    frames: _Frames, prior: _Prior, block: _Block, paths: _Paths, best: bool, low: int, high: int
) -> tuple[float, float]:
    """Fill `own` and `beginning`, keeping them near 0 by lowering each frame's likelihoods.

    Return how much was taken out so, and the weight of all paths that is left.
    """
    own, beginning, classes = paths.own, paths.beginning, len(prior.waits)
    waiting = np.full((classes, block.young.shape[1]), _NEVER)
    taken_out, top = 0.0, 0.0
    for frame in range(low, high):
        at, tallies = frames.place[frame], _tallies(frames, frame, low)
        before = _tallies(frames, frame - 1, low)
        for label in range(classes):
            frames.likelihood[label, frame] -= top
            for tally in range(before):
                stays, begins = prior.start[label], prior.waiting_start[label]
                if frame > low:
                    last = at - before + tally
                    stays, begins = own[last, label] + prior.moves[label, label], _NEVER
                    for other in range(classes):
                        if other != label:
                            begins = _join(
                                best, begins, own[last, other] + prior.moves[other, label]
                            )
                            stays = _join(best, stays, waiting[other, tally] + _LOG_LEAK)
                    if not prior.waits[label]:
                        stays = _join(best, stays, begins)
                to, gain = _step(frames, frame, label, tally)
                own[at + to, label] = _join(best, own[at + to, label], stays + gain)
                beginning[at + to, label] = _join(best, beginning[at + to, label], begins + gain)
        taken_out, top = taken_out + top, _NEVER
        for label in range(classes):
            wait = prior.waits[label]
            if wait > 0:
                age = (frame - low) % wait
                row = prior.rooms[label] + age
                if not age:
                    _sum_at_border(frames, prior, block, paths, best, low, high, label, frame)
                _extend_block(frames, block, paths, best, low, label, frame, age, row)
                for tally in range(tallies):
                    waiting[label, tally] = block.young[row, tally]
                for tally in range(_tallies(frames, frame - age - 1, low)):
                    to, gain = block.from_border[row, tally], block.from_border_gain[row, tally]
                    done, old = block.crossing[row, tally], block.crossing_later[row, tally]
                    own[at + to, label] = _join(best, own[at + to, label], done + gain)
                    waiting[label, to] = _join(best, waiting[label, to], old + gain)
            for tally in range(tallies):
                top = max(top, own[at + tally, label], waiting[label, tally])
    left = _NEVER
    for label in range(classes):
        for tally in range(_tallies(frames, high - 1, low)):
            ending = _join(best, own[frames.place[high - 1] + tally, label], waiting[label, tally])
            left = _join(best, left, ending + frames.gain[frames.row[high - 1] + tally])
    return taken_out, left


@_inlined
def _extend_block(
    frames: _Frames,
    block: _Block,
    paths: _Paths,
    best: bool,
    low: int,
    label: int,
    frame: int,
    age: int,
    row: int,
) -> None:
    """Fill one more row of `from_border` and `young`, for the frame `age` after the border."""
    for tally in range(_tallies(frames, frame - age - 1, low)):
        reached = block.from_border[row - 1, tally] if age else tally
        gained = block.from_border_gain[row - 1, tally] if age else 0.0
        to, gain = _step(frames, frame, label, reached)
        block.from_border[row, tally], block.from_border_gain[row, tally] = to, gained + gain
    for tally in range(_tallies(frames, frame, low)):
        block.young[row, tally] = paths.beginning[frames.place[frame] + tally, label]
    for tally in range(_tallies(frames, frame - 1, low) if age else 0):
        to, gain = _step(frames, frame, label, tally)
        block.young[row, to] = _join(best, block.young[row, to], block.young[row - 1, tally] + gain)


@_compiled
def _sum_at_border(
    frames: _Frames,
    prior: _Prior,
    block: _Block,
    paths: _Paths,
    best: bool,
    low: int,
    high: int,
    label: int,
    border: int,
) -> None:
    """Fill `to_border`, `crossing` and `crossing_later` for the block that ends at `border`."""
    wait, first = prior.waits[label], prior.rooms[label]
    crossing, later = block.crossing, block.crossing_later
    if border == low:  # A recording may begin anywhere in a wait.
        for age in range(min(wait, high - low)):
            others = wait - 1 - age
            crossing[first + age, 0] = prior.waiting_start[label] if age else _NEVER
            later[first + age, 0] = prior.waiting_start[label] + np.log(
                min(others, 1) if best else others
            )
        return
    for age in range(wait - 1, -1, -1):
        frame, row, is_last = border - wait + age, first + age, age == wait - 1
        for tally in range(_tallies(frames, border - 1, low)):
            crossing[row, tally] = later[row, tally] = _NEVER
            if not is_last:
                later[row, tally] = _join(best, later[row + 1, tally], crossing[row + 1, tally])
        for tally in range(_tallies(frames, frame, low)):
            to, gain = tally, 0.0
            if not is_last:
                to, gain = _step(frames, frame + 1, label, tally)
                to, gain = block.to_border[row + 1, to], gain + block.to_border_gain[row + 1, to]
            block.to_border[row, tally], block.to_border_gain[row, tally] = to, gain
            begun = paths.beginning[frames.place[frame] + tally, label]
            crossing[row, to] = _join(best, crossing[row, to], begun + gain)


@_compiled
def _backward(
    frames: _Frames,
    prior: _Prior,
    block: _Block,
    paths: _Paths,
    best: bool,
    low: int,
    high: int,
    total: float,
) -> None:
    """Carry back what lies ahead, over the `total`, and note each path's probability."""
    classes, most = len(prior.waits), block.young.shape[1]
    # For this frame, what lies ahead in the own state, on leaking, and on beginning an episode.
    ahead_own, ahead_leaving = np.empty((classes, most)), np.empty((classes, most))
    ahead_beginning = np.empty((classes, most))
    # The first and the last for the next frame, with the step into it.
    into_own, into_beginning = np.empty((classes, most)), np.empty((classes, most))
    for frame in range(high - 1, low - 1, -1):
        at, tallies = frames.place[frame], _tallies(frames, frame, low)
        for label in range(classes if frame < high - 1 else 0):
            for tally in range(tallies):
                to, gain = _step(frames, frame + 1, label, tally)
                into_own[label, tally] = gain + ahead_own[label, to]
                into_beginning[label, tally] = gain + ahead_beginning[label, to]
        for label in range(classes):
            for tally in range(tallies):
                own = leaving = frames.gain[frames.row[frame] + tally] - total
                if frame < high - 1:
                    own, leaving = prior.moves[label, label] + into_own[label, tally], _NEVER
                    for other in range(classes):
                        if other != label:
                            moved = prior.moves[label, other] + into_beginning[other, tally]
                            own = _join(best, own, moved)
                            leaving = _join(best, leaving, _LOG_LEAK + into_own[other, tally])
                ahead_own[label, tally] = ahead_beginning[label, tally] = own
                ahead_leaving[label, tally] = leaving
                _note(frames, paths, best, label, frame, tally, paths.own[at + tally, label] + own)
            wait = prior.waits[label]
            if wait == 0:
                continue
            age = (frame - low) % wait
            row = prior.rooms[label] + age
            for tally in range(tallies):
                block.ahead_own[row, tally] = ahead_own[label, tally]
                block.ahead_leaving[row, tally] = within = ahead_leaving[label, tally]
                if age < wait - 1 and frame < high - 1:
                    to, gain = _step(frames, frame + 1, label, tally)
                    within = _join(best, within, gain + block.ahead_young[row + 1, to])
                beyond = _NEVER
                if frame - age + wait < high:
                    beyond = block.ahead_border[row, block.to_border[row, tally]]
                    beyond += block.to_border_gain[row, tally]
                block.ahead_young[row, tally] = within
                block.outlasting[row, tally] = paths.beginning[at + tally, label] + beyond
                ahead_beginning[label, tally] = _join(best, within, beyond)
            if not age:
                _note_young(frames, prior, block, paths, best, low, high, label, frame)
                _sum_at_border(frames, prior, block, paths, best, low, high, label, frame)
                _note_old(frames, prior, block, paths, best, low, high, label, frame)


@_compiled
def _note_young(
    frames: _Frames,
    prior: _Prior,
    block: _Block,
    paths: _Paths,
    best: bool,
    low: int,
    high: int,
    label: int,
    border: int,
) -> None:
    """Note the paths that begin to wait in the block that starts at `border`."""
    outlasting = block.outlasting
    for age in range(min(prior.waits[label], high - border)):
        frame, row = border + age, prior.rooms[label] + age
        _extend_block(frames, block, paths, best, low, label, frame, age, row)
        for tally in range(_tallies(frames, frame - 1, low) if age else 0):
            to, _ = _step(frames, frame, label, tally)
            outlasting[row, to] = _join(best, outlasting[row, to], outlasting[row - 1, tally])
        for tally in range(_tallies(frames, frame, low)):
            leaks = block.young[row, tally] + block.ahead_young[row, tally]
            _note(
                frames, paths, best, label, frame, tally, _join(best, leaks, outlasting[row, tally])
            )


@_compiled
def _note_old(
    frames: _Frames,
    prior: _Prior,
    block: _Block,
    paths: _Paths,
    best: bool,
    low: int,
    high: int,
    label: int,
    border: int,
) -> None:
    """Note the paths that wait across `border`, and fill `ahead_border` for the block before."""
    first, length = prior.rooms[label], min(prior.waits[label], high - border)
    for tally in range(_tallies(frames, border - 1, low)):
        leaked = still_waiting = _NEVER
        for row in range(first, first + min(prior.waits[label], high - low)):
            block.ahead_border[row, tally] = leaked
            if row < first + length:
                to, gain = block.from_border[row, tally], block.from_border_gain[row, tally]
                block.ahead_border[row, tally] = _join(
                    best, leaked, gain + block.ahead_own[row, to]
                )
                leaked = _join(best, leaked, gain + block.ahead_leaving[row, to])
        for row in range(first + length - 1, first - 1, -1):
            to, gain = block.from_border[row, tally], block.from_border_gain[row, tally]
            leaks = block.crossing_later[row, tally] + gain + block.ahead_leaving[row, to]
            still_waiting = _join(best, still_waiting, leaks)
            _note(frames, paths, best, label, border + row - first, to, still_waiting)
            arrives = block.crossing[row, tally] + gain + block.ahead_own[row, to]
            still_waiting = _join(best, still_waiting, arrives)


@_inlined
def _note(
    frames: _Frames, paths: _Paths, best: bool, label: int, frame: int, tally: int, log: float
) -> None:
    """Add the probability of some paths to their frame's class, and to their tally."""
    probability, known, row = np.exp(log), paths.classes[label, frame], frames.row[frame]
    paths.classes[label, frame] = max(known, probability) if best else known + probability
    if frame + 1 == len(frames.row) or frames.row[frame + 1] != row:
        paths.by_tally[row + tally] += probability
