"""A reader's edits on the Review screen: each is done exactly once, and is blind only if it was."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from dugong_core.data.expert import UNREVIEWED, Mark, Marks
from dugong_core.errors import DugongError
from dugong_core.project.expert import Change, mark_in
from dugong_core.project.label_rows import row_of
from dugong_core.project.readers import FIRST_READER
from dugong_core.project.stores import Stores
from dugong_core.recordings import Recording

RECEIPTS_KEPT = 10_000

Sight = Literal["own", "readers", "model"]
"""What a reader sees: their own labels; the other readers' too; or the model and votes as well."""


class Author(NamedTuple):
    """An edit's author is a reader, with what they saw as they made it."""

    reader: int = FIRST_READER
    sight: Sight = "model"


_FIRST = Author()


class Editing:
    """Each edit is one step of its author's undo."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores

    @contextmanager
    def once(self, receipt: str) -> Iterator[bool]:
        """Yield whether `receipt` is new. It is stored with what the block writes, or not at all.

        A browser that hears no answer cannot know whether its edit arrived, and sends it again.
        """
        with self._stores.database.write() as db:
            stored = db.execute("INSERT OR IGNORE INTO receipts (receipt) VALUES (?)", (receipt,))
            db.execute("DELETE FROM receipts WHERE id <= ? - ?", (stored.lastrowid, RECEIPTS_KEPT))
            yield stored.rowcount == 1

    def note_shown(
        self, reader: int, recordings: Iterable[Recording], sight: Sight = "model"
    ) -> None:
        """Record for good that a reader is being shown this much of the recordings' answers."""
        if sight == "own":
            return
        if new := [
            each for each in recordings if self._most_shown(reader, each) not in (sight, "model")
        ]:
            with self._stores.database.write() as db:
                db.executemany(
                    "INSERT INTO answers_shown VALUES (?, ?, ?) "
                    "ON CONFLICT DO UPDATE SET model = max(model, excluded.model)",
                    [(reader, row_of(db, each), sight == "model") for each in new],
                )

    def is_blind(self, reader: int, recording: Recording) -> bool:
        """Say whether a reader has never seen more than their own labels on a recording."""
        return self._most_seen(reader, recording) == "own"

    def label_span(
        self,
        name: str,
        start: int,
        stop: int,
        label: int,
        origin: str = "manual",
        by: Author = _FIRST,
    ) -> None:
        """Label frames `[start, stop)`, unless that contradicts the whole recording's label."""
        mark = mark_in(self._stores.recording(name), start, stop, label, origin)
        frames = self._frames(name)
        self._edit(name, lambda marks: self._painted(marks, mark, frames), by)

    def label_whole(
        self, name: str, label: int, origin: str = "manual", by: Author = _FIRST
    ) -> None:
        """Label a whole recording. A question about the whole recording has just one answer.

        `UNREVIEWED` takes that label back, or without one, all its labels.
        """

        def labelled(marks: Marks) -> Marks:
            kept = Marks() if self._stores.settings.whole else marks
            if label == UNREVIEWED:
                return Marks(() if kept.somewhere == UNREVIEWED else kept.spans)
            return kept.with_whole(label, self._frames(name), origin)

        self._edit(name, labelled, by)

    def label_rest(
        self, name: str, start: int, stop: int, origin: str = "manual", by: Author = _FIRST
    ) -> None:
        """Call frames `[start, stop)` background, but for those that have a label."""
        mark, frames = Mark(start, stop, 0, origin), self._frames(name)
        self._edit(name, lambda marks: self._filled(marks, mark, frames), by)

    def grade(
        self,
        name: str,
        start: int,
        stop: int,
        label: int,
        origin: str = "manual",
        by: Author = _FIRST,
    ) -> None:
        """Give a score to the unreviewed frames of `[start, stop)`, or with none left, to all."""
        mark = mark_in(self._stores.recording(name), start, stop, label, origin)
        frames = self._frames(name)

        def graded(marks: Marks) -> Marks:
            filled = self._filled(marks, mark, frames)
            return self._painted(marks, mark, frames) if filled == marks else filled

        self._edit(name, graded, by)

    def move_edge(
        self, name: str, edge: int, to: int, origin: str = "manual", by: Author = _FIRST
    ) -> None:
        """Move a boundary between a reader's labels. The frames that it passes take the label from
        behind it, or become unreviewed where there is none."""
        frames = self._frames(name)
        if not (0 <= edge <= frames and 0 <= to <= frames):
            raise DugongError(f"{name} has frames 0 to {frames - 1}. Keep the edge within them.")
        behind = edge - 1 if to > edge else edge

        def moved(marks: Marks) -> Marks:
            label = next((m.label for m in marks.spans if m.start <= behind < m.stop), UNREVIEWED)
            return self._painted(marks, Mark(min(edge, to), max(edge, to), label, origin), frames)

        if edge != to:
            self._edit(name, moved, by)

    def settle(
        self, name: str, label: int, span: tuple[int, int] | None, by: Author = _FIRST
    ) -> None:
        """Adjudicate some frames, or the whole recording. It is blind if the model went unseen."""
        blind = "model" not in (by.sight, self._most_seen(by.reader, self._stores.recording(name)))
        self._stores.expert.by(by.reader).adjudicate(name, label, span, blind=blind)

    def _edit(self, name: str, change: Change, by: Author) -> None:
        blind = by.sight == "own" and self.is_blind(by.reader, self._stores.recording(name))
        self._stores.expert.by(by.reader).edit({name: change}, blind=blind)

    def _most_shown(self, reader: int, recording: Recording) -> Sight:
        query = (
            "SELECT max(model) FROM answers_shown JOIN recordings ON id = recording "
            "WHERE reader = ? AND identity = ?"
        )
        with self._stores.database.read() as db:
            (model,) = db.execute(query, (reader, recording.identity)).fetchone()
        return "own" if model is None else "model" if model else "readers"

    def _most_seen(self, reader: int, recording: Recording) -> Sight:
        """Add the evidence of earlier labels, which may be from before showings were recorded."""
        marks = self._stores.expert.by(reader).of(recording.name)
        said: list[Mark | Marks] = [
            *marks.spans,
            *([marks] if marks.somewhere != UNREVIEWED else []),
        ]
        if any(not each.blind and each.origin != "import" for each in said):
            return "model"
        return self._most_shown(reader, recording)

    def _frames(self, name: str) -> int:
        return self._stores.recording(name).frames

    def _filled(self, marks: Marks, mark: Mark, frames: int) -> Marks:
        """Paint `mark` on just those of its frames that have no label."""
        ends = [0, *(edge for old in marks.spans for edge in old[:2]), frames]
        for first, last in zip(ends[::2], ends[1::2], strict=True):
            if (first := max(first, mark.start)) < (last := min(last, mark.stop)):
                marks = self._painted(marks, mark._replace(start=first, stop=last), frames)
        return marks

    def _painted(self, marks: Marks, mark: Mark, frames: int) -> Marks:
        """Refuse a mark that leaves no frame for the finding that occurs somewhere."""
        painted = marks.painted(mark, frames)
        if painted.somewhere != marks.somewhere:
            finding = self._stores.settings.classes[marks.somewhere]
            raise DugongError(
                f"Not labelled: that contradicts your “{finding} somewhere”, which stays. "
                "Label its frames first, or take it back with Shift+X."
            )
        return painted
