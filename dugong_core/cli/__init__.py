"""The `dugong` command. Each of `MODULES` adds its subcommands in a `register` function."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from dugong_core.cli.common import Parser
from dugong_core.errors import explain
from dugong_core.version import __version__

MODULES = (
    "projects",
    "question",
    "add",
    "label",
    "import_",
    "evaluate",
    "agreement",
    "results",
    "train",
)
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output has the system's encoding, which may lack the letters of a file's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    return _run(parse(sys.argv[1:] if argv is None else argv))


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Read a command's words. A wrong call exits with 2."""
    words = list(argv)
    parser = Parser(
        prog="dugong",
        usage="dugong [PROJECT] [--port N] [--no-browser]\n       dugong COMMAND ...",
        description="Label video, sensor traces and notes with rough rules. With no command, "
        "open the app on PROJECT, or on the demo.",
        epilog="'dugong COMMAND --help' describes a command.",
    )
    parser.add_argument("--version", action="version", version=f"dugong {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", prog="dugong")
    for module in MODULES:
        import_module(f"{__name__}.{module}").register(commands)
    if not words or words[0] not in {*commands.choices, "-h", "--help", "--version"}:
        words.insert(0, "open")
    return parser.parse_args(words)


def program() -> int:
    """Run `main` as a process of its own, which loads many libraries and soon ends.

    Looking for garbage among their objects, on the way in and on the way out, takes a good part
    of a short command's time.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    return main()


def _run(arguments: argparse.Namespace) -> int:
    try:
        return arguments.run(arguments) or 0
    except KeyboardInterrupt:
        print("dugong: stopped", file=sys.stderr)
        return 130
    except Exception as error:
        if os.environ.get("DUGONG_DEBUG"):
            raise
        print(f"dugong: {' '.join(explain(error).splitlines())}", file=sys.stderr)
        return 1
