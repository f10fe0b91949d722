"""`dugong add`, `dugong relink` and `dugong remove`."""

import argparse
import shlex
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dugong_core.cli import columns
from dugong_core.cli.common import (
    Commands,
    add_read_options,
    add_scheduler,
    command,
    one_question,
    progress_bars,
    read_options,
)
from dugong_core.errors import DugongError
from dugong_core.wording import count

if TYPE_CHECKING:
    from dugong_core.project import Project
    from dugong_core.project.catalog import AddReport
    from dugong_core.recordings import ReadOptions

_OPTIONS_FOR = {
    "frame_rate": "Give the frames a second with --frame-rate.",
    "sensor_layout": "Say which with --time-column and --time-unit, or give --sample-rate.",
}


def register(commands: Commands) -> None:
    parser = command(commands, "add", add, "add files or folders of recordings to a project")
    parser.add_argument("paths", metavar="PATH", type=Path, nargs="+", help="a file or a folder")
    add_read_options(parser)
    group = parser.add_argument_group("labels, metadata and companion files")
    group.add_argument(
        "--labels",
        metavar="VALUE=CLASS",
        nargs="+",
        type=_meaning,
        help="what the values in --label-column mean, as in 1=background 2=finding; "
        "other values label nothing",
    )
    group.add_argument(
        "--question", metavar="NAME", help="the one that --label-column answers, among several"
    )
    group.add_argument(
        "--patient-from-name",
        metavar="PATTERN",
        help="where the patient is in file or folder names, as in 'patient_{patient}_{view}'; "
        "other fields become metadata. It also holds for earlier and later files, until '' ends it",
    )
    group.add_argument(
        "--patient-column",
        metavar="COLUMN",
        help="a table's column of patients (default: one with an obvious name)",
    )
    group.add_argument(
        "--same-patient",
        choices=("yes", "no"),
        help="whether files that share an id such as ANONYMOUS are of one patient",
    )
    group.add_argument(
        "--beside",
        metavar="RECORDING",
        help="PATH is this recording's transcript or sensor file, under another name",
    )
    group.add_argument(
        "--offset",
        metavar="SECONDS",
        type=float,
        help="how far into the recording its transcript or sensor file starts",
    )
    parser.add_argument(
        "--preview", action="store_true", help="show how sensor tables would be read; add nothing"
    )
    add_scheduler(parser)

    columns.register(commands)

    parser = command(commands, "relink", relink, "find recordings that moved or changed")
    parser.add_argument("folder", metavar="FOLDER", type=Path, nargs="?", help="where to look")
    parser.add_argument(
        "--restore-labels",
        action="store_true",
        help="put expert labels that were set aside back at the same times",
    )

    parser = command(commands, "remove", remove, "take recordings out of a project")
    parser.add_argument("names", metavar="RECORDING", nargs="+", help="a recording's name")


def add(arguments: argparse.Namespace) -> None:
    """Add recordings, with the transcripts, sensor files and tables among them. A table has
    one row a recording, or one row a patient. The project is created if need be. Files stay where
    they are, and are never changed."""
    from dugong_core.warm_up import READING, start_workers

    if not arguments.scheduler:
        start_workers(READING)

    from dugong_core.project.project import Project
    from dugong_core.recordings.finding import existing
    from dugong_core.recordings.name_patterns import NamePattern

    if arguments.patient_from_name:
        NamePattern(arguments.patient_from_name)  # A faulty one creates no project.
    paths, options = existing(arguments.paths), read_options(arguments)
    if arguments.labels and not options.label_column:
        raise DugongError("--labels says what a column's values mean. Name it with --label-column.")
    if arguments.preview:
        _preview(paths, options)
        return
    folder = arguments.project
    project = Project.open(folder) if Project.exists(folder) else Project.create(folder)
    if options.label_column or arguments.question:
        project = one_question(project, arguments)
    catalog = project.catalog
    if arguments.beside:
        if len(paths) > 1:
            raise DugongError("With --beside, give one transcript or one sensor file at a time.")
        report = catalog.attach_beside(
            arguments.beside, paths[0], offset=arguments.offset, options=options
        )
    else:
        with progress_bars() as progress:
            report = catalog.add(
                paths,
                options=options,
                patient_column=arguments.patient_column,
                patient_from_name=arguments.patient_from_name,
                labels=dict(arguments.labels) if arguments.labels else None,
                offset=arguments.offset,
                progress=progress,
                scheduler=arguments.scheduler,
            )
    report.problems = [
        replace(each, message=f"{each.message} {_OPTIONS_FOR[each.needs]}") if each.needs else each
        for each in report.problems
    ]
    if not report.took_anything and len(report.problems) < 2:
        reason = f"There are no recordings in {', '.join(map(str, paths))}."
        raise DugongError(f"Nothing was added. {next(iter(report.problems), reason)}")
    _print(report)
    if not report.took_anything:
        raise DugongError(f"Nothing was added: none of the {len(report.problems)} files is usable.")
    _ask_about_patients(project, arguments.same_patient)
    if report.added or report.attached:
        _suggest_pattern(project)
    print(report.summary)


def relink(arguments: argparse.Namespace) -> None:
    """Take in files that have changed, and look for missing ones in FOLDER. A recording is only
    linked to a file with the same contents."""
    from dugong_core.project.project import Project

    catalog = Project.open(arguments.project).catalog
    with progress_bars() as progress:
        if arguments.folder:
            report = catalog.relink(arguments.folder, progress)
            _print(report)
            print(f"Relinked {count(len(report.updated), 'recording')}.")
        report = catalog.refresh(progress)
        _print(report)
        if changed := report.updated:
            print(f"Read {count(len(changed), 'changed recording')} again.")
    for name in dict.fromkeys(each.recording for each in catalog.held_labels()):
        if not arguments.restore_labels:
            print(f"{name} has expert labels set aside. --restore-labels puts them back.")
        elif beyond := catalog.restore_labels(name):
            print(f"{name}: labels put back, but {beyond} reach past its end. A copy is kept.")
        else:
            print(f"{name}: labels put back.")
    if troubles := catalog.troubles:
        name, trouble = next(iter(troubles.items()))
        raise DugongError(f"{count(len(troubles), 'recording')} cannot be read. {name}: {trouble}")
    print("Every recording's files are in place.")


def remove(arguments: argparse.Namespace) -> None:
    """Take recordings out of the project. Their files are not touched, and their expert labels
    come back if they are added again."""
    from dugong_core.project.project import Project

    Project.open(arguments.project).catalog.remove(arguments.names)
    print(f"Removed {count(len(set(arguments.names)), 'recording')}.")


def _suggest_pattern(project: "Project") -> None:
    from dugong_core.project.catalog.patterns import suggestion

    contents = project.catalog.contents
    if not contents.patterns and (pattern := suggestion(contents)):
        print(
            "If the names hold the patients, add the files again with "
            f"--patient-from-name {shlex.quote(pattern)}"
        )


def _ask_about_patients(project: "Project", given: str | None) -> None:
    """With nobody at the keyboard, the question is printed and stays open."""
    from dugong_core.project.catalog.metadata import answers, doubtful_ids, record_answer
    from dugong_core.recordings.loading import listed

    doubtful = doubtful_ids(project)
    if given and not doubtful:  # The user has changed their mind.
        for patient in answers(project):
            record_answer(project, patient, given == "yes")
    for patient, names in doubtful.items():
        question = (
            f"{listed(names)} have the same patient ID, which may be a placeholder such as "
            "ANONYMOUS. Are they all of one patient?"
        )
        answer = given or ""
        if not answer and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
            with suppress(EOFError):
                answer = input(f"{question} [yes/no] ").strip().lower()
        if answer in ("yes", "y", "no", "n"):
            record_answer(project, patient, answer.startswith("y"))
        else:
            print(
                f"{question} They count as one until you add them again with --same-patient no, "
                "or with a table that names their patients. --same-patient yes confirms it."
            )


def _preview(paths: list[Path], options: "ReadOptions") -> None:
    from dugong_core.progress import silent
    from dugong_core.recordings.finding import find_files
    from dugong_core.recordings.loading import sort_files
    from dugong_core.recordings.preview import preview_table

    files = sort_files(find_files(paths), options, silent, None)
    tables = [f for f in (*files.candidates, *dict(files.beside)) if f.file_format == "table"]
    if not tables:
        raise DugongError("There are no sensor tables there to preview.")
    shown = None
    for file in tables:
        preview = preview_table(file.path, options)
        print(f"{file.name}: {preview.timing}")
        if preview.layout != shown:
            for column, cells in preview.top.items():
                print(f"  {column:<16} {preview.role_of(column):<26} {'  '.join(cells)}")
        shown = preview.layout


def _print(report: "AddReport") -> None:
    for line in (*report.attached, *report.notes):
        print(line)
    for problem in report.problems:
        print(problem, file=sys.stderr)


def _meaning(text: str) -> tuple[str, str]:
    value, equals, name = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {text!r} as VALUE=CLASS, such as 2=finding")
    return value, name
