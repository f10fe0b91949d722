"""Comparing a project's readers with each other, and with Dugong."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from dugong_core.data import Dataset, Question, runs
from dugong_core.data.expert import UNREVIEWED, UNSURE, Mark, Marks
from dugong_core.data.timed_marks import TimedMark
from dugong_core.evaluation import agreement_tables
from dugong_core.evaluation.agreement import Agreement, agreement
from dugong_core.evaluation.levels import Prediction
from dugong_core.evaluation.scoring import own_prediction
from dugong_core.exchange.exports.files import staging
from dugong_core.progress import Progress, silent
from dugong_core.project.evaluation import Evaluation
from dugong_core.project.labelling import Labelling
from dugong_core.project.stores import Stores

LABEL_COLUMNS = (
    *("recording", "reader", "label", "start_frame", "stop_frame", "start_s", "stop_s"),
    *("blind", "origin", "labelled_at"),
)


class ReaderAgreement:
    """This compares the readers of one question. With Dugong, call `Project.run` first."""

    def __init__(self, stores: Stores, labelling: Labelling, evaluation: Evaluation) -> None:
        self._stores, self._labelling, self._evaluation = stores, labelling, evaluation

    def key(self, with_dugong: bool) -> object:
        """Return a value that stays equal for as long as `measure` would give the same result."""
        stores = self._stores
        model = self._labelling.key if with_dugong else None
        return stores.expert.revision, stores.recordings, self._question, model

    def measure(self, *, with_dugong: bool = False, progress: Progress = silent) -> Agreement:
        readings = self._stores.expert.readings()
        dugong = self._dugong(progress) if with_dugong and readings else None
        progress("Comparing the readers", 0, 0)
        return agreement(self._question, self._stores.recordings, readings, dugong)

    def write(self, found: Agreement, out: Path) -> list[str]:
        """Write the figures and the labels that they rest on, and return the files' names."""
        texts = {
            "agreement.csv": agreement_tables.pairs_csv(found),
            "alpha.csv": agreement_tables.alpha_csv(found),
            "reader_labels.csv": self.labels_csv(),
        }
        with staging(out) as stage:
            for name, text in texts.items():
                (stage / name).write_text(text, encoding="utf-8", newline="")
        return list(texts)

    def labels_csv(self) -> str:
        """Tabulate every reader's own labels. One on a whole recording has no frames."""
        return agreement_tables.as_csv(LABEL_COLUMNS, self._label_rows())

    @property
    def _question(self) -> Question:
        own = self._stores.settings
        return Question(own.classes, name=own.name, ordered=own.ordered, whole=own.whole)

    def _label_rows(self) -> Iterator[list[object]]:
        stores = self._stores
        classes = dict(enumerate(stores.settings.classes)) | {UNSURE: "unsure"}
        for number, reader in stores.readers.by_id.items():
            for name, own in sorted(stores.expert.by(number).timed_marks().items()):
                whole = TimedMark(0, 0, own.somewhere, own.origin, own.blind, own.time)
                for mark in (mark for mark in (whole, *own.spans) if mark.label != UNREVIEWED):
                    seconds = stores.recording(name).seconds(mark[:2])
                    edges = [""] * 4 if mark is whole else [*mark[:2], *seconds]
                    time = datetime.fromtimestamp(mark.time, UTC).isoformat() if mark.time else ""
                    how = "yes" if mark.blind else "no", mark.origin, time
                    yield [name, reader, classes[mark.label], *edges, *how]

    def _dugong(self, progress: Progress) -> dict[str, Marks]:
        """Label the labelled recordings, each by a model that never saw its patient's labels."""
        labelling = self._labelling
        labelling.require_run()
        dataset = labelling.dataset()
        dev, test = dataset.dev().labelled(), dataset.test().labelled()
        found: dict[str, Marks] = {}
        has_sources = bool(dataset.votes.names)
        if dev.recordings and dev.layout.patient_count > 1:
            found |= _as_marks(dev, self._evaluation.left_out(progress).prediction)
        elif dev.recordings and has_sources:
            found |= _as_marks(dev, own_prediction(labelling.untaught(), dev))
        if test.recordings and (has_sources or dev.recordings):
            found |= _as_marks(test, own_prediction(labelling.model(), test))
        return found


def _as_marks(dataset: Dataset, prediction: Prediction) -> dict[str, Marks]:
    """Put the model's labels as a reader would, who may call a recording with no episode in it."""
    found = {}
    for at, recording in enumerate(dataset.recordings):
        frames = slice(*dataset.layout.offsets[at : at + 2])
        labels, somewhere = prediction.labels[frames], UNREVIEWED
        if prediction.recording_calls[at] and not labels.any():
            somewhere = 1 + int(prediction.probabilities[frames, 1:].sum(0).argmax())
        spans = tuple(Mark(*run) for run in np.column_stack(runs(labels)).tolist())
        found[recording.name] = Marks(spans, somewhere)
    return found
