"""`dugong agreement`: how well the readers agree."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from dugong_core.cli.common import (
    Commands,
    add_question,
    add_scheduler,
    add_skip_failed,
    chosen_questions,
    command,
    progress_bars,
    question_folders,
)
from dugong_core.cli.label import run_questions
from dugong_core.errors import DugongError
from dugong_core.wording import count

if TYPE_CHECKING:
    from dugong_core.evaluation.agreement import Agreement

_NOTHING = (
    "No two readers have labelled the same frames or recordings. Assign some to a second reader "
    "in the app, or import their labels with 'dugong import PROJECT FILE --reader NAME'."
)


def register(commands: Commands) -> None:
    parser = command(commands, "agreement", run, "say how well the readers agree")
    parser.add_argument("--out", metavar="DIR", type=Path, help="write agreement.csv here")
    parser.add_argument(
        "--model",
        action=argparse.BooleanOptionalAction,
        help="set Dugong beside the readers (default: if the question has sources)",
    )
    add_question(parser)
    add_scheduler(parser)
    add_skip_failed(parser)


def run(arguments: argparse.Namespace) -> None:
    """Compare the readers on frames, episodes and recordings: Cohen's kappa for each pair, weighted
    for a score, and Krippendorff's alpha for all, with 95% intervals over patients."""
    from dugong_core.project import Project

    questions = chosen_questions(Project.open(arguments.project), arguments)
    with_dugong = [
        bool(each.expert.marks and (arguments.model or each.source_names()))
        and arguments.model is not False
        for each in questions
    ]
    if any(with_dugong):
        questions = run_questions(arguments)
    with progress_bars() as progress:
        measured = [
            each.agreement.measure(with_dugong=wanted, progress=progress)
            for each, wanted in zip(questions, with_dugong, strict=True)
        ]
    if not any(found.pairs for found in measured):
        raise DugongError(_NOTHING)
    folders = question_folders(questions, arguments.out or Path())
    for (project, out), found in zip(folders, measured, strict=True):
        _print(found)
        if disputed := {each.recording for each in project.expert.disagreements()}:
            print(
                f"Disagreements are open on {count(len(disputed), 'recording')}, and are neither "
                "learned from nor scored. Settle them in the app, on Review."
            )
        if arguments.out:
            print(f"Wrote {', '.join(project.agreement.write(found, out))} in {out}")


def _print(found: "Agreement") -> None:
    from dugong_core.evaluation import agreement_tables as tables

    if not found.pairs:
        print(f"Note: {_NOTHING}", file=sys.stderr)
    for level in found.levels:
        rows = tables.pair_rows(found, level)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        overall = filter(None, [tables.overall_sentence(found, level)])
        print(f"{level.capitalize()}. {tables.CASES[level]}", *lines, *overall, "", sep="\n")
    cautions = (each for level in found.levels for each in tables.cautions(found, level))
    for caution in dict.fromkeys(cautions):
        print(f"Caution: {caution}")
