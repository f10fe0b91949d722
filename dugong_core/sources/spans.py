"""Tools that find and reshape spans. Each returns a list of windows, in order."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.data.layout import marked_spans
from dugong_core.sources import signals
from dugong_core.sources.curves import per_frame
from dugong_core.sources.views import Window, as_window

_ROUNDING = 1e-6


def where(recording: Window, chosen: ArrayLike) -> list[Window]:
    """Each run of frames on which a condition holds: `where(recording, motion(recording) > 3)`."""
    flags = per_frame(recording, chosen, "spans.where")
    edges = marked_spans(np.nan_to_num(flags) != 0)
    return [recording[start:stop] for start, stop in edges.tolist()]


def mask(recording: Window, found: Iterable[Any]) -> NDArray[np.bool_]:
    """True for each frame that lies in one of the spans."""
    inside = np.zeros(len(recording), bool)
    for span in _windows(found, "mask"):
        inside[max(span.start - recording.start, 0) : max(span.stop - recording.start, 0)] = True
    return inside


def shots(recording: Window, threshold: float = 0.3) -> list[Window]:
    """The stretches between cuts, where `signals.histogram_change` is over `threshold`."""
    cuts = np.flatnonzero(signals.histogram_change(recording)[1:] > threshold) + 1
    return [recording[start:stop] for start, stop in pairwise([0, *cuts.tolist(), len(recording)])]


def cycles(
    recording: Window, values: ArrayLike, min_seconds: float = 0.3, prominence: float | None = None
) -> list[Window]:
    """From each peak of `values` to the next, such as heartbeats or strides.

    Peaks are at least `min_seconds` apart, and stand out by `prominence`: by default, half of the
    values' standard deviation.
    """
    from scipy.signal import find_peaks

    curve = per_frame(recording, values, "spans.cycles")
    if np.isnan(curve).all():
        return []
    peaks, _ = find_peaks(
        np.nan_to_num(curve, nan=np.nanmin(curve)),
        distance=max(1, min_seconds * len(recording) / recording.duration - _ROUNDING),
        prominence=np.nanstd(curve) / 2 if prominence is None else prominence,
    )
    return [recording[start:stop] for start, stop in pairwise(peaks.tolist())]


def dilate(found: Iterable[Any], seconds: float) -> list[Window]:
    """Lengthen each span by `seconds` at both ends, and join those that then meet."""
    return merge(
        span.recording.between(span.start_time - seconds, span.stop_time + seconds)
        for span in _windows(found, "dilate")
    )


def merge(found: Iterable[Any], gap_seconds: float = 0) -> list[Window]:
    """Join spans that overlap, touch, or are at most `gap_seconds` apart."""
    merged: list[Window] = []
    for span in _windows(found, "merge"):
        if merged and span.start_time - merged[-1].stop_time <= gap_seconds + _ROUNDING:
            merged[-1] = span.recording[merged[-1].start : max(merged[-1].stop, span.stop)]
        else:
            merged.append(span)
    return merged


def at_least(found: Iterable[Any], seconds: float) -> list[Window]:
    """Keep the spans that last this long."""
    return [span for span in _windows(found, "at_least") if span.duration >= seconds - _ROUNDING]


def intersect(first: Iterable[Any], second: Iterable[Any]) -> list[Window]:
    """The stretches that lie in both lists of spans."""
    spans = _windows(first, "intersect")
    if not spans:
        return []
    recording = spans[0].recording
    return where(recording, mask(recording, spans) & mask(recording, second))


def outside(recording: Window, found: Iterable[Any]) -> list[Window]:
    """The stretches that lie in none of the spans."""
    return where(recording, ~mask(recording, found))


def _windows(found: Iterable[Any], tool: str) -> list[Window]:
    given = [found] if isinstance(found, Window) else found
    windows = (as_window(span, f"spans.{tool}") for span in given)
    return sorted(filter(len, windows), key=lambda window: window.span)
