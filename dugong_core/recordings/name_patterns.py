"""Patterns such as patient_{patient}_{view}, which find patients and other fields in names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from dugong_core.cells import loose
from dugong_core.errors import DugongError
from dugong_core.recordings.finding import without_suffix

T = TypeVar("T")
PATIENT = "patient"
_EXAMPLE = "patient_{patient}_{view}"
_MOST_FIELDS = 8
_NAMES_SAMPLED = 2000
_PATIENT_WORD = re.compile(r"pat(ient)?(id)?|pt|p|sub(j|ject)?|s|participant|person|case|id|mrn")
_NO_ID = re.compile(r"cam(era)?|day|week|view|clip|video|run|trial|take|ses(sion)?|visit|site|\d+")
_DATE = re.compile(r"(19|20)\d\d([01]\d[0-3]\d)?")
_VIEW = re.compile(r"[lr]\d?|a?[2-5]ch?|p[ls]ax|left|right|front|side|ap|pa|lat(eral)?")


class NameFields(NamedTuple):
    """These are what a pattern found in one name."""

    patient: str
    others: dict[str, str]


class NamePattern:
    """A pattern matches a file's name, with as many of its folders as the pattern has slashes.

    A field takes as little as it can, so the last one gets the rest. `*` skips some text, and
    letter case and the file's suffix do not matter.

    >>> NamePattern("patient_{patient}_{view}").match("day1/Patient_15_L2_2.mp4")
    NameFields(patient='15', others={'view': 'L2_2'})
    """

    def __init__(self, text: str) -> None:
        self.text = text
        tidy = unicodedata.normalize("NFC", text).strip().replace("\\", "/").strip("/")
        pieces = re.split(r"(\{[^{}]*\}|\*+)", tidy)
        literals, fields = pieces[::2], pieces[1::2]
        self._fields = [field[1:-1].strip() for field in fields if field[0] == "{"]
        if fault := _fault(literals, fields):
            raise DugongError(f"The pattern {text!r} {fault}. Write it like {_EXAMPLE}")
        groups = ["([^/]+?)" if field[0] == "{" else "[^/]*?" for field in fields]
        joined = "".join(map(str.__add__, map(re.escape, literals), [*groups, ""]))
        self._regex = re.compile(joined, re.IGNORECASE)
        self._depth = tidy.count("/") + 1
        self._has_suffix = without_suffix(tidy) != tidy
        self._has_word = any(map(str.isalpha, "".join(literals)))

    def match(self, path: str) -> NameFields | None:
        """Match the end of a path. Where {patient} comes twice, the parts make one id."""
        name = unicodedata.normalize("NFC", path if self._has_suffix else without_suffix(path))
        found = self._regex.fullmatch("/".join(name.split("/")[-self._depth :]))
        if not found:
            return None
        pairs = list(zip(self._fields, map(str.strip, found.groups()), strict=True))
        parts = dict.fromkeys(value for field, value in pairs if loose(field) == PATIENT)
        others = {field: value for field, value in pairs if loose(field) != PATIENT and value}
        return NameFields("-".join(parts), others) if all(parts) else None

    def match_all(self, places: Mapping[str, Path]) -> dict[str, NameFields]:
        """Match recordings, given by name with their files. Those that do not match are left out.

        A pattern with a word in it, such as patient_{patient}, may also match a folder.
        """
        found, doubtful = {}, []
        for name, path in places.items():
            if fields := self.match(name):
                found[name] = fields
            elif fields := self.match(path.as_posix()) or self._match_folder(name, path):
                found[name] = fields
                doubtful.append(name)
        # A stray file among the patients' folders does not make their parent a patient.
        above = {places[name].parent.parent for name in found} if doubtful else set()
        for name in (name for name in doubtful if places[name].parent in above):
            if found[name].patient in places[name].parent.name and "/" not in name:
                del found[name]
        return found

    def _match_folder(self, name: str, path: Path) -> NameFields | None:
        folders = path.parents[: max(name.count("/"), 1)] if self._has_word else ()
        matches = filter(None, (self.match(folder.as_posix()) for folder in folders))
        return next((each for each in matches if any(map(str.isdigit, each.patient))), None)


def _fault(literals: Sequence[str], fields: Sequence[str]) -> str:
    names = [loose(field) for field in fields if field[0] == "{"]
    if set("{}") & set("".join(literals)):
        return "has a brace with no partner"
    if PATIENT not in names:
        return "does not say where the patient is, with {patient}"
    if "" in names:
        return "has a field with no name"
    if twice := [name for name in names if name != PATIENT and names.count(name) > 1]:
        return f"has two fields called {twice[0]!r}"
    if "" in literals[1:-1]:
        return "has two fields with nothing between them, so it cannot tell where the first ends"
    return f"has more than {_MOST_FIELDS} fields" if len(fields) > _MOST_FIELDS else ""


class _Slot(NamedTuple):
    """A slot is one place in most of the names: the marks before it, and its text in each."""

    before: str
    values: list[str]

    @property
    def varies(self) -> bool:
        return len({value.casefold() for value in self.values}) > 1


def suggest_pattern(names: Sequence[str]) -> str:
    """Propose a pattern for these recordings' names, or "" if no part looks like a patient.

    >>> suggest_pattern(["sub-01_ses-1.mp4", "sub-01_ses-2.mp4", "sub-02_ses-1.mp4"])
    'sub-{patient}_ses-{ses}'
    """
    slots = _slots([without_suffix(name) for name in names[:: len(names) // _NAMES_SAMPLED + 1]])
    words = ["", *("" if slot.varies else slot.values[0].casefold() for slot in slots)]
    varying = [at for at, slot in enumerate(slots) if slot.varies]
    announced = [at for at in varying if _PATIENT_WORD.fullmatch(words[at])]
    leading = [at for at in varying[:1] if _groups(slots, at) and not _NO_ID.fullmatch(words[at])]
    patient = next(iter(announced or leading), None)
    if patient is None:
        return ""
    pieces, taken = [], Counter([PATIENT])
    for at, slot in enumerate(slots):
        text = re.sub("[{}]", "*", slot.values[0])
        if slot.varies:
            is_patient = at == patient or slot.values == slots[patient].values
            field = PATIENT if is_patient else _field_name(slot, words[at], taken)
            text = f"{{{field}}}"
        pieces.append(slot.before + text)
    # Folders that all names share tell nothing, and later files may lie elsewhere.
    return re.sub(r"^[^{]*/", "", "".join(pieces))


def _slots(names: Sequence[str]) -> list[_Slot]:
    """Cut the names of the commonest depth at their marks, and between a word and its number."""
    depth = _commonest([name.count("/") for name in names], 0)
    levels = zip(*(name.split("/") for name in names if name.count("/") == depth), strict=True)
    slots: list[_Slot] = []
    for texts in levels:
        marks = _commonest([tuple(re.findall(r"[-_ .]+", text)) for text in texts], ())
        shape = re.compile("(.*?)" + "".join(f"{re.escape(mark)}(.*?)" for mark in marks))
        rows = [found.groups() for text in texts if (found := shape.fullmatch(text))]
        befores = ["/" if slots else "", *marks]
        for before, values in zip(befores, zip(*rows, strict=True), strict=True):
            slots += _words_and_numbers(_Slot(before, list(values)))
    return slots


def _words_and_numbers(slot: _Slot) -> list[_Slot]:
    """Split S01R02 into S, 01, R and 02, where nearly all names have the same letters there."""
    cut = [re.findall(r"\d+|\D+", value) for value in slot.values]
    shapes = [tuple(re.sub(r"\d+", "0", part.casefold()) for part in parts) for parts in cut]
    usual = _commonest(shapes, ())
    fitting = [parts for parts, shape in zip(cut, shapes, strict=True) if shape == usual]
    if not usual or len(fitting) < 0.8 * len(cut):
        return [slot]
    columns = enumerate(zip(*fitting, strict=True))
    return [_Slot("" if at else slot.before, list(values)) for at, values in columns]


def _commonest(values: Sequence[T], default: T) -> T:
    return Counter(values).most_common(1)[0][0] if values else default


def _groups(slots: Sequence[_Slot], at: int) -> bool:
    """Say whether a slot's values recur, and are ids or the names of several folders."""
    values = slots[at].values
    distinct = set(values)
    is_folder = any(slot.before == "/" for slot in slots[at + 1 :])
    if all(map(_DATE.fullmatch, distinct)):
        return False
    are_ids = all(any(map(str.isdigit, value)) for value in distinct)
    return len(distinct) < len(values) and (are_ids or (is_folder and len(distinct) > 3))


def _field_name(slot: _Slot, word_before: str, taken: Counter[str]) -> str:
    views = sum(bool(_VIEW.fullmatch(value.casefold())) for value in slot.values)
    name = "number" if all(map(str.isdigit, slot.values)) else "kind"
    if word_before.isalpha() and len(word_before) > 1:
        name = word_before
    elif views > len(slot.values) / 2:
        name = "view"
    taken[name] += 1
    return name if taken[name] == 1 else f"{name}{taken[name]}"
