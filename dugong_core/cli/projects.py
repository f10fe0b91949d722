"""`dugong [PROJECT]`, `dugong demo` and `dugong cache`: open, generate and tidy a project."""

import argparse
from pathlib import Path

from dugong_core.cli.common import Commands, command, progress_bars
from dugong_core.demo import DEMOS, write_demo


def register(commands: Commands) -> None:
    _register_open(commands)
    _register_demo(commands)
    _register_cache(commands)


def _register_open(commands: Commands) -> None:
    parser = command(commands, "open", _run_open, "open the app (the default)", project=False)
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


def _run_open(arguments: argparse.Namespace) -> None:
    """Open the app in the browser. Only this computer can reach it."""
    from dugong_core.project import Project

    folder = Project.open(arguments.project).folder if arguments.project else None

    from dugong_core.web.launch import serve

    serve(folder, arguments.port, browser=not arguments.no_browser)


def _register_demo(commands: Commands) -> None:
    parser = command(commands, "demo", _run_demo, "write a generated example project")
    kinds = "; ".join(f"{kind}: {demo.title.lower()}" for kind, demo in DEMOS.items())
    parser.add_argument(
        "--kind", choices=DEMOS, default="valve", help=f"{kinds} (default: %(default)s)"
    )
    parser.add_argument("--recordings", metavar="N", type=int, help="how many to generate")
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="for other recordings")


def _run_demo(arguments: argparse.Namespace) -> None:
    """Generate recordings, reports, sources and simulated truth in a new or empty folder."""
    with progress_bars() as progress:
        project = write_demo(
            arguments.project,
            arguments.kind,
            recordings=arguments.recordings,
            seed=arguments.seed,
            progress=progress,
        )
    print(f"Generated {len(project.recordings)} recordings in {project.folder}.")
    print(f'Open the project with: dugong "{project.folder}"')


def _register_cache(commands: Commands) -> None:
    parser = command(commands, "cache", _run_cache, "show, limit or clear the cache")
    parser.add_argument("--clear", action="store_true", help="delete all that it holds")
    parser.add_argument("--limit", metavar="GB", type=float, help="save a new limit, and apply it")


def _run_cache(arguments: argparse.Namespace) -> None:
    """Show the size of the project's cache. Clearing it loses no work."""
    from dugong_core.project import Project, cache

    project = Project.open(arguments.project)
    if arguments.limit is not None:
        project.update_settings(cache_limit_gb=arguments.limit)
        project.trim_cache()
    if arguments.clear:
        cache.clear(project.cache)
    limit = project.settings.cache_limit_gb
    print(f"The cache holds {cache.size(project.cache) / 1e6:,.0f} MB. Its limit is {limit:g} GB.")
