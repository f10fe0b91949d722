"""Watching recordings: what the edits have taught, why a frame has its label, and queues."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, Labels
from dugong_core.evaluation.queue import (
    QUEUE_LENGTH,
    TEACHING_LENGTH,
    Queue,
    QueueEntry,
    random_queue,
    ranked_queue,
    teaching_queue,
)
from dugong_core.label_model import Explanation
from dugong_core.learner import most_alike
from dugong_core.project.editing import Editing
from dugong_core.project.labelling import Labelling, LabelsKey
from dugong_core.project.readers import FIRST_READER
from dugong_core.project.stores import Stores
from dugong_core.recordings import Recording

LESSONS_KEPT = 4
MOMENTS_SHOWN = 3


class Lesson(NamedTuple):
    """A lesson says what some edits did to the frames that nobody has reviewed.

    Attributes:
        revision: of the expert labels that the learner has now taken in.
        frames: how many changed, or None with nothing to compare with.
        recordings: the indices of those that they are in.
        has_learned: whether the learner has a say in the labels.
    """

    revision: int
    frames: int | None
    recordings: list[int]
    has_learned: bool


class Moment(NamedTuple):
    """A moment is a frame with its expert label."""

    recording: Recording
    frame: int
    label: int


class Review(Editing):
    def __init__(self, stores: Stores, labelling: Labelling) -> None:
        super().__init__(stores)
        self._labelling = labelling
        self._earlier: dict[int, tuple[LabelsKey, NDArray[np.int8]]] = {}
        self._changed: list[tuple[Recording, int, int]] = []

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
            return Lesson(revision, None, [], has_learned)
        before = earlier[since][1]
        differs = (now != before) & (np.minimum(now, before) != ABSTAIN)
        changed = dataset.layout.longest_runs(differs)
        if since != revision:
            longest = changed[:QUEUE_LENGTH].tolist()
            self._changed = [(dataset.recordings[at], start, stop) for at, start, stop in longest]
        return Lesson(revision, int(differs.sum()), np.unique(changed[:, 0]).tolist(), has_learned)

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

    def queue(
        self,
        name: Queue,
        *,
        at_once: bool = False,
        reader: int = FIRST_READER,
        teaching_length: int = TEACHING_LENGTH,
    ) -> list[QueueEntry]:
        """List what to watch, in order. `at_once` ranks by the latest learner, with no wait.

        "all" and "random" rest on nothing but the recordings and the reader's own labels.
        """
        recordings = self._stores.recordings
        if name == "all":
            return [QueueEntry(at, 0, each.frames, 0) for at, each in enumerate(recordings)]
        if name == "random":
            own = self._stores.expert.by(reader).marks
            return random_queue(recordings, own, self._stores.settings.whole)
        if name == "changed":
            places = {each: index for index, each in enumerate(recordings)}
            present = (each for each in self._changed if each[0] in places)
            return [QueueEntry(places[own], start, stop, start) for own, start, stop in present]
        taught = self._labelling.latest if at_once else self._labelling.taught
        if name == "teaching":
            latest = taught()
            episode = latest.model.learner_.judge.episode
            return teaching_queue(
                self._labelling.dataset(), latest.labels(), episode, teaching_length
            )

        def labels(clamp: bool = True) -> Labels:
            return taught().labels(clamp)

        return ranked_queue(name, self._labelling.dataset(), labels)
