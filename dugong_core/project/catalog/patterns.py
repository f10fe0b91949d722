"""The project's patterns for finding patients in names, and what they make of its recordings."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from dugong_core.project.catalog.adding import AddReport
from dugong_core.project.descriptions import match_names
from dugong_core.project.recording_store import TOPIC, Contents, places_of
from dugong_core.project.stores import Stores
from dugong_core.recordings.name_patterns import NameFields, suggest_pattern
from dugong_core.recordings.patient_ids import plain_id
from dugong_core.wording import count, some_of


@dataclass(frozen=True)
class NamePreview:
    """A preview says what one pattern finds, by the file sets' names.

    Attributes:
        caution: Why the pattern may be a mistake, or "".
    """

    found: dict[str, NameFields]
    unmatched: list[str]
    patients: int
    caution: str


def preview(contents: Contents, pattern: str) -> NamePreview:
    found = match_names([pattern], places_of(contents.file_sets))
    names = list(dict.fromkeys(contents.owners.values()))
    found = {name: found[name] for name in names if name in found}
    unmatched = [name for name in names if name not in found]
    return NamePreview(found, unmatched, _patients_in(found), _caution(contents, found))


def suggestion(contents: Contents) -> str:
    """Propose a pattern for the recordings that have no patient, or "" if none comes to mind."""
    waiting = dict.fromkeys(contents.owners[r.name] for r in contents.recordings if not r.patient)
    return suggest_pattern(list(waiting))


def use_pattern(stores: Stores, pattern: str) -> None:
    """Add a pattern, in place of any that mostly matches the same names. "" removes them all."""
    store, contents = stores.recording_store, stores.recording_store.contents
    places = places_of(contents.file_sets)
    matched = match_names([pattern], places).keys() if pattern else None

    def still_serves(earlier: str) -> bool:
        own = match_names([earlier], places).keys()
        return matched is not None and 2 * len(own & matched) < len(own)

    patterns = [*filter(still_serves, contents.patterns), *([pattern] if pattern else [])]
    with stores.database.write(TOPIC, "expert") as db:
        store.put_choice(db, "patterns", patterns)


def drop_pattern(stores: Stores, pattern: str) -> None:
    store = stores.recording_store
    with stores.database.write(TOPIC, "expert") as db:
        kept = [each for each in store.choice(db, "patterns", []) if each != pattern]
        store.put_choice(db, "patterns", kept)


def report_names(contents: Contents, names: Collection[str], report: AddReport) -> None:
    """Say what the patterns made of these recordings."""
    described = contents.descriptions
    found = {name: described.named[name] for name in names if name in described.named}
    if found:
        patients = count(len({described.patients[name] for name in found}), "patient")
        report.attached.append(f"The names give {patients} for {count(len(found), 'recording')}.")
    if unmatched := [name for name in names if name not in found]:
        without = sum(not described.patients[name] for name in unmatched)
        report.notes.append(
            f"{count(len(unmatched), 'name')} did not match {' or '.join(contents.patterns)}: "
            f"{some_of(unmatched, 10)}."
            + " Each counts as a patient of its own, until a pattern or a table says whose it is."
            * bool(without)
        )
    spellings = defaultdict(set)
    for name, fields in described.named.items():
        spellings[described.patients[name]].add(fields.patient)
    if merged := [" = ".join(sorted(own)) for own in spellings.values() if len(own) > 1]:
        report.notes.append(f"These ids were taken as one patient's: {some_of(merged)}.")
    report.notes += filter(None, [_caution(contents, found)])


def report_regrouping(stores: Stores, tested: Collection[str], report: AddReport) -> None:
    """Say which recordings, of those that were `tested`, have joined a patient on the dev side."""
    present = stores.recording_store.contents.owners
    moved = sorted(set(tested).intersection(present) - stores.split.test_recordings)
    if moved := [name for name in moved if stores.recording(name).group in stores.split.sides]:
        report.notes.append(
            f"{count(len(moved), 'test recording')} now count as dev, since Dugong has learned "
            f"from the same patients' other recordings: {some_of(moved)}."
        )


def _patients_in(found: Mapping[str, NameFields]) -> int:
    return len({plain_id(each.patient) for each in found.values()})


def _caution(contents: Contents, found: Mapping[str, NameFields]) -> str:
    """Warn of a {patient} that takes in too much of the name, or too little."""
    patients = _patients_in(found)
    if len(found) < 4 or 1 < patients < len(found):
        return ""
    other = suggest_pattern(list(found))
    places = {name: path for name, path in places_of(contents.file_sets).items() if name in found}
    theirs = _patients_in(match_names([other], places)) if other else 0
    if not 1 < theirs < len(found):
        return ""
    what = "all recordings one patient" if patients == 1 else "every recording a patient of its own"
    return f"This pattern gives {what}, while {other} finds {count(theirs, 'patient')}."
