"""DICOM's lookup tables: for colours, for real values, and for display (PS3.3 C.7.6.3, C.11)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels import apply_color_lut


@dataclass(frozen=True, eq=False)
class LookupTable:
    """A lookup table maps `first` to the first entry.

    Values beyond either end take that end's entry.
    """

    entries: NDArray[Any]
    first: int
    bits: int

    @classmethod
    def of(cls, descriptor: Any, data: Any, header: Dataset) -> Self:
        """Read a table from a header. Eight-bit entries may take one byte each, or two."""
        count, first, bits = descriptor
        count = count % 2**16 or 2**16
        if isinstance(data, bytes):
            order = ">" if header.original_encoding[1] is False else "<"
            data = np.frombuffer(data, f"{order}u2" if len(data) >= 2 * count else "u1")
        return cls(np.array(data, np.uint16, ndmin=1)[:count], first, bits)

    def __call__(self, values: NDArray[Any]) -> NDArray[Any]:
        return self.entries.take(values.astype(np.int64) - self.first, axis=0, mode="clip")


def table_in(header: Dataset, sequence: str) -> LookupTable | None:
    """Return the first table of `ModalityLUTSequence` or `VOILUTSequence`, if there is one."""
    for item in header.get(sequence) or ():
        if item.get("LUTDescriptor") and item.get("LUTData"):
            return LookupTable.of(item.LUTDescriptor, item.LUTData, header)
    return None


def palette(header: Dataset) -> LookupTable:
    """Return the table of eight-bit RGB colours."""
    descriptor = header.RedPaletteColorLookupTableDescriptor
    if "RedPaletteColorLookupTableData" in header:
        # pydicom would keep only eight bits of an index into a table of eight-bit entries.
        data = (header[f"{n}PaletteColorLookupTableData"].value for n in ("Red", "Green", "Blue"))
        colours = np.stack([LookupTable.of(descriptor, own, header).entries for own in data], 1)
    else:
        indices = descriptor[1] + np.arange(descriptor[0] or 2**16)
        colours = apply_color_lut(indices, header)[:, :3]
    colours = colours >> 8 if colours.max() > 255 else colours
    return LookupTable(colours.astype(np.uint8), descriptor[1], 8)
