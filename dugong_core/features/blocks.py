"""What measuring one recording gives, and how several recordings' blocks are lined up."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.features import Features

APPEARANCE = frozenset({"change", "look", "rays", "level", "encoder"})
_MOST_WIDENING = 4


class Block(NamedTuple):
    """A block holds one kind of features of one recording.

    Attributes:
        values: (rows, width), with the rows spread evenly over the frames.
        columns: Their names, where recordings may differ in them, as sensors do in their channels.
    """

    values: NDArray[np.floating]
    columns: tuple[str, ...] = ()


Blocks = Mapping[str, Block]


def middle_frames(frames: int, rows: int) -> NDArray[np.int64]:
    """Return the frame in the middle of each row, (rows,).

    >>> middle_frames(9, 3).tolist()
    [1, 4, 7]
    """
    return (2 * np.arange(rows) + 1) * frames // (2 * rows)


def line_up(recordings: Sequence[Blocks]) -> Features:
    """Give each block the same columns in all recordings, with NaN where one lacks a column."""
    names = sorted({name for blocks in recordings for name in blocks})
    lined_up = {name: _same_columns([blocks.get(name) for blocks in recordings]) for name in names}
    return Features(lined_up, APPEARANCE.intersection(names))


def _same_columns(blocks: list[Block | None]) -> list[NDArray[np.floating]]:
    """Where each file names its channels anew, only the commonest columns are kept."""
    present = [block for block in blocks if block]
    widest = max(block.values.shape[1] for block in present)
    uses: Counter[str] = Counter()
    for own, recordings in Counter(block.columns for block in present).items():
        uses.update(dict.fromkeys(own, recordings))
    commonest = sorted(uses, key=lambda column: (-uses[column], column))
    columns = tuple(sorted(commonest[: _MOST_WIDENING * widest]))
    places = {column: place for place, column in enumerate(columns)}
    absent = np.empty((0, len(columns) or widest), present[0].values.dtype)

    def widen(block: Block) -> NDArray[np.floating]:
        if block.columns == columns:
            return block.values
        kept = [place for place, column in enumerate(block.columns) if column in places]
        if not kept:
            return absent
        values = np.full((len(block.values), len(columns)), np.nan, absent.dtype)
        values[:, [places[block.columns[place]] for place in kept]] = block.values[:, kept]
        return values

    return [widen(block) if block else absent for block in blocks]
