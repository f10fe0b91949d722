"""Running a saved model on many recordings, with no project."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from numpy.typing import NDArray

from dugong_core.data.labels import cut
from dugong_core.end_model.encoders.sensor import SensorEncoder
from dugong_core.end_model.model import EndModel
from dugong_core.end_model.threads import in_threads
from dugong_core.errors import DugongError, explain
from dugong_core.exchange.exports.writing import write_predictions
from dugong_core.progress import Progress, silent
from dugong_core.recordings import Problem, ReadOptions, Recording, load_recordings
from dugong_core.recordings.loading import is_prose
from dugong_core.workers import TaskFailure, run_tasks

STEP = "Running the model"
AT_ONCE = 64
NO_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Predicted:
    """This holds what `predict_files` wrote into `folder`, and the files that it left out."""

    folder: Path
    recordings: int
    frames: int
    with_finding: int
    problems: tuple[Problem, ...]
    notes: tuple[str, ...]
    classes: tuple[str, ...]


def predict_files(
    model_path: Path,
    paths: Iterable[Path],
    out: Path,
    *,
    options: ReadOptions = NO_OPTIONS,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Predicted:
    """Write frames.csv, episodes.csv and recordings.csv for files and folders.

    A file that cannot be used is reported and the rest go on. If none can, nothing is written.
    """
    model = EndModel.load(model_path)
    recordings, problems, notes = _load_for(model, paths, options, progress, scheduler)
    lengths, found = [], []

    def predictions() -> Iterator[tuple[Recording, NDArray]]:
        if scheduler:
            results = _on_cluster(model_path, recordings, progress, scheduler)
        else:
            results = predict_all(model, recordings, progress)
        for recording, result in zip(recordings, results, strict=True):
            if isinstance(result, Problem):
                problems.append(result)
            else:
                lengths.append(len(result))
                found.append(bool(cut(result, model.threshold).any()))
                yield recording, result
        if not lengths:
            reasons = (f"{each.path.name}: {each.message}" for each in problems)
            reason = next(reasons, "No recordings were found there.")
            raise DugongError(f"Nothing could be labelled. {reason}")

    write_predictions(out, predictions(), model.classes, model.threshold, model.grade_thresholds)
    counts = len(lengths), sum(lengths), sum(found)
    return Predicted(out, *counts, tuple(problems), notes, model.classes)


def _load_for(
    model: EndModel,
    paths: Iterable[Path],
    options: ReadOptions,
    progress: Progress,
    scheduler: str | None,
) -> tuple[list[Recording], list[Problem], tuple[str, ...]]:
    """Load new recordings as the model needs them, in whatever the user has not specified."""
    encoder, told = model.network.encoder, options.text_as is not None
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
    if isinstance(encoder, SensorEncoder) and any(
        encoder.columns_in(each) == encoder.headings for each in recordings
    ):
        pairs = map("{} as {}".format, encoder.headings, encoder.channels)
        notes += (f"As in the files that the model learned from, took {', '.join(pairs)}.",)
    return recordings, problems, notes


def predict_all(
    model: EndModel, recordings: Sequence[Recording], progress: Progress = silent
) -> Iterator[NDArray | Problem]:
    """Return each recording's (frames, classes) probabilities, or what prevented them, in order."""

    def predict(recording: Recording, tick: Callable[[], None]) -> NDArray | Problem:
        try:
            return model.predict(recording, tick)
        except (DugongError, OSError) as error:
            return Problem(recording.paths[0], explain(error))

    def report(before: int, step: str, done: int, total: int) -> None:
        progress(step, before + done, len(recordings))

    for first in range(0, len(recordings), AT_ONCE):
        some = recordings[first : first + AT_ONCE]
        yield from in_threads(predict, some, STEP, partial(report, first))


def _on_cluster(
    model_path: Path, recordings: Sequence[Recording], progress: Progress, scheduler: str
) -> Iterator[NDArray | Problem]:
    """Predict on a cluster.

    The model travels with the tasks, so it need not be on a shared drive.
    """
    task = partial(_predict_with, model_path.read_bytes())
    early: dict[int, NDArray | Problem] = {}
    due = 0
    for index, result in run_tasks(
        task, recordings, step=STEP, progress=progress, scheduler=scheduler
    ):
        path = recordings[index].paths[0]
        early[index] = Problem(path, result.message) if isinstance(result, TaskFailure) else result
        while due in early:
            yield early.pop(due)
            due += 1


def _predict_with(model_file: bytes, recording: Recording) -> NDArray:
    return _loaded(model_file).predict(recording)


@lru_cache(maxsize=1)
def _loaded(model_file: bytes) -> EndModel:
    return EndModel.load(io.BytesIO(model_file))
