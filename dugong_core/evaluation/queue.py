"""What to watch next: stretches of recordings, ranked by what a look at them would settle."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dugong_core.data import (
    ABSTAIN,
    BASIS,
    Dataset,
    ExpertLabels,
    Labels,
    Layout,
    Votes,
    runs,
    vote_counts,
)
from dugong_core.data.expert import Marks
from dugong_core.data.summaries import outvoted
from dugong_core.learner import most_instructive
from dugong_core.recordings.recording import Recording

STRETCH_SECONDS = 30
FEWEST_FRAMES = 100
MOST_DRAWN_TOGETHER = 20
Queue = Literal["teaching", "all", "uncertainty", "conflict", "disagreement", "changed", "random"]
QUEUE_LENGTH = 100
TEACHING_LENGTH = 10


class QueueEntry(NamedTuple):
    """A queue entry is frames `[start, stop)` of the recording at an index.

    `frame` is shown first.
    """

    recording: int
    start: int
    stop: int
    frame: int
    score: float = 0.0


@dataclass(frozen=True, eq=False)
class Stretches:
    """The stretches are equal parts of recordings, each to watch at one sitting.

    All are (stretches,).

    `first` counts frames over all recordings, and `start` and `stop` within one.
    """

    recording: NDArray[np.int64]
    start: NDArray[np.int64]
    stop: NDArray[np.int64]
    first: NDArray[np.int64]

    @classmethod
    def of(cls, recordings: Sequence[Recording], whole: bool = False) -> "Stretches":
        """Cut the recordings, unless the question is about each as a `whole`."""
        frames = np.array([each.frames for each in recordings])
        seconds = np.array([each.duration for each in recordings])
        parts = np.minimum(seconds // STRETCH_SECONDS, frames // FEWEST_FRAMES).astype(np.int64)
        parts = np.clip(parts, 1, 1 if whole else None)
        recording = np.repeat(np.arange(len(parts)), parts)
        layout = Layout.of(frames)
        pieces = layout.pieces(parts)
        first = pieces.offsets[:-1]
        start = first - layout.offsets[recording]
        return cls(recording, start, start + pieces.lengths, first)

    def ranked(self, doubt: NDArray, most: int) -> list[QueueEntry]:
        """List the stretches with the highest mean `doubt`, (frames,), each at its peak."""
        size = self.stop - self.start
        score = np.add.reduceat(doubt, self.first, dtype=float) / size
        return [
            self._stop(i, doubt[self.first[i] : self.first[i] + size[i]].argmax(), score[i])
            for i in np.argsort(-score, kind="stable")[:most]
            if score[i] > 0
        ]

    def random_order(self, recordings: Sequence[Recording]) -> NDArray[np.int64]:
        """Put the stretches in a fixed order that owes nothing to votes or labels.

        Any beginning of it is a sample in which every stretch had the same chance. A patient with
        few stretches is drawn with all of them, which shows whether that patient is affected.
        """
        owners = [recordings[at] for at in self.recording.tolist()]
        sizes = Counter(each.group for each in owners)
        lots = [
            f"0 {each.group}" if sizes[each.group] <= MOST_DRAWN_TOGETHER else f"{at} {each.name}"
            for each, at in zip(owners, self.start.tolist(), strict=True)
        ]
        return np.argsort([hashlib.sha256(lot.encode()).hexdigest() for lot in lots], kind="stable")

    def shuffled(
        self, recordings: Sequence[Recording], unreviewed: NDArray[np.bool_], most: int
    ) -> list[QueueEntry]:
        """Return the unfinished stretches, in their `random_order`."""
        order = self.random_order(recordings)
        unfinished = np.logical_or.reduceat(unreviewed, self.first)
        return [self._stop(i, 0, 0) for i in order[unfinished[order]][:most]]

    def _stop(self, i: int, within: int | np.integer, score: float) -> QueueEntry:
        place = self.recording[i], self.start[i], self.stop[i], self.start[i] + within
        recording, start, stop, frame = map(int, place)
        return QueueEntry(recording, start, stop, frame, float(score))


def random_queue(
    recordings: Sequence[Recording], marks: Mapping[str, Marks], whole: bool
) -> list[QueueEntry]:
    """List the first stretches in the random order that one reader's `marks` leave unfinished."""
    unreviewed = [marks.get(each.name, Marks()).unreviewed(each.frames) for each in recordings]
    stretches = Stretches.of(recordings, whole)
    return stretches.shuffled(recordings, np.concatenate(unreviewed), QUEUE_LENGTH)


def ranked_queue(name: Queue, dataset: Dataset, labels: Callable[..., Labels]) -> list[QueueEntry]:
    """List the stretches that are highest in "uncertainty", "conflict" or "disagreement".

    Args:
        labels: gives the dataset's labels, and takes `clamp`. Not every queue needs them.
    """
    doubt: NDArray
    if name == "uncertainty":
        doubt = uncertainty(labels().probabilities) * dataset.unreviewed
    elif name == "conflict":
        doubt = dissent(dataset.votes) * dataset.unreviewed
    else:  # Mending the sources on test patients would spoil their score.
        doubt = disagreement(dataset.layout, labels(clamp=False).labels, dataset.dev_expert)
    return Stretches.of(dataset.recordings, dataset.question.whole).ranked(doubt, QUEUE_LENGTH)


def teaching_queue(
    dataset: Dataset, labels: Labels, episode: float, length: int = TEACHING_LENGTH
) -> list[QueueEntry]:
    """List the dev stretches whose labels would teach the most. `episode` is in frames."""
    dev, places = dataset.dev(), np.flatnonzero(~dataset.is_test)
    layout, frames = dev.layout, dataset.layout.frames_of(places)
    offered = dev.unreviewed & (labels.basis[frames] != BASIS.index("gap"))
    taught = (dev.expert.frames != ABSTAIN) | layout.per_frame(dev.expert.recordings != ABSTAIN)
    chosen = most_instructive(
        dev.votes,
        dev.features,
        labels.probabilities[frames],
        offered,
        taught,
        min(episode, layout.lengths.max()),
        length,
    )
    recording = layout.recording_of(chosen[:, 0])
    spans = (chosen - layout.offsets[recording, None]).tolist()
    return [
        QueueEntry(index, start, stop, start)
        for index, (start, stop) in zip(places[recording].tolist(), spans, strict=True)
    ]


def against_labels(
    recording: Recording,
    index: int,
    labels: NDArray[np.int8],
    called: NDArray[np.int8],
    probabilities: NDArray[np.floating],
    compared: NDArray[np.bool_],
) -> list[tuple[float, QueueEntry]]:
    """List the runs of frames that a model has `called` otherwise than the labels, with weights.

    An entry's score is how sure the model is that the label is wrong, and its weight is that times
    its seconds. Only the `compared` frames count. The arrays have a row for each frame.
    """
    sureness = 1 - probabilities[np.arange(len(labels)), labels]
    start, stop, label = runs(np.where(compared & (called != labels), labels, ABSTAIN))
    seconds = np.diff(recording.times, append=recording.duration)
    weights = np.add.reduceat(seconds * sureness, start) * (label != ABSTAIN)
    found = []
    for at in np.argsort(-weights, kind="stable")[: min(QUEUE_LENGTH, np.count_nonzero(weights))]:
        first, last = int(start[at]), int(stop[at])
        own = sureness[first:last]
        entry = QueueEntry(index, first, last, first + int(own.argmax()), float(own.mean()))
        found.append((float(weights[at]), entry))
    return found


def uncertainty(probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each frame's chance, by the model's own account, of having the wrong label.

    >>> uncertainty(np.array([[1, 0], [0.25, 0.75]])).tolist()
    [0.0, 0.25]
    """
    return 1 - np.maximum.reduce(list(probabilities.T))


def dissent(votes: Votes) -> NDArray[np.float64]:
    """Return the share of the sources that is outvoted on each frame.

    "It occurs somewhere here" contradicts no frame once a frame source has found it there.

    >>> votes = Votes.from_matrix([[0], [1], [0], [0]])
    >>> dissent(votes.with_spans("window", [0, 2], [2, 4], [1, 1])).tolist()
    [0.0, 0.0, 0.5, 0.5]
    """
    kept = votes.without(source.name for source in votes.span_sources)
    found = np.zeros((votes.classes, votes.frames + 1), np.int32)
    np.cumsum(vote_counts(kept).T > 0, axis=1, out=found[:, 1:])
    unsettled = []
    for source in votes.span_sources:
        located = found[source.vote, source.stop] > found[source.vote, source.start]
        settled = located & (source.vote > 0) & (source.claim == "any")
        graded = None if source.graded is None else source.graded * ~settled[:, None]
        vote = np.where(settled, ABSTAIN, source.vote)
        unsettled.append(replace(source, vote=vote, graded=graded))
    return outvoted(replace(votes, span_sources=tuple(unsettled))) / max(len(votes.names), 1)


def disagreement(
    layout: Layout, labels: NDArray[np.int8], expert: ExpertLabels
) -> NDArray[np.bool_]:
    """Mark the frames that the model labels otherwise than the expert did.

    Where the expert saw a finding somewhere and the model nowhere, that is every frame.
    """
    known = expert.on_frames(layout)
    wanted = layout.per_frame(expert.recordings)
    found = layout.per_recording(labels == wanted, np.logical_or)
    missed = layout.per_frame((expert.recordings > 0) & ~found)
    return np.where(known == ABSTAIN, missed, labels != known)
