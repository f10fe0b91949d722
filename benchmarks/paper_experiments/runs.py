"""One end model for each task, method, fold and seed, scored on held-out people."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.paper_experiments.methods import ABLATIONS, DUGONG, METHODS, TrainingSet, labels_by
from benchmarks.paper_experiments.tasks import Task
from dugong_core import end_model
from dugong_core.cli.common import progress_bars
from dugong_core.data import ABSTAIN
from dugong_core.data.labels import cut
from dugong_core.end_model.examples import EXPERT_WEIGHT
from dugong_core.end_model.reading import SharedReading
from dugong_core.evaluation.metrics import confusion
from dugong_core.recordings import Recording
from dugong_core.workers import TaskFailure, run_tasks

AMOUNTS = (0.125, 0.25, 0.5)


class Run(NamedTuple):
    """One end model. `amount` is the share of the training recordings' frames that it may use."""

    task: str
    method: str
    amount: float
    seed: int
    fold: int


Results = dict[Run, list[list[int]]]
"""The held-out frames of each run, counted by (truth, prediction)."""


@dataclass(frozen=True, eq=False)
class Job:
    examples: Sequence[end_model.Example]
    run: Run
    tests: Sequence[Recording]
    truth: NDArray[np.int8]
    cache: Path


def plan(tasks: Sequence[Task], seeds: int, ablations: bool = False) -> list[Run]:
    """Every run, seed by seed, so that a benchmark that is cut short has whole tables."""
    arms = [(method, 1.0) for method in METHODS if ablations or method not in ABLATIONS]
    arms += [(DUGONG, amount) for amount in AMOUNTS if ablations]
    return [
        Run(task.name, method, amount, seed, fold)
        for seed in range(seeds)
        for method, amount in arms
        for task in tasks
        for fold in range(len(task.folds))
    ]


def read_results(path: Path) -> Results:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {Run(*run): counts for run, counts in map(json.loads, lines)}


def run_missing(
    tasks: Sequence[Task], runs: Sequence[Run], settings: end_model.Settings, path: Path
) -> None:
    """Add to the file at `path` each of `runs` that it lacks, as soon as that run finishes."""
    by_name, done = {task.name: task for task in tasks}, read_results(path)
    missing = [run for run in runs if run not in done]
    jobs = [prepare(by_name[run.task], run) for run in missing]
    work = partial(_train_and_score, settings)
    with progress_bars() as progress, path.open("a", encoding="utf-8") as file:
        for index, counts in run_tasks(work, jobs, step="Training end models", progress=progress):
            if isinstance(counts, TaskFailure):
                print(f"{missing[index]} failed: {counts.message}", file=sys.stderr)
            else:
                print(json.dumps([missing[index], counts]), file=file, flush=True)


def prepare(task: Task, run: Run) -> Job:
    """Label the training people. Nothing of the held-out people reaches the label model."""
    votes, recordings = task.project.votes(), task.project.recordings
    held_out = np.flatnonzero(task.folds[run.fold])
    kept = np.random.default_rng(run.seed).permutation(np.flatnonzero(~task.folds[run.fold]))
    frames = np.cumsum(votes.lengths[kept])
    kept = np.sort(kept[: np.abs(frames - run.amount * frames[-1]).argmin() + 1])
    features, truth = task.project.features().select(kept), task.truth[votes.layout.frames_of(kept)]
    data = TrainingSet(votes.select(kept), features, truth, task.prior, run.seed)
    labels, in_dev = labels_by(run.method, data).astype(np.float32), data.dev != ABSTAIN
    weights = labels.sum(axis=1) * np.where(in_dev, EXPERT_WEIGHT, 1)
    parts = zip(*map(data.votes.layout.split, (labels, weights, in_dev)), strict=True)
    examples = [
        end_model.Example(recordings[index], *own)
        for index, own in zip(kept, parts, strict=True)
        if own[0].any()
    ]
    tests = [recordings[index] for index in held_out]
    truth = task.truth[votes.layout.frames_of(held_out)]
    return Job(examples, run, tests, truth, task.project.cache)


def _train_and_score(settings: end_model.Settings, job: Job) -> list[list[int]]:
    seeded = replace(settings, seed=job.run.seed)
    model = end_model.train(job.examples, ("background", "finding"), seeded, job.cache)
    answers = (model.answer(SharedReading(each, measuring=True)) for each in job.tests)
    predicted = np.concatenate([answer.probabilities for answer in answers])
    return confusion(job.truth, cut(predicted, model.threshold), 2).tolist()
