"""What the subcommands share: arguments and progress bars."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from dugong_core.errors import DugongError
from dugong_core.progress import Progress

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
