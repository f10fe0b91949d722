"""A project's end model: what it learns from, and whether it is up to date."""

import hashlib
import json
import math
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dugong_core.end_model import Example, Round, Settings
from dugong_core.end_model.answers import Answer
from dugong_core.end_model.examples import examples_digest, examples_of, training_set, usable
from dugong_core.end_model.settings import Loss
from dugong_core.errors import DugongError
from dugong_core.files import remove_abandoned, replacing, write_text
from dugong_core.progress import Progress, silent
from dugong_core.project.labelling import Labelling
from dugong_core.project.memo import Memo
from dugong_core.project.stores import Stores
from dugong_core.recordings import Problem, ReadOptions, Recording

if TYPE_CHECKING:
    from dugong_core.end_model import EndModel
    from dugong_core.end_model.prediction import Predicted


@dataclass(frozen=True)
class Trained:
    """This is what the project remembers of its model.

    Unlike the model's file, it names recordings.

    Attributes:
        id: A digest of the model's file. The record is saved under it, before the model.
        labels: A digest of the examples.
        recordings: Names of all that training or early stopping could use.
        identities: Those recordings' identities. A record of the first release has only names.
        threshold, grade_thresholds: The model's.
        kind: "quick" or "network".
        is_choosing: It is the quick model of a run whose network is under way, or was cut short.
        left_out, trial: As in the model's summary: its scores, and both kinds' losses.
        seconds: That the run had taken when it gave this model.
        answers_id: The `id` of an earlier file that gives the same answers, if there was one.
    """

    id: str
    labels: str
    recordings: tuple[str, ...]
    settings: Settings
    history: tuple[Round, ...]
    kept_round: int
    identities: tuple[str, ...] = ()
    threshold: float = 0.5
    grade_thresholds: tuple[float, ...] = ()
    kind: str = "network"
    is_choosing: bool = False
    left_out: Mapping[str, Any] = field(default_factory=dict)
    trial: Mapping[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    answers_id: str = ""


class Training:
    """This trains the project's end model on its dev patients, and keeps its predictions.

    Attributes:
        model_path: The latest model's file, once there is one. It lacks the ONNX graph, which
            a `ModelCopy` adds.
        curves: Of the run in progress, or the last one that this process made.
    """

    def __init__(self, stores: Stores, labelling: Labelling) -> None:
        self._stores = stores
        self._labelling = labelling
        self.model_path = stores.folder / stores.own_name("end_model") / "model.dugong"
        self._cache = stores.cache / stores.own_name("end_model")
        self._answers = self._cache / "predictions"
        self._checkpoints = stores.cache / "end_model" / "checkpoints"
        self._unfinished = stores.own_name("training")
        self._unfinished_labels = stores.own_name("training labels")
        self._trained: Memo[Trained | None] = Memo()
        self._model: Memo[EndModel] = Memo()
        self._digest: Memo[str] = Memo()
        self.curves: Sequence[Round] = ()

    @property
    def trained(self) -> Trained | None:
        """Return the record of the latest model, or None while there is none."""
        if not self.model_path.exists():
            return None
        file = self.model_path.stat()
        return self._trained.get((file.st_ino, file.st_mtime_ns, file.st_size), self._read_record)

    def model(self) -> "EndModel":
        """Return the latest model, which is loaded once."""
        from dugong_core.end_model import EndModel

        return self._model.get(self._required().id, lambda: EndModel.load(self.model_path))

    @property
    def is_stale(self) -> bool:
        """Say whether there is a model, and training now would be on other labels."""
        trained = self.trained
        return trained is not None and trained.labels != self._labels_digest(trained.settings.loss)

    @property
    def trained_on(self) -> frozenset[str]:
        """Name the recordings that the model has seen, whatever they were called at the time."""
        trained = self.trained
        if trained is None or not trained.identities:
            return frozenset(trained.recordings if trained else ())
        seen = set(trained.identities)
        return frozenset(each.name for each in self._stores.recordings if each.identity in seen)

    @property
    def unfinished(self) -> Settings | None:
        """Return the settings of a run that is under way or was cut short."""
        values = self._stores.drafts.get(self._unfinished)
        return None if values is None else Settings(**values)

    def would_resume(self, settings: Settings) -> bool:
        """Say whether `train` would go on with that run, on the same settings and labels."""
        if self._for_question(settings) != self.unfinished or not any(self._checkpoints.glob("*")):
            return False
        return self._stores.drafts.get(self._unfinished_labels) == self._labels_digest(
            settings.loss
        )

    def default_settings(self) -> Settings:
        """Return the usual settings, with one answer for each recording if the question is whole or
        the prior's episodes are endless.
        """
        prior = self._stores.prior
        lengths = prior.episode_seconds or prior.episode_frames or 0
        is_whole = self._stores.settings.whole or math.isinf(np.min(lengths))
        return self._for_question(Settings(loss="recordings" if is_whole else "frames"))

    def usable(self) -> list[Recording]:
        """Return the recordings of the kind that the model takes."""
        return usable(self._stores.recordings)

    def recordings(self) -> list[Recording]:
        """Return the recordings to train on."""
        return list(training_set(self._labelling.dataset()).recordings)

    def examples(self, loss: Loss = "frames") -> list[Example]:
        """Return what training would learn from, with the labels as they stand."""
        return examples_of(self._labelling.dataset(), self._labelling.labels(), loss)

    def train(self, settings: Settings | None = None, *, progress: Progress = silent) -> Trained:
        """Train on the votes that have been run. The last model stays until a new one is whole.

        The quick model becomes the project's as soon as it is ready, and stays after a cancel.
        It does not displace a network, which may well be better and took long to train.
        """
        progress("Loading the network's libraries", 0, 0)
        from dugong_core.end_model import train

        settings, started = (
            self._for_question(settings or self.default_settings()),
            time.monotonic(),
        )
        classes, examples = self._stores.settings.classes, self.examples(settings.loss)
        labels = examples_digest(classes, examples)
        names = tuple(example.recording.name for example in examples)
        identities = tuple(example.recording.identity for example in examples)
        run = Trained("", labels, names, settings, (), 0, identities)
        quick_id = ""

        def keep(model: "EndModel", **more: Any) -> Trained:
            return self._keep(model, replace(run, seconds=time.monotonic() - started, **more))

        def on_quick(model: "EndModel") -> None:
            nonlocal quick_id
            if self.trained is None or self.trained.kind == "quick":
                quick_id = keep(model, is_choosing=True).id

        def on_round(history: Sequence[Round]) -> None:
            self.curves = history
            if history:
                self._stores.drafts.put(self._unfinished, asdict(settings))
                self._stores.drafts.put(self._unfinished_labels, labels)

        self.curves = ()
        model = train(
            examples,
            classes,
            settings,
            self._stores.cache,
            progress=progress,
            on_round=on_round,
            on_quick=on_quick,
        )
        trained = keep(model, answers_id=quick_id if model.summary["model"] == "quick" else "")
        self._stores.drafts.discard(self._unfinished)
        return trained

    def _keep(self, model: "EndModel", run: Trained) -> Trained:
        """Make this the project's model, and drop the last one's record and answers."""
        from dugong_core.end_model.model_file import LONE, write_models

        with replacing(self.model_path) as partial:
            write_models(partial, {LONE: model}, with_onnx=False)
            trained = replace(
                run,
                id=_id_of(partial),
                history=model.history,
                kept_round=model.summary["kept_round"],
                threshold=model.threshold,
                grade_thresholds=model.grade_thresholds,
                kind=model.summary["model"],
                left_out=model.summary["left_out"],
                trial=model.summary.get("trial", {}),
            )
            record = self.model_path.with_name(f"{trained.id}.json")
            write_text(record, json.dumps(asdict(trained)))
        older = set(record.parent.glob("[0-9a-f]*.json")) - {record}
        answers = set(self._answers.glob("[0-9a-f]*"))
        for path in older | (answers - set(self._answers.glob(f"{_answers_id(trained)}-*"))):
            path.unlink(missing_ok=True)
        remove_abandoned(record.parent)
        return trained

    def _for_question(self, settings: Settings) -> Settings:
        return replace(settings, ordered=self._stores.settings.ordered)

    def predictions(self, recording: Recording) -> NDArray[np.float32] | None:
        """Return the model's (frames, classes) probabilities, if `predict` has worked them out.

        A frame with no answer has no finding.
        """
        answer = self.answer(recording)
        return answer.probabilities if answer else None

    def unlike_frames(self, recording: Recording) -> NDArray[np.bool_]:
        """Mark the frames that `predict` left, for being unlike the training data; (frames,)."""
        answer = self.answer(recording)
        return answer.unlike if answer else np.zeros(recording.frames, bool)

    def answer(self, recording: Recording) -> Answer | None:
        """Return all that the model says of a recording, if `predict` has worked it out."""
        trained = self.trained
        return Answer.load(self._prediction_path(trained, recording)) if trained else None

    def unanswered(self) -> list[Recording]:
        """Return the usable recordings for which `predict` has not yet run."""
        trained = self.trained
        if trained is None:
            return self.usable()
        saved = set(self._answers.glob("*.npz"))
        return [each for each in self.usable() if self._prediction_path(trained, each) not in saved]

    def predict(
        self, recordings: Sequence[Recording], progress: Progress = silent
    ) -> list[NDArray[np.float32]]:
        """Return each recording's (frames, classes) probabilities, which are then cached.

        A recording that the model cannot take is an error, once all the others have their answers.
        """
        trained = self._required()
        found = {each: own for each in recordings if (own := self.predictions(each)) is not None}
        if missing := [each for each in recordings if each not in found]:
            from dugong_core.end_model.prediction import predict_all

            faults = []
            results = predict_all(self.model(), missing, progress, self._stores.cache)
            for recording, result in zip(missing, results, strict=True):
                if isinstance(result, Problem):
                    faults.append(result.message)
                    continue
                result.save(self._prediction_path(trained, recording))
                found[recording] = result.probabilities
            if faults:
                others = f" It also left out {len(faults) - 1:,} more." if faults[1:] else ""
                raise DugongError(faults[0] + others)
        return [found[each] for each in recordings]

    def predict_new(
        self,
        paths: Sequence[Path],
        uploads: Sequence[tuple[str, IO[bytes]]],
        *,
        model: IO[bytes] | None = None,
        answer_unlike: bool = False,
        options: ReadOptions | None = None,
        scheduler: str | None = None,
        progress: Progress = silent,
    ) -> "Predicted":
        """Label files that do not join the project, with its model or an uploaded one.

        Args:
            answer_unlike: Answer also where a file is unlike the model's training data.
        """
        progress("Loading the model", 0, 0)
        from dugong_core.end_model.prediction import predict_files

        self._cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._cache) as scratch:
            folder = Path(scratch) / "uploads"
            for name, stream in uploads:
                _store(stream, folder / Path(name).name)
            own = self.model_path if model is None else _store(model, Path(scratch) / "model")
            return predict_files(
                own,
                [*paths, *([folder] if uploads else [])],
                self._cache / "new_files",
                answer_unlike=answer_unlike,
                options=options or ReadOptions(),
                scheduler=scheduler,
                progress=progress,
            )

    def _required(self) -> Trained:
        if (trained := self.trained) is None:
            raise DugongError("This project has no end model yet. Train one first.")
        return trained

    def _read_record(self) -> Trained | None:
        path = self.model_path.with_name(f"{_id_of(self.model_path)}.json")
        if not path.exists():
            return None
        values = json.loads(path.read_text(encoding="utf-8"))
        for listed in ("recordings", "identities", "grade_thresholds"):
            values[listed] = tuple(values.get(listed, ()))
        values["settings"] = Settings(**values["settings"])
        values["history"] = tuple(Round(**finished) for finished in values["history"])
        values.setdefault("seconds", sum(finished.seconds for finished in values["history"]))
        return Trained(**values)

    def _labels_digest(self, loss: Loss) -> str:
        classes = self._stores.settings.classes
        key = (self._labelling.key, classes, loss)
        return self._digest.get(key, lambda: examples_digest(classes, self.examples(loss)))

    def _prediction_path(self, trained: Trained, recording: Recording) -> Path:
        return self._answers / f"{_answers_id(trained)}-{recording.checksum[:32]}.npz"


def _answers_id(trained: Trained) -> str:
    return trained.answers_id or trained.id


def _id_of(model_path: Path) -> str:
    with model_path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _store(stream: IO[bytes], path: Path) -> Path:
    if path.exists():
        raise DugongError(f"Two of the files are named {path.name}. Rename one of them.")
    path.parent.mkdir(exist_ok=True)
    stream.seek(0)
    with path.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return path
