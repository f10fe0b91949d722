"""The results as Markdown tables. Every figure is the finding's F1 over frames, from 0 to 100."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from benchmarks.paper_experiments.methods import (
    ABLATIONS,
    ALL_TRUTH,
    DEV,
    DUGONG,
    METHODS,
    WEAK_BASELINES,
    TrainingSet,
)
from benchmarks.paper_experiments.runs import AMOUNTS, Results
from benchmarks.paper_experiments.tasks import REAL, Task
from dugong_core.data import ABSTAIN
from dugong_core.data.labels import cut
from dugong_core.evaluation.metrics import f1
from dugong_core.learner import best_threshold


def label_models(tasks: Sequence[Task]) -> str:
    """The labels themselves, on all of a task's frames outside one dev set."""
    columns = {}
    for task in tasks:
        votes = task.project.votes()
        data = TrainingSet(votes, task.project.features(), task.truth, task.prior, seed=0)
        unlabelled = np.where(data.dev == ABSTAIN, task.truth, ABSTAIN)
        alone = [100 * f1(unlabelled, column) for column in votes.on_frames().T]
        columns[task.name] = {
            "frames": f"{votes.frames:,}",
            "finding's share": f"{task.truth.mean():.1%}",
            "best single source": f"{max(alone):.1f}",
        } | {
            method: f"{100 * f1(unlabelled, _labels(METHODS[method](data))):.1f}"
            for method in (*WEAK_BASELINES, DUGONG, *ABLATIONS)
        }
    rows = [[row, *(column[row] for column in columns.values())] for row in columns[tasks[0].name]]
    return _table("Label models", ["", *columns], rows)


def _labels(probabilities: NDArray) -> NDArray[np.int8]:
    """Cut every method's probabilities by the same rule, which is the one that Dugong uses."""
    return cut(probabilities, best_threshold(probabilities))


def end_models(results: Results, folds: Mapping[str, int]) -> str:
    """The comparison, the ablations and the amounts, over the seeds whose folds have all run."""

    def section(title: str, arms: Mapping[str, tuple[str, float]]) -> str:
        rows = []
        for heading, (method, amount) in arms.items():
            scores = {task: _scores(results, task, method, amount, folds[task]) for task in folds}
            real = [np.mean(scores[task]) for task in REAL if scores.get(task)]
            mean = f"{np.mean(real):.1f}" if len(real) == len(REAL) else "–"
            rows.append([heading, *map(_mean_and_spread, scores.values()), mean])
        rows = [row for row in rows if set(row[1:]) != {"–"}]
        return _table(title, ["", *folds, "mean of the real tasks"], rows)

    amounts = {f"{amount:.1%}": (DUGONG, amount) for amount in (*AMOUNTS, 1)}
    return "\n".join(
        [
            section(
                "End models",
                {name: (name, 1) for name in (DEV, *WEAK_BASELINES, DUGONG, ALL_TRUTH)},
            ),
            section("Ablations", {name: (name, 1) for name in (DUGONG, *ABLATIONS)}),
            section("Amount of unlabelled data", amounts),
        ]
    )


def _scores(results: Results, task: str, method: str, amount: float, folds: int) -> list[float]:
    """One F1 a seed, over the held-out frames of all folds together."""
    by_seed = defaultdict(list)
    for run, counts in results.items():
        if (run.task, run.method, run.amount) == (task, method, amount):
            by_seed[run.seed].append(counts)
    totals = [np.sum(counts, axis=0) for counts in by_seed.values() if len(counts) == folds]
    return [200 * total[1, 1] / (total[1].sum() + total[:, 1].sum()) for total in totals]


def _mean_and_spread(scores: Sequence[float]) -> str:
    if len(scores) < 2:
        return f"{scores[0]:.1f} (1)" if scores else "–"
    return f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f} ({len(scores)})"


def _table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows)]
    return "\n".join([f"## {title}", "", *lines, ""])
