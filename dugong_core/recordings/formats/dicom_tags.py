"""What DICOM headers say about each frame: where it is, when it is, and how to show it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.valuerep import DT, TM


@dataclass(frozen=True)
class FrameTags:
    """These tags describe one frame of one file.

    Times are in seconds, or None where there are none.

    Attributes:
        kind, plane: Frames of another echo, kind of image or plane never share a loop.
        stack, dimensions: An enhanced file's `StackID` and `DimensionIndexValues`.
        depth: Millimetres along the plane's normal.
        order: Sorts frames that have no times.
        window: The real values that the scanner shows as black and as white.
    """

    path: Path
    index: int
    kind: tuple[Any, ...]
    plane: tuple[float, ...]
    stack: str
    dimensions: tuple[float, ...]
    depth: float
    trigger_time: float | None
    clock_time: float | None
    order: tuple[float, float]
    rescale: tuple[float, float]
    window: tuple[float, float] | None


def numbers(tags: Dataset, keyword: str) -> list[float]:
    """Return a tag's values; none where it is absent, empty or malformed."""
    try:
        value = tags.get(keyword)
        return [float(v) for v in (value if isinstance(value, MultiValue | list) else [value])]
    except (TypeError, ValueError):
        return []


def number(tags: Dataset, *keywords: str) -> float | None:
    """Return the first value of the first of these tags that has one."""
    return next((value for keyword in keywords for value in numbers(tags, keyword)), None)


def frame_count(header: Dataset) -> int:
    return int(number(header, "NumberOfFrames") or 1)


def frame_tags(path: Path, header: Dataset) -> Iterator[FrameTags]:
    common: dict[str, Any] | None = None
    for index in range(frame_count(header)):
        if common is None or "PerFrameFunctionalGroupsSequence" in header:
            common = _described(flattened(header, index))
        yield FrameTags(path, index, **common)


def flattened(header: Dataset, index: int) -> Dataset:
    """Return the header with one frame's functional groups, where it has them, lifted to the top.
    """
    groups = [
        *header.get("SharedFunctionalGroupsSequence", [])[:1],
        *header.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1],
    ]
    if not groups:
        return header
    tags = Dataset(dict(header.items()))
    for group in groups:
        for macro in group:
            if macro.VR == "SQ" and macro.value and not macro.is_private:
                tags.update({element.tag: element for element in macro.value[0]})
    return tags


def pixel_aspect(tags: Dataset) -> float:
    """Return a pixel's width over its height."""
    for keyword in ("PixelSpacing", "PixelAspectRatio", "ImagerPixelSpacing"):
        sides = numbers(tags, keyword)
        if len(sides) == 2 and min(sides) > 0:
            return sides[1] / sides[0]
    return 1.0


def _described(tags: Dataset) -> dict[str, Any]:
    axes = numbers(tags, "ImageOrientationPatient")
    corner = numbers(tags, "ImagePositionPatient")
    if len(corner) == 3:
        normal = np.cross(axes[:3], axes[3:]) if len(axes) == 6 else (0, 0, 1)
        depth = float(np.dot(normal, corner))
    else:
        depth = number(tags, "SliceLocation", "InStackPositionNumber") or 0.0
    image_type = tuple(tags.get("FrameType") or tags.get("ImageType") or ())[2:3]
    echo = number(tags, "EchoNumbers", "EffectiveEchoTime") or 0
    trigger = number(tags, "NominalCardiacTriggerDelayTime", "TriggerTime")
    centre, width = number(tags, "WindowCenter"), number(tags, "WindowWidth") or 0
    return {
        "kind": (image_type, str(tags.get("ComplexImageComponent") or ""), echo),
        "plane": tuple(round(axis, 2) for axis in axes),
        "stack": str(tags.get("StackID") or ""),
        "dimensions": tuple(numbers(tags, "DimensionIndexValues")),
        "depth": depth,
        "trigger_time": None if trigger is None else trigger / 1000,
        "clock_time": _clock_time(tags),
        "order": (
            number(tags, "TemporalPositionIndex", "TemporalPositionIdentifier") or 0,
            number(tags, "InstanceNumber") or 0,
        ),
        "rescale": (number(tags, "RescaleSlope") or 1.0, number(tags, "RescaleIntercept") or 0.0),
        "window": (
            (centre - width / 2, centre + width / 2 - 1)
            if centre is not None and width > 1
            else None
        ),
    }


def _clock_time(tags: Dataset) -> float | None:
    if (offset := number(tags, "TemporalPositionTimeOffset")) is not None:
        return offset
    try:
        day = 0
        if stamp := tags.get("FrameReferenceDateTime") or tags.get("FrameAcquisitionDateTime"):
            moment: Any = DT(stamp)
            day = moment.toordinal()
        elif stamp := tags.get("AcquisitionTime"):
            moment = TM(stamp)
            day = DT(date).toordinal() if (date := tags.get("AcquisitionDate")) else 0
        else:
            return None
    except ValueError:
        return None
    hours = (day % 10_000) * 24 + moment.hour  # Small enough to keep the microseconds.
    return float((hours * 60 + moment.minute) * 60 + moment.second + moment.microsecond / 1e6)
