"""Features of a note's tokens. They are hashes, so no vocabulary is kept."""

import re
import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dugong_core.features.blocks import Block
from dugong_core.recordings import Token

VIEWS = 4
_BUCKETS = 128


def views(token: str) -> tuple[str, ...]:
    """Return the word, its ends and its shape.

    >>> views("HbA1c")
    ('w hba1c', 'p hba', 's a1c', 'x AaA0a')
    """
    word = token.lower()
    kinds = (
        "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in token
    )
    shape = re.sub(r"(.)\1+", r"\1", "".join(kinds))
    return f"w {word}", f"p {word[:3]}", f"s {word[-3:]}", f"x {shape}"


def token_hashes(tokens: Sequence[Token]) -> NDArray[np.int64]:
    """Return the CRC-32 of each token's views, (tokens, VIEWS). Saved taggers depend on it."""
    return np.array([_hashes(token.text) for token in tokens], np.int64).reshape(-1, VIEWS)


def note_blocks(tokens: Sequence[Token]) -> dict[str, Block]:
    """Count each token's views in buckets. A view goes into two, so few views look the same."""
    hashes, rows = token_hashes(tokens), np.arange(len(tokens))
    counts = np.zeros((len(tokens), _BUCKETS), np.float16)
    for buckets in np.hstack([hashes, hashes >> 8]).T % _BUCKETS:
        counts[rows, buckets] += 1
    return {"words": Block(counts)}


@lru_cache(maxsize=2**14)
def _hashes(token: str) -> list[int]:
    return [zlib.crc32(view.encode()) for view in views(token)]
