"""NIfTI, through nibabel: one recording a slice, shown as radiologists expect."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.recordings.formats import arrays
from dugong_core.recordings.options import ReadOptions
from dugong_core.recordings.probe import (
    MAX_VOLUME_BYTES,
    Candidate,
    ProbedRecording,
    check_bytes,
    check_frames,
    check_slices,
    stated_timing,
)
from dugong_core.recordings.recording import Picture, Recording

_SECONDS_IN = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
_LARGEST_MASK_VALUE = 15
_SLOWEST_LIKELY_S = 60
_BLOCK_BYTES = 2**20


def probe(candidate: Candidate, options: ReadOptions) -> list[ProbedRecording]:
    with _opened(candidate.path) as image:
        x, y, slices, count = _shape(image)
        check_slices(slices)
        check_frames(slices * count)
        stored_bytes = x * y * slices * count * image.get_data_dtype().itemsize
        check_bytes(stored_bytes, MAX_VOLUME_BYTES)
        step, note = _time_step(image)
        if step is None or (note and options.frame_rate):
            times, duration = stated_timing(count, options)
            note = f"Took your frame rate, not its header's {step:g} s a frame." if step else None
        else:
            times, duration = np.arange(count, dtype=float) * step, count * step
        transposed, across, down = _orientation(image.affine)
        sides, spacing = (x, y), np.linalg.norm(image.affine[:3, :2], axis=0)
        if not transposed:
            sides, spacing = sides[::-1], spacing[::-1]
        size = arrays.square_size(
            sides[0], sides[1], spacing[0] / spacing[1] if spacing.all() else 1
        )
        windows = _windows(image)
    how = {"transposed": transposed, "across": across, "down": down, "seconds": duration}
    return [
        ProbedRecording(
            "video",
            times,
            duration,
            *size,
            options={**how, "slice": place, "window": list(windows[place])},
            part=str(place) if slices > 1 else "",
            notes=(note,) if note and place == 0 else (),
        )
        for place in range(slices)
    ]


def seek_points(recording: Recording) -> NDArray[np.intp]:
    is_compressed = recording.paths[0].suffix.lower() == ".gz"
    return np.arange(1 if is_compressed else recording.frames)


def frames(recording: Recording, start: int) -> Iterator[Picture]:
    how, size = recording.options, (recording.width, recording.height)
    with _opened(recording.paths[0]) as image:
        *_, slices, count = _shape(image)
        for stored in _planes(image, range(how["slice"], slices * count, slices)[start:]):
            stored = stored.swapaxes(0, 1) if how["transposed"] else stored
            upright = stored[:: how["down"], :: how["across"]]
            yield arrays.picture(upright, size, how["window"], rescale=_rescale(image))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        yield nibabel.load(path)
    except (DugongError, FileNotFoundError, PermissionError):
        raise
    except (ImageFileError, HeaderDataError, OSError, EOFError, ValueError, zlib.error) as error:
        raise DugongError("The NIfTI file is cut short or damaged. Export it again.") from error


def _shape(image: Any) -> tuple[int, int, int, int]:
    """Return the image's size as (x, y, slices, frames)."""
    x, y, third, fourth, *rest = (*map(int, image.shape), 1, 1, 1)
    if max(rest, default=1) > 1 or image.get_data_dtype().kind == "c":
        raise DugongError("It holds several values a voxel. Save each as a file of its own.")
    return (x, y, third, fourth) if _has_time_axis(image) else (x, y, 1, third)


def _has_time_axis(image: Any) -> bool:
    return len(image.shape) > 3 and image.shape[3] > 1


def _rescale(image: Any) -> tuple[float, float]:
    return float(image.dataobj.slope), float(image.dataobj.inter)


def _planes(image: Any, places: range) -> Iterator[NDArray[Any]]:
    """Yield the stored (x, y) planes, or (x, y, 3) in colour, one at a time so that memory stays
    flat.
    """
    (x, y, *_), dtype = _shape(image), image.get_data_dtype()
    size = x * y * dtype.itemsize
    with ImageOpener(image.get_filename()) as file:
        for place in places:
            file.seek(image.dataobj.offset + place * size)
            plane = np.frombuffer(file.read(size), dtype).reshape(y, x).T
            yield structured_to_unstructured(plane)[..., :3] if dtype.names else plane


def _plane_ranges(image: Any, planes: int) -> Iterator[NDArray[np.float64]]:
    """Yield the lowest and highest finite value of each plane, for many small planes at a time."""
    (x, y, *_), dtype = _shape(image), image.get_data_dtype()
    size = x * y * dtype.itemsize
    at_once = max(1, _BLOCK_BYTES // size)
    with ImageOpener(image.get_filename()) as file:
        file.seek(image.dataobj.offset)
        for first in range(0, planes, at_once):
            count = min(at_once, planes - first)
            block = np.frombuffer(file.read(count * size), dtype).reshape(count, x * y)
            if dtype.names:
                block = structured_to_unstructured(block)[..., :3].reshape(count, -1)
            if block.dtype.kind == "f":
                block = np.where(np.isfinite(block), block, np.nan)
            yield np.stack([np.fmin.reduce(block, 1), np.fmax.reduce(block, 1)], 1).astype(float)


def _windows(image: Any) -> list[tuple[float, float]]:
    """Return a display window for each slice.

    Eight-bit pictures stay as they are, but masks are stretched.
    """
    *_, slices, count = _shape(image)
    slope, intercept = _rescale(image)
    ends = np.concatenate(list(_plane_ranges(image, slices * count)))
    eight_bits = image.get_data_dtype() == np.uint8 or image.get_data_dtype().names
    if eight_bits and (slope, intercept) == (1, 0) and np.nanmax(ends) > _LARGEST_MASK_VALUE:
        return [arrays.EIGHT_BITS] * slices
    return [arrays.value_range([ends[z::slices] * slope + intercept]) for z in range(slices)]


def _time_step(image: Any) -> tuple[float | None, str | None]:
    """Return seconds a frame, and a note where the header leaves room for doubt."""
    unit = _SECONDS_IN.get(image.header.get_xyzt_units()[1])
    third, fourth = (float(str(side)) for side in image.header["pixdim"][3:5])
    remedy = "If that is wrong, read it again with its frame rate."
    if unit and _has_time_axis(image) and fourth > 0:
        step = fourth * unit
        doubtful = fourth == 1 or step > _SLOWEST_LIKELY_S
        return step, f"Its header says {step:g} s a frame. {remedy}" if doubtful else None
    spacing = next((side for side in (fourth, third) if side > 0 and side != 1), None)
    if unit and spacing and not _has_time_axis(image):
        return (
            spacing * unit,
            f"Took its third axis as time, {spacing * unit:g} s a frame. {remedy}",
        )
    return None, None


def _orientation(affine: NDArray[np.float64]) -> tuple[bool, int, int]:
    """Say whether the first axis runs across the picture, and the sense across and down.

    The head, or else the front, is at the top; the patient's left, or else the back, is at the
    right. Slices stay in the plane in which they were taken.
    """
    axes = affine[:3, :2] / np.maximum(np.linalg.norm(affine[:3, :2], axis=0), 1e-12)
    normal = int(np.abs(np.cross(axes[:, 0], axes[:, 1])).argmax())
    across, down = (axes[direction] for direction in range(3) if direction != normal)
    transposed = bool(abs(across[0] * down[1]) >= abs(across[1] * down[0]))
    first, second = (0, 1) if transposed else (1, 0)
    return transposed, -1 if across[first] > 0 else 1, -1 if down[second] > 0 else 1
