"""Watching recordings: edits that are done exactly once, queues, and results by recording."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from dugong_core.errors import DugongError
from dugong_core.evaluation import queue
from dugong_core.evaluation.queue import Stop, Stretches
from dugong_core.label_model import Explanation
from dugong_core.project.marks import UNREVIEWED, Mark, Marks
from dugong_core.project.prior_editor import PriorEditor
from dugong_core.recordings.recording import Recording

if TYPE_CHECKING:
    from dugong_core.project.project import Project

Queue = Literal["all", "uncertainty", "conflict", "disagreement", "random"]
QUEUE_LENGTH = 100
RECEIPTS_KEPT = 10_000


class Review:
    def __init__(self, project: "Project") -> None:
        self._project = project

    @cached_property
    def prior(self) -> PriorEditor:
        return PriorEditor(self._project)

    @contextmanager
    def once(self, receipt: str) -> Iterator[bool]:
        """Yield whether `receipt` is new. It is stored with what the block writes, or not at all.

        A browser that hears no answer cannot know whether its edit arrived, and sends it again.
        """
        with self._project.database.write() as db:
            stored = db.execute("INSERT OR IGNORE INTO receipts (receipt) VALUES (?)", (receipt,))
            db.execute("DELETE FROM receipts WHERE id <= ? - ?", (stored.lastrowid, RECEIPTS_KEPT))
            yield stored.rowcount == 1

    def label_span(
        self, name: str, start: int, stop: int, label: int, origin: str = "manual"
    ) -> None:
        """Label frames `[start, stop)`, unless that contradicts the whole recording's label."""
        mark, frames = Mark(start, stop, label, origin), self._project.recording(name).frames
        self._painted(self._project.expert.of(name), mark, frames)
        self._project.expert.label_span(name, *mark)

    def label_whole(self, name: str, label: int, origin: str = "manual") -> None:
        """`UNREVIEWED` takes back the label of the whole, or where there is none, all labels."""
        if label == UNREVIEWED:
            self._project.expert.edit({name: _without_whole})
        else:
            self._project.expert.label_recording(name, label, origin)

    def label_rest(self, name: str, start: int, stop: int, origin: str = "manual") -> None:
        """Call frames `[start, stop)` background, but for those that have a label."""
        frames = self._project.recording(name).frames

        def filled(marks: Marks) -> Marks:
            ends = [0, *(edge for mark in marks.spans for edge in mark[:2]), frames]
            for first, last in zip(ends[::2], ends[1::2], strict=True):
                if (first := max(first, start)) < (last := min(last, stop)):
                    marks = self._painted(marks, Mark(first, last, 0, origin), frames)
            return marks

        self._project.expert.edit({name: filled})

    def move_edge(self, name: str, edge: int, to: int, origin: str = "manual") -> None:
        """Move a boundary between expert labels. The frames that it passes take the label from
        behind it, or become unreviewed where there is none."""
        frames = self._project.recording(name).frames
        if not (0 <= edge <= frames and 0 <= to <= frames):
            raise DugongError(f"{name} has frames 0 to {frames - 1}. Keep the edge within them.")
        behind = edge - 1 if to > edge else edge

        def moved(marks: Marks) -> Marks:
            label = next((m.label for m in marks.spans if m.start <= behind < m.stop), UNREVIEWED)
            return self._painted(marks, Mark(min(edge, to), max(edge, to), label, origin), frames)

        if edge != to:
            self._project.expert.edit({name: moved})

    def explain(self, name: str, frame: int) -> Explanation:
        project, index = self._project, self._project.index(name)
        expert = project.expert.labels([project.recordings[index]])
        return project.model().explain(project.votes().select([index]), frame, expert)

    def queue(self, name: Queue) -> list[Stop]:
        """What to watch, in order. "all" lists every recording, and the others their best."""
        project, recordings = self._project, self._project.recordings
        if name == "all":
            return [Stop(index, 0, each.frames, 0) for index, each in enumerate(recordings)]
        stretches = Stretches.of(recordings)
        if name == "random":
            names = [each.name for each in recordings]
            return stretches.shuffled(names, self.unreviewed(), QUEUE_LENGTH)
        doubts: dict[str, Callable[[], NDArray]] = {
            "uncertainty": lambda: (
                queue.uncertainty(project.labels().probabilities) * self.unreviewed()
            ),
            "conflict": lambda: queue.dissent(project.votes()) * self.unreviewed(),
            "disagreement": self._disagreement,
        }
        return stretches.ranked(doubts[name](), QUEUE_LENGTH)

    def unreviewed(self) -> NDArray[np.bool_]:
        """The frames with no expert label. "Unsure" and "somewhere" count: they have been seen."""
        marks = self._project.expert.marks
        return np.concatenate(
            [_unreviewed(each, marks.get(each.name)) for each in self._project.recordings]
        )

    def _painted(self, marks: Marks, mark: Mark, frames: int) -> Marks:
        """Refuse a mark that leaves no frame for the finding that occurs somewhere."""
        painted = marks.painted(mark, frames)
        if painted.somewhere != marks.somewhere:
            finding = self._project.settings.classes[marks.somewhere]
            raise DugongError(
                f"Not labelled: that contradicts your “{finding} somewhere”, which stays. "
                "Label its frames first, or take it back with Shift+X."
            )
        return painted

    def _disagreement(self) -> NDArray[np.bool_]:
        """On dev patients only: mending the sources on test patients would spoil their score."""
        project, votes = self._project, self._project.votes()
        labels = project.labels(clamp=False).labels
        held_out = project.split.held_out
        dev = np.repeat([each.name not in held_out for each in project.recordings], votes.lengths)
        return queue.disagreement(votes.layout, labels, project.expert.labels()) & dev


def _unreviewed(recording: Recording, marks: Marks | None) -> NDArray[np.bool_]:
    waiting = np.full(recording.frames, not marks or marks.somewhere == UNREVIEWED)
    for mark in marks.spans if marks else ():
        waiting[mark.start : mark.stop] = False
    return waiting


def _without_whole(marks: Marks) -> Marks:
    return Marks(() if marks.somewhere == UNREVIEWED else marks.spans)
