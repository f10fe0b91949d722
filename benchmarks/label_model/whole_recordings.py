"""What labels on some whole recordings do for the labels of the others."""

import csv
import shutil
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.label_model.accuracy import Table, score
from benchmarks.label_model.cases import Case
from dugong_core import LabelModel, Project
from dugong_core.data import ABSTAIN, ExpertLabels
from dugong_core.evaluation.metrics import f1

_SOURCES = Path(__file__).parents[1] / "real_sources" / "lung_ultrasound"
_DRAWS, _CLIP_FRAMES = 10, 100


def table(cases: list[Case], lung: Path) -> Table:
    """The real cases are cut into clips, and each clip stands for a patient."""
    clips = [case.cut(_CLIP_FRAMES) for case in cases if case.votes.classes == 2]
    rows = [_row(case, np.arange(len(case.votes.lengths)), by_frame=True) for case in clips]
    if lung.is_dir():
        rows.append(_row(*_lung(lung), by_frame=False))
    heads = ["case", "F1 without", "F1 with", "worst change", "change from false alarms alone"]
    return f"Whole-recording labels on a third of the patients, {_DRAWS} draws", heads, rows


def _row(case: Case, patients: NDArray, *, by_frame: bool) -> list:
    votes = case.votes
    truth = np.maximum.reduceat(case.truth, votes.offsets[:-1])
    before = LabelModel().fit(votes).predict(votes)

    def on_the_rest(labelled: NDArray[np.bool_]) -> list[float]:
        frames = np.full(votes.frames, ABSTAIN, np.int8)
        expert = ExpertLabels(frames, np.where(labelled, truth, ABSTAIN))
        results = before, LabelModel().fit(votes, expert).predict(votes)
        if by_frame:
            rest = np.repeat(~labelled, votes.lengths)
            return [score(case, each.probabilities, rest) for each in results]
        found = (each.recording_probabilities[~labelled] > 0.5 for each in results)
        return [100 * f1(truth[~labelled], each.astype(np.int8), 2) for each in found]

    everyone = np.unique(patients)
    draws = [np.random.default_rng(seed).permutation(everyone) for seed in range(_DRAWS)]
    scores = np.array([on_the_rest(np.isin(patients, d[: round(len(d) / 3)])) for d in draws])
    corrected = on_the_rest((before.recording_probabilities > 0.5) & (truth == 0))
    return [case.name, *scores.mean(axis=0), np.diff(scores).min(), *np.diff(corrected)]


def _lung(folder: Path) -> tuple[Case, NDArray]:
    """The truth is known for clips alone, and is copied onto their frames."""
    with (folder / "clips.csv").open(encoding="utf-8", newline="") as file:
        clips = {row["file"]: row for row in csv.DictReader(file)}
    with tempfile.TemporaryDirectory() as scratch:
        project = Project.create(Path(scratch))
        shutil.copytree(_SOURCES, project.sources_folder, dirs_exist_ok=True)
        project.add([folder])
        project.run()
        votes, rows = project.votes(), [clips[each.name] for each in project.recordings]
    truth = np.repeat([row["b_lines"] == "1" for row in rows], votes.lengths).astype(np.int8)
    return Case("lung ultrasound", votes, truth), np.array([row["patient"] for row in rows])
