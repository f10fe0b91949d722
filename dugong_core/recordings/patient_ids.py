"""Patients' ids, which names, tags and tables each spell in their own way."""

import hmac
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial


def patient_code(patient_id: str, salt: bytes) -> str:
    """Return what stands for the patient's id in a file."""
    return hmac.digest(salt, patient_id.encode(), "sha256").hex()[:12]


def plain_id(patient: str) -> str:
    """Return an id without what spreadsheets and people vary: case, zeros and marks.

    >>> plain_id("007"), plain_id("7.0"), plain_id("P-007"), plain_id("1-02"), plain_id("10")
    ('7', '7', 'p 7', '1 2', '10')
    """
    text = re.sub(r"^(\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", patient).strip())
    parts = re.findall(r"\d+|[^\W\d_]+", text.casefold())
    return " ".join(part.lstrip("0") or "0" for part in parts) or patient


def meet(patients: Collection[str], ids: Collection[str], salt: bytes = b"") -> dict[str, str]:
    """Return, for each of `patients`, the one of `ids` that plainly means them.

    The same spelling comes first, then the code of an id in a file's tags. Other spellings meet
    only where neither side has a rival. So do P7 and 7, if one side has only bare numbers.

    >>> meet(["007", "8", "09", "9"], ["7.0", "08", "8", "9.0"])
    {'8': '8', '007': '7.0'}
    >>> meet(["1", "2"], ["P01", "P03"]), meet(["A1"], ["B1"])
    ({'1': 'P01'}, {})
    """
    known = set(ids)
    met = {patient: patient for patient in patients if patient in known}
    codes = _by(partial(patient_code, salt=salt), known) if salt else {}
    met |= {patient: codes[patient][0] for patient in patients if patient in codes}
    ours, theirs = _by(plain_id, set(patients)), _by(plain_id, known)
    if not met and ours.keys().isdisjoint(theirs):
        prefixes = [{key.rstrip("0123456789") for key in side} for side in (ours, theirs)]
        if {""} in prefixes and all(len(each) == 1 for each in prefixes):
            ours, theirs = _numbers(ours), _numbers(theirs)
    for key, (patient, *rivals) in ours.items():
        if not rivals and len(theirs.get(key, ())) == 1:
            met.setdefault(patient, theirs[key][0])
    return met


def one_spelling(ids: Iterable[str], listed: Iterable[Collection[str]]) -> dict[str, str]:
    """Give 07 and 7 one spelling, unless one of the `listed` sets holds both as two patients.

    >>> one_spelling(["07", "7", "08", "8"], [["08", "8"]])
    {'07': '07', '7': '07', '08': '08', '8': '8'}
    """
    apart = {key for some in listed for key, own in _by(plain_id, set(some)).items() if own[1:]}
    spellings = _by(plain_id, dict.fromkeys(ids)).items()
    return {each: each if key in apart else min(own) for key, own in spellings for each in own}


def _by(key: Callable[[str], str], ids: Iterable[str]) -> dict[str, list[str]]:
    grouped = defaultdict(list)
    for each in ids:
        grouped[key(each)].append(each)
    return dict(grouped)


def _numbers(by_key: Mapping[str, list[str]]) -> dict[str, list[str]]:
    return {key.rpartition(" ")[2]: own for key, own in by_key.items()}
