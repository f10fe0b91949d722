"""`dugong evaluate`: how good the labels are, beside the baselines."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from dugong_core.cli.common import (
    Commands,
    add_question,
    add_scheduler,
    add_skip_failed,
    command,
    progress_bars,
    question_folders,
    require_replaceable,
)
from dugong_core.cli.import_ import add_table_arguments, table_options
from dugong_core.cli.label import run_questions
from dugong_core.errors import DugongError

if TYPE_CHECKING:
    from dugong_core.evaluation.comparison import Comparison
    from dugong_core.evaluation.learning import LearningCurve
    from dugong_core.evaluation.summary import Rows
    from dugong_core.project import Project


def register(commands: Commands) -> None:
    parser = command(commands, "evaluate", run, "score the labels, beside the baselines")
    parser.add_argument("--report", metavar="FILE", type=Path, help="also write an HTML report")
    parser.add_argument(
        "--by", metavar="COLUMN", action="append", default=[], help="score by a table's column"
    )
    parser.add_argument(
        "--sensitivity", metavar="S", type=float, help="suggest a threshold for it, such as 0.9"
    )
    against = parser.add_mutually_exclusive_group()
    against.add_argument(
        "--truth", metavar="TABLE", type=Path, help="score against this, without importing it"
    )
    against.add_argument(
        "--truth-column",
        action="store_true",
        help="score against the question's column of truth, even if test patients have labels",
    )
    against.add_argument(
        "--expert", action="store_true", help="in a demo: score against your own expert labels"
    )
    add_question(parser, "each in turn, with its report in a folder of its name")
    add_table_arguments(parser)
    add_scheduler(parser)
    add_skip_failed(parser)


def run(arguments: argparse.Namespace) -> None:
    """Score frames, episodes, recordings and patients against the test patients' expert labels,
    or failing those a column of truth, beside the rules alone, majority vote, other baselines and
    any end model. A demo is scored against its simulated truth. A learning curve on the dev
    patients says whether to keep labelling."""
    if arguments.report:
        require_report(arguments.report)
    questions = run_questions(arguments)
    if arguments.truth and len(questions) > 1:
        raise DugongError("Say with --question which question the table is the truth of.")
    columns = [questions[0].catalog.column(name).name for name in arguments.by]
    failures = []
    for project, folder in question_folders(questions, (arguments.report or Path()).parent):
        try:
            _evaluate(
                project, arguments, columns, arguments.report and folder / arguments.report.name
            )
        except DugongError as error:
            if len(questions) == 1:
                raise
            failures.append(error)
            print(f"Not scored. {error}")
    if len(failures) == len(questions):
        raise DugongError("None of the questions could be scored.")


def require_report(path: Path) -> None:
    require_replaceable(path, "report.html", b"<title>Evaluation of labels")


def _evaluate(
    project: "Project", arguments: argparse.Namespace, columns: list[str], report: Path | None
) -> None:
    from dugong_core.evaluation import summary
    from dugong_core.project.evaluation import Truth

    evaluation = project.evaluation
    truth = None if arguments.expert else next(iter(evaluation.truths), None)
    if arguments.truth_column and not (truth := evaluation.column_truth):
        raise DugongError(
            f"No column is the truth of “{project.question.name}”. Name one with `dugong columns`."
        )
    if arguments.truth:
        truth = Truth(arguments.truth, table_options(arguments))
    with progress_bars() as progress:
        comparison = evaluation.evaluate(truth, progress=progress)
    suggestion = None
    if arguments.sensitivity is not None:
        suggestion = evaluation.suggest_threshold(
            arguments.sensitivity, comparison.main_level, truth
        )
    _print(comparison, columns)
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
    if report:
        require_report(report)
        project.reporting.write_report(report, truth, suggestion, columns)
        print(f"\nWrote {report}")


def _print(comparison: "Comparison", columns: list[str]) -> None:
    from dugong_core.evaluation import summary

    print(summary.scope(comparison))
    print(summary.scales(comparison))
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

    def short(score: str) -> str:
        return score if "-" in score else score.replace(" to ", "-")

    cells = [[c if isinstance(c, str) else short(written(c)) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
