"""Watching recordings: edits that are done exactly once, what they taught, and queues."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, Labels
from dugong_core.data.expert import UNREVIEWED, Mark, Marks
from dugong_core.errors import DugongError
from dugong_core.evaluation.queue import (
    QUEUE_LENGTH,
    Queue,
    QueueEntry,
    build_queue,
    teaching_queue,
)
from dugong_core.label_model import Explanation
from dugong_core.learner import most_alike
from dugong_core.project.labelling import Labelling, LabelsKey
from dugong_core.project.stores import Stores
from dugong_core.recordings import Recording

RECEIPTS_KEPT = 10_000
LESSONS_KEPT = 4
MOMENTS_SHOWN = 3


class Lesson(NamedTuple):
    """A lesson says what some edits did to the frames that nobody has reviewed.

    Attributes:
        revision: of the expert labels that the learner has now taken in.
        frames, recordings: how many changed. `frames` is None with nothing to compare with.
        has_learned: whether the learner has a say in the labels.
    """

    revision: int
    frames: int | None
    recordings: int
    has_learned: bool


class Moment(NamedTuple):
    """A moment is a frame with its expert label."""

    recording: Recording
    frame: int
    label: int


class Review:
    def __init__(self, stores: Stores, labelling: Labelling) -> None:
        self._stores = stores
        self._labelling = labelling
        self._earlier: dict[int, tuple[LabelsKey, NDArray[np.int8]]] = {}
        self._changed: list[tuple[Recording, int, int]] = []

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

    def lesson(self, since: int | None = None) -> Lesson:
        """Wait for the learner, and count what has changed since an earlier lesson's revision."""
        taught = self._labelling.taught()
        key, dataset = taught.key, taught.dataset
        revision, has_learned = key.expert_revision, bool(taught.model.learner_.inputs)
        now = np.where(dataset.unreviewed, taught.labels().labels, np.int8(ABSTAIN))
        earlier = self._earlier
        kept = {since, *sorted(earlier)[-LESSONS_KEPT:]}
        self._earlier = {at: earlier[at] for at in earlier if at in kept} | {revision: (key, now)}
        if since not in earlier or earlier[since][0]._replace(expert_revision=revision) != key:
            return Lesson(revision, None, 0, has_learned)
        before = earlier[since][1]
        differs = (now != before) & (np.minimum(now, before) != ABSTAIN)
        changed = dataset.layout.longest_runs(differs)
        if since != revision:
            longest = changed[:QUEUE_LENGTH].tolist()
            self._changed = [(dataset.recordings[at], start, stop) for at, start, stop in longest]
        return Lesson(revision, int(differs.sum()), len(np.unique(changed[:, 0])), has_learned)

    def explain(self, name: str, frame: int) -> Explanation:
        """Say why a frame has the probability that it is shown with."""
        one, model = self._labelling.at_once(self._stores.index(name))
        features = one.features if model.learner_.inputs else None
        return model.explain(one.votes, frame, one.expert, features)

    def most_alike(self, name: str, frame: int) -> list[Moment]:
        """List the dev patients' labelled moments that look most like a frame to the learner."""
        inputs, index = self._labelling.latest().model.learner_.inputs, self._stores.index(name)
        if inputs is None:
            return []
        dataset = self._labelling.dataset()
        chosen = np.union1d(dataset.dev().labelled().places, [index])
        some = dataset.select(chosen)
        labels, layout = some.dev_expert.frames, some.layout
        here = int(layout.offsets[np.searchsorted(chosen, index)]) + frame
        found = most_alike(inputs, some.votes, some.features, labels, here, MOMENTS_SHOWN)
        return [
            Moment(some.recordings[owner], int(at - layout.offsets[owner]), int(labels[at]))
            for at, owner in zip(found, layout.recording_of(found), strict=True)
        ]

    def queue(self, name: Queue, *, at_once: bool = False) -> list[QueueEntry]:
        """List what to watch, in order. `at_once` ranks by the latest learner, with no wait."""
        if name == "changed":
            places = {each: index for index, each in enumerate(self._stores.recordings)}
            present = (each for each in self._changed if each[0] in places)
            return [QueueEntry(places[own], start, stop, start) for own, start, stop in present]
        taught = self._labelling.latest if at_once else self._labelling.taught
        if name == "teaching":
            latest = taught()
            episode = latest.model.learner_.judge.episode
            return teaching_queue(self._labelling.dataset(), latest.labels(), episode)

        def labels(clamp: bool = True) -> Labels:
            return taught().labels(clamp)

        return build_queue(name, self._labelling.dataset(), labels)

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
