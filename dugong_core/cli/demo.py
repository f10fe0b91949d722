"""`dugong demo`."""

import argparse

from dugong_core.cli.common import Commands, command, progress_bars
from dugong_core.demo import DEMOS, write_demo


def register(commands: Commands) -> None:
    parser = command(commands, "demo", run, "write a generated example project")
    kinds = "; ".join(f"{kind}: {demo.title.lower()}" for kind, demo in DEMOS.items())
    parser.add_argument(
        "--kind", choices=DEMOS, default="valve", help=f"{kinds} (default: %(default)s)"
    )
    parser.add_argument("--recordings", metavar="N", type=int, help="how many to generate")
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="for other recordings")


def run(arguments: argparse.Namespace) -> None:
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
