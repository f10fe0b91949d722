"""What is kept of a DICOM header: a fixed list of tags that identify no one."""

import re
from typing import Any

from pydicom import Dataset

from dugong_core.recordings.formats.dicom_tags import number, numbers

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
