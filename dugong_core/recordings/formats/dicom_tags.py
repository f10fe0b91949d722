"""What DICOM headers say about each frame, and the few kept tags, which identify no one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.valuerep import DT, TM

_NUMBERS = (
    *("SeriesNumber", "HeartRate", "MagneticFieldStrength", "SliceThickness"),
    *("RepetitionTime", "EchoTime", "FlipAngle"),
)
_CODES = ("Modality", "ViewPosition", "PatientSex")
_TEXTS = ("Manufacturer", "ManufacturerModelName", "BodyPartExamined")
_IDS = ("PatientID", "OtherPatientIDs", "AccessionNumber", "PatientBirthDate")
_OLDEST_AGE = 90

_WORD = re.compile(r"[^\W_]+")
_SHORT_CODE = re.compile(r"[1-5](ch|cv|c|d)|a[2-5]c|t[12](w|star)?|b\d\d?")
_VIEWS = """ap pa lat lateral ax axial tra transverse cor coronal sag sagittal obl oblique short
long axis sa sax la lax hla vla plax psax apical parasternal subcostal suprasternal chamber ch lao
rao cranial caudal left right upper lower anterior posterior base basal mid apex view stack"""
_ANATOMY = """heart cardiac lv rv lvot rvot aorta aortic ao av mv tv pv mitral tricuspid pulmonary
valve root arch coronary lca rca lung lungs pleura chest thorax abdomen pelvis liver kidney renal
bladder bowel colon stomach esophagus oesophagus larynx brain head neck carotid thyroid spine
shoulder hip knee breast prostate fetal artery vein"""
_METHODS = """cine realtime real time rt retro segmented gated bh fb ssfp bssfp trufi truefisp
fiesta btfe tfe ffe tfl gre flash spgr se tse fse haste epi stir flair dwi dti adc swi tof mra
mprage bold fmri molli map mapping psir lge de moco perf perfusion dynamic dce flow pc phase mag
magnitude venc tagging localizer localiser scout survey pre post contrast gd rest stress echo
echocardiogram echocardiography transesophageal transthoracic tte tee toe ultrasound angiography
fluoroscopy endoscopy doppler color colour mode angio dsa fluoro swallow barium mr mri ct us"""
_IMAGING_TERMS = frozenset(f"{_VIEWS} {_ANATOMY} {_METHODS}".split())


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
    """Return the header with one frame's functional groups, if any, lifted to the top."""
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


def metadata(tags: Dataset) -> dict[str, Any]:
    """Return the tags that are kept. Text that quotes a name or an id of the header is left out."""
    identifiers = _identifiers(tags)
    texts = {key: str(tags.get(key) or "").strip() for key in (*_CODES, *_TEXTS)}
    kept: dict[str, Any] = {
        keyword: text
        for keyword, text in texts.items()
        if text and (keyword in _CODES or not any(own in _spaced(text) for own in identifiers))
    }
    if description := imaging_terms(str(tags.get("SeriesDescription") or ""), identifiers):
        kept["SeriesDescription"] = description
    for keyword in _NUMBERS:
        if (value := number(tags, keyword)) is not None:
            kept[keyword] = int(value) if value.is_integer() else value
    if spacing := numbers(tags, "PixelSpacing"):
        kept["PixelSpacing"] = min(spacing)
    if age := re.fullmatch(r"(\d+)([DWMY])", str(tags.get("PatientAge", ""))):
        years = int(age[1]) // {"D": 365, "W": 52, "M": 12, "Y": 1}[age[2]]
        kept["PatientAge"] = min(years, _OLDEST_AGE)
    return kept


def imaging_terms(description: str, identifiers: frozenset[str] = frozenset()) -> str:
    """Keep only the words that name a view, a part of the body or a method.

    A description is typed freely, and no search could find every name or number in it.

    >>> imaging_terms("CINE_4ch"), imaging_terms("SAX stress, Dr Okafor 4/3/51")
    ('CINE_4ch', 'SAX stress')
    """
    words = _WORD.findall(description)
    known = [
        word
        for word in words
        if (word.casefold() in _IMAGING_TERMS or _SHORT_CODE.fullmatch(word.casefold()))
        and _spaced(word) not in identifiers
    ]
    return description.strip() if known and known == words else " ".join(known)


def warnings_of(header: Dataset) -> tuple[str, ...]:
    """Say where the header admits that the pictures themselves identify the patient."""
    shown = {"BurnedInAnnotation": "burnt-in text", "RecognizableVisualFeatures": "features"}
    return tuple(
        f"Its header says that the pictures show {what} that can identify the patient. Dugong "
        "does not remove that, so take care when you share pictures."
        for keyword, what in shown.items()
        if str(header.get(keyword, "")).strip().upper() == "YES"
    )


def _identifiers(tags: Dataset) -> frozenset[str]:
    """Return each whole id, and each word of anyone's name, as `_spaced` spells them."""
    people = ("PatientName", "OtherPatientNames", "ReferringPhysicianName", "OperatorsName")
    names = " ".join(str(tags.get(key) or "") for key in (*people, "PerformingPhysicianName"))
    words = [word for word in _WORD.findall(names) if len(word) > 2]
    ids = [str(tags.get(keyword) or "") for keyword in _IDS]
    return frozenset(_spaced(text) for text in (*words, *ids) if _WORD.search(text))


def _spaced(text: str) -> str:
    """Put a space around each word, so that `in` finds only whole words."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "
