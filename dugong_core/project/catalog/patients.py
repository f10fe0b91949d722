"""Patient ids that may be placeholders, which only the user can tell from one real patient."""

from collections import defaultdict

from dugong_core.project.recording_store import TOPIC
from dugong_core.project.stores import Stores
from dugong_core.recordings.loading import patient_code
from dugong_core.recordings.recording import Recording

_PLACEHOLDERS = (
    *("anonymous", "anon", "anonymized", "anonymised", "deidentified", "removed", "unknown"),
    *("none", "n/a", "patient", "id", "test", "-", "xxx", "xxxx", "123456"),
    *("0" * zeros for zeros in range(2, 11)),
)


def doubtful_ids(stores: Stores) -> dict[str, list[str]]:
    """Return the recordings' names under each id that the user has yet to be asked about.

    Several files share such an id. It is also the only one, or a usual placeholder, or its files
    disagree about the patient's sex.
    """
    contents = stores.recording_store.contents
    shared: dict[str, list[Recording]] = defaultdict(list)
    for recording in contents.recordings:
        if recording.patient:
            shared[recording.patient].append(recording)
    words = {spelt for word in _PLACEHOLDERS for spelt in (word, word.upper(), word.title())}
    with stores.database.read() as db:
        salts = db.execute("SELECT salt FROM patient_salt").fetchall()
    words |= {patient_code(word, salt) for (salt,) in salts for word in (*words, "0")}
    answered = answers(stores)

    def is_doubtful(patient: str, recordings: list[Recording]) -> bool:
        if patient in answered or len({contents.owners[each.name] for each in recordings}) < 2:
            return False
        sexes = {dict(each.metadata).get("PatientSex") for each in recordings}
        return len(shared) == 1 or patient in words or sexes >= {"F", "M"}

    return {
        patient: [each.name for each in recordings]
        for patient, recordings in shared.items()
        if is_doubtful(patient, recordings)
    }


def answers(stores: Stores) -> dict[str, bool]:
    """Return whether each id that the user was asked about is one patient."""
    with stores.database.read() as db:
        return {row[0]: bool(row[1]) for row in db.execute("SELECT * FROM shared_patient_ids")}


def record_answer(stores: Stores, patient: str, is_one_patient: bool | None) -> None:
    """Record the user's answer, or forget it with None. If not one patient, the id is ignored."""
    with stores.database.write(TOPIC, "expert") as db:
        db.execute("DELETE FROM shared_patient_ids WHERE patient = ?", (patient,))
        if is_one_patient is not None:
            db.execute("INSERT INTO shared_patient_ids VALUES (?, ?)", (patient, is_one_patient))
