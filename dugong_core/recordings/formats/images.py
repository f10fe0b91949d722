"""Numbered images and multi-page TIFF, through Pillow."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence

from dugong_core.errors import DugongError
from dugong_core.recordings.formats import arrays
from dugong_core.recordings.options import SECONDS_IN, ReadOptions
from dugong_core.recordings.probe import (
    Candidate,
    ProbedRecording,
    check_frames,
    check_picture,
    stated_timing,
)
from dugong_core.recordings.recording import Picture, Recording

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
_TIFF_DESCRIPTION = 270
_ORIENTATION = 274


def pages_in(path: Path) -> int:
    with _opened(path) as image:
        return getattr(image, "n_frames", 1)


def probe(candidate: Candidate, options: ReadOptions) -> list[ProbedRecording]:
    paths = candidate.paths
    count = len(paths) if len(paths) > 1 else pages_in(paths[0])
    check_frames(count)
    if len(paths) == 1 and (step := _imagej_step(paths[0])):
        times, duration = np.arange(count, dtype=float) * step, count * step
    else:
        times, duration = stated_timing(count, options)
    size, ends = None, []
    for path, stored in _stored(paths):
        size = size or stored.shape[1::-1]
        if stored.shape[1::-1] != size:
            raise DugongError(
                f"{path.name} has a picture of another size than the first. Give each recording "
                "a folder of its own."
            )
        ends.append(arrays.EIGHT_BITS if stored.dtype == np.uint8 else arrays.value_range([stored]))
    assert size is not None
    how = {"window": list(arrays.value_range([np.array(ends)])), "seconds": duration}
    notes = _missing_numbers(paths)
    return [ProbedRecording("video", times, duration, size[0], size[1], options=how, notes=notes)]


def seek_points(recording: Recording) -> NDArray[np.intp]:
    return np.arange(recording.frames)


def frames(recording: Recording, start: int) -> Iterator[Picture]:
    size = recording.width, recording.height
    for _, stored in _stored(recording.paths, start):
        yield arrays.picture(stored, size, recording.options["window"])


def _stored(paths: Sequence[Path], start: int = 0) -> Iterator[tuple[Path, NDArray[Any]]]:
    is_stack = len(paths) == 1
    for path in paths if is_stack else paths[start:]:
        with _opened(path) as image:
            for page in islice(ImageSequence.Iterator(image), start, None) if is_stack else [image]:
                check_picture(*page.size)
                if page.getexif().get(_ORIENTATION, 1) != 1:
                    page = ImageOps.exif_transpose(page)
                if not page.mode.startswith(("I", "F")) and page.mode not in ("L", "RGB"):
                    page = page.convert("RGB")
                yield path, np.asarray(page)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            yield image
    except (DugongError, FileNotFoundError, PermissionError):
        raise
    except (OSError, SyntaxError, TypeError, ValueError, Image.DecompressionBombError) as error:
        raise DugongError(f"{path.name} is damaged or too large. Export it again.") from error


def _imagej_step(path: Path) -> float | None:
    """Return seconds a frame, as ImageJ writes it into a stack."""
    with _opened(path) as image:
        description = str(image.getexif().get(_TIFF_DESCRIPTION, ""))
    fields = dict(re.findall(r"^(\w+)=(\S+)$", description, re.MULTILINE))
    if not re.fullmatch(r"\d*\.?\d+", fields.get("finterval", "")):
        return None
    unit = {"sec": "s", "msec": "ms"}.get(name := fields.get("tunit", "s"), name)
    return float(fields["finterval"]) * SECONDS_IN.get(unit, 0)


def _missing_numbers(paths: Sequence[Path]) -> tuple[str, ...]:
    numbers = [int(found[-1]) for path in paths if (found := re.findall(r"[0-9]+", path.stem))]
    steps = np.diff(np.array(numbers, dtype=float))
    if len(numbers) < 3 or np.median(steps) != 1 or (steps <= 1).all():
        return ()
    after = paths[int((steps > 1).argmax())].name
    absent = (steps[steps > 1] - 1).sum()
    return (
        f"Its numbering skips {absent:,.0f}, first after {after}. Frames were counted without "
        "the missing pictures.",
    )
