"""`dugong results`: the figures for a paper, corrected for the model's mistakes."""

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
from dugong_core.cli.evaluate import require_report
from dugong_core.cli.label import run_questions
from dugong_core.errors import DugongError

if TYPE_CHECKING:
    from dugong_core.project import Project

TABLE, REPORT = "results.csv", "report.html"


def register(commands: Commands) -> None:
    parser = command(commands, "results", run, "estimate how common the findings are, by group")
    add = parser.add_argument
    add("--out", metavar="DIR", type=Path, required=True, help=f"the folder for {TABLE}")
    add("--by", metavar="COLUMN", action="append", default=[], help="also by a metadata column")
    add("--report", action="store_true", help=f"also write {REPORT} there, with the methods")
    add_question(parser)
    add_scheduler(parser)
    add_skip_failed(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the share of patients affected, the share of time, episodes an hour, their length and
    the mean score. Labels from the random sample correct the model's figures, and give them 95%
    intervals. Without those, a figure is marked as unchecked."""
    from dugong_core.evaluation.result_text import HEADER, results_csv
    from dugong_core.files import write_text

    if arguments.out.is_file():
        raise DugongError(f"{arguments.out} is a file. Name a folder, for {TABLE} to go into.")
    questions = run_questions(arguments)
    if all(each.reporting.why_no_results for each in questions):
        raise DugongError(questions[0].reporting.why_no_results)

    def write(folder: Path, rows: list[list[object]]) -> None:
        require_replaceable(folder / TABLE, TABLE, HEADER.encode())
        write_text(folder / TABLE, results_csv(rows))
        print(f"\nWrote {folder / TABLE}")

    every_row = []
    for project, folder in question_folders(questions, arguments.out):
        if reason := project.reporting.why_no_results:
            print(reason)
            continue
        _print(project, arguments.by)
        write(folder, rows := project.reporting.rows(arguments.by))
        every_row += rows
        if arguments.report:
            require_report(folder / REPORT)
            project.reporting.write_report(
                folder / REPORT, project.evaluation.simulated_truth, columns=arguments.by
            )
            print(f"Wrote {folder / REPORT}")
    if len(questions) > 1:
        write(arguments.out, every_row)


def _print(project: "Project", columns: list[str]) -> None:
    from dugong_core.evaluation import result_text

    groupings = {column: project.reporting.groups(column) for column in columns}
    with progress_bars() as progress:
        results = project.reporting.results(progress)
    print(result_text.basis(results), end="\n\n")
    for figure in results.overall:
        print(f"{figure.measure.title}: {result_text.written_in_full(figure)}")
    for column, groups in groupings.items():
        print(f"\nBy {column}")
        for figures in result_text.with_differences(results.by_group(groups)).values():
            print(f"  {result_text.heading(figures)}")
            for figure in figures:
                print(f"    {figure.measure.title}: {result_text.written_in_full(figure)}")
    notes = [f"Caution: {caution}" for caution in result_text.cautions(results)]
    population = result_text.POPULATION if results.main.corrected else ""
    print("", *filter(None, [population, result_text.advice(results), *notes]), sep="\n")
