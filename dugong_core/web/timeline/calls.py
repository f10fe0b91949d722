"""What the player asks for where a recording is not a video."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.project import Project
from dugong_core.project.memo import Memo
from dugong_core.recordings import Samples, channel_titles, read_note, read_samples
from dugong_core.web.timeline.lanes import packed, signal_lane

MOST_BINS = 2000

_samples: Memo[Samples] = Memo()


def channels(project: Project, recording: str, start: int, stop: int) -> dict[str, Any]:
    """Return a sensor's readings on frames `[start, stop)`, as lanes."""
    trace = project.recording(recording)
    samples = _samples.get(trace.checksum, lambda: read_samples(trace))
    rows = slice(samples.bounds[start], samples.bounds[stop])
    begin, end = trace.seconds((start, stop))
    times, values = samples.times[rows], samples.values[rows]
    # A row with no value at each empty frame breaks the curves across a gap in time.
    empty = start + np.flatnonzero(np.diff(samples.bounds[start : stop + 1]) == 0)
    places = samples.bounds[empty] - samples.bounds[start]
    times = np.insert(times, places, trace.times[empty])
    times, values = thinned(times, np.insert(values, places, np.nan, axis=0))
    return {
        "edges": packed(np.concatenate([[begin], times[1:], [end]]), "float64"),
        "lanes": [signal_lane(*each) for each in zip(channel_titles(trace), values.T, strict=True)],
    }


def thinned(times: NDArray, values: NDArray, bins: int = MOST_BINS) -> tuple[NDArray, NDArray]:
    """Keep the least and the greatest row of each bin, so that no spike is lost.

    >>> thinned(np.arange(6), np.array([0, 9, 0, 1, 1, -5]), bins=2)[1].tolist()
    [0, 9, -5, 1]
    """
    if len(times) <= 2 * bins:
        return times, values
    halves = np.linspace(0, len(times), 2 * bins, endpoint=False).astype(np.intp)
    extremes = [extreme.reduceat(values, halves[::2]) for extreme in (np.fmin, np.fmax)]
    return times[halves], np.stack(extremes, axis=1).reshape(-1, *values.shape[1:])


def note(project: Project, recording: str) -> dict[str, Any]:
    """Return a note's tokens, and the text before each."""
    text, tokens = read_note(project.recording(recording))
    ends = [0, *(token.stop for token in tokens)]
    return {
        "gaps": [text[end : token.start] for end, token in zip(ends, tokens, strict=False)],
        "tokens": [text[token.start : token.stop] for token in tokens],
    }


CALLS: dict[str, Callable[..., Any]] = {"channels": channels, "note": note}
