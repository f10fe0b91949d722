"""`dugong [PROJECT]`: open the app."""

import argparse
from pathlib import Path

from dugong_core.cli.common import Commands, command


def register(commands: Commands) -> None:
    parser = command(commands, "open", run, "open the app (the default)", project=False)
    parser.add_argument(
        "project",
        metavar="PROJECT",
        type=Path,
        nargs="?",
        help="a folder; by default the last one used, or the demo",
    )
    parser.add_argument(
        "--port", metavar="N", type=int, help="by default, the first free port from 8501"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(arguments: argparse.Namespace) -> None:
    """Open the app in the browser. Only this computer can reach it."""
    from dugong_core.project import Project

    folder = Project.open(arguments.project).folder if arguments.project else None

    from dugong_core.web.launch import serve

    serve(folder, arguments.port, browser=not arguments.no_browser)
