"""Compare end models trained on a dev set, majority vote, data programming and Dugong's labels.

The paper's own data sets are private, so this is its design on other data, and no reproduction of
its figures. All of it is several hundred trainings: --model quick takes minutes.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.paper_experiments import report, runs, tasks
from dugong_core.end_model import Settings


def main() -> None:
    arguments = _parser().parse_args()
    names = [name for name in arguments.tasks if arguments.data or name not in tasks.REAL]
    if not names:
        raise SystemExit("The real tasks need --data.")
    with tempfile.TemporaryDirectory() as scratch:
        chosen = [tasks.build(name, arguments.data, Path(scratch, name)) for name in names]
        print(report.label_models(chosen), flush=True)
        if arguments.labels_only:
            return
        results = arguments.results or Path(scratch, "results.jsonl")
        settings = Settings(model=arguments.model, device=arguments.device)
        planned = runs.plan(chosen, arguments.seeds, arguments.ablations)
        runs.run_missing(chosen, planned, settings, results)
        folds = {task.name: len(task.folds) for task in chosen}
        print("Mean ± s.d. (seeds).\n")
        print(report.end_models(runs.read_results(results), folds))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper_experiments")
    parser.description = __doc__
    names = list(tasks.STATED_PRIORS)
    parser.add_argument("--data", type=Path, help="the folder that holds the real data")
    parser.add_argument("--tasks", nargs="+", choices=names, default=names)
    parser.add_argument("--labels-only", action="store_true", help="train no end model")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--model", choices=("best", "quick", "network"), default=Settings.model)
    parser.add_argument("--ablations", action="store_true", help="also those, and less data")
    parser.add_argument("--device", help="a torch device (default: a GPU where there is one)")
    parser.add_argument(
        "--results", type=Path, help="keep each run in this file, and skip those already in it"
    )
    return parser


if __name__ == "__main__":
    main()
