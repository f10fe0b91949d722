"""The people who label a project, and the recordings that each has been asked to read."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dugong_core.data.timed_marks import TimedMarks
from dugong_core.errors import DugongError
from dugong_core.exchange.imports.authors import name_key
from dugong_core.project.database import Database, Drafts
from dugong_core.project.label_rows import PRESENT
from dugong_core.project.recording_store import RecordingStore

FIRST_READER = 0
LONGEST_NAME = 100
MODEL_NAME = "Dugong"
_HIGHEST_ID = "highest reader id"


@dataclass(frozen=True)
class Assignment:
    """An assignment is some recordings for one reader to label in one question.

    Attributes:
        recordings: Their names, in the order of reading.
        done: Those in which the reader has left no frame unreviewed.
        is_random: They were drawn from all of the project's recordings, each as likely.
    """

    id: int
    reader: str
    recordings: tuple[str, ...]
    done: frozenset[str]
    is_random: bool
    is_blind: bool

    @property
    def origin(self) -> str:
        """Return the `Mark.origin` for labels that are made in it."""
        return "random" if self.is_random else "assigned"

    @property
    def waiting(self) -> tuple[str, ...]:
        return tuple(name for name in self.recordings if name not in self.done)


class Readers:
    """All questions have the same readers. Assignments are those of the given `question`.

    A reader is given by name, in any case, or by the number that stays when they are renamed.
    """

    def __init__(self, database: Database, store: RecordingStore, question: int) -> None:
        self._database, self._store, self._question = database, store, question

    @property
    def by_id(self) -> dict[int, str]:
        with self._database.read_own_writes() as db:
            return dict(db.execute("SELECT id, name FROM readers ORDER BY id").fetchall())

    @property
    def names(self) -> tuple[str, ...]:
        """Name the readers. The first is the author of all labels that name nobody."""
        return tuple(self.by_id.values())

    def find(self, name: str) -> int | None:
        wanted, known = name_key(name), self.by_id
        return next((number for number, own in known.items() if name_key(own) == wanted), None)

    def id_of(self, reader: str | int) -> int:
        known = self.by_id
        found = self.find(reader) if isinstance(reader, str) else reader
        if found is None or found not in known:
            raise DugongError(
                f"This project has no reader {reader!r}. Its readers are "
                f"{', '.join(known.values())}."
            )
        return found

    def add(self, name: str) -> int:
        """Return the number of the reader with this name, who is added if new."""
        with self._database.write() as db:
            if (number := self.find(name)) is None:
                number = self._highest_id() + 1
                db.execute("INSERT INTO readers VALUES (?, ?)", (number, checked_name(name)))
        return number

    def rename(self, reader: str | int, name: str) -> None:
        with self._database.write("expert") as db:
            number = self.id_of(reader)
            if self.find(name) not in (None, number):
                raise DugongError(f"There is a reader named {name} already. Choose another name.")
            db.execute("UPDATE readers SET name = ? WHERE id = ?", (checked_name(name), number))

    def remove(self, reader: str | int) -> None:
        """Remove a reader who has no labels, with their assignments."""
        with self._database.write("expert") as db:
            number = self.id_of(reader)
            labels = "SELECT reader FROM expert_labels UNION SELECT reader FROM adjudications"
            if number == FIRST_READER or number in {row[0] for row in db.execute(labels)}:
                raise DugongError("The first reader stays, and so does any reader who has labels.")
            for table in ("assignments", "expert_history", "answers_shown"):
                db.execute(f"DELETE FROM {table} WHERE reader = ?", (number,))
            Drafts(self._database).put(_HIGHEST_ID, self._highest_id())
            db.execute("DELETE FROM readers WHERE id = ?", (number,))

    @property
    def by_majority(self) -> bool:
        """Say whether more than half of a frame's readers settle it. Otherwise all must agree."""
        with self._database.read() as db:
            return bool(db.execute("SELECT by_majority FROM settling").fetchone()[0])

    def settle_by_majority(self, allowed: bool) -> None:
        with self._database.write("expert") as db:
            db.execute("UPDATE settling SET by_majority = ?", (allowed,))

    def assign(
        self, readers: Iterable[str | int], recordings: Iterable[str], *, blind: bool = True
    ) -> None:
        """Ask each of `readers` to label these recordings."""
        identities = dict.fromkeys(self._store.recording(name).identity for name in recordings)
        self._insert(readers, list(identities), is_random=False, is_blind=blind)

    def assign_at_random(
        self, readers: Sequence[str | int], count: int, *, blind: bool = True
    ) -> None:
        """Ask each of `readers` to label the same `count` recordings, which are drawn at random.

        They come in the order of the random queue, so a second draw adds to the first. It passes
        over those that all of `readers` have finished, or were given at random before.
        """
        from dugong_core.evaluation.queue import Stretches

        recordings, had = self._store.recordings, []
        for reader in readers:
            earlier = (each.recordings for each in self.assignments(reader) if each.is_random)
            finished = self._finished(self.id_of(reader), {each.name for each in recordings})
            had.append(finished.union(*earlier))
        if not recordings:
            raise DugongError("The project has no recordings to draw from. Add some first.")
        order = Stretches.of(recordings, whole=True).random_order(recordings)
        left = [
            recordings[at].identity
            for at in order
            if not (had and all(recordings[at].name in own for own in had))
        ]
        if not 0 < count <= len(left):
            raise DugongError(f"{len(left)} recordings are left to draw from, so not {count}.")
        self._insert(readers, left[:count], is_random=True, is_blind=blind)

    def withdraw(self, assignment: int) -> None:
        """Delete an assignment. The labels that were made in it stay."""
        with self._database.write() as db:
            db.execute("DELETE FROM assignments WHERE id = ?", (assignment,))

    def assignments(self, reader: str | int | None = None) -> list[Assignment]:
        """List one reader's assignments, or everyone's, the oldest first."""
        names, wanted = self.by_id, None if reader is None else self.id_of(reader)
        with self._database.read() as db:
            rows = db.execute(
                "SELECT * FROM assignments WHERE question = ? AND reader = coalesce(?, reader)",
                (self._question, wanted),
            ).fetchall()
        present = {each.identity: each.name for each in self._store.recordings} if rows else {}
        found = []
        for row in rows:
            own = tuple(present[each] for each in json.loads(row["identities"]) if each in present)
            done = self._finished(row["reader"], set(own))
            flags = bool(row["is_random"]), bool(row["is_blind"])
            found.append(Assignment(row["id"], names[row["reader"]], own, done, *flags))
        return found

    def _highest_id(self) -> int:
        """Count removed readers too, or a browser that was theirs would label as the next one."""
        removed: int = Drafts(self._database).get(_HIGHEST_ID, FIRST_READER)
        return max(removed, *self.by_id)

    def _finished(self, reader: int, names: set[str]) -> frozenset[str]:
        query = f"SELECT name, frames, marks FROM expert_labels {PRESENT}"
        with self._database.read() as db:
            rows = db.execute(f"{query} AND (question, reader) = (?, ?)", (self._question, reader))
            return frozenset(
                name
                for name, frames, text in rows
                if name in names and not TimedMarks.parse(text).marks.unreviewed(frames).any()
            )

    def _insert(
        self,
        readers: Iterable[str | int],
        identities: Sequence[str],
        is_random: bool,
        is_blind: bool,
    ) -> None:
        numbers = dict.fromkeys(self.id_of(reader) for reader in readers)
        if not (numbers and identities):
            raise DugongError("An assignment needs a reader and at least one recording.")
        rest = json.dumps(identities), is_random, is_blind, time.time()
        with self._database.write() as db:
            db.executemany(
                "INSERT INTO assignments VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                [(self._question, number, *rest) for number in numbers],
            )


def checked_name(name: str) -> str:
    """Return a reader's name with plain spaces, unless it cannot be one."""
    name = " ".join(name.split())
    if not 0 < len(name) <= LONGEST_NAME:
        raise DugongError(f"A reader's name needs from 1 to {LONGEST_NAME} characters.")
    if name.casefold() == MODEL_NAME.casefold():
        raise DugongError(f"{MODEL_NAME} stands for the model. Give the reader another name.")
    return name
