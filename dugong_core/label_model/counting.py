"""Counting pairs of votes, 64 frames at a time."""

from typing import Any

import numpy as np
from numba import int64, njit
from numba.extending import intrinsic
from numpy.typing import NDArray

_WORDS_AT_ONCE = 128


def as_bits(marks: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Pack the last axis, frames, into words: frame t is bit t % 64 of word t // 64.

    The last word is always spare.

    >>> as_bits(np.array([True, False, True])).tolist()
    [5, 0]
    """
    packed = np.packbits(marks, axis=-1, bitorder="little")
    words = np.zeros((*packed.shape[:-1], packed.shape[-1] // 8 + 2), "<u8")
    words.view(np.uint8)[..., : packed.shape[-1]] = packed
    return words


def shifted(bits: NDArray[np.uint64], lag: int) -> NDArray:
    """Return the bits that lie `lag` frames later."""
    later = np.append(bits, np.zeros(lag // 64 + 1, np.uint64))[lag // 64 :]
    return later[:-1] >> lag % 64 | later[1:] << 1 << 63 - lag % 64


def _count_ones(context: Any, word: Any) -> Any:
    return int64(word), lambda context, builder, signature, values: builder.ctpop(values[0])


_ones: Any = intrinsic(_count_ones)


@njit(cache=True, nogil=True)
def add_products(bits: NDArray, valid: NDArray, lag: int, sums: NDArray) -> None:
    """Add x_j * x_k over the valid frames to `sums[j, k]`, for every two rows of `bits`.

    x is the row itself where `lag` is 0, and otherwise its change over `lag` frames.
    """
    rows, words = bits.shape
    skip, right, left = lag // 64, np.uint64(lag % 64), np.uint64(63 - lag % 64)
    marked = np.empty((rows, _WORDS_AT_ONCE), np.uint64)
    signs = np.empty((rows, _WORDS_AT_ONCE), np.uint64)
    busy = np.empty(rows, np.int64)
    for low in range(0, words - skip - 1, _WORDS_AT_ONCE):
        size, count = min(_WORDS_AT_ONCE, words - skip - 1 - low), 0
        for row in range(rows):
            now, later, mask, seen = bits[row, low:], bits[row, low + skip :], valid[low:], False
            for i in range(size):
                change = now[i] ^ (later[i] >> right | later[i + 1] << np.uint64(1) << left)
                signs[count, i] = now[i]
                marked[count, i] = (change if lag else now[i]) & mask[i]
                seen |= marked[count, i] != 0
            busy[count] = row
            count += seen
        for j in range(count):
            for k in range(j + 1):
                total = 0
                for i in range(size):
                    both = marked[j, i] & marked[k, i]
                    total += _ones(both) - 2 * _ones(both & (signs[j, i] ^ signs[k, i]))
                sums[busy[j], busy[k]] += total
                if k < j:
                    sums[busy[k], busy[j]] += total
