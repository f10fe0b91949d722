"""Counting pairs of votes, 64 frames at a time."""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import intrinsic
from numpy.typing import NDArray

_WORDS_AT_ONCE = 128


def as_bits(marks: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """Pack the last axis, frames, into words: frame t is bit t % 64 of word t // 64.

    >>> as_bits(np.array([True, False, True])).tolist()
    [5]
    """
    packed = np.packbits(marks, axis=-1, bitorder="little")
    words = np.zeros((*packed.shape[:-1], packed.shape[-1] // 8 + 1), "<u8")
    words.view(np.uint8)[..., : packed.shape[-1]] = packed
    return words


def shifted(bits: NDArray[np.uint64], lag: int) -> NDArray[np.uint64]:
    """Return the bits that lie `lag` frames later."""
    later = np.append(bits, np.zeros(lag // 64 + 1, np.uint64))[lag // 64 :]
    return later[:-1] >> lag % 64 | later[1:] << 1 << 63 - lag % 64


@intrinsic
def _ones(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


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
    for low in range(0, words, _WORDS_AT_ONCE):
        size, count = min(_WORDS_AT_ONCE, words - low), 0
        for row in range(rows):
            seen = np.uint64(0)
            for i in range(size):
                word = bits[row, low + i]
                signs[count, i] = word
                if lag and low + i + skip < words:
                    word ^= bits[row, low + i + skip] >> right
                    word ^= bits[row, min(low + i + skip + 1, words - 1)] << np.uint64(1) << left
                marked[count, i] = word & valid[low + i]
                seen |= marked[count, i]
            busy[count] = row
            count += seen != 0
        for j in range(count):
            for k in range(j + 1):
                both, opposed = np.uint64(0), np.uint64(0)
                for i in range(size):
                    word = marked[j, i] & marked[k, i]
                    both += _ones(word)
                    opposed += _ones(word & (signs[j, i] ^ signs[k, i]))
                total = np.int64(both) - 2 * np.int64(opposed)
                sums[busy[j], busy[k]] += total
                if k < j:
                    sums[busy[k], busy[j]] += total
