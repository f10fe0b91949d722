"""A dataset as the parts of an export, labelled a few recordings at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dugong_core.data import Dataset, Votes
from dugong_core.data.marks import UNREVIEWED, UNSURE, Marks
from dugong_core.exchange.exports.part import EXPERT, GAP, RECORDING_LABEL, Part, groups
from dugong_core.exchange.exports.part import UNSURE as UNSURE_BASIS
from dugong_core.exchange.exports.writing import labelled_part
from dugong_core.labelling import label_dataset
from dugong_core.model import LabelModel
from dugong_core.progress import Progress


def dataset_parts(
    dataset: Dataset,
    model: LabelModel,
    codes: Mapping[str, str],
    source_codes: Mapping[str, str],
    progress: Progress,
) -> Iterator[Part]:
    """Yield the labelled parts. Given `codes`, they bear those names and follow their order."""
    recordings = dataset.recordings
    order = sorted(range(len(recordings)), key=lambda at: codes.get(recordings[at].name, ""))
    for group in groups([recordings[at].frames for at in order]):
        progress("Writing the labels", group.start, len(recordings))
        some = dataset.select(order[group.start : group.stop])
        own, votes, labels = list(some.recordings), some.votes, label_dataset(model, some)
        if codes:
            own = [replace(each, name=codes[each.name]) for each in own]
            votes = _renamed(votes, source_codes)
        yield _with_marks(labelled_part(own, dataset.question.classes, labels, votes), some.marks)


def _renamed(votes: Votes, names: Mapping[str, str]) -> Votes:
    on_spans = tuple(replace(source, name=names[source.name]) for source in votes.span_sources)
    on_frames = tuple(names[name] for name in votes.frame_names)
    return replace(votes, frame_names=on_frames, span_sources=on_spans)


def _with_marks(part: Part, marks: Sequence[Marks]) -> Part:
    """Say in `basis` where the user was unsure, or said that a finding is somewhere."""
    basis = part.basis.copy()
    for own, frames in zip(marks, part.layout.split(basis), strict=True):
        if own.somewhere != UNREVIEWED:
            frames[frames != EXPERT] = UNSURE_BASIS if own.somewhere == UNSURE else RECORDING_LABEL
        for mark in (mark for mark in own.spans if mark.label == UNSURE):
            frames[mark.start : mark.stop] = UNSURE_BASIS
    return replace(part, basis=np.where(part.basis == GAP, part.basis, basis))
