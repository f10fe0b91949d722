"""Running a saved model on many recordings, with no project."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dugong_core.data.labels import Labels
from dugong_core.end_model.answers import Answer
from dugong_core.end_model.model import EndModel
from dugong_core.end_model.model_file import LONE, read_models
from dugong_core.end_model.reading import SharedReading
from dugong_core.end_model.threads import in_threads
from dugong_core.errors import DugongError, explain
from dugong_core.exchange.exports.batch import ExportBasis, LabelledBatch
from dugong_core.exchange.exports.writing import writing_predictions
from dugong_core.features.store import FeatureStore
from dugong_core.progress import Progress, silent
from dugong_core.recordings import Problem, ReadOptions, Recording, gap_frames, load_recordings
from dugong_core.recordings.loading import is_prose
from dugong_core.workers import TaskFailure, run_tasks

STEP = "Running the model"
AT_ONCE = 64
NO_OPTIONS = ReadOptions()


Answers = Mapping[str, Answer]
"""By question, as `read_models` names them."""


@dataclass
class Totals:
    """The totals count one question's answers, whose tables are in `folder`.

    Attributes:
        unanswered_recordings: Those with no finding that are mostly unlike the training data.
        refusals: A sentence for each recording with any of the `unlike_frames`.
    """

    folder: Path
    classes: tuple[str, ...]
    recordings: int = 0
    frames: int = 0
    with_finding: int = 0
    unlike_frames: int = 0
    unanswered_recordings: int = 0
    refusals: list[str] = field(default_factory=list)

    def add(self, batch: LabelledBatch, answer: Answer) -> None:
        self.recordings += 1
        self.frames += len(answer.unlike)
        self.with_finding += int(batch.labelled.positive.sum())
        self.unlike_frames += int(answer.unlike.sum())
        self.unanswered_recordings += int((batch.recording_bases == ExportBasis.UNLIKE).sum())
        if answer.unlike.any():
            self.refusals.append(answer.refusal(batch.recordings[0].name))


@dataclass(frozen=True)
class Predicted:
    """This holds what `predict_files` wrote, and the files that it left out.

    Attributes:
        questions: By the name of each one's folder. A file with a lone model names none: "".
    """

    questions: Mapping[str, Totals]
    problems: tuple[Problem, ...]
    notes: tuple[str, ...]


def predict_files(
    model_path: Path,
    paths: Iterable[Path],
    out: Path,
    *,
    question: str | None = None,
    answer_unlike: bool = False,
    options: ReadOptions = NO_OPTIONS,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Predicted:
    """Write frames.csv, episodes.csv and recordings.csv, for several questions in a folder each.

    A file that cannot be used is reported and the rest go on. If none can, nothing is written.

    Args:
        question: Answer only this one of the file's questions.
        answer_unlike: Answer also where a recording is unlike the training data.
    """
    models = read_models(model_path, EndModel.from_described, question=question)
    recordings, problems, notes = _load_for(models, paths, options, progress, scheduler)
    totals = {name: Totals(out / name, model.classes) for name, model in models.items()}
    if scheduler:
        task = partial(_answer_with, model_path.read_bytes(), question, answer_unlike)
        results = _on_cluster(task, recordings, progress, scheduler)
    else:
        results = _on_threads(partial(_answer_each, models, answer_unlike), recordings, progress)

    with ExitStack() as stack:
        writers = {
            name: stack.enter_context(writing_predictions(own.folder))
            for name, own in totals.items()
        }
        for recording, result in zip(recordings, results, strict=True):
            if isinstance(result, Problem):
                problems.append(result)
                continue
            for name, answer in result.items():
                writers[name](batch := _batch(recording, models[name], answer))
                totals[name].add(batch, answer)
        if not any(own.recordings for own in totals.values()):
            reasons = (f"{each.path.name}: {each.message}" for each in problems)
            reason = next(reasons, "No recordings were found there.")
            raise DugongError(f"Nothing could be labelled. {reason}")
    return Predicted(totals, tuple(problems), notes)


def _batch(recording: Recording, model: EndModel, answer: Answer) -> LabelledBatch:
    reasons = [answer.unlike, gap_frames(recording)]
    basis = np.select(reasons, [ExportBasis.UNLIKE, ExportBasis.GAP], ExportBasis.MODEL)
    basis, whole = basis.astype(np.int8), np.array([answer.recording_probability])
    frames: NDArray = answer.probabilities
    labels = Labels(frames, basis, whole, model.threshold, model.grade_thresholds)
    return LabelledBatch([recording], model.classes, labels, basis)


def _load_for(
    models: Mapping[str, EndModel],
    paths: Iterable[Path],
    options: ReadOptions,
    progress: Progress,
    scheduler: str | None,
) -> tuple[list[Recording], list[Problem], tuple[str, ...]]:
    """Load new recordings as the models need them, in whatever the user has not specified.

    The models of one project take the same kind of recording, so the first speaks for all.
    """
    first = next(iter(models.values()))
    encoder, told = first.network.encoder, options.text_as is not None
    if encoder.kind == "sensor" and options.frame_seconds is None:
        options = replace(options, frame_seconds=round(1 / encoder.rate, 4))
    if encoder.kind != "video" and not told:
        options = replace(options, text_as=encoder.kind)
    loaded = load_recordings(paths, options=options, progress=progress, scheduler=scheduler)
    recordings, problems = [], list(loaded.problems)
    for each in loaded.recordings:
        if each.kind == encoder.kind == "note" and not (told or is_prose(each.paths[0])):
            problems.append(Problem(each.paths[0], "It is a table, and this model is for notes."))
        else:
            recordings.append(each)
    notes = loaded.notes
    reader = first.usual.reader
    if reader and any(reader.columns_in(each) == reader.headings for each in recordings):
        pairs = map("{} as {}".format, reader.headings, reader.channels)
        notes += (f"As in the files that the model learned from, took {', '.join(pairs)}.",)
    return recordings, problems, notes


def predict_all(
    model: EndModel,
    recordings: Sequence[Recording],
    progress: Progress = silent,
    cache: Path | None = None,
) -> Iterator[Answer | Problem]:
    """Yield each recording's answer, or what prevented it, in order.

    Args:
        cache: A project's, whose features then need not be measured again.
    """
    task = partial(_answer_each, {LONE: model}, False, store=FeatureStore(cache) if cache else None)
    for result in _on_threads(task, recordings, progress):
        yield result if isinstance(result, Problem) else result[LONE]


def _answer_each(
    models: Mapping[str, EndModel],
    answer_unlike: bool,
    recording: Recording,
    tick: Callable[[], None] = lambda: None,
    store: FeatureStore | None = None,
) -> Answers:
    """Run every question's model on one reading of the recording."""
    is_checked = not answer_unlike and any(model.is_checked for model in models.values())
    reading = SharedReading(recording, measuring=is_checked, store=store, tick=tick)
    # Networks go first, since their pass over a video also measures the quick models' features.
    order = sorted(models, key=lambda name: models[name].network.encoder.name == "quick")
    return {name: models[name].answer(reading, tick, answer_unlike=answer_unlike) for name in order}


def _on_threads(
    task: Callable[[Recording, Callable[[], None]], Answers],
    recordings: Sequence[Recording],
    progress: Progress,
) -> Iterator[Answers | Problem]:
    def predict(recording: Recording, tick: Callable[[], None]) -> Answers | Problem:
        try:
            return task(recording, tick)
        except (DugongError, OSError) as error:
            return Problem(recording.paths[0], explain(error))

    def report(before: int, step: str, done: int, total: int) -> None:
        progress(step, before + done, len(recordings))

    for first in range(0, len(recordings), AT_ONCE):
        some = recordings[first : first + AT_ONCE]
        yield from in_threads(predict, some, STEP, partial(report, first))


def _on_cluster(
    task: Callable[[Recording], Answers],
    recordings: Sequence[Recording],
    progress: Progress,
    scheduler: str,
) -> Iterator[Answers | Problem]:
    early: dict[int, Answers | Problem] = {}
    due = 0
    for index, result in run_tasks(
        task, recordings, step=STEP, progress=progress, scheduler=scheduler
    ):
        path = recordings[index].paths[0]
        early[index] = Problem(path, result.message) if isinstance(result, TaskFailure) else result
        while due in early:
            yield early.pop(due)
            due += 1


def _answer_with(
    model_file: bytes, question: str | None, answer_unlike: bool, recording: Recording
) -> Answers:
    """Answer on a cluster. The model travels with the task, so it need not be on a shared drive."""
    return _answer_each(_loaded(model_file, question), answer_unlike, recording)


@lru_cache(maxsize=1)
def _loaded(model_file: bytes, question: str | None) -> dict[str, EndModel]:
    return read_models(io.BytesIO(model_file), EndModel.from_described, question=question)
