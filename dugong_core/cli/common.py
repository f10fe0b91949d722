"""What the subcommands share: arguments and progress bars."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from dugong_core.errors import DugongError
from dugong_core.progress import Progress

if TYPE_CHECKING:
    from dugong_core.project import Project
    from dugong_core.recordings import ReadOptions

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"
Handler = Callable[[argparse.Namespace], int | None]


class Parser(argparse.ArgumentParser):
    """A parser reports a wrong call in one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See '{self.prog} --help'.\n")


def command(
    commands: Commands, name: str, run: Handler, summary: str, *, project: bool = True
) -> Parser:
    """Add a subcommand, described by the docstring of `run`, whose first argument is a project."""
    parser = commands.add_parser(name, help=summary, description=run.__doc__ or summary)
    parser.set_defaults(run=run)
    if project:
        parser.add_argument("project", metavar="PROJECT", type=Path, help="the project's folder")
    return parser


def add_scheduler(parser: Parser) -> None:
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run on the Dask cluster at this address, and not on this computer's cores",
    )


def add_question(parser: Parser, without: str = "all, each in a folder of its name") -> None:
    parser.add_argument(
        "--question", metavar="NAME", help=f"where the project has several (default: {without})"
    )


def chosen_questions(project: "Project", arguments: argparse.Namespace) -> list["Project"]:
    """Return the project as seen for the question that --question names, or else for each."""
    if arguments.question is None:
        return project.each_question()
    return [project.for_question(arguments.question)]


def one_question(project: "Project", arguments: argparse.Namespace) -> "Project":
    """Return the project as seen for its only question, or for the one that --question names."""
    first, *others = chosen_questions(project, arguments)
    if others:
        choices = " or ".join(f'--question "{name}"' for name in project.questions)
        raise DugongError(f"The project has several questions. Say which, with {choices}.")
    return first


def question_folders(questions: Sequence["Project"], out: Path) -> Iterator[tuple["Project", Path]]:
    """Yield each question with its folder: `out` for a lone one, or else one of its name there.

    Each of several is announced by a heading.
    """
    for each in questions:
        if len(questions) > 1:
            print(f"\n== {each.settings.name} ==", flush=True)
        yield each, out / each.settings.folder_name if len(questions) > 1 else out


def add_skip_failed(parser: Parser) -> None:
    parser.add_argument(
        "--skip-failed",
        action="store_true",
        help="go on without the sources that fail, instead of stopping",
    )


def require_replaceable(path: Path, example: str, mark: bytes) -> None:
    """Refuse to replace a file unless a command wrote it, which shows by `mark` near its start."""
    if path.is_dir():
        raise DugongError(f"{path} is a folder. Name a file, such as {path / example}.")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if mark not in file.read(200):
                raise DugongError(
                    f"{path} is another kind of file, and would be lost. Name a new one."
                )


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Yield a `Progress` that draws a bar for each step, where standard error is a terminal."""
    from tqdm import tqdm

    bar: Any = None

    def report(step: str, done: int, total: int) -> None:
        nonlocal bar
        if bar is None or (bar.disable is False and bar.desc != step):
            if bar is not None:
                bar.close()
            bar = tqdm(desc=step, total=total, leave=False, disable=None)
        bar.total = total
        bar.update(done - bar.n)

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()


def add_read_options(parser: Parser) -> None:
    group = parser.add_argument_group(
        "how files are read", "A COLUMN is a heading, or a number counted from 1."
    )
    add = group.add_argument
    add("--frame-rate", metavar="FPS", type=float, help="of pictures whose files hold no timing")
    add("--text-as", choices=("note", "sensor"), help="what .txt files are (default: by content)")
    add("--time-column", metavar="COLUMN", help="a sensor table's column of times")
    add("--time-unit", metavar="UNIT", help="s, ms, us, ns, min, h or d; for dates, dmy or mdy")
    add("--sample-rate", metavar="HZ", type=float, help="of a sensor table with no times")
    add("--channels", metavar="COLUMN", nargs="+", help="what sources see (default: all numbers)")
    add("--channel-names", metavar="NAME", nargs="+", help="for a table with no header, in order")
    add("--label-column", metavar="COLUMN", help="a column of labels, which sources never see")
    add("--frame-seconds", metavar="S", type=float, help="a sensor frame's length (default: 0.25)")


def read_options(arguments: argparse.Namespace) -> "ReadOptions":
    from dugong_core.recordings import ReadOptions

    given = {field.name: getattr(arguments, field.name, None) for field in fields(ReadOptions)}
    return ReadOptions.from_dict(given)
