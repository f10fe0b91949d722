"""`dugong import`: expert labels or votes from another tool."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dugong_core.cli.common import (
    Commands,
    Parser,
    add_question,
    command,
    one_question,
    progress_bars,
)
from dugong_core.errors import DugongError
from dugong_core.exchange.imports import UNITS, ImportOptions
from dugong_core.wording import count, some_of

if TYPE_CHECKING:
    from dugong_core.project import Project


def register(commands: Commands) -> None:
    parser = command(commands, "import", run, "import expert labels, or votes")
    parser.add_argument("files", metavar="FILE", type=Path, nargs="*", help="the files to import")
    add_question(parser, "the only one")
    add_table_arguments(parser)
    parser.add_argument(
        "--votes", action="store_true", help="FILE holds votes: a list, a matrix or an end model"
    )
    parser.add_argument(
        "--abstain", metavar="CODE", type=int, help="for a matrix: -1 since Snorkel 0.9, 0 before"
    )
    parser.add_argument(
        "--replace",
        action="store_true",
        help="where the file contradicts the same reader's earlier labels, take the file's",
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would be imported")
    parser.add_argument(
        "--undo", action="store_true", help="take back the last import, or --reader's last edit"
    )


def add_table_arguments(parser: Parser) -> None:
    parser.add_argument(
        "--rest-is-background",
        action="store_true",
        help="the recordings in the file were watched throughout, so time outside its intervals "
        "is background (default: that time stays unreviewed)",
    )
    parser.add_argument(
        "--map",
        metavar="LABEL=CLASS",
        action="append",
        default=[],
        help="read the file's LABEL as CLASS; with nothing after '=', leave it out",
    )
    parser.add_argument("--label-column", metavar="NAME", help="the table's column of labels")
    parser.add_argument(
        "--unit", choices=UNITS, help="of start and stop, if the table does not say"
    )
    parser.add_argument(
        "--reader",
        metavar="NAME",
        help="who made the labels; of a file that names them and others, only theirs are taken",
    )
    parser.add_argument(
        "--key", metavar="FILE", type=Path, help="the key to another project's coded export"
    )


def table_options(arguments: argparse.Namespace) -> ImportOptions:
    labels = {}
    for pair in arguments.map:
        label, equals, name = pair.rpartition("=")
        if not equals:
            raise DugongError(f"--map {pair} names no class. Write it as --map {pair}=CLASS.")
        labels[label.strip()] = name.strip() or None
    rest, column = arguments.rest_is_background, arguments.label_column
    return ImportOptions(rest, labels, column, arguments.unit, arguments.reader, arguments.key)


def run(arguments: argparse.Namespace) -> None:
    """Import expert labels from a table of intervals, times or whole recordings (CSV, TSV, XLSX,
    Parquet), a BORIS export, ELAN files, EDF+ annotations or Label Studio's JSON. With --votes,
    import a Snorkel matrix (a table or .npy) as sources. Rows that match nothing are listed."""
    from dugong_core.project import Project

    project = Project.open(arguments.project)
    if arguments.undo:
        _undo(project, arguments.reader)
    elif not arguments.files:
        raise DugongError("Name a file to import.")
    elif arguments.votes:
        _import_votes(one_question(project, arguments), arguments)
    else:
        _import_labels(one_question(project, arguments), arguments)


def _undo(project: "Project", reader: str | None) -> None:
    undone = {reader: project.expert.by(reader).undo()} if reader else project.importing.undo()
    if not (names := {name for own in undone.values() for name in own}):
        raise DugongError("There is no change to the expert labels to take back.")
    whose = f" by {some_of(list(undone), 10)}" * (len(project.readers.names) > 1)
    print(f"Took back the last change{whose}, which touched {count(len(names), 'recording')}.")


def _import_labels(project: "Project", arguments: argparse.Namespace) -> None:
    plan = project.importing.plan_import(arguments.files, table_options(arguments))
    contradicted = project.importing.contradicted(plan)
    if not arguments.dry_run:
        project.importing.apply(plan, overwrite=arguments.replace)
    notes = list(plan.notes)
    if plan.disputed:
        notes.append("Frames on which rows disagree were left out.")
    if contradicted:
        outcome = "The file's replace them." if arguments.replace else "Yours stay. See --replace."
        advice = " If someone else made the file, name them with --reader." * ("" in plan.readers)
        notes.append(
            f"The file contradicts your labels on {count(len(contradicted), 'recording')} "
            f"({some_of(contradicted)}). {outcome}{advice}"
        )
    _report([*plan.unmatched, *plan.disputed], notes)
    verb = "Would import" if arguments.dry_run else "Imported"
    kept = ", except where your own labels differ" * bool(contradicted and not arguments.replace)
    authors = [reader or project.readers.names[0] for reader in plan.readers]
    by = f" by {some_of(authors, 10)}" * (any(plan.readers) or len(project.readers.names) > 1)
    print(f"{verb} {plan.summary} ({plan.kind}){by}{kept}.")
    if disputed := {each.recording for each in project.expert.disagreements()}:
        print(f"Readers disagree on {count(len(disputed), 'recording')}. See 'dugong agreement'.")
    if plan.intervals and not arguments.rest_is_background:
        print("Time outside the intervals stays unreviewed. See --rest-is-background.")


def _import_votes(project: "Project", arguments: argparse.Namespace) -> None:
    from dugong_core.exchange.imports.votes import read_votes
    from dugong_core.project.model_votes import MODEL_SUFFIX

    if len(arguments.files) > 1:
        raise DugongError("--votes takes one file. Import the others one by one.")
    options = replace(table_options(arguments), abstain=arguments.abstain)
    if arguments.files[0].suffix.lower() == MODEL_SUFFIX:
        with progress_bars() as progress:
            plan = project.importing.plan_model_votes(arguments.files[0], progress)
    else:
        plan = project.importing.plan_votes(read_votes(arguments.files[0]), options)
    names, notes = list(plan.sources), list(plan.notes)
    if not arguments.dry_run:
        names = project.importing.apply_votes(plan, rest_votes_no=options.rest_is_background)
    _report(plan.unmatched, notes)
    print(f"{'Would add' if arguments.dry_run else 'Added'} the sources {', '.join(names)}.")


def _report(unmatched: Sequence[object], notes: Sequence[str]) -> None:
    for line in [*(f"Not imported: {row}" for row in unmatched), *(f"Note: {n}" for n in notes)]:
        print(line, file=sys.stderr)
