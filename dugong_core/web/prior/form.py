"""The Prior screen's controls: where each stands, where it can go, and how it reads."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from dugong_core.authoring.prior_editing import DurationUnit, PriorFigures
from dugong_core.data import Prior
from dugong_core.data.prior import SETTING_TITLES, longest_pattern

MOST_BARS = 36
# Each frame of a shortest episode is one more state for inference to carry.
LONGEST_SHORTEST_FRAMES = 300
_ROUND = (1, 1.1, 1.2, 1.3, 1.5, 1.7, 2, 2.2, 2.5, 2.8, 3, 3.5, 4, 4.5, 5, 5.5, 6, 7, 8, 9)

HELP = {
    "prevalence": "Of all the time in all recordings, unaffected ones included.",
    "episode": "Its mean length. Far right: all of a recording, or none of it.",
    "shortest": "Anything briefer is taken for noise.",
    "affected": "How many recordings hold at least one episode.",
}


def round_numbers(low: float, high: float) -> list[float]:
    """
    >>> round_numbers(0.75, 1.25)
    [0.8, 0.9, 1.0, 1.1, 1.2]
    """
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    numbers = (float(f"{digits}e{power}") for power in powers for digits in _ROUND)
    return [number for number in numbers if low <= number <= high]


SHARES = (*round_numbers(0.001, 0.1), *(percent / 100 for percent in range(11, 100)))
BAR_HEIGHTS = (0.0, *round_numbers(0.0005, 0.9), 0.95, 0.99)


def share_text(share: float) -> str:
    """
    >>> share_text(0.0123), share_text(0.5), share_text(1), share_text(1e-9)
    ('1.2%', '50%', '100%', '0%')
    """
    return f"{share:.0%}" if share >= 0.0995 else f"{round(share * 100, 2):.2g}%"


def duration_text(length: float, unit: DurationUnit) -> str:
    """
    >>> duration_text(0.04, "seconds"), duration_text(150, "seconds"), duration_text(3, "frames")
    ('0.04 s', '2.5 min', '3 tokens')
    """
    if not math.isfinite(length):
        return "whole recording" if length > 0 else "–"
    if unit == "frames":
        tokens = round(length, 1 if length < 10 else None)
        return f"{tokens:,g} token{'' if tokens == 1 else 's'}"
    size, word = (3600, "h") if length >= 7200 else (60, "min") if length >= 120 else (1, "s")
    return f"{float(f'{length / size:.{2 if length < 100 * size else 3}g}'):g} {word}"


def sliders(prior: Prior, now: PriorFigures, classes: Sequence[str], longest: float) -> list[dict]:
    """Describe the sliders.

    `prior` says which the user set, and `longest` is the longest duration.
    """
    frame = 1 / now.rate if now.rate and now.unit == "seconds" else 1.0
    lengths = partial(duration_text, unit=now.unit)
    episodes = (*_lengths(frame, longest), math.inf)
    shortest = _lengths(frame, min(longest, LONGEST_SHORTEST_FRAMES * frame))
    several = len(classes) > 2

    def slider(name: str, index: int, value: float, stops: Sequence[float], text: Callable) -> dict:
        fields = [field for field in SETTING_TITLES if field.startswith(name)]
        is_set = any(getattr(prior, field) is not None for field in fields)
        basis = "set" if is_set else "none" if name == "shortest" else "estimated"
        return {
            "name": name,
            "index": index,
            "title": SETTING_TITLES[fields[0]],
            "help": HELP[name],
            "of": classes[index] if several and name != "affected" else None,
            "basis": "table" if prior.patterns is not None and name != "affected" else basis,
            "text": text(value),
            "texts": [text(stop) for stop in stops],
            **_scale(stops, value),
        }

    rows = []
    for name, values, stops, text in (
        ("prevalence", now.prevalence, SHARES, share_text),
        ("episode", now.episode, episodes, lengths),
        ("shortest", now.shortest, shortest, lengths),
    ):
        first = 0 if several and name != "shortest" else 1
        rows += [slider(name, i, values[i], stops, text) for i in range(first, len(classes))]
    affected = [percent / 100 for percent in range(1, 101)]
    return [*rows, slider("affected", 0, now.stated.affected or 1, affected, share_text)]


def pattern_chart(prior: Prior, now: PriorFigures, frames: int | None) -> dict[str, Any]:
    """Return the table over `frames`; by default over as many as the user's own, or a readable few.
    """
    sizes = range(1, longest_pattern(now.classes) + 1)
    choices = [size for size in sizes if size == 1 or now.classes**size <= MOST_BARS]
    own = prior.table(now.classes)
    frames = frames or (min(3, choices[-1]) if own is None else own.ndim)
    shares = own.ravel() if own is not None and own.ndim == frames else now.patterns(frames)
    patterns = product(range(now.classes), repeat=frames)
    return {
        "frames": frames,
        "choices": sorted({*choices, frames}),
        "set": own is not None,
        "stops": BAR_HEIGHTS,
        "texts": [share_text(height) for height in BAR_HEIGHTS],
        "bars": [
            {"labels": labels, "text": share_text(share), "position": _nearest(BAR_HEIGHTS, share)}
            for labels, share in zip(patterns, shares.tolist(), strict=True)
        ],
    }


@cache
def _lengths(frame: float, longest: float) -> tuple[float, ...]:
    return (frame, *round_numbers(frame * 1.5, max(longest, 2 * frame)))


def _scale(stops: Sequence[float], value: float) -> dict[str, Any]:
    """Describe a slider's scale. Infinity goes as text, since JSON has none."""
    written = [stop if stop < math.inf else "inf" for stop in stops]
    return {"stops": written, "position": _nearest(stops, value)}


def _nearest(stops: Sequence[float], value: float) -> int:
    if value == math.inf:
        return len(stops) - 1
    return int(np.abs(np.subtract(stops, value)).argmin())
