"""Watching recordings: edits that are done exactly once, queues, and results by recording."""

from collections.abc import Iterator
from contextlib import contextmanager

from dugong_core.data.expert import UNREVIEWED, Mark, Marks
from dugong_core.errors import DugongError
from dugong_core.evaluation.queue import Queue, QueueEntry, build_queue
from dugong_core.label_model import Explanation
from dugong_core.project.labelling import Labelling
from dugong_core.project.stores import Stores

RECEIPTS_KEPT = 10_000


class Review:
    def __init__(self, stores: Stores, labelling: Labelling) -> None:
        self._stores = stores
        self._labelling = labelling

    @contextmanager
    def once(self, receipt: str) -> Iterator[bool]:
        """Yield whether `receipt` is new. It is stored with what the block writes, or not at all.

        A browser that hears no answer cannot know whether its edit arrived, and sends it again.
        """
        with self._stores.database.write() as db:
            stored = db.execute("INSERT OR IGNORE INTO receipts (receipt) VALUES (?)", (receipt,))
            db.execute("DELETE FROM receipts WHERE id <= ? - ?", (stored.lastrowid, RECEIPTS_KEPT))
            yield stored.rowcount == 1

    def label_span(
        self, name: str, start: int, stop: int, label: int, origin: str = "manual"
    ) -> None:
        """Label frames `[start, stop)`, unless that contradicts the whole recording's label."""
        mark, frames = Mark(start, stop, label, origin), self._stores.recording(name).frames
        self._painted(self._stores.expert.of(name), mark, frames)
        self._stores.expert.label_span(name, *mark)

    def label_whole(self, name: str, label: int, origin: str = "manual") -> None:
        """Label a whole recording.

        `UNREVIEWED` takes that label back, or without one, all its labels.
        """
        if label == UNREVIEWED:
            self._stores.expert.edit({name: _without_whole})
        else:
            self._stores.expert.label_recording(name, label, origin)

    def label_rest(self, name: str, start: int, stop: int, origin: str = "manual") -> None:
        """Call frames `[start, stop)` background, but for those that have a label."""
        frames = self._stores.recording(name).frames

        def filled(marks: Marks) -> Marks:
            ends = [0, *(edge for mark in marks.spans for edge in mark[:2]), frames]
            for first, last in zip(ends[::2], ends[1::2], strict=True):
                if (first := max(first, start)) < (last := min(last, stop)):
                    marks = self._painted(marks, Mark(first, last, 0, origin), frames)
            return marks

        self._stores.expert.edit({name: filled})

    def move_edge(self, name: str, edge: int, to: int, origin: str = "manual") -> None:
        """Move a boundary between expert labels. The frames that it passes take the label from
        behind it, or become unreviewed where there is none."""
        frames = self._stores.recording(name).frames
        if not (0 <= edge <= frames and 0 <= to <= frames):
            raise DugongError(f"{name} has frames 0 to {frames - 1}. Keep the edge within them.")
        behind = edge - 1 if to > edge else edge

        def moved(marks: Marks) -> Marks:
            label = next((m.label for m in marks.spans if m.start <= behind < m.stop), UNREVIEWED)
            return self._painted(marks, Mark(min(edge, to), max(edge, to), label, origin), frames)

        if edge != to:
            self._stores.expert.edit({name: moved})

    def explain(self, name: str, frame: int) -> Explanation:
        """Say why a frame has its probability."""
        one = self._labelling.dataset().select([self._stores.index(name)])
        return self._labelling.model().explain(one.votes, frame, one.expert)

    def queue(self, name: Queue) -> list[QueueEntry]:
        """List what to watch, in order. See `evaluation.queue.build_queue`."""
        return build_queue(name, self._labelling.dataset(), self._labelling.labels)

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


def _without_whole(marks: Marks) -> Marks:
    return Marks(() if marks.somewhere == UNREVIEWED else marks.spans)
