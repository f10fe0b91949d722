"""Labelling a screenful at a time: which tiles a queue gives, and what accepting them means."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dugong_core.data import Labels, Layout, runs
from dugong_core.data.expert import UNREVIEWED, UNSURE, Marks
from dugong_core.data.recording_classes import recording_classes
from dugong_core.errors import DugongError
from dugong_core.evaluation.queue import Stretches
from dugong_core.labelling import label_dataset
from dugong_core.project.editing import Author, Editing
from dugong_core.project.labelling import Labelling
from dugong_core.project.stores import Stores
from dugong_core.recordings import Recording


class Tile(NamedTuple):
    """A tile is frames `[start, stop)` that get one answer.

    Attributes:
        origin: What its label records as the way that led to it.
        is_episode: Its answer holds for every frame. A clip's finding only occurs somewhere.
    """

    recording: Recording
    start: int
    stop: int
    origin: str
    is_episode: bool = False

    @property
    def is_whole(self) -> bool:
        return self.stop - self.start == self.recording.frames

    @property
    def seconds(self) -> float:
        begin, end = self.recording.seconds((self.start, self.stop))
        return end - begin


class Grid:
    """Only `episodes` and `proposal` look at the model, so the rest is open to a blind reader."""

    def __init__(self, stores: Stores, labelling: Labelling, editing: Editing) -> None:
        self._stores, self._labelling, self._editing = stores, labelling, editing

    def clips(self, entries: Iterable[Tile]) -> Iterator[Tile]:
        """Cut long recordings as the queues do, unless the question is about each as a whole."""
        whole = self._stores.settings.whole
        for entry in entries:
            if whole or entry.is_whole:
                cuts = Stretches.of([entry.recording], whole)
                for start, stop in zip(cuts.start.tolist(), cuts.stop.tolist(), strict=True):
                    yield entry._replace(start=start, stop=stop)
            else:
                yield entry

    def episodes(self, entries: Iterable[Tile], reader: int) -> Iterator[Tile]:
        """Yield the model's episodes in the entries, less what the reader has labelled.

        The model chose them, so they are no part of a random sample.
        """
        own = self._stores.expert.by(reader)
        for recording, first, last, origin, _ in entries:
            is_open = Marks(own.of(recording.name).spans).unreviewed(recording.frames)
            start, stop, label = runs(self._labels(recording).labels * is_open)
            kept = (label > 0) & (start < last) & (stop > first)
            for span in zip(start[kept].tolist(), stop[kept].tolist(), strict=True):
                yield Tile(recording, *span, "manual" if origin == "random" else origin, True)

    def own_answer(self, tile: Tile, reader: int) -> tuple[int, bool]:
        """Return what the reader has said of a tile, and whether that leaves nothing to answer."""
        marks = self._stores.expert.by(reader).of(tile.recording.name)
        said = [
            mark.label for mark in marks.spans if mark.start < tile.stop and mark.stop > tile.start
        ]
        is_open = Marks(marks.spans).unreviewed(tile.recording.frames)[tile.start : tile.stop].any()
        if marks.somewhere != UNREVIEWED and not tile.is_episode and (is_open or tile.is_whole):
            return marks.somewhere, True
        is_finished = not is_open or (self._stores.settings.whole and bool(said))
        highest = max(said, default=UNREVIEWED)
        return (highest if is_finished or highest > 0 else UNREVIEWED), is_finished

    def proposal(self, tile: Tile) -> int:
        """Return the model's answer, or `UNREVIEWED` while it has nothing to go on."""
        latest = self._labelling.latest()
        if not (latest.model.learner_.inputs or latest.dataset.votes.names):
            return UNREVIEWED
        labels, settings = self._labels(tile.recording), self._stores.settings
        frames = slice(tile.start, tile.stop)
        on_frames = labels.labels[frames]
        if tile.is_episode or (settings.ordered and not settings.whole):
            return int(np.bincount(on_frames).argmax())
        positive = labels.positive if tile.is_whole else np.array([on_frames.any()])
        layout, probabilities = Layout.of([len(on_frames)]), labels.probabilities[frames]
        (label,) = recording_classes(
            on_frames, probabilities, positive, layout, ordered=settings.ordered
        )
        return int(label)

    def accept(self, answers: Iterable[tuple[Tile, int]], by: Author, *, settles: bool) -> int:
        """Save every answer or none, as one step of the reader's undo, and return its number.

        Args:
            settles: The answers adjudicate disagreements, and are no labels of the reader's own.
        """
        earlier = [(tile, label, *self.own_answer(tile, by.reader)) for tile, label in answers]
        news = [
            (tile, label, said)
            for tile, label, said, is_finished in earlier
            if settles or not (is_finished and said == label)
        ]
        if not settles:
            self._refuse_second_findings([each[:2] for each in news], by.reader)
        with self._stores.expert.by(by.reader).one_step() as step:
            for tile, label, said in news:
                if settles:
                    span = None if tile.is_whole and not tile.is_episode else tile[1:3]
                    self._editing.settle(tile.recording.name, label, span, by)
                else:
                    self._label(tile, label, by, is_change=said not in (UNREVIEWED, label))
        return step

    def take_back(self, step: int | None, reader: int) -> None:
        """Undo an accepted page, provided that it is still the reader's last change."""
        store = self._stores.expert.by(reader)
        if step is None or store.last_step() != step:
            raise DugongError("That page is not your last change. Undo it in Review, with Z.")
        store.undo()

    def _label(self, tile: Tile, label: int, by: Author, *, is_change: bool) -> None:
        """Give a tile its answer. Labels that the reader has inside it stay, unless `is_change`."""
        settings, editing = self._stores.settings, self._editing
        name, span = tile.recording.name, (tile.start, tile.stop)
        is_of_frames = not settings.whole and (tile.is_episode or settings.ordered)
        is_claim = label > 0 or (tile.is_whole and (is_change or label == UNSURE))
        if settings.whole or (is_claim and not is_of_frames):
            if not tile.is_whole:
                self._make_room(tile, label, by)
            editing.label_whole(name, label, tile.origin, by)
        elif is_change:
            editing.label_span(name, *span, label, tile.origin, by)
        else:
            editing.grade(name, *span, label, tile.origin, by)

    def _refuse_second_findings(self, answers: Sequence[tuple[Tile, int]], reader: int) -> None:
        """Keep one stretch's "somewhere" from replacing that of another in its recording."""
        settings, own = self._stores.settings, self._stores.expert.by(reader)
        held: dict[str, int] = {}
        for tile, label in answers:
            if label <= 0 or tile.is_whole or tile.is_episode or settings.ordered:
                continue
            name = tile.recording.name
            first = held.setdefault(name, max(own.of(name).somewhere, 0) or label)
            if first != label:
                one, other = settings.classes[first], settings.classes[label]
                raise DugongError(
                    f"Nothing was saved: {name} can hold only one finding that has no frames, and "
                    f"would have “{one}” and “{other}”. Give its “{other}” tiles no answer, with "
                    "Backspace, and mark them in Review."
                )

    def _make_room(self, stretch: Tile, finding: int, by: Author) -> None:
        """Erase a stretch whose labels rule a finding out, so that the others' labels can stay."""
        recording, start, stop = stretch[:3]
        marks = self._stores.expert.by(by.reader).of(recording.name)
        if not np.isin(marks.on_frames(recording.frames)[start:stop], (UNREVIEWED, finding)).any():
            self._editing.label_span(recording.name, start, stop, UNREVIEWED, stretch.origin, by)

    def _labels(self, recording: Recording) -> Labels:
        one, model = self._labelling.at_once(self._stores.index(recording.name))
        return label_dataset(model, one)
