"""`dugong evaluate`: how good the labels are, beside the baselines."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from dugong_core.cli.common import (
    Commands,
    add_scheduler,
    add_skip_failed,
    command,
    progress_bars,
    require_replaceable,
)
from dugong_core.cli.import_ import add_table_arguments, table_options
from dugong_core.cli.label import run_sources
from dugong_core.errors import DugongError

if TYPE_CHECKING:
    from dugong_core.evaluation.comparison import Comparison
    from dugong_core.evaluation.learning import LearningCurve
    from dugong_core.evaluation.summary import Rows


def register(commands: Commands) -> None:
    parser = command(commands, "evaluate", run, "score the labels, beside the baselines")
    parser.add_argument("--report", metavar="FILE", type=Path, help="also write an HTML report")
    parser.add_argument(
        "--by", metavar="COLUMN", action="append", default=[], help="score by a metadata column"
    )
    parser.add_argument(
        "--sensitivity", metavar="S", type=float, help="suggest a threshold for it, such as 0.9"
    )
    against = parser.add_mutually_exclusive_group()
    against.add_argument(
        "--truth", metavar="TABLE", type=Path, help="score against this, without importing it"
    )
    against.add_argument(
        "--expert", action="store_true", help="in a demo: score against your own expert labels"
    )
    add_table_arguments(parser)
    add_scheduler(parser)
    add_skip_failed(parser)


def run(arguments: argparse.Namespace) -> None:
    """Score frames, episodes and recordings against the test patients' expert labels, beside
    the rules alone, majority vote, other baselines and any end model. A demo is scored against
    its simulated truth. A learning curve on the dev patients says whether to keep labelling."""
    from dugong_core.evaluation import summary
    from dugong_core.project.evaluation import Truth

    if arguments.report:
        require_replaceable(arguments.report, "report.html", b"<title>Evaluation of labels")
    project = run_sources(arguments)
    evaluation = project.evaluation
    truth = None if arguments.expert else evaluation.simulated_truth
    if arguments.truth:
        truth = Truth(arguments.truth, table_options(arguments))
    with progress_bars() as progress:
        comparison = evaluation.evaluate(truth, progress=progress)
    if unknown := [
        c for c in arguments.by if not any(c in r.metadata for r in comparison.recordings)
    ]:
        known = ", ".join(comparison.columns) or "none"
        raise DugongError(
            f"No scored recording has a value for {unknown[0]!r}. They have: {known}."
        )
    suggestion = None
    if arguments.sensitivity is not None:
        suggestion = evaluation.suggest_threshold(
            arguments.sensitivity, comparison.main_level, truth
        )
    _print(comparison, arguments.by)
    print(f"\nDugong calls a finding from a probability of {project.model().threshold_:g}.")
    if suggestion:
        print(f"\n{summary.suggested(suggestion)} {summary.too_low(suggestion)}".rstrip())
    print("\nLearning curve, on the dev patients", flush=True)
    if reason := evaluation.why_no_curve:
        print(reason)
    else:
        with progress_bars() as progress:
            curve = evaluation.learning_curve(progress=progress)
        _print_curve(curve, comparison)
    if arguments.report:
        evaluation.write_report(arguments.report, truth, suggestion, arguments.by)
        print(f"\nWrote {arguments.report}")


def _print(comparison: "Comparison", columns: list[str]) -> None:
    from dugong_core.evaluation import summary

    print(summary.scope(comparison))
    print("Scores are out of 100, with 95% intervals from resampling patients.")
    for caution in comparison.cautions:
        print(f"Caution: {caution}")
    for level, result in comparison.levels.items():
        print(f"\n{level.capitalize()}\n{_table(summary.score_rows(result))}")
        for column in columns:
            print(f"\n{_table(summary.group_rows(column, comparison.by_column(column, level)))}")
        print(
            *filter(None, [summary.verdict(result, level), summary.too_few(result, level)]),
            sep="\n",
        )


def _print_curve(curve: "LearningCurve", test: "Comparison") -> None:
    from dugong_core.evaluation import summary

    print(summary.scope(curve.comparison))
    for caution in curve.comparison.cautions:
        print(f"Caution: {caution}")
    print(_table(summary.score_rows(curve.comparison.levels[curve.level])))
    print(f"\n{_table(curve.rows)}\n{curve.how_to_read}")
    print(" ".join([*curve.advice, curve.beside(test)]).rstrip())


def _table(rows: "Rows") -> str:
    from dugong_core.evaluation.summary import written

    cells = [
        [c if isinstance(c, str) else written(c).replace(" to ", "-") for c in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
