"""A few plain measures of a recording, in which a fault or another kind of data shows.

They are the same whatever the encoder, and far too coarse to tell a picture or a person by.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.end_model.settings import step_frames
from dugong_core.recordings import Recording, gap_frames

WINDOW_STEPS, WINDOW_SAMPLES = 16, 128
# White noise has a correlation under 0.2 by chance. From 0.6 on, a swing counts for 1/64 as hiss.
_HISS_DISCOUNT = (0.2, 0.6), (0, 6)
# The columns of the features' "look" block that are read here.
_EDGES, _TINTS, _CONTRAST, _STRONGEST_TINTS = slice(16, 32), slice(64, 96), 97, slice(98, 102)


class Trait(NamedTuple):
    """A trait is a measure, with what it means to be out of its usual range.

    Attributes:
        margin: The least that it may pass the training data's range by. All but the share of
            stuck samples are logarithms, so 1 is a factor of 2.
        if_low, if_high: A clause for the user, or None where that side does no harm.
        is_unit: It is out where the unit is wrong, which spoils the whole recording.
    """

    margin: float
    if_low: str | None
    if_high: str | None
    is_unit: bool = False


_SMALLER, _LARGER = (
    f"its readings are far {size}, as if in another unit" for size in ("smaller", "larger")
)
TRAITS = {
    "size": Trait(5, _SMALLER, _LARGER, is_unit=True),
    "steady level": Trait(2.3, _SMALLER, _LARGER, is_unit=True),
    "stuck": Trait(0.4, None, "the channel {channel} is dead or saturated"),
    "hiss": Trait(4, None, "its readings are like noise"),
    "contrast": Trait(2.5, "the picture is blank", None),
    "grain": Trait(1.25, None, "the picture is like noise"),
    "strongest colours": Trait(1.75, "the picture has far less colour", None),
    "colours": Trait(2.5, None, "the picture has far more colour"),
}


class Traits(NamedTuple):
    """These are a recording's traits, in rows that follow one another.

    Attributes:
        starts: (rows,) the frame at which each row begins.
        values: (rows,) for each name in `TRAITS`, which ": " and a channel may follow. They are
            NaN where there is nothing to measure.
    """

    starts: NDArray[np.intp]
    values: dict[str, NDArray[np.floating]]


def picture_traits(recording: Recording, look: NDArray[np.floating]) -> Traits:
    """Take a video's traits from the "look" block of its features."""
    look = look.astype(np.float32)
    contrast = np.log2(16 * look[:, _CONTRAST] + 1)
    edges = np.log2(np.expm1(look[:, _EDGES]).mean(axis=1) + 0.25)
    cells = 2.5 * np.sinh(look[:, _TINTS]).reshape(len(look), 2, -1)
    lowest, highest = np.split(5 * np.sinh(look[:, _STRONGEST_TINTS]), 2, axis=1)
    values = {
        "contrast": contrast,
        "grain": edges - contrast,
        "strongest colours": np.log2((highest - lowest).mean(axis=1) + 1),
        "colours": np.log2(cells.std(axis=2).mean(axis=1) + 0.5),
    }
    return Traits(np.arange(len(look)) * recording.frames // len(look), values)


def trace_traits(
    recording: Recording, chunks: Iterable[NDArray], rate: float, channels: Sequence[str]
) -> Traits:
    """Measure a trace in windows, from a sensor encoder's (steps, samples, channels) chunks."""
    frames = step_frames(recording, rate)
    in_gap = gap_frames(recording)[frames]
    starts, rows, done, is_signed = [], [], 0, False
    for chunk in chunks:
        length = min(len(chunk), max(WINDOW_STEPS, WINDOW_SAMPLES // chunk.shape[1]))
        firsts = np.arange(0, len(chunk), length)
        steps = np.minimum(firsts, len(chunk) - length)[:, None] + np.arange(length)
        measured = _measure_windows(chunk[steps].reshape(len(steps), -1, len(channels)))
        measured[in_gap[done + steps].any(axis=1)] = np.nan
        starts.append(frames[done + firsts])
        rows.append(measured)
        done, is_signed = done + len(chunk), is_signed or bool(chunk.min() < 0)
    names = ["size", "steady level", "hiss", *(f"stuck: {name}" for name in channels)]
    values = dict(zip(names, np.concatenate(rows).T, strict=True))
    if not is_signed:  # It may be an envelope, whose level differs much from person to person.
        values["steady level"][:] = np.nan
    return Traits(np.append(0, np.concatenate(starts)[1:]), values)


def _measure_windows(windows: NDArray) -> NDArray[np.float64]:
    """Turn (windows, samples, channels) into (windows, 3 + channels).

    Size and level are lengths over all channels, which stay the same when a sensor is turned.
    Hiss is the typical distance from the level, so spikes do not count. It is discounted where any
    channel has a pattern, or comes in bursts.
    """
    values = np.ascontiguousarray(windows.transpose(0, 2, 1), np.float64)
    level, swing = values.mean(axis=2), values.std(axis=2)
    at_an_end = values == values.max(axis=2, keepdims=True)
    at_an_end |= values == values.min(axis=2, keepdims=True)
    centred = values - level[..., None]
    typical = np.median(np.abs(centred), axis=2)
    with np.errstate(all="ignore"):
        correlation = np.maximum(_correlation(centred), _correlation(np.abs(centred)))
        lengths = np.linalg.norm([np.hypot(level, swing), level, typical], axis=2)
        logarithms = np.log2(lengths).T
    logarithms[:, 2] -= np.interp(correlation, *_HISS_DISCOUNT)
    logarithms[~np.isfinite(logarithms)] = np.nan
    return np.hstack([logarithms, at_an_end.mean(axis=2)])


def _correlation(values: NDArray) -> NDArray:
    """Return how well a sample foretells the next ones, in each window's most regular channel."""
    centred = values - values.mean(axis=2, keepdims=True)
    own, *lagged = (
        np.einsum("wcs,wcs->wc", centred[..., lag:], centred[..., : centred.shape[2] - lag])
        for lag in (0, 1, 2)
    )
    return np.abs(np.nan_to_num(lagged / own)).max(axis=(0, 2))
