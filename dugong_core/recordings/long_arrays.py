"""Arrays that stay on disk and are read by ranges of rows, for long sensor recordings.

Files are read and not mapped, since mapped pages count as a process's memory once touched.
"""

import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dugong_core.errors import DugongError

LONG_BYTES = 2**24
"""An array of up to so many bytes is simply held in memory."""
PIECE_NUMBERS = 2**19
"""About so many numbers of a long array are worked on at a time."""
_KEPT_BYTES = 2**26

Read = Callable[[int, int, int | None], NDArray[Any]]
"""Return rows `[start, stop)` of one column, or for None of all."""


class LongArray:
    """A long array is (rows,) or (rows, columns), and holds only the pieces that were last read.

    `array[rows]` and `array[rows, column]` give NumPy arrays, but `array[:, column]` is long too.
    NumPy's functions, and an array as an index, read it whole.
    """

    def __init__(
        self, read: Read, shape: tuple[int, ...], dtype: DTypeLike, piece: int | None = None
    ) -> None:
        self.shape, self.ndim, self.size = shape, len(shape), math.prod(shape)
        self.dtype = np.dtype(dtype)
        self._read, self._piece = read, piece or piece_rows(shape)
        self._kept: dict[int, NDArray[Any]] = {}
        # Half of the room is for whole rows, and the columns share the rest.
        self._room = max(2, _KEPT_BYTES // (2 * PIECE_NUMBERS * self.dtype.itemsize))
        self._columns: dict[int, LongArray] = {}

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self[:], dtype, copy=copy)

    def __getitem__(self, which: Any) -> Any:
        if isinstance(which, slice):
            start, stop, step = which.indices(self.shape[0])
            return self._rows(start, max(start, stop), step)
        if isinstance(which, tuple):
            rows, column = which
            own = self._column(int(column))
            return own if isinstance(rows, slice) and rows == slice(None) else own[rows]
        if isinstance(which, np.ndarray):
            return self[:][which]
        row = range(self.shape[0])[which]
        return self._rows(row, row + 1, 1)[0]

    def searchsorted(self, values: Any, side: Literal["left", "right"] = "left") -> Any:
        """Do as NumPy does, for one value or for rising ones."""
        wanted = np.atleast_1d(values)
        piece = np.maximum(self._firsts.searchsorted(wanted, side) - 1, 0)
        found = piece * self._piece
        numbers, starts = np.unique(piece, return_index=True)
        for number, start, stop in zip(numbers, starts, [*starts[1:], len(piece)], strict=True):
            found[start:stop] += self._held(int(number)).searchsorted(wanted[start:stop], side)
        return found if np.ndim(values) else found[0]

    def section(self, start: int, stop: int, plus: float) -> "Rows":
        read = self._read

        def shifted(low: int, high: int, column: int | None) -> NDArray[Any]:
            rows = read(start + low, start + high, column)
            return rows + plus if plus else rows

        return stored(shifted, (stop - start, *self.shape[1:]), self.dtype)

    @cached_property
    def _firsts(self) -> NDArray[Any]:
        starts = range(0, len(self), self._piece)
        return np.concatenate([self._read(start, start + 1, None) for start in starts])

    def _column(self, column: int) -> "LongArray":
        if column not in self._columns:
            read = self._read
            self._columns[column] = LongArray(
                lambda start, stop, _: read(start, stop, column),
                self.shape[:1],
                self.dtype,
                self._piece,
            )
        return self._columns[column]

    def _rows(self, start: int, stop: int, step: int) -> NDArray[Any]:
        number, within = divmod(start, self._piece)
        if start < stop <= (number + 1) * self._piece:
            return self._held(number)[within : within + stop - start : step]
        rows = np.empty((len(range(start, stop, step)), *self.shape[1:]), self.dtype)
        done = 0
        while done < len(rows):
            number, within = divmod(start + done * step, self._piece)
            part = self._held(number)[within::step][: len(rows) - done]
            rows[done : done + len(part)] = part
            done += len(part)
        return rows

    def _held(self, number: int) -> NDArray[Any]:
        piece = self._kept.get(number)
        if piece is None:
            start = number * self._piece
            piece = self._read(start, min(start + self._piece, len(self)), None)
            piece.flags.writeable = False
            # A new dictionary, since other threads may be reading the old one.
            self._kept = dict([*self._kept.items(), (number, piece)][-self._room :])
        return piece


Rows = NDArray[Any] | LongArray


def stored(read: Read, shape: tuple[int, ...], dtype: DTypeLike) -> Rows:
    """Return a long array, or all the rows where they are few."""
    if math.prod(shape) * np.dtype(dtype).itemsize > LONG_BYTES:
        return LongArray(read, shape, dtype)
    return np.asfortranarray(read(0, shape[0], None)) if shape[0] else np.empty(shape, dtype)


def section(array: Rows, start: int, stop: int, plus: float = 0.0) -> Rows:
    """Return rows `[start, stop)` with `plus` added, unread if they are many, and read-only."""
    if isinstance(array, LongArray):
        rows = array.section(start, stop, plus)
    else:
        rows = array[start:stop] + plus if plus else array[start:stop]
    if isinstance(rows, np.ndarray):
        rows.flags.writeable = False
    return rows


def piece_rows(shape: tuple[int, ...]) -> int:
    """Return how many rows of such an array to work on at a time."""
    return max(1, PIECE_NUMBERS // max(1, math.prod(shape[1:])))


def pieces(array: Rows, overlap: int = 0) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yield each piece's first row and its rows, with `overlap` more from the next."""
    size = piece_rows(array.shape)
    for start in range(0, len(array), size):
        yield start, array[start : start + size + overlap]


class KnownRows:
    """These are the rows of one column that hold a number, from which the others are bridged.

    Args:
        read: Returns rows `[start, stop)` of the column.
        piece: How many rows to look through at a time.
    """

    def __init__(self, read: Callable[[int, int], NDArray[Any]], rows: int, piece: int) -> None:
        self._read, self._rows, self._piece = read, rows, piece
        # By direction, the last stretch that was searched in vain, and what lay at its end.
        self._searched: dict[int, tuple[range, tuple[int, float] | None]] = {}

    def around(self, start: int, stop: int) -> tuple[NDArray[np.intp], NDArray[Any]]:
        """Return the rows and their numbers in `[start, stop)`, and the next past an empty end."""
        values = self._read(start, stop)
        known = np.isfinite(values)
        if known.all():
            return np.arange(start, start + len(values)), values
        rows, values = start + np.flatnonzero(known), values[known]
        if not known[0] and (before := self._nearest(start - 1, -1)):
            rows, values = np.append(before[0], rows), np.append(before[1], values)
        if not known[-1] and (after := self._nearest(stop, 1)):
            rows, values = np.append(rows, after[0]), np.append(values, after[1])
        return rows, values

    def _nearest(self, first: int, direction: int) -> tuple[int, float] | None:
        """Search from a row onwards or backwards. A long hole is searched once."""
        hole, found = self._searched.get(direction, (range(0), None))
        row = first
        while not (0 <= row < self._rows and row in hole):
            if not 0 <= row < self._rows:
                found = None
                break
            low, high = sorted((row, row + direction * (self._piece - 1)))
            values = self._read(max(low, 0), min(high + 1, self._rows))[::direction]
            if len(known := np.flatnonzero(np.isfinite(values))):
                found = row + direction * int(known[0]), values[known[0]]
                break
            row += direction * len(values)
        end = found[0] if found else self._rows if direction > 0 else -1
        self._searched[direction] = range(first, end, direction), found
        return found


class FileRanges:
    """This reads ranges of an open file's bytes, from any thread, and closes it in the end."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock = file, threading.Lock()
        self._last = (0, 0), np.empty(0, np.uint8)
        weakref.finalize(self, file.close)

    def read(self, start: int, stop: int) -> NDArray[np.uint8]:
        """Return the bytes. The last range is kept, as each of its columns may be wanted next."""
        with self._lock:
            if self._last[0] != (start, stop):
                self._file.seek(start)
                content = self._file.read(stop - start)
                if len(content) < stop - start:
                    raise DugongError("The file became shorter while it was read. Add it again.")
                self._last = (start, stop), np.frombuffer(content, np.uint8)
            return self._last[1]


class GrowingArray:
    """This gathers rows, in memory while they are few and then in a temporary file.

    The file has no name, and goes when the array or its process does.
    """

    def __init__(self, row_shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.rows = 0
        self._row_shape, self._dtype = row_shape, np.dtype(dtype)
        self._row_bytes = math.prod(row_shape) * self._dtype.itemsize
        self._waiting: list[NDArray[Any]] = []
        self._disk: tuple[IO[bytes], FileRanges] | None = None

    def append(self, rows: NDArray[Any]) -> None:
        self.rows += len(rows)
        self._waiting.append(rows)
        if self.rows * self._row_bytes <= LONG_BYTES:
            return
        try:
            if self._disk is None:
                file = tempfile.TemporaryFile()  # noqa: SIM115 - FileRanges closes it
                self._disk = file, FileRanges(file)
            while self._waiting:
                self._disk[0].write(np.ascontiguousarray(self._waiting.pop(0), self._dtype).data)
            self._disk[0].flush()
        except OSError as error:
            raise DugongError(
                f"Its readings could not be unpacked in {tempfile.gettempdir()}: "
                f"{error.strerror}. Make room there, or name another folder in TMPDIR."
            ) from error

    def finished(self) -> Rows:
        row_shape, dtype, size = self._row_shape, self._dtype, self._row_bytes
        if self._disk is None:
            rows = np.empty((self.rows, *row_shape), dtype, order="F")
            return np.concatenate(self._waiting, out=rows) if self._waiting else rows
        ranges = self._disk[1]

        def read(start: int, stop: int, column: int | None) -> NDArray[Any]:
            rows = ranges.read(start * size, stop * size).view(dtype).reshape(-1, *row_shape)
            return rows if column is None else rows[:, column].copy()

        return LongArray(read, (self.rows, *row_shape), dtype)
