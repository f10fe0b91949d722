"""`dugong predict`: an end model's labels for new files."""

import argparse
import sys
from pathlib import Path

from dugong_core.cli.common import Commands, add_scheduler, command, progress_bars
from dugong_core.cli.reading import add_read_options, read_options


def register(commands: Commands) -> None:
    parser = command(commands, "predict", run, "label new files with an end model", project=False)
    parser.add_argument("model", metavar="MODEL", type=Path, help="a file from 'dugong train'")
    parser.add_argument("paths", metavar="PATH", type=Path, nargs="+", help="files or folders")
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="the folder to write into"
    )
    add_read_options(parser)
    add_scheduler(parser)


def run(arguments: argparse.Namespace) -> None:
    """Run an end model on files and folders, with no project and no sources, and write frames.csv,
    episodes.csv and recordings.csv. A file that cannot be read is named, and the rest go on."""
    from dugong_core.end_model.prediction import predict_files

    with progress_bars() as progress:
        done = predict_files(
            arguments.model,
            arguments.paths,
            arguments.out,
            options=read_options(arguments),
            progress=progress,
            scheduler=arguments.scheduler,
        )
    for note in done.notes:
        print(f"Note: {note}", file=sys.stderr)
    for problem in done.problems:
        print(f"Left out: {problem}", file=sys.stderr)
    print(
        f"Labelled {done.frames:,} frames, with a finding in {done.with_finding:,} of "
        f"{done.recordings:,} recordings."
    )
    print(f"Wrote frames.csv, episodes.csv, recordings.csv in {done.folder}")
