"""Time and episodes, added up for each of the random queue's stretches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import ABSTAIN, BASIS, Dataset, Labels, Layout
from dugong_core.evaluation.estimation import Floats
from dugong_core.evaluation.sample import Mask, RandomSample

Guesses = Iterable[tuple[NDArray[np.int64], Labels]]


class Tally(NamedTuple):
    """A tally adds up one set of labels for each stretch and class; all are (stretches, classes).

    Attributes:
        time: in seconds or words. For a question about whole recordings, each counts 1.
        episodes: those that begin in the stretch.
        present: whether, or how likely, its recording holds the class; in column 0, any finding.
    """

    time: Floats
    episodes: Floats
    present: Floats


@dataclass(frozen=True, eq=False)
class Tallies:
    """The tallies are of three sets of labels: the project's, the expert's, and the guesses.

    Attributes:
        labels: the project's labels, with the expert's in force.
        guesses: labels that saw none of their own patient's, as from `left_out_guesses`. They are
            read once, and only if there is something to correct.
    """

    dataset: Dataset
    labels: Labels
    guesses: Guesses

    @cached_property
    def sample(self) -> RandomSample:
        return RandomSample.of(self.dataset, self.labels.basis == BASIS.index("gap"))

    @cached_property
    def are_notes(self) -> bool:
        return all(recording.kind == "note" for recording in self.dataset.recordings)

    @cached_property
    def _frame_time(self) -> Floats:
        """Return what each frame counts for, which in a sensor's gap is nothing."""
        layout = self.dataset.layout
        if self.dataset.question.whole:
            return layout.per_frame(1 / layout.lengths)
        if self.are_notes:
            return np.ones(layout.frames)
        seconds = [np.diff(each.times, append=each.duration) for each in self.dataset.recordings]
        return np.concatenate(seconds) * (self.labels.basis != BASIS.index("gap"))

    @cached_property
    def expert_frames(self) -> NDArray[np.int8]:
        """Return the class that the expert gave each frame, or its recording as a whole."""
        expert, layout = self.dataset.expert, self.dataset.layout
        if self.dataset.question.whole:
            highest = layout.per_recording(expert.on_frames(layout), np.maximum)
            return layout.per_frame(np.maximum(highest, expert.recordings))
        return expert.on_frames(layout)

    @cached_property
    def found_by_expert(self) -> Mask:
        """Say which classes the expert saw in each recording, as `Tally.present` does."""
        layout, somewhere = self.dataset.layout, self.dataset.expert.recordings
        found = self._classes_in(layout, self.expert_frames)
        at = np.flatnonzero(somewhere > 0)
        found[at, 0] = found[at, somewhere[at]] = True
        return found

    @cached_property
    def as_labelled(self) -> Tally:
        """Tally the project's labels, as they are exported."""
        labels = self.labels.labels
        present = self._classes_in(self.dataset.layout, labels)
        present[:, 0] = self.labels.positive
        return self._tally(labels, present)

    @cached_property
    def by_expert(self) -> Tally:
        """Tally the expert's labels. The project's fill the frames that still await one."""
        stretches, known = self.sample.stretches, self.expert_frames
        is_open = np.repeat(~self.sample.is_complete, stretches.stop - stretches.start)
        labels = np.where(is_open & (known == ABSTAIN), self.labels.labels, known)
        present = self.found_by_expert | self._classes_in(self.dataset.layout, labels)
        # An episode at a stretch's first frame may have begun in the unchecked one before it.
        inner = stretches.first[stretches.start > 0]
        return self._tally(labels, present, no_onsets=inner[known[inner - 1] == ABSTAIN])

    @cached_property
    def guessed(self) -> Tally:
        """Tally the left-out guesses, as probabilities where those add up to the measure."""
        layout, classes = self.dataset.layout, len(self.dataset.question.classes)
        chances, labels = np.empty((layout.frames, classes)), np.empty(layout.frames, np.int8)
        anywhere = np.empty(len(layout.lengths))
        for places, own in self.guesses:
            frames = layout.frames_of(places)
            chances[frames], labels[frames] = own.probabilities, own.labels
            anywhere[places] = own.recording_probabilities
        present = np.column_stack([anywhere, layout.per_recording(chances.T[1:], np.maximum).T])
        time = np.add.reduceat(chances * self._frame_time[:, None], self.sample.stretches.first)
        return self._tally(labels, present)._replace(time=time)

    def _tally(
        self, labels: NDArray[np.int8], present: NDArray, no_onsets: Sequence[int] | NDArray = ()
    ) -> Tally:
        stretches, classes = self.sample.stretches, range(len(self.dataset.question.classes))
        begins = np.zeros(len(labels), bool)
        begins[self.dataset.layout.runs(labels).start] = True
        begins[np.asarray(no_onsets, np.int64)] = False

        def total(values: NDArray) -> Floats:
            own = [
                np.add.reduceat(values * (labels == c), stretches.first, dtype=float)
                for c in classes
            ]
            return np.column_stack(own)

        by_stretch = present[stretches.recording].astype(float)
        return Tally(total(self._frame_time), total(begins), by_stretch)

    def _classes_in(self, layout: Layout, labels: NDArray[np.int8]) -> Mask:
        findings = range(1, len(self.dataset.question.classes))
        marks = np.array([labels > 0, *(labels == label for label in findings)])
        return layout.per_recording(marks, np.logical_or).T
