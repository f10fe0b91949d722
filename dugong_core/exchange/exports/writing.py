"""Writing labels to a folder, a few recordings at a time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa

from dugong_core.data import Dataset, Votes
from dugong_core.data.expert import DISPUTED, UNREVIEWED, UNSURE, Marks
from dugong_core.errors import DugongError
from dugong_core.exchange.exports import ExportOptions, tools
from dugong_core.exchange.exports.batch import (
    BATCH_FRAMES,
    Episode,
    ExportBasis,
    LabelledBatch,
    label_tables,
)
from dugong_core.exchange.exports.codes import Codes
from dugong_core.exchange.exports.files import CsvFile, ParquetFile, staging
from dugong_core.exchange.exports.patients import patient_table
from dugong_core.labelling import label_dataset
from dugong_core.model import LabelModel
from dugong_core.progress import Progress
from dugong_core.recordings import Recording
from dugong_core.recordings.finding import MANIFEST

_UNSETTLED = {UNSURE: ExportBasis.UNSURE, DISPUTED: ExportBasis.DISPUTED}
_TABLE_FILES: dict[str, type[CsvFile | ParquetFile]] = {"csv": CsvFile, "parquet": ParquetFile}


@contextmanager
def writing_predictions(out: Path) -> Iterator[Callable[[LabelledBatch], None]]:
    """Yield a call that writes an end model's answers. The tables appear if the block succeeds."""
    if (out / MANIFEST).exists():
        raise DugongError(
            f"{out} holds exported labels, which these would replace. Write to another folder."
        )
    with staging(out) as stage, _writing(stage, ExportOptions(), out) as write:
        yield write


def require_no_predictions(out: Path) -> None:
    """Refuse a folder with an end model's tables, which have the same names as an export's."""
    if (out / "frames.csv").is_file() and not (out / MANIFEST).exists():
        raise DugongError(
            f"{out} holds a frames.csv that is no export's, such as an end model's predictions, "
            "which these labels would replace. Write to another folder."
        )


def write_batches(
    folder: Path, batches: Iterable[LabelledBatch], options: ExportOptions, out: Path
) -> None:
    """Write every chosen format into `folder`, whose files will move to `out`, in one pass."""
    with _writing(folder, options, out) as write:
        for batch in batches:
            write(batch)


@contextmanager
def _writing(
    folder: Path, options: ExportOptions, out: Path
) -> Iterator[Callable[[LabelledBatch], None]]:
    tables: dict[str, CsvFile | ParquetFile] = {}
    kinds = [kind for kind in _TABLE_FILES if kind in options.formats]
    documents = _Documents(folder, options.formats, None if options.codes else out / "elan")
    recordings: list[pa.Table] = []
    with ExitStack() as stack:

        def write(name: str, rows: pa.Table) -> None:
            for kind in kinds:
                if (file := f"{name}.{kind}") not in tables:
                    tables[file] = _TABLE_FILES[kind](folder / file)
                    stack.enter_context(closing(tables[file]))
                tables[file].write(rows)

        def write_batch(batch: LabelledBatch) -> None:
            own = label_tables(batch, options.window_seconds) if kinds else {}
            for name, rows in own.items():
                write(name, rows)
            if own and batch.question:
                recordings.append(own["recordings"])
            documents.write(batch)

        stack.callback(documents.close)
        yield write_batch
        if recordings:
            write("patients", patient_table(pa.concat_tables(recordings)))


class _Documents:
    """This writes a WebVTT and an ELAN file for each recording, and Label Studio's tasks."""

    def __init__(self, folder: Path, formats: Sequence[str], link_from: Path | None) -> None:
        writers: dict[str, tuple[str, Callable[[Recording, list[Episode]], str]]] = {
            "webvtt": (".vtt", tools.webvtt),
            "elan": (".eaf", partial(tools.elan, link_from=link_from)),
        }
        self._folder = folder
        self._kinds = {kind: writer for kind, writer in writers.items() if kind in formats}
        self._tasks = folder / "label-studio.json" if "label-studio" in formats else None
        self._taken: set[str] = set()

    def write(self, batch: LabelledBatch) -> None:
        if not self._kinds and not self._tasks:
            return
        if self._tasks and not self._taken:
            interface = tools.label_studio_interface(batch.classes)
            _append(self._tasks.with_suffix(".xml"), interface)
        for recording, episodes in batch.by_recording():
            if self._tasks:
                task = json.dumps(tools.label_studio_task(recording, episodes), ensure_ascii=False)
                _append(self._tasks, f"{',' if self._taken else '['}\n{task}")
            stem = self._stem(recording)
            for kind, (suffix, write) in self._kinds.items():
                (self._folder / kind).mkdir(exist_ok=True)
                _append(self._folder / kind / f"{stem}{suffix}", write(recording, episodes))

    def close(self) -> None:
        if self._tasks and self._taken:
            _append(self._tasks, "\n]\n")

    def _stem(self, recording: Recording) -> str:
        """Return the recording's name as a file's, which players pair with the video, if it is
        free.
        """
        suffix = PurePosixPath(recording.name).suffix
        name = recording.name.removesuffix(suffix if suffix[1:].isalnum() else "")
        stem = (
            re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.', "_", name).encode()[-200:].decode(errors="ignore")
        )
        if stem.casefold() in self._taken or stem.startswith("."):
            stem = f"{stem.lstrip('.')}-{recording.id[:8]}"
        self._taken.add(stem.casefold())
        return stem


def _append(path: Path, text: str) -> None:
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.write(text)


def dataset_batches(
    dataset: Dataset,
    model: LabelModel,
    codes: Codes | None,
    progress: Progress,
) -> Iterator[LabelledBatch]:
    """Yield the labelled batches. Given `codes`, they bear those names and follow their order."""
    recordings, question = dataset.recordings, dataset.question
    coded = codes.recordings if codes else {}
    order = sorted(range(len(recordings)), key=lambda at: coded.get(recordings[at].name, ""))
    ordered = dataset.select(order)
    for chosen in ordered.layout.batches(BATCH_FRAMES):
        progress("Writing the labels", int(chosen[0]), len(recordings))
        some = ordered.select(chosen)
        own, votes, labels = list(some.recordings), some.votes, label_dataset(model, some)
        if codes:
            own = [replace(r, name=coded[r.name], patient=codes.patients[r.group]) for r in own]
            votes = _renamed(votes, codes.sources)
        batch = LabelledBatch.of(own, question.classes, labels, votes, question)
        yield _with_marks(batch, some.marks)


def _renamed(votes: Votes, names: Mapping[str, str]) -> Votes:
    on_spans = tuple(replace(source, name=names[source.name]) for source in votes.span_sources)
    on_frames = tuple(names[name] for name in votes.frame_names)
    return replace(votes, frame_names=on_frames, span_sources=on_spans)


def _with_marks(batch: LabelledBatch, marks: Sequence[Marks]) -> LabelledBatch:
    """Say in `basis` where readers were unsure or disagree, or said that a finding is somewhere."""
    basis = batch.basis.copy()
    for own, frames in zip(marks, batch.layout.split(basis), strict=True):
        if own.somewhere != UNREVIEWED:
            said = _UNSETTLED.get(own.somewhere, ExportBasis.RECORDING_LABEL)
            frames[frames != ExportBasis.EXPERT] = said
        for mark in (mark for mark in own.spans if mark.label in _UNSETTLED):
            frames[mark.start : mark.stop] = _UNSETTLED[mark.label]
    return replace(batch, basis=np.where(batch.basis == ExportBasis.GAP, batch.basis, basis))
