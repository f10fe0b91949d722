"""Turning what callers pass into arrays that the rest can trust."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dugong_core.errors import DugongError

ABSTAIN = -1
MOST_CLASSES = 127


def as_votes(values: ArrayLike, classes: int, owner: str) -> NDArray[np.int8]:
    """Return class numbers as int8, with NaN and None as abstentions. `owner` starts any error."""
    advice = f"Use a class's number from 0 to {classes - 1}, or -1 for none."
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise DugongError(f"{owner} holds something that is not a number. {advice}") from error
    fractional = False
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), ABSTAIN, array)
        fractional = bool((array != np.floor(array)).any())
    if array.size and (fractional or array.min() < ABSTAIN or array.max() >= classes):
        wrong = array[~np.isin(array, np.arange(ABSTAIN, classes))][0]
        raise DugongError(f"{owner} holds {wrong:g}, which is not a class. {advice}")
    return array.astype(np.int8, copy=False)


def as_counts(values: ArrayLike, owner: str) -> NDArray[np.int64]:
    """Return a list of whole numbers, none below 0, as int64."""
    array = np.atleast_1d(values)
    if array.dtype.kind in "iuf" and array.ndim == 1:
        whole = array.dtype.kind != "f" or (np.isfinite(array) & (array == np.floor(array))).all()
        if whole and not (array < 0).any():
            return array.astype(np.int64)
    raise DugongError(f"{owner} must be a list of whole numbers, none below 0.")


def as_presence(present: ArrayLike | None, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Return where sources had their input: everywhere, unless `present` says otherwise."""
    if present is None:
        return np.ones(shape, bool)
    array = np.array(present, bool)
    if array.shape != shape:
        raise DugongError(
            f"`present` has shape {array.shape}. Give one value for each recording and source, "
            f"shape {shape}."
        )
    return array


def as_frame_rates(rates: ArrayLike | None, recordings: int) -> NDArray[np.float64] | None:
    """Return one rate a recording, NaN where it is unknown, or None where none is known."""
    if rates is None:
        return None
    array = np.array(rates, float)
    if array.ndim == 0:
        array = np.full(recordings, array)
    if array.shape != (recordings,) or (array <= 0).any() or np.isinf(array).any():
        raise DugongError(
            f"Give one frame rate above 0 for each of the {recordings} recordings, "
            "or None where it is unknown."
        )
    return None if np.isnan(array).all() else array


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view that cannot be written, leaving the caller's array as it was."""
    view = array.view()
    view.flags.writeable = False
    return view
