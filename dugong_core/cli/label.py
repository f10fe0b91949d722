"""`dugong label` and `dugong export`: from a project to its labels."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from dugong_core.cli.common import (
    Commands,
    Parser,
    add_question,
    add_scheduler,
    add_skip_failed,
    chosen_questions,
    command,
    progress_bars,
    question_folders,
)

if TYPE_CHECKING:
    from dugong_core.exchange import ExportOptions
    from dugong_core.project import Project


def register(commands: Commands) -> None:
    _register_label(commands)
    _register_export(commands)


def _register_label(commands: Commands) -> None:
    add_arguments(
        command(commands, "label", _run_label, "run the sources, fit, and write the CSVs")
    )


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="the folder to write into"
    )
    parser.add_argument(
        "--threshold",
        metavar="P",
        type=float,
        help="label a finding where its probability is at least P (default: the best for F1)",
    )
    add_question(parser)
    add_scheduler(parser)
    add_skip_failed(parser)


def _run_label(arguments: argparse.Namespace) -> None:
    """Run the sources, learn from any expert labels, and write frames.csv, episodes.csv,
    recordings.csv, votes.csv and a manifest. If a source fails, nothing is written."""
    from dugong_core.exchange import ExportOptions

    run_and_export(arguments, ExportOptions(threshold=arguments.threshold))


def run_questions(arguments: argparse.Namespace) -> list["Project"]:
    """Open the project for the chosen questions, and bring their votes up to date in one pass.

    Sources that were skipped are named on standard error.
    """
    from dugong_core.project import Project
    from dugong_core.warm_up import warm_up

    questions = chosen_questions(Project.open(arguments.project), arguments)
    warm_up()
    if cost := questions[0].measuring.encoder_cost():
        print(cost, file=sys.stderr)
    with progress_bars() as progress:
        state = questions[0].run(
            progress=progress,
            scheduler=arguments.scheduler,
            skip_failed=arguments.skip_failed,
            questions=questions,
        )
    failures = [failure for each in questions for failure in each.source_files.failures()]
    for failure in {(each.source, each.file): each for each in reversed(failures)}.values():
        print(f"Left out: {failure}", file=sys.stderr)
    if state.unmeasured:
        print(f"Note: {state.unmeasured_notice}", file=sys.stderr)
    for note in state.damaged:
        print(f"Note: {note}", file=sys.stderr)
    return questions


def run_and_export(arguments: argparse.Namespace, options: "ExportOptions") -> None:
    from dugong_core.project.exchange import require_no_others

    questions = run_questions(arguments)
    if options.codes and len(questions) > 1:
        require_no_others(arguments.out, [Path(each.settings.folder_name) for each in questions])
    for project, out in question_folders(questions, arguments.out):
        _export(project, out, options)


def _export(project: "Project", out: Path, options: "ExportOptions") -> None:
    with progress_bars() as progress:
        done = project.exchange.export(out, options, progress=progress)
    for notice in project.model().notices_:
        print(f"Note: {notice.message}", file=sys.stderr)
    has_basis = project.votes().names or project.model().learner_.inputs
    how, totals = project.exchange.how_labelled(), done.totals
    print(how if has_basis else f"Note: {how}", file=sys.stdout if has_basis else sys.stderr)
    chosen = "as you asked" if options.threshold else "chosen by Dugong; see --threshold"
    print(
        f"Labelled {totals.frames:,} frames at a threshold of {done.threshold:g} ({chosen}).\n"
        f"Positive recordings: {totals.positive:,} of {totals.recordings:,}. "
        f"Episodes: {totals.episodes:,}."
    )
    names = dict.fromkeys(file.parts[0] + "/" * (len(file.parts) > 1) for file in done.files)
    print(f"Wrote {', '.join(names)} in {done.folder}")
    if options.codes:
        print(
            f"The key to the codes is {project.exchange.key_path}. Keep it apart from the export."
        )


def _register_export(commands: Commands) -> None:
    parser = command(commands, "export", _run_export, "write the labels as Parquet, ELAN and more")
    add_arguments(parser)
    parser.add_argument(
        "--format",
        action="extend",
        type=lambda text: text.lower().split(","),
        help="one or more, with commas, of csv (the default), parquet, webvtt, elan, label-studio",
    )
    parser.add_argument(
        "--window", metavar="SECONDS", type=float, help="add a table of windows of this length"
    )
    parser.add_argument(
        "--codes",
        action="store_true",
        help="replace recordings' and sources' names by codes, whose keys stay in the project",
    )


def _run_export(arguments: argparse.Namespace) -> None:
    """Do what 'dugong label' does, with a choice of formats, a table of windows, and codes
    in place of names."""
    from dugong_core.exchange import ExportOptions

    formats = tuple(arguments.format or ["csv"])
    options = ExportOptions(formats, arguments.threshold, arguments.window, arguments.codes)
    run_and_export(arguments, options)
