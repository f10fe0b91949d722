"""One question's labels: each reader's own, with undo and redo, and those that they settle on."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from dugong_core.data import ExpertLabels, Layout
from dugong_core.data.expert import DISPUTED, UNREVIEWED, UNSURE, Mark, Marks, expert_labels, joined
from dugong_core.data.settling import Adjudication, settle
from dugong_core.data.timed_marks import Move, TimedMarks, moved
from dugong_core.errors import DugongError
from dugong_core.project import label_rows
from dugong_core.project.database import Database
from dugong_core.project.label_rows import (
    ANY_LABELS,
    PRESENT,
    Layer,
    Reach,
    RowChange,
    RowKey,
    row_of,
    topic_of,
)
from dugong_core.project.memo import Memo
from dugong_core.project.readers import FIRST_READER, Readers
from dugong_core.project.recording_store import RecordingStore
from dugong_core.project.settings import SettingsFile
from dugong_core.project.split import Split
from dugong_core.recordings.recording import Recording

Change = Callable[[Marks], Marks]


class Disagreement(NamedTuple):
    """The readers differ on frames `[start, stop)`, or on the recording as a `whole`."""

    recording: str
    start: int
    stop: int
    whole: bool


class Turned(NamedTuple):
    """Undo or redo changed the labels of this recording, in the question with this id."""

    question: int
    recording: str


@dataclass(frozen=True)
class _Parts:
    """These are the parts of a project that one question's stores work with."""

    database: Database
    settings: SettingsFile
    store: RecordingStore
    split: Split
    question: int


class ReaderStore:
    """The store saves each change to one reader's labels at once, as one step of their `undo`.

    Calls name a recording, but its labels are kept under its identity. While it is out of the
    project they are out of reach, of `undo` too, as are those of a removed question. A reader has
    one history for all questions.
    """

    def __init__(self, parts: _Parts, reader: int) -> None:
        self._parts, self.reader = parts, reader
        self._database, self._store, self.question = parts.database, parts.store, parts.question
        self._marks: Memo[Mapping[str, Marks]] = Memo()
        self._known: dict[object, Marks] = {}

    @property
    def revision(self) -> int:
        """Return a number that changes with this question's labels and with the split.

        It also tells whether the question is about whole recordings, which are settled differently.
        """
        writes = self._database.revision("expert", topic_of(self.question))
        return 2 * writes + self._parts.settings.read().whole

    @property
    def marks(self) -> Mapping[str, Marks]:
        """Return the marks of each of the project's recordings that has any, by name."""
        return self._marks.get(self.revision, self._read_marks)

    def timed_marks(self, layer: Layer = "expert_labels") -> Mapping[str, TimedMarks]:
        """Return the reader's own marks, each with its time."""
        return {name: TimedMarks.parse(text) for name, text in self._rows(layer).items()}

    def column_marks(self) -> Mapping[str, Marks]:
        """Return what each sensor table's column of labels said when it was last taken."""
        return {name: own.marks for name, own in self.timed_marks("column_labels").items()}

    def of(self, name: str) -> Marks:
        return self.marks.get(name, Marks())

    def labels(self, recordings: Sequence[Recording] | None = None) -> ExpertLabels:
        """Return the labels of `recordings` (all by default) end to end, test patients' too."""
        recordings = self._store.recordings if recordings is None else recordings
        layout, marks = Layout.of([each.frames for each in recordings]), self.marks
        return expert_labels([marks.get(each.name, Marks()) for each in recordings], layout)

    def label_span(
        self,
        name: str,
        start: int,
        stop: int,
        label: int,
        origin: str = "manual",
        blind: bool = False,
    ) -> None:
        """Give frames `[start, stop)` a class or `UNSURE`, or erase them with `UNREVIEWED`.

        A label of "a finding somewhere" goes if this leaves no frame for it. Review refuses that.
        """
        mark = mark_in(self._store.recording(name), start, stop, label, origin)
        frames = self._frames(name)
        self.edit({name: partial(Marks.painted, mark=mark, frames=frames)}, blind=blind)

    def label_recording(
        self, name: str, label: int, origin: str = "manual", blind: bool = False
    ) -> None:
        """Say that a recording is background throughout (0), or has a finding somewhere."""
        whole = partial(
            Marks.with_whole, label=int(label), frames=self._frames(name), origin=origin
        )
        self.edit({name: whole}, blind=blind)

    def edit(
        self,
        changes: Mapping[str, Change],
        *,
        columns: Mapping[str, Change] = {},
        undoable: bool = True,
        blind: bool = False,
    ) -> None:
        """Apply each function to the reader's marks of its recording, all in one step.

        Args:
            columns: Changes to `column_marks`, which are undone with the others.
            undoable: False starts these recordings' history afresh.
            blind: The model, the votes and the other readers were hidden.
        """
        classes, now = len(self._parts.settings.read().classes), int(time.time())
        layers: dict[Layer, Mapping[str, Change]] = {
            "expert_labels": changes,
            "column_labels": columns,
        }
        recordings = {name: self._store.recording(name) for name in {*changes, *columns}}
        with self._database.write() as db:
            found = []
            for layer, own in layers.items():
                for name, change in own.items():
                    key = RowKey(row_of(db, recordings[name]), self.question, self.reader, layer)
                    before = TimedMarks.parse(text := label_rows.load(db, key))
                    after = _checked(change(before.marks), classes, name)
                    if (revised := before.revised(after, blind, now)) != before:
                        found.append((recordings[name], RowChange(key, text, revised.text)))
            self._write(db, found)
            _record(db, [change for _, change in found], undoable)

    def adjudicate(
        self,
        name: str,
        label: int,
        span: tuple[int, int] | None = None,
        *,
        blind: bool = False,
    ) -> None:
        """Settle the frames of `span`, or the whole recording, as one step of this reader's undo.

        Every reader's own labels stay. The choice lapses where a reader later contradicts it.

        Args:
            label: A class, or `UNSURE`.
            blind: The model and the votes were hidden.
        """
        recording = self._store.recording(name)
        if label == UNREVIEWED:
            raise DugongError("Settle a disagreement with a class, or as unsure.")
        if span or label == 0:
            mark = mark_in(recording, *(span or (0, recording.frames)), label, "manual")
            chosen = Marks((mark._replace(blind=blind),))
        else:
            chosen = Marks((), int(label), blind=blind)
        _checked(chosen, len(self._parts.settings.read().classes), name)
        with self._database.write() as db:
            key = RowKey(row_of(db, recording), self.question, self.reader, "adjudications")
            rows = label_rows.load_all(db, key.recording)
            seen = {
                other.reader: TimedMarks.parse(text).marks
                for other, text in rows.items()
                if (other.question, other.layer) == (self.question, "expert_labels")
            }
            if not seen:
                raise DugongError(f"{name} has no labels, so there is nothing to settle.")
            before = rows.get(key, "")
            all_own = [*_adjudications(before), Adjudication(chosen, seen, time.time())]
            change = RowChange(key, before, _adjudications_text(all_own))
            self._write(db, [(recording, change)])
            label_rows.add_step(db, [change])

    @contextmanager
    def one_step(self) -> Iterator[int]:
        """Save all edits in the block or none, as one step of undo, whatever their questions.

        `marks` shows none of them until the block ends. Yields the step's number.
        """
        with self._database.write() as db, label_rows.one_step(db) as step:
            yield step

    def undo(self) -> list[str]:
        """Take back the last edit. Returns the names of the recordings that it touched."""
        return list(dict.fromkeys(each.recording for each in self.turn(redo=False)))

    def redo(self) -> list[str]:
        """Repeat the edit last taken back. Returns the names of the recordings that it touched."""
        return list(dict.fromkeys(each.recording for each in self.turn(redo=True)))

    def turn(self, *, redo: bool) -> list[Turned]:
        """Undo or redo one step, and say in which questions and recordings."""
        with self._database.write() as db:
            turned = label_rows.turn_step(db, self._reach, undone=redo)
            self._write(db, [(self._store.recording(name), change) for name, change in turned])
        return list(dict.fromkeys(Turned(change.key.question, name) for name, change in turned))

    def steps(self) -> tuple[int, int]:
        """Count how many edits can be undone, and how many redone."""
        with self._database.read() as db:
            return label_rows.count_steps(db, self._reach)

    def last_step(self) -> int | None:
        """Return the number of the step that `undo` would take back."""
        with self._database.read_own_writes() as db:
            return label_rows.next_step(db, self._reach, undone=False)

    @property
    def _reach(self) -> Reach:
        questions = self._parts.settings.questions()
        return Reach(self.reader, [at for at, each in questions.items() if not each.removed])

    def _read_marks(self) -> Mapping[str, Marks]:
        """Parse only the rows that have changed since last time."""
        rows, earlier = self._rows("expert_labels"), self._known
        self._known = {
            text: earlier.get(text) or TimedMarks.parse(text).marks for text in rows.values()
        }
        return {name: self._known[text] for name, text in rows.items()}

    def _rows(self, layer: Layer) -> dict[str, str]:
        query = f"SELECT name, marks FROM {layer} {PRESENT} AND (question, reader) = (?, ?)"
        with self._database.read() as db:
            return dict(db.execute(query, (self.question, self.reader)).fetchall())

    def _frames(self, name: str) -> int:
        return self._store.recording(name).frames

    def _write(self, db: sqlite3.Connection, found: Sequence[tuple[Recording, RowChange]]) -> None:
        if not found:
            return
        topics = {topic_of(change.key.question) for _, change in found}
        come_or_go = [each for each, change in found if not (change.before and change.after)]
        with (
            self._database.write(ANY_LABELS, *topics),
            self._parts.split.following(db, come_or_go) if come_or_go else nullcontext(),
        ):
            for _, change in found:
                label_rows.store(db, change.key, change.after)


class ExpertStore(ReaderStore):
    """Here `marks` are what the readers have settled on, and edits are the first reader's."""

    def __init__(
        self,
        database: Database,
        settings: SettingsFile,
        store: RecordingStore,
        split: Split,
    ) -> None:
        question = settings.question_id
        super().__init__(_Parts(database, settings, store, split, question), FIRST_READER)
        self.readers = Readers(database, store, question)
        self._by_reader: dict[int, ReaderStore] = {}

    def by(self, reader: str | int) -> ReaderStore:
        """Return one reader's own labels, by their name or number."""
        number = self.readers.id_of(reader)
        return self._by_reader.setdefault(number, ReaderStore(self._parts, number))

    def readings(self) -> dict[str, Mapping[str, Marks]]:
        """Return the marks of each reader who has any, by the reader's and recording's names."""
        readers = self.readers.by_id.items()
        return {name: marks for number, name in readers if (marks := self.by(number).marks)}

    def has_labels(self) -> bool:
        """Say whether any reader has labels in this question, on removed recordings too."""
        query = "SELECT 1 FROM expert_labels WHERE question = ? LIMIT 1"
        with self._database.read() as db:
            return bool(db.execute(query, (self.question,)).fetchone())

    def forget_erased_labels(self) -> None:
        """Drop all that could bring this question's old labels back, as its classes are moving."""
        with self._database.write(topic_of(self.question)) as db:
            for table in ("expert_history", "column_labels", "adjudications"):
                db.execute(f"DELETE FROM {table} WHERE question = ?", (self.question,))

    def adjudicated(self) -> set[str]:
        """Name the recordings in which an adjudicator has chosen a label."""
        query = f"SELECT name FROM adjudications {PRESENT} AND question = ?"
        with self._database.read() as db:
            return {name for (name,) in db.execute(query, (self.question,))}

    def disagreements(self) -> list[Disagreement]:
        """List the open disagreements, by recording and frame."""
        found = []
        for name, marks in sorted(self.marks.items()):
            if marks.somewhere == DISPUTED:
                found.append(Disagreement(name, 0, self._frames(name), whole=True))
            else:
                spans = joined(Mark(*mark[:3]) for mark in marks.spans if mark.label == DISPUTED)
                found += [Disagreement(name, *mark[:2], whole=False) for mark in spans]
        return found

    def carry(
        self, old_row: int, name: str, move: Move, *, undoable: bool
    ) -> list[tuple[int, int]]:
        """Put the labels of another `recordings.id` on a recording, beneath any that it has.

        This covers every question and reader, and keeps each label's time. Returns the
        spans as they were.
        """
        recording, spans = self._store.recording(name), []
        with self._database.write() as db:
            row, changes = row_of(db, recording), []
            for old_key, text in label_rows.load_all(db, old_row).items():
                before = label_rows.load(db, key := old_key._replace(recording=row))
                if key.layer == "adjudications":
                    carried = [_moved_adjudication(each, move) for each in _adjudications(text)]
                    new = [each for each in _adjudications(before) if each not in carried]
                    after = _adjudications_text([*carried, *new])
                else:
                    old = TimedMarks.parse(text)
                    if key.layer == "expert_labels":
                        spans += [mark[:2] for mark in old.marks.spans]
                    old = replace(old, spans=moved(old.spans, move))
                    after = TimedMarks.parse(before).over(old, recording.frames).text
                changes += [RowChange(key, before, after)] if after != before else []
            self._write(db, [(recording, change) for change in changes])
            _record(db, changes, undoable)
        return spans

    def _read_marks(self) -> Mapping[str, Marks]:
        """Settle each recording, unless its rows are as they were last time."""
        query = " UNION ALL ".join(
            f"SELECT name, frames, '{layer}', reader, marks FROM {layer} {PRESENT} AND question = ?"
            for layer in ("expert_labels", "adjudications")
        )
        rows: dict[tuple[str, int], list[tuple[Layer, int, str]]] = {}
        with self._database.read() as db:
            for name, frames, layer, reader, text in db.execute(query, (self.question,) * 2):
                rows.setdefault((name, frames), []).append((layer, reader, text))
        by_majority = self.readers.by_majority
        whole = self._parts.settings.read().whole
        earlier, self._known, found = self._known, {}, {}
        for (name, frames), own in rows.items():
            key = (frames, by_majority, whole, *sorted(own))
            marks = earlier.get(key) or _settled(sorted(own), frames, by_majority, whole)
            if marks:
                found[name] = self._known[key] = marks
        return found


def mark_in(recording: Recording, start: int, stop: int, label: int, origin: str) -> Mark:
    """Return a mark on frames `[start, stop)`, which the recording must have."""
    if not 0 <= start < stop <= recording.frames:
        raise DugongError(
            f"{recording.name} has frames 0 to {recording.frames - 1}, not {start} to {stop - 1}."
        )
    return Mark(int(start), int(stop), int(label), origin)


def _settled(
    rows: Sequence[tuple[Layer, int, str]], frames: int, by_majority: bool, whole: bool
) -> Marks:
    readings, adjudications = {}, []
    for layer, reader, text in rows:
        if layer == "adjudications":
            adjudications += _adjudications(text)
        else:
            readings[reader] = TimedMarks.parse(text).marks
    return settle(readings, adjudications, frames, by_majority=by_majority, whole=whole)


def _checked(marks: Marks, classes: int, name: str) -> Marks:
    labels = {marks.somewhere, *(mark.label for mark in marks.spans)}
    if unknown := labels - set(range(UNSURE, classes)):
        raise DugongError(f"{name}: this project has no class {min(unknown)}.")
    return marks


def _record(db: sqlite3.Connection, changes: Sequence[RowChange], undoable: bool) -> None:
    if not undoable:
        query = "DELETE FROM expert_history WHERE (recording, question, reader) = (?, ?, ?)"
        db.executemany(query, [change.key[:3] for change in changes])
    elif changes:
        label_rows.add_step(db, changes)


def _adjudications(text: str) -> list[Adjudication]:
    return [Adjudication.from_json(each) for each in json.loads(text or "[]")]


def _adjudications_text(adjudications: Sequence[Adjudication]) -> str:
    return json.dumps([each.to_json() for each in adjudications])


def _moved_adjudication(old: Adjudication, move: Move) -> Adjudication:
    def on_new_frames(marks: Marks) -> Marks:
        return replace(marks, spans=moved(marks.spans, move))

    seen = {reader: on_new_frames(marks) for reader, marks in old.seen.items()}
    return Adjudication(on_new_frames(old.chosen), seen, old.time)
