"""A few recordings with their labels, which an export holds at one time, and their tables' rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dugong_core.data import BASIS, Labels, Layout, Question, Runs, Votes, coverage_mask, runs
from dugong_core.data.recording_classes import grade_values, recording_classes
from dugong_core.recordings import Recording

BATCH_FRAMES = 200_000


class ExportBasis(IntEnum):
    """These are the values of `basis`: `Labels.basis`, and what only the user's marks can show.

    The first two say why there is no answer: no samples, or data unlike what an end model learned
    from. An episode takes the highest of its frames', and so does a recording that has an answer.
    """

    GAP = 0
    UNLIKE = 1
    PRIOR = 2
    VOTES = 3
    LEARNER = 4
    MODEL = 5
    UNSURE = 6
    DISPUTED = 7
    RECORDING_LABEL = 8
    EXPERT = 9
    PARTLY_EXPERT = 10


class LabelTotals(NamedTuple):
    """The totals say how much is labelled, and how much of it as a finding.

    Attributes:
        unplaced: the positive recordings in which no frame is likely enough to be an episode.
    """

    recordings: int
    positive: int
    frames: int
    finding_frames: int
    episodes: int
    unplaced: int


class Episodes(NamedTuple):
    """The episodes are runs of one finding; `start` and `stop` count frames over all of a batch's
    recordings.
    """

    start: NDArray[np.int64]
    stop: NDArray[np.int64]
    label: NDArray[np.integer]
    probability: NDArray[np.float64]


class Episode(NamedTuple):
    """An episode is one run of one finding; `start` and `stop` count frames of its recording."""

    start: int
    stop: int
    label: str
    probability: float


@dataclass(frozen=True, eq=False)
class LabelledBatch:
    """A batch holds recordings laid end to end.

    Attributes:
        basis: what each frame's label rests on, as an `ExportBasis`; (frames,).
        question: None outside a project, where patients are unknown too.
    """

    recordings: Sequence[Recording]
    classes: Sequence[str]
    labelled: Labels
    basis: NDArray[np.integer]
    votes: Votes | None = None
    question: Question | None = None

    @classmethod
    def of(
        cls,
        recordings: Sequence[Recording],
        classes: Sequence[str],
        labels: Labels,
        votes: Votes | None,
        question: Question | None = None,
    ) -> "LabelledBatch":
        """Take the basis from the labels."""
        basis = np.array([ExportBasis[name.upper()] for name in BASIS], np.int8)[labels.basis]
        return cls(recordings, classes, labels, basis, votes, question)

    @property
    def totals(self) -> LabelTotals:
        """Count what the tables hold."""
        positive, found = self.labelled.positive, self.layout.per_recording(self.labels > 0)
        return LabelTotals(
            recordings=len(self.recordings),
            positive=int(positive.sum()),
            frames=len(self.labels),
            finding_frames=int(found.sum()),
            episodes=int(np.count_nonzero(self._runs.value)),
            unplaced=int(np.count_nonzero(positive & (found == 0))),
        )

    @property
    def labels(self) -> NDArray[np.int8]:
        return self.labelled.labels

    @property
    def probabilities(self) -> NDArray[np.float64]:
        return self.labelled.probabilities

    def basis_of(self, start: NDArray[np.int64], stop: NDArray[np.int64]) -> NDArray[np.integer]:
        """Return what each span rests on: the highest of its frames' bases."""
        bounds = np.column_stack([start, stop]).ravel()
        padded = np.append(self.basis, ExportBasis.GAP)
        least, most = (each.reduceat(padded, bounds)[::2] for each in (np.minimum, np.maximum))
        is_partly = (most == ExportBasis.EXPERT) & (least < most)
        return np.where(is_partly, ExportBasis.PARTLY_EXPERT, most)

    @cached_property
    def recording_bases(self) -> NDArray[np.integer]:
        """Return what each recording's label rests on; (recordings,).

        To see no finding in less than half of a recording is no answer, unless the user said so.
        """
        layout = self.layout
        highest = self.basis_of(layout.offsets[:-1], layout.offsets[1:])
        gaps, unlike = (
            layout.per_recording(self.basis == each)
            for each in (ExportBasis.GAP, ExportBasis.UNLIKE)
        )
        is_open = (2 * (gaps + unlike) > layout.lengths) & ~self.labelled.positive
        is_open &= highest <= ExportBasis.MODEL
        is_unlike = 2 * unlike > layout.lengths - gaps
        reason = np.where(is_unlike | (unlike > gaps), ExportBasis.UNLIKE, ExportBasis.GAP)
        return np.where(is_open, reason, highest)

    @cached_property
    def _runs(self) -> Runs:
        """Find the runs. Where no source votes, a guess stays apart from what the user marked."""
        whole, marked = self.layout.runs(self.labels), self.basis == ExportBasis.EXPERT
        if self.votes is None or not marked.any():
            return whole
        voted = np.logical_or.reduceat(coverage_mask(self.votes), whole.start)
        edges = runs(marked).start
        unvoted = ~voted[np.searchsorted(whole.start, edges, side="right") - 1]
        return runs(self.labels, np.concatenate([whole.start, edges[unvoted]]))

    @cached_property
    def layout(self) -> Layout:
        """Lay the recordings end to end."""
        return Layout.of([recording.frames for recording in self.recordings])

    @cached_property
    def finding(self) -> NDArray[np.float64]:
        """Return the probability of not being background, as it is written; (frames,)."""
        return rounded(self.probabilities[:, 1:].sum(1))

    @cached_property
    def times(self) -> NDArray[np.float64]:
        return np.concatenate([recording.times for recording in self.recordings])

    @cached_property
    def end_times(self) -> NDArray[np.float64]:
        """Return the time at which each frame ends; (frames,)."""
        ends = np.roll(self.times, -1)
        ends[self.layout.offsets[1:] - 1] = [recording.duration for recording in self.recordings]
        return ends

    @cached_property
    def episodes(self) -> Episodes:
        """Return the episodes, each with the mean probability of its class over its frames."""
        start, stop, label = self._runs
        totals = np.add.reduceat(self.probabilities, start, dtype=np.float64)
        mean = totals[np.arange(len(label)), label] / (stop - start)
        found = label > 0
        return Episodes(start[found], stop[found], label[found], rounded(mean[found]))

    def by_recording(self) -> Iterator[tuple[Recording, list[Episode]]]:
        """Yield every recording with its episodes."""
        bounds = np.searchsorted(self.episodes.start, self.layout.offsets)
        for at, recording in enumerate(self.recordings):
            rows = (column[bounds[at] : bounds[at + 1]].tolist() for column in self.episodes)
            first = int(self.layout.offsets[at])
            yield (
                recording,
                [
                    Episode(start - first, stop - first, self.classes[label], probability)
                    for start, stop, label, probability in zip(*rows, strict=True)
                ],
            )


def rounded(values: NDArray) -> NDArray[np.float64]:
    """Round to six decimals: a microsecond, or one chance in a million."""
    return values.astype(np.float64).round(6)


def label_tables(batch: LabelledBatch, window_seconds: float | None = None) -> dict[str, pa.Table]:
    """Return every table that this batch adds rows to, by name."""
    tables = {
        "frames": _frames(batch),
        "episodes": _episodes(batch),
        "recordings": _recordings(batch),
    }
    if batch.votes is not None:
        tables["votes"] = _votes(batch, batch.votes)
    if window_seconds is not None:
        tables["windows"] = _windows(batch, window_seconds)
    return tables


def _frames(batch: LabelledBatch) -> pa.Table:
    unanswered = batch.basis <= ExportBasis.UNLIKE
    columns = {
        "recording": _names(
            batch, np.repeat(np.arange(len(batch.layout.lengths)), batch.layout.lengths)
        ),
        "frame": np.arange(len(batch.labels))
        - np.repeat(batch.layout.offsets[:-1], batch.layout.lengths),
        "time_s": rounded(batch.times),
        "probability": pa.array(batch.finding, mask=unanswered),
        "label": batch.labels.astype(np.int16),
        "basis": _basis_text(batch.basis),
    }
    return pa.table(columns | _each_class(batch, batch.probabilities, unanswered))


def _episodes(batch: LabelledBatch) -> pa.Table:
    start, stop, label, probability = batch.episodes
    labelled = {"label": label.astype(np.int16), "probability": probability}
    basis = {"basis": _basis_text(batch.basis_of(start, stop))}
    return pa.table(_spans(batch, start, stop) | labelled | basis)


def _recordings(batch: LabelledBatch) -> pa.Table:
    """Tabulate the recordings. One without an answer has no probability.

    One that is mostly gap keeps the label of what was recorded, and an unlike one has none.
    """
    layout, question, basis = batch.layout, batch.question, batch.recording_bases
    unanswered = basis <= ExportBasis.UNLIKE
    first = layout.offsets[:-1]
    ordered = question.ordered if question else bool(batch.labelled.grade_thresholds)
    label = recording_classes(
        batch.labels, batch.probabilities, batch.labelled.positive, layout, ordered=ordered
    )
    columns = {
        "recording": _names(batch, np.arange(len(first))),
        "probability": pa.array(rounded(batch.labelled.recording_probabilities), mask=unanswered),
        "label": pa.array(label.astype(np.int16), mask=basis == ExportBasis.UNLIKE),
        "episodes": np.bincount(layout.recording_of(batch.episodes.start), minlength=len(first)),
        "share_of_frames": rounded(layout.per_recording(batch.labels > 0) / layout.lengths),
        "frames": layout.lengths,
        "duration_s": rounded(batch.end_times[layout.offsets[1:] - 1]),
        "basis": _basis_text(basis),
    }
    if question:
        columns["patient"] = pa.array([each.group for each in batch.recordings]).dictionary_encode()
    if ordered:
        columns["grade"] = pa.array(
            grade_values(batch.classes)[label], mask=basis == ExportBasis.UNLIKE
        )
    if question and question.whole:
        totals = np.add.reduceat(batch.probabilities, first, dtype=np.float64)
        columns |= _each_class(batch, totals / layout.lengths[:, None], unanswered)
    return pa.table(columns)


def _votes(batch: LabelledBatch, votes: Votes) -> pa.Table:
    """Tabulate the votes. Where any source gives numbers they follow, empty for a plain vote."""
    names = sorted(votes.names)
    spans = [votes.graded_spans(name) for name in names]
    each = [np.array(own[:3], np.int64) for own in spans]
    start, stop, vote = np.concatenate([np.zeros((3, 0), np.int64), *each], axis=1)
    source = np.repeat(np.arange(len(names)), [own.shape[1] for own in each])
    recording = batch.layout.recording_of(start)
    order = np.argsort(recording, kind="stable")
    columns = {
        "recording": _names(batch, recording[order]),
        "source": _text(names, source[order]),
        "start_frame": (start - batch.layout.offsets[recording])[order],
        "stop_frame": (stop - batch.layout.offsets[recording])[order],
        "vote": vote[order].astype(np.int16),
    }
    if votes.graded_names:
        graded = np.concatenate(
            [np.full((len(v), votes.classes), np.nan) if p is None else p for *_, v, p in spans]
        )[order]
        numbers = {"probability": rounded(graded[:, 1:].sum(1)), **_each_class(batch, graded)}
        columns |= {
            name: pa.array(np.asarray(own), from_pandas=True) for name, own in numbers.items()
        }
    return pa.table(columns)


def _windows(batch: LabelledBatch, seconds: float) -> pa.Table:
    """Tile each recording by time. A window takes the label of most of its frames."""
    begins = np.diff(np.floor(batch.times / seconds + 1e-9), prepend=-1) != 0
    begins[batch.layout.offsets[:-1]] = True
    start = np.flatnonzero(begins)
    sizes = np.diff(start, append=len(begins))
    counts = _class_counts(batch, start)
    mean = np.add.reduceat(batch.probabilities, start, dtype=np.float64) / sizes[:, None]
    columns = {
        "probability": rounded(mean[:, 1:].sum(1)),
        "max_probability": np.maximum.reduceat(batch.finding, start),
        "label": (counts + mean / 2).argmax(1).astype(np.int16),  # The probability breaks a tie.
        "share_of_frames": rounded(1 - counts[:, 0] / sizes),
    }
    return pa.table(_spans(batch, start, start + sizes) | columns | _each_class(batch, mean))


def _spans(batch: LabelledBatch, start: NDArray[np.int64], stop: NDArray[np.int64]) -> dict:
    recording = batch.layout.recording_of(start)
    return {
        "recording": _names(batch, recording),
        "start_frame": start - batch.layout.offsets[recording],
        "stop_frame": stop - batch.layout.offsets[recording],
        "start_s": rounded(batch.times[start]),
        "stop_s": rounded(batch.end_times[stop - 1]),
    }


def _class_counts(batch: LabelledBatch, start: NDArray[np.int64]) -> NDArray[np.int64]:
    """Count the labels from each start to the next: (starts, classes)."""
    masks = (batch.labels == label for label in range(len(batch.classes)))
    return np.column_stack([np.add.reduceat(mask, start, dtype=np.int64) for mask in masks])


def _each_class(
    batch: LabelledBatch, probabilities: NDArray, empty: NDArray[np.bool_] | None = None
) -> dict:
    named = enumerate(batch.classes if len(batch.classes) > 2 else ())
    return {f"p_{name}": pa.array(rounded(probabilities[:, at]), mask=empty) for at, name in named}


def _names(batch: LabelledBatch, places: NDArray) -> pa.DictionaryArray:
    return _text([recording.name for recording in batch.recordings], places)


def _basis_text(basis: NDArray) -> pa.DictionaryArray:
    return _text([each.name.lower().replace("_", " ") for each in ExportBasis], basis)


def _text(words: Sequence[str], places: NDArray) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(places.astype(np.int32), pa.array(words, pa.string()))
