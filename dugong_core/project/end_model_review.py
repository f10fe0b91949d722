"""Checking the end model on the project's own recordings: its answers, and where it looks."""

import threading
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from dugong_core.data.labels import cut
from dugong_core.errors import DugongError
from dugong_core.evaluation.queue import QUEUE_LENGTH, QueueEntry, against_labels
from dugong_core.progress import Progress
from dugong_core.project.jobs import Job, Jobs
from dugong_core.project.labelling import Labelling
from dugong_core.project.stores import Stores
from dugong_core.project.training import Trained, Training
from dugong_core.recordings import Recording, gap_frames

if TYPE_CHECKING:
    from dugong_core.end_model.heat import Heat

HEATS_KEPT = 1024


class EndModelReview:
    """This runs the end model for the Review screen."""

    def __init__(
        self, stores: Stores, labelling: Labelling, training: Training, jobs: Jobs
    ) -> None:
        self._stores = stores
        self._labelling = labelling
        self._training = training
        self._jobs = jobs
        self._job_name = stores.own_name("predict_project")
        self._heats = lru_cache(HEATS_KEPT)(self._heat)
        self._one_at_a_time = threading.Lock()

    @property
    def job(self) -> Job | None:
        """Return the latest job that `answer_all` started."""
        return self._jobs.get(self._job_name)

    def answer_all(self) -> None:
        """Run the model in the background, on the recordings that it has not been run on."""
        if self._training.unanswered():
            self._jobs.start(self._job_name, self._answer_all)
        else:
            self._jobs.forget(self._job_name)

    def disagreements(self) -> list[QueueEntry]:
        """List where the answers so far differ from the labels, the longest and surest first.

        Test patients are left out, since mending labels or rules on them would spoil their score.
        """
        entries = sorted(self._disagreements(self._trained()), key=lambda each: -each[0])
        return [entry for _, entry in entries[:QUEUE_LENGTH]]

    def heat(self, recording: Recording, frame: int) -> "Heat | None":
        """Return where the model looks at a frame, or None where it gives no answer."""
        if not 0 <= frame < recording.frames:
            raise DugongError(f"{recording.name} has no frame {frame}.")
        trained, answer = self._trained(), self._training.answer(recording)
        if gap_frames(recording)[frame] or (answer and answer.unlike[frame]):
            return None
        known = tuple(answer.probabilities[frame].tolist()) if answer else None
        with self._one_at_a_time:
            return self._heats(trained.id, recording, frame, known)

    def _answer_all(self, progress: Progress) -> None:
        """Start again if the model is replaced meanwhile, as the quick one may be."""
        used = None
        while (trained := self._training.trained) != used:
            self._training.predict(self._training.unanswered(), progress)
            used = trained

    def _heat(
        self, model_id: str, recording: Recording, frame: int, known: tuple[float, ...] | None
    ) -> "Heat":
        """`model_id` only keeps the cached maps of two models apart."""
        from dugong_core.end_model.heat import heat_at

        return heat_at(self._training.model(), recording, frame, known)

    def _trained(self) -> Trained:
        if (trained := self._training.trained) is None:
            raise DugongError("There is no end model yet. Train one on the Train screen.")
        return trained

    def _disagreements(self, trained: Trained) -> Iterator[tuple[float, QueueEntry]]:
        dataset, labels = self._labelling.dataset(), self._labelling.latest().labels()
        dev, offsets = dataset.dev(), dataset.layout.offsets
        for recording, place in zip(dev.recordings, dev.places.tolist(), strict=True):
            if (answer := self._training.answer(recording)) is None:
                continue
            predicted, answered = answer.probabilities, ~(answer.unlike | gap_frames(recording))
            if predicted.shape[1] != len(dataset.question.classes):
                raise DugongError("The end model has other classes. Train it again.")
            own = slice(offsets[place], offsets[place + 1])
            called = cut(predicted, trained.threshold, trained.grade_thresholds)
            yield from against_labels(
                recording, place, labels.labels[own], called, predicted, answered
            )
