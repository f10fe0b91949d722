"""`dugong columns`: who may see each column of the tables and names."""

import argparse
from typing import TYPE_CHECKING

from dugong_core.cli.common import Commands, command
from dugong_core.errors import DugongError

if TYPE_CHECKING:
    from dugong_core.project import Project


def register(commands: Commands) -> None:
    parser = command(commands, "columns", run, "list the tables' columns, or say who may see one")
    parser.add_argument("names", metavar="COLUMN", nargs="*", help="a column to change")
    parser.add_argument(
        "--role",
        choices=("rules", "grouping", "truth"),
        help="usable by rules, only for grouping results, or reference truth",
    )
    parser.add_argument(
        "--question",
        metavar="NAME",
        help="the question whose truth it is. Needed among several, or it is only hidden",
    )
    parser.add_argument(
        "--missing",
        metavar="NUMBER",
        type=float,
        nargs="*",
        help="the numbers that stand for a missing value, such as -99; give none to clear them",
    )


def run(arguments: argparse.Namespace) -> None:
    """List the columns of the tables and names, or change some. Sources see only those that are
    usable by rules. `dugong evaluate` can score against a question's truth."""
    from dugong_core.project.project import Project

    project = Project.open(arguments.project)
    catalog, role, question = project.catalog, arguments.role, arguments.question
    chosen = [catalog.column(name).name for name in arguments.names]
    if not chosen and (role or question or arguments.missing is not None):
        raise DugongError(
            "Name the column to change, as in: dugong columns PROJECT age --role rules"
        )
    if question and (role not in (None, "truth") or len(chosen) > 1):
        raise DugongError("--question goes with one column, and with --role truth.")
    if role == "truth" and not question and len(chosen) == len(project.questions) == 1:
        earlier = (each.name for each in catalog.columns() if each.question == project.question_id)
        question = project.questions[0] if next(earlier, chosen[0]) == chosen[0] else None
    for name in chosen:
        if role or question:
            catalog.set_role(name, role or "truth", question)
        if arguments.missing is not None:
            catalog.set_missing(name, arguments.missing)
    _print(project, chosen)


def _print(project: "Project", chosen: list[str]) -> None:
    from dugong_core.project.catalog.roles import role_in_words

    columns = [each for each in project.catalog.columns() if not chosen or each.name in chosen]
    if not columns:
        print("There are no columns yet. Add a table, or use --patient-from-name.")
    width = max((len(each.name) for each in columns), default=0)
    for each in columns:
        missing = ", ".join(f"{code:g}" for code in each.missing)
        details = ["one value a patient"] * each.by_patient + [f"{missing} is missing"] * bool(
            missing
        )
        print(f"{each.name:<{width}}  {'; '.join([role_in_words(project, each), *details])}")
